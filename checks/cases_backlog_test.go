package checks_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// afterOutage has the members work off an outage of a quarter of an hour since a time, half as fast again as their traffic.
func afterOutage(w *model, back time.Duration) {
	w.tick = coarseTick
	w.all(func(c *consumer) {
		c.speed = 1.5 * 5 * float64(w.topics[0].partitions) / float64(len(w.consumers))
		c.runs = func(t time.Duration) bool { return !between(back-15*minute, back)(t) }
	})
}

// bursts adds half an hour of traffic within a second, at each of some times.
func bursts(w *model, times ...time.Duration) {
	w.topics[0].rate = func(_ int, t time.Duration) float64 {
		for _, at := range times {
			if between(at, at+second)(t) {
				return 5 * 1800
			}
		}
		return 5
	}
}

func TestFaultsBehindAnOldBacklog(t *testing.T) {
	const fail = report.Fail
	stuckSince := func(w *model, from time.Duration) {
		w.consumers[0].paused = func(p int, t time.Duration) bool { return p == 0 && t >= from }
	}
	alone := func(w *model) { w.scale(1); w.topics[0].partitions = 2 }
	inLine := want{says: []string{"a stuck partition looks the same"}}
	lateTurn := want{first: "partition/stuck", says: []string{"may be stuck", "waiting for its turn"}}
	leftOut := want{verdict: fail, first: lateTurn.first, says: append(lateTurn.says, "Cure the cause that this finding stands under")}
	for _, s := range []situation{
		{name: "a partition stands while the other members take short turns", want: leftOut, blind: &lateTurn, stage: func(w *model) {
			afterOutage(w, -3*minute)
			stuckSince(w, -10*minute)
		}},
		{name: "a partition has missed only a few of the turns that the others get", want: lateTurn, stage: func(w *model) {
			afterOutage(w, -10*minute)
			w.all(func(c *consumer) { c.fetch = 300 })
			stuckSince(w, -90*second)
		}},
		{name: "one member takes turns that are three times as long as the others'", stage: func(w *model) {
			afterOutage(w, -10*minute)
			w.all(func(c *consumer) { c.fetch = 500 })
			w.consumers[0].fetch = 1500
		}},
		{name: "every member takes long turns", stage: func(w *model) {
			afterOutage(w, -5*minute)
			w.all(func(c *consumer) { c.fetch = 2500 })
		}},
		{name: "a member with more partitions waits for more turns", want: want{first: "assignment/skew", never: []string{"partition/stuck"}}, stage: func(w *model) {
			w.scale(2)
			afterOutage(w, -6*minute)
			w.all(func(c *consumer) { c.fetch, c.speed = 600, 40 })
			w.consumers[1].speed, w.assignor = 15, func(w *model, members []*consumer) {
				if byRange(w, members); len(members) == 2 {
					members[0].held, members[1].held = append(members[0].held, members[1].held[:2]...), members[1].held[2:]
				}
			}
		}},
		{name: "a partition with newer records waits behind older ones", stage: func(w *model) {
			afterOutage(w, -3*minute)
			stuckSince(w, -2*minute)
			w.topics[0].rate = func(p int, t time.Duration) float64 {
				if p == 0 && between(-18*minute, -2*minute)(t) {
					return 0
				}
				return 5
			}
		}},
		{
			name: "a record fails for ever under an eviction loop, while its owners take short turns on a backlog",
			want: want{verdict: fail, first: "partition/stuck", also: []string{"poll/evictions"}}, blind: &want{verdict: fail, first: "partition/stuck"},
			stage: func(w *model) {
				w.topics[0].partitions = 16
				evictionLoop(w, 20*second, since(-5*minute))
				w.all(func(c *consumer) {
					c.speed, c.paused = 22, func(p int, t time.Duration) bool { return p == 0 && t > -4*minute }
				})
			},
		},
		// Without history, these two are the same sight.
		{name: "a lone member took short turns until one partition stopped", want: leftOut, blind: &inLine, stage: func(w *model) {
			alone(w)
			afterOutage(w, -4*minute)
			stuckSince(w, -2*minute)
		}},
		{name: "a lone member is in its second long turn", want: inLine, stage: func(w *model) {
			alone(w)
			afterOutage(w, -4*minute)
			w.consumers[0].fetch = 2300
		}},
		{
			name: "a partition was stuck before an outage, and a lone member is in a long turn on the other",
			want: want{first: "partition/stuck", says: []string{"may be stuck", "under an earlier owner"}}, blind: &inLine,
			stage: func(w *model) {
				alone(w)
				afterOutage(w, -80*second)
				stuckSince(w, -22*minute)
			},
		},
		{name: "a lone member was restarted in a long turn, and has begun with the same partition", want: inLine, stage: func(w *model) {
			alone(w)
			afterOutage(w, -4*minute)
			c, ran := w.consumers[0], w.consumers[0].runs
			c.runs = func(t time.Duration) bool { return ran(t) && !between(-130*second, -2*minute)(t) }
			c.fetch = 4000
		}},
		{name: "a lone member was restarted in a long turn on a burst", want: inLine, stage: func(w *model) {
			alone(w)
			bursts(w, -4*minute)
			c := w.consumers[0]
			w.tick, c.speed, c.fetch = coarseTick, 18, 9000
			c.runs = func(t time.Duration) bool { return !between(-130*second, -2*minute)(t) }
		}},
		{
			name: "a member blocks at a restart, while the others commit through as large a backlog",
			want: want{verdict: fail, first: "poll/stalled", client: "orders-3"},
			stage: func(w *model) {
				afterOutage(w, -2*minute)
				w.consumers[2].blocked = since(-118 * second)
			},
		},
		{name: "it works off a burst that came on top of another", want: want{first: "traffic/surge"}, stage: func(w *model) {
			w.tick = coarseTick
			bursts(w, -9*minute, -3*minute)
			w.all(func(c *consumer) { c.speed = 18 })
		}},
		{name: "bursts keep coming faster than it works them off", want: want{verdict: fail, first: "lag/growing"}, blind: &want{first: "lag/growing"}, stage: func(w *model) {
			w.tick = coarseTick
			bursts(w, -20*minute, -6*minute, -2*minute)
			w.all(func(c *consumer) { c.speed = 18 })
		}},
		{name: "it is faster than its traffic, and is seen at the peak of a wave", want: want{first: "lag/growing"}, stage: func(w *model) {
			afterOutage(w, -2*minute)
			w.topics[0].rate = func(_ int, t time.Duration) float64 {
				return map[bool]float64{true: 10}[every(6*minute, 3*minute, since(-forever))(t+2*minute)]
			}
		}},
	} {
		t.Run(s.name, s.test)
	}
}

