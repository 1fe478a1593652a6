package checks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// at calls do at the start of each step of the model for which a condition holds, the latest added first.
func (w *model) at(moments when, do func(now time.Duration)) {
	first, last := w.consumers[0], -forever
	runs := first.runs
	first.runs = func(now time.Duration) bool {
		if now > last && moments(now) {
			last = now
			do(now)
		}
		return runs(now)
	}
}

func moment(t time.Duration) when { return between(t, t+step) }

func (w *model) stop(from, to time.Duration) {
	w.all(func(c *consumer) { c.runs = func(t time.Duration) bool { return !between(from, to)(t) } })
}

// reset commits an offset on each partition of orders, as kafka-consumer-groups does.
func (w *model) reset(t time.Duration, to func(partition int) int64) {
	w.at(moment(t), func(now time.Duration) {
		for partition := range w.topics[0].partitions {
			at := place{w.topics[0], partition}
			w.commits[at] = append(w.commits[at], snapshot.Point{At: epoch.Add(now), Offset: to(partition)})
		}
	})
}

func (w *model) resetToLatest(t time.Duration) {
	w.reset(t, func(partition int) int64 { return w.topics[0].endAt(partition, t) })
}

func earliest(int) int64 { return 0 }

// deleteOffsets shows the commits as a collector does after their deletion at a time.
func (w *model) deleteOffsets(t time.Duration, restartAt func(partition int) int64) {
	var removed []snapshot.Commits
	w.reset(t, restartAt)
	w.at(moment(t), func(time.Duration) {
		for partition := range w.topics[0].partitions {
			had := w.commits[place{w.topics[0], partition}].Last().Offset
			removed = append(removed, snapshot.Commits{Topic: "orders", Partition: int32(partition), Offsets: snapshot.Series{{At: epoch.Add(t), Offset: had}}})
		}
	})
	w.amend = func(s *snapshot.Snapshot) {
		if h := &s.Groups[0].History; h.Access.OK() {
			h.Removed = removed
			for i := range h.Commits {
				h.Commits[i].Offsets = h.Commits[i].Offsets.From(epoch.Add(t) + 1)
			}
		}
	}
}

// withSizes gives each log a size, at a kilobyte a record, and the cluster some quotas.
func withSizes(quotas ...snapshot.Quota) func(*snapshot.Snapshot) {
	return func(s *snapshot.Snapshot) {
		s.Cluster.Brokers, s.Cluster.Quotas = 1, snapshot.Quotas{Access: readable, Fetch: quotas}
		for i := range s.Topics[0].Partitions {
			log := &s.Topics[0].Partitions[i]
			log.Size = &snapshot.Size{Access: readable, At: s.Taken, Bytes: 1000 * log.End.Last().Offset, End: log.End.Last().Offset}
		}
	}
}

func denied(right string) snapshot.Access {
	return snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs " + right}
}

// halfSpeed has the members manage half of the traffic for the last four minutes.
func halfSpeed(w *model) {
	w.at(moment(-4*minute), func(time.Duration) { w.all(func(c *consumer) { c.speed = 5 }) })
}

func limitSize(w *model, bytes int64) {
	w.topics[0].settings.RetentionBytes, w.topics[0].settings.SegmentBytes, w.amend = bytes, 100_000, withSizes()
}

func TestRetention(t *testing.T) {
	for _, s := range []situation{
		withHalfSpeed("the size limit is minutes away", want{
			verdict: report.Fail, beneath: []string{"lag/retention-risk"},
			says: []string{"; retention may delete unread records of orders in ", `"fix":["Buy time now`, "--add-config retention.bytes=2000000"},
		}, func(w *model) { limitSize(w, 1_000_000) }),
		withHalfSpeed("the age limit is within the hour", want{verdict: report.Fail, says: []string{"--add-config retention.ms=2400000"}}, func(w *model) {
			w.topics[0].settings.Retention = 20 * minute
		}),
		{name: "a small size limit, and the group keeps up", want: want{says: []string{`"loss_seconds":null`}}, stage: func(w *model) { limitSize(w, 1_000_000) }},
		{name: "a short retention, and the group keeps up", stage: func(w *model) { w.topics[0].settings.Retention = 5 * minute }},
		{name: "a short retention, and commits every four minutes", blind: &want{verdict: report.Inconclusive, first: "poll/stalled"}, stage: func(w *model) {
			w.topics[0].settings.Retention = time.Hour
			w.all(func(c *consumer) { c.interval = 4 * minute })
		}},
		withHalfSpeed("a far size limit", want{never: []string{"lag/retention-risk"}}, func(w *model) { limitSize(w, 250<<30) }),
		withHalfSpeed("a compacted topic", want{says: []string{`"loss_seconds":null`}}, func(w *model) {
			limitSize(w, 1_000_000)
			w.topics[0].settings.Deletes, w.topics[0].settings.Compacts = false, true
		}),
		withHalfSpeed("sizes are denied", want{says: []string{"(retention.bytes) could not be judged: needs Describe on the cluster"}}, func(w *model) {
			limitSize(w, 1_000_000)
			w.amend = func(s *snapshot.Snapshot) {
				for i := range s.Topics[0].Partitions {
					s.Topics[0].Partitions[i].Size = &snapshot.Size{Access: denied("Describe on the cluster")}
				}
			}
		}),
	} {
		t.Run(s.name, s.test)
	}
}

