package scorecard

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

// repeating are faults that are old or have happened before, and the healthy groups that look like them.
var repeating = []scenario{
	{name: "blocked-again", setups: except("kafkajs", "streams"), long: true, fixed: fixedTimeouts, play: blockedAgain},
	{name: "far-behind-and-level", setups: except("kafkajs", "streams"), fixed: fixedStamps | fixedTraffic, play: farBehindAndLevel},
	{name: "too-slow-in-a-lull", setups: except("kafkajs", "streams"), long: true, fixed: fixedTraffic, play: tooSlowInALull},
	{name: "reader-stops", setups: only("java", "java-2.5"), long: true, fixed: fixedTimeouts, play: readerStops},
	{name: "reader-misses-partitions", setups: only("java", "java-2.5"), play: readerMissesPartitions},
	{name: "reader-partition-stuck", setups: only("java", "java-2.5"), play: readerPartitionStuck},
	{name: "delay-topic", setups: only("java", "java-kip848", "librdkafka", "sarama", "franz-go"), long: true, fixed: fixedTraffic, play: delayTopic},
	{name: "plain-restart", setups: except("streams"), play: plainRestart},
}

// blockedAgain has a member block for the third time, each time for less than its poll limit.
func blockedAgain(r *trial) grade.Truth {
	r.steady(2, 3)
	truth := critical("poll/stalled")
	var m *member.Member
	m, truth.Subject = r.victim()
	for range 2 {
		r.block(m)
		r.live("blocked_before", 65, 85)
		m.Unblock()
		r.live("working", 20, 30)
	}
	r.block(m)
	r.live("blocked", 75, 90)
	return truth
}

// smallBatches keeps the commits of a member that is behind a few seconds apart.
func (r *trial) smallBatches() {
	if r.setup.has(maxPollRecords) {
		r.set("max.poll.records", "20")
	}
}

// farBehindAndLevel starts on an old backlog, and is as fast as the traffic or a little slower.
func farBehindAndLevel(r *trial) grade.Truth {
	members, each := r.pick("members", 1, 3), float64(r.pick("per_member_second", 2, 5))
	r.topic(r.name, members, nil)
	rate, age := each*float64(members), r.seconds("behind", 1200, 3000)
	began := r.now().Add(-age)
	r.fill(lab.Traffic{Edit: func(n int, record *kgo.Record) {
		record.Timestamp = began.Add(time.Duration(float64(n) / rate * float64(time.Second)))
	}}, int(rate*age.Seconds()))
	r.traffic(lab.Traffic{PerSecond: rate})
	r.spec.HandlerTime = time.Duration(float64(time.Second) / each)
	r.smallBatches()
	r.join(members)
	r.live("age", 90, 150)
	return warning("lag/behind", "lag/growing")
}

// tooSlowInALull has four fifths of the capacity that its waves of traffic need, and is examined between two waves.
func tooSlowInALull(r *trial) grade.Truth {
	const capacity, waves, share = 10, 4, 0.8 // records a second for each member
	members, wave := r.pick("members", 1, 2), r.seconds("wave", 42, 48)
	r.topic(r.name, members*r.pick("partitions_each", 1, 2), nil)
	r.spec.HandlerTime = time.Second / capacity
	r.smallBatches()
	r.join(members)
	var stop func()
	r.repeat(
		step{func() { stop = r.traffic(lab.Traffic{PerSecond: 2 * capacity * float64(members) / share}) }, wave},
		step{func() { stop() }, wave},
	)
	time.Sleep((2*waves-1)*wave + r.seconds("phase", 1, 5))
	return warning("lag/growing", "lag/behind")
}

// reader starts a consumer that assigns itself all partitions, as a Flink job does.
func (r *trial) reader() *member.Member {
	r.spec.Style = member.AssignAll
	r.size(2, 3, nil)
	r.traffic(lab.Traffic{})
	m := r.add()
	m.WaitJoined(r.t)
	return m
}

func readerStops(r *trial) grade.Truth {
	r.setDuration("auto.commit.interval.ms", r.seconds("commits_every", 15, 25))
	m := r.reader()
	r.live("age", 80, 110)
	r.block(m)
	r.live("stopped", 130, 190)
	return critical("group/no-consumers")
}

func readerMissesPartitions(r *trial) grade.Truth {
	r.reader()
	r.warmUp()
	added := r.pick("added", 1, 3)
	_, err := r.cluster.Admin.CreatePartitions(r.t.Context(), added, r.name)
	lab.Must(r.t, err)
	r.cluster.WaitForPartitions(r.t, r.name, r.partitions+added)
	r.cluster.Client.ForceMetadataRefresh()
	time.Sleep(3 * tick)
	r.traffic(lab.Traffic{})
	r.live("age", 60, 100)
	return warning("lag/uncommitted", "assignment/unowned")
}

func readerPartitionStuck(r *trial) grade.Truth {
	r.reader()
	r.warmUp()
	partition := member.Partition{Topic: r.name, Number: int32(r.pick("partition", 0, r.partitions-1))}
	r.failing.Store(&partition)
	r.live("stuck", 90, 150)
	truth := critical("partition/stuck")
	truth.Subject.Partition = &partition.Number
	return truth
}

// delayTopic handles each record once it is a fixed time old, and has always done so.
func delayTopic(r *trial) grade.Truth {
	delay := r.seconds("delay", 80, 120)
	r.plannedWait = delay
	r.spec.Handler = func(record member.Record) member.Answer {
		if r.now().Sub(record.Timestamp) < delay {
			return member.Retry
		}
		return member.Done
	}
	members := r.size(1, 2, nil)
	r.join(members)
	r.traffic(lab.Traffic{PerSecond: float64(r.pick("per_second", 4, 12))})
	time.Sleep(delay + r.seconds("age", 120, 180))
	return grade.Truth{}
}

// plainRestart is examined while all members are down, for less than half a minute.
func plainRestart(r *trial) grade.Truth {
	r.steady(1, 3)
	members, down := len(r.members), r.seconds("down", 12, 18)
	r.stopAll()
	r.loops.Go(func() {
		time.Sleep(down)
		for range members {
			r.add()
		}
	})
	r.plannedWait = down
	r.live("phase", 2, 5)
	return grade.Truth{}
}
