package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var timeoutPollInterval = Rule{
	ID:       "timeout/poll-interval",
	Title:    "The poll interval is too short for a batch at the measured speed, or so long that it hides stalls",
	Severity: "warning; critical if a batch would overrun it",
	Worst:    report.Critical,
	Reads:    []Source{ConsumerConfig, Cluster, History, Log},
	Why: "A member must work through max.poll.records within max.poll.interval.ms, or it leaves the group and the batch is " +
		"handled again. Batches are full only while there is a backlog, so a config can work for months and fail in the first " +
		"catch-up. A very long interval has the opposite fault. It is also the rebalance timeout, so one blocked member can " +
		"hold the whole group for that long.",
	Cure: "Lower max.poll.records until a batch takes a third of the interval or less; that costs almost no throughput. " +
		"Raise the interval only if a single record needs it. A rolling restart is safe.",
	Detection: "kdoctor takes the speed from members that are behind: one that keeps up shows only that it is at least as fast as " +
		"its traffic.",
	Judge: judgePollInterval,
}

const (
	// pastTimer is how many times its auto-commit interval shows that a member commits by batch.
	pastTimer = 1.5
	// tightBatch is the share of the poll interval past which a handler at half
	// speed overruns it, and comfortableBatch the share to aim for.
	tightBatch       = 0.5
	comfortableBatch = 1.0 / 3
	// nearOverrun is the share of the limit that a member's usual time between commits may take.
	nearOverrun = 0.75
	// leastSpeedSpan is the shortest time over which a speed counts as measured.
	leastSpeedSpan = 4 * time.Second
)

func judgePollInterval(in Input) Outcome {
	s := in.setup()
	if s == nil {
		return in.livePollInterval()
	}
	configured := in.configuredPollInterval(s)
	if len(configured.Findings) > 0 {
		return configured
	}
	return unlessOpen(s, configured, in.livePollInterval())
}

func noPollLimit(client clients.Client) Outcome {
	return skip(client.Facts().Name + " has no poll interval")
}

func (in Input) configuredPollInterval(s *setup) Outcome {
	if s.client.Known() && !s.client.Facts().HasPollLimit() {
		return noPollLimit(s.client.Client)
	}
	if out, open := s.open(snapshot.KeyPollInterval); open {
		return out
	}
	limit := s.duration(snapshot.KeyPollInterval)
	out := in.batchFits(s, limit)
	if len(out.Findings) > 0 || limit <= in.Thresholds.LongPollInterval {
		return out
	}
	f := s.finding(report.Warning, "", snapshot.KeyPollInterval)
	f.say("%s.", s.describe(snapshot.KeyPollInterval))
	in.showRunning(&f, s, snapshot.KeyPollInterval)
	explainLongPoll(&f, s.client.Client, limit)
	// Without a speed, an edit could turn slow batches into evictions.
	if speed, _ := in.speed(); batchTime(s.batch(), speed).Seconds() <= comfortableBatch*defaultPollLimit.Seconds() {
		s.changeDuration(&f, snapshot.KeyPollInterval, max(defaultPollLimit, s.duration(snapshot.KeySession)))
	}
	return found(f).pendingIf(out.Pending)
}

// batch is the number of records between two polls. librdkafka hands over one at a time.
func (s *setup) batch() int64 {
	if s.client.Facts().Settings.BatchSize == "" {
		return 1
	}
	records, _ := strconv.ParseInt(s.value(snapshot.KeyPollRecords), 10, 32)
	return max(records, 1)
}

// batchTime is longer than any poll interval if the speed is 0, which stands for unknown.
func batchTime(records int64, perSecond float64) time.Duration {
	const never = 1000 * 24 * time.Hour
	return time.Duration(min(float64(records)/perSecond, never.Seconds()) * float64(time.Second))
}

