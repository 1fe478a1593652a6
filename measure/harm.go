package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// This file answers whether a group is hurt, whatever the cause: its records wait far longer
// than its commits explain, and it is not catching up.

const (
	// backlogSwing is how many times lower than now the traffic may have been while a backlog built up.
	backlogSwing = 2
	// clearLead is the lead over the traffic that counts as catching up, even where too few records came for a trend.
	clearLead = 1.1
)

// Harm is how far an assignment is behind, and whether that is getting better.
type Harm struct {
	// Behind is the age of its backlog, but no more than its size accounts for, since a replay makes timestamps old.
	Behind time.Duration
	// Late has the partitions on which records wait far longer than the commits explain.
	Late []*Partition
	// MayBeLate says that a backlog which was not seen to change is late unless its old timestamps are those of a replay, which a few more commits will show.
	MayBeLate bool
	// CatchingUp says whether it is faster than its traffic. It, KeptUp and FixedDelay are set only if records are late.
	CatchingUp Answer
	// MayCatchUp says that lag falls in a lull, or that the consumer is faster than its usual traffic.
	// Whether it does catch up then depends on the traffic to come.
	MayCatchUp bool
	// Faltering says that it was catching up, but that its latest commit is late or covered far less than those before.
	Faltering bool
	// KeptUp says that it was seen to commit records promptly before.
	KeptUp bool
	// FixedDelay says that each commit on each late partition left records of the same age, as a delay topic's reader does.
	FixedDelay bool
}

// Hurt reports whether records are late, and nothing shows that they are being caught up with.
func (h *Harm) Hurt() bool { return len(h.Late) > 0 && h.CatchingUp != Yes }

// lasts reports whether records are late, and it was seen that they are not being caught up with.
func (h *Harm) lasts() bool { return len(h.Late) > 0 && h.CatchingUp == No }

func (g *Group) harmOf(a *Assignment) (h Harm) {
	waiting := a.Backlogged()
	if len(waiting) == 0 {
		return h
	}
	oldest := Oldest(waiting)
	h.Behind = oldest.Age
	if records, _ := a.Lag(); a.Trend.Produce > 0 {
		h.Behind = min(h.Behind, Seconds(backlogSwing*float64(records)/a.Trend.Produce))
	}
	// A member that has only just gone silent may be in one long batch of a backlog that it was catching up with.
	if a.Trend.Frozen && len(g.Members) > 0 && oldest.SinceProgress.AtLeast < briefSpan {
		h.Behind = min(h.Behind, oldest.SinceProgress.AtLeast)
	}
	for _, p := range waiting {
		isLate := func(waited time.Duration) bool { return waited > oldBacklog && !g.commitsExplain(p, waited) }
		switch waited := g.waited(p, a); {
		case isLate(waited.AtLeast):
			h.Late, h.Behind = append(h.Late, p), max(h.Behind, p.SinceProgress.AtLeast)
			if !p.Dated {
				h.Behind = max(h.Behind, waited.AtLeast)
			}
		case p.Dated && isLate(waited.AtMost):
			h.MayBeLate = (a.Trend.Direction == Steady || a.Trend.Direction == Undecided) && !a.Trend.CaughtUp && !a.Trend.Frozen
		}
	}
	h.MayCatchUp = h.Behind > oldBacklog && g.mayCatchUp(a)
	if len(h.Late) > 0 {
		h.CatchingUp, h.KeptUp = a.Trend.catchingUp(), g.shortestWait(h.Late) <= promptWait(a.CommitInterval)
		// The speed of the others is of no use to a partition that is left out.
		if leftOut := partitionsWith(h.Late, g.missedItsTurns); len(leftOut) > 0 && (h.CatchingUp != No || h.MayCatchUp) {
			h.Late, h.CatchingUp, h.MayCatchUp = leftOut, No, false
		}
		h.Faltering = h.CatchingUp == Yes && g.falters(a)
		// Where records are far apart, a slow rise of their age is lost in the gaps between them. The rates still show it.
		h.FixedDelay = a.Trend.Consume >= tooSlowFor*a.Trend.Produce && g.fixedDelay(h.Late)
	}
	return h
}

