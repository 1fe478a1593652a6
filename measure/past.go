package measure

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// glance is the time between the two samples of a past moment.
const glance = time.Second

// Past is a group with its delays over a period. It gives the evidence as it stood at any moment of that period.
type Past struct {
	*Group
	// Delays are the proven ones, and Doubtful counts the partitions with a pause that may have been the traffic's.
	Delays   []Delay
	Doubtful int

	delaysOf map[*Partition][]Delay
}

// PastOver finds the group's delays within a period.
func (g *Group) PastOver(within Period) *Past {
	past := &Past{Group: g, delaysOf: map[*Partition][]Delay{}}
	for _, p := range g.Whole.Partitions {
		delays := g.DelaysOf(p, within)
		if slices.ContainsFunc(delays, func(d Delay) bool { return !d.Proven && d.Longest > SlowBatch }) {
			past.Doubtful++
		}
		delays = slices.DeleteFunc(delays, func(d Delay) bool { return !d.Proven || !d.Overlaps(within) })
		if len(delays) > 0 {
			past.Delays, past.delaysOf[p] = append(past.Delays, delays...), delays
		}
	}
	return past
}

// DelayAt gives the delay that a partition was in at a time, or nil.
func (past *Past) DelayAt(p *Partition, t snapshot.Time) *Delay {
	delays := past.delaysOf[p]
	if i := sort.Search(len(delays), func(i int) bool { return delays[i].Until >= t }); i < len(delays) && delays[i].From <= t {
		return &delays[i]
	}
	return nil
}

// EndAt estimates a partition's log end at a time. Outside a proven delay, a record
// is not taken to have come long before the commit that covered it.
func (past *Past) EndAt(p *Partition, t snapshot.Time) int64 {
	end := p.EndAt(t)
	if soon := t.Add(past.LateAfter()); len(p.Moves) > 0 && soon < past.Now && past.DelayAt(p, t) == nil {
		end = min(end, max(p.CommittedAt(soon), p.provenEndAt(t)))
	}
	return max(end, min(p.CommittedAt(t), p.End))
}

// LagAt is the lag of some partitions at a time.
func (past *Past) LagAt(partitions []*Partition, t snapshot.Time) (lag int64) {
	for _, p := range partitions {
		if p.LagKnown() {
			lag += max(0, past.EndAt(p, t)-max(p.CommittedAt(t), p.Start))
		}
	}
	return lag
}

// Peak finds when the lag of some partitions was highest within a period, to a small part of its length.
func (past *Past) Peak(partitions []*Partition, within Period) (at snapshot.Time, lag int64) {
	const steps, rounds = 16, 3
	at, lag = within.From, -1
	for range rounds {
		for _, t := range within.Steps(steps) {
			if then := past.LagAt(partitions, t); then > lag {
				at, lag = t, then
			}
		}
		step := within.Length() / (steps - 1)
		within = Period{max(within.From, at.Add(-step)), min(within.Until, at.Add(step))}
	}
	return at, lag
}

// RunAround gives the run of evictions or rebalances that a time follows or lies in. The periods are those of single events.
func RunAround(events []Period, t snapshot.Time) (run Period, found bool) {
	for _, run := range slices.Backward(Union(events, episodeGap)) {
		if run.From <= t {
			return run, true
		}
	}
	return Period{}, false
}

// SnapshotAt gives the snapshot that a check would have taken at a past time, with so much history, and the subject to
// measure in it. All of it is on the broker's clock. It has only the logs if history does not show the group at that time.
func (past *Past) SnapshotAt(t snapshot.Time, since time.Duration) (*snapshot.Snapshot, Subject) {
	snap := &snapshot.Snapshot{Version: snapshot.Version, Since: since, Log: past.logAt(t), PodList: past.Snapshot.PodList}
	subject := Subject{Name: past.Name, Alone: true, Clock: &Reading{}}
	hasPastCommits := past.Kind != NotSeen && past.Kind != Share && past.History.Access.OK()
	if !hasPastCommits || t.Add(-glance) < past.History.From {
		return snap, subject
	}
	from := max(past.History.From, t.Add(-since))
	generations := past.History.Generations
	until := sort.Search(len(generations), func(i int) bool { return generations[i].At > t })
	if until == 0 && len(generations) > 0 {
		return snap, subject
	}
	first := sort.Search(until, func(i int) bool { return generations[i].At >= from })
	generations = generations[max(0, first-1):until]

	snap.Started, snap.Taken, snap.Named = t.Add(-glance), t, past.Snapshot.Named
	snap.Cluster = snapshot.Cluster{Brokers: past.Snapshot.Cluster.Brokers, Settings: past.Snapshot.Cluster.Settings, ConsumerProtocol: past.Snapshot.Cluster.ConsumerProtocol}
	read := snapshot.Access{Status: snapshot.StatusOK}
	live := snapshot.Group{
		Name: past.Name, Type: past.Live.Type, ProtocolType: past.Live.ProtocolType, Described: read, Fetched: read, Pods: past.Live.Pods,
		SessionTimeout: past.Live.SessionTimeout, Heartbeat: past.Live.Heartbeat, Signature: past.Live.Signature, SignedBy: past.Live.SignedBy,
		Samples: []snapshot.Time{snap.Started, t}, Views: []snapshot.View{past.viewOf(generations, Period{snap.Started, t})},
		History: snapshot.History{
			Access: read, From: from, Through: t, Newest: t, Generations: generations, Complete: past.History.Complete || from > past.History.From,
		},
	}
	if n := len(generations); n > 0 {
		live.Type = cmp.Or(generations[n-1].Type, live.Type)
	}
	live.Commits, live.History.Commits = slices.Grow(live.Commits, len(past.Partitions)), slices.Grow(live.History.Commits, len(past.Partitions))
	for _, partitions := range ByTopic(past.Partitions) {
		topic := snapshot.Topic{Name: partitions[0].Topic.Name, Access: partitions[0].Topic.Access, Settings: partitions[0].Topic.Settings}
		topic.Partitions = make([]snapshot.Partition, 0, len(partitions))
		for _, p := range partitions {
			committed := snapshot.NoOffset
			if commits := p.Commits.Until(t).Trim(from); len(commits) > 0 {
				committed = commits.Last().Offset
				live.History.Commits = append(live.History.Commits, snapshot.Commits{Topic: topic.Name, Partition: p.ID, Offsets: slices.Clip(commits)})
			} else if len(p.Commits) == 0 {
				committed = p.Committed // it is older than history
			}
			if committed != snapshot.NoOffset {
				live.Commits = append(live.Commits, snapshot.Commits{Topic: topic.Name, Partition: p.ID, Offsets: snapshot.Series{{At: t, Offset: committed}}})
			}
			topic.Partitions = append(topic.Partitions, past.partitionAt(p, t, committed))
		}
		snap.Topics = append(snap.Topics, topic)
	}
	snap.Groups = []snapshot.Group{live}
	return snap, subject
}

