package measure

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// pausedUntil is a group whose commit stood at 400 from 200 s ago until a time. A lookup shows the log at 480 by 120 s ago.
func pausedUntil(until int) *fixture {
	f := newFixture(0)
	f.commits(0, func(age int) int {
		if age < 200 && age > until {
			return 400
		}
		return 600 - age
	})
	return f
}

// unproven takes away the lookup that shows records to have come during the pause.
func (f *fixture) unproven() *fixture {
	f.log.TimeIndex = slices.Delete(f.log.TimeIndex, 2, 3)
	return f
}

var lastFiveMinutes = Period{ago(300), now}

func TestProvenAndDoubtfulDelays(t *testing.T) {
	idleAtFirst := newFixture(0)
	idleAtFirst.log.TimeIndex[1] = snapshot.TimeIndexEntry{Asked: ago(300), Offset: 400, Stamp: ago(200)}
	idleAtFirst.commits(0, func(age int) int { return map[bool]int{true: 400, false: 600 - age}[age > 100] })
	for name, c := range map[string]struct {
		run              *fixture
		within           Period
		proven, doubtful int
	}{
		"a lookup shows records that waited":                       {pausedUntil(100), lastFiveMinutes, 1, 0},
		"the traffic may have paused too":                          {pausedUntil(100).unproven(), lastFiveMinutes, 0, 1},
		"it may have, for no longer than a batch":                  {pausedUntil(175), lastFiveMinutes, 0, 0},
		"the commit stood still then, but records came only later": {idleAtFirst, Period{ago(290), ago(280)}, 0, 0},
	} {
		past := c.run.derive().PastOver(c.within)
		shouldBe(t, name, [2]int{len(past.Delays), past.Doubtful}, [2]int{c.proven, c.doubtful})
	}
}

func TestAPastLogEndShowsNoLagThatIsNotProven(t *testing.T) {
	uncommitted := newFixture(0)
	uncommitted.group.Commits, uncommitted.group.History.Commits = nil, nil
	for name, c := range map[string]struct {
		run *fixture
		age int
		end int64
	}{
		"within a proven delay":                    {pausedUntil(100), 150, 450},
		"within a pause that may be the traffic's": {pausedUntil(100).unproven(), 150, 400},
		"just now, when no commit is due":          {newFixture(10), 5, 595},
		"without any commit":                       {uncommitted, 150, 450},
	} {
		past := c.run.derive().PastOver(lastFiveMinutes)
		shouldBe(t, name, past.EndAt(past.Partitions[0], ago(c.age)), c.end)
	}
	past := pausedUntil(100).derive().PastOver(lastFiveMinutes)
	for age, want := range map[int]bool{250: false, 150: true, 50: false} {
		shouldBe(t, fmt.Sprint("in a delay at age ", age), past.DelayAt(past.Partitions[0], ago(age)) != nil, want)
	}
}

// fromTheSnapshotOfThen reads the snapshot of 200 s ago, with ten minutes of history.
func fromTheSnapshotOfThen[T any](read func(*snapshot.Snapshot) T) func(*Group) T {
	return func(g *Group) T {
		snap, _ := g.PastOver(lastFiveMinutes).SnapshotAt(ago(200), inSeconds(600))
		return read(snap)
	}
}

func TestWhetherHistoryShowsAGroupAtAPastTime(t *testing.T) {
	shown := fromTheSnapshotOfThen(func(snap *snapshot.Snapshot) string {
		if len(snap.Groups) == 0 {
			return "no"
		}
		return map[bool]string{true: "whole", false: "in part"}[snap.Groups[0].History.Complete]
	})
	checkVariants(t, derivedAt(0), shown, []variant[*Group, string]{
		{"history has the whole hour", nil, "whole"},
		{"it has all of a group that is younger than the span", func(g *Group) { g.History.From = ago(600) }, "whole"},
		{"it lacks the start of the hour, but has the span", func(g *Group) { g.History.Complete = false }, "whole"},
		{"it lacks the start of the span", func(g *Group) { g.History.Complete, g.History.From = false, ago(600) }, "in part"},
		{"it has no generation, as the group never rebalanced in it", func(g *Group) { g.History.Generations = nil }, "whole"},
		{"it begins later", func(g *Group) { g.History.From = ago(100) }, "no"},
		{"the group's first generation is later", func(g *Group) { g.History.Generations[0].At = ago(100) }, "no"},
		{"it was not read", func(g *Group) { g.History = snapshot.History{} }, "no"},
		{"it does not keep a share group's offsets", func(g *Group) { g.Kind = Share }, "no"},
		{"the group could not be described", func(g *Group) { g.Kind, g.Live.Views = NotSeen, nil }, "no"},
	})
}

