package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var pollStalled = Rule{
	ID:       "poll/stalled",
	Title:    "All of a member's backlogged partitions have stopped, for longer than its commit interval explains",
	Severity: "critical; warning while a slow commit could still explain it",
	Worst:    report.Critical,
	Needs:    Members | Offsets,
	Reads:    []Source{Cluster, History},
	Why: "Heartbeats come from a background thread, so a member whose handler never returns stays in a Stable group " +
		"and keeps its partitions. The topic's total still moves, which hides it. kdoctor judges each member: its wait " +
		"counts from its last commit or its oldest unread record, whichever is later, and must be over twice its longest " +
		"usual gap between commits and long against its poll limit (a minute at the default, and half that if all members stop). With no interval known, an " +
		"old backlog that does not move is a warning and the run is inconclusive. So is a wait that one batch could take, after a burst or a restart has left a backlog. A Kafka Streams task that restores its " +
		"state is no stall. A share group has stalled when no start offset advances for longer than a record lock.",
	Cure: "Dump the member's threads while it is blocked and find what the handler waits for: a full queue, a lock, " +
		"a call without a timeout. Restarting it frees its partitions until the next time. For good, keep polling and " +
		"pause the partitions whose work is backed up. A longer session timeout changes nothing, because heartbeats never stopped.",
	Judge: judgeStalled,
}

const (
	// defaultPollLimit is max.poll.interval.ms wherever it is not set.
	defaultPollLimit = 5 * time.Minute
	// longestScale is the most by which a long poll limit stretches the wait that is critical.
	longestScale = 5
	// allStopped divides that wait where no member commits, as the whole group is then down.
	allStopped = 2
	// beforeEviction divides a short poll limit, so that a stall is critical well before the member is evicted.
	beforeEviction = 2
)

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
	all := len(in.Members) > 1 && !slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return len(m.Partitions) > 0 && !m.Overdue() })
	stalls := mapped(in.Members, func(m *measure.Member) stall { return in.stallOf(m, all) })
	slices.SortStableFunc(stalls, func(a, b stall) int {
		return cmp.Or(cmp.Compare(b.progress, a.progress), cmp.Compare(b.waited.AtMost, a.waited.AtMost), cmp.Compare(b.waited.AtLeast, a.waited.AtLeast))
	})
	var stalled []stall
	var unsure []*measure.Partition
	worst := stall{member: in.Members[0]}
	for _, s := range stalls {
		switch waiting := s.member.Backlogged(); {
		case s.progress >= suspect && len(filter(waiting, isMaybeAborted)) == len(waiting):
			unsure = append(unsure, waiting...)
			continue
		case s.progress == suspect && len(stalled) > 0 && !s.member.CommitInterval.Known() && s.waited.AtMost < stalled[0].waited.AtMost/clearlyOlder:
			// It has committed long since the first one stopped, so it may only commit seldom.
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
		stalled = unexplainedOrAll(in, stalled, func(s stall) []*measure.Partition { return s.member.Backlogged() })
		// A member with a short poll limit is about to be evicted, which says more.
		return in.conclude(stalled[0].progress, stalled[0].member.CommitInterval, in.stallFinding(stalled)).pendingIf(worst.waited.AtLeast < measure.SlowBatch)
	case len(unsure) > 0:
		return merged(in.maybeAborted(unsure), out)
	}
	return out
}

// stall is how far a member has stopped.
type stall struct {
	member   *measure.Member
	progress progress
	waited   measure.Bounds
	// polling says that it still commits, but none of its partitions moves.
	polling bool
}

// stallOf weighs a member's wait for a commit. all says that every other member is overdue too.
func (in Input) stallOf(m *measure.Member, all bool) stall {
	if frozen := in.frozenOf(m); frozen.whole {
		// A timer repeats the same offsets during one long batch too.
		if in.Ago(in.CommitsFrom()) < measure.SlowBatch {
			frozen.progress = min(frozen.progress, undecided)
		}
		return stall{m, frozen.progress, measure.Oldest(frozen.partitions).SinceProgress, true}
	}
	s := stall{member: m, waited: m.SinceCommit}
	// After a loss of records, a consumer that has jumped to the end of an idle log has nothing to commit.
	if m.Epoch == snapshot.EpochAway || !slices.ContainsFunc(m.Backlogged(), func(p *measure.Partition) bool {
		return (!p.LagKnown() || p.Committed >= p.Start || !in.Idle(p)) && !in.heldBack(p)
	}) {
		return s
	}
	limit, usual := cmp.Or(m.RebalanceTimeout, m.Client.Facts().RebalanceTimeout, defaultPollLimit), in.Thresholds.StallAfter
	if all {
		usual /= allStopped
	}
	floor := max(min(usual, limit/beforeEviction), time.Duration(float64(usual)*min(longestScale, float64(limit)/float64(defaultPollLimit))))
	s.progress = weigh(m.SinceCommit, m.CommitInterval, floor, m.Committed != 0)
	// Nobody can commit during a rebalance, which may have waited for a dead member's session.
	// A member's first batch after it holds all that came meanwhile.
	since := in.Ago(in.Timeline.LastRebalance())
	halted := since <= floor && s.waited.AtLeast-since <= in.LongestDeath(&m.Member)
	if s.progress == stopped && (halted || s.waited.AtLeast <= in.LongestBatch(m)) {
		s.progress = suspect
	}
	if since <= min(m.CommitInterval.WellPast(), floor) {
		s.progress = min(s.progress, undecided)
	}
	if in.MayRestore(m) {
		s.progress = min(s.progress, suspect)
	}
	return s
}

