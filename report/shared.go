package report

import (
	"fmt"
	"slices"
	"time"
)

// SharedKind is what several groups in trouble have in common.
type SharedKind string

// The things that groups can have in common.
const (
	SharedBroker SharedKind = "broker"
	SharedHost   SharedKind = "host"
	SharedNode   SharedKind = "node"
	// SharedMoment is only the time at which they stopped.
	SharedMoment SharedKind = "moment"
)

// SharedCause is one thing that lies behind the findings of several groups.
// It changes no verdict, and each group keeps its findings.
type SharedCause struct {
	// Key stays the same for as long as the cause lasts, whichever groups it
	// covers: "broker/2", "node/worker-3", "host/10.0.0.7" or "moment".
	Key  string     `json:"key"`
	Kind SharedKind `json:"kind"`
	// Severity is that of the worst finding that it covers.
	Severity   Severity   `json:"severity"`
	Confidence Confidence `json:"confidence"`
	// Summary, Details and Fix read as those of a finding do.
	Summary string   `json:"summary"`
	Details []string `json:"details"`
	Fix     []string `json:"fix"`
	// Groups are sorted by name. Fingerprints are those of their findings that
	// it covers, each of which is a cause and no symptom.
	Groups       []string `json:"groups"`
	Fingerprints []string `json:"fingerprints"`
	// Since is when the first group was hit, on kdoctor's clock; null if unknown.
	Since *time.Time `json:"since"`
}

// Covers reports whether a finding, or the one that it folds under, comes from the cause.
func (c *SharedCause) Covers(f *Finding) bool {
	return slices.Contains(c.Fingerprints, f.Fingerprint) || (f.CausedBy != nil && slices.Contains(c.Fingerprints, *f.CausedBy))
}

// Origin is when and where a finding's trouble began. Findings of different
// groups are compared by it.
type Origin struct {
	// Since is on kdoctor's clock, and zero if unknown.
	Since time.Time
	// Stopped says that consumption stopped then, and did not only slow down.
	Stopped bool
	// Hosts has the host of each member at fault, also of those that have left.
	Hosts []string
	// Pods has the pod of each, if a list of pods was given.
	Pods []Placement
	// Brokers are those that it names. Unless BrokersBlamed, they are only another cause that fits as well.
	Brokers       []int32
	BrokersBlamed bool
}

// BrokerName is a broker as every sentence writes it.
func BrokerName(id int32) string { return fmt.Sprint("broker ", id) }
