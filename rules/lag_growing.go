package rules

import (
	"fmt"
	"math"
	"slices"
	"sort"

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
	Why: "Lag saw-tooths between commits, so kdoctor compares it only right after each commit, member by member, over " +
		"up to ten minutes since the member last caught up. It grows if both its lows and its highs keep rising: one dip " +
		"does not clear it, and a burst like those that it has worked off before does not count. Where another finding explains it, it " +
		"folds under that one. Where none does, the group lacks capacity, and the finding says how much. " +
		"A slow member that takes all that waits as one batch needs longer for each, until it is evicted; such evictions fold under it.",
	Cure: "Add the members that the finding asks for, if the partition count allows them. If it does not, handle each " +
		"partition's records concurrently by key, as the ordered package does, or make the handler faster. Adding " +
		"partitions moves keys and does not spread the backlog that is already there.",
	Judge: judgeGrowing,
}

const (
	// headroom is the spare capacity with which a group also works off its backlog.
	headroom = 1.2
	// trafficSwing is how many times lower than now the traffic may have been while a backlog built up.
	trafficSwing = 2
)

func judgeGrowing(in Input) Outcome {
	if in.abandoned() || in.betweenRuns() {
		return skip(noMembers)
	}
	var growing []*measure.Assignment
	var undecided report.Severity
	pending := false
	for _, a := range in.Assignments() {
		lagging := slices.ContainsFunc(a.Partitions, func(p *measure.Partition) bool { return p.LagKnown() && p.Backlog > 0 })
		if !lagging || (a == &in.Unowned && len(in.Members) > 0 && in.betweenRounds()) {
			continue
		}
		// Waiting is of use only if enough commits fit the window.
		pending = pending || (!a.Trend.Proven && a.CommitInterval.Usual < withinReach)
		switch young := measure.Oldest(a.Partitions).Dated && measure.Oldest(a.Partitions).Age <= a.CommitInterval.Allowance(); {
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

// fallingBehind lists the partitions to which an assignment owes its lag.
func fallingBehind(a *measure.Assignment) []*measure.Partition {
	oldest := measure.Oldest(a.Partitions).Age
	return filter(a.Backlogged(), func(p *measure.Partition) bool { return p.Age >= oldest/clearlyOlder })
}

// severityBehind measures in records as well as by timestamps, which a replay makes old.
func (in Input) severityBehind(a *measure.Assignment) report.Severity {
	behind := measure.Oldest(a.Partitions).Age
	if records, _ := a.Lag(); a.Trend.Produce > 0 {
		behind = min(behind, measure.Seconds(trafficSwing*float64(records)/a.Trend.Produce))
	}
	if a.Trend.Frozen && len(in.Members) > 0 {
		behind = min(behind, measure.Oldest(a.Partitions).SinceProgress.AtLeast)
	}
	if behind >= in.Thresholds.FarBehind {
		return report.Critical
	}
	return report.Warning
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
	if in.Kind == measure.Share && consume > 0 && len(in.Members) > 0 {
		f.advise("Scale to %d members: a share group can have more members than partitions.", int(math.Ceil(headroom*float64(len(in.Members))*produce/consume)))
		return f
	}
	if batches, overrun := in.Overrun(); overrun {
		in.adviseOnOverrun(&f, batches)
		return f
	}
	working := filter(behind, func(m *measure.Member) bool { return m.Trend.Consume > 0 && !m.Trend.Frozen })
	if len(working) == 0 || in.churning() || in.heldBack(worst) || in.RewindsOf(worst).Loop ||
		slices.ContainsFunc(working, func(m *measure.Member) bool { return in.frozenOf(m).progress == stopped }) {
		f.advise("Find what stops the consumers before adding any: the group's other findings name it.")
		return f
	}
	in.adviseCapacity(&f, working)
	describeKeys(&f, worst)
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

// adviseCapacity sizes the group from the speed of the members that are flat out.
func (in Input) adviseCapacity(f *Finding, saturated []*measure.Member) {
	capacity := in.Capacity()
	speed, produce := capacity.MemberRate, capacity.ProduceRate
	f.Evidence["member_rate"] = report.Number(speed)

	// A member that cannot match what its peers handle with ease is the odd one out.
	if len(saturated) < len(in.Members) && slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.Trend.CaughtUp && m.Trend.Consume > headroom*speed }) {
		f.say("Other members keep up at a higher rate, so this is a slow member or costlier records, not a small group.")
		f.advise("Compare %s with its peers: CPU limits, garbage collection, the host, and the records on its partitions.", words.List(memberNames(saturated)))
		return
	}
	partitions := total(in.Members, held)
	even := capacity.MembersNeeded()
	wanted := max(even, int(math.Ceil(headroom*produce/speed)))
	f.Evidence["members_needed"] = report.Count(even)
	f.Evidence["partitions"] = report.Count(partitions)
	limit := fmt.Sprintf("and the group has %d", len(in.Members))
	if even > partitions {
		limit = "but the group reads only " + words.Count(partitions, "partition")
	}
	f.say("One member handles %s records/s and %s arrive. You need %d members, %s.", words.Rate(speed), words.Rate(produce), even, limit)
	if even > partitions {
		f.advise("%s", fasterStep(in.LiveClient.Client, max(headroom, headroom*produce/speed/float64(len(in.Members)))))
		f.WontHelp = []string{"More than " + words.Count(partitions, "member") + ": a partition has one owner."}
		return
	}
	// The assignor deals out whole partitions, so its busiest member may need more than an even share suggests.
	wanted = min(wanted, partitions)
	wanted += sort.Search(capacity.MostMembers()-wanted, func(more int) bool { return capacity.CatchUp(wanted+more) != measure.Unbounded })
	step := fmt.Sprintf("Scale to %d members.", wanted)
	if catchUp := capacity.CatchUp(wanted); catchUp != measure.Unbounded && in.Lag.Known {
		step = fmt.Sprintf("Scale to %d members: they would catch up in about %s.", wanted, words.Duration(catchUp))
		f.Evidence["catch_up_seconds"] = report.Seconds(catchUp)
	}
	if setting := in.LiveClient.Facts().Settings.Members; setting != "" {
		step += " " + setting + " sets their number."
	}
	f.Fix = append(f.Fix, step)
	f.advise("If the members all wait on one database or service, speed that up instead.")
}
