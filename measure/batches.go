package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// prefetched is how many batches a consumer is behind that takes all that waits as one batch:
	// the one in hand, and the one that it fetched meanwhile.
	prefetched = 2
	// speedSpread is the factor by which the measured speed of a consumer differs from batch to batch.
	speedSpread = 2
)

// Batches describes a consumer that is too slow and takes all that waits as one batch, so that
// each batch takes longer than the last. It is the zero value for any other consumer.
type Batches struct {
	// Trend is that of its last batch. It is undecided if that was a burst's, and the present traffic is about within its speed.
	Trend
	// Next is the time that it needs at that speed for what its last commit left unread.
	Next time.Duration
}

// batchesOf looks at the last two gaps between the commits of a consumer that held some partitions over a period.
func (g *Group) batchesOf(partitions []*Partition, held Period) Batches {
	const gaps = 2
	times := []snapshot.Time{max(held.From, g.CommitsFrom())}
	for _, p := range partitions {
		moves := p.Moves.From(times[0] + 1).Until(held.Until)
		times = append(times, timesOf(moves[max(0, len(moves)-gaps-1):])...)
	}
	if times = instants(times); len(times) <= gaps {
		return Batches{}
	}
	first, second, last := times[len(times)-gaps-1], times[len(times)-gaps], times[len(times)-1]
	// A partition that stands still has a lag for another reason.
	c := partitionSet(slices.DeleteFunc(slices.Clone(partitions), func(p *Partition) bool { return !p.LagKnown() || p.CommittedAt(last) == p.CommittedAt(first) }))
	earlier, batch, covered := c.measure(Growing, first, second), c.measure(Growing, second, last), c.covered(first, last)
	switch {
	case last.Sub(first) <= gaps*(defaultInterval+commitJitter):
		return Batches{} // its commits may be a timer's
	case earlier.Growth()*earlier.Span.Seconds() <= FewRecords, batch.Growth() <= 0, covered <= FewRecords:
		return Batches{} // it has not fallen behind twice in a row
	case c.covered(second, last) > float64(c.lagAt(second)+FewRecords):
		return Batches{} // it may have been idle for a part of its last gap
	case batch.Consume*speedSpread < earlier.Consume, batch.Consume == 0:
		return Batches{} // it was blocked for a part of its last gap
	case float64(c.lagAt(first)) > prefetched*covered:
		return Batches{} // it limits its batches, so they take no longer than before
	}
	if batch.Consume*clearlyFaster > c.produceRate() {
		batch.Direction = Undecided
	}
	return Batches{Trend: batch, Next: Seconds(float64(c.lagAt(last)) / batch.Consume)}
}

// Overrun gives the batches that have grown so long that members are evicted for them, or
// that a rebalance waits for them. It reports whether there are any.
func (g *Group) Overrun() (Batches, bool) {
	for _, d := range g.Timeline.Departures {
		if evictions := g.Churn.Evictions; evictions.Ongoing() && d.At >= evictions.First && d.Batches.explain(d.Quiet) {
			return d.Batches, true
		}
	}
	for _, m := range g.Members {
		if g.Rebalancing() && m.SinceCommit.AtLeast > SlowBatch && m.Batches.explain(m.SinceCommit.AtLeast) {
			return m.Batches, true
		}
	}
	return Batches{}, false
}

// explain reports whether a lack of speed accounts for a time without commits.
func (b Batches) explain(quiet time.Duration) bool { return b.Direction == Growing && b.Next > quiet }
