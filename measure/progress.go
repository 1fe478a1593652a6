package measure

import (
	"cmp"
	"slices"
	"time"
)

const (
	// oldBacklog is more than two slow batches: more than a slow member's
	// backlog is older than its peers' just before it commits.
	oldBacklog = 75 * time.Second
	// longBatch is how long a consumer is given to commit where its backlog alone
	// does not tell whether it is slow or has stopped.
	longBatch = 10 * time.Second
	// FewRecords is a backlog that keeps no consumer busy, and whose age is a matter of chance.
	FewRecords = 8
	// overload is how many times its peers' traffic makes their commits no guide to a member's.
	overload = 2
	// commitJitter is how late a commit can be for no reason, and how old a record that it leaves.
	commitJitter = 1200 * time.Millisecond
	// timerJitter is how late a commit on a timer can be.
	timerJitter = 300 * time.Millisecond
	// quickestArrival is the least share that a backlog took to arrive of the time that it would take now.
	quickestArrival = 0.75
	// ageError is the share of itself by which an estimated age can be off.
	ageError = 0.1
	// longestLull is the most mean gaps between records that one gap of even traffic takes.
	longestLull = 5
)

// measureProgress bounds how long records have waited on each partition and assignment.
func (g *Group) measureProgress() {
	// What the partitions that move have waiting is the group's ordinary backlog.
	var ordinary time.Duration
	for _, p := range g.Partitions {
		if p.Backlog > 0 && p.Moved() != 0 {
			ordinary = max(ordinary, p.Age)
		}
	}
	for _, a := range g.Assignments() {
		stopped, workedOff := g.stoppedBeforeSampling(a, ordinary), g.backlogWorkedOff(a)
		for _, p := range a.Partitions {
			if p.Backlog == 0 {
				continue
			}
			waited, unmoved := g.recordWait(p, a.CommitInterval), g.sinceMove(p)
			beyond := waited.AtLeast - max(ordinary, workedOff)
			seenOverdue := workedOff == 0 && unmoved.AtLeast > a.CommitInterval.WellPast()
			noMoveSeen, tooLongForABatch := unmoved.AtMost == Unbounded, beyond >= oldBacklog || seenOverdue
			if noMoveSeen && tooLongForABatch && stopped {
				unmoved.AtLeast = max(unmoved.AtLeast, beyond)
			}
			if p.SinceProgress = shorter(waited, unmoved); p.HeldSince != 0 {
				p.SinceProgress = shorter(p.SinceProgress, exactly(g.Ago(p.HeldSince)))
			}
			// A partition that its owner went on committing without says nothing about the owner.
			leftOut := p.LagKnown() && p.SinceProgress.AtLeast > g.Ago(a.Committed)+a.CommitInterval.Allowance()
			if !leftOut {
				a.SinceCommit = longer(a.SinceCommit, p.SinceProgress)
			}
		}
		if a.Committed != 0 {
			a.SinceCommit = shorter(a.SinceCommit, exactly(g.Ago(a.Committed)))
		}
	}
}

// backlogWorkedOff is the present age of the oldest record that an assignment was behind on when it was first sampled, and has committed since.
func (g *Group) backlogWorkedOff(a *Assignment) (age time.Duration) {
	for _, p := range a.Partitions {
		if first := p.CommittedAt(g.Started()); p.LagKnown() && p.Committed-first > FewRecords {
			if arrived, _ := p.ArrivedAt(first + MarkerLag); g.Started().Sub(arrived) > SlowBatch {
				age = max(age, g.Ago(arrived))
			}
		}
	}
	return age
}

// sinceMove bounds the time since a partition's committed offset changed.
func (g *Group) sinceMove(p *Partition) Bounds {
	last := p.Moves.Last().At
	switch {
	case len(p.Commits) == 0:
		return atLeast(g.Ago(g.CommitsFrom()))
	case len(p.Moves) > 1, len(p.sampled) > 0 && p.sampled[0].At > g.Started(), last.Sub(g.CommitsFrom()) > SlowestCommit:
		return exactly(g.Ago(last))
	}
	return atLeast(g.Ago(last)) // the first commit known may only have repeated the one before
}

// recordWait bounds how long a partition's oldest unread record has been in the log.
func (g *Group) recordWait(p *Partition, interval CommitInterval) Bounds {
	arrived, dated := p.ArrivedAt(p.firstRecord)
	seen := g.Ago(firstPast(p.Log.End, p.firstRecord).At)
	switch {
	case !dated && len(p.Log.End) > 2 && p.ProduceRate > 0:
		// Its timestamps were set aside, but it grows: the backlog took about this long to arrive.
		return atLeast(max(seen, Seconds(quickestArrival*float64(p.Backlog)/p.ProduceRate)))
	case !dated:
		return atLeast(seen)
	case p.Fresh || seen >= min(SlowBatch, OverdueFactor*interval.Longest+samplingDelay):
		return exactly(g.Ago(arrived))
	}
	// Records with old timestamps may have been replayed a moment ago. A commit would soon show that.
	return Bounds{seen, g.Ago(arrived)}
}

