package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var lagUncommitted = Rule{
	ID:       "lag/uncommitted",
	Title:    "Records arrive on a subscribed partition and nothing is ever committed",
	Severity: "warning; info for a failed commit in a log",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History, Log},
	Why: "Without a commit, the next owner of the partition starts at its auto.offset.reset. With the default, latest, it " +
		"skips whatever was not yet handled. Lag there is unknown, so no monitor sees it fall behind.",
	Cure: "If auto-commit is off, make sure that the code commits or acknowledges. If partitions were added, set " +
		"auto.offset.reset=earliest so that their first records are not skipped. If the offsets are kept elsewhere " +
		"on purpose, waive this rule for the group.",
	Detection: "A new group on a quiet topic has no commits either, and is not reported.",
	Judge:     judgeUncommitted,
}

// longFetch is how many records can keep a client on its first fetch for minutes.
const longFetch = 1000

// firstCommitMayBeSlow reports whether a partition's owner may have other work to finish before it commits there.
func (in Input) firstCommitMayBeSlow(p *measure.Partition) bool {
	inFirstFetch := in.LiveClient.Facts().WholeFetches && p.End-p.Start > longFetch
	gettingStarted := (inFirstFetch || in.MayAwaitState(p)) && p.SinceProgress.AtLeast < measure.SlowestCommit
	return gettingStarted || (p.Owner != nil && in.AwaitsTurn(p))
}

func judgeUncommitted(in Input) Outcome {
	if in.Kind == measure.SelfManaged && in.abandoned() {
		return skip(noMembers)
	}
	if in.Kind != measure.SelfManaged {
		if out, lacking := in.lacks(Membership); lacking {
			return out
		}
		if out, unsettled := in.unsettled(report.Warning); unsettled {
			return out
		}
	}
	limit := max(in.CommitInterval.WellPast(), in.Thresholds.UnownedAfter)
	// Records that came before the commits are known may be ones that "latest" rightly passed over.
	fresh := in.current(func(p *measure.Partition) bool {
		justArriving := p.ProduceRate > 0 && in.Ago(in.CommitsFrom()) < calmWatch
		return p.Committed == snapshot.NoOffset && p.Unread != measure.AwaitingState && (p.Backlog > 0 || justArriving)
	})
	overdue := filter(fresh, func(p *measure.Partition) bool {
		return p.SinceProgress.Exceeds(limit) == measure.Yes && !in.firstCommitMayBeSlow(p)
	})
	if len(overdue) == 0 {
		if len(fresh) > 0 {
			return in.awaitFirstCommits(fresh)
		}
		return pass()
	}
	return found(mapped(measure.ByTopic(overdue), func(topic []*measure.Partition) Finding {
		f := newFinding(report.Warning, report.Observed, aboutPartitions(topic...), "nothing has ever been committed on "+namePartitions(topic))
		f.Scope = topic
		arrived := total(topic, backlogOf)
		f.Evidence["partitions"] = report.List(partitionNames(topic))
		f.Evidence["arrived_records"] = report.Count(arrived)
		f.say("%s arrived there over %s. With auto.offset.reset=latest, the next owner skips any that are unread.",
			words.Count(arrived, "record"), lasted(measure.Oldest(topic).SinceProgress))
		switch {
		case in.Kind == measure.SelfManaged:
			f.say("Its consumers assign partitions themselves, so they do not take up ones that were added after they started.")
			f.advise("Make them read those partitions from the first record: restart them with auto.offset.reset=earliest, or turn on partition discovery.")
			f.advise("If they are meant to read only the other partitions, waive this rule for the group.")
		case in.Lag.Known:
			f.say("The group commits on its other partitions, so these may have been added lately.")
			f.advise("Set auto.offset.reset=earliest, so that new partitions are read from their first record.")
		default:
			f.say("The group commits nowhere: its code does not commit, it keeps its offsets elsewhere, or it is blocked on its first records.")
			f.advise("%s", commitStep(in.LiveClient.Client))
		}
		return f
	})...)
}

// awaitFirstCommits is the outcome for partitions on which a first commit is not overdue yet. None can become
// overdue while it waits for its owner to work off the others, as in a new group that is catching up.
func (in Input) awaitFirstCommits(fresh []*measure.Partition) Outcome {
	out := unknown("records arrive where nothing is committed yet; a longer --window would show whether a commit follows", report.Warning)
	out.MayClear = true
	return out.pendingIf(slices.ContainsFunc(fresh, func(p *measure.Partition) bool {
		return p.Owner == nil || !in.AwaitsTurn(p) || !in.TurnOutlasts(p, in.reachLeft())
	}))
}