func TestAMemberOfWhichHistoryHasOnlyTheIDIsAsDescribed(t *testing.T) {
	held := fromTheSnapshotOfThen(func(snap *snapshot.Snapshot) int { return Count(snap.Groups[0].Views[0].Members[0].Assigned) })
	recorded := func(m snapshot.Member) func(*Group) {
		return func(g *Group) { g.History.Generations[0].Members = []snapshot.Member{m} }
	}
	checkVariants(t, derivedAt(0), held, []variant[*Group, int]{
		{"it is still there", recorded(snapshot.Member{ID: "a"}), 1},
		{"it has gone", recorded(snapshot.Member{ID: "z"}), 0},
		{"history has its client id, and no partition", recorded(snapshot.Member{ID: "a", ClientID: "a"}), 0},
		{"history has its partitions, and no client id", recorded(snapshot.Member{ID: "a", Assigned: ofTopicT(0, 1)}), 2},
	})
}

func TestAPartitionAsItStoodAtAPastTime(t *testing.T) {
	stood := fromTheSnapshotOfThen(func(snap *snapshot.Snapshot) string {
		p := snap.Topics[0].Partitions[0]
		return fmt.Sprintf("%d lookups, %d leaders, producers %t", len(p.TimeIndex), len(p.Placements), p.Producers != nil)
	})
	led := func(leader int32) func(*Group) {
		return func(g *Group) { g.Partitions[0].Topic.Partitions[0].Placements = snapshot.Placements{{Leader: leader}} }
	}
	checkVariants(t, derivedAt(0), stood, []variant[*Group, string]{
		{"two lookups are older, and one is made for its last record", nil, "3 lookups, 0 leaders, producers false"},
		{"nothing dates its records", func(g *Group) { g.Partitions[0].Log.TimeIndex = nil }, "0 lookups, 0 leaders, producers false"},
		{"all that it had then has been deleted", func(g *Group) {
			p := g.Partitions[0]
			p.Start, p.Log.TimeIndex = 500, []snapshot.TimeIndexEntry{{Asked: ago(300), Offset: 500, Stamp: ago(100)}}
		}, "0 lookups, 0 leaders, producers false"},
		{"it has a leader", led(1), "3 lookups, 1 leaders, producers false"},
		{"it is offline now, and was not then", led(snapshot.NoLeader), "3 lookups, 0 leaders, producers false"},
		{"no producer is transactional", func(g *Group) { g.Partitions[0].Log.Producers = &snapshot.Producers{} }, "3 lookups, 0 leaders, producers true"},
		{"one is, whose state of then is not known", func(g *Group) { g.Partitions[0].Log.Producers = &snapshot.Producers{Transactional: 1} }, "3 lookups, 0 leaders, producers false"},
	})
}

func TestAPastLogHasTheDatedLinesUpToThen(t *testing.T) {
	line := javaLine(250, snapshot.LogCommitFailed)
	for name, c := range map[string]linesCase[int]{
		"an earlier line":       saying(1, line),
		"a later line":          saying(0, javaLine(150, snapshot.LogCommitFailed)),
		"a line without a date": saying(0, line.atTenWithoutDate()),
	} {
		shouldBe(t, name, len(onlyLines(c.lines...).derive().PastOver(lastFiveMinutes).logAt(ago(200)).Groups), c.want)
	}
}

func TestLookupsGoToLongGapsAndOldRecords(t *testing.T) {
	// The even steps are 16 s apart, on whole seconds. A gap has a lookup half of 15 s before its end.
	gaps := func(g *Group, within Period) int {
		return len(slices.DeleteFunc(g.PastLookups(g.Partitions[0], within, 32), func(at snapshot.Time) bool { return at%1000 == 0 }))
	}
	paused := pausedUntil(100).derive()
	shouldBe(t, "one long gap among short ones", gaps(paused, lastFiveMinutes), 1)
	shouldBe(t, "the gap is after the period", gaps(paused, Period{ago(300), ago(250)}), 0)

	oldest := func(g *Group) bool {
		times := g.PastLookups(g.Partitions[0], lastFiveMinutes, 16)
		return slices.ContainsFunc(times, func(at snapshot.Time) bool { return slices.Contains(times, at.Add(inSeconds(1))) })
	}
	checkVariants(t, derivedAt(120), oldest, []variant[*Group, bool]{
		{"a record has waited for two minutes", nil, true},
		{"what is unread is a transaction marker", func(g *Group) { g.Partitions[0].Unread = AssumedMarker }, false},
		{"its timestamps were set aside", func(g *Group) { g.Partitions[0].Dated = false }, false},
		{"it has waited for one commit interval", func(g *Group) { g.Partitions[0].Age = inSeconds(5) }, false},
	})
}
