package checks_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func asJSON(t *testing.T, result *report.Report) string {
	t.Helper()
	data, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func baselineOf(t *testing.T, text string) *checks.Baseline {
	t.Helper()
	baseline, err := checks.ReadBaseline(tempFile(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return baseline
}

func TestBaselineExcusesOnlyWhatItHas(t *testing.T) {
	t.Parallel()
	w, options := stuckModel()
	before := examine(t, w, true, options)
	saved := asJSON(t, before)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(saved, "\n", "\r\n"))
	for name, test := range map[string]struct {
		text string
		want report.Verdict
	}{
		"the same":            {saved, report.Pass},
		"saved by PowerShell": {utf16, report.Pass},
		"with a BOM":          {"\ufeff" + saved, report.Pass},
		"another member":      {strings.ReplaceAll(saved, "orders-1", "orders-9"), report.Pass},
		"less severe":         {strings.ReplaceAll(saved, `"critical"`, `"warning"`), report.Fail},
		"another finding":     {strings.ReplaceAll(saved, before.Groups[0].Findings[0].Fingerprint, "0"), report.Fail},
		"another group":       {strings.ReplaceAll(saved, "order_group", "audit"), report.Fail},
	} {
		options.Baseline = baselineOf(t, test.text)
		if got := examine(t, w, true, options).Verdict; got != test.want {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
	}

	healthy := newModel()
	healthy.born = -2 * minute
	healthy.run()
	options.Baseline = baselineOf(t, saved)
	if notes := examine(t, healthy, true, options).Groups[0].Notes; !strings.Contains(strings.Join(notes, ""), "Gone since the baseline: partition/stuck") {
		t.Errorf("notes = %q", notes)
	}
}

// A cause that is found ends the wait and leaves other rules unknown. One that is excused must not.
func TestKnownCauseDoesNotLeaveTheRunInconclusive(t *testing.T) {
	t.Parallel()
	w, _ := stuckModel()
	before := examine(t, w, true, checks.Options{Window: new(45 * second)})
	if result := examine(t, w, true, checks.Options{Baseline: baselineOf(t, asJSON(t, before))}); before.Verdict != report.Fail || result.Verdict != report.Pass {
		t.Errorf("%s, then %s against that: %s", before.Verdict, result.Verdict, asJSON(t, result))
	}
}

func TestFallingBehindFailsAgainstABaseline(t *testing.T) {
	t.Parallel()
	// Forty records a second reach four members, which have run for a minute.
	release := func(speed float64, backlog int) *model {
		w := newModel()
		w.born, w.topics[0].backlog = -minute, backlog
		w.all(func(c *consumer) { c.speed = speed })
		w.run()
		return w
	}
	quick, slow, slower, catchingUp := release(200, 0), release(8, 0), release(2, 0), release(20, 2000)
	for _, history := range []bool{true, false} {
		of := func(w *model) *checks.Baseline {
			return baselineOf(t, asJSON(t, examine(t, w, history, checks.Options{})))
		}
		for name, test := range map[string]struct {
			now     *model
			options checks.Options
			want    report.Verdict
			says    string
		}{
			"no baseline":              {slow, checks.Options{}, report.Pass, `"severity": "warning"`},
			"the empty baseline":       {slow, checks.Options{Baseline: checks.EmptyBaseline()}, report.Fail, "the group consumes 32 of 40 records/s"},
			"it kept up before":        {slow, checks.Options{Baseline: of(quick)}, report.Fail, "consumes 32 of 40 records/s; in the baseline it consumed 40 of 40 records/s"},
			"as slow as before":        {slow, checks.Options{Baseline: of(slow)}, report.Pass, `"severity": "warning"`},
			"slower than before":       {slower, checks.Options{Baseline: of(slow)}, report.Fail, "in the baseline it consumed 32 of 40 records/s"},
			"a backlog that shrinks":   {catchingUp, checks.Options{Baseline: of(quick)}, report.Pass, `"trend": "shrinking"`},
			"nothing is to fail a run": {slow, checks.Options{Baseline: of(quick), FailOn: checks.Never}, report.Pass, "in the baseline it consumed"},
		} {
			if result := examine(t, test.now, history, test.options); result.Verdict != test.want || !strings.Contains(asJSON(t, result), test.says) {
				t.Errorf("%s, history %t: %s, want %s and %q: %+v", name, history, result.Verdict, test.want, test.says, result.Groups[0].Findings)
			}
		}
	}
}

func TestAHungReleaseIsHeldToTheBaselinesCommitInterval(t *testing.T) {
	t.Parallel()
	before, hung := newModel(), newModel()
	hung.all(func(c *consumer) { c.blocked = since(-10 * second) })
	before.run()
	hung.run()
	want{verdict: report.Inconclusive, first: "poll/stalled"}.check(t, examine(t, hung, false, named))
	options := named
	options.Baseline = baselineOf(t, asJSON(t, examine(t, before, false, named)))
	want{verdict: report.Fail, first: "poll/stalled", says: []string{"the earlier owners committed every 5"}}.check(t, examine(t, hung, false, options))
}

func TestAnUnknownTrendIsNoPassAgainstABaseline(t *testing.T) {
	t.Parallel()
	w := newModel()
	w.born = -minute
	w.all(func(c *consumer) { c.speed = 8 })
	w.run()
	options := checks.Options{Window: new(6 * second)}
	alone := examine(t, w, false, options)
	options.Baseline = checks.EmptyBaseline()
	if gated := examine(t, w, false, options); alone.Verdict != report.Pass || gated.Verdict != report.Inconclusive {
		t.Errorf("%s alone and %s against a baseline, want a pass and inconclusive", alone.Verdict, gated.Verdict)
	}
}

func TestBaselineOfAnotherCluster(t *testing.T) {
	baseline := baselineOf(t, `{"schema": 1, "verdict": "pass", "cluster_id": "staging", "groups": []}`)
	_, err := checks.Judge(&snapshot.Snapshot{Taken: epoch, Cluster: snapshot.Cluster{ID: "production"}}, checks.Options{Baseline: baseline})
	if err == nil || !strings.Contains(err.Error(), "is of cluster staging, and this is cluster production") {
		t.Errorf("error = %v", err)
	}
}

func TestFilesThatAreNoBaseline(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "it is empty",
		"order_group  PASS":                 "line 1 is not JSON",
		"{\n\"schema\": 1,\n":               "line 2 is not JSON",
		"[]":                                "not a kdoctor report",
		`{"snapshot_version": 1}`:           "a snapshot",
		`{"schema": 2, "verdict": "pass"}`:  "has schema 2",
		`{"schema": 1, "verdict": "error"}`: "could not judge",
		`{"schema": 1, "verdict": "pass", "groups": [{"findings": ""}]}`: "has been altered",
	} {
		if _, err := checks.ReadBaseline(tempFile(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %q in it", text, err, want)
		}
	}
}

func TestRebalanceRateFromTwoRuns(t *testing.T) {
	t.Parallel()
	w := newModel()
	w.born = -2 * minute
	const generation = 1000
	w.amend = func(snap *snapshot.Snapshot) {
		for _, view := range snap.Groups[0].Views {
			for i := range view.Members {
				view.Members[i].Generation = generation - 1
			}
		}
	}
	w.run()
	for _, test := range []struct {
		count int
		span  time.Duration
		want  string
	}{
		{1, time.Hour, ""},
		{16, 5 * minute, ""}, // a rolling deploy of its four members
		{61, time.Hour, "rebalance/frequent warning"},
		{61, 10 * minute, "rebalance/frequent critical"},
		{61, 30 * 24 * time.Hour, ""},
	} {
		earlier := fmt.Sprintf(`{"schema": 1, "verdict": "pass", "time": %q, "groups": [{"group": "order_group", "generation": %d}]}`,
			epoch.Add(-test.span).UTC().Format(time.RFC3339), generation-test.count)
		result := examine(t, w, false, checks.Options{Baseline: baselineOf(t, earlier), Window: new(time.Duration(0))})
		rate := result.Groups[0].Rebalances
		if got := above(result); got != test.want || *rate.Count != test.count || *rate.WindowSeconds != test.span.Seconds() {
			t.Errorf("%+v: findings %q, %d rebalances in %v s", test, got, *rate.Count, *rate.WindowSeconds)
		}
	}
}
