package ordered

import "time"

// Handlers that return within a microsecond gain nothing from more workers, and
// lose much: the workers queue for the scheduler's lock, and keep the processors
// from the client that feeds them. So a worker that finds its handlers that quick
// goes on alone. A timer watches its pace, and brings the others back as soon as
// a handler takes real time.
const (
	// About what passing the lock between processors costs.
	quickCall = 500 * time.Nanosecond
	// Timed calls in a row that have to be quick.
	quickStreak = 4

	// The longest that one slow handler keeps other records waiting.
	soloCheckInterval = time.Millisecond
	// The time per record above which more workers would do better.
	soloMaxPace = 2 * time.Microsecond
	// After a slow solo the next one waits this long, so that a mix of quick and
	// slow handlers spends little of its time waiting for the timer.
	soloRest = 20 * time.Millisecond
)

// solo is the scheduler's state for this, under its lock.
type solo struct {
	worker    *worker // Nil while all may work.
	timer     *time.Timer
	restUntil time.Duration

	// The next check judges the tasks taken since this time.
	since time.Duration
	taken int
}

// excludes reports whether w has to leave the ready tasks to another.
func (s *solo) excludes(w *worker) bool { return s.worker != nil && s.worker != w }

// beginSolo gives the work to w, whose handlers have been quick.
func (s *scheduler) beginSolo(w *worker) {
	w.quick = 0
	now := s.clock()
	if now < s.solo.restUntil {
		return
	}
	s.solo.worker, s.solo.since, s.solo.taken = w, now, 0
	if s.solo.timer == nil {
		s.solo.timer = time.AfterFunc(soloCheckInterval, s.checkSolo)
	} else {
		s.solo.timer.Reset(soloCheckInterval)
	}
}

func (s *scheduler) checkSolo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.solo.worker == nil {
		return
	}
	now := s.clock()
	// A late check may meet a solo that has only just begun.
	if span := now - s.solo.since; span >= soloCheckInterval/2 {
		if span > time.Duration(s.solo.taken)*soloMaxPace {
			s.solo.worker, s.solo.restUntil = nil, now+soloRest
			s.wakeWorker()
			return
		}
		s.solo.since, s.solo.taken = now, 0
	}
	s.solo.timer.Reset(soloCheckInterval)
}
