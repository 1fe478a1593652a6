package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// HeadCountBefore gives the most members that the group had shortly before a time, and when it first
// had fewer. A count that lasted only for a moment, as in a rolling deploy, is left out.
func (g *Group) HeadCountBefore(t snapshot.Time) (count int, shrank snapshot.Time) {
	generations := g.Timeline.Generations
	for i, generation := range generations {
		size := len(generation.Members)
		fewer := slices.IndexFunc(generations[i:], func(later Generation) bool { return len(later.Members) < size })
		if fewer < 0 || size < count {
			continue
		}
		ended := generations[i+fewer].At
		if ended.Sub(generation.At) > SlowBatch && (Period{t.Add(-trendSpan), t.Add(g.LateAfter() + defaultSession)}).Holds(ended) {
			count, shrank = size, ended
		}
	}
	return count, shrank
}

// EmptySpells gives the time for which the group has now had no members, and the longest such time that ended since a moment.
func (g *Group) EmptySpells(since snapshot.Time) (present, longestPast time.Duration) {
	generations := g.Timeline.Generations
	for i, generation := range generations {
		switch {
		case len(generation.Members) > 0:
		case i == len(generations)-1:
			present = g.Ago(generation.At)
		case generation.At >= since:
			longestPast = max(longestPast, generations[i+1].Began.Sub(generation.At))
		}
	}
	return present, longestPast
}
