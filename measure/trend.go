package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// trendSpan is how far back a trend looks, unless commits are rarer.
	trendSpan = 10 * time.Minute
	// TrendProof is how long lag must have risen before that is taken for more
	// than a burst or a pause for backpressure.
	TrendProof = 30 * time.Second
	// calmProof is how long lag must have been level or falling.
	calmProof = 9 * time.Second
	// caughtUpWithin is the backlog, in time, of a consumer that keeps up;
	// half of it for one that commits every second.
	caughtUpWithin = 2 * time.Second
	// leastRise is the share of what was produced that lag must gain or lose,
	// and leastRecords the same in records, to count as a change.
	leastRise    = 0.02
	leastRecords = 20
	// clearlyFaster is the lead over production that the timing of commits does not explain.
	clearlyFaster = 1.25
	// briefSpan is too short for a trend to show through long batches, and as long as a burst is
	// given to end where traffic has on average been within the consumer's speed.
	briefSpan = 2 * time.Minute
	// mostTroughs bounds the work on a consumer that commits very often.
	mostTroughs = 90
)

// Direction is the way that lag is going.
type Direction string

// The directions of lag.
const (
	Undecided Direction = ""
	Growing   Direction = "growing"
	Steady    Direction = "steady"
	Shrinking Direction = "shrinking"
)

// Trend is the way that an assignment's lag is going. Lag saw-tooths between commits,
// so it is compared only at its troughs, right after each commit.
type Trend struct {
	Direction Direction
	// Proven says that watching for longer would not change it.
	Proven bool
	// CaughtUp says that the last commit left next to nothing unread.
	CaughtUp bool
	// Frozen says that lag grows because nothing is committed at all.
	Frozen bool
	// Produce and Consume are in records a second over Span, which is 0 if
	// they were not measured.
	Produce, Consume float64
	Span             time.Duration
}

// Growth is the change of lag in records a second.
func (t Trend) Growth() float64 { return t.Produce - t.Consume }

type trough struct {
	at  snapshot.Time
	lag int64
}

// partitionSet is the partitions of an assignment that have a lag to follow.
type partitionSet []*Partition

// lagAt leaves out what open transactions were seen to hold back from the consumer.
func (c partitionSet) lagAt(t snapshot.Time) (lag int64) {
	for _, p := range c {
		if stable := p.Log.Stable.Until(t); p.readsCommitted && len(stable) > 0 {
			lag += max(0, stable.Last().Offset-p.CommittedAt(t))
		} else {
			lag += p.LagAt(t)
		}
	}
	return lag
}

func (c partitionSet) measure(direction Direction, from, to snapshot.Time) Trend {
	t := Trend{Direction: direction, Span: to.Sub(from)}
	if t.Span <= 0 {
		return Trend{Direction: direction}
	}
	for _, p := range c {
		t.Produce += float64(p.EndAt(to)-p.EndAt(from)) / t.Span.Seconds()
	}
	t.Consume = c.covered(from, to) / t.Span.Seconds()
	return t
}

// produceRate is how many records a second are sent at present.
func (c partitionSet) produceRate() (rate float64) {
	for _, p := range c {
		rate += p.ProduceRate
	}
	return rate
}

// covered counts the records that the commits between two times passed.
func (c partitionSet) covered(from, to snapshot.Time) (records float64) {
	for _, p := range c {
		records += float64(max(0, p.CommittedAt(to)-p.CommittedAt(from)))
	}
	return records
}

// follow picks the partitions that have a lag, and the times at which their commits moved.
func (g *Group) follow(a *Assignment, from snapshot.Time) (c partitionSet, moves []snapshot.Time) {
	for _, p := range a.Partitions {
		if p.LagKnown() && p.Unread != InTransaction {
			c, from = append(c, p), max(from, p.KnownFrom())
		}
	}
	for _, p := range c {
		moves = append(moves, timesOf(p.timedMoves().From(from))...)
	}
	return c, instants(moves)
}

