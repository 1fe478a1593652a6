package measure

import (
	"slices"
	"time"
)

// This file tells the past stalls of a consumer from its commit interval, so that they do not excuse the next one.

const (
	// shortestStall is longer than a pause for backpressure.
	shortestStall = time.Minute
	// stallFactor is how many times the usual gap makes a long one stand out, whatever lies between the two.
	stallFactor = 10
	// promptWork is how long, for each long gap, a consumer must have committed in step with its traffic to show how it commits when it works.
	promptWork = 10 * time.Second
	// inStep is how many times the mean traffic a commit may cover, and still be that of a consumer which has nothing to work off.
	inStep = 2
)

// intervalOver measures a commit interval on the gaps between commits. A gap that was a stall
// counts only for as long as the batch now in hand would take at that gap's speed.
func (g *Group) intervalOver(gaps []Period, partitions []*Partition, basis Basis) CommitInterval {
	lengths := lengthsOf(gaps)
	slices.Sort(lengths)
	from := firstOutlier(lengths)
	if from == len(lengths) {
		return intervalOf(lengths, basis)
	}
	c, ordinary := withLag(partitions), intervalOf(lengths[:from], basis)
	short := slices.DeleteFunc(slices.Clone(gaps), func(gap Period) bool { return gap.Length() >= lengths[from] })
	// Commits show the traffic only as far as the consumer kept up, and lookups by time blur it.
	traffic := max(c.meanSpeed(gaps), c.usualTraffic(Period{gaps[0].From, g.Now}))
	if c.steadyWork(short, traffic) < promptWork*time.Duration(len(gaps)-len(short)) || g.holdsRecords(c, ordinary) {
		return intervalOf(lengths, basis)
	}
	sizes := make([]float64, len(short))
	for i, gap := range short {
		sizes[i] = c.covered(gap.From, gap.Until)
	}
	slices.Sort(sizes)
	usualSize := withJitter(int64(sizes[len(sizes)/2]))
	waiting, inHand := float64(c.lagAt(g.Now)), g.inHand(c, ordinary)
	for _, gap := range gaps {
		covered := c.covered(gap.From, gap.Until)
		switch speed := covered / gap.Length().Seconds(); {
		case gap.Length() < lengths[from]:
		case max(covered, waiting) <= float64(usualSize):
			ordinary.Longest = max(ordinary.Longest, min(gap.Length(), SlowestCommit)) // it commits by size, and the traffic is low
		case speed > clearlyFaster*traffic:
			ordinary.Longest = max(ordinary.Longest, min(gap.Length(), Seconds(inHand/speed), SlowestCommit)) // one batch of a burst
		default:
			ordinary.Stalls++
		}
	}
	return ordinary
}

func lengthsOf(periods []Period) []time.Duration {
	lengths := make([]time.Duration, len(periods))
	for i, p := range periods {
		lengths[i] = p.Length()
	}
	return lengths
}

// firstOutlier is the index from which sorted gaps are long enough for stalls, and stand apart from the rest.
// At most a third can be: where long and short ones alternate, as on a retry topic, both are the rhythm of its commits.
func firstOutlier(sorted []time.Duration) int {
	most := (2*len(sorted) + 2) / 3
	isLong := func(gap time.Duration) bool {
		return gap > shortestStall && gap > min(lateAfter(sorted[most-1]), stallFactor*sorted[(len(sorted)-1)/2])
	}
	if first := slices.IndexFunc(sorted, isLong); first >= most {
		return first
	}
	return len(sorted)
}

// meanSpeed is the records a second that were committed over some gaps. For a consumer that keeps up, it is the traffic.
func (c partitionSet) meanSpeed(gaps []Period) float64 {
	var records, seconds float64
	for _, gap := range gaps {
		records, seconds = records+c.covered(gap.From, gap.Until), seconds+gap.Length().Seconds()
	}
	return records / seconds
}

// steadyWork adds up the short gaps in which commits kept step with the traffic. Those of one flush do not.
func (c partitionSet) steadyWork(short []Period, traffic float64) (worked time.Duration) {
	for _, gap := range short {
		if c.covered(gap.From, gap.Until) <= inStep*traffic*gap.Length().Seconds()+float64(len(c)) {
			worked += gap.Length()
		}
	}
	return worked
}

// holdsRecords reports whether every record whose wait is known was held for long, as on a retry topic.
func (g *Group) holdsRecords(c partitionSet, interval CommitInterval) bool {
	shortest := g.shortestWait(c)
	return shortest != Unbounded && shortest > promptWait(interval)
}

// inHand is the most records that the present batch can hold: those that were there when the wait for the next commit began,
// as far as timestamps show.
func (g *Group) inHand(c partitionSet, interval CommitInterval) float64 {
	began := g.Now
	for _, p := range c {
		if p.Backlog > 0 {
			began = min(began, g.Now.Add(-p.Age))
		}
	}
	age := g.Ago(began)
	for _, p := range c {
		began = max(began, p.Moved(), p.HeldSince, g.Timeline.LastRebalance())
	}
	var records int64
	for _, p := range c {
		if p.Dated {
			records += max(0, p.EndAt(min(g.Now, began.Add(max(interval.Usual, shareOf(age, ageError)))))-p.Committed)
		}
	}
	return float64(records)
}
