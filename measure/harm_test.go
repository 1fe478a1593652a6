package measure

import (
	"testing"
	"time"
)

func TestWhichTrendIsCatchingUp(t *testing.T) {
	for name, test := range map[string]struct {
		trend Trend
		want  Answer
	}{
		"a fifth faster than its traffic for a minute":     {Trend{Direction: Steady, Produce: 10, Consume: 12, Span: time.Minute}, Yes},
		"that lead amounts to a few records":               {Trend{Direction: Steady, Produce: 0.1, Consume: 0.12, Span: time.Minute}, NotYetKnown},
		"that lead, and too close to call a direction":     {Trend{Produce: 0.1, Consume: 0.12, Span: time.Minute}, NotYetKnown},
		"any speed will do once the traffic has ended":     {Trend{Direction: Steady, Consume: 0.1, Span: time.Minute}, Yes},
		"level for a minute":                               {Trend{Direction: Steady, Produce: 10, Consume: 10, Span: time.Minute}, No},
		"level, with no speed to go by":                    {Trend{Direction: Steady, Produce: 10, Span: time.Minute}, No},
		"level for ten seconds":                            {Trend{Direction: Steady, Produce: 10, Consume: 10, Span: 10 * time.Second}, NotYetKnown},
		"its last commit had caught up, so it has stopped": {Trend{Direction: Steady, CaughtUp: true}, No},
		"too close to call for a minute, which is level":   {Trend{Produce: 10, Consume: 9.8, Span: time.Minute}, No},
		"too close to call for ten seconds":                {Trend{Produce: 10, Consume: 9.8, Span: 10 * time.Second}, NotYetKnown},
		"far slower, on commits that prove no direction":   {Trend{Produce: 10, Consume: 5, Span: time.Minute}, NotYetKnown},
	} {
		shouldBe(t, name, test.trend.catchingUp(), test.want)
	}
}

func TestWhoIsHurt(t *testing.T) {
	late := []*Partition{{}}
	shouldBe(t, "records are late, and nothing shows it catching up", (&Harm{Late: late, CatchingUp: NotYetKnown}).Hurt(), true)
	shouldBe(t, "it is catching up", (&Harm{Late: late, CatchingUp: Yes}).Hurt(), false)
	shouldBe(t, "no record is late", (&Harm{}).Hurt(), false)
	shouldBe(t, "a backlog is not known to last before its trend is", (&Harm{Late: late, CatchingUp: NotYetKnown}).lasts(), false)
}

func TestWhichWaitIsLate(t *testing.T) {
	// A record arrives each second. Each commit is given by its age and its offset.
	for name, test := range map[string]struct {
		commits []int
		late    bool
	}{
		"it committed every 5 s, and stopped 100 s ago":    {[]int{115, 485, 110, 490, 105, 495, 100, 500}, true},
		"it committed every 5 s, and stopped a minute ago": {[]int{75, 525, 70, 530, 65, 535, 60, 540}, false},
		"it commits all that waits every 150 s":            {[]int{550, 50, 400, 200, 250, 350, 100, 500}, false},
		"it commits every 150 s, and stays 400 s behind":   {[]int{460, 10, 310, 20, 160, 40, 10, 190}, true},
	} {
		shouldBe(t, name, len(newFixture(0).committing(test.commits...).onOneClock().Members[0].Harm.Late) > 0, test.late)
	}
	waited := func(g *Group) bool { return g.waited(g.Partitions[0], &g.Members[0].Assignment).AtLeast > 0 }
	checkVariants(t, derivedAt(100), waited, []variant[*Group, bool]{
		{"records wait behind a commit", nil, true},
		{"the offsets may be aborted records", func(g *Group) { g.Partitions[0].Unread = MaybeAborted }, false},
		{"they may be, but the commit is still moving through them", func(g *Group) {
			g.Partitions[0].Unread, g.Partitions[0].Moves = MaybeAborted, append(g.Partitions[0].Moves, agesAndOffsets(2, 501)...)
		}, true},
		{"the commit has just moved up to an open transaction", func(g *Group) {
			g.Partitions[0].Unread, g.Partitions[0].Moves = InTransaction, append(g.Partitions[0].Moves, agesAndOffsets(2, 501)...)
		}, false},
		{"without a commit, nothing shows that they are to be read", func(g *Group) { g.Partitions[0].Committed = -1 }, false},
	})
}

func TestHowFarBehindAFrozenAssignmentIs(t *testing.T) {
	// The oldest record is 300 s old, and has waited for its present owner for 100 s.
	base := func() *Group {
		g := newFixture(300).derive()
		g.Partitions[0].SinceProgress = exactly(100 * time.Second)
		return g
	}
	checkVariants(t, base, func(g *Group) time.Duration { return g.harmOf(g.AssignmentOf(g.Partitions[0])).Behind }, []variant[*Group, time.Duration]{
		{"only the wait that was seen counts", nil, 100 * time.Second},
		{"it has stood for longer than one long batch is given", func(g *Group) { g.Partitions[0].SinceProgress = exactly(briefSpan) }, 300 * time.Second},
		{"in a group without members, the age of the records does", func(g *Group) { g.Members = nil }, 300 * time.Second},
	})
}

