package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// judgeChange is the frame of the rules that say what changed just before a group fell behind. They speak only of lag
// that is a finding, and that no other fault explains. Each is a warning, and becomes as severe as the lag beneath it.
func (in Input) judgeChange(fits func(Input, *measure.Change) bool, describe func(Input, *measure.Change) Finding) Outcome {
	if in.Change == nil || !fits(in, in.Change) {
		return pass()
	}
	lag, found := in.unexplainedLag()
	if !found {
		return pass()
	}
	f := describe(in, in.Change)
	f.Scope = lag.Scope
	if lag.Cause == longBatches {
		f.Cause = slowdownWithLongBatches
	}
	// What could as well be behind the lag could as well be behind its change.
	f.Alternatives = append(f.Alternatives, lag.Alternatives...)
	f.Evidence["since_seconds"] = report.Seconds(in.Ago(in.Change.At))
	f.Evidence["produce_rate"] = report.Number(in.Change.Traffic.After)
	f.Evidence["produce_rate_before"] = report.Number(in.Change.Traffic.Before)
	f.Evidence["consume_rate"] = report.Number(in.Change.Speed.After)
	if before := in.Change.Speed.Before; before > 0 {
		f.Evidence["consume_rate_before"] = report.Number(before)
	}
	return Outcome{Status: report.Failed, Findings: []Finding{f}}
}

// unexplainedLag gives the finding that the group is behind, if that leads a family of its own.
func (in Input) unexplainedLag() (Finding, bool) {
	ordered := CausesFirst(in.Found)
	for i, f := range ordered {
		isLag := f.rule == &lagGrowing || f.rule == &lagBehind
		if isLag && f.Severity > report.Info && f.CauseAmong(ordered[:i]) < 0 {
			return f, true
		}
	}
	// Lag that grows has no finding if --only or --ignore has left its rule out.
	hasFinding := slices.ContainsFunc(ordered, func(f Finding) bool { return f.rule == &lagGrowing || f.HoldsBack() })
	return Finding{}, in.Lag.Direction == measure.Growing && !hasFinding && len(in.Members) > 0
}

// slowedDown reports whether one of the rules about a slowdown fits.
func (in Input) slowedDown() bool {
	return in.Change != nil && (slowSinceDeploy(in, in.Change) || slowedTogether(in, in.Change))
}

// whoIsBehind is "both members", "3 of 4 members", or a name.
func (in Input) whoIsBehind(ch *measure.Change) string {
	switch n := ch.Workers; {
	case n == 1 && len(ch.Members) == 1:
		return ch.Members[0].Name
	case n == 1:
		return "the group"
	case n >= len(in.Members):
		return words.All(n, "member")
	default:
		return words.Number(n) + " of " + words.Count(len(in.Members), "member")
	}
}

// sayBacklog says how far behind the change has left the group.
func (in Input) sayBacklog(f *Finding, ch *measure.Change) {
	worst := measure.Oldest(mapped(ch.Behind, func(a *measure.Assignment) *measure.Partition { return measure.Oldest(a.Partitions) }))
	if worst.Dated {
		f.say("The oldest unread record, on %s, is %s old.", worst.Name(), words.Duration(worst.Age))
	}
	if loss, inSight := in.SoonestLoss(in.Whole.Partitions); inSight && loss.In.AtLeast < distantLoss {
		f.say("At this rate retention may delete unread records %s.", lossTime(loss))
	}
}

// sayTraffic says whether the traffic has a part in a slowdown.
func sayTraffic(f *Finding, ch *measure.Change) {
	before, after := words.Rate(ch.Traffic.Before), words.Rate(ch.Traffic.After)
	if !ch.Surged {
		f.say("More traffic does not explain it: %s records/s arrived before, and %s have since.", before, after)
		return
	}
	f.orElse("traffic/surge", "the traffic also rose, from "+before+" to "+after+" records/s, and the added records may cost more than the usual ones",
		"The handler's time for each record, by kind of record, would show whether the usual ones have become slower too.")
}
