package measure

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// A group whose members all stop committing looks the same whether they hang or their broker is down.
// This file tells the two apart, by whether other groups committed meanwhile.

const (
	// markStep is the grid of the lookups around a silence, which lets groups that fell silent together share them.
	markStep = 5 * time.Second
	// reconnection is how long after an outage clients can take to be back at work: a default session, their longest back-off and a rebalance.
	reconnection = defaultSession + 10*time.Second + noticeDelay
	// longestFailover is the time in which other brokers take over from one that has failed, and its clients follow.
	longestFailover = 2 * reconnection
	// mostWitnesses is how many groups of a large snapshot are asked. So many do not stop together by chance.
	mostWitnesses = 100
	// missedCommit is by how much a log must outlast its longest known wait to count as silent: a default commit interval, and jitter.
	missedCommit = defaultInterval + time.Second
)

var (
	// rhythmMarks lie before a silence, and show how often a log is written to. Their steps are uneven, so that no commit interval hides between them.
	rhythmMarks = []time.Duration{-30 * time.Second, -20 * time.Second, -15 * time.Second, -5 * time.Second}
	// probeMarks lie within it. The later ones are for groups that commit seldom, whose silence starts well before the outage.
	probeMarks = []time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second, 35 * time.Second, 65 * time.Second}
)

// Outage is a period in which other groups did not commit either.
type Outage struct {
	Period
	// Total says that no group at all committed. Otherwise those of some coordinators did.
	Total bool
	// NewLeader says that the silent logs had a new leader epoch afterwards, so that a broker had stopped or was replaced.
	NewLeader bool
}

// Silences lists the periods, within one, in which none of the group's partitions had a commit for long enough to make a record late.
// Each runs from a commit to the next, or to Now.
func (g *Group) Silences(within Period) []Period {
	limit := g.LateAfter()
	silences := []Period{{g.CommitsFrom(), g.Now}}
	for _, p := range g.Partitions {
		var rest []Period
		keep := func(s Period) {
			if s.Length() > limit && s.Overlaps(within) {
				rest = append(rest, s)
			}
		}
		for _, s := range silences {
			for _, commit := range p.Commits.From(s.From).Until(s.Until) {
				keep(Period{s.From, commit.At})
				s.From = commit.At
			}
			keep(s)
		}
		silences = rest
	}
	return slices.DeleteFunc(silences, func(s Period) bool { return s.From == g.CommitsFrom() })
}

// Waited reports whether records are shown to have waited through the end of a period.
func (past *Past) Waited(period Period) bool {
	return slices.ContainsFunc(past.Whole.Partitions, func(p *Partition) bool { return past.DelayAt(p, period.Until-1) != nil })
}

// MarkTimes gives the times at which lookups in __consumer_offsets would show whether a silence was an outage.
func MarkTimes(silence Period) (times []snapshot.Time) {
	for _, offset := range slices.Concat(rhythmMarks, probeMarks) {
		if t := roundDown(silence.From, markStep).Add(offset); t < silence.Until {
			times = append(times, t)
		}
	}
	return times
}

// A commitSource gives the first commit at or after a time, of one partition of __consumer_offsets or of one group.
type commitSource struct {
	next func(snapshot.Time) (mark snapshot.Mark, known bool)
	// own says that it is known to be the partition that stores the group.
	own bool
}

// commitSources are the partitions of __consumer_offsets if those were looked up, and otherwise the groups of the snapshot.
func (g *Group) commitSources() (sources []commitSource) {
	snap, stored := g.Snapshot, g.Live.OffsetsPartition
	for _, log := range snap.Cluster.CommitLogs {
		next := func(t snapshot.Time) (snapshot.Mark, bool) {
			i := sort.Search(len(log.Marks), func(i int) bool { return log.Marks[i].Asked >= t })
			if i == len(log.Marks) || log.Marks[i].Asked != t {
				return snapshot.Mark{}, false
			}
			return log.Marks[i], true
		}
		sources = append(sources, commitSource{next, stored.Access.OK() && stored.ID == log.Partition})
	}
	if len(sources) > 0 {
		return sources
	}
	for i := 0; i < len(snap.Groups); i += 1 + len(snap.Groups)/mostWitnesses {
		history := &snap.Groups[i].History
		next := func(t snapshot.Time) (snapshot.Mark, bool) {
			mark := snapshot.Mark{Asked: t}
			for _, commits := range history.Commits {
				if later := commits.Offsets.From(t); len(later) > 0 && (mark.Stamp == 0 || later[0].At < mark.Stamp) {
					mark.Stamp = later[0].At
				}
			}
			return mark, history.Access.OK() && t >= history.From
		}
		sources = append(sources, commitSource{next: next})
	}
	return sources
}

