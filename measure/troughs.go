package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// mostTroughs bounds the work on a consumer that commits very often.
	mostTroughs = 90
	// slightParts says how much of a change that counts is still more than none: one part in so many.
	slightParts = 4
	// quietShare is the share of its traffic under which a burst has ended.
	quietShare = 0.1
	// fallProof is how long lag must have been falling. A fall needs less proof than a level, which may be a pause in a rise.
	fallProof = calmProof / 2
)

// partitionSet is the partitions of an assignment that have a lag to follow.
type partitionSet []*Partition

func withLag(partitions []*Partition) partitionSet {
	return partitionsWith(partitions, (*Partition).LagKnown)
}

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
	t.Produce, t.Consume = c.trafficBetween(from, to), c.covered(from, to)/t.Span.Seconds()
	return t
}

// trafficBetween is the records a second that arrived between two times.
func (c partitionSet) trafficBetween(from, to snapshot.Time) (rate float64) {
	if to <= from {
		return 0
	}
	seconds := to.Sub(from).Seconds()
	for _, p := range c {
		rate += float64(p.EndAt(to)-p.EndAt(from)) / seconds
	}
	return rate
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

type trough struct {
	at  snapshot.Time
	lag int64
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
	slight := noise / slightParts
	recent := c.measure(Shrinking, middle[len(middle)-1].at, last.at)
	// With few commits, one large batch can keep the lows level for a third, although the rates are far apart.
	stillRises := low(late).lag-low(middle).lag >= slight || (last.lag-high(middle).lag >= noise && whole.Consume < clearlySlower*whole.Produce)
	lowsRose := low(late).lag-low(early).lag >= noise && low(middle).lag >= low(early).lag && stillRises
	rose := lowsRose && high(late).lag > high(middle).lag
	fell := max(high(early).lag, high(middle).lag, high(late).lag)-last.lag >= noise && last.lag <= low(late).lag+slight

	switch {
	case rose && recent.Produce > quietShare*whole.Produce:
		t := c.measure(Growing, low(early).at, last.at)
		t.Proven = whole.Span >= TrendProof && len(troughs) > 2
		return t
	case fell && recent.Growth() < 0:
		recent.Proven = whole.Span >= fallProof
		return recent
	}
	// After a rise, lag must have been level for as long as it takes to prove one.
	rise := last.lag - low(troughs).lag
	levelThroughout := (whole.Span >= TrendProof && rise < noise) || (whole.Span >= calmProof && rise < slight)
	whole.Proven = recent.Span >= TrendProof || levelThroughout
	if !whole.Proven {
		whole.Direction = Undecided
	}
	return whole
}
