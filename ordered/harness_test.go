package ordered_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/kdoctor/kdoctor/ordered"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	group = "order_group"
	topic = "order_topic"
	// patience only ends a test that has failed, so it suits the slowest machine.
	patience = time.Minute
)

type handler = func(context.Context, *kgo.Record) error

type position struct {
	partition int32
	offset    int64
}

type partitionKey struct {
	partition int32
	key       string
}

// world is a cluster with one group, and one ledger across all of the group's
// members. In every test it fails on a commit that passes unfinished work.
type world struct {
	*testing.T
	cluster    *kfake.Cluster
	producer   *kgo.Client
	partitions int

	mu         sync.Mutex
	produced   map[int32][]int64 // The offsets that have to be handled.
	finished   map[position]int
	inHandler  map[partitionKey]int
	highest    map[partitionKey]int64 // One past the highest offset finished.
	repeated   int
	outOfOrder int
	overlaps   int
	commits    []kmsg.OffsetCommitRequestTopicPartition // As the broker received them.
}

func newWorld(t *testing.T, partitions int) *world {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(int32(partitions), topic),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "100"}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	w := &world{
		T: t, cluster: cluster, partitions: partitions,
		produced: map[int32][]int64{}, finished: map[position]int{},
		inHandler: map[partitionKey]int{}, highest: map[partitionKey]int64{},
	}
	w.producer = w.client()
	cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if commit := req.(*kmsg.OffsetCommitRequest); commit.MemberID != "" {
			w.audit(commit)
		}
		return nil, nil, false
	})
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(w.cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(4 << 10), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, opts...)...)
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

func (w *world) audit(req *kmsg.OffsetCommitRequest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range req.Topics {
		for _, commit := range t.Partitions {
			w.commits = append(w.commits, commit)
			if metadata := *commit.Metadata; !strings.HasPrefix(metadata, "ordered/1") || len(metadata) > 4096 {
				w.Errorf("a commit has %d bytes of metadata: %.40q", len(metadata), metadata)
			}
			for _, offset := range w.produced[commit.Partition] {
				if offset < commit.Offset && w.finished[position{commit.Partition, offset}] == 0 {
					w.Errorf("the commit of %d on partition %d passes the unfinished offset %d", commit.Offset, commit.Partition, offset)
					break
				}
			}
		}
	}
}

// produce appends a record for each key to a partition.
func (w *world) produce(partition int32, keys ...string) {
	w.Helper()
	w.produceWith(w.producer, partition, keys)
}

func (w *world) produceWith(producer *kgo.Client, partition int32, keys []string) {
	w.Helper()
	records := make([]*kgo.Record, len(keys))
	for i, key := range keys {
		records[i] = &kgo.Record{Partition: partition, Key: []byte(key), Value: []byte("event")}
	}
	w.must(producer.ProduceSync(w.Context(), records...).FirstErr())
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range records {
		w.produced[partition] = append(w.produced[partition], r.Offset)
	}
}

// fill appends count records, of that many distinct keys in turn, to every partition.
func (w *world) fill(count, distinct int) {
	for partition := range w.partitions {
		w.produce(int32(partition), keys(count, distinct)...)
	}
}

func keys(count, distinct int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i % distinct)
	}
	return names
}

// recorded wraps a handler so that the ledger sees each call.
func (w *world) recorded(handle handler) handler {
	return func(ctx context.Context, r *kgo.Record) error {
		key := partitionKey{r.Partition, string(r.Key)}
		w.mu.Lock()
		if w.inHandler[key]++; w.inHandler[key] > 1 {
			w.overlaps++
		}
		w.mu.Unlock()
		succeeded := false
		defer func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.inHandler[key]--; !succeeded {
				return
			}
			at := position{r.Partition, r.Offset}
			if w.finished[at]++; w.finished[at] > 1 {
				w.repeated++
			} else if r.Offset < w.highest[key] {
				w.outOfOrder++
			}
			w.highest[key] = max(w.highest[key], r.Offset+1)
		}()
		var err error
		if handle != nil {
			err = handle(ctx, r)
		}
		succeeded = err == nil
		return err
	}
}

