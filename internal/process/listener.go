package process

import (
	"context"
	"hash/crc32"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The listener's settings: Java's, with the timeouts shrunk so that a fault
// that takes an hour to show takes seconds.
const (
	// pollLimit is max.poll.interval.ms, which Java also sends as its rebalance timeout.
	pollLimit = 1200 * time.Millisecond
	// sessionTimeout is Java's default before 3.0, and within every broker's.
	sessionTimeout = 10 * time.Second
	// heartbeat is ordered's default. Both get it, so that neither hears of a rebalance sooner.
	heartbeat = 200 * time.Millisecond
	// pollRecords is max.poll.records; a healthy batch takes a quarter of pollLimit.
	pollRecords = 50
	// queueLength lets a worker's queue fill within a fraction of pollLimit.
	queueLength = 2
)

// listener is the consumer with the fault: it puts each record in the queue of
// its key's worker, and waits when that queue is full. As Spring's container
// does, it commits a batch when the last put has returned.
//
// Java's client leaves the group when poll is not called in time, and joins
// anew at the next call. franz-go has no such check, so this acts it out, and
// tells evicted each time, with a dump of its goroutines from just before.
func listener(workers int, evicted func(member, dump string)) consumer {
	return func(ctx context.Context, m member) error {
		client, err := kgo.NewClient(m.groupOptions(
			kgo.Balancers(kgo.RangeBalancer()),
			kgo.BlockRebalanceOnPoll(), // Java rebalances only inside poll
			kgo.RebalanceTimeout(pollLimit),
			kgo.SessionTimeout(sessionTimeout),
			kgo.HeartbeatInterval(heartbeat),
		)...)
		if err != nil {
			return err
		}
		defer client.CloseAllowingRebalance()

		var pool sync.WaitGroup
		defer pool.Wait()
		queues := make([]chan *kgo.Record, workers)
		for i := range queues {
			queues[i] = make(chan *kgo.Record, queueLength)
			defer close(queues[i])
			pool.Go(func() {
				for r := range queues[i] {
					_ = m.handle(ctx, r)
				}
			})
		}

		dump := dumper()
		run := m.group.stage.ctx // a member that is stopped still ends its batch properly
		for ctx.Err() == nil {
			records := client.PollRecords(ctx, pollRecords).Records()
			stopTimer := startPollTimer(pollLimit, func() {
				if blocked := dump(); leave(run, client, m.group.name) == nil {
					evicted(m.id, blocked)
				}
			})
			for _, r := range records {
				put(queues, r)
			}
			stopTimer()
			// The commit fails after an eviction, and the next owner repeats the batch.
			_ = client.CommitRecords(kgo.PreCommitFnContext(run, withoutMetadata), records...)
			client.AllowRebalance()
		}
		return nil
	}
}

// startPollTimer calls overrun unless stop is called within the limit. Once overrun has begun, stop
// waits for it to end. A leave that came later would remove the member in the middle of its next
// join, which the embedded cluster then never answers: the member would stand still for 11 s.
func startPollTimer(limit time.Duration, overrun func()) (stop func()) {
	ended := make(chan struct{})
	timer := time.AfterFunc(limit, func() {
		defer close(ended)
		overrun()
	})
	return func() {
		if !timer.Stop() {
			<-ended
		}
	}
}

// put waits for as long as the queue of the record's key is full. That is the fault.
func put(queues []chan *kgo.Record, r *kgo.Record) {
	queues[crc32.ChecksumIEEE(r.Key)%uint32(len(queues))] <- r
}

// leave does what Java's heartbeat thread does when the poll timer runs out.
func leave(ctx context.Context, client *kgo.Client, group string) error {
	memberID, _ := client.GroupMetadata()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = group, memberID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: memberID, Reason: new("consumer poll timeout has expired.")}}
	_, err := request.RequestWith(ctx, client)
	return err
}

// withoutMetadata takes out the member id that franz-go, unlike Java, writes
// into each commit.
func withoutMetadata(request *kmsg.OffsetCommitRequest) error {
	for _, topic := range request.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].Metadata = new("")
		}
	}
	return nil
}
