package checks_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// asJava gives the members the default client ids of Java's consumer.
func asJava(w *model) {
	w.all(func(c *consumer) { c.name = "consumer-order_group-" + c.name[len(c.name)-1:] })
}

func TestEachStateGetsItsOwnAdvice(t *testing.T) {
	const fail = report.Fail
	pausedSince := func(began time.Duration) func(*model) {
		return func(w *model) {
			w.all(func(c *consumer) { c.recommits = false })
			w.consumers[2].paused = func(_ int, t time.Duration) bool { return t > began }
		}
	}
	burstOnFirst := func(w *model) {
		w.topics[0].rate = func(p int, t time.Duration) float64 {
			return map[bool]float64{true: 4500, false: 0.25}[p == 0 && between(-80*second, -80*second+step)(t)]
		}
		w.all(func(c *consumer) { c.speed, c.batch, c.interval, c.recommits = 3, 500, 0, false })
	}
	for _, s := range []situation{
		{
			name: "paused, within its poll limit", stage: func(w *model) { asJava(w); pausedSince(-2 * minute)(w) },
			want:  want{verdict: fail, first: "poll/stalled", says: []string{"If it is blocked, it will be evicted in about", "If its handler is blocked", "stops all 4 members until its session has timed out (up to 45s)"}},
			blind: &want{verdict: fail, first: "poll/stalled", says: []string{"It made no commit in the", "polling without progress"}},
		},
		{
			name: "paused, past its poll limit", stage: func(w *model) { asJava(w); pausedSince(-11 * minute)(w) },
			want:  want{verdict: fail, first: "poll/stalled", says: []string{"so it still polls and will not be evicted", `"member_states":["polling"]`}},
			blind: &want{verdict: fail, first: "poll/stalled"},
		},
		{
			name: "paused past its poll limit, with an unknown client", stage: pausedSince(-11 * minute),
			want:  want{verdict: fail, first: "poll/stalled", says: []string{"would have left by now", "First look in the log"}},
			blind: &want{verdict: fail, first: "poll/stalled"},
		},
		{name: "in one long batch", stage: burstOnFirst, want: want{verdict: report.Inconclusive, first: "poll/stalled", says: []string{"long-batch", "Only if a second look"}}},
		{
			name: "blocked on a burst for longer than any batch", want: want{verdict: fail, first: "poll/stalled"},
			stage: func(w *model) {
				burstOnFirst(w)
				usual := w.topics[0].rate
				w.topics[0].rate = func(p int, t time.Duration) float64 { return usual(p, t+5*minute) }
				w.consumers[0].blocked, w.consumers[0].stays = since(-380*second), true
			},
		},
		{
			name: "one record closes each owner", want: want{verdict: fail, first: "partition/stuck", beneath: []string{"rebalance/frequent"}, says: []string{"orders-5 is stuck at offset", "each of its owners leaves"}},
			blind: &want{verdict: fail, first: "partition/stuck"},
			stage: func(w *model) {
				w.all(func(c *consumer) {
					var met, back time.Duration
					c.interval, c.paused = second, func(p int, t time.Duration) bool { return p == 5 && t > -3*minute }
					c.runs = func(t time.Duration) bool {
						if met == 0 && t > -3*minute && slices.Contains(c.held, place{w.topics[0], 5}) {
							met = t
						}
						if met != 0 && t > met+2*second {
							met, back = 0, t+5*second
						}
						return back == 0 || t > back
					}
				})
			},
		},
		{
			name: "one partition of a reader without members is frozen", want: want{verdict: fail, first: "partition/stuck", says: []string{"orders-4 is stuck", "group/no-consumers"}},
			stage: func(w *model) {
				w.selfManaged, w.consumers[2].paused = true, func(p int, t time.Duration) bool { return p == 4 && t > -2*minute }
			},
		},
		{
			name: "three of four members left", want: want{verdict: fail, first: "group/missing-members", beneath: []string{"lag/growing"}, says: []string{"3 of 4 members left"}},
			blind: &want{verdict: fail, first: "lag/growing"},
			stage: func(w *model) {
				w.all(func(c *consumer) { c.speed, c.runs = 15, between(-forever, -12*minute) })
				w.consumers[0].runs = since(-forever)
			},
		},
		{name: "a slow member has no commit on two of its partitions", want: want{first: "lag/growing", says: []string{`"partial":true`, `"members_needed":5`, "leaves out orders-1 and orders-2"}}, stage: func(w *model) {
			w.scale(1)
			w.born, w.topics[0].partitions, w.topics[0].rate = -2*minute, 3, steady(1.6)
			w.all(func(c *consumer) {
				c.speed, c.recommits, c.paused = 1, false, func(p int, _ time.Duration) bool { return p > 0 }
			})
		}},
		{name: "a broker does not answer for one of a member's partitions", want: want{verdict: report.Inconclusive, says: []string{`"partitions":2,"lag":null`}}, stage: func(w *model) {
			w.amend = func(s *snapshot.Snapshot) {
				s.Topics[0].Partitions[3].Access = snapshot.Access{Status: snapshot.StatusFailed, Reason: "broker 2 does not answer"}
			}
		}},
		{name: "three of four members left, and the last keeps up", stage: func(w *model) {
			w.all(func(c *consumer) { c.runs = between(-forever, -12*minute) })
			w.consumers[0].runs = since(-forever)
		}},
		{
			name: "it kept restarting, and is empty now", want: want{verdict: fail, first: "group/no-consumers"},
			stage: func(w *model) {
				w.consumers[2].runs = func(t time.Duration) bool { return t < -50*second && !every(minute, 10*second, since(-8*minute))(t) }
				for _, c := range slices.Delete(slices.Clone(w.consumers), 2, 3) {
					c.runs = between(-forever, -50*second)
				}
			},
		},
	} {
		t.Run(s.name, s.test)
	}
}

