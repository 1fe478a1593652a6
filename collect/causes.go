package collect

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

// A group that keeps up has committed each record within one commit interval. Only
// where a record has waited for longer is the cluster asked what may be the cause.
const (
	// Clients commit every 5 s by default, and Kafka Streams every 30 s.
	usualWait   = 7 * time.Second
	streamsWait = 35 * time.Second
	// streamsAssignor is the name that Kafka Streams gives in a classic group.
	streamsAssignor = "stream"

	// An answer that changes with the traffic is asked for again after this long.
	answerLife = 10 * time.Second
)

// A delay is a partition on which a group has left a record waiting.
type delay struct {
	*log
	group *snapshot.Group
	// from is the group's oldest unread offset.
	from int64
	// committed says that the group has a commit here, and standing that none is
	// known to have moved it lately.
	committed, standing bool
}

// onlyMarker reports whether all that is unread may be the marker that ends a
// transaction, which many clients never commit past.
func (d delay) onlyMarker() bool { return d.end-d.from == 1 }

// readCauses reads the evidence that only a group that is behind needs.
func (c *Collector) readCauses(ctx context.Context, groups []*snapshot.Group, logs []*log) {
	byTopic := map[string][]*log{}
	for _, l := range logs {
		byTopic[l.Topic] = append(byTopic[l.Topic], l)
	}
	var delays []delay
	for _, g := range groups {
		delays = appendDelays(delays, g, byTopic)
	}

	var reads sync.WaitGroup
	reads.Go(func() {
		c.readQuotas(ctx, delays)
		c.readSizes(ctx, delays, byTopic)
	})
	reads.Go(func() { c.readProducers(ctx, delays) })
	reads.Go(func() { c.readPending(ctx, groups, delays) })
	if c.options.CountRemaining {
		c.readRemainders(ctx, delays)
	}
	reads.Wait()
	c.nameTransactions(ctx, groups, logs)
}

func appendDelays(delays []delay, g *snapshot.Group, byTopic map[string][]*log) []delay {
	if !g.Fetched.OK() {
		return delays
	}
	view, wait := latestView(g), usualWait
	if g.Type == snapshot.TypeStreams || view.Assignor == streamsAssignor {
		wait = streamsWait
	}
	var logs []*log
	for i, commits := range g.Commits {
		if i == 0 || g.Commits[i-1].Topic != commits.Topic {
			logs = byTopic[commits.Topic]
		}
		l, offset := logOf(logs, commits.Partition), commits.Offsets.Last().Offset
		// Where retention has passed the commit, how long the next record has waited says nothing.
		if l != nil && l.start < l.end && (offset < l.start || l.hasWaited(offset, wait)) {
			delays = append(delays, delay{log: l, group: g, from: max(offset, l.start), committed: true, standing: standsStill(g, commits, wait)})
		}
	}
	for _, member := range view.Members {
		for _, held := range member.Assigned {
			if hasAllCommits(g.Commits, held) {
				continue
			}
			for _, partition := range held.Partitions {
				if commitsOn(g.Commits, held.Topic, partition) != nil {
					continue
				}
				if l := logOf(byTopic[held.Topic], partition); l != nil && l.hasWaited(l.start, wait) {
					delays = append(delays, delay{log: l, group: g, from: l.start, standing: true})
				}
			}
		}
	}
	return delays
}

// hasAllCommits reports whether a sorted list has a commit on each of a topic's partitions, up to the last of some.
func hasAllCommits(list []snapshot.Commits, some snapshot.TopicPartitions) bool {
	if len(some.Partitions) == 0 {
		return true
	}
	first, _ := slices.BinarySearchFunc(list, snapshot.Commits{Topic: some.Topic}, snapshot.Commits.Compare)
	last := snapshot.Commits{Topic: some.Topic, Partition: slices.Max(some.Partitions)}
	return first+int(last.Partition) < len(list) && list[first+int(last.Partition)].Compare(last) == 0
}

// logOf finds a partition among the sorted logs of one topic, or returns nil. Most often none is missing.
func logOf(logs []*log, partition int32) *log {
	if int(partition) < len(logs) && logs[partition].Partition == partition {
		return logs[partition]
	}
	if i, found := slices.BinarySearchFunc(logs, partition, func(l *log, id int32) int { return cmp.Compare(l.Partition, id) }); found {
		return logs[i]
	}
	return nil
}

// hasWaited reports whether the record at an offset is known to be that old, by its
// timestamp or by where the log ended then.
func (l *log) hasWaited(offset int64, wait time.Duration) bool {
	if offset >= l.end {
		return false
	}
	then := l.evidence.Seen.Add(-wait)
	return l.evidence.End.Until(then).Last().Offset > offset ||
		slices.ContainsFunc(l.evidence.TimeIndex, func(m snapshot.TimeIndexEntry) bool { return m.Asked <= then.Add(l.skew) && m.Offset > offset })
}

// standsStill reports whether no commit was seen to move within wait. History, which is on
// the broker's clock, counts only until the samples cover that span.
func standsStill(g *snapshot.Group, commits snapshot.Commits, wait time.Duration) bool {
	now, latest := g.Samples[len(g.Samples)-1], commits.Offsets.Last().Offset
	moved := func(s snapshot.Series, now snapshot.Time) bool {
		return slices.ContainsFunc(s.Trim(now.Add(-wait)), func(p snapshot.Point) bool { return p.Offset != latest })
	}
	past := commitsOn(g.History.Commits, commits.Topic, commits.Partition)
	return !moved(commits.Offsets, now) && (past == nil || now.Sub(g.Samples[0]) >= wait || !moved(past.Offsets, max(now, g.History.Newest)))
}

// outdated reports whether it is time to ask again what was answered, or refused, at some time.
func (c *Collector) outdated(access snapshot.Access, at snapshot.Time, life time.Duration) bool {
	if access.Status == snapshot.StatusDenied {
		life = brokers.DeniedFor
	}
	return access.Status == "" || c.pool.Now().Sub(at) >= life
}

// askLeaders calls ask with each leader's logs, all at once. It gives them in
// order, each once, and no more than most in all.
func askLeaders(logs []*log, most int, ask func(leader int32, logs []*log)) {
	seen, byLeader := map[*log]bool{}, map[int32][]*log{}
	for _, l := range logs {
		if !seen[l] && len(seen) < most {
			seen[l], byLeader[l.Leader] = true, append(byLeader[l.Leader], l)
		}
	}
	var leaders sync.WaitGroup
	for leader, logs := range byLeader {
		slices.SortFunc(logs, func(a, b *log) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		leaders.Go(func() { ask(leader, logs) })
	}
	leaders.Wait()
}

// partitionsOf lists sorted logs by topic.
func partitionsOf(logs []*log) (list []snapshot.TopicPartitions) {
	for i, l := range logs {
		if i == 0 || logs[i-1].Topic != l.Topic {
			list = append(list, snapshot.TopicPartitions{Topic: l.Topic})
		}
		list[len(list)-1].Partitions = append(list[len(list)-1].Partitions, l.Partition)
	}
	return list
}