func TestOneTimeToLoss(t *testing.T) {
	// 600 kB are unread on each partition, and 2.5 kB more each second.
	for limit, wanted := range map[int64]time.Duration{1_000_000: 160 * second, 250 << 30: 2 * (168*time.Hour - 2*minute)} {
		w := newModel()
		halfSpeed(w)
		limitSize(w, limit)
		w.run()
		g := examine(t, w, true, checks.Options{}).Groups[0]
		if g.Lag.LossSeconds == nil || *g.Lag.LossSeconds < 0.9*wanted.Seconds() || *g.Lag.LossSeconds > 1.1*wanted.Seconds() {
			t.Fatalf("with a limit of %d the lag is %+v, want a loss in %s", limit, g.Lag, wanted)
		}
		for _, f := range g.Findings {
			if left, given := f.Evidence["retention_in_seconds"].Float(); given && left != *g.Lag.LossSeconds {
				t.Errorf("%s gives %v s, and the lag %v s", f.Rule, left, *g.Lag.LossSeconds)
			}
		}
		if said := strings.Contains(fmt.Sprint(g.Findings[0].Details), "retention"); said != (wanted < time.Hour) {
			t.Errorf("with a loss in %s the details are %q", wanted, g.Findings[0].Details)
		}
	}
}

func TestShortRetentionWakesNobodyForAHealthyGroup(t *testing.T) {
	eachRealGroup(t, func(_ int, s *snapshot.Snapshot) string {
		for i := range s.Topics {
			s.Topics[i].Settings.Retention = time.Hour
		}
		return "with retention.ms of an hour"
	}, func(before, after report.Group) bool {
		return lead(before).Rule != "" || after.Verdict == before.Verdict
	})
}

