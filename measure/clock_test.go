package measure

import (
	"os"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestBrokerClock(t *testing.T) {
	for _, offset := range []time.Duration{-3 * time.Minute, 0, 3 * time.Minute} {
		f := newFixture(0)
		h := &f.group.History
		h.Newest, h.Generations[0].At, h.Commits[0].Offsets = h.Newest.Add(offset), h.Generations[0].At.Add(offset), moved(h.Commits[0].Offsets, offset)
		g := f.derive()
		if (g.Clock.Offset-offset).Abs() > 5*time.Second || g.Ago(g.Members[0].Committed) > 5*time.Second {
			t.Errorf("a broker ahead by %s is taken to be ahead by %s, and the last commit to be %s old", offset, g.Clock.Offset, g.Ago(g.Members[0].Committed))
		}
	}
}

func TestAnotherGroupsRecordPinsTheClock(t *testing.T) {
	for _, behind := range []int{0, 120} {
		f := newFixture(120)
		f.group.History.Arrival = snapshot.Arrival{Stamp: ago(behind), After: ago(1), By: now}
		f.log.TimeIndex = nil
		if g := f.derive(); g.Clock.Offset != -time.Duration(behind)*time.Second || len(g.Clock.Others) > 0 || g.ClockIsWorthALook() {
			t.Errorf("a broker that is %d s behind: %+v", behind, g.Clock)
		}
	}
}

// The snapshot is the first sample of a healthy Streams group. Its broker's clock is nine
// minutes behind, and compaction has left one commit of each partition.
func TestAHistoryThatEndsLongAgoIsWorthALook(t *testing.T) {
	data, err := os.ReadFile("testdata/slow-clock-one-commit.json")
	if err != nil {
		t.Fatal(err)
	}
	s, err := snapshot.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	if g := Derive(s, Subject{Name: s.Groups[0].Name}); !g.ClockIsWorthALook() {
		t.Errorf("the clock is taken to be settled: %+v", g.Clock)
	}
}
