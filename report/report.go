// Package report is the result of an examination as plain data: all that a
// renderer needs, and the JSON that scripts read.
//
// Unknown is null, never 0, so a figure that may be unknown is a pointer.
// Lists are never null and have a fixed order.
package report

import (
	"slices"
	"time"
)

// Schema is the version of the JSON form.
const Schema = 1

// Verdict is the outcome of an examination.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Error        Verdict = "error"
	Inconclusive Verdict = "inconclusive"
)

// Verdicts lists every verdict, from good to bad.
var Verdicts = []Verdict{Pass, Inconclusive, Fail, Error}

// ExitCode is the process's exit status for a verdict.
func (v Verdict) ExitCode() int {
	switch v {
	case Pass:
		return 0
	case Fail:
		return 1
	case Inconclusive:
		return 3
	default:
		return 2
	}
}

// Rank orders verdicts from good to bad: pass, inconclusive, fail, error.
func (v Verdict) Rank() int { return slices.Index(Verdicts, v) }

// Worse returns the worse of two verdicts.
func (v Verdict) Worse(other Verdict) Verdict {
	if other.Rank() > v.Rank() {
		return other
	}
	return v
}

// Report is the result of one run.
type Report struct {
	Schema  int     `json:"schema"`
	Verdict Verdict `json:"verdict"`
	// Error says why the run could not judge; it is set with that verdict only.
	Error string `json:"error,omitempty"`
	// Time is when the evidence was taken and ClusterID where; both are null
	// when no cluster was asked.
	Time      *time.Time `json:"time"`
	ClusterID *string    `json:"cluster_id"`
	// Cluster is the name by which the user picked the cluster, if any.
	Cluster string `json:"cluster,omitempty"`
	// ObservedSeconds is how long the cluster was watched.
	ObservedSeconds float64 `json:"observed_seconds"`
	// Notes concern the run as a whole: a stale waiver, a broker that did
	// not list its groups, a log in which nothing was recognised.
	Notes []string `json:"notes"`
	// GroupsMayBeHidden says that groups were picked from a list which has only those that the login may describe.
	GroupsMayBeHidden bool `json:"groups_may_be_hidden,omitempty"`
	// SharedCauses lie behind the findings of several groups; the worst is first.
	SharedCauses []SharedCause `json:"shared_causes"`
	// Groups are sorted by name.
	Groups []Group `json:"groups"`
}

// Failure is the report of a run that could not judge.
func Failure(err error) *Report {
	return &Report{Schema: Schema, Verdict: Error, Error: err.Error(), Notes: []string{}, Groups: []Group{}}
}

// Group is the result for one consumer group, or one consumer in a file.
type Group struct {
	// Name is null for a consumer whose files name no group.
	Name    *string `json:"group"`
	Verdict Verdict `json:"verdict"`
	// Owner and Runbook are the policy's.
	Owner   string `json:"owner,omitempty"`
	Runbook string `json:"runbook,omitempty"`
	// Type is classic, consumer, share, streams, connect or self-managed.
	Type     *string `json:"type"`
	State    *string `json:"state"`
	Assignor *string `json:"assignor"`
	// Rebalancing is how the group really rebalances: eager, cooperative or mixed.
	Rebalancing *string `json:"rebalancing"`
	// Generation is the classic generation or the KIP-848 group epoch.
	Generation *int32 `json:"generation"`
	// LongestCommitIntervalSeconds is the longest that its members ordinarily go between commits.
	LongestCommitIntervalSeconds *float64 `json:"longest_commit_interval_seconds"`

	Client     *Client    `json:"client"`
	Lag        Lag        `json:"lag"`
	Rebalances Rebalances `json:"rebalances"`

	Members    []Member    `json:"members"`
	Partitions []Partition `json:"partitions"`
	// Config holds only what the files set, under Kafka's key names.
	Config map[string]Setting `json:"config"`
	// Timeline lists membership changes, oldest first.
	Timeline []Event `json:"timeline"`

	// Findings has the most severe first, and each cause before its symptoms.
	Findings []Finding    `json:"findings"`
	Rules    []RuleResult `json:"rules"`
	Sources  []Source     `json:"sources"`
	// Notes say what was assumed, and what could not be seen.
	Notes []string `json:"notes"`
}

// Client is whose defaults and advice were applied.
type Client struct {
	Name    string  `json:"name"`
	Version *string `json:"version"`
	// Assumed is false if the user named the client; Basis says how it was inferred.
	Assumed bool   `json:"assumed"`
	Basis   string `json:"basis"`
}

// Trend is the direction of lag.
type Trend string

// The directions of lag.
const (
	Growing   Trend = "growing"
	Steady    Trend = "steady"
	Shrinking Trend = "shrinking"
)

