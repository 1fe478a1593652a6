package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhichHistoriesAreBelieved(t *testing.T) {
	believed := func(f *fixture) bool {
		g := &Group{Live: f.group}
		g.checkHistory()
		return g.History.Access.OK()
	}
	// first puts a description before that of the recorded member.
	first := func(state snapshot.State, members ...snapshot.Member) func(*fixture) {
		return func(f *fixture) {
			f.group.Views = append([]snapshot.View{{First: ago(5), State: state, Members: members}}, f.group.Views...)
		}
	}
	// History has commits of 595 and 600 at ages 5 and 0, and the like before.
	sampled := func(offset int64) func(*fixture) {
		return func(f *fixture) { f.group.Commits[0].Offsets[0].Offset = offset }
	}
	unrecorded := func(n int32, offsets ...int) func(*fixture) {
		return func(f *fixture) {
			for id := range n {
				f.group.Commits = append(f.group.Commits, snapshot.Commits{Topic: "u", Partition: id, Offsets: agesAndOffsets(offsets...)})
			}
		}
	}
	checkVariants(t, fixtureAt(0), believed, []variant[*fixture, bool]{
		{"it has commits, and the group has not rebalanced in it", func(f *fixture) { f.group.History.Generations = nil }, true},
		{"it has members, and the commits are older", func(f *fixture) { f.group.History.Commits = nil }, true},
		{"it has commits, which have since been deleted", func(f *fixture) { f.group.Commits = nil }, true},
		{"it lacks a member that was seen only in a rebalance", first(snapshot.StatePreparing, snapshot.Member{ID: "z"}), true},
		{"the first description had no members", first(snapshot.StateStable), true},
		{"it lacks a member that was described after it was read", func(f *fixture) {
			f.group.History.Through, f.group.Views[0].Members, f.group.Commits[0].Offsets[0].At = ago(1), []snapshot.Member{{ID: "z"}}, ago(1)
		}, true},
		{"it lacks two partitions that are not being committed", unrecorded(2, 0, 7), true},
		{"it lacks one of two that are", unrecorded(1, 5, 6, 0, 7), true},
		{"it lacks two of three that are", unrecorded(2, 5, 6, 0, 7), false},
		{"the sampled commit lies between its last two", sampled(598), true},
		{"it is just before its only one", func(f *fixture) { sampled(598)(f); f.group.History.Commits[0].Offsets = agesAndOffsets(0, 600) }, true},
		{"it lies between two old ones", sampled(302), false},
		{"it is past all of them", sampled(700), false},
	})
}

func TestALogIsReadAsOfAGroupsLastSample(t *testing.T) {
	// The group was last sampled 10 s ago, and its log until now.
	base := func() *fixture {
		f := newFixture(10)
		f.group.Taken, f.log.End = ago(10), agesAndOffsets(20, 580, 0, 600)
		return f
	}
	last := func(f *fixture) snapshot.Point {
		log := (&Group{Snapshot: &f.snap, Live: f.group}).logAsSampled(f.log)
		return snapshot.Point{At: log.Seen, Offset: log.End.Last().Offset}
	}
	checkVariants(t, base, last, []variant[*fixture, snapshot.Point]{
		{"it has grown since", nil, snapshot.Point{At: ago(10), Offset: 580}},
		{"it was last read before that", func(f *fixture) { f.log.Seen, f.log.End = ago(20), f.log.End[:1] }, snapshot.Point{At: ago(20), Offset: 580}},
		{"it was first read after that", func(f *fixture) { f.log.End = f.log.End[1:] }, snapshot.Point{At: now, Offset: 600}},
	})
	shouldBe(t, "staleness without a cluster", new(Group).Staleness(), 0)
}
