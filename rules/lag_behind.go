package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var lagBehind = Rule{
	ID:       "lag/behind",
	Title:    "The group is far behind and not catching up, and no other finding says why",
	Severity: "critical past far_behind if it kept up before; info if neither holds and the delay is shown to stay the same; otherwise warning",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "A group that is no faster than its traffic never works off a backlog. The lag may look steady, but every record is " +
		"handled as late as the oldest one that waits now.",
	Cure: "Add members or make the handler faster, until the group is faster than its traffic. If the group is meant to be " +
		"behind, set its max_behind in .kdoctor.yaml: lag/too-old then judges it instead.",
	Detection: "This rule judges only how long records wait, whatever the cause. Where another finding names the cause, it raises " +
		"the severity of that finding instead. A group that holds its records on purpose, such as the reader of a delay " +
		"topic, looks the same, except that it never kept up.",
	Judge: judgeBehind,
}

func judgeBehind(in Input) Outcome {
	switch {
	case in.Expected.MaxBehind > 0:
		return skip("max_behind says how far behind this group may be")
	case in.excusedAbsence():
		return skip(noMembers)
	}
	var unexplained []*measure.Assignment
	out, pending, faltering := pass(), false, false
	for _, a := range in.Assignments() {
		if a.Harm.MayBeLate {
			out = unknown("no record is arriving, so the backlog's old timestamps may be those of a replay; a longer --window would show that", report.Critical).pendingIf(true)
		}
		if faltering = faltering || a.Harm.Faltering; !a.Harm.Hurt() {
			continue
		}
		pending = pending || a.Harm.CatchingUp == measure.NotYetKnown
		switch {
		case in.reportedAsSevere(a.Harm.Late, in.harmSeverity(a)):
		case a.Harm.CatchingUp == measure.NotYetKnown && in.Ago(in.Timeline.LastRebalance()) <= a.CommitInterval.WellPast():
			out = unknown("members have only just taken over an old backlog; a longer --window would show whether they catch up", report.Critical).pendingIf(true)
		default:
			unexplained = append(unexplained, a)
		}
	}
	if len(unexplained) == 0 {
		return out.pendingIf(faltering)
	}
	worst := slices.Max(mapped(unexplained, in.harmSeverity))
	unexplained = filter(unexplained, func(a *measure.Assignment) bool { return in.harmSeverity(a) == worst })
	return found(in.behindFinding(worst, unexplained)).pendingIf(pending || faltering)
}

// harmSeverity is the least that the verdict on a hurt assignment can be.
func (in Input) harmSeverity(a *measure.Assignment) report.Severity {
	// A few commits do not show that a backlog stays level, unless they all leave records of the same age.
	heldOnPurpose := a.Harm.CatchingUp == measure.No && (in.Timeline.Long || a.Harm.FixedDelay)
	switch keptUp := a.Harm.KeptUp; {
	case keptUp && a.Harm.CatchingUp == measure.No:
		return in.severityBehind(a)
	case in.farBehind(a), keptUp, !heldOnPurpose:
		return report.Warning
	}
	return report.Info
}

// reportedAsSevere reports whether findings of at least some severity already account for the lag of some partitions.
func (in Input) reportedAsSevere(partitions []*measure.Partition, severity report.Severity) bool {
	explained := in.explained(filter(in.Found, func(f Finding) bool { return f.Severity >= severity }))
	if len(partitions) == 0 {
		return explained.covers(nil)
	}
	oldest := measure.Oldest(partitions).Age
	return explained.covers(filter(partitions, func(p *measure.Partition) bool { return p.Age >= oldest/clearlyOlder }))
}

func (in Input) behindFinding(severity report.Severity, hurt []*measure.Assignment) Finding {
	var late []*measure.Partition
	for _, a := range hurt {
		late = append(late, a.Harm.Late...)
	}
	oldest := measure.Oldest(late)
	harm, waiting := in.AssignmentOf(oldest).Harm, total(late, backlogOf)
	behind := max(harm.Behind, oldest.Age)
	f := newFinding(severity, report.Observed, report.Subject{}, "the group is "+words.Duration(behind)+" behind, and is not catching up")
	f.Scope = filter(late, func(p *measure.Partition) bool { return p.Age >= oldest.Age/clearlyOlder })
	f.Evidence["lag_seconds"] = report.Seconds(behind)
	f.Evidence["waiting_records"] = report.Count(waiting)
	f.Evidence["partitions"] = report.List(partitionNames(late))
	f.say("%s %s on %s.", words.Count(waiting, "record"), words.Agree(waiting, "waits", "wait"), namePartitions(late))
	if harm.CatchingUp == measure.NotYetKnown {
		f.Summary = "the group is " + words.Duration(behind) + " behind, and has not been seen to catch up"
		f.say("Too few commits have been seen to show how fast it works.")
		f.advise("Check again in a few minutes, or with a longer --window.")
		return f
	}
	produce := total(hurt, func(a *measure.Assignment) float64 { return a.Trend.Produce })
	consume := total(hurt, func(a *measure.Assignment) float64 { return a.Trend.Consume })
	f.Evidence["produce_rate"], f.Evidence["consume_rate"] = report.Number(produce), report.Number(consume)
	f.say("%s records/s arrive there and %s are consumed.", words.Rate(produce), words.Rate(consume))
	if since := in.BehindSince(late); harm.KeptUp && since != 0 {
		f.say("It kept up until %s ago.", words.Duration(in.Ago(since)))
		f.Evidence["behind_for_seconds"] = report.Seconds(in.Ago(since))
	} else if !harm.KeptUp {
		f.say("It was not seen to keep up%s, so it may hold its records on purpose, as the reader of a delay topic does.", in.orHistory(" (history would show whether it did)"))
		f.advise("If it is meant to be this far behind, set max_behind for it in .kdoctor.yaml.")
	}
	in.adviseOnLag(&f, hurt)
	return f
}
