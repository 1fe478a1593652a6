package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Validate checks what rules rely on: lists are in order, numbers are possible,
// and evidence that is marked as read is there. All that a collector gives is valid.
func (s *Snapshot) Validate() error {
	settings := s.Cluster.Settings
	return cmp.Or(
		span("its samples", s.Started, s.Taken),
		unless(len(s.Groups) == 0 || s.Started > 0, "it has groups but no time"),
		unless(s.Cluster.Brokers >= 0 && settings.MaxGroupSize >= 0 && settings.MaxConsumerGroupSize >= 0, "a count is negative"),
		durations(s.Since, settings.MinSessionTimeout, settings.MaxSessionTimeout, settings.OffsetsRetention, settings.ConsumerSessionTimeout, settings.ConsumerHeartbeat, settings.RetentionCheck),
		accesses(s.Cluster.Listing, settings.Access, s.Cluster.Quotas.Access, s.Cluster.Transactions),
		each(s.Cluster.Quotas.Fetch, (*Quota).validate),
		each(s.Cluster.CommitLogs, (*CommitLog).validate),
		rising("groups", s.Groups, func(g *Group) string { return g.Name }),
		rising("topics", s.Topics, func(t *Topic) string { return t.Name }),
		eachAtOnce(s.Groups, func(g *Group) error { return within(g.validate(s.Taken), "group %q", g.Name) }),
		each(s.Topics, func(t *Topic) error { return within(t.validate(s.Taken), "topic %q", t.Name) }),
		each(s.Consumers, (*ConsumerConfig).validate),
		within(s.Log.validate(), "its logs"),
		span("its list of pods", 0, s.PodList.Taken),
		each(s.Dumps, (*Dump).validate),
	)
}

func (c *ConsumerConfig) validate() error {
	known := ConsumerKeys()
	for key, setting := range c.Settings {
		if !slices.Contains(known, key) {
			return fmt.Errorf("the config of %q has a setting that kdoctor does not keep", c.Group)
		}
		if err := setting.validate(); err != nil {
			return err
		}
	}
	return each(c.Ignored, (*IgnoredKey).validate)
}

// A fix has an edit for each line of a value, so their number is bounded.
func (p *Place) validate() error {
	const mostContinued = 10_000
	return unless(p.Line >= 0 && p.Continued >= 0 && p.Continued <= mostContinued, "a setting is on lines that no file has")
}

// A log's times are whatever its lines say, so they need not be in order.
func (l *Log) validate() error {
	return cmp.Or(
		rising("groups", l.Groups, func(g *LogGroup) string { return g.Name }),
		unless(len(l.Groups) == 0 || l.Given(), "the files are missing"),
		each(l.Files, func(f *LogFile) error {
			return cmp.Or(span("a file", 0, f.First), span("a file", 0, f.Last), span("a file", 0, f.Modified))
		}),
		each(l.Groups, func(g *LogGroup) error {
			return cmp.Or(each(g.Events, func(e *LogEvent) error { return span("an event", 0, e.At) }), each(g.Configs, (*ConsumerConfig).validate))
		}),
	)
}

func (g *Group) validate(taken Time) error {
	return cmp.Or(
		accesses(g.Described, g.Fetched, g.History.Access),
		unless(g.Described.Status != "", "it does not say whether it was described"),
		unless(g.Type == "" || g.Type.known(), "its type is unknown"),
		unless(!g.Described.OK() || len(g.Views) > 0, "its description is missing"),
		unless(len(g.Samples) > 0 || !g.Fetched.OK() && len(g.Commits) == 0, "the times of its commits are missing"),
		unless(g.SignedBy == "" || g.SignedBy == SignerCurrent || g.SignedBy == SignerFormer, "the writer of its signature is unknown"),
		durations(g.SessionTimeout, g.Heartbeat, g.RecordLock),
		span("it", g.Taken, taken),
		timeline("coordinators", g.Coordinators, taken, func(c *Coordinator) Time { return c.At }),
		timeline("samples", g.Samples, taken, func(t *Time) Time { return *t }),
		timeline("descriptions", g.Views, taken, func(v *View) Time { return v.First }),
		timeline("descriptions", g.Views, taken, func(v *View) Time { return v.Last }),
		each(g.Views, func(v *View) error {
			return cmp.Or(span("a description", v.First, v.Last), validMembers(v.Members), validTopics(v.Stateful), validTopics(v.Repartition))
		}),
		validCommits(g.Commits, 0, taken), validCommits(g.Removed, 0, taken),
		within(g.OffsetsPartition.validate(taken), "its partition of the offsets topic"),
		within(g.Pending.validate(taken), "its pending commits"),
		within(g.History.validate(taken), "its history"),
		each(g.Pods, (*Pod).validate),
	)
}

