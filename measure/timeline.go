package measure

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Timeline is what happened to a group's membership, from history, descriptions and logs
// together. Each list is oldest first. The commits are with their partitions.
type Timeline struct {
	// From starts the span that it covers. Exact says that no rebalance since then is missing.
	From  snapshot.Time
	Exact bool
	// Long says that it reaches back far enough to show a fault that comes and goes.
	Long bool

	// Generations are the memberships that the cluster showed. The first may be older than From.
	Generations []Generation
	Rebalances  []Rebalance
	Joins       []Join
	// Departures may be older than From where a log states them.
	Departures []*Departure
}

// Rebalance is the end of one or more generations.
type Rebalance struct {
	At snapshot.Time
	// Number is the generation that began, or 0. Steps is how many it stands for.
	Number int32
	Steps  int
	// Changes is at least Steps. A rebalance that lasts long enough for a member
	// to leave and for another to join does the work of two.
	Changes int
	// Unprompted says that no member's coming or going accounts for it.
	Unprompted bool
	// Trigger is the logged event that set it off, or nil.
	Trigger *LogEvent
	// Logged is the line that shows it, if only a log does.
	Logged *LogEvent
}

// Join is a member's arrival.
type Join struct {
	At         snapshot.Time
	Generation int32
	Member     *snapshot.Member
	// Logged is the line that shows it, if only a log does.
	Logged *LogEvent
}

// followUps is how many further rounds a cooperative change can take.
const followUps = 2

func (g *Group) buildTimeline() {
	t := &g.Timeline
	unchanged := 0
	for _, generation := range t.Generations {
		if generation.At < t.From {
			continue
		}
		for _, m := range generation.Joined {
			t.Joins = append(t.Joins, Join{At: generation.At, Generation: generation.Number, Member: m})
		}
		if generation.Steps == 0 {
			continue
		}
		changes := min(1, len(generation.Joined)) + min(1, len(generation.Left))
		if unchanged++; changes > 0 {
			unchanged = 0
		}
		t.Rebalances = append(t.Rebalances, Rebalance{
			At: generation.At, Number: generation.Number, Steps: generation.Steps,
			Changes: max(generation.Steps, changes), Unprompted: unchanged > followUps && g.Kind != Connect,
		})
	}
	g.findDepartures()
	g.addLogs()
	slices.SortStableFunc(t.Departures, func(a, b *Departure) int { return cmp.Compare(a.At, b.At) })
}

// CountSince is the number of generations at or after a time.
func (t *Timeline) CountSince(from snapshot.Time) (count int) {
	for _, r := range t.Since(from) {
		count += r.Steps
	}
	return count
}

// Count is the number of generations since From. It is a lower bound unless Exact.
func (t *Timeline) Count() int { return t.CountSince(t.From) }

// Since lists the rebalances at or after a time.
func (t *Timeline) Since(from snapshot.Time) []Rebalance {
	return t.Rebalances[sort.Search(len(t.Rebalances), func(i int) bool { return t.Rebalances[i].At >= from }):]
}

// LastRebalance is when the latest rebalance that the cluster showed ended, or 0.
func (t *Timeline) LastRebalance() snapshot.Time {
	for i, generation := range slices.Backward(t.Generations) {
		if generation.Steps > 0 || (i == 0 && generation.recorded) {
			return generation.At
		}
	}
	return 0
}

func (t *Timeline) lastGeneration() *Generation {
	if len(t.Generations) == 0 {
		return nil
	}
	return &t.Generations[len(t.Generations)-1]
}

// LastOccupied is the latest generation that had members, or nil.
func (t *Timeline) LastOccupied() *Generation {
	for i, generation := range slices.Backward(t.Generations) {
		if len(generation.Members) > 0 {
			return &t.Generations[i]
		}
	}
	return nil
}

// EverAssigned reports whether a member held a partition of the topic in any known generation.
func (t *Timeline) EverAssigned(topic string) bool {
	return slices.ContainsFunc(t.Generations, func(generation Generation) bool {
		return slices.ContainsFunc(generation.Members, func(m snapshot.Member) bool {
			return slices.ContainsFunc(m.Assigned, func(t snapshot.TopicPartitions) bool { return t.Topic == topic })
		})
	})
}

func (t *Timeline) rebalancedBetween(from, to snapshot.Time) bool {
	i := sort.Search(len(t.Generations), func(i int) bool { return t.Generations[i].At > from })
	if i == 0 && len(t.Generations) > 0 && t.Generations[0].Steps == 0 {
		i++ // the first description shows no rebalance
	}
	return i < len(t.Generations) && t.Generations[i].Began <= to
}

// joinTimes gives, by member id, the latest time that each member joined.
func (t *Timeline) joinTimes() map[string]snapshot.Time {
	joined := map[string]snapshot.Time{}
	for _, generation := range t.Generations {
		for _, m := range generation.Joined {
			joined[m.ID] = generation.At
		}
	}
	return joined
}

// Earlier is what an earlier run measured of a group. The zero value is none.
type Earlier struct {
	At         snapshot.Time
	Generation int32
	Members    int
	// CommitInterval is the longest among its members, or 0 if none was measured.
	CommitInterval time.Duration
}

// SinceEarlier counts the generations since the earlier run, where the timeline is too short to say
// more. It cannot if either run lacks the number, or if the group has been deleted in between.
func (g *Group) SinceEarlier() (count int, span time.Duration, known bool) {
	count, span = int(g.Generation-g.Earlier.Generation), g.Now.Sub(g.Earlier.At)-g.Clock.Offset
	return count, span, g.Earlier.Generation > 0 && count >= 0 && span > 0 && !g.Timeline.Exact
}