// No rule can warn of the one and pass the other, which is why both pass with a note.
func TestAStuckPartitionAndAFirstLongTurnLeaveTheSameSnapshot(t *testing.T) {
	watched := func(stage func(*consumer)) (snap *snapshot.Snapshot) {
		w, window := newModel(), 45*second
		w.scale(1)
		w.topics[0].partitions, w.amend = 2, func(s *snapshot.Snapshot) { snap = s }
		afterOutage(w, -2*minute)
		stage(w.consumers[0])
		w.run()
		want{says: []string{"a stuck partition looks the same"}}.check(t, examine(t, w, true, checks.Options{Window: &window}))
		return snap
	}
	healthy := watched(func(c *consumer) { c.fetch = 4000 })
	stuck := watched(func(c *consumer) {
		c.fetch, c.paused = 4000, func(p int, t time.Duration) bool { return p == 0 && t > -10*minute }
	})
	if diff := cmp.Diff(healthy, stuck); diff != "" {
		t.Error(diff)
	}
}

func TestTwoRunsOfAJobOrOfAService(t *testing.T) {
	twice := func(first, second time.Duration, speed float64) func(*model) {
		return func(w *model) {
			w.born, w.tick = -35*minute, coarseTick
			w.all(func(c *consumer) {
				c.speed = speed
				c.runs = func(t time.Duration) bool { return t < w.born+first || between(-10*minute, second-10*minute)(t) }
			})
		}
	}
	down, mayBeJob := want{verdict: report.Fail, first: "group/no-consumers"}, want{first: "group/no-consumers", says: []string{"if it is a job"}}
	for _, s := range []situation{
		{name: "the first run stayed on after it had caught up", stage: twice(8*minute, minute, 2000), want: down},
		{name: "the second run stayed on after it had caught up", stage: twice(minute, 5*minute, 2000), want: down},
		{name: "the second run ended before it had read what waited", stage: twice(minute, 3*minute, 50), want: down},
		{name: "both runs took the same time", stage: twice(4*minute, 4*minute, 2000), want: mayBeJob, blind: &down},
		{name: "each run ended when it had caught up", stage: twice(minute, 4*minute, 72), want: mayBeJob, blind: &down},
	} {
		t.Run(s.name, s.test)
	}
}
