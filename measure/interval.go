package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// SlowestCommit is the longest commit interval that consumers are given in
	// practice. A longer gap was idleness or a fault.
	SlowestCommit = 5 * time.Minute
	// SlowBatch is the longest that a healthy consumer is taken to go between
	// commits without having shown it: Streams' 30 s, and a margin.
	SlowBatch = 36 * time.Second
	// LongestUnseenInterval is the longest that a healthy consumer may go without a commit, if its interval was not measured.
	LongestUnseenInterval = SlowestCommit + SlowBatch
	// samplingDelay is how late a commit that came on time may be seen.
	samplingDelay = 2 * time.Second
	// sameCommit joins the records of one commit request, or of one round of them.
	sameCommit = 50 * time.Millisecond
	// gapsPerOutlier is how many gaps it takes before the longest is set aside as an accident.
	gapsPerOutlier = 20
	// idleGap is the gap from which it is worth asking whether records waited.
	idleGap = 10 * time.Second
	// streamsInterval is Kafka Streams' default commit.interval.ms, and
	// defaultInterval the auto-commit interval of most other clients.
	streamsInterval = 30 * time.Second
	defaultInterval = 5 * time.Second
	// connectInterval is Kafka Connect's default offset.flush.interval.ms.
	connectInterval = time.Minute
)

// Basis is where a commit interval is known from.
type Basis int

// The bases of a commit interval.
const (
	// Presumed is the client's default; nothing was measured.
	Presumed Basis = iota
	// Configured is the auto-commit interval in the given files.
	Configured
	// OneCommit is the time over which the records of a single commit had arrived.
	OneCommit
	// Peers is the interval of the group's other members.
	Peers
	// Predecessors is that of the members that held the same partitions before, or of those in the baseline.
	Predecessors
	// Own was measured between the commits of the same member or partition.
	Own
)

// CommitInterval is the time between commits while records wait.
type CommitInterval struct {
	Usual, Longest time.Duration
	Basis          Basis
	// Stalls counts the past gaps that were left out, because they were stalls.
	Stalls int
}

// Known reports whether there is more to it than a presumption.
func (c CommitInterval) Known() bool { return c.Basis != Presumed }

// Allowance is the longest wait that the interval explains, with room for
// jitter and for the time between samples.
func (c CommitInterval) Allowance() time.Duration { return withJitter(c.Longest) + samplingDelay }

// WellPast is the wait that the interval cannot explain. An interval that was
// not measured on the same consumer may be wrong by a slow batch.
func (c CommitInterval) WellPast() time.Duration {
	if c.Basis != Own {
		return max(c.overdue(), SlowBatch)
	}
	return c.overdue()
}

// overdue is the wait in which a commit has been missed, even if a timer had to run out first.
// One long gap among short ones does not stretch that far beyond the slowest commit interval.
func (c CommitInterval) overdue() time.Duration {
	return min(OverdueFactor*c.Longest, max(OverdueFactor*c.Usual, withJitter(max(c.Longest, SlowestCommit)))) + defaultInterval
}

func intervalOf(gaps []time.Duration, basis Basis) CommitInterval {
	if len(gaps) == 0 {
		return CommitInterval{}
	}
	slices.Sort(gaps)
	longest := len(gaps) - 1
	standsOut := longest > 1 && gaps[longest] > max(oldBacklog, stallFactor*gaps[longest-1])
	if len(gaps) >= gapsPerOutlier || standsOut {
		longest--
	}
	return CommitInterval{Usual: min(gaps[len(gaps)/2], SlowestCommit), Longest: min(gaps[longest], SlowestCommit), Basis: basis}
}

func (g *Group) measureIntervals() {
	assignments := g.Assignments()
	var usual []time.Duration
	var longest time.Duration
	for _, a := range assignments {
		if g.measureInterval(a); a.CommitInterval.Known() {
			usual, longest = append(usual, a.CommitInterval.Usual), max(longest, a.CommitInterval.Longest)
		}
	}
	if g.CommitInterval = g.unmeasuredInterval(); len(usual) > 0 {
		g.CommitInterval = CommitInterval{Usual: intervalOf(usual, Peers).Usual, Longest: longest, Basis: Peers}
	}
	for _, a := range assignments {
		switch {
		case a.CommitInterval.Basis > OneCommit, a.CommitInterval.Known() && len(usual) == 1:
		case g.Overloaded(a): // its batches may be much longer than those of its peers
			a.CommitInterval = cmp.Or(a.CommitInterval, g.unmeasuredInterval())
		default:
			a.CommitInterval = g.CommitInterval
		}
	}
	for _, m := range g.Members {
		if len(m.Backlogged()) > 0 {
			m.Batches = g.batchesOf(m.ID, len(g.Timeline.Generations))
		}
		// One that goes on repeating its commit still polls, so it is not deep in a batch.
		if m.Committed.Sub(m.Moved) <= m.CommitInterval.Allowance() {
			m.CommitInterval.Longest = max(m.CommitInterval.Longest, min(m.Batches.Next, SlowestCommit))
		}
	}
}

