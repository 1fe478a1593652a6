package rules

import (
	"fmt"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var lagTooOld = Rule{
	ID:       "lag/too-old",
	Title:    "The oldest unread record is older than the group's max_behind",
	Severity: "critical",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster},
	Why: "The group's owner has said how far behind it may be, with max_behind in .kdoctor.yaml, and records have waited for " +
		"longer.",
	Cure: "Where another finding names the cause, this one folds under it. Otherwise the group is working off a backlog, " +
		"or commits too seldom for the limit: add members, commit more often, or raise max_behind.",
	Detection: "The limit holds whichever way the lag is going. A record counts as unread until it is committed, so the limit must " +
		"be longer than the time between the group's commits.",
	Judge: judgeTooOld,
}

func judgeTooOld(in Input) Outcome {
	limit := in.Expected.MaxBehind
	if limit == 0 {
		return skip("needs max_behind in .kdoctor.yaml")
	}
	waiting := in.current(func(p *measure.Partition) bool { return p.Unread > measure.AssumedMarker })
	old := filter(waiting, func(p *measure.Partition) bool { return p.Age > limit && !isMaybeAborted(p) })
	if len(old) == 0 {
		// An undated record has waited for at least its Age, and the watch may show that to pass the limit.
		if unsure := filter(waiting, func(p *measure.Partition) bool { return !p.Dated || p.Age > limit }); len(unsure) > 0 {
			return unknown("it is not known how long a record has waited on "+namePartitions(unsure), report.Critical).pendingIf(!unsure[0].Dated)
		}
		return pass()
	}
	old = unexplainedOrAll(in, old, func(p *measure.Partition) []*measure.Partition { return []*measure.Partition{p} })
	p := measure.Oldest(old)
	f := newFinding(report.Critical, report.Observed, report.Subject{},
		fmt.Sprintf("the oldest unread record is %s old, and the limit is %s", words.Duration(p.Age), words.Duration(limit)))
	f.Scope = old
	f.Evidence["lag_seconds"] = report.Seconds(p.Age)
	f.Evidence["max_behind_seconds"] = report.Seconds(limit)
	f.Evidence["partitions"] = report.List(partitionNames(old))
	f.say("Records are past max_behind (%s) on %s.", in.Expected.Where, namePartitions(old))
	switch interval := in.AssignmentOf(p).CommitInterval; {
	case interval.Basis == measure.Own && p.Age <= interval.Allowance():
		f.advise("Its commits come every %s: commit more often, or raise max_behind.", words.Duration(interval.Usual))
	case in.Lag.CatchUp > 0:
		f.advise("At its present speed it catches up in %s; add members to shorten that.", words.Duration(in.Lag.CatchUp))
	default:
		f.advise("Add members, or make the handler faster.")
	}
	return found(f)
}
