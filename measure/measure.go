// Package measure derives what is known of a group from a snapshot, once, for all
// rules to read: who holds what, how long records have waited, how often members
// commit, which way lag is going and how the membership has changed.
//
// [Derive] first checks the sources against each other and moves them onto one
// [Clock]. It then joins samples, history and logs into each partition's commits
// and the group's [Timeline]. Every measure reads those and not a source, so more
// evidence only reaches further back or narrows a measure's [Bounds].
//
// It measures and does not judge. Whether a wait is a stall, or a count of
// rebalances too high, is for the rules to say.
package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Kind is what a group is used for.
type Kind string

// The kinds of group.
const (
	// NotSeen is a group that was not described: there is no cluster, it does
	// not exist yet, or the broker would not say.
	NotSeen  Kind = ""
	Classic  Kind = "classic"
	Consumer Kind = "consumer" // KIP-848
	// SelfManaged has no members: its consumers assign partitions themselves.
	SelfManaged Kind = "self-managed"
	Connect     Kind = "connect"
	Share       Kind = "share"
	Streams     Kind = "streams" // KIP-1071
	// Other uses the group protocol for something else, such as an election.
	Other Kind = "other"
)

// Subject says what to measure.
type Subject struct {
	// Name is empty for a consumer whose files name no group.
	Name string
	// Config is the consumer about to ship, if files were given.
	Config *snapshot.ConsumerConfig
	// Client is the one that the user named, if any.
	Client clients.Client
	// RunsEvery is the schedule that the user gave for a job, if any.
	RunsEvery time.Duration
	// Alone says that the run is about no other group.
	Alone bool
	// Earlier is what the baseline has of the group.
	Earlier Earlier
	// Newest is the time of the newest record in the history of any group of the run.
	Newest snapshot.Time
	// Outages are those that a timeline has found in the group's past.
	Outages []Outage
	// Clock, if set, takes the place of the estimate.
	Clock *Reading
}

// Group is the measures of one group. Its times are on the broker's clock.
type Group struct {
	Name     string
	Snapshot *snapshot.Snapshot
	// Live is the cluster's evidence; nil if there is none about this group.
	Live *snapshot.Group
	// History is as much of Live.History as can be believed. Its Access says why it is empty.
	History snapshot.History
	// Config is nil without --consumer-config.
	Config *snapshot.ConsumerConfig

	Kind  Kind
	Clock Clock
	// Now is the time of the latest evidence, and Watched how long the group
	// has been sampled.
	Now     snapshot.Time
	Watched time.Duration

	State snapshot.State
	// RebalancingFor is how long the group has been seen in mid-rebalance.
	RebalancingFor time.Duration
	// Assignor is the elected one, or during a rebalance the last one known.
	Assignor string
	// Generation is the classic generation or the group epoch; 0 is unknown.
	Generation int32

	// Client is whose defaults and advice apply, and LiveClient what most
	// running members look like. They differ when a deploy changes the client.
	Client     Guess
	LiveClient Guess

	Members []*Member
	// Partitions are those of every topic that the group subscribes to or has
	// commits on. Whole is the subscribed ones, and Unowned those of them that
	// no member holds.
	Partitions     []*Partition
	Whole, Unowned Assignment
	// Unseen lists the topics and partitions whose offsets could not be read.
	Unseen []snapshot.Access

	// CommitInterval is how often the group's members commit, taken together.
	CommitInterval CommitInterval
	Lag            Lag
	Timeline       Timeline
	Churn          Churn
	// Change is nil unless the group is behind, and is known to have kept up before.
	Change *Change

	Log     Log
	Earlier Earlier

	// removed is when history last shows one of the Partitions lose its commit, and with it all earlier ones.
	removed snapshot.Time
	overrun Batches
	room    room
}

// Derive measures one group.
func Derive(snap *snapshot.Snapshot, subject Subject) *Group {
	g := released.Get().(*Group)
	*g = Group{room: g.room, Name: subject.Name, Snapshot: snap, Config: subject.Config, Live: snap.Group(subject.Name), Now: snap.Taken, Earlier: subject.Earlier}
	if g.Live != nil {
		g.placeMembers()
		g.dropLaterHistory()
		g.checkHistory()
	}
	if g.Live != nil && len(g.Live.Views) > 0 {
		g.Kind = kindOf(g.Live)
		if n := len(g.Live.Samples); n > 0 {
			g.Watched = g.Live.Samples[n-1].Sub(g.Live.Samples[0])
		}
		g.listPartitions()
		g.findRemoval()
		g.setClock(subject)
		g.describe()
		g.findGenerations()
		g.findMembers()
		g.assignPartitions()
	}
	g.readLog(subject.Alone)
	g.guessClients(subject.Client)
	if g.Kind != NotSeen {
		g.measureIntervals()
		g.measureProgress()
	}
	g.buildTimeline()
	g.decideReasons(subject.RunsEvery, subject.Outages)
	g.measureChurn()
	g.overrun = g.findOverrun()
	if g.Kind != NotSeen {
		g.measureLag()
		g.measureChange()
	}
	// A running group would have committed by now, and that would have shown the broker's clock.
	if len(g.Clock.Others) > 0 && (g.Watched >= min(g.CommitInterval.Allowance(), max(SlowBatch, g.LateAfter())) || g.atRest()) {
		g.Clock.Others = nil
	}
	return g
}

