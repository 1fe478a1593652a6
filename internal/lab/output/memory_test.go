package output

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/internal/lab"
)

var (
	soak    = flag.Duration("soak", 0, "how long TestWatchMemory watches, in kdoctor's default time; 0 skips it")
	speedUp = flag.Int("speed-up", 1, "how many times faster that time runs")
)

const (
	fleetGroups, fleetPartitions = 1000, 4
	offsetsPartitions            = 50
	commitEvery                  = 5 * time.Second
	// The --window and --since that the figures in docs/figures.md are for.
	window, since = 5 * time.Minute, time.Hour
)

// A fleet is a thousand groups of one member each on kfake, played by a single
// client. It writes their history itself, in bulk and for the past too, which
// package embedded cannot.
type fleet struct {
	cluster *kfake.Cluster
	client  *kgo.Client
	topicID [16]byte
	members []string
	offset  int64
}

func scaled(d time.Duration) time.Duration { return d / time.Duration(*speedUp) }

func groupName(i int) string { return fmt.Sprint("service-", i) }

func historyRecord(group string, key, value []byte, at time.Time) *kgo.Record {
	return &kgo.Record{Topic: history.Topic, Partition: int32(history.PartitionOf(group, offsetsPartitions)), Key: key, Value: value, Timestamp: at}
}

// startFleet starts the cluster and forms the groups, with the hour of history that a running cluster has.
func startFleet(t *testing.T) *fleet {
	lab.Binary(t) // Built later, it would leave a gap in the commits.
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(fleetPartitions, "orders"), kfake.GroupMaxSessionTimeout(time.Hour))
	lab.Must(t, err)
	t.Cleanup(cluster.Close)
	lab.Must(t, cluster.CreateTopic(history.Topic, offsetsPartitions, map[string]string{"kfake.is_internal": "true"}))
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.DisableIdempotentWrite())
	lab.Must(t, err)
	t.Cleanup(client.Close)
	f := &fleet{cluster: cluster, client: client, topicID: cluster.TopicInfo("orders").TopicID}

	born := time.Now().Add(-scaled(since))
	var generations []*kgo.Record
	for i := range fleetGroups {
		generations = append(generations, f.join(t, groupName(i), born))
	}
	lab.Must(t, client.ProduceSync(t.Context(), generations...).FirstErr())
	for at, now := born, time.Now(); at.Before(now); at = at.Add(scaled(commitEvery)) {
		f.advance(t, at)
	}
	f.step(t)
	return f
}

// onSample calls a function as each sample of a watch of all groups begins.
func (f *fleet) onSample(began func()) {
	f.cluster.ControlKey(int16(kmsg.ListGroups), func(kmsg.Request) (kmsg.Response, error, bool) {
		f.cluster.KeepControl()
		began()
		return nil, nil, false
	})
}

// join forms a group and returns its record for the history.
func (f *fleet) join(t *testing.T, group string, at time.Time) *kgo.Record {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1, 2, 3}}}}
	m := kmsg.GroupMetadataValueMember{
		InstanceID: new("only"), ClientID: "kgo", ClientHost: "/127.0.0.1", SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 300_000,
		Subscription: subscription.AppendTo(nil), Assignment: assignment.AppendTo(nil),
	}
	join := kmsg.JoinGroupRequest{
		Group: group, ProtocolType: "consumer", InstanceID: m.InstanceID, SessionTimeoutMillis: m.SessionTimeoutMillis, RebalanceTimeoutMillis: m.RebalanceTimeoutMillis,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "cooperative-sticky", Metadata: m.Subscription}},
	}
	joined, err := join.RequestWith(t.Context(), f.coordinator())
	lab.Must(t, err)
	m.MemberID, f.members = joined.MemberID, append(f.members, joined.MemberID)
	sync := kmsg.SyncGroupRequest{
		Group: group, Generation: joined.Generation, MemberID: m.MemberID, InstanceID: m.InstanceID,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.MemberID, MemberAssignment: m.Assignment}},
	}
	_, err = sync.RequestWith(t.Context(), f.coordinator())
	lab.Must(t, err)

	key := kmsg.GroupMetadataKey{Version: 2, Group: group}
	value := kmsg.GroupMetadataValue{
		Version: 3, ProtocolType: "consumer", Generation: 1, Protocol: joined.Protocol, Leader: &m.MemberID,
		CurrentStateTimestamp: at.UnixMilli(), Members: []kmsg.GroupMetadataValueMember{m},
	}
	return historyRecord(group, key.AppendTo(nil), value.AppendTo(nil), at)
}

