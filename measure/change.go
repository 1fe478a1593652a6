package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// usualSpan is how much of the time before a group fell behind gives its usual traffic and speed.
	usualSpan = 10 * time.Minute
	// leastUsualSpan is the least that does: three commits at the default interval.
	leastUsualSpan = 3 * defaultInterval
	// producersStartUp is how long a topic's first traffic may take to reach its usual rate.
	producersStartUp = time.Minute
	// surgeFactor is the rise of traffic that is more than its drift and the error of the lookups by time.
	surgeFactor = 1.25
	// slowdownShare is the share of an earlier speed under which the timing of commits does not explain a later one.
	slowdownShare = 0.9
	// leastSpeedSpan is the shortest time between two commits that gives a member's speed.
	leastSpeedSpan = 15 * time.Second
)

// Change is what became different just before a group fell behind: its traffic, its members, or their speed.
// Its rates are in records a second, on the partitions of the assignments that are behind.
type Change struct {
	// At is when it fell behind. Together says that its members did so at one time.
	At       snapshot.Time
	Together bool
	// Behind are the assignments that have not caught up since, and Members their owners.
	Behind  []*Assignment
	Members []*Member
	// Workers is how many consumers Speed.After stands for. It counts those that are away after an eviction.
	Workers int

	// Traffic is what arrived before At, and what has since.
	Traffic Shift
	// Topics has the traffic of each of their topics, on all of its partitions, with the largest rise first.
	Topics []TopicShift
	// Speed is what was handled before At, and what is now. Speed.Before is 0 if the commits of that time are not known.
	Speed Shift
	// Surged says that the traffic rose, and Slowed that a member handles less than it, or one before it, did.
	// Neither holds for a group that fell behind because it lost members.
	Surged, Slowed bool

	// Deploy is the one with which it fell behind, or nil. Earlier is one shortly before At, after
	// which the group still kept up, and Later one that came when it was behind already.
	Deploy, Earlier, Later *Deploy
}

// Shift is a rate before and after a change.
type Shift struct{ Before, After float64 }

// Factor is how many times the earlier rate the later one is.
func (s Shift) Factor() float64 { return s.After / s.Before }

// TopicShift is the change of one topic's traffic.
type TopicShift struct {
	Topic string
	Shift
}

// Rose reports whether the topic's traffic rose by enough to be called a surge.
func (t TopicShift) Rose() bool { return t.After > surgeFactor*t.Before }

// measureChange leaves Change nil for a group that keeps up, or that is not known ever to have.
func (g *Group) measureChange() {
	ch := &Change{}
	var behind partitionSet
	for _, a := range g.Assignments() {
		if g.worksAndIsBehind(a) {
			ch.Behind, behind = append(ch.Behind, a), append(behind, withLag(a.Partitions)...)
		}
	}
	if len(behind) == 0 {
		return
	}
	ch.Members = slices.DeleteFunc(slices.Clone(g.Members), func(m *Member) bool { return !slices.Contains(ch.Behind, &m.Assignment) })
	onset, seen := g.onsetByCommits(ch.Behind)
	speeds := g.speedsSince(ch.Behind, onset.Until)
	for _, speed := range speeds {
		ch.Speed.After, ch.Workers = ch.Speed.After+speed, ch.Workers+1
	}
	if batches, overrun := g.Overrun(); overrun {
		ch.Workers = max(len(g.Members), 1)
		if evicted := g.Timeline.DeparturesFor(Reason.Blocked); len(evicted) > 0 {
			ch.Workers = max(ch.Workers, evicted[len(evicted)-1].GroupSize)
		}
		ch.Speed.After = batches.Consume * float64(ch.Workers)
	}
	if ch.Speed.After == 0 {
		return
	}
	if !seen {
		at, found := g.onsetByTraffic(behind, ch.Speed.After)
		if !found {
			return
		}
		onset = Period{at, at}
	}
	ch.At, ch.Together = onset.From, onset.Length() <= g.onsetError(onset.From)
	if seen {
		g.placeDeploys(ch, behind)
		ch.Speed.Before = g.speedBefore(behind, ch.At)
	}
	if ch.Traffic = g.trafficAround(behind, ch.At); ch.Traffic.Before == 0 {
		return
	}
	for _, topic := range ByTopic(withLag(g.Whole.Partitions)) {
		ch.Topics = append(ch.Topics, TopicShift{topic[0].Topic.Name, g.trafficAround(topic, ch.At)})
	}
	slices.SortStableFunc(ch.Topics, func(a, b TopicShift) int { return cmp.Compare(b.After-b.Before, a.After-a.Before) })

	ch.Slowed = ch.Speed.After < slowdownShare*ch.Speed.Before && !g.onlyFewerMembers(ch)
	fitsOldTraffic := ch.Speed.After >= slowdownShare*ch.Traffic.Before
	rose := ch.Traffic.Factor() >= surgeFactor && ch.At.Sub(behind.writtenFrom()) >= producersStartUp
	ch.Surged = rose && ch.Traffic.After > ch.Speed.After && (fitsOldTraffic || ch.Slowed)
	if g.Change = ch; ch.Surged || ch.Slowed {
		g.restateTrends(ch, speeds)
	}
}