func TestJumps(t *testing.T) {
	quiet := want{never: []string{"lag/skipped", "lag/rewound"}}
	seek := func(w *model, to func(position int64) int64) func(time.Duration) {
		return func(time.Duration) {
			c := w.consumers[0]
			c.position[c.held[0]] = to(c.position[c.held[0]])
		}
	}
	for _, s := range []situation{
		{name: "a reset to the log end", blind: &quiet, want: want{first: "lag/skipped", says: []string{"skipped 2,400 unread records", "still in the log", " orders,0,6000 "}}, stage: func(w *model) {
			w.stop(-10*minute, -8*minute)
			w.resetToLatest(-9 * minute)
		}},
		{name: "a reset that was taken back", want: quiet, stage: func(w *model) {
			w.stop(-10*minute, -7*minute)
			w.resetToLatest(-9 * minute)
			w.reset(-8*minute, func(int) int64 { return 6000 })
		}},
		{name: "a new group is reset twice", want: quiet, stage: func(w *model) {
			w.stop(-forever, -8*minute)
			w.reset(-10*minute, earliest)
			w.resetToLatest(-9 * minute)
		}},
		{name: "a reset over transaction markers", want: quiet, stage: func(w *model) {
			markersAreLeft(w, 1)
			w.stop(-10*minute, -8*minute)
			w.resetToLatest(-9 * minute)
		}},
		{name: "a long stop, and a fast recovery", want: quiet, stage: func(w *model) {
			w.all(func(c *consumer) { c.speed = 1e5 })
			w.stop(-10*minute, -3*minute)
		}},
		{name: "the offsets were deleted and it began at the end", blind: &quiet, want: want{first: "lag/skipped", says: []string{"may have skipped"}}, stage: func(w *model) {
			w.stop(-10*minute, -8*minute)
			w.deleteOffsets(-9*minute, func(partition int) int64 { return w.topics[0].endAt(partition, -9*minute) })
		}},
		{name: "the offsets were deleted and it replays", blind: &quiet, want: want{first: "lag/rewound", never: []string{"lag/retention-risk"}, says: []string{"expired or were deleted", " orders,0,8400 "}}, stage: func(w *model) {
			w.stop(-2*minute, -50*second)
			w.deleteOffsets(-minute, earliest)
		}},
		{name: "a replay has ended", blind: &quiet, want: want{also: []string{"lag/rewound"}, says: []string{"handled 48,000 records of orders twice"}}, stage: func(w *model) {
			w.stop(-10*minute, -8*minute)
			w.reset(-9*minute, earliest)
		}},
		{name: "it seeks back in a loop", want: want{verdict: report.Fail, first: "lag/rewound", client: "orders-1", never: []string{"poll/stalled", "partition/stuck"}}, stage: func(w *model) {
			w.consumers[0].speed = 20
			w.at(every(15*second, step, since(-3*minute)), seek(w, func(int64) int64 { return 7000 }))
		}},
		{name: "it seeks back, first after the calm that a healthy group is given", want: want{verdict: report.Fail, first: "lag/rewound"}, stage: func(w *model) {
			w.consumers[0].speed, w.consumers[0].interval = 30, second
			w.at(func(t time.Duration) bool { return every(20*second, step, since(-3*minute))(t + 2*second) }, seek(w, func(int64) int64 { return 7000 }))
		}},
		{name: "a loop has ended", blind: &quiet, want: want{also: []string{"lag/rewound"}}, stage: func(w *model) {
			w.at(every(15*second, step, between(-15*minute, -10*minute)), seek(w, func(int64) int64 { return 0 }))
		}},
		{name: "workers commit out of order", want: quiet, stage: func(w *model) {
			w.consumers[0].speed = 11
			w.consumers[0].blocked = between(-8*minute, -6*minute)
			w.at(every(5*second, step, since(-3*minute)), func(now time.Duration) {
				at := place{w.topics[0], 0}
				w.commits[at] = append(w.commits[at], snapshot.Point{At: epoch.Add(now), Offset: w.consumers[0].position[at] - 45})
			})
		}},
		{name: "it reads the topic through at each start", blind: &quiet, want: want{also: []string{"lag/rewound"}}, stage: func(w *model) {
			w.all(func(c *consumer) {
				c.speed, c.runs = 2000, func(t time.Duration) bool { return !every(9*minute, 10*second, between(-forever, 0))(t) }
			})
			for _, t := range []time.Duration{-27 * minute, -18 * minute, -9 * minute} {
				w.reset(t+5*second, earliest)
			}
		}},
		{name: "commits go back a little after each rebalance", want: quiet, stage: func(w *model) {
			redeploy(w, -3*minute, 40*second)
			w.at(every(40*second, step, between(-3*minute, 0)), func(now time.Duration) {
				at := place{w.topics[0], 0}
				w.commits[at] = append(w.commits[at], snapshot.Point{At: epoch.Add(now), Offset: w.commits[at].Last().Offset - 20})
			})
		}},
		{name: "the log was made again, and has grown past the old commit", want: quiet, stage: func(w *model) {
			w.amend = func(s *snapshot.Snapshot) {
				if h := &s.Groups[0].History; h.Access.OK() {
					h.Commits[0].Offsets = slices.Concat(snapshot.Series{{At: epoch.Add(-31 * minute), Offset: 5000}}, h.Commits[0].Offsets)
				}
			}
		}},
	} {
		t.Run(s.name, s.test)
	}
}

