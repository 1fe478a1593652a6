package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// secondsOf gives a range in seconds. An end that nothing bounds is 999 away.
func secondsOf(r offsetRange) [2]int {
	return [2]int{int(max(r.low.Seconds(), -999)), int(min(r.high.Seconds(), 999))}
}

// sampledThrice is a group that was sampled 20 s ago, 10 s ago and now. Its history bounds the broker's clock by nothing yet.
func sampledThrice() *Group {
	return &Group{Live: &snapshot.Group{Samples: []snapshot.Time{ago(20), ago(10), now}}, History: snapshot.History{Through: now, Newest: ago(5000), Complete: true}}
}

func TestHowACommitBoundsTheBrokersClock(t *testing.T) {
	// History has a commit of offset 7 at 65 s ago by the broker's clock.
	for name, test := range map[string]struct {
		recorded, sampled []int
		want              [2]int
	}{
		"it was made between two samples":                   {[]int{70, 6, 65, 7}, []int{20, 6, 10, 7}, [2]int{-55, -45}},
		"it was there at the first sample":                  {[]int{70, 6, 65, 7}, []int{20, 7}, [2]int{-45, 999}},
		"history begins with it, so it may be a repeat":     {[]int{65, 7}, []int{20, 6, 10, 7}, [2]int{-55, 999}},
		"history lacks the sampled offset":                  {[]int{70, 6, 65, 7}, []int{20, 6, 10, 8}, [2]int{-999, 999}},
		"a rewind means that it was committed another time": {[]int{65, 7, 60, 2, 55, 7}, []int{20, 6, 10, 7}, [2]int{-999, 999}},
	} {
		g := sampledThrice()
		g.Partitions = []*Partition{{Commits: agesAndOffsets(test.recorded...), sampled: agesAndOffsets(test.sampled...)}}
		shouldBe(t, name, secondsOf(g.brokerRange()), test.want)
	}
	g := sampledThrice()
	g.Partitions = []*Partition{{Commits: agesAndOffsets(70, 6, 65, 7), sampled: agesAndOffsets(20, 7)}}
	shouldBe(t, "a commit that was there at the first sample sets no upper bound at all", g.brokerRange().high, anyOffset.high)
}

func TestHowAJoinBoundsTheBrokersClock(t *testing.T) {
	// History has b join at 75 s ago by the broker's clock, and descriptions between 20 and 10 s ago.
	record := func(g *Group, age int, ids ...string) {
		generation := snapshot.Generation{At: ago(age), Number: int32(40 + len(g.History.Generations))}
		for _, id := range ids {
			generation.Members = append(generation.Members, snapshot.Member{ID: id})
		}
		g.History.Generations = append(g.History.Generations, generation)
	}
	base := func() *Group {
		g := sampledThrice()
		f := fixture{group: g.Live}
		f.describe(20, snapshot.StateStable, "a")
		f.describe(10, snapshot.StateStable, "a", "b")
		f.describe(0, snapshot.StateStable, "a", "b")
		record(g, 600, "a")
		record(g, 75, "a", "b")
		return g
	}
	checkVariants(t, base, func(g *Group) [2]int { return secondsOf(g.brokerRange()) }, []variant[*Group, [2]int]{
		{"it joined between two descriptions", nil, [2]int{-65, -53}},
		{"it was listed before its rebalance had ended", func(g *Group) { g.Live.Views[1].State = snapshot.StatePreparing }, [2]int{-75, -53}},
		{"it was there at the first description", func(g *Group) { g.Live.Views = g.Live.Views[1:] }, [2]int{-65, 999}},
		{"it joined twice under one id", func(g *Group) { record(g, 50, "a"); record(g, 40, "a", "b") }, [2]int{-999, 999}},
		{"history begins with it, in generation 41", func(g *Group) { g.History.Generations = g.History.Generations[1:] }, [2]int{-999, 999}},
		{"history begins with it, in the group's first generation", func(g *Group) {
			g.History.Generations, g.Live.Views[0].Members = g.History.Generations[1:], nil
			g.History.Generations[0].Number = 1
		}, [2]int{-65, -53}},
	})
}

