package measure

import (
	"testing"
	"time"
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

func TestWhetherAPartitionHasMissedItsTurns(t *testing.T) {
	missed := func(turns int) bool {
		c := leftWaiting(turns)
		c.waiting.SinceProgress = exactly(2 * time.Minute)
		return c.missedItsTurns(c.waiting)
	}
	shouldBe(t, "two others have had eight turns each", missed(8), false)
	shouldBe(t, "they have had thirty", missed(30), true)
}
