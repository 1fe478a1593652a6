package ordered

import (
	"errors"
	"fmt"
	"time"
)

// When a dependency is down every record fails, so each partition logs at most
// one failure in this time. Stats counts them all.
const warnInterval = time.Second

// PanicError is the failure of a handler that panicked. The record is retried
// as after any other error.
type PanicError struct {
	Value any    // What was passed to panic.
	Stack []byte // The handler's stack at the time.
}

func (e *PanicError) Error() string { return fmt.Sprintf("handler panicked: %v", e.Value) }

// Permanent marks a handler's error as one that no retry will cure, so the
// record goes straight to [Config.DeadLetter]. Without DeadLetter the record is
// retried all the same. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// retry is the history of a task that has failed. It belongs to the worker
// while the task runs.
type retry struct {
	failures int
	cause    error // Set once Handler is given up on, for DeadLetter.
	timer    *time.Timer
}

func (t *task) givenUp() bool { return t.retry != nil && t.retry.cause != nil }

// outcome is the result of one attempt. The zero value is success.
type outcome struct {
	err    error
	giveUp bool // DeadLetter is next.
	wait   time.Duration
}

// failure decides what follows a failed attempt. It calls the user's Backoff and
// Logger, so it runs outside the lock.
func (s *scheduler) failure(t *task, err error) outcome {
	failures := 1
	if t.retry != nil {
		failures += t.retry.failures
	}
	result := outcome{err: err}
	_, permanent := errors.AsType[permanentError](err)
	if s.cfg.DeadLetter != nil && !t.givenUp() && (permanent || failures >= s.cfg.MaxAttempts) {
		result.giveUp = true
	} else {
		result.wait = s.cfg.Backoff(failures)
	}

	if p := t.partition; p.ctx.Err() == nil && s.mayWarn(p) {
		attrs := []any{"topic", p.name.topic, "partition", p.name.partition, "offset", t.offset, "failures", failures, "error", err}
		if panicked, ok := errors.AsType[*PanicError](err); ok {
			attrs = append(attrs, "stack", string(panicked.Stack))
		}
		s.cfg.Logger.Warn("record failed", attrs...)
	}
	return result
}

func (s *scheduler) mayWarn(p *partition) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(p.warnedAt) < warnInterval {
		return false
	}
	p.warnedAt = time.Now()
	return true
}

// fail keeps t at the head of its lane, and makes it runnable after its wait.
func (s *scheduler) fail(t *task, result outcome) {
	s.totals.Failures++
	if _, panicked := errors.AsType[*PanicError](result.err); panicked {
		s.totals.Panics++
	}
	if t.retry == nil {
		t.retry = new(retry)
	}
	t.retry.failures++
	if result.giveUp {
		t.retry.cause = result.err
	}
	t.retry.timer = time.AfterFunc(result.wait, func() { s.requeue(t) })
}

// requeue puts t behind its partition's other turns: failing records must not
// crowd out the rest.
func (s *scheduler) requeue(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.partition.state == active {
		t.rank = max(t.rank, t.partition.lastTurn, s.serving) + 1
		s.makeReady(t)
		s.wakeWorker()
	}
}