// speed is the records a second of a typical member, or 0. Only members that are behind
// work at full speed; if none is, it is a lower bound, from the busiest.
func (in Input) speed() (perSecond float64, fullSpeed bool) {
	measured := filter(in.Members, func(m *measure.Member) bool { return m.Trend.Consume > 0 && !m.Trend.Frozen })
	behind := filter(measured, func(m *measure.Member) bool { return !m.Trend.CaughtUp && speedIsMeasured(m) })
	consume := func(m *measure.Member) float64 { return m.Trend.Consume }
	switch {
	case len(behind) > 0:
		return slices.Sorted(slices.Values(mapped(behind, consume)))[(len(behind)-1)/2], true
	case len(measured) > 0:
		return slices.Max(mapped(measured, consume)), false
	}
	return 0, false
}

func speedIsMeasured(m *measure.Member) bool { return m.Trend.Proven || m.Trend.Span >= leastSpeedSpan }

func (in Input) batchFits(s *setup, limit time.Duration) Outcome {
	if out, open := s.open(snapshot.KeyPollRecords); open {
		return out
	}
	// A config that ran, or that leaves both at their defaults, is judged by its evictions:
	// a consumer that pauses or hands records to other threads is slow without harm.
	onDefaults := !s.sets(snapshot.KeyPollRecords) && !s.sets(snapshot.KeyPollInterval)
	if s.logged || onDefaults || limit <= 0 {
		return pass()
	}
	if out, lacking := in.lacks(Membership | Offsets); lacking {
		return out
	}
	speed, fullSpeed := in.speed()
	measuring := slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return !speedIsMeasured(m) && len(m.Backlogged()) > 0 })
	switch {
	case batchTime(s.batch(), speed).Seconds() <= tightBatch*limit.Seconds():
		return pass()
	case !fullSpeed:
		return skip("no member was seen working through a backlog, so the time for a full batch is not known").pendingIf(measuring)
	}
	return found(in.batchFinding(s, limit, speed))
}

func (in Input) batchFinding(s *setup, limit time.Duration, speed float64) Finding {
	takes := batchTime(s.batch(), speed)
	summary := fmt.Sprintf("a batch of %s takes about %s, and the poll interval is %s", words.Count(s.batch(), "record"), words.Duration(takes), words.Duration(limit))
	f := s.finding(report.Warning, summary, snapshot.KeyPollRecords, snapshot.KeyPollInterval)
	f.Confidence = report.Inferred
	f.Evidence["max_poll_records"] = report.Count(s.batch())
	f.Evidence["max_poll_interval_ms"] = report.Millis(limit)
	f.Evidence["member_records_per_second"] = report.Number(speed)
	f.Evidence["batch_seconds"] = report.Seconds(takes)
	f.say("A member that is behind handles %s records a second, and %s.", words.Rate(speed), s.describe(snapshot.KeyPollInterval))
	if takes >= limit {
		f.Severity = report.Critical
		f.say("Each full batch would get its member evicted, unless the records are handled on other threads.")
	} else {
		f.say("A handler at half its speed would get its member evicted.")
	}
	in.showRunning(&f, s, snapshot.KeyPollRecords, snapshot.KeyPollInterval)

	names := s.client.Facts().Settings
	if fits := int64(speed * limit.Seconds() * comfortableBatch); fits >= 1 {
		f.advise("Set %s to %d, so that a batch takes a third of the interval. A rolling restart is safe.", names.BatchSize, fits)
		s.change(&f, snapshot.KeyPollRecords, strconv.FormatInt(fits, 10))
	} else {
		needed := max(limit, time.Duration(float64(batchTime(1, speed))/comfortableBatch).Round(time.Second))
		f.advise("One record is too slow for it: poll one at a time and set %s to %d, or hand the work to other threads and pause the partition.", names.PollLimit, needed.Milliseconds())
		s.changeDuration(&f, snapshot.KeyPollInterval, needed)
		if s.batch() > 1 {
			s.change(&f, snapshot.KeyPollRecords, "1")
		}
	}
	f.WontHelp = []string{"A longer session.timeout.ms, or more consumers: each still takes a full batch."}
	return f
}