func (g *Group) falters(a *Assignment) bool {
	c := withLag(a.Partitions)
	times := c.lastMoves(Period{g.CommitsFrom(), g.Now})
	if len(times) <= prefetched {
		return false
	}
	latest := c.measure(Steady, times[len(times)-2], times[len(times)-1])
	return g.Ago(a.Moved) > withJitter(a.CommitInterval.Usual)+samplingDelay || latest.Consume*speedSpread < a.Trend.Consume
}

// commitsExplain reports whether a wait is no longer than a partition's commits are apart. Rare commits
// explain nothing if the last one left old records: the partition then only gets a rare turn.
func (g *Group) commitsExplain(p *Partition, waited time.Duration) bool {
	leftOld := waited-g.Ago(p.Moved()) > max(oldBacklog, g.AssignmentOf(p).CommitInterval.Allowance())
	return !leftOld && waited <= g.MoveInterval(p).WellPast()
}

// waited bounds the time for which a partition's oldest unread record has waited.
func (g *Group) waited(p *Partition, a *Assignment) Bounds {
	// A consumer passes markers and aborted records at once, so a backlog that it is still working through has others.
	workedOn := p.Unread == MaybeAborted && g.Ago(p.Moved()) <= a.CommitInterval.Allowance()
	if !p.LagKnown() || (p.Unread != Records && !workedOn) {
		return Bounds{}
	}
	// What a commit leaves of a caught-up log is new, whatever its timestamps say.
	if a.Trend.CaughtUp {
		return p.SinceProgress
	}
	return g.recordWait(p, a.CommitInterval)
}

func (t Trend) catchingUp() Answer {
	faster := t.Consume > clearLead*t.Produce
	switch {
	case t.Frozen, t.Direction == Growing:
		return No
	case t.Direction == Shrinking, t.UsualBurst, faster && (t.Produce == 0 || -t.Growth()*t.Span.Seconds() > FewRecords):
		return Yes
	case !faster && t.Direction == Steady && (t.Span >= TrendProof || t.CaughtUp):
		return No
	case !faster && t.Span >= TrendProof && t.Consume >= tooSlowFor*t.Produce: // too close to call, and so level
		return No
	}
	return NotYetKnown
}

// promptWait is the longest that a record waits for its commit under a consumer that keeps up.
func promptWait(interval CommitInterval) time.Duration {
	return max(SlowBatch, lateAfter(interval.Usual))
}

// shortestWait is the least time from a record's arrival to its commit, among the records whose arrival is known
// exactly: from a lookup by time, or from a sample. It is Unbounded if no such record has been committed.
func (g *Group) shortestWait(partitions []*Partition) time.Duration {
	shortest := Unbounded
	for _, p := range partitions {
		note := func(offset int64, arrived snapshot.Time) {
			if commit := firstPast(p.Moves, offset); commit.Offset > offset && arrived >= g.CommitsFrom() {
				shortest = min(shortest, commit.At.Sub(arrived))
			}
		}
		for _, entry := range p.Log.TimeIndex {
			note(entry.Offset, entry.Stamp)
		}
		for _, end := range p.Log.End[1:] {
			note(end.Offset-1, end.At)
		}
	}
	return shortest
}

// fixedDelay compares the age of the oldest record that each commit since the first sample has left.
func (g *Group) fixedDelay(late []*Partition) bool {
	var ages []time.Duration
	var betweenRecords time.Duration
	for _, p := range late {
		commits := p.timedMoves().From(g.Started())
		if len(commits) == 0 {
			return false
		}
		for _, commit := range commits {
			arrived, _ := p.ArrivedAt(commit.Offset)
			ages = append(ages, commit.At.Sub(arrived))
		}
		betweenRecords = max(betweenRecords, p.Age/time.Duration(p.Backlog))
	}
	return slices.Max(ages)-slices.Min(ages) <= samplingDelay+betweenRecords
}

// BehindSince is when the first of some partitions fell behind, of those that have not caught up since.
// It is 0 if the commits that are known show no such time.
func (g *Group) BehindSince(partitions []*Partition) (since snapshot.Time) {
	var starts []snapshot.Time
	for _, p := range partitions {
		if delays := g.DelaysOf(p, Period{g.CommitsFrom(), g.Now}); len(delays) > 0 && delays[len(delays)-1].Until == g.Now {
			starts = append(starts, delays[len(delays)-1].From)
		}
	}
	if len(starts) == 0 || slices.Min(starts) <= g.CommitsFrom() {
		return 0
	}
	return slices.Min(starts)
}
