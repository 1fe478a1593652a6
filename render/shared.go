package render

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// sharedLabel stands where a finding has its rule.
const sharedLabel = "shared cause"

// sharedDiagnoses gives each shared cause in the form of a finding, so that every format lays it out as one.
func sharedDiagnoses(r *report.Report) []diagnosis {
	const listed = 12
	all := make([]diagnosis, len(r.SharedCauses))
	for i, cause := range r.SharedCauses {
		groups := strings.Join(cause.Groups[:min(len(cause.Groups), listed)], ", ")
		if rest := len(cause.Groups) - listed; rest > 0 {
			groups += " and " + words.Number(rest) + " more"
		}
		f := report.Finding{Rule: sharedLabel, Severity: cause.Severity, Confidence: cause.Confidence, Summary: cause.Summary, Fix: cause.Fix}
		if cause.Since != nil && r.Time != nil {
			f.Details = []string{"It began about " + words.Duration(r.Time.Sub(*cause.Since)) + " ago, at " + cause.Since.UTC().Format(time.TimeOnly) + " UTC."}
		}
		f.Details = slices.Concat(f.Details, cause.Details, []string{"Groups: " + groups + "."})
		f.Gating = slices.ContainsFunc(r.Groups, func(g report.Group) bool {
			return slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Gating && cause.Covers(&f) })
		})
		all[i] = diagnosis{Finding: f}
	}
	return all
}

// repeats finds the groups that would only repeat an earlier one: every cause
// that matters in them comes from a shared cause of which that one is the example.
func repeats(r *report.Report, worstFirst []*report.Group) map[*report.Group]bool {
	repeated, told := map[*report.Group]bool{}, map[string]bool{}
	if len(r.SharedCauses) == 0 {
		return repeated
	}
	keyOf := map[string]string{}
	for _, cause := range r.SharedCauses {
		for _, fingerprint := range cause.Fingerprints {
			keyOf[fingerprint] = cause.Key
		}
	}
	for _, g := range worstFirst {
		findings, news := problems(g), false
		for _, f := range findings {
			key, shared := keyOf[cmp.Or(orZero(f.CausedBy), f.Fingerprint)]
			news, told[key] = news || !shared || !told[key], true
		}
		repeated[g] = len(findings) > 0 && !news
	}
	return repeated
}

// sharedOverview is the overview of a report, with one group told as the example of each shared cause.
func sharedOverview(r *report.Report, worstFirst []*report.Group) overview {
	o := overviewOf(worstFirst)
	unwell, repeated := worstFirst[:countFrom(Warned, worstFirst)], repeats(r, worstFirst)
	distinct := slices.DeleteFunc(slices.Clone(unwell), func(g *report.Group) bool { return repeated[g] })
	if o.Told = distinct[:min(len(distinct), fullGroups)]; len(distinct) <= fullGroups && len(distinct) < len(unwell) {
		rest := len(unwell) - len(distinct)
		o.MoreTold = words.Count(rest, "more group") + words.Agree(rest, " has", " have") + " a shared cause and no other; --group NAME tells one in full"
	}
	return o
}
