package scorecard

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
)

// changes are groups whose traffic or speed has changed, and groups that only look it.
var changes = []scenario{
	{name: "traffic-surge", setups: except("streams"), common: true, long: true, fixed: fixedTraffic, play: trafficSurge},
	{name: "slower-release", setups: except("streams"), common: true, long: true, fixed: fixedTraffic, play: slowerRelease},
	{name: "slowed-together", setups: except("streams"), common: true, long: true, fixed: fixedTraffic, play: slowedTogether},
	{name: "traffic-stopped", setups: except("streams"), common: true, fixed: fixedTraffic | fixedStamps, play: trafficStopped},
	{name: "surge-handled", setups: except("streams"), fixed: fixedTraffic, play: surgeHandled},
	{name: "too-slow-redeployed", setups: except("streams"), long: true, fixed: fixedTraffic, play: tooSlowRedeployed},
	{name: "blocked-in-surge", setups: except("streams", "kafkajs"), long: true, fixed: fixedTraffic, play: blockedInSurge},
	{name: "between-hourly-loads", setups: except("streams"), fixed: fixedTraffic | fixedStamps, play: betweenLoads(time.Hour, 26, 5, 25)},
	{name: "between-nightly-loads", setups: except("streams"), fixed: fixedTraffic | fixedStamps, play: betweenLoads(day, 3, 30, 480)},
	{name: "daily-pause", setups: except("streams"), fixed: fixedTraffic | fixedStamps, play: betweenLoads(day, 2, 1370, 1395)},
}

const day = 24 * time.Hour

var changeRules = []string{"traffic/surge", "slowdown/release", "slowdown/shared"}

// evenGroup creates a topic that two or three members share evenly, and draws the records a second that each is sent.
func (r *trial) evenGroup() (members int, perMember float64) {
	members = r.pick("members", 2, 3)
	r.topic(r.name, members*r.pick("partitions_each", 2, 4), nil)
	if r.setup.has(maxPollRecords) && r.pick("small_batches", 0, 2) > 0 {
		r.set("max.poll.records", "50")
	}
	return members, float64(r.pick("per_member_second", 6, 14))
}

// keepUp starts a group and its traffic, and lets it show that it keeps up.
func (r *trial) keepUp(members int, perMember float64) {
	r.join(members)
	r.traffic(lab.Traffic{PerSecond: perMember * float64(members)})
	r.live("keeps_up", 70, 100)
}

// ledBy is a cause with lag/growing beneath it. Only history shows that the members once were faster.
func ledBy(cause string) grade.Truth {
	truth := warning(cause)
	if cause != "traffic/surge" {
		truth.NeedsHistory, truth.LooksLike = true, []string{"lag/growing", "lag/behind"}
	}
	return truth
}

func trafficSurge(r *trial) grade.Truth {
	members, perMember := r.evenGroup()
	factor := float64(r.pick("factor", 3, 4))
	r.spec.HandlerTime = r.handlerTimeFor(factor * perMember)
	r.keepUp(members, perMember)
	r.traffic(lab.Traffic{PerSecond: (factor - 1) * perMember * float64(members)})
	r.live("surge", 110, 150)
	return ledBy("traffic/surge")
}

func surgeHandled(r *trial) grade.Truth {
	members, perMember := r.evenGroup()
	r.spec.HandlerTime = time.Duration(float64(time.Second) / perMember / 8)
	r.keepUp(members, perMember)
	r.traffic(lab.Traffic{PerSecond: 2 * perMember * float64(members)})
	r.live("surge", 20, 100)
	return grade.Truth{}
}

// replaceMembers deploys r.spec, all at once or a member at a time.
func (r *trial) replaceMembers() {
	if r.pick("rolling", 0, 1) == 0 {
		r.deployAtOnce()
		return
	}
	for i := range r.members {
		r.members[i].Spec.HandlerTime = r.spec.HandlerTime
		r.restart(i)
		r.settle()
		time.Sleep(3 * time.Second)
	}
}

func slowerRelease(r *trial) grade.Truth {
	members, perMember := r.evenGroup()
	r.keepUp(members, perMember)
	r.spec.HandlerTime = r.handlerTimeFor(perMember)
	r.replaceMembers()
	r.live("slow", 110, 150)
	return ledBy("slowdown/release")
}

func slowedTogether(r *trial) grade.Truth {
	members, perMember := r.evenGroup()
	r.keepUp(members, perMember)
	slow := r.handlerTimeFor(perMember)
	for _, m := range r.members {
		m.SetHandlerTime(slow)
	}
	r.live("slow", 110, 150)
	return ledBy("slowdown/shared")
}

// tooSlowRedeployed never kept up, so its deploy changed nothing.
func tooSlowRedeployed(r *trial) grade.Truth {
	members, perMember := r.evenGroup()
	// Each step of a rolling deploy waits for the batches in hand.
	if r.setup.has(maxPollRecords) {
		r.set("max.poll.records", "50")
	}
	r.spec.HandlerTime = r.handlerTimeFor(perMember)
	r.join(members)
	r.traffic(lab.Traffic{PerSecond: perMember * float64(members)})
	r.live("slow", 60, 80)
	r.replaceMembers()
	r.live("still_slow", 100, 130)
	return grade.Truth{Causes: []string{"lag/growing", "lag/behind"}, Absent: changeRules}
}

// blockedInSurge has one member hang while the others handle three times their traffic.
func blockedInSurge(r *trial) grade.Truth {
	members, perMember := r.evenGroup()
	r.keepUp(members, perMember)
	r.traffic(lab.Traffic{PerSecond: 2 * perMember * float64(members)})
	truth := critical("poll/stalled")
	m, subject := r.victim()
	r.block(m)
	r.stayBlocked()
	truth.Subject, truth.Absent = subject, changeRules
	return truth
}

// withPast starts a group that has read a record of each of some ages, oldest first, and gets no more.
func (r *trial) withPast(ages []time.Duration) {
	members, now := r.size(1, 2, nil), r.now()
	r.fill(lab.Traffic{Edit: func(n int, record *kgo.Record) { record.Timestamp = now.Add(-ages[n]) }}, len(ages))
	r.join(members)
	r.drain()
	r.live("idle", 20, 40)
}

// silentFor draws a silence that is still one by producers whose clock is ten minutes ahead.
func (r *trial) silentFor(most int) time.Duration {
	return time.Duration(r.pick("silent_minutes", 22, most)) * time.Minute
}

func trafficStopped(r *trial) grade.Truth {
	var ages []time.Duration
	silence, gap := r.silentFor(180), r.seconds("record_every", 20, 35)
	for age := silence + day; age >= silence; age -= gap {
		ages = append(ages, age)
	}
	r.withPast(ages)
	return warning("traffic/stopped")
}

// betweenLoads is a topic that was loaded so many times, once a period for some minutes, and whose next load is not yet due.
func betweenLoads(period time.Duration, loads, leastMinutes, mostMinutes int) func(*trial) grade.Truth {
	return func(r *trial) grade.Truth {
		const records = 3000
		length := time.Duration(r.pick("load_minutes", leastMinutes, mostMinutes)) * time.Minute
		silence := r.silentFor(int((period - length).Minutes()) - 11)
		var ages []time.Duration
		for load := loads - 1; load >= 0; load-- {
			end := silence + time.Duration(load)*period
			for age := end + length; age >= end; age -= length * time.Duration(loads) / records {
				ages = append(ages, age)
			}
		}
		r.withPast(ages)
		return grade.Truth{Absent: []string{"traffic/stopped"}}
	}
}
