package report

import "time"

// Digest is what happened to several groups over a span of time. Its times are the broker's, and its schema is [IncidentSchema].
type Digest struct {
	Schema  int    `json:"schema"`
	Cluster string `json:"cluster,omitempty"`
	Asked   Span   `json:"asked"`
	// Conclusive says that the timeline of every group is.
	Conclusive bool `json:"conclusive"`
	// SharedCauses are sorted by their beginning.
	SharedCauses []PastCause `json:"shared_causes"`
	// Groups has every selected group, the worst first.
	Groups []GroupPast `json:"groups"`
}

// PastCause is one thing that hit several groups.
type PastCause struct {
	Kind    SharedKind `json:"kind"`
	Summary string     `json:"summary"`
	Groups  []string   `json:"groups"`
	Since   time.Time  `json:"since"`
	// Until is null for what still went on at the end of the evidence.
	Until *time.Time `json:"until"`
}

// SharedOutage is a time in which groups could not commit. Only a [PastCause] has this kind.
const SharedOutage SharedKind = "outage"

// Fate is how a group fared over a span.
type Fate string

// The fates, the worst first.
const (
	// Hurt had a critical finding, or records that waited during a warning, an outage or a halt.
	Hurt Fate = "hurt"
	// Unseen showed no harm, but too little of its past is known.
	Unseen Fate = "unknown"
	// Brushed had a warning that delayed no record, or a delay that no rule finds fault with.
	Brushed Fate = "minor"
	Well    Fate = "well"
)

// GroupPast is one group of a digest.
type GroupPast struct {
	Group *string `json:"group"`
	Fate  Fate    `json:"status"`
	// Cause is the entry that accounts for most of the time behind, or null. SharedCause is the index of the shared one that covers it, or null.
	Cause       *Entry `json:"cause"`
	SharedCause *int   `json:"shared_cause"`
	// The others are as in an [Incident].
	Covered *Span    `json:"covered"`
	Impact  *Impact  `json:"impact"`
	Entries []Entry  `json:"entries"`
	Notes   []string `json:"notes"`
}
