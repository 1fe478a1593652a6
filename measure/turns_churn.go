package measure

import (
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// restartedRounds is how many rebalances during a partition's wait can be why its turn has not come.
const restartedRounds = 2

// starvedByRebalances reports whether each owner of a partition, since it last moved, was busy with its other partitions
// until the next rebalance. A consumer then drops what it had fetched and starts over, so the last in line never has a turn.
func (g *Group) starvedByRebalances(p *Partition) bool {
	if len(g.Timeline.Generations) < restartedRounds {
		return false
	}
	since, rounds := max(p.Moved(), g.CommitsFrom(), g.Now.Add(-p.Age)), 0
	for i, generation := range slices.Backward(g.Timeline.Generations) {
		if at := slices.IndexFunc(generation.Members, func(m snapshot.Member) bool { return holds(m.Assigned, p) }); at >= 0 {
			others := withLag(g.PartitionsOf(generation.Members[at].Assigned)).without(p)
			if g.hadTimeToSpare(others, Period{max(since, generation.At), g.heldUntil(i)}) {
				return false
			}
		}
		if generation.At <= since {
			break
		}
		rounds++
	}
	return rounds >= restartedRounds
}

// hadTimeToSpare reports whether a consumer of some partitions would have got to one more within a period:
// that is long, or it came back to each of them, or it had caught up on all at once.
func (g *Group) hadTimeToSpare(c partitionSet, held Period) bool {
	caughtUp := func(t snapshot.Time) bool {
		return !slices.ContainsFunc(c, func(p *Partition) bool { return p.LagAt(t) > inFlight+int64(p.ProduceRate*commitJitter.Seconds()) })
	}
	return held.Length() > oldBacklog || passedOver(g.CommitInterval, c, held) || slices.ContainsFunc(c.lastMoves(held), caughtUp)
}
