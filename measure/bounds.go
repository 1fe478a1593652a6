package measure

import (
	"math"
	"time"
)

// Unbounded is the upper end of a length of time that nothing limits.
const Unbounded = time.Duration(math.MaxInt64)

const (
	// OverdueFactor is how many times its usual gap makes the next event of a series overdue.
	OverdueFactor = 2
	// jitterParts says by how much a consumer's gaps and batches ordinarily vary: one part in so many.
	jitterParts = 4
)

// withJitter is the most that an ordinary length or count may be the next time.
func withJitter[N ~int64](n N) N { return n + n/jitterParts }

// Bounds is a length of time that is known only to lie in a range. More evidence narrows it.
type Bounds struct{ AtLeast, AtMost time.Duration }

func exactly(d time.Duration) Bounds { return Bounds{d, d} }

func atLeast(d time.Duration) Bounds { return Bounds{d, Unbounded} }

// Answer is the result of comparing Bounds with a threshold.
type Answer int

// The answers.
const (
	No Answer = iota
	NotYetKnown
	Yes
)

// Exceeds compares the length with a threshold.
func (b Bounds) Exceeds(threshold time.Duration) Answer {
	switch {
	case b.AtLeast > threshold:
		return Yes
	case b.AtMost > threshold:
		return NotYetKnown
	}
	return No
}

// shorter bounds the shorter of two lengths.
func shorter(a, b Bounds) Bounds { return Bounds{min(a.AtLeast, b.AtLeast), min(a.AtMost, b.AtMost)} }

// longer bounds the longer of two lengths.
func longer(a, b Bounds) Bounds { return Bounds{max(a.AtLeast, b.AtLeast), max(a.AtMost, b.AtMost)} }

func (b Bounds) overlaps(other Bounds) bool {
	return max(b.AtLeast, other.AtLeast) <= min(b.AtMost, other.AtMost)
}

// shareOf is a part of a length of time.
func shareOf(d time.Duration, share float64) time.Duration { return Seconds(d.Seconds() * share) }

// Seconds turns a computed number of seconds into a duration that cannot overflow.
func Seconds(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(seconds, century) * float64(time.Second))
}
