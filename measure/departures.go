package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Departure is a member's leaving.
type Departure struct {
	// Member has only names if just a log shows the departure. Name is for a sentence.
	Member *snapshot.Member
	Name   string
	// At is the end of the rebalance that lacked it, Generation that rebalance's
	// number, and Assignor the one in force before.
	At         snapshot.Time
	Generation int32
	Assignor   string
	// Joined is when it had come; 0 if before anything known.
	Joined snapshot.Time
	// Successor is the next member of the same name, which joined at Returned. It is nil if none has.
	Successor *snapshot.Member
	Returned  snapshot.Time
	// GroupSize is the head count before it left; 0 if just a log shows the departure.
	GroupSize int
	// Quiet is as much as is known of the time from its last commit to its leaving.
	Quiet  time.Duration
	Reason Reason
	// Batches are those that led up to a departure that fits a blocked poll loop.
	Batches Batches
	// Logged is what a log says of it, or nil.
	Logged *LogEvent

	// Unsettled says that it came and went before a rebalance could end.
	Unsettled bool

	// byQuiet is the reason that the quiet before it fits.
	byQuiet Reason
	// abandoned counts the rounds of its rebalance that came to nothing.
	abandoned int
}

func (g *Group) findDepartures() {
	t := &g.Timeline
	joined := map[string]snapshot.Time{}
	away := map[string][]*Departure{}
	for i := range t.Generations {
		generation := &t.Generations[i]
		if i > 0 && generation.At >= t.From {
			before := &t.Generations[i-1]
			g.findUnseenReturns(before, generation)
			for _, m := range generation.Left {
				d := &Departure{
					Member: m, Name: NameOf(m), At: generation.At, Generation: generation.Number, Assignor: before.Assignor,
					Joined: joined[m.ID], GroupSize: len(before.Members),
				}
				d.byQuiet = g.reasonByQuiet(d, before, generation)
				if d.Logged = g.lineAbout(d, before); g.ownReason(d).Blocked() {
					d.Batches = g.batchesOf(m.ID, i)
				}
				t.Departures, away[d.Name] = append(t.Departures, d), append(away[d.Name], d)
			}
		}
		for _, m := range generation.Joined {
			joined[m.ID] = generation.At
			if waiting := away[NameOf(m)]; len(waiting) > 0 {
				d := waiting[len(waiting)-1]
				d.Successor, d.Returned, away[d.Name] = m, generation.At, waiting[:len(waiting)-1]
			}
		}
	}
	t.Departures = append(t.Departures, g.findUnsettled()...)
}

// findUnseenReturns notices a KIP-848 member that left and came back between two samples. It keeps
// its id, so all that shows is two epochs that no change accounts for, after it stopped committing.
func (g *Group) findUnseenReturns(before, generation *Generation) {
	if !g.HasEpochs() || generation.recorded || generation.Steps < 2 || len(generation.Joined)+len(generation.Left) > 0 {
		return
	}
	settled := *generation
	for i := range before.Members {
		d := Departure{Member: &before.Members[i]}
		if g.reasonByQuiet(&d, before, &settled) == Silent {
			generation.Left = append(generation.Left, d.Member)
		}
	}
	generation.Joined = generation.Left
}

// heldUpByAnother reports whether the quiet of a member that left together
// with others may be that of a rebalance which a known offender made them all
// wait for: somebody else was evicted lately, and this one never.
func (g *Group) heldUpByAnother(d *Departure) bool {
	const lately = 5 // poll intervals: a few turns of an eviction loop
	earlier := slices.DeleteFunc(slices.Clone(g.Timeline.Departures), func(e *Departure) bool { return !g.ownReason(e).Blocked() || e.At == d.At })
	return len(earlier) > 0 && d.At.Sub(earlier[len(earlier)-1].At) <= lately*d.Quiet &&
		!slices.ContainsFunc(earlier, func(e *Departure) bool { return e.Name == d.Name })
}

// DeparturesFor lists the departures whose reason passes a test.
func (t *Timeline) DeparturesFor(wanted func(Reason) bool) []*Departure {
	return slices.DeleteFunc(slices.Clone(t.Departures), func(d *Departure) bool { return !wanted(d.Reason) })
}
