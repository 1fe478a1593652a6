package rules

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file has the tweaks that the cases about brokers, groups and lag share.

// ofMember and ofPartitions change what was measured, for evidence that would take a long story to stage.
func ofMember(i int, adjust func(*measure.Member)) tweak {
	return inMeasures(func(in *Input) { adjust(in.Members[i]) })
}

func ofPartitions(adjust func(*measure.Partition), partitions ...int) tweak {
	return inMeasures(func(in *Input) {
		for i, p := range in.Partitions {
			if len(partitions) == 0 || slices.Contains(partitions, i) {
				adjust(p)
			}
		}
	})
}

func trending(member int, trend measure.Trend) tweak {
	return ofMember(member, func(m *measure.Member) { m.Trend = trend })
}

// ofOrders changes what the brokers said of some partitions of orders.
func ofOrders(amend func(*snapshot.Partition), partitions ...int) tweak {
	return inEvidence(func(snap *snapshot.Snapshot) {
		for i := range snap.Topics[0].Partitions {
			if len(partitions) == 0 || slices.Contains(partitions, i) {
				amend(&snap.Topics[0].Partitions[i])
			}
		}
	})
}

func ordersSetTo(amend func(*snapshot.TopicSettings)) tweak {
	return inEvidence(func(snap *snapshot.Snapshot) { amend(&snap.Topics[0].Settings) })
}

func secondTopic(name string, partitions int32) tweak {
	return func(s *scene) { s.addTopic(name, partitions) }
}

func ordersRenamed(name string) tweak { return onLogs(nil, func(l *sceneLog) { l.topic = name }) }

func groupCalled(name string) tweak { return func(s *scene) { s.subject.Name = name } }

func logStartsAt(offset int64, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) { l.start = offset })
}

// committedAs replaces the commits from an age on. offset is given what each would have been.
func committedAs(from int, offset func(usual int64) int64, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) {
		usual := l.position
		l.position = func(age int) int64 {
			if age > from {
				return usual(age)
			}
			return offset(usual(age))
		}
	})
}

func offsetsUnread(partitions ...int) tweak {
	return ofOrders(func(p *snapshot.Partition) { p.Access = wasDenied }, partitions...)
}

func undatedLogs(partitions ...int) tweak {
	return ofOrders(func(p *snapshot.Partition) { p.TimeIndex = nil }, partitions...)
}

var (
	wasDenied = snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs a right"}

	oneBroker    = inEvidence(func(snap *snapshot.Snapshot) { snap.Cluster.Brokers = 1 })
	noPlacements = ofOrders(func(p *snapshot.Partition) { p.Placements = nil })
	isRetired    = expecting(Expected{Retired: true, Where: "policy:3"})
	// longAbandoned is a group whose last member left before its history begins.
	longAbandoned = members(3000, "")
	// evictionsGoOn is a group in an eviction loop.
	evictionsGoOn = with(members(900, "a b c"), inMeasures(func(in *Input) { in.Churn.Evictions = measure.Episode{Count: 3, EndsIn: time.Minute} }))
)
