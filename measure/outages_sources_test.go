package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestSilencesAreLongAndWithinThePeriod(t *testing.T) {
	f := newFixture(0)
	commits := &f.group.History.Commits[0].Offsets
	*commits = append(commits.Until(ago(200)), commits.From(ago(100))...)
	shouldBe(t, "one of 100 s, among gaps of 5 s", len(f.derive().Silences(lastFiveMinutes)), 1)
	shouldBe(t, "the period ends before it", len(f.derive().Silences(Period{ago(300), ago(250)})), 0)
}

func TestWhatACommitSourceKnows(t *testing.T) {
	// It gives the first commit at or after 100 s ago, or -1 if that is not known.
	next := func(g *Group) snapshot.Time {
		if mark, known := g.commitSources()[0].next(ago(100)); known {
			return mark.Stamp
		}
		return -1
	}
	history := func(g *Group) *snapshot.History { return &g.Snapshot.Groups[0].History }
	lookup := func(age int) func(*Group) {
		return func(g *Group) {
			g.Snapshot.Cluster.CommitLogs = []snapshot.CommitLog{{Marks: []snapshot.Mark{{Asked: ago(age), Stamp: ago(40)}}}}
		}
	}
	checkVariants(t, derivedAt(0), next, []variant[*Group, snapshot.Time]{
		{"the earliest on any partition of a group", func(g *Group) {
			history(g).Commits = []snapshot.Commits{{Offsets: agesAndOffsets(80, 1)}, {Offsets: agesAndOffsets(90, 1)}, {Offsets: agesAndOffsets(70, 1)}, {Offsets: agesAndOffsets(200, 1)}}
		}, ago(90)},
		{"the group's history begins later", func(g *Group) { history(g).From = ago(50) }, -1},
		{"its history could not be read", func(g *Group) { history(g).Access = snapshot.Access{} }, -1},
		{"that time was looked up", lookup(100), ago(40)},
		{"only an earlier one was", lookup(150), -1},
		{"only a later one was", lookup(50), -1},
	})
}

func TestWhatAWitnessNeeds(t *testing.T) {
	// The source is known from one age on, and gives the answers to two times: 100 s ago and 50 s ago.
	for name, c := range map[string]struct {
		knownFrom     int
		before, after snapshot.Time
		known, rhythm bool
	}{
		"it has a commit before the probe, and one after": {200, ago(99), ago(10), true, true},
		"it has none after":                                {200, ago(99), 0, false, false},
		"it is not known at the probe":                     {20, ago(99), ago(10), false, false},
		"it is not known before the probe":                 {60, ago(99), ago(10), true, false},
		"it was empty when the earlier time was looked up": {200, 0, ago(10), true, false},
	} {
		source := commitSource{next: func(at snapshot.Time) (snapshot.Mark, bool) {
			return snapshot.Mark{Stamp: map[bool]snapshot.Time{true: c.before, false: c.after}[at < ago(50)]}, at >= ago(c.knownFrom)
		}}
		w, known := witnessOf(source, []snapshot.Time{ago(100)}, ago(50))
		shouldBe(t, name, [2]bool{known, known && w.wait != Unbounded}, [2]bool{c.known, c.rhythm})
	}
}

func TestWhichPausesAreBrief(t *testing.T) {
	of := func(from, until int) Period { return Period{ago(from), ago(until)} }
	for name, c := range map[string]struct {
		pauses []Period
		want   Period
	}{
		"the longer of two that began together": {[]Period{of(300, 250), of(300, 270)}, of(300, 250)},
		"not one that outlasts a failover":      {[]Period{of(300, 250), of(300, 50)}, of(300, 250)},
		"not one that still goes on":            {[]Period{of(60, 30), of(60, 0)}, of(60, 30)},
	} {
		past := &Past{Group: &Group{Now: now}, Delays: []Delay{{Pauses: c.pauses}}}
		shouldBe(t, name, past.BriefPauses()[0], c.want)
	}
}

// writtenBy is a group whose own partition of __consumer_offsets is the first of some, looked up around a silence from 300 s ago.
func writtenBy(seconds int, writers ...writer) (*Group, Period) {
	g := &Group{Snapshot: &snapshot.Snapshot{}, Live: &snapshot.Group{}, CommitInterval: peersEveryFiveSeconds}
	g.Live.OffsetsPartition.Access = readable
	silence := Period{ago(300), ago(300 - seconds)}
	for i, w := range writers {
		g.Snapshot.Cluster.CommitLogs = append(g.Snapshot.Cluster.CommitLogs, w.logAround(int32(i), silence))
	}
	return g, silence
}

func TestWhichPausesBeganWithAFailover(t *testing.T) {
	busy, down, late := writer{every: 5}, writer{5, 0, 50, 50}, writer{5, 30, 80, 80}
	for name, c := range map[string]struct {
		seconds int
		writers []writer
		want    bool
	}{
		"a broker failed that is not the group's coordinator": {90, []writer{busy, down, down}, true},
		"all stopped, and no leader changed":                  {90, []writer{{5, 0, 50, 0}, {5, 0, 50, 0}}, false},
		"the broker failed half a minute into the pause":      {90, []writer{busy, late, late}, false},
		"the pause went on for minutes afterwards":            {250, []writer{busy, down, down}, false},
	} {
		g, pause := writtenBy(c.seconds, c.writers...)
		_, found := g.FailoverIn(pause)
		shouldBe(t, name, found, c.want)
	}
}

func TestAnyCoordinatorMayBeTheGroupsIfItsPartitionIsNotKnown(t *testing.T) {
	g, silence := writtenBy(90, writer{every: 5}, writer{5, 0, 50, 50}, writer{5, 0, 50, 50})
	g.Live.OffsetsPartition.Access = snapshot.Access{}
	_, found := g.OutageIn(silence)
	shouldBe(t, "an outage is found", found, true)
}

func TestTheFirstOfTwoOutagesExplainsASilence(t *testing.T) {
	first, second := writer{5, 0, 18, 18}, writer{5, 30, 80, 80}
	g, silence := writtenBy(90, writer{5, 0, 90, 18}, writer{every: 5}, writer{5, 0, 30, 30}, first, second, second)
	outage, _ := g.OutageIn(silence)
	shouldBe(t, "two of some coordinators", outage.From, silence.From)

	g, silence = writtenBy(90, writer{5, 0, 90, 0}, writer{5, 0, 30, 0}, writer{5, 0, 30, 0})
	for _, log := range g.Snapshot.Cluster.CommitLogs[1:] {
		log.Marks[len(log.Marks)-1].Stamp = silence.Until // they are silent again at the last probe
	}
	outage, _ = g.OutageIn(silence)
	shouldBe(t, "two of the whole cluster", outage.From, silence.From)
}
