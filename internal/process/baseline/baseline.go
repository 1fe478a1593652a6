// Package baseline holds the usual ways to spread a Kafka consumer's work over
// goroutines, for the demo and the benchmarks to measure ordered against.
//
// All are one design: a poll loop puts each record in the queue of a fixed lane,
// and one goroutine runs each lane. They differ in how the lane is chosen. They
// are given every advantage: no barrier between polls, deep queues, and no work
// spent on rebalances or retries. That makes them fit for measuring a single
// member and not for production.
//
// Each runs until its context is cancelled, and then returns nil. It commits only
// if it ends with everything that it polled handled.
package baseline

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The room in all lanes together, and the least in one. It is generous, because
// a full lane stops the poll loop and so starves the others.
const (
	queuedRecords = 1 << 18
	minLaneDepth  = 1 << 12
)

// Config is what every baseline needs.
type Config struct {
	Group  string
	Topics []string
	// Handler has the signature of ordered's. An error ends the run.
	Handler func(ctx context.Context, r *kgo.Record) error
}

// PerPartition runs a worker for each partition number below partitions.
func PerPartition(ctx context.Context, cfg Config, partitions int, opts ...kgo.Opt) error {
	return run(ctx, cfg, partitions, func(r *kgo.Record) uint64 { return uint64(r.Partition) }, opts)
}

// HashLanes runs the given number of workers, and gives each key to the one that
// its hash selects. Keys that share a worker wait for each other.
func HashLanes(ctx context.Context, cfg Config, lanes int, opts ...kgo.Opt) error {
	return run(ctx, cfg, lanes, hashKey, opts)
}

// hashKey is FNV-1a with a final mix. Without it, keys that differ only in their
// last digits would fill the lanes in a pattern that real keys do not have.
func hashKey(r *kgo.Record) uint64 {
	h := fnv.New64a()
	h.Write(r.Key)
	sum := h.Sum64()
	sum = (sum ^ sum>>33) * 0xff51afd7ed558ccd
	return sum ^ sum>>33
}

func run(parent context.Context, cfg Config, count int, laneOf func(*kgo.Record) uint64, opts []kgo.Opt) error {
	if count < 1 {
		return fmt.Errorf("baseline: %d workers; at least 1 is needed", count)
	}
	client, err := kgo.NewClient(slices.Concat(opts, []kgo.Opt{
		kgo.ConsumerGroup(cfg.Group), kgo.ConsumeTopics(cfg.Topics...), kgo.DisableAutoCommit(),
	})...)
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, stop := context.WithCancel(parent)
	defer stop()
	lasting := context.WithoutCancel(ctx) // Running handlers and the commit outlive ctx.

	var workers sync.WaitGroup
	lanes := make([]chan *kgo.Record, count)
	handled := make([]int, count)
	failures := make([]error, count)
	for i := range lanes {
		lanes[i] = make(chan *kgo.Record, max(minLaneDepth, queuedRecords/count))
		workers.Go(func() {
			done := 0
			for r := range lanes[i] {
				if ctx.Err() != nil {
					break
				}
				if err := cfg.Handler(lasting, r); err != nil {
					failures[i] = err
					stop()
					break
				}
				done++
			}
			handled[i] = done
		})
	}

	unhandled := 0
	for ctx.Err() == nil {
		for r := range client.PollFetches(ctx).RecordsAll() {
			unhandled++
			lane := lanes[laneOf(r)%uint64(count)]
			select {
			case lane <- r: // The cheap case first.
			default:
				select {
				case lane <- r:
				case <-ctx.Done():
				}
			}
		}
	}
	for _, lane := range lanes {
		close(lane)
	}
	workers.Wait()
	for _, done := range handled {
		unhandled -= done
	}
	if unhandled > 0 {
		return errors.Join(failures...)
	}
	return client.CommitUncommittedOffsets(lasting)
}
