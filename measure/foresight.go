package measure

import (
	"slices"
	"time"
)

// This file says what more watching would show, where the evidence so far decides that. It spares waits, and changes no finding.

// growthIsDated reports whether timestamps prove a rise of lag that the commits, which have been known for
// TrendProof, span only a part of: the backlog is old, and all the while the traffic was clearly above the speed.
func (g *Group) growthIsDated(a *Assignment) bool {
	t := a.Trend
	if t.Direction != Growing || t.Span < speedProof || g.Ago(max(g.CommitsFrom(), g.trendStart(a))) < TrendProof {
		return false
	}
	c := withLag(a.Partitions)
	age := Oldest(c).Age
	return age > SlowBatch && t.Consume < clearlySlower*c.trafficIn(Period{g.Now.Add(-min(age, briefSpan)), g.Now})[0]
}

// TurnOutlasts reports whether a partition that [Group.AwaitsTurn] will not be shown to have missed it within some more time.
func (g *Group) TurnOutlasts(p *Partition, more time.Duration) bool {
	owner := g.AssignmentOf(p)
	if direction := owner.Trend.Direction; direction != Growing && direction != Shrinking {
		return false // its speed is not known, or so near its traffic that more commits may still tell the two apart
	}
	from := g.Now.Add(-min(p.SinceProgress.AtLeast, g.Ago(g.CommitsFrom())))
	others := withLag(owner.Backlogged()).without(p)
	toCome := owner.Trend.Consume * more.Seconds()
	staysBusy := float64(others.lagAt(g.Now)) > toCome && others.covered(from, g.Now)+toCome <= fetchRecords
	// The turns of other partitions would give it away: those of its owner, if each has moved in the first half of its wait, or those of a peer. So would its own past.
	halfway := from.Add((g.Ago(from) + more) / 2)
	anotherWaits := halfway <= g.Now && slices.ContainsFunc(others, func(other *Partition) bool {
		return other.CommittedAt(halfway) <= other.CommittedAt(from)
	})
	peerTakesTurns := slices.ContainsFunc(g.Members, func(m *Member) bool {
		return m != p.Owner && g.turnsOf(withLag(m.Partitions), g.Now).longestWait > 0
	})
	nothingToCompare := len(others) == 1 && !peerTakesTurns && len(p.Moves) <= 1
	return staysBusy && (anotherWaits || nothingToCompare)
}
