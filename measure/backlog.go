package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// MarkerLag is the lag that one transaction marker leaves for good with clients that commit
	// "last record + 1". An application that commits each record's own offset leaves the same.
	MarkerLag = 1
	// markerDelay is the default transaction timeout: the longest that a marker follows its record.
	markerDelay = time.Minute
	// abortedTail is a commit marker and then an aborted transaction of one record.
	abortedTail = 3
	// smallTail is the most offsets that are suspected of being markers and aborted records
	// where nothing shows whether the partition has a transactional producer.
	smallTail = 50
)

// Unread is what the offsets past a commit are.
type Unread int

// The kinds of unread offsets.
const (
	// NothingUnread means that there are none, or that they were shown to hold nothing to deliver.
	NothingUnread Unread = iota
	// AssumedMarker is a single offset, which is taken for a transaction marker.
	AssumedMarker
	// InTransaction means that the commit waits at the last stable offset.
	InTransaction
	// AwaitingState means that a Streams task restores its state before it reads them.
	AwaitingState
	// MaybeAborted is a backlog that has stopped growing, and may be only markers and aborted records.
	MaybeAborted
	// Records is a backlog that the consumer could read.
	Records
)

// neverStarted finds the one member that has committed on none of its
// partitions while the others have on all of theirs. No reset policy sorts
// partitions by member, so all that it holds is unread.
func (g *Group) neverStarted() *Member {
	var laggard *Member
	others := 0
	for _, m := range g.Members {
		committed := len(m.Partitions) - len(partitionsWith(m.Partitions, func(p *Partition) bool { return p.Committed == snapshot.NoOffset }))
		switch {
		case committed == len(m.Partitions):
			others += committed
		case committed > 0 || len(m.Partitions) < 2 || laggard != nil:
			return nil
		default:
			laggard = m
		}
	}
	// A member with a topic of its own may just have had nothing to read.
	if laggard == nil || others < 2 || slices.ContainsFunc(g.Members, func(m *Member) bool { return !slices.Equal(m.Topics, laggard.Topics) }) {
		return nil
	}
	return laggard
}

func (g *Group) measurePosition(p *Partition, neverStarted bool) {
	p.End = p.Log.End.Last().Offset
	p.Start = min(p.End, max(0, p.Log.Start.Last().Offset))
	p.Stable = p.End
	if len(p.Log.Stable) > 0 {
		p.Stable = min(p.End, p.Log.Stable.Last().Offset)
	}
	p.readsCommitted = p.waitedForTransaction()
	p.ProduceRate, p.RateKnown = p.produceRate()

	next := max(p.Committed, p.Start)
	switch {
	case p.Committed > p.End:
		return
	case p.Committed != snapshot.NoOffset:
		if p.Lag = p.End - next; len(p.unfinished) > 0 {
			p.Lag = p.unfinished.Last().Offset
		}
	case !neverStarted:
		// The reset policy is invisible, but under none may a consumer pass
		// over what arrives while it holds the partition.
		next = max(p.Start, p.EndAt(max(p.HeldSince, g.CommitsFrom())))
	}
	if p.Dated = true; next < p.End {
		var arrived snapshot.Time
		arrived, p.Dated = p.ArrivedAt(next)
		p.Age, p.firstRecord = g.Ago(arrived), next+MarkerLag
		if p.Committed != next || g.cannotBeMarker(p, arrived) {
			p.firstRecord = next
		}
		if p.Unread = g.classifyUnread(p, next); p.Unread >= MaybeAborted {
			p.Backlog = p.End - next
		}
	}
}

