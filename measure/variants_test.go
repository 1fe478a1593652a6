package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// A variant is one change to a base case, and what should then be measured. A nil change is the base case itself.
type variant[Base any, Want comparable] struct {
	name   string
	change func(Base)
	want   Want
}

// checkVariants makes each change to a base case of its own, and reads the result.
func checkVariants[Base any, Want comparable](t *testing.T, base func() Base, read func(Base) Want, variants []variant[Base, Want]) {
	t.Helper()
	for _, v := range variants {
		changed := base()
		if v.change != nil {
			v.change(changed)
		}
		shouldBe(t, v.name, read(changed), v.want)
	}
}

func shouldBe[T comparable](t *testing.T, name string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", name, got, want)
	}
}

func inSeconds(n int) time.Duration { return time.Duration(n) * time.Second }

// agesAndOffsets makes a series of pairs of an age in seconds and an offset.
func agesAndOffsets(pairs ...int) (series snapshot.Series) {
	for i := 0; i < len(pairs); i += 2 {
		series = append(series, snapshot.Point{At: ago(pairs[i]), Offset: int64(pairs[i+1])})
	}
	return series
}

// ofTopicT is an assignment of partitions of the fixture's topic.
func ofTopicT(ids ...int32) []snapshot.TopicPartitions {
	return []snapshot.TopicPartitions{{Topic: "t", Partitions: ids}}
}

// derivedAt gives a maker of the fixture's measures, with a last commit of that age.
func derivedAt(lastCommit int) func() *Group {
	return func() *Group { return newFixture(lastCommit).derive() }
}

// fixtureAt gives a maker of the fixture, with a last commit of that age.
func fixtureAt(lastCommit int) func() *fixture {
	return func() *fixture { return newFixture(lastCommit) }
}

// addSibling gives the topic another partition with the same traffic, committed until a time. The first member holds it.
func (f *fixture) addSibling(lastCommit int) {
	other, topic := newFixture(lastCommit), &f.snap.Topics[0]
	id := int32(len(topic.Partitions))
	other.log.ID, other.group.Commits[0].Partition, other.group.History.Commits[0].Partition = id, id, id
	topic.Partitions = append(topic.Partitions, *other.log)
	f.log = &topic.Partitions[0]
	h := &f.group.History
	f.group.Commits, h.Commits = append(f.group.Commits, other.group.Commits...), append(h.Commits, other.group.History.Commits...)
	h.Newest = max(h.Newest, other.group.History.Newest)
	held := &h.Generations[0].Members[0].Assigned[0]
	held.Partitions = append(held.Partitions, id)
}
