package cli

import (
	"bytes"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot/redact"
)

func TestRedactedProgressNamesNoGroup(t *testing.T) {
	var stderr bytes.Buffer
	r := redaction{names: new(redact.Names)}
	r.quiet(newProgressLine(Environment{Stderr: &stderr}).show)(checks.Progress{Watched: time.Second, Window: time.Minute, Groups: []string{"acme", "billing"}})
	if want := "Watching, 1s of at most 1m, to decide 2 groups\n"; stderr.String() != want {
		t.Errorf("got %q, want %q", &stderr, want)
	}
}

func TestTheVerdictIsThatOfTheRealNames(t *testing.T) {
	r := redaction{names: new(redact.Names)}
	original := &report.Report{Verdict: report.Fail, Groups: []report.Group{{Name: new("a"), Verdict: report.Pass}, {Name: new("b"), Verdict: report.Fail}}}
	redacted := &report.Report{Verdict: report.Pass}
	for _, name := range []string{"a", "b"} {
		redacted.Groups = append(redacted.Groups, report.Group{Name: new(r.names.Group(name)), Verdict: report.Pass})
	}
	r.keepVerdicts(redacted, original)
	if a, b := redacted.Groups[0], redacted.Groups[1]; redacted.Verdict != report.Fail || b.Verdict != report.Fail || len(b.Notes) != 1 || a.Verdict != report.Pass || a.Notes != nil {
		t.Errorf("got %+v", redacted)
	}
}
