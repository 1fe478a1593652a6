// Package watch repeats an examination and tells what changes.
//
// Each report comes from the pipeline that check uses. A memory puts back the
// findings that have only grown old. A tracker turns the series of reports into
// events that do not flap, and into a settled report for the metrics. A gate
// decides when a group has been healthy for long enough.
// All three go by the time that they are given and read no clock.
package watch

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kdoctor/kdoctor/report"
)

// Options say how a Watcher watches.
type Options struct {
	// Examine takes a sample and judges all that is retained. A report must
	// stay as it is when Examine is called again.
	Examine func(context.Context) (*report.Report, error)
	// Interval is the pause between samples, so a slow cluster is asked less often.
	Interval time.Duration
	// Hold is how long a finding must be seen to be gone before it closes.
	Hold time.Duration
	// Named are the groups that were asked for by name, and so must exist.
	Named []string
	// Gate, if set, ends the watch.
	Gate *Gate
	// Pages, if set, adds the reports to what Serve answers.
	Pages *Pages
	// Tell is given each sample's events, if it has any. Its error ends the watch.
	Tell func([]Event) error
}

// Watcher runs one watch. State may be called from any goroutine.
type Watcher struct {
	options Options
	state   atomic.Pointer[State]
	// sampled is closed once the latest sample has been taken and judged. It is nil before the first.
	sampled atomic.Pointer[chan struct{}]
}

// State is what is known after a sample. It is never changed.
type State struct {
	// Latest is the last report from a cluster that answered.
	// Sampled is when it came, by this machine's clock.
	Latest  *report.Report
	Sampled time.Time
	// Settled has the findings that are open, as the events have told them.
	Settled *report.Report
	// Recent has the last events, oldest first.
	Recent []Event
	// Waiting says what the gate waits for, if there is one.
	Waiting string

	// samples counts them, also those that failed, and tried is when the last ended.
	samples int
	tried   time.Time
}

// recentEvents is more than a screen shows.
const recentEvents = 100

// New returns a watcher that has not sampled yet.
func New(options Options) *Watcher {
	w := &Watcher{options: options}
	w.state.Store(&State{Settled: &report.Report{Schema: report.Schema, Verdict: report.Error, Error: "no sample yet"}})
	return w
}

// State returns the state after the latest sample.
func (w *Watcher) State() *State { return w.state.Load() }

// Run watches until the gate decides, and returns its outcome, or until ctx
// ends. If the very first sample fails, so does Run: that is more likely a typo
// than an outage. Later failures are ridden out.
func (w *Watcher) Run(ctx context.Context) (Outcome, error) {
	tracker, remembered, started := newTracker(w.options.Hold), memory{}, time.Now()
	var gate *gateKeeper
	var deadline <-chan time.Time
	if g := w.options.Gate; g != nil {
		gate, deadline = newGateKeeper(*g, started), time.After(g.GiveUp)
	}

	for {
		r, err := w.examine(ctx)
		state, now := *w.State(), time.Now()
		state.samples, state.tried = state.samples+1, now
		switch {
		case ctx.Err() != nil:
			return Outcome{}, ctx.Err()
		case err != nil && state.Latest == nil:
			return Outcome{}, err
		case err != nil:
			r = report.Failure(err)
		default:
			r = remembered.amend(now, r)
			state.Latest, state.Sampled = r, now
		}

		events := tracker.observe(now, r)
		var outcome *Outcome
		if gate != nil {
			outcome = gate.observe(now, r)
			state.Waiting = gate.waiting
		}
		if outcome != nil {
			events = append(events, outcome.event(now))
		}
		state.Settled, state.Recent = tracker.settled(r, state.Latest), lastOf(state.Recent, events)
		w.state.Store(&state)
		if len(events) > 0 {
			if err := w.options.Tell(events); err != nil {
				return Outcome{}, fmt.Errorf("cannot write an event: %w", err)
			}
		}
		if outcome != nil {
			return *outcome, nil
		}

		select {
		case <-ctx.Done():
			return Outcome{}, ctx.Err()
		case <-time.After(w.options.Interval):
		case <-deadline:
		}
	}
}

func (w *Watcher) examine(ctx context.Context) (*report.Report, error) {
	sampled := make(chan struct{})
	defer close(sampled)
	w.sampled.Store(&sampled)
	return w.options.Examine(ctx)
}

// lastOf returns the newest of the events in a list of their own.
func lastOf(old, added []Event) []Event {
	added = added[max(len(added)-recentEvents, 0):]
	old = old[max(len(old)+len(added)-recentEvents, 0):]
	return append(old[:len(old):len(old)], added...)
}
