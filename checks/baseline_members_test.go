package checks_test

import (
	"testing"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
)

func TestFewerMembersThanInTheBaseline(t *testing.T) {
	t.Parallel()
	// Forty records a second reach the members, which have run for a minute.
	release := func(members int, speed float64) *model {
		w := newModel()
		w.born = -minute
		w.scale(members)
		w.all(func(c *consumer) { c.speed = speed })
		w.run()
		return w
	}
	baseline := baselineOf(t, asJSON(t, examine(t, release(4, 200), true, checks.Options{})))
	for name, test := range map[string]struct {
		now     *model
		atLeast int
		verdict report.Verdict
		want    report.Severity
	}{
		"as many":                         {release(4, 200), 0, report.Pass, 0},
		"a scale-in":                      {release(2, 200), 0, report.Pass, report.Warning},
		"a scale-in to the stated number": {release(2, 200), 2, report.Pass, 0},
		"too few for the traffic":         {release(1, 15), 0, report.Fail, report.Critical},
		"as many, but slow":               {release(4, 8), 0, report.Fail, 0},
	} {
		for _, history := range []bool{true, false} {
			result := examine(t, test.now, history, checks.Options{Baseline: baseline, ExpectMembers: test.atLeast})
			var got report.Severity
			for _, f := range result.Groups[0].Findings {
				if f.Rule == "group/missing-members" && f.CausedBy == nil {
					got = f.Severity
				}
			}
			if result.Verdict != test.verdict || got != test.want {
				t.Errorf("%s, history %t: %s with %s", name, history, result.Verdict, above(result))
			}
		}
	}
}