func (t GroupType) known() bool {
	return t == TypeClassic || t == TypeConsumer || t == TypeShare || t == TypeStreams
}

// History has the broker's clock, which may be ahead of the snapshot's.
func (h *History) validate(taken Time) error {
	return cmp.Or(
		span("it", 0, h.From), span("it", 0, h.Newest), span("it", h.Through, taken),
		span("an arrival", 0, h.Arrival.Stamp), span("an arrival", h.Arrival.After, h.Arrival.By), span("an arrival", h.Arrival.By, taken),
		timeline("generations", h.Generations, MaxTime, func(g *Generation) Time { return g.At }),
		each(h.Generations, func(g *Generation) error {
			return cmp.Or(unless(g.Number >= 0 && g.Type.known(), "a generation has no number or type"), validMembers(g.Members))
		}),
		validCommits(h.Commits, 0, MaxTime), validCommits(h.Removed, NoOffset, MaxTime),
		durations(h.Throttled),
	)
}

func validMembers(members []Member) error {
	byID := func(a, b Member) int { return cmp.Compare(a.ID, b.ID) }
	return cmp.Or(
		unless(slices.IsSortedFunc(members, byID), "members are out of order"),
		each(members, func(m *Member) error {
			return within(cmp.Or(
				durations(m.SessionTimeout, m.RebalanceTimeout),
				validTopics(m.Topics),
				validPartitions(m.Assigned), validPartitions(m.Owned), validPartitions(m.Target),
				validPartitions(m.Shared), validPartitions(m.Restoring), validPartitions(m.Warming),
			), "member %q", m.ID)
		}),
	)
}

func validTopics(names []string) error {
	return rising("topics", names, func(name *string) string { return *name })
}

func validPartitions(list []TopicPartitions) error {
	return cmp.Or(
		rising("topics", list, func(entry *TopicPartitions) string { return entry.Topic }),
		each(list, func(entry *TopicPartitions) error {
			return cmp.Or(
				unless(len(entry.Partitions) == 0 || entry.Partitions[0] >= 0, "a partition is negative"),
				rising("partitions", entry.Partitions, func(id *int32) int32 { return *id }),
			)
		}),
	)
}

func validCommits(list []Commits, least int64, latest Time) error {
	for i := range list {
		var err error
		c := &list[i]
		switch {
		case i > 0 && list[i-1].Compare(*c) >= 0:
			err = errors.New("it is out of order")
		case c.Partition < 0:
			err = errors.New("the partition is negative")
		case len(c.Offsets) == 0:
			err = errors.New("it has no offset")
		default:
			if err = c.Offsets.validate(least, latest); err == nil {
				err = c.Lag.validate(0, latest)
			}
		}
		if err != nil {
			return within(err, "the commit on partition %d of %q", c.Partition, c.Topic)
		}
	}
	return nil
}

func (s Series) validate(least int64, latest Time) error {
	if err := timeline("offsets", s, latest, func(p *Point) Time { return p.At }); err != nil {
		return err
	}
	return unless(!slices.ContainsFunc(s, func(p Point) bool { return p.Offset < least }), "an offset is negative")
}

func (t *Topic) validate(taken Time) error {
	return cmp.Or(
		accesses(t.Access, t.Settings.Access),
		span("it", t.Recreated, taken), t.Silence.validate(),
		durations(t.Settings.Retention, t.Settings.SegmentAge),
		unless(t.Settings.RetentionBytes >= 0 && t.Settings.SegmentBytes >= 0, "its retention is negative"),
		unless(t.Settings.MinInSync >= 0, "its min.insync.replicas is negative"),
		rising("partitions", t.Partitions, func(p *Partition) int32 { return p.ID }),
		each(t.Partitions, func(p *Partition) error { return within(p.validate(taken), "partition %d", p.ID) }),
	)
}

func (p *Partition) validate(taken Time) error {
	return cmp.Or(
		accesses(p.Access),
		unless(p.ID >= 0, "its number is negative"),
		span("it", p.Seen, taken),
		unless(!p.Access.OK() || len(p.Start) > 0 && len(p.End) > 0 && len(p.Stable) > 0, "its offsets are missing"),
		unless(p.Start.Last().Offset <= p.End.Last().Offset, "it starts after its end"),
		p.Start.validate(0, taken), p.End.validate(0, taken), p.Stable.validate(0, taken),
		timeline("marks", p.TimeIndex, MaxTime, func(m *TimeIndexEntry) Time { return m.Asked }),
		unless(slices.IsSortedFunc(p.TimeIndex, func(a, b TimeIndexEntry) int { return cmp.Compare(a.Offset, b.Offset) }), "marks are out of order"),
		each(p.TimeIndex, func(m *TimeIndexEntry) error {
			return cmp.Or(unless(m.Offset >= 0, "a mark is negative"), span("a mark", 0, m.Stamp))
		}),
		p.Placements.validate(taken), p.Keys.validate(), p.Size.validate(taken), p.Producers.validate(taken),
		rising("remainders", p.Remainders, func(r *Remainder) int64 { return r.From }),
		each(p.Remainders, func(r *Remainder) error { return r.validate(taken) }),
	)
}

