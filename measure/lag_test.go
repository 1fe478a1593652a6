package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// relag measures the lag of a group again, after a change to what it is made of.
func relag(g *Group) Lag {
	g.Lag = Lag{}
	g.measureLag()
	return g.Lag
}

func TestWhatIsKnownOfALag(t *testing.T) {
	type known struct{ records, age, produce, consume bool }
	read := func(g *Group) known {
		lag := relag(g)
		return known{lag.Known, lag.Dated, lag.ProduceKnown, lag.ConsumeKnown}
	}
	behind := func(p *Partition) { p.Unread, p.Age = Records, time.Minute }
	checkVariants(t, withSibling, read, []variant[*Group, known]{
		{"everything was read", nil, known{true, true, true, true}},
		{"a topic could not be read", func(g *Group) { g.Unseen = make([]snapshot.Access, 1) }, known{}},
		{"the latest commits could not be read", func(g *Group) { g.Live.Fetched = snapshot.Access{} }, known{produce: true}},
		{"the first commit is past its log's end", func(g *Group) { g.Partitions[0].Committed = 700 }, known{produce: true}},
		{"the group has no partitions", func(g *Group) { g.Partitions, g.Whole.Partitions, g.Members = nil, nil, nil }, known{}},
		{"the traffic of one partition is not known", func(g *Group) { g.Partitions[0].RateKnown = false }, known{records: true, age: true}},
		{"one backlog of two has no timestamps", func(g *Group) { behind(g.Partitions[0]); behind(g.Partitions[1]); g.Partitions[0].Dated = false }, known{true, false, true, true}},
		{"a partition without timestamps has nothing unread", func(g *Group) { g.Partitions[0].Dated = false }, known{true, true, true, true}},
		{"a partition without timestamps has no commit", func(g *Group) {
			behind(g.Partitions[0])
			g.Partitions[0].Dated, g.Partitions[0].Committed = false, snapshot.NoOffset
		}, known{true, true, true, true}},
		{"the speed of the first of two members is not known", func(g *Group) {
			g.Members = []*Member{oneSampleBehind().Members[0], derivedAt(300)().Members[0]}
		}, known{records: true, age: true, produce: true}},
	})
}

// oneSampleBehind is two minutes behind, and no commit of it was seen.
func oneSampleBehind() *Group { return newFixture(120).withoutHistory().derive() }

func TestTheDirectionOfAGroupsLag(t *testing.T) {
	batches := func(g *Group, direction Direction) *Group { g.Members[0].Batches.Direction = direction; return g }
	partly := derivedAt(0)()
	partly.Unseen = make([]snapshot.Access, 1)
	for name, c := range map[string]struct {
		group *Group
		want  Direction
	}{
		"no commit was seen":                          {oneSampleBehind(), Undecided},
		"no trend shows, and its batches grow":        {batches(oneSampleBehind(), Growing), Growing},
		"no trend shows, and its batches do not grow": {batches(oneSampleBehind(), Steady), Undecided},
		"its batches grew, and it has caught up":      {batches(derivedAt(0)(), Growing), Steady},
		"it keeps up with all that could be read":     {partly, Undecided},
	} {
		shouldBe(t, name, relag(c.group).Direction, c.want)
	}
}
