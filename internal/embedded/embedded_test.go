package embedded_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/kdoctor/kdoctor/internal/embedded"
)

const (
	group = "order_group"
	topic = "order_topic"
	// groupPartition is where Kafka keeps order_group, of 50 partitions.
	groupPartition = 26
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	*testing.T
	ctx     context.Context
	cluster *embedded.Cluster
}

func start(t *testing.T) fixture {
	t.Parallel()
	cluster, err := embedded.Start(kfake.SeedTopics(2, topic))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return fixture{t, ctx, cluster}
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, f.cluster.Seeds())...)
	f.must(err)
	f.Cleanup(client.Close)
	return client
}

// join returns once the member has been given partitions.
func (f fixture) join(options ...kgo.Opt) *kgo.Client {
	assigned, done := context.WithCancel(f.ctx)
	client := f.client(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ClientID("orders-1"),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if len(partitions) > 0 {
				done()
			}
		}))...)
	<-assigned.Done()
	f.must(f.ctx.Err())
	return client
}

// journal returns all that is in the group's partition now.
func (f fixture) journal() (records []*kgo.Record) {
	end := f.cluster.PartitionInfo("__consumer_offsets", groupPartition).HighWatermark
	reader := f.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{
		"__consumer_offsets": {groupPartition: kgo.NewOffset().AtStart()},
	}))
	for int64(len(records)) < end {
		fetches := reader.PollFetches(f.ctx)
		f.must(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// told puts each record of the journal into words.
func (f fixture) told() (lines []string) {
	for _, record := range f.journal() {
		switch kind := binary.BigEndian.Uint16(record.Key); {
		case record.Value == nil:
			lines = append(lines, fmt.Sprint("tombstone ", kind))
		case kind == 1:
			var key kmsg.OffsetCommitKey
			var value kmsg.OffsetCommitValue
			f.must(key.ReadFrom(record.Key))
			f.must(value.ReadFrom(record.Value))
			lines = append(lines, fmt.Sprintf("commit %s %d at %d", key.Topic, key.Partition, value.Offset))
		case kind == 2:
			var value kmsg.GroupMetadataValue
			f.must(value.ReadFrom(record.Value))
			line := fmt.Sprint("generation ", value.Generation)
			for _, m := range value.Members {
				var assignment kmsg.ConsumerMemberAssignment
				f.must(assignment.ReadFrom(m.Assignment))
				line += fmt.Sprintf(" %s %s%s %d/%d %v", *value.Protocol, m.ClientID, m.ClientHost,
					m.SessionTimeoutMillis, m.RebalanceTimeoutMillis, assignment.Topics[0].Partitions)
			}
			lines = append(lines, line)
		default:
			lines = append(lines, fmt.Sprint("record ", kind))
		}
	}
	return lines
}

func (f fixture) wantJournal(want ...string) {
	f.Helper()
	if diff := cmp.Diff(want, f.told()); diff != "" {
		f.Errorf("journal (-want +got):\n%s", diff)
	}
}

func TestJournalsAClassicGroup(t *testing.T) {
	f := start(t)
	admin := kadm.NewClient(f.client())
	member := f.join(kgo.Balancers(kgo.RangeBalancer()), kgo.SessionTimeout(30*time.Second), kgo.RebalanceTimeout(time.Minute))
	f.must(member.CommitRecords(f.ctx, &kgo.Record{Topic: topic, Partition: 1, Offset: 6}))

	// A commit from outside a live group is refused, and so must leave no record.
	var stranger kadm.Offsets
	stranger.AddOffset(topic, 0, 99, -1)
	if admin.CommitAllOffsets(f.ctx, group, stranger) == nil {
		t.Fatal("a stranger's commit was accepted")
	}
	member.Close()
	f.wantJournal("generation 1 range orders-1/127.0.0.1 30000/60000 [0 1]", "commit order_topic 1 at 7", "generation 2")
}

func TestAReplacedStaticMemberRepeatsTheGeneration(t *testing.T) {
	f := start(t)
	f.join(kgo.Balancers(kgo.RangeBalancer()), kgo.InstanceID("a")).Close()
	f.join(kgo.Balancers(kgo.RangeBalancer()), kgo.InstanceID("a"), kgo.SessionTimeout(time.Minute))
	f.wantJournal("generation 1 range orders-1/127.0.0.1 45000/60000 [0 1]", "generation 1 range orders-1/127.0.0.1 60000/60000 [0 1]")
}

func TestJournalsAKIP848Group(t *testing.T) {
	f := start(t)
	f.join(kgo.ServerSideBalancer()).Close()
	f.wantJournal("record 5", "record 3", "record 8", "tombstone 8", "tombstone 5", "record 3")
}

func TestDescribesAKIP848GroupAsKafkaDoes(t *testing.T) {
	f := start(t)
	f.join(kgo.ServerSideBalancer())
	admin := kadm.NewClient(f.client())

	classic, err := admin.DescribeGroups(f.ctx, group)
	f.must(err)
	if classic[group].State != "Dead" {
		t.Errorf("the classic call says %q, want Dead", classic[group].State)
	}
	listed, err := admin.ListGroups(f.ctx)
	f.must(err)
	if listed[group].ProtocolType != "consumer" {
		t.Errorf("listed with protocol type %q, want consumer", listed[group].ProtocolType)
	}
	described, err := admin.DescribeConsumerGroups(f.ctx, group)
	f.must(err)
	if m := described[group].Members[0]; m.ClientHost != "/127.0.0.1" || len(m.Assignment[topic]) != 2 {
		t.Errorf("the member is on %q and holds %v", m.ClientHost, m.Assignment)
	}
}

func TestAnUnknownGroupHasNoCommits(t *testing.T) {
	f := start(t)
	fetched := kadm.NewClient(f.client()).FetchManyOffsets(f.ctx, "nobody")["nobody"]
	if fetched.Err != nil || len(fetched.Fetched) != 0 {
		t.Errorf("got %+v, want nothing and no error", fetched)
	}
}

func TestSurvivesAClientThatIsNotKafkas(t *testing.T) {
	f := start(t)
	conn, err := net.Dial("tcp", f.cluster.Address())
	f.must(err)
	defer conn.Close()
	_, err = conn.Write([]byte("\x00\x00\x00\x05hello"))
	f.must(err)
	_, _ = io.Copy(io.Discard, conn) // until the cluster hangs up
	f.must(f.client().Ping(f.ctx))
}
