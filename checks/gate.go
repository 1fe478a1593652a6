package checks

import (
	"slices"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
)

// excuse says why a finding does not count against the gate, if there is a reason.
func (d *diagnosis) excuse(f *report.Finding) {
	if d.options.GateConfig && !f.AboutConfig {
		f.Excused = new("it is about the running group, and --gate config judges only the config")
	}
	d.options.Policy.waive(d.group.Name, f, d.group.Snapshot.Taken)
}

// decides reports whether a rule has a say in the verdict.
func (d *diagnosis) decides(rule *rules.Rule) bool {
	return !d.options.GateConfig || slices.Contains(rule.Reads, rules.ConsumerConfig)
}

// leavesOpen reports whether an outcome could not rule out a finding that fails the group.
func (d *diagnosis) leavesOpen(out rules.Outcome) bool {
	return out.Status == report.Unknown && out.AtStake >= d.options.FailOn
}

// gate marks the findings that fail the group, and gives its verdict.
func (d *diagnosis) gate(group *report.Group) {
	failOn := d.options.FailOn
	group.Verdict = report.Pass
	d.options.Baseline.excuse(group)
	excuseExplanations(group.Findings)
	for i := range group.Findings {
		f := &group.Findings[i]
		if f.Severity < failOn {
			f.Excused = nil
		} else if f.Gating = f.Excused == nil; f.Gating {
			group.Verdict = report.Fail
		}
	}
	for i, rule := range d.options.Rules {
		if d.leavesOpen(d.outcomes[i]) && d.decides(rule) {
			group.Verdict = group.Verdict.Worse(report.Inconclusive)
		}
	}
	for _, reason := range unjudgedFiles(d.group) {
		group.Notes = append(group.Notes, reason)
		if failOn != Never {
			group.Verdict = group.Verdict.Worse(report.Inconclusive)
		}
	}
	if d.options.provisional && (d.options.Window != nil || len(d.pending()) > 0) {
		group.Verdict = group.Verdict.Worse(report.Inconclusive)
	}
	for _, source := range group.Sources {
		if slices.Contains(d.options.Require, rules.Source(source.Source)) && source.Status != sourceOK {
			group.Notes = append(group.Notes, "--require "+source.Source+" is not met: "+source.Reason+".")
			if failOn != Never {
				group.Verdict = group.Verdict.Worse(report.Inconclusive)
			}
		}
	}
}
