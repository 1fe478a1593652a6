package snapshot

import (
	"cmp"
	"slices"
)

// NoLeader is the leader of a partition that is offline.
const NoLeader int32 = -1

// Placement is where a partition's replicas were from some time on, by broker id.
type Placement struct {
	At     Time  `json:"t"`
	Leader int32 `json:"leader"`
	// Replicas has the preferred leader first. It is empty if only the leader is known.
	Replicas []int32 `json:"replicas,omitempty"`
	// InSync is the in-sync replicas. Offline is the replicas whose broker is
	// not in the cluster, or whose disk has failed.
	InSync  []int32 `json:"isr,omitempty"`
	Offline []int32 `json:"offline,omitempty"`
}

// UnderReplicated reports whether some replica is out of sync.
func (p Placement) UnderReplicated() bool { return len(p.InSync) < len(p.Replicas) }

// Lacks reports whether the partition has a leader, and fewer replicas in sync than Kafka
// requires: min.insync.replicas, or all of them if they are fewer.
func (p Placement) Lacks(minInSync int) bool {
	return p.Leader != NoLeader && len(p.InSync) > 0 && len(p.InSync) < min(minInSync, len(p.Replicas))
}

// Placements holds the first placement that was seen and each change. It is
// empty in the snapshots of earlier releases.
type Placements []Placement

// Last returns the newest placement, or one with NoLeader at time 0 if there is none.
func (s Placements) Last() Placement {
	if len(s) == 0 {
		return Placement{Leader: NoLeader}
	}
	return s[len(s)-1]
}

// Note adds a placement, if it is the first or a change.
func (s Placements) Note(p Placement) Placements {
	last := s.Last()
	if len(s) > 0 && last.Leader == p.Leader && slices.Equal(last.Replicas, p.Replicas) && slices.Equal(last.InSync, p.InSync) && slices.Equal(last.Offline, p.Offline) {
		return s
	}
	return append(s, p)
}

// Trim returns the placements after t, and the one that held at t.
func (s Placements) Trim(t Time) Placements {
	for len(s) > 1 && s[1].At <= t {
		s = s[1:]
	}
	return s
}

// OffsetsPartition is the partition of __consumer_offsets that stores a group's commits and assignments.
type OffsetsPartition struct {
	// Access says whether the cluster showed that topic.
	Access     Access     `json:"access,omitzero"`
	ID         int32      `json:"id,omitzero"`
	Placements Placements `json:"placements,omitempty"`
	// MinInSync is that topic's min.insync.replicas, and Settings the outcome of asking for it,
	// which is done only while the partition has a replica out of sync.
	MinInSync int    `json:"min_isr,omitzero"`
	Settings  Access `json:"settings,omitzero"`
}

func (o *OffsetsPartition) validate(taken Time) error {
	return cmp.Or(accesses(o.Access, o.Settings), unless(o.ID >= 0 && o.MinInSync >= 0, "a number is negative"), o.Placements.validate(taken))
}

func (s Placements) validate(taken Time) error {
	negative := func(id int32) bool { return id < 0 }
	return cmp.Or(
		timeline("placements", s, taken, func(p *Placement) Time { return p.At }),
		each(s, func(p *Placement) error {
			impossible := p.Leader < NoLeader || slices.ContainsFunc(p.Replicas, negative) || slices.ContainsFunc(p.InSync, negative) || slices.ContainsFunc(p.Offline, negative)
			return unless(!impossible, "a broker's id is negative")
		}),
	)
}
