package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file works out what each member is doing. Every rule takes its wording, its forecast and its advice from that.

const (
	// defaultPollLimit is max.poll.interval.ms wherever it is not set.
	defaultPollLimit = 5 * time.Minute
	// longestScale is the most by which a long poll limit stretches the wait that is critical.
	longestScale = 5
	// allStopped divides that wait where no member commits, as the whole group is then down.
	allStopped = 2
	// beforeEviction divides a short poll limit, so that a stall is critical well before the member is evicted.
	beforeEviction = 2
)

// activity is a thing that a member can be doing. Reports list these words as member_states.
type activity string

const (
	keepingUp   activity = "keeping-up"
	inLongBatch activity = "long-batch" // of the backlog that a burst or a restart left
	slow        activity = "slow"
	polling     activity = "polling" // without progress: paused, retrying, or unable to fetch
	blocked     activity = "blocked"
	gone        activity = "gone" // dead, and listed until its session times out
)

// memberState is what the evidence leaves of the things that a member can be doing.
type memberState struct {
	member *measure.Member
	may    []activity
	// progress says how far the member as a whole has stopped, and waited for how long.
	progress progress
	waited   measure.Bounds
	// frozen is what stands still while the member commits.
	frozen frozen
}

func (s memberState) mayBe(a activity) bool { return slices.Contains(s.may, a) }

// stillPolls reports whether the member makes no progress, and is known not to be blocked.
func (s memberState) stillPolls() bool { return s.mayBe(polling) && !s.mayBe(blocked) }

// memberStates gives the state of each of the group's members, in their order. It is worked out for the
// first rule that asks, since it depends on the findings of earlier ones that the broker holds records back.
func (in Input) memberStates() []memberState {
	if in.Shared != nil && in.Shared.states != nil {
		return in.Shared.states
	}
	commitsInTime := func(m *measure.Member) bool { return len(m.Partitions) > 0 && !m.Overdue() }
	allOverdue := len(in.Members) > 1 && !slices.ContainsFunc(in.Members, commitsInTime)
	states := mapped(in.Members, func(m *measure.Member) memberState {
		s := memberState{member: m, waited: m.SinceCommit}
		if m.Epoch != snapshot.EpochAway {
			s.frozen = in.frozenOf(&m.Assignment)
			s.progress, s.waited = in.progressOf(m, s.frozen, allOverdue)
		}
		s.may = in.activitiesOf(s)
		return s
	})
	if in.Shared != nil {
		in.Shared.states = states
	}
	return states
}

func (in Input) stateOf(m *measure.Member) memberState {
	return in.memberStates()[slices.Index(in.Members, m)]
}

// The activities of a member that makes progress.
var (
	onlyKeepingUp = []activity{keepingUp}
	onlySlow      = []activity{slow}
)

// activitiesOf starts from all that could keep a member from committing, and drops what the evidence rules out.
func (in Input) activitiesOf(s memberState) []activity {
	m := s.member
	switch {
	case m.Epoch == snapshot.EpochAway:
		return []activity{gone}
	case s.progress <= due && m.Trend.Direction == measure.Growing:
		return onlySlow
	case s.progress <= due:
		return onlyKeepingUp
	case s.frozen.whole, outlivedPollLimit(m) && m.Client.Facts().ShowsPollLimit():
		return []activity{polling}
	}
	may := []activity{blocked, polling}
	if s.waited.AtLeast <= in.LongestBatch(m) {
		may = append(may, inLongBatch)
	}
	if paceUnseen := m.CommitInterval.Basis != measure.Own; paceUnseen && s.waited.AtLeast <= measure.LongestUnseenInterval {
		may = append(may, slow)
	}
	if unknownSession := m.InstanceID != "" && m.SessionTimeout == 0; unknownSession || s.waited.AtLeast < in.LongestDeath(&m.Member) {
		may = append(may, gone)
	}
	return may
}

