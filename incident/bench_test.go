package incident_test

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	epoch snapshot.Time = 946_684_800_000

	second, minute = time.Second, time.Minute
)

var readable = snapshot.Access{Status: snapshot.StatusOK}

func allEvidence(now time.Time) (report.Span, error) { return report.Span{Until: now}, nil }

var largeFile = flag.String("save-large", "", "keep the largest generated snapshot in this file")

// largeGroup is an hour of a group with ten partitions to a member and a commit every 5 s, which at 300 members is about the default
// history budget. Each partition gets 10 records a second. Every 20th member stalls for 3 minutes, each at its own time,
// all are replaced in ten waves, and in the last ten minutes all handle only 8 records a second of each partition.
func largeGroup(members int) *snapshot.Snapshot {
	const each, rate, waves = 10, 10, 10
	from := epoch.Add(-time.Hour)
	produced := func(t snapshot.Time) int64 { return 1000 + int64(t-from)*rate/1000 }
	g := snapshot.Group{
		Name: "large", Type: snapshot.TypeClassic, ProtocolType: "consumer", Described: readable, Fetched: readable, Samples: []snapshot.Time{epoch},
		History: snapshot.History{Access: readable, From: from, Complete: true, Through: epoch, Newest: epoch},
	}
	for wave := range waves + 1 {
		generation := snapshot.Generation{At: epoch.Add(-20*minute + time.Duration(wave)*20*second), Number: int32(500 + wave), Type: g.Type, Assignor: "range"}
		if wave == 0 {
			generation.At = from.Add(-time.Hour)
		}
		for i := range members {
			m := snapshot.Member{
				ID: fmt.Sprintf("member-%04d-%t", i, i%waves < wave), ClientID: fmt.Sprint("client-", i), Host: fmt.Sprint("10.0.", i/250, ".", i%250), Topics: []string{"orders"},
				Assigned: []snapshot.TopicPartitions{{Topic: "orders"}}, SessionTimeout: 45 * second, RebalanceTimeout: 5 * minute,
			}
			for p := range each {
				m.Assigned[0].Partitions = append(m.Assigned[0].Partitions, int32(i*each+p))
			}
			generation.Members = append(generation.Members, m)
		}
		g.History.Generations = append(g.History.Generations, generation)
	}
	g.Views = []snapshot.View{{First: epoch, Last: epoch, State: snapshot.StateStable, Assignor: "range", Members: g.History.Generations[waves].Members}}

	topic := snapshot.Topic{Name: "orders", Access: readable}
	for p := range members * each {
		member := p / each
		stall := from.Add(5*minute + 25*minute*time.Duration(member)/time.Duration(members))
		commits := snapshot.Commits{Topic: "orders", Partition: int32(p), Offsets: make(snapshot.Series, 0, 720)}
		for at := from + snapshot.Time(member*13%5000); at <= epoch; at = at.Add(5 * second) {
			if member%20 != 0 || at < stall || at > stall.Add(3*minute) {
				commits.Offsets = append(commits.Offsets, snapshot.Point{At: at, Offset: produced(at) - int64(max(0, at-epoch.Add(-10*minute)))*rate/5000})
			}
		}
		g.History.Commits = append(g.History.Commits, commits)
		commits.Offsets = snapshot.Series{{At: epoch, Offset: commits.Offsets.Last().Offset}}
		g.Commits = append(g.Commits, commits)
		log := snapshot.Partition{ID: int32(p), Access: readable, Seen: epoch, Start: snapshot.Series{{At: epoch}}, End: snapshot.Series{{At: epoch, Offset: produced(epoch)}}}
		log.Stable = log.End
		for _, at := range []snapshot.Time{from, stall, stall.Add(170 * second), epoch.Add(-15 * minute), epoch.Add(-10 * minute), epoch.Add(-5 * minute), epoch.Add(-minute), epoch.Add(-10 * second)} {
			log.TimeIndex = append(log.TimeIndex, snapshot.TimeIndexEntry{Asked: at, Offset: produced(at), Stamp: at})
		}
		topic.Partitions = append(topic.Partitions, log)
	}
	return &snapshot.Snapshot{Version: snapshot.Version, Started: epoch, Taken: epoch, Since: time.Hour, Groups: []snapshot.Group{g}, Topics: []snapshot.Topic{topic}}
}

// BenchmarkLargeGroup reports, besides the time, the most memory that the process has had, the snapshot included.
func BenchmarkLargeGroup(b *testing.B) {
	for _, members := range []int{30, 300} {
		snap := largeGroup(members)
		if *largeFile != "" {
			if err := collect.Save(*largeFile, snap); err != nil {
				b.Fatal(err)
			}
		}
		run := func(name string, answers func() (bool, error)) {
			b.Run(fmt.Sprint(name, "/", members), func(b *testing.B) {
				for b.Loop() {
					if answered, err := answers(); !answered {
						b.Fatal("no answer: ", err)
					}
				}
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
			})
		}
		run("plan", func() (bool, error) {
			plan, err := incident.Plan(snap, checks.Options{}, 30*minute)
			return err == nil && len(plan.Options) > 3, err
		})
		run("timeline", func() (bool, error) {
			past, err := incident.Timeline(snap, checks.Options{}, allEvidence)
			return err == nil && len(slices.DeleteFunc(past.Entries, func(e report.Entry) bool { return e.Rule != "poll/stalled" })) == (members+19)/20, err
		})
	}
}

// manyGroups is an hour of groups with one member and ten partitions each. One in twenty has the faults of largeGroup, and the others keep up.
func manyGroups(count int) *snapshot.Snapshot {
	snap := largeGroup(1)
	sick, well := snap.Groups[0], snap.Groups[0]
	well.History.Commits, well.Commits = nil, nil
	well.History.Generations = []snapshot.Generation{well.History.Generations[1]}
	well.History.Generations[0].At = epoch.Add(-2 * time.Hour)
	for _, log := range snap.Topics[0].Partitions {
		commits := snapshot.Commits{Topic: "orders", Partition: log.ID}
		for ago := time.Hour; ago >= 0; ago -= 5 * second {
			commits.Offsets = append(commits.Offsets, snapshot.Point{At: epoch.Add(-ago), Offset: log.End.Last().Offset - int64(10*ago/second)})
		}
		well.History.Commits = append(well.History.Commits, commits)
		commits.Offsets = commits.Offsets[len(commits.Offsets)-1:]
		well.Commits = append(well.Commits, commits)
	}
	snap.Groups = make([]snapshot.Group, count)
	for i := range snap.Groups {
		if snap.Groups[i] = well; i%20 == 0 {
			snap.Groups[i] = sick
		}
		snap.Groups[i].Name = fmt.Sprintf("group-%04d", i)
	}
	return snap
}

func BenchmarkDigest(b *testing.B) {
	for _, count := range []int{100, 1000} {
		snap := manyGroups(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				digest, err := incident.Digest(snap, checks.Options{}, allEvidence)
				if err != nil {
					b.Fatal(err)
				}
				if hurt := slices.IndexFunc(digest.Groups, func(g report.GroupPast) bool { return g.Fate != report.Hurt }); hurt != count/20 {
					b.Fatalf("%d groups were hurt", hurt)
				}
			}
		})
	}
}
