package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhichLongGapIsAnAccident(t *testing.T) {
	longest := func(short int, long time.Duration) time.Duration {
		gaps := []time.Duration{long}
		for range short {
			gaps = append(gaps, defaultInterval)
		}
		return intervalOf(gaps, Own).Longest
	}
	shouldBe(t, "20 s among four gaps of 5 s may be usual", longest(4, 20*time.Second), 20*time.Second)
	shouldBe(t, "20 s among thirty is not", longest(30, 20*time.Second), defaultInterval)
	shouldBe(t, "two minutes among four is not", longest(4, 2*time.Minute), defaultInterval)
	shouldBe(t, "two minutes beside one may be", longest(1, 2*time.Minute), 2*time.Minute)
}

func TestWhichFilesGiveACommitInterval(t *testing.T) {
	for name, test := range map[string]struct {
		automatic, interval string
		want                time.Duration
	}{
		"a timer of 20 s":                {"true", "20000", 20 * time.Second},
		"the application commits itself": {"false", "20000", defaultInterval},
		"0 commits at each poll":         {"true", "0", defaultInterval},
		"the value is no number":         {"true", "${INTERVAL}", defaultInterval},
	} {
		g := &Group{Config: &snapshot.ConsumerConfig{Settings: map[string]snapshot.Setting{
			snapshot.KeyAutoCommit: {Value: test.automatic}, snapshot.KeyCommitInterval: {Value: test.interval},
		}}}
		shouldBe(t, name, g.unmeasuredInterval().Usual, test.want)
	}
}

func TestOneCommitYieldsToTheIntervalOfPeers(t *testing.T) {
	// Member a has made one commit, 40 s after it joined. Member b commits every 5 s.
	f := newFixture(0)
	f.addSibling(0)
	f.committing(560, 40)
	members := f.group.History.Generations[0].Members
	members = append(members, snapshot.Member{ID: "b", ClientID: "b", Topics: []string{"t"}, Assigned: ofTopicT(1)})
	members[0].Assigned, f.group.History.Newest = ofTopicT(0), now
	f.group.History.Generations[0].Members, f.group.Views[0].Members = members, members
	shouldBe(t, "beside a peer", f.onOneClock().Members[0].CommitInterval.Basis, Peers)
	shouldBe(t, "alone", newFixture(0).committing(560, 40).onOneClock().Members[0].CommitInterval.Basis, OneCommit)
}

// onlySampledFor replaces history by a sample at each second since an age, which show these pairs of an age and an offset.
func (f *fixture) onlySampledFor(age int, commits ...int) *fixture {
	f.group.History, f.group.Samples, f.group.Views[0].First, f.group.Commits[0].Offsets = snapshot.History{}, nil, ago(age), agesAndOffsets(commits...)
	for ; age >= 0; age-- {
		f.group.Samples = append(f.group.Samples, ago(age))
	}
	return f
}

func TestWhenTheWaitForAFirstCommitCounts(t *testing.T) {
	// every5s is so many commits of all that had arrived, from an age on.
	every5s := func(from, n int) (commits []int) {
		for age := from; age > from-5*n; age -= 5 {
			commits = append(commits, age, 600-age)
		}
		return commits
	}
	// The member joined 600 s ago, and history is whole.
	joined := func(commits ...int) *fixture { return newFixture(0).committing(commits...) }
	// The member had joined before history begins, 600 s ago.
	running := func(complete bool, commits ...int) *fixture {
		f := joined(commits...)
		f.group.History.From, f.group.History.Complete, f.group.History.Generations[0].At = ago(600), complete, ago(5000)
		return f
	}
	idle := func(f *fixture) *fixture {
		f.log.TimeIndex = []snapshot.TimeIndexEntry{{Asked: ago(600), Stamp: ago(600)}, {Asked: ago(100), Offset: 600}}
		return f
	}
	incomplete := func(f *fixture) *fixture { f.group.History.Complete = false; return f }
	for name, test := range map[string]struct {
		evidence *fixture
		// want is the longest interval to the nearest 5 s, or 0 if none is known.
		want int
	}{
		"it joined, and has committed once":                     {incomplete(joined(560, 40)), 40},
		"it joined, and has committed twice":                    {joined(every5s(500, 2)...), 100},
		"it joined, and three commits show its pace":            {joined(every5s(560, 3)...), 5},
		"a whole history has one commit":                        {running(true, 560, 40), 40},
		"a part of history has one, and the wait may be longer": {running(false, 560, 40), 0},
		"three commits follow a wait of 40 s":                   {running(false, every5s(560, 3)...), 40},
		"twenty do, which are enough by themselves":             {running(false, every5s(560, 20)...), 5},
		"three follow a wait that would have been a stall":      {running(false, every5s(500, 3)...), 5},
		"samples show one commit, of 30 s of traffic":           {newFixture(0).onlySampledFor(10, 10, 564, 5, 595), 30},
		"samples show that one and a second 5 s later":          {newFixture(0).onlySampledFor(10, 10, 564, 5, 595, 0, 600), 5},
		"samples show one commit, and no traffic to time it by": {idle(newFixture(0).onlySampledFor(10, 10, 564, 5, 595)), 0},
		"samples show the first commit that there has been":     {newFixture(0).onlySampledFor(10, 5, 595), 0},
	} {
		var got time.Duration
		if interval := test.evidence.onOneClock().Members[0].CommitInterval; interval.Known() {
			got = interval.Longest.Round(5 * time.Second)
		}
		shouldBe(t, name, got, inSeconds(test.want))
	}
}

func TestWhichGapIsBetweenTwoCommitsOfAMember(t *testing.T) {
	// The first of two commits, 105 and 100 s ago, is from before history's span.
	base := func() *Group {
		f := newFixture(0)
		f.addSibling(0)
		g := f.derive()
		g.History.From, g.History.Complete = ago(102), false
		return g
	}
	whole := func(g *Group) { g.History.From = ago(600) }
	checkVariants(t, base, func(g *Group) int { return len(g.gaps([]snapshot.Time{ago(105), ago(100)}, g.Partitions)) }, []variant[*Group, int]{
		{"a commit on its other partition may have come between", nil, 0},
		{"it has no other partition", func(g *Group) { g.Partitions = g.Partitions[:1] }, 1},
		{"history misses nothing", func(g *Group) { g.History.Complete = true }, 1},
		{"both are within the span", whole, 1},
		{"a rebalance came between", func(g *Group) { whole(g); g.Timeline.Generations = headCounts(600, 1, 103, 2).Timeline.Generations }, 0},
	})
	unread := &Partition{Moves: agesAndOffsets(100, 1, 50, 2)}
	shouldBe(t, "a gap on a log that could not be read counts whole", firstWork([]*Partition{unread}, ago(100), ago(50)), ago(100))
}