// Lag is a group's backlog on the topics that it subscribes to.
type Lag struct {
	Records *int64 `json:"records"`
	// Partial says that Records leaves out partitions which hold records and have no commit.
	Partial bool `json:"partial,omitzero"`
	// Seconds estimates the age of the oldest unread record.
	Seconds *float64 `json:"seconds"`
	Trend   *Trend   `json:"trend"`
	// ProduceRate and ConsumeRate are in records a second.
	ProduceRate *float64 `json:"produce_rate"`
	ConsumeRate *float64 `json:"consume_rate"`
	// CatchUpSeconds is set for a backlog that is shrinking.
	CatchUpSeconds *float64 `json:"catch_up_seconds"`
	// LossSeconds is the time until retention starts to delete unread records,
	// at the present rates. It is null if no loss is in sight.
	LossSeconds *float64 `json:"loss_seconds"`
	// Plot is lag over time, at even steps, oldest first.
	Plot Plot `json:"plot"`
}

// Plot is lag in records at even steps that end at the report's time.
type Plot struct {
	StepSeconds float64 `json:"step_seconds"`
	Records     []int64 `json:"records"`
}

// Rebalances counts generations, or KIP-848 group epochs, over a span.
type Rebalances struct {
	Count         *int     `json:"count"`
	WindowSeconds *float64 `json:"window_seconds"`
	// Exact is false when Count is a lower bound.
	Exact bool `json:"exact"`
}

// Member is a current member of a group.
type Member struct {
	MemberID   string  `json:"member_id"`
	InstanceID *string `json:"instance_id"`
	ClientID   string  `json:"client_id"`
	Host       string  `json:"host"`
	Placement
	Topics []string `json:"topics"`
	// Partitions is how many it holds, and Lag their backlog.
	Partitions int    `json:"partitions"`
	Lag        *int64 `json:"lag"`
	// RebalanceTimeoutMs is max.poll.interval.ms for the clients that have one.
	SessionTimeoutMs   *int64 `json:"session_timeout_ms"`
	RebalanceTimeoutMs *int64 `json:"rebalance_timeout_ms"`
	// CommitIntervalSeconds is its usual time between commits.
	CommitIntervalSeconds *float64 `json:"commit_interval_seconds"`
	// LagPlot is the lag of the partitions that it holds now, at the steps of
	// the group's plot.
	LagPlot []int64 `json:"lag_plot"`
}

// Partition is a group's position on one partition.
type Partition struct {
	Topic      string   `json:"topic"`
	Partition  int32    `json:"partition"`
	Committed  *int64   `json:"committed"`
	Start      *int64   `json:"start"`
	End        *int64   `json:"end"`
	Lag        *int64   `json:"lag"`
	LagSeconds *float64 `json:"lag_seconds"`
	// MemberID is its owner.
	MemberID *string `json:"member_id"`
	// Leftover marks a topic that nobody subscribes to; it is outside the total.
	Leftover bool `json:"leftover"`
}

// Setting is a config value and where it was set. Durations are in
// milliseconds; Value is null if a placeholder in it could not be resolved.
type Setting struct {
	Value *string `json:"value"`
	File  string  `json:"file"`
	Line  int     `json:"line"`
}

// EventKind is a kind of membership change.
type EventKind string

// The kinds of membership change.
const (
	Rebalanced EventKind = "rebalance"
	Joined     EventKind = "join"
	Left       EventKind = "leave"
	Evicted    EventKind = "eviction"
)

// Event is one entry of a group's timeline.
type Event struct {
	Time       time.Time `json:"time"`
	Kind       EventKind `json:"kind"`
	Generation *int32    `json:"generation"`
	// ClientID and Host name the member; a rebalance has neither.
	ClientID string `json:"client_id,omitempty"`
	Host     string `json:"host,omitempty"`
	Placement
	// Reason comes from a log.
	Reason string `json:"reason,omitempty"`
}

// RuleStatus is how a rule ended.
type RuleStatus string

// The ways for a rule to end.
const (
	Passed  RuleStatus = "passed"
	Failed  RuleStatus = "failed"
	Skipped RuleStatus = "skipped" // an optional source is absent, or the rule does not apply
	Unknown RuleStatus = "unknown" // needed evidence failed, or the window ran out
)

// RuleResult is how one rule ended. Skipped and unknown ones have a reason.
type RuleResult struct {
	Rule   string     `json:"rule"`
	Status RuleStatus `json:"status"`
	Reason string     `json:"reason,omitempty"`
}

// Source says whether one source of evidence was read. Status is ok, partial,
// skipped, denied, absent or failed; all but the first have a reason.
type Source struct {
	Source string `json:"source"`
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}
