package process

import (
	"slices"
	"testing"

	"github.com/kdoctor/kdoctor/report"
)

func TestTheCheckIsRepeatedWhileALaterOneCouldShowMore(t *testing.T) {
	blaming := func(member string, beneath []string, history report.Source) *report.Report {
		findings := []report.Finding{{Rule: "poll/evictions", Subject: report.Subject{ClientID: member}}}
		for _, rule := range beneath {
			findings = append(findings, report.Finding{Rule: rule, CausedBy: new("the first")})
		}
		return &report.Report{Groups: []report.Group{{Verdict: report.Fail, Findings: findings, Sources: []report.Source{history}}}}
	}
	read, denied := report.Source{Source: "history", Status: "ok"}, report.Source{Source: "history", Status: "denied"}
	whole, partial, wrong := blaming(FaultyMember, symptoms, read), blaming(FaultyMember, symptoms[1:], read), blaming("orders-1", symptoms, read)

	for name, checks := range map[string][]*report.Report{
		"the whole fault":    {whole},
		"a symptom is late":  {partial, whole},
		"another is blamed":  {wrong, partial, whole},
		"it never shows":     append(slices.Repeat([]*report.Report{wrong}, mostAttempts-1), partial),
		"history is refused": {blaming("orders-1", nil, denied)},
	} {
		t.Run(name, func(t *testing.T) {
			var b BlockedPoll
			evictions := 0
			err := b.examine(func() (*report.Report, error) {
				if evictions == len(checks) {
					t.Fatal("one check too many")
				}
				return checks[evictions], nil
			}, func() error {
				evictions++
				return nil
			})
			if err != nil || b.Attempts != len(checks) || b.Diagnosis != checks[len(checks)-1] || evictions != len(checks)-1 {
				t.Errorf("%d attempts after %d more evictions, with error %v", b.Attempts, evictions, err)
			}
		})
	}
}
