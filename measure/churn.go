package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// episodeGap is the calm that separates two episodes. A crash loop under
	// Kubernetes' longest back-off, and an eviction loop at the default poll
	// interval, both come round sooner.
	episodeGap = 12 * time.Minute
	// episodeSlack is what a rebalance can add to an event's lateness.
	episodeSlack = 5 * time.Second
	// recentGaps is how many of the latest gaps give an episode its pace.
	recentGaps = 6
	// unseenCycle is the least pace of evictions that have shown none: there has been
	// only one, or their past cannot be read.
	unseenCycle = 30 * time.Second
	// restartPace is the least pace of takeovers. Each needs a restart, and a
	// supervisor waits longer before each one than before the last.
	restartPace = time.Minute
	// deploysInARow is a deploy and its rollback, or a restart that did not help and another.
	deploysInARow = 2
)

// Churn is what the timeline shows of members that keep coming and going.
type Churn struct {
	// Rebalances is the latest run of rebalances, and Evictions that of the
	// departures that look like a blocked poll loop.
	Rebalances, Evictions Episode
	// Restarts is the longest chain of departures among Rebalances in which each
	// member had joined after the one before it left. A deploy adds one link, however
	// many members it replaces, and a crash loop one with each crash.
	Restarts []*Departure
	// Repeats counts what deploys do not explain: further links of that chain, and
	// rebalances that no member's coming or going set off.
	Repeats int
	// Redeployed says that every member was restarted after the last eviction.
	Redeployed bool
	// Job is set if the group runs on a schedule.
	Job *Job
}

// Episode is a run of events with no long calm between them.
type Episode struct {
	Count       int
	First, Last snapshot.Time
	// Pace is the longest gap that is usual for it of late.
	Pace time.Duration
	// EndsIn is the calm that it still takes to call it over; 0 if it is.
	EndsIn time.Duration
}

// Ongoing reports whether the next event is not yet overdue.
func (e Episode) Ongoing() bool { return e.EndsIn > 0 }

// Churning reports whether members are coming and going for no deploy's sake.
func (c *Churn) Churning() bool {
	return c.Evictions.Ongoing() || (c.Rebalances.Ongoing() && c.Repeats > 0)
}

// episodeOf finds the latest run among sorted times. Its pace is at least leastPace.
func (g *Group) episodeOf(times []snapshot.Time, leastPace time.Duration) Episode {
	if len(times) == 0 {
		return Episode{}
	}
	last := len(times) - 1
	e := Episode{Count: 1, First: times[last], Last: times[last]}
	gaps := []time.Duration{leastPace}
	for i := last; i > 0 && times[i].Sub(times[i-1]) <= max(episodeGap, OverdueFactor*leastPace); i-- {
		if e.Count <= recentGaps {
			gaps = append(gaps, times[i].Sub(times[i-1]))
		}
		e.Count, e.First = e.Count+1, times[i-1]
	}
	slices.Sort(gaps)
	if len(gaps) > recentGaps {
		gaps = gaps[:recentGaps] // one long gap is the calm between two deploys, not a pace
	}
	e.Pace = max(leastPace, gaps[len(gaps)-1])
	e.EndsIn = max(0, OverdueFactor*e.Pace+episodeSlack-g.Ago(e.Last))
	return e
}

func (g *Group) measureChurn() {
	c, t := &g.Churn, &g.Timeline
	from := t.From
	if evictions := t.DeparturesFor(Reason.Blocked); len(evictions) > 0 {
		if g.measureEvictions(evictions); c.Redeployed {
			from = c.Evictions.Last + 1
		}
	}

	var times []snapshot.Time
	for _, r := range t.Since(from) {
		times = append(times, r.At)
	}
	if c.Rebalances = g.episodeOf(times, 0); len(times) == 0 {
		return
	}
	c.Rebalances.Count = 0
	for _, r := range t.Since(c.Rebalances.First) {
		if c.Rebalances.Count += r.Changes; r.Unprompted {
			c.Repeats++
		}
	}
	for _, d := range t.Departures {
		if d.Unsettled && d.At >= c.Rebalances.First.Add(-episodeGap) {
			c.Rebalances.Count++
		}
	}
	// A log has a departure before the rebalance that it sets off.
	c.Restarts = t.restartsSince(max(from, c.Rebalances.First.Add(-longestSession)))
	c.Repeats += max(0, len(c.Restarts)-g.restartsOnPurpose(c.Restarts))
}

