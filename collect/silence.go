package collect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Whether a topic's silence is unusual shows only in its own past. That takes some hundred lookups by time, so it is
// read once for each silence, and not at all for a topic that has records, or that the ladder shows to have no past.

const (
	// leastPast and leastPastRecords are what a topic needs to have had any usual traffic.
	leastPast        = time.Hour
	leastPastRecords = 100
	// A sample reads the past of this many topics, with this many partitions in all. The rest are left to the next.
	silencesPerSample   = 100
	silentLogsPerSample = lookupsPerRound / (searchWays + 1)
	// silenceRetry is the least time before a topic is looked at again, unless it was left out.
	silenceRetry = time.Minute

	noPast          = "it has no traffic to compare with"
	tooManySilences = "too many topics are silent to look up the past of each; check this group by name"
)

// A vigil is what is remembered of a topic between samples.
type vigil struct {
	// grew is when a record was last seen to arrive, and due when to ask whether the topic has fallen silent.
	grew, due snapshot.Time
}

// A quietTopic is one that may have been silent for snapshot.SilentAfter.
type quietTopic struct {
	*snapshot.Topic
	*vigil
	// logs are those that have records, the longest first.
	logs []*log
	// skew is how far its timestamps are ahead of our clock.
	skew time.Duration
	// now, and the bounds of the newest record, are on the producers' clock. newest is 0 until a record has been found.
	now, newest, nothingSince snapshot.Time
	past                      snapshot.Silence
}

// readSilences gives each topic that has fallen silent its past, and takes it from each that has records again.
func (c *Collector) readSilences(ctx context.Context, logs []*log) {
	quiet := c.quietTopics(logs)
	c.completeLadders(ctx, quiet)
	quiet = slices.DeleteFunc(quiet, (*quietTopic).settledByLadder)
	// A silence that began within the ladder's reach comes first, as it may be an incident.
	slices.SortStableFunc(quiet, func(a, b *quietTopic) int {
		return cmp.Or(cmp.Compare(b.newest, a.newest), cmp.Compare(b.records(), a.records()))
	})
	partitions := 0
	for i, t := range quiet {
		if partitions += len(t.logs); i >= silencesPerSample || (i > 0 && partitions > silentLogsPerSample) {
			quiet = postpone(quiet, i)
			break
		}
	}
	c.readPasts(ctx, c.findNewest(ctx, quiet))
}

// postpone leaves all but the first few topics to a later sample.
func postpone(topics []*quietTopic, keep int) []*quietTopic {
	keep = min(keep, len(topics))
	for _, t := range topics[keep:] {
		t.Silence = &snapshot.Silence{Access: snapshot.Access{Status: snapshot.StatusSkipped, Reason: tooManySilences}}
	}
	return topics[:keep]
}

// quietTopics lists the topics that are due for a look. The logs are sorted by topic.
func (c *Collector) quietTopics(logs []*log) (quiet []*quietTopic) {
	now := c.pool.Now()
	if len(c.vigils) > len(c.snapshot.Topics) {
		maps.DeleteFunc(c.vigils, func(name string, _ *vigil) bool { return c.snapshot.Topic(name) == nil })
	}
	for len(logs) > 0 {
		topic, n := c.snapshot.Topic(logs[0].Topic), 1
		for n < len(logs) && logs[n].Topic == topic.Name {
			n++
		}
		own := logs[:n]
		if logs = logs[n:]; c.vigils[topic.Name] == nil || own[0].first {
			c.vigils[topic.Name] = &vigil{}
		}
		v := c.vigils[topic.Name]
		if slices.ContainsFunc(own, func(l *log) bool { return !l.first && l.end > l.earlierEnd }) {
			topic.Silence, v.grew, v.due = nil, now, now.Add(snapshot.SilentAfter)
		}
		// A partition that cannot be read may be the one that has the records.
		if now < v.due || n < len(topic.Partitions) {
			continue
		}
		t := &quietTopic{Topic: topic, vigil: v, skew: c.skews[topic.Name], now: now.Add(c.skews[topic.Name])}
		if t.readLadder(own); t.hasRecentRecord() {
			continue
		}
		t.logs = slices.DeleteFunc(slices.Clone(own), func(l *log) bool { return l.start == l.end })
		slices.SortStableFunc(t.logs, func(a, b *log) int { return cmp.Compare(b.end-b.start, a.end-a.start) })
		if t.records() < leastPastRecords {
			t.conclude(absent(noPast))
			continue
		}
		quiet = append(quiet, t)
	}
	return quiet
}

// readLadder bounds the newest record by the lookups that the logs already have.
func (t *quietTopic) readLadder(logs []*log) {
	t.nothingSince = 0
	for _, l := range logs {
		bound := t.now
		for _, entry := range l.evidence.TimeIndex {
			if t.newest = max(t.newest, entry.Stamp); entry.Offset >= l.end {
				bound = min(bound, entry.Asked)
			}
		}
		if l.start < l.end {
			t.nothingSince = max(t.nothingSince, bound)
		}
	}
}

// hasRecentRecord reports whether the topic is known not to be silent, and then sets the time of the next look.
func (t *quietTopic) hasRecentRecord() bool {
	// The ladder was laid a moment before now.
	left := snapshot.SilentAfter - t.now.Sub(t.newest)
	if left < -harmlessSkew {
		return false
	}
	t.Silence, t.due = nil, t.ours(t.now).Add(min(max(left, silenceRetry), snapshot.SilentAfter))
	return true
}

// completeLadders gives the longest log of each topic the two rungs that settle most, where the ladder was too short for them.
func (c *Collector) completeLadders(ctx context.Context, quiet []*quietTopic) {
	ages := []time.Duration{snapshot.SilentAfter, leastPast}
	var short []*log
	for _, t := range quiet {
		if entries := t.logs[0].evidence.TimeIndex; len(entries) > 0 && t.now.Sub(entries[0].Asked) < leastPast && len(short) < lookupsPerRound/len(ages) {
			short = append(short, t.logs[0])
		}
	}
	if len(short) == 0 {
		return
	}
	c.lookUpTimes(ctx, short, func(l *log) []snapshot.Time { return []snapshot.Time{l.now().Add(-ages[0]), l.now().Add(-ages[1])} })
}

// settledByLadder reports whether the topic needs no further lookup, as it has a recent record or none that is old.
func (t *quietTopic) settledByLadder() bool {
	if t.readLadder(t.logs); t.hasRecentRecord() {
		return true
	}
	longest := t.logs[0]
	entries := longest.evidence.TimeIndex
	young := len(entries) > 0 && entries[0].Offset <= longest.start && t.nothingSince.Sub(entries[0].Stamp) < leastPast
	if young {
		t.conclude(absent(noPast))
	}
	return young
}

func (t *quietTopic) records() (offsets int64) {
	for _, l := range t.logs {
		offsets += l.end - l.start
	}
	return offsets
}

// ours moves a timestamp onto kdoctor's clock.
func (t *quietTopic) ours(stamp snapshot.Time) snapshot.Time { return stamp.Add(-t.skew) }

// conclude ends the look at a topic. It is looked at again when it has had a record, or if a lookup failed.
func (t *quietTopic) conclude(access snapshot.Access) {
	t.Silence, t.due = &snapshot.Silence{Access: access}, snapshot.MaxTime
	switch access.Status {
	case snapshot.StatusOK:
		t.past.Access, t.past.Last = access, t.newest
		t.Silence = &t.past
	case snapshot.StatusAbsent:
	default:
		t.due = t.ours(t.now).Add(silenceRetry)
	}
}
