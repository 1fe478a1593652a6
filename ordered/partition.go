package ordered

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type topicPartition struct {
	topic     string
	partition int32
}

func (tp topicPartition) String() string { return fmt.Sprintf("%s-%d", tp.topic, tp.partition) }

// assignment is a partition as the group hands it over.
type assignment struct {
	log      logID
	offset   int64 // The committed offset, or -1.
	metadata string
}

type partitionState uint8

const (
	active   partitionState = iota
	draining                // Nothing new starts; running handlers still count.
	expired                 // The drain timed out; results no longer count.
	released                // No longer owned.
)

// task is an unfinished record.
type task struct {
	record    *kgo.Record
	partition *partition
	// earlier and later link the partition's tasks in offset order.
	earlier, later *task
	// successor is the next task in the same lane.
	successor *task
	retry     *retry // Nil until the first failure.

	lane    uint64 // Tasks with the same lane run one after another.
	rank    uint64 // Among runnable tasks the lowest rank goes first.
	offset  int64
	arrived time.Duration // On the scheduler's clock.
	size    int64
	epoch   int32

	blocked  bool // An earlier task in the lane is unfinished.
	admitted bool // The partition's cursor has passed it.
	running  bool
	detached bool // The record no longer shares memory with its fetch.
}

// partition is the state of one assignment of one partition. When the partition
// comes back it gets a new one, so a late result cannot touch its successor.
// Everything but name and ctx is guarded by the scheduler's lock.
type partition struct {
	name   topicPartition
	ctx    context.Context // For handlers.
	cancel context.CancelFunc
	log    logID
	salt   uint64 // Keeps its lanes apart from other partitions'.
	state  partitionState

	// Only unfinished records are tracked. An offset that is not in this list is
	// finished or holds nothing to handle, so gaps in the log need no care.
	first, last *task
	records     int
	bytes       int64
	running     int

	// cursor is the first task not yet admitted. It moves on when offered, the
	// runnable task that it last stopped at, has been taken.
	cursor, offered *task
	admitted        int
	lastRank        uint64

	next          kgo.EpochOffset // After the last record received; offset -1 before any.
	finishedEnd   int64           // After the highest finished record.
	seen          horizon
	highWatermark int64

	// metadata came with the assignment. It becomes inherited at the first fetch,
	// which tells the topic id, and is dropped once the fetches have passed it.
	metadata  string
	inherited *progress

	committed       int64
	committedAt     time.Time
	metadataRefused bool

	pausedAt    time.Time // Zero while fetching.
	pausedTotal time.Duration
	warnedAt    time.Time

	drainStarted time.Time
	idle         chan struct{} // Closed when a drain has no more to wait for.
}

func (p *partition) paused() bool { return !p.pausedAt.IsZero() }

func (p *partition) link(t *task) {
	if t.earlier = p.last; p.last != nil {
		p.last.later = t
	} else {
		p.first = t
	}
	p.last = t
	if p.cursor == nil {
		p.cursor = t
	}
	p.records++
	p.bytes += t.size
}

// unlink removes a finished task.
func (p *partition) unlink(t *task) {
	if t.earlier != nil {
		t.earlier.later = t.later
	} else {
		p.first = t.later
	}
	if t.later != nil {
		t.later.earlier = t.earlier
	} else {
		p.last = t.earlier
	}
	p.records--
	p.admitted--
	p.bytes -= t.size
	p.finishedEnd = max(p.finishedEnd, t.offset+1)
}

// admit moves the cursor to the next runnable task and returns it, or nil. It
// stops where finishing a record could leave more holes behind it than commit
// metadata can describe, so a handoff never has to forget finished work.
func (p *partition) admit() *task {
	for t := p.cursor; t != nil && fitsMetadata(p.admitted+1, t.offset+1-p.first.offset); t = p.cursor {
		p.cursor = t.later
		p.admitted++
		t.admitted = true
		if !t.blocked {
			return t
		}
	}
	return nil
}

// watermark returns the offset that may be committed: that of the first
// unfinished record. There is none until a record has been received.
func (p *partition) watermark() (kgo.EpochOffset, bool) {
	if p.first != nil {
		return kgo.EpochOffset{Epoch: p.first.epoch, Offset: p.first.offset}, true
	}
	return p.next, p.next.Offset >= 0
}

// progress returns what is finished beyond the watermark, including what earlier
// owners finished and this one has not fetched yet.
func (p *partition) progress(watermark int64) progress {
	made := progress{base: watermark, end: p.finishedEnd, seen: p.seen}
	if p.inherited != nil {
		made.end = p.inherited.end
		made.seen = p.inherited.seen
	}
	for t := p.first; t != nil && t.offset < made.end; t = t.later {
		made.unfinished = append(made.unfinished, t.offset)
	}
	if p.inherited != nil {
		made.unfinished = append(made.unfinished, p.inherited.unfinished...)
	}
	return made
}

// inherit reads the previous owner's progress, given the first fetch. If the
// client was reset to before it, or the log is too short, it is not believed.
func (p *partition) inherit(firstOffset, highWatermark int64) {
	saved := decodeProgress(p.metadata, p.log, p.committed)
	if saved != nil && firstOffset >= saved.base && highWatermark >= saved.end {
		p.inherited = saved
	}
	p.metadata = ""
}

// finishedBefore reports whether an earlier owner finished r. It must be given
// every record received while there is inherited progress, in order.
func (p *partition) finishedBefore(r *kgo.Record) bool {
	saved := p.inherited
	if r.Offset >= saved.end || !saved.seen.covers(horizonOf(r)) {
		p.inherited = nil
		return false
	}
	finished := true
	for len(saved.unfinished) > 0 && saved.unfinished[0] <= r.Offset {
		finished = saved.unfinished[0] != r.Offset
		saved.unfinished = saved.unfinished[1:]
	}
	if finished {
		p.finishedEnd = max(p.finishedEnd, r.Offset+1)
	}
	return finished
}
