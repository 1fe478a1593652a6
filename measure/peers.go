package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// This file reads from the other members how the group's code takes a backlog: members run the same code.

// alikeBacklog is the share of a member's backlog that a peer must have been given, to show how long its batches take.
const alikeBacklog = 0.75

// longestPeerBatch is the longest that any peer has gone without a commit during a member's wait, among
// those that were given about as many records. It is Unbounded if there is no such peer.
func (g *Group) longestPeerBatch(m *Member) time.Duration {
	began, waiting := max(g.Now.Add(-m.SinceCommit.AtLeast), g.CommitsFrom()), float64(withLag(m.Partitions).lagAt(g.Now))
	var silences []time.Duration
	for _, peer := range g.Members {
		c := withLag(peer.Partitions)
		if peer == m || c.covered(began, g.Now)+float64(c.lagAt(g.Now)) < alikeBacklog*waiting {
			continue
		}
		commits := []snapshot.Time{began}
		for _, p := range c {
			commits = append(commits, timesOf(p.timedMoves().From(began))...)
		}
		silences = append(append(silences, peer.SinceCommit.AtLeast), lengthsOf(g.gaps(instants(commits), c))...)
	}
	if len(silences) == 0 {
		return Unbounded
	}
	return slices.Max(silences)
}

// TurnIsLate reports whether a partition that awaits its turn has waited for far more records than any other did: on the
// other members, beside it on its own, or itself before it stopped. At least one of those must have had several turns.
func (g *Group) TurnIsLate(p *Partition) bool {
	owner, began := g.AssignmentOf(p), g.Now.Add(-min(p.SinceProgress.AtLeast, g.Ago(g.CommitsFrom())))
	others := withLag(owner.Partitions).without(p)
	olderGoFirst := slices.ContainsFunc(others, func(other *Partition) bool { return other.Age > p.Age+samplingDelay })
	if g.Ago(began) <= SlowBatch || olderGoFirst || g.starvedByRebalances(p) {
		return false
	}
	// A turn has only the records that were there when it was fetched, which was before this partition's wait began.
	fetchedSince := func(other *Partition) bool { return other.earliestArrival(other.Committed-1).Sub(began) > oldBacklog }
	if slices.ContainsFunc(others, fetchedSince) {
		return true
	}
	passed, shown := others.covered(began, g.Now), false
	explains := func(c partitionSet, until snapshot.Time) bool {
		t := g.turnsOf(c, until)
		shown = shown || t.repeated
		return passed <= OverdueFactor*max(t.longestWait, t.longestTurn*float64(len(others)))
	}
	explained := explains(others, g.Now) || explains(withLag(owner.Partitions), began) || slices.ContainsFunc(g.Members, func(m *Member) bool {
		return m != p.Owner && explains(withLag(m.Partitions), g.Now)
	})
	return shown && !explained
}

// turns says how a consumer shares its time among partitions with an old backlog.
type turns struct {
	// longestWait is the most records that it handled between two moves of one of them, and longestTurn each other one's share of those.
	longestWait, longestTurn float64
	// repeated says that each had several turns, so that a turn is not all that waited there.
	repeated bool
}

// turnsOf looks at the commits up to a time, from when the records that were then next had all arrived.
func (g *Group) turnsOf(c partitionSet, until snapshot.Time) (t turns) {
	var deep partitionSet
	from := g.CommitsFrom()
	for _, p := range c {
		if arrived, _ := p.ArrivedAt(p.CommittedAt(until)); p.LagAt(until) > FewRecords && until.Sub(arrived) > longTurn {
			deep, from = append(deep, p), max(from, arrived, p.HeldSince)
		}
	}
	if len(deep) < 2 {
		return t
	}
	for _, p := range deep {
		last := from
		for _, move := range append(timesOf(p.Moves.From(from+1).Until(until)), until) {
			t.longestWait, last = max(t.longestWait, deep.covered(last, move)), move
		}
	}
	t.longestTurn, t.repeated = t.longestWait/float64(len(deep)-1), deep.covered(from, until) > OverdueFactor*t.longestWait
	return t
}
