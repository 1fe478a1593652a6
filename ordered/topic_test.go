package ordered_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdoctor/kdoctor/ordered"
)

// deleteRecords empties partition 0, as retention would. Only the offsets below
// fetched still have to be handled.
func (w *world) deleteRecords(fetched int64) {
	w.mu.Lock()
	w.produced[0] = slices.DeleteFunc(w.produced[0], func(offset int64) bool { return offset >= fetched })
	w.mu.Unlock()
	w.must(w.cluster.DeleteRecords(topic, 0, w.cluster.PartitionInfos(topic)[0].HighWatermark))
}

// awaitLooks waits until the member has looked at its topics a few times.
func (w *world) awaitLooks() {
	looks := w.observe(kmsg.Metadata)
	w.await("a few looks at the topic", func() bool { return looks.Hits() >= 3 })
}

func TestTheCommitAdvancesWhenEveryPendingRecordWasDeleted(t *testing.T) {
	w := newWorld(t, 1)
	w.savedProgress()
	w.deleteRecords(1)
	var log logged
	w.start(ordered.Config{Logger: log.logger()})
	w.awaitCommit(0, 5)
	w.await("the warning", log.says("deleted before"))
	w.fill(5, 5)
	w.expect(0)
}

func TestTheCommitAdvancesWhenThePartitionIsEmptiedDuringAPause(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, slices.Repeat([]string{"slow"}, 3*recordsPerBatch)...)
	slow := w.newGate()
	m := w.start(ordered.Config{MaxPartitionRecords: 1, Handler: slow.holding("slow")}, oneBatch)
	w.await("the pause", func() bool { return m.partition(0).Paused && m.partition(0).Committed == 0 })
	w.deleteRecords(int64(m.partition(0).Records))
	// What is in memory is not given up.
	w.awaitLooks()
	slow.open()
	w.expect(0)
}

func TestSavedProgressOutlivesTheDeletionOfItsFirstRecords(t *testing.T) {
	w := newWorld(t, 1)
	w.savedProgress()
	w.produce(0, "e")
	w.produced[0] = slices.Delete(w.produced[0], 1, 2)
	w.must(w.cluster.DeleteRecords(topic, 0, 2))
	poll := &heldPoll{gate: w.newGate()}
	w.start(ordered.Config{}, kgo.WithHooks(poll))
	w.await("a poll", poll.held.Load)
	w.awaitLooks()
	poll.gate.open()
	w.expect(0)
}

var subscriptions = map[string][]kgo.Opt{
	"classic":           nil,
	"KIP-848":           {kgo.ServerSideBalancer()},
	"classic, by regex": {kgo.ConsumeRegex()},
	"KIP-848, by regex": {kgo.ServerSideBalancer(), kgo.ConsumeRegex()},
}

func TestANewTopicThatMatchesTheRegexIsRead(t *testing.T) {
	w := newWorld(t, 1)
	w.must(w.cluster.DeleteTopic(topic))
	w.must(w.cluster.CreateTopic("refunds", 1, nil))
	w.awaitBalance(w.start(ordered.Config{Topics: []string{"ref.*"}}, kgo.ConsumeRegex()))
	w.must(w.cluster.CreateTopic(topic, 1, nil))
	w.fill(5, 5)
	w.expect(0)
}

// Under a regex the client itself drops a deleted topic, and takes up its successor.
func TestRunEndsWhenATopicThatARegexHasDroppedIsCreatedAgain(t *testing.T) {
	w := newWorld(t, 1)
	w.fill(5, 5)
	var log logged
	m := w.start(ordered.Config{Logger: log.logger(), CommitTimeout: 100 * time.Millisecond},
		kgo.ConsumeRegex(), kgo.ConsiderMissingTopicDeletedAfter(time.Second))
	w.expect(0)
	w.must(w.cluster.DeleteTopic(topic))
	w.await("the warning", log.says("does not exist"))
	w.await("the topic to be dropped", func() bool { return len(m.Stats().Partitions) == 0 })
	w.must(w.cluster.CreateTopic(topic, 1, nil))
	w.await("Run to return", m.exited)
	if !errors.Is(m.err, ordered.ErrTopicRecreated) {
		t.Errorf("Run returned %v", m.err)
	}
}

func TestATopicThatIsTooNewForTheCoordinatorStartsWithoutAnotherAssignment(t *testing.T) {
	for name, opts := range subscriptions {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.fill(5, 5)
			w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Topic: topic, Partitions: []int32{0}, Err: kerr.UnknownTopicOrPartition, Count: 2})
			m := w.start(ordered.Config{}, opts...)
			w.expect(0)
			if got := m.Stats(); got.Lost > 0 {
				t.Errorf("the member has %+v", got)
			}
		})
	}
}

