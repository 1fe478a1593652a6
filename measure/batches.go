package measure

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// prefetched is how many batches a consumer is behind that takes all that waits as one batch:
	// the one in hand, and the one that it fetched meanwhile.
	prefetched = 2
	// speedSpread is the factor by which the measured speed of a consumer differs from batch to batch.
	speedSpread = 3
	// timerGap is longer than a timer leaves between two commits, even if one is missed.
	timerGap = OverdueFactor * (defaultInterval + commitJitter)
)

// Batches describes a consumer that is too slow and takes all that waits as one batch, so that
// each batch takes longer than the last. It is the zero value for any other consumer.
type Batches struct {
	// Trend is that of its last batches.
	Trend
	// Next is the time that it needs at that speed for what waited after them.
	Next time.Duration
}

// batchesOf measures a member in the generations before a given one. Its speed is
// that of its latest commits, which may have been on other partitions than its last.
func (g *Group) batchesOf(id string, next int) (b Batches) {
	var waiting int64
	generations := g.Timeline.Generations
	for i := next - 1; i >= 0; i-- {
		m := generations[i].member(id)
		if m == nil {
			break
		}
		held := Period{max(generations[i].At.Add(sameCommit), g.CommitsFrom()), g.Now}
		if i+1 < len(generations) {
			held.Until = g.handover(&generations[i+1])
		}
		c := withLag(g.PartitionsOf(m.Assigned))
		times := c.lastMoves(held)
		if i == next-1 {
			waiting = c.lagAt(times[len(times)-1])
		}
		if len(times) > 1 {
			b.Trend = c.slowBatches(times)
			break
		}
	}
	if b.Direction == Growing {
		b.Next = Seconds(float64(waiting) / b.Consume)
	}
	return b
}

// lastMoves gives the bounds of the last gaps between commits in a period, whose start counts as a commit.
func (c partitionSet) lastMoves(held Period) []snapshot.Time {
	times := []snapshot.Time{held.From}
	for _, p := range c {
		moves := p.Moves.From(held.From + 1).Until(held.Until)
		times = append(times, timesOf(moves[max(0, len(moves)-prefetched-1):])...)
	}
	times = instants(times)
	return times[max(0, len(times)-prefetched-1):]
}

// slowBatches gives the trend between some commits, if they are those of a consumer whose batches grow.
func (c partitionSet) slowBatches(times []snapshot.Time) Trend {
	first, last := times[0], times[len(times)-1]
	// A partition that stands still has a lag for another reason.
	c = slices.DeleteFunc(c, func(p *Partition) bool { return p.CommittedAt(last) == p.CommittedAt(first) })
	if c.lagAt(last) <= FewRecords {
		return Trend{} // its last batch left nothing for a longer one
	}
	long, whole := false, c.measure(Growing, first, last)
	for i, end := range times[1:] {
		// One that was blocked kept up before that, and one that works off a burst is faster than the present traffic.
		gap := c.measure(Growing, times[i], end)
		if long = long || end.Sub(firstWork(c, times[i], end)) > timerGap; gap.Consume*clearlyFaster > min(gap.Produce, c.produceRate()) {
			return Trend{}
		}
		if gap.Span > timerGap && gap.Consume*speedSpread < whole.Consume {
			return Trend{} // it was blocked for most of this gap
		}
	}
	// One that limits its batches falls ever more of them behind, and they take no longer than before.
	covered := c.covered(first, last)
	if limited := len(times) > prefetched && float64(c.lagAt(first)) > prefetched*covered+FewRecords; limited || !long || covered <= FewRecords {
		return Trend{}
	}
	return whole
}

// LongestBatch is how long a member may need for the batch that it has in hand, where its commit interval does not show that yet.
func (g *Group) LongestBatch(m *Member) time.Duration {
	c := withLag(m.Partitions)
	times := c.lastMoves(Period{g.CommitsFrom(), g.Now})
	longWithoutCommit := len(times) < 2 && g.Timeline.Long
	if len(c) == 0 || longWithoutCommit || m.Client.Facts().CommitsAhead {
		return 0
	}
	oldest := Oldest(c)
	// A backlog on which an earlier owner had already stopped is not one that a restart left.
	inherited := len(g.StandstillOf(oldest).Owners) > 1
	// The commit interval of a member that has committed through this backlog already is that of full batches.
	workedOn := len(times) > prefetched && times[0] > max(oldest.HeldSince, g.CommitsFrom()) && g.Ago(times[0]) < oldest.Age
	if inherited || workedOn {
		return 0
	}
	batch := m.Batches.Next
	if batch == 0 {
		batch = g.batchAfterBurst(m, c, times)
	}
	if batch == 0 {
		return 0
	}
	return min(withJitter(batch), speedSpread*min(g.longestPeerBatch(m), SlowestCommit), SlowestCommit)
}

