package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var rebalanceFrequent = Rule{
	ID:       "rebalance/frequent",
	Title:    "Rebalances keep coming",
	Severity: "warning; critical in a storm; info for a deploy, or once they have ended",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, History, Log},
	Why: "Every rebalance stops commits, and under an eager assignor consumption too. Records that were handled and not yet " +
		"committed may be handled again by the next owner.",
	Cure: "Find out why the named member keeps leaving: a crash, an out-of-memory kill, a failing liveness probe, an " +
		"autoscaler without a cool-down, or code that makes a new consumer for each task. Static membership " +
		"(group.instance.id) lets a member restart without a rebalance; a cooperative assignor makes each one cheaper.",
	Detection: "A count alone proves little, since a rolling deploy of eight members costs sixteen rebalances. kdoctor looks for " +
		"what a deploy does not explain: a third member in turn that replaced another and left, rounds in which nobody came " +
		"or went, members that come and go within one rebalance, and a member whose log shows that it was put out. The " +
		"trouble counts as over once no rebalance has come for twice the usual time between them. Without history the count " +
		"is a lower bound, over the time watched.",
	Judge: onClusterOrLog(Members, judgeFrequentOrLogged),
}

const (
	// stormSpan is the time over which a storm is counted. Over half as many within
	// stormOnset are a storm that has just begun.
	stormSpan  = 10 * time.Minute
	stormOnset = 2 * time.Minute
	// loopRepeats is how many rebalances that no deploy explains make a loop. One may be an accident.
	loopRepeats = 2
	// loopGeneration is the first that a group can reach by one departure and return.
	loopGeneration = 3
	// A group is watched for rebalances when nothing else can show them: for calmWatch, which is longer
	// than the calm of a quick eviction loop, and for signWatch once there is a sign of one.
	calmWatch = 12 * time.Second
	signWatch = 25 * time.Second
	// followUpRounds is how many generations a start can take beyond one for each member.
	followUpRounds = 2
	// longestDeploy is longer than a rolling deploy takes, but for the largest groups.
	longestDeploy = 30 * time.Minute
)

func judgeFrequent(in Input) Outcome {
	t, c, episode := &in.Timeline, &in.Churn, in.Churn.Rebalances
	// The next rebalance, or the calm in its place, tells a storm from one that has ended.
	undecided := in.endsWithinReach(episode)
	removed := filter(t.Departures, func(d *measure.Departure) bool { return d.Reason == measure.Removed && d.Logged.Present })
	unsettled, lapsed := filter(t.Departures, in.leftWithinThisRebalance), filter(t.Departures, in.justLapsedAndReturned)
	since := in.sinceBaseline()
	out := pass().pendingIf(undecided && c.Repeats > 0)
	switch {
	case in.churning():
		// On a short timeline it takes a whole turn, seen from its start, to tell a restart from an eviction.
		untimed := !t.Long && !c.Evictions.Ongoing() && c.Repeats < loopRepeats
		mayHaveEnded := undecided && episode.Last < in.Started()
		out = found(in.churnFinding()).pendingIf(untimed || mayHaveEnded)
		if !t.Long && len(out.Findings[0].Alternatives) > 0 {
			out = out.butUnknown("a member keeps leaving; history or its --log would say whether it is evicted", report.Critical)
		}
		return out
	case in.Halted() && len(unsettled) >= loopRepeats:
		return found(in.unsettledFinding(unsettled))
	case len(removed) > 0:
		return found(in.removalFinding(removed))
	case len(lapsed) > 0:
		return found(in.lapseFinding(lapsed[len(lapsed)-1])).butUnknown("a member dropped out; history or its --log would say why", report.Critical).pendingIf(true)
	case since.Worst() > report.Info:
		return since
	case t.Count() >= in.Thresholds.FrequentRebalances && c.Job == nil:
		out = found(in.pastChurnFinding()).pendingIf(out.Pending)
	case since.Status != report.Skipped:
		out = since
	case in.Live == nil && !t.Long:
		return skip("the log has no generations; Java clients and brokers log them at INFO, librdkafka with debug=cgrp")
	case !t.Long:
		out = in.onlyWatched(words.Agree(min(t.Count(), 1), words.Count(t.Count(), "rebalance"), "no rebalance"))
	}
	if t.Long {
		return out
	}
	if sign := in.signOfLoop(); sign != "" {
		out = out.butUnknown(sign+"; a longer --window, or history, would show whether it keeps doing so", report.Critical)
	}
	return out.pendingIf(in.worthWatching())
}

