package measure

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// leastOnsetError is how far apart members may seem to fall behind that slowed at one moment: a
	// slight slowdown takes that long to show. Further back the error is one part in onsetErrorParts
	// of the age, since the lookups by time thin out.
	leastOnsetError = time.Minute
	onsetErrorParts = 4
	// onsetPrecision is one part in so many of its age, to which an onset is searched for.
	onsetPrecision = 64
	// unexplainedParts says how much of a backlog a rise of traffic may leave unexplained, or
	// explain twice: one part in so many. A speed from a few commits is no more exact than that.
	unexplainedParts = 3
)

func (g *Group) onsetError(at snapshot.Time) time.Duration {
	return max(leastOnsetError, g.Ago(at)/onsetErrorParts)
}

// onsetByCommits gives the period in which most of some assignments fell behind,
// and reports whether the commits reach back to when they kept up.
func (g *Group) onsetByCommits(behind []*Assignment) (Period, bool) {
	var onsets []snapshot.Time
	for _, a := range behind {
		if waiting := withLag(a.Backlogged()); len(waiting) > 0 {
			onsets = append(onsets, g.onsetOfMost(waiting))
		}
	}
	all := len(onsets)
	onsets = slices.DeleteFunc(onsets, func(t snapshot.Time) bool { return t == 0 })
	if 2*len(onsets) <= all {
		return Period{}, false
	}
	slices.Sort(onsets)
	outliers := (len(onsets) - 1) / 4
	return Period{onsets[outliers], onsets[len(onsets)-1-outliers]}, true
}

// onsetOfMost is when the partitions fell behind that hold the older half of a backlog. A member
// that is too slow may keep up on its quiet partitions, or have just been through one.
func (g *Group) onsetOfMost(waiting partitionSet) (onset snapshot.Time) {
	var rest int64
	onsets := make(map[*Partition]snapshot.Time, len(waiting))
	for _, p := range waiting {
		onsets[p], rest = g.fellBehind(p), rest+p.Backlog
	}
	slices.SortFunc(waiting, func(a, b *Partition) int { return cmp.Compare(onsets[a], onsets[b]) })
	for i, half := 0, rest/2; rest > half; i++ {
		onset, rest = onsets[waiting[i]], rest-waiting[i].Backlog
	}
	return onset
}

// fellBehind is when the first record came that the last commit which kept up did not cover. It is 0 if no such commit is known.
func (g *Group) fellBehind(p *Partition) snapshot.Time {
	moves := p.timedMoves().From(p.KnownFrom())
	for i := len(moves) - 1; i >= 0; i -= 1 + (len(moves)-1-i)/onsetPrecision {
		if commit := moves[i]; p.arrivedBy(commit.At.Add(-caughtUpWithin)) <= float64(commit.Offset+MarkerLag) {
			return partitionSet{p}.behindSince(commit.At, g.Now)
		}
	}
	return 0
}

// onsetByTraffic serves where the commits do not reach back far enough. It takes the consumers to have been as
// fast as now all along, and finds the time since which the traffic has outrun them by what waits today.
func (g *Group) onsetByTraffic(c partitionSet, speed float64) (at snapshot.Time, found bool) {
	var latest snapshot.Time
	for _, p := range c {
		latest = max(latest, p.Moved())
	}
	var committed float64
	for _, p := range c {
		committed += float64(p.Committed)
	}
	backlogAt := func(t snapshot.Time) float64 { return c.arrivedBy(t) - committed + speed*latest.Sub(t).Seconds() }
	// Up to the first lookup that found a record before it, nothing shows how the traffic was spread.
	least, oldest := math.Inf(1), latest
	for _, p := range c {
		if i := slices.IndexFunc(p.Log.TimeIndex, func(e snapshot.TimeIndexEntry) bool { return e.Offset > p.Start }); i >= 0 {
			oldest = min(oldest, p.Log.TimeIndex[i].Asked)
		}
	}
	for t := latest; t >= oldest; t = t.Add(-max(time.Second, latest.Sub(t)/onsetPrecision)) {
		if backlog := backlogAt(t); backlog < least {
			at, least = t, backlog
		}
	}
	return at, math.Abs(least) < backlogAt(latest)/unexplainedParts
}

// writtenFrom is the time since which the partitions are known to have been written to.
func (c partitionSet) writtenFrom() snapshot.Time {
	known, first := snapshot.Time(0), snapshot.MaxTime
	for _, p := range c {
		if p.Start < p.End {
			known, first = max(known, p.KnownFrom()), min(first, p.writtenFrom())
		}
	}
	return max(known, first)
}

func (p *Partition) writtenFrom() snapshot.Time {
	if entries := p.Log.TimeIndex; len(entries) > 0 && entries[0].Offset <= p.Start {
		return max(entries[0].Stamp, p.KnownFrom())
	}
	return p.KnownFrom()
}

// lookupBefore is the latest time up to t at which the log end is known exactly, or else t.
func (p *Partition) lookupBefore(t snapshot.Time) snapshot.Time {
	entries := p.Log.TimeIndex
	if i := sort.Search(len(entries), func(i int) bool { return entries[i].Asked > t }); i > 0 && t < p.Log.End[0].At {
		return entries[i-1].Asked
	}
	return t
}

func (c partitionSet) arrivedBy(t snapshot.Time) (offsets float64) {
	for _, p := range c {
		offsets += p.arrivedBy(t)
	}
	return offsets
}

// arrivedBy is EndAt for traffic that may have risen at one moment. Where the rate between two lookups by time is above
// that before them and below that after them, it takes the earlier rate to have held until the later one took over.
func (p *Partition) arrivedBy(t snapshot.Time) float64 {
	even, entries := float64(p.EndAt(t)), p.Log.TimeIndex
	i := sort.Search(len(entries), func(i int) bool { return entries[i].Asked > t })
	if i == 0 || i == len(entries) || entries[i].Asked >= p.Log.End[0].At {
		return even
	}
	rateIn := func(from, until snapshot.Time) float64 {
		return float64(p.EndAt(until)-p.EndAt(from)) / max(until.Sub(from), leastRateSpan).Seconds()
	}
	from, until := max(entries[i-1].Asked, p.writtenFrom()), entries[i].Asked
	if earlierUnknown := i == 1 && entries[0].Offset > p.Start; t <= from || earlierUnknown {
		return even
	}
	reach := max(until.Sub(from)/2, rateSpan/2)
	earlier, later := rateIn(min(from, max(from.Add(-reach), p.writtenFrom())), from), rateIn(until, min(until.Add(reach), p.Log.Seen))
	if between := rateIn(from, until); earlier >= between || between >= later {
		return even
	}
	return min(even, max(float64(p.EndAt(from))+earlier*t.Sub(from).Seconds(), float64(p.EndAt(until))-later*until.Sub(t).Seconds()))
}