// untilEviction is how long a blocked member stays in the group yet, if history shows its poll limit.
// A static member does not leave: it stops its heartbeats, and stays for one more session.
func untilEviction(m *measure.Member) (left time.Duration, known bool) {
	if left = m.RebalanceTimeout - m.SinceCommit.AtLeast; m.InstanceID != "" {
		left += m.SessionTimeout
	}
	facts := m.Client.Facts()
	mayBePollLimit := facts.ShowsPollLimit() || facts.WhenBlocked == clients.BlockedUnknown
	return left, m.RebalanceTimeout > 0 && mayBePollLimit
}

// outlivedPollLimit reports whether a member would long have been evicted, if it were blocked and its client had a poll limit.
func outlivedPollLimit(m *measure.Member) bool {
	left, known := untilEviction(m)
	return known && -left > m.CommitInterval.WellPast()
}

// progressOf weighs a member's wait for a commit. allOverdue says that every other member is overdue too.
func (in Input) progressOf(m *measure.Member, frozen frozen, allOverdue bool) (progress, measure.Bounds) {
	if frozen.whole {
		// A timer repeats the same offsets during one long batch too.
		if in.Ago(in.CommitsFrom()) < measure.SlowBatch {
			frozen.progress = min(frozen.progress, undecided)
		}
		return frozen.progress, measure.Oldest(frozen.partitions).SinceProgress
	}
	if !slices.ContainsFunc(m.Partitions, in.owedProgress) {
		return moving, m.SinceCommit
	}
	floor := in.criticalWait(m, allOverdue)
	p := weigh(m.SinceCommit, m.CommitInterval, floor, m.Committed != 0)
	if p == stopped && in.mayStillBeAtWork(m, floor) {
		p = suspect
	}
	if in.Ago(in.Timeline.LastRebalance()) <= min(m.CommitInterval.WellPast(), floor) {
		p = min(p, undecided)
	}
	return p, m.SinceCommit
}

// criticalWait is the shortest wait for a member's commit that is critical. It follows the member's poll limit.
func (in Input) criticalWait(m *measure.Member, allOverdue bool) time.Duration {
	limit, usual := cmp.Or(m.RebalanceTimeout, m.Client.Facts().RebalanceTimeout, defaultPollLimit), in.Thresholds.StallAfter
	if allOverdue {
		usual /= allStopped
	}
	scaled := time.Duration(float64(usual) * min(longestScale, float64(limit)/float64(defaultPollLimit)))
	return max(min(usual, limit/beforeEviction), scaled)
}

// mayStillBeAtWork reports whether something other than a stall can account for a wait that is longer than the critical one.
func (in Input) mayStillBeAtWork(m *measure.Member, critical time.Duration) bool {
	// Nobody can commit during a rebalance, which may have waited for a dead member's session.
	// A member's first batch after it holds all that came meanwhile.
	waited, sinceRebalance := m.SinceCommit.AtLeast, in.Ago(in.Timeline.LastRebalance())
	haltedByRebalance := sinceRebalance <= critical && waited-sinceRebalance <= in.LongestDeath(&m.Member)
	return haltedByRebalance || in.MayRestore(m) || waited <= in.LongestBatch(m) || in.mayOnlyBeSlow(m)
}

// mayOnlyBeSlow reports whether a member's wait is known only from the age of a backlog that it was taking in turns,
// or is held only against single commits after a lull or far behind. Those say how fast records came, not how long a batch takes.
func (in Input) mayOnlyBeSlow(m *measure.Member) bool {
	seenBriefly := in.Ago(in.CommitsFrom()) < in.Thresholds.StallAfter
	tookTurns := in.silentBeforeSeen(m, m.SinceCommit) && !in.StoppedTogether(&m.Assignment)
	batchUnknown := !in.intervalWasTimed() && slices.ContainsFunc(in.Whole.Partitions, func(p *measure.Partition) bool {
		return leftFarBehind(p) || p.MovedAfterLull()
	})
	return seenBriefly && (tookTurns || batchUnknown)
}

