package rules_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/rules"
)

func TestEveryRuleIsDocumented(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range rules.All() {
		if !regexp.MustCompile(`^[a-z]+/[a-z-]+$`).MatchString(r.ID) || seen[r.ID] {
			t.Errorf("%q is not a new area/name id", r.ID)
		}
		seen[r.ID] = true
		if r.Title == "" || r.Why == "" || r.Cure == "" || len(r.Reads) == 0 {
			t.Errorf("%s lacks a title, a reason, a cure or its sources", r.ID)
		}
		if !strings.Contains(r.Severity, r.Worst.String()) {
			t.Errorf("%s can be %s, but says %q", r.ID, r.Worst, r.Severity)
		}
	}
}