func (g *Group) trendOf(a *Assignment) Trend {
	c, times := g.follow(a, g.trendStart(a))
	produce := c.produceRate()
	switch {
	case len(a.Backlogged()) == 0:
		return c.caughtUp(times)
	case g.frozen(a) || g.abandoned(a):
		t := Trend{Direction: Steady, Proven: true, Frozen: true, Produce: produce, Span: min(rateSpan, max(a.SinceCommit.AtLeast, time.Second))}
		if produce > 0 && slices.ContainsFunc(a.Backlogged(), func(p *Partition) bool { return p.Unread != MaybeAborted }) {
			t.Direction = Growing
		}
		return t
	case len(times) == 0, g.Ago(a.Moved) > SlowBatch+a.CommitInterval.WellPast() && Oldest(a.Partitions).Age > SlowBatch:
		return Trend{} // the last commits are those of earlier owners, and say nothing of the backlog since
	}

	tolerance := int64(produce*(min(max(caughtUpWithin/2, a.CommitInterval.Usual), caughtUpWithin)+g.resolution()).Seconds()) + int64(2*len(c))
	troughs := c.troughsSinceCaughtUp(times, tolerance)
	if len(troughs) == 1 {
		if troughs[0].lag <= tolerance {
			return c.caughtUp(times)
		}
		return g.trendAtBest(c, max(times[0].Sub(g.CommitsFrom()), g.Ago(times[0])), produce)
	}
	flatOut, jitter := c.flatOut(troughs), a.CommitInterval.Usual/2
	if flatOut {
		jitter /= 4
	}
	t := c.compare(troughs, max(caughtUpWithin, jitter))
	if t.Direction == Growing && g.usualBurst(c, times, troughs, tolerance) {
		t.Direction, t.Proven = Steady, true
		return t
	}
	if t.Direction == Growing && troughs[0].lag <= tolerance && g.Ago(c.behindSince(troughs[0].at, g.Now)) < TrendProof {
		return Trend{} // so far it is a burst
	}
	if flatOut && t.Direction != Growing && g.Ago(g.CommitsFrom()) < briefSpan {
		// Lag also falls between two bursts, at a speed that does not match the last minute's traffic.
		t.Proven = t.Proven && t.Consume >= produce
		// One commit may cover two batches and the next none, so a single gap must be clear by far.
		if len(troughs) == 2 && t.Consume < clearlyFaster*produce {
			t.Direction, t.Proven = Undecided, false
		}
		t = cmp.Or(g.trendAtBest(c, times[len(times)-1].Sub(g.CommitsFrom()), produce), t)
	}
	// Past log ends are interpolated, which makes a burst that has just come look like the end of a long rise.
	young := !slices.ContainsFunc(c, func(p *Partition) bool { return p.Age >= TrendProof })
	t.Proven = t.Proven && (t.Direction != Growing || !young || g.Watched >= TrendProof)
	return t
}

// behindSince is when the first record came that a commit did not cover, or now.
func (c partitionSet) behindSince(commit, now snapshot.Time) snapshot.Time {
	for _, p := range c {
		if next := p.CommittedAt(commit); next < p.End {
			arrived, _ := p.ArrivedAt(next)
			now = min(now, max(commit, arrived))
		}
	}
	return now
}

// flatOut reports whether no commit covered what had waited since the one before.
// Lag then moves with the consumer's speed, and not with the size of its batches.
func (c partitionSet) flatOut(troughs []trough) bool {
	for i := 1; i < len(troughs); i++ {
		before, now := troughs[i-1], troughs[i]
		if gap := c.measure(Steady, before.at, now.at); float64(before.lag) < gap.Consume*gap.Span.Seconds()+leastRecords {
			return false
		}
	}
	return true
}

// trendAtBest serves where long batches or bursts hide a trend in a short window.
// The work that the window's commits cover took at least span, which caps the
// consumer's speed: that can prove lag to grow, but never that it does not.
func (g *Group) trendAtBest(c partitionSet, span time.Duration, produce float64) Trend {
	const margin = 0.85
	t := Trend{Direction: Growing, Produce: produce, Span: span}
	// A consumer that had nothing to do at first, or no commit, may be any amount faster.
	unseen := slices.ContainsFunc(c, func(p *Partition) bool { return len(p.sampled) == 0 || p.sampled[0].At > g.Started() })
	if g.Ago(g.CommitsFrom()) >= briefSpan || t.Span < 2*calmProof || unseen || c.lagAt(g.CommitsFrom()) < leastRecords {
		return Trend{}
	}
	for _, p := range c {
		t.Consume += float64(p.Committed-p.CommittedAt(g.CommitsFrom())) / t.Span.Seconds()
	}
	switch watched := c.measure(Steady, g.CommitsFrom(), g.Now); {
	case t.Consume >= min(produce, watched.Produce):
		return Trend{}
	case t.Consume >= margin*produce:
		t.Direction = Undecided // too close to call, but it does not shrink
	}
	return t
}

