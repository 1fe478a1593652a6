package loss

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

// This file stages the findings whose commands no other case of the package runs.

// testStuck looks at a record that keeps failing, skips it, and has the group go on with the next.
func (s *site) testStuck(t *testing.T) {
	const name, bad = "stuck", 10
	s.CreateTopic(t, name, 2, nil)
	s.Produce(t, lab.Traffic{Topic: name, PerSecond: 10, Edit: func(n int, r *kgo.Record) { r.Value = fmt.Appendf(nil, "record %d of %d", n/2, r.Partition) }})
	spec := member.Spec{Group: name, Topics: []string{name}, Style: member.CommitEachBatch, Handler: func(r member.Record) member.Answer {
		if r.Partition.Number == 0 && r.Offset == bad {
			return member.Retry
		}
		return member.Done
	}}
	driver := member.NewDriver(t, s.Cluster, member.FranzGo)
	first := driver.Start(t, spec)
	lab.WaitFor(t, "a backlog of 40 s", func() bool { return s.EndOffsets(t, name)[name][0].At > bad+200 })
	f := s.awaitCommand(t, name, "partition/stuck", "--to-offset")
	if shown := s.run(t, f, "kafka-console-consumer"); !strings.Contains(shown, "record 10 of 0\n") {
		t.Errorf("the console consumer printed %q", shown)
	}
	first.Stop(t)
	s.WaitEmpty(t, name)
	other := s.commitOn(t, name, name, 1)
	s.run(t, f, "--to-offset")
	s.wantCommits(t, name, name, bad+1, other)
	driver.Start(t, spec)
	s.waitUntilRead(t, name)
}

// aged gives the first records of a topic an age of a day.
func aged(first int) func(int, *kgo.Record) {
	return func(n int, r *kgo.Record) {
		if n < first {
			r.Timestamp = time.Now().Add(-24 * time.Hour)
		}
	}
}

// testTruncated has a log as a new leader leaves it: 190 records that the group had read, 10
// that were written after the cut, and a commit past them all.
func (s *site) testTruncated(t *testing.T) {
	const name = "truncated"
	s.CreateTopic(t, name, 1, nil)
	s.Fill(t, lab.Traffic{Topic: name, Edit: aged(190)}, 200)
	s.commitAt(t, name, name, 150)
	time.Sleep(2 * time.Second) // history keeps one commit of each second
	s.commitAt(t, name, name, 205)
	_, dated := s.await(t, name, "", "lag/offset-ahead")
	_, undated := s.await(t, name, "", "lag/offset-ahead", "--skip-source", "history")
	s.run(t, dated, "--to-datetime")
	s.wantCommits(t, name, name, 190)
	s.run(t, undated, "--to-offset")
	s.wantCommits(t, name, name, 200)
}

func (s *site) testAbandoned(t *testing.T) {
	const name = "abandoned"
	s.CreateTopic(t, name, 1, nil)
	s.Fill(t, lab.Traffic{Topic: name, Edit: aged(200)}, 200)
	s.commitAt(t, name, name, 50)
	f := lab.Finding(s.kdoctor(t, "", "--group-regex", "^"+name+"$", "--skip-source", "history").Group(t), "group/no-consumers")
	if f == nil {
		t.Fatal("no group/no-consumers")
	}
	s.run(t, *f, "--delete")
	if left := s.Commits(t, name); len(left) > 0 {
		t.Errorf("%v are still committed", left)
	}
}

func (s *site) groupSetting(t *testing.T, group, key string) string {
	answer, err := (&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, ConfigNames: []string{key}},
	}}).RequestWith(t.Context(), s.Client)
	lab.Must(t, err)
	return *answer.Resources[0].Configs[0].Value
}

// testGroupTimeouts has a KIP-848 group with the broker's long session, and a config that sets timeouts of its own.
func (s *site) testGroupTimeouts(t *testing.T) {
	const name = "long-session"
	s.CreateTopic(t, name, 1, nil)
	member.NewDriver(t, s.Cluster, member.Librdkafka).Start(t, member.Spec{Group: name, Topics: []string{name}, Properties: lab.Properties{"group.protocol": "consumer"}}).WaitJoined(t)
	_, f := s.await(t, name, "", "timeout/session")
	s.run(t, f, "consumer.session.timeout.ms=45000")
	lab.WaitFor(t, "the finding to go", func() bool { return lab.Finding(s.check(t, name, ""), "timeout/session") == nil })

	config := func(heartbeat string) string {
		return lab.WriteFile(t, filepath.Join(t.TempDir(), "consumer.properties"), "group.id="+name+"\ngroup.protocol=consumer\nheartbeat.interval.ms="+heartbeat+"\n")
	}
	_, f = s.await(t, name, "", "config/illegal", "--client", "java", "--consumer-config", config("7000"))
	s.run(t, f, "consumer.heartbeat.interval.ms")
	lab.WaitFor(t, "the heartbeat", func() bool { return s.groupSetting(t, name, "consumer.heartbeat.interval.ms") == "7000" })
	if _, f = s.await(t, name, "", "config/illegal", "--client", "java", "--consumer-config", config("100")); len(f.Commands) > 0 || !strings.Contains(f.Fix[1], "this broker takes only 500 to 15000") {
		t.Errorf("a value that the broker refuses has the fix %q", f.Fix)
	}
}

