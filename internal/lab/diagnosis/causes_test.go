package diagnosis

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

// blockedPollLoop is eight Spring consumers on 32 partitions, one of which keeps blocking on a
// full queue; then the same group on a loop that keeps polling.
func (s site) blockedPollLoop(t *testing.T) {
	const (
		group, members, partitions = "order_group", 8, 32
		pollLimit                  = 5 * time.Second
	)
	spec := s.busyTopic(t, group, partitions, 160)
	spec.Properties = lab.Properties{"max.poll.interval.ms": "5000", "heartbeat.interval.ms": "500", "max.poll.records": "10"}
	sick := s.pool.Join(t, nil, members, member.Spring, spec)
	s.WaitStable(t, group, members, partitions)
	s.waitForCommits(t, group, 5)

	for _, m := range sick {
		// 90% busy: it keeps up, but cannot make up for the time lost to a block.
		m.SetHandlerTime(45 * time.Millisecond)
	}
	faulty := sick[2]
	fault, cure := context.WithCancel(t.Context())
	var blocking sync.WaitGroup
	defer blocking.Wait()
	defer cure()
	blocking.Go(func() {
		for fault.Err() == nil {
			faulty.BlockIn(member.WaitOnQueue)
			sleep(fault, pollLimit+1500*time.Millisecond)
			faulty.Unblock()
			sleep(fault, 2*time.Second)
		}
	})
	lab.WaitFor(t, "three evictions and a return", func() bool {
		return len(faulty.Events(member.Lost)) >= 3 && len(faulty.Partitions()) > 0 && faulty.Hanging()
	})
	time.Sleep(pollLimit * 3 / 5) // Well into the next block, when its partitions have a backlog.
	dump := lab.WriteFile(t, filepath.Join(t.ArtifactDir(), "app.log"), faulty.Driver.DumpInLog(t))

	lab.Together(t, map[string]func(*testing.T){
		"history": func(t *testing.T) {
			got := s.check(t, group, "--threads", dump)
			cause := wantBlocked(t, got, faulty, "poll/evictions")
			if !strings.Contains(cause.Summary, "blocked in LinkedBlockingQueue.put, called from OrderListener.onMessage (OrderListener.java:") {
				t.Errorf("the finding does not end at the put: %s", cause.Summary)
			}
			for _, rule := range []string{"rebalance/frequent", "assignor/eager", "lag/growing"} {
				if symptom := lab.Finding(got, rule); symptom == nil {
					t.Errorf("no %s", rule)
				} else {
					want(t, "the cause of "+rule, symptom.CausedBy, cause.Fingerprint)
				}
			}
		},
		"no-history": func(t *testing.T) {
			wantBlocked(t, s.check(t, group, withoutHistory...), faulty, "poll/evictions", "poll/stalled")
		},
	})

	cure()
	blocking.Wait()
	var stopping sync.WaitGroup
	for _, m := range sick {
		stopping.Go(func() { m.Stop(t) })
	}
	stopping.Wait()
	spec.Assignors, spec.Style = []string{"cooperative-sticky"}, member.CommitEachBatch
	s.pool.Join(t, nil, members, member.Java, spec)
	s.WaitStable(t, group, members, partitions)
	// Past trouble is told from present trouble only by the calm since: let it last for more
	// than three of the fault's rounds.
	time.Sleep(6 * pollLimit)
	if cured := s.check(t, group); cured.Verdict != report.Pass {
		t.Errorf("the cured group: %s", outline(cured))
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// eagerAndCooperative mixes members that list CooperativeSticky alone with ones that still list
// Range, and lets one more join so that both kinds show what they do with their partitions.
func (s site) eagerAndCooperative(t *testing.T) {
	const group, partitions = "mixed", 12
	spec := s.busyTopic(t, group, partitions, 24)
	spec.Properties = lab.Properties{"heartbeat.interval.ms": "500", "auto.commit.interval.ms": "1000"}
	var members []*member.Member
	for _, assignors := range [][]string{{"cooperative-sticky"}, {"range", "cooperative-sticky"}, {"cooperative-sticky"}} {
		spec.Assignors = assignors
		members = s.pool.Join(t, members, 1, member.Java, spec)
		s.WaitStable(t, group, len(members), partitions)
	}
	s.waitForCommits(t, group, 3)
	wantFirst(t, s.check(t, group), "assignor/mismatch")
}

// unequalSubscriptions leaves one member with nearly everything, under Range.
func (s site) unequalSubscriptions(t *testing.T) {
	const group, partitions = "unequal", 16
	wide := s.busyTopic(t, group, partitions, 32)
	narrow := s.busyTopic(t, "audit", 1, 2)
	narrow.Group = group
	members := s.pool.Join(t, nil, 1, member.Spring, wide)
	members = s.pool.Join(t, members, 3, member.Spring, narrow)
	s.WaitStable(t, group, len(members), partitions+1)
	s.waitForCommits(t, group, 5)

	got := s.check(t, group)
	cause := wantFirst(t, got, "assignment/subscription-mismatch")
	if skew := lab.Finding(got, "assignment/skew"); skew == nil {
		t.Error("no assignment/skew")
	} else {
		want(t, "the cause of the skew", skew.CausedBy, cause.Fingerprint)
	}
}

// kip848 is a healthy group on the consumer protocol, in which a member then blocks.
func (s site) kip848(t *testing.T) {
	const group, partitions = "modern", 6
	spec := s.busyTopic(t, group, partitions, 30)
	spec.Properties = lab.Properties{"group.protocol": "consumer", "max.poll.interval.ms": "90000", "auto.commit.interval.ms": "1000"}
	members := s.pool.Join(t, nil, 3, member.Java, spec)
	lab.WaitFor(t, "each member to get its share", func() bool {
		return len(members[0].Partitions()) == 2 && len(members[1].Partitions()) == 2 && len(members[2].Partitions()) == 2
	})
	described := s.WaitStable(t, group, len(members), partitions)
	s.waitForCommits(t, group, 5)

	commitsBefore, endsBefore := s.Commits(t, group)[group], s.EndOffsets(t, group)[group]
	got := s.check(t, group)
	commitsAfter, endsAfter := s.Commits(t, group)[group], s.EndOffsets(t, group)[group]
	wantHealthy(t, got)
	want(t, "the type", got.Type, "consumer")
	if lab.Finding(got, "assignor/eager") != nil || len(got.Members) != len(members) || len(got.Partitions) != partitions {
		t.Fatalf("%d members on %d partitions: %s", len(got.Members), len(got.Partitions), outline(got))
	}
	for _, owner := range described.Members {
		for _, number := range owner.Partitions[group] {
			p := got.Partitions[number]
			want(t, "the owner", p.MemberID, owner.MemberID)
			want(t, "the lag", p.Lag, *p.End-*p.Committed)
			if *p.Committed < commitsBefore[number].At || *p.Committed > commitsAfter[number].At ||
				*p.End < endsBefore[number].At || *p.End > endsAfter[number].At {
				t.Errorf("partition %d at %d of %d is outside what the broker said before and after", number, *p.Committed, *p.End)
			}
		}
	}

	members[1].Block()
	lab.WaitFor(t, "the handler to hang", members[1].Hanging)
	s.waitForBacklog(t, members[1], 150) // Thirty seconds of traffic, a third of the poll limit.
	wantBlocked(t, s.check(t, group), members[1], "poll/stalled")
}

// waitForBacklog waits until one of a member's partitions lags by that many records.
func (s site) waitForBacklog(t testing.TB, m *member.Member, records int64) {
	p := m.Partitions()[0]
	lab.WaitFor(t, "a backlog", func() bool {
		return s.EndOffsets(t, p.Topic)[p.Topic][p.Number].At-s.Commits(t, m.Spec.Group)[p.Topic][p.Number].At >= records
	})
}

// otherKinds are groups that are not consumer groups, and are named for what they are.
func (s site) otherKinds(t *testing.T) {
	spec := s.busyTopic(t, "kind-streams", 2, 4)
	spec.Properties = lab.Properties{"group.protocol": "streams", "commit.interval.ms": "1000"}
	s.pool.Join(t, nil, 1, member.Streams, spec)
	lab.StartProcess(t, "share-consumer", s.Version.Tool(t, "org.apache.kafka.tools.consumer.ConsoleShareConsumer",
		"--bootstrap-server", s.Addr(), "--topic", spec.Topics[0], "--group", "kind-share").Command(t))
	s.waitForCommits(t, spec.Group, 3)
	lab.WaitFor(t, "the share group", func() bool {
		groups, err := s.Admin.ListGroups(t.Context())
		return err == nil && groups["kind-share"].State == "Stable"
	})

	got := s.Check(t, "--group-regex", "^kind-").Report(t)
	if len(got.Groups) != 2 {
		t.Fatalf("%d groups, want 2; %s", len(got.Groups), got.Error)
	}
	for i, kind := range []string{"share", "streams"} {
		want(t, "the type", got.Groups[i].Type, kind)
		wantHealthy(t, got.Groups[i])
	}
}
