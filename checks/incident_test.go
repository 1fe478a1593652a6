package checks_test

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// LookUpTimes answers lookups by time from the model.
func (s *sampler) LookUpTimes(_ context.Context, times func(string, int32) []snapshot.Time) error {
	for i, t := range s.model.topics {
		for p := range t.partitions {
			log := &s.snap.Topics[i].Partitions[p]
			for _, asked := range times(t.name, log.ID) {
				entry := snapshot.TimeIndexEntry{Asked: asked, Offset: min(log.End.Last().Offset, t.endAt(p, asked.Sub(epoch)-t.stampError-time.Millisecond))}
				if entry.Offset < log.End.Last().Offset {
					entry.Stamp = epoch.Add(t.logs[p][entry.Offset] + t.stampError)
				}
				log.TimeIndex = append(log.TimeIndex, entry)
			}
			slices.SortFunc(log.TimeIndex, func(a, b snapshot.TimeIndexEntry) int { return int(a.Asked - b.Asked) })
			log.TimeIndex = slices.Compact(log.TimeIndex)
		}
	}
	return nil
}

// LookUpCommits finds nothing, as the model has one group and no __consumer_offsets.
func (s *sampler) LookUpCommits(context.Context, []snapshot.Time) error { return nil }

func allEvidence(now time.Time) (report.Span, error) { return report.Span{Until: now}, nil }

