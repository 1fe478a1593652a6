package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// Outcome is a rule's answer on the evidence so far.
type Outcome struct {
	Status report.RuleStatus
	// Reason says why it was skipped or is unknown, and names the flag, ACL
	// or time that would change that.
	Reason   string
	Findings []Finding
	// AtStake is the worst that an unknown rule might have found.
	AtStake report.Severity
	// Pending says that watching for longer may change the answer.
	Pending bool
	// MayClear says that watching for longer may turn an unknown answer into a pass, but not into a
	// finding. That is worth the time only where the unknown answer makes the group inconclusive.
	MayClear bool
}

// Finding is a report's finding, before it is linked to others. The engine
// fills in its rule, fingerprint and cause.
type Finding struct {
	report.Finding
	// Cause says which findings it can explain, and Further which others it can in this case.
	Cause, Further Cause
	// Scope has the partitions that it is about, and is nil for the whole group. As a
	// cause it also covers those that it Affects, such as the others of a member that it blocks.
	Scope, Affects []*measure.Partition
	// Gone says that the member which it names is no longer in the group.
	Gone bool
	// Lasted is how long ago the trouble began, if the rule knows. Groups that were hit at one moment are told together.
	Lasted time.Duration

	rule *Rule
	// steps has the words of the step for each purpose.
	steps [purposes]string
	// brokers are those that it lays at fault, or names as another cause.
	brokers []int32
}

func pass() Outcome { return Outcome{Status: report.Passed} }

func skip(reason string) Outcome { return Outcome{Status: report.Skipped, Reason: reason} }

func unknown(reason string, atStake report.Severity) Outcome {
	return Outcome{Status: report.Unknown, Reason: reason, AtStake: atStake}
}

// found fails with the findings, or passes if there is none.
func found(findings ...Finding) Outcome {
	if len(findings) == 0 {
		return pass()
	}
	return Outcome{Status: report.Failed, Findings: findings}
}

func (o Outcome) pendingIf(pending bool) Outcome {
	o.Pending = o.Pending || pending
	return o
}

// butUnknown keeps the findings and adds that something worse could not be ruled out.
func (o Outcome) butUnknown(reason string, atStake report.Severity) Outcome {
	if o.AtStake < atStake && o.Worst() < atStake {
		o.Status, o.Reason, o.AtStake = report.Unknown, reason, atStake
	}
	return o
}

// Worst is the highest severity among an outcome's findings, or 0.
func (o Outcome) Worst() (severity report.Severity) {
	for _, f := range o.Findings {
		severity = max(severity, f.Severity)
	}
	return severity
}

// say adds a sentence to what the finding tells.
func (f *Finding) say(format string, args ...any) {
	sentence := fmt.Sprintf(format, args...)
	// A client id keeps its letter case. These stand in for one.
	if strings.HasPrefix(sentence, "a member ") || strings.HasPrefix(sentence, "task ") {
		sentence = strings.ToUpper(sentence[:1]) + sentence[1:]
	}
	f.Details = append(f.Details, sentence)
}

// advise adds a step to the fix.
func (f *Finding) advise(format string, args ...any) {
	f.Fix = append(f.Fix, fmt.Sprintf(format, args...))
}

// orElse names another cause that fits the evidence as well, and what would settle it.
func (f *Finding) orElse(rule, summary, settle string) {
	f.Alternatives = append(f.Alternatives, report.Alternative{Rule: rule, Summary: summary, Settle: settle})
}

func newFinding(severity report.Severity, confidence report.Confidence, subject report.Subject, summary string) Finding {
	return Finding{Finding: report.Finding{
		Severity: severity, Confidence: confidence, Subject: subject, Summary: summary, Evidence: report.Evidence{},
	}}
}

func aboutMember(m *snapshot.Member) report.Subject {
	return report.Subject{MemberID: m.ID, ClientID: m.ClientID, Host: m.Host}
}

// aboutPartitions names a lone partition and its owner, or the topic that several share.
func aboutPartitions(partitions ...*measure.Partition) report.Subject {
	var subject report.Subject
	first := partitions[0]
	if len(partitions) == 1 {
		if first.Owner != nil {
			subject = aboutMember(&first.Owner.Member)
		}
		subject.Partition = new(first.ID)
	}
	if first.Topic == partitions[len(partitions)-1].Topic {
		subject.Topic = first.Topic.Name
	}
	return subject
}

// mapped gives the result of a function for each item.
func mapped[T, U any](items []T, to func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = to(item)
	}
	return results
}

// filter gives the items to keep.
func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for i, item := range items {
		if keep(item) {
			kept = append(slices.Grow(kept, len(items)-i), item)
		}
	}
	return kept
}

// total sums a figure over a list.
func total[T any, N int | int64 | float64](items []T, figure func(T) N) (sum N) {
	for _, item := range items {
		sum += figure(item)
	}
	return sum
}

func partitionNames(partitions []*measure.Partition) []string {
	return mapped(partitions, (*measure.Partition).Name)
}

func memberNames(members []*measure.Member) []string {
	return mapped(members, func(m *measure.Member) string { return m.Name })
}

// namePartitions is "orders-3", "orders-3 and orders-4", or "12 partitions of orders".
func namePartitions(partitions []*measure.Partition) string {
	const few = 3
	if topic := aboutPartitions(partitions...).Topic; len(partitions) > few && topic != "" {
		return words.Count(len(partitions), "partition") + " of " + topic
	}
	return words.List(partitionNames(partitions))
}

func backlogOf(p *measure.Partition) int64 { return p.Backlog }

// current lists the readable partitions of the topics that the group subscribes to.
func (in Input) current(keep func(*measure.Partition) bool) []*measure.Partition {
	return filter(in.Partitions, func(p *measure.Partition) bool { return p.Log != nil && !p.Leftover && keep(p) })
}
