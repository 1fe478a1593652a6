package collect

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/collect/internal/members"
	"github.com/kdoctor/kdoctor/snapshot"
)

// readPending asks for the commits that stand still as a starting member does,
// which is refused while a transaction holds new ones.
func (c *Collector) readPending(ctx context.Context, groups []*snapshot.Group, delays []delay) {
	const firstStable = 7
	standing := map[*snapshot.Group][]snapshot.TopicPartitions{}
	for _, d := range delays {
		if d.standing && !d.onlyMarker() && d.group.Type != snapshot.TypeShare && len(latestView(d.group).Members) > 0 {
			standing[d.group] = append(standing[d.group], snapshot.TopicPartitions{Topic: d.Topic, Partitions: []int32{d.Partition}})
		}
	}
	offered := c.offers(kmsg.OffsetFetch, firstStable)
	byCoordinator := map[int32][]*visit{}
	for _, g := range groups {
		switch {
		// A coordinator that cannot store commits takes seconds to refuse this request.
		case standing[g] == nil, g.OffsetsPartition.Placements.Last().Lacks(g.OffsetsPartition.MinInSync):
			g.Pending = snapshot.Pending{}
		case !offered.OK():
			g.Pending = snapshot.Pending{Access: offered}
		// An answer that held nothing back stands for a while; one that did is followed closely.
		case len(g.Pending.Partitions) > 0 || c.outdated(g.Pending.Access, g.Pending.At, answerLife):
			coordinator := coordinatorOf(g)
			byCoordinator[coordinator] = append(byCoordinator[coordinator], &visit{Group: g, standing: members.Partitions(standing[g])})
		}
	}
	var coordinators sync.WaitGroup
	for coordinator, visits := range byCoordinator {
		coordinators.Go(func() {
			for some := range slices.Chunk(visits, groupsPerRequest) {
				c.fetchOffsets(ctx, coordinator, some, true, func(v *visit, answer kmsg.OffsetFetchResponseGroup, err error) {
					v.notePending(coordinator, answer, err, c.pool.Now())
				})
			}
		})
	}
	coordinators.Wait()
}

func (v *visit) notePending(coordinator int32, answer kmsg.OffsetFetchResponseGroup, err error, now snapshot.Time) {
	code := answer.ErrorCode
	var held []snapshot.TopicPartitions
	continued := false
	for _, topic := range answer.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != kerr.UnstableOffsetCommit.Code {
				code = cmp.Or(code, p.ErrorCode)
				continue
			}
			held = append(held, snapshot.TopicPartitions{Topic: topic.Topic, Partitions: []int32{p.Partition}})
			continued = continued || includes(v.Pending.Partitions, topic.Topic, p.Partition)
		}
	}
	pending := snapshot.Pending{Access: groupAccess(cmp.Or(err, brokers.Refusal(coordinator, code)), v.Name), At: now}
	if pending.Access.OK() && len(held) > 0 {
		pending.Partitions, pending.Since = members.Partitions(held), now
		if continued {
			pending.Since = v.Pending.Since
		}
	}
	v.Pending = pending
}

func includes(list []snapshot.TopicPartitions, topic string, partition int32) bool {
	return slices.ContainsFunc(list, func(entry snapshot.TopicPartitions) bool {
		return entry.Topic == topic && slices.Contains(entry.Partitions, partition)
	})
}