func (s *site) testShareReset(t *testing.T) {
	const name = "share-ahead"
	s.CreateTopic(t, name, 1, nil)
	s.Fill(t, lab.Traffic{Topic: name}, 200)
	for offset, target := range map[int64]struct {
		option string
		start  int64
	}{5000: {"--to-earliest", 0}, 205: {"--to-offset", 200}} {
		lab.WaitFor(t, "the start offset to be set", func() bool {
			answer, err := (&kmsg.AlterShareGroupOffsetsRequest{GroupID: name, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
				{Topic: name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: offset}}},
			}}).RequestWith(t.Context(), s.Client)
			return err == nil && answer.ErrorCode == 0 && answer.Topics[0].Partitions[0].ErrorCode == 0
		})
		_, f := s.await(t, name, "", "lag/offset-ahead")
		s.run(t, f, target.option)
		if got := s.check(t, name, "").Partitions[0].Committed; got == nil || *got != target.start {
			t.Errorf("after %s the start offset is %v, want %d", target.option, got, target.start)
		}
	}
}

func (s *site) testStreamsReset(t *testing.T) {
	const name = "streams-ahead"
	s.CreateTopic(t, name, 2, nil)
	s.Fill(t, lab.Traffic{Topic: name}, 400)
	join := kmsg.StreamsGroupHeartbeatRequest{
		Group: name, MemberID: "only", RebalanceTimeoutMillis: 60_000, ProcessID: new("only"),
		Topology:    &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{name}}}},
		ActiveTasks: []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
	}
	for _, heartbeat := range []kmsg.StreamsGroupHeartbeatRequest{join, {Group: name, MemberID: "only", MemberEpoch: -1}} {
		answer, err := heartbeat.RequestWith(t.Context(), s.Client.Broker(1))
		lab.Must(t, err)
		lab.Must(t, kerr.ErrorForCode(answer.ErrorCode))
	}
	s.commitAt(t, name, name, 205, 210)
	_, f := s.await(t, name, "", "lag/offset-ahead", "--skip-source", "history")
	s.run(t, f, "kafka-streams-groups")
	s.wantCommits(t, name, name, 200, 200)
	s.run(t, f, "--to-earliest")
	s.wantCommits(t, name, name, 0, 0)
}

// testSharedQuota has a group that needs half of a quota, which a second group with the same client id uses up.
// The broker refuses a fetch that would pass the quota, so the group with the larger fetches gets nothing.
func (s *site) testSharedQuota(t *testing.T) {
	const light, heavy, clientID = "shared-light", "shared-heavy", "shared"
	s.limit(t, clientID, 10_000)
	s.CreateTopic(t, light, 1, nil)
	s.CreateTopic(t, heavy, 1, nil)
	s.Produce(t, lab.Traffic{Topic: light, PerSecond: 5, Edit: kilobyte})
	s.consume(t, light, light, 0, kgo.ClientID(clientID))
	lab.WaitFor(t, "some commits", func() bool { return s.commitOn(t, light, light, 0) > 25 })
	s.Produce(t, lab.Traffic{Topic: heavy, PerSecond: 40, Edit: kilobyte})
	s.consume(t, heavy, heavy, 0, kgo.ClientID(clientID), kgo.FetchMaxPartitionBytes(1))
	lab.WaitFor(t, "a backlog of 45 s", func() bool { return s.EndOffsets(t, light)[light][0].At-s.commitOn(t, light, light, 0) > 225 })

	alone, _ := s.await(t, light, "", "lag/throttled")
	t.Logf("alone, it leads with %s", alone.Findings[0].Rule)
	if stall := lab.Finding(alone, "poll/stalled"); stall != nil && !strings.Contains(stall.Fix[0], "fetch-throttle-time-avg") {
		t.Errorf("a stall has the fix %q", stall.Fix)
	}
	for _, g := range s.kdoctor(t, "", "--group-regex", "^shared-", "--window", "3s").Report(t).Groups {
		wantNone(t, g, "poll/stalled", "partition/stuck")
		f := lab.Finding(g, "lag/throttled")
		if f == nil || !strings.Contains(strings.Join(f.Details, " "), "share the quota") {
			t.Fatalf("%s has the findings %+v", *g.Name, g.Findings)
		}
		if *g.Name == light {
			defer s.waitUntilRead(t, light)
			defer s.run(t, *f, "consumer_byte_rate")
		}
	}
}

func (s *site) limit(t *testing.T, clientID string, bytesPerSecond float64) {
	_, err := s.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new(clientID)}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: bytesPerSecond}},
	}})
	lab.Must(t, err)
}

// testNotAuthorized grants what a consumer's log shows it to be refused, until it reads.
func (s *site) testNotAuthorized(t *testing.T) {
	const name = "refused"
	s.CreateTopic(t, name, 1, nil)
	s.Fill(t, lab.Traffic{Topic: name}, 10)
	s.commitAt(t, name, name, 3)
	viewer := lab.WriteFile(t, filepath.Join(t.TempDir(), "viewer.properties"), login("viewer").String())
	log := filepath.Join(t.TempDir(), "consumer.log")
	consume := fmt.Sprintf("kafka-console-consumer --bootstrap-server %s --consumer.config %s --topic %s --group %[3]s --max-messages 1 2> %s || true", s.ListenerAddr("LOGIN"), viewer, name, log)
	for _, resource := range []string{"--group", "--topic"} {
		s.Version.Paste(t, consume+"; cat "+log)
		g := s.check(t, name, "", "--log", log)
		f := lab.Finding(g, "group/not-authorized")
		if f == nil {
			t.Fatalf("no group/not-authorized in %+v", g)
		}
		s.run(t, *f, resource)
	}
	if read := s.Version.Paste(t, consume); !strings.HasSuffix("\n"+read, "\n3\n") {
		t.Errorf("the consumer printed %q, want the record at 3", read)
	}
}
