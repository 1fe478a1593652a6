package grade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// Shared is the one thing through which several groups were stopped.
type Shared struct {
	Key    string   `json:"key"`
	Groups []string `json:"groups"`
}

// GradeReport holds a whole report against the truth: its only group, or its shared causes.
func (r Run) GradeReport(got report.Report) Result {
	want := r.Truth.Shared
	if want == nil && len(got.Groups) == 1 {
		return r.Grade(got.Groups[0])
	}
	result := Result{Run: r, Mark: Wrong}
	switch {
	case want == nil:
		result.Why = fmt.Sprintf("%d groups in the report; verdict %q %s", len(got.Groups), got.Verdict, got.Error)
	case got.Verdict == report.Pass:
		result.Mark, result.Why = FalsePass, "passed"
	case len(got.SharedCauses) == 0:
		result.Mark, result.Why = Inconclusive, "no shared cause"
	default:
		cause := got.SharedCauses[0]
		result.First, result.Why = cause.Key, fmt.Sprintf("%d shared causes, led by: %s %v", len(got.SharedCauses), cause.Summary, cause.Groups)
		// Only history shows the host of members that have gone.
		named := cause.Key == want.Key || !r.WholeHistory() && slices.Contains(r.Truth.LooksLike, cause.Key)
		if named && len(got.SharedCauses) == 1 && slices.Equal(cause.Groups, want.Groups) {
			result.Mark, result.Why = Right, ""
		}
	}
	return result
}

var actsOnConsumers = regexp.MustCompile(`(?i)\b(restart (it|the|them)|a restart lifts|scale to|start the consumers)\b`)

// needlessStep is a step of a fix that restarts or adds consumers, unless an earlier one has the broker ruled out.
func needlessStep(f report.Finding) string {
	for _, step := range f.Fix {
		if f.Severity == report.Info || strings.HasPrefix(step, "First rule out ") {
			break
		}
		if actsOnConsumers.MatchString(step) {
			return step
		}
	}
	return ""
}
