package ordered_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/ordered"
)

// oneBatch makes each fetch a single batch, which has fewer than recordsPerBatch records.
var oneBatch = kgo.FetchMaxPartitionBytes(1)

const recordsPerBatch = 400

func TestKeysStayInOrderUnderConstantPausing(t *testing.T) {
	w := newWorld(t, 3)
	w.fill(3000, 7)
	m := w.start(ordered.Config{MaxPartitionRecords: 2}, oneBatch, kgo.FetchMaxWait(10*time.Millisecond))
	w.expect(0)
	w.expectIdle(m)
	if got := m.Stats().Pauses; got < 3*3000/recordsPerBatch {
		t.Errorf("only %d pauses", got)
	}
}

func TestAStuckPartitionIsPausedAloneAndHoldsNoMore(t *testing.T) {
	for name, cfg := range map[string]ordered.Config{
		"records": {MaxPartitionRecords: 500},
		"bytes":   {MaxBytes: 2 * 500 * 200},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.produce(0, slices.Repeat([]string{"bad"}, 5000)...)
			cfg.Handler, cfg.Backoff = failing("bad"), backoff(time.Millisecond)
			m := w.start(cfg, oneBatch)
			w.await("the pause", func() bool { return m.partition(0).Paused })
			w.produce(1, keys(5000, 50)...)
			w.awaitCommit(1, 5000)
			got := m.partition(0)
			if got.Records > 500+2*recordsPerBatch || got.Backlog != 5000 || got.HottestKeyShare != 1 || got.Retrying != 1 ||
				got.OldestAge <= 0 || got.PausedFor <= 0 || !got.Paused {
				t.Errorf("the stuck partition has %+v", got)
			}
		})
	}
}

// A resumed partition joins the next fetch, so it waits as long as the idle
// partition's fetch may. That wait has to be short beside half a buffer of work.
func TestAResumedPartitionDoesNotWaitLongForAnIdleOne(t *testing.T) {
	w := newWorld(t, 2)
	var longest atomic.Int32
	w.cluster.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		longest.Store(max(longest.Load(), req.(*kmsg.FetchRequest).MaxWaitMillis))
		return nil, nil, false
	})
	w.produce(0, keys(1000, 10)...)
	m := w.start(ordered.Config{MaxPartitionRecords: 10}, oneBatch)
	w.expect(0)
	if pauses := m.Stats().Pauses; pauses < 2 || longest.Load() > 100 {
		t.Errorf("%d pauses, with fetches that wait up to %d ms", pauses, longest.Load())
	}
}

// The handlers stop with half a buffer left, and the fetch in flight is waiting
// on an idle partition. The buffer has to fill again all the same.
func TestWorkersHaveRecordsLeftWhenAResumedPartitionIsFetchedAgain(t *testing.T) {
	const limit = 2 * recordsPerBatch
	w := newWorld(t, 2)
	w.produce(0, keys(5*limit, 10)...)
	permits := make(chan struct{}, 5*limit)
	m := w.start(ordered.Config{MaxPartitionRecords: limit, Handler: func(context.Context, *kgo.Record) error {
		<-permits
		return nil
	}}, oneBatch)
	finishAll := sync.OnceFunc(func() { close(permits) })
	defer finishAll()
	w.await("the first pause", func() bool { return m.partition(0).Paused })
	for pauses := int64(2); pauses <= 4; pauses++ {
		for range m.partition(0).Records - limit/2 {
			permits <- struct{}{}
		}
		w.await("a refill while half of the records wait", func() bool { return m.Stats().Pauses == pauses })
	}
	finishAll()
	w.expect(0)
}

func TestTheMemberKeepsPollingWhileEveryWorkerIsBlocked(t *testing.T) {
	w := newWorld(t, 2)
	w.fill(2, 2)
	blocked := w.newGate()
	m := w.start(ordered.Config{Concurrency: 2, Handler: func(context.Context, *kgo.Record) error {
		<-blocked.opened
		return nil
	}})
	w.await("busy workers", func() bool { return m.Stats().Running == 2 })
	w.fill(100, 10)
	w.await("the new records", func() bool { return m.Stats().Records == 204 })
	if got := m.Stats().Running; got != 2 {
		t.Errorf("%d handlers run, want 2", got)
	}
	blocked.open()
	w.expect(0)
}