func TestWhichBacklogMayBeLate(t *testing.T) {
	// It stays 200 s behind by timestamps that do not reach up to now, so they may be those of a replay.
	base := func() *Group {
		f := newFixture(0)
		f.commits(0, func(age int) int { return 400 - age })
		g := f.derive()
		g.Partitions[0].Fresh = false
		return g
	}
	harm := func(g *Group) Harm { return g.harmOf(&g.Members[0].Assignment) }
	checkVariants(t, base, func(g *Group) bool { return harm(g).MayBeLate }, []variant[*Group, bool]{
		{"its lag is level", nil, true},
		{"its lag shrinks", func(g *Group) { g.Members[0].Trend.Direction = Shrinking }, false},
		{"its commits stand still, which no replay explains", func(g *Group) { g.Members[0].Trend.Frozen = true }, false},
		{"its last commit had caught up", func(g *Group) { g.Members[0].Trend.CaughtUp, g.Partitions[0].SinceProgress = true, atLeast(0) }, false},
		{"nothing dates its records", func(g *Group) { g.Partitions[0].Dated, g.Partitions[0].Log.TimeIndex = false, nil }, false},
	})
	checkVariants(t, base, func(g *Group) bool { return harm(g).MayCatchUp }, []variant[*Group, bool]{
		{"it is only as fast as its traffic has always been", nil, false},
		{"its lag falls in a lull", func(g *Group) { g.Members[0].Trend.Lull = true }, true},
	})
}

func TestWhetherACatchUpFalters(t *testing.T) {
	// It has handled 20 records a second, and commits every 5 s.
	base := func(lastLag int64) *Group {
		g := trending(5, 1200, 1150, 1100, lastLag)
		g.Members[0].Trend.Consume = 20
		return g
	}
	checkVariants(t, func() *Group { return base(1050) }, func(g *Group) bool { return g.falters(&g.Members[0].Assignment) }, []variant[*Group, bool]{
		{"its latest commit was like the others", nil, false},
		{"it covered a tenth as much", func(g *Group) { *g = *base(1140) }, true},
		{"the next one is late", func(g *Group) { g.Members[0].Moved = ago(12) }, true},
	})
}

func TestRareTurnsExplainNoOldRecords(t *testing.T) {
	// The partition is committed every 150 s, and last was 100 s ago.
	g := newFixture(0).committing(550, 50, 400, 200, 250, 350, 100, 500).onOneClock()
	shouldBe(t, "its oldest record came after that commit", g.commitsExplain(g.Partitions[0], 100*time.Second), true)
	shouldBe(t, "that commit left a record of 200 s", g.commitsExplain(g.Partitions[0], 300*time.Second), false)
}

func TestTheShortestWaitThatIsKnown(t *testing.T) {
	// The lookups date offsets 0, 300, 480 and later. Offset 0 waited 10 s, and offset 300 waited 100 s.
	base := func() *Group { return newFixture(0).committing(590, 5, 200, 305).onOneClock() }
	checkVariants(t, base, func(g *Group) time.Duration { return g.shortestWait(g.Partitions) }, []variant[*Group, time.Duration]{
		{"records that still wait do not count", nil, 10 * time.Second},
		{"nor does one that came before the commits are known", func(g *Group) { g.History.From = ago(400) }, 100 * time.Second},
	})
}

func TestSinceWhenAPartitionIsBehind(t *testing.T) {
	since := func(f *fixture) time.Duration {
		g := f.onOneClock()
		if at := g.BehindSince(g.Partitions); at != 0 {
			return g.Ago(at)
		}
		return 0
	}
	checkVariants(t, fixtureAt(300), since, []variant[*fixture, time.Duration]{
		{"its commits stopped five minutes ago", nil, 300 * time.Second},
		{"it has caught up since", func(f *fixture) { f.committing(310, 290, 305, 295, 300, 300, 12, 588, 7, 593, 2, 598) }, 0},
		{"it never was behind", func(f *fixture) { f.commits(0, func(age int) int { return 600 - age }) }, 0},
		{"it was behind already when history begins", func(f *fixture) { f.group.History.From = ago(200) }, 0},
	})
}

func TestPeriods(t *testing.T) {
	p := Period{ago(20), ago(10)}
	for age, want := range map[int]bool{30: false, 15: true, 5: false} {
		shouldBe(t, "20 to 10 s ago holds "+inSeconds(age).String(), p.Holds(ago(age)), want)
		shouldBe(t, "20 to 10 s ago overlaps a second at "+inSeconds(age).String(), p.Overlaps(Period{ago(age), ago(age - 1)}), want)
	}
}
