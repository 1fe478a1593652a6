package measure

import (
	"maps"
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Subscribed lists the topics that the members subscribe to or hold. For an
// empty group they are those of its last members, if these are known.
func (g *Group) Subscribed() []string {
	topics := map[string]bool{}
	for _, m := range g.Members {
		addTopics(topics, &m.Member)
	}
	if last := g.Timeline.LastOccupied(); len(topics) == 0 && last != nil {
		for i := range last.Members {
			addTopics(topics, &last.Members[i])
		}
	}
	return slices.Sorted(maps.Keys(topics))
}

func addTopics(topics map[string]bool, m *snapshot.Member) {
	for _, topic := range m.Topics {
		topics[topic] = true
	}
	for _, held := range [][]snapshot.TopicPartitions{m.Assigned, m.Target} {
		for _, t := range held {
			topics[t.Topic] = true
		}
	}
}

// listPartitions lists the partitions of every topic that the group may read, with their commits.
func (g *Group) listPartitions() {
	if !g.HasOffsets() {
		return
	}
	names := map[string]bool{}
	for i, c := range g.Live.Commits {
		if i == 0 || g.Live.Commits[i-1].Topic != c.Topic {
			names[c.Topic] = true
		}
	}
	// A description that was taken during a rebalance, or of an empty group, shows no topics.
	addLatest := func(members []snapshot.Member) (found bool) {
		for i := range members {
			addTopics(names, &members[i])
			found = found || len(members[i].Topics) > 0
		}
		return found
	}
	for _, view := range slices.Backward(g.Live.Views) {
		if addLatest(view.Members) {
			break
		}
	}
	for _, generation := range slices.Backward(g.History.Generations) {
		if addLatest(generation.Members) {
			break
		}
	}
	var topics []*snapshot.Topic
	count := 0
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if topic := g.Snapshot.Topic(name); topic != nil {
			topics, count = append(topics, topic), count+len(topic.Partitions)
		}
	}
	g.Partitions = g.room.lists.take(count)[:0]
	for _, topic := range topics {
		g.addPartitions(topic)
	}

	partitions := finder{sorted: g.Partitions}
	for _, c := range g.Live.Commits {
		if p := partitions.find(c.Topic, c.Partition); p != nil {
			p.sampled, p.Committed, p.unfinished = c.Offsets, c.Offsets.Last().Offset, c.Lag
		}
	}
	for _, c := range g.History.Commits {
		if p := partitions.find(c.Topic, c.Partition); p != nil {
			p.Commits = c.Offsets
		}
	}
}

func (g *Group) addPartitions(topic *snapshot.Topic) {
	block := g.room.partitions.take(len(topic.Partitions))
	for i := range topic.Partitions {
		log := &topic.Partitions[i]
		block[i].Topic, block[i].ID, block[i].Committed = topic, log.ID, snapshot.NoOffset
		if topic.Access.OK() && log.Access.OK() && len(log.End) > 0 {
			block[i].Log = g.logAsSampled(log)
		}
		g.Partitions = append(g.Partitions, &block[i])
	}
}

// assignPartitions gives each partition its owner and its position.
func (g *Group) assignPartitions() {
	if !g.HasOffsets() {
		return
	}
	for _, p := range g.Partitions {
		g.joinCommits(p)
	}
	subscribed := g.Subscribed()
	if g.State == snapshot.StateEmpty && g.HasMembership() && g.commitsWithoutMembers() {
		g.Kind, subscribed = SelfManaged, nil
	}
	g.findUnseen(subscribed)
	for _, m := range g.Members {
		m.Partitions = g.PartitionsOf(m.Assigned)
		for _, p := range m.Partitions {
			p.Owner = m
		}
		g.Timeline.dateHoldings(m)
	}
	if g.Kind == SelfManaged {
		subscribed = g.committedTopics()
	}
	var topic *snapshot.Topic
	var wanted bool
	g.Partitions = slices.DeleteFunc(g.Partitions, func(p *Partition) bool {
		if p.Topic != topic {
			topic = p.Topic
			_, wanted = slices.BinarySearch(subscribed, topic.Name)
		}
		p.Leftover = !wanted && len(subscribed) > 0
		return !wanted && p.Committed == snapshot.NoOffset
	})
	laggard := g.neverStarted()
	g.Whole.Partitions = g.room.lists.take(len(g.Partitions))[:0]
	for _, p := range g.Partitions {
		if !p.Leftover {
			g.Whole.Partitions = append(g.Whole.Partitions, p)
		}
		if p.Owner == nil && !p.Leftover {
			g.Unowned.Partitions = append(g.Unowned.Partitions, p)
		}
		if p.Log != nil {
			g.measurePosition(p, p.Owner != nil && p.Owner == laggard)
		}
	}
}