func (in Input) leftWithinThisRebalance(d *measure.Departure) bool {
	return d.Unsettled && in.Ago(d.At) <= in.RebalancingFor
}

func (in Input) justLapsedAndReturned(d *measure.Departure) bool {
	return d.Reason == measure.Lapsed && d.Returned != 0 && in.Ago(d.At) < calmBefore
}

func (in Input) rebalanceCount(severity report.Severity) Finding {
	t := &in.Timeline
	span, last := in.Ago(t.From), t.Rebalances[len(t.Rebalances)-1]
	if len(t.Generations) > 0 && len(t.Generations[0].Joined) > 0 {
		span = in.Ago(t.Generations[0].At) // the group is younger than its history
	}
	summary := words.Count(t.Count(), "rebalance") + " in the last " + words.Duration(max(span, time.Second))
	switch {
	case in.Snapshot.Taken == 0:
		summary = words.Count(t.Count(), "rebalance") + " in the log"
	case span.Round(time.Minute) == time.Hour:
		summary = words.Count(t.Count(), "rebalance") + " in the last hour"
	}
	if !t.Exact {
		summary = "at least " + summary
	}
	f := newFinding(severity, report.Observed, report.Subject{}, summary)
	if e := last.Logged; e != nil {
		f = loggedFinding(severity, e, summary)
		f.Subject.MemberID, f.Subject.ClientID = "", "" // whoever logged it is not to blame
	}
	f.Evidence["rebalances"] = report.Count(t.Count())
	f.Evidence["window_seconds"] = report.Seconds(in.Ago(t.From))
	f.Evidence["last_rebalance_seconds_ago"] = report.Seconds(in.Ago(last.At))
	counts, ranked := tally(t.Rebalances, func(r measure.Rebalance) string { return r.Trigger.AsTrigger() })
	if reasons := mapped(ranked, func(reason string) string { return reason + " (" + howOften(counts[reason]) + ")" }); len(reasons) > 0 {
		f.Evidence["logged_reasons"] = report.List(reasons)
		f.say("The log gives these reasons: %s.", strings.Join(reasons, "; "))
	}
	return f
}

func (in Input) pastChurnFinding() Finding {
	f, last := in.rebalanceCount(report.Info), in.Timeline.Rebalances[len(in.Timeline.Rebalances)-1]
	f.Summary += ", the last " + in.when(last.At, last.Logged)
	switch {
	case in.reasonsUnlogged(in.Timeline.Rebalances):
		f.say("The log does not say what set them off. A deploy would do it; the coordinator's log would tell.")
	case in.Churn.Repeats == 0 && in.Churn.Evictions.Count == 0:
		f.say("Members came or were replaced and then stayed, as in a start or a deploy.")
	case !in.Churn.Rebalances.Ongoing():
		f.say("They have stopped coming.")
	}
	if in.RebalanceProtocol().Mode == clients.Eager {
		f.advise("Nothing to do now. To make deploys cheaper, use a cooperative assignor or static membership.")
	} else {
		f.advise("Nothing to do now.")
	}
	return f
}

// inStorm reports whether rebalances come at a critical rate. A log alone shows that only if it has times, and rules out a deploy.
func (in Input) inStorm() bool {
	t, storm := &in.Timeline, in.Thresholds.StormRebalances
	logged := t.Rebalances[len(t.Rebalances)-1].Logged
	shown := logged == nil || (logged.Timing != measure.Untimed && in.Churn.Repeats >= loopRepeats)
	lasting, justBegun := t.CountSince(in.Now.Add(-stormSpan)) >= storm, t.CountSince(in.Now.Add(-stormOnset)) > storm/2
	return shown && (lasting || justBegun)
}

