package watch_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

// moments makes the samples of a group with one partition from words: its findings as RULE=SEVERITY,
// with a - before a symptom of the first, and
//
//	moved      it has committed since the sample before   grew       records have arrived
//	empty      it has no members                          replaced   it has another member from now on
//	shrinking  its backlog is                             suspected  its rules have not decided
//	near       it is a second behind, not ten minutes
type moments struct {
	commit, end int64
	member      int
}

func (m *moments) next(t *testing.T, words string) *report.Report {
	g := reporttest.Healthy("orders", 1, 1)
	for _, rule := range []string{"lag/behind", "broker/offline", "group/no-consumers", "slowdown/release"} {
		g.Rules = append(g.Rules, report.RuleResult{Rule: rule, Status: report.Passed})
	}
	status := report.Failed
	g.Lag.Seconds = new(600.0)
	for word := range strings.FieldsSeq(words) {
		switch rule, severity, _ := strings.Cut(word, "="); word {
		case "moved":
			m.commit++
		case "grew":
			m.end++
		case "replaced":
			m.member++
		case "empty":
			g.Members = nil
		case "shrinking":
			g.Lag.Trend = new(report.Shrinking)
		case "near":
			g.Lag.Seconds = new(1.0)
		case "suspected":
			status = report.Unknown
		default:
			var level report.Severity
			must(t, level.UnmarshalText([]byte(severity)))
			rule, symptom := strings.CutPrefix(rule, "-")
			f := reporttest.Finding(rule, level, "it is unwell")
			if symptom {
				f.CausedBy = &g.Findings[0].Fingerprint
			}
			g.Findings = append(g.Findings, f)
			g.Rules = append(slices.DeleteFunc(g.Rules, func(r report.RuleResult) bool { return r.Rule == rule }), report.RuleResult{Rule: rule, Status: status})
			if level == report.Critical {
				g.Verdict = report.Fail
			}
		}
	}
	for i := range g.Members {
		g.Members[i].MemberID = fmt.Sprint(m.member)
	}
	p := &g.Partitions[0]
	p.Committed, p.End, p.Lag = new(m.commit), new(100+m.end), new(100+m.end-m.commit)
	return reporttest.Of(g)
}

