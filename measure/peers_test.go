package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhichPeersShowHowLongABatchTakes(t *testing.T) {
	peer := func(backlog int64) func(*Group) {
		return func(g *Group) {
			other := trending(5, backlog).Members[0]
			other.SinceCommit, g.Members = exactly(40*time.Second), append(g.Members, other)
		}
	}
	checkVariants(t, func() *Group { return trending(5, 500) }, func(g *Group) time.Duration { return g.longestPeerBatch(g.Members[0]) }, []variant[*Group, time.Duration]{
		{"the member is alone", nil, Unbounded},
		{"a peer has a tenth of its backlog", peer(50), Unbounded},
		{"a peer has as much, and has not committed for 40 s", peer(500), 40 * time.Second},
	})
}

// leftWaiting is a member with an old backlog that has not moved for a minute, beside a peer that holds nothing.
// Of late it has given so many turns of 1,000 records to each of two other backlogs.
func leftWaiting(turns int) *turnTaker {
	c := newTurnTaker()
	c.Members[0].Partitions, c.Members = nil, append(c.Members, &Member{})
	c.waiting = c.worksOn(0)
	c.waiting.SinceProgress = exactly(time.Minute)
	for first := range 2 {
		var ages []int
		for turn := turns - 1; turn >= 0; turn-- {
			ages = append(ages, 4*turn+2*first)
		}
		c.worksOn(1000, ages...)
	}
	return c
}

func TestWhetherAPartitionsTurnIsLate(t *testing.T) {
	third := func(ends ...int) func(*turnTaker) {
		return func(c *turnTaker) {
			p := c.worksOn(0)
			p.Log.End, p.Age = agesAndOffsets(ends...), 0
		}
	}
	checkVariants(t, func() *turnTaker { return leftWaiting(8) }, func(c *turnTaker) bool { return c.TurnIsLate(c.waiting) }, []variant[*turnTaker, bool]{
		{"two others have had eight turns each", nil, true},
		{"they have had three", func(c *turnTaker) { *c = *leftWaiting(3) }, false},
		{"it has waited for less than a slow batch", func(c *turnTaker) { c.waiting.SinceProgress = exactly(32 * time.Second) }, false},
		{"the others have older records, which may go first", func(c *turnTaker) { c.waiting.Age = time.Minute }, false},
		{"its own last turn was of 10,000 records", func(c *turnTaker) { c.waiting.Moves = agesAndOffsets(500, 10_000, 200, 20_000) }, false},
		{"a peer gives turns of 10,000 records", func(c *turnTaker) {
			peer := leftWaiting(0)
			peer.waiting.Moves = agesAndOffsets(500, 10_000, 200, 20_000)
			c.Members[1] = peer.Members[0]
		}, false},
		{"there is one other backlog, which shows no turns", func(c *turnTaker) { c.Members[0].Partitions = c.Members[0].Partitions[:2] }, false},
		{"a third has only an old marker, and needs no turn", third(1000, 0, 900, 10_001), true},
		{"a third has only just been sent records", third(1000, 0, 900, 10_000, 5, 10_100), true},
	})
}

func TestWhetherAnEarlierOwnerLeftAPartitionOut(t *testing.T) {
	// The partition has stood for five minutes, under "a" until two minutes ago and under "b" since. A record a second comes to another.
	base := func(commits ...int) *Group {
		f := newFixture(300)
		f.generation(120, "b")
		g, other := f.derive(), newFixture(0).committing(commits...).derive().Partitions[0]
		other.ID, g.Partitions = 1, append(g.Partitions, other)
		for _, generation := range g.Timeline.Generations {
			generation.Members[0].Assigned[0].Partitions = []int32{0, 1}
		}
		return g
	}
	keptUp := func() *Group { return base(400, 200, 125, 475) }
	checkVariants(t, keptUp, func(g *Group) bool { return g.LeftOutBefore(g.Partitions[0]) }, []variant[*Group, bool]{
		{"the first owner kept up with the other", nil, true},
		{"it worked on older records there", func(g *Group) { *g = *base(400, 100, 125, 250) }, false},
		{"only the present owner has gone on to newer ones", func(g *Group) { *g = *base(400, 100, 125, 250, 5, 595) }, false},
		{"nothing dates those records", func(g *Group) { g.Partitions[1].Log.TimeIndex = nil }, false},
	})
}

func TestWhichLongWaitIsNoTurn(t *testing.T) {
	// Three backlogs get turns of 1,000 records in rotation, but for so many rounds in which the first is left out.
	base := func(missed int) *turnTaker {
		c := newTurnTaker()
		for first := range 3 {
			var ages []int
			for round := 39; round >= 0; round-- {
				if first > 0 || round < 10 || round >= 10+missed {
					ages = append(ages, 6*round+2*first)
				}
			}
			p := c.worksOn(1000, ages...)
			p.Log.End = agesAndOffsets(1000, 500_000)
		}
		return c
	}
	longestWait := func(c *turnTaker) float64 { return c.turnsOf(c.Members[0].Partitions[1:], now).longestWait }
	checkVariants(t, func() *turnTaker { return base(10) }, longestWait, []variant[*turnTaker, float64]{
		{"it missed ten rounds, so it was stalling", nil, 3000},
		{"it missed one, as larger records explain", func(c *turnTaker) { *c = *base(1) }, 5000},
		{"it is of another topic", func(c *turnTaker) { c.Members[0].Partitions[1].Topic = &snapshot.Topic{Name: "other"} }, 23_000},
		{"it has too few records to fill a fetch", func(c *turnTaker) { c.Members[0].Partitions[1].Log.End = agesAndOffsets(1000, 50_000) }, 23_000},
	})
}

func TestWhetherAPartitionHasMissedItsTurns(t *testing.T) {
	missed := func(turns int) bool {
		c := leftWaiting(turns)
		c.waiting.SinceProgress = exactly(2 * time.Minute)
		return c.missedItsTurns(c.waiting)
	}
	shouldBe(t, "two others have had eight turns each", missed(8), false)
	shouldBe(t, "they have had thirty", missed(30), true)
}

func TestTheHarmToAPartitionThatHasMissedItsTurns(t *testing.T) {
	// Two other backlogs, which are late too, have had thirty turns each.
	for name, test := range map[string]struct {
		trend Trend
		late  int
	}{
		"the others catch up, so it alone is late": {Trend{Direction: Shrinking, Produce: 100}, 1},
		"the lag of the others falls in a lull":    {Trend{Direction: Growing, Lull: true, Produce: 100, Consume: 50}, 1},
		"the others fall behind too":               {Trend{Direction: Growing, Produce: 100}, 3},
	} {
		c := leftWaiting(30)
		a := &c.Members[0].Assignment
		c.waiting.SinceProgress, a.Trend = exactly(2*time.Minute), test.trend
		for _, p := range a.Partitions {
			p.Unread, p.Fresh = Records, true
		}
		harm := c.harmOf(a)
		shouldBe(t, name, len(harm.Late), test.late)
		shouldBe(t, name+": is it catching up", harm.CatchingUp, No)
	}
}
