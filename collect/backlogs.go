package collect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// farRungs are asked only where a commit is older than every entry. The log's
// oldest record, which may lie in remote storage, comes after them.
var farRungs = []time.Duration{3 * time.Hour, 12 * time.Hour, 48 * time.Hour}

const (
	// Each further lookup in one log is a further request to its leader.
	lookupsPerLog = 8

	// An age is good enough when known to this share of itself, or to minTolerance.
	toleranceShare = 20
	minTolerance   = time.Second

	// Steady traffic is dated in one round, and a burst days ago in about six.
	firstRounds = 8
	laterRounds = 2
	// An age within the short ladder is left to interpolation, unless it may be
	// this share of the topic's retention.
	retentionShare = 4
	// The search stops after this share of the timeout, 2 s by default.
	searchShare = 5

	// A backlog older than this makes a group's history the first to be read.
	suspectAge = 30 * time.Second
	// A log keeps this many entries before those that tell least are dropped.
	maxEntries = 48
)

// findBacklogs notes in each log where groups have yet to read, and returns the
// groups that look unwell.
func (c *Collector) findBacklogs(groups []*snapshot.Group, logs []*log) (suspects map[string]bool) {
	byTopic := map[string][]*log{}
	for _, l := range logs {
		if byTopic[l.Topic] == nil {
			byTopic[l.Topic] = make([]*log, len(c.snapshot.Topic(l.Topic).Partitions))
		}
		byTopic[l.Topic][l.Partition] = l
	}

	suspects = map[string]bool{}
	long := c.pool.Now().Add(-suspectAge)
	for _, g := range groups {
		state := latestView(g).State
		suspect := state != snapshot.StateStable && state != snapshot.StateEmpty
		var partitions []*log
		for i, commits := range g.Commits {
			if i == 0 || g.Commits[i-1].Topic != commits.Topic {
				partitions = byTopic[commits.Topic]
			}
			if int(commits.Partition) >= len(partitions) || partitions[commits.Partition] == nil {
				continue
			}
			l := partitions[commits.Partition]
			unread := max(commits.Offsets.Last().Offset, l.start)
			if unread >= l.end {
				continue
			}
			// The sampled ends date what arrived since the last sample.
			if l.first || unread < l.earlierEnd {
				l.unread = append(l.unread, unread)
			}
			if entries := l.evidence.TimeIndex; !suspect {
				next := above(entries, unread+1) // one record may be a transaction's marker
				suspect = next < len(entries) && entries[next].Asked <= long.Add(l.skew)
			}
		}
		suspects[g.Name] = suspect
	}
	for _, l := range logs {
		slices.Sort(l.unread)
		l.unread = slices.Compact(l.unread)
	}
	return suspects
}

// dateBacklogs narrows down the age of the oldest unread records, the largest
// backlogs first.
func (c *Collector) dateBacklogs(ctx context.Context, lagging []*log, groups int) {
	rounds := firstRounds
	if c.started {
		rounds = laterRounds
	}
	if groups > manyGroups {
		for _, l := range lagging {
			l.leaveRecent(c.snapshot.Topic(l.Topic).Settings.Retention)
		}
	}
	for began := time.Now(); rounds > 0 && time.Since(began) < c.options.Timeout/searchShare; rounds-- {
		left := lookupsPerRound
		asked := c.lookUpTimes(ctx, lagging, func(l *log) []snapshot.Time {
			times := l.guesses(min(left, lookupsPerLog))
			left -= len(times)
			return times
		})
		if !asked {
			break
		}
	}
	for _, l := range lagging {
		l.thinTimeIndex()
	}
}

// now is when the log was last read, by the clock of its timestamps.
func (l *log) now() snapshot.Time { return l.evidence.Seen.Add(l.skew) }

