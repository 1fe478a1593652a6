package collect

import (
	"slices"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/snapshot"
)

// noteOffsetsPartitions records where each group's partition of the offsets topic is.
func (c *Collector) noteOffsetsPartitions() {
	layout, asked := c.layouts[history.Topic]
	if !asked {
		return
	}
	access := topicAccess(layout.Err, history.Topic)
	if layout.Missing() || layout.Err == nil && len(layout.Placements) == 0 {
		access = absent("the cluster does not show " + history.Topic)
	}
	for _, g := range c.groups() {
		stored := &g.OffsetsPartition
		if stored.Access = access; !access.OK() {
			continue
		}
		// Its leader is the coordinator. Where they differ, one has just moved, or the service places groups in another way.
		id := history.PartitionOf(g.Name, len(layout.Placements))
		if placement := layout.Placements[id]; placement.Leader == coordinatorOf(g) {
			stored.ID, stored.Placements = int32(id), stored.Placements.Note(placement)
		}
	}
}

// offsetsTopicRefused reports whether the cluster has refused to describe the offsets topic, or hides it.
func (c *Collector) offsetsTopicRefused() bool {
	return slices.ContainsFunc(c.snapshot.Groups, func(g snapshot.Group) bool {
		return g.OffsetsPartition.Access.Status == snapshot.StatusDenied || g.OffsetsPartition.Access.Status == snapshot.StatusAbsent
	})
}