func (in Input) churnFinding() Finding {
	t, c, severity := &in.Timeline, &in.Churn, report.Warning
	if in.inStorm() {
		severity = report.Critical
	}
	f := in.rebalanceCount(severity)
	f.Cause = restarts
	switch mostlyRestarts := most(len(c.Restarts), c.Repeats); {
	case c.Evictions.Ongoing():
		f.Cause = evictionRebalances
		f.say("Each eviction costs one rebalance when the member leaves and one when it returns.")
		f.advise("End the evictions. This says how.")
		f.run("kdoctor explain poll/evictions")
	case len(c.Restarts) > 1 && mostlyRestarts:
		in.blameRestarts(&f, c.Restarts[1:])
		// A rebalance waits for each member that has died, until its session times out.
		if slices.ContainsFunc(c.Restarts[1:], func(d *measure.Departure) bool { return d.Reason.Died() || d.Reason == measure.Unexplained }) {
			f.Cause = crashes
		}
	case in.Kind == measure.Connect:
		f.advise("Find what keeps creating, changing or restarting connectors: the leader's log gives the reason for each rebalance.")
	default:
		in.adviseOnTriggers(&f, t.Since(c.Rebalances.First))
	}
	return f
}

// unsettledFinding is for members that keep starting a rebalance anew, so that it does not end.
func (in Input) unsettledFinding(unsettled []*measure.Departure) Finding {
	f := newFinding(report.Warning, report.Inferred, report.Subject{}, words.Count(len(unsettled), "member")+" came and went within one rebalance")
	f.Cause = crashes
	in.blameRestarts(&f, unsettled)
	return f
}

// blameRestarts names the member that keeps coming and going.
func (in Input) blameRestarts(f *Finding, restarts []*measure.Departure) {
	d, times, names := mostFrequent(restarts)
	f.Subject, f.Confidence = aboutDeparture(d), report.Inferred
	f.Evidence["restarting_members"] = report.List(names)
	if times > 1 || len(names) == 1 {
		f.Summary = d.Name + " keeps leaving and rejoining: " + f.Summary
	} else {
		f.Summary = "members keep joining and leaving: " + f.Summary
	}
	f.say("%s last left %s, %s after it had joined.", d.Name, in.when(d.At, d.Logged), words.Duration(d.At.Sub(d.Joined)))
	in.explainLeaving(f, d)
}

// removalFinding is for a member whose own log shows that it was put out of the group.
func (in Input) removalFinding(removed []*measure.Departure) Finding {
	d, times, names := mostFrequent(removed)
	f := loggedFinding(report.Warning, d.Logged, d.Name+words.Agree(times, " was put out of its group", " keeps being put out of its group"))
	f.Evidence["restarting_members"] = report.List(names)
	f.Evidence["removals"] = report.Count(len(removed))
	f.say("The log shows it %s: %s.", in.loggedTimes(times, d.Logged), d.Logged.Reason)
	in.explainLeaving(&f, d)
	return f
}

// explainLeaving says why a member left, as far as that is known, and what to do about it.
func (in Input) explainLeaving(f *Finding, d *measure.Departure) {
	client := in.ClientOf(d.Member)
	surelyClosed := d.Reason == measure.Clean && (in.Timeline.Long || d.Logged != nil)
	sure := surelyClosed || d.Reason == measure.Expired
	canBeEvicted := client.Facts().WhenBlocked != clients.Stays && (in.HasMembership() || in.Live == nil)
	if !sure && canBeEvicted {
		f.orElse("poll/evictions", d.Name+" blocks its poll loop and is evicted", "Its restart count, or its whole log with --log, says which.")
	}
	switch d.Reason {
	case measure.Removed:
		in.adviseOnRemoval(f, d)
		return
	case measure.Lapsed:
		f.say("It had been silent for less than any usual poll limit, so its session probably timed out: a long pause, a lost network or a crash.")
		f.advise("If its process did not restart, look for long pauses of %s (garbage collection, CPU limits). A session timeout longer than those keeps it in the group.", d.Name)
		f.advise("If it did restart, find out why: its exit code, out-of-memory kills, liveness probes and the end of its log.")
		return
	case measure.Expired:
		f.say("It stopped without leaving, and its session timed out: a crash loop, a kill, a lost network or a long pause.")
	case measure.Clean:
		f.say("It left at once, so it was closed: a crash loop that shuts down cleanly, an autoscaler, or a consumer that is made anew for each task.")
	default:
	}
	f.adviseTo(toLearnWhyItEnds, "Find out why %s restarts: its exit code, out-of-memory kills, liveness probes and the end of its log.", d.Name)
	if canBeStatic := in.Kind != measure.Connect && in.Kind != measure.Share && client.Framework != clients.Connect; canBeStatic {
		f.advise("If restarts are by design, give each member a group.instance.id, so that a quick one needs no rebalance.")
	}
}