func TestAFindingDoesNotEndOfOldAge(t *testing.T) {
	const dead, stall = "empty group/no-consumers=", "grew poll/stalled=critical; grew poll/stalled=critical; "
	for _, c := range []struct{ name, script, want string }{
		{"a dead service", dead + "critical; " + dead + "info; " + dead + "info", "group/no-consumers=critical"},
		{"it runs again", dead + "critical; " + dead + "info; replaced", ""},
		{"a job has run", dead + "critical; moved " + dead + "info", "group/no-consumers=info"},
		{"a suspicion is taken back", "suspected " + dead + "warning; " + dead + "info", "group/no-consumers=info"},
		{"the broker of an unused group is back", "empty broker/offline=critical; empty", ""},

		{"a stall", stall + "grew; grew", "poll/stalled=critical"},
		{"it goes on to explain the harm", stall + "grew lag/behind=warning", "poll/stalled=critical -lag/behind=warning"},
		{"it commits again", stall + "grew; moved", ""},
		{"its member is replaced", stall + "replaced", ""},
		{"the rules find a better cause", stall + "lag/throttled=warning", "lag/throttled=warning"},
		{"a later warning is another matter", stall + "grew; assignor/eager=warning", "poll/stalled=critical assignor/eager=warning"},
		{"a later cause is as severe", stall + "grew; partition/stuck=critical", "partition/stuck=critical"},
		{"only markers wait", "rebalance/frequent=critical; rebalance/frequent=critical; ", ""},

		{"far behind", "moved lag/behind=critical; moved replaced lag/behind=warning", "lag/behind=critical"},
		{"a little behind", "moved lag/behind=warning; moved lag/behind=info", "lag/behind=warning"},
		{"a milder finding now accounts for it", "moved assignment/skew=warning -lag/behind=critical; moved assignment/skew=warning", "assignment/skew=critical -lag/behind=critical"},
		{"it falls behind again", "moved lag/behind=critical; moved lag/growing=critical", "lag/growing=critical"},
		{"it has caught up", "moved lag/behind=critical; moved near", ""},
		{"it catches up", "moved lag/behind=critical; moved shrinking lag/behind=warning", "lag/behind=warning"},
		{"it has stopped falling behind", "; moved lag/growing=critical; moved lag/behind=warning; moved lag/behind=warning", "lag/behind=critical"},
		{"a delay topic after a stall", "lag/behind=warning; moved lag/growing=critical; moved lag/behind=warning", "lag/behind=warning"},
		{"a slow release", "moved slowdown/release=critical; moved lag/growing=warning", "slowdown/release=critical -lag/growing=warning"},
		{"it is rolled back", "moved slowdown/release=critical; moved replaced lag/growing=warning", "lag/growing=warning"},
		{"evictions end, and leave a backlog", "moved poll/evictions=critical; moved lag/behind=warning", "lag/behind=warning"},
		{"no traffic", "traffic/stopped=warning; ; ", "traffic/stopped=warning"},
		{"traffic is back", "traffic/stopped=warning; ; grew", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			script, group := strings.Split(c.script, ";"), &moments{}
			w := watch.New(watch.Options{Interval: time.Second, Tell: func([]watch.Event) error { return nil }, Examine: func(context.Context) (r *report.Report, _ error) {
				if len(script) == 0 {
					cancel()
				} else {
					r, script = group.next(t, script[0]), script[1:]
				}
				return r, nil
			}})
			_, _ = w.Run(ctx)
			var got []string
			for _, f := range w.State().Latest.Groups[0].Findings {
				got = append(got, map[bool]string{true: "-"}[f.CausedBy != nil]+f.Rule+"="+f.Severity.String())
			}
			if failed := w.State().Settled.Verdict == report.Fail; strings.Join(got, " ") != c.want || failed != strings.Contains(c.want, "critical") {
				t.Errorf("%s: %q and %s, want %q", c.name, got, w.State().Settled.Verdict, c.want)
			}
		})
	}
}

// The rules judge an embedded cluster, without history, for two hours of a fake clock.
func TestADeadServiceStaysCritical(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		network := new(kfake.VirtualNetwork)
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen), kfake.SeedTopics(1, "orders"))
		must(t, err)
		defer cluster.Close()
		connect := func(options ...kgo.Opt) *kgo.Client {
			client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(network.DialContext), kgo.DisableClientMetrics())...)
			must(t, err)
			return client
		}
		client, member := connect(), connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
		defer client.Close()
		defer member.Close()

		collector := collect.New(client, collect.Options{Selection: collect.Selection{All: true}, SkipHistory: true, Retain: 6 * time.Minute})
		defer collector.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
		defer cancel()
		began, examine, running := time.Now(), watch.Examiner(collector, checks.Options{}), true
		var told []string
		w := watch.New(watch.Options{
			Interval: 30 * time.Second, Hold: time.Minute,
			Examine: func(ctx context.Context) (*report.Report, error) {
				must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
				if running {
					must(t, member.CommitRecords(ctx, member.PollFetches(ctx).Records()...))
					if running = time.Since(began) < 3*time.Minute; !running {
						member.Close()
					}
				}
				return examine(ctx)
			},
			Tell: func(events []watch.Event) error {
				for _, e := range events {
					if e.Finding != nil && *e.Group == "billing" && e.Finding.Rule == "group/no-consumers" {
						told = append(told, string(e.Kind)+" "+e.Finding.Severity.String())
					}
				}
				return nil
			},
		})
		_, _ = w.Run(ctx)
		if i := slices.IndexFunc(told, func(e string) bool { return strings.HasSuffix(e, "critical") }); i < 0 || i != len(told)-1 {
			t.Errorf("the events were %q, and the last report has %+v", told, w.State().Latest.Groups[0].Findings)
		}
	})
}
