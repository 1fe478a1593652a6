package checks_test

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Each wait that a check spares stands here beside a look-alike for which it must still wait.

const (
	atOnce = time.Millisecond
	// afterRewindWatch is just past the time for which an old backlog is watched without history.
	afterRewindWatch = 31 * second
)

// catchUpAnew is a new group of one member, which reads a backlog one fetch of one partition after another.
func catchUpAnew(w *model, backlog, fetch int, speed float64) {
	w.born, w.topics = -minute, []*topic{newTopic("orders", 4, 2)}
	w.topics[0].backlog = backlog
	w.scale(1)
	w.all(func(c *consumer) { c.speed, c.fetch, c.recommits = speed, fetch, false })
}

func neverReads(c *consumer, partition int) {
	c.paused = func(p int, _ time.Duration) bool { return p == partition }
}

// addPartition has records arrive on orders-7 from some time on. Nobody is given it until a member joins at a later time.
func addPartition(w *model, added, noticed time.Duration) {
	w.topics[0].rate = func(p int, t time.Duration) float64 { return map[bool]float64{true: 5}[p < 7 || t >= added] }
	w.assignor = func(w *model, members []*consumer) {
		if byRange(w, members); *w.rebalanceAt < noticed {
			last := members[len(members)-1]
			last.held = last.held[:len(last.held)-1]
		}
	}
	w.add("orders-5", since(noticed))
}

// cutEnd has orders-0 end some records before its commit, until a time.
func cutEnd(w *model, records int64, until time.Duration) {
	w.amend = func(s *snapshot.Snapshot) {
		if log := &s.Topics[0].Partitions[0]; s.Taken < epoch.Add(until) {
			log.End, log.Stable, log.TimeIndex = snapshot.Series{{At: epoch, Offset: s.Groups[0].Commits[0].Offsets.Last().Offset - records}}, nil, nil
		}
	}
}

// slowSince leaves every member some records a second from a time on, of the 10 that it is sent.
func slowSince(w *model, from time.Duration, speed float64) {
	w.all(func(c *consumer) {
		c.pace = func(t time.Duration) float64 { return map[bool]float64{false: 1, true: speed / c.speed}[t >= from] }
	})
}

func TestAFirstCommitIsAwaitedOnlyIfItCanBecomeOverdue(t *testing.T) {
	unread := want{first: "lag/uncommitted"}
	for _, s := range []situation{
		{
			name: "a new group is minutes from turning to its other partitions", want: want{within: atOnce}, blind: &want{within: afterRewindWatch},
			stage: func(w *model) { catchUpAnew(w, 20_000, 20_000, 50) },
		},
		{name: "its backlog ends within the window, and it never reads one partition", want: unread, stage: func(w *model) {
			catchUpAnew(w, 1000, 20_000, 50)
			neverReads(w.consumers[0], 3)
		}},
		{name: "it will soon have read more than a fetch holds, and never reads one partition", want: unread, blind: &want{}, stage: func(w *model) {
			catchUpAnew(w, 100_000, 100_000, 700)
			w.topics[0].partitions = 2
			neverReads(w.consumers[0], 0)
		}},
	} {
		t.Run(s.name, s.test)
	}
	t.Run("a gate that fails on warnings waits for the other partitions' turns", func(t *testing.T) {
		w := newModel()
		catchUpAnew(w, 20_000, 1700, 50)
		w.run()
		want{within: atOnce, says: []string{"nothing is committed yet"}}.check(t, examine(t, w, true, checks.Options{}))
		want{}.check(t, examine(t, w, true, checks.Options{FailOn: report.Warning}))
	})
}

func TestAPartitionsTurnIsAwaitedOnlyIfItCanBeMissed(t *testing.T) {
	slowInTurns := func(w *model, partitions, fetch int) {
		w.topics = []*topic{newTopic("orders", partitions, 10/float64(partitions))}
		w.scale(1)
		w.consumers[0].fetch, w.consumers[0].recommits = fetch, false
		slowSince(w, -4*minute, 5)
	}
	growing := want{first: "lag/growing", within: afterRewindWatch}
	for name, c := range map[string]struct {
		stage func(*model)
		want  want
	}{
		"a slow member is busy with the other of its two partitions": {func(w *model) { slowInTurns(w, 2, 400) }, growing},
		"it is busy with one of its many":                            {func(w *model) { slowInTurns(w, 5, 400) }, growing},
		"it is busy with one of two, and its peer's quick turns show that the other's is late": {func(w *model) {
			slowInTurns(w, 4, 5)
			w.add("orders-2", since(-forever)).fetch = 5
			slowSince(w, -4*minute, 1.5)
			w.consumers[0].paused = func(p int, t time.Duration) bool { return p == 1 && t > -10*minute }
		}, want{first: "partition/stuck"}},
		"it commits seldom, and each commit moves all others": {func(w *model) {
			slowInTurns(w, 5, 0)
			w.consumers[0].interval = 14 * second
			w.consumers[0].paused = func(p int, t time.Duration) bool { return p == 3 && t > -10*minute }
		}, want{verdict: report.Fail, first: "partition/stuck"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newModel()
			c.stage(w)
			w.run()
			c.want.check(t, examine(t, w, false, checks.Options{}))
		})
	}
	t.Run("it is as fast as its traffic, so more commits may still show a rise", func(t *testing.T) {
		w := newModel()
		slowInTurns(w, 2, 2000)
		slowSince(w, -10*minute, 10)
		w.consumers[0].paused = func(_ int, t time.Duration) bool { return between(-9*minute, -5*minute)(t) }
		w.run()
		if watched := examine(t, w, false, checks.Options{}).ObservedSeconds; watched < 44 {
			t.Errorf("it watched for only %v s", watched)
		}
	})
}

