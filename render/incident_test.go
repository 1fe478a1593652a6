package render_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
)

func sampleIncident() *report.Incident {
	from := time.Date(2027, 1, 2, 22, 55, 0, 0, time.UTC)
	span := report.Span{From: from, Until: from.Add(15 * time.Minute)}
	incident := &report.Incident{
		Group: new("billing"), Asked: span, Covered: &span, Notes: []string{"A note."}, Lag: report.Plot{StepSeconds: 450, Records: []int64{0, 900, 0}},
		Impact:  &report.Impact{From: from, BehindSeconds: 360, DelayedRecords: 900, MeanDelaySeconds: new(180.0), LongestDelaySeconds: new(360.0), PeakAt: from},
		Entries: []report.Entry{{Kind: report.FindingEntry, Began: from, Rule: "poll/evictions", Severity: report.Critical, Symptoms: []string{"lag/growing"}, Summary: "it blocks"}},
	}
	for i := range 12 {
		at := from.Add(time.Duration(i) * time.Minute)
		incident.Entries = append(incident.Entries, report.Entry{Kind: report.EvictionEntry, Began: at, Ended: &at, Summary: "it is evicted"})
	}
	return incident
}

func writeIncident(t *testing.T, f render.Format, incident *report.Incident, o render.Options) string {
	t.Helper()
	var out strings.Builder
	if err := render.WriteIncident(&out, f, incident, time.FixedZone("CET", 3600), o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestIncidentStatesItsZoneAndFoldsLongSeries(t *testing.T) {
	for _, f := range []render.Format{render.Text, render.Markdown, render.HTML} {
		out := writeIncident(t, f, sampleIncident(), render.Options{})
		for _, want := range []string{"23:55:00 to Jan 3 00:10:00 CET", "not yet", "4 more from here on"} {
			if !strings.Contains(out, want) {
				t.Errorf("%s lacks %q:\n%s", f, want, out)
			}
		}
		if n := strings.Count(writeIncident(t, f, sampleIncident(), render.Options{Verbose: true}), "it is evicted"); n != 12 {
			t.Errorf("verbose %s has %d evictions", f, n)
		}
	}
	if page := writeIncident(t, render.HTML, sampleIncident(), render.Options{}); !strings.Contains(page, `<svg class="chart"`) || !strings.Contains(page, ">00:04</text>") {
		t.Errorf("the page has no chart in its zone:\n%s", page)
	}
}

func sampleDigest(hurt int) *report.Digest {
	incident := sampleIncident()
	digest := &report.Digest{Asked: incident.Asked, SharedCauses: []report.PastCause{{Kind: report.SharedOutage, Summary: "the cluster was down", Groups: []string{"billing"}, Since: incident.Asked.From}}}
	for i := range hurt {
		digest.Groups = append(digest.Groups, report.GroupPast{Group: new(fmt.Sprint("billing-", i)), Fate: report.Hurt, Cause: &incident.Entries[0], Impact: incident.Impact, Entries: incident.Entries})
	}
	digest.Groups[0].SharedCause = new(0)
	for _, fate := range []report.Fate{report.Unseen, report.Brushed, report.Well} {
		digest.Groups = append(digest.Groups, report.GroupPast{Group: new("a-" + string(fate)), Fate: fate})
	}
	return digest
}

func writeDigest(t *testing.T, f render.Format, digest *report.Digest, o render.Options) string {
	t.Helper()
	var out strings.Builder
	if err := render.WriteDigest(&out, f, digest, time.FixedZone("CET", 3600), o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestDigestSaysASharedCauseOnceAndLeavesNoGroupOut(t *testing.T) {
	for _, f := range []render.Format{render.Text, render.Markdown, render.HTML} {
		out := writeDigest(t, f, sampleDigest(32), render.Options{Width: 200})
		for want, times := range map[string]int{"the cluster was down": 1, "it blocks": 30, "(see above)": 1, "32 were hurt": 1, "billing-31": 1, "known to tell: a-unknown": 1, "a-minor": 1, "a-well": 1, "CET": 1} {
			if n := strings.Count(out, want); n != times {
				t.Errorf("%s has %q %d times, want %d:\n%s", f, want, n, times, out)
			}
		}
		if n := strings.Count(writeDigest(t, f, sampleDigest(32), render.Options{Width: 200, Verbose: true}), "it blocks"); n != 32 {
			t.Errorf("verbose %s has %d rows with their own cause", f, n)
		}
	}
}

func TestForeignTextStaysTextInIncidentsAndPlans(t *testing.T) {
	const hostile = "\x1b[2J\u202e\n::error::##[x] <script>alert(1)</script> [a](http://b.example) | `"
	incident := sampleIncident()
	plan := &report.Plan{Assignor: new("range"), MemberRate: new(5.0), Notes: []string{"a"}, Options: []report.Option{{Kind: report.ByKey, Remarks: []string{"b"}}}}
	poison(reflect.ValueOf(incident), hostile, map[uintptr]bool{})
	digest := sampleDigest(2)
	poison(reflect.ValueOf(digest), hostile, map[uintptr]bool{})
	digest.Groups[0].Fate, digest.Groups[1].Fate, digest.Groups[2].Fate = report.Hurt, report.Hurt, report.Well
	poison(reflect.ValueOf(plan), hostile, map[uintptr]bool{})
	check := func(f render.Format, out string) {
		t.Helper()
		inert(t, f, out)
		if (f == render.HTML && strings.Contains(out, "<script>")) || (f == render.Markdown && strings.Contains(asHTML(t, out), "<a ")) {
			t.Errorf("%s has live markup:\n%s", f, out)
		}
	}
	for _, f := range render.IncidentFormats {
		check(f, writeIncident(t, f, incident, render.Options{}))
		check(f, writeDigest(t, f, digest, render.Options{}))
	}
	for _, f := range render.PlanFormats {
		var out strings.Builder
		if err := render.WritePlan(&out, f, plan, render.Options{}); err != nil {
			t.Fatal(err)
		}
		check(f, out.String())
	}
}
