package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
)

// Cause is the way in which a finding can bring about others. The zero Cause explains nothing.
type Cause int

// The causes.
const (
	keptOut Cause = iota + 1
	notAuthorized
	slowHeartbeat
	mixedAssignors
	noCoordinator
	movingCoordinator
	offlinePartition
	fewReplicas
	commitsRefused
	slowBroker
	sharedInstanceID
	stuckPartition
	crashingRecord
	evictions
	pastEvictions
	blockedMember
	stuckRebalance
	restarts
	crashes
	evictionRebalances
	deletedRecords
	noConsumers
	emptiedForGood
	missingMembers
	unownedPartitions
	missingTopic
	openTransaction
	pendingOffsets
	throttled
	rewoundCommit
	mixedSubscriptions
	unevenLoad
	tooSlow
	longBatches
	moreTraffic
	slowdown
	slowdownWithLongBatches
)

// symptoms are the rules whose findings a cause can explain.
type symptoms struct {
	// local ones must lie within the cause's scope, and anywhere ones need not.
	local, anywhere []*Rule
}

// symptomsOf is the graph of what can cause what.
func symptomsOf(cause Cause) symptoms {
	lag := []*Rule{&lagGrowing, &lagBehind, &lagRetentionRisk, &lagTooOld}
	unread := append([]*Rule{&lagUncommitted}, lag...)
	absence := []*Rule{&groupNoConsumers, &groupMissingMembers}
	// Every rebalance stops commits, and under an eager assignor all consumption.
	churn := slices.Concat([]*Rule{&assignorEager, &assignmentUnowned}, absence, unread)
	switch cause {
	case keptOut:
		return symptoms{anywhere: slices.Concat(absence, lag)}
	case notAuthorized:
		// Some clients end and are restarted, and others stay in the group and get nothing.
		return symptoms{anywhere: slices.Concat(absence, unread, []*Rule{&rebalanceFrequent, &pollStalled, &partitionStuck})}
	case slowHeartbeat:
		return symptoms{anywhere: []*Rule{&assignorHandoffPause}}
	case mixedAssignors, evictionRebalances:
		return symptoms{anywhere: []*Rule{&assignorEager}}
	case noCoordinator:
		return symptoms{anywhere: append(lag, &pollStalled, &rebalanceStuck)}
	case offlinePartition, fewReplicas:
		return symptoms{local: unread, anywhere: []*Rule{&trafficStopped}}
	case commitsRefused:
		return symptoms{anywhere: append(churn, &pollStalled, &partitionStuck, &pollEvictions, &rebalanceStuck, &rebalanceFrequent, &timeoutPollInterval)}
	case slowBroker:
		return symptoms{local: append(unread, &pollStalled, &partitionStuck, &assignmentHotPartition)}
	case movingCoordinator, pastEvictions:
		return symptoms{anywhere: []*Rule{&rebalanceFrequent}}
	case sharedInstanceID:
		return symptoms{local: append(lag, &pollStalled), anywhere: append(absence, &rebalanceFrequent)}
	case stuckPartition:
		return symptoms{local: append(lag, &pollEvictions, &pollStalled, &rebalanceStuck)}
	case crashingRecord:
		return symptoms{anywhere: append(churn, &rebalanceStuck, &rebalanceFrequent, &pollEvictions, &pollStalled)}
	case evictions:
		return symptoms{local: []*Rule{&pollStalled}, anywhere: append(churn, &rebalanceStuck, &rebalanceFrequent, &timeoutPollInterval)}
	case blockedMember:
		return symptoms{local: unread, anywhere: []*Rule{&rebalanceStuck, &assignmentUnowned, &timeoutPollInterval}}
	case stuckRebalance:
		return symptoms{anywhere: append(churn, &timeoutPollInterval)}
	case restarts:
		return symptoms{anywhere: churn}
	case crashes:
		return symptoms{anywhere: append(churn, &rebalanceStuck)}
	case deletedRecords:
		return symptoms{local: []*Rule{&lagRetentionRisk}}
	case noConsumers:
		return symptoms{anywhere: append(lag, &groupMissingMembers)}
	case emptiedForGood:
		return symptoms{anywhere: []*Rule{&rebalanceFrequent, &assignorEager}}
	case missingMembers:
		return symptoms{anywhere: lag}
	case unownedPartitions, pendingOffsets, throttled:
		return symptoms{local: unread}
	case missingTopic:
		return symptoms{anywhere: []*Rule{&assignmentIdleMembers}}
	case openTransaction, rewoundCommit:
		return symptoms{local: lag}
	case mixedSubscriptions:
		return symptoms{anywhere: []*Rule{&assignmentSkew, &assignmentIdleMembers}}
	case unevenLoad:
		return symptoms{local: lag, anywhere: []*Rule{&assignmentIdleMembers}}
	case moreTraffic, slowdown:
		return symptoms{local: lag}
	case slowdownWithLongBatches:
		return symptoms{local: lag, anywhere: symptomsOf(longBatches).anywhere}
	case tooSlow:
		return symptoms{local: lag[1:], anywhere: []*Rule{&timeoutPollInterval}}
	case longBatches:
		return symptoms{local: lag[1:], anywhere: []*Rule{&pollEvictions, &pollStalled, &rebalanceStuck, &timeoutPollInterval}}
	}
	return symptoms{}
}

