package checks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// storePartition stands for the group's partition of the offsets topic.
const storePartition = -1

// A change alters a partition's placement at a time since the first sample.
type change func(partition int, t time.Duration, p *snapshot.Placement)

// onThreeBrokers deals the partitions out in turn, so that broker 2 leads 1, 4 and 7. Broker 1 is the coordinator.
// minInSync is 0 where it may not be read.
func onThreeBrokers(w *model, minInSync int, alter change) {
	settings := readable
	if minInSync == 0 {
		settings = snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs DescribeConfigs on topic orders"}
	}
	w.amend = func(s *snapshot.Snapshot) {
		placement := func(partition int) snapshot.Placement {
			p := snapshot.Placement{At: s.Taken, Leader: int32(max(partition, 0)%3 + 1), Replicas: []int32{1, 2, 3}, InSync: []int32{1, 2, 3}}
			if alter != nil {
				alter(partition, s.Taken.Sub(epoch), &p)
			}
			return p
		}
		s.Cluster.Brokers = 3
		stored := &s.Groups[0].OffsetsPartition
		stored.Placements, stored.MinInSync, stored.Settings = stored.Placements.Note(placement(storePartition)), minInSync, settings
		for t := range s.Topics {
			s.Topics[t].Settings.MinInSync, s.Topics[t].Settings.Access = minInSync, settings
			for i := range s.Topics[t].Partitions {
				log := &s.Topics[t].Partitions[i]
				if log.Placements = log.Placements.Note(placement(i)); log.Placements.Last().Leader == snapshot.NoLeader {
					log.Access = snapshot.Access{Status: snapshot.StatusFailed, Reason: "it has no leader"}
				} else {
					log.Access = readable
				}
			}
		}
	}
}

// loses takes broker 3's replica from a partition that has one other, on broker 1.
func loses(partition int, during when) change {
	return func(id int, t time.Duration, p *snapshot.Placement) {
		if id == partition {
			p.Leader, p.Replicas, p.InSync = 1, []int32{1, 3}, []int32{1, 3}
		}
		if id == partition && during(t) {
			p.InSync, p.Offline = []int32{1}, []int32{3}
		}
	}
}

func goesOffline(partition int, during when, down ...int32) change {
	return func(id int, t time.Duration, p *snapshot.Placement) {
		if id == partition && during(t) {
			p.Leader, p.Replicas, p.InSync, p.Offline = snapshot.NoLeader, []int32{3}, nil, down
		}
	}
}

// cannotFetch keeps every member from some partitions.
func cannotFetch(w *model, during when, partitions ...int) {
	w.all(func(c *consumer) {
		c.paused = func(p int, t time.Duration) bool { return slices.Contains(partitions, p) && during(t) }
	})
}

func stopsGrowing(w *model, partition int) {
	w.topics[0].rate = func(p int, t time.Duration) float64 {
		if p == partition && t > -2*minute {
			return 0
		}
		return 5
	}
}

