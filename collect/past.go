package collect

import (
	"context"
	"slices"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/collect/snapshot"
)

// readHistory brings the groups' history up to date.
func (c *Collector) readHistory(ctx context.Context, groups []*snapshot.Group, suspects map[string]bool) {
	if access := c.historyAccess(); !access.OK() {
		for _, g := range groups {
			g.History.Access = access
		}
		return
	}

	var wants []history.Want
	for _, g := range groups {
		// Read on the offsets topic would show a group that its own ACL hides.
		if g.Described.Status == snapshot.StatusDenied {
			c.history.Forget(g.Name)
			g.History = snapshot.History{Access: g.Described}
			continue
		}
		want := history.Want{Name: g.Name, Suspect: suspects[g.Name]}
		want.Managed = g.Type == snapshot.TypeConsumer || g.Type == snapshot.TypeClassic && g.ProtocolType != ""
		if g.Type == snapshot.TypeConsumer {
			for _, member := range latestView(g).Members {
				want.Members = append(want.Members, member.ID)
			}
		}
		wants = append(wants, want)
	}
	names := make(map[[16]byte]string, len(c.ids))
	for name, id := range c.ids {
		names[id] = name
	}
	c.history.Read(ctx, c.layouts[history.Topic].Leaders, names, wants)

	// A partition is followed for all of its groups, also those that were not sampled.
	for i := range c.snapshot.Groups {
		g := &c.snapshot.Groups[i]
		if past, known := c.history.History(g.Name); known {
			g.History = past
		}
	}
}

func (c *Collector) historyAccess() snapshot.Access {
	layout := c.layouts[history.Topic]
	switch {
	case c.options.SkipHistory:
		return skipped("history")
	case !c.inUse:
		return absent("the cluster has had no group yet")
	case layout.Missing() || layout.Err == nil && len(layout.Leaders) == 0:
		return absent("the cluster does not show " + history.Topic)
	default:
		return brokers.Access(layout.Err, "Read on topic", history.Topic)
	}
}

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

	read := set(c.topicsOf(c.groups(nil)))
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
		}
	}
}

func expireGroup(g *snapshot.Group, cutoff snapshot.Time) {
	for len(g.Coordinators) > 1 && g.Coordinators[1].At <= cutoff {
		g.Coordinators = g.Coordinators[1:]
	}
	for len(g.Views) > 1 && g.Views[0].Last < cutoff {
		g.Views = slices.Delete(g.Views, 0, 1)
	}
	for len(g.Samples) > 1 && g.Samples[0] < cutoff {
		g.Samples = g.Samples[1:]
	}
	for i := range g.Commits {
		g.Commits[i].Offsets = startAt(g.Commits[i].Offsets, g.Samples[0])
	}
}

// startAt makes a sampled series look as if its first reading was taken at a time.
func startAt(series snapshot.Series, at snapshot.Time) snapshot.Series {
	if series = series.Trim(at + 1); len(series) > 0 {
		series[0].At = max(series[0].At, at)
	}
	return series
}
