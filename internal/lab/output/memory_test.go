package output

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/internal/lab"
)

var (
	soak    = flag.Duration("soak", 0, "how long TestWatchMemory watches, in kdoctor's default time; 0 skips it")
	speedUp = flag.Int("speed-up", 1, "how many times faster that time runs")
	since   = flag.Duration("since", time.Hour, "its --since")
)

const (
	fleetGroups, fleetPartitions = 1000, 4
	commitEvery                  = 5 * time.Second
)

// A fleet is a thousand groups of one member each, played by a single client.
type fleet struct {
	client  *kgo.Client
	members []string
	round   int64
}

func groupName(i int) string { return fmt.Sprint("service-", i) }

func startFleet(t *testing.T, cluster *embedded.Cluster) *fleet {
	client, err := kgo.NewClient(cluster.Seeds(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	lab.Must(t, err)
	t.Cleanup(client.Close)
	f := &fleet{client: client}
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1, 2, 3}}}}
	for i := range fleetGroups {
		join := kmsg.NewPtrJoinGroupRequest()
		join.Group, join.ProtocolType, join.InstanceID = groupName(i), "consumer", new("only")
		join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = 1_800_000, 300_000
		join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "cooperative-sticky", Metadata: subscription.AppendTo(nil)}}
		joined, err := join.RequestWith(t.Context(), client)
		lab.Must(t, err)
		sync := kmsg.NewPtrSyncGroupRequest()
		sync.Group, sync.Generation, sync.MemberID, sync.InstanceID = join.Group, joined.Generation, joined.MemberID, join.InstanceID
		sync.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}}
		_, err = sync.RequestWith(t.Context(), client)
		lab.Must(t, err)
		f.members = append(f.members, joined.MemberID)
	}
	return f
}

// step writes a record to each partition and has every group commit it. One
// short-lived group comes and another goes.
func (f *fleet) step(t *testing.T, topicID [16]byte) {
	f.round++
	topic := kmsg.OffsetCommitRequestTopic{Topic: "orders", TopicID: topicID}
	for p := range int32(fleetPartitions) {
		lab.Must(t, f.client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Partition: p}).FirstErr())
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: f.round, LeaderEpoch: -1})
	}
	commit := func(group, member string, generation int32) {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group, request.MemberID, request.Generation, request.Topics = group, member, generation, []kmsg.OffsetCommitRequestTopic{topic}
		response, err := request.RequestWith(t.Context(), f.client)
		if lab.Must(t, err); response.Topics[0].Partitions[0].ErrorCode != 0 {
			t.Fatalf("%s: %+v", group, response)
		}
	}
	for i, member := range f.members {
		commit(groupName(i), member, 1)
		if f.round%20 == 0 {
			heartbeat := kmsg.HeartbeatRequest{Group: groupName(i), MemberID: member, Generation: 1}
			_, err := heartbeat.RequestWith(t.Context(), f.client)
			lab.Must(t, err)
		}
	}
	commit(fmt.Sprint("job-", f.round), "", -1)
	_, err := kadm.NewClient(f.client).DeleteGroups(t.Context(), fmt.Sprint("job-", f.round-5))
	lab.Must(t, err)
}

// The cluster starts with no history, so memory rises until --since is full.
// From then on it has to stay level.
func TestWatchMemory(t *testing.T) {
	if *soak <= *since {
		t.Skip("give -soak a duration longer than -since")
	}
	scaled := func(d time.Duration) time.Duration { return d / time.Duration(*speedUp) }
	cluster, err := embedded.Start(kfake.SeedTopics(fleetPartitions, "orders"), kfake.GroupMaxSessionTimeout(time.Hour))
	lab.Must(t, err)
	defer cluster.Close()
	f, topicID := startFleet(t, cluster), cluster.TopicInfo("orders").TopicID
	f.step(t, topicID)
	w := startWatch(t, cluster.Address(), "--all", "--interval", scaled(5*time.Second).String(),
		"--window", scaled(5*time.Minute).String(), "--since", scaled(*since).String(), "--hold", scaled(time.Minute).String())

	var resident []float64
	const readings = 120
	began, ticker := time.Now(), time.NewTicker(scaled(commitEvery))
	defer ticker.Stop()
	for len(resident) < readings {
		<-ticker.C
		f.step(t, topicID)
		if time.Since(began) < scaled(*soak)*time.Duration(len(resident)+1)/readings {
			continue
		}
		metrics := w.metrics()
		resident = append(resident, valueOf(t, metrics, "process_resident_memory_bytes")/1e6)
		groups := strings.Count(metrics, "\nkdoctor_group_members{")
		if groups < fleetGroups || groups > fleetGroups+10 {
			t.Errorf("%d groups have series", groups)
		}
		if len(resident)%5 == 0 {
			t.Logf("%8s: %4.0f MB resident, %4.0f MB heap goal, %.0f goroutines, %.0f s of CPU", *soak*time.Duration(len(resident))/readings, resident[len(resident)-1],
				valueOf(t, metrics, "go_memstats_next_gc_bytes")/1e6, valueOf(t, metrics, "go_goroutines"), valueOf(t, metrics, "process_cpu_seconds_total"))
		}
	}

	level := resident[*since*readings / *soak:]
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	first, last := median(level[:len(level)/3]), median(level[len(level)*2/3:])
	t.Logf("with history full: %.0f MB in the first third, %.0f MB in the last, %.0f MB at most", first, last, slices.Max(level))
	if last > first*1.1 {
		t.Error("memory grew by more than a tenth")
	}
}
