package embedded

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// classicGroup is what the journal knows of a classic group. As in Kafka, a
// record is written when the leader has handed out a generation's assignment,
// when a static member is replaced, and when the group becomes empty.
type classicGroup struct {
	// joiners has what each member said of itself when it last joined.
	joiners map[identity]kmsg.GroupMetadataValueMember
	// elected is the generation that awaits its assignment. Its members have
	// only their ids and subscriptions.
	elected kmsg.GroupMetadataValue
	written kmsg.GroupMetadataValue
}

// identity is a static member's instance id, or else a member id.
type identity string

func identify(memberID string, instanceID *string) identity {
	if instanceID != nil {
		return identity(*instanceID)
	}
	return identity(memberID)
}

func (j *journal) joining(c call, request *kmsg.JoinGroupRequest, memberID string) {
	if j.classic[request.Group] == nil {
		j.classic[request.Group] = &classicGroup{joiners: map[identity]kmsg.GroupMetadataValueMember{}}
	}
	j.classic[request.Group].joiners[identify(memberID, request.InstanceID)] = kmsg.GroupMetadataValueMember{
		ClientID:               c.clientID,
		ClientHost:             c.host,
		SessionTimeoutMillis:   request.SessionTimeoutMillis,
		RebalanceTimeoutMillis: request.RebalanceTimeoutMillis,
	}
}

func (j *journal) joined(c call, request *kmsg.JoinGroupRequest, reply *kmsg.JoinGroupResponse) {
	if reply.ErrorCode != 0 {
		return
	}
	j.joining(c, request, reply.MemberID)
	group := j.classic[request.Group]
	switch {
	case reply.Generation == group.written.Generation:
		j.write(request.Group, group.replaced(request, reply)...)
	case reply.MemberID == reply.LeaderID:
		group.elected = kmsg.GroupMetadataValue{
			ProtocolType: request.ProtocolType, Generation: reply.Generation, Protocol: reply.Protocol,
			Leader: &reply.LeaderID, CurrentStateTimestamp: time.Now().UnixMilli(),
		}
		for _, m := range reply.Members {
			group.elected.Members = append(group.elected.Members,
				kmsg.GroupMetadataValueMember{MemberID: m.MemberID, InstanceID: m.InstanceID, Subscription: m.ProtocolMetadata})
		}
	}
}

func (j *journal) synced(request *kmsg.SyncGroupRequest, reply *kmsg.SyncGroupResponse) {
	group := j.classic[request.Group]
	if reply.ErrorCode != 0 || group == nil {
		return
	}
	next := group.elected
	if request.Generation != next.Generation || next.Generation <= group.written.Generation || request.MemberID != *next.Leader {
		return
	}
	assignments := map[string][]byte{}
	for _, a := range request.GroupAssignment {
		assignments[a.MemberID] = a.MemberAssignment
	}
	for i, elected := range next.Members {
		m := group.joiners[identify(elected.MemberID, elected.InstanceID)]
		m.MemberID, m.InstanceID, m.Subscription = elected.MemberID, elected.InstanceID, elected.Subscription
		m.Assignment = assignments[m.MemberID]
		next.Members[i] = m
	}
	j.write(request.Group, group.record(request.Group, next))
}

// replaced records a static member that came back without a rebalance.
func (g *classicGroup) replaced(request *kmsg.JoinGroupRequest, reply *kmsg.JoinGroupResponse) []entry {
	i := slices.IndexFunc(g.written.Members, func(m kmsg.GroupMetadataValueMember) bool {
		return identify(m.MemberID, m.InstanceID) == identify(reply.MemberID, request.InstanceID)
	})
	if i < 0 || g.written.Members[i].MemberID == reply.MemberID {
		return nil
	}
	m := &g.written.Members[i]
	m.MemberID, m.SessionTimeoutMillis, m.RebalanceTimeoutMillis = reply.MemberID, request.SessionTimeoutMillis, request.RebalanceTimeoutMillis
	g.written.Leader = &reply.LeaderID
	return []entry{g.record(request.Group, g.written)}
}

// emptied records the generation in which the last member has gone.
func (g *classicGroup) emptied(info *kfake.GroupInfo) []entry {
	if info.State != "Empty" || info.Epoch <= g.written.Generation {
		return nil
	}
	return []entry{g.record(info.Group, kmsg.GroupMetadataValue{
		ProtocolType: g.elected.ProtocolType, Generation: info.Epoch, CurrentStateTimestamp: time.Now().UnixMilli(),
	})}
}

func (g *classicGroup) record(name string, value kmsg.GroupMetadataValue) entry {
	value.Version = valueVersion
	g.written = value
	return entry{classicKey(name), value.AppendTo(nil)}
}

func classicKey(name string) []byte {
	key := kmsg.GroupMetadataKey{Version: recordClassicGroup, Group: name}
	return key.AppendTo(nil)
}
