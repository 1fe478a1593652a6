package ordered

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Cancelled handlers get this long to return before their partition moves, so
// that one which heeds its context does not overlap with the next owner.
const cancelGrace = time.Second

// assign takes on partitions, and reports false if the scheduler is closed.
func (s *scheduler) assign(assignments []assignment) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	for _, a := range assignments {
		if s.partitions[a.log.topicPartition] == nil {
			s.totals.Assigned++
		}
		s.install(a)
	}
	s.shareBytes()
	return true
}

// install creates the state for an assignment, in place of any earlier one.
func (s *scheduler) install(a assignment) *partition {
	name := a.log.topicPartition
	if old := s.partitions[name]; old != nil {
		s.forget(old)
		s.dropTurns()
	}
	p := &partition{
		name:        name,
		log:         a.log,
		next:        kgo.EpochOffset{Epoch: -1, Offset: -1},
		seen:        noHorizon,
		metadata:    a.metadata,
		committed:   a.offset,
		committedAt: time.Now(),
		idle:        make(chan struct{}),
	}
	p.ctx, p.cancel = context.WithCancel(s.base)
	s.partitions[name] = p
	return p
}

func (s *scheduler) shareBytes() {
	s.byteShare = max(1, s.cfg.MaxBytes/int64(max(1, len(s.partitions))))
	for _, p := range s.partitions {
		s.pauseIfFull(p)
		s.resumeIfRoom(p)
	}
}

// owned returns those of the named partitions that are owned.
func (s *scheduler) owned(names map[string][]int32) []*partition {
	var found []*partition
	for topic, numbers := range names {
		for _, number := range numbers {
			if p := s.partitions[topicPartition{topic, number}]; p != nil {
				found = append(found, p)
			}
		}
	}
	return found
}

// drain stops starting records of the named partitions, and returns them.
func (s *scheduler) drain(names map[string][]int32) []*partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.startDrain(s.owned(names))
}

// close drains every partition and returns them. Workers exit when their
// handler returns.
func (s *scheduler) close() []*partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.wakeup.Broadcast()
	return s.startDrain(slices.Collect(maps.Values(s.partitions)))
}

func (s *scheduler) startDrain(partitions []*partition) []*partition {
	now := time.Now()
	for _, p := range partitions {
		if p.state != active {
			continue
		}
		p.state, p.drainStarted = draining, now
		if p.running == 0 {
			close(p.idle)
		}
	}
	s.dropTurns()
	return partitions
}

// awaitHandlers waits for the running handlers of draining partitions, and
// cancels those that pass the drain timeout.
func (s *scheduler) awaitHandlers(partitions []*partition) {
	for _, p := range partitions {
		if !p.idleWithin(s.cfg.DrainTimeout) && s.expire(p) {
			s.cfg.Logger.Warn("handlers missed the drain timeout and were cancelled; their records will be repeated",
				"topic", p.name.topic, "partition", p.name.partition, "timeout", s.cfg.DrainTimeout)
		}
	}
	for _, p := range partitions {
		p.idleWithin(s.cfg.DrainTimeout + cancelGrace)
	}
}

// idleWithin waits for the drain to end, until limit has passed since its start.
func (p *partition) idleWithin(limit time.Duration) bool {
	timer := time.NewTimer(limit - time.Since(p.drainStarted))
	defer timer.Stop()
	select {
	case <-p.idle:
		return true
	case <-timer.C:
		return false
	}
}

// expire cancels a draining partition's handlers, and reports if there were any.
func (s *scheduler) expire(p *partition) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.state != draining || p.running == 0 {
		return false
	}
	p.state = expired
	p.cancel()
	s.totals.DrainTimeouts++
	return true
}

// release forgets drained partitions, and names those that were still owned.
func (s *scheduler) release(partitions []*partition) map[string][]int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range partitions {
		if p.state != released {
			s.totals.HandedOff++
			s.totals.LastHandoff = time.Since(p.drainStarted)
		}
	}
	return s.forgetAll(partitions)
}

// lose forgets the named partitions without a drain, and names those it owned.
func (s *scheduler) lose(names map[string][]int32) map[string][]int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	partitions := s.owned(names)
	s.totals.Lost += int64(len(partitions))
	return s.forgetAll(partitions)
}

func (s *scheduler) forgetAll(partitions []*partition) map[string][]int32 {
	names := map[string][]int32{}
	for _, p := range partitions {
		if p.state != released {
			s.forget(p)
			names[p.name.topic] = append(names[p.name.topic], p.name.partition)
		}
	}
	s.dropTurns()
	s.shareBytes()
	return names
}

// forget ends an assignment. Its waiting tasks vanish. A running one is
// cancelled, and stays at the head of its lane until its handler returns. The
// caller drops the partition's turns.
func (s *scheduler) forget(p *partition) {
	if p.state == active || p.running > 0 {
		close(p.idle)
	}
	p.state = released
	p.cancel()
	delete(s.partitions, p.name)
	if p.paused() {
		s.resume(p) // The client would keep the pause for the next assignment.
	}
	for t := p.first; t != nil; {
		if t.retry != nil {
			t.retry.timer.Stop()
		}
		s.lanes.remove(t.lane)
		later := t.later
		t.earlier, t.later = nil, nil // A task left running must not keep the rest alive.
		t = later
	}
	p.first, p.last, p.offered, p.waiting, p.ready = nil, nil, nil, nil, nil
	// This includes tasks left running by still earlier assignments.
	for _, w := range s.crew {
		if t := w.task; t != nil && t.partition.name == p.name {
			t.successor = nil
			s.lanes.remove(t.lane)
			s.lanes.swap(t)
		}
	}
}
