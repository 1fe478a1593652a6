package measure

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// addTopicU adds a topic like the fixture's, which nobody subscribes to. The group has a commit on it if committed.
func (f *fixture) addTopicU(committed bool) {
	other := newFixture(60)
	other.snap.Topics[0].Name, other.group.Commits[0].Topic = "u", "u"
	if f.snap.Topics = append(f.snap.Topics, other.snap.Topics[0]); committed {
		f.group.Commits = append(f.group.Commits, other.group.Commits[0])
	}
}

func (f *fixture) withoutCommits() *fixture {
	f.group.Commits, f.group.History.Commits = nil, nil
	return f
}

func TestWhichPartitionsAGroupHas(t *testing.T) {
	listed := func(f *fixture) string {
		g := f.derive()
		var parts []string
		for _, p := range g.Partitions {
			parts = append(parts, p.Name()+map[bool]string{true: " left over"}[p.Leftover]+map[bool]string{true: " unread"}[p.Log == nil])
		}
		return fmt.Sprintf("%s; %d unowned, %d unseen", strings.Join(parts, ", "), len(g.Unowned.Partitions), len(g.Unseen))
	}
	failed := snapshot.Access{Status: snapshot.StatusFailed}
	checkVariants(t, fixtureAt(0), listed, []variant[*fixture, string]{
		{"it has no commit yet", func(f *fixture) { f.withoutCommits() }, "t-0; 0 unowned, 0 unseen"},
		{"it has a commit on a topic that it has left", func(f *fixture) { f.addTopicU(true) }, "t-0, u-0 left over; 0 unowned, 0 unseen"},
		{"it is empty, and its last members are not known", func(f *fixture) { f.generation(0); f.withoutHistory() }, "t-0; 1 unowned, 0 unseen"},
		{"history has yet to show that it has left a topic", func(f *fixture) {
			f.addTopicU(false)
			f.group.History.Generations[0].Members = []snapshot.Member{{ID: "a", Topics: []string{"t", "u"}}}
		}, "t-0; 0 unowned, 0 unseen"},
		{"the latest attempt to read the topic failed", func(f *fixture) { f.snap.Topics[0].Access = failed }, "t-0 unread; 0 unowned, 1 unseen"},
		{"the topic has been deleted", func(f *fixture) { f.snap.Topics[0].Access.Status = snapshot.StatusAbsent }, "t-0 unread; 0 unowned, 0 unseen"},
		{"two partitions failed for one reason", func(f *fixture) {
			f.addSibling(0)
			f.log.Access, f.snap.Topics[0].Partitions[1].Access = failed, failed
		}, "t-0 unread, t-1 unread; 0 unowned, 1 unseen"},
	})
}

func TestTheLatestDescriptionWithTopicsGivesThem(t *testing.T) {
	f := newFixture(0).withoutHistory()
	f.addTopicU(false)
	f.group.Views = []snapshot.View{{Members: []snapshot.Member{{Topics: []string{"u"}}}}, {Members: []snapshot.Member{{Topics: []string{"t"}}, {}}}}
	g := &Group{Snapshot: &f.snap, Live: f.group, Kind: Classic}
	g.listPartitions()
	shouldBe(t, "partitions, after a move from u to t", len(g.Partitions), 1)
}

func TestAnEmptyGroupWhoseCommitsMoveAssignsItself(t *testing.T) {
	moves := func(offsets ...int) func(*fixture) {
		return func(f *fixture) {
			f.generation(60)
			f.withoutHistory().watchedFor(20).group.Commits[0].Offsets = agesAndOffsets(offsets...)
		}
	}
	twice := moves(20, 580, 10, 590, 0, 600)
	checkVariants(t, fixtureAt(0), func(f *fixture) Kind { return f.derive().Kind }, []variant[*fixture, Kind]{
		{"they move twice", twice, SelfManaged},
		{"they move once, as in a reset", moves(20, 580, 0, 600), Classic},
		{"there are none", func(f *fixture) {
			twice(f)
			f.withoutCommits().group.Views[0].Members = []snapshot.Member{{Topics: []string{"t"}}}
		}, Classic},
		{"a share group's start offsets move as retention deletes", func(f *fixture) { twice(f); f.group.Type = snapshot.TypeShare }, Share},
	})
}

func TestWithoutACommitOnlyWhatHasComeSinceIsABacklog(t *testing.T) {
	f := newFixture(0).withoutCommits().withoutHistory()
	shouldBe(t, "a member's partition, at the first sample", f.derive().Partitions[0].Backlog, 0)
	f.group.Views[0].Members[0].Assigned = nil
	shouldBe(t, "a partition that nobody holds, at the first sample", f.derive().Partitions[0].Backlog, 0)
}

func TestJoiningSamplesToHistory(t *testing.T) {
	// History was read up to 10 s ago, and ends with a commit of 590 at 20 s ago.
	recorded := agesAndOffsets(30, 580, 20, 590)
	for name, c := range map[string]struct {
		recorded, sampled snapshot.Series
		recreated         snapshot.Time
		commits           int
		last              snapshot.Point
	}{
		"a sample has a newer commit":                        {recorded, agesAndOffsets(15, 595), 0, 3, snapshot.Point{At: ago(15), Offset: 595}},
		"a sample has the same":                              {recorded, agesAndOffsets(5, 590), 0, 2, recorded[1]},
		"a sample has a lower one, which history would have": {recorded, agesAndOffsets(15, 580), 0, 2, recorded[1]},
		"a sample has a lower one, after history ends":       {recorded, agesAndOffsets(5, 100), 0, 3, snapshot.Point{At: ago(5), Offset: 100}},
		"a sample has a higher one, from before a rewind":    {recorded, agesAndOffsets(40, 700), 0, 2, recorded[1]},
		"the commit is older than its topic":                 {nil, agesAndOffsets(40, 700), ago(30), 0, snapshot.Point{At: ago(30), Offset: 700}},
		"there is only one sample":                           {nil, agesAndOffsets(40, 700), 0, 0, snapshot.Point{At: ago(40), Offset: 700}},
		"there is no commit":                                 {nil, nil, 0, 0, snapshot.Series{}.Last()},
	} {
		p := &Partition{Topic: &snapshot.Topic{Recreated: c.recreated}, Commits: c.recorded, sampled: c.sampled, Committed: c.sampled.Last().Offset}
		(&Group{Live: &snapshot.Group{Samples: []snapshot.Time{ago(40)}}, History: snapshot.History{Through: ago(10)}}).joinCommits(p)
		shouldBe(t, name, len(p.Commits), c.commits)
		shouldBe(t, name, p.Moves.Last(), c.last)
	}
}
