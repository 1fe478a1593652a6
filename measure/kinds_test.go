package measure

import (
	"fmt"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhatEachKindOfGroupHas(t *testing.T) {
	type has struct{ members, owners, epochs, offsets, halts bool }
	for kind, want := range map[Kind]has{
		Classic:     {members: true, owners: true, offsets: true, halts: true},
		Consumer:    {members: true, owners: true, epochs: true, offsets: true},
		Streams:     {members: true, owners: true, epochs: true, offsets: true},
		Share:       {members: true, offsets: true},
		Connect:     {members: true},
		SelfManaged: {offsets: true},
		Other:       {},
	} {
		g := &Group{Kind: kind, State: snapshot.StatePreparing}
		shouldBe(t, string(kind), has{g.HasMembers(), g.HasMembership(), g.HasEpochs(), g.HasOffsets(), g.Halted()}, want)
	}
	shouldBe(t, "a stable group is halted", derivedAt(0)().Halted(), false)
}

func TestAGroupThatWasNotDescribedIsNotSeen(t *testing.T) {
	f := newFixture(0)
	f.group.Described, f.group.Views = snapshot.Access{Status: snapshot.StatusDenied}, nil
	shouldBe(t, "its kind", f.derive().Kind, NotSeen)
}

func TestARebalanceRunsFromItsFirstDescription(t *testing.T) {
	f := newFixture(100)
	f.group.Views[0].First, f.group.Views[0].Last = ago(90), ago(50)
	f.describe(40, snapshot.StatePreparing, "a")
	f.describe(0, snapshot.StateCompleting, "a")
	shouldBe(t, "its length", f.derive().RebalancingFor, 40*time.Second)
}

// watchedFor has the fixture sampled at two times, between which its commits stood still.
func (f *fixture) watchedFor(seconds int) *fixture {
	f.snap.Started, f.group.Samples, f.group.Views[0].First = ago(seconds), []snapshot.Time{ago(seconds), now}, ago(seconds)
	for i := range f.group.Commits {
		f.group.Commits[i].Offsets[0].At = ago(seconds)
	}
	return f
}

func (f *fixture) withoutHistory() *fixture {
	f.group.History = snapshot.History{}
	return f
}

func TestSinceWhenAndHowExactlyCommitsAreKnown(t *testing.T) {
	known := func(f *fixture) string {
		g := f.derive()
		return fmt.Sprint(g.Ago(g.CommitsFrom()), " to ", g.resolution())
	}
	checkVariants(t, fixtureAt(30), known, []variant[*fixture, string]{
		{"history dates each", func(f *fixture) { f.watchedFor(2) }, "1h0m0s to 0s"},
		{"history lacks those of a share group", func(f *fixture) { f.watchedFor(2).group.Type = snapshot.TypeShare }, "2s to 2s"},
		{"one sample shows none", func(f *fixture) { f.withoutHistory() }, "0s to 0s"},
	})
}

func TestWhenThereIsALag(t *testing.T) {
	checkVariants(t, derivedAt(60), func(g *Group) bool { return g.Partitions[0].LagKnown() }, []variant[*Group, bool]{
		{"the commit lies within the log", nil, true},
		{"the log could not be read", func(g *Group) { g.Partitions[0].Log = nil }, false},
		{"there is no commit", func(g *Group) { g.Partitions[0].Committed = snapshot.NoOffset }, false},
		{"the commit is past the end", func(g *Group) { g.Partitions[0].Committed = 700 }, false},
	})
}

func TestFindingPartitionsOfSeveralTopics(t *testing.T) {
	a, b := &snapshot.Topic{Name: "a"}, &snapshot.Topic{Name: "b"}
	g := &Group{Partitions: []*Partition{{Topic: a, ID: 0}, {Topic: a, ID: 2}, {Topic: a, ID: 3}, {Topic: b, ID: 5}}}
	for name, c := range map[string]struct {
		topic string
		id    int32
		found int
	}{
		"one after a gap in the numbers":  {"a", 2, 1},
		"one that is in that gap":         {"a", 1, 0},
		"one that only another topic has": {"b", 0, 0},
		"one past the end of the list":    {"b", 5, 1},
	} {
		asked := []snapshot.TopicPartitions{{Topic: c.topic, Partitions: []int32{c.id}}}
		shouldBe(t, name, len(g.PartitionsOf(asked)), c.found)
	}
	shouldBe(t, "one of a low number, after the last of a topic", len(g.PartitionsOf([]snapshot.TopicPartitions{{Topic: "a", Partitions: []int32{3}}, {Topic: "b", Partitions: []int32{0}}})), 1)
	shouldBe(t, "topics", len(ByTopic(g.Partitions)), 2)
	shouldBe(t, "holding its number on another topic", holds(ofTopicT(0), g.Partitions[0]), false)
}