// HoldsBack reports whether the finding is a cause of lag.
func (f *Finding) HoldsBack() bool {
	s := symptomsOf(f.Cause)
	return slices.Contains(s.local, &lagGrowing) || slices.Contains(s.anywhere, &lagGrowing)
}

// heldBack reports whether an earlier finding shows that the broker keeps a partition's records
// from its owner. That its commit stands still is then no sign of a stall.
func (in Input) heldBack(p *measure.Partition) bool {
	return slices.ContainsFunc(in.Found, func(f Finding) bool {
		keepsRecords := f.Cause == throttled || f.Cause == pendingOffsets
		return keepsRecords && (slices.Contains(f.Scope, p) || slices.Contains(f.Affects, p))
	})
}

// Unexplained reports whether a group shows a sign of a second fault: outside the scope of every cause
// of lag that was found, it has an old backlog, a member's commit is late, or one left while it was watched.
// A long timeline has already shown whatever such a sign could lead to.
func Unexplained(g *measure.Group, found []Finding) bool {
	if g.Timeline.Long {
		return false
	}
	explained := map[*measure.Partition]bool{}
	for i := range found {
		if f := &found[i]; f.HoldsBack() && f.Severity > report.Info {
			if f.Scope == nil {
				return false
			}
			for _, p := range slices.Concat(f.Scope, f.Affects) {
				explained[p] = true
			}
		}
	}
	apart := func(partitions []*measure.Partition) bool {
		return !slices.ContainsFunc(partitions, func(p *measure.Partition) bool { return explained[p] })
	}
	oldBacklog := func(p *measure.Partition) bool { return p.Age > measure.SlowBatch && !explained[p] }
	lateCommit := func(m *measure.Member) bool { return apart(m.Partitions) && g.CommitIsLate(m) }
	justLeft := func(d *measure.Departure) bool {
		return g.Ago(d.At) < g.Watched && apart(g.PartitionsOf(d.Member.Assigned))
	}
	return slices.ContainsFunc(g.Whole.Backlogged(), oldBacklog) || slices.ContainsFunc(g.Members, lateCommit) || slices.ContainsFunc(g.Timeline.Departures, justLeft)
}

// coverage is where a rule's findings would be the symptoms of some causes.
type coverage struct {
	anywhere   bool
	partitions map[*measure.Partition]bool
}

// add takes in a finding's scope, if it can cause those of a rule, and reports whether it can.
func (c *coverage) add(cause *Finding, rule *Rule) bool {
	s := symptomsOf(cause.Cause)
	if cause.Further != 0 {
		s.anywhere = slices.Concat(s.anywhere, symptomsOf(cause.Further).anywhere)
	}
	local := slices.Contains(s.local, rule)
	if !local && !slices.Contains(s.anywhere, rule) {
		return false
	}
	reachesAll := !local || cause.Scope == nil
	if c.anywhere = c.anywhere || reachesAll; c.partitions == nil {
		c.partitions = make(map[*measure.Partition]bool, len(cause.Scope)+len(cause.Affects))
	}
	for _, p := range slices.Concat(cause.Scope, cause.Affects) {
		c.partitions[p] = true
	}
	return true
}

