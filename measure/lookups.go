package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// gapLookups is the share of the lookups that may go to the longest gaps. The rest shows the traffic around them.
	gapLookups = 2.0 / 3
	// approachLookups is the share that goes to the time before each end of the period.
	approachLookups = 1.0 / 16
)

// approach is how long before an end of the period the traffic is looked up, the most telling first.
// The rules compare a moment's traffic with that of the hour before it.
var approach = []time.Duration{10 * time.Minute, time.Minute, time.Hour, 5 * time.Minute, 30 * time.Minute, 2 * time.Minute, 15 * time.Minute}

// PastLookups gives about so many times, on the producers' clock, at which lookups would show a partition's delays within a
// period: around the longest gaps between its commits, and at even steps. They follow from the period and the commits
// and not from the present time, so that each run over the same past gets the same answers.
func (g *Group) PastLookups(p *Partition, within Period, most int) []snapshot.Time {
	var times []snapshot.Time
	for _, before := range approach[:min(len(approach), int(approachLookups*float64(most)))] {
		times = append(times, roundDown(within.From.Add(-before), time.Minute), roundDown(within.Until.Add(-before), time.Minute))
	}
	limit := g.LateAfter().Round(time.Second)
	var gaps []Period
	for i := 1; i < len(p.Moves); i++ {
		if gap := (Period{p.Moves[i-1].At, p.Moves[i].At}); gap.Length() > limit && gap.Overlaps(within) {
			gaps = append(gaps, gap)
		}
	}
	if p.Waits() && p.Dated && p.Age > limit {
		arrived, _ := p.ArrivedAt(p.firstRecord)
		times = append(times, roundDown(arrived, time.Second), roundDown(arrived, time.Second).Add(time.Second))
	}
	slices.SortStableFunc(gaps, func(a, b Period) int { return cmp.Compare(b.Length(), a.Length()) })
	for _, gap := range gaps {
		if around := []snapshot.Time{gap.From, gap.Until.Add(-limit / 2), gap.Until}; float64(len(times)+len(around)) <= gapLookups*float64(most) {
			times = append(times, around...)
		}
	}
	times = append(times, within.Grid(most-len(times))...)
	times = slices.DeleteFunc(times, func(t snapshot.Time) bool { return t > g.Started() })
	if i := slices.IndexFunc(g.Clock.Producers, func(c ProducerClock) bool { return c.Topic == p.Topic.Name }); i >= 0 {
		for j := range times {
			times[j] = times[j].Add(g.Clock.Producers[i].Offset)
		}
	}
	return times
}

// Grid gives about n instants at even steps, from the last before the period to the first after it. The step is a
// power of two seconds, and counts from 1970, so that a period which ends a little later has the same instants.
func (p Period) Grid(n int) (times []snapshot.Time) {
	step := time.Second
	for p.Length()/step >= time.Duration(max(n-1, 2)) {
		step *= 2
	}
	for t := roundDown(p.From, step); t < p.Until.Add(step); t = t.Add(step) {
		times = append(times, t)
	}
	return times
}

func roundDown(t snapshot.Time, step time.Duration) snapshot.Time {
	return t - t%snapshot.Time(step.Milliseconds())
}
