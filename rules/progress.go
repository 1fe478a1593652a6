package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// progress is how a wait for a commit compares with the commit interval.
type progress int

const (
	moving    progress = iota // a commit came within the interval, or none is due yet
	due                       // it passes, but the next commit is worth waiting for
	undecided                 // the wait may be ordinary or not
	suspect                   // a warning, and not known whether it is worse
	stopped                   // critical
)

// weigh tells a stall from a slow committer. floor is the shortest wait that is
// critical, and committed says whether the consumer was seen to commit at all.
func weigh(waited measure.Bounds, interval measure.CommitInterval, floor time.Duration, committed bool) progress {
	allowed := interval.Allowance()
	if committed && interval.Basis != measure.Own {
		allowed = max(allowed, measure.SlowBatch)
	}
	if !interval.Known() {
		floor = max(floor, measure.LongestUnseenInterval)
	}
	switch {
	case waited.Exceeds(interval.Longest+secondLook) == measure.No:
		return moving
	case waited.Exceeds(allowed) == measure.No:
		return due
	case waited.Exceeds(interval.WellPast()) != measure.Yes:
		return undecided
	case waited.Exceeds(floor) != measure.Yes:
		return suspect
	}
	return stopped
}

func (p progress) severity() report.Severity {
	if p == stopped {
		return report.Critical
	}
	return report.Warning
}

// hedged is a verb for a finding's summary, such as "has", or its form for a suspicion.
func (p progress) hedged(sure, unsure string) string {
	if p == stopped {
		return sure
	}
	return unsure
}

// conclude gives the outcome of a rule whose worst wait has made this progress.
func (in Input) conclude(worst progress, interval measure.CommitInterval, findings ...Finding) Outcome {
	out := found(findings...).pendingIf(worst != moving && worst != stopped)
	if worst != undecided && worst != suspect {
		return out
	}
	need := max(interval.WellPast(), in.Thresholds.StallAfter) + in.Watched
	if !interval.Known() && in.Watched >= measure.SlowBatch {
		need = measure.LongestUnseenInterval
	}
	return out.butUnknown(fmt.Sprintf("records waited and no commit came in the %s watched; --window %s would tell a stall from a slow committer%s",
		words.Duration(in.Watched), words.Duration(need.Truncate(time.Minute)+time.Minute), in.orHistory(", and so would history")), report.Critical)
}

// orHistory gives a clause that asks for history, unless the timeline is long already.
func (in Input) orHistory(clause string) string {
	if in.Timeline.Long {
		return ""
	}
	return clause
}

// maybeAborted is the outcome for partitions that stand still before offsets which may hold nothing to deliver.
func (in Input) maybeAborted(partitions []*measure.Partition) Outcome {
	offsets := total(partitions, backlogOf)
	f := newFinding(report.Info, report.Inferred, aboutPartitions(partitions...), words.Count(offsets, "offset")+" at the end of "+namePartitions(partitions)+" stay unread")
	f.Evidence["partitions"] = report.List(partitionNames(partitions))
	f.Evidence["waiting_records"] = report.Count(offsets)
	f.say("Either they are transaction markers and aborted records, which no consumer is given, or the consumer has stopped before them.")
	f.advise("Run the check again with --count-unread, which fetches those offsets and reads only the headers of their batches.")
	f.advise("Or look at what a consumer would get.")
	f.run(in.showRecords(partitions[0], partitions[0].Committed, 1) + " --isolation-level read_committed --timeout-ms 5000")
	return found(f).butUnknown("the unread offsets of "+namePartitions(partitions)+" may be only transaction markers and aborted records; --count-unread would tell", report.Critical)
}

func isMaybeAborted(p *measure.Partition) bool { return p.Unread == measure.MaybeAborted }

// intervalWasTimed reports whether any commit interval in the group rests on more than single commits.
func (in Input) intervalWasTimed() bool {
	return slices.ContainsFunc(in.Assignments(), func(a *measure.Assignment) bool { return a.CommitInterval.Basis > measure.Peers })
}

// describeInterval completes "...; " in a sentence about a member that does not commit.
func (in Input) describeInterval(interval measure.CommitInterval) string {
	if interval.Basis == measure.Peers && !in.intervalWasTimed() {
		return "no member was seen to commit twice"
	}
	every := words.Duration(interval.Usual)
	if interval.Longest > measure.OverdueFactor*interval.Usual+time.Second {
		every += ", at times " + words.Duration(interval.Longest)
	}
	switch interval.Basis {
	case measure.Own:
		return "until then it committed every " + every
	case measure.Predecessors:
		return "the earlier owners committed every " + every
	case measure.Peers:
		return "the other members' commits came every " + every
	case measure.Configured:
		return "its config commits every " + every
	default:
		return "how often it normally commits is not known"
	}
}

// lasted gives a length of time with the hedge that it needs.
func lasted(b measure.Bounds) string {
	if b.AtMost-b.AtLeast > secondLook {
		return "at least " + words.Duration(b.AtLeast)
	}
	return words.Duration(b.AtLeast)
}

func (in Input) recordWait(f *Finding, waited measure.Bounds, interval measure.CommitInterval) {
	f.Evidence["silent_seconds"] = report.Seconds(waited.AtLeast)
	f.Evidence["watched_seconds"] = report.Seconds(min(waited.AtLeast, in.Watched))
	if interval.Known() {
		f.Evidence["commit_interval_seconds"] = report.Seconds(interval.Usual)
	}
}
