package kinds

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/snapshot"
)

var ok = snapshot.Access{Status: snapshot.StatusOK}

func needs(right string) snapshot.Access {
	return snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs " + right}
}

func (s *site) commitAt(t *testing.T, group, topic string, offsets ...int64) {
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	s.Commit(t, group, all)
}

// consume runs a member that reads committed records as fast as it gets them.
func (s *site) consume(t *testing.T, group, topic string) {
	client := s.NewClient(t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ClientID(group+"-1"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.AutoCommitInterval(time.Second), kgo.GreedyAutoCommit())
	go func() {
		for t.Context().Err() == nil {
			client.PollFetches(t.Context())
		}
	}()
}

// transact writes that many records to partition 0 in a transaction, which it leaves open.
func transact(t *testing.T, producer *kgo.Client, topic string, records int) {
	lab.Must(t, producer.BeginTransaction())
	for range records {
		lab.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("x")}).FirstErr())
	}
}

func (s *site) transactional(t *testing.T, id string) *kgo.Client {
	return s.NewClient(t, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

// offsetCommitV4 is a TxnOffsetCommit request in the last version that needs no more than AddOffsetsToTxn.
type offsetCommitV4 struct{ *kmsg.TxnOffsetCommitRequest }

func (offsetCommitV4) MaxVersion() int16 { return 4 }

func (s *site) testPendingCommits(t *testing.T) {
	const group, topic, id = "pending-offsets", "payments", "payments-tx-0"
	s.CreateTopic(t, topic, 2, nil)
	s.CreateTopic(t, "receipts", 1, nil)
	s.Produce(t, lab.Traffic{Topic: topic, PerSecond: 10})
	s.commitAt(t, group, topic, 0) // partition 1 has no commit but the pending one

	producer := s.transactional(t, id)
	transact(t, producer, "receipts", 3)
	producerID, epoch, err := producer.ProducerID(t.Context())
	lab.Must(t, err)
	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producerID, ProducerEpoch: epoch, Group: group}
	added, err := add.RequestWith(t.Context(), producer)
	lab.Must(t, err)
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.ProducerID, commit.ProducerEpoch, commit.Group = id, producerID, epoch, group
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: 0, Offset: 1}, {Partition: 1, Offset: 1}}}}
	committed, err := producer.Broker(1).Request(t.Context(), offsetCommitV4{commit})
	lab.Must(t, err)
	equal(t, "error codes", []int16{added.ErrorCode, committed.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode}, []int16{0, 0})
	s.consume(t, group, topic)

	held := func(_ *snapshot.Snapshot, g *snapshot.Group) bool { return len(names(g.Pending.Partitions)) == 2 }
	for _, skipHistory := range []bool{false, true} {
		snap, g := until(t, collector(t, s.NewClient(t), group, collect.Options{SkipHistory: skipHistory}), "pending commits", held)
		if len(g.Pending.Transactions) != 1 || g.Pending.Transactions[0].Started == 0 {
			t.Fatalf("pending is %+v, and the list of transactions %+v", g.Pending, snap.Cluster.Transactions)
		}
		got := g.Pending.Transactions[0]
		equal(t, "transaction", got, snapshot.Transaction{Producer: producerID, ID: id, Timeout: 10 * time.Minute, Started: got.Started})
		equal(t, "certain", g.Pending.Certain, !skipHistory)
	}
	snap, _ := until(t, collector(t, s.viewer(t), group, collect.Options{}), "pending commits", held)
	equal(t, "transactional ids", snap.Cluster.Transactions, needs("Describe on the transactional id"))

	// The same transaction holds the stable offset of the topic that it writes to.
	s.commitAt(t, "behind-transaction", "receipts", 0)
	snap, _ = until(t, s.follow(t, "behind-transaction"), "producers", func(snap *snapshot.Snapshot, _ *snapshot.Group) bool {
		return snap.Topics[0].Partitions[0].Producers != nil
	})
	equal(t, "the open transaction", snap.Topics[0].Partitions[0].Producers.Latest[0].Open.ID, id)
	s.saveAll(t, group, "behind-transaction")
}

