package checks

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
)

// fingerprint names a finding by what stays the same from run to run. Members
// and hosts change with every deploy, so they are left out.
func fingerprint(group string, f *report.Finding) string {
	partition := int32(-1)
	if f.Subject.Partition != nil {
		partition = *f.Subject.Partition
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %q %t", f.Rule, group, f.Subject.Topic, partition, f.Subject.Key, f.AboutConfig))
	return fmt.Sprintf("%x", sum[:8])
}

// fold puts each symptom under its cause and orders the findings for a report.
func fold(found []rules.Finding) []report.Finding {
	found = rules.CausesFirst(found)
	var families [][]*rules.Finding
	familyOf := make([]int, len(found))
	for i := range found {
		f := &found[i]
		cause := f.CauseAmong(found[:i])
		if cause < 0 {
			familyOf[i], families = len(families), append(families, []*rules.Finding{f})
			continue
		}
		familyOf[i] = familyOf[cause]
		families[familyOf[i]] = append(families[familyOf[i]], f)
		f.FoldUnder(families[familyOf[i]][0])
	}
	// A cause is as urgent as the harm that it does.
	for _, family := range families {
		for _, symptom := range family[1:] {
			if root := family[0]; symptom.Excused == nil || root.Excused != nil {
				root.Severity = max(root.Severity, symptom.Severity)
			}
		}
	}
	// Among equals, a member that is still there comes before one that has left.
	rank := func(root *rules.Finding) int {
		if root.Gone {
			return 2 * int(root.Severity)
		}
		return 2*int(root.Severity) + 1
	}
	slices.SortStableFunc(families, func(a, b []*rules.Finding) int { return cmp.Compare(rank(b[0]), rank(a[0])) })
	findings := slices.Grow([]report.Finding(nil), len(found))
	for _, f := range slices.Concat(families...) {
		findings = append(findings, f.Finding)
	}
	return findings
}
