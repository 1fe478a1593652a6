package measure

import (
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// loopRewinds is how many returns to the same records make a loop. One less is enough
	// where the consumer neither restarted nor caught up in between.
	loopRewinds = 3
	// readerCommits is how many commits without members show a reader that calls assign(), and not a reset.
	readerCommits = 3
)

// JumpKind is how a commit came to jump.
type JumpKind int

// The kinds of jump.
const (
	// Seek is a commit that a running consumer made.
	Seek JumpKind = iota
	// Reset is a commit that was made while the group had no members.
	Reset
	// Deletion is the first commit after the one before it expired or was deleted.
	Deletion
)

// Jump is a change of a partition's commit that reading records does not account for.
type Jump struct {
	Kind JumpKind
	// At is when the commit changed, or was deleted.
	At       snapshot.Time
	From, To int64
	// brief marks a Seek to where the commit had been a moment before, and
	// rebalanced one that followed a rebalance.
	brief, rebalanced bool
}

// jumpsOf lists a partition's jumps, oldest first. A consumer that seeks forward leaves the
// commits of one that reads fast, so there is no forward Seek.
func (g *Group) jumpsOf(p *Partition) (jumps []Jump) {
	if len(p.Moves) == 0 {
		return nil
	}
	// A removal ends the known commits, so only the last one has a commit after it.
	if removed := g.removalsOf(p).Until(p.Moves[0].At).Last(); removed.Offset != snapshot.NoOffset {
		jumps = append(jumps, Jump{Kind: Deletion, At: removed.At, From: removed.Offset, To: p.Moves[0].Offset})
	}
	for i := 1; i < len(p.Moves); i++ {
		before, move := p.Moves[i-1], p.Moves[i]
		if until, stopped := g.stoppedAt(move.At); stopped {
			// Of several resets only the outcome counts. Commits that keep advancing are a reader's.
			moves, advances := p.Moves[i-1:].Until(max(until, move.At)), 0
			for j := 1; j < len(moves); j++ {
				if moves[j].Offset > moves[j-1].Offset {
					advances++
				}
			}
			if i += len(moves) - 2; advances <= 1 {
				jumps = append(jumps, Jump{Kind: Reset, At: moves.Last().At, From: before.Offset, To: moves.Last().Offset})
			}
		} else if move.Offset < before.Offset {
			moment := before.At.Add(-g.CommitInterval.WellPast())
			jumps = append(jumps, Jump{
				At: move.At, From: before.Offset, To: move.Offset,
				brief: move.Offset >= p.CommittedAt(moment), rebalanced: g.Timeline.rebalancedBetween(moment, move.At),
			})
		}
	}
	return jumps
}

func (g *Group) findRemoval() {
	partitions := finder{sorted: g.Partitions}
	for _, removed := range g.History.Removed {
		if partitions.find(removed.Topic, removed.Partition) != nil {
			g.removed = max(g.removed, removed.Offsets.Last().At)
		}
	}
}

// removalsOf gives the times at which a partition's commit was removed, with the offset that it had.
func (g *Group) removalsOf(p *Partition) snapshot.Series {
	if len(g.History.Removed)+len(g.Live.Removed) == 0 {
		return nil
	}
	find := func(list []snapshot.Commits) snapshot.Series {
		if i, found := slices.BinarySearchFunc(list, snapshot.Commits{Topic: p.Topic.Name, Partition: p.ID}, snapshot.Commits.Compare); found {
			return list[i].Offsets
		}
		return nil
	}
	if recorded := find(g.History.Removed); len(recorded) > 0 {
		return recorded
	}
	return moved(find(g.Live.Removed), g.Clock.Offset)
}

// RewindAhead gives the rewind that awaits a partition which has had no commit since its last was
// removed, if its consumer begins at the log start.
func (g *Group) RewindAhead(p *Partition) (r Rewinds, found bool) {
	removed := g.removalsOf(p).Last()
	jump := Jump{Kind: Deletion, At: removed.At, From: removed.Offset, To: p.Start}
	return Rewinds{Partition: p, Jumps: []Jump{jump}, Reached: jump.From}, p.Committed == snapshot.NoOffset && jump.From > p.Start && jump.From <= p.End
}

// stoppedAt reports whether a group that has had members had none at a time, and until when.
func (g *Group) stoppedAt(t snapshot.Time) (until snapshot.Time, stopped bool) {
	generations := g.Timeline.Generations
	next := sort.Search(len(generations), func(i int) bool { return generations[i].At >= t })
	if next == 0 || len(generations[next-1].Members) > 0 {
		return 0, false
	}
	// The last member's own commit may have been noticed only after it had left.
	emptied := &generations[next-1]
	if t.Sub(emptied.At) <= 2*g.resolution() || (next == 1 && emptied.Number == 0) {
		return 0, false
	}
	if next == len(generations) {
		return g.Now, true
	}
	return generations[next].Began - 1, t < generations[next].Began
}

