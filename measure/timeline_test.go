package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhatCountsAsARebalance(t *testing.T) {
	generation := func(age, steps int, recorded bool) Generation {
		return Generation{Generation: snapshot.Generation{At: ago(age)}, Began: ago(age), Steps: steps, recorded: recorded}
	}
	for name, c := range map[string]struct {
		generations []Generation
		last        snapshot.Time
		lastMinute  bool
	}{
		"nothing is known":    {nil, 0, false},
		"a first description": {[]Generation{generation(30, 0, false)}, 0, false},
		"a rebalance that was under way at the first sample": {[]Generation{generation(30, 1, false)}, ago(30), true},
		"a rebalance after a first description":              {[]Generation{generation(100, 0, false), generation(30, 1, false)}, ago(30), true},
		"a generation from before history":                   {[]Generation{generation(5000, 0, true)}, ago(5000), false},
		"the replacement of a static member":                 {[]Generation{generation(5000, 0, true), generation(100, 0, true)}, ago(5000), false},
	} {
		timeline := Timeline{Generations: c.generations}
		shouldBe(t, name, timeline.LastRebalance(), c.last)
		shouldBe(t, name, timeline.rebalancedBetween(ago(60), now), c.lastMinute)
	}
}

func TestConnectWorkersRebalanceForTheirTasks(t *testing.T) {
	for protocol, unprompted := range map[string]bool{"consumer": true, "connect": false} {
		f := newFixture(0)
		f.group.ProtocolType = protocol
		for _, age := range []int{300, 200, 100} {
			f.generation(age, "a")
		}
		shouldBe(t, "a third rebalance of the same members, of type "+protocol, f.derive().Timeline.Rebalances[3].Unprompted, unprompted)
	}
}

func TestWhenGenerationsCanBeCountedSinceAnEarlierRun(t *testing.T) {
	base := func() *Group {
		return &Group{Now: now, Generation: 30, Earlier: Earlier{At: ago(3600), Generation: 10}}
	}
	checkVariants(t, base, func(g *Group) bool { _, _, known := g.SinceEarlier(); return known }, []variant[*Group, bool]{
		{"both runs have the number", nil, true},
		{"the earlier lacks it", func(g *Group) { g.Earlier.Generation = 0 }, false},
		{"the group has been deleted, and counts anew", func(g *Group) { g.Generation = 2 }, false},
		{"the baseline is of a later run", func(g *Group) { g.Earlier.At = ago(-60) }, false},
		{"history has every rebalance", func(g *Group) { g.Timeline.Exact = true }, false},
	})
}
