package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// trafficParts is how many parts of the past give its usual traffic. One burst can lie in two of them.
	trafficParts = 5
	// mostlyRecurring is the share of the mean traffic that the usual part of a wave can be as low as.
	mostlyRecurring = 0.8
	// A burst is traffic of over burstFactor times a consumer's speed, in one of burstParts parts of the past.
	burstFactor, burstParts = 3, 20
	// chanceBursts is how many bursts can follow one another by chance.
	chanceBursts = 2
	// slightLead is the lead over the traffic that an error in both rates can make up.
	slightLead = 1 + 2*leastRise
	// turnProof is how far back the commits are taken that show a rise of lag to have ended.
	turnProof = 45 * time.Second
	// tooSlowFor is the share of the lasting traffic under which the error of two rates does not explain a consumer's speed.
	tooSlowFor = 0.92
)

// allowForLull holds the speed of a consumer with an old backlog against the traffic over that
// backlog's whole span. Lag also falls between two waves of traffic, and that is not catching up.
func (g *Group) allowForLull(t Trend, c partitionSet) Trend {
	if t.Direction == Growing || t.UsualBurst {
		return t
	}
	lasting := g.lastingTraffic(c)
	if t.Direction == Undecided {
		t.Produce = max(t.Produce, lasting)
		return t
	}
	// A level trend may span the burst that left the backlog, which is no traffic to catch up with.
	if t.Direction == Steady && lasting > 0 && t.Consume > clearLead*max(lasting, c.produceRate()) {
		t.Produce = max(lasting, c.produceRate())
	}
	trafficIsLow, barelyFaster := lasting > t.Produce*(1+leastRise), t.Direction == Shrinking && t.Consume <= slightLead*lasting
	// Waves can hide a rise from a comparison of lows and highs, but not from the rates over a long span.
	// Such a span may begin with the halt that left the backlog, so its last part counts too.
	speed, long := t.Consume, t.Span >= briefSpan
	if long {
		speed = max(speed, c.measure(Steady, g.Now.Add(-t.Span/3), g.Now).Consume)
	}
	longTooSlow := long && speed < tooSlowFor*lasting
	if misleads := trafficIsLow || barelyFaster || longTooSlow; !misleads || t.Consume > clearLead*lasting {
		return t
	}
	// Under light traffic, a lull takes too few records off the lag to count as a fall.
	t.Lull = t.Direction == Shrinking || t.Consume > clearlyFaster*t.Produce
	if t.Direction = Steady; speed < tooSlowFor*lasting {
		t.Direction = Growing
	}
	t.Produce, t.Proven = lasting, t.Span >= calmProof
	return t
}

// lastingTraffic is the records a second that have arrived while an old backlog waited, as far as they are
// likely to go on arriving. It leaves out a burst that came once, and traffic that ended long ago.
func (g *Group) lastingTraffic(c partitionSet) float64 {
	oldest := Oldest(c)
	if !oldest.Dated || oldest.Backlog == 0 || oldest.Age < oldBacklog {
		return 0
	}
	overLast := func(span time.Duration) float64 { return c.trafficBetween(g.Now.Add(-span), g.Now) }
	known := g.trafficKnownFrom(c)
	recent := g.recentPast(known, oldest.Age)
	// Most parts of the recent past can fall between long waves. Those of all the known past are longer.
	usual := max(c.usualTraffic(recent), c.usualTraffic(Period{known, g.Now}))
	peak := c.trafficIn(Period{g.Now.Add(-oldest.Age), g.Now})[trafficParts-1]
	// A backlog that is little older than one wave may span two lulls, so what came just before it counts too.
	mean := min(max(overLast(oldest.Age), overLast(min(2*oldest.Age, recent.Length()))), overLast(min(trendSpan, recent.Length())))
	if recurring := min(peak, max(overLast(oldest.Age/2), usual)); recurring < mostlyRecurring*mean {
		return recurring
	}
	return mean
}

// recentPast is a trend's span, or twice a backlog's age if that is longer, as far back as the traffic is known.
func (g *Group) recentPast(known snapshot.Time, age time.Duration) Period {
	return Period{max(known, g.Now.Add(-max(trendSpan, 2*age))), g.Now}
}

// trafficKnownFrom is the time from which the partitions' traffic is known, but no later than their backlog began.
func (g *Group) trafficKnownFrom(c partitionSet) (from snapshot.Time) {
	began := g.Now.Add(-Oldest(c).Age)
	for _, p := range c {
		written, _ := p.ArrivedAt(min(p.Start, p.End-1))
		from = max(from, p.KnownFrom(), min(written, began))
	}
	return from
}

