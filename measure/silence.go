package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// SilentTopic is a subscribed topic that has had no record for snapshot.SilentAfter.
type SilentTopic struct {
	Partitions []*Partition
	// Access says why its past is not known, and is empty in the snapshot of an earlier release. The rest is set only if it is.
	Access snapshot.Access
	// Last is the time of its newest record, and Rate the records a second in the hour before.
	Last snapshot.Time
	Rate float64
	// Past is the length of its known traffic. Whole says that nothing before that was deleted.
	Past  time.Duration
	Whole bool
	// LongestWait is the longest that the next record took to come, at any of so many Lookups in that past.
	LongestWait time.Duration
	Lookups     int
	// Witnessed says that the commits show the silence too, whatever the producers' clock:
	// the group has read everything, and has had nothing new to commit for snapshot.SilentAfter.
	Witnessed bool
}

// SilentTopics lists the group's silent topics. The collector has looked up each one's past once, for all groups.
func (g *Group) SilentTopics() (silent []SilentTopic) {
	for _, partitions := range ByTopic(g.Whole.Partitions) {
		topic := partitions[0].Topic
		if topic.Silence == nil && !silentByLadder(topic) {
			continue
		}
		// A partition that cannot be read may be the one that has the records.
		if slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Log == nil }) {
			continue
		}
		s := SilentTopic{Partitions: partitions}
		if past := topic.Silence; past != nil {
			s.Access, s.Last, s.Past = past.Access, past.Last.Add(-g.producersLead(partitions)), past.Last.Sub(past.First)
			s.Rate, s.LongestWait, s.Lookups = float64(past.LastHour)/time.Hour.Seconds(), past.LongestWait, past.Lookups
			s.Whole = !slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Start > 0 })
			s.Witnessed = !slices.ContainsFunc(partitions, func(p *Partition) bool {
				return !p.LagKnown() || p.Lag > MarkerLag || g.Ago(max(p.Moved(), g.CommitsFrom())) < snapshot.SilentAfter
			})
		}
		silent = append(silent, s)
	}
	return silent
}

// producersLead is how far a topic's timestamps were taken to be ahead of the broker's clock.
// If they were set aside, it takes the clock by which a record is the more recent.
func (g *Group) producersLead(topic []*Partition) time.Duration {
	for _, p := range topic {
		if len(p.Log.TimeIndex) > 0 {
			return p.stamped.TimeIndex[0].Asked.Sub(p.Log.TimeIndex[0].Asked)
		}
	}
	return min(0, -g.Clock.Offset)
}

// silentByLadder reports whether a topic has records, and its lookups by time show that none is recent.
func silentByLadder(topic *snapshot.Topic) (silent bool) {
	for i := range topic.Partitions {
		p := &topic.Partitions[i]
		end := p.End.Last().Offset
		if p.Start.Last().Offset == end {
			continue
		}
		none := func(e snapshot.TimeIndexEntry) bool {
			return e.Offset >= end && p.Seen.Sub(e.Asked) >= snapshot.SilentAfter
		}
		if silent = slices.ContainsFunc(p.TimeIndex, none); !silent {
			return false
		}
	}
	return silent
}
