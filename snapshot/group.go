package snapshot

import (
	"cmp"
	"time"
)

// GroupType is the protocol between a group's members and its coordinator.
type GroupType string

// The group types, under the broker's own names.
const (
	TypeClassic  GroupType = "classic"
	TypeConsumer GroupType = "consumer" // KIP-848
	TypeShare    GroupType = "share"
	TypeStreams  GroupType = "streams" // KIP-1071
)

// State is a group's state, under the broker's own name.
type State string

// The states of groups.
const (
	StateStable      State = "Stable"
	StateEmpty       State = "Empty"
	StatePreparing   State = "PreparingRebalance"
	StateCompleting  State = "CompletingRebalance"
	StateAssigning   State = "Assigning"
	StateReconciling State = "Reconciling"
	StateDead        State = "Dead"
	// StateNotReady is a streams group that assigns no tasks, as when a source
	// topic is missing.
	StateNotReady State = "NotReady"
)

// Group is the evidence about one consumer group.
type Group struct {
	Name string    `json:"name"`
	Type GroupType `json:"type,omitempty"`
	// ProtocolType is "consumer", "connect", or empty for a group that only
	// stores offsets.
	ProtocolType string `json:"protocol_type,omitempty"`

	// Taken is the end of the latest sample that included the group. Its topics
	// and history may reach further, for the sake of other groups.
	Taken Time `json:"taken,omitzero"`

	// Described is the outcome of the latest attempt to describe the group;
	// StatusAbsent means that it does not exist.
	Described Access `json:"described"`
	// Coordinators holds the first answer about the coordinator and each change.
	Coordinators []Coordinator `json:"coordinators,omitempty"`
	// OffsetsPartition is where the coordinator stores the group.
	OffsetsPartition OffsetsPartition `json:"offsets_partition,omitzero"`
	// Views holds the first description and each one that differed from the
	// one before it.
	Views []View `json:"views,omitempty"`

	// Fetched is the outcome of the latest attempt to read the commits, and
	// Samples are the times at which that succeeded.
	Fetched Access `json:"fetched"`
	Samples []Time `json:"samples,omitempty"`
	// Commits are the sampled commits. A partition that is missing here has
	// none; one whose first point is later than Samples[0] had none before.
	// A share group has its start offsets here: all before one is done with.
	Commits []Commits `json:"commits,omitempty"`
	// Removed has a point for each sample that found a commit gone, because it
	// expired or was deleted, with the offset that it had. Commits starts anew then.
	Removed []Commits `json:"removed,omitempty"`
	// Pending is about commits that an open transaction holds.
	Pending Pending `json:"pending,omitzero"`
	// Signature is what the commits' metadata gives away about their writer.
	// The metadata itself is the application's and is not kept.
	Signature Signature `json:"signature,omitempty"`
	// SignedBy says whether the Signature is that of today's members. Metadata
	// outlasts its writer, until the partition's next commit.
	SignedBy Signer `json:"signed_by,omitempty"`

	// SessionTimeout and Heartbeat are the own settings of a KIP-848, streams or
	// share group.
	SessionTimeout time.Duration `json:"session_timeout_ns,omitzero"`
	Heartbeat      time.Duration `json:"heartbeat_ns,omitzero"`
	// RecordLock is how long a share group's member may keep a record before it
	// is offered to another.
	RecordLock time.Duration `json:"record_lock_ns,omitzero"`

	History History `json:"history,omitzero"`
	// Pods are those of the given list in which its members run, or ran.
	Pods []Pod `json:"pods,omitempty"`
}

// Signature is a recognised form of commit metadata.
type Signature string

// The recognised forms of commit metadata.
const (
	SignatureMemberID Signature = "member-id" // franz-go's default
	SignatureOrdered  Signature = "ordered"   // starts with "ordered/"
)

// Signer says who wrote a group's Signature. It is empty when that cannot be
// told, as in a group without members and in snapshots of earlier releases.
type Signer string

// Who may have written a Signature.
const (
	// SignerCurrent: the metadata names a member of the latest description, or a
	// commit that carries it was made while that description held.
	SignerCurrent Signer = "current"
	// SignerFormer: the metadata names only members that are gone, or a commit
	// without it was made while the latest description held.
	SignerFormer Signer = "former"
)

// NoCoordinator is the broker id of a coordinator that is not available.
const NoCoordinator int32 = -1

