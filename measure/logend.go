package measure

import (
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// rateSpan is what "now" means in a produce rate: long enough to even out batches.
	rateSpan = time.Minute
	// leastRateSpan is the shortest span that gives a rate at all.
	leastRateSpan = 900 * time.Millisecond
)

// EndAt estimates the log end at a past time: from samples where there are
// any, and before them from timestamps, taking the records between two lookups by time
// to have come evenly. Before KnownFrom it gives the end at that time.
func (p *Partition) EndAt(t snapshot.Time) int64 {
	first, entries := p.Log.End[0], p.Log.TimeIndex
	if t >= first.At {
		return p.Log.End.Until(t).Last().Offset
	}
	if len(entries) == 0 {
		return first.Offset
	}
	i := sort.Search(len(entries), func(i int) bool { return entries[i].Asked > t })
	before := entries[max(0, i-1)]
	if before.Stamp == 0 || before.Stamp > t {
		return min(before.Offset, first.Offset)
	}
	next := first
	if i < len(entries) && entries[i].Asked < first.At {
		next = snapshot.Point{At: entries[i].Asked, Offset: entries[i].Offset}
	}
	share := float64(t-before.Stamp) / float64(next.At-before.Stamp)
	return min(first.Offset, before.Offset+1+int64(share*float64(next.Offset-before.Offset-1)))
}

// KnownFrom is how far back EndAt reaches.
func (p *Partition) KnownFrom() snapshot.Time {
	if len(p.Log.TimeIndex) == 0 {
		return p.Log.End[0].At
	}
	return min(p.Log.TimeIndex[0].Asked, p.Log.End[0].At)
}

// stampBounds brackets the timestamp of the record at an offset. Either bound
// is 0 if the lookups by time do not give it.
func (p *Partition) stampBounds(offset int64) (earliest, latest snapshot.Point) {
	for _, entry := range p.Log.TimeIndex {
		switch {
		case entry.Offset > offset:
			return earliest, snapshot.Point{At: entry.Asked, Offset: entry.Offset}
		case entry.Offset == offset && entry.Stamp != 0:
			exact := snapshot.Point{At: entry.Stamp, Offset: offset}
			return exact, exact
		default:
			earliest = snapshot.Point{At: max(entry.Asked, entry.Stamp), Offset: entry.Offset}
		}
	}
	return earliest, snapshot.Point{}
}

// earliestArrival is the earliest that the record at an offset can have been written, by a sample or else by the lookups.
func (p *Partition) earliestArrival(offset int64) snapshot.Time {
	if offset >= p.Log.End[0].Offset {
		arrived, _ := p.ArrivedAt(offset)
		return arrived
	}
	earliest, _ := p.stampBounds(offset)
	return earliest.At
}

// ArrivedAt estimates when the record at an offset below the log end was
// written, and reports whether anything dates it. If nothing does, the time
// is the first at which it was seen to be there.
func (p *Partition) ArrivedAt(offset int64) (snapshot.Time, bool) {
	ends := p.Log.End
	i := sort.Search(len(ends), func(i int) bool { return ends[i].Offset > offset })
	if i > 0 {
		return ends[min(i, len(ends)-1)].At, true
	}
	earliest, latest := p.stampBounds(offset)
	switch {
	case earliest.At == 0 && latest.At == 0:
		return ends[0].At, false
	case earliest.At == 0:
		return min(latest.At, ends[0].At), true
	case latest.At == 0:
		latest = ends[0]
	}
	share := float64(offset-earliest.Offset) / float64(max(1, latest.Offset-earliest.Offset))
	return min(ends[0].At, earliest.At+snapshot.Time(share*float64(latest.At-earliest.At))), true
}

// ProducedSince counts the records written after a time.
func (p *Partition) ProducedSince(t snapshot.Time) int64 { return max(0, p.End-p.EndAt(t)) }

// produceRate is in records a second. A log that began within the span is
// measured from its first record.
func (p *Partition) produceRate() (float64, bool) {
	now := p.Log.Seen
	from := max(now.Add(-rateSpan), p.KnownFrom())
	if p.End == p.Start && len(p.Log.End) == 1 {
		return 0, true
	}
	if now.Sub(from) < leastRateSpan {
		return 0, false
	}
	first := p.EndAt(from)
	produced := max(0, p.End-first)
	// The first record that is counted may have been deleted since.
	if first <= p.Start {
		began, _ := p.ArrivedAt(first)
		from = min(max(from, began), now.Add(-leastRateSpan))
	}
	return float64(produced) / now.Sub(from).Seconds(), true
}

// firstPast is the first point of a rising series that is past an offset, or else its last.
func firstPast(series snapshot.Series, offset int64) snapshot.Point {
	if i := sort.Search(len(series), func(i int) bool { return series[i].Offset > offset }); i < len(series) {
		return series[i]
	}
	return series.Last()
}
