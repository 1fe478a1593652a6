package report

import (
	"slices"
	"time"
)

// IncidentSchema is the version of the JSON form of an [Incident].
const IncidentSchema = 1

// Incident is what happened to one group over a span of time. Its times are the broker's.
type Incident struct {
	Schema  int     `json:"schema"`
	Group   *string `json:"group"`
	Cluster string  `json:"cluster,omitempty"`
	// Asked is the span that was asked for, and Covered the part of it that the evidence reaches, or null.
	Asked   Span  `json:"asked"`
	Covered *Span `json:"covered"`
	// Conclusive says that the evidence reaches at least half of the span, and is more than a glance at the cluster.
	Conclusive bool `json:"conclusive"`
	// Impact is null if too few commits are known within the span to tell.
	Impact *Impact `json:"impact"`
	// Entries are sorted by their beginning.
	Entries []Entry `json:"entries"`
	// Lag ends where Covered does.
	Lag     Plot     `json:"lag"`
	Sources []Source `json:"sources"`
	Notes   []string `json:"notes"`
}

// Span is a stretch of time.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// Impact is what the consumers' users noticed. A record's delay runs from its arrival to the commit that covers it.
type Impact struct {
	// From starts the part of the span in which the commits are known.
	From time.Time `json:"from"`
	// BehindSeconds is the time for which any partition was behind.
	BehindSeconds float64 `json:"behind_seconds"`
	// DelayedRecords counts the records whose delay was over ThresholdSeconds.
	DelayedRecords      int64    `json:"delayed_records"`
	ThresholdSeconds    float64  `json:"threshold_seconds"`
	MeanDelaySeconds    *float64 `json:"mean_delay_seconds"`
	LongestDelaySeconds *float64 `json:"longest_delay_seconds"`
	// Partitions counts those that were behind.
	Partitions int       `json:"partitions"`
	PeakLag    int64     `json:"peak_lag"`
	PeakAt     time.Time `json:"peak_at"`
	// CaughtUp is null if the group was never behind, or still was at the end of the span.
	CaughtUp *time.Time `json:"caught_up"`
}

// EntryKind is a kind of [Entry].
type EntryKind string

// The kinds of entry.
const (
	FindingEntry  EntryKind = "finding"
	EvictionEntry EntryKind = "eviction"
	// DeployEntry is the replacement of several members, and MembershipEntry any other run of joins, leaves and rebalances.
	DeployEntry     EntryKind = "deploy"
	MembershipEntry EntryKind = "membership"
	// RestartsEntry is members that leave and come back again and again.
	RestartsEntry EntryKind = "restarts"
	// HaltEntry is a rebalance that kept working members from committing, and OutageEntry a time in which other groups did not commit either.
	HaltEntry     EntryKind = "halt"
	OutageEntry   EntryKind = "outage"
	BehindEntry   EntryKind = "behind"
	PeakEntry     EntryKind = "peak"
	CaughtUpEntry EntryKind = "caught-up"
)

// Entry is one thing that happened.
type Entry struct {
	Kind  EntryKind `json:"kind"`
	Began time.Time `json:"began"`
	// Ended equals Began for an instant, and is null for what still went on at the end of the evidence.
	Ended *time.Time `json:"ended"`
	// Rule and Severity are set for a finding, and Symptoms lists the rules whose findings it explains.
	Rule     string   `json:"rule,omitempty"`
	Severity Severity `json:"severity,omitzero"`
	Symptoms []string `json:"symptoms,omitempty"`
	Subject  Subject  `json:"subject"`
	Summary  string   `json:"summary"`
	// AsOf is the moment that the summary's figures are of, if they changed while it lasted.
	AsOf *time.Time `json:"as_of,omitempty"`
	// Standing marks a warning about how the group is set up, such as unequal timeouts: it has no known start, and causes no lag.
	Standing bool `json:"-"`
}

// IsFault reports whether the entry tells of something that was wrong, and not of its effect or of an ordinary change.
func (e *Entry) IsFault() bool {
	return slices.Contains([]EntryKind{FindingEntry, OutageEntry, HaltEntry, RestartsEntry}, e.Kind)
}