// A member that is too slow, and takes its partitions a fetch at a time, has no stuck partition at any moment.
func TestRandomSlowTurnsAreNoStall(t *testing.T) {
	eachSeed(t, 7, func(t *testing.T, draw func() dice) {
		d, w := draw(), newModel()
		w.scale(1)
		w.born, w.topics[0].partitions = -d.span(40*second, 4*minute), 2+d.IntN(3)
		speed := d.around(0.5, 3)
		w.topics[0].rate = steady(speed * d.around(1.3, 5) / float64(w.topics[0].partitions))
		w.all(func(c *consumer) { c.speed, c.fetch, c.rounds, c.recommits = speed, 1e6, true, false })
		w.topics[0].backlog = d.IntN(2) * d.IntN(150)
		w.run()
		for _, history := range []bool{true, false} {
			if f := lead(examine(t, w, history, named).Groups[0]); f.Severity == report.Critical && !strings.HasPrefix(f.Rule, "lag/") {
				t.Errorf("history %t, born %v, %d partitions of %d: %s: %s", history, w.born, w.topics[0].partitions, w.topics[0].backlog, f.Summary, f.Details)
			}
		}
	})
}

// librdkafka handles what waited at its start a partition at a time, and from then on all records as they came.
func TestAPartitionIsNotPassedOverForOlderRecords(t *testing.T) {
	for age := 60 * second; age < 100*second; age += 2 * second {
		for _, poisoned := range []bool{false, true} {
			w := newModel()
			w.scale(1)
			w.born, w.topics[0].partitions, w.topics[0].rate = -age-15*second, 3, steady(1.65)
			if poisoned {
				w.born -= 2 * minute
			}
			started := w.born + 15*second
			w.all(func(c *consumer) {
				c.speed, c.recommits, c.runs = 1.1, false, since(started)
				c.paused = func(p int, t time.Duration) bool {
					switch at := t - started; {
					case at < 25*second:
						return p != 0
					case at < 40*second:
						return p != 1
					case at < 66*second:
						return p != 2
					default:
						return p == 0 && (poisoned || at < 76*second)
					}
				}
			})
			w.run()
			if f := lead(examine(t, w, true, checks.Options{Window: new(second)}).Groups[0]); (f.Rule == "partition/stuck") != poisoned {
				t.Errorf("after %v, poisoned %t: %s %s", age, poisoned, f.Rule, f.Summary)
			}
		}
	}
}