func TestHeldBack(t *testing.T) {
	everyone := &snapshot.QuotaName{Default: true}
	stalls := []string{"poll/stalled", "partition/stuck"}
	// pending has a transaction hold the offsets of the first member's partitions since a time.
	pending := func(from func(now snapshot.Time) snapshot.Time) func(*snapshot.Snapshot) {
		return func(s *snapshot.Snapshot) {
			g := &s.Groups[0]
			g.Pending = snapshot.Pending{
				Access: readable, At: s.Taken, Since: max(epoch, from(s.Taken)), Certain: g.History.Access.OK(),
				Partitions:   []snapshot.TopicPartitions{{Topic: "orders", Partitions: []int32{0, 1}}},
				Transactions: []snapshot.Transaction{{ID: "it's-tx", Timeout: 15 * minute, Started: from(s.Taken)}},
			}
		}
	}
	for _, s := range []situation{
		{name: "a quota lets half through, in bursts", want: want{first: "lag/throttled", never: stalls, says: []string{"--entity-name orders-1 --add-config consumer_byte_rate=", "they share the quota"}}, stage: func(w *model) {
			w.consumers[0].blocked, w.consumers[0].speed = every(100*second, 95*second, since(-175*second)), 100
			w.amend = withSizes(snapshot.Quota{ClientID: &snapshot.QuotaName{Name: "orders-1"}, BytesPerSecond: 5000})
		}},
		withHalfSpeed("a user's quota fits", want{says: []string{`"rule":"lag/throttled","summary":"the fetch quota of user billing may hold`}}, func(w *model) {
			w.amend = withSizes(snapshot.Quota{User: &snapshot.QuotaName{Name: "billing"}, BytesPerSecond: 20_000})
		}),
		withHalfSpeed("a quota far above a slow group", want{never: []string{"lag/throttled"}}, func(w *model) {
			w.amend = withSizes(snapshot.Quota{ClientID: everyone, BytesPerSecond: 10 << 20})
		}),
		{name: "a quota just above a group that keeps up", want: want{never: []string{"lag/throttled"}}, stage: func(w *model) {
			w.amend = withSizes(snapshot.Quota{ClientID: everyone, BytesPerSecond: 11_000})
		}},
		{name: "a member is blocked under a quota that suffices", want: want{verdict: report.Fail, first: "poll/stalled", never: []string{"lag/throttled"}}, stage: func(w *model) {
			w.consumers[0].blocked, w.amend = since(-3*minute), withSizes(snapshot.Quota{ClientID: everyone, BytesPerSecond: 20_000})
		}},
		withHalfSpeed("quotas are denied", want{says: []string{"could not be ruled out: needs DescribeConfigs on the cluster"}}, func(w *model) {
			w.amend = func(s *snapshot.Snapshot) { s.Cluster.Quotas.Access = denied("DescribeConfigs on the cluster") }
		}),
		{
			name: "a transaction holds the offsets", want: want{first: "lag/open-transaction", never: stalls, says: []string{`--transactionalId 'it'\\''s-tx'`}},
			blind: &want{first: "lag/open-transaction", never: stalls, says: []string{"It may be that of transactional id it's-tx"}},
			stage: func(w *model) {
				w.consumers[0].blocked, w.amend = since(-3*minute), pending(func(snapshot.Time) snapshot.Time { return epoch.Add(-3 * minute) })
			},
		},
		{name: "another member is blocked too", want: want{verdict: report.Fail, first: "poll/stalled", client: "orders-3", also: []string{"lag/open-transaction"}}, stage: func(w *model) {
			w.consumers[0].blocked, w.amend = since(-3*minute), pending(func(snapshot.Time) snapshot.Time { return epoch.Add(-3 * minute) })
			w.consumers[2].blocked = since(-3 * minute)
		}},
		{name: "transactions come and go", want: want{never: []string{"lag/open-transaction"}}, stage: func(w *model) {
			w.amend = pending(func(now snapshot.Time) snapshot.Time { return now })
		}},
	} {
		t.Run(s.name, s.test)
	}
}

func TestDisplacedReader(t *testing.T) {
	// stage has something commit on audit every five seconds, until a time. The members join ten minutes ago.
	stage := func(until time.Duration) func(*model) {
		return func(w *model) {
			audit := newTopic("audit", 1, 5)
			w.topics = []*topic{audit, w.topics[0]}
			w.stop(-forever, -10*minute)
			w.at(every(5*second, step, between(-forever, until)), func(now time.Duration) {
				at := place{audit, 0}
				w.commits[at] = append(w.commits[at], snapshot.Point{At: epoch.Add(now), Offset: audit.endAt(0, now)})
			})
		}
	}
	leftover := want{also: []string{"lag/leftover-topic"}}
	for _, s := range []situation{
		{name: "members took its group id", stage: stage(-10 * minute), blind: &leftover, want: want{first: "assignment/subscription-mismatch", never: []string{"lag/leftover-topic"}}},
		{name: "it had stopped long before", stage: stage(-20 * minute), want: leftover},
	} {
		t.Run(s.name, s.test)
	}
}