func TestTimestampsProveARiseOnlyOfAnOldBacklogUnderLastingTraffic(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*model)
		// The check ends between these times.
		from, until time.Duration
	}{
		"the members have had half of the needed speed for minutes":    {func(w *model) { slowSince(w, -4*minute, 5) }, 30 * second, afterRewindWatch},
		"they are within a tenth of it, which is a matter of timing":   {func(w *model) { slowSince(w, -12*minute, 9) }, afterRewindWatch, forever},
		"they slowed down just before the check, which may be a pause": {func(w *model) { slowSince(w, -10*second, 5) }, afterRewindWatch, forever},
		"the traffic paused while the backlog waited": {func(w *model) {
			slowSince(w, -4*minute, 5)
			w.topics[0].rate = func(_ int, t time.Duration) float64 {
				return map[bool]float64{false: 5}[between(-minute, -30*second)(t)]
			}
		}, afterRewindWatch, forever},
		"they commit so seldom that their speed was timed over only 16 s": {func(w *model) {
			slowSince(w, -4*minute, 5)
			w.all(func(c *consumer) { c.interval = 16 * second })
		}, afterRewindWatch, forever},
	} {
		t.Run(name, func(t *testing.T) {
			w := newModel()
			w.all(func(c *consumer) { c.interval = 8 * second })
			c.stage(w)
			w.run()
			result := examine(t, w, false, checks.Options{})
			if (want{first: "lag/growing", within: c.until}).check(t, result); result.ObservedSeconds < c.from.Seconds() {
				t.Errorf("it watched for only %v s", result.ObservedSeconds)
			}
		})
	}
}

func TestAFaultThatIsDatedIsNotWatched(t *testing.T) {
	for _, s := range []situation{
		{
			name: "records have waited for minutes on a partition that nobody was given", stage: func(w *model) { addPartition(w, -2*minute, forever) },
			want: want{verdict: report.Fail, first: "assignment/unowned", within: atOnce},
		},
		{name: "it was added a moment ago, and is taken up", stage: func(w *model) { addPartition(w, -3*second, 5*second) }},
		{name: "so it is, and its records are replayed with old timestamps", stage: func(w *model) {
			addPartition(w, -3*second, 5*second)
			w.topics[0].stampError = -72 * time.Hour
		}},
		{
			name: "a commit is past the end by most of the log", stage: func(w *model) { cutEnd(w, 8000, forever) },
			want: want{verdict: report.Fail, first: "lag/offset-ahead", within: atOnce},
		},
		{name: "a new leader trails a long log by 2,000 records for a second", stage: func(w *model) {
			w.topics[0].rate = steady(20)
			cutEnd(w, 2000, second)
		}},
		{name: "it trails a short log by most of its records", stage: func(w *model) {
			w.born = -40 * second
			cutEnd(w, 100, second)
		}},
	} {
		t.Run(s.name, s.test)
	}
}

func TestSingleCommitsOfAGroupThatIsFarBehindProveNoStall(t *testing.T) {
	// Each member commits once while it is watched, and then blocks or begins a long batch.
	oneCommitEach := func(w *model) {
		w.all(func(c *consumer) { c.interval, c.recommits, c.blocked = 6*second, false, since(7*second) })
	}
	for name, c := range map[string]struct {
		stage func(*model)
		want  want
	}{
		"each commit left minutes of backlog": {
			func(w *model) { oneCommitEach(w); slowSince(w, -4*minute, 5) },
			want{verdict: report.Inconclusive, first: "poll/stalled", says: []string{"no member was seen to commit twice"}},
		},
		"each commit reached the log end": {oneCommitEach, want{verdict: report.Fail, first: "poll/stalled"}},
		"the others commit often, although they are far behind": {
			func(w *model) { slowSince(w, -4*minute, 5); w.consumers[2].blocked = since(-4 * minute) },
			want{verdict: report.Fail, first: "poll/stalled", says: []string{"the other members' commits came every 5s"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newModel()
			c.stage(w)
			w.run()
			c.want.check(t, examine(t, w, false, checks.Options{}))
		})
	}
}
