package output

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

func rendered(t *testing.T, f render.Format, r *report.Report) string {
	t.Helper()
	var out strings.Builder
	lab.Must(t, render.Write(&out, f, r, render.Options{}))
	return out.String()
}

func lintMetrics(t *testing.T, metrics string) {
	t.Helper()
	cmd := exec.Command("promtool", "check", "metrics")
	cmd.Stdin = strings.NewReader(metrics)
	lab.MustRun(t, cmd)
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	lintMetrics(t, rendered(t, render.Prometheus, reporttest.Fleet(20, 8)))
	lintMetrics(t, rendered(t, render.Prometheus, reporttest.Of(reporttest.Blocked("a\"} 1\nb\\\xff"))))
	lintMetrics(t, rendered(t, render.Prometheus, report.Failure(errors.New("no\nanswer"))))
}

// served gives the lines that a watch serves for groups in every state that has series of its own.
func served(t *testing.T) []string {
	losing, recovering := reporttest.Blocked("losing"), reporttest.Healthy("recovering", 2, 4)
	losing.Lag.LossSeconds, recovering.Lag.CatchUpSeconds = new(600.0), new(60.0)
	warning := reporttest.Finding("assignor/eager", report.Warning, "every rebalance stops all members")
	losing.Owner = "shop"
	recovering.Findings = append(recovering.Findings, warning)
	r := reporttest.Of(losing, recovering, reporttest.Blind("hidden"))
	r.SharedCauses = []report.SharedCause{
		{Key: "broker/2", Kind: report.SharedBroker, Fingerprints: []string{losing.Findings[0].Fingerprint}},
		{Key: "host/10.0.0.7", Kind: report.SharedHost, Fingerprints: []string{warning.Fingerprint}},
	}

	watcher := watch.New(watch.Options{
		Pages: &watch.Pages{},
		Named: []string{"deleted"}, Gate: &watch.Gate{For: time.Minute}, // a gate with no time ends after one sample
		Examine: func(context.Context) (*report.Report, error) { return r, nil },
		Tell:    func([]watch.Event) error { return nil },
	})
	_, err := watcher.Run(t.Context())
	lab.Must(t, err)
	listener, err := watch.Listen("0")
	lab.Must(t, err)
	defer watcher.Serve(listener)()
	metrics := watching{address: listener.Addr().String()}.metrics()
	lintMetrics(t, metrics)
	return slices.DeleteFunc(strings.Split(metrics, "\n"), func(line string) bool { return !strings.HasPrefix(line, "kdoctor_") })
}

// wantServed holds each of kdoctor's series that a text selects against the served lines.
func wantServed(t *testing.T, text string, lines []string) {
	t.Helper()
	for _, selector := range regexp.MustCompile(`(kdoctor_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(text, -1) {
		if !slices.ContainsFunc(lines, func(line string) bool {
			matches := strings.HasPrefix(line, selector[1]+"{") || strings.HasPrefix(line, selector[1]+" ")
			for _, label := range regexp.MustCompile(`\w+="[^"]*"`).FindAllString(selector[2], -1) {
				matches = matches && strings.Contains(line, label)
			}
			return matches
		}) {
			t.Errorf("watch does not serve %s", selector[0])
		}
	}
}

func TestAlertRules(t *testing.T) {
	path, cases := filepath.Join(lab.Root(), "docs", "alerts.yml"), filepath.Join("testdata", "alerts_test.yml")
	lab.MustRun(t, exec.Command("promtool", "check", "rules", path))
	lab.MustRun(t, exec.Command("promtool", "test", "rules", cases))

	rules, err := os.ReadFile(path)
	lab.Must(t, err)
	wantServed(t, string(rules), served(t))
	tested, err := os.ReadFile(cases)
	lab.Must(t, err)
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllSubmatch(rules, -1) {
		if !regexp.MustCompile(`alertname: ` + string(alert[1]) + `\s+exp_alerts:`).Match(tested) {
			t.Errorf("no case makes %s fire", alert[1])
		}
	}
}

// Prometheus runs each query on what a watch serves, and every one must give a result.
func TestDashboardQueries(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "dashboard.json"))
	lab.Must(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	lab.Must(t, json.Unmarshal(data, &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	lines := served(t)
	wantServed(t, strings.ReplaceAll(string(data), `\"`, `"`), lines)

	cases := "tests:\n  - input_series:\n"
	for _, line := range lines {
		series, value, _ := strings.Cut(line, " ")
		cases += fmt.Sprintf("      - {series: %q, values: %q}\n", series, value)
	}
	cases += "    promql_expr_test:\n"
	all := strings.NewReplacer("$instance", ".*", "$group", ".*")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			cases += fmt.Sprintf("      - {expr: %q, exp_samples: [{value: 1}]}\n", "group("+all.Replace(target.Expr)+")")
		}
	}
	lab.MustRun(t, exec.Command("promtool", "test", "rules", lab.WriteFile(t, filepath.Join(t.TempDir(), "queries.yml"), cases)))
}
