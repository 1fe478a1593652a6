package scale

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// The fleet's groups are Stable, and each reads one of the topics. Their members
// join with the longest session that a broker allows and then fall silent, so
// the cluster is idle while it is measured.
const (
	topics              = 10
	partitions          = 100
	recordsPerPartition = 60 // one a minute
	membersPerGroup     = 4
	// One group in this many is half an hour behind; the others have read everything.
	laggingEvery = 11

	longestSession = 30 * time.Minute
	builders       = 24
)

func topicName(i int) string { return fmt.Sprintf("topic-%d", i%topics) }
func groupName(i int) string { return fmt.Sprintf("group-%05d", i) }

func createTopics(b *testing.B, cluster *lab.Cluster) {
	var records []*kgo.Record
	for i := range topics {
		cluster.CreateTopic(b, topicName(i), partitions, nil)
		for n := range partitions * recordsPerPartition {
			age := time.Duration(recordsPerPartition-n/partitions) * time.Minute
			records = append(records, &kgo.Record{Topic: topicName(i), Partition: int32(n % partitions), Timestamp: time.Now().Add(-age)})
		}
	}
	lab.Must(b, cluster.Client.ProduceSync(b.Context(), records...).FirstErr())
}

// inParallel calls build for the numbers from up to to. Each caller has a client
// for each member of a group, since a broker answers a connection's joins in turn.
func inParallel(b *testing.B, cluster *lab.Cluster, from, to int, build func(clients []*kgo.Client, i int) error) {
	var workers errgroup.Group
	for worker := range builders {
		clients := make([]*kgo.Client, membersPerGroup)
		for i := range clients {
			clients[i] = cluster.NewClient(b, kgo.ClientID(fmt.Sprint("member-", i)))
		}
		workers.Go(func() error {
			for _, client := range clients {
				defer client.Close()
			}
			for i := from + worker; i < to; i += builders {
				if err := build(clients, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	lab.Must(b, workers.Wait())
}

func createGroups(b *testing.B, cluster *lab.Cluster, from, to int) {
	inParallel(b, cluster, from, to, func(clients []*kgo.Client, i int) error {
		offset := int64(recordsPerPartition)
		if i%laggingEvery == 0 {
			offset /= 2
		}
		if err := commit(b.Context(), clients[0], groupName(i), offset, topicName(i)); err != nil {
			return err
		}
		return settle(b.Context(), clients, groupName(i), topicName(i))
	})
}

func commit(ctx context.Context, client *kgo.Client, group string, offset int64, topics ...string) error {
	var offsets kadm.Offsets
	for _, topic := range topics {
		for partition := range int32(partitions) {
			offsets.AddOffset(topic, partition, offset, -1)
		}
	}
	return kadm.NewClient(client).CommitAllOffsets(ctx, group, offsets)
}

// settle joins a member from each client, and returns when all have an assignment.
func settle(ctx context.Context, clients []*kgo.Client, group, topic string) error {
	var members errgroup.Group
	for _, client := range clients {
		join := kmsg.NewPtrJoinGroupRequest()
		join.Group, join.ProtocolType = group, "consumer"
		join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(longestSession.Milliseconds()), 300_000
		join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{topic}}).AppendTo(nil)}}
		members.Go(func() error {
			for {
				if err := takePart(ctx, client, join, topic); !errors.Is(err, kerr.RebalanceInProgress) {
					return err
				}
			}
		})
	}
	return members.Wait()
}

// takePart goes through one rebalance. A leader assigns nothing until all are there.
func takePart(ctx context.Context, client *kgo.Client, join *kmsg.JoinGroupRequest, topic string) error {
	joined, err := join.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	join.MemberID = joined.MemberID
	if joined.ErrorCode == kerr.MemberIDRequired.Code || joined.LeaderID == joined.MemberID && len(joined.Members) < membersPerGroup {
		return kerr.RebalanceInProgress
	}
	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.Generation, sync.MemberID = join.Group, joined.Generation, joined.MemberID
	sync.ProtocolType, sync.Protocol = joined.ProtocolType, joined.Protocol
	for n, member := range joined.Members {
		share := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
		for partition := range partitions / membersPerGroup {
			share.Partitions = append(share.Partitions, int32(n*partitions/membersPerGroup+partition))
		}
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}}
		sync.GroupAssignment = append(sync.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	synced, err := sync.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if synced.ErrorCode == kerr.IllegalGeneration.Code {
		return kerr.RebalanceInProgress
	}
	return kerr.ErrorForCode(synced.ErrorCode)
}
