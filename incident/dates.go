package incident

import (
	"slices"
	"sort"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// These rules are dated, worded or folded in a way of their own.
const (
	stalledRule   = "poll/stalled"
	evictionsRule = "poll/evictions"
	stuckRule     = "partition/stuck"
	frequentRule  = "rebalance/frequent"
	absenceRule   = "group/no-consumers"
	growingRule   = "lag/growing"
	// behindRule speaks only where no other finding says why.
	behindRule = "lag/behind"
)

// A finding is dated by the kind of evidence that it rests on.
var (
	// pauseRules find commits that stand still.
	pauseRules = []string{stalledRule, stuckRule, "rebalance/stuck", "lag/open-transaction", "broker/offline", "broker/min-isr"}
	// riseRules find lag that rises, or stays high, while commits go on.
	riseRules = []string{growingRule, behindRule, "traffic/surge", "slowdown/release", "slowdown/shared", "broker/slow"}
)

// date finds the period of a finding about the group as it was then, in the evidence behind it, which begins
// before any threshold is crossed. It reports whether the finding holds in the light of what came after.
func (t teller) date(then *measure.Group, f part, between measure.Period) (e episode, holds bool) {
	at, now := then.Now, t.past.Now
	var scope []*measure.Partition
	for _, p := range f.scope {
		scope = append(scope, t.past.PartitionsOf([]snapshot.TopicPartitions{{Topic: p.Topic.Name, Partitions: []int32{p.ID}}})...)
	}
	// What holds at the end of the span is followed beyond it, to where it ends.
	if at == t.covered.Until && (t.holdsNow(f.Rule) || slices.Contains(riseRules, f.Rule)) {
		between.Until = now
	}
	period, traced := t.trace(then, f, scope, between.Until)
	if t.refuted(then, f, scope, period, traced) {
		return e, false
	}
	if !traced {
		if period = t.generationAt(at, between); f.lasted > 0 {
			period.From = min(period.From, at.Add(-f.lasted))
		}
	}
	if stillStalled := traced && f.Rule == stalledRule; !t.holdsNow(f.Rule) && !stillStalled {
		period.Until = min(period.Until, max(period.From, now-1))
	}
	dated := traced || f.lasted > 0
	f.Standing = f.Severity < report.Critical && !dated && !f.holdsBack
	f.scope = nil // it would keep the moment's measures in memory
	return episode{Period: period, part: f, at: at, groupSize: len(then.Members), mayPass: !traced && then.Live != nil && at < t.covered.Until}, true
}

// trace gives the period of the evidence that a finding rests on, if it leaves any. Scope has its partitions as they are now, and next is the moment after its own.
func (t teller) trace(then *measure.Group, f part, scope []*measure.Partition, next snapshot.Time) (period measure.Period, found bool) {
	at, now := then.Now, t.past.Now
	switch {
	case f.Rule == evictionsRule, f.Rule == "group/fenced-instance":
		return t.runAt(f.Entry, at)
	case f.Rule == frequentRule:
		period, found = t.runAt(f.Entry, at)
		if restarts := unblockedRestarts(then); len(restarts) > 1 {
			period.From = max(period.From, restarts[0].At)
			if looping, inLoop := t.loopsAround(at); inLoop {
				period = looping
			}
		}
	case slices.Contains(pauseRules, f.Rule), f.Rule == absenceRule && then.Kind == measure.SelfManaged:
		if period, found = t.pauseAt(scope, at); f.Rule == stalledRule {
			period.Until = min(period.Until, t.leaves(f.Subject.MemberID, at))
		}
	case slices.Contains(riseRules, f.Rule):
		period, found = t.riseAt(scope, at, next)
		if behind, _ := t.delayAt(scope, at); at == t.covered.Until && behind.Until == now && t.holdsNow(f.Rule) {
			period.Until = now
		}
	case f.Rule == "lag/skipped", f.Rule == "lag/rewound":
		return jumpAt(then, f.scope, scope, now)
	}
	return period, found
}

func unblockedRestarts(g *measure.Group) []*measure.Departure {
	return slices.DeleteFunc(slices.Clone(g.Churn.Restarts), func(d *measure.Departure) bool { return d.Reason.Blocked() })
}

// loopsAround gives the period of the restarts that a time lies in or closely follows.
func (t teller) loopsAround(at snapshot.Time) (measure.Period, bool) {
	periods := make([]measure.Period, len(t.loops))
	for i, l := range t.loops {
		periods[i] = l.Period
	}
	for _, period := range slices.Backward(measure.Union(periods, 0)) {
		if period.From <= at {
			return period, at.Sub(period.Until) <= measure.OverdueFactor*longestBackoff
		}
	}
	return measure.Period{}, false
}

// runAt gives the run of evictions or of rebalances up to a time, and on to its end. A finding that names a member gets only that one's evictions.
func (t teller) runAt(f report.Entry, at snapshot.Time) (run measure.Period, found bool) {
	var events []measure.Period
	var evictions []*measure.Departure
	if f.Rule == evictionsRule {
		evictions = t.past.Timeline.DeparturesFor(measure.Reason.Blocked)
		if name := namedMember(f); name != "" {
			evictions = slices.DeleteFunc(evictions, func(d *measure.Departure) bool { return d.Name != name })
		}
		for _, d := range evictions {
			events = append(events, measure.Period{From: d.At.Add(-d.Quiet), Until: max(d.At, d.Returned)})
		}
	} else {
		for _, r := range t.past.Timeline.Rebalances {
			events = append(events, instant(r.At))
		}
	}
	run, found = measure.RunAround(events, at)
	single := slices.Contains(events, run)
	// The member that was evicted first can have blocked only once a record waited for it.
	if i := slices.IndexFunc(events, func(e measure.Period) bool { return e.From == run.From }); i >= 0 && i < len(evictions) {
		if pause, waited := t.pauseAt(t.past.PartitionsOf(evictions[i].Member.Assigned), evictions[i].At-1); waited {
			run.From = max(run.From, pause.From)
		}
	}
	// A run goes on for as long as the present finds it, but a single event is over.
	if last, _ := measure.RunAround(events, t.past.Now); found && run.Until == last.Until && !single && slices.ContainsFunc(t.present.Findings, func(now report.Finding) bool {
		return now.Severity > report.Info && topicOf(entryOf(now)) == topicOf(f)
	}) {
		run.Until = t.past.Now
	}
	return run, found
}

// leaves is when a member next left the group, or now.
func (t teller) leaves(memberID string, after snapshot.Time) snapshot.Time {
	for _, d := range t.past.Timeline.Departures {
		if d.At > after && d.Member.ID == memberID {
			return d.At
		}
	}
	return t.past.Now
}

// jumpAt runs from a jump of the commits until they are past where they had been. The
// partitions are given as they were then, and as they are now.
func jumpAt(then *measure.Group, before, after []*measure.Partition, now snapshot.Time) (period measure.Period, found bool) {
	period.From = then.Now
	for i, p := range before[:min(len(before), len(after))] {
		if skip, skipped := then.Skip(p); skipped {
			period, found = measure.Period{From: min(period.From, skip.At), Until: max(period.Until, skip.At)}, true
		}
		if rewinds := then.RewindsOf(p); len(rewinds.Jumps) > 0 {
			later, passed := after[i].Moves.From(rewinds.Last().At), now
			if j := slices.IndexFunc(later, func(move snapshot.Point) bool { return move.Offset >= rewinds.Reached }); j >= 0 {
				passed = later[j].At
			}
			period, found = measure.Period{From: min(period.From, rewinds.Jumps[0].At), Until: max(period.Until, passed)}, true
		}
	}
	return period, found
}

// generationAt dates a finding that leaves no trace of its own: from the rebalance since the
// moment before, if there was one, to the next rebalance or the moment after.
func (t teller) generationAt(at snapshot.Time, between measure.Period) measure.Period {
	period, rebalances := measure.Period{From: at, Until: between.Until}, t.past.Timeline.Rebalances
	if between.From == t.covered.From {
		period.From = between.From
	}
	next := len(rebalances) - len(t.past.Timeline.Since(at+1))
	if next > 0 && rebalances[next-1].At >= between.From {
		period.From = rebalances[next-1].At
	}
	if next < len(rebalances) {
		period.Until = min(period.Until, rebalances[next].At)
	}
	return period
}

func (t teller) holdsNow(rule string) bool {
	return slices.ContainsFunc(t.present.Findings, func(f report.Finding) bool { return f.Rule == rule && f.Severity > report.Info })
}

// pauseAt gives the period around a time in which none of some partitions moved, and records waited on one of them.
func (t teller) pauseAt(partitions []*measure.Partition, at snapshot.Time) (pause measure.Period, found bool) {
	var moved snapshot.Time
	pause = measure.Period{From: at, Until: t.past.Now}
	for _, p := range partitions {
		if !p.LagKnown() || len(p.Moves) == 0 {
			continue
		}
		next := sort.Search(len(p.Moves), func(i int) bool { return p.Moves[i].At > at })
		if next < len(p.Moves) {
			pause.Until = min(pause.Until, p.Moves[next].At)
		}
		if next > 0 && len(p.Commits) > 0 && (next > 1 || p.Moves[0].At == p.Commits[0].At) {
			moved = max(moved, p.Moves[next-1].At)
		}
		if committed := p.CommittedAt(at); committed < p.End {
			arrived, _ := p.ArrivedAt(max(committed, p.Start))
			pause.From, found = min(pause.From, arrived), true
		}
	}
	pause.From = max(pause.From, moved)
	return pause, found
}

// riseAt gives the period from when some partitions fell behind to their highest lag before the next moment, or before they caught up.
func (t teller) riseAt(partitions []*measure.Partition, at, next snapshot.Time) (rise measure.Period, found bool) {
	rise, found = t.delayAt(partitions, at)
	if next, rise.Until = min(next, rise.Until), at; next > at {
		if peak, lag := t.past.Peak(partitions, measure.Period{From: at, Until: next}); lag >= t.past.LagAt(partitions, at) {
			rise.Until = peak
		}
	}
	return rise, found
}

// delayAt gives the period around a time in which any of some partitions was behind.
func (t teller) delayAt(partitions []*measure.Partition, at snapshot.Time) (behind measure.Period, found bool) {
	behind = instant(at)
	for _, p := range partitions {
		if d := t.past.DelayAt(p, at); d != nil {
			behind, found = measure.Period{From: min(behind.From, d.From), Until: max(behind.Until, d.Until)}, true
		}
	}
	return behind, found
}
