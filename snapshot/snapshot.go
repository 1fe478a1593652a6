// Package snapshot holds the evidence about consumer groups as plain data.
//
// A Snapshot is all that a diagnosis may know: rules read neither the network
// nor a clock, so a saved snapshot gives the same report as the run that took
// it. Evidence that could not be had is recorded too, as an [Access] on the
// item that it concerns, so that partial results stay usable.
//
// Groups share topics: a topic's offsets are stored once, however many groups
// read it. Every list is sorted, by name, number or time.
package snapshot

import (
	"cmp"
	"sort"
	"time"
)

// Version is the format of a saved snapshot.
const Version = 1

// Snapshot is the evidence of one run.
type Snapshot struct {
	Version int `json:"snapshot_version"`
	// Started and Taken are kdoctor's own clock at the first sample and at
	// the end of the latest. Both are 0 when no cluster was asked.
	Started Time `json:"started,omitzero"`
	Taken   Time `json:"taken,omitzero"`
	// Since is how far back history was wanted.
	Since   time.Duration `json:"since_ns,omitzero"`
	Cluster Cluster       `json:"cluster,omitzero"`
	Groups  []Group       `json:"groups,omitempty"`
	Topics  []Topic       `json:"topics,omitempty"`

	// Named are the groups that the user asked for by name.
	Named []string `json:"named,omitempty"`
	// Consumers and Log are the evidence from files.
	Consumers []ConsumerConfig `json:"consumers,omitempty"`
	Log       Log              `json:"log,omitzero"`
	// PodList and Dumps are from files too. Each group has the pods of its own members.
	PodList PodList `json:"pod_list,omitzero"`
	Dumps   []Dump  `json:"thread_dumps,omitempty"`
}

// Cluster is what was learnt about the brokers.
type Cluster struct {
	ID      string `json:"id,omitempty"`
	Brokers int    `json:"brokers,omitzero"`
	// Connection is how the cluster was reached.
	Connection Connection `json:"connection,omitzero"`
	// Listing is not OK when a broker did not list its groups, so that a
	// selection by pattern, topic or "all" may have missed some.
	Listing Access `json:"listing,omitzero"`
	// HidesGroups says that the login may describe neither the cluster nor every
	// group. Brokers then leave the other groups out of their lists, without a sign.
	HidesGroups bool `json:"hides_groups,omitzero"`
	// ConsumerProtocol says whether the brokers offer KIP-848 groups.
	ConsumerProtocol bool           `json:"consumer_protocol,omitzero"`
	Settings         BrokerSettings `json:"settings,omitzero"`
	Quotas           Quotas         `json:"quotas,omitzero"`
	// Transactions is the outcome of the latest attempt to learn the transactional
	// ids of open transactions.
	Transactions Access `json:"transactions,omitzero"`
	// NoTransactionRequests says that the brokers can neither describe nor abort a transaction, as before Kafka 3.0.
	NoTransactionRequests bool `json:"no_transaction_requests,omitzero"`
	// CommitLogs are looked up only for a timeline, around the times at which a group committed nothing.
	CommitLogs []CommitLog `json:"commit_logs,omitempty"`
}

// BrokerSettings are the broker settings that bear on groups. 0 is unknown.
type BrokerSettings struct {
	Access            Access        `json:"access,omitzero"`
	MinSessionTimeout time.Duration `json:"min_session_timeout_ns,omitzero"`
	MaxSessionTimeout time.Duration `json:"max_session_timeout_ns,omitzero"`
	OffsetsRetention  time.Duration `json:"offsets_retention_ns,omitzero"`
	MaxGroupSize      int           `json:"max_group_size,omitzero"`
	// The broker, not the client, sets these for KIP-848 groups.
	ConsumerSessionTimeout time.Duration `json:"consumer_session_timeout_ns,omitzero"`
	ConsumerHeartbeat      time.Duration `json:"consumer_heartbeat_ns,omitzero"`
	ConsumerAssignors      []string      `json:"consumer_assignors,omitempty"`
	MigrationPolicy        string        `json:"migration_policy,omitempty"`
	// These bound what such a group may be given in place of those two.
	ConsumerSessionRange   Range `json:"consumer_session_range,omitzero"`
	ConsumerHeartbeatRange Range `json:"consumer_heartbeat_range,omitzero"`
	// MaxConsumerGroupSize is group.consumer.max.size, which takes the place of
	// MaxGroupSize in a KIP-848 group.
	MaxConsumerGroupSize int `json:"max_consumer_group_size,omitzero"`
	// RebalanceProtocols is group.coordinator.rebalance.protocols, in lower case.
	// If it is known and lacks "consumer", KIP-848 members cannot join.
	RebalanceProtocols []string `json:"rebalance_protocols,omitempty"`
	// RetentionCheck is log.retention.check.interval.ms: a segment is deleted up to
	// this long after it is due.
	RetentionCheck time.Duration `json:"retention_check_ns,omitzero"`
}

// Range is the least and the most that a setting may be.
type Range struct {
	Least time.Duration `json:"least_ns"`
	Most  time.Duration `json:"most_ns"`
}

// Access says whether a piece of evidence could be had. The zero value means
// that it was not asked for.
type Access struct {
	Status Status `json:"status,omitempty"`
	// Reason names the missing ACL, the broker or the flag, as a clause that
	// can follow a colon: "needs Read on topic __consumer_offsets".
	Reason string `json:"reason,omitempty"`
}

// OK reports whether the evidence was read.
func (a Access) OK() bool { return a.Status == StatusOK }

// Status is the outcome of asking for evidence.
type Status string

// The outcomes of asking for evidence.
const (
	StatusOK      Status = "ok"
	StatusSkipped Status = "skipped" // left unread on purpose
	StatusDenied  Status = "denied"  // an ACL is missing
	StatusAbsent  Status = "absent"  // the thing does not exist, or is hidden
	StatusFailed  Status = "failed"  // no answer, or one that we cannot read
)

// Group finds a group by name, or returns nil.
func (s *Snapshot) Group(name string) *Group {
	return find(s.Groups, name, func(g *Group) string { return g.Name })
}

// Topic finds a topic by name, or returns nil.
func (s *Snapshot) Topic(name string) *Topic {
	return find(s.Topics, name, func(t *Topic) string { return t.Name })
}

func find[T any, K cmp.Ordered](sorted []T, want K, key func(*T) K) *T {
	i, ok := sort.Find(len(sorted), func(i int) int { return cmp.Compare(want, key(&sorted[i])) })
	if !ok {
		return nil
	}
	return &sorted[i]
}
