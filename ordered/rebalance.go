package ordered

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A member that cannot say goodbye is removed by its session timeout anyway.
	leaveTimeout = 3 * time.Second
	// Leaving is one round trip, so a client that takes this long is waiting in a join.
	leavePatience = 500 * time.Millisecond
)

// assigned takes on new partitions. franz-go calls it with their committed
// offsets, before it fetches from them.
func (c *Consumer) assigned(ctx context.Context, client *kgo.Client, resp *kmsg.OffsetFetchResponse) error {
	if c.clusterID == nil {
		cluster, err := requestMetadata(ctx, client)
		if err != nil {
			return err
		}
		c.clusterID = new(orEmpty(cluster.ClusterID))
	}

	// Records do not say which assignment they were fetched under. A poll from
	// before an earlier revoke may still hold some, so it has to end, and have
	// them dropped as unowned, before the partitions are owned again.
	if poll := c.poll.Load(); poll != nil {
		poll.cancel()
		select {
		case <-poll.done:
		case <-ctx.Done():
			// A revoke is waiting, and under kgo.BlockRebalanceOnPoll the poll waits for it.
			return ctx.Err()
		}
	}

	var assignments []assignment
	var unread []topicPartition
	names := map[string][]int32{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			switch err := kerr.ErrorForCode(p.ErrorCode); {
			case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
				// A topic that is deleted, or too new for the coordinator, must not stop the others.
				unread = append(unread, topicPartition{topic.Topic, p.Partition})
				continue
			case err != nil:
				// The client would keep the partition and never fetch it. This has it join again.
				return fmt.Errorf("reading the commit of %v: %w", topicPartition{topic.Topic, p.Partition}, err)
			}
			assignments = append(assignments, assignment{
				log:      logID{cluster: *c.clusterID, topicPartition: topicPartition{topic.Topic, p.Partition}},
				offset:   p.Offset,
				metadata: orEmpty(p.Metadata),
			})
			names[topic.Topic] = append(names[topic.Topic], p.Partition)
		}
	}
	c.topics.noteAssignment(names, unread)
	c.hooks.Lock()
	defer c.hooks.Unlock()
	if c.sched.assign(assignments) && len(names) > 0 && c.cfg.OnAssigned != nil {
		c.cfg.OnAssigned(names)
	}
	return nil
}

func (c *Consumer) revoked(ctx context.Context, client *kgo.Client, names map[string][]int32) {
	if err := c.handOff(ctx, client, c.sched.drain(names)); err != nil {
		c.cfg.Logger.Warn("the next owner will repeat records", "error", err)
	}
}

func (c *Consumer) lost(_ context.Context, _ *kgo.Client, names map[string][]int32) {
	released := c.sched.lose(names)
	// No commit may still be waiting when the member rejoins: under the next
	// generation the broker would accept it for another member's partitions.
	c.commits.interrupt()
	c.notifyReleased(released)
}

// handOff gives up draining partitions: it waits for their handlers, commits
// what is finished and forgets the rest. A revoke and a shutdown may both be
// handing off the same partition; neither returns before its last commit.
func (c *Consumer) handOff(ctx context.Context, client *kgo.Client, partitions []*partition) error {
	if len(partitions) == 0 {
		return nil
	}
	c.sched.awaitHandlers(partitions, c.cfg.drainLimits(client.OptValue(kgo.RebalanceTimeout).(time.Duration)))
	released, err := c.commits.final(ctx, client, partitions)
	c.notifyReleased(released)
	return err
}

// leave takes the member out of the group, after its last commit.
func (c *Consumer) leave(ctx context.Context, client *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	// The client does not leave while it waits in a join, which another member's
	// handoff can hold up for minutes. The group would then give partitions to a
	// member that is gone. A static member is meant to keep its place.
	if instanceID(client) == nil {
		defer time.AfterFunc(leavePatience, func() {
			req := kmsg.NewPtrLeaveGroupRequest()
			req.Group = c.cfg.Group
			req.MemberID, _ = client.GroupMetadata()
			req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
			_, _ = req.RequestWith(ctx, client) // If it fails, so does the client's own attempt.
		}).Stop()
	}
	if err := client.LeaveGroupContext(ctx); err != nil && !errors.Is(err, kerr.UnknownMemberID) {
		c.cfg.Logger.Warn("could not leave the group; its partitions wait for the session timeout", "error", err)
	}
}

func (c *Consumer) notifyReleased(names map[string][]int32) {
	c.hooks.Lock()
	defer c.hooks.Unlock()
	if len(names) > 0 && c.cfg.OnReleased != nil {
		c.cfg.OnReleased(names)
	}
}
