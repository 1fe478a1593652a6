package ordered

import (
	"context"
	"hash/maphash"
	"sync"
	"time"
)

// fetchControl is the part of the client that backpressure needs.
type fetchControl interface {
	PauseFetchPartitions(map[string][]int32) map[string][]int32
	ResumeFetchPartitions(map[string][]int32)
}

// scheduler holds every unfinished record and decides which runs next. It does
// no I/O. One lock guards it, and is never held while a handler runs.
//
// Records wait as they were fetched. Each partition admits them, in order, to the
// lanes of their keys, and only as far as the first that finds its lane free. So
// the lanes and the ready queue hold little more than what is running or held up
// by its key, and stay in the processor's cache however many records wait.
//
// Ranks share the workers fairly. Each partition numbers its records upwards
// from the rank being served when they arrive, so partitions advance side by
// side, and a busy key that has fallen behind goes first until it catches up.
type scheduler struct {
	cfg  Config
	seed maphash.Seed
	born time.Time
	base context.Context // Handlers' contexts derive from it.

	mu         sync.Mutex
	fetcher    fetchControl
	partitions map[topicPartition]*partition
	// lanes holds the last task of each lane. A lane is a 64-bit hash: keys that
	// collide only run in turn. It outlives assignments, so a handler that is
	// left running still blocks its key when the partition comes back.
	lanes   laneTable
	ready   readyQueue
	serving uint64 // The highest rank started.
	spare   *task  // Finished tasks for reuse, linked by successor.
	closed  bool

	byteShare int64 // Each partition's part of MaxBytes.
	intake    int64 // Bytes received since detachedAt.
	// detachedAt is when old records were last copied out of their fetches.
	detachedAt time.Duration

	crew    []*worker
	solo    solo
	wakeup  sync.Cond
	asleep  int
	waking  bool // A worker has been signalled and has not yet run.
	running int
	alive   int
	gone    chan struct{} // Closed when the last worker has exited.

	totals Stats
}

func newScheduler(cfg Config) *scheduler {
	s := &scheduler{
		cfg:        cfg,
		seed:       maphash.MakeSeed(),
		born:       time.Now(),
		partitions: map[topicPartition]*partition{},
		gone:       make(chan struct{}),
		lanes:      newLaneTable(),
	}
	s.wakeup.L = &s.mu
	return s
}

// clock is a monotonic time that takes a third of the space of a time.Time.
func (s *scheduler) clock() time.Duration { return time.Since(s.born) }

// offer admits the partition's records until it has a fresh runnable task in the
// ready queue.
func (s *scheduler) offer(p *partition) {
	for p.offered == nil && p.state == active && p.mayAdmit() {
		t := s.spare
		if t != nil {
			s.spare, t.successor = t.successor, nil
		} else {
			t = new(task)
		}
		p.admit(t)
		if ahead := s.lanes.swap(t); ahead != nil {
			ahead.successor, t.blocked = t, true
		} else {
			p.offered = t
			s.ready.push(t)
		}
	}
}

// take starts the first task of the ready queue, which must not be empty.
func (s *scheduler) take() *task {
	t := s.ready.pop()
	p := t.partition
	t.running = true
	p.running++
	s.running++
	s.serving = max(s.serving, t.rank)
	if t == p.offered {
		p.offered = nil
		s.offer(p)
	}
	return t
}

// settle records the outcome of running t.
func (s *scheduler) settle(t *task, result outcome) {
	p := t.partition
	t.running = false
	p.running--
	s.running--
	switch {
	case p.state == released:
		s.leaveLane(t)
		return
	case p.state == expired:
		// A cancelled handler may return nil without having done its work.
	case result.err != nil:
		s.fail(t, result)
	default:
		s.finish(t)
	}
	if p.state != active && p.running == 0 {
		close(p.idle)
	}
}

func (s *scheduler) finish(t *task) {
	if t.givenUp() {
		s.totals.DeadLettered++
	} else {
		s.totals.Handled++
	}
	p := t.partition
	p.unlink(t)
	s.leaveLane(t)
	*t = task{successor: s.spare}
	s.spare = t
	s.offer(p)
	s.resumeIfRoom(p)
}

// leaveLane removes t from the head of its lane and unblocks its successor.
func (s *scheduler) leaveLane(t *task) {
	next := t.successor
	if next == nil {
		s.lanes.remove(t.lane)
		return
	}
	next.blocked = false
	if next.partition.state == active {
		s.ready.push(next)
	}
}

// count changes the totals from outside the scheduler.
func (s *scheduler) count(change func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.totals)
}
