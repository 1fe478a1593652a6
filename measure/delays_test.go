package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// stalledBetween is a group that commits every 5 s, but not between two ages. It then works off so many records a second.
func stalledBetween(from, until int, speed float64) *fixture {
	return consuming(stepAt(0, 1, 1), func(age int) float64 { return stepAt(from, 2, stepAt(until, 0, speed)(age))(age) })
}

func delaysInWords(g *Group, within Period) (text string) {
	for _, d := range g.DelaysOf(g.Partitions[0], within) {
		text += fmt.Sprintf("%s to %s ago, %d late;", g.Ago(d.From), g.Ago(d.Until), d.Records)
	}
	return text
}

func TestWhichRecordsWereDelayed(t *testing.T) {
	// A record arrives each second, and is late after 15 s. A commit 95 s ago ends a stall that began 200 s ago.
	all := Period{ago(600), now}
	const stall = "3m20s to 1m35s ago, 91 late;"
	checkVariants(t, func() *Group { return stalledBetween(200, 100, 1000).onOneClock() }, func(g *Group) string { return delaysInWords(g, all) }, []variant[*Group, string]{
		{"all but those of the last 15 s were late", nil, stall},
		{"the log could not be read", func(g *Group) { g.Partitions[0].Log = nil }, ""},
		{"its commits are not known", func(g *Group) { g.Partitions[0].Moves = nil }, ""},
		{"the group was born 10 s before that commit", func(g *Group) { g.Timeline.Generations[0].At = ago(105) }, ""},
		{"the first known generation is not its birth", func(g *Group) { g.Timeline.Generations[0].At, g.Timeline.Generations[0].Joined = ago(105), nil }, stall},
		{"it has had no generation", func(g *Group) { g.Timeline.Generations = nil }, stall},
		{"no lookup reaches back to the stall", func(g *Group) { log := g.Partitions[0].Log; log.TimeIndex = log.TimeIndex[len(log.TimeIndex)-3:] }, ""},
	})
	shouldBe(t, "a stall before the period", delaysInWords(stalledBetween(200, 100, 1000).onOneClock(), Period{ago(50), now}), "")
	shouldBe(t, "a stall after the period", delaysInWords(stalledBetween(200, 100, 1000).onOneClock(), Period{ago(600), ago(300)}), "")

	g := stalledBetween(200, 100, 3).onOneClock()
	delays := g.DelaysOf(g.Partitions[0], Period{ago(600), ago(150)})
	if len(delays) != 1 || delays[0].Until < ago(55) || delays[0].Until > ago(50) || delays[0].Records != 51 || !delays[0].Proven {
		t.Errorf("a backlog that is worked off by 50 s ago gives %+v, want its end, and only the period's records", delays)
	}
}

func TestARewindDelaysNothing(t *testing.T) {
	f := newFixture(0)
	f.commits(0, func(age int) int { return map[bool]int{true: 100, false: 600 - age}[age == 100] })
	shouldBe(t, "records that are read again at once", delaysInWords(f.onOneClock(), Period{ago(290), now}), "")
}

func TestSinceWhenAGroupIsActive(t *testing.T) {
	// Its first member joined 600 s ago, and history reaches back an hour.
	other := func(committed int64) func(*Group) {
		return func(g *Group) { g.Partitions = append(g.Partitions, &Partition{Committed: committed}) }
	}
	checkVariants(t, derivedAt(0), (*Group).ActiveFrom, []variant[*Group, snapshot.Time]{
		{"since its first generation", nil, ago(600)},
		{"a partition has never had a commit", other(snapshot.NoOffset), ago(600)},
		{"a partition's commit is older than history", other(5), ago(3600)},
	})
}
