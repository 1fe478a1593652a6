package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhichCommitsAreThoseOfGrowingBatches(t *testing.T) {
	// Ten records arrive each second. Each commit is given by its age and its offset.
	for name, test := range map[string]struct {
		commits []int
		want    Direction
	}{
		"a long batch, and then a short one":             {[]int{65, 5300, 5, 5500, 0, 5520}, Growing},
		"a timer's commits, however slow":                {[]int{10, 5880, 5, 5900, 0, 5920}, Undecided},
		"a timer's commit covers little after a batch":   {[]int{65, 5300, 5, 5500, 0, 5501}, Growing},
		"one gap does not show that batches are limited": {[]int{60, 1000, 0, 1200}, Growing},
	} {
		g := consuming(stepAt(0, 10, 10), stepAt(0, 10, 10)).committing(test.commits...).onOneClock()
		shouldBe(t, name, withLag(g.Partitions).slowBatches(timesOf(g.Partitions[0].Moves)).Direction, test.want)
	}
}

func TestWhoMayBeInALongBatch(t *testing.T) {
	// A member that reads a record a second last committed a minute ago, just as 200 more came.
	base := func() *Group {
		f := newFixture(60)
		f.log.End[0].Offset += 200
		for i := range f.log.TimeIndex[4:] {
			f.log.TimeIndex[4+i].Offset += 200
		}
		return f.derive()
	}
	noCommit := func(long bool) func(*Group) {
		return func(g *Group) { g.Partitions[0].Moves, g.Timeline.Long = agesAndOffsets(4000, 540), long }
	}
	older := func(g *Group) { g.Partitions[0].Age = 5 * time.Minute }
	checkVariants(t, base, func(g *Group) bool { return g.LongestBatch(g.Members[0]) > 0 }, []variant[*Group, bool]{
		{"it has the burst in hand", nil, true},
		{"its client commits records before they are handled", func(g *Group) { g.Members[0].Client = clients.Client{Family: clients.Librdkafka} }, false},
		{"a long history has no commit of it", noCommit(true), false},
		{"a short window has none, as a long batch would leave", noCommit(false), true},
		{"it has committed three times on this backlog, so its interval is known", older, false},
		{"it took the partition over after two of those", func(g *Group) { older(g); g.Partitions[0].HeldSince = ago(62) }, true},
	})
}

func TestGrowingBatchesGiveTheLongestBatch(t *testing.T) {
	g := newFixture(0).committing(200, 20, 100, 40).onOneClock()
	g.Members[0].Batches.Next = 80 * time.Second
	shouldBe(t, "the next batch, and a quarter for its spread", g.LongestBatch(g.Members[0]), 100*time.Second)
}

func TestWhoseBatchesOverrun(t *testing.T) {
	// A member was evicted just now after 100 s of quiet, and its next batch would have taken as long.
	long := Batches{Trend: Trend{Direction: Growing}, Next: 100 * time.Second}
	base := func() *Group {
		g := afterDepartures(departed(0, 0, Evicted))
		g.Timeline.Departures[0].Quiet, g.Timeline.Departures[0].Batches = 100*time.Second, long
		g.Churn.Evictions = Episode{First: now, EndsIn: time.Minute}
		return g
	}
	quietMember := func(state snapshot.State, quiet time.Duration) func(*Group) {
		return func(g *Group) {
			g.State, g.Timeline.Departures, g.Members = state, nil, []*Member{{Assignment: Assignment{Batches: long, SinceCommit: exactly(quiet)}}}
		}
	}
	checkVariants(t, base, func(g *Group) bool { return g.findOverrun().Next > 0 }, []variant[*Group, bool]{
		{"its batches explain the eviction", nil, true},
		{"the evictions are over", func(g *Group) { g.Churn.Evictions.EndsIn = 0 }, false},
		{"it was evicted before the present run of evictions", func(g *Group) { g.Timeline.Departures[0].At = ago(3000) }, false},
		{"it turned out to have crashed", func(g *Group) { g.Timeline.Departures[0].Reason = Expired }, false},
		{"a rebalance waits for a member in such a batch", quietMember(snapshot.StatePreparing, time.Minute), true},
		{"nobody waits for it", quietMember(snapshot.StateStable, time.Minute), false},
		{"it committed a moment ago, so the rebalance does not wait for it", quietMember(snapshot.StatePreparing, time.Second), false},
	})
}

func TestWhichRiseIsAUsualBurst(t *testing.T) {
	// bursts is 2 records a second, and 20 within each pair of ages.
	bursts := func(ages ...int) func(int) float64 {
		return func(age int) float64 {
			for i := 0; i < len(ages); i += 2 {
				if age < ages[i] && age >= ages[i+1] {
					return 20
				}
			}
			return 2
		}
	}
	for name, test := range map[string]struct {
		traffic, speed func(int) float64
		want           bool
	}{
		"it has worked off such a burst before":         {bursts(400, 340, 60, 0), stepAt(0, 10, 10), true},
		"it is the first":                               {bursts(60, 0), stepAt(0, 10, 10), false},
		"it is now slower than its mean traffic":        {bursts(400, 340, 60, 0), stepAt(60, 10, 3), false},
		"this one has lasted far longer than the other": {bursts(400, 380, 150, 0), stepAt(0, 10, 10), false},
		"its records have waited for over two minutes":  {bursts(400, 390, 190, 120, 30, 0), stepAt(0, 6, 6), false},
	} {
		shouldBe(t, name, consuming(test.traffic, test.speed).onOneClock().Members[0].Trend.UsualBurst, test.want)
	}
}
