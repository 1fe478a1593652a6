package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var lagGrowing = Rule{
	ID:       "lag/growing",
	Title:    "Consumption stays below production",
	Severity: "warning; critical when far behind",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "The members handle less than arrives, so each record waits longer than the one before, until retention deletes some " +
		"unread. Where no other finding explains it, the group lacks capacity, and the finding says how much. A slow member " +
		"that takes all that waits as one batch needs longer for each, until it is evicted.",
	Cure: "Add the members that the finding asks for, if the partition count allows them. If it does not, handle each " +
		"partition's records concurrently by key, as the ordered package does, or make the handler faster. Adding " +
		"partitions moves keys and does not spread the backlog that is already there.",
	Detection: "Lag rises between commits and falls at each, so kdoctor compares it only right after commits, member by member, over " +
		"up to ten minutes since the member last caught up. It grows if both its lows and its highs keep rising: one dip does " +
		"not clear it, and a burst like those that the member has worked off before does not count. It is listed as a symptom " +
		"of any finding that explains it, and evictions for growing batches are listed as its symptoms.",
	Judge: judgeGrowing,
}

func judgeGrowing(in Input) Outcome {
	if in.excusedAbsence() {
		return skip(noMembers)
	}
	var growing []*measure.Assignment
	var undecided report.Severity
	pending := false
	for _, a := range in.Assignments() {
		lagging := slices.ContainsFunc(a.Partitions, func(p *measure.Partition) bool { return p.LagKnown() && p.Backlog > 0 })
		changingHands := a == &in.Unowned && len(in.Members) > 0 && in.betweenRounds()
		if !lagging || changingHands {
			continue
		}
		// Waiting is of use only if enough commits fit the window.
		pending = pending || (!a.Trend.Proven && a.CommitInterval.Usual < withinReach)
		oldest := measure.Oldest(a.Partitions)
		switch young := oldest.Dated && oldest.Age <= a.CommitInterval.Allowance(); {
		case a.Trend.Direction == measure.Growing:
			growing = append(growing, a)
		case a.Trend.Direction == measure.Undecided && !young:
			undecided = max(undecided, in.severityBehind(a))
		}
	}
	if in.Whole.Trend.Direction == measure.Growing {
		growing = []*measure.Assignment{&in.Whole}
	}
	out := pass()
	if len(growing) > 0 {
		out = found(in.growthFinding(unexplainedOrAll(in, growing, fallingBehind)))
	}
	if undecided > 0 {
		out = out.butUnknown(fmt.Sprintf("too few commits in the %s watched to show a trend; a longer --window would", words.Duration(in.Watched)), undecided)
	}
	return out.pendingIf(pending)
}

func (in Input) growthFinding(growing []*measure.Assignment) Finding {
	produce := total(growing, func(a *measure.Assignment) float64 { return a.Trend.Produce })
	consume := total(growing, func(a *measure.Assignment) float64 { return a.Trend.Consume })
	f := newFinding(slices.Max(mapped(growing, in.severityBehind)), report.Observed, report.Subject{},
		"lag grows by "+words.Rate(produce-consume)+" records/s")
	f.Cause = tooSlow
	for _, a := range growing {
		f.Scope = append(f.Scope, fallingBehind(a)...)
	}
	f.Evidence["growth_rate"] = report.Number(produce - consume)
	f.Evidence["produce_rate"] = report.Number(produce)
	f.Evidence["consume_rate"] = report.Number(consume)

	worst := measure.Oldest(mapped(growing, func(a *measure.Assignment) *measure.Partition { return measure.Oldest(a.Partitions) }))
	behind := filter(in.Members, func(m *measure.Member) bool { return slices.Contains(growing, &m.Assignment) })
	who := "The group"
	if len(behind) > 0 && len(behind) < len(in.Members) {
		who = words.List(memberNames(behind))
		f.Evidence["members_behind"] = report.List(memberNames(behind))
	}
	if len(behind) == 1 {
		f.Subject = aboutMember(&behind[0].Member)
	}
	f.say("%s: %s records/s arrive and %s are consumed.", who, words.Rate(produce), words.Rate(consume))
	if slices.ContainsFunc(growing, func(a *measure.Assignment) bool { return a.Trend.Lull }) {
		f.say("That is the traffic since the backlog began. It is lower at this moment, so the lag may fall for a while.")
	}
	if worst.Dated {
		f.say("The oldest unread record, on %s, is %s old.", worst.Name(), words.Duration(worst.Age))
		f.Evidence["lag_seconds"] = report.Seconds(worst.Age)
	}
	if loss, inSight := in.SoonestLoss(in.Whole.Partitions); inSight {
		if f.Evidence["retention_in_seconds"] = report.Seconds(loss.In.AtLeast); loss.In.AtLeast < distantLoss {
			f.say("At this rate retention may delete unread records %s.", lossTime(loss))
		}
	}
	if i := slices.IndexFunc(in.Found, func(quota Finding) bool { return quota.rule == &lagThrottled && quota.Cause != throttled }); i >= 0 {
		f.orElse(lagThrottled.ID, in.Found[i].Summary, "The members' metric fetch-throttle-time-avg would be above 0.")
	}
	if batches, overrun := in.Overrun(); overrun && in.Kind != measure.Share {
		in.adviseOnOverrun(&f, batches)
	} else {
		in.adviseOnLag(&f, growing)
	}
	return f
}

// adviseOnOverrun is for members whose batches have grown with their backlog until the group gives up on them.
func (in Input) adviseOnOverrun(f *Finding, batches measure.Batches) {
	f.Cause = longBatches
	f.Evidence["member_rate"] = report.Number(batches.Consume)
	f.say("In its last batch a member handled %s records/s while %s arrived. It takes all that waits as one batch, so each batch takes longer than the last.",
		words.Rate(batches.Consume), words.Rate(batches.Produce))
	f.advise("If a release made the handler slow, roll it back. %s", fasterStep(in.LiveClient.Client, headroom*batches.Produce/batches.Consume))
	f.advise("%s That ends the evictions, but not the lag.", smallerBatchesStep(in.LiveClient.Client))
}
