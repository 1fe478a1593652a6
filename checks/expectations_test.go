package checks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestExpectations(t *testing.T) {
	const fail = report.Fail
	job := func(lastRun time.Duration) func(*model) {
		return func(w *model) {
			w.scale(1)
			w.consumers[0].speed, w.consumers[0].runs = 2000, between(lastRun, lastRun+30*second)
		}
	}
	for name, test := range map[string]struct {
		entry string
		stage func(*model)
		want  want
	}{
		"all is as expected": {"members: 4\n    max_behind: 30s", func(*model) {}, want{}},
		"a member too few":   {"members: 5", func(*model) {}, want{verdict: fail, first: "group/missing-members"}},
		"its client":         {"client: spring", func(w *model) { w.consumers[2].blocked = since(-2 * minute) }, want{verdict: fail, first: "poll/stalled", says: []string{"--client spring"}}},
		"an old backlog shrinks": {"max_behind: 30s", func(w *model) {
			w.born, w.topics[0].backlog = -5*minute, 50_000
			w.all(func(c *consumer) { c.speed = 40 })
		}, want{verdict: fail, first: "lag/too-old"}},
		"a stall makes it too old": {"max_behind: 30s", func(w *model) { w.consumers[2].blocked = since(-2 * minute) }, want{verdict: fail, first: "poll/stalled", beneath: []string{"lag/too-old"}}},
		"a job between runs":       {"runs_every: 20m\n    members: 1", job(-10 * minute), want{says: []string{"next is due in"}}},
		"a job is late":            {"runs_every: 20m", job(-28 * minute), want{verdict: fail, first: "group/no-consumers", says: []string{"was due"}}},
		"the group is missing": {"members: 4", func(w *model) {
			w.amend = func(s *snapshot.Snapshot) { s.Groups[0].Described.Status = snapshot.StatusAbsent }
		}, want{verdict: fail, first: "group/missing-members", says: []string{"does not exist"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			policy, err := checks.ReadPolicy(tempFile(t, "groups:\n  - group: other\n    members: 9\n  - group: order_*\n    "+test.entry+"\n  - group: '*'\n    members: 9\n"), today)
			if err != nil {
				t.Fatal(err)
			}
			w := newModel()
			test.stage(w)
			w.run()
			for _, history := range []bool{true, false} {
				test.want.check(t, examine(t, w, history, checks.Options{Policy: policy}))
			}
		})
	}
}

func TestOwnersChangeNoVerdict(t *testing.T) {
	t.Parallel()
	w := newModel()
	w.born = -2 * minute
	w.run()
	for entries, want := range map[string]struct {
		owner, runbook string
		verdict        report.Verdict
	}{
		"{group: 'order_*', owner: shop}, {group: order_group, members: 5, runbook: wiki/orders}": {"shop", "wiki/orders", report.Fail},
		"{group: order_group, members: 4}, {group: '*', owner: platform, runbook: wiki/all}":      {"platform", "wiki/all", report.Pass},
		"{group: order_group, owner: shop}, {group: '*', owner: platform, members: 5}":            {"shop", "", report.Pass},
		"{group: billing, owner: payments}":                                                       {"", "", report.Pass},
	} {
		policy, err := checks.ReadPolicy(tempFile(t, "groups: ["+entries+"]"), today)
		if err != nil {
			t.Fatal(err)
		}
		if g := examine(t, w, true, checks.Options{Policy: policy}).Groups[0]; g.Owner != want.owner || g.Runbook != want.runbook || g.Verdict != want.verdict {
			t.Errorf("%s: %q, %q and %s, want %+v", entries, g.Owner, g.Runbook, g.Verdict, want)
		}
	}
}

func TestWhichGroupsShouldExist(t *testing.T) {
	policy, err := checks.ReadPolicy(tempFile(t, "groups: [{group: a, owner: x}, {group: b, retired: true}, {group: 'c*', owner: x}, {group: d, retired: false}]"), today)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(policy.NamedGroups(), " "); got != "a d" || policy.Expects("b") || policy.Expects("c1") {
		t.Errorf("it names %q, and expects b %t and c1 %t", got, policy.Expects("b"), policy.Expects("c1"))
	}
}

func TestBadExpectationsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"groups:\n  group: a":                            "groups is a list",
		"groups:\n  - members: 3":                        "names no group",
		"groups:\n  - group: a\n    members: many":       "whole number",
		"groups:\n  - group: a\n    max_behind: 5":       "duration such as",
		"groups:\n  - group: a\n    client: cobol":       "unknown client",
		"groups:\n  - group: a\n    run_every: 1h":       "did you mean runs_every",
		"groups:\n  - group: a\n    retired: soon":       "true or false",
		"groups: [{group: a, retired: Yes, members: 2}]": "a is retired, so it cannot have members",
	} {
		if _, err := checks.ReadPolicy(tempFile(t, text), today); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}
