package render_test

import (
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

func wantInEveryFormat(t *testing.T, r *report.Report, want ...string) {
	t.Helper()
	for _, format := range render.Formats {
		var out strings.Builder
		if err := render.Write(&out, format, r, render.Options{Width: 200}); err != nil {
			t.Fatal(err)
		}
		if format == render.JSON {
			if err := reporttest.Validate([]byte(out.String())); err != nil {
				t.Error(err)
			}
		}
		for _, text := range want {
			if !strings.Contains(strings.ReplaceAll(out.String(), "_", " "), text) {
				t.Errorf("%s lacks %q", format, text)
			}
		}
	}
}

func TestEveryFormatNamesTheOwnerAndTheRunbook(t *testing.T) {
	g := reporttest.Blocked("billing")
	g.Owner, g.Runbook = "payments", "https://wiki.example.com/billing"
	wantInEveryFormat(t, reporttest.Of(g), g.Owner, g.Runbook)
}

func TestEveryFormatSaysThatGroupsMayBeHidden(t *testing.T) {
	for _, r := range []*report.Report{reporttest.Of(reporttest.Healthy("billing", 1, 1)), reporttest.Fleet(20, 2)} {
		r.GroupsMayBeHidden = true
		wantInEveryFormat(t, r, "groups may be hidden")
	}
}