// worksAndIsBehind reports whether an assignment's commits advance, and leave a backlog that does not shrink.
func (g *Group) worksAndIsBehind(a *Assignment) bool {
	switch t := a.Trend; {
	case len(a.Partitions) == 0:
		return false
	case g.Whole.Trend.Direction == Growing:
		return true
	case t.Frozen, t.CaughtUp, t.Direction == Shrinking, slices.ContainsFunc(a.Backlogged(), g.leftStanding):
		return false
	default:
		return t.Direction == Growing || Oldest(a.Partitions).Age > max(SlowBatch, g.LateAfter())
	}
}

// leftStanding reports whether a partition has stood still for long, and not for want of a turn. Its lag says nothing of its owner's speed.
func (g *Group) leftStanding(p *Partition) bool {
	return p.SinceProgress.AtLeast > max(SlowBatch, g.AssignmentOf(p).CommitInterval.WellPast()) && !g.AwaitsTurn(p)
}

// speedsSince gives the present speed of each assignment. One whose commits are too few
// to show it gets the mean of the others, since members run the same code.
func (g *Group) speedsSince(behind []*Assignment, onset snapshot.Time) []float64 {
	speeds := make([]float64, len(behind))
	var sum, measured float64
	for i, a := range behind {
		if speeds[i] = g.speedSince(a, onset); speeds[i] > 0 {
			sum, measured = sum+speeds[i], measured+1
		}
	}
	for i := range speeds {
		speeds[i] = cmp.Or(speeds[i], sum/max(1, measured))
	}
	return speeds
}

func (g *Group) speedSince(a *Assignment, onset snapshot.Time) float64 {
	// The first third of the time since the onset is left out, as the onset is an estimate.
	settled := max(onset.Add(g.Ago(max(onset, g.CommitsFrom()))/3), g.trendStart(a))
	for _, from := range []snapshot.Time{settled, max(onset, g.trendStart(a))} {
		// One commit may cover the records of the batch before it, so a part of the time must have several.
		c, times := g.follow(a, from)
		enoughCommits := from != settled || len(times) >= trendCommits || settled == g.trendStart(a)
		if len(times) > 1 && enoughCommits && times[len(times)-1].Sub(times[0]) >= leastSpeedSpan {
			return c.measure(Steady, times[0], times[len(times)-1]).Consume
		}
	}
	if a.Trend.Direction == Growing {
		return a.Trend.Consume
	}
	return 0
}

// speedBefore is the most that the commits show to have been handled up to a time: over
// the usual span, or over its last minute. It is 0 if too few of them are known.
func (g *Group) speedBefore(c partitionSet, until snapshot.Time) float64 {
	known := g.ActiveFrom()
	if until.Sub(known) < leastUsualSpan {
		return 0
	}
	return max(c.sustainedSpeed(Period{max(known, until.Add(-usualSpan)), until}), c.sustainedSpeed(Period{max(known, until.Add(-rateSpan)), until}))
}

