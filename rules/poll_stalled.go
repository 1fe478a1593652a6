package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var pollStalled = Rule{
	ID:       "poll/stalled",
	Title:    "All of a member's backlogged partitions have stopped, for longer than its commit interval explains",
	Severity: "critical; warning while a slow commit could still explain it",
	Worst:    report.Critical,
	Needs:    Members | Offsets,
	Reads:    []Source{Cluster, History},
	Why: "Heartbeats come from a background thread, so a member whose handler never returns stays in a Stable group and keeps " +
		"its partitions. The topic's total still moves, which hides it. A member that polls without progress looks the same: " +
		"it is paused, retries a record, rolls back or cannot fetch. Only a blocked one is evicted at its poll limit.",
	Cure: "Dump the member's threads. If its handler is blocked, find what it waits for: a full queue, a lock, a call " +
		"without a timeout. A restart frees its partitions until the next time, and holds up the group for a session timeout. " +
		"For good, keep polling and pause the partitions whose work is backed up. If it is inside the client's poll, read its " +
		"log for an error that repeats. A longer session timeout changes nothing, because heartbeats never stopped.",
	Detection: "kdoctor compares how long a member's records have waited with how often it commits. One long batch after a burst, " +
		"and a Kafka Streams task that restores its state, are no stall.",
	Judge: judgeStalled,
}

func judgeStalled(in Input) Outcome {
	switch {
	case len(in.Members) == 0:
		return skip(noMembers)
	case in.Kind == measure.Share:
		return in.shareStall()
	case in.Halted():
		return in.awaitRebalance(report.Critical)
	case !slices.ContainsFunc(in.Partitions, (*measure.Partition).LagKnown):
		return pass() // lag/uncommitted speaks for a group that has never committed
	}
	stalls := slices.Clone(in.memberStates())
	slices.SortStableFunc(stalls, func(a, b memberState) int {
		return cmp.Or(cmp.Compare(b.progress, a.progress), cmp.Compare(b.waited.AtMost, a.waited.AtMost), cmp.Compare(b.waited.AtLeast, a.waited.AtLeast))
	})
	var stalled []memberState
	var unsure []*measure.Partition
	worst := memberState{member: in.Members[0]}
	for _, s := range stalls {
		switch waiting := s.member.Backlogged(); {
		case s.progress >= suspect && len(filter(waiting, isMaybeAborted)) == len(waiting):
			unsure = append(unsure, waiting...)
			continue
		case len(stalled) > 0 && mayCommitSeldom(s, stalled[0]):
		case s.progress >= suspect:
			stalled = append(stalled, s)
		}
		if s.progress > worst.progress {
			worst = s
		}
	}
	out := in.conclude(worst.progress, worst.member.CommitInterval)
	switch {
	case len(stalled) > 0:
		stalled = unexplainedOrAll(in, stalled, func(s memberState) []*measure.Partition { return s.member.Backlogged() })
		// A member with a short poll limit is about to be evicted, which says more.
		return in.conclude(stalled[0].progress, stalled[0].member.CommitInterval, in.stallFinding(stalled)).pendingIf(worst.waited.AtLeast < measure.SlowBatch)
	case len(unsure) > 0:
		return merged(in.maybeAborted(unsure), out)
	}
	return out
}

// mayCommitSeldom reports whether a member under suspicion has no known interval, and has committed long since another one stopped.
func mayCommitSeldom(s, first memberState) bool {
	return s.progress == suspect && !s.member.CommitInterval.Known() && s.waited.AtMost < first.waited.AtMost/clearlyOlder
}

func (in Input) stallFinding(stalls []memberState) Finding {
	worst, stalled := stalls[0], mapped(stalls, func(s memberState) *measure.Member { return s.member })
	m, has, have := worst.member, worst.progress.hedged("has", "may have"), worst.progress.hedged("have", "may have")
	f := newFinding(worst.progress.severity(), report.Inferred, aboutMember(&m.Member), m.Name+" "+has+" stopped consuming")
	f.Cause = blockedMember
	for _, other := range stalled {
		f.Scope = append(f.Scope, other.Backlogged()...)
	}

	frozen := m.Backlogged()
	waiting := total(frozen, backlogOf)
	if seen := in.Ago(in.CommitsFrom()); in.silentBeforeSeen(m, worst.waited) {
		f.say("It made no commit in the %s that could be seen, and the oldest of %s on %s has waited %s; %s.", words.Duration(seen),
			words.Count(waiting, "record"), namePartitions(frozen), words.Duration(measure.Oldest(frozen).Age), in.describeInterval(m.CommitInterval))
	} else {
		f.say("Its commits have not moved for %s while %s %s on %s; %s.", lasted(worst.waited),
			words.Count(waiting, "record"), words.Agree(waiting, "waits", "wait"), namePartitions(frozen), in.describeInterval(m.CommitInterval))
	}
	if before := m.CommitInterval.Stalls; before > 0 && m.CommitInterval.Basis == measure.Own {
		f.say("It has stopped for over a minute %s before in the last %s.", howOften(before), words.Duration(in.Ago(in.ActiveFrom())))
		f.Evidence["earlier_stalls"] = report.Count(before)
	}
	if m.RebalanceTimeout > 0 {
		f.Evidence["rebalance_timeout_ms"] = report.Millis(m.RebalanceTimeout)
	}
	f.Evidence["member_states"] = report.List(mapped(worst.may, func(a activity) string { return string(a) }))
	in.recordWait(&f, worst.waited, m.CommitInterval)
	f.Evidence["partitions"] = report.List(partitionNames(frozen))
	f.Evidence["waiting_records"] = report.Count(waiting)
	f.Evidence["stalled_members"] = report.List(memberNames(stalled))
	if others := stalled[1:]; len(stalled) == len(in.Members) && len(others) > 0 {
		f.Summary = fmt.Sprintf("%s %s stopped consuming", words.All(len(stalled), "member"), have)
		f.Details[0] = m.Name + " has waited longest. " + f.Details[0]
		f.say("When all stop together, look first at what they share: a database, a lock or a downstream service.")
	} else if len(others) > 0 {
		f.say("%s %s stopped too.", words.List(memberNames(others)), words.Agree(len(others), has, have))
	}
	switch {
	case worst.stillPolls():
		in.adviseOnPolling(&f, worst)
	case in.MayRestore(m):
		f.say("It has committed nothing since it took over its tasks, so it may only be restoring their state. Its log would say so.")
		f.advise("Check again in a minute. A restart would only begin a restore anew.")
	default:
		in.adviseOnSilence(&f, worst, len(stalled) == 1)
	}
	return f
}
