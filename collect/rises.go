package collect

import (
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// riseFactor is how many times its earlier rate a log's traffic must be for the rise to be dated.
	riseFactor = 1.25
	// risePrecision is one part in so many of its age, to which a rise is dated.
	risePrecision = 8
)

// riseGuesses gives times that would show when a log's traffic rose, if that was before an old backlog began.
// The ladder alone blurs a rise over the whole gap between two rungs.
func (l *log) riseGuesses() (times []snapshot.Time) {
	entries, now := l.evidence.TimeIndex, l.now()
	unread := above(entries, l.unread[0])
	if unread == len(entries) || now.Sub(entries[unread].Asked) < usualWait {
		return nil
	}
	present := float64(l.end-entries[unread].Offset) / now.Sub(entries[unread].Asked).Seconds()
	gap := func(i int) (from, until snapshot.Time, wide bool) {
		from, until = max(entries[i-1].Asked, entries[i-1].Stamp), entries[i].Asked
		return from, until, until.Sub(from) > now.Sub(until)/risePrecision
	}
	for i := unread; i > 0; i-- {
		from, until, wide := gap(i)
		if !wide || riseFactor*float64(entries[i].Offset-entries[i-1].Offset) > present*until.Sub(from).Seconds() {
			continue
		}
		// The rise lies in this gap, or early in the next.
		for _, i := range slices.Compact([]int{i, min(i+1, len(entries)-1)}) {
			if from, until, wide := gap(i); wide {
				third := (until - from) / 3
				times = append(times, from+third, until-third)
			}
		}
		break
	}
	return times
}
