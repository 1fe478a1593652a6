package rules

import (
	"cmp"
	"fmt"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// This file says what a member that has stopped may be doing, what will become of it, and what to do.

// adviseOnPolling is for a member that is known to poll, and makes no progress.
func (in Input) adviseOnPolling(f *Finding, s memberState) {
	m, facts := s.member, s.member.Client.Facts()
	if s.frozen.whole {
		f.say("It keeps committing the same offsets, so it still polls and will not be evicted.")
	} else {
		f.say("It has outlived its %s of %d, so it still polls and will not be evicted.", facts.Settings.PollLimit, m.RebalanceTimeout.Milliseconds())
	}
	f.say("It is paused, retries a record, rolls back, is refused its records, or has workers that are blocked.")
	f.orElse("partition/stuck", "each of its partitions has a record that keeps failing", "Its log would repeat an error about the same records.")
	f.adviseTo(toReadLog, "Look in the log of %s for an error that repeats, such as a dependency that is down or a missing ACL, and cure that.", m.Name)
	f.advise("If the log has none, see what its workers wait for: %s.", facts.StackDump)
	f.advise("Put a timeout on that call, and make sure that every pause has its resume.")
	f.WontHelp = []string{"Longer timeouts. A restart, unless the cause is a pause or a worker that hangs."}
}

// adviseOnSilence is for a member that may be blocked. alone says that no other member has stopped.
func (in Input) adviseOnSilence(f *Finding, s memberState, alone bool) {
	m, facts := s.member, s.member.Client.Facts()
	forecast(f, s)
	in.addLookAlikes(f, s, alone)
	polls := fmt.Sprintf("look in the log of %s for a pause, a retry or a refusal that repeats", m.Name)
	if outlivedPollLimit(m) {
		f.adviseTo(toReadLog, "First %s.", polls)
		f.advise("If the log has none, see what it is doing: %s.", facts.StackDump)
	} else {
		f.advise("See what %s is doing: %s.", m.Name, facts.StackDump)
		f.adviseTo(ifItPolls, "If it is inside the client's poll, a restart is no cure: %s.", polls)
	}
	condition := "If its handler is blocked"
	if s.mayBe(inLongBatch) || s.mayWellBeSlow() {
		condition = "Only if a second look shows its handler on the same record"
	}
	f.adviseTo(toRestart, "%s, %s, to free its partitions. %s", condition, restartStep(m.Client), in.restartCost(m))
	adviseKeepPolling(f, "poll/stalled", m.Client)
}

// mayWellBeSlow reports whether a member's wait is still short enough to be one batch of a slow member.
func (s memberState) mayWellBeSlow() bool { return s.mayBe(slow) && s.progress == suspect }

// forecast says what the client will do about a blocked loop, and when.
func forecast(f *Finding, s memberState) {
	m, is := s.member, "is"
	if s.mayBe(inLongBatch) || s.mayBe(slow) || s.mayBe(gone) {
		is = "may be"
	}
	facts, limit := m.Client.Facts(), m.RebalanceTimeout
	const otherwise = "A member that is paused, retries a record or cannot fetch looks the same, and stays."
	left, known := untilEviction(m)
	switch {
	case facts.WhenBlocked == clients.Stays:
		f.say("It %s blocked, or polling without progress. %s has no poll limit, so either way it will keep its partitions.", is, facts.Name)
	case outlivedPollLimit(m):
		f.say("A blocked Java or librdkafka member would have left by now (its poll limit is %s), so such a one still polls: it is paused, retries a record or cannot fetch.", words.Duration(limit))
	case !known || left <= 0:
		f.say("It %s blocked, or polling without progress: paused, retrying a record or unable to fetch.", is)
	case m.Client.Known():
		f.say("If it is blocked, it will be evicted in about %s (%s is %d). %s", words.Duration(left), facts.Settings.PollLimit, limit.Milliseconds(), otherwise)
	default:
		f.say("If it is blocked, a Java or librdkafka member will leave the group in about %s (its poll limit is %s). %s", words.Duration(left), words.Duration(limit), otherwise)
	}
	if known && left > 0 {
		f.Evidence["eviction_in_seconds"] = report.Seconds(left)
	}
}

// addLookAlikes names the other causes that would leave the same evidence.
func (in Input) addLookAlikes(f *Finding, s memberState, alone bool) {
	const nextCommit = "A longer --window, or history, would show its next commit."
	m, frozen := s.member, s.member.Backlogged()
	switch {
	case s.mayBe(inLongBatch):
		f.orElse("lag/growing", "it is deep in one long batch of the backlog that a burst or a restart left", "Two stack dumps would show the handler on different records.")
	case s.mayWellBeSlow() && in.Overloaded(&m.Assignment):
		f.orElse("assignment/hot-partition", "it is sent far more than its peers, and is deep in one long batch", nextCommit)
	case s.mayBe(slow) && !in.Timeline.Long:
		f.orElse("lag/growing", "it is only too slow, and is deep in one long batch", nextCommit)
	}
	if p := frozen[0]; alone && len(frozen) == 1 {
		f.say("With only %s behind, a blocked loop and a poison record at offset %d look alike.", p.Name(), recordInHand(p, m.Client))
		f.orElse("partition/stuck", "one record on "+p.Name()+" fails again and again", "The member's log would repeat the same error; a stack dump would show a blocked handler.")
	}
	switch {
	case s.mayBe(gone) && m.InstanceID != "":
		f.say("It is a static member, so it may also be dead: its partitions are held for it until its session times out.")
		f.orElse("timeout/session", "static member "+m.InstanceID+" is dead and its partitions are held for it", "See whether the process still runs"+PlacementOf(&m.Member).Where(m.Host)+".")
	case s.mayBe(gone):
		f.say("It may also have been killed, since a dead member is listed until its session times out.")
	}
}

// restartCost says what the group pays for the restart of a member that cannot leave it cleanly.
func (in Input) restartCost(m *measure.Member) string {
	facts, session := m.Client.Facts(), "its session has timed out"
	if timeout := cmp.Or(m.SessionTimeout, in.SessionTimeout(), facts.Session); timeout > 0 {
		session += " (up to " + words.Duration(timeout) + ")"
	}
	cost := "A blocked process has to be killed, and "
	switch {
	case m.InstanceID != "" && !in.HasEpochs():
		cost = "Under the same group.instance.id that takes no rebalance."
	case in.HasEpochs() || len(in.Members) == 1:
		cost += "its partitions then wait until " + session + "."
	case in.RebalanceProtocol().Mode == clients.Cooperative:
		cost += "its partitions then wait, and no member can commit, until " + session + "."
	default:
		cost += fmt.Sprintf("the rebalance then stops %s until %s.", words.All(len(in.Members), "member"), session)
	}
	if facts.CommitsAhead {
		return cost + " By default " + facts.Name + " has already committed the record in hand, so a restart skips that record."
	}
	return cost + " What it had not committed is handled again."
}