// The client reads the commits again while another partition's is in an open transaction, and leaves
// the partition that failed out of that request. So the answer that the consumer sees does not have it.
func TestAPartitionLeftOutOfARetriedOffsetFetchIsRead(t *testing.T) {
	for name, opts := range subscriptions {
		for _, failure := range []*kerr.Error{kerr.UnknownTopicOrPartition, kerr.UnknownServerError} {
			t.Run(name+"/"+failure.Message, func(t *testing.T) {
				w := newWorld(t, 2)
				w.fill(5, 5)
				w.cluster.ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
					req := request.(*kmsg.OffsetFetchRequest)
					resp, asked := req.ResponseKind().(*kmsg.OffsetFetchResponse), req.Groups[0].Topics[0]
					resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: group, Topics: []kmsg.OffsetFetchResponseGroupTopic{{
						Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{
							{Partition: 0, Offset: -1, ErrorCode: failure.Code}, {Partition: 1, Offset: -1, ErrorCode: kerr.UnstableOffsetCommit.Code},
						},
					}}}}
					return resp, nil, true
				})
				w.start(ordered.Config{}, opts...)
				w.expect(0)
			})
		}
	}
}

// The member does not look at its topics in time to see the new id.
func TestTheOldLogsOffsetIsNotCommittedToARecreatedTopic(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, "a", "slow")
	slow := w.newGate()
	byName := kversion.Stable()
	byName.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	m := w.start(ordered.Config{CommitInterval: 5 * time.Second, CommitTimeout: time.Second, Handler: slow.holding("slow")}, kgo.MaxVersions(byName))
	w.awaitHandled(m, 1)
	w.must(w.cluster.DeleteTopic(topic))
	w.must(w.cluster.CreateTopic(topic, 1, nil))
	w.awaitLooks()
	slow.open()
	if err := m.stop(); err == nil || w.committed(0).Offset > 0 {
		t.Errorf("Run returned %v, and the commit is %+v", err, w.committed(0))
	}
}

func TestRunEndsWhenATopicIsCreatedAgain(t *testing.T) {
	for name, opts := range subscriptions {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.fill(5, 5)
			var log logged
			// Under KIP-848 the deletion is a handoff, whose commit cannot succeed.
			m := w.start(ordered.Config{Logger: log.logger(), CommitTimeout: time.Second}, opts...)
			w.expect(0)
			w.must(w.cluster.DeleteTopic(topic))
			w.await("the warning", log.says("does not exist"))
			w.must(w.cluster.CreateTopic(topic, 1, nil))
			w.await("Run to return", m.exited)
			if !errors.Is(m.err, ordered.ErrTopicRecreated) || strings.Contains(m.err.Error(), "last commit") {
				t.Errorf("Run returned %v", m.err)
			}

			w.producer = w.client()
			w.fill(10, 5)
			w.awaitHandled(w.start(ordered.Config{}, opts...), 10)
		})
	}
}

func TestADeletedTopicDoesNotStopTheOthers(t *testing.T) {
	w := newWorld(t, 1)
	w.must(w.cluster.CreateTopic("refunds", 1, nil))
	m := w.start(ordered.Config{Topics: []string{"refunds"}})
	w.await("both topics", func() bool { return len(m.Stats().Partitions) == 2 })
	w.must(w.cluster.DeleteTopic("refunds"))
	w.evict()
	w.await("the loss", func() bool { return m.Stats().Lost > 0 })
	w.fill(5, 5)
	w.expect(0)
}

func TestATopicThatTheCoordinatorDoesNotKnowDoesNotStopTheOthers(t *testing.T) {
	w := newWorld(t, 1)
	w.must(w.cluster.CreateTopic("refunds", 1, nil))
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Topic: "refunds", Err: kerr.UnknownTopicOrPartition, Count: -1})
	w.fill(5, 5)
	w.start(ordered.Config{Topics: []string{"refunds"}})
	w.expect(0)
}

func TestACommitBeyondTheLogEndStartsAgainAtTheLogStart(t *testing.T) {
	w := newWorld(t, 1)
	w.fill(5, 5)
	w.setCommit(0, 100, "")
	w.start(ordered.Config{})
	w.expect(0)
}

func TestRunEndsOnAnOffsetOutOfRangeThatItMayNotReset(t *testing.T) {
	w := newWorld(t, 1)
	w.fill(5, 5)
	w.setCommit(0, 100, "")
	m := w.start(ordered.Config{}, kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	w.await("Run to return", m.exited)
	if !errors.Is(m.err, kerr.OffsetOutOfRange) || w.committed(0).Offset != 100 {
		t.Errorf("Run returned %v, and the commit is %+v", m.err, w.committed(0))
	}
}
