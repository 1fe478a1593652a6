package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

var peersEveryFiveSeconds = CommitInterval{Usual: 5 * time.Second, Longest: 5 * time.Second, Basis: Peers}

// unseenStop is a member without history, whose peers commit every 5 s. Its partitions have backlogs of
// some ages, and no commit of it was seen in 20 s.
func unseenStop(ages ...int) *Group {
	f := newFixture(ages[0])
	for _, age := range ages[1:] {
		f.addSibling(age)
	}
	g := f.withoutHistory().watchedFor(20).derive()
	g.CommitInterval, g.Members[0].CommitInterval = peersEveryFiveSeconds, peersEveryFiveSeconds
	return g
}

func watchedOnly(seconds int, g *Group) *Group { g.Live.Samples[0] = ago(seconds); return g }

func altered(g *Group, change func(*Group)) *Group { change(g); return g }

func TestHowLongAPartitionHasWaitedWithoutHistory(t *testing.T) {
	peer := func(backlog int64) func(*Group) {
		return func(g *Group) {
			g.Partitions = append(g.Partitions, &Partition{Backlog: backlog, Age: 250 * time.Second, Moves: agesAndOffsets(20, 1, 5, 2)})
		}
	}
	for name, c := range map[string]struct {
		group   *Group
		atLeast int
	}{
		"an old backlog dates the stop":                   {unseenStop(300), 299},
		"a slow member has not had the time to commit":    {watchedOnly(8, unseenStop(300)), 8},
		"a backlog of 50 s may be a slow batch":           {unseenStop(50), 20},
		"it may not, at the member's own interval":        {altered(unseenStop(50), func(g *Group) { g.Members[0].CommitInterval.Basis = Own }), 49},
		"a peer that commits has nearly as old a backlog": {altered(unseenStop(300), peer(250)), 20},
		"that peer has only an old marker":                {altered(unseenStop(300), peer(0)), 299},
		"its first commit was seen to come":               {altered(watchedOnly(40, unseenStop(300)), func(g *Group) { g.Partitions[0].Commits = g.Partitions[0].Moves }), 20},
	} {
		c.group.measureProgress()
		shouldBe(t, name, c.group.Partitions[0].SinceProgress.AtLeast, inSeconds(c.atLeast))
	}
}

func TestAPartitionThatItsOwnerLeavesOutSaysNothingOfTheOwner(t *testing.T) {
	base := func() *Group {
		return altered(unseenStop(300), func(g *Group) { g.Members[0].Committed, g.Members[0].SinceCommit = ago(30), Bounds{} })
	}
	waited := func(g *Group) time.Duration { g.measureProgress(); return g.Members[0].SinceCommit.AtLeast }
	checkVariants(t, base, waited, []variant[*Group, time.Duration]{
		{"it had stopped long before the owner's last commit", nil, 0},
		{"it stopped with that commit", func(g *Group) { g.Members[0].Committed = ago(300) }, inSeconds(299)},
		{"it has never been committed", func(g *Group) { g.Partitions[0].Committed = snapshot.NoOffset }, inSeconds(30)},
	})
}

func TestALoneCommitInHistoryMayHaveRepeatedTheOneBefore(t *testing.T) {
	for name, sampled := range map[string]snapshot.Series{"the first sample has it": agesAndOffsets(0, 5), "it has been deleted since": nil} {
		p := &Partition{Commits: agesAndOffsets(3500, 5), Moves: agesAndOffsets(3500, 5), sampled: sampled}
		shouldBe(t, name, derivedAt(0)().sinceMove(p), atLeast(inSeconds(3500)))
	}
}

func TestHowLongTheOldestUnreadRecordHasBeenInTheLog(t *testing.T) {
	grows := func(g *Group) {
		g.Partitions[0].Log.End, g.Partitions[0].ProduceRate = agesAndOffsets(2, 598, 1, 599, 0, 600), 1
	}
	undated := func(g *Group) { g.Partitions[0].Log.TimeIndex = nil }
	checkVariants(t, derivedAt(300), func(g *Group) Bounds { return g.recordWait(g.Partitions[0], peersEveryFiveSeconds) }, []variant[*Group, Bounds]{
		{"timestamps reach up to now", grows, exactly(inSeconds(299))},
		{"they do not, so it may have been replayed", func(g *Group) { g.Partitions[0].Fresh = false }, Bounds{0, inSeconds(299)}},
		{"they do not, and a commit would have come by now", func(g *Group) { g.Partitions[0].Fresh, g.Partitions[0].Log.End[0].At = false, ago(20) }, exactly(inSeconds(299))},
		{"there are none", undated, atLeast(0)},
		{"there are none, and samples give the traffic", func(g *Group) { undated(g); grows(g) }, atLeast(inSeconds(225))},
		{"there are none, and the traffic ended 100 s ago", func(g *Group) {
			undated(g)
			g.Partitions[0].Log.End, g.Partitions[0].ProduceRate = agesAndOffsets(102, 598, 101, 599, 100, 600), 0
		}, atLeast(inSeconds(102))},
	})
}