func TestABrokersFault(t *testing.T) {
	const leaveThem = "Leave the consumers as they are"
	always, lately := since(-forever), since(-3*minute)
	ruledOut := func(broker string) []string { return []string{`"fix":["First rule out broker ` + broker} }
	onlySlow := []string{"broker/slow"}
	for _, s := range []situation{
		{
			name:  "one broker is out of reach",
			stage: func(w *model) { onThreeBrokers(w, 2, nil); cannotFetch(w, lately, 1, 4, 7) },
			want:  want{verdict: report.Fail, first: "broker/slow", beneath: []string{"partition/stuck"}, says: []string{`"broker":2`, leaveThem, "The same consumers keep up"}},
		},
		{
			name:  "two of three are",
			stage: func(w *model) { w.scale(2); onThreeBrokers(w, 2, nil); cannotFetch(w, lately, 1, 4, 7, 2, 5) },
			want:  want{verdict: report.Fail, first: "broker/slow", says: []string{"the partitions of broker 2 and broker 3 have stopped"}},
		},
		{
			name: "one broker gives too little",
			stage: func(w *model) {
				onThreeBrokers(w, 2, nil)
				cannotFetch(w, func(t time.Duration) bool { return lately(t) && !every(12*second, 2*step, always)(t) }, 1, 4, 7)
			},
			want: want{first: "broker/slow", beneath: []string{"lag/growing"}, says: []string{"More members"}},
		},
		{
			name: "it is out of reach, and a member is blocked too",
			stage: func(w *model) {
				w.topics[0].partitions = 12
				onThreeBrokers(w, 2, nil)
				cannotFetch(w, lately, 1, 4, 7, 10)
				w.consumers[0].blocked = since(-150 * second)
			},
			want:  want{verdict: report.Fail, first: "broker/slow", says: []string{"orders-1 on 10.0.0.1 has stopped consuming", "restart it"}},
			blind: &want{verdict: report.Fail, first: "poll/stalled", also: onlySlow},
		},
		{
			name:  "each member reads one partition",
			stage: func(w *model) { w.scale(8); onThreeBrokers(w, 2, nil); cannotFetch(w, lately, 1, 4, 7) },
			want:  want{verdict: report.Fail, first: "broker/slow", says: []string{"who read from no other broker"}},
		},
		{
			name: "the broker leads only the one partition",
			stage: func(w *model) {
				w.topics[0].partitions = 3
				w.scale(1)
				onThreeBrokers(w, 2, nil)
				cannotFetch(w, lately, 1)
			},
			want: want{verdict: report.Fail, first: "partition/stuck", never: onlySlow, says: ruledOut("2")},
		},
		{
			name:  "a record is stuck, and the broker's other partitions move",
			stage: func(w *model) { onThreeBrokers(w, 2, nil); cannotFetch(w, lately, 4) },
			want:  want{verdict: report.Fail, first: "partition/stuck", never: onlySlow, says: []string{`"alternatives":null`}},
		},
		{
			name: "three members of four are blocked",
			stage: func(w *model) {
				onThreeBrokers(w, 2, nil)
				w.consumers[0].blocked, w.consumers[2].blocked, w.consumers[3].blocked = lately, lately, lately
			},
			want: want{verdict: report.Fail, first: "poll/stalled", never: onlySlow},
		},
		{
			name: "the broker's partitions are the hot ones",
			stage: func(w *model) {
				w.scale(8)
				onThreeBrokers(w, 2, nil)
				w.all(func(c *consumer) { c.speed = 20 })
				w.born, w.topics[0].rate = -5*minute, func(p int, _ time.Duration) float64 { return []float64{2, 30, 2}[p%3] }
			},
			want: want{first: "assignment/hot-partition", never: onlySlow},
		},
		{
			name: "the broker has just come back",
			stage: func(w *model) {
				onThreeBrokers(w, 2, nil)
				w.all(func(c *consumer) { c.speed = 14 })
				cannotFetch(w, between(-4*minute, -20*second), 1, 4, 7)
			},
			want:  want{first: "broker/slow", beneath: []string{"lag/growing"}, says: []string{"may be over"}},
			blind: &want{},
		},
		{
			name: "the broker is back, and the backlog shrinks",
			stage: func(w *model) {
				onThreeBrokers(w, 2, nil)
				w.all(func(c *consumer) { c.speed = 14 })
				cannotFetch(w, between(-5*minute, -minute), 1, 4, 7)
			},
		},
		{
			name: "the coordinator has just gone out of reach",
			stage: func(w *model) {
				onThreeBrokers(w, 2, nil)
				w.all(func(c *consumer) { c.blocked = since(-33 * second) })
			},
			want:  want{verdict: report.Fail, first: "poll/stalled", says: ruledOut("1")},
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled"},
		},
		{
			name: "all sessions expire at once",
			stage: func(w *model) {
				onThreeBrokers(w, 2, nil)
				w.all(func(c *consumer) { c.runs, c.crashes = between(-forever, -3*minute), true })
			},
			want:  want{verdict: report.Fail, first: "group/no-consumers", says: append(ruledOut("1"), "all 4 sessions expired at once")},
			blind: &want{verdict: report.Fail, first: "group/no-consumers", says: ruledOut("1")},
		},
		{
			name: "all members are shut down",
			stage: func(w *model) {
				onThreeBrokers(w, 2, nil)
				w.all(func(c *consumer) { c.runs = between(-forever, -3*minute) })
			},
			want:  want{verdict: report.Fail, first: "group/no-consumers", says: []string{`"fix":["Start the consumers`}},
			blind: &want{verdict: report.Fail, first: "group/no-consumers"},
		},

		{
			name:  "a partition is offline",
			stage: func(w *model) { onThreeBrokers(w, 2, goesOffline(2, always, 3)) },
			want:  want{verdict: report.Fail, first: "broker/offline", says: []string{"orders-2 has no leader: broker 3 is down"}},
		},
		{
			name:  "no leader is elected",
			stage: func(w *model) { onThreeBrokers(w, 2, goesOffline(2, always)) },
			want:  want{verdict: report.Fail, first: "broker/offline", says: []string{"controller's log"}},
		},
		{
			name: "the offsets partition is offline",
			stage: func(w *model) {
				onThreeBrokers(w, 2, goesOffline(storePartition, always, 3))
				place := w.amend
				w.amend = func(s *snapshot.Snapshot) { place(s); s.Groups[0].Coordinators[0].Broker = snapshot.NoCoordinator }
			},
			want: want{verdict: report.Fail, first: "group/coordinator", says: []string{"no coordinator: broker 3 is down", `"broker":3`}},
		},
		{name: "an election takes seconds", stage: func(w *model) { onThreeBrokers(w, 2, goesOffline(2, between(0, 4*second))) }},

		{
			name:  "a partition has too few replicas",
			stage: func(w *model) { onThreeBrokers(w, 2, loses(0, always)); stopsGrowing(w, 0) },
			want:  want{verdict: report.Fail, first: "broker/min-isr", says: []string{`"broker":3`, "min.insync.replicas=1"}},
		},
		{
			name:  "its log still grows, as before Kafka 3.7",
			stage: func(w *model) { onThreeBrokers(w, 2, loses(0, always)) },
			want:  want{first: "broker/min-isr", says: []string{"still grows"}},
		},
		{
			name:  "its setting may not be read",
			stage: func(w *model) { onThreeBrokers(w, 0, loses(0, always)); stopsGrowing(w, 0) },
			want:  want{first: "broker/min-isr", says: []string{"may have too few"}},
		},
		{
			name:  "its setting may not be read, and it grows",
			stage: func(w *model) { onThreeBrokers(w, 0, loses(0, always)) },
			want:  want{says: []string{"min.insync.replicas is not known: needs DescribeConfigs"}},
		},
		{name: "one replica is enough", stage: func(w *model) { onThreeBrokers(w, 1, loses(0, always)); stopsGrowing(w, 0) }},
		{name: "a replica is out of sync for seconds", stage: func(w *model) { onThreeBrokers(w, 2, loses(0, between(0, 4*second))) }},
		{
			name: "the offsets partition has too few",
			stage: func(w *model) {
				onThreeBrokers(w, 2, loses(storePartition, always))
				w.all(func(c *consumer) { c.blocked = lately })
			},
			want:  want{verdict: report.Fail, first: "broker/min-isr", beneath: []string{"poll/stalled"}, says: []string{leaveThem}},
			blind: &want{verdict: report.Fail, first: "broker/min-isr"},
		},
		{
			name: "that setting may not be read",
			stage: func(w *model) {
				onThreeBrokers(w, 0, loses(storePartition, always))
				w.all(func(c *consumer) { c.blocked = lately })
			},
			want:  want{verdict: report.Fail, first: "broker/min-isr", beneath: []string{"poll/stalled"}},
			blind: &want{verdict: report.Inconclusive, first: "broker/min-isr", beneath: []string{"poll/stalled"}},
		},
		{
			name: "the offsets topic may not be described, and a broker is down",
			stage: func(w *model) {
				onThreeBrokers(w, 1, loses(0, always))
				place := w.amend
				w.amend = func(s *snapshot.Snapshot) { place(s); s.Groups[0].OffsetsPartition = snapshot.OffsetsPartition{} }
				w.all(func(c *consumer) { c.blocked = lately })
			},
			want:  want{verdict: report.Fail, first: "poll/stalled", says: []string{`"fix":["First rule out the brokers`}},
			blind: &want{verdict: report.Inconclusive, first: "poll/stalled", says: []string{`"fix":["First rule out the brokers`}},
		},
		{name: "commits are stored all the same", stage: func(w *model) { onThreeBrokers(w, 2, loses(storePartition, always)) }},
		{
			name: "the snapshot is an older one", stage: func(w *model) { cannotFetch(w, lately, 1, 4, 7) },
			want: want{verdict: report.Fail, first: "partition/stuck", says: []string{`{"rule":"broker/slow","status":"skipped"`}},
		},
	} {
		t.Run(s.name, s.test)
	}
}
