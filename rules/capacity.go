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

// This file says how severe a backlog is and how to work it off, for every rule about lag.

// headroom is the spare capacity with which a group also works off its backlog.
const headroom = 1.2

func (in Input) farBehind(a *measure.Assignment) bool {
	return a.Harm.Behind >= in.Thresholds.FarBehind
}

// severityBehind is that of an assignment that is not catching up.
func (in Input) severityBehind(a *measure.Assignment) report.Severity {
	if in.farBehind(a) && !a.Harm.MayCatchUp {
		return report.Critical
	}
	return report.Warning
}

// adviseOnLag says what to do about some assignments that are behind. Only members that work can be too few.
func (in Input) adviseOnLag(f *Finding, behind []*measure.Assignment) {
	produce := total(behind, func(a *measure.Assignment) float64 { return a.Trend.Produce })
	consume := total(behind, func(a *measure.Assignment) float64 { return a.Trend.Consume })
	worst := measure.Oldest(mapped(behind, func(a *measure.Assignment) *measure.Partition { return measure.Oldest(a.Partitions) }))
	working := filter(in.Members, func(m *measure.Member) bool { return slices.Contains(behind, &m.Assignment) && handlesRecords(m) })
	shortHanded := slices.ContainsFunc(in.Found, func(f Finding) bool { return f.Cause == missingMembers })
	hasStuckPartition := func(m *measure.Member) bool {
		frozen := in.stateOf(m).frozen
		return frozen.progress == stopped || slices.Contains(frozen.lateTurns, worst)
	}
	hindered := shortHanded || in.churning() || in.heldBack(worst) || in.RewindsOf(worst).Loop || slices.ContainsFunc(working, hasStuckPartition)
	switch explained := in.explained(in.Found); {
	case in.Kind == measure.Share && consume > 0 && len(in.Members) > 0:
		f.advise("Scale to %d members: a share group can have more members than partitions.", int(math.Ceil(headroom*float64(len(in.Members))*produce/consume)))
	case in.slowedDown() && !hindered:
		f.advise("The members handle less than the group did before. Find out why before you add any.")
	case len(working) > 0 && !hindered:
		in.adviseCapacity(f, working)
		describeKeys(f, worst)
	case explained.covers(f.Scope):
		f.advise("Cure the cause that this finding stands under before you add any consumer.")
	case in.Halted():
		in.adviseAwaitingRebalance(f)
	case in.Kind == measure.SelfManaged && consume > 0:
		f.advise("Make the job that reads it %s times as fast: raise its parallelism, or speed up what it waits for.", words.Rate(max(headroom, headroom*produce/consume)))
	default:
		f.advise("Find what stops the consumers before you add any: read their logs, or pass one with --log.")
	}
}

// handlesRecords reports whether a member's trend gives it a speed. One that is frozen has none.
func handlesRecords(m *measure.Member) bool { return m.Trend.Consume > 0 }

// adviseCapacity sizes the group from the speed of the members that are flat out.
func (in Input) adviseCapacity(f *Finding, saturated []*measure.Member) {
	capacity := in.Capacity()
	speed, produce := capacity.MemberRate, capacity.ProduceRate
	f.Evidence["member_rate"] = report.Number(speed)

	// A member that cannot match what its peers handle with ease is the odd one out.
	keepsUpWithMore := func(m *measure.Member) bool { return m.Trend.CaughtUp && m.Trend.Consume > headroom*speed }
	if len(saturated) < len(in.Members) && slices.ContainsFunc(in.Members, keepsUpWithMore) {
		f.say("Other members keep up at a higher rate, so this is a slow member or costlier records, not a small group.")
		f.advise("Compare %s with its peers: CPU limits, garbage collection, the host, and the records on its partitions.", words.List(memberNames(saturated)))
		return
	}
	partitions, even := total(in.Members, held), capacity.MembersNeeded()
	f.Evidence["members_needed"] = report.Count(even)
	f.Evidence["partitions"] = report.Count(partitions)
	most, limit, reason := partitions, "the group reads only "+words.Count(partitions, "partition"), "a partition has one owner"
	if dealtTo := capacity.MostMembers(); dealtTo < partitions {
		most, limit, reason = dealtTo, "the range assignor gives work to only "+words.Count(dealtTo, "member"), "the range assignor deals out each topic by itself"
	}
	need := fmt.Sprintf("You need %d members, and the group has %d.", even, len(in.Members))
	switch {
	case even > most:
		need = fmt.Sprintf("You need %d members, but %s.", even, limit)
	case even == len(in.Members):
		need = "The group has just enough members for that, and none to spare for the backlog."
	case even < len(in.Members):
		need = "The group has enough members for that, on average."
	}
	f.say("One member handles %s records/s and %s arrive. %s", words.Rate(speed), words.Rate(produce), need)
	// The members that it has are not catching up, whatever the rates add up to.
	least := max(even, len(in.Members)+1)
	if least > most {
		factor := max(headroom, headroom*produce/speed/float64(min(most, len(in.Members))))
		if slices.ContainsFunc(saturated, func(m *measure.Member) bool { return slices.ContainsFunc(m.Backlogged(), oneKeyDominates) }) {
			f.advise("Make the handler %s times as fast, or have the producer use a finer key.", words.Rate(factor))
		} else {
			f.advise("%s", fasterStep(in.LiveClient.Client, factor))
		}
		f.WontHelp = []string{"More than " + words.Count(most, "member") + ": " + reason + "."}
		return
	}
	// The assignor deals out whole partitions, so its busiest member may need more than an even share suggests.
	wanted := min(max(least, int(math.Ceil(headroom*produce/speed))), most)
	wanted += sort.Search(most-wanted, func(more int) bool { return capacity.CatchUp(wanted+more) != measure.Unbounded })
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

// fallingBehind lists the partitions to which an assignment owes its lag.
func fallingBehind(a *measure.Assignment) []*measure.Partition {
	oldest := measure.Oldest(a.Partitions).Age
	return filter(a.Backlogged(), func(p *measure.Partition) bool { return p.Age >= oldest/clearlyOlder })
}