// mayCatchUp reports whether a consumer with an old backlog is clearly faster than the traffic to come may be.
// That is the traffic from before the backlog, unless it has risen since, or bursts keep coming.
func (g *Group) mayCatchUp(a *Assignment) bool {
	c := withLag(a.Partitions)
	if a.Trend.Consume == 0 || len(c) == 0 {
		return false
	}
	known, age := g.trafficKnownFrom(c), Oldest(c).Age
	speed := max(a.Trend.Consume, g.speedAtWork(a, age))
	usual, keptUp := g.trafficKeptUpWith(c)
	if !keptUp {
		// Most parts of a short past can hold a burst or the peak of a wave, so only the quietest is set aside.
		usual = c.trafficIn(Period{known, g.Now.Add(-age)})[1]
	}
	// Traffic that it never kept up with may be a load that has just ended.
	if a.Trend.Lull && (!keptUp || speed > clearLead*usual) {
		return true
	}
	// If a burst began the backlog, it ended at some time in the backlog's first half.
	since := c.produceRate()
	for _, from := range (Period{g.Now.Add(-age), g.Now.Add(-age / 2)}).Steps(trafficParts) {
		since = min(since, c.trafficBetween(from, g.Now))
	}
	return speed > clearLead*max(since, usual) && c.burstsIn(g.recentPast(known, age), speed) <= chanceBursts
}

// trafficKeptUpWith is the records a second that the commits covered before the partitions fell behind, if they did so for long.
func (g *Group) trafficKeptUpWith(c partitionSet) (rate float64, known bool) {
	before := Period{g.ActiveFrom(), g.BehindSince(c)}
	if before.Length() < SlowestCommit { // also where no such time is known
		return 0, false
	}
	return c.speedIn(before), true
}

// speedAtWork is the records a second of a trend's commits since the oldest unread record arrived. Before that, the
// consumer may have been idle. One stall or outage counts as a commit interval; further ones are part of its speed.
func (g *Group) speedAtWork(a *Assignment, age time.Duration) float64 {
	c, moves := g.follow(a, g.CommitsFrom())
	from := max(g.Now.Add(-age), a.Moved.Add(-a.Trend.Span))
	var records float64
	var worked, longest time.Duration
	for i := len(moves) - 1; i > 0 && moves[i] > from; i-- {
		gap := moves[i].Sub(moves[i-1])
		records, worked, longest = records+c.covered(moves[i-1], moves[i]), worked+gap, max(longest, gap)
	}
	if longest > max(shortestStall, a.CommitInterval.WellPast()) {
		worked -= longest - a.CommitInterval.Longest
	}
	return records / max(worked, leastRateSpan).Seconds()
}

// burstsIn counts the times in a period at which the traffic rose far above a speed.
func (c partitionSet) burstsIn(period Period, speed float64) (bursts int) {
	times, before := period.Steps(burstParts+1), false
	for i, end := range times[1:] {
		burst := c.measure(Steady, times[i], end).Produce > burstFactor*speed
		if burst && !before {
			bursts++
		}
		before = burst
	}
	return bursts
}

// usualTraffic is the records a second in the middle one of a period's parts, which one burst does not change.
func (c partitionSet) usualTraffic(period Period) float64 { return c.trafficIn(period)[trafficParts/2] }

// trafficIn gives the records a second in each part of a period, the least first.
func (c partitionSet) trafficIn(period Period) (rates []float64) {
	times := period.Steps(trafficParts + 1)
	for i, end := range times[1:] {
		rates = append(rates, c.trafficBetween(times[i], end))
	}
	slices.Sort(rates)
	return rates
}

// turned gives the trend of the latest commits, if an old backlog that grew before them has since been worked off
// clearly faster than the traffic, both the present one and that over its span. Otherwise it is the zero Trend.
func (g *Group) turned(c partitionSet, troughs []trough, t Trend) Trend {
	last := troughs[len(troughs)-1]
	first := slices.IndexFunc(troughs, func(t trough) bool { return last.at.Sub(t.at) <= turnProof })
	if t.Direction != Growing || first < 1 || len(troughs)-first < trendCommits {
		return Trend{}
	}
	recent, lasting := c.measure(Shrinking, troughs[first].at, last.at), g.lastingTraffic(c)
	if recent.Span < TrendProof || lasting == 0 || recent.Consume < clearlyFaster*max(lasting, recent.Produce) {
		return Trend{}
	}
	recent.Proven = true
	return recent
}
