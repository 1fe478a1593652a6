package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file has the tweaks by which the members of a scene differ, stop, leave and return.

// Client ids that give a client away, and one that does not.
const (
	librdkafkaID = "rdkafka"
	franzGoID    = "kgo"
	sinkTaskID   = "connector-consumer-s3-0"
	opaqueID     = "billing"
)

func runningAs(clientID string) tweak {
	return inMembers(func(m *snapshot.Member) { m.ClientID = clientID })
}

func namedClient(family clients.Family) tweak {
	return func(s *scene) { s.subject.Client = clients.Client{Family: family} }
}

func limitedTo(poll, session int) tweak {
	return inMembers(func(m *snapshot.Member) {
		if m.SessionTimeout != 0 {
			m.RebalanceTimeout, m.SessionTimeout = time.Duration(poll)*time.Second, time.Duration(session)*time.Second
		}
	})
}

var (
	allStatic    = inMembers(func(m *snapshot.Member) { m.InstanceID = "pod-" + m.ID[:1] })
	asWorkers    = inGroup(func(g *snapshot.Group) { g.ProtocolType = "connect" })
	onStreams    = inMeasures(func(in *Input) { in.Assignor = "stream" })
	preparing    = inState(snapshot.StatePreparing)
	intervalLost = inMeasures(func(in *Input) { in.CommitInterval.Basis = measure.Presumed })
)

func blindFor(seconds int) tweak { return with(withoutHistory, watchedFor(seconds)) }

func memberWithID(in Input, id string) *measure.Member {
	return in.Members[slices.IndexFunc(in.Members, func(m *measure.Member) bool { return m.ID == id })]
}

// measuredOf changes what was measured of a member.
func measuredOf(id string, adjust func(*measure.Member)) tweak {
	return inMeasures(func(in *Input) { adjust(memberWithID(*in, id)) })
}

// intervalFrom changes where a member's commit interval is known from.
func intervalFrom(basis measure.Basis, id string) tweak {
	return measuredOf(id, func(m *measure.Member) { m.CommitInterval.Basis = basis })
}

func lastDeparture(adjust func(*measure.Departure)) tweak {
	return inMeasures(func(in *Input) { adjust(in.Timeline.Departures[len(in.Timeline.Departures)-1]) })
}

func leftFor(reason measure.Reason) tweak {
	return lastDeparture(func(d *measure.Departure) { d.Reason = reason })
}

// noCommits leaves out the commits between two ages.
func noCommits(from, to int, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) {
		before := l.position
		l.position = func(age int) int64 {
			if age < from && age >= to {
				return snapshot.NoOffset
			}
			return before(age)
		}
	})
}

// bLeaves has b leave at an age, after some seconds without a commit.
func bLeaves(age, quiet int) tweak { return with(noCommits(age+quiet, age, 2, 3), members(age, "a c")) }

// bReturns has b leave at each age, and come back five seconds later under a new member id.
func bReturns(quiet int, ages ...int) tweak {
	return with(mapped(ages, func(age int) tweak {
		return with(bLeaves(age, quiet), members(age-5, fmt.Sprintf("a b%d c", age)))
	})...)
}

// bRestarts is bReturns for a member that commits to the end.
func bRestarts(ages ...int) tweak { return bReturns(0, ages...) }

// logsOfB adds a line in which b names itself.
func logsOfB(age int, kind snapshot.LogKind) tweak {
	return logs(age, snapshot.LogEvent{Kind: kind, MemberID: "b", ClientID: "consumer-b-1"})
}

// logsRepeatedly adds a line every so many seconds, the last at an age. Each generation that it logs is the next.
func logsRepeatedly(times, every, last int, e snapshot.LogEvent) tweak {
	var lines []tweak
	for i := range times {
		if e.Kind == snapshot.LogGeneration {
			e.Generation = int32(100 + i)
		}
		lines = append(lines, logs(last+every*(times-1-i), e))
	}
	return with(lines...)
}

func logsTimed(timing measure.Timing) tweak {
	return inMeasures(func(in *Input) {
		for i := range in.Log.Events {
			in.Log.Events[i].Timing = timing
		}
	})
}

// firstCause gives the cause of a rule's first finding.
func firstCause(rule *Rule) func(Input) Cause {
	return func(in Input) Cause { return rule.Run(in).Findings[0].Cause }
}
