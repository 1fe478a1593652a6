package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// This file reads from the other members how the group's code takes a backlog: members run the same code.

const (
	// alikeBacklog is the share of a member's backlog that a peer must have been given, to show how long its batches take.
	alikeBacklog = 0.75
	// unequalTurns is the factor by which the sizes of records, and so of turns, differ between the partitions of a topic.
	unequalTurns = 4
)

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

// TurnIsLate reports whether a partition that awaits its turn has waited for more records than the turns
// that were seen explain, or for records that came well after its wait began, also under an earlier owner.
func (g *Group) TurnIsLate(p *Partition) bool {
	// A turn has only the records that were there when it was fetched, which was before this partition's wait began.
	fetchedSince := func(other *Partition) bool {
		return other.earliestArrival(other.Committed-1).Sub(g.waitOf(p).From) > oldBacklog
	}
	leftOut := slices.ContainsFunc(withLag(g.AssignmentOf(p).Partitions), fetchedSince) || g.LeftOutBefore(p)
	return g.isNextInLine(p) && (leftOut || g.waitsPassed(p) > OverdueFactor)
}

// LeftOutBefore reports whether an earlier owner kept a partition at its offset, and went on to records that came well after that.
// Their arrival is an estimate, since few lookups by time reach so far back. The dated backlog that follows them bounds it.
func (g *Group) LeftOutBefore(p *Partition) bool {
	s := g.StandstillOf(p)
	return slices.ContainsFunc(s.Owners, func(h Holding) bool {
		return h.From < p.HeldSince && slices.ContainsFunc(withLag(g.PartitionsOf(h.Member.Assigned)), func(other *Partition) bool {
			arrived, dated := other.ArrivedAt(other.CommittedAt(h.To) - 1)
			return dated && min(arrived, h.To).Sub(max(h.From, s.Since)) > oldBacklog
		})
	})
}

// missedItsTurns reports whether a partition that seems to await its turn has waited for as long as many turns take.
func (g *Group) missedItsTurns(p *Partition) bool {
	return g.isNextInLine(p) && g.waitsPassed(p) > stallFactor
}

// isNextInLine reports whether a partition has waited for long, with no older records and no rebalances to keep it waiting.
func (g *Group) isNextInLine(p *Partition) bool {
	goesFirst := func(other *Partition) bool { return other.LagKnown() && other.Age > p.Age+samplingDelay }
	return g.waitOf(p).Length() > SlowBatch && !slices.ContainsFunc(g.AssignmentOf(p).Partitions, goesFirst) && !g.starvedByRebalances(p)
}

// waitsPassed is the records that a partition's owner has handled during its wait, as a multiple of the longest wait for a turn: on
// the other members, beside it on its own, or its own before it stopped. It is 0 unless one of those has had several turns.
func (g *Group) waitsPassed(p *Partition) float64 {
	own, wait := withLag(g.AssignmentOf(p).Partitions), g.waitOf(p)
	others := own.without(p)
	seen := []turns{g.turnsOf(others, g.Now), g.turnsOf(own, wait.From)}
	for _, m := range g.Members {
		if m != p.Owner {
			seen = append(seen, g.turnsOf(withLag(m.Partitions), g.Now))
		}
	}
	longest, repeated := 1.0, false
	for _, t := range seen {
		longest, repeated = max(longest, t.longestWait, t.longestTurn*float64(len(others))), repeated || t.repeated
	}
	if !repeated {
		return 0
	}
	return others.covered(wait.From, wait.Until) / longest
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
	waits := make([]float64, len(deep))
	for i, p := range deep {
		last := from
		for _, move := range append(timesOf(p.Moves.From(from+1).Until(until)), until) {
			waits[i], last = max(waits[i], deep.covered(last, move)), move
		}
	}
	all, sorted := deep.covered(from, until), slices.Sorted(slices.Values(waits))
	longest, second := sorted[len(sorted)-1], sorted[len(sorted)-2]
	// Partitions of one topic that each fill a fetch get turns of about one size. One that keeps waiting far longer than the rest is stalling.
	fullFetches := len(ByTopic(deep)) == 1 && float64(deep[slices.Index(waits, longest)].LagAt(until)) > longest
	if t.longestWait = longest; fullFetches && longest > unequalTurns*second && all > OverdueFactor*longest {
		t.longestWait = second
	}
	t.longestTurn, t.repeated = t.longestWait/float64(len(deep)-1), all > OverdueFactor*t.longestWait
	return t
}