// witness is what one source shows around a probe.
type witness struct {
	// last is its latest known commit before the probe, and next the first after it.
	last, next snapshot.Time
	// wait is the longest that it went without a commit before the silence, or Unbounded if it was not in use.
	wait      time.Duration
	newLeader bool
}

func witnessOf(source commitSource, earlier []snapshot.Time, probe snapshot.Time) (w witness, known bool) {
	after, known := source.next(probe)
	if !known || after.Stamp == 0 {
		return w, false
	}
	w.next = after.Stamp
	for i, t := range earlier {
		mark, known := source.next(t)
		before := known && mark.Stamp != 0 && mark.Stamp < probe
		if before {
			w.last, w.newLeader = mark.Stamp, after.Epoch > mark.Epoch
		}
		switch {
		case i >= len(rhythmMarks):
		case before:
			w.wait = max(w.wait, mark.Stamp.Sub(t))
		default:
			w.wait = Unbounded
		}
	}
	return w, true
}

// silenceAmong gives the period around a probe in which none of some sources had a commit, and counts those of them that should have had one.
func silenceAmong(witnesses []witness, probe snapshot.Time) (silence Period, overdue int) {
	for i, w := range witnesses {
		if silence.From = max(silence.From, w.last); i == 0 || w.next < silence.Until {
			silence.Until = w.next
		}
	}
	for _, w := range witnesses {
		if silence.Until.Sub(probe)-missedCommit > w.wait {
			overdue++
		}
	}
	return silence, overdue
}

// OutageIn finds the outage that one of the group's silences lay in. One of the silent sources may be the group
// itself, so it takes a second one, or a new leader on a cluster where nothing else was committed.
func (g *Group) OutageIn(silence Period) (Outage, bool) { return g.findOutage(silence, true) }

// BriefPauses lists the pauses of single partitions that were over as soon as clients can be back from a broker's failure.
// Those that began together are one.
func (past *Past) BriefPauses() []Period {
	ends := map[snapshot.Time]Period{}
	for _, d := range past.Delays {
		for _, pause := range d.Pauses {
			brief := pause.Until < past.Now && pause.Length() <= longestFailover
			if step := roundDown(pause.From, markStep); brief && pause.Until > ends[step].Until {
				ends[step] = pause
			}
		}
	}
	return slices.SortedFunc(maps.Values(ends), func(a, b Period) int { return cmp.Compare(a.From, b.From) })
}

// FailoverIn finds the failure of a broker that a pause of some partitions began with. That broker need not have been the group's
// coordinator: fetches from it hang until they time out, while the group commits its other partitions.
func (g *Group) FailoverIn(pause Period) (Outage, bool) {
	if len(g.Snapshot.Cluster.CommitLogs) == 0 {
		return Outage{}, false // only those show a new leader
	}
	outage, _ := g.findOutage(pause, false)
	beganWithIt, endedInItsWake := outage.From.Sub(pause.From) <= g.LateAfter(), outage.Wake().Holds(pause.Until)
	return outage, outage.NewLeader && beganWithIt && endedInItsWake
}

func (g *Group) findOutage(silence Period, ofCoordinator bool) (outage Outage, found bool) {
	times, sources := MarkTimes(silence), g.commitSources()
	for i := len(rhythmMarks); i < len(times) && !outage.Total; i++ {
		var all, moved []witness
		coordinatorStayed := false
		for _, source := range sources {
			w, known := witnessOf(source, times[:i], times[i])
			if !known {
				continue
			}
			all, coordinatorStayed = append(all, w), coordinatorStayed || (ofCoordinator && source.own && !w.newLeader)
			if w.newLeader {
				moved = append(moved, w)
			}
		}
		if period, overdue := silenceAmong(all, times[i]); overdue > 1 || (overdue == 1 && len(moved) > 0) {
			outage, found = Outage{Period: period, Total: true, NewLeader: len(moved) > 0}, true
		} else if period, overdue := silenceAmong(moved, times[i]); overdue > 1 && !coordinatorStayed && !found {
			outage, found = Outage{Period: period, NewLeader: true}, true
		}
	}
	if found {
		outage.Period = Period{max(outage.From, silence.From), min(outage.Until, silence.Until)}
	}
	return outage, found
}

// Wake is the outage with the time that clients take to be back at work.
func (o Outage) Wake() Period { return Period{o.From, o.Until.Add(reconnection)} }

// silencedBy reports whether a member left in an outage or its wake, and had not gone silent well before it.
// Its silence then says nothing of its poll loop.
func (g *Group) silencedBy(outages []Outage, d *Departure) bool {
	return slices.ContainsFunc(outages, func(o Outage) bool { return o.Wake().Holds(d.At) && o.From.Sub(d.At.Add(-d.Quiet)) <= g.LateAfter() })
}
