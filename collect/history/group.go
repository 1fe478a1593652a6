package history

import (
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// A group is all that has been read about one.
type group struct {
	Want
	partition *partition

	// backfilled says that its past has been read, as far as it will be. From
	// horizon on, no record is missing.
	backfilled bool
	horizon    snapshot.Time
	// unreadable is set for good by a record that cannot be decoded: without it
	// the rest would mislead.
	unreadable error
	// seen says that some record named the group. missed says that none did, though
	// the live group proves that there must be one.
	seen, missed bool

	membership membership
	topics     map[string]*topicSeries
	topic      *topicSeries // that of the latest commit
	sorted     []*series
}

// A series is a group's commits on one partition.
type series struct {
	snapshot.Commits
	removed snapshot.Series
	latest  int // where the excerpt that is being read holds its last commit, if it has one
}

// topicSeries are a group's series on one topic.
type topicSeries struct {
	name string
	// unbroken has partitions 0, 1, 2 and so on, for as long as the live group has commits on them. others has the rest.
	unbroken []series
	others   map[int32]*series
}

// expectLiveCommits makes the series of the live commits, in one array: a fleet has up to a million.
func (g *group) expectLiveCommits() {
	live := g.Live.Commits
	block, points := make([]series, len(live)), make(snapshot.Series, len(live))
	g.topics, g.sorted = map[string]*topicSeries{}, make([]*series, 0, len(live))
	for i, commits := range live {
		if g.topic == nil || g.topic.name != commits.Topic {
			g.topic = &topicSeries{name: commits.Topic, unbroken: block[i:i]}
			g.topics[commits.Topic] = g.topic
		}
		if t := g.topic; int(commits.Partition) == len(t.unbroken) {
			block[i].Commits = snapshot.Commits{Topic: t.name, Partition: commits.Partition, Offsets: points[i : i : i+1]}
			t.unbroken, g.sorted = t.unbroken[:len(t.unbroken)+1], append(g.sorted, &block[i])
		}
	}
}

// seriesOf finds or adds the series that the end of a commit's key names.
func (g *group) seriesOf(key []byte) *series {
	topic, partition, ok := decodeCommitKey(key)
	if !ok {
		return nil
	}
	if g.topics == nil {
		g.expectLiveCommits()
	}
	if g.topic == nil || g.topic.name != string(topic) {
		if g.topic = g.topics[string(topic)]; g.topic == nil {
			g.topic = &topicSeries{name: string(topic)}
			g.topics[g.topic.name] = g.topic
		}
	}
	t := g.topic
	if int(partition) < len(t.unbroken) {
		return &t.unbroken[partition]
	}
	if t.others == nil {
		t.others = map[int32]*series{}
	}
	if t.others[partition] == nil {
		t.others[partition] = &series{Commits: snapshot.Commits{Topic: t.name, Partition: partition}}
		g.sorted = append(g.sorted, t.others[partition])
	}
	return t.others[partition]
}

func (s *series) add(point snapshot.Point) {
	if point.Offset == snapshot.NoOffset {
		// It expired or was deleted.
		s.removed = append(s.removed, snapshot.Point{At: max(point.At, s.removed.Last().At), Offset: s.Offsets.Last().Offset})
		s.Offsets = nil
		return
	}
	last := s.Offsets.Last()
	point.At = max(point.At, last.At) // coordinators' clocks differ
	if len(s.Offsets) > 0 && sameSecond(point.At, last.At) {
		s.Offsets[len(s.Offsets)-1] = point
	} else {
		s.Offsets = append(s.Offsets, point)
	}
}

// past drops what is older than floor, and gives the rest. cutoff is how far
// back history is wanted.
func (g *group) past(cutoff, floor snapshot.Time) snapshot.History {
	from := max(cutoff, floor, g.horizon, g.membership.dropped)
	g.membership.trim(from)
	history := snapshot.History{
		From:        from,
		Complete:    from <= cutoff || g.membership.born >= from,
		Through:     g.partition.through,
		Newest:      g.partition.newest,
		Throttled:   g.partition.paused,
		Generations: g.membership.generations,
	}
	slices.SortFunc(g.sorted, func(a, b *series) int { return a.Compare(b.Commits) })
	for _, s := range g.sorted {
		if s.removed = s.removed.From(from); len(s.removed) > 0 {
			history.Removed = append(history.Removed, snapshot.Commits{Topic: s.Topic, Partition: s.Partition, Offsets: s.removed})
		}
		if len(s.Offsets) == 0 {
			continue
		}
		if history.Commits == nil {
			history.Commits = make([]snapshot.Commits, 0, len(g.sorted))
		}
		s.Offsets = s.Offsets.Trim(from)
		history.Commits = append(history.Commits, s.Commits)
	}
	return history
}
