package measure

import (
	"cmp"
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Generation is a group's membership after a rebalance: from history, or else from
// comparing descriptions.
type Generation struct {
	// Generation.Number is 0 where descriptions do not give it.
	snapshot.Generation
	// Began is when the rebalance was first seen; history knows only its end.
	Began snapshot.Time
	// Steps is the number of rebalances that it stands for. It is 0 for the generation
	// that was in force when the timeline starts, and for the replacement of a static
	// member, which takes no rebalance.
	Steps int
	// Joined and Left are the members that the generation before did not, or did, have.
	Joined, Left []*snapshot.Member

	// recorded says that it is from history, so that At is when it really began.
	recorded bool
	// heldUntil keeps the result of [Group.heldUntil].
	heldUntil snapshot.Time
}

// member finds one of its members, or gives nil.
func (g *Generation) member(id string) *snapshot.Member {
	if at := slices.IndexFunc(g.Members, func(m snapshot.Member) bool { return m.ID == id }); at >= 0 {
		return &g.Members[at]
	}
	return nil
}

func (g *Group) findGenerations() {
	t, h := &g.Timeline, &g.History
	if t.From = g.Live.Views[0].First; h.Access.OK() {
		// History was asked for by kdoctor's clock, so it is shorter than was wanted if that is ahead.
		t.From, t.Exact = min(t.From, h.From), h.Complete && g.Clock.Offset >= 0
		if g.Snapshot.Since > 0 {
			t.From = max(t.From, g.Now.Add(-g.Snapshot.Since))
		}
		t.Generations = g.recordedGenerations()
	}
	if t.Long = t.Exact || g.Ago(t.From) >= episodeGap; len(t.Generations) == 0 {
		t.Generations = describedGenerations(g.Live.Views)
	}
	for i := range t.Generations {
		switch generation := &t.Generations[i]; {
		case i > 0:
			generation.Joined = missingFrom(t.Generations[i-1].Members, generation.Members)
			generation.Left = missingFrom(generation.Members, t.Generations[i-1].Members)
		case generation.Steps > 0 && generation.recorded && g.bornIn(&generation.Generation):
			generation.Joined = missingFrom(nil, generation.Members)
		}
	}
}

func (g *Group) recordedGenerations() []Generation {
	recorded := g.History.Generations
	generations := make([]Generation, len(recorded))
	for i, r := range recorded {
		generation := Generation{Generation: r, Began: r.At, recorded: true}
		switch {
		case i > 0:
			generation.Steps = stepsBetween(recorded[i-1].Number, r.Number)
		case r.At < g.History.From || r.Number == 0:
		case r.Type == snapshot.TypeClassic && g.bornIn(&r):
			generation.Steps = int(r.Number)
		default:
			generation.Steps = 1
		}
		generations[i] = generation
	}
	return generations
}

// stepsBetween allows for a count that started anew.
func stepsBetween(before, after int32) int {
	if after < before {
		return 1
	}
	return int(after - before)
}

// bornIn reports whether the first known generation was the group's first ever.
// Racing first joins can cost a generation each before any is recorded.
func (g *Group) bornIn(first *snapshot.Generation) bool {
	return g.History.Complete && int(first.Number) <= len(first.Members)+1
}

func describedGenerations(views []snapshot.View) []Generation {
	var generations []Generation
	var began snapshot.Time
	for i := range views {
		view := &views[i]
		if view.State == snapshot.StatePreparing || view.State == snapshot.StateCompleting {
			began = cmp.Or(began, view.First)
			continue
		}
		next := Generation{
			Generation: snapshot.Generation{At: view.First, Number: generationOf(view), Assignor: view.Assignor, Members: view.Members},
			Began:      view.First,
		}
		if began != 0 {
			next.Began, next.Steps, began = began, 1, 0
		}
		if len(generations) > 0 {
			last := &generations[len(generations)-1]
			if view.Epoch != 0 && view.Epoch == last.Number {
				last.Members = view.Members // still reconciling the same epoch
				continue
			}
			if last.Number > 0 && next.Number > last.Number {
				next.Steps = int(next.Number - last.Number)
			} else if reassigned(last.Members, view.Members) {
				next.Steps = 1
			}
		}
		generations = append(generations, next)
	}
	return generations
}

// reassigned reports whether two descriptions prove a rebalance. A new member
// id under the same instance id does not.
func reassigned(before, after []snapshot.Member) bool {
	return len(before) != len(after) || slices.ContainsFunc(after, func(now snapshot.Member) bool {
		return !slices.ContainsFunc(before, func(then snapshot.Member) bool {
			same := now.ID == then.ID || (now.InstanceID != "" && now.InstanceID == then.InstanceID)
			return same && slices.EqualFunc(now.Assigned, then.Assigned, func(a, b snapshot.TopicPartitions) bool {
				return a.Topic == b.Topic && slices.Equal(a.Partitions, b.Partitions)
			})
		})
	})
}

// missingFrom lists the members that are not in the first list.
func missingFrom(list, members []snapshot.Member) []*snapshot.Member {
	present := byID(list)
	var missing []*snapshot.Member
	for i := range members {
		if present[members[i].ID] == nil {
			missing = append(missing, &members[i])
		}
	}
	return missing
}
