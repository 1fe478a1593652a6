package scorecard

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

// trial stages one scenario with one client. Its group and its main topic share a name.
type trial struct {
	t       *testing.T
	cluster *lab.Cluster
	setup   setup
	name    string
	random  *rand.Rand
	pool    *member.Pool
	conditions

	// driver and spec are what the next member starts with; scenarios edit them.
	driver *member.Driver
	spec   member.Spec
	// clientIDs says whether members get ids of their own or keep the client's default.
	clientIDs  bool
	members    []*member.Member
	partitions int
	rate       float64

	// flags bear on the verdict.
	flags []string
	// byPattern selects the group without naming it.
	byPattern bool
	// plannedWait is the longest that a healthy staging lets a record wait for its handler.
	plannedWait time.Duration
	// plannedRate is how many records a second a healthy staging handles of a backlog that it starts with.
	plannedRate float64
	witness     witness
	pauses      *delays
	// failing is the partition whose records fail on every member, if there is one.
	failing atomic.Pointer[member.Partition]

	// evicted, if set, gives the time at which the member at fault was evicted, and is closed if it was not.
	evicted <-chan time.Time

	staging  []string
	examined context.Context
	loops    sync.WaitGroup
}

// pick draws a number from low to high, both included, and notes it down.
func (r *trial) pick(what string, low, high int) int {
	n := low + r.random.IntN(high-low+1)
	r.note("%s=%d", what, n)
	return n
}

func (r *trial) note(format string, args ...any) {
	r.staging = append(r.staging, fmt.Sprintf(format, args...))
}

func (r *trial) seconds(what string, low, high int) time.Duration {
	return time.Duration(r.pick(what+"_s", low, high)) * time.Second
}

// live lets the group run. Time itself is what these scenarios stage.
func (r *trial) live(what string, low, high int) { time.Sleep(r.seconds(what, low, high)) }

func (r *trial) set(key, value string) {
	r.spec.Properties = r.spec.Properties.With(lab.Properties{key: value})
}

func (r *trial) setDuration(key string, d time.Duration) {
	r.set(key, strconv.FormatInt(d.Milliseconds(), 10))
}

// size picks a group size, and creates a topic with at least two partitions for each member.
func (r *trial) size(low, high int, topicConfig lab.Properties) (members int) {
	members = r.pick("members", low, high)
	r.topic(r.name, r.pick("partitions", 2*members, 4*members), topicConfig)
	return members
}

// topic creates a topic that the members subscribe to from now on.
func (r *trial) topic(name string, partitions int, config lab.Properties) {
	r.cluster.CreateTopic(r.t, name, partitions, r.topicConfig.With(config))
	r.spec.Topics = append(slices.Clone(r.spec.Topics), name)
	r.partitions += partitions
}

// add starts one more member without waiting for it.
func (r *trial) add() *member.Member {
	spec, handler := r.spec, r.spec.Handler
	if r.clientIDs && spec.ClientID == "" {
		spec.ClientID = fmt.Sprintf("worker-%d", len(r.members)+1)
	}
	spec.Handler = func(record member.Record) member.Answer { return r.handle(record, handler) }
	r.members = append(r.members, r.start(r.driver, spec))
	return r.members[len(r.members)-1]
}

// handle puts the lab's measurement and a second fault before a scenario's own handler.
func (r *trial) handle(record member.Record, handler func(member.Record) member.Answer) member.Answer {
	r.witness.waits.add(r.now().Sub(record.Timestamp))
	if failing := r.failing.Load(); failing != nil && *failing == record.Partition {
		return member.Retry
	}
	if handler == nil {
		return member.Done
	}
	return handler(record)
}

func (r *trial) start(driver *member.Driver, spec member.Spec) *member.Member {
	m := driver.Start(r.t, spec)
	r.witness.sawStart(m)
	return m
}

// ownProcess gives the next members a process that can be killed without harm to other trials.
func (r *trial) ownProcess() { r.driver = member.NewDriver(r.t, r.cluster, r.setup.client) }

// join adds members and waits until the group has settled.
func (r *trial) join(members int) {
	for range members {
		r.add()
	}
	r.settle()
}

func (r *trial) settle() {
	for _, m := range r.members {
		m.WaitJoined(r.t)
	}
	r.cluster.WaitStable(r.t, r.name, len(r.members), r.partitions)
}

// restart stops a member and starts it again as it was.
func (r *trial) restart(i int) {
	r.members[i].Stop(r.t)
	r.members[i] = r.start(r.driver, r.members[i].Spec)
}

func (r *trial) stopAll() {
	for _, m := range r.members {
		m.Stop(r.t)
	}
	r.members = nil
}

// warmUp lets the group show its commit rhythm: Streams commits only every 30 s.
func (r *trial) warmUp() {
	switch {
	case r.setup.client == member.Streams:
		r.live("warm_up", 65, 75)
	case r.level == trickle:
		r.live("warm_up", 35, 45)
	default:
		r.live("warm_up", 16, 28)
	}
}

// steady starts an ordinary healthy group and warms it up.
func (r *trial) steady(low, high int) (stopTraffic func()) {
	members := r.size(low, high, nil)
	stopTraffic = r.traffic(lab.Traffic{})
	r.join(members)
	r.warmUp()
	return stopTraffic
}

// victim picks a member, and finds the ids by which the coordinator knows it.
func (r *trial) victim() (*member.Member, report.Subject) {
	m := r.members[r.pick("victim", 1, len(r.members))-1]
	held := m.Partitions()
	for _, known := range r.cluster.WaitStable(r.t, r.name, len(r.members), r.partitions).Members {
		if known.ClientID == m.Spec.ClientID || len(held) > 0 && slices.Contains(known.Partitions[held[0].Topic], held[0].Number) {
			return m, report.Subject{MemberID: known.MemberID, ClientID: known.ClientID}
		}
	}
	r.t.Fatalf("the coordinator knows no member with %v", held)
	return nil, report.Subject{}
}

// block hangs the members' handlers, and returns once a record is caught in each.
func (r *trial) block(members ...*member.Member) {
	for _, m := range members {
		m.Block()
	}
	for _, m := range members {
		lab.WaitFor(r.t, "the handler to hang", m.Hanging)
	}
}

// stayBlocked waits for a quarter to a half of the poll limit, so that the examination ends within it.
func (r *trial) stayBlocked() {
	if r.shrunk {
		r.live("blocked", 40, 55)
	} else {
		r.live("blocked", 80, 150)
	}
}

// drain waits until the group has committed all of the main topic.
func (r *trial) drain() {
	lab.WaitFor(r.t, "the group to catch up", func() bool {
		commits := r.cluster.Commits(r.t, r.name)[r.name]
		for partition, end := range r.cluster.EndOffsets(r.t, r.name)[r.name] {
			if commits[partition].At < end.At {
				return false
			}
		}
		return true
	})
}

// repeat runs steps in turn, each followed by its pause, until the group has been examined.
func (r *trial) repeat(steps ...step) {
	r.loops.Go(func() {
		for i := 0; ; i = (i + 1) % len(steps) {
			steps[i].do()
			select {
			case <-time.After(steps[i].pause):
			case <-r.examined.Done():
				return
			}
		}
	})
}

type step struct {
	do    func()
	pause time.Duration
}

func (r *trial) describeStaging() string { return strings.Join(r.staging, " ") }