// stoppedBeforeSampling reports whether the age of a backlog on which no commit was seen is also the time
// since its last commit. A consumer that is merely slow has an old backlog too, and commits.
func (g *Group) stoppedBeforeSampling(a *Assignment, ordinary time.Duration) bool {
	// One commit interval is enough if it has stopped on several partitions while its peers keep up.
	waiting, patience := len(a.Backlogged()), max(defaultInterval, a.CommitInterval.Longest)+timerJitter
	if waiting == 1 || a.Moved != 0 || ordinary > a.CommitInterval.Allowance() {
		patience = max(longBatch, OverdueFactor*a.CommitInterval.Longest)
	}
	seen := g.Ago(g.CommitsFrom())
	if waiting == 0 || !a.CommitInterval.Known() || seen < patience {
		return false
	}
	return a.Moved != 0 || g.StoppedTogether(a) || seen > a.CommitInterval.WellPast()
}

// Overloaded reports whether an assignment is sent much more than those of the other members.
func (g *Group) Overloaded(a *Assignment) bool {
	peers := float64(len(g.Members) - 1)
	return peers > 0 && a.ProduceRate() > overload*(g.Whole.ProduceRate()-a.ProduceRate())/peers
}

// StoppedTogether reports whether an assignment's backlogs all began at one time, and nothing newer was consumed.
// Those of a member that is merely behind differ, because it takes its partitions in turn.
func (g *Group) StoppedTogether(a *Assignment) bool {
	oldest := Oldest(a.Partitions).Age
	return !slices.ContainsFunc(a.Partitions, func(p *Partition) bool {
		if !p.LagKnown() || p.Committed <= p.Start {
			return false
		}
		// A partition's backlog begins only with its next record, and an age is an estimate.
		slack := g.CommitInterval.Allowance() + shareOf(oldest, ageError)
		consumed, _ := p.stampBounds(p.Committed - 1)
		consumedNewer := oldest-g.Ago(consumed.At) > slack
		beganLater := p.Backlog > FewRecords && oldest-p.Age > slack+longestLull*p.Age/time.Duration(p.Backlog)
		return consumedNewer || beganLater
	})
}

// Oldest is the partition whose unread records have waited longest.
func Oldest(partitions []*Partition) *Partition {
	return slices.MaxFunc(partitions, func(a, b *Partition) int {
		return cmp.Or(cmp.Compare(min(a.Backlog, 1), min(b.Backlog, 1)), cmp.Compare(a.Age, b.Age))
	})
}

// Overdue reports whether an assignment has gone without a commit for longer than its known interval explains.
func (a *Assignment) Overdue() bool {
	return a.CommitInterval.Known() && a.SinceCommit.Exceeds(a.CommitInterval.Allowance()) == Yes
}

// frozen reports whether all of an assignment's backlogs have stood still for
// so long that its last moves say nothing about its lag.
func (g *Group) frozen(a *Assignment) bool {
	if !a.CommitInterval.Known() || a.SinceCommit.Exceeds(a.CommitInterval.WellPast()) == Yes {
		return a.CommitInterval.Known()
	}
	return g.Ago(a.Moved) > SlowBatch && !slices.ContainsFunc(a.Backlogged(), func(p *Partition) bool {
		return p.SinceProgress.AtLeast <= SlowBatch || p.SinceProgress.AtLeast <= g.MoveInterval(p).WellPast()
	})
}

// CommitIsLate reports the first sign that a member has blocked, seconds before it is overdue:
// it kept up at an earlier commit, and its next is late or its last left records waiting.
func (g *Group) CommitIsLate(m *Member) bool {
	// leftRecords reports whether a commit left a record that had been waiting for a while.
	leftRecords := func(p *Partition, move int) bool {
		commit := p.Moves[move]
		if p.LagAt(commit.At) <= MarkerLag {
			return false
		}
		arrived, _ := p.ArrivedAt(commit.Offset)
		return commit.At.Sub(arrived) > commitJitter
	}
	late := m.CommitInterval.Known() && m.SinceCommit.AtLeast > commitJitter && g.Ago(m.Committed) > m.CommitInterval.Usual+commitJitter
	return slices.ContainsFunc(m.Backlogged(), func(p *Partition) bool {
		n := len(p.Moves)
		if !p.LagKnown() || n < 2 {
			return false
		}
		if leftRecords(p, n-1) {
			return n == 2 || !leftRecords(p, n-2)
		}
		return late
	})
}