// member is a running consumer.
type member struct {
	*ordered.Consumer
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// start runs a member. A nil Handler succeeds at once.
func (w *world) start(cfg ordered.Config, opts ...kgo.Opt) *member {
	w.Helper()
	cfg.Group, cfg.Topics, cfg.Handler = group, append(cfg.Topics, topic), w.recorded(cfg.Handler)
	if cfg.DeadLetter != nil {
		deadLetter := cfg.DeadLetter
		cfg.DeadLetter = func(ctx context.Context, r *kgo.Record, cause error) error {
			return w.recorded(func(context.Context, *kgo.Record) error { return deadLetter(ctx, r, cause) })(ctx, r)
		}
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.CommitInterval == 0 {
		cfg.CommitInterval = 20 * time.Millisecond
	}
	if cfg.DrainTimeout == 0 {
		cfg.DrainTimeout = patience
	}
	consumer, err := ordered.New(cfg, append([]kgo.Opt{
		kgo.SeedBrokers(w.cluster.ListenAddrs()...),
		kgo.HeartbeatInterval(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
		kgo.MetadataMinAge(10 * time.Millisecond),
	}, opts...)...)
	w.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{Consumer: consumer, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(m.done)
		m.err = consumer.Run(ctx)
	}()
	w.Cleanup(func() { _ = m.stop() })
	return m
}

func (m *member) stop() error {
	m.cancel()
	<-m.done
	return m.err
}

func (m *member) exited() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

func (m *member) partition(number int32) ordered.PartitionStats {
	for _, p := range m.Stats().Partitions {
		if p.Partition == number {
			return p
		}
	}
	return ordered.PartitionStats{}
}

// observe counts the requests of one kind from now on.
func (w *world) observe(key kmsg.Key) *kfake.FaultHandle {
	return w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Observe: true, Count: -1})
}

func (w *world) await(what string, condition func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) awaitHandled(m *member, count int) {
	w.Helper()
	w.await(fmt.Sprint(count, " handled records"), func() bool { return m.Stats().Handled >= int64(count) })
}

// awaitBalance waits until the members own all partitions, and each has some.
func (w *world) awaitBalance(members ...*member) {
	w.Helper()
	w.await("the group to settle", func() bool {
		owned := 0
		for _, m := range members {
			count := len(m.Stats().Partitions)
			if owned += count; count == 0 {
				return false
			}
		}
		return owned == w.partitions
	})
}

func (w *world) committed(partition int32) kfake.GroupCommit {
	if info := w.cluster.GroupInfo(group); info != nil {
		if commit, ok := info.Commits[topic][partition]; ok {
			return commit
		}
	}
	return kfake.GroupCommit{Offset: -1}
}

func (w *world) awaitCommit(partition int32, offset int64) {
	w.Helper()
	w.await(fmt.Sprintf("a commit of %d on partition %d", offset, partition), func() bool { return w.committed(partition).Offset == offset })
}

// awaitNoLag waits for every commit to reach the log end. The audit of those
// commits shows that nothing was lost.
func (w *world) awaitNoLag() {
	w.Helper()
	for _, p := range w.cluster.PartitionInfos(topic) {
		if p.HighWatermark > 0 {
			w.awaitCommit(p.Partition, p.HighWatermark)
		}
	}
}

// expect waits for lag 0, and fails unless every record was finished, in its
// key's order and with that many repeats. anyRepeats accepts any number.
func (w *world) expect(repeats int) {
	w.Helper()
	w.awaitNoLag()
	w.mu.Lock()
	defer w.mu.Unlock()
	lost := 0
	for partition, offsets := range w.produced {
		for _, offset := range offsets {
			if w.finished[position{partition, offset}] == 0 {
				lost++
			}
		}
	}
	if lost+w.outOfOrder+w.overlaps > 0 || repeats != anyRepeats && w.repeated != repeats {
		w.Errorf("%d lost, %d out of order, %d overlaps, %d repeated (want %d)", lost, w.outOfOrder, w.overlaps, w.repeated, repeats)
	}
}

const anyRepeats = -1

// setCommit stores a commit as an operator's tool would, while the group is empty.
func (w *world) setCommit(partition int32, offset int64, metadata string) {
	w.Helper()
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	req.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic: topic, TopicID: w.cluster.TopicInfo(topic).TopicID,
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1, Metadata: &metadata}},
	}}
	_, err := req.RequestWith(w.Context(), w.producer)
	w.must(err)
	w.awaitCommit(partition, offset)
}

// gate blocks handlers until it is opened, at the latest when the test ends.
type gate struct {
	opened chan struct{}
	open   func()
}

func (w *world) newGate() gate {
	opened := make(chan struct{})
	g := gate{opened, sync.OnceFunc(func() { close(opened) })}
	context.AfterFunc(w.Context(), g.open)
	return g
}

// holding returns a handler in which the records of one key wait for the gate,
// whatever becomes of their context.
func (g gate) holding(key string) handler {
	return func(_ context.Context, r *kgo.Record) error {
		if string(r.Key) == key {
			<-g.opened
		}
		return nil
	}
}

// failing returns a handler that always fails for one key.
func failing(key string) handler {
	return func(_ context.Context, r *kgo.Record) error {
		if string(r.Key) == key {
			return errDown
		}
		return nil
	}
}

var errDown = errors.New("the database is down")

func backoff(wait time.Duration) func(int) time.Duration {
	return func(int) time.Duration { return wait }
}
