package loss

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
)

func (s *site) waitUntilRead(t *testing.T, name string) {
	end := s.EndOffsets(t, name)[name][0].At
	lab.WaitFor(t, "the backlog to be read", func() bool { return s.commitOn(t, name, name, 0) >= end })
}

func (s *site) testThrottled(t *testing.T) {
	const name = "throttled"
	s.CreateTopic(t, name, 1, nil)
	s.limit(t, name, 10_000)
	s.Produce(t, lab.Traffic{Topic: name, PerSecond: 20, Edit: kilobyte})
	s.consume(t, name, name, 0)
	lab.WaitFor(t, "a backlog of 35 s", func() bool { return s.EndOffsets(t, name)[name][0].At-s.commitOn(t, name, name, 0) > 700 })
	wantNote(t, s.check(t, name, "viewer"), "A fetch quota could not be ruled out: needs DescribeConfigs on the cluster.")
	wantNote(t, s.check(t, name, "auditor"), "A fetch quota could not be ruled out: needs Describe on the cluster.")
	g, f := s.await(t, name, "", "lag/throttled")
	wantNone(t, g, "poll/stalled", "partition/stuck")
	s.run(t, f, "consumer_byte_rate")
	lab.WaitUpTo(t, time.Minute, "the group to catch up", func() bool { return s.EndOffsets(t, name)[name][0].At-s.commitOn(t, name, name, 0) < 100 })
}

// transact writes three records in a transaction, which it leaves open. Its producer speaks as
// a 2.7 client, which adds offsets to a transaction with a request of its own.
func (s *site) transact(t *testing.T, id, topic string) *kgo.Client {
	producer := s.NewClient(t, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.MaxVersions(kversion.V2_7_0()))
	lab.Must(t, producer.BeginTransaction())
	for range 3 {
		lab.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("x")}).FirstErr())
	}
	return producer
}

// restartProducer follows the fix for brokers that kafka-transactions cannot work with.
func (s *site) restartProducer(t *testing.T, f report.Finding, id, group string) {
	if len(f.Commands) > 0 || !strings.Contains(f.Fix[0], "same transactional.id") {
		t.Errorf("the fix is %q", f.Fix)
	}
	_, _, err := s.NewClient(t, kgo.TransactionalID(id)).ProducerID(t.Context())
	lab.Must(t, err)
	s.waitUntilRead(t, group)
}

func (s *site) testPending(t *testing.T) {
	const name, output, id = "pending", "pending-output", "payments-0"
	s.CreateTopic(t, name, 1, nil)
	s.CreateTopic(t, output, 1, nil)
	s.Produce(t, lab.Traffic{Topic: name, PerSecond: 10})
	s.readAndStop(t, name, name, 10)
	producer := s.transact(t, id, output)
	producerID, epoch, err := producer.ProducerID(t.Context())
	lab.Must(t, err)
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producerID, ProducerEpoch: epoch, Group: name}).RequestWith(t.Context(), producer)
	lab.Must(t, err)
	lab.Must(t, kerr.ErrorForCode(added.ErrorCode))
	_, err = (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: producerID, ProducerEpoch: epoch, Group: name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 11, LeaderEpoch: -1}}}},
	}).RequestWith(t.Context(), producer)
	lab.Must(t, err)
	s.consume(t, name, name, 0)

	g, f := s.await(t, name, "viewer", "lag/open-transaction", "--window", "10s")
	if *oldest {
		s.restartProducer(t, f, id, name)
		return
	}
	wantNote(t, g, "The open transaction could not be named: needs Describe on the transactional id.")
	if listed := s.run(t, f, "list"); !strings.Contains(listed, id) {
		t.Errorf("%s is not in %s", id, listed)
	}
	g, f = s.await(t, name, "", "lag/open-transaction")
	wantNone(t, g, "poll/stalled", "partition/stuck")
	s.run(t, f, "--transactionalId "+id)
	s.waitUntilRead(t, name)
}

func (s *site) testStableOffset(t *testing.T) {
	const name = "stable-offset"
	s.CreateTopic(t, name, 1, nil)
	s.Produce(t, lab.Traffic{Topic: name, PerSecond: 10})
	s.consume(t, name, name, 0)
	s.waitUntilRead(t, name)
	lab.WaitFor(t, "a commit", func() bool { return s.commitOn(t, name, name, 0) > 0 })
	s.transact(t, "receipts-0", name)
	if *oldest {
		_, f := s.await(t, name, "", "lag/open-transaction", "--window", "5s")
		s.restartProducer(t, f, "receipts-0", name)
		return
	}
	if _, f := s.await(t, name, "", "lag/open-transaction", "--window", "5s"); !strings.Contains(strings.Join(f.Details, " "), "receipts-0") {
		t.Error("the transactional id is not named")
	}
	g, f := s.await(t, name, "viewer", "lag/open-transaction", "--window", "5s")
	wantNote(t, g, "The transactional producers of stable-offset-0 are not known: needs Read on topic stable-offset.")
	if described := s.run(t, f, "describe-producers"); !strings.Contains(described, "CurrentTransactionStartOffset") {
		t.Errorf("no producers in %s", described)
	}
	s.run(t, f, "--start-offset")
	s.waitUntilRead(t, name)
}

// testAborted has a member that commits after each record that it is given, and so never past the markers.
func (s *site) testAborted(t *testing.T) {
	const name = "aborted"
	s.CreateTopic(t, name, 1, nil)
	s.consume(t, name, name, 0)
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryCommit, kgo.TryCommit, kgo.TryAbort} {
		lab.Must(t, s.transact(t, "ledger-0", name).EndTransaction(t.Context(), end))
		time.Sleep(2 * time.Second)
	}
	time.Sleep(12 * time.Second) // until then more may be on its way
	g, f := s.await(t, name, "", "poll/stalled", "--window", "5s")
	if counted := s.check(t, name, "", "--count-unread"); g.Verdict != report.Inconclusive || counted.Verdict != report.Pass {
		t.Errorf("%s, and %s with --count-unread; want inconclusive and pass", g.Verdict, counted.Verdict)
	}
	if records := s.run(t, f, "kafka-console-consumer"); strings.Contains("\n"+records, "\nx\n") {
		t.Errorf("a consumer was given %q", records)
	}
}