// cannotBeMarker reports whether the offset at the commit was written after that commit, and either
// too long after it to end a transaction, or on a partition that has no transactional producer.
func (g *Group) cannotBeMarker(p *Partition, arrived snapshot.Time) bool {
	after := arrived.Sub(p.Moves.Last().At)
	if producers := p.Log.Producers; producers != nil && producers.Access.OK() {
		// Where a verdict would rest on one timestamp, that may be from a clock that is a little ahead.
		if p.End-p.Committed == MarkerLag && p.Committed < p.Log.End[0].Offset {
			after -= producerSlack
		}
		return after > 0 && producers.Transactional == 0
	}
	// Between two lookups by time, an arrival is only an estimate.
	earliest, _ := p.stampBounds(p.Committed)
	return after > markerDelay && (p.Committed >= p.Log.End[0].Offset || earliest.At.Sub(p.Moves.Last().At) > markerDelay)
}

func (g *Group) classifyUnread(p *Partition, next int64) Unread {
	counted := slices.IndexFunc(p.Log.Remainders, func(r snapshot.Remainder) bool { return r.Access.OK() && r.From == p.Committed })
	switch {
	case p.Stable < p.End && next <= p.Stable && p.Stable-next <= MarkerLag:
		return InTransaction
	case p.Owner != nil && holds(p.Owner.Restoring, p):
		return AwaitingState
	case len(p.unfinished) > 0 && p.Lag == 0:
		return NothingUnread
	case counted >= 0 && p.Log.Remainders[counted].Records > MarkerLag:
		return Records
	case counted >= 0 && p.Log.Remainders[counted].Records == 0 && p.Log.Remainders[counted].To >= p.End:
		return NothingUnread
	case p.firstRecord >= p.End:
		return AssumedMarker
	}
	// Where a transaction is likely to have ended the log, a shorter pause counts, so that it is seen before a stall would be.
	suspected, likely := p.End-next <= smallTail, p.End-next <= abortedTail
	if producers := p.Log.Producers; producers != nil && producers.Access.OK() {
		if suspected = producers.Transactional > 0; producers.End == p.End && markersSince(producers, g.Now.Add(-p.Age)) >= p.End-next {
			return NothingUnread
		}
		likely = suspected
	}
	recent := SlowBatch
	if likely {
		recent = longBatch
	}
	// A broker's clock that is ahead may be known only from the newest marker, which then always looks recent.
	misdated := likely && g.Clock.Offset > 0 && len(p.Log.End) == 1
	if suspected && (misdated || !g.stillArriving(p, p.End-next, recent)) {
		return MaybeAborted
	}
	return Records
}

// markersSince counts the producers whose last write was the marker of a transaction, at or after a time.
func markersSince(producers *snapshot.Producers, t snapshot.Time) (markers int64) {
	for _, producer := range producers.Latest {
		if producer.Transactional && producer.Open == nil && producer.LastWrite >= t {
			markers++
		}
	}
	return markers
}

// stillArriving reports whether the last of some unread offsets is recent, or is followed
// by no longer a pause than twice the usual one between them.
func (g *Group) stillArriving(p *Partition, unread int64, recent time.Duration) bool {
	newest, _ := p.ArrivedAt(p.End - 1)
	idle := g.Ago(newest)
	return idle <= recent || (unread > abortedTail && idle <= OverdueFactor*(p.Age-idle)/time.Duration(unread-1))
}

// Idle reports whether records have stopped arriving on a partition that has a backlog.
func (g *Group) Idle(p *Partition) bool { return !g.stillArriving(p, p.Backlog, SlowBatch) }

func (p *Partition) waitedForTransaction() bool {
	return slices.ContainsFunc(p.sampled, func(commit snapshot.Point) bool {
		stable := p.Log.Stable.Until(commit.At).Last().Offset
		return commit.Offset <= stable && stable-commit.Offset <= MarkerLag && stable+MarkerLag < p.EndAt(commit.At)
	})
}

// Waits reports whether a partition's Age is that of something unread. A single offset
// counts while it is new, since it is more often a record that is about to be committed.
func (p *Partition) Waits() bool {
	return p.Unread > AssumedMarker || (p.Unread == AssumedMarker && p.Age <= SlowBatch)
}
