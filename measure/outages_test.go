package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// writer is the commits in one partition of __consumer_offsets. Times are in seconds from the start of the silence.
type writer struct {
	every, pauses, resumes int
	// restarts raises the leader epoch at that time, if it is not 0.
	restarts int
}

// logAround gives the answers to the lookups around a silence.
func (w writer) logAround(partition int32, silence Period) snapshot.CommitLog {
	log := snapshot.CommitLog{Partition: partition}
	for _, asked := range MarkTimes(silence) {
		mark := snapshot.Mark{Asked: asked}
		for s := w.pauses - 600; s < 600 && mark.Stamp == 0; s += w.every {
			if at := silence.From.Add(inSeconds(s)); at >= asked && (s <= w.pauses || s >= w.resumes) {
				mark.Stamp = at
			}
			if w.restarts != 0 && s >= w.restarts {
				mark.Epoch = 1
			}
		}
		log.Marks = append(log.Marks, mark)
	}
	return log
}

func TestOutageIn(t *testing.T) {
	at := func(seconds int) snapshot.Time { return snapshot.Time(1_000_000_200 + seconds*1000) }
	silence := Period{at(0), at(90)}
	own, down := writer{5, 0, 90, 0}, writer{5, 0, 50, 50}
	for name, c := range map[string]struct {
		writers []writer
		want    *Outage
	}{
		"the only broker restarts":               {[]writer{{5, 0, 90, 50}, down, down}, &Outage{Period{at(0), at(50)}, true, true}},
		"it does so under a single group":        {[]writer{{5, 0, 90, 50}}, &Outage{silence, true, true}},
		"all groups stop, and no broker does":    {[]writer{own, {5, 0, 90, 0}}, &Outage{silence, true, false}},
		"one coordinator of several is down":     {[]writer{{5, 0, 90, 50}, down, {every: 5}}, &Outage{Period{at(0), at(50)}, false, true}},
		"the outage comes after the group hung":  {[]writer{{5, 0, 90, 80}, {5, 25, 80, 80}, {5, 25, 80, 80}}, &Outage{Period{at(20), at(80)}, true, true}},
		"another coordinator is down meanwhile":  {writers: []writer{own, down, down, {every: 5}}},
		"the others commit once more":            {[]writer{{5, 0, 90, 50}, down, {5, 7, 52, 50}}, &Outage{Period{at(7), at(50)}, true, true}},
		"the only group hangs":                   {writers: []writer{own}},
		"two groups hang, and a third commits":   {writers: []writer{own, own, {every: 5}}},
		"brokers restart in turn during a hang":  {writers: []writer{{5, 0, 90, 30}, {every: 5, restarts: 30}}},
		"the other group commits every 5 min":    {writers: []writer{own, {every: 300, pauses: -10, resumes: 290}}},
		"the other group commits every 30 s":     {writers: []writer{own, {every: 30}}},
		"the other group has not come back ever": {writers: []writer{own, {5, -600, 9000, 0}}},
	} {
		g := &Group{Snapshot: &snapshot.Snapshot{}, Live: &snapshot.Group{}}
		g.Live.OffsetsPartition.Access.Status = snapshot.StatusOK
		for i, w := range c.writers {
			g.Snapshot.Cluster.CommitLogs = append(g.Snapshot.Cluster.CommitLogs, w.logAround(int32(i), silence)) // the first is the group's own
		}
		if got, found := g.OutageIn(silence); found != (c.want != nil) || (found && got != *c.want) {
			t.Errorf("%s: got %+v, %t; want %+v", name, got, found, c.want)
		}
	}
}

func TestGridStaysAsThePeriodGrows(t *testing.T) {
	shorter := Period{1_000_123, snapshot.Time(1_000_123).Add(10 * time.Minute)}
	longer := Period{shorter.From, shorter.Until.Add(7 * time.Second)}
	a, b := shorter.Grid(120), longer.Grid(120)
	if len(a) < 60 || len(a) > 122 || a[0] > shorter.From || a[len(a)-1] < shorter.Until || a[len(a)-1] != b[len(a)-1] {
		t.Errorf("the grids are %v and %v", a, b)
	}
}
