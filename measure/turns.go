package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// fetchRecords is more than a default fetch of one partition can hold, so
	// a consumer that has read so many has been offered every partition.
	fetchRecords = 50_000
	// pollRecords is as many as one poll returns by default.
	pollRecords = 500
	// trickle is the records a second at which each may take seconds to handle.
	trickle = 0.4
	// longTurn is a backlog, in time, whose fetch keeps other partitions waiting.
	longTurn = 15 * time.Second
	// idleRounds is more often than a partition is read to its end within one turn of its own.
	idleRounds = 4
	// turnsInAWait is how often another partition can move during one wait: last in one round and first in the next.
	turnsInAWait = 2
	// latePart is the end of a wait, as a share of it, in which a move counts as late.
	latePart = 0.25
)

// AwaitsTurn reports whether a partition that stands still may only be waiting for its
// owner to work through what it fetched from the others.
func (g *Group) AwaitsTurn(p *Partition) bool {
	wait, owner := g.waitOf(p), g.AssignmentOf(p)
	switch {
	case g.starvedByRebalances(p):
		return true
	case owner.Moved <= wait.From:
		return false
	}
	others := withLag(owner.Partitions).without(p)
	if p.RateKnown && g.busyWithSlowJobs(owner, others, wait) {
		return true
	}
	offered := slices.ContainsFunc(others, func(other *Partition) bool { return other.Committed-other.CommittedAt(wait.From) > fetchRecords })
	busy := slices.ContainsFunc(others, func(other *Partition) bool {
		// If it was read to its end, that must be long enough ago for the owner to have turned to the others.
		turning := owner.CommitInterval.overdue()
		return other.Moved() > wait.From && g.behindOfLate(other) && other.timesDrained(wait.From.Add(turning), g.Now.Add(-turning)) == 0
	})
	return busy && !offered && g.stillMoves(owner) && (inArrivalOrder(p, others, wait) || !passedOver(owner.CommitInterval, others, wait))
}

// waitOf is the part of a partition's wait in which the commits are known. Only that shows what its owner did meanwhile.
func (g *Group) waitOf(p *Partition) Period {
	return Period{g.Now.Add(-min(p.SinceProgress.AtLeast, g.Ago(g.CommitsFrom()))), g.Now}
}

// stillMoves reports whether a consumer has moved some partition within the time that its moves are apart.
func (g *Group) stillMoves(a *Assignment) bool {
	if g.Ago(a.Moved) <= oldBacklog {
		return true
	}
	c, moves := g.follow(a, g.CommitsFrom())
	return g.Ago(a.Moved) <= g.intervalBetween(moves, c).WellPast()
}

func (c partitionSet) without(p *Partition) partitionSet {
	return partitionsWith(c, func(other *Partition) bool { return other != p })
}

// inArrivalOrder reports whether what the owner has handled during a partition's wait is little,
// and came no later than that partition's oldest unread record.
func inArrivalOrder(p *Partition, others partitionSet, wait Period) bool {
	return p.Dated && others.covered(wait.From, wait.Until) <= pollRecords && !slices.ContainsFunc(others, func(other *Partition) bool {
		return other.Moved() > wait.From && p.Age-other.Age > longTurn
	})
}

// busyWithSlowJobs reports whether a member works through a trickle of slow jobs, under which a few records are
// a long turn. One that has time to read another partition to its end again and again is not busy with them.
func (g *Group) busyWithSlowJobs(m *Assignment, others []*Partition, wait Period) bool {
	idle := slices.ContainsFunc(others, func(other *Partition) bool { return other.timesDrained(wait.From+1, wait.Until) >= idleRounds })
	return m.ProduceRate() < trickle && wait.Length() < SlowestCommit && g.Ago(m.Moved) <= SlowBatch && !idle
}

// passedOver reports whether several other partitions with a backlog all moved both
// early and late in a partition's wait. Turns come one at a time, so it has missed its own.
func passedOver(interval CommitInterval, others []*Partition, wait Period) bool {
	early := wait.From.Add(max(wait.Length()/2, interval.Usual+time.Second))
	late := max(interval.Allowance(), shareOf(wait.Length(), latePart))
	waiting := (&Assignment{Partitions: others}).Backlogged()
	return len(waiting) > 1 && !slices.ContainsFunc(waiting, func(other *Partition) bool {
		moves := other.Moves.From(wait.From + 1).Until(wait.Until)
		return len(moves) <= turnsInAWait || moves[0].At > early || moves.Last().At <= early || wait.Until.Sub(moves.Last().At) > late
	})
}

// behindOfLate reports whether a partition's latest commits left a long backlog.
func (g *Group) behindOfLate(p *Partition) bool {
	interval := g.AssignmentOf(p).CommitInterval
	latest := len(p.Moves.From(g.Now.Add(-interval.Allowance())))
	return slices.ContainsFunc(p.Moves[max(0, len(p.Moves)-latest-1):], func(move snapshot.Point) bool {
		behind := interval.overdue()
		if move != p.Moves[0] { // the first reading may be a whole commit interval old
			behind = min(behind, longTurn)
		}
		// After a burst, the backlog is older than its size and the last minute's traffic suggest.
		arrived, _ := p.ArrivedAt(move.Offset)
		lag := p.LagAt(move.At) - FewRecords
		return lag > int64(p.ProduceRate*behind.Seconds()) || (lag > 0 && p.Fresh && move.At.Sub(arrived) > behind)
	})
}

// timesDrained counts the commits between two times that reached a partition's end. It needs LagKnown.
func (p *Partition) timesDrained(from, to snapshot.Time) (times int) {
	for _, move := range p.Moves.From(from).Until(to) {
		if p.LagAt(move.At) <= MarkerLag {
			times++
		}
	}
	return times
}