// viewOf describes the group as the last of some generations left it. History does not show a rebalance that is under way.
func (past *Past) viewOf(generations []snapshot.Generation, held Period) snapshot.View {
	view := past.Live.Views[0]
	view.First, view.Last, view.State = held.From, held.Until, snapshot.StateStable
	if n := len(generations); n > 0 {
		generation, described := generations[n-1], byID(view.Members)
		view.Members, view.Assignor, view.Epoch = slices.Clone(generation.Members), cmp.Or(generation.Assignor, past.Assignor), 0
		for i, m := range view.Members {
			if known := described[m.ID]; known != nil && onlyItsID(&m) {
				view.Members[i] = *known
			}
		}
		if generation.Type != snapshot.TypeClassic {
			view.Epoch = generation.Number
		}
		view.AssignmentEpoch = view.Epoch
	}
	if len(view.Members) == 0 {
		view.State = snapshot.StateEmpty
	}
	return view
}

// partitionAt gives a log as it stood at a time. Its start of that time is not known, so nothing unread is taken to have been deleted.
func (past *Past) partitionAt(p *Partition, t snapshot.Time, committed int64) snapshot.Partition {
	if p.Log == nil {
		return snapshot.Partition{ID: p.ID, Access: snapshot.Access{Status: snapshot.StatusFailed, Reason: p.Name() + " was not read"}}
	}
	start, end := p.Start, past.EndAt(p, t)
	if committed != snapshot.NoOffset {
		start = min(start, committed)
	}
	entries := p.Log.TimeIndex[:sort.Search(len(p.Log.TimeIndex), func(i int) bool { return p.Log.TimeIndex[i].Asked > t || p.Log.TimeIndex[i].Offset >= end-1 })]
	grown := t
	if arrived, dated := p.ArrivedAt(end - 1); dated && end > p.Start {
		if grown = min(t, arrived); committed >= end {
			grown = min(grown, firstPast(p.Commits, end-1).At)
		}
		entries = append(slices.Clip(entries[:sort.Search(len(entries), func(i int) bool { return max(entries[i].Asked, entries[i].Stamp) > grown })]),
			snapshot.TimeIndexEntry{Asked: grown, Offset: end - 1, Stamp: grown})
	}
	return snapshot.Partition{
		ID: p.ID, Access: p.Log.Access, Seen: t, Placements: presumedLeader(p, t), TimeIndex: entries, Producers: pastProducers(p.Log.Producers),
		Start: snapshot.Series{{At: grown, Offset: min(start, end)}}, End: snapshot.Series{{At: grown, Offset: end}},
	}
}

// presumedLeader takes a partition's earliest known leader for that of a past time, as leaders seldom move. If they
// have moved since, a past backlog does not line up with any one of them.
func presumedLeader(p *Partition, t snapshot.Time) snapshot.Placements {
	if seen := p.Placements(); len(seen) > 0 && seen[0].Leader != snapshot.NoLeader {
		return snapshot.Placements{{At: t, Leader: seen[0].Leader}}
	}
	return nil
}

// pastProducers keeps what also held earlier: that no producer of a partition is transactional.
func pastProducers(producers *snapshot.Producers) *snapshot.Producers {
	if producers == nil || producers.Transactional > 0 {
		return nil
	}
	return producers
}

// logAt gives the group's dated events up to a time, in files that end then.
func (past *Past) logAt(t snapshot.Time) snapshot.Log {
	var log snapshot.Log
	group := snapshot.LogGroup{Name: past.Name, Configs: past.Log.Configs}
	if own := past.Snapshot.Log.Group(past.Name); own != nil {
		group.Client = own.Client
	}
	for i := range past.Log.Events {
		if e := past.Log.Events[i]; e.Dated() && e.At <= t {
			e.Zoneless = false
			group.Events = append(group.Events, e.LogEvent)
		}
	}
	for _, file := range past.Snapshot.Log.Files {
		first, last := past.logSpan(file.Name)
		file.First, file.Last, file.Zoneless = min(first, t), min(last, t), false
		log.Files = append(log.Files, file)
	}
	if len(group.Events) > 0 {
		log.Groups = []snapshot.LogGroup{group}
	}
	return log
}
