package collect

import (
	"maps"
	"slices"

	"github.com/kdoctor/kdoctor/collect/internal/members"
	"github.com/kdoctor/kdoctor/snapshot"
)

// expire drops the samples that are older than a collector retains, and the
// topics that no group reads any more. History has a span of its own.
func (c *Collector) expire() {
	if c.options.Retain == 0 {
		return
	}
	cutoff := c.snapshot.Taken.Add(-c.options.Retain)
	c.snapshot.Started = max(c.snapshot.Started, cutoff)
	for i := range c.snapshot.Groups {
		expireGroup(&c.snapshot.Groups[i], cutoff)
	}

	maps.DeleteFunc(c.topologies, func(name string, _ members.Topology) bool { return c.snapshot.Group(name) == nil })

	read := set(c.topicsOf(c.groups()))
	c.snapshot.Topics = slices.DeleteFunc(c.snapshot.Topics, func(topic snapshot.Topic) bool {
		if !read[topic.Name] {
			delete(c.ids, topic.Name)
		}
		return !read[topic.Name]
	})
	for _, topic := range c.snapshot.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			since := min(cutoff, p.Seen)
			p.Start, p.End, p.Stable = startAt(p.Start, since), startAt(p.End, since), startAt(p.Stable, since)
			p.Placements = p.Placements.Trim(cutoff)
			expireCauses(p, cutoff)
		}
	}
}

func expireGroup(g *snapshot.Group, cutoff snapshot.Time) {
	for len(g.Coordinators) > 1 && g.Coordinators[1].At <= cutoff {
		g.Coordinators = g.Coordinators[1:]
	}
	g.OffsetsPartition.Placements = g.OffsetsPartition.Placements.Trim(cutoff)
	for len(g.Views) > 1 && g.Views[0].Last < cutoff {
		g.Views = slices.Delete(g.Views, 0, 1)
	}
	for len(g.Samples) > 1 && g.Samples[0] < cutoff {
		g.Samples = g.Samples[1:]
	}
	for i := range g.Commits {
		g.Commits[i].Offsets = startAt(g.Commits[i].Offsets, g.Samples[0])
		g.Commits[i].Lag = startAt(g.Commits[i].Lag, g.Samples[0])
	}
	for i := range g.Removed {
		g.Removed[i].Offsets = g.Removed[i].Offsets.From(cutoff)
	}
	g.Removed = slices.DeleteFunc(g.Removed, func(c snapshot.Commits) bool { return len(c.Offsets) == 0 })
}

// expireCauses drops old answers about a partition. Those that a backlog still
// calls for are then asked for again.
func expireCauses(p *snapshot.Partition, cutoff snapshot.Time) {
	if p.Size != nil && p.Size.At < cutoff {
		p.Size = nil
	}
	if p.Producers != nil && p.Producers.At < cutoff {
		p.Producers = nil
	}
	p.Remainders = slices.DeleteFunc(p.Remainders, func(r snapshot.Remainder) bool { return r.At < cutoff })
}

// startAt makes a sampled series look as if its first reading was taken at a time.
func startAt(series snapshot.Series, at snapshot.Time) snapshot.Series {
	if series = series.Trim(at + 1); len(series) > 0 {
		series[0].At = max(series[0].At, at)
	}
	return series
}