// coordinator is the only broker, which saves looking it up for each group.
func (f *fleet) coordinator() *kgo.Broker { return f.client.SeedBrokers()[0] }

// advance writes a record to each partition, and every group's commit of it to the history.
func (f *fleet) advance(t *testing.T, at time.Time) {
	f.offset++
	var records []*kgo.Record
	value := kmsg.OffsetCommitValue{Version: 3, Offset: f.offset, LeaderEpoch: -1, CommitTimestamp: at.UnixMilli()}
	for p := range int32(fleetPartitions) {
		records = append(records, &kgo.Record{Topic: "orders", Partition: p, Timestamp: at})
		for i := range fleetGroups {
			key := kmsg.OffsetCommitKey{Version: 1, Group: groupName(i), Topic: "orders", Partition: p}
			records = append(records, historyRecord(key.Group, key.AppendTo(nil), value.AppendTo(nil), at))
		}
	}
	lab.Must(t, f.client.ProduceSync(t.Context(), records...).FirstErr())
}

// step has every group consume and commit. One short-lived group comes and another goes.
func (f *fleet) step(t *testing.T) {
	f.advance(t, time.Now())
	topic := kmsg.OffsetCommitRequestTopic{Topic: "orders", TopicID: f.topicID}
	for p := range int32(fleetPartitions) {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: f.offset, LeaderEpoch: -1})
	}
	commit := func(group, member string, generation int32) {
		request := kmsg.OffsetCommitRequest{Group: group, MemberID: member, Generation: generation, Topics: []kmsg.OffsetCommitRequestTopic{topic}}
		response, err := request.RequestWith(t.Context(), f.coordinator())
		if lab.Must(t, err); response.Topics[0].Partitions[0].ErrorCode != 0 {
			t.Fatalf("%s: %+v", group, response)
		}
	}
	for i, member := range f.members {
		commit(groupName(i), member, 1)
		if f.offset%100 == 0 {
			heartbeat := kmsg.HeartbeatRequest{Group: groupName(i), MemberID: member, Generation: 1}
			_, err := heartbeat.RequestWith(t.Context(), f.coordinator())
			lab.Must(t, err)
		}
	}
	commit(fmt.Sprint("job-", f.offset), "", -1)
	_, err := kadm.NewClient(f.client).DeleteGroups(t.Context(), fmt.Sprint("job-", f.offset-5))
	lab.Must(t, err)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Once the window of samples is full, memory has to stay level.
func TestWatchMemory(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak a duration, such as 65m")
	}
	f := startFleet(t)
	var samples atomic.Int64
	f.onSample(func() { samples.Add(1) })
	w := startWatch(t, f.cluster.ListenAddrs()[0], "--all", "--interval", scaled(5*time.Second).String(),
		"--window", scaled(window).String(), "--since", scaled(since).String(), "--hold", scaled(time.Minute).String())

	// A scrape of this many series takes a while, so there are only so many.
	const readings = 60
	var level []float64
	began, ticker := time.Now(), time.NewTicker(scaled(commitEvery))
	defer ticker.Stop()
	for watched, next := time.Duration(0), time.Duration(0); watched < *soak; {
		<-ticker.C
		f.step(t)
		if watched = time.Since(began) * time.Duration(*speedUp); watched < next {
			continue
		}
		next += *soak / readings
		metrics := w.metrics()
		resident := valueOf(t, metrics, "process_resident_memory_bytes") / 1e6
		if watched >= min(window, *soak/2) {
			level = append(level, resident)
		}
		if groups := strings.Count(metrics, "\nkdoctor_group_members{"); groups < fleetGroups || groups > fleetGroups+10 {
			t.Errorf("%d groups have series", groups)
		}
		t.Logf("%8s, %4d samples: %4.0f MB resident, %4.0f MB heap goal, %.0f goroutines, %.1f s of CPU", watched.Round(time.Second), samples.Load(), resident,
			valueOf(t, metrics, "go_memstats_next_gc_bytes")/1e6, valueOf(t, metrics, "go_goroutines"), valueOf(t, metrics, "process_cpu_seconds_total"))
	}

	first, last := median(level[:len(level)/3]), median(level[len(level)*2/3:])
	t.Logf("with the window full: %.0f MB in the first third, %.0f MB in the last, %.0f MB at most", first, last, slices.Max(level))
	if last > first*1.1 {
		t.Error("memory grew by more than a tenth")
	}
}