// sustainedSpeed is the median speed of the thirds of a period, so that one reset of the offsets does not count as work.
func (c partitionSet) sustainedSpeed(p Period) float64 {
	const thirds = 3
	steps, speeds := p.Steps(thirds+1), make([]float64, thirds)
	for i := range speeds {
		speeds[i] = c.speedIn(Period{steps[i], steps[i+1]})
	}
	slices.Sort(speeds)
	return speeds[thirds/2]
}

// speedIn takes the records of each commit to have been handled evenly since the commit before.
func (c partitionSet) speedIn(period Period) float64 {
	handledAt := func(p *Partition, t snapshot.Time) float64 {
		done := len(p.Moves.Until(t))
		if done == 0 || done == len(p.Moves) {
			return float64(p.CommittedAt(t))
		}
		before, next := p.Moves[done-1], p.Moves[done]
		return float64(before.Offset) + float64(next.Offset-before.Offset)*float64(t-before.At)/float64(next.At-before.At)
	}
	var records float64
	for _, p := range c {
		records += max(0, handledAt(p, period.Until)-handledAt(p, period.From))
	}
	return records / period.Length().Seconds()
}

// trafficAround gives the traffic before a time and since. Before is 0 if too little of it is known.
func (g *Group) trafficAround(c partitionSet, at snapshot.Time) (s Shift) {
	since := max(at, g.Now.Add(-usualSpan))
	s.After = (c.arrivedBy(g.Now) - c.arrivedBy(since)) / max(g.Ago(since), leastRateSpan).Seconds()
	began, records := c.writtenFrom(), 0.0
	if at.Sub(began) < leastUsualSpan {
		return s
	}
	for _, p := range c {
		from := max(began, p.lookupBefore(at.Add(-usualSpan)))
		arrived := max(0, p.arrivedBy(at)-float64(p.EndAt(from)))
		records, s.Before = records+arrived, s.Before+arrived/at.Sub(from).Seconds()
	}
	if records < leastRecords {
		s.Before = 0
	}
	return s
}

// onlyFewerMembers reports whether the group has lost members, and each that is left handles as much as one did before.
func (g *Group) onlyFewerMembers(ch *Change) bool {
	// The others fall behind only some commits after a member has left.
	before := max(g.workersAt(ch.At), g.workersAt(ch.At.Add(-leastOnsetError)))
	if g.workersAt(g.Now+1) >= before {
		return false
	}
	each := g.speedBefore(withLag(g.Whole.Partitions), ch.At) / float64(before)
	return ch.Speed.After/float64(ch.Workers) >= slowdownShare*each
}

// workersAt counts the members that held a partition just before a time.
func (g *Group) workersAt(t snapshot.Time) (workers int) {
	for _, generation := range slices.Backward(g.Timeline.Generations) {
		if generation.At < t {
			for i := range generation.Members {
				workers += min(1, Count(generation.Members[i].Assigned))
			}
			break
		}
	}
	return workers
}

// restateTrends takes the time before the change out of the rates of lag that grows. A trend starts
// early where the lookups by time blur a rise of traffic, and would size the group for too little of it.
func (g *Group) restateTrends(ch *Change, speeds []float64) {
	for i, a := range ch.Behind {
		t := &a.Trend
		spansChange := a.Moved.Add(-t.Span) < ch.At && ch.At < a.Moved
		if t.Direction != Growing || !spansChange || g.Whole.Trend.Direction == Growing {
			continue
		}
		if produce := g.trafficAround(withLag(a.Partitions), ch.At).After; produce > speeds[i] {
			g.Lag.ConsumeRate += speeds[i] - t.Consume
			t.Produce, t.Consume, t.Span = produce, speeds[i], a.Moved.Sub(ch.At)
		}
	}
}
