package checks

import (
	"slices"

	"github.com/kdoctor/kdoctor/report"
)

// lagExplanations are the rules that only say why a group has fallen behind. They find no harm of their own.
var lagExplanations = []string{"traffic/surge", "slowdown/release", "slowdown/shared"}

// excuseExplanations excuses such a finding where all that it explains is excused. Lag that is waived, or
// in the baseline, then does not fail a run because this one has the evidence to name its cause.
func excuseExplanations(findings []report.Finding) {
	for i := range findings {
		cause := &findings[i]
		if cause.Excused != nil || !slices.Contains(lagExplanations, cause.Rule) {
			continue
		}
		symptoms := slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool {
			return f.CausedBy == nil || *f.CausedBy != cause.Fingerprint || f.Severity == report.Info
		})
		if len(symptoms) > 0 && !slices.ContainsFunc(symptoms, func(f report.Finding) bool { return f.Excused == nil }) {
			cause.Excused = new("it only explains " + symptoms[0].Rule + ", which is excused")
		}
	}
}