func (k *KeySample) validate() error {
	if k == nil {
		return nil
	}
	counted := func(n int) bool { return n >= 0 && n <= k.Records }
	const problem = "its keys do not add up"
	return cmp.Or(
		accesses(k.Access),
		unless(counted(k.Keyless) && counted(k.Distinct), problem),
		each(k.Hottest, func(key *KeyCount) error { return unless(key.Records > 0 && counted(key.Records), problem) }),
	)
}

func (s *Size) validate(taken Time) error {
	if s == nil {
		return nil
	}
	return cmp.Or(
		accesses(s.Access), span("its size", s.At, taken),
		unless(s.Bytes >= 0 && s.Start >= 0 && s.Start <= s.End, "its size is impossible"),
	)
}

func (p *Producers) validate(taken Time) error {
	if p == nil {
		return nil
	}
	return cmp.Or(
		accesses(p.Access), span("its producers", p.At, taken),
		unless(p.End >= 0 && p.Transactional >= 0 && max(p.Transactional, len(p.Latest)) <= p.Count, "its producers do not add up"),
		rising("producers", p.Latest, func(one *Producer) int64 { return one.ID }),
		each(p.Latest, func(one *Producer) error {
			return cmp.Or(span("a producer", 0, one.LastWrite), unless(one.OpenFrom >= 0, "an offset is negative"), one.Open.validate())
		}),
	)
}

func (t *Transaction) validate() error {
	if t == nil {
		return nil
	}
	return cmp.Or(span("a transaction", 0, t.Started), durations(t.Timeout))
}

func (p *Pending) validate(taken Time) error {
	return cmp.Or(
		accesses(p.Access), span("they", p.Since, p.At), span("they", p.At, taken),
		validPartitions(p.Partitions), each(p.Transactions, (*Transaction).validate),
	)
}

func (r *Remainder) validate(taken Time) error {
	possible := r.From >= 0 && r.From <= r.To && r.Records >= 0 && r.Aborted >= 0 && r.Records <= r.To-r.From && r.Aborted <= r.To-r.From-r.Records
	return cmp.Or(accesses(r.Access), span("a remainder", r.At, taken), unless(possible, "its remaining records do not add up"))
}

func (q *Quota) validate() error {
	return unless(q.BytesPerSecond > 0 && (q.User != nil || q.ClientID != nil), "a quota has no rate, or applies to nobody")
}

func accesses(list ...Access) error {
	for _, access := range list {
		switch access.Status {
		case "", StatusOK, StatusSkipped, StatusDenied, StatusAbsent, StatusFailed:
		default:
			return fmt.Errorf("status %q is unknown", access.Status)
		}
	}
	return nil
}

func durations(list ...time.Duration) error {
	return unless(slices.Min(list) >= 0, "a duration is negative")
}

func span(what string, from, to Time) error {
	if from < 0 || from > to || to > MaxTime {
		return fmt.Errorf("%s cannot have the times given", what)
	}
	return nil
}

// timeline checks that a list is in order of time, and ends by latest.
func timeline[T any](what string, list []T, latest Time, at func(*T) Time) error {
	var previous Time
	for i := range list {
		now := at(&list[i])
		if now < previous || now > latest {
			return fmt.Errorf("the times of its %s are impossible or out of order", what)
		}
		previous = now
	}
	return nil
}

func rising[T any, K cmp.Ordered](what string, list []T, key func(*T) K) error {
	for i := 1; i < len(list); i++ {
		if key(&list[i-1]) >= key(&list[i]) {
			return fmt.Errorf("%s are repeated or out of order", what)
		}
	}
	return nil
}

func each[T any](list []T, check func(*T) error) error {
	for i := range list {
		if err := check(&list[i]); err != nil {
			return err
		}
	}
	return nil
}

// eachAtOnce is each on every core.
func eachAtOnce[T any](list []T, check func(*T) error) error {
	errs := make([]error, runtime.GOMAXPROCS(0))
	var parts sync.WaitGroup
	for i := range errs {
		parts.Go(func() { errs[i] = each(list[len(list)*i/len(errs):len(list)*(i+1)/len(errs)], check) })
	}
	parts.Wait()
	return cmp.Or(errs...)
}

func unless(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}

func within(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in %s, %w", fmt.Sprintf(format, args...), err)
}
