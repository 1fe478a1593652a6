package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var assignmentUnowned = Rule{
	ID:       "assignment/unowned",
	Title:    "A subscribed partition lastingly has no owner",
	Severity: "critical; warning if it has never held a record, or its topic never existed",
	Worst:    report.Critical,
	Needs:    Membership | Offsets,
	Reads:    []Source{Cluster, History},
	Why: "Nobody reads a partition that the assignment leaves out, and the group still shows Stable. It happens when " +
		"partitions were added and the leader has not refreshed its metadata, when an assignor is faulty, and when a static " +
		"member has left and its partitions are held for it.",
	Cure: "Restart one member, which makes the group assign again. If partitions were just added, the members notice " +
		"within metadata.max.age.ms, five minutes by default. If it comes back, suspect a custom assignor.",
	Detection: "A partition has no owner between the two rounds of a cooperative rebalance too, so that must last before it counts. " +
		"A group whose topic was deleted, or whose topics do not exist, is also reported by this rule.",
	Judge: judgeUnowned,
}

func judgeUnowned(in Input) Outcome {
	if out, unsettled := in.unsettled(report.Critical); unsettled {
		return out
	}
	if f, missing := in.missingTopics(); missing {
		return found(f)
	}
	orphans := in.current(func(p *measure.Partition) bool { return p.Owner == nil })
	limit, lasted := in.Thresholds.UnownedAfter, in.unchangedFor()
	away := filter(in.Members, func(m *measure.Member) bool { return m.Epoch == snapshot.EpochAway && m.SinceCommit.AtMost > 0 })
	switch {
	case len(orphans) > 0:
		// The records that wait there date it, as far back as the assignment is known to have stood.
		lasted = max(lasted, min(in.Unowned.SinceCommit.AtLeast, in.Ago(max(in.Timeline.LastRebalance(), in.Timeline.From))))
	case len(away) > 0:
		// A restart is what static membership is for, so it gets longer.
		orphans, limit = away[0].Partitions, in.Thresholds.StuckAfter
		lasted = max(lasted, away[0].SinceCommit.AtLeast)
	default:
		return pass()
	}
	if lasted < limit {
		return unknown("partitions had no owner, as is normal for a moment; --window "+words.Duration(limit+secondLook)+" would show whether it lasts", report.Critical).pendingIf(true)
	}

	severity := report.Warning
	if slices.ContainsFunc(orphans, func(p *measure.Partition) bool { return p.End > 0 }) {
		severity = report.Critical
	}
	f := newFinding(severity, report.Observed, aboutPartitions(orphans...), "nobody reads "+namePartitions(orphans))
	f.Cause, f.Scope = unownedPartitions, orphans
	f.Evidence["partitions"] = report.List(partitionNames(orphans))
	f.Evidence["unowned_seconds"] = report.Seconds(lasted)
	if m := orphans[0].Owner; m != nil {
		f.say("Static member %s left at least %s ago, and they are held for it until its session times out.", m.Name, words.Duration(lasted))
		f.advise("Start %s again with the same group.instance.id, or remove it from the group.", m.Name)
		return found(f)
	}
	if in.State == snapshot.StateNotReady {
		f.say("The group has been NotReady for at least %s, and assigns no task while it is.", words.Duration(lasted))
		f.advise("See the application's log: a source topic is missing, an internal topic cannot be created, or co-partitioned topics differ in size.")
		return found(f)
	}
	f.say("The group is %s and has left %s out of its assignment for at least %s.", in.State, words.Agree(len(orphans), "it", "them"), words.Duration(lasted))
	if !slices.ContainsFunc(orphans, (*measure.Partition).LagKnown) {
		f.say("There has never been a commit there. Members learn of added partitions within metadata.max.age.ms, five minutes by default.")
	}
	f.advise("Restart one member, so that the group assigns again. If that does not cover every partition, the assignor %q is at fault.", in.Assignor)
	return found(f)
}

// missingTopics finds subscribed topics that do not exist. One that was never
// there is only noted, as long as the group has others to read.
func (in Input) missingTopics() (Finding, bool) {
	subscribed := in.Subscribed()
	absent := filter(subscribed, func(name string) bool {
		topic := in.Snapshot.Topic(name)
		return topic != nil && topic.Access.Status == snapshot.StatusAbsent
	})
	deleted := filter(absent, in.Timeline.EverAssigned)
	all := len(absent) > 0 && len(absent) == len(subscribed)
	if !all && len(deleted) == 0 {
		return Finding{}, false
	}
	f := newFinding(report.Warning, report.Observed, report.Subject{Topic: absent[0]}, "the group subscribes only to "+words.List(absent)+", which "+words.Agree(len(absent), "does", "do")+" not exist")
	if len(deleted) > 0 {
		f.Subject.Topic, f.Summary = deleted[0], words.List(deleted)+" "+words.Agree(len(deleted), "was", "were")+" deleted while the group read "+words.Agree(len(deleted), "it", "them")
		if all {
			f.Severity = report.Critical
		}
	}
	f.Cause = missingTopic
	f.Evidence["missing_topics"] = report.List(absent)
	f.say("The members stay in the group and wait for it, with no error.")
	f.advise("Create the topic, or correct its name in the consumers' config.")
	return f, true
}