// Skip is the latest jump of a partition's commit over offsets that nobody had read.
// It is found only if the commit has not gone back to them since.
func (g *Group) Skip(p *Partition) (skip Jump, found bool) {
	for _, jump := range g.jumpsOf(p) {
		// What retention had deleted was not skipped, nor is a reset to the log start a skip.
		if jump.To >= p.Start {
			jump.From = max(jump.From, p.Start)
		}
		switch {
		case found && jump.To <= max(skip.From, p.Start):
			found = false
		case jump.To-jump.From > MarkerLag && jump.To <= p.End:
			skip, found = jump, true
		}
	}
	return skip, found
}

// Rewinds are the latest jumps of a partition's commit back to the same records, oldest first.
type Rewinds struct {
	Partition *Partition
	Jumps     []Jump
	// Reached is the furthest commit before any of them.
	Reached int64
	// Loop says that they keep coming.
	Loop bool
}

// RewindsOf leaves out a commit that fell with its log, when that was truncated or made again,
// and the short step back that a rebalance can cause.
func (g *Group) RewindsOf(p *Partition) Rewinds {
	r := Rewinds{Partition: p}
	for _, jump := range g.jumpsOf(p) {
		if jump.From-jump.To <= FewRecords || (jump.brief && jump.rebalanced) || p.endedBefore(jump.From, jump.At) {
			continue
		}
		if jump.To >= r.Reached {
			r.Jumps, r.Reached = nil, 0
		}
		r.Jumps, r.Reached = append(r.Jumps, jump), max(r.Reached, jump.From)
	}
	if len(r.Jumps) == 0 {
		return r
	}
	loop := r
	loop.Jumps = slices.DeleteFunc(slices.Clone(r.Jumps), func(j Jump) bool { return !j.repeats(r.Last()) })
	if loop.Loop = g.loops(loop); loop.Loop {
		return loop
	}
	if r.Matter() {
		r.Jumps = slices.DeleteFunc(r.Jumps, func(j Jump) bool { return j.brief })
	}
	return r
}

// repeats reports whether two rewinds went back to about the same place. Commits that
// workers send out of order go back too, but each time to a later one.
func (j Jump) repeats(other Jump) bool {
	return max(j.To, other.To) <= min(j.From+j.To, other.From+other.To)/2
}

// endedBefore reports whether the log is known not to have reached an offset by a time.
func (p *Partition) endedBefore(offset int64, t snapshot.Time) bool {
	written, _ := p.stampBounds(offset - 1)
	return offset > p.End || written.At.Sub(t) > producerSlack || (t >= p.Log.End[0].At && p.EndAt(t.Add(readDelay)) < offset)
}

func (g *Group) loops(r Rewinds) bool {
	n, p := len(r.Jumps), r.Partition
	if n < loopRewinds-1 {
		return false
	}
	before, last := r.Jumps[n-2], r.Jumps[n-1]
	patience := r.Period() + g.CommitInterval.Allowance()
	if p.Committed <= r.Reached {
		patience *= OverdueFactor
	}
	// A service that reads its topic through each time that it starts is in no loop.
	running := before.Kind == Seek && last.Kind == Seek && !g.Timeline.rebalancedBetween(before.At, last.At)
	behind := p.EndAt(before.At) > last.From
	return g.Ago(last.At) <= patience && ((running && behind) || (n >= loopRewinds && (running || behind)))
}

// Period is the mean time between two or more rewinds.
func (r Rewinds) Period() time.Duration {
	return r.Last().At.Sub(r.Jumps[0].At) / time.Duration(len(r.Jumps)-1)
}

// Last is the latest of one or more rewinds.
func (r Rewinds) Last() Jump { return r.Jumps[len(r.Jumps)-1] }

// Matter reports whether they are more than a commit that overtook another.
func (r Rewinds) Matter() bool {
	return r.Loop || slices.ContainsFunc(r.Jumps, func(j Jump) bool { return !j.brief })
}

// Left counts the offsets until the group is back where it was.
func (r Rewinds) Left() int64 { return r.Reached - max(r.Partition.Committed, r.Partition.Start) }

// Replaying reports whether the commit has yet to get back to where it was, after a rewind that is no loop.
func (r Rewinds) Replaying() bool {
	return r.Matter() && !r.Loop && r.Left() > MarkerLag
}

// DisplacedAt is when members joined a group in which a reader that calls assign() was committing on
// a partition. A coordinator refuses such commits while there are members. It is 0 if that was not seen.
func (g *Group) DisplacedAt(p *Partition) snapshot.Time {
	generations, n := g.Timeline.Generations, len(p.Commits)
	if !p.Leftover || n < readerCommits {
		return 0
	}
	first, last := p.Commits[n-readerCommits].At, p.Commits[n-1].At
	next := sort.Search(len(generations), func(i int) bool { return generations[i].At >= first })
	if next == len(generations) {
		return 0
	}
	joined := &generations[next]
	alone := joined.recorded && int(joined.Number) <= len(joined.Members)+1
	if next > 0 {
		alone = len(generations[next-1].Members) == 0
	}
	endedByJoin := joined.At >= last && joined.At.Sub(last) <= last.Sub(first)+SlowBatch
	if !alone || len(joined.Members) == 0 || !endedByJoin {
		return 0
	}
	return joined.At
}
