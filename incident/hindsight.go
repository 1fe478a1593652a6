package incident

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// refuted reports whether what came after a past moment shows that its finding was wrong, or did no harm.
// Scope has the finding's partitions as they are now, and period is that of its evidence if that was traced.
func (t teller) refuted(then *measure.Group, f part, scope []*measure.Partition, period measure.Period, traced bool) bool {
	at, now := then.Now, t.past.Now
	_, delayed := t.delayAt(scope, at)
	switch {
	case at == now:
		return false
	case f.Rule == frequentRule:
		// Evictions that have ended and the deploy that cures them are one run of rebalances, and each has its entry.
		restarts := len(unblockedRestarts(then))
		return restarts <= 1 && restarts < len(then.Churn.Restarts)
	case f.Rule == stuckRule && traced && t.freedByEviction(scope[0], period):
		return true
	case slices.Contains(pauseRules, f.Rule):
		// Of a pause that still lasts, the present knows more, such as that an open transaction is its cause.
		// It does not during a rebalance, which keeps most rules from judging.
		halted := slices.ContainsFunc(t.stops, func(s stop) bool { return s.entry.Kind == report.HaltEntry && s.Until == now })
		return traced && period.Until == now && !t.holdsNow(f.Rule) && !halted
	case f.Rule == growingRule && !t.holdsNow(f.Rule):
		return !t.harmedAt(scope, at)
	case f.Rule == absenceRule && then.Churn.Job == nil && t.past.Churn.Job != nil:
		return true // the job had not yet run often enough to show its schedule
	case f.Rule == absenceRule && then.Kind == measure.SelfManaged, slices.Contains(riseRules, f.Rule):
		return !delayed
	}
	return false
}

// harmedAt reports whether a time lies in a harmful delay of any of some partitions.
func (t teller) harmedAt(partitions []*measure.Partition, at snapshot.Time) bool {
	return slices.ContainsFunc(partitions, func(p *measure.Partition) bool {
		d := t.past.DelayAt(p, at)
		return d != nil && d.Harmful()
	})
}

// freedByEviction reports whether a partition moved as soon as the first owner that had stopped on it was evicted. Its records were not at fault then.
func (t teller) freedByEviction(p *measure.Partition, pause measure.Period) bool {
	departures := t.past.Timeline.Departures
	first := slices.IndexFunc(departures, func(d *measure.Departure) bool {
		return pause.Holds(d.At) && slices.Contains(t.past.PartitionsOf(d.Member.Assigned), p)
	})
	return first >= 0 && departures[first].Reason.Blocked() && pause.Until < t.past.Now && pause.Until.Sub(departures[first].At) <= t.past.LateAfter()
}
