package process

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kdoctor/kdoctor/collect/threads"
	"github.com/kdoctor/kdoctor/ordered"
)

// The order service. None of this changes when the consumer is replaced.
const (
	orderPartitions = 32
	orderMembers    = 8
	orderWorkers    = 8
	// At 40 ms a record the workers could handle 1,600 a second; 800 arrive.
	handlerTime = 40 * time.Millisecond
	orderBurst  = 40
	orderEvery  = 50 * time.Millisecond
	// loadTime is what a member needs to load state for new partitions. It is
	// what makes an eager rebalance cost more than a pause for the protocol.
	loadTime = 500 * time.Millisecond

	// On FaultyMember, one call in each hangEvery takes hangTime: well past
	// pollLimit, and with time to join again before the next.
	hangTime  = 1700 * time.Millisecond
	hangEvery = 2500 * time.Millisecond
	// patternEvictions is how many it takes to be more than bad luck.
	patternEvictions = 3

	// commitInterval brings ordered's commits near the listener's, which follow every poll.
	commitInterval = 250 * time.Millisecond
)

// FaultyMember is the client id of the member whose calls hang.
const FaultyMember = "orders-3"

// Orders is a running order service: a producer, and a group of 8 members on
// 32 partitions. It runs until its stage is closed.
type Orders struct {
	group             *group
	producer, members *crew
	// began is when the traffic did.
	began time.Time

	mu sync.Mutex
	// fault is open for as long as calls hang, and nil otherwise.
	fault     chan struct{}
	hangs     []time.Time
	evictions map[string][]time.Time // by member
	// dump is from the latest eviction of FaultyMember.
	dump string
}

// Group is the name of the service's consumer group.
func (o *Orders) Group() string { return o.group.name }

// Topic is the name of the topic that it reads.
func (o *Orders) Topic() string { return o.group.topic }

// startOrders starts the service on the poll loop that blocks, as yet without the fault.
func startOrders(stage *Stage) (*Orders, error) {
	feed, err := stage.newFeed("order_topic", orderPartitions)
	if err != nil {
		return nil, err
	}
	o := &Orders{evictions: map[string][]time.Time{}}
	if o.group, err = feed.newGroup("order_group"); err != nil {
		return nil, err
	}
	// Traffic waits for the group, so that the run starts without a backlog.
	if err := o.deploy(o.listener()); err != nil {
		return nil, err
	}
	o.began = time.Now()
	o.producer = feed.flow(traffic{account: zipf(0), burst: orderBurst, interval: orderEvery})
	return o, o.group.awaitSettled(orderMembers)
}

func (o *Orders) listener() consumer {
	return listener(orderWorkers, func(member, dump string) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.evictions[member] = append(o.evictions[member], time.Now())
		if member == FaultyMember {
			o.dump = dump
		}
	})
}

// faultyThreads reads that dump as --threads would.
func (o *Orders) faultyThreads() ([]threads.Dump, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return threads.Parse(dumpFile, strings.NewReader(o.dump))
}

func (*Orders) cure() consumer {
	return onOrdered(ordered.Config{Concurrency: orderWorkers, CommitInterval: commitInterval})
}

// deploy stops every member and starts new ones. A rolling restart would not
// do: a range-only and a cooperative-only member cannot be in one group.
func (o *Orders) deploy(kind consumer) error {
	stage := o.group.stage
	if o.members != nil {
		o.members.stop()
	}
	o.members = stage.newCrew()
	running := o.members.ctx
	for n := 1; n <= orderMembers; n++ {
		id := fmt.Sprint("orders-", n)
		o.members.join(member{
			group: o.group, id: id,
			work: func() { o.call(running, id) },
			load: func() { _ = sleep(stage.ctx, loadTime) },
		}, kind)
	}
	return stage.await("the members of "+o.Group()+" to join", func() bool { return o.group.balanced(orderMembers) })
}

// call is a member's work on one record. A call that hangs is let go when its
// member is told to stop, or the fault is taken out.
func (o *Orders) call(running context.Context, member string) {
	fault, hangs := o.beginCall(member)
	_ = sleep(o.group.stage.ctx, handlerTime)
	if hangs {
		select {
		case <-time.After(hangTime - handlerTime):
		case <-running.Done():
		case <-fault:
		}
	}
}

// beginCall reports whether a member's next call hangs, and on which fault.
func (o *Orders) beginCall(member string) (fault <-chan struct{}, hangs bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.fault == nil || member != FaultyMember || len(o.hangs) > 0 && time.Since(o.hangs[len(o.hangs)-1]) < hangEvery {
		return nil, false
	}
	o.hangs = append(o.hangs, time.Now())
	return o.fault, true
}

func (o *Orders) letFaultIn() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fault = make(chan struct{})
}

func (o *Orders) takeFaultOut() {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.fault)
	o.fault = nil
}

// faultsIn counts the calls that began to hang in a span, and the evictions.
func (o *Orders) faultsIn(s span) (hangs, evictions int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, times := range o.evictions {
		evictions += s.count(times)
	}
	return s.count(o.hangs), evictions
}

// awaitEvictions waits until the fault has caused that many more evictions.
func (o *Orders) awaitEvictions(more int) error {
	count := func() int {
		o.mu.Lock()
		defer o.mu.Unlock()
		return len(o.evictions[FaultyMember])
	}
	want := count() + more
	return o.group.stage.await(FaultyMember+" to be evicted", func() bool { return count() >= want })
}

// sickSince is when the call began to hang that cost the first eviction. Now and then an
// earlier one ends before a queue has been full for pollLimit, and the group keeps up.
func (o *Orders) sickSince() time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	if later, _ := slices.BinarySearchFunc(o.hangs, o.evictions[FaultyMember][0], time.Time.Compare); later > 0 {
		return o.hangs[later-1]
	}
	return o.began // a starved machine got the member evicted before any call hung
}
