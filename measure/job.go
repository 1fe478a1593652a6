package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Job is a group that runs on a schedule: its members start, read what has arrived, and leave.
type Job struct {
	// Period is the time from one run to the next, and Next when the next is due.
	Period time.Duration
	Next   snapshot.Time
	// Grace is how long after that it is late.
	Grace time.Duration
	// Doubtful says that it rests on two long runs, which a service that went down twice has too.
	Doubtful bool
}

// Late reports whether the next run is overdue.
func (j *Job) Late(now snapshot.Time) bool { return now > j.Next.Add(j.Grace) }

const (
	// recentRuns is how many of the latest runs must be regular.
	recentRuns = 4
	// The rest are shares of a job's period. No period of a schedule is less than shortestPeriod of another.
	shortestPeriod = 0.75
	// longestRun leaves a pause that a restart would not. A single period shows no
	// regularity, so then the run must be within longestFirstRun.
	longestRun, longestFirstRun = 2.0 / 3, 0.25
	// guessedGrace allows for a period that was measured on few runs, and declaredGrace for a scheduler's delay.
	guessedGrace, declaredGrace = 0.5, 0.1
	// runSpread is the share of its length by which a run of a fixed time differs from the next.
	runSpread = 0.05
)

// run is the time for which a group had members. Its start is 0 if that is before the timeline.
type run struct{ start, end snapshot.Time }

// spanOf is the part of a run that the timeline shows.
func (g *Group) spanOf(r run) Period {
	if r.start == 0 {
		return Period{min(r.end, max(g.Timeline.Generations[0].At, g.Timeline.From)), r.end}
	}
	return Period{r.start, r.end}
}

// findJob recognises a schedule.
func (g *Group) findJob() *Job {
	runs := g.Timeline.runs()
	if runs = runs[max(0, len(runs)-recentRuns):]; len(runs) < 2 {
		return nil
	}
	var periods []time.Duration
	for i, r := range runs[1:] {
		period := r.start.Sub(runs[i].start)
		if runs[i].start == 0 {
			period = r.end.Sub(runs[i].end)
		}
		periods = append(periods, period)
	}
	last, period := runs[len(runs)-1], slices.Max(periods)
	longest, grace := shareOf(period, longestFirstRun), shareOf(period, guessedGrace)
	if len(periods) > 1 {
		longest = shareOf(period, longestRun)
	}
	// A crash loop is regular too, but does not read what has arrived or leave cleanly.
	drained := !slices.ContainsFunc(g.Whole.Partitions, func(p *Partition) bool {
		return p.LagKnown() && p.CommittedAt(last.end)+MarkerLag < p.EndAt(last.start.Add(-grace)) && p.KnownFrom() < last.start
	})
	endedCleanly := func(r run) bool {
		return !slices.ContainsFunc(g.Timeline.Departures, func(d *Departure) bool {
			return d.At > r.start && d.At <= r.end && d.Reason != Clean && d.Reason != Unexplained
		})
	}
	crashed := !endedCleanly(last) || len(slices.DeleteFunc(slices.Clone(runs), endedCleanly)) > 1
	// A service that has gone down twice ran for long before that.
	service := slices.ContainsFunc(runs, func(r run) bool { return g.spanOf(r).Length() > shareOf(period, longestRun) })
	irregular := slices.Min(periods) < shareOf(period, shortestPeriod)
	if irregular || last.end.Sub(last.start) > longest || !drained || crashed || service {
		return nil
	}
	doubtful := len(periods) == 1 && slices.ContainsFunc(runs, func(r run) bool { return g.spanOf(r).Length() > shortestService })
	if doubtful && !g.endedAsJobsDo(g.spanOf(runs[0]), g.spanOf(last)) {
		return nil
	}
	return &Job{Period: period, Next: last.start.Add(period), Grace: grace, Doubtful: doubtful}
}

// endedAsJobsDo reports whether two runs ended after a fixed time, or else when their work was done.
func (g *Group) endedAsJobsDo(first, second Period) bool {
	fixedTime := (first.Length() - second.Length()).Abs() <= shareOf(first.Length(), runSpread)
	// read reports whether what had arrived by one time was committed by another.
	read := func(arrived, committed snapshot.Time) bool {
		return !slices.ContainsFunc(withLag(g.Whole.Partitions), func(p *Partition) bool {
			return p.CommittedAt(committed)+MarkerLag < p.EndAt(arrived)
		})
	}
	margin := promptWait(g.CommitInterval)
	stayedOn := func(r Period) bool {
		early := r.Until.Add(-shortestService)
		return r.From < early && read(early.Add(-margin), early)
	}
	return fixedTime || (read(second.From.Add(-margin), second.Until) && !stayedOn(first) && !stayedOn(second))
}

// declaredJob takes the user's word for a schedule. The last run ended when the group emptied, or else
// before the oldest unread record arrived. The next is late once the group has been idle for a whole period.
func (g *Group) declaredJob(period time.Duration) *Job {
	ended, began := g.Now, snapshot.Time(0)
	if runs := g.Timeline.runs(); len(runs) > 0 {
		ended, began = runs[len(runs)-1].end, runs[len(runs)-1].start
	} else if waiting := g.Whole.Backlogged(); len(waiting) > 0 {
		ended = max(g.Now.Add(-Oldest(waiting).Age), g.Unowned.Committed)
	}
	next := cmp.Or(began, ended).Add(period)
	return &Job{Period: period, Next: next, Grace: ended.Add(period).Sub(next) + shareOf(period, declaredGrace)}
}

// runs lists the times for which the group had members and that have ended.
func (t *Timeline) runs() (runs []run) {
	var start snapshot.Time
	for i, generation := range t.Generations {
		emptyBefore := len(generation.Joined) > 0 // the first generation has joins only if it is the group's first
		if i > 0 {
			emptyBefore = len(t.Generations[i-1].Members) == 0
		}
		switch empty := len(generation.Members) == 0; {
		case !empty && emptyBefore:
			start = generation.At
		case empty && (len(generation.Left) > 0 || i == 0 && generation.recorded):
			runs, start = append(runs, run{start, generation.At}), 0
		}
	}
	return runs
}

// shortestService is longer than a group runs that somebody only tried out.
const shortestService = 2 * time.Minute

// RanWithoutBreak reports whether the group worked, but for restarts, from when its history or its life begins until it stopped.
func (g *Group) RanWithoutBreak() bool {
	var worked []Period
	longestPause := defaultSession
	if g.Kind == SelfManaged {
		longestPause = g.Unowned.CommitInterval.WellPast()
		for _, p := range g.Partitions {
			for _, commit := range p.Commits {
				worked = append(worked, Period{commit.At, commit.At})
			}
		}
	}
	for _, r := range g.Timeline.runs() {
		worked = append(worked, g.spanOf(r))
	}
	worked = Union(worked, longestPause)
	return len(worked) == 1 && worked[0].Length() >= shortestService
}
