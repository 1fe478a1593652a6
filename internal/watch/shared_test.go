package watch_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

// fleetSample gives three groups. A step is one of
//
//	.  all are healthy       s  each has a stall          B  broker 2 holds all back
//	!  the cluster is down   o  only the first is behind  2  B, and the first has a stall of its own
func fleetSample(step byte) (*report.Report, error) {
	if step == '!' {
		return sample(step)
	}
	var groups []report.Group
	cause := report.SharedCause{Key: "broker/2", Kind: report.SharedBroker, Severity: report.Critical}
	for i := range 3 {
		g := reporttest.Healthy(fmt.Sprint("group-", i), 1, 1)
		g.Owner, g.Rules = "shop", append(g.Rules, report.RuleResult{Rule: "broker/slow", Status: report.Passed})
		add := func(rule string) {
			f := reporttest.Finding(rule, report.Critical, "it is behind")
			f.Fingerprint += *g.Name
			g.Verdict, g.Findings = report.Fail, append(g.Findings, f)
		}
		if step == 'B' || step == '2' || step == 'o' && i == 0 {
			add("broker/slow")
			cause.Groups, cause.Fingerprints = append(cause.Groups, *g.Name), append(cause.Fingerprints, g.Findings[0].Fingerprint)
		}
		if step == 's' || step == '2' && i == 0 {
			add("poll/stalled")
		}
		groups = append(groups, g)
	}
	r := reporttest.Of(groups...)
	if len(cause.Groups) > 1 {
		r.SharedCauses = []report.SharedCause{cause}
	}
	return r, nil
}

// alertsIn counts what the shipped alerts would select: the shared causes, and the causes that are not shared.
func alertsIn(t *testing.T, r *report.Report) int {
	var metrics strings.Builder
	must(t, render.Write(&metrics, render.Prometheus, r, render.Options{}))
	count := func(pattern string) int {
		return len(regexp.MustCompile(`(?m)^`+pattern).FindAllString(metrics.String(), -1))
	}
	return count(`kdoctor_group_findings.*symptom="false"`) - count(`kdoctor_group_shared_cause`) + count(`kdoctor_shared_cause_groups\{key="broker/2",kind="broker",owner="shop"`)
}

func TestASharedCausePagesOnce(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"while its findings close", "BB.....", "1111100"},
		{"through an outage", "B!!BBBB", "1111111"},
		{"where it first looked like stalls", "sBBBBBB", "3111111"},
		{"while one group is slower to recover", "Boo....", "1111110"},
		{"a group that stays behind has its own", "Booooo", "111111"},
		{"a fault beside it has its own", "B22B2", "12222"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var w *watch.Watcher
			var got string
			var events []watch.Event
			w = watch.New(watch.Options{
				Interval: time.Second, Hold: 3 * time.Second,
				Tell: func(told []watch.Event) error { events = append(events, told...); return nil },
				Examine: func(context.Context) (*report.Report, error) {
					if w.State().Latest != nil {
						got += fmt.Sprint(alertsIn(t, w.State().Settled))
					}
					if len(got) == len(c.script) {
						cancel()
						return nil, ctx.Err()
					}
					return fleetSample(c.script[len(got)])
				},
			})
			_, _ = w.Run(ctx)
			if ownAgain := len(w.State().Settled.SharedCauses) == 0; got != c.want || c.script == "Booooo" && !ownAgain {
				t.Errorf("%s: %s gave %s, want %s; still shared: %+v", c.name, c.script, got, c.want, w.State().Settled.SharedCauses)
			}
			for _, e := range events {
				if e.Kind == watch.Opened && (e.Owner != "shop" || (e.SharedCause == "broker/2") != (e.Finding.Rule == "broker/slow")) {
					t.Errorf("%s: %+v", c.name, e)
				}
			}
		})
	}
}
