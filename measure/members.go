package measure

import (
	"cmp"
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// Member is a current member. What a description leaves out is filled in from
// history: the timeouts always, and the assignment during a classic rebalance.
type Member struct {
	snapshot.Member
	Assignment
	// Client is what it looks like, or what the user or a log says that it is.
	Client clients.Client
	// Name tells it from the others in a sentence: "orders-3 on 10.0.0.7".
	Name string
	// Joined is when its first rebalance ended; 0 if before anything known.
	Joined snapshot.Time
}

// Assignment is a set of partitions that one consumer works through, and how that goes.
type Assignment struct {
	Partitions []*Partition
	// CommitInterval is the time between its commits, moved or not.
	CommitInterval CommitInterval
	// SinceCommit is how long records have waited without any commit, moved or not.
	// It is zero if none wait.
	SinceCommit Bounds
	// Committed is its last commit and Moved the last that changed an offset;
	// each is 0 if none was seen.
	Committed, Moved snapshot.Time
	Trend            Trend
	Harm             Harm
	Batches          Batches
}

// Backlogged lists the partitions on which records wait.
func (a *Assignment) Backlogged() []*Partition {
	return partitionsWith(a.Partitions, func(p *Partition) bool { return p.Backlog > 0 })
}

// partitionsWith lists the partitions that pass a test. It allocates once at most.
func partitionsWith(partitions []*Partition, passes func(*Partition) bool) (kept []*Partition) {
	for i, p := range partitions {
		if !passes(p) {
			continue
		}
		if kept == nil {
			kept = make([]*Partition, 0, len(partitions)-i)
		}
		kept = append(kept, p)
	}
	return kept
}

// Lag sums the partitions whose lag is known, and reports whether there is any.
func (a *Assignment) Lag() (records int64, known bool) {
	for _, p := range a.Partitions {
		if p.LagKnown() {
			records, known = records+p.Lag, true
		}
	}
	return records, known
}

// ProduceRate is how many records a second its partitions are sent.
func (a *Assignment) ProduceRate() float64 { return partitionSet(a.Partitions).produceRate() }

// NameOf names a member that need not be in the group any more.
func NameOf(m *snapshot.Member) string {
	name := cmp.Or(m.ClientID, m.InstanceID, m.ID)
	if task, isSink := clients.SinkTaskOf(m.ClientID); isSink {
		name = task.String()
	}
	if m.Pod != nil && m.Pod.Name == name {
		return name
	}
	if m.Pod != nil {
		return name + " in pod " + m.Pod.Name
	}
	if m.Host == "" {
		return name
	}
	return name + " on " + m.Host
}

// Count is the number of partitions in an assignment.
func Count(assignment []snapshot.TopicPartitions) int {
	n := 0
	for _, t := range assignment {
		n += len(t.Partitions)
	}
	return n
}

func holds(assignment []snapshot.TopicPartitions, p *Partition) bool {
	return slices.ContainsFunc(assignment, func(t snapshot.TopicPartitions) bool {
		return t.Topic == p.Topic.Name && slices.Contains(t.Partitions, p.ID)
	})
}

func (g *Group) findMembers() {
	view := &g.Live.Views[len(g.Live.Views)-1]
	g.Assignor, g.Generation = view.Assignor, generationOf(view)
	var recorded map[string]*snapshot.Member
	if last := g.Timeline.lastGeneration(); last != nil {
		g.Assignor, g.Generation = cmp.Or(g.Assignor, last.Assignor), max(g.Generation, last.Number)
		recorded = byID(last.Members)
	}
	joined := g.Timeline.joinTimes()
	names := make(map[string]int, len(view.Members))
	g.Members = make([]*Member, len(view.Members))
	block := g.room.members.take(len(view.Members))
	for i := range block {
		m, described := &block[i], &view.Members[i]
		m.Member, m.Name, m.Joined = *described, NameOf(described), joined[described.ID]
		if past := recorded[m.ID]; past != nil {
			m.SessionTimeout, m.RebalanceTimeout, m.Protocols = past.SessionTimeout, past.RebalanceTimeout, past.Protocols
			if g.Halted() {
				m.Topics, m.Assigned, m.Owned = past.Topics, past.Assigned, past.Owned
				m.Generation, m.SubscriptionVersion = past.Generation, past.SubscriptionVersion
			}
		}
		names[m.Name]++
		g.Members[i] = m
	}
	for _, m := range g.Members {
		if names[m.Name] > 1 {
			m.Name += " (" + cmp.Or(m.InstanceID, "member "+words.MemberIDEnd(m.ID)) + ")"
		}
	}
	slices.SortFunc(g.Members, func(a, b *Member) int {
		return cmp.Or(cmp.Compare(a.ClientID, b.ClientID), cmp.Compare(a.Host, b.Host), cmp.Compare(a.ID, b.ID))
	})
}

func byID(members []snapshot.Member) map[string]*snapshot.Member {
	index := make(map[string]*snapshot.Member, len(members))
	for i := range members {
		index[members[i].ID] = &members[i]
	}
	return index
}

// generationOf reads the generation off a description, or gives 0. Classic
// members report the one that they had before they last joined.
func generationOf(view *snapshot.View) int32 {
	generation := view.Epoch
	for i := range view.Members {
		if reported := view.Members[i].Generation; reported > 0 {
			generation = max(generation, reported+1)
		}
	}
	return generation
}
