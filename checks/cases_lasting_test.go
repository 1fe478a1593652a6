package checks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// shortHistory leaves of history only what was written after a time, as compaction does.
func shortHistory(from time.Duration) func(*snapshot.Snapshot) {
	return func(s *snapshot.Snapshot) {
		h := &s.Groups[0].History
		h.From, h.Complete = epoch.Add(from), false
		h.Generations = slices.DeleteFunc(slices.Clone(h.Generations), func(g snapshot.Generation) bool { return g.At < h.From })
	}
}

// levelBehind has the group fall behind in an outage, and then work exactly as fast as its traffic.
func levelBehind(w *model, outage when) {
	w.born, w.tick = -70*minute, coarseTick
	w.all(func(c *consumer) {
		c.runs = func(t time.Duration) bool { return !outage(t) }
		c.pace = func(t time.Duration) float64 { return map[bool]float64{true: 10 / c.speed, false: 1}[t > -20*minute] }
	})
}

func TestFaultsThatLastAndRepeat(t *testing.T) {
	const fail = report.Fail
	stopAt := func(t time.Duration) func(*model) {
		return func(w *model) { w.all(func(c *consumer) { c.runs = between(-forever, t) }) }
	}
	for _, s := range []situation{
		{
			name: "a member is blocked for the third time", want: want{verdict: fail, first: "poll/stalled", client: "orders-3", within: second},
			stage: func(w *model) { w.consumers[2].blocked = again(-110*second, 40*second, 2) },
		},
		{name: "a partition is stuck for the third time", want: want{verdict: fail, first: "partition/stuck"}, stage: func(w *model) {
			stuck := again(-110*second, 40*second, 2)
			w.consumers[2].paused = func(p int, t time.Duration) bool { return p == 4 && stuck(t) }
		}},
		{
			name: "a sink wakes every two minutes and commits several times", blind: &want{verdict: report.Inconclusive, first: "poll/stalled"},
			stage: func(w *model) {
				w.all(func(c *consumer) {
					c.interval, c.recommits = second, false
					c.blocked = func(t time.Duration) bool {
						return !every(2*minute, 8*second, since(-forever))(t+70*second) && t > w.born+minute/10
					}
				})
			},
		},
		{
			name: "it kept up, and has been level since an outage", stage: func(w *model) { levelBehind(w, between(-50*minute, -20*minute)) },
			want:  want{verdict: fail, first: "lag/behind", says: []string{"It kept up until 50m"}, within: second},
			blind: &want{first: "lag/behind", says: []string{"max_behind"}},
		},
		{
			name: "it is level, less than far behind", stage: func(w *model) { levelBehind(w, between(-23*minute, -20*minute)) },
			want: want{first: "lag/behind"}, blind: &want{also: []string{"lag/behind"}},
		},
		{name: "it has been level since an outage, and is seen in a long lull", want: want{verdict: fail, first: "lag/growing", says: []string{"and 44 arrive"}}, blind: &want{first: "lag/behind"}, stage: func(w *model) {
			levelBehind(w, between(-50*minute, -20*minute))
			w.topics[0].rate = func(_ int, t time.Duration) float64 {
				return map[bool]float64{true: 10}[every(5*minute, 150*second, since(-forever))(t+250*second)]
			}
		}},
		{name: "a delay topic holds records for two minutes", want: want{also: []string{"lag/behind"}}, stage: func(w *model) {
			w.all(func(c *consumer) { c.delay = 2 * minute })
		}},
		{name: "a delay topic holds records for ten minutes", want: want{first: "lag/behind", says: []string{"delay topic"}}, stage: func(w *model) {
			w.all(func(c *consumer) { c.delay = 10 * minute })
		}},
		{name: "four fifths of the capacity, in a lull", want: want{first: "lag/growing"}, stage: func(w *model) {
			w.born, w.topics[0].rate = -15*minute, func(_ int, t time.Duration) float64 {
				return map[bool]float64{true: 10}[every(2*minute, minute, since(-forever))(t+65*second)]
			}
			w.all(func(c *consumer) { c.speed = 8 })
		}},
		{
			name: "a reader without members stops committing", want: want{verdict: fail, first: "group/no-consumers"},
			blind: &want{verdict: report.Inconclusive, first: "group/no-consumers"},
			stage: func(w *model) {
				w.born, w.selfManaged = -270*second, true
				w.all(func(c *consumer) { c.interval, c.blocked, c.stays = 20*second, since(-3*minute), true })
			},
		},
		{name: "a reader without members never takes up two partitions", want: want{first: "lag/uncommitted", says: []string{"orders-6 and orders-7"}}, stage: func(w *model) {
			w.selfManaged, w.assignor = true, func(w *model, members []*consumer) {
				byRange(w, members)
				members[len(members)-1].held = nil
			}
		}},
		{
			name: "a service has been down for twenty minutes", unnamed: true, stage: stopAt(-20 * minute),
			want: want{verdict: fail, first: "group/no-consumers"}, blind: &want{first: "group/no-consumers", says: []string{"retired", "runs_every"}},
		},
		{name: "a group ran for a moment, long ago", unnamed: true, stage: stopAt(-30*minute + 20*second), want: want{first: "group/no-consumers", says: []string{"retired", "runs_every"}}},
		{
			name: "a young service has gone down twice", want: want{first: "group/no-consumers", says: []string{"if it is a job"}},
			blind: &want{verdict: fail, first: "group/no-consumers"},
			stage: func(w *model) {
				w.all(func(c *consumer) { c.runs = every(20*minute, 3*minute, between(-forever, -minute)); c.speed = 2000 })
				w.born = -40 * minute
			},
		},
		{name: "all members are being restarted", stage: func(w *model) {
			w.all(func(c *consumer) { c.runs = func(t time.Duration) bool { return !between(-3*second, 20*second)(t) } })
		}},
		{name: "all members are being restarted while they catch up", blind: &want{verdict: fail, first: "group/no-consumers"}, stage: func(w *model) {
			w.born, w.topics[0].backlog = -5*minute, 50_000
			w.all(func(c *consumer) {
				c.speed, c.runs = 40, func(t time.Duration) bool { return !between(-3*second, 15*second)(t) }
			})
		}},
		{name: "a member was blocked for eight minutes, and has been catching up for one", stage: func(w *model) {
			w.consumers[2].blocked, w.consumers[2].stays, w.consumers[2].speed = between(-9*minute, -minute), true, 20
		}},
		{name: "all members were stopped a moment ago", stage: stopAt(-3 * second), want: want{verdict: fail, first: "group/no-consumers", within: 30 * second}},
		{
			name: "a short history has one turn of a slow crash loop", want: want{verdict: report.Inconclusive, says: []string{"may have restarted before"}}, blind: &want{},
			stage: func(w *model) {
				w.consumers[2].runs = func(t time.Duration) bool { return !every(2*minute, 4*second, since(-forever))(t + 15*second) }
				w.amend = shortHistory(-20 * second)
			},
		},
		{name: "a short history has the only restart there has been", stage: func(w *model) {
			w.consumers[2].runs = func(t time.Duration) bool { return !between(-15*second, -11*second)(t) }
			w.amend = shortHistory(-20 * second)
		}},
		{
			name: "history proves the evictions while another member's commit is late", want: want{verdict: fail, first: "poll/evictions", within: second},
			blind: &want{verdict: fail, first: "poll/evictions"},
			stage: func(w *model) {
				evictionLoop(w, 8*second, since(-5*minute))
				w.consumers[2].blocked = func(t time.Duration) bool { return every(16*second, 12*second, since(-5*minute))(t + 11*second) }
				w.consumers[0].paused = func(_ int, t time.Duration) bool { return between(-3*second, 2*second)(t) }
			},
		},
	} {
		t.Run(s.name, s.test)
	}
}