func TestWhoseClockTheProducersVouchFor(t *testing.T) {
	// All is in seconds. The broker's lead over kdoctor is within a range, and so is the producers'.
	const open = 99999
	for name, test := range map[string]struct {
		broker, producers [2]int
		// overBroker is the producers' least lead over the broker.
		overBroker, want int
	}{
		"all three agree": {[2]int{-5, open}, [2]int{-1, open}, -3, 0},
		"records are stamped after their commits: it is behind":    {[2]int{-305, open}, [2]int{-1, open}, 300, -300},
		"it is ahead, and fresh records show by how much":          {[2]int{200, open}, [2]int{-1, open}, -300, 300},
		"it is ahead, and an idle log's records show nothing":      {[2]int{200, open}, [2]int{-600, open}, -300, 200},
		"a backlog is no sign of a clock that is ahead":            {[2]int{-5, open}, [2]int{-1, open}, -300, 0},
		"its own records rule out that it is so far behind":        {[2]int{-5, open}, [2]int{-1, open}, 300, 0},
		"the producers disagree with kdoctor too":                  {[2]int{-900, open}, [2]int{100, open}, 300, 0},
		"records of a day ago are a replay, and show no clock":     {[2]int{200, open}, [2]int{-1, open}, -86400, 200},
		"the producers and the broker are both ahead of kdoctor":   {[2]int{-5, open}, [2]int{300, open}, -3, 300},
		"the producers are further ahead than the broker can be":   {[2]int{-5, 60}, [2]int{300, open}, -3, 0},
		"the producers are ahead of the broker as well as kdoctor": {[2]int{-5, open}, [2]int{300, open}, 300, 0},
	} {
		g := sampledThrice()
		g.Snapshot = &snapshot.Snapshot{Taken: now}
		g.History.Arrival = snapshot.Arrival{Stamp: now, By: ago(test.broker[0]), After: ago(test.broker[1])}
		g.estimateBrokerClock([]*timestampEvidence{{
			againstLocal: offsetRange{inSeconds(test.producers[0]), inSeconds(test.producers[1])}, overBroker: inSeconds(test.overBroker),
		}}, 0)
		shouldBe(t, name, g.Clock.Offset, inSeconds(test.want))
	}
}

func TestWhenAnotherReadingOfTheBrokersClockFits(t *testing.T) {
	// The group's last commit seems to be so many seconds old, and 100 records of one a second wait behind it.
	for name, test := range map[string]struct {
		age  int
		want []time.Duration
	}{
		"ten minutes old: the clock may be that far behind":  {600, []time.Duration{-10 * time.Minute}},
		"two hours old: that is too far to suspect":          {7200, nil},
		"just made: the backlog is no sign of a clock":       {0, nil},
		"a minute from now: the backlog may have come since": {-60, []time.Duration{160 * time.Second}},
	} {
		g := sampledThrice()
		g.Snapshot, g.History.Newest = &snapshot.Snapshot{Taken: now}, ago(test.age)
		g.Partitions = []*Partition{
			{Commits: agesAndOffsets(test.age+50, 0, test.age, 50), Log: &snapshot.Partition{End: agesAndOffsets(0, 150)}},
			{Commits: agesAndOffsets(test.age+50, 0, test.age, 50)}, // its log could not be read
			{Log: &snapshot.Partition{End: agesAndOffsets(0, 150)}}, // it has no commit
		}
		g.estimateBrokerClock(nil, 0)
		if shouldBe(t, name, len(g.Clock.Others), len(test.want)); len(g.Clock.Others) == 1 && len(test.want) == 1 {
			shouldBe(t, name, g.Clock.Others[0].Offset, test.want[0])
		}
	}
}

func TestWhenTheClockIsWorthMoreWatching(t *testing.T) {
	// The member commits every 5 s, and its last commit was just now. Records wait, and the group has been sampled once.
	base := func() *Group {
		g := oneWorker()
		g.Partitions, g.CommitInterval, g.Lag.Known = g.Whole.Partitions, g.Members[0].CommitInterval, true
		g.History = snapshot.History{Access: readable, Newest: now}
		return g
	}
	quiet := func(g *Group) { g.History.Newest = ago(600) }
	doubted := func(g *Group) { g.Clock.Others = []Reading{{Offset: -time.Minute}} }
	tail := func(g *Group) { g.Clock.Offset, g.Partitions[0].Unread = time.Minute, MaybeAborted }
	checkVariants(t, base, (*Group).ClockIsWorthALook, []variant[*Group, bool]{
		{"nothing casts doubt on it", nil, false},
		{"history ends ten minutes ago", quiet, true},
		{"a commit would have come by now", func(g *Group) { quiet(g); g.Watched = 10 * time.Second }, false},
		{"the broker was seen to write", func(g *Group) { quiet(g); g.Clock.seen = true }, false},
		{"there is no history", func(g *Group) { g.History = snapshot.History{} }, false},
		{"nobody is there to commit", func(g *Group) { quiet(g); g.Members = nil }, false},
		{"nothing waits whose age could be wrong", func(g *Group) { quiet(g); g.Partitions[0].Backlog = 0 }, false},
		{"something may wait", func(g *Group) { quiet(g); g.Partitions[0].Backlog, g.Lag.Known = 0, false }, true},
		{"another reading fits", doubted, true},
		{"a second sample has not settled that", func(g *Group) { doubted(g); g.Watched = 2 * time.Second }, false},
		{"a log looks idle by a clock that is ahead", tail, true},
		{"it has stayed idle while it was watched", func(g *Group) { tail(g); g.Watched = longBatch }, false},
		{"it looks idle by a clock that is right", func(g *Group) { tail(g); g.Clock.Offset = 0 }, false},
		{"the clock is ahead, and records keep arriving", func(g *Group) { g.Clock.Offset = time.Minute }, false},
	})
}
