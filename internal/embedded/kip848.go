package embedded

import (
	"bytes"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The values of KIP-848 records are at version 0 and flexible: each struct
// ends with its count of tagged fields.
const (
	consumerValueVersion = 0
	noTags               = 0
)

// consumerGroup is what the journal knows of a KIP-848 group. It writes the
// group's epoch, its members and what they hold, but not the target
// assignment, which kfake does not show.
type consumerGroup struct {
	epoch   int32
	members map[string]*consumerMember
}

type consumerMember struct {
	epoch, previousEpoch int32
	rebalanceTimeout     int32
	assignor             *string
	// The values last written, to write only what has changed.
	metadata, assignment []byte
}

func (j *journal) heartbeat(request *kmsg.ConsumerGroupHeartbeatRequest, reply *kmsg.ConsumerGroupHeartbeatResponse) {
	if reply.ErrorCode != 0 || reply.MemberID == nil {
		j.catchUp(request.Group)
		return
	}
	if !j.isKIP848(request.Group) {
		j.kip848[request.Group] = &consumerGroup{members: map[string]*consumerMember{}}
	}
	m := j.kip848[request.Group].member(*reply.MemberID)
	if request.RebalanceTimeoutMillis > 0 {
		m.rebalanceTimeout = request.RebalanceTimeoutMillis
	}
	if request.ServerAssignor != nil {
		m.assignor = request.ServerAssignor
	}
	if reply.MemberEpoch != m.epoch {
		m.previousEpoch, m.epoch = m.epoch, reply.MemberEpoch
	}
	j.catchUp(request.Group)
}

func (g *consumerGroup) member(id string) *consumerMember {
	if g.members[id] == nil {
		g.members[id] = new(consumerMember)
	}
	return g.members[id]
}

// changes lists what is new in Kafka's order: who left and joined, the epoch
// that this caused, and then the assignments.
func (g *consumerGroup) changes(info *kfake.GroupInfo, cluster *kfake.Cluster) []entry {
	var membership, assignments []entry
	for id := range g.members {
		if !slices.ContainsFunc(info.Members, func(m kfake.GroupMember) bool { return m.MemberID == id }) {
			membership = append(membership,
				entry{key: consumerKey(recordCurrentAssignment, info.Group, id)},
				entry{key: consumerKey(recordMember, info.Group, id)})
			delete(g.members, id)
		}
	}
	for _, live := range info.Members {
		m := g.member(live.MemberID)
		if value := m.encodeMetadata(live); !bytes.Equal(value, m.metadata) {
			m.metadata = value
			membership = append(membership, entry{consumerKey(recordMember, info.Group, live.MemberID), value})
		}
		if value := m.encodeAssignment(live, cluster); !bytes.Equal(value, m.assignment) {
			m.assignment = value
			assignments = append(assignments, entry{consumerKey(recordCurrentAssignment, info.Group, live.MemberID), value})
		}
	}
	if info.Epoch != g.epoch {
		g.epoch = info.Epoch
		value := kbin.AppendInt32(kbin.AppendInt16(nil, consumerValueVersion), g.epoch)
		membership = append(membership, entry{consumerKey(recordGroupEpoch, info.Group), append(value, noTags)})
	}
	return append(membership, assignments...)
}

func consumerKey(recordType int16, ids ...string) []byte {
	key := kbin.AppendInt16(nil, recordType)
	for _, id := range ids {
		key = kbin.AppendString(key, id)
	}
	return key
}

func (m *consumerMember) encodeMetadata(live kfake.GroupMember) []byte {
	b := kbin.AppendInt16(nil, consumerValueVersion)
	b = kbin.AppendCompactNullableString(b, live.InstanceID)
	b = kbin.AppendCompactNullableString(b, nil) // rack
	b = kbin.AppendCompactString(b, live.ClientID)
	b = kbin.AppendCompactString(b, live.ClientHost)
	b = kbin.AppendCompactArrayLen(b, len(live.SubscribedTopics))
	for _, topic := range live.SubscribedTopics {
		b = kbin.AppendCompactString(b, topic)
	}
	b = kbin.AppendCompactNullableString(b, nil) // pattern
	b = kbin.AppendInt32(b, m.rebalanceTimeout)
	b = kbin.AppendCompactNullableString(b, m.assignor)
	return append(b, noTags)
}

func (m *consumerMember) encodeAssignment(live kfake.GroupMember, cluster *kfake.Cluster) []byte {
	const stable = 0
	b := kbin.AppendInt16(nil, consumerValueVersion)
	b = kbin.AppendInt32(b, m.epoch)
	b = kbin.AppendInt32(b, m.previousEpoch)
	b = kbin.AppendInt8(b, stable)
	b = kbin.AppendCompactArrayLen(b, len(live.Assignment))
	for _, topic := range slices.Sorted(maps.Keys(live.Assignment)) {
		var id [16]byte
		if info := cluster.TopicInfo(topic); info != nil {
			id = info.TopicID
		}
		b = kbin.AppendUuid(b, id)
		b = kbin.AppendCompactArrayLen(b, len(live.Assignment[topic]))
		for _, partition := range live.Assignment[topic] {
			b = kbin.AppendInt32(b, partition)
		}
		b = append(b, noTags)
	}
	b = kbin.AppendCompactArrayLen(b, 0) // awaiting revocation
	return append(b, noTags)
}
