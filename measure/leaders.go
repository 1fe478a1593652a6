package measure

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// sameTrouble is how many times shorter than the longest a wait may be and have the same cause:
// the records of a slow broker come in lumps, and not to all members at once.
const sameTrouble = 3

// Placements says which brokers have held the partition. Its times are kdoctor's.
func (p *Partition) Placements() snapshot.Placements {
	logs := p.Topic.Partitions
	if i := int(p.ID); i < len(logs) && logs[i].ID == p.ID {
		return logs[i].Placements
	}
	i, _ := slices.BinarySearchFunc(logs, p.ID, func(log snapshot.Partition, id int32) int { return cmp.Compare(log.ID, id) })
	return logs[i].Placements
}

// Leader is the broker that leads the partition; snapshot.NoLeader if none does, or it is not known.
func (p *Partition) Leader() int32 { return p.Placements().Last().Leader }

// Spell bounds how long every placement up to the latest has passed a test. It is zero if the latest does not.
func (g *Group) Spell(placements snapshot.Placements, holds func(snapshot.Placement) bool) (spell Bounds) {
	for i, placement := range slices.Backward(placements) {
		if !holds(placement) {
			break
		}
		if spell = exactly(max(time.Millisecond, g.Snapshot.Taken.Sub(placement.At))); i == 0 {
			spell.AtMost = Unbounded
		}
	}
	return spell
}

// LaggingLeader is a broker on which the group is behind, and keeps up with no partition.
type LaggingLeader struct {
	Broker int32
	// Behind are its partitions on which records are late, and Wait is the longest of their waits.
	Behind []*Partition
	Wait   time.Duration
	// KeepingUp are the partitions of other brokers on which much newer records
	// have been consumed, and AlsoBehind those that are late too.
	KeepingUp, AlsoBehind []*Partition
}

// LaggingLeaders compares some partitions by their leaders. One without traffic counts for neither side.
func (g *Group) LaggingLeaders(partitions []*Partition) (lagging []LaggingLeader) {
	longest := map[int32]time.Duration{}
	for _, p := range partitions {
		if wait := p.lateBy(); wait > g.LateAfter() && p.Leader() != snapshot.NoLeader {
			longest[p.Leader()] = max(longest[p.Leader()], wait)
		}
	}
	for _, broker := range slices.Sorted(maps.Keys(longest)) {
		if leader, lags := g.compareLeader(broker, longest[broker], partitions); lags {
			lagging = append(lagging, leader)
		}
	}
	return lagging
}

func (g *Group) compareLeader(broker int32, wait time.Duration, partitions []*Partition) (leader LaggingLeader, lags bool) {
	leader = LaggingLeader{Broker: broker, Wait: wait}
	halfway, late := g.Now.Add(-wait/OverdueFactor), max(g.LateAfter(), wait/sameTrouble)
	for _, p := range partitions {
		own, behind := p.Leader() == broker, p.lateBy() > late
		keepsUp := !behind && p.LagKnown() && p.Committed > p.EndAt(halfway)
		switch {
		case own && keepsUp:
			return leader, false
		case own && behind:
			leader.Behind = append(leader.Behind, p)
		case keepsUp:
			leader.KeepingUp = append(leader.KeepingUp, p)
		case behind:
			leader.AlsoBehind = append(leader.AlsoBehind, p)
		}
	}
	return leader, true
}

// lateBy is how long a partition's oldest unread record has waited. Timestamps count only as far as the
// backlog bears them out, since a replay makes them old.
func (p *Partition) lateBy() time.Duration {
	if p.Backlog == 0 || p.Unread == MaybeAborted {
		return 0
	}
	wait := p.Age
	if p.ProduceRate > 0 {
		took := float64(p.Backlog) / p.ProduceRate
		if wait = min(wait, Seconds(backlogSwing*took)); !p.Dated {
			wait = max(wait, Seconds(quickestArrival*took))
		}
	}
	return max(wait, p.SinceProgress.AtLeast)
}

// MovesWithin reports whether a partition's last two moves were seen to come that close together.
func (p *Partition) MovesWithin(gap time.Duration) bool {
	n := len(p.Moves)
	return n > 2 && p.Moves[n-1].At.Sub(p.Moves[n-2].At) <= gap
}

// CatchesUp reports whether the trend of a partition's owner shows it catching up.
func (g *Group) CatchesUp(p *Partition) bool { return g.AssignmentOf(p).Trend.catchingUp() == Yes }

// HasTurned reports whether each of a partition's last two commits took more than had arrived since the
// one before. That shows minutes before a trend does, which still holds the rise.
func (g *Group) HasTurned(p *Partition) bool {
	gained := func(move int) bool {
		from, to := p.Moves[move-1], p.Moves[move]
		return float64(to.Offset-from.Offset) > clearLead*p.ProduceRate*to.At.Sub(from.At).Seconds()
	}
	n := len(p.Moves)
	return n > 2 && g.Ago(p.Moved()) <= g.CommitInterval.Allowance() && gained(n-1) && gained(n-2)
}
