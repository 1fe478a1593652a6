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
	// speedProof is how long commits must have been too few for the traffic, to cap a consumer's speed.
	speedProof = 18 * time.Second
	// caughtUpWithin is the backlog, in time, of a consumer that keeps up;
	// half of it for one that commits every second.
	caughtUpWithin = 2 * time.Second
	// leastRise is the share of what was produced that lag must gain or lose,
	// and leastRecords the same in records, to count as a change.
	leastRise    = 0.02
	leastRecords = 20
	// inFlight is how many offsets of a partition a consumer that keeps up may leave: a record and its marker.
	inFlight = 2
	// trendCommits is how many commits a trend looks back over, however rare they are.
	trendCommits = 4
	// clearlySlower is the share of production under which the timing of commits does not explain a consumer's speed.
	clearlySlower = 0.85
	// The error in the time of a trough is at most roughJitter of a commit interval, and fineJitter for a consumer
	// that is flat out. Under churn it is at least churnJitter.
	roughJitter, fineJitter = 0.5, 0.125
	churnJitter             = 500 * time.Millisecond
	// clearlyFaster is the lead over production that the timing of commits does not explain.
	clearlyFaster = 1.25
	// briefSpan is too short for a trend to show through long batches, and as long as a burst is
	// given to end where traffic has on average been within the consumer's speed.
	briefSpan = 2 * time.Minute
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
	// UsualBurst says that lag has risen only as it did in bursts that were worked off.
	UsualBurst bool
	// Lull says that lag falls at present, although the consumer is hardly faster than Produce, or slower. That is then the traffic over the backlog's whole span.
	Lull bool
	// Produce and Consume are in records a second over Span, which is 0 if
	// they were not measured.
	Produce, Consume float64
	Span             time.Duration
}

// Growth is the change of lag in records a second.
func (t Trend) Growth() float64 { return t.Produce - t.Consume }

// follow picks the partitions that have a lag, and the times at which their commits moved.
func (g *Group) follow(a *Assignment, from snapshot.Time) (c partitionSet, moves []snapshot.Time) {
	c = partitionsWith(a.Partitions, func(p *Partition) bool { return p.LagKnown() && p.Unread != InTransaction })
	for _, p := range c {
		from = max(from, p.KnownFrom())
	}
	for _, p := range c {
		moves = append(moves, timesOf(p.timedMoves().From(from))...)
	}
	return c, instants(moves)
}

func (g *Group) trendOf(a *Assignment) Trend {
	c, times := g.follow(a, g.trendStart(a))
	switch {
	case len(a.Backlogged()) == 0:
		return c.caughtUp(times)
	case g.frozen(a) || g.abandoned():
		t := Trend{Direction: Steady, Proven: true, Frozen: true, Produce: c.produceRate(), Span: min(rateSpan, max(a.SinceCommit.AtLeast, time.Second))}
		if t.Produce > 0 && slices.ContainsFunc(a.Backlogged(), func(p *Partition) bool { return p.Unread != MaybeAborted }) {
			t.Direction = Growing
		}
		return t
	case len(times) == 0, g.Ago(a.Moved) > SlowBatch+a.CommitInterval.WellPast() && Oldest(a.Partitions).Age > SlowBatch:
		return Trend{} // the last commits are those of earlier owners, and say nothing of the backlog since
	}
	unread := min(max(caughtUpWithin/2, a.CommitInterval.Usual), caughtUpWithin) + g.resolution()
	tolerance := int64(c.produceRate()*unread.Seconds()) + int64(inFlight*len(c))
	troughs := c.troughsSinceCaughtUp(times, tolerance)
	switch {
	case len(troughs) == 1 && troughs[0].lag <= tolerance:
		return c.caughtUp(times)
	case len(troughs) == 1:
		return g.trendAtBest(c, max(times[0].Sub(g.CommitsFrom()), g.Ago(times[0])))
	}
	flatOut, jitter := c.flatOut(troughs), roughJitter
	if flatOut {
		jitter = fineJitter
	}
	t := c.compare(troughs, max(caughtUpWithin, shareOf(a.CommitInterval.Usual, jitter)))
	keptUpAtFirst := troughs[0].lag <= tolerance
	switch turned := g.turned(c, troughs, t); {
	case turned.Direction == Shrinking:
		return turned
	case t.Direction == Growing && g.usualBurst(c, times, troughs, tolerance):
		t.Direction, t.Proven, t.UsualBurst = Steady, true, true
	case t.Direction == Growing && keptUpAtFirst && g.Ago(c.behindSince(troughs[0].at, g.Now)) < TrendProof:
		return Trend{} // so far it is a burst
	case t.Direction == Growing:
		// Past log ends are interpolated, which makes a burst that has just come look like the end of a long rise.
		t.Proven = t.Proven && (g.Watched >= TrendProof || slices.ContainsFunc(c, func(p *Partition) bool { return p.Age >= TrendProof }))
	case flatOut && g.Ago(g.CommitsFrom()) < briefSpan:
		// Lag also falls between two bursts, at a speed that does not match the last minute's traffic.
		t.Proven = t.Proven && t.Consume >= c.produceRate()
		// One commit may cover two batches and the next none, so a single gap must be clear by far.
		if len(troughs) == 2 && t.Consume < clearlyFaster*c.produceRate() {
			t.Direction, t.Proven = Undecided, false
		}
		t = cmp.Or(g.trendAtBest(c, times[len(times)-1].Sub(g.CommitsFrom())), t)
	}
	return g.allowForLull(t, c)
}

// trendAtBest serves where long batches or bursts hide a trend in a short window.
// The work that the window's commits cover took at least span, which caps the
// consumer's speed: that can prove lag to grow, but never that it does not.
func (g *Group) trendAtBest(c partitionSet, span time.Duration) Trend {
	produce := c.produceRate()
	t := Trend{Direction: Growing, Produce: produce, Span: span}
	// A consumer that had nothing to do at first may be any amount faster.
	if g.Ago(g.CommitsFrom()) >= briefSpan || t.Span < speedProof || c.lagAt(g.CommitsFrom()) < leastRecords {
		return Trend{}
	}
	for _, p := range c {
		t.Consume += float64(p.Committed-p.CommittedAt(g.CommitsFrom())) / t.Span.Seconds()
	}
	switch watched := c.measure(Steady, g.CommitsFrom(), g.Now); {
	case t.Consume >= min(produce, watched.Produce):
		return Trend{}
	case t.Consume >= clearlySlower*produce:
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
	return c.compare(c.troughsSinceCaughtUp(times, -1), max(churnJitter, shareOf(g.CommitInterval.Usual, roughJitter)))
}

// abandoned reports whether the group's members have all gone.
func (g *Group) abandoned() bool { return g.HasMembers() && len(g.Members) == 0 }

// trendStart leaves out what came before the last deploy or change of scale.
func (g *Group) trendStart(a *Assignment) snapshot.Time {
	from := g.Now.Add(-max(trendSpan, trendCommits*a.CommitInterval.Longest))
	if !g.Churn.Churning() {
		from = max(from, g.Timeline.LastRebalance())
	}
	return from
}
