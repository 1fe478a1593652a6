package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

// oneDatabase has four groups that stopped together, and one with a fault of its own.
func oneDatabase() *report.Report {
	cause := report.SharedCause{
		Key: "moment", Kind: report.SharedMoment, Severity: report.Critical, Confidence: report.Inferred, Since: new(reporttest.Taken.Add(-4 * time.Minute)),
		Summary: "4 groups stopped at the same moment", Details: []string{}, Fix: []string{"Look first at what they share."},
	}
	var groups []report.Group
	for i := range 5 {
		g := reporttest.Blocked(fmt.Sprint("svc-", i))
		for j := range g.Findings {
			f := &g.Findings[j]
			if f.Fingerprint += *g.Name; f.CausedBy != nil {
				f.CausedBy = new(*f.CausedBy + *g.Name)
			} else if i < 4 {
				cause.Fingerprints = append(cause.Fingerprints, f.Fingerprint)
			}
		}
		g.Findings[0].Details = []string{"The story of " + *g.Name}
		if groups = append(groups, g); i < 4 {
			cause.Groups = append(cause.Groups, *g.Name)
		}
	}
	r := reporttest.Of(groups...)
	r.SharedCauses = []report.SharedCause{cause}
	return r
}

func TestASharedCauseIsSaidOnceAndFirst(t *testing.T) {
	const summary = "4 groups stopped at the same moment"
	for format, toldInFull := range map[render.Format]int{render.Text: 2, render.Markdown: 2, render.GitHub: 2, render.HTML: 5, render.JUnit: 5, render.JSON: 5} {
		out := write(t, format, oneDatabase(), render.Options{})
		if at := strings.Index(out, summary); at < 0 || at > strings.Index(out, "svc-") {
			t.Errorf("%s does not begin with the shared cause:\n%s", format, out)
		}
		// JUnit has each summary as an attribute too.
		if times := strings.Count(out, summary); times != 1 && format != render.JUnit {
			t.Errorf("%s says it %d times", format, times)
		}
		if told := strings.Count(out, "The story of"); told != toldInFull || !strings.Contains(out, "The story of svc-4") {
			t.Errorf("%s tells %d groups in full, want %d with the one that has another fault:\n%s", format, told, toldInFull, out)
		}
	}
	if err := reporttest.Validate([]byte(write(t, render.JSON, oneDatabase(), render.Options{}))); err != nil {
		t.Error(err)
	}
}
