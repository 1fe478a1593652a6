package checks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestSickGroups(t *testing.T) {
	const fail = report.Fail
	stalled := want{verdict: fail, first: "poll/stalled", client: "orders-3", beneath: []string{"lag/growing"}, never: []string{"partition/stuck"}}
	evicted := want{verdict: fail, first: "poll/evictions", client: "orders-3", beneath: []string{"rebalance/frequent", "assignor/eager", "lag/growing"}}
	with := func(w want, change func(*want)) *want {
		change(&w)
		return &w
	}
	for _, s := range []situation{
		{
			name: "one member has been blocked for two minutes", stage: func(w *model) { w.consumers[2].blocked = since(-2 * minute) },
			want:  *with(stalled, func(w *want) { w.within, w.says = second, []string{"leave the group in about 2m5"} }),
			blind: with(stalled, func(w *want) { w.within = 14 * second }),
		},
		{name: "one member blocked twenty seconds ago", want: stalled, stage: func(w *model) { w.consumers[2].blocked = since(-20 * second) }},
		{name: "one member is blocked and records carry old timestamps", want: stalled, stage: func(w *model) {
			w.topics[0].stampError = -72 * time.Hour
			w.all(func(c *consumer) { c.limit = 2 * minute })
			w.consumers[2].blocked = since(-65 * second)
		}},
		{name: "one member blocked on its first record", want: want{verdict: fail, first: "poll/stalled", client: "orders-3"}, stage: func(w *model) {
			w.born, w.consumers[2].blocked = -2*minute, since(-2*minute+2*second)
		}},
		{name: "one member never started on a backlog that no longer grows", want: want{verdict: fail, first: "poll/stalled", client: "orders-3"}, stage: func(w *model) {
			w.born, w.consumers[2].blocked = -2*minute, since(-2*minute+2*second)
			w.topics[0].backlog, w.topics[0].rate = 500, steady(0)
			w.all(func(c *consumer) { c.recommits, c.interval = false, 2*second })
		}, blind: &want{verdict: report.Inconclusive, first: "poll/stalled"}},
		{
			name: "offsets were set by hand and nobody came", want: want{verdict: fail, first: "group/no-consumers"},
			blind: &want{verdict: report.Inconclusive, first: "group/no-consumers"},
			stage: func(w *model) {
				w.scale(1)
				w.born, w.selfManaged, w.consumers[0].runs = -5*second, true, between(-forever, -3*second)
			},
		},
		{
			name: "every member is blocked, and a neighbour's commits show the broker's clock", stage: func(w *model) {
				w.all(func(c *consumer) { c.blocked = since(-2 * minute) })
				w.amend = func(s *snapshot.Snapshot) { s.Groups[0].History.Newest = s.Groups[0].History.Through }
			},
			want:  want{verdict: fail, first: "poll/stalled", says: []string{"all 4 members"}, within: second},
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled"},
		},
		{
			name: "every member is blocked, and one commit interval rules out a slow clock", stage: func(w *model) { w.all(func(c *consumer) { c.blocked = since(-2 * minute) }) },
			want:  want{verdict: fail, first: "poll/stalled", says: []string{"all 4 members"}, within: 7 * second},
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled"},
		},
		{name: "far behind, on a broker whose clock is slow", want: want{verdict: fail, first: "lag/growing", never: []string{"poll/stalled"}}, stage: func(w *model) {
			w.born, w.brokerAhead = -30*minute, -5*minute
			w.all(func(c *consumer) { c.speed = 4 })
		}},
		{name: "a member that is never evicted is blocked", want: *with(stalled, func(w *want) { w.says = []string{"no poll limit"} }), stage: func(w *model) {
			w.all(func(c *consumer) { c.stays, c.recommits, c.limit = true, false, minute })
			w.consumers[2].blocked = since(-20 * minute)
			w.amend = func(s *snapshot.Snapshot) { s.Groups[0].Signature = snapshot.SignatureMemberID }
		}},
		{name: "a member keeps being evicted", want: evicted, stage: func(w *model) { evictionLoop(w, 8*second, since(-5*minute)) }},
		{
			name: "a member keeps being evicted at the default limit", stage: func(w *model) { evictionLoop(w, 5*minute, since(-forever)) },
			want: want{verdict: fail, first: "poll/evictions", client: "orders-3", beneath: []string{"rebalance/frequent"}, within: second},
			// It is blocked again just as the check starts.
			blind: &want{verdict: fail, first: "poll/stalled", client: "orders-3"},
		},
		{name: "a member is evicted each time before it reaches its last partition", want: want{verdict: fail, first: "poll/evictions", client: "orders-3"}, stage: func(w *model) {
			w.all(func(c *consumer) {
				c.limit, c.interval, c.recommits = 10*second, second, false
				c.paused = func(p int, t time.Duration) bool { return p == 5 && t > -2*minute }
			})
			w.consumers[2].blocked = every(20*second, 13*second, since(-2*minute))
		}},
		{name: "a member returns as the check starts, works for a while and blocks again", want: want{verdict: fail, first: "poll/evictions", client: "orders-3"}, stage: func(w *model) {
			w.topics[0].rate = steady(0.7)
			w.all(func(c *consumer) { c.limit = 9 * second })
			w.consumers[2].blocked = func(t time.Duration) bool {
				return every(22*second, 14*second, since(-5*minute))(t - 5500*time.Millisecond)
			}
		}},
		{
			name: "an idle member blocks on each rare record", want: want{verdict: fail, first: "poll/evictions", client: "orders-3", says: []string{"That silence fits its"}},
			blind: &want{verdict: fail, first: "poll/evictions"},
			stage: func(w *model) {
				w.topics[0].rate = func(p int, t time.Duration) float64 {
					return map[bool]float64{true: 20}[p/2 != 2 || every(32*second, second, since(-forever))(t)]
				}
				w.all(func(c *consumer) { c.limit, c.interval, c.recommits = 10*second, second, false })
				w.consumers[2].blocked = every(32*second, 14*second, since(-5*minute))
			},
		},
		{name: "a member was evicted and has not come back", want: want{verdict: fail, first: "poll/evictions", client: "orders-3"}, stage: func(w *model) {
			w.all(func(c *consumer) { c.limit, c.interval = 20*second, second })
			w.consumers[2].blocked = since(-12 * second)
		}},
		{
			name: "a member is in a crash loop", want: want{verdict: fail, first: "rebalance/frequent", client: "orders-3", never: []string{"poll/evictions"}},
			blind: &want{verdict: fail, first: "poll/evictions", says: []string{"crash loop"}},
			stage: func(w *model) {
				w.all(func(c *consumer) { c.session, c.interval = 10*second, second })
				w.consumers[2].crashes, w.consumers[2].runs = true, every(20*second, 6*second, since(-forever))
			},
		},
		{
			name: "pods are killed before their first commit", want: want{verdict: fail, first: "rebalance/frequent", never: []string{"partition/stuck"}},
			blind: &want{verdict: fail, first: "poll/stalled", client: "canary-8", never: []string{"partition/stuck"}},
			stage: func(w *model) {
				for i := range 12 {
					start := time.Duration(i-8)*47*second - 10*second
					w.add(fmt.Sprint("canary-", i), between(start, start+4*second)).crashes = true
				}
			},
		},
		{
			name: "one member holds up a rebalance", want: want{verdict: fail, first: "rebalance/stuck", client: "orders-3", never: []string{"poll/stalled"}},
			blind: &want{verdict: fail, first: "rebalance/stuck", never: []string{"poll/stalled"}},
			stage: func(w *model) {
				w.consumers[2].blocked = since(-2 * minute)
				w.add("orders-5", since(-80*second))
			},
		},
		{
			name: "a record fails for ever", want: want{verdict: fail, first: "partition/stuck", never: []string{"poll/stalled"}, says: []string{"orders-4 is stuck at offset"}},
			stage: func(w *model) {
				w.consumers[2].paused = func(p int, t time.Duration) bool { return p == 4 && t > -2*minute }
			},
		},
		{
			name: "one record blocks each member that inherits its partition",
			want: want{verdict: fail, first: "partition/stuck", beneath: []string{"poll/evictions"}, says: []string{"orders-8 is stuck at offset", "--partition 8", "A restart"}},
			// Its partitions stopped at different times, as do those of a slow member that takes them in turns.
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled", says: []string{"only too slow"}},
			stage: func(w *model) {
				w.topics[0].partitions = 12
				w.all(func(c *consumer) {
					c.limit, c.interval = 2*minute, second
					poisoned := false
					c.blocked = func(t time.Duration) bool {
						poisoned = poisoned || (t > -190*second && slices.Contains(c.held, place{w.topics[0], 8}))
						return poisoned
					}
				})
			},
		},
		{name: "members block on a topic with a record every twenty seconds", want: want{verdict: fail, first: "poll/stalled", client: "orders-3"}, stage: func(w *model) {
			w.topics[0].rate, w.consumers[2].blocked = steady(0.05), since(-3*minute)
		}},
		{name: "one process keeps dying among long jobs", want: want{first: "rebalance/frequent", client: "orders-3"}, blind: &want{}, stage: func(w *model) {
			w.consumers[2].crashes, w.consumers[2].runs = true, func(t time.Duration) bool { return !every(3*minute, minute, between(-10*minute, 0))(t + 90*second) }
		}},
		{name: "a record fails for ever in a large backlog", want: want{verdict: fail, first: "partition/stuck"}, stage: func(w *model) {
			w.scale(2)
			w.born, w.topics[0].backlog = -4*minute, 50_000
			w.consumers[1].paused = func(p int, t time.Duration) bool { return p == 4 && t > -2*minute }
		}},
		{name: "a record fails for ever under bursts", want: want{verdict: fail, first: "partition/stuck"}, stage: func(w *model) {
			w.topics[0].rate = inBursts(8, 10*second, 0)
			w.all(func(c *consumer) { c.speed, c.interval = 30, 200*time.Millisecond })
			w.consumers[2].paused = func(p int, t time.Duration) bool { return p == 4 && t > -2*minute }
		}},
		{name: "the only partition of a member is frozen", want: want{verdict: fail, first: "poll/stalled", says: []string{"poison", "partition/stuck"}}, stage: func(w *model) {
			w.topics[0].partitions, w.consumers[2].blocked = 4, since(-2*minute)
		}},
		{name: "a static member is dead", want: want{verdict: fail, first: "poll/stalled", says: []string{"may also be dead"}}, stage: func(w *model) {
			w.all(func(c *consumer) { c.instance, c.session = c.name, 5*minute })
			w.consumers[2].crashes, w.consumers[2].runs = true, between(-forever, -2*minute)
		}},
		{name: "everyone is a little too slow", want: want{first: "lag/growing", says: []string{`"members_needed":5`}}, stage: func(w *model) {
			w.born = -8 * minute
			w.all(func(c *consumer) { c.speed = 8.5 })
		}},
		{name: "lag saw-tooths upward", want: want{first: "lag/growing"}, stage: func(w *model) {
			w.born, w.topics[0].rate = -8*minute, func(_ int, t time.Duration) float64 {
				return map[bool]float64{true: 12, false: 1}[every(14*second, 7*second, since(-forever))(t)]
			}
			w.all(func(c *consumer) { c.speed = 9 })
		}},
		{name: "too slow, and looked at between two bursts", want: want{first: "lag/growing"}, stage: func(w *model) {
			w.born, w.topics[0].rate = -4*minute, inBursts(20, 18*second, second)
			w.all(func(c *consumer) { c.speed, c.interval = 24, second })
		}},
		{name: "far behind, with no partition to spare", want: want{verdict: fail, first: "lag/growing", says: []string{"More than 8 members"}}, stage: func(w *model) {
			w.all(func(c *consumer) { c.speed = 3 })
		}},
		{name: "one partition is hot", want: want{first: "assignment/hot-partition", beneath: []string{"lag/growing"}}, stage: func(w *model) {
			w.born, w.topics[0].rate = -3*minute, func(p int, _ time.Duration) float64 { return map[bool]float64{true: 300, false: 5}[p == 0] }
		}},
		{name: "a hot partition is read in long batches", want: want{first: "assignment/hot-partition", never: []string{"poll/stalled"}}, stage: func(w *model) {
			w.born, w.topics[0].rate = -5*minute, func(p int, _ time.Duration) float64 { return map[bool]float64{true: 400, false: 5}[p == 0] }
			w.all(func(c *consumer) { c.interval, c.recommits = second, false })
			w.consumers[0].interval = 29 * second
		}},
		{
			name: "a hot partition's whole backlog is one batch, each twice as long", want: want{first: "assignment/hot-partition", never: []string{"poll/stalled"}},
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled", says: []string{"one long batch"}},
			stage: func(w *model) {
				w.born, w.topics[0].partitions = -270*second, 4
				w.topics[0].rate = func(p int, _ time.Duration) float64 { return map[bool]float64{true: 55, false: 2}[p == 0] }
				w.all(func(c *consumer) { c.speed, c.batch, c.interval, c.recommits = 23, 1e6, 0, false })
			},
		},
		{name: "a member polls on while all its workers are blocked", want: stalled, stage: func(w *model) {
			w.consumers[2].paused = func(_ int, t time.Duration) bool { return t > -2*minute }
		}},
		{name: "Range over many small topics", want: want{first: "assignment/skew", client: "orders-1", says: []string{"every remainder"}}, stage: func(w *model) {
			w.born, w.topics = -minute, nil
			names := strings.Split("a b c d e f", " ")
			for _, name := range names {
				w.topics = append(w.topics, newTopic(name, 1, 5))
			}
			w.all(func(c *consumer) { c.topics = names })
		}},
		{name: "whole hosts idle", want: want{first: "assignment/skew", says: []string{"idle_hosts"}}, stage: func(w *model) {
			w.scale(9)
			w.topics[0].partitions = 3
			for i, c := range w.consumers {
				c.host = fmt.Sprint("10.0.0.", i/3)
			}
		}},
		{name: "two services share a group", want: want{first: "assignment/subscription-mismatch", beneath: []string{"assignment/skew"}}, stage: func(w *model) {
			w.topics = append(w.topics, newTopic("refunds", 1, 5))
			for _, c := range w.consumers[1:] {
				c.topics = []string{"refunds"}
			}
		}},
		{name: "the assignor leaves a partition out", want: want{verdict: fail, first: "assignment/unowned", says: []string{"orders-7"}}, stage: func(w *model) {
			w.assignor = func(w *model, members []*consumer) {
				byRange(w, members)
				last := members[len(members)-1]
				last.held = last.held[:len(last.held)-1]
			}
		}},
		{name: "a transaction stays open", want: want{first: "lag/open-transaction", never: []string{"poll/stalled", "partition/stuck"}}, stage: func(w *model) {
			w.topics[0].openSince = new(-3 * minute)
		}},
		{name: "retention has passed the commit", want: want{verdict: fail, first: "lag/data-loss", also: []string{"group/no-consumers"}, says: []string{`"readable_records"`}}, stage: func(w *model) {
			w.all(func(c *consumer) { c.runs = between(-forever, -20*minute) })
			w.amend = func(s *snapshot.Snapshot) { s.Topics[0].Partitions[0].Start[0].Offset = 5000 }
		}},
		{name: "the commit jumped over deleted records", want: want{verdict: fail, first: "lag/data-loss"}, blind: &want{}, stage: func(w *model) {
			w.all(func(c *consumer) {
				c.speed, c.runs = 1e5, func(t time.Duration) bool { return !between(-20*minute, -10*minute)(t) }
			})
			w.amend = func(s *snapshot.Snapshot) { s.Topics[0].Partitions[0].Start[0].Offset = 5000 }
		}},
		{name: "retention is near", want: want{verdict: fail, first: "lag/growing", beneath: []string{"lag/retention-risk"}}, stage: func(w *model) {
			w.topics[0].settings.Retention = 25 * minute
			w.all(func(c *consumer) { c.speed = 2 })
		}},
		{name: "the topic was made again", want: want{verdict: fail, first: "lag/offset-ahead", says: []string{`"records":null`}}, stage: func(w *model) {
			w.topics[0].rate = quietSince(-minute, 5)
			w.amend = func(s *snapshot.Snapshot) {
				log := &s.Topics[0].Partitions[0]
				log.End, log.Stable, log.TimeIndex = snapshot.Series{{At: epoch, Offset: 10}}, nil, nil
			}
		}},
		{name: "the topic was deleted", want: want{verdict: fail, first: "assignment/unowned", says: []string{"orders was deleted"}}, stage: func(w *model) {
			w.amend = func(s *snapshot.Snapshot) { s.Topics[0].Access.Status = snapshot.StatusAbsent }
		}},
		{name: "nothing is ever committed", want: want{first: "lag/uncommitted", says: []string{"auto.offset.reset=latest"}}, stage: func(w *model) {
			w.all(func(c *consumer) { c.interval = forever })
		}},
		{name: "all consumers died", unnamed: true, want: want{verdict: fail, first: "group/no-consumers", says: []string{"offsets expire"}}, stage: func(w *model) {
			w.all(func(c *consumer) { c.crashes, c.runs = true, between(-forever, -3*minute) })
		}},
		{name: "a self-managed consumer stopped", want: want{verdict: fail, first: "group/no-consumers"}, stage: func(w *model) {
			w.selfManaged = true
			w.all(func(c *consumer) { c.runs = between(-forever, -10*minute) })
		}},
		{name: "the coordinator is missing", want: want{verdict: fail, first: "group/coordinator"}, stage: func(w *model) {
			w.amend = func(s *snapshot.Snapshot) {
				g := &s.Groups[0]
				g.Coordinators[0].Broker, g.Described = snapshot.NoCoordinator, snapshot.Access{Status: snapshot.StatusFailed, Reason: "it has no coordinator"}
			}
		}},
	} {
		t.Run(s.name, s.test)
	}
}
