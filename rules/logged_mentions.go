package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file keeps trouble that a log holds from going unsaid because it is over, or too little for a warning.

// A mention is how a report tells of one kind of logged event.
type mention struct {
	kind snapshot.LogKind
	// happened follows the name of the member, and next says what to do about it.
	happened, next string
}

const ifItReturns = "If nothing was changed to end it, it will return: kdoctor explain "

// mentionsOf lists the logged events that a rule answers for. Poll timeouts, fencing and long rebalances have findings of their own at any age.
func mentionsOf(r *Rule) []mention {
	switch r {
	case &configIllegal:
		return []mention{{snapshot.LogIllegalConfig, "could not start", ifItReturns + r.ID}}
	case &timeoutSession:
		return []mention{{snapshot.LogRefusedSession, "could not join", ifItReturns + r.ID}}
	case &assignorMismatch:
		return []mention{{snapshot.LogRefusedAssignor, "could not join", ifItReturns + r.ID}}
	case &groupMissingMembers:
		return []mention{{snapshot.LogRefusedSize, "could not join", ifItReturns + r.ID}}
	case &groupNotAuthorized:
		return []mention{{snapshot.LogRefusedGroup, "was not authorized", ifItReturns + r.ID}, {snapshot.LogRefusedTopic, "was not authorized", ifItReturns + r.ID}}
	case &groupCoordinator:
		return []mention{{snapshot.LogCoordinatorLost, "lost its coordinator", "Nothing to do if a broker was restarted then, or closed an idle connection."}}
	case &rebalanceFrequent:
		return []mention{
			{snapshot.LogSessionExpired, "was removed from the group", "See whether it was killed, crashed, paused or lost the network then. A static member that is stopped ends like this too."},
			{snapshot.LogMissedJoin, "was removed from the group", "See whether it was in a long batch, or being stopped, during that rebalance."},
			{snapshot.LogMembershipLost, "was put out of its group", "See whether it was in a long batch, paused or cut off from the network then."},
		}
	case &lagUncommitted:
		return []mention{
			{snapshot.LogCommitFromOutside, "could not commit", "Give that consumer a group.id of its own, or none and no commits. The group's members are not affected."},
			{snapshot.LogCommitFailed, "could not commit", "The error is on that line of the log. Records since its last commit are handled again if it stops before one succeeds."},
		}
	}
	return nil
}

// withMentions adds to a rule's outcome the logged events that it answers for and has not reported.
// They are a sentence of its first finding or, if it has none, a finding of severity info.
func (in Input) withMentions(r *Rule, out Outcome) Outcome {
	if !in.Log.Tells {
		return out
	}
	for _, m := range mentionsOf(r) {
		events := in.Log.Of(m.kind)
		reported := slices.ContainsFunc(events, func(e *measure.LogEvent) bool {
			return slices.ContainsFunc(out.Findings, func(f Finding) bool { return f.Subject.File == e.File && f.Subject.Line == int(e.Line) })
		})
		if len(events) == 0 || reported {
			continue
		}
		last := events[len(events)-1]
		if len(out.Findings) > 0 {
			out.Findings[0].say("The log also shows that %s %s %s: %s (%s).", last.Who(), m.happened, in.when(last.At, last), last.Reason, last.Position())
			continue
		}
		if out.Findings = []Finding{in.mentionFinding(m, events)}; out.Status != report.Unknown {
			out.Status, out.Reason = report.Failed, ""
		}
	}
	return out
}

func (in Input) mentionFinding(m mention, events []*measure.LogEvent) Finding {
	last := events[len(events)-1]
	f := loggedFinding(report.Info, last, last.Who()+" "+m.happened+" "+in.when(last.At, last)+": "+last.Reason)
	f.Subject.Key, f.Subject.Topic = last.Key, last.Topic
	f.Evidence["logged"] = report.Count(len(events))
	if len(events) > 1 {
		f.Summary += " (" + howOften(len(events)) + " in the log)"
	}
	f.advise("%s", m.next)
	return f
}
