package checks_test

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/report"
)

func TestAReportHasOneCountOfMembers(t *testing.T) {
	const limit = 8 * second
	for name, c := range map[string]struct {
		blockedFor time.Duration
		members    int
		summary    string
	}{
		"the member that keeps being evicted is in the group": {limit / 2, 4, "every rebalance stops all 4 members"},
		"it has just been evicted":                            {limit + 3*second, 3, "every rebalance stops all members"},
	} {
		w := newModel()
		evictionLoop(w, limit, since(-5*minute))
		blocked := w.consumers[2].blocked
		w.consumers[2].blocked = func(at time.Duration) bool { return blocked(at + c.blockedFor) }
		w.run()
		options := named
		options.Window = new(time.Duration)
		group := examine(t, w, true, options).Groups[0]
		var eager report.Finding
		for _, f := range group.Findings {
			if f.Rule == "assignor/eager" {
				eager = f
			}
		}
		if len(group.Members) != c.members || eager.Summary != c.summary {
			t.Errorf("%s: %d members and %q, want %d and %q", name, len(group.Members), eager.Summary, c.members, c.summary)
		}
	}
}
