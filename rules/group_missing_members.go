package rules

import (
	"fmt"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var groupMissingMembers = Rule{
	ID:       "group/missing-members",
	Title:    "The group has fewer members than expected or than it kept up with, is missing, or is too full for one",
	Severity: "critical against a given count; otherwise a warning, or as severe as the lag beneath it; info for a refusal in a log that is over",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, History, Log},
	Why: "A member that the coordinator refuses, for its assignors or its session timeout, leaves no trace on the broker: no " +
		"rebalance, no record, no log line. The group stays Stable, and the remaining members do the work of those that are " +
		"missing.",
	Cure: "Find the instances that are not in the member list and read their logs, or pass them with --log. Pass their " +
		"config with --consumer-config to see whether it can join. Count one member for each consumer thread, not for each process.",
	Detection: "Give the expected count with --expect-members, or as members in .kdoctor.yaml. A group that is named there and does " +
		"not exist is reported too. Without a count, the group is compared with the baseline, if there is one. A group that " +
		"lost members and has been falling behind since is always reported.",
	Judge: judgeMissingMembers,
}

// arrivalGap is the time between the members of a service that starts.
const arrivalGap = 5 * time.Second

func judgeMissingMembers(in Input) Outcome {
	if f, refused := in.refusal(snapshot.LogRefusedSize, "a consumer was refused: the group has reached its maximum size"); refused {
		f.advise("Run fewer consumers, as those beyond the number of partitions sit idle, or raise the brokers' group.max.size (group.consumer.max.size for KIP-848).")
		return found(f)
	}
	// With a config, this may be the check before the group's first deploy.
	shouldExist := in.Expected.Where != "" && in.Config == nil
	if shouldExist && in.Live != nil && in.Live.Described.Status == snapshot.StatusAbsent {
		f := newFinding(report.Critical, report.Observed, report.Subject{}, "the group does not exist")
		f.say("It is expected by %s. It never started, was deleted, or was empty for so long that its offsets expired.", in.Expected.Where)
		f.advise("Start its consumers, and check that they use this cluster and this group id. If it is no longer wanted, remove its entry.")
		return found(f)
	}
	if out, lacking := in.lacks(Members); lacking {
		return out
	}
	if in.betweenRuns() {
		return skip("the job is between two runs")
	}
	present := len(filter(in.Members, func(m *measure.Member) bool { return m.Epoch != snapshot.EpochAway }))
	if present >= in.Expected.Members {
		out := pass()
		if in.Expected.Members == 0 {
			out = in.fewerThanInBaseline(present)
		}
		if f, lost := in.behindSinceMembersLeft(present); lost && len(out.Findings) == 0 {
			return found(f).pendingIf(in.membersMayBeArriving())
		}
		return out
	}
	if in.restarting() {
		return unknown("the group may only be restarting", report.Critical).pendingIf(true)
	}
	f := newFinding(report.Critical, report.Observed, report.Subject{}, fmt.Sprintf("the group has %d of %s", present, words.Count(in.Expected.Members, "expected member")))
	f.Cause = missingMembers
	f.Evidence["members"] = report.Count(present)
	f.Evidence["expected_members"] = report.Count(in.Expected.Members)
	in.sayWhoIsGone(&f, in.Expected.Members-present)
	f.advise("Pass the log of a missing instance with --log, or its config with --consumer-config, to see whether it was refused.")
	return found(f).pendingIf(in.membersMayBeArriving())
}

// sayWhoIsGone names the latest so many members that left for good.
func (in Input) sayWhoIsGone(f *Finding, missing int) {
	left := filter(in.Timeline.Departures, func(d *measure.Departure) bool { return d.Returned == 0 })
	if left = left[max(0, len(left)-missing):]; len(left) > 0 {
		f.say("%s left and did not come back.", words.List(mapped(left, func(d *measure.Departure) string { return d.Name })))
	} else {
		f.say("The others are not running, cannot reach the cluster, or were refused, which leaves no trace on the broker.")
	}
}

// membersMayBeArriving goes by rebalances, since each member that arrives sets one off.
func (in Input) membersMayBeArriving() bool {
	return in.Rebalancing() || in.Ago(in.Timeline.LastRebalance()) < arrivalGap
}
