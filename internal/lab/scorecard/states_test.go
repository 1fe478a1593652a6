package scorecard

import (
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

var stateSetups = only("java", "spring", "librdkafka")

// states stage each thing that a member can be doing, on every client of stateSetups.
var states = []scenario{
	{name: "state-blocked", setups: stateSetups, common: true, long: true, fixed: fixedTimeouts | fixedTraffic, play: blockedUntilEvicted},
	{name: "state-polling", setups: stateSetups, common: true, long: true, fixed: fixedTimeouts | fixedTraffic, play: pollingWithinLimit},
	{name: "state-polling-past-limit", setups: stateSetups, common: true, long: true, fixed: fixedTimeouts, play: pollingPastLimit},
	{name: "state-long-batch", setups: stateSetups, common: true, fixed: fixedTimeouts | fixedTraffic, play: oneLongBatch},
	{name: "state-slow", setups: stateSetups, common: true, long: true, fixed: fixedTimeouts | fixedTraffic, play: slowInTurns},
	{name: "state-gone", setups: stateSetups, common: true, play: membersGone},
	{name: "record-closes-owner", setups: only("java-sync", "spring", "sarama", "franz-go"), long: true, play: recordClosesOwner},
	{name: "pauses-past-session", setups: only("librdkafka", "sarama", "franz-go"), fixed: fixedTimeouts | fixedTraffic, play: pausesPastSession},
}

// followUntilEvicted has the lab see, after the examinations, whether a member is evicted by a time.
func (r *trial) followUntilEvicted(memberID string, by time.Time) {
	evicted := make(chan time.Time, 1)
	r.evicted = evicted
	r.loops.Go(func() {
		defer close(evicted)
		for ; time.Now().Before(by); time.Sleep(time.Second) {
			if !slices.ContainsFunc(r.cluster.Describe(r.t, r.name).Members, func(m lab.GroupMember) bool { return m.MemberID == memberID }) {
				evicted <- time.Now()
				return
			}
		}
	})
}

// evictionMargin is longer than a client takes to leave once its poll limit has run out.
const evictionMargin = 20 * time.Second

func (r *trial) pollLimit(low, high int) time.Duration {
	limit := r.seconds("poll_limit", low, high)
	r.setDuration("max.poll.interval.ms", limit)
	return limit
}

func blockedUntilEvicted(r *trial) grade.Truth {
	limit := r.pollLimit(150, 190)
	r.steady(2, 3)
	truth := critical("poll/stalled")
	var m *member.Member
	m, truth.Subject = r.victim()
	r.block(m)
	r.followUntilEvicted(truth.Subject.MemberID, time.Now().Add(limit+evictionMargin))
	r.live("blocked", 80, 95)
	truth.State = "blocked"
	return truth
}

// startFailing starts members of which one fails on every record from now on, and keeps polling.
func (r *trial) startFailing() grade.Truth {
	failing, answer := new(atomic.Pointer[[]member.Partition]), member.Retry
	if r.setup.client == member.Spring {
		answer = member.Fail
	}
	r.spec.Handler = func(record member.Record) member.Answer {
		if partitions := failing.Load(); partitions != nil && slices.Contains(*partitions, record.Partition) {
			return answer
		}
		return member.Done
	}
	r.steady(2, 3)
	m, subject := r.victim()
	failing.Store(new(m.Partitions()))
	truth := critical("poll/stalled")
	truth.Subject, truth.State, truth.RestartWontHelp = subject, "polling", true
	return truth
}

func pollingWithinLimit(r *trial) grade.Truth {
	limit := r.pollLimit(150, 190)
	truth := r.startFailing()
	r.followUntilEvicted(truth.Subject.MemberID, time.Now().Add(limit+evictionMargin))
	r.live("failing", 80, 95)
	return truth
}

func pollingPastLimit(r *trial) grade.Truth {
	limit := r.pollLimit(50, 70)
	truth := r.startFailing()
	time.Sleep(2*limit + r.seconds("phase", 0, 30))
	r.followUntilEvicted(truth.Subject.MemberID, time.Now().Add(evictionMargin))
	return truth
}

// oneLongBatch is healthy: one partition got a burst that fits a single poll, and that takes two minutes.
func oneLongBatch(r *trial) grade.Truth {
	r.spec.HandlerTime = time.Duration(r.pick("handler_ms", 280, 330)) * time.Millisecond
	members := r.pick("members", 2, 3)
	r.topic(r.name, 2*members, nil)
	r.traffic(lab.Traffic{PerSecond: float64(members) / 2})
	r.join(members)
	r.live("warm_up", 50, 80)
	weights := make([]float64, r.partitions)
	weights[r.pick("partition", 0, r.partitions-1)] = 1
	r.fill(lab.Traffic{Weights: weights}, r.pick("burst", 430, 480))
	r.plannedWait = 500 * r.spec.HandlerTime
	r.live("in_batch", 65, 80)
	return grade.Truth{Unprovable: true, State: "long-batch", RestartWontHelp: true}
}

// slowInTurns has one member that is far too slow for its three partitions, and takes them a fetch at a time.
func slowInTurns(r *trial) grade.Truth {
	r.topic(r.name, 3, nil)
	r.spec.HandlerTime = time.Duration(r.pick("handler_ms", 800, 1000)) * time.Millisecond
	if r.setup.has(maxPollRecords) {
		r.set("max.poll.records", "20")
	}
	r.join(1)
	r.traffic(lab.Traffic{PerSecond: float64(r.pick("per_second", 3, 6))})
	r.live("age", 150, 300)
	truth := warning("lag/growing")
	truth.State, truth.RestartWontHelp = "slow", true
	return truth
}

// membersGone loses three of four members, and the last is half as fast as the traffic.
func membersGone(r *trial) grade.Truth {
	const members, capacity = 4, 4 // records a second for each member
	r.topic(r.name, 2*members, nil)
	r.spec.HandlerTime = time.Second / capacity
	r.smallBatches()
	r.join(members)
	r.traffic(lab.Traffic{PerSecond: 2 * capacity})
	r.live("warm_up", 60, 75)
	for _, m := range r.members[1:] {
		m.Stop(r.t)
		r.live("next_leaves", 3, 10)
	}
	r.live("short_handed", 100, 150)
	truth := warning("group/missing-members")
	truth.LooksLike = []string{"lag/growing"}
	return truth
}

// recordClosesOwner has each member that meets one record close, and start again a few seconds later.
func recordClosesOwner(r *trial) grade.Truth {
	var poison atomic.Pointer[kadm.Offset]
	var met [2]atomic.Bool
	r.size(len(met), len(met), nil)
	r.traffic(lab.Traffic{})
	for i := range met {
		r.spec.Handler = func(record member.Record) member.Answer {
			if p := poison.Load(); p == nil || record.Partition.Number != p.Partition || record.Offset < p.At {
				return member.Done
			}
			if met[i].Store(true); r.setup.client == member.Spring {
				return member.Fail
			}
			return member.Retry
		}
		r.add()
	}
	r.settle()
	r.live("warm_up", 40, 50)
	partition, down := int32(r.pick("partition", 0, r.partitions-1)), r.seconds("down", 4, 8)
	poison.Store(new(r.cluster.EndOffsets(r.t, r.name)[r.name][partition]))
	for i := range met {
		r.repeat(step{func() {
			if met[i].Load() {
				time.Sleep(tick)
				r.members[i].Stop(r.t)
				time.Sleep(down)
				met[i].Store(false)
				r.members[i] = r.start(r.driver, r.members[i].Spec)
			}
		}, tick})
	}
	r.live("looping", 100, 160)
	truth := critical("partition/stuck")
	truth.Subject.Partition, truth.RestartWontHelp, truth.LooksLike = &partition, true, []string{"rebalance/frequent"}
	return truth
}

// pausesPastSession stops one process again and again for longer than its session, as a long garbage collection does.
func pausesPastSession(r *trial) grade.Truth {
	session := r.seconds("session", 6, 8)
	r.setDuration("session.timeout.ms", session)
	r.setDuration("heartbeat.interval.ms", 2*time.Second)
	members := r.size(3, 3, nil)
	r.traffic(lab.Traffic{})
	r.join(members - 1)
	r.ownProcess()
	r.join(1)
	r.warmUp()
	r.repeat(
		step{func() { r.driver.Signal(syscall.SIGSTOP) }, session + r.seconds("overrun", 3, 5)},
		step{func() { r.driver.Signal(syscall.SIGCONT) }, r.seconds("working", 15, 25)},
	)
	r.t.Cleanup(func() { r.driver.Signal(syscall.SIGCONT) })
	r.live("age", 100, 140)
	return warning("rebalance/frequent")
}
