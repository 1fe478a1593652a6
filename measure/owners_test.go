package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// handedOn is a partition that "a" last moved five minutes ago, and that went to "b" and then to "c" at two ages.
func handedOn(toB, toC int) *Group {
	f := newFixture(300)
	f.generation(toB, "b")
	f.generation(toC, "c")
	return f.derive()
}

func TestWhichOwnersHadTheChanceToMoveAPartition(t *testing.T) {
	movedAt := func(age int) func(*Group) {
		return func(g *Group) {
			p := g.Partitions[0]
			p.Committed, p.Moves = 310, append(p.Moves, snapshot.Point{At: ago(age), Offset: 310})
		}
	}
	reasons := func(a, b Reason) func(*Group) {
		return func(g *Group) { g.Timeline.Departures[0].Reason, g.Timeline.Departures[1].Reason = a, b }
	}
	for name, c := range map[string]struct {
		group *Group
		want  string
	}{
		"none has moved it since":                                 {handedOn(180, 60), "abc"},
		"it has no owner now":                                     {altered(handedOn(180, 60), func(g *Group) { g.Partitions[0].Owner, g.Partitions[0].HeldSince = nil, 0 }), "abc"},
		"the second moved it once":                                {altered(handedOn(180, 60), movedAt(170)), "bc"},
		"the present owner has moved it":                          {altered(handedOn(180, 60), movedAt(50)), ""},
		"commits are known only from the second's last 2 s":       {altered(handedOn(180, 60), func(g *Group) { g.History.From = ago(62) }), "c"},
		"the present owner has had it for 3 s":                    {handedOn(180, 3), "ab"},
		"what is unread may all be aborted":                       {altered(handedOn(180, 60), func(g *Group) { g.Partitions[0].Unread = MaybeAborted }), ""},
		"one owner has had it for all that is known":              {altered(derivedAt(300)(), func(g *Group) { g.Partitions[0].HeldSince, g.Partitions[0].Moves = 0, agesAndOffsets(300, 300) }), ""},
		"the second expired a session after it came":              {altered(handedOn(105, 60), reasons(Evicted, Expired)), "ac"},
		"the first expired, and the second was evicted that soon": {altered(handedOn(105, 60), reasons(Expired, Evicted)), "abc"},
		"the second expired after two minutes":                    {altered(handedOn(180, 60), reasons(Evicted, Expired)), "abc"},
	} {
		var owners string
		for _, h := range c.group.StandstillOf(c.group.Partitions[0]).Owners {
			owners += h.Member.ID
		}
		shouldBe(t, name, owners, c.want)
	}
}

func TestUntilWhenTwoMembersCouldWork(t *testing.T) {
	for name, c := range map[string]struct{ lastCommit, want int }{
		"they committed until the next generation":     {105, 100},
		"a rebalance may have halted them long before": {200, 200},
	} {
		f := newFixture(c.lastCommit)
		f.generation(400, "a", "b")
		f.generation(100, "a")
		shouldBe(t, name, f.derive().heldUntil(1), ago(c.want))
	}
}

func TestARebalanceThatLeavesAPartitionInPlaceDoesNotDateItsHolding(t *testing.T) {
	f := newFixture(0)
	f.group.History.Generations[0].At = ago(5000)
	f.generation(100, "a", "b")
	shouldBe(t, "held since before history", f.derive().Partitions[0].HeldSince, 0)
}

func TestWhichOwnersWereLostOnAPartition(t *testing.T) {
	// Its commit last moved five minutes ago. Its owner worked on another until 100 s ago, and expired.
	base := func() *Group {
		f := newFixture(300)
		f.addSibling(100)
		f.generation(55, "b")
		return f.derive()
	}
	checkVariants(t, base, func(g *Group) int { lost, _ := g.OwnersLostOn(g.Partitions[0]); return len(lost) }, []variant[*Group, int]{
		{"it died while the partition stood still", nil, 1},
		{"it left before the partition's last progress", func(g *Group) { g.Timeline.Departures[0].At = ago(400) }, 0},
		{"it held only the other", func(g *Group) { g.Timeline.Departures[0].Member.Assigned = ofTopicT(1) }, 0},
		{"it was evicted, so its process lived", func(g *Group) { g.Timeline.Departures[0].Reason = Evicted }, 0},
		{"it was a job that finished", func(g *Group) { g.Timeline.Departures[0].Reason = Finished }, 0},
		{"it never handled a record, so none can have ended it", func(g *Group) { g.Timeline.Generations[0].At = ago(90) }, 0},
	})
}