func (g *Group) unmeasuredInterval() CommitInterval {
	if g.Config != nil && g.Config.Settings[snapshot.KeyAutoCommit].Value != "false" {
		if interval, ok := g.Config.Settings[snapshot.KeyCommitInterval].Duration(); ok && interval > 0 {
			return CommitInterval{Usual: interval, Longest: interval, Basis: Configured}
		}
	}
	switch earlier := g.Earlier.CommitInterval; {
	case earlier > 0:
		return CommitInterval{Usual: earlier, Longest: earlier, Basis: Predecessors}
	case g.LiveClient.Framework == clients.Streams, g.Kind == Streams:
		return CommitInterval{Usual: streamsInterval, Longest: streamsInterval}
	case g.LiveClient.Framework == clients.Connect:
		return CommitInterval{Usual: connectInterval, Longest: connectInterval}
	}
	return CommitInterval{Usual: defaultInterval, Longest: defaultInterval}
}

func (g *Group) measureInterval(a *Assignment) {
	var own []snapshot.Time
	for _, p := range a.Partitions {
		a.Moved = max(a.Moved, p.Moved())
		own = append(own, timesOf(p.Commits.From(p.HeldSince+1))...)
	}
	if own = instants(own); len(own) > 0 {
		a.Committed = own[len(own)-1]
	}
	if a.CommitInterval = g.intervalBetween(own, a.Partitions); a.CommitInterval.Basis == Own {
		return
	}
	var earlier []Period
	for _, p := range a.Partitions {
		earlier = append(earlier, g.gaps(timesOf(p.Commits.Until(p.HeldSince)), []*Partition{p})...)
	}
	if before := g.intervalOver(earlier, a.Partitions, Predecessors); before.Known() {
		before.Longest = max(before.Longest, a.CommitInterval.Longest)
		a.CommitInterval = before
	}
}

// MoveInterval is the time between the moves of one partition, which can be much longer than
// between its owner's commits: a sink may commit each partition when its file is full.
func (g *Group) MoveInterval(p *Partition) CommitInterval {
	owners := g.AssignmentOf(p).CommitInterval
	own := g.intervalBetween(timesOf(p.timedMoves()), []*Partition{p})
	if !own.Known() {
		// An owner that commits by size has yet to reach a partition with less than its commits cover.
		if own.Usual, own.Basis = owners.Usual, min(owners.Basis, Peers); p.Backlog <= withJitter(largestMove(g.AssignmentOf(p))) {
			own.Basis = Presumed
		}
	}
	own.Longest = max(own.Longest, owners.Longest)
	return own
}

func largestMove(a *Assignment) (records int64) {
	for _, p := range a.Partitions {
		for i := 1; i < len(p.Moves); i++ {
			records = max(records, p.Moves[i].Offset-p.Moves[i-1].Offset)
		}
	}
	return records
}

