package measure

import (
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// burstStep is the span over which past traffic is compared with a consumer's speed.
	burstStep = 15 * time.Second
	// nearlyFlatOut is the share of its speed at which a consumer is taken to have been just as busy.
	nearlyFlatOut = 0.9
)

// usualBurst reports whether a rise of lag is like those that the consumer has worked off before.
func (g *Group) usualBurst(c partitionSet, commits []snapshot.Time, rise []trough, tolerance int64) bool {
	first, last := rise[0], rise[len(rise)-1]
	began := c.behindSince(first.at, last.at)
	busy := c.measure(Steady, began, last.at)
	// One that is slower than its mean traffic has slowed down, however often it has recovered from that.
	fastEnough := busy.Consume >= nearlyFlatOut*c.measure(Steady, commits[0], last.at).Produce
	if fastEnough && g.Ago(began) <= withJitter(c.longestRecovery(commits, tolerance)) {
		return true
	}

	// Lookups by time blur the earlier bursts. What remains of them is traffic that was within
	// the consumer's speed on average, and that kept it as busy as now at some time.
	from := g.Now.Add(-trendSpan)
	for _, p := range c {
		written, _ := p.ArrivedAt(min(p.Start, p.End-1))
		if from = max(from, written, p.KnownFrom()); !p.Fresh {
			return false
		}
	}
	if Oldest(c).Age > briefSpan || g.outrunForLong(c, busy.Consume) || c.measure(Steady, from, g.Now).Produce >= busy.Consume {
		return false
	}
	for t := from; t.Add(burstStep) < began; t = t.Add(burstStep) {
		if c.measure(Steady, t, t.Add(burstStep)).Produce >= nearlyFlatOut*busy.Consume {
			return true
		}
	}
	return false
}

// outrunForLong reports whether the traffic has been above a speed for all of the time that a burst is
// given. The timestamps show that also where the known commits begin in the middle of it.
func (g *Group) outrunForLong(c partitionSet, speed float64) bool {
	for t := g.Now.Add(-briefSpan); t.Add(burstStep) < g.Now; t = t.Add(burstStep) {
		if c.measure(Steady, t, t.Add(burstStep)).Produce <= speed {
			return false
		}
	}
	return true
}

// longestRecovery is the longest that a consumer was behind between two commits at which it had caught up.
func (c partitionSet) longestRecovery(commits []snapshot.Time, tolerance int64) (longest time.Duration) {
	var caughtUp snapshot.Time
	for _, commit := range commits {
		if c.lagAt(commit) > tolerance {
			continue
		}
		if caughtUp != 0 {
			longest = max(longest, commit.Sub(c.behindSince(caughtUp, commit)))
		}
		caughtUp = commit
	}
	return longest
}