func (s *site) testAbortedTail(t *testing.T) {
	const group, topic = "aborted-tail", "ledger"
	s.CreateTopic(t, topic, 2, nil)
	producer := s.transactional(t, "ledger-tx")
	transact(t, producer, topic, 5)
	lab.Must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	transact(t, producer, topic, 3)
	lab.Must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	s.Fill(t, lab.Traffic{Topic: topic, Weights: []float64{0, 1}}, 10)
	lab.WaitFor(t, "the markers", func() bool { return s.EndOffsets(t, topic)[topic][0].At == 10 })
	s.commitAt(t, group, topic, 5, 5)
	// Its member has read partition 0, and is stuck on partition 1.
	s.NewClient(t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ClientID(group+"-1"), kgo.DisableAutoCommit())

	counted := func(snap *snapshot.Snapshot, _ *snapshot.Group) bool {
		partitions := snap.Topics[0].Partitions
		return len(partitions[0].Remainders) > 0 && len(partitions[1].Remainders) > 0
	}
	snap, _ := until(t, collector(t, s.NewClient(t), group, collect.Options{CountRemaining: true}), "the counts", counted)
	for i, want := range []snapshot.Remainder{{Records: 0, Aborted: 3}, {Records: 5}} {
		p := snap.Topics[0].Partitions[i]
		want.Access, want.At, want.From, want.To = ok, p.Remainders[0].At, 5, 10
		equal(t, "remainder", p.Remainders[0], want)
		equal(t, "producers, and the transactional ones", []int{p.Producers.Count, p.Producers.Transactional}, []int{1, 1 - i})
		if age := snap.Taken.Sub(p.Producers.Latest[0].LastWrite); age < 5*time.Second || age > 5*time.Minute {
			t.Errorf("the last write was %s ago", age)
		}
	}
	snap, _ = until(t, collector(t, s.viewer(t), group, collect.Options{CountRemaining: true}), "the refusals", counted)
	p := snap.Topics[0].Partitions[0]
	equal(t, "access", []snapshot.Access{p.Producers.Access, p.Remainders[0].Access}, []snapshot.Access{needs("Read on topic ledger"), needs("Read on topic ledger")})
	s.save(t, group)
}

func (s *site) limit(t *testing.T, clientID string, bytesPerSecond float64) {
	altered, err := s.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &clientID}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: bytesPerSecond}},
	}})
	lab.Must(t, err)
	lab.Must(t, altered[0].Err)
}

func (s *site) testQuotaAndSize(t *testing.T) {
	const group, topic = "throttled", "images"
	const rate, segment, retained = 10_000, 1 << 20, 8 << 20
	s.limit(t, group+"-1", rate)
	s.limit(t, "slow-doctor", 10)
	s.CreateTopic(t, topic, 1, lab.Properties{"segment.bytes": "1048576", "retention.bytes": "8388608", "segment.ms": "3600000"})
	traffic := lab.Traffic{Topic: topic, PerSecond: 20, Edit: func(_ int, r *kgo.Record) { r.Value = bytes.Repeat([]byte("x"), 1000) }}
	stop := s.Produce(t, traffic)
	s.consume(t, group, topic)

	sized := func(snap *snapshot.Snapshot, g *snapshot.Group) bool {
		return len(g.Commits) > 0 && snap.Topics[0].Partitions[0].Size != nil
	}
	until(t, s.follow(t, group), "the group to fall behind", sized)
	s.save(t, group)
	stop()

	snap, _ := until(t, s.follow(t, group), "the size", sized)
	equal(t, "quotas", snap.Cluster.Quotas, snapshot.Quotas{Access: ok, Fetch: []snapshot.Quota{{ClientID: &snapshot.QuotaName{Name: group + "-1"}, BytesPerSecond: rate}}})
	equal(t, "settings", snap.Topics[0].Settings, snapshot.TopicSettings{
		Access: ok, Deletes: true, Retention: 7 * 24 * time.Hour, RetentionBytes: retained, SegmentBytes: segment, SegmentAge: time.Hour, MinInSync: 1,
	})
	equal(t, "retention check", snap.Cluster.Settings.RetentionCheck, 5*time.Minute)
	files, err := filepath.Glob(filepath.Join(s.Brokers[0].DataDir, topic+"-0", "*.log"))
	lab.Must(t, err)
	var onDisk int64
	for _, file := range files {
		info, err := os.Stat(file)
		lab.Must(t, err)
		onDisk += info.Size()
	}
	equal(t, "bytes", snap.Topics[0].Partitions[0].Size.Bytes, onDisk)

	snap, _ = until(t, collector(t, s.viewer(t), group, collect.Options{}), "the refusals", sized)
	equal(t, "quotas", snap.Cluster.Quotas.Access, needs("DescribeConfigs on the cluster"))
	equal(t, "size", snap.Topics[0].Partitions[0].Size.Access, needs("Describe on the cluster"))

	slow := collector(t, s.NewClient(t, kgo.ClientID("slow-doctor")), group, collect.Options{})
	_, g := until(t, slow, "history to be throttled", func(_ *snapshot.Snapshot, g *snapshot.Group) bool { return !g.History.Access.OK() })
	if !strings.Contains(g.History.Access.Reason, "a fetch quota holds kdoctor back") || !g.Fetched.OK() {
		t.Errorf("under a quota, history is %+v and commits are %+v", g.History.Access, g.Fetched)
	}
}

func (s *site) testRemovedCommits(t *testing.T) {
	const group, topic = "offsets-deleted", "events"
	s.CreateTopic(t, topic, 1, nil)
	s.Fill(t, lab.Traffic{Topic: topic}, 100)
	s.commitAt(t, group, topic, 100)
	_, err := s.Admin.DeleteGroup(t.Context(), group)
	lab.Must(t, err)
	s.commitAt(t, group, topic, 7)

	past := sample(t, s.follow(t, group)).Groups[0].History
	if len(past.Removed) != 1 || len(past.Commits) != 1 {
		t.Fatalf("history is %+v", past)
	}
	equal(t, "the deleted and the new commit", []int64{past.Removed[0].Offsets.Last().Offset, past.Commits[0].Offsets.Last().Offset}, []int64{100, 7})
}