func (g *Group) measureEvictions(evictions []*Departure) {
	c, latest := &g.Churn, evictions[len(evictions)-1]
	times := make([]snapshot.Time, len(evictions))
	for i, d := range evictions {
		times[i] = d.At
	}
	cycle := latest.Quiet
	if !g.Timeline.Long || len(evictions) == 1 {
		cycle = max(cycle, unseenCycle)
	}
	c.Evictions = g.episodeOf(slices.Compact(times), cycle)
	// A member that is away cannot be evicted, so a late return starts the wait anew.
	c.Evictions.EndsIn = max(c.Evictions.EndsIn, c.Evictions.Pace+episodeSlack-g.Ago(max(latest.At, latest.Returned)))
	if c.Redeployed = g.redeployedAfter(latest); c.Redeployed {
		c.Evictions.EndsIn = 0
	}
}

func (t *Timeline) restartsSince(from snapshot.Time) (chain []*Departure) {
	for _, d := range t.Departures {
		if n := len(chain); d.At >= from && d.Reason != Finished && (n == 0 || d.Joined >= chain[n-1].At) {
			chain = append(chain, d)
		}
	}
	return chain
}

// restartsOnPurpose is how many links of a chain people account for. They restart a
// whole group twice in a row, but do not close one member again while the others stay.
func (g *Group) restartsOnPurpose(chain []*Departure) int {
	crashed := slices.ContainsFunc(chain, func(d *Departure) bool { return d.Reason != Clean && d.Reason != Unexplained })
	stayed := len(chain) > 0 && slices.ContainsFunc(g.Members, func(m *Member) bool { return m.Joined < chain[0].At })
	if crashed || stayed {
		return 1
	}
	return deploysInARow
}

// Takeovers gives, by instance id, the latest run of times at which it went
// straight from one member id to another. A static member that was evicted
// comes back under a new member id too, and is left out.
//
// Who took it cannot be told: a coordinator gives the newcomer the client id
// and host of the member that it replaces.
func (g *Group) Takeovers() map[string]Episode {
	times := map[string][]snapshot.Time{}
	for _, d := range g.Timeline.Departures {
		id := d.Member.InstanceID
		if handedOver := id != "" && d.Returned == d.At && d.Successor.InstanceID == id; handedOver && d.Reason != Evicted {
			times[id] = append(times[id], d.At)
		}
	}
	episodes := map[string]Episode{}
	for id, at := range times {
		episodes[id] = g.episodeOf(at, restartPace)
	}
	return episodes
}

// redeployedAfter reports whether the members of today are another deployment
// than the evicted one: they replaced all that it ran with, and either are set
// up differently or came after the old ones were stopped on purpose.
func (g *Group) redeployedAfter(d *Departure) bool {
	joinedBy := func(t snapshot.Time) bool {
		return slices.ContainsFunc(g.Members, func(m *Member) bool { return m.Joined <= t })
	}
	if len(g.Members) == 0 || d.GroupSize == 0 || joinedBy(d.Joined) {
		return false
	}
	stopped := slices.ContainsFunc(g.Timeline.Departures, func(later *Departure) bool {
		return later.At >= d.At && (later.Reason == Clean || later.Reason == Finished)
	})
	// History has no assignor for a KIP-848 epoch.
	sameSettings := (g.Assignor == d.Assignor || d.Assignor == "") && slices.ContainsFunc(g.Members, func(m *Member) bool {
		return m.SessionTimeout == d.Member.SessionTimeout && m.RebalanceTimeout == d.Member.RebalanceTimeout
	})
	return !sameSettings || (stopped && !joinedBy(d.At-1))
}