// isLiveTrouble reports whether the finding is about the group as it runs, and is more than information.
func (f *Finding) isLiveTrouble() bool { return f.Severity > report.Info && !f.AboutConfig }

// explainedBy is where live trouble among the findings can cause this rule's.
func (r *Rule) explainedBy(found []Finding) (explained coverage) {
	for i := range found {
		if cause := &found[i]; cause.isLiveTrouble() {
			explained.add(cause, r)
		}
	}
	return explained
}

func (c *coverage) covers(scope []*measure.Partition) bool {
	return c.anywhere || (len(scope) > 0 && !slices.ContainsFunc(scope, func(p *measure.Partition) bool { return !c.partitions[p] }))
}

// CausesFirst orders the findings of the rules in [All] so that each comes before those that it can explain.
// Most do already. Where two can explain each other, the later one has looked at the earlier, and goes first.
func CausesFirst(found []Finding) (ordered []Finding) {
	ordered = slices.Grow(ordered, len(found))
	for _, f := range found {
		at := slices.IndexFunc(ordered, func(earlier Finding) bool { return earlier.CauseAmong([]Finding{f}) == 0 })
		if at < 0 {
			at = len(ordered)
		}
		ordered = slices.Insert(ordered, at, f)
	}
	return ordered
}

// CauseAmong is the index of the earlier finding that this one folds under, or -1. Together, the
// earlier findings must cover all of its scope. Live trouble is kept apart from what a
// config would do, and the past apart from the present.
func (f *Finding) CauseAmong(earlier []Finding) int {
	var all coverage
	first := -1
	for i := range earlier {
		cause := &earlier[i]
		tooSlight := cause.Severity == report.Info && f.Severity > report.Info
		if cause.AboutConfig != f.AboutConfig || tooSlight || !all.add(cause, f.rule) {
			continue
		}
		if first < 0 && (all.anywhere || slices.ContainsFunc(f.Scope, func(p *measure.Partition) bool { return all.partitions[p] })) {
			first = i
		}
	}
	if !all.covers(f.Scope) {
		return -1
	}
	return first
}

// unexplainedOrAll picks what a rule's one finding should be about: the items that no earlier
// finding explains, as these are a fault of their own, or else all of them.
func unexplainedOrAll[T any](in Input, items []T, scope func(T) []*measure.Partition) []T {
	explained := in.explained(in.Found)
	if own := filter(items, func(item T) bool { return !explained.covers(scope(item)) }); len(own) > 0 {
		return own
	}
	return items
}

// ByEitherClock joins the outcomes of the same rules under two readings of the clocks. Where a rule's
// differ in severity, neither its finding nor that finding's symptoms are known. A longer look will tell.
func ByEitherClock(outcomes, others []Outcome) []Outcome {
	var doubtful []Finding
	for i, out := range outcomes {
		milder, worse := out, others[i]
		if worse.Worst() < milder.Worst() {
			milder, worse = worse, milder
		}
		explained := slices.ContainsFunc(out.Findings, func(f Finding) bool { return f.Severity > report.Info && f.CauseAmong(doubtful) >= 0 })
		if asSevere := max(milder.Worst(), report.Info) == max(worse.Worst(), report.Info); asSevere && !explained {
			unknownByThisClock := out.Status == report.Unknown && others[i].Status != report.Unknown
			outcomes[i].Pending = out.Pending || others[i].Pending || unknownByThisClock
			continue
		}
		doubtful = append(doubtful, worse.Findings...)
		outcomes[i] = unknown("it depends on whether the clocks of kdoctor, the broker and the producers agree; a longer --window would show that", report.Critical).pendingIf(true)
		if !explained {
			outcomes[i].Findings = milder.Findings
		}
	}
	return outcomes
}
