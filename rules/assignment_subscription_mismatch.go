package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var assignmentSubscriptionMismatch = Rule{
	ID:       "assignment/subscription-mismatch",
	Title:    "Members subscribe to different topics, or have taken the group id of a reader that calls assign()",
	Severity: "warning",
	Worst:    report.Warning,
	Needs:    Membership,
	Reads:    []Source{Cluster, History},
	Why: "This is usually two services, or two listeners, that share a group id. A restart of either rebalances both, a " +
		"topic's partitions go only to its subscribers, and where the two read the same topic each sees only part of it. A " +
		"reader that calls assign() is no member, and its commits are refused from the moment that one joins.",
	Cure: "Give each service or listener its own group id. Before the moved one starts, copy its offsets to the new " +
		"group with kafka-consumer-groups --reset-offsets, or it begins at its auto.offset.reset.",
	Detection: "kdoctor compares the members' subscriptions. Only history shows a reader that calls assign().",
	Judge:     func(in Input) Outcome { return merged(judgeSubscriptions(in), judgeDisplacedReaders(in)) },
}

// subscription is a set of topics and the members that ask for exactly those.
type subscription struct {
	topics  []string
	members []*measure.Member
}

// subscriptions lists the distinct subscriptions, the most common first.
func (in Input) subscriptions() []subscription {
	var distinct []subscription
	for _, m := range in.Members {
		topics := m.Topics
		if m.Pattern != "" {
			topics = append(slices.Clone(topics), "/"+m.Pattern+"/")
		}
		if len(topics) == 0 {
			continue // its subscription could not be read
		}
		i := slices.IndexFunc(distinct, func(s subscription) bool { return slices.Equal(s.topics, topics) })
		if i < 0 {
			i, distinct = len(distinct), append(distinct, subscription{topics: topics})
		}
		distinct[i].members = append(distinct[i].members, m)
	}
	slices.SortStableFunc(distinct, func(a, b subscription) int { return cmp.Compare(len(b.members), len(a.members)) })
	return distinct
}

func judgeSubscriptions(in Input) Outcome {
	if out, unsettled := in.unsettled(report.Warning); unsettled {
		return out
	}
	distinct := in.subscriptions()
	if len(distinct) < 2 {
		return pass()
	}
	odd := distinct[len(distinct)-1].members[0]
	f := newFinding(report.Warning, report.Observed, aboutMember(&odd.Member), fmt.Sprintf("the members have %d different subscriptions", len(distinct)))
	f.Cause = mixedSubscriptions
	f.Evidence["subscriptions"] = report.List(mapped(distinct, func(s subscription) string { return strings.Join(s.topics, ",") }))
	const shown = 4
	for _, s := range distinct[:min(shown, len(distinct))] {
		f.say("%s %s to %s.", words.List(memberNames(s.members)), words.Agree(len(s.members), "subscribes", "subscribe"), words.List(s.topics))
	}
	f.advise("If these are different services or listeners, give each its own group id, and copy its offsets to the new group before it starts.")
	f.advise("If they are one service, finish the deploy or correct the odd one's topic list.")
	return found(f)
}

// displacedAt is when members took the group id from a reader of a topic that has had records since, or 0.
func (in Input) displacedAt(topic []*measure.Partition) snapshot.Time {
	if len(in.Members) == 0 || !slices.ContainsFunc(topic, func(p *measure.Partition) bool { return p.Lag > measure.MarkerLag }) {
		return 0
	}
	return slices.Max(mapped(topic, in.DisplacedAt))
}

func judgeDisplacedReaders(in Input) Outcome {
	if len(in.Members) == 0 {
		return skip(noMembers)
	}
	var findings []Finding
	for _, topic := range in.leftoverTopics() {
		at, name := in.displacedAt(topic), topic[0].Topic.Name
		if at == 0 {
			continue
		}
		lag := total(topic, func(p *measure.Partition) int64 { return p.Lag })
		f := newFinding(report.Warning, report.Inferred, report.Subject{Topic: name}, "two services seem to share the group id, and the one that reads "+name+" cannot commit")
		f.Evidence["lag_records"] = report.Count(lag)
		f.Evidence["refused_seconds"] = report.Seconds(in.Ago(at))
		f.say("A reader that calls assign() committed on %s until members that subscribe to %s joined, %s.", name, words.List(in.Subscribed()), in.agoAndAt(at))
		f.say("While the group has members, the coordinator refuses that reader's commits. They are %s behind, which it handles again when it restarts.", words.Count(lag, "record"))
		f.advise("Give %s a group id of %s own, and copy %[2]s offsets to the new group first.", words.List(memberNames(in.Members)), words.Agree(len(in.Members), "its", "their"))
		f.WontHelp = []string{"Deleting the offsets of " + name + ", unless that reader was retired: it would start at its auto.offset.reset."}
		findings = append(findings, f)
	}
	return found(findings...)
}
