package rules

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file says what it means that a group has no members, for every rule that asks.

const (
	// lately is how recently a group must have worked for its stopping to be news.
	lately = 15 * time.Minute
	// longestRestart is how long records wait while all members of a group are restarted.
	longestRestart = 30 * time.Second
	// recentTraffic is how recently a partition must have had records to count as in use.
	recentTraffic = time.Hour
)

// deserted reports whether the group has no members.
func (in Input) deserted() bool { return in.State == snapshot.StateEmpty }

// betweenRuns reports whether the group is a scheduled job whose next run is not yet late.
func (in Input) betweenRuns() bool {
	return in.deserted() && in.Churn.Job != nil && !in.Churn.Job.Late(in.Now)
}

// abandoned reports whether nobody runs this group and nobody is expected to, so
// that whatever is wrong with its offsets harms no one.
func (in Input) abandoned() bool { return in.deserted() && !in.expectedToRun() }

// restarting reports whether records wait in a group without members, for no longer than a restart takes.
func (in Input) restarting() bool {
	waiting := in.Unowned.Backlogged()
	if !in.deserted() || in.Kind == measure.SelfManaged || len(waiting) == 0 {
		return false
	}
	// Members that were working off an old backlog leave records that have long been waiting.
	wasAtWork := in.Unowned.CommitInterval.Basis == measure.Own && in.Ago(in.Unowned.Moved) < longestRestart
	return wasAtWork || measure.Oldest(waiting).Age < longestRestart
}

// excusedAbsence reports whether the group has no members, and its lag is for group/no-consumers alone to judge.
func (in Input) excusedAbsence() bool { return in.abandoned() || in.betweenRuns() || in.restarting() }

// meantToStop reports whether the policy or the group's name says that it need not run.
func (in Input) meantToStop() bool {
	return in.Expected.Retired || (!in.Named && clients.IsConsoleGroup(in.Name))
}

// expectedToRun reports whether a group without members should have some: it was asked
// for by name, it worked lately, or it was a service that never paused.
func (in Input) expectedToRun() bool {
	recent, unowned := in.Now.Add(-lately), &in.Unowned
	switch last := in.Timeline.LastRebalance(); {
	case in.meantToStop():
		return in.Kind == measure.SelfManaged && in.Ago(unowned.Moved) <= unowned.CommitInterval.WellPast()
	case in.Named, in.Churn.Job != nil, in.wasService():
		return true
	case in.Kind == measure.SelfManaged && (unowned.Committed != 0 || in.Timeline.Long):
		commitsOnTimer := unowned.CommitInterval.Basis == measure.Own && unowned.Committed > recent
		return unowned.Moved > recent || commitsOnTimer
	case last != 0:
		return last > recent
	}
	return slices.ContainsFunc(unowned.Partitions, func(p *measure.Partition) bool { return readRecordsAfter(p, recent) })
}

// readRecordsAfter reports whether a partition's commit covers a record that was written after a time.
// Without timestamps the log end of that time is taken to be the first one seen, which proves nothing.
func readRecordsAfter(p *measure.Partition, t snapshot.Time) bool {
	return p.LagKnown() && p.KnownFrom() < p.Log.End[0].At && p.Committed > p.EndAt(t)
}

// wasService reports whether the group never paused until it stopped, and is still being sent records.
func (in Input) wasService() bool { return in.RanWithoutBreak() && in.recordsKeepArriving() }

// recordsKeepArriving reports whether records that nobody has read came within the last hour.
func (in Input) recordsKeepArriving() bool {
	return slices.ContainsFunc(in.Unowned.Backlogged(), func(p *measure.Partition) bool { return p.ProducedSince(in.Now.Add(-recentTraffic)) > 0 })
}
