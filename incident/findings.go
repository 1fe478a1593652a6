package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// A past moment is judged with an hour of history, as by check. A group with more than manyCommits
	// in that time gets shortHistory, which still holds a trend and the calm between two episodes.
	usualHistory, shortHistory = time.Hour, 13 * time.Minute
	manyCommits                = 200_000
	// judgedCommits bounds the work of a run: the commits that all of its moments read together.
	// A partition costs as much as partitionCost of them. However large the group, leastMoments are judged.
	judgedCommits, partitionCost = 16_000_000, 60
	leastMoments, mostMoments    = 12, 600
	// evenMoments are spread over the span, for the findings that leave no gap in commits and no rebalance.
	evenMoments = 7
	// sameMoment joins the moments that one event gives on several partitions.
	sameMoment = time.Second
)

// moment is a time at which the rules are asked. Weight is how much trouble it may show, and is 0 for a routine one.
type moment struct {
	at     snapshot.Time
	weight time.Duration
}

// tellFindings judges the moments that matter by the rules of check, and joins their findings into episodes.
func (t teller) tellFindings() {
	history, most := t.budget()
	times, left := t.moments(most)
	if left > 0 {
		t.incident.Notes = append(t.incident.Notes, fmt.Sprintf("The rules were asked at the %d moments that mattered most and not at %s more, so a "+
			"brief finding may be missing; a shorter span would show it.", len(times), words.Number(left)))
	}
	places := make([]int, len(times))
	for i := range places {
		places[i] = i
	}
	found := checks.InParallel(places, func(i int) []episode {
		between := measure.Period{From: t.covered.From, Until: times[i]}
		if i > 0 {
			between.From = times[i-1]
		}
		if i+1 < len(times) {
			between.Until = times[i+1]
		}
		d := t.present
		if times[i] < t.past.Now {
			snap, subject := t.past.SnapshotAt(times[i], history)
			subject.Outages = t.outages
			d = checks.Diagnose(snap, subject, t.options)
			defer d.Release()
		}
		return t.episodesAt(d, between)
	})
	for _, e := range t.joinStalls(t.causesAmong(t.joinEpisodes(slices.Concat(found...)))) {
		t.add(e.Period, e.Entry)
	}
}

// budget gives the history with which each moment is judged, and how many moments that allows.
func (t teller) budget() (history time.Duration, moments int) {
	commitsIn := func(history time.Duration) (commits int) {
		for _, p := range t.past.Partitions {
			commits += partitionCost + len(p.Commits.Until(t.covered.Until).From(t.covered.Until.Add(-history)))
		}
		return commits + partitionCost*len(t.past.Log.Events)
	}
	if history = usualHistory; commitsIn(history) > manyCommits {
		history = shortHistory
	}
	return history, min(max(t.work/max(1, commitsIn(history)), leastMoments), mostMoments)
}

// moments picks up to so many times, oldest first, and counts those that it leaves out. A pause in
// commits is at its worst just before it ends, or just before a rebalance takes the partition away.
func (t teller) moments(most int) (times []snapshot.Time, left int) {
	timeline := &t.past.Timeline
	all := []moment{{t.covered.Until, measure.Unbounded}}
	for _, d := range t.past.Delays {
		for _, pause := range d.Pauses {
			all = append(all, moment{pause.Until - 1, pause.Length()})
			if later := timeline.Since(pause.From.Add(t.past.LateAfter())); len(later) > 0 && later[0].At <= pause.Until {
				all = append(all, moment{later[0].At - 1, later[0].At.Sub(pause.From)})
			}
		}
	}
	for _, period := range t.behind() {
		// A group can also fall behind with no pause at all.
		steps := t.clip(period).Steps(evenMoments)
		all = append(all, moment{steps[evenMoments/2], period.Length() / 2})
		for _, at := range steps[1 : evenMoments-1] {
			all = append(all, moment{at, min(period.Length()/evenMoments, t.past.LateAfter())})
		}
	}
	for _, s := range t.stops {
		all = append(all, moment{s.From, s.Length()})
	}
	for i, r := range timeline.Rebalances {
		all = append(all, moment{r.At, time.Duration(min(i+1, t.present.Thresholds.StormRebalances)) * time.Second})
	}
	for _, d := range timeline.DeparturesFor(measure.Reason.Blocked) {
		all = append(all, moment{d.At, max(d.Quiet, measure.SlowBatch)})
	}
	for _, p := range t.past.Whole.Partitions {
		if skip, found := t.past.Skip(p); found {
			all = append(all, moment{skip.At.Add(t.past.LateAfter()), measure.SlowBatch})
		}
	}
	for _, e := range t.past.Log.Events {
		if e.Dated() && e.Kind != snapshot.LogGeneration && e.Kind != snapshot.LogRebalance {
			all = append(all, moment{e.At, time.Second})
		}
	}
	for _, at := range t.covered.Grid(evenMoments) {
		all = append(all, moment{at: at})
	}

	// Moments on either side of a rebalance are never the same.
	slices.SortFunc(all, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	var distinct []moment
	for _, m := range slices.DeleteFunc(all, func(m moment) bool { return !t.covered.Holds(m.at) }) {
		n := len(distinct)
		if n > 0 && m.at.Sub(distinct[n-1].at) <= sameMoment && m.at < t.covered.Until && len(timeline.Since(m.at+1)) == len(timeline.Since(distinct[n-1].at+1)) {
			distinct[n-1].weight = max(distinct[n-1].weight, m.weight)
		} else if n == 0 || m.at > distinct[n-1].at {
			distinct = append(distinct, m)
		}
	}
	slices.SortStableFunc(distinct, func(a, b moment) int { return cmp.Compare(b.weight, a.weight) })
	for i, m := range distinct {
		if i < most {
			times = append(times, m.at)
		} else if m.weight > 0 {
			left++
		}
	}
	slices.Sort(times)
	return times, left
}
