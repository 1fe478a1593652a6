package rules

import (
	"cmp"
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// This file has the parts of rebalance/frequent for which a log is the only evidence.

const (
	// largeDeploy is the rebalances of a rolling deploy of 25 members, and costliestRestart those of one cooperative member's.
	largeDeploy      = 50
	costliestRestart = 4
)

func judgeFrequentOrLogged(in Input) Outcome {
	out := judgeFrequent(in)
	if !in.Log.Tells || out.Worst() > report.Info {
		return out
	}
	fruitless, expired := in.FruitlessJoins(), in.expiredUntilEmpty()
	unnumbered, lastJoin := in.UnnumberedJoins()
	var f Finding
	switch {
	case fruitless.Ongoing():
		f = in.fruitlessFinding(fruitless)
	case len(expired) > 0:
		f = in.emptiedFinding(expired)
	case len(out.Findings) > 0:
		return out
	case fruitless.Count > 0:
		f = loggedFinding(report.Info, fruitless.Latest, fruitless.Latest.Who()+" joined one generation "+in.loggedTimes(fruitless.Count, fruitless.Latest))
		f.advise("%s", ifItReturns+"rebalance/frequent")
	case unnumbered.Count >= in.Thresholds.FrequentRebalances && !in.Timeline.Long:
		f = in.unnumberedFinding(unnumbered, lastJoin)
	default:
		return out
	}
	out.Findings = nil
	return merged(found(f), out)
}

// unnumberedFinding counts rebalances by a member's joins, for a client that logs neither generations nor reasons.
func (in Input) unnumberedFinding(joins measure.Episode, last *measure.LogEvent) Finding {
	severity := report.Info
	if joins.Ongoing() && joins.Count >= largeDeploy {
		severity = report.Warning
	}
	f := loggedFinding(severity, last, "at least "+words.Count(joins.Count, "rebalance")+" in "+words.Duration(joins.Last.Sub(joins.First))+", the last "+in.when(last.At, last))
	f.Subject.MemberID, f.Evidence["rebalances"] = "", report.Count(joins.Count) // whoever logged it is not to blame
	f.say(unloggedReasons)
	f.advise("Pass the coordinator's log with --log: it gives the reason for each.")
	return f
}

const unloggedReasons = "The log does not say what set them off. A member that keeps restarting or rejoining would do it, and so would a deploy of a large group."

// reasonsUnlogged reports whether a log is all that shows most of some rebalances, and gives no reason for them.
func (in Input) reasonsUnlogged(rebalances []measure.Rebalance) bool {
	return 2*len(unexplainedRebalances(rebalances)) > len(rebalances)
}

func unexplainedRebalances(rebalances []measure.Rebalance) []measure.Rebalance {
	return filter(rebalances, func(r measure.Rebalance) bool { return r.Logged != nil && r.Trigger == nil })
}

// moreThanADeploy reports whether a member that stayed has logged more rebalances in a row than all but the largest deploys take.
func (in Input) moreThanADeploy() bool {
	recent := in.Timeline.Since(in.Churn.Rebalances.First)
	changes := len(in.Timeline.Joins) + len(in.Timeline.Departures)
	return len(unexplainedRebalances(recent)) >= max(largeDeploy, costliestRestart*max(len(in.Members), changes))
}

func (in Input) fruitlessFinding(joins measure.FruitlessJoins) Finding {
	last := joins.Latest
	f := loggedFinding(report.Warning, last, last.Who()+" keeps joining its group again, and gets the generation that it had")
	f.Evidence["joins"] = report.Count(joins.Count)
	f.say("It has joined %s in %s, the last %s, and got generation %d each time.",
		howOften(joins.Count), words.Duration(joins.Last.Sub(joins.First)), in.when(last.At, last), last.Generation)
	f.say("The coordinator starts no rebalance for that, so the other members are not disturbed.")
	if joins.Trigger == nil || joins.Trigger.Cause.Reason() == "" {
		f.advise("Read the lines before each join in its log: they say why it asks.")
		return f
	}
	f.say("The log gives the reason: %s.", joins.Trigger.Reason)
	adviseOnTrigger(&f, joins.Trigger)
	return f
}

// expiredUntilEmpty lists the sessions that expired of late, if the coordinator's log ends with the group left empty by one.
func (in Input) expiredUntilEmpty() []*measure.Departure {
	generations, departures := in.Log.Of(snapshot.LogGeneration), in.Timeline.Departures
	if in.Live != nil || len(generations) == 0 || generations[len(generations)-1].Reason != snapshot.GroupIsEmpty {
		return nil
	}
	expired := filter(departures, func(d *measure.Departure) bool { return d.Reason == measure.Expired && d.Logged.Present })
	if len(expired) == 0 || expired[len(expired)-1] != departures[len(departures)-1] {
		return nil
	}
	return expired
}

// emptiedFinding is a warning only if a member that came after an expiry expired too. Members that are killed together may have been stopped on purpose.
func (in Input) emptiedFinding(expired []*measure.Departure) Finding {
	last, severity := expired[len(expired)-1], report.Info
	if slices.ContainsFunc(expired, func(d *measure.Departure) bool { return d.Joined >= expired[0].At }) {
		severity = report.Warning
	}
	f := loggedFinding(severity, last.Logged, words.Count(len(expired), "session")+" expired, and the group is empty when the log ends")
	f.Evidence["expired_sessions"] = report.Count(len(expired))
	f.say("%s was the last to go, %s. It stopped without leaving: a crash, a kill, a lost network or a long pause.", last.Name, in.when(last.At, last.Logged))
	f.advise("If the group should run, find out why %s stopped: its exit code, out-of-memory kills, liveness probes and the end of its own log.", last.Name)
	return f
}

// adviseOnRemoval is for a member whose log shows that it was put out of its group, and not why.
func (in Input) adviseOnRemoval(f *Finding, d *measure.Departure) {
	client := in.ClientOf(d.Member)
	facts := client.Facts()
	if facts.WhenBlocked == clients.Leaves || facts.WhenBlocked == clients.BlockedUnknown {
		f.say("Its process lived on, so it overran its poll interval, missed a rebalance, or its heartbeats did not arrive in time. Records that it had not committed are handled again.")
		smaller := "make the handler faster"
		if facts.Settings.BatchSize != "" {
			smaller = "lower " + facts.Settings.BatchSize
		}
		f.advise("See whether a batch takes longer than %s. If so, %s, or raise that limit above the longest batch.", cmp.Or(facts.Settings.PollLimit, snapshot.KeyPollInterval), smaller)
	} else {
		f.say("Its process lived on, so its heartbeats did not arrive in time or it missed a rebalance. Records that it had not committed are handled again.")
	}
	f.advise("Look for long pauses of %s (garbage collection, CPU limits, a blocked event loop), and at the network to its coordinator.", d.Name)
	if !in.Log.HasCoordinators() {
		f.advise("The coordinator's log says which timeout ran out: pass it with --log.")
	}
}

// adviseOnTriggers is for rebalances that no member's coming or going explains.
func (in Input) adviseOnTriggers(f *Finding, rebalances []measure.Rebalance) {
	logged := filter(rebalances, func(r measure.Rebalance) bool { return r.Unprompted && r.Trigger != nil })
	if len(logged) > 0 {
		e := logged[len(logged)-1].Trigger
		f.Subject = report.Subject{MemberID: e.MemberID, ClientID: e.ClientID, File: e.File, Line: int(e.Line)}
		if e.Cause == snapshot.CauseRejoin || e.Cause == snapshot.CauseRevocation {
			f.Summary = e.Who() + " keeps joining again while nobody comes or goes: " + f.Summary
		}
		adviseOnTrigger(f, e)
		return
	}
	if in.reasonsUnlogged(rebalances) {
		f.Confidence = report.Inferred
		f.say(unloggedReasons)
	} else {
		f.say("No member was seen to come or go in most of them. A subscription that keeps changing, topics that come and go under a pattern, or a call to enforceRebalance would do that.")
	}
	if in.Log.HasCoordinators() {
		f.advise(`Read the coordinator's lines "Preparing to rebalance", which name the member that set each off, and then that member's own log.`)
	} else {
		f.advise("Pass the coordinator's log, or that of every member, with --log: only the member that sets off a rebalance logs why.")
	}
}

func adviseOnTrigger(f *Finding, e *measure.LogEvent) {
	switch e.Cause {
	case snapshot.CauseMetadata:
		f.advise("Find what keeps creating, deleting or growing the subscribed topics, or narrow the subscription's pattern.")
	case snapshot.CauseEnforced:
		f.advise("Find where %s calls enforceRebalance(); Kafka Streams does so every ten minutes while it warms up a task.", e.Who())
	case snapshot.CauseSubscription:
		f.advise("Find where %s calls subscribe() with other topics; one call at the start is enough.", e.Who())
	case snapshot.CauseStaleConfig:
		f.advise("Check that every worker with this group.id has the same config.storage.topic, and that the topic has one partition. Two Connect clusters must not share a group.id.")
	case snapshot.CauseRevocation:
		f.advise("Partitions are being moved in every round. Check that all members have the same assignor, subscription and client version.")
	default:
		f.advise("Read the log of %s for why it asks to join: a subscription that keeps changing, topics that come and go under a pattern, or a call that forces a rebalance.", e.Who())
	}
}
