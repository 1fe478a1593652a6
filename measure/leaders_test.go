package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// ledBy is a partition of a broker, which was last committed so many seconds ago.
func ledBy(broker int32, lastCommit int) *Partition {
	f := newFixture(lastCommit)
	f.log.Placements = snapshot.Placements{{Leader: broker}}
	return f.derive().Partitions[0]
}

func TestWhichLeaderLags(t *testing.T) {
	changed := func(p *Partition, change func(*Partition)) *Partition { change(p); return p }
	const alone = "1: 1 behind, 0 keep up, 0 also behind. "
	for name, c := range map[string]struct {
		partitions []*Partition
		want       string
	}{
		"one is behind, and another's keeps up":           {[]*Partition{ledBy(1, 300), ledBy(2, 5)}, "1: 1 behind, 1 keep up, 0 also behind. "},
		"it keeps up with another of its own":             {[]*Partition{ledBy(1, 300), ledBy(1, 0)}, ""},
		"the other is late too, though by less than half": {[]*Partition{ledBy(1, 300), ledBy(2, 120)}, "1: 1 behind, 0 keep up, 1 also behind. 2: 1 behind, 0 keep up, 1 also behind. "},
		"its other partition has had no traffic":          {[]*Partition{ledBy(1, 300), changed(ledBy(1, 0), func(p *Partition) { p.Log.TimeIndex = nil })}, alone},
		"its other partition could not be read":           {[]*Partition{ledBy(1, 300), changed(ledBy(1, 0), func(p *Partition) { p.Log = nil })}, alone},
		"records have waited for two commit intervals":    {[]*Partition{ledBy(1, 10)}, ""},
		"the partition has no leader":                     {[]*Partition{ledBy(snapshot.NoLeader, 300)}, ""},
		"what is unread may all be aborted":               {[]*Partition{changed(ledBy(1, 300), func(p *Partition) { p.Unread = MaybeAborted })}, ""},
		"what is unread is the marker of an idle log": {[]*Partition{changed(ledBy(1, 300), func(p *Partition) {
			p.Unread, p.Backlog, p.ProduceRate, p.SinceProgress = AssumedMarker, 0, 0, Bounds{}
		})}, ""},
	} {
		var got string
		for _, l := range derivedAt(0)().LaggingLeaders(c.partitions) {
			got += fmt.Sprintf("%d: %d behind, %d keep up, %d also behind. ", l.Broker, len(l.Behind), len(l.KeepingUp), len(l.AlsoBehind))
		}
		shouldBe(t, name, got, c.want)
	}
}

func TestLeadersOfATopicThatLacksAPartition(t *testing.T) {
	topic := &snapshot.Topic{Partitions: []snapshot.Partition{{ID: 1, Placements: snapshot.Placements{{Leader: 11}}}, {ID: 2, Placements: snapshot.Placements{{Leader: 12}}}}}
	for id, want := range map[int32]int32{1: 11, 2: 12} {
		shouldBe(t, fmt.Sprint("partition ", id), (&Partition{Topic: topic, ID: id}).Leader(), want)
	}
}

func TestWhatAPartitionsLastMovesShow(t *testing.T) {
	// A record arrives each second. The first point is a reading, and not the time of a commit.
	for name, c := range map[string]struct {
		moves         snapshot.Series
		close, turned bool
	}{
		"two commits took twice the traffic":           {agesAndOffsets(10, 100, 5, 110, 0, 120), true, true},
		"only the last did":                            {agesAndOffsets(10, 100, 5, 105, 0, 115), true, false},
		"only the one before did":                      {agesAndOffsets(10, 100, 5, 110, 0, 115), true, false},
		"both did, and none has followed for a minute": {agesAndOffsets(70, 100, 65, 110, 60, 120), true, false},
		"both did, a minute apart":                     {agesAndOffsets(120, 100, 60, 220, 0, 340), false, true},
		"one commit was seen":                          {agesAndOffsets(5, 110, 0, 120), false, false},
	} {
		p := &Partition{Moves: c.moves, ProduceRate: 1}
		shouldBe(t, name, [2]bool{p.MovesWithin(inSeconds(10)), derivedAt(0)().HasTurned(p)}, [2]bool{c.close, c.turned})
	}
}