func timelineOf(t *testing.T, w *model, asked incident.AskedSpan) (past *report.Incident) {
	t.Helper()
	w.run()
	synctest.Test(t, func(t *testing.T) {
		snap, err := incident.ExaminePast(t.Context(), &sampler{model: w, history: true, began: time.Now(), view: -1}, checks.Options{}, asked)
		if err == nil {
			past, err = incident.Timeline(snap, checks.Options{}, asked)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	return past
}

// told lists the entries of a kind or rule, and wants so many.
func told(t *testing.T, past *report.Incident, what string, count int) []report.Entry {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(past.Entries), func(e report.Entry) bool { return e.Rule != what && string(e.Kind) != what })
	if len(found) != count {
		for _, e := range past.Entries {
			t.Log(e.Began.Format(time.TimeOnly), e.Kind, e.Rule, e.Summary)
		}
		t.Fatalf("%d entries of %s, want %d", len(found), what, count)
	}
	return found
}

// wantAt allows a time the model's commit interval.
func wantAt(t *testing.T, what string, got *time.Time, want time.Duration) {
	t.Helper()
	if got == nil {
		t.Errorf("%s has no time", what)
	} else if at := snapshot.At(*got).Sub(epoch); (at - want).Abs() > 5*second+step {
		t.Errorf("%s is at %s, want %s", what, at, want)
	}
}

func TestTimelineDatesAStallThatEnded(t *testing.T) {
	for _, ahead := range []time.Duration{0, 7 * minute} {
		w := newModel()
		w.all(func(c *consumer) { c.limit = 10 * minute })
		w.brokerAhead, w.consumers[1].blocked = ahead, between(-20*minute, -14*minute)
		past := timelineOf(t, w, allEvidence)
		stall := told(t, past, "finding", 1)[0]
		if stall.Rule != "poll/stalled" || stall.Severity != report.Critical || stall.Subject.ClientID != "orders-2" {
			t.Errorf("the finding is %+v", stall)
		}
		wantAt(t, "the beginning", &stall.Began, ahead-20*minute)
		wantAt(t, "the end", stall.Ended, ahead-14*minute)
		// 3,600 records wait, and the member gains 190 a second.
		impact := past.Impact
		wantAt(t, "the peak", &impact.PeakAt, ahead-14*minute)
		wantAt(t, "the recovery", impact.CaughtUp, ahead-14*minute+20*second)
		for what, ratio := range map[string]float64{
			"delayed records": float64(impact.DelayedRecords) / 3650, "longest delay": *impact.LongestDelaySeconds / 362,
			"mean delay": *impact.MeanDelaySeconds / 195, "time behind": impact.BehindSeconds / 382, "peak": float64(impact.PeakLag) / 3700,
		} {
			if math.Abs(ratio-1) > 0.05 {
				t.Errorf("%s: %.2f times the truth", what, ratio)
			}
		}
	}
}

func TestTimelineTellsOverlappingStallsApart(t *testing.T) {
	w := newModel()
	w.consumers[0].blocked, w.consumers[2].blocked = between(-20*minute, -16*minute), between(-19*minute, -17*minute)
	stalls := told(t, timelineOf(t, w, allEvidence), "poll/stalled", 2)
	wantAt(t, "the first's end", stalls[0].Ended, -16*minute)
	wantAt(t, "the second's beginning", &stalls[1].Began, -19*minute)
	wantAt(t, "the second's end", stalls[1].Ended, -17*minute)
	if stalls[0].Subject.ClientID != "orders-1" || stalls[1].Subject.ClientID != "orders-3" {
		t.Errorf("the stalls are %+v", stalls)
	}
}

func TestTimelineOfEvictionsAndTheirCure(t *testing.T) {
	w := newModel()
	w.all(func(c *consumer) { c.limit = minute })
	w.consumers[2].blocked = every(2*minute, 80*second, between(-24*minute, -16*minute))
	for i, old := range slices.Clone(w.consumers) {
		replaced := -10*minute + time.Duration(i)*30*second
		old.runs = between(-forever, replaced)
		w.add(fmt.Sprint("cured-", i), since(replaced+10*second)).limit = minute
	}
	past := timelineOf(t, w, allEvidence)
	for i, eviction := range told(t, past, "eviction", 4) {
		wantAt(t, "an eviction", &eviction.Began, time.Duration(2*i-23)*minute)
	}
	loop := told(t, past, "finding", 1)[0]
	if loop.Rule != "poll/evictions" || loop.Subject.ClientID != "orders-3" {
		t.Errorf("the finding is %+v", loop)
	}
	wantAt(t, "the beginning", &loop.Began, -24*minute)
	wantAt(t, "the end", loop.Ended, -18*minute+80*second)
	deploy := told(t, past, "deploy", 1)[0]
	wantAt(t, "the deploy", &deploy.Began, -10*minute)
	wantAt(t, "the deploy's end", deploy.Ended, -10*minute+100*second)
}

func TestTimelineKeepsToItsSpan(t *testing.T) {
	spanOf := func(from, until time.Duration) incident.AskedSpan {
		return func(time.Time) (report.Span, error) {
			return report.Span{From: epoch.Add(from).UTC(), Until: epoch.Add(until).UTC()}, nil
		}
	}
	stalled := func() *model {
		w := newModel()
		w.consumers[1].blocked = between(-20*minute, -16*minute)
		return w
	}
	if after := timelineOf(t, stalled(), spanOf(-10*minute, -5*minute)); len(after.Entries) > 0 || after.Impact.DelayedRecords > 0 {
		t.Errorf("after the stall: %+v", after.Entries)
	}
	within := timelineOf(t, stalled(), spanOf(-19*minute, -18*minute))
	wantAt(t, "the end of a stall that outlasts the span", told(t, within, "poll/stalled", 1)[0].Ended, -16*minute)
	if within.Impact.CaughtUp != nil || within.Impact.BehindSeconds != 60 {
		t.Errorf("within the stall: %+v", within.Impact)
	}
	for rule, stage := range map[string]func(*consumer){
		"group/no-consumers": func(c *consumer) { c.runs = between(-forever, -20*minute) },
		"lag/growing":        func(c *consumer) { c.speed = 8 },
	} {
		w := newModel()
		w.all(stage)
		if e := told(t, timelineOf(t, w, spanOf(-19*minute, -10*minute)), rule, 1)[0]; e.Ended != nil {
			t.Errorf("%s still goes on, and is said to have ended at %s", rule, e.Ended)
		}
	}
	if before := timelineOf(t, stalled(), spanOf(-3*time.Hour, -2*time.Hour)); before.Covered != nil || before.Impact != nil {
		t.Errorf("before history: %+v", before)
	}
}

func TestAPauseInTrafficIsNoStall(t *testing.T) {
	w := newModel()
	w.all(func(c *consumer) { c.recommits = false })
	w.topics[0].rate = func(_ int, at time.Duration) float64 {
		if every(4*minute, 20*second, since(-forever)).at(at) {
			return 20
		}
		return 0
	}
	if past := timelineOf(t, w, allEvidence); past.Impact.DelayedRecords > 0 || len(told(t, past, "finding", 0)) > 0 {
		t.Errorf("the impact is %+v", past.Impact)
	}
}

// What check finds now is in the timeline too.
func TestTimelineEndsWithWhatCheckFinds(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(realSnapshots, "*.history.snapshot.json.gz"))
	if len(paths) == 0 {
		t.Fatal("there are no snapshots")
	}
	for _, path := range paths {
		snap := load(t, path)
		past, err := incident.Timeline(snap, checks.Options{}, allEvidence)
		if err != nil {
			t.Fatal(err)
		}
		for _, rule := range roots(judge(t, snap)[0]) {
			if !slices.ContainsFunc(past.Entries, func(e report.Entry) bool { return e.Rule == rule || slices.Contains(e.Symptoms, rule) }) {
				t.Errorf("%s: no %s in %+v", filepath.Base(path), rule, past.Entries)
			}
		}
	}
}
