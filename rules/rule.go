// Package rules is what kdoctor knows: one file for each thing that can be
// wrong with a consumer group.
//
// A [Rule] is a plain value that carries its own documentation and a pure
// function from a group's measures to an [Outcome]. It does no I/O and reads no
// clock, so it gives the same answer live, from a saved snapshot and in a test.
//
// A rule is asked again after every sample. Each answer must hold as the final
// one, in case the window ends there; [Outcome.Pending] asks for more time.
package rules

import (
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Rule is one thing that can be wrong with a group.
type Rule struct {
	// ID is "area/name". Title says when it fires, as a clause.
	ID, Title string
	// Severity says in words how severe its findings are, and Worst is the most that they can be.
	Severity string
	Worst    report.Severity
	// Needs is the evidence without which Judge is not called.
	Needs Need
	// Reads lists the sources that it uses, for the reference and for --gate config.
	Reads []Source
	// Why and Cure are paragraphs for the person on call, which `kdoctor explain`
	// prints: what is happening and what it costs, and what to do about it.
	Why, Cure string
	// Detection says how the rule decides and what it leaves out, where Title does not.
	Detection string

	Judge func(Input) Outcome
}

// Source is a source of evidence, under the name that flags and reports use.
type Source string

// The sources of evidence.
const (
	Cluster        Source = "cluster"
	History        Source = "history"
	BrokerConfig   Source = "broker-config"
	ConsumerConfig Source = "consumer-config"
	Log            Source = "log"
)

// Sources lists every source, in the order of a report.
func Sources() []Source { return []Source{Cluster, History, BrokerConfig, ConsumerConfig, Log} }

// Input is what a rule is given.
type Input struct {
	*measure.Group
	Thresholds Thresholds
	// Named says that the user named this group, in a flag or in the policy, and so expects it to run.
	Named    bool
	Expected Expected
	// RunningAssignors is the list that the user says the running members
	// offer, as protocol names. A broker shows only the one that they elected.
	RunningAssignors []string
	// Found has the findings of the rules before this one.
	Found []Finding
	// Shared, if set, keeps what several rules of one run on one group would otherwise each work out.
	Shared *Shared

	// explained gives where they already account for what this rule would find. Few rules come to ask.
	explained func(found []Finding) coverage
}

// Shared is empty at first, and filled in by the rules.
type Shared struct{ states []memberState }

// Expected is what a group's owner expects of it. A zero field expects nothing.
type Expected struct {
	Members int
	// MaxBehind is the age that no unread record may reach, and RunsEvery the schedule of a job.
	MaxBehind, RunsEvery time.Duration
	// Retired says that nobody is meant to run the group any more.
	Retired bool
	// Where is the file and line of the group's entry in the policy, if it has one.
	Where string
}

// Run judges one group.
func (r *Rule) Run(in Input) Outcome {
	in.explained = r.explainedBy
	out, lacking := in.lacks(r.Needs)
	if !lacking {
		out = r.Judge(in)
	}
	// What could be read has been judged; the rest must not pass for healthy.
	if r.Needs&Offsets != 0 && !lacking && len(in.Unseen) > 0 && out.Status != report.Skipped {
		out = out.butUnknown(in.Unseen[0].Reason, report.Critical)
		out.Pending = out.Pending || in.retries(in.Unseen[0])
	}
	out = in.withMentions(r, out)
	out.AtStake = min(out.AtStake, r.Worst)
	for i := range out.Findings {
		out.Findings[i].Rule, out.Findings[i].rule = r.ID, r
		in.nameBrokerToo(&out.Findings[i])
		in.nameSharedQuota(&out.Findings[i])
	}
	return out
}

// Need is a set of kinds of evidence.
type Need uint8

// The kinds of evidence that a rule can need.
const (
	// Members is a described group of any kind whose members join it.
	Members Need = 1 << iota
	// Membership is such a group in which each partition is assigned to one member.
	Membership
	// Offsets is the group's commits and its topics' log ends.
	Offsets
	// Config is a consumer config.
	Config
)

// lacks reports whether needed evidence is missing, and how the rule then
// ends. A rule with several sides calls it for each.
func (in Input) lacks(needs Need) (Outcome, bool) {
	if needs&Config != 0 && in.Config == nil {
		return skip(needsConfig), true
	}
	if needs&(Members|Membership|Offsets) == 0 {
		return Outcome{}, false
	}
	switch {
	case in.Live == nil && in.Snapshot.Taken == 0:
		return skip(needsCluster), true
	case in.Name == "" && in.Config != nil:
		return skip(in.Config.WhyUnnamed() + "; say which with --group"), true
	case in.Live == nil || in.Live.Described.Status == snapshot.StatusAbsent:
		return skip("the group does not exist yet"), true
	case !in.Live.Described.OK() || in.Kind == measure.NotSeen:
		return in.blind(in.Live.Described), true
	case needs&Members != 0 && !in.HasMembers(), needs&Membership != 0 && !in.HasMembership(), needs&Offsets != 0 && !in.HasOffsets():
		return skip(notApplicable[in.Kind]), true
	case needs&Offsets != 0 && !in.Live.Fetched.OK():
		return in.blind(in.Live.Fetched), true
	}
	return Outcome{}, false
}

// Reasons that several rules give. A report folds equal reasons into one line.
const (
	needsConfig  = "needs --consumer-config"
	needsCluster = "needs a cluster"
	noMembers    = "the group has no members"
)

var notApplicable = map[measure.Kind]string{
	measure.SelfManaged: "its consumers assign partitions themselves",
	measure.Connect:     "this is a Kafka Connect worker group, not a consumer group",
	measure.Share:       "this is a share group, whose members share partitions",
	measure.Streams:     "this is a streams group, which assigns tasks, not partitions",
	measure.Other:       "this group does not consume topics",
}

func (in Input) blind(access snapshot.Access) Outcome {
	return unknown(access.Reason, report.Critical).pendingIf(in.retries(access))
}

// retries reports whether a failure may be one that a change of leader or
// coordinator soon ends.
func (in Input) retries(access snapshot.Access) bool {
	return access.Status == snapshot.StatusFailed && in.Snapshot.Taken.Sub(in.Snapshot.Started) < failoverTime
}
