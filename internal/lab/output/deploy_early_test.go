package output

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

// endsEarly runs the gate with --fail-after in each mode. It wants a verdict before the
// gate gives up, and a report that is led by a finding of one of some rules.
func (s *service) endsEarly(t *testing.T, verdict report.Verdict, severity report.Severity, rules ...string) {
	gates := map[string]func(*testing.T){}
	for mode, flags := range modes {
		gates[mode] = func(t *testing.T) {
			path, began := filepath.Join(t.TempDir(), "after.json"), time.Now()
			result := lab.Kdoctor(t, slices.Concat([]string{
				"watch", "-b", s.cluster.Addr(), "--group", s.name, "--until-healthy", "-o", "text", "--fail-after", "20s",
				"--give-up-after", deploys.String(), "--baseline", s.baselines[mode], "--report", "json=" + path,
			}, flags)...)
			took := time.Since(began)
			t.Logf("exit %d after %s\n%s\n%s", result.ExitCode, took.Round(time.Second), result.Stderr, result.Stdout)
			data, err := os.ReadFile(path)
			lab.Must(t, err)
			var last report.Report
			lab.Must(t, json.Unmarshal(data, &last))
			findings := last.Groups[0].Findings
			if result.ExitCode != verdict.ExitCode() || took >= *deploys || len(findings) == 0 || !slices.Contains(rules, findings[0].Rule) || findings[0].Severity != severity {
				t.Errorf("want an early %s that is led by %v as %s", verdict, rules, severity)
			}
		}
	}
	lab.Together(t, gates)
}

func TestTheGateCountsMembersAndFailsEarly(t *testing.T) {
	if *deploys == 0 {
		t.Skip("give -deploys 3m")
	}
	lab.Binary(t)
	cluster := lab.Start(t, lab.Options{})
	driver := member.NewDriver(t, cluster, member.Java)
	// keep deploys a release of which only so many pods come back.
	keep := func(t *testing.T, s *service, left int) {
		for _, old := range s.pods {
			old.Stop(t)
		}
		for range left {
			driver.Start(t, s.spec(goodHandler))
		}
		cluster.WaitStable(t, s.name, left, partitions)
	}
	subtests := map[string]func(*testing.T){}
	for name, deploy := range map[string]func(*testing.T, *service){
		"scale-in": func(t *testing.T, s *service) {
			s.pods[0].Stop(t)
			cluster.WaitStable(t, s.name, pods-1, partitions)
			s.endsEarly(t, report.Pass, report.Warning, "group/missing-members")
		},
		"one-of-three": func(t *testing.T, s *service) {
			keep(t, s, 1)
			s.endsEarly(t, report.Fail, report.Critical, "group/missing-members")
		},
		"slow": func(t *testing.T, s *service) {
			s.recreate(t, 0, slowHandler)
			s.endsEarly(t, report.Fail, report.Critical, "lag/growing", "slowdown/release", "poll/stalled")
		},
	} {
		subtests[name] = func(t *testing.T) { deploy(t, runService(t, cluster, driver, name)) }
	}
	lab.Together(t, subtests)
}
