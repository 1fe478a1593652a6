package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// committing replaces the group's commits by pairs of an age and an offset.
func (f *fixture) committing(pairs ...int) *fixture {
	commits := agesAndOffsets(pairs...)
	f.group.History.Commits[0].Offsets, f.group.Commits[0].Offsets[0].Offset = commits, commits.Last().Offset
	f.group.History.Newest = max(ago(600), commits.Last().At)
	return f
}

// onOneClock measures a group whose clocks are known to agree.
func (f *fixture) onOneClock() *Group { return Derive(&f.snap, Subject{Name: "g", Clock: &Reading{}}) }

func TestWhichResetsSkipRecords(t *testing.T) {
	// The group stopped at offset 300, and has been empty for 290 s. Its log ends at 600.
	for name, test := range map[string]struct {
		resets []int
		start  int64
		want   string
	}{
		"a reset forward":                          {[]int{100, 500}, 0, "300 to 500"},
		"a reset back":                             {[]int{100, 200}, 0, ""},
		"a reset over one marker":                  {[]int{100, 301}, 0, ""},
		"a reset past the end skips nothing yet":   {[]int{100, 900}, 0, ""},
		"retention had deleted the first half":     {[]int{100, 500}, 400, "400 to 500"},
		"a reset to the log start":                 {[]int{100, 400}, 400, ""},
		"retention has since passed the new place": {[]int{100, 400}, 450, "300 to 400"},
	} {
		f := newFixture(0).committing(append([]int{300, 300}, test.resets...)...)
		f.generation(290)
		f.log.Start[0].Offset = test.start
		g, got := f.onOneClock(), ""
		if skip, found := g.Skip(g.Partitions[0]); found {
			got = fmt.Sprint(skip.From, " to ", skip.To)
		}
		shouldBe(t, name, got, test.want)
	}
	for back, want := range map[int]bool{300: false, 450: true} {
		f := newFixture(0).committing(300, 300, 100, 500, 20, back)
		f.generation(290)
		f.generation(50, "a2")
		g := f.onOneClock()
		_, found := g.Skip(g.Partitions[0])
		shouldBe(t, fmt.Sprint("300 to 500 is still skipped after a seek to ", back), found, want)
	}
}

func TestWhenAGroupWasStopped(t *testing.T) {
	// It was sampled every second, and was empty from 50 s ago.
	base := func() *Group {
		g := headCounts(100, 1, 50, 0)
		g.Live, g.Watched = &snapshot.Group{Samples: []snapshot.Time{ago(1), now}}, inSeconds(1)
		return g
	}
	checkVariants(t, base, func(g *Group) bool { _, stopped := g.stoppedAt(ago(20)); return stopped }, []variant[*Group, bool]{
		{"a commit half a minute after the last member left is nobody's", nil, true},
		{"one that is seen a second after may be that member's", func(g *Group) { g.Timeline.Generations[1].At = ago(21) }, false},
		{"it still had a member", func(g *Group) { g.Timeline.Generations = g.Timeline.Generations[:1] }, false},
		{"nothing is known of that time", func(g *Group) { g.Timeline = headCounts(10, 0).Timeline }, false},
		{"it may never have had members", func(g *Group) { g.Timeline.Generations = g.Timeline.Generations[1:] }, false},
		{"its generation's number shows that it has had some", func(g *Group) {
			g.Timeline.Generations = g.Timeline.Generations[1:]
			g.Timeline.Generations[0].Number = 4
		}, true},
	})
}

func TestWhichPartitionWillBeReadAgain(t *testing.T) {
	// Its commit of 300 has expired, and its log runs from 0 to 600.
	base := func() *Group {
		g := newFixture(300).derive()
		g.History.Removed, g.Partitions[0].Committed = []snapshot.Commits{{Topic: "t", Offsets: agesAndOffsets(100, 300)}}, snapshot.NoOffset
		return g
	}
	checkVariants(t, base, func(g *Group) bool { _, found := g.RewindAhead(g.Partitions[0]); return found }, []variant[*Group, bool]{
		{"it will begin at the log start", nil, true},
		{"it has a new commit", func(g *Group) { g.Partitions[0].Committed = 400 }, false},
		{"all that it had read is deleted", func(g *Group) { g.Partitions[0].Start = 300 }, false},
		{"the log is a new, shorter one", func(g *Group) { g.Partitions[0].End = 200 }, false},
	})
}

func TestWhichStepsBackAreRewinds(t *testing.T) {
	// A record arrives each second, so the log ended at 500 when the commit went back 100 s ago.
	rebalanced := func(f *fixture) { f.generation(101, "a2") }
	for name, test := range map[string]struct {
		commits []int
		change  func(*fixture)
		want    int
	}{
		"back by 300 records":                        {[]int{200, 400, 105, 490, 100, 190}, nil, 1},
		"back by 5 records":                          {[]int{200, 400, 105, 490, 100, 485}, nil, 0},
		"back by a commit, without a rebalance":      {[]int{200, 400, 110, 470, 105, 490, 100, 470}, nil, 1},
		"back by a commit, after a rebalance":        {[]int{200, 400, 110, 470, 105, 490, 100, 470}, rebalanced, 0},
		"back by 300 records, after a rebalance":     {[]int{200, 400, 105, 490, 100, 190}, rebalanced, 1},
		"back from past the end of today's log":      {[]int{200, 400, 105, 900, 100, 190}, func(f *fixture) { f.log.TimeIndex = nil }, 0},
		"back from an offset that was written later": {[]int{200, 400, 105, 590, 100, 190}, func(f *fixture) { f.snap.Topics[0].Settings.AppendTime = true }, 0},
	} {
		f := newFixture(0).committing(test.commits...)
		if test.change != nil {
			test.change(f)
		}
		g := f.onOneClock()
		g.CommitInterval = CommitInterval{Usual: defaultInterval, Longest: defaultInterval, Basis: Own}
		g.Partitions[0].Log = f.log // the timestamps are known to be right
		shouldBe(t, name, len(g.RewindsOf(g.Partitions[0]).Jumps), test.want)
	}
}

