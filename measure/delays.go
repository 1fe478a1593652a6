package measure

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// nearbyCommits is how many commits on each side of a late one show the commit interval of that time.
const nearbyCommits = 3

// Period is the time from one instant to a later one.
type Period struct{ From, Until snapshot.Time }

// Length is how long the period lasts.
func (p Period) Length() time.Duration { return p.Until.Sub(p.From) }

// Overlaps reports whether two periods share an instant.
func (p Period) Overlaps(other Period) bool { return p.From <= other.Until && other.From <= p.Until }

// Holds reports whether an instant lies in the period.
func (p Period) Holds(t snapshot.Time) bool { return p.From <= t && t <= p.Until }

// Delay is a period in which a partition was behind: from the arrival of the first record that was
// committed late, to the commit that caught up. It lasts until Group.Now if none has.
type Delay struct {
	Period
	Partition *Partition
	// Records counts those that were committed late, Seconds adds up their waits, and Longest is the longest.
	Records int64
	Seconds float64
	Longest time.Duration
	// Pauses are the periods in which the committed offset stood still for longer than the commit interval explains.
	Pauses []Period
	// Proven says that a lookup by time shows a record to have waited. Otherwise that
	// rests on interpolation, and the traffic may have paused together with the commits.
	Proven bool
}

// Harmful reports whether a record waited for as long as it must to count towards a group's [Harm].
func (d *Delay) Harmful() bool { return d.Longest > oldBacklog }

// LateAfter is the wait for a commit that makes a record late, at the group's usual commit interval.
func (g *Group) LateAfter() time.Duration { return lateAfter(g.CommitInterval.Usual) }

func lateAfter(interval time.Duration) time.Duration {
	return CommitInterval{Longest: interval}.overdue()
}

// DelaysOf lists a partition's delays, oldest first. It counts only the records that waited within a period.
func (g *Group) DelaysOf(p *Partition, within Period) []Delay {
	if !p.LagKnown() || len(p.Moves) == 0 {
		return nil
	}
	var delays []Delay
	usual := max(g.CommitInterval.Usual, g.AssignmentOf(p).CommitInterval.Usual)
	// A record does not wait for a group that is yet to be, nor between its first and second reading.
	open, wanted := false, g.born()
	for i, before := range p.Moves {
		// Records that still wait are counted as if they were committed now.
		commit := snapshot.Point{At: g.Now, Offset: p.End}
		if i+1 < len(p.Moves) {
			commit = p.Moves[i+1]
		} else if p.Unread != Records {
			break
		}
		next, limit := max(before.Offset, p.Start), lateAfter(usual)
		lateAt := func(limit time.Duration) bool {
			return commit.At.Sub(wanted) > limit && p.EndAt(commit.At.Add(-limit)) > next+MarkerLag
		}
		if commit.Offset < before.Offset {
			wanted = commit.At
		}
		if before.At > within.Until && !open {
			break
		}
		if commit.At < within.From || commit.Offset <= next {
			continue
		}
		if !open && lateAt(limit) {
			limit = lateAfter(max(usual, p.intervalAround(i)))
		}
		if !open && (!lateAt(limit) || commit.At.Add(-limit) < p.KnownFrom()) {
			continue
		}
		arrived, _ := p.ArrivedAt(next)
		if arrived = max(arrived, wanted); !open {
			delays = append(delays, Delay{Period: Period{From: max(arrived, g.CommitsFrom())}, Partition: p})
		}
		d := &delays[len(delays)-1]
		d.Until, d.Proven = commit.At, d.Proven || p.provenEndAt(commit.At.Add(-limit/2)) > next+MarkerLag
		// A wait that has not ended counts up to the end of the period, so that it is the same whenever it is asked for.
		waitEnded := commit.At
		if i+1 == len(p.Moves) {
			waitEnded = min(waitEnded, within.Until)
		}
		if last := min(commit.Offset, p.EndAt(min(within.Until, waitEnded.Add(-limit)))) - 1; last >= next && lateAt(limit) {
			newest, _ := p.ArrivedAt(last)
			d.Records, d.Longest = d.Records+last+1-next, max(d.Longest, waitEnded.Sub(arrived))
			d.Seconds += float64(last+1-next) * waitEnded.Sub((arrived+max(arrived, newest))/2).Seconds()
		}
		if pause := (Period{max(before.At, arrived), commit.At}); pause.Length() > limit {
			d.Pauses = append(d.Pauses, pause)
		}
		// It has caught up when a commit leaves nothing that is older than an ordinary commit would.
		open = p.EndAt(commit.At.Add(-usual-commitJitter)) > commit.Offset+MarkerLag
	}
	return delays
}

// born is when the group's first members joined, or 0 if that was before anything known.
func (g *Group) born() snapshot.Time {
	if generations := g.Timeline.Generations; len(generations) > 0 && len(generations[0].Joined) > 0 {
		return generations[0].At
	}
	return 0
}

// ActiveFrom is the time since which the group has existed and its commits are known.
func (g *Group) ActiveFrom() snapshot.Time {
	from := g.Now
	if len(g.Timeline.Generations) > 0 {
		from = min(from, g.Timeline.Generations[0].At)
	}
	for _, p := range g.Partitions {
		if len(p.Commits) == 0 && p.Committed != snapshot.NoOffset {
			return g.CommitsFrom()
		} else if len(p.Commits) > 0 {
			from = min(from, p.Commits[0].At)
		}
	}
	return max(from, g.CommitsFrom())
}

// intervalAround is the usual time between the moves near one, in which records waited. The
// consumers of that time may have committed less often than today's do.
func (p *Partition) intervalAround(move int) time.Duration {
	var gaps []time.Duration
	for i := max(0, move-nearbyCommits); i <= move+nearbyCommits && i+1 < len(p.Moves); i++ {
		if arrived, _ := p.ArrivedAt(p.Moves[i].Offset); i != move {
			gaps = append(gaps, p.Moves[i+1].At.Sub(max(p.Moves[i].At, arrived)))
		}
	}
	if len(gaps) < nearbyCommits {
		return 0
	}
	return min(intervalOf(gaps, Own).Usual, connectInterval)
}

// provenEndAt is the least that the log end can have been at a past time.
func (p *Partition) provenEndAt(t snapshot.Time) int64 {
	if t >= p.Log.End[0].At {
		return p.EndAt(t)
	}
	entries := p.Log.TimeIndex
	if i := sort.Search(len(entries), func(i int) bool { return entries[i].Asked > t }); i > 0 {
		return entries[i-1].Offset
	}
	return p.Start
}

// Steps gives n instants at even steps, the last of which ends the period. It gives at least two.
func (p Period) Steps(n int) []snapshot.Time {
	times := make([]snapshot.Time, max(n, 2))
	step := (p.Until - p.From) / snapshot.Time(len(times)-1)
	for i := range times {
		times[i] = p.Until - snapshot.Time(len(times)-1-i)*step
	}
	return times
}

// Union joins the periods that overlap, or lie less than a gap apart.
func Union(periods []Period, gap time.Duration) []Period {
	var joined []Period
	for _, p := range slices.SortedFunc(slices.Values(periods), func(a, b Period) int { return cmp.Compare(a.From, b.From) }) {
		if n := len(joined); n > 0 && p.From.Sub(joined[n-1].Until) <= gap {
			joined[n-1].Until = max(joined[n-1].Until, p.Until)
		} else {
			joined = append(joined, p)
		}
	}
	return joined
}