// trendUnderChurn follows the group as a whole, for as long as its partitions
// have kept changing hands. A rise needs less proof when its cause is in sight.
func (g *Group) trendUnderChurn() Trend {
	c, times := g.follow(&g.Whole, max(g.Now.Add(-trendSpan), g.Churn.Rebalances.First))
	if _, overrun := g.Overrun(); overrun {
		return c.measure(Growing, max(g.CommitsFrom(), g.Now.Add(-SlowestCommit)), g.Now)
	}
	if len(times) < 2 {
		return Trend{}
	}
	return c.compare(c.troughsSinceCaughtUp(times, -1), max(caughtUpWithin/4, g.CommitInterval.Usual/2))
}

// abandoned reports whether an assignment is that of a group whose members have all gone.
func (g *Group) abandoned(a *Assignment) bool {
	return a == &g.Unowned && g.HasMembers() && len(g.Members) == 0
}

// trendStart leaves out what came before the last deploy or change of scale.
func (g *Group) trendStart(a *Assignment) snapshot.Time {
	from := g.Now.Add(-max(trendSpan, 4*a.CommitInterval.Longest))
	if !g.Churn.Churning() {
		from = max(from, g.Timeline.LastRebalance())
	}
	return from
}

func (c partitionSet) caughtUp(times []snapshot.Time) Trend {
	t := Trend{Direction: Steady}
	if n := len(times); n > 1 {
		first, _ := slices.BinarySearch(times, times[n-1].Add(-rateSpan))
		t = c.measure(Steady, times[min(first, n-2)], times[n-1])
	}
	t.Proven, t.CaughtUp = true, true
	return t
}

// troughsSinceCaughtUp starts with the last commit that left no more than
// tolerance unread, if there is one.
func (c partitionSet) troughsSinceCaughtUp(times []snapshot.Time, tolerance int64) []trough {
	var troughs []trough
	for i := len(times) - 1; i >= 0; i -= 1 + (len(times)-1-i)*2/mostTroughs {
		troughs = append(troughs, trough{times[i], c.lagAt(times[i])})
		if troughs[len(troughs)-1].lag <= tolerance {
			break
		}
	}
	slices.Reverse(troughs)
	return troughs
}

// compare splits two or more troughs into thirds by time. Lag grows if its
// lows rise from each third to the next and its highs do too: one dip does not
// clear it, and one burst that is being worked off does not count. A change of
// less than jitter's worth of records is none.
func (c partitionSet) compare(troughs []trough, jitter time.Duration) Trend {
	first, last := troughs[0], troughs[len(troughs)-1]
	cut := func(share snapshot.Time) int {
		i, _ := slices.BinarySearchFunc(troughs, first.at+(last.at-first.at)*share/3, func(t trough, at snapshot.Time) int {
			return cmp.Compare(t.at, at)
		})
		return i
	}
	second := max(1, min(cut(1), len(troughs)-2))
	third := min(max(cut(2), second+1), len(troughs)-1)
	early, middle, late := troughs[:second], troughs[second:third], troughs[third:]
	if len(middle) == 0 {
		middle = early
	}
	byLag := func(a, b trough) int { return cmp.Compare(a.lag, b.lag) }
	low := func(part []trough) trough { return slices.MinFunc(part, byLag) }
	high := func(part []trough) trough { return slices.MaxFunc(part, byLag) }

	whole := c.measure(Steady, first.at, last.at)
	noise := int64(max(leastRecords, whole.Produce*max(leastRise*whole.Span.Seconds(), jitter.Seconds())))
	recent := c.measure(Shrinking, middle[len(middle)-1].at, last.at)
	rose := low(late).lag-low(early).lag >= noise && low(middle).lag >= low(early).lag &&
		low(late).lag-low(middle).lag >= noise/4 && high(late).lag > high(middle).lag

	switch {
	case rose && recent.Produce > whole.Produce/10:
		t := c.measure(Growing, low(early).at, last.at)
		t.Proven = whole.Span >= TrendProof && len(troughs) > 2
		return t
	case recent.Growth() < 0 && max(high(early).lag, high(middle).lag, high(late).lag)-last.lag >= noise && last.lag <= low(late).lag+noise/4:
		recent.Proven = whole.Span >= calmProof/2
		return recent
	}
	// After a rise, lag must have been level for as long as it takes to prove one.
	rise := last.lag - low(troughs).lag
	whole.Proven = recent.Span >= TrendProof || (whole.Span >= TrendProof && rise < noise) || (whole.Span >= calmProof && rise < noise/4)
	if !whole.Proven {
		whole.Direction = Undecided
	}
	return whole
}