func (in Input) stallFinding(stalls []stall) Finding {
	worst, stalled := stalls[0], mapped(stalls, func(s stall) *measure.Member { return s.member })
	m, has, have := worst.member, worst.progress.hedged("has", "may have"), worst.progress.hedged("have", "may have")
	f := newFinding(worst.progress.severity(), report.Inferred, aboutMember(&m.Member), m.Name+" "+has+" stopped consuming")
	f.Cause = blockedMember
	for _, other := range stalled {
		f.Scope = append(f.Scope, other.Backlogged()...)
	}

	frozen, facts := m.Backlogged(), m.Client.Facts()
	waiting := total(frozen, backlogOf)
	f.say("Its commits have not moved for %s while %s %s on %s; %s.", lasted(worst.waited),
		words.Count(waiting, "record"), words.Agree(waiting, "waits", "wait"), namePartitions(frozen), describeInterval(m.CommitInterval))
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
	if worst.polling {
		f.say("It keeps committing the same offsets, so it still polls and will not be evicted: its workers are blocked, or it has paused and never resumed.")
		f.orElse("partition/stuck", "its partitions were paused and never resumed, or each has a record that keeps failing", "A stack dump would show idle workers, not blocked ones.")
		f.advise("See what the workers of %s wait for: %s. Then restart it.", m.Name, facts.StackDump)
		f.advise("Put a timeout on that call, and make sure that every pause has its resume.")
		f.WontHelp = []string{"Longer timeouts."}
		return f
	}
	if in.MayRestore(m) {
		f.say("It has committed nothing since it took over its tasks, so it may only be restoring their state. Its log would say so.")
		f.advise("Check again in a minute. A restart would only begin a restore anew.")
		return f
	}
	predictEviction(&f, m)
	in.addLookAlikes(&f, worst, len(stalled) == 1)
	f.advise("While %s is still blocked, see what it waits for: %s.", m.Name, facts.StackDump)
	if facts.CommitsAhead {
		f.advise("Then restart it, to free its partitions. By default %s has already committed the record in hand, so a restart skips that record.", facts.Name)
	} else {
		f.advise("Then %s, to free its partitions.", restartStep(m.Client))
	}
	adviseKeepPolling(&f, "poll/stalled", m.Client)
	return f
}

// addLookAlikes names the other causes that would leave the same evidence. alone says that no other member has stopped.
func (in Input) addLookAlikes(f *Finding, s stall, alone bool) {
	m, frozen := s.member, s.member.Backlogged()
	if s.progress == suspect && s.waited.AtLeast <= in.LongestBatch(m) {
		f.orElse("lag/growing", "it is deep in one long batch of the backlog that a burst or a restart left", "Two stack dumps would show the handler on different records.")
	} else if s.progress == suspect && m.CommitInterval.Basis != measure.Own {
		const settle = "A longer --window, or history, would show its next commit."
		if in.Overloaded(&m.Assignment) {
			f.orElse("assignment/hot-partition", "it is sent far more than its peers, and is deep in one long batch", settle)
		} else if !in.StoppedTogether(&m.Assignment) {
			f.orElse("lag/growing", "it is only too slow, and is deep in one long batch", settle)
		}
	}
	if p := frozen[0]; alone && len(frozen) == 1 {
		f.say("With only %s behind, a blocked loop and a poison record at offset %d look alike.", p.Name(), recordInHand(p, m.Client))
		f.orElse("partition/stuck", "one record on "+p.Name()+" fails again and again", "The member's log would repeat the same error; a stack dump would show a blocked handler.")
	}
	if m.InstanceID != "" && (m.SessionTimeout == 0 || m.SinceCommit.AtLeast < m.SessionTimeout+m.CommitInterval.Allowance()) {
		f.say("It is a static member, so it may also be dead: its partitions are held for it until its session times out.")
		f.orElse("timeout/session", "static member "+m.InstanceID+" is dead and its partitions are held for it", "See whether the process still runs on "+m.Host+".")
	}
}

// predictEviction says what the client will do about a blocked loop, and when.
func predictEviction(f *Finding, m *measure.Member) {
	facts, limit := m.Client.Facts(), m.RebalanceTimeout
	switch left := limit - m.SinceCommit.AtLeast; {
	case facts.WhenBlocked == clients.Stays:
		f.say("%s has no poll limit, so it will hold its partitions until it is restarted.", facts.Name)
	case limit == 0 || facts.WhenBlocked == clients.StopsHeartbeating || facts.HasPollLimit() && !facts.ShowsPollLimit():
	case facts.HasPollLimit() && left > 0:
		f.say("It will be evicted in about %s (%s is %d).", words.Duration(left), facts.Settings.PollLimit, limit.Milliseconds())
		f.Evidence["eviction_in_seconds"] = report.Seconds(left)
	case facts.HasPollLimit() && m.InstanceID == "" && -left > m.CommitInterval.WellPast():
		f.say("It has outlived its %s of %d, so it still polls: it is paused, or its workers are blocked.", facts.Settings.PollLimit, limit.Milliseconds())
	case left > 0:
		f.say("Its poll limit is %s, so Java and librdkafka clients will leave the group in about %s.", words.Duration(limit), words.Duration(left))
	}
	if limit > 0 {
		f.Evidence["rebalance_timeout_ms"] = report.Millis(limit)
	}
}
