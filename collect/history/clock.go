package history

import (
	"context"
	"maps"
	"time"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

// A partition that ends some minutes ago has been quiet for that long, or its leader's clock is
// behind ours. Any record that the leader is seen to write, for any group, tells which.

const (
	// agreeWithin is how close to our clock a partition's newest record leaves no doubt of the leader's.
	agreeWithin = 2 * time.Second
	// oneBatch is a fetch size that brings a single batch, since a broker never sends less.
	oneBatch = 1
)

// A leaderClock is what is known of the clock of one coordinator.
type leaderClock struct {
	// ends are those of all its partitions, as they were at some time after asked.
	ends  map[int32]int64
	asked snapshot.Time
	// arrival is the latest record that it was seen to write.
	arrival snapshot.Arrival
}

// readClocks looks for a new record on each leader whose clock is in doubt.
func (r *Reader) readClocks(ctx context.Context) {
	doubted := map[int32]bool{}
	for _, p := range r.partitions {
		if len(p.groups) > 0 && p.opened && p.err == nil && p.through.Sub(p.newest).Abs() > agreeWithin {
			doubted[p.log.Leader] = true
		}
	}
	var ends []brokers.Lookup
	for _, p := range r.partitions {
		if doubted[p.log.Leader] {
			ends = append(ends, brokers.Lookup{Log: p.log, Time: brokers.Latest})
		}
	}
	asked := r.pool.Now()
	r.pool.LookUp(ctx, brokers.Uncommitted, ends)

	maps.DeleteFunc(r.clocks, func(leader int32, _ leaderClock) bool { return !doubted[leader] })
	for leader := range doubted {
		before := r.clocks[leader]
		now := leaderClock{ends: map[int32]int64{}, asked: asked, arrival: before.arrival}
		var grown *brokers.Lookup
		for i, end := range ends {
			if end.Leader != leader || end.Err != nil {
				continue
			}
			now.ends[end.Partition] = end.Offset
			if earlier, known := before.ends[end.Partition]; known && end.Offset > earlier {
				grown = &ends[i]
			}
		}
		if grown != nil {
			if stamp := r.lastStamp(ctx, grown); stamp != 0 {
				now.arrival = snapshot.Arrival{Stamp: stamp, After: before.asked, By: grown.Answered}
			}
		}
		r.clocks[leader] = now
	}
}

// lastStamp is the time of the record before a log's end, or 0 if that cannot be read.
func (r *Reader) lastStamp(ctx context.Context, end *brokers.Lookup) (stamp snapshot.Time) {
	read := &brokers.Read{Log: end.Log, Offset: end.Offset - 1, MaxBytes: oneBatch}
	if r.fetch(ctx, oneBatch, read); read.Err == nil {
		_, _, _ = scan(read.Answer.RecordBatches, read.Offset, end.Offset, func(last *record) { stamp = last.at }) // a damaged batch has no time
	}
	return stamp
}