// intervalBetween measures the gaps between commits on some partitions. The wait for the first
// commit counts too while there are few gaps: it is all that a slow committer has shown so far.
func (g *Group) intervalBetween(commits []snapshot.Time, partitions []*Partition) CommitInterval {
	if len(commits) == 0 {
		return CommitInterval{}
	}
	gaps := g.gaps(commits, partitions)
	interval, start := g.intervalOver(gaps, partitions, Own), max(partitions[0].HeldSince, g.CommitsFrom())
	first, _ := slices.BinarySearch(commits, start+1)
	// The wait after a rebalance is long for reasons of its own.
	joined := start > g.CommitsFrom()
	if first == len(commits) || len(commits) >= gapsPerOutlier || (joined && len(gaps) > 1) {
		return interval
	}
	waits, whole := lengthsOf(g.gaps([]snapshot.Time{start, commits[first]}, partitions)), joined || g.History.Complete
	for _, p := range partitions {
		// Only the end of that wait was seen. It took about as long as the records that the commit covers took to arrive.
		if !joined && !interval.Known() && p.LagKnown() && p.ProduceRate > 0 && p.Moves[0].At <= start {
			if took := p.timeToArrive(start, commits[first]); took <= SlowestCommit {
				waits, whole = append(waits, took), true
			}
		}
	}
	if len(waits) == 0 || (!interval.Known() && !whole) {
		return interval
	}
	wait := min(slices.Max(waits), SlowestCommit)
	if !interval.Known() {
		return CommitInterval{Usual: wait, Longest: wait, Basis: OneCommit}
	}
	// A wait that would have been a stall began before the consumer did.
	if wait <= max(shortestStall, interval.overdue()) || len(gaps) == 1 {
		interval.Longest = max(interval.Longest, wait)
	}
	return interval
}

// timeToArrive is how long the records that were committed between two times took to arrive. At the present
// traffic that comes out too long in a lull, and by their timestamps too long in a replay.
func (p *Partition) timeToArrive(from, until snapshot.Time) time.Duration {
	took := Seconds(float64(p.CommittedAt(until)-p.CommittedAt(from)-MarkerLag) / p.ProduceRate)
	arrived, dated := p.ArrivedAt(p.CommittedAt(from))
	if !dated {
		return took
	}
	if next := p.CommittedAt(until); next < p.End {
		left, _ := p.ArrivedAt(next)
		until = min(until, left)
	}
	return min(took, until.Sub(arrived))
}

// MovedAfterLull reports whether the first commit that was seen on a partition covered the first records after a lull.
// The commit before it can have come at any time in that lull, so its records do not show the commit interval.
func (p *Partition) MovedAfterLull() bool {
	return p.LagKnown() && p.Moved() != 0 && slices.ContainsFunc(p.Log.TimeIndex, func(entry snapshot.TimeIndexEntry) bool {
		return entry.Offset == p.Moves[0].Offset && entry.Stamp.Sub(entry.Asked) > SlowBatch
	})
}

func timesOf(points snapshot.Series) []snapshot.Time {
	times := make([]snapshot.Time, len(points))
	for i, point := range points {
		times[i] = point.At
	}
	return times
}

// timedMoves lists the moves whose time is that of a commit, and not merely of a first sample.
func (p *Partition) timedMoves() snapshot.Series {
	if len(p.Commits) == 0 {
		return nil
	}
	return p.Moves.From(p.Commits[0].At)
}

// instants sorts times and keeps the last of each cluster.
func instants(times []snapshot.Time) []snapshot.Time {
	slices.Sort(times)
	kept := times[:0]
	for i, t := range times {
		if i == len(times)-1 || times[i+1].Sub(t) > sameCommit {
			kept = append(kept, t)
		}
	}
	return kept
}

// gaps measures the time between commits, leaving out those that a rebalance
// came between and the part of a gap in which nothing was there to read.
func (g *Group) gaps(commits []snapshot.Time, partitions []*Partition) []Period {
	var gaps []Period
	for i := 1; i < len(commits); i++ {
		from, to := commits[i-1], commits[i]
		long, end := to.Sub(from) > idleGap, to
		if long {
			end = to.Add(noticeDelay) // a stalled member may commit once more as it is shut down
		}
		// Before the commits are known, one partition's last commit may have been followed by others of its owner.
		mayHideCommits := from < g.CommitsFrom() && len(partitions) > 1 && !g.History.Complete
		if mayHideCommits || g.Timeline.rebalancedBetween(from, end) {
			continue
		}
		if long {
			from = firstWork(partitions, from, to)
		}
		if from < to {
			gaps = append(gaps, Period{from, to})
		}
	}
	return gaps
}

// firstWork is the earliest time in a gap at which a record can have been
// waiting. A gap that ends with no move at all is a timer's, and counts whole.
func firstWork(partitions []*Partition, from, to snapshot.Time) snapshot.Time {
	first, moved := to, false
	for _, p := range partitions {
		committed := p.CommittedAt(from)
		if p.Log == nil || committed == p.CommittedAt(to) {
			continue
		}
		first, moved = min(first, p.earliestArrival(committed)), true
	}
	if !moved {
		return from
	}
	return max(from, first)
}
