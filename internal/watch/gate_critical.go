package watch

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/report"
)

// criticalRuns has, for each group, how long it has been failing with a critical finding.
// It goes by group and not by finding, since one fault can be led by several rules in turn.
type criticalRuns map[string]*criticalRun

type criticalRun struct {
	length time.Duration
	// previous is when the report before was taken, if it had such a finding.
	previous time.Time
}

// follow takes the next report, and gives the finding of the longest run that goes on in it.
// Doubt pauses a run. An outage ends it, as every group looks stalled just after one.
func (runs criticalRuns) follow(now time.Time, r *report.Report) (worst string, lasted time.Duration) {
	if r.Verdict == report.Error {
		clear(runs)
	}
	for i := range r.Groups {
		g := &r.Groups[i]
		run := runs[*g.Name]
		j := slices.IndexFunc(g.Findings, func(f report.Finding) bool { return f.Gating && f.Severity == report.Critical })
		switch {
		case j < 0 && run != nil && g.Verdict == report.Inconclusive:
			run.previous = time.Time{}
			continue
		case j < 0:
			delete(runs, *g.Name)
			continue
		case run == nil:
			run = &criticalRun{}
			runs[*g.Name] = run
		case !run.previous.IsZero():
			run.length += now.Sub(run.previous)
		}
		if run.previous = now; worst == "" || run.length > lasted {
			worst, lasted = *g.Name+": "+g.Findings[j].Rule+": "+g.Findings[j].Summary, run.length
		}
	}
	return worst, lasted
}