func (g *Group) describe() {
	views := g.Live.Views
	latest := views[len(views)-1]
	g.Now = max(latest.Last, g.History.Through)
	if n := len(g.Live.Samples); n > 0 {
		g.Now = max(g.Now, g.Live.Samples[n-1])
	}
	g.State = latest.State
	for i := len(views) - 1; i >= 0 && inRebalance(views[i].State); i-- {
		g.RebalancingFor = latest.Last.Sub(views[i].First)
	}
}

func kindOf(live *snapshot.Group) Kind {
	switch {
	case live.Described.Status == snapshot.StatusAbsent:
		return NotSeen
	case live.Type == snapshot.TypeShare:
		return Share
	case live.Type == snapshot.TypeStreams:
		return Streams
	case live.Type == snapshot.TypeConsumer:
		return Consumer
	case live.ProtocolType == "consumer":
		return Classic
	case live.ProtocolType == "":
		return SelfManaged
	case live.ProtocolType == "connect":
		return Connect
	}
	return Other
}

func inRebalance(state snapshot.State) bool {
	return slices.Contains([]snapshot.State{snapshot.StatePreparing, snapshot.StateCompleting, snapshot.StateAssigning, snapshot.StateReconciling}, state)
}

// Rebalancing reports whether a rebalance is under way.
func (g *Group) Rebalancing() bool { return inRebalance(g.State) }

// Halted reports whether a rebalance keeps every member from committing, as a
// classic one does, eager or not.
func (g *Group) Halted() bool { return g.Kind == Classic && g.Rebalancing() }

// HasMembers reports whether members join this kind of group.
func (g *Group) HasMembers() bool { return g.HasMembership() || g.Kind == Share || g.Kind == Connect }

// HasMembership reports whether each of this group's partitions is assigned to one member.
func (g *Group) HasMembership() bool { return g.Kind == Classic || g.HasEpochs() }

// HasEpochs reports whether the coordinator moves partitions one member at a time, as under KIP-848.
func (g *Group) HasEpochs() bool { return g.Kind == Consumer || g.Kind == Streams }

// HasOffsets reports whether this kind of group keeps its progress in offsets. Those
// of a share group are its start offsets, before which every record is finished.
func (g *Group) HasOffsets() bool {
	return g.HasMembership() || g.Kind == SelfManaged || g.Kind == Share
}

// Started is the time of the group's first sample.
func (g *Group) Started() snapshot.Time {
	if len(g.Live.Samples) == 0 {
		return g.Now
	}
	return g.Live.Samples[0]
}

// CommitsFrom is the time since which every commit of the group is known.
func (g *Group) CommitsFrom() snapshot.Time {
	// History has a share group's members, and not its offsets.
	if g.History.Access.OK() && g.Kind != Share {
		return min(max(g.History.From, g.removed), g.Started())
	}
	return g.Started()
}

// resolution is how late a commit or a rebalance may have been noticed.
func (g *Group) resolution() time.Duration {
	if samples := g.Live.Samples; len(samples) > 1 && g.CommitsFrom() == g.Started() {
		return g.Watched / time.Duration(len(samples)-1)
	}
	return 0
}

// Ago is how long before Now something happened. It is never negative.
func (g *Group) Ago(t snapshot.Time) time.Duration { return max(0, g.Now.Sub(t)) }

// AssignmentOf is the assignment that a subscribed partition is part of.
func (g *Group) AssignmentOf(p *Partition) *Assignment {
	if p.Owner == nil {
		return &g.Unowned
	}
	return &p.Owner.Assignment
}

// Assignments lists each member's assignment, and then the unowned partitions if there are any.
func (g *Group) Assignments() []*Assignment {
	assignments := make([]*Assignment, 0, len(g.Members)+1)
	for _, m := range g.Members {
		assignments = append(assignments, &m.Assignment)
	}
	if len(g.Unowned.Partitions) > 0 {
		assignments = append(assignments, &g.Unowned)
	}
	return assignments
}