func TestWhetherAMemberHadStoppedBeforeSampling(t *testing.T) {
	moved := func(g *Group) { g.Members[0].Moved = ago(1) }
	for name, c := range map[string]struct {
		group        *Group
		peersBacklog int
		want         bool
	}{
		"two partitions stopped together, and missed a commit":   {watchedOnly(8, unseenStop(300, 300)), 0, true},
		"no commit has been due yet":                             {watchedOnly(3, unseenStop(300, 300)), 0, false},
		"its peers are behind too, so a batch may be long":       {watchedOnly(8, unseenStop(300, 300)), 60, false},
		"it commits on another partition, so these may be next":  {watchedOnly(8, altered(unseenStop(300, 300), moved)), 0, false},
		"it does, and these have not been next in 20 s":          {altered(unseenStop(300, 100), moved), 0, true},
		"its commit interval is not known":                       {altered(unseenStop(300, 300), func(g *Group) { g.Members[0].CommitInterval.Basis = Presumed }), 0, false},
		"nothing waits":                                          {unseenStop(0), 0, false},
		"its backlogs differ, as those of a slow member do":      {unseenStop(300, 100), 0, false},
		"they differ, and it has been watched past a slow batch": {watchedOnly(40, unseenStop(300, 100)), 0, true},
	} {
		shouldBe(t, name, c.group.stoppedBeforeSampling(&c.group.Members[0].Assignment, inSeconds(c.peersBacklog)), c.want)
	}
}

func TestWhetherBacklogsBeganTogether(t *testing.T) {
	// The second partition's last consumed record is as old as the first's, and its backlog is 100 s old.
	laterBacklog := func(records int64) func(*Group) {
		return func(g *Group) { g.Partitions[1].Age, g.Partitions[1].Backlog = inSeconds(100), records }
	}
	second := func(change func(*Partition)) *Group { g := unseenStop(300, 100); change(g.Partitions[1]); return g }
	for name, c := range map[string]struct {
		group *Group
		want  bool
	}{
		"a much newer record was consumed on the other":            {unseenStop(300, 0), false},
		"the other's backlog of 100 records began minutes later":   {altered(unseenStop(300, 300), laterBacklog(100)), false},
		"it has eight records, so its start is chance":             {altered(unseenStop(300, 300), laterBacklog(FewRecords)), true},
		"the other could not be read":                              {second(func(p *Partition) { p.Log = nil }), true},
		"the other is at its log's start, so nothing was consumed": {second(func(p *Partition) { p.Start = p.Committed }), true},
	} {
		shouldBe(t, name, c.group.StoppedTogether(&c.group.Members[0].Assignment), c.want)
	}
}

func TestOverloadNeedsPeers(t *testing.T) {
	base := func() *Group {
		return altered(derivedAt(0)(), func(g *Group) { g.Members = append(g.Members, &Member{}) })
	}
	checkVariants(t, base, func(g *Group) bool { return g.Overloaded(&g.Whole) }, []variant[*Group, bool]{
		{"one of two members has all the traffic", nil, true},
		{"nothing arrives", func(g *Group) { g.Partitions[0].ProduceRate = 0 }, false},
		{"the group is empty", func(g *Group) { g.Members = nil }, false},
	})
}

func TestWhetherAMemberIsOverdueOrFrozen(t *testing.T) {
	type state struct{ overdue, frozen bool }
	read := func(g *Group) state { return state{g.Members[0].Overdue(), g.frozen(&g.Members[0].Assignment)} }
	// It repeats its commit on a timer, and that has not moved for so long.
	repeats := func(seconds int) func(*Group) {
		return func(g *Group) {
			g.Members[0].SinceCommit, g.Partitions[0].SinceProgress = exactly(time.Second), exactly(inSeconds(seconds))
		}
	}
	checkVariants(t, derivedAt(120), read, []variant[*Group, state]{
		{"it has not committed for two minutes", nil, state{true, true}},
		{"it has not for 20 s", func(g *Group) { repeats(20)(g); g.Members[0].SinceCommit = exactly(inSeconds(20)) }, state{true, true}},
		{"its commit interval is not known", func(g *Group) { repeats(120)(g); g.Members[0].CommitInterval.Basis = Presumed }, state{}},
		{"that is not known, and it has not committed", func(g *Group) { g.Members[0].CommitInterval.Basis = Presumed }, state{}},
		{"it repeats one offset for two minutes", repeats(120), state{frozen: true}},
		{"it does, and moves another partition", func(g *Group) { repeats(120)(g); g.Members[0].Moved = ago(1) }, state{}},
		{"records have waited for less than a slow batch", repeats(20), state{}},
		{"its partitions move every 100 s", func(g *Group) { repeats(120)(g); g.Members[0].CommitInterval.Longest = inSeconds(100) }, state{}},
	})
}

func TestTheFirstSignOfABlock(t *testing.T) {
	moves := func(pairs ...int) func(*Group) {
		return func(g *Group) {
			g.Partitions[0].Moves, g.Members[0].Committed = agesAndOffsets(pairs...), ago(pairs[len(pairs)-2])
		}
	}
	checkVariants(t, derivedAt(10), func(g *Group) bool { return g.CommitIsLate(g.Members[0]) }, []variant[*Group, bool]{
		{"it kept up, and has missed a commit", nil, true},
		{"its commit interval is not known", func(g *Group) { g.Members[0].CommitInterval.Basis = Presumed }, false},
		{"records have only just come", func(g *Group) { g.Members[0].SinceCommit = exactly(time.Second) }, false},
		{"its next commit is not due", moves(8, 592, 3, 597), false},
		{"its commit was never seen to move", moves(10, 590), false},
		{"its commit has been deleted", func(g *Group) { g.Partitions[0].Committed = snapshot.NoOffset }, false},
		{"its last commit was the first to leave old records", moves(13, 587, 8, 592, 3, 593), true},
		{"the one before left some too, so it is slow", moves(13, 580, 8, 585, 3, 590), false},
		{"the only commit that was seen left some", moves(8, 585, 3, 590), true},
	})
}