// leaveRecent gives up the search for backlogs that the ladder shows to be far
// from any harm.
func (l *log) leaveRecent(retention time.Duration) {
	harmless := rungs[shortLadder-1] + time.Minute // the ladder was laid a moment before now
	if retention > 0 {
		harmless = min(harmless, retention/retentionShare)
	}
	entries := l.evidence.TimeIndex
	l.unread = slices.DeleteFunc(l.unread, func(offset int64) bool {
		next := above(entries, offset)
		return next > 0 && l.now().Sub(max(entries[next-1].Asked, entries[next-1].Stamp)) <= harmless
	})
}

// mostLagging gives the logs that have a backlog, the largest first.
func mostLagging(logs []*log) []*log {
	lagging := slices.DeleteFunc(slices.Clone(logs), func(l *log) bool { return len(l.unread) == 0 })
	slices.SortStableFunc(lagging, func(a, b *log) int { return cmp.Compare(b.end-b.unread[0], a.end-a.unread[0]) })
	return lagging
}

// guesses gives the times that would best narrow down the log's backlogs.
func (l *log) guesses(most int) []snapshot.Time {
	var times []snapshot.Time
	for _, offset := range l.unread {
		if len(times) >= most {
			break
		}
		for _, at := range l.guessesFor(offset) {
			if !slices.Contains(times, at) {
				times = append(times, at)
			}
		}
	}
	// These only join a round that is sent anyway.
	if len(times) > 0 && l.first {
		times = append(times, l.riseGuesses()...)
	}
	return times[:min(len(times), most)]
}

func (l *log) guessesFor(offset int64) []snapshot.Time {
	entries, now := l.evidence.TimeIndex, l.now()
	next := above(entries, offset)
	later := snapshot.TimeIndexEntry{Asked: now, Offset: l.end}
	if next < len(entries) {
		later = entries[next]
	}
	if next == 0 {
		return l.farGuesses(later.Asked)
	}

	// The record is no older than the earlier entry's, and older than the later entry.
	earlier := entries[next-1]
	from, to := cmp.Or(earlier.Stamp, earlier.Asked), later.Asked
	tolerance := snapshot.Time(max(minTolerance, now.Sub(to)/toleranceShare).Milliseconds())
	if earlier.Offset == offset && earlier.Stamp != 0 || to-from <= tolerance {
		return nil
	}
	share := float64(offset-earlier.Offset) / float64(later.Offset-earlier.Offset)
	steady := from + snapshot.Time(share*float64(to-from))
	halfway := now - snapshot.Time(math.Sqrt(float64(now-from)*float64(max(now-to, tolerance))))
	burst := from + tolerance
	times := []snapshot.Time{steady - tolerance/2, steady + tolerance/2, halfway, burst}
	return slices.DeleteFunc(times, func(at snapshot.Time) bool { return at <= from || at >= to })
}

// farGuesses gives times before the oldest entry.
func (l *log) farGuesses(oldest snapshot.Time) []snapshot.Time {
	var times []snapshot.Time
	for _, age := range farRungs {
		if at := l.now().Add(-age); at < oldest.Add(-rungs[0]) {
			times = append(times, at)
		}
	}
	if len(times) == 0 && !l.dawned {
		times = append(times, dawn)
	}
	return times
}

// thinTimeIndex keeps the entries around each backlog, and of the others enough for a ladder.
func (l *log) thinTimeIndex() {
	entries := l.evidence.TimeIndex
	if len(entries) <= maxEntries {
		return
	}
	needed := map[int]bool{0: true, len(entries) - 1: true}
	for _, offset := range l.unread {
		next := above(entries, offset)
		needed[next-1], needed[next] = true, true
	}
	var kept []snapshot.TimeIndexEntry
	for i, entry := range entries {
		// Each rung that stays is at most two thirds as old as the one before.
		if needed[i] || 3*(l.now()-entry.Asked) <= 2*(l.now()-kept[len(kept)-1].Asked) {
			kept = append(kept, entry)
		}
	}
	l.evidence.TimeIndex = kept
}
