package measure

import (
	"slices"
	"sort"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Halt is a classic rebalance during which working members could not commit. History has only a rebalance's
// end, so its start is taken to be their last commit.
type Halt struct {
	Period
	// Waiting counts the members that had worked until then, and were still members afterwards.
	Waiting int
	// Holders are those that it can have waited for. Left says that they did not come back in it.
	Holders []*snapshot.Member
	Left    bool
}

// HaltIn finds the rebalance that one of the group's silences began with. There must be a member to wait for: one that had
// stopped before the others, or one that left no later than its session would end. Otherwise all of them may have hung.
func (past *Past) HaltIn(silence Period) (Halt, bool) {
	generations := past.Timeline.Generations
	i := sort.Search(len(generations), func(i int) bool { return generations[i].At > silence.From })
	var halt Halt
	var stayed map[string]*snapshot.Member
	switch {
	case i == 0:
		return halt, false
	case i == len(generations) && past.Halted() && silence.Until == past.Now:
		halt.Period, stayed = silence, byID(generations[i-1].Members)
	case i < len(generations) && generations[i].At <= silence.Until && generations[i].Type == snapshot.TypeClassic:
		halt.Period, stayed = Period{silence.From, generations[i].At}, byID(generations[i].Members)
	default:
		return halt, false
	}
	var stoppedFirst, died []*snapshot.Member
	for j := range generations[i-1].Members {
		m := &generations[i-1].Members[j]
		partitions := past.PartitionsOf(m.Assigned)
		worked := slices.ContainsFunc(partitions, func(p *Partition) bool {
			return silence.From.Sub(p.Commits.Until(silence.From).Last().At) <= past.LateAfter()
		})
		waitedOn := slices.ContainsFunc(partitions, func(p *Partition) bool { return past.DelayAt(p, silence.From.Add(-past.LateAfter())) != nil })
		switch {
		case !worked && waitedOn:
			stoppedFirst = append(stoppedFirst, m)
		case stayed[m.ID] == nil && halt.Length() <= past.LongestDeath(m)+past.CommitInterval.Usual:
			died = append(died, m)
		case stayed[m.ID] != nil && worked:
			halt.Waiting++
		}
	}
	if halt.Holders = stoppedFirst; len(stoppedFirst) == 0 {
		halt.Holders = died
	}
	halt.Left = !slices.ContainsFunc(halt.Holders, func(m *snapshot.Member) bool { return stayed[m.ID] != nil })
	return halt, halt.Waiting > 0 && len(halt.Holders) > 0 && halt.Length() > past.LateAfter()
}
