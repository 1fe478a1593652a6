package checks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestHealthyGroups(t *testing.T) {
	for _, s := range []situation{
		{
			name: "calm on Java's default assignors", stage: func(*model) {},
			want: want{within: second, also: []string{"assignor/eager"}}, blind: &want{within: 15 * second},
		},
		{name: "a marker is left on each partition", want: want{says: []string{"assumed to be a transaction marker"}}, stage: func(w *model) { markersAreLeft(w, 1) }},
		{name: "several producers' markers are left", stage: func(w *model) {
			markersAreLeft(w, 4)
			w.amend = func(s *snapshot.Snapshot) {
				for i := range s.Topics[0].Partitions {
					log := &s.Topics[0].Partitions[i]
					ended := slices.Repeat([]snapshot.Producer{{Transactional: true, LastWrite: epoch.Add(-20 * minute)}}, 4)
					log.Producers = &snapshot.Producers{Access: readable, End: log.End.Last().Offset, Count: 4, Transactional: 4, Latest: ended}
				}
			}
		}},
		{
			name: "several offsets are left, and nothing shows what they are", stage: func(w *model) { markersAreLeft(w, 4) },
			want: want{verdict: report.Inconclusive, says: []string{"aborted records", "the consumer has stopped"}},
		},
		{name: "a quiet topic has just had a burst", stage: func(w *model) {
			w.topics[0].rate = func(_ int, t time.Duration) float64 {
				return map[bool]float64{true: 30}[t < -29*minute || between(-second, 0)(t)]
			}
			w.all(func(c *consumer) { c.recommits = false })
		}},
		{name: "a quiet topic has just had a burst with old timestamps", stage: func(w *model) {
			w.topics[0].stampError, w.topics[0].rate = -3*time.Hour, func(_ int, t time.Duration) float64 {
				return map[bool]float64{true: 30}[t < -29*minute || between(-second, 0)(t)]
			}
			w.all(func(c *consumer) { c.recommits = false })
		}},
		{name: "commits come every 30 s", stage: func(w *model) { w.all(func(c *consumer) { c.interval = 30 * second }) }},
		{name: "one member's batches are much longer", stage: func(w *model) {
			w.all(func(c *consumer) { c.interval = second })
			w.consumers[1].interval = 28 * second
		}},
		{name: "partitions are paused and resumed", stage: func(w *model) {
			w.consumers[0].paused = func(p int, t time.Duration) bool {
				return p == 0 && every(33*second, 25*second, since(-forever))(t+15*second)
			}
		}},
		{name: "a whole member pauses and resumes", stage: func(w *model) {
			w.all(func(c *consumer) { c.recommits, c.interval = false, second })
			w.consumers[0].paused = func(_ int, t time.Duration) bool { return every(26*second, 20*second, since(-forever))(t + 15*second) }
		}},
		{
			name: "abandoned long ago, and so was its topic", unnamed: true, want: want{also: []string{"group/no-consumers"}},
			stage: func(w *model) {
				w.born, w.tick, w.topics[0].rate = -3*time.Hour, second, quietSince(-90*minute, 1)
				w.all(func(c *consumer) { c.runs = between(-forever, -2*time.Hour) })
			},
		},
		{
			name: "run on a schedule", unnamed: true, want: want{also: []string{"group/no-consumers"}},
			// Without history it cannot be told from a group that has just died.
			blind: &want{verdict: report.Fail, first: "group/no-consumers"},
			stage: func(w *model) {
				w.scale(1)
				w.consumers[0].speed, w.consumers[0].runs = 2000, every(5*minute, 20*second, between(-forever, -second))
			},
		},
		{name: "a topic was dropped from the subscription", want: want{also: []string{"lag/leftover-topic"}, says: []string{`"leftover":true`}}, stage: func(w *model) {
			w.topics = append(w.topics, newTopic("refunds", 2, 5))
			w.all(func(c *consumer) { c.topics = []string{"orders", "refunds"} })
			redeploy(w, -20*minute, 10*second)
		}},
		{name: "partitions are assigned by hand", want: want{says: []string{`"type":"self-managed"`}}, stage: func(w *model) { w.selfManaged = true }},
		{name: "new on a quiet topic", want: want{says: []string{`"records":null`}}, stage: func(w *model) {
			w.born, w.topics[0].backlog, w.topics[0].rate = -minute, 500, steady(0)
			w.all(func(c *consumer) { c.speed, c.recommits = 0, false })
		}},
		{name: "a large old backlog is shrinking", want: want{says: []string{`"trend":"shrinking"`}, never: []string{"lag/growing"}}, stage: func(w *model) {
			w.born, w.topics[0].backlog = -5*minute, 50_000
			w.all(func(c *consumer) { c.speed = 40 })
		}},
		{name: "a backlog is worked off a partition at a time", stage: func(w *model) {
			w.born, w.topics[0].backlog = -10*minute, 50_000
			w.scale(2)
			w.all(func(c *consumer) { c.speed, c.fetch = 60, 9000 })
		}},
		{name: "a burst is being worked off", stage: func(w *model) {
			w.topics[0].rate = func(_ int, t time.Duration) float64 {
				return 5 + map[bool]float64{true: 3000}[between(-200*second, -199*second)(t)]
			}
			w.all(func(c *consumer) { c.speed = 20 })
		}},
		{name: "a rolling deploy has ended", stage: func(w *model) {
			w.scale(8)
			redeploy(w, -90*second, 10*second)
		}},
		{name: "a rolling deploy is under way", stage: func(w *model) { redeploy(w, -15*second, 8*second) }},
		{name: "two deploys followed each other", stage: func(w *model) {
			redeploy(w, -8*minute, 10*second)
			redeploy(w, -2*minute, 5*second)
		}},
		{name: "a storm ended with its fix", want: want{also: []string{"poll/evictions"}}, blind: &want{}, stage: func(w *model) {
			evictionLoop(w, 30*second, since(-10*minute))
			redeploy(w, -20*second, 2*second)
		}},
		{name: "a storm was ended by stopping all members in mid-rebalance", want: want{says: []string{`"evicted_members":["orders-3 on 10.0.0.3"]`}}, blind: &want{}, stage: func(w *model) {
			evictionLoop(w, 6*second, since(-5*minute))
			w.all(func(c *consumer) { c.runs = between(-forever, -54*second) })
			w.add("orders-5", between(-59*second, -54*second))
			w.add("orders-6", since(-40*second))
		}},
		{name: "a storm ended by itself", stage: func(w *model) {
			evictionLoop(w, 6*second, between(-5*minute, -12*second))
			w.all(func(c *consumer) { c.speed = 200 })
		}},
		{name: "more members than partitions", want: want{also: []string{"assignment/idle-members"}}, stage: func(w *model) {
			w.scale(6)
			w.topics[0].partitions = 4
		}},
		{name: "a compacted topic starts past the commit", want: want{says: []string{"upper bound"}, also: []string{"lag/data-loss"}}, stage: func(w *model) {
			w.born, w.topics[0].backlog = -minute, 50_000
			w.topics[0].settings.Compacts, w.topics[0].settings.Deletes = true, false
			w.amend = func(s *snapshot.Snapshot) { s.Topics[0].Partitions[0].Start[0].Offset = 40_000 }
		}},
		{name: "records carry old timestamps", stage: func(w *model) { w.topics[0].stampError = -72 * time.Hour }},
		{name: "records carry future timestamps", stage: func(w *model) { w.topics[0].stampError = 2 * time.Hour }},
		{name: "a Connect worker group", want: want{says: []string{`"type":"connect"`}}, stage: func(w *model) {
			w.amend = func(s *snapshot.Snapshot) { s.Groups[0].ProtocolType = "connect" }
		}},
		{name: "a share group", want: want{says: []string{`"type":"share"`}}, stage: func(w *model) { w.kind = snapshot.TypeShare }},
		{name: "a streams group", want: want{says: []string{`"type":"streams"`}}, stage: func(w *model) { w.kind = snapshot.TypeStreams }},
		{
			name: "the first commit of a slow timer has just come", want: want{never: []string{"timeout/poll-interval"}},
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled"},
			stage: func(w *model) {
				w.born = -5 * minute
				w.all(func(c *consumer) { c.name, c.interval = "consumer-"+c.name, 230*second })
			},
		},
		{name: "a producer commits its transactions once a minute", blind: &want{first: "lag/open-transaction"}, stage: func(w *model) {
			w.topics[0].checkpoint = minute
		}},
		{name: "a job is checked by name between two runs", want: want{says: []string{"next is due in"}}, blind: &want{verdict: report.Fail, first: "group/no-consumers"}, stage: func(w *model) {
			w.scale(1)
			w.consumers[0].speed, w.consumers[0].runs = 2000, every(5*minute, 20*second, between(-forever, -second))
		}},
		{name: "the whole group was restarted three times", stage: func(w *model) {
			w.all(func(c *consumer) {
				c.runs = func(t time.Duration) bool { return !every(minute, 5*second, between(-200*second, -20*second))(t) }
			})
		}},
		{name: "bursts outrun the members, who catch up each time", stage: func(w *model) {
			w.topics[0].rate = func(_ int, t time.Duration) float64 {
				return map[bool]float64{true: 10}[every(2*minute, 50*second, since(-forever))(t+10*second)]
			}
			w.all(func(c *consumer) { c.speed = 12 })
		}},
		{name: "one member was killed and replaced", stage: func(w *model) {
			w.consumers[0].runs, w.consumers[0].crashes = between(-forever, -3*minute), true
			w.add("orders-9", since(-2*minute))
		}},
		{
			name:  "a lone member commits every four minutes",
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled", says: []string{"--window", "history"}},
			stage: func(w *model) {
				w.scale(1)
				w.consumers[0].interval = 4 * minute
			},
		},
	} {
		t.Run(s.name, s.test)
	}
}