// committedTopics lists the topics on which the group has a commit, in order.
func (g *Group) committedTopics() (names []string) {
	for _, c := range g.Live.Commits {
		names = append(names, c.Topic)
	}
	return slices.Compact(names)
}

// findUnseen notes why the offsets of some of the given topics could not be read.
// If none is given, those with a commit take their place.
func (g *Group) findUnseen(names []string) {
	if len(names) == 0 {
		names = g.committedTopics()
	}
	note := func(access snapshot.Access) {
		if access.Status != snapshot.StatusAbsent && !slices.Contains(g.Unseen, access) {
			g.Unseen = append(g.Unseen, access)
		}
	}
	for _, name := range names {
		switch topic := g.Snapshot.Topic(name); {
		case topic == nil:
			note(snapshot.Access{Status: snapshot.StatusFailed, Reason: "topic " + name + " was not read"})
		case !topic.Access.OK():
			note(topic.Access)
		default:
			for i := range topic.Partitions {
				if log := &topic.Partitions[i]; !log.Access.OK() || len(log.End) == 0 {
					note(log.Access)
				}
			}
		}
	}
}

// joinCommits makes one series of history's commits and of the sampled changes that it has not reached.
func (g *Group) joinCommits(p *Partition) {
	var recreated snapshot.Time
	if p.Topic.Recreated != 0 {
		recreated = p.Topic.Recreated.Add(g.Clock.Offset)
	}
	p.Commits = slices.Clip(p.Commits.From(recreated))
	if len(p.Commits) == 0 {
		p.Moves = p.sampled.From(recreated)
		// The first sample shows an offset, and not when it was committed.
		if p.Commits = p.Moves.From(g.Started() + 1); len(p.Moves) == 0 && len(p.sampled) > 0 {
			p.Moves = snapshot.Series{{At: recreated, Offset: p.Committed}}
		}
		return
	}
	for _, point := range p.sampled {
		last := p.Commits.Last()
		// A lower offset that history had the time to show is only a late answer.
		rewound := point.Offset < last.Offset && point.At > g.History.Through
		if point.At > last.At && (point.Offset > last.Offset || rewound) {
			p.Commits = append(p.Commits, point)
		}
	}
	p.Moves = changesOf(p.Commits)
}

// changesOf gives the first point and each that differs from the one before. It copies only a series that has repeats.
func changesOf(series snapshot.Series) snapshot.Series {
	for i := 1; i < len(series); i++ {
		if series[i].Offset == series[i-1].Offset {
			return slices.CompactFunc(slices.Clone(series), func(a, b snapshot.Point) bool { return a.Offset == b.Offset })
		}
	}
	return slices.Clip(series)
}

// commitsWithoutMembers reports whether commits kept moving after the group
// had emptied. One move alone may be an offset reset.
func (g *Group) commitsWithoutMembers() bool {
	emptied := g.CommitsFrom()
	if last := g.Timeline.lastGeneration(); last != nil {
		emptied = last.At
	}
	return slices.ContainsFunc(g.Partitions, func(p *Partition) bool {
		return len(p.Moves) > 1 && len(p.Moves[1:].From(emptied+1)) > 1
	})
}
