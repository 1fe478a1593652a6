package ordered_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/ordered"
)

func TestAFailedRecordIsRetriedInPlace(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func() error
		panics int64
	}{
		"error":     {func() error { return errDown }, 0},
		"permanent": {func() error { return ordered.Permanent(errDown) }, 0},
		"panic":     {func() error { panic("nil map") }, 8},
		"goexit":    {func() error { runtime.Goexit(); return nil }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(0, "flaky", "a", "flaky", "a")
			var attempts atomic.Int64
			var counted []int
			var log strings.Builder
			m := w.start(ordered.Config{
				Concurrency: 1,
				Logger:      slog.New(slog.NewTextHandler(&log, nil)),
				Backoff: func(failures int) time.Duration {
					counted = append(counted, failures)
					return time.Millisecond
				},
				Handler: func(_ context.Context, r *kgo.Record) error {
					if r.Offset == 0 && attempts.Add(1) <= 8 {
						return c.fail()
					}
					return nil
				},
			})
			w.expect(0)
			w.must(m.stop())
			if got := m.Stats(); got.Handled != 4 || got.Failures != 8 || got.Panics != c.panics || !slices.Equal(counted, []int{1, 2, 3, 4, 5, 6, 7, 8}) {
				t.Errorf("Backoff was given %v, with %+v", counted, got)
			}
			if text := log.String(); !strings.Contains(text, "offset=0") || strings.Contains(text, "flaky") || strings.Contains(text, "retry_test.go") != (c.panics > 0) {
				t.Errorf("the log should place the record and any panic, and not show the key:\n%s", text)
			}
		})
	}
}

func TestAWaitingRecordHoldsItsKeyButNoWorker(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, "bad", "bad", "a", "b")
	m := w.start(ordered.Config{Concurrency: 1, Handler: failing("bad"), Backoff: backoff(time.Hour)})
	w.awaitHandled(m, 2)
	w.must(m.stop())
	if got := m.Stats(); got.Failures != 1 || w.committed(0).Offset != 0 {
		t.Errorf("the commit is %+v, with %+v", w.committed(0), got)
	}
}

func TestADeadLetterFinishesTheRecordOnlyOnceItSucceeds(t *testing.T) {
	for name, c := range map[string]struct {
		fail     func() error
		attempts int64
		isCause  func(error) bool
	}{
		"error": {func() error { return errDown }, 3, func(err error) bool { return errors.Is(err, errDown) }},
		"permanent": {
			func() error { return fmt.Errorf("decode: %w", ordered.Permanent(errDown)) }, 1,
			func(err error) bool { return errors.Is(err, errDown) },
		},
		"panic": {func() error { panic("nil map") }, 3, func(err error) bool {
			panicked, ok := errors.AsType[*ordered.PanicError](err)
			return ok && panicked.Value == "nil map"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(0, "a", "a", "a")
			var attempts, letters atomic.Int64
			m := w.start(ordered.Config{
				MaxAttempts: 3,
				Backoff:     backoff(15 * time.Millisecond),
				Handler: func(_ context.Context, r *kgo.Record) error {
					if r.Offset != 1 {
						return nil
					}
					attempts.Add(1)
					return c.fail()
				},
				DeadLetter: func(_ context.Context, r *kgo.Record, cause error) error {
					if r.Offset != 1 || !c.isCause(cause) {
						t.Errorf("offset %d is a dead letter because of %v", r.Offset, cause)
					}
					switch letters.Add(1) {
					case 1:
						return errors.New("the dead-letter topic is down")
					case 2:
						panic("nil producer")
					}
					return nil
				},
			})
			w.expect(0)
			if got := m.Stats(); attempts.Load() != c.attempts || letters.Load() != 3 || got.DeadLettered != 1 || got.Handled != 2 {
				t.Errorf("%d attempts and %d dead letters, with %+v", attempts.Load(), letters.Load(), got)
			}
		})
	}
}
