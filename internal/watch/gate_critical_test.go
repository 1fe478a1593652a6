package watch_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/report"
)

func TestFailAfter(t *testing.T) {
	for _, c := range []struct {
		name, script, ends string
		verdict            report.Verdict
	}{
		{"a critical cause lasts", ".CCCCCCCC", "4 end", report.Fail},
		{"several rules lead it in turn", "CECECECE", "3 end", report.Fail},
		{"doubt pauses the count", "CC??CCCCC", "6 end", report.Fail},
		{"it ends in time", "CCC.CCC.........", "12 end", report.Pass},
		{"an outage starts the count again", "CCC!CCC.........", "12 end", report.Pass},
		{"a warning does not count", "wwwwwwww", "5 end", report.Pass},
	} {
		p := play(t, c.script, &watch.Gate{For: 5 * time.Second, GiveUp: time.Minute, FailAfter: 3 * time.Second})
		if p.err != nil || p.told[len(p.told)-1] != c.ends || p.outcome.Report.Verdict != c.verdict {
			t.Errorf("%s: %q, %+v, %v", c.name, p.told, p.outcome, p.err)
		} else if c.verdict == report.Fail && !strings.HasPrefix(p.outcome.Reason, "critical for 3s: orders: poll/") {
			t.Errorf("%s: the reason is %q", c.name, p.outcome.Reason)
		}
	}
}
