package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestBatchesThatGrow(t *testing.T) {
	// A record arrives each second. Each commit is given by its age and its offset.
	for name, test := range map[string]struct {
		commits [3][2]int
		next    time.Duration
	}{
		"a fifth of the speed that it takes": {[3][2]int{{500, 80}, {400, 100}, {200, 140}}, 1300 * time.Second},
		"it keeps up":                        {[3][2]int{{500, 100}, {400, 200}, {200, 400}}, 0},
		"it blocked after one more record":   {[3][2]int{{500, 80}, {400, 150}, {200, 151}}, 0},
		"its batches are limited":            {[3][2]int{{300, 80}, {200, 100}, {100, 120}}, 0},
	} {
		f := newFixture(0)
		var commits snapshot.Series
		for _, c := range test.commits {
			commits = append(commits, snapshot.Point{At: ago(c[0]), Offset: int64(c[1])})
		}
		f.group.History.Commits[0].Offsets, f.group.Commits[0].Offsets[0].Offset = commits, commits.Last().Offset
		if got := f.derive().Members[0].Batches.Next; got.Round(10*time.Second) != test.next {
			t.Errorf("%s: the next batch takes %s, want %s", name, got, test.next)
		}
	}
}

func TestTrendAndWhatFollowsFromIt(t *testing.T) {
	for name, test := range map[string]struct {
		offset    func(age int) int
		direction Direction
		catchUp   time.Duration
		members   int
	}{
		"it keeps up":             {func(age int) int { return 600 - age }, Steady, 0, 1},
		"it stays 100 behind":     {func(age int) int { return 500 - age }, Steady, 0, 1},
		"it manages two fifths":   {func(age int) int { return 300 + (300-age)*2/5 }, Growing, 0, 3},
		"it is a fifth too quick": {func(age int) int { return 100 + (300-age)*6/5 }, Shrinking, 700 * time.Second, 1},
	} {
		f := newFixture(0)
		f.commits(0, test.offset)
		g := f.derive()
		if g.Lag.Direction != test.direction || (g.Lag.CatchUp-test.catchUp).Abs() > test.catchUp/10 || g.Capacity().MembersNeeded() != test.members {
			t.Errorf("%s: %+v, and it needs %d members", name, g.Lag, g.Capacity().MembersNeeded())
		}
	}
}

func TestABurstExplainsALongBatch(t *testing.T) {
	for burst, want := range map[int64]Answer{0: No, 200: Yes} {
		f := newFixture(60)
		f.log.End[0].Offset += burst
		for i, entry := range f.log.TimeIndex {
			if entry.Asked > ago(60) {
				f.log.TimeIndex[i].Offset += burst
			}
		}
		g := f.derive()
		if batch := g.LongestBatch(g.Members[0]); exactly(batch).Exceeds(time.Minute) != want {
			t.Errorf("after a burst of %d, a batch may take %s", burst, batch)
		}
	}
}

func TestTheTimeBeforeAFirstCommitExplainsNoLongBatch(t *testing.T) {
	f := newFixture(50)
	commits := &f.group.History.Commits[0].Offsets
	*commits = commits.From(ago(60))
	if g := f.derive(); g.LongestBatch(g.Members[0]) > 0 {
		t.Errorf("a batch may take %s", g.LongestBatch(g.Members[0]))
	}
}

func TestTimeUntilRetentionDeletesUnreadRecords(t *testing.T) {
	f := newFixture(300)
	f.snap.Topics[0].Settings = snapshot.TopicSettings{Access: readable, Deletes: true, Retention: 15 * time.Minute, SegmentAge: time.Minute}
	g := f.derive()
	loss, inSight := g.SoonestLoss(g.Partitions)
	if want := (Bounds{10 * time.Minute, 11 * time.Minute}); !inSight || (loss.In.AtLeast-want.AtLeast).Abs() > 20*time.Second || (loss.In.AtMost-want.AtMost).Abs() > 20*time.Second {
		t.Errorf("a record of 5m goes in %+v, want %+v", loss.In, want)
	}
}

func TestAPauseOfCommitsIsADelay(t *testing.T) {
	f := newFixture(0)
	f.commits(0, func(age int) int {
		if age < 200 && age > 100 {
			return 400
		}
		return 600 - age
	})
	g := f.derive()
	delays := g.DelaysOf(g.Partitions[0], Period{ago(300), now})
	if len(delays) != 1 || !delays[0].Proven || delays[0].From.Sub(ago(200)).Abs() > time.Second || delays[0].Until != ago(100) {
		t.Errorf("got %+v, want one from 200 s to 100 s ago", delays)
	}
}

func TestJumpsOfACommit(t *testing.T) {
	skipped := newFixture(0)
	skipped.commits(0, func(age int) int { return map[bool]int{true: 300, false: 500}[age > 100] })
	skipped.generation(200)
	g := skipped.derive()
	if skip, found := g.Skip(g.Partitions[0]); !found || skip.Kind != Reset || skip.From != 300 || skip.To != 500 {
		t.Errorf("a reset while the group was empty gives %+v", skip)
	}
	looping := newFixture(0)
	looping.commits(0, func(age int) int { return 100 + (300-age)%50 })
	g = looping.derive()
	if rewinds := g.RewindsOf(g.Partitions[0]); !rewinds.Loop || rewinds.Period() != 50*time.Second {
		t.Errorf("a commit that goes back every 50 s gives %+v", rewinds)
	}
}
