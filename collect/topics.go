package collect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

// A log is a partition whose two ends this sample has read.
type log struct {
	brokers.Log
	evidence   *snapshot.Partition
	start, end int64
	// first says that no earlier sample has read it; otherwise earlierEnd is
	// where it ended then.
	first      bool
	earlierEnd int64
	// unread has the offset of the oldest unread record of each group that lags here.
	unread []int64
	// skew is how far its topic's timestamps are ahead of our clock, if that is known.
	skew time.Duration
	// dawned says that its oldest record has been looked up.
	dawned bool
}

// topicsOf lists the topics that the groups subscribe to, hold or have commits
// on, and the extra ones.
func (c *Collector) topicsOf(groups []*snapshot.Group) []string {
	topics := set(c.options.ExtraTopics)
	for _, g := range groups {
		addTopics(topics, g)
	}
	delete(topics, "")
	return slices.Sorted(maps.Keys(topics))
}

func addTopics(topics map[string]bool, g *snapshot.Group) {
	for i, commits := range g.Commits {
		if i == 0 || g.Commits[i-1].Topic != commits.Topic {
			topics[commits.Topic] = true
		}
	}
	for _, view := range g.Views {
		for i := range view.Members {
			member := &view.Members[i]
			for _, topic := range member.Topics {
				topics[topic] = true
			}
			for _, held := range [][]snapshot.TopicPartitions{member.Assigned, member.Target, member.Shared} {
				for _, entry := range held {
					topics[entry.Topic] = true
				}
			}
		}
	}
}

// withOffsetsTopic adds the offsets topic. If only its replicas matter, one refusal ends that, since
// each is a line in the broker's audit log. The result is never nil, which would mean all topics.
func (c *Collector) withOffsetsTopic(topics []string) []string {
	topics = append([]string{}, topics...)
	if c.inUse && (!c.options.SkipHistory || c.options.searches() || !c.offsetsTopicRefused()) && !slices.Contains(topics, history.Topic) {
		topics = append(topics, history.Topic)
	}
	return topics
}

// readLayouts asks for the metadata of some topics, or with nil of all.
func (c *Collector) readLayouts(ctx context.Context, topics []string) error {
	layouts, err := c.pool.Layouts(ctx, topics)
	if err != nil {
		for _, name := range topics {
			c.layouts[name] = brokers.Layout{Err: err}
		}
	}
	maps.Copy(c.layouts, layouts)
	return err
}

// completeLayouts asks for the metadata that this sample does not have yet.
func (c *Collector) completeLayouts(ctx context.Context, topics []string) {
	unknown := slices.DeleteFunc(topics, func(name string) bool {
		_, known := c.layouts[name]
		return known
	})
	if len(unknown) > 0 {
		_ = c.readLayouts(ctx, unknown) // each topic keeps the error
	}
}

// shapeTopics gives the snapshot the topics and their partitions. It reports whether
// the metadata of each was read or refused, so that asking again would add nothing.
func (c *Collector) shapeTopics(ctx context.Context, topics []string) (settled bool) {
	var added []snapshot.Topic
	for _, name := range topics {
		if c.snapshot.Topic(name) == nil {
			added = append(added, snapshot.Topic{Name: name})
		}
	}
	c.snapshot.Topics = append(c.snapshot.Topics, added...)
	slices.SortFunc(c.snapshot.Topics, func(a, b snapshot.Topic) int { return cmp.Compare(a.Name, b.Name) })
	c.completeLayouts(ctx, slices.Clone(topics))
	c.shapeAll(topics)
	c.noteOffsetsPartitions()
	return !slices.ContainsFunc(topics, func(name string) bool { return c.snapshot.Topic(name).Access.Status == snapshot.StatusFailed })
}

func (c *Collector) shapeAll(topics []string) {
	for _, name := range topics {
		c.shape(c.snapshot.Topic(name), c.layouts[name])
	}
}

// readEnds samples where the topics' logs start and end, and returns the logs
// for which that succeeded, sorted.
func (c *Collector) readEnds(ctx context.Context, topics []string) []*log {
	byTopic := map[string][]*log{}
	for attempt, pending := 0, topics; ; attempt++ {
		if pending = c.tryEnds(ctx, pending, byTopic); len(pending) == 0 || !c.again(ctx, attempt) {
			break
		}
		_ = c.readLayouts(ctx, pending) // leaders may have moved; each topic keeps the error
		c.shapeAll(pending)
	}

	var logs []*log
	for _, name := range topics {
		for _, l := range byTopic[name] {
			l.note()
			logs = append(logs, l)
		}
	}
	return logs
}

