package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Holding is the time for which one member held a partition.
type Holding struct {
	// Member is as it was when it last held the partition.
	Member   *snapshot.Member
	From, To snapshot.Time
	// Stopped says that its commits stood still on all of its partitions, well before To.
	Stopped bool
}

// Standstill is a partition on which one owner after another made no progress.
type Standstill struct {
	// Since is the last progress. An owner that commits one offset more than it found has made
	// none, because librdkafka commits past a record as soon as it hands that record over.
	Since snapshot.Time
	// Owners are those that had the time to move it since then, oldest first.
	Owners []Holding
}

// StandstillOf follows a partition with a backlog back through its owners. It has no
// owners if the present one has made progress, or is the first that had the chance.
func (g *Group) StandstillOf(p *Partition) (s Standstill) {
	inheritedAndUnmoved := p.HeldSince != 0 && p.Committed-p.CommittedAt(p.HeldSince) <= MarkerLag
	if !p.recordsFollowCommit() || (p.Owner != nil && !inheritedAndUnmoved) {
		return s
	}
	patience := g.CommitInterval.Allowance()
	arrived, _ := p.ArrivedAt(p.firstRecord)
	for _, h := range slices.Backward(g.holdings(p)) {
		moved := h.From < g.CommitsFrom() || p.CommittedAt(h.To)-p.CommittedAt(h.From) > MarkerLag
		if s.Since = max(h.From, arrived); moved {
			s.Since = max(s.Since, g.CommitsFrom(), p.Moves.Until(h.To).Last().At)
		}
		if h.To.Sub(s.Since) > patience && !g.diedAtOnce(h) {
			h.Stopped = !slices.ContainsFunc(g.PartitionsOf(h.Member.Assigned), func(other *Partition) bool {
				return len(other.Moves.From(max(s.Since, h.To.Add(-patience))+1).Until(h.To-1)) > 0
			})
			s.Owners = append(s.Owners, h)
		}
		if moved {
			break
		}
	}
	slices.Reverse(s.Owners)
	return s
}

// HasWorked reports whether a member is known to have got through more than a few records.
func (g *Group) HasWorked(id string) bool { return g.advancedBy(id, MarkerLag) > FewRecords }

// advancedBy sums how far a member moved its commits, less so many offsets on each partition in each generation.
func (g *Group) advancedBy(id string, less int64) (offsets int64) {
	for i, generation := range g.Timeline.Generations {
		if m := generation.member(id); m != nil {
			for _, p := range g.PartitionsOf(m.Assigned) {
				offsets += max(0, p.CommittedAt(g.heldUntil(i))-p.CommittedAt(generation.At)-less)
			}
		}
	}
	return offsets
}

// heldUntil is when the members of a generation could last work. History does
// not show when the next rebalance began, but nobody can commit during one.
func (g *Group) heldUntil(i int) snapshot.Time {
	generations := g.Timeline.Generations
	generation, next := &generations[i], g.Now
	if generation.heldUntil != 0 {
		return generation.heldUntil
	}
	if i+1 < len(generations) {
		next = generations[i+1].Began
	}
	lastCommit := generation.At
	for _, p := range g.Partitions {
		lastCommit = max(lastCommit, p.Commits.Until(next).Last().At)
	}
	if generation.heldUntil = next; len(generation.Members) > 1 && next.Sub(lastCommit) > g.CommitInterval.Allowance() {
		generation.heldUntil = lastCommit
	}
	return generation.heldUntil
}

// diedAtOnce reports whether an owner was dead for all the time that it held a partition, for all that is known.
func (g *Group) diedAtOnce(h Holding) bool {
	return slices.ContainsFunc(g.Timeline.Departures, func(d *Departure) bool {
		return d.Member.ID == h.Member.ID && d.Reason == Expired && h.To.Sub(h.From) <= g.LongestDeath(h.Member)
	})
}

// holdings lists the known owners of a partition, oldest first.
func (g *Group) holdings(p *Partition) []Holding {
	var holdings []Holding
	for i, generation := range g.Timeline.Generations {
		at := slices.IndexFunc(generation.Members, func(m snapshot.Member) bool { return holds(m.Assigned, p) })
		if at < 0 {
			continue
		}
		h := Holding{Member: &generation.Members[at], From: generation.At, To: g.heldUntil(i)}
		if n := len(holdings); n > 0 && holdings[n-1].Member.ID == h.Member.ID {
			h.From, holdings = holdings[n-1].From, holdings[:n-1]
		}
		holdings = append(holdings, h)
	}
	return holdings
}

// dateHoldings finds since when a member has held each of its partitions without a break.
func (t *Timeline) dateHoldings(m *Member) {
	open := slices.Clone(m.Partitions)
	for i := len(t.Generations) - 1; i >= 0 && len(open) > 0; i-- {
		generation := &t.Generations[i]
		var held []snapshot.TopicPartitions
		if then := generation.member(m.ID); then != nil {
			held = then.Assigned
			if onlyItsID(then) {
				held = m.Assigned
			}
		}
		open = slices.DeleteFunc(open, func(p *Partition) bool {
			if !holds(held, p) {
				p.HeldSince = t.Generations[min(i+1, len(t.Generations)-1)].At
				return true
			}
			if i == 0 && generation.Steps > 0 {
				p.HeldSince = generation.At
			}
			return false
		})
	}
}

// onlyItsID reports whether history has nothing else of a member: it joined before history begins, and has not changed since.
func onlyItsID(m *snapshot.Member) bool { return m.ClientID == "" && len(m.Assigned) == 0 }

// OwnersLostOn lists the departures of members that held a partition since its last progress, and that were at work
// on others, and gives the time for which it has stood still.
func (g *Group) OwnersLostOn(p *Partition) (lost []*Departure, still time.Duration) {
	if !p.recordsFollowCommit() {
		return nil, 0
	}
	still = min(p.Age, g.Ago(p.Moved()))
	for _, d := range g.Timeline.Departures {
		heldItSince := g.Ago(d.At) < still && holds(d.Member.Assigned, p)
		mayHaveDied := d.Reason != Evicted && d.Reason != Finished
		if heldItSince && mayHaveDied && g.advancedBy(d.Member.ID, 0) > 0 {
			lost = append(lost, d)
		}
	}
	return lost, still
}
