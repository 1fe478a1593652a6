package cli

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// How long a command may go on after the first signal.
const (
	// briefGrace is for work on files, which has nothing to tidy and may not be looking out for a signal.
	briefGrace = 300 * time.Millisecond
	// clusterGrace lets a command print what it knows so far, and give the terminal back.
	clusterGrace = 5 * time.Second
	// cleanUpGrace is for deleting what the demo made, each step of which has a limit of its own.
	cleanUpGrace = time.Duration(math.MaxInt64)
)

type graceKey struct{}

// allowGrace says that from now on the command needs that long to end tidily.
func allowGrace(ctx context.Context, grace time.Duration) {
	if allowed, ok := ctx.Value(graceKey{}).(*atomic.Int64); ok {
		allowed.Store(int64(grace))
	}
}

// untilInterrupted runs a command and gives its exit code. Once ctx is done it waits
// only for the command's grace, so that the first signal ends any run, whatever it is busy with.
func untilInterrupted(ctx context.Context, run func(context.Context) int) int {
	grace, exit := new(atomic.Int64), make(chan int, 1)
	grace.Store(int64(briefGrace))
	go func() { exit <- run(context.WithValue(ctx, graceKey{}, grace)) }()
	select {
	case code := <-exit:
		return code
	case <-ctx.Done():
	}
	select {
	case code := <-exit:
		return code
	case <-time.After(time.Duration(grace.Load())):
		return exitInterrupted
	}
}