// tryEnds reads the ends of the topics' logs into byTopic, and returns the
// topics of which some part failed.
func (c *Collector) tryEnds(ctx context.Context, topics []string, byTopic map[string][]*log) (incomplete []string) {
	var asked []brokers.Log
	for _, name := range topics {
		layout := c.layouts[name]
		if layout.Err != nil {
			continue
		}
		for id, leader := range layout.Leaders {
			asked = append(asked, brokers.Log{Topic: name, Partition: int32(id), Leader: leader})
		}
	}
	starts, ends := c.pool.Ends(ctx, asked)

	for _, name := range topics {
		topic := c.snapshot.Topic(name)
		whole := topic.Access.Status != snapshot.StatusFailed
		var logs []*log
		for ; len(ends) > 0 && ends[0].Topic == name; starts, ends = starts[1:], ends[1:] {
			start, end := starts[0], ends[0]
			partition := &topic.Partitions[end.Partition]
			if partition.Access = topicAccess(cmp.Or(end.Err, start.Err), name); !partition.Access.OK() {
				whole = whole && partition.Access.Status != snapshot.StatusFailed
				continue
			}
			partition.Seen = end.Answered
			logs = append(logs, &log{Log: end.Log, evidence: partition, start: min(start.Offset, end.Offset), end: end.Offset})
		}
		if byTopic[name] = logs; !whole {
			incomplete = append(incomplete, name)
		}
	}
	return incomplete
}

// shape gives a topic the partitions that its metadata shows.
func (c *Collector) shape(topic *snapshot.Topic, layout brokers.Layout) {
	if layout.Missing() {
		*topic = snapshot.Topic{Name: topic.Name, Access: absent("topic " + topic.Name + " does not exist"), Recreated: topic.Recreated}
		return
	}
	wasAbsent := topic.Access.Status == snapshot.StatusAbsent
	if topic.Access = topicAccess(layout.Err, topic.Name); layout.Err != nil {
		for i := range topic.Partitions {
			topic.Partitions[i].Access = topic.Access
		}
		return
	}

	// Before Kafka 2.8 topics have no id, and only a gap between two shows a new one.
	id, existed := c.ids[topic.Name]
	var none [16]byte
	if identified := id != none && layout.ID != none; identified && id != layout.ID || !identified && existed && wasAbsent {
		*topic = snapshot.Topic{Name: topic.Name, Access: topic.Access, Recreated: c.pool.Now()}
	}
	c.ids[topic.Name] = layout.ID

	topic.Partitions = slices.Grow(topic.Partitions, max(len(layout.Leaders)-len(topic.Partitions), 0))
	for id := len(topic.Partitions); id < len(layout.Leaders); id++ {
		topic.Partitions = append(topic.Partitions, snapshot.Partition{ID: int32(id)})
	}
	topic.Partitions = topic.Partitions[:len(layout.Leaders)]
	for id, placement := range layout.Placements {
		topic.Partitions[id].Placements = topic.Partitions[id].Placements.Note(placement)
	}
}

// note adds the log's ends to the evidence.
func (l *log) note() {
	p := l.evidence
	l.first, l.earlierEnd = len(p.End) == 0, p.End.Last().Offset
	if l.end < l.earlierEnd {
		// The log was truncated or replaced, and its time index dates other records.
		p.TimeIndex, p.Size, p.Producers, p.Remainders, l.first = nil, nil, nil, nil, true
	}
	p.Start, p.End = p.Start.Note(p.Seen, l.start), p.End.Note(p.Seen, l.end)
}

// readStable reads the last stable offsets. Read before the ends, they would
// show records that arrived in between as an open transaction.
func (c *Collector) readStable(ctx context.Context, logs []*log) {
	lookups := make([]brokers.Lookup, len(logs))
	for i, l := range logs {
		lookups[i] = brokers.Lookup{Log: l.Log, Time: brokers.Latest}
	}
	c.pool.LookUp(ctx, brokers.Committed, lookups)
	for i, lookup := range lookups {
		p := logs[i].evidence
		if p.Access = topicAccess(lookup.Err, lookup.Topic); lookup.Err == nil {
			p.Stable = p.Stable.Note(p.Seen, lookup.Offset)
		}
	}
}

func topicAccess(err error, topic string) snapshot.Access {
	return brokers.Access(err, "Describe on topic", topic)
}
