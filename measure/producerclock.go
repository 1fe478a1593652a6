package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// secondSample is how long a group has been watched once a second sample could show its logs grow.
	secondSample = 900 * time.Millisecond
	// closeEnough is the widest range of offsets that counts as knowing a clock. It is less than half the age of an old backlog.
	closeEnough = 36 * time.Second
)

// timestampEvidence is what is known of the clock of one topic's producers.
type timestampEvidence struct {
	partitions []*Partition
	// againstLocal bounds its lead over kdoctor's clock: no record is stamped after it was seen,
	// and one that arrived between two samples was stamped then.
	againstLocal offsetRange
	// overBroker is its least lead over the broker's clock, as no record is stamped after a
	// commit has covered it. That is the lead itself if the group ever kept up.
	overBroker time.Duration
	// newest is the newest timestamp known. newestDated says that it is that of a log's last record, or nearly.
	newest      snapshot.Time
	newestDated bool
}

// mayShareBrokersClock reports whether no record was stamped after a commit covered it. A broker that is taken
// to be ahead makes every wait longer, so then a commit must also have followed a timestamp closely.
func (e *timestampEvidence) mayShareBrokersClock() bool {
	return e.overBroker <= producerSlack && (e.againstLocal.high < 0 || e.overBroker >= -SlowBatch)
}

func (g *Group) timestampEvidence(partitions []*Partition) *timestampEvidence {
	e := &timestampEvidence{partitions: partitions, againstLocal: anyOffset, overBroker: anyOffset.low}
	for _, p := range partitions {
		if p.Log == nil {
			continue
		}
		ends := p.Log.End
		e.newestDated = e.newestDated || reachesEnd(p.Log)
		for _, entry := range p.Log.TimeIndex {
			// The record is the entry's own, or else the one before, which is older than was asked for.
			record, latest := entry.Offset, entry.Stamp
			if entry.Stamp == 0 {
				record, latest = entry.Offset-1, entry.Asked
			}
			seen := firstPast(ends, record)
			if before := g.sampleBefore(seen.At); before != 0 && record >= ends[0].Offset {
				e.againstLocal.high = min(e.againstLocal.high, latest.Sub(before))
			}
			if entry.Stamp == 0 {
				continue
			}
			e.againstLocal.low = max(e.againstLocal.low, entry.Stamp.Sub(seen.At))
			e.newest = max(e.newest, entry.Stamp)
			if commit := firstPast(p.Commits, record); commit.Offset > record && commit.Offset <= ends.Last().Offset {
				e.overBroker = max(e.overBroker, entry.Stamp.Sub(commit.At))
			}
		}
	}
	return e
}

// reachesEnd reports whether a lookup by time found one of a log's last records: the very
// last, or one that the rest followed within moments if they came as fast as those before it.
func reachesEnd(log *snapshot.Partition) bool {
	var first, last snapshot.TimeIndexEntry
	for _, entry := range log.TimeIndex {
		if entry.Stamp != 0 {
			first, last = cmp.Or(first, entry), entry
		}
	}
	if last.Stamp == 0 {
		return false
	}
	rest := float64(log.End[0].Offset - 1 - last.Offset)
	records, took := float64(last.Offset-first.Offset), last.Stamp.Sub(first.Stamp)
	return rest <= 0 || (records > 0 && rest*took.Seconds() <= freshWithin.Seconds()*records)
}

// producerClock takes a topic's producers to share the broker's clock or kdoctor's, if the
// evidence allows it. Of the two, it takes the one by which the newest record is the more recent.
func (g *Group) producerClock(e *timestampEvidence) ProducerClock {
	local := -g.Clock.Offset
	r := offsetRange{max(e.overBroker, e.againstLocal.low+local), e.againstLocal.high + local}
	clock := ProducerClock{Topic: e.partitions[0].Topic.Name, Known: true}
	// A second sample shows whether old timestamps are those of an idle log.
	unsettled := r.low < min(0, local)-freshWithin && r.low >= -largestDoubt && g.Watched < secondSample
	for _, clock.Offset = range []time.Duration{min(0, local), max(0, local)} {
		if !r.admits(clock.Offset, producerSlack) || (unsettled && g.Clock.ProducersBehind) {
			continue
		}
		if other := (Reading{g.Clock.Offset, true}); unsettled && !slices.Contains(g.Clock.Others, other) {
			g.Clock.Others = append(g.Clock.Others, other)
		}
		return clock
	}
	// The least offset that fits gives the least ages that fit.
	near := e.newestDated || r.low == e.overBroker || r.high-r.low <= closeEnough || unsettled
	clock.Offset, clock.Known = r.low, near && r.low.Abs() <= largestError
	return clock
}

// atRest reports whether a running group has read everything, and nothing is known to have happened to
// it. There is then no wait, commit or departure whose time could matter.
func (g *Group) atRest() bool {
	stirs := func(p *Partition) bool {
		readToItsEnd := p.LagKnown() && p.Committed == p.End && p.Stable == p.End
		return !readToItsEnd || len(p.Moves) > 1 || len(p.Log.End) > 1
	}
	onlyClusterTells := g.Config == nil && !g.Log.Tells
	onlyJoined := len(g.Timeline.Departures) == 0 && g.Timeline.Count() <= len(g.Members)
	return len(g.Members) > 0 && onlyClusterTells && onlyJoined && len(g.Live.Removed) == 0 && !slices.ContainsFunc(g.Partitions, stirs)
}