func TestWhetherALogHadReachedAnOffset(t *testing.T) {
	// Samples show the log at 100 from a minute ago, and at 600 now. It has no timestamps.
	p := &Partition{End: 600, Log: &snapshot.Partition{End: agesAndOffsets(60, 100, 0, 600)}}
	shouldBe(t, "a sample shows it short of the offset", p.endedBefore(300, ago(30)), true)
	shouldBe(t, "a sample shows it past the offset", p.endedBefore(80, ago(30)), false)
	shouldBe(t, "before the first sample, it may have been longer and then truncated", p.endedBefore(300, ago(90)), false)
}

func TestWhichRewindsAreALoop(t *testing.T) {
	// The commit went back from 200 to 100 a minute ago and 10 s ago, while the log was at 540 and more.
	type scene struct {
		*Group
		Rewinds
	}
	base := func() *scene {
		g := newFixture(0).derive()
		g.Partitions[0].Committed = 150
		return &scene{g, Rewinds{Partition: g.Partitions[0], Reached: 200, Jumps: []Jump{{At: ago(60), From: 200, To: 100}, {At: ago(10), From: 200, To: 100}}}}
	}
	restarted := func(s *scene) {
		s.Timeline.Generations = append(s.Timeline.Generations, Generation{Generation: snapshot.Generation{At: ago(12)}, Began: ago(12), Steps: 1})
	}
	readThrough := func(s *scene) { s.Jumps[1].From = 590 }
	third := func(s *scene) { s.Jumps = append([]Jump{{At: ago(110), From: 200, To: 100}}, s.Jumps...) }
	checkVariants(t, base, func(s *scene) bool { return s.loops(s.Rewinds) }, []variant[*scene, bool]{
		{"a running consumer that is behind goes back twice", nil, true},
		{"that was ten minutes ago", func(s *scene) { s.Now = now.Add(inSeconds(600)) }, false},
		{"the first time was a reset", func(s *scene) { s.Jumps[0].Kind = Reset }, false},
		{"the second time was a reset", func(s *scene) { s.Jumps[1].Kind = Reset }, false},
		{"it restarted in between", restarted, false},
		{"it read the topic through in between", readThrough, false},
		{"it restarts for a third time, and never gets further", func(s *scene) { restarted(s); third(s) }, true},
		{"it reads the topic through for a third time without a restart", func(s *scene) { readThrough(s); third(s) }, true},
		{"it reads the topic through each time that it starts", func(s *scene) { restarted(s); readThrough(s); third(s) }, false},
	})
}

func TestWhichRewindIsStillBeingReplayed(t *testing.T) {
	base := func() *Rewinds {
		return &Rewinds{Partition: &Partition{Committed: 150}, Reached: 200, Jumps: []Jump{{From: 200, To: 100}}}
	}
	checkVariants(t, base, func(r *Rewinds) bool { return r.Replaying() }, []variant[*Rewinds, bool]{
		{"50 records are left", nil, true},
		{"only a marker is left", func(r *Rewinds) { r.Partition.Committed = 199 }, false},
		{"one commit only overtook another", func(r *Rewinds) { r.Jumps[0].brief = true }, false},
		{"a loop never gets there", func(r *Rewinds) { r.Loop = true }, false},
	})
	shouldBe(t, "short steps back matter once they loop", Rewinds{Jumps: []Jump{{brief: true}}, Loop: true}.Matter(), true)
}

func TestWhenMembersDisplacedAReader(t *testing.T) {
	// A reader committed every 5 s in an empty group until 100 s ago, and members joined 2 s later.
	base := func() *Group {
		g := headCounts(600, 0, 98, 2)
		g.Partitions = []*Partition{{Leftover: true, Commits: agesAndOffsets(110, 1, 105, 2, 100, 3)}}
		return g
	}
	generations := func(pairs ...int) func(*Group) { return func(g *Group) { g.Timeline = headCounts(pairs...).Timeline } }
	firstKnown := func(number int32, recorded bool) func(*Group) {
		return func(g *Group) {
			generations(98, 2)(g)
			g.Timeline.Generations[0].Number, g.Timeline.Generations[0].recorded = number, recorded
		}
	}
	checkVariants(t, base, func(g *Group) bool { return g.DisplacedAt(g.Partitions[0]) != 0 }, []variant[*Group, bool]{
		{"its commits ended when they joined", nil, true},
		{"the members read that topic themselves", func(g *Group) { g.Partitions[0].Leftover = false }, false},
		{"two commits may be resets", func(g *Group) { g.Partitions[0].Commits = g.Partitions[0].Commits[1:] }, false},
		{"the commits were those of earlier members", generations(600, 1, 98, 2), false},
		{"nobody joined", generations(600, 0, 98, 0), false},
		{"the commits went on after they had joined", generations(600, 0, 103, 2), false},
		{"the reader had stopped long before", generations(600, 0, 10, 2), false},
		{"they are the group's first members", firstKnown(1, true), true},
		{"generation 40 had members before it", firstKnown(40, true), false},
		{"a first description does not show when they joined", firstKnown(0, false), false},
	})
}