// batchAfterBurst stands in for [Batches.Next] after a burst or a restart, when no batches have shown the member's speed. It is the time
// for the records that it can have in hand, at the speed at which its partitions were last read, or else at that of their traffic since.
func (g *Group) batchAfterBurst(m *Member, c partitionSet, times []snapshot.Time) time.Duration {
	last := times[len(times)-1]
	// What was read before the first commit is not counted, so neither is the time before it.
	first := last
	for _, p := range c {
		if len(p.Moves) > 0 {
			first = min(first, p.Moves[0].At)
		}
	}
	speed := c.measure(Steady, max(g.ActiveFrom(), first, last.Add(-rateSpan)), last).Consume
	for i, end := range times[1:] {
		if gap := c.measure(Steady, times[i], end); gap.Span > timerGap {
			speed = max(speed, gap.Consume)
		}
	}
	lag, inHand := float64(c.lagAt(g.Now)), g.inHand(c, m.CommitInterval)
	// Timestamps may be unusable or far apart. What the earlier traffic does not account for may then have come at once.
	if len(times) > 1 {
		traffic, waited := speed, m.SinceCommit.AtLeast+m.CommitInterval.Usual
		if m.SinceCommit.AtLeast > rateSpan {
			traffic = max(speed, c.produceRate())
		}
		began := g.Now.Add(m.CommitInterval.Usual - m.SinceCommit.AtLeast)
		inHand = max(inHand, min(lag-min(traffic, c.produceRate())*waited.Seconds(), c.mostUnreadAt(began)))
	}
	if inHand <= FewRecords {
		return 0
	}
	speed = max(speed, (lag-inHand)/max(Oldest(c).Age, m.SinceCommit.AtLeast).Seconds())
	return Seconds(inHand / speed)
}

// mostUnreadAt is the most of the unread records that can have been there at a past time, by the next lookup after it.
func (c partitionSet) mostUnreadAt(t snapshot.Time) (records float64) {
	for _, p := range c {
		end, lookups := p.End, p.Log.TimeIndex
		if i := sort.Search(len(lookups), func(i int) bool { return lookups[i].Asked >= t }); p.Fresh && i < len(lookups) {
			end = lookups[i].Offset
		}
		records += float64(max(0, end-p.Committed))
	}
	return records
}

// Overrun gives the batches that have grown so long that members are evicted for them,
// or that a rebalance waits for them, and reports whether there are any.
func (g *Group) Overrun() (Batches, bool) { return g.overrun, g.overrun.Next > 0 }

// findOverrun lets the batches of half of the members speak for all. The commits
// of a member do not always show its batches, but members run the same code.
func (g *Group) findOverrun() Batches {
	var all, own []Batches
	quiet := Unbounded
	for _, d := range g.Timeline.Departures {
		if evictions := g.Churn.Evictions; evictions.Ongoing() && d.At >= evictions.First && d.Reason.Blocked() {
			all, own, quiet = append(all, d.Batches), append(own, d.Batches), min(quiet, d.Quiet)
		}
	}
	for _, m := range g.Members {
		if m.Moved > m.Joined {
			all = append(all, m.Batches)
		}
		if g.Rebalancing() && m.SinceCommit.AtLeast > SlowBatch {
			own, quiet = append(own, m.Batches), min(quiet, m.SinceCommit.AtLeast)
		}
	}
	if len(own) == 0 {
		return Batches{}
	}
	byNext := func(a, b Batches) int { return cmp.Compare(a.Next, b.Next) }
	if slices.SortFunc(all, byNext); len(all) > 0 {
		own = append(own, all[len(all)/2])
	}
	if longest := slices.MaxFunc(own, byNext); prefetched*longest.Next > quiet {
		return longest
	}
	return Batches{}
}