// Coordinator is the broker that coordinated a group from some time on.
type Coordinator struct {
	At     Time  `json:"t"`
	Broker int32 `json:"broker"`
}

// View is a description of a group that held from First to Last.
type View struct {
	First Time  `json:"first"`
	Last  Time  `json:"last"`
	State State `json:"state"`
	// Assignor is empty while a classic group rebalances, and so are its
	// members' subscriptions and assignments.
	Assignor string `json:"assignor,omitempty"`
	// Epoch and AssignmentEpoch belong to KIP-848, streams and share groups.
	Epoch           int32    `json:"epoch,omitzero"`
	AssignmentEpoch int32    `json:"assignment_epoch,omitzero"`
	Members         []Member `json:"members,omitempty"`
	// Stateful has a streams group's source topics whose tasks keep state, which
	// they must restore before they read. Repartition has those that Streams
	// itself writes, and purges once they are read.
	Stateful    []string `json:"stateful,omitempty"`
	Repartition []string `json:"repartition,omitempty"`
}

// Member is one member of a group, as described or as history recorded it.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id,omitempty"`
	// Host is the bare address, without Java's slash or a port.
	Host string `json:"host,omitempty"`
	// Pod is nil in a snapshot. The measures point it at one of [Group.Pods], in their own copies.
	Pod *Pod `json:"-"`

	Topics  []string `json:"topics,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
	// Assigned is what the member holds. Owned is what a classic member said
	// that it still held when it joined. Target is what a KIP-848 member is
	// meant to hold. A streams member has the partitions that its active tasks
	// read in Assigned and Target.
	Assigned []TopicPartitions `json:"assigned,omitempty"`
	Owned    []TopicPartitions `json:"owned,omitempty"`
	Target   []TopicPartitions `json:"target,omitempty"`
	// Shared is what a share group's member reads. Others may read it too, so
	// its Assigned is empty.
	Shared []TopicPartitions `json:"shared,omitempty"`

	// Process is the Streams instance of which the member is one thread.
	Process string `json:"process,omitempty"`
	// Restoring is the part of Assigned whose tasks the member last reported as
	// behind their changelogs. Kafka Streams 4.4 reports that once a minute, so a
	// task on a [View.Stateful] topic restores for that long before it is listed,
	// and stays listed for up to that long after it has begun to commit.
	Restoring []TopicPartitions `json:"restoring,omitempty"`
	// Warming has the partitions of tasks whose state the member loads in order
	// to take them over. Another member still reads them.
	Warming []TopicPartitions `json:"warming,omitempty"`

	SubscriptionVersion int16 `json:"subscription_version,omitzero"`
	// Generation is the one that a classic member had before its latest
	// join, from its subscription or user data. 0 is unknown.
	Generation int32 `json:"generation,omitzero"`
	// Epoch is a KIP-848 member's; EpochAway marks a static one that left.
	Epoch int32 `json:"epoch,omitzero"`
	// Classic marks a classic member of a KIP-848 group.
	Classic bool `json:"classic,omitzero"`

	// Only history knows these. Protocols is every assignor that a classic
	// member of a KIP-848 group offers.
	SessionTimeout   time.Duration `json:"session_timeout_ns,omitzero"`
	RebalanceTimeout time.Duration `json:"rebalance_timeout_ns,omitzero"`
	Protocols        []string      `json:"protocols,omitempty"`
}

// EpochAway is the epoch of a static KIP-848 member that has left and whose
// partitions are held for it.
const EpochAway int32 = -2

// TopicPartitions is some of a topic's partitions.
type TopicPartitions struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

// Commits is a group's committed offset on one partition over time.
type Commits struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Ordered says that the latest sampled commit has SignatureOrdered.
	Ordered bool   `json:"ordered,omitzero"`
	Offsets Series `json:"offsets"`
	// Lag is the broker's count of the records that a share group has yet to
	// finish, in the place of an offset. It leaves out those past the start offset
	// that are done with. It is empty if the broker gave none in the latest sample.
	Lag Series `json:"lag,omitempty"`
}

// Compare orders commits by topic and partition.
func (c Commits) Compare(other Commits) int {
	if c.Topic != other.Topic {
		return cmp.Compare(c.Topic, other.Topic)
	}
	return cmp.Compare(c.Partition, other.Partition)
}