func (in Input) livePollInterval() Outcome {
	client := in.LiveClient.Client
	if out, lacking := in.lacksTimeouts(rebalanceTimeoutOf); lacking {
		out.AtStake = min(out.AtStake, report.Warning)
		return out
	}
	if client.Known() && !client.Facts().HasPollLimit() {
		return noPollLimit(client)
	}
	if client.Known() && !client.Facts().ShowsPollLimit() {
		return skip(client.Facts().Name + " does not tell the broker its poll limit")
	}
	longest := slices.MaxFunc(in.Members, func(a, b *measure.Member) int { return cmp.Compare(a.RebalanceTimeout, b.RebalanceTimeout) })
	// Kafka Streams had no limit by default before 2.3, which is also before it sent version 1.
	oldStreams := in.Assignor == clients.Stream && longest.SubscriptionVersion == 0
	if longest.RebalanceTimeout > in.Thresholds.LongPollInterval && !oldStreams {
		f := newFinding(report.Warning, report.Observed, aboutMember(&longest.Member), "")
		f.say("%s runs with a %s of %d ms.", longest.Name, client.Facts().Settings.PollLimit, longest.RebalanceTimeout.Milliseconds())
		explainLongPoll(&f, client, longest.RebalanceTimeout)
		return found(f)
	}
	if at := slices.IndexFunc(in.Members, in.nearlyOverruns); at >= 0 && client.Known() {
		return found(nearOverrunFinding(in.Members[at], client))
	}
	return pass()
}

// nearlyOverruns reports whether a member's commits, which follow its batches, come only
// just in time. Those on a timer say nothing about batches, and neither do those that come
// later than the limit without an eviction.
func (in Input) nearlyOverruns(m *measure.Member) bool {
	usual, timer := m.CommitInterval.Usual, in.LiveClient.Facts().CommitInterval
	behind := len(m.Backlogged()) > 0 && m.Trend.Direction != measure.Undecided && !m.Trend.CaughtUp
	commitsByBatch := m.CommitInterval.Basis == measure.Own && in.Assignor != clients.Stream && usual.Seconds() > pastTimer*timer.Seconds()
	justInTime := usual.Seconds() >= nearOverrun*m.RebalanceTimeout.Seconds() && m.CommitInterval.Longest < m.RebalanceTimeout
	return behind && commitsByBatch && justInTime
}

func nearOverrunFinding(m *measure.Member, client clients.Client) Finding {
	summary := fmt.Sprintf("%s takes %s for a batch, and is evicted at %s", m.Name, words.Duration(m.CommitInterval.Usual), words.Duration(m.RebalanceTimeout))
	f := newFinding(report.Warning, report.Inferred, aboutMember(&m.Member), summary)
	f.Evidence["batch_seconds"] = report.Seconds(m.CommitInterval.Usual)
	f.Evidence["max_poll_interval_ms"] = report.Millis(m.RebalanceTimeout)
	f.say("That is its usual time between commits while records wait. A slightly slower handler would overrun the poll interval.")
	f.advise("Lower %s to a third of what it is. A rolling restart is safe.", cmp.Or(client.Facts().Settings.BatchSize, "the number of records handled between polls"))
	return f
}

func explainLongPoll(f *Finding, client clients.Client, limit time.Duration) {
	names := client.Facts().Settings
	f.Summary = "a blocked member could go unnoticed, and hold up a rebalance, for " + words.Duration(limit)
	f.Evidence["max_poll_interval_ms"] = report.Millis(limit)
	f.say("It is also the time for which a rebalance waits for a member that does not answer.")
	f.advise("Lower %s until a batch takes under a minute or two, then set %s to %d. A rolling restart is safe.",
		cmp.Or(names.BatchSize, "the work between polls"), names.PollLimit, defaultPollLimit.Milliseconds())
	f.advise("If single records take that long, hand them to other threads and keep polling with their partitions paused.")
}
