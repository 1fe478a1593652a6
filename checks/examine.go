package checks

import (
	"context"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// AutoWindow is the longest that Examine watches unless it is told otherwise.
	AutoWindow = 45 * time.Second
	// sampleEvery is fine enough to time commits that come every second.
	sampleEvery = 500 * time.Millisecond
	// mostSamples keeps a long window's snapshot small.
	mostSamples = 300
	// lastSampleGrace is how long a sample that is under way may go on once the run is interrupted.
	lastSampleGrace = 500 * time.Millisecond
)

// Sampler builds up a snapshot. It is a collect.Collector, except in tests.
type Sampler interface {
	// Sample reads every group again.
	Sample(ctx context.Context) error
	Snapshot() *snapshot.Snapshot
}

// Progress says what an examination is waiting for.
type Progress struct {
	Watched, Window time.Duration
	// Groups are the undecided ones, and Rules what is undecided in the first.
	Groups, Rules []string
	// SoFar gives the provisional report, or nil. It costs as much as a verdict, and is valid only during the call.
	SoFar func() *report.Report
}

// Examine samples until the window ends, and judges what it saw. With the
// automatic window, that is when the rules of every group have decided. Each sample
// reads every group, so that the report describes one moment.
//
// If the context ends after the first sample, it gives the provisional report together with the context's error.
func Examine(ctx context.Context, sampler Sampler, options Options) (*snapshot.Snapshot, *report.Report, error) {
	options = options.withDefaults()
	began := time.Now()
	if err := sampler.Sample(ctx); err != nil {
		return nil, nil, err
	}
	if err := options.Baseline.fits(sampler.Snapshot().Cluster); err != nil {
		return nil, nil, err
	}
	// The automatic window bounds the whole run. One that was asked for is the
	// least time between the first sample and the last.
	window, end := AutoWindow, began.Add(AutoWindow-sampleEvery)
	if options.Window != nil {
		began, window = time.Now(), *options.Window
		end = began.Add(window)
	}
	pause := max(sampleEvery, window/mostSamples)
	var open []string
	for {
		snap := options.Given.AddTo(sampler.Snapshot())
		progress := Progress{Watched: time.Since(began), Window: window, SoFar: func() *report.Report { return provisional(snap, options) }}
		if time.Until(end) <= 0 {
			result, err := Judge(snap, options)
			return snap, result, err
		}
		if options.Window == nil {
			var entries []report.Group
			if open, progress.Rules, entries = undecided(snap, options, open); len(open) == 0 {
				result, err := conclude(snap, options, entries)
				return snap, result, err
			}
			progress.Groups = open
		}
		if options.Progress != nil {
			options.Progress(progress)
		}

		select {
		case <-ctx.Done():
			return snap, progress.SoFar(), ctx.Err()
		case <-time.After(min(pause, time.Until(end))):
		}
		sampled := time.Now()
		sampleAgain(ctx, sampler)
		if ctx.Err() != nil {
			snap = options.Given.AddTo(sampler.Snapshot())
			return snap, provisional(snap, options), ctx.Err()
		}
		// On a large cluster, rest for as long as a sample takes.
		took := time.Since(sampled)
		if pause = max(sampleEvery, window/mostSamples, took); options.Window == nil {
			end = began.Add(AutoWindow - max(sampleEvery, took))
		}
	}
}

// sampleAgain takes a further sample, and lets it finish if the context ends meanwhile. A cluster
// that fails now leaves evidence that says so, which rules report as unknown.
func sampleAgain(ctx context.Context, sampler Sampler) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastSampleGrace, cancel) })()
	_ = sampler.Sample(graceful)
}

// provisional is the report on an examination that has not ended. A group for which it
// still waits, or whose window was asked for and is not over, has not passed.
func provisional(snap *snapshot.Snapshot, options Options) *report.Report {
	options.provisional = true
	result, err := Judge(snap, options)
	if err != nil {
		return nil
	}
	result.Notes = append(result.Notes, "This report is provisional: the examination had not ended.")
	return result
}

// undecided lists the groups that have a rule which asks for more time, and those rules of
// the first. Given the groups that were open before, it asks the others again only when those have decided,
// and then keeps open just the ones that would be inconclusive: among many groups, some commit is always due.
//
// If no group is undecided, it has judged every subject, and gives their entries for the report.
func undecided(snap *snapshot.Snapshot, options Options, before []string) (groups, rules []string, entries []report.Group) {
	all := subjects(snap)
	entries = make([]report.Group, len(all))
	ask := func(wasOpen bool) {
		var asked []int
		for i, s := range all {
			if _, found := slices.BinarySearch(before, s.Name); (found || before == nil) == wasOpen {
				asked = append(asked, i)
			}
		}
		pending := InParallel(asked, func(i int) []string {
			d := diagnose(snap, all[i], options)
			defer d.release()
			if ids := d.pending(); len(ids) > 0 && (wasOpen || slices.ContainsFunc(d.outcomes, d.leavesOpen)) {
				return ids
			}
			entries[i] = d.report()
			return nil
		})
		for i, ids := range pending {
			if name := all[asked[i]].Name; len(ids) > 0 && !slices.Contains(groups[max(0, len(groups)-1):], name) {
				groups = append(groups, name)
			}
			if len(rules) == 0 {
				rules = ids
			}
		}
	}
	if ask(true); len(groups) == 0 {
		ask(false)
	}
	return groups, rules, entries
}