// silentBeforeSeen reports whether a member was not seen to commit, and its wait began before the known commits do.
func (in Input) silentBeforeSeen(m *measure.Member, waited measure.Bounds) bool {
	return m.Committed == 0 && in.beganUnseen(waited)
}

// beganUnseen reports whether a wait is longer than the time for which the group's commits are known.
func (in Input) beganUnseen(waited measure.Bounds) bool {
	return waited.AtLeast > in.Ago(in.CommitsFrom())+secondLook
}

// owedProgress reports whether a partition has records that its owner could read. After a
// loss of records, a consumer that has jumped to the end of an idle log has nothing to commit.
func (in Input) owedProgress(p *measure.Partition) bool {
	jumpedToEnd := p.LagKnown() && p.Committed < p.Start && in.Idle(p)
	return p.Backlog > 0 && !jumpedToEnd && !in.heldBack(p)
}

// frozen is the partitions that stand still under a consumer that still commits.
type frozen struct {
	partitions []*measure.Partition
	// lateTurns may only be waiting for their owner to work off its other partitions, but have done so for unusually long.
	lateTurns []*measure.Partition
	// progress and interval are those of its worst partition, frozen or not.
	progress progress
	interval measure.CommitInterval
	// whole says that the consumer has several partitions to work on, and all are overdue.
	whole bool
}

func (in Input) frozenOf(a *measure.Assignment) (f frozen) {
	if stillCommits := a.Committed != 0 && weigh(a.SinceCommit, a.CommitInterval, 0, true) <= due; !stillCommits {
		return f
	}
	backlogged, limit, overdue := a.Backlogged(), in.Thresholds.StuckAfter, 0
	for _, p := range backlogged {
		waited := p.SinceProgress
		if late := p.LagKnown() && waited.Exceeds(a.CommitInterval.Allowance()) != measure.No; !late || !in.owedProgress(p) {
			continue
		}
		if in.AwaitsTurn(p) {
			late := in.TurnIsLate(p)
			if late {
				f.lateTurns = append(f.lateTurns, p)
			}
			if worthWatching := turnIsInDoubt(p, backlogged, limit) && !in.TurnOutlasts(p, in.reachLeft()); late || worthWatching {
				f.progress = max(f.progress, due)
			}
			continue
		}
		own := in.MoveInterval(p)
		s := weigh(waited, own, limit, p.Moved() > in.Started())
		if in.MayAwaitState(p) {
			s = min(s, undecided)
		}
		if s == suspect && waited.Exceeds(limit) != measure.Yes {
			s = undecided // so far it is no longer than a pause for backpressure
		}
		if s > f.progress {
			f.progress, f.interval = s, own
		}
		if s >= undecided {
			overdue++
		}
		if s >= suspect {
			f.partitions = append(f.partitions, p)
		}
	}
	allOfSeveral := overdue > 1 && overdue == len(backlogged)
	f.whole = allOfSeveral && len(f.partitions) > 0 && !in.ownerMovedOn(measure.Oldest(f.partitions))
	return f
}

// turnIsInDoubt reports whether it is worth watching for the turn of a partition that seems to await one. It is not if
// the wait is short, or if the partition has had a turn and the owner's other backlogs are old enough to have kept it waiting.
func turnIsInDoubt(p *measure.Partition, backlogged []*measure.Partition, limit time.Duration) bool {
	if long := p.SinceProgress.Exceeds(limit); long != measure.Yes {
		return long == measure.NotYetKnown
	}
	keptWaiting := slices.ContainsFunc(backlogged, func(other *measure.Partition) bool { return other != p && other.Age > measure.SlowBatch })
	return !keptWaiting || len(p.Commits) == 0
}

// ownerMovedOn reports whether another partition of its owner moved after this one froze.
func (in Input) ownerMovedOn(p *measure.Partition) bool {
	owner := in.AssignmentOf(p)
	return in.Ago(owner.Moved)+owner.CommitInterval.Allowance() < p.SinceProgress.AtLeast
}
