package output

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

// A watch that began before the members slowed needs no history to say why.
func TestAWatchWithoutHistorySeesWhatChanged(t *testing.T) {
	if *deploys == 0 {
		t.Skip("give -deploys 3m or more")
	}
	const before, halfSpeed = 35 * time.Second, 4 * goodHandler
	lab.Binary(t)
	cluster := lab.Start(t, lab.Options{})
	driver := member.NewDriver(t, cluster, member.Librdkafka)
	watched := func(name, cause string, change func(*testing.T, *service)) func(*testing.T) {
		return func(t *testing.T) {
			s, path := runService(t, cluster, driver, name), filepath.Join(t.TempDir(), "after.json")
			lab.Together(t, map[string]func(*testing.T){
				"change": func(*testing.T) {
					time.Sleep(before)
					change(t, s)
				},
				"watch": func(t *testing.T) {
					result := lab.Kdoctor(t, "watch", "-b", cluster.Addr(), "--group", name, "--skip-source", "history", "-o", "text",
						"--until-healthy", "--for", "1m", "--give-up-after", "3m", "--report", "json="+path)
					t.Logf("exit %d\n%s\n%s", result.ExitCode, result.Stderr, result.Stdout)
					data, err := os.ReadFile(path)
					lab.Must(t, err)
					var last report.Report
					lab.Must(t, json.Unmarshal(data, &last))
					if findings := last.Groups[0].Findings; result.ExitCode != 1 || len(findings) == 0 || findings[0].Rule != cause {
						t.Errorf("want a failure that is led by %s", cause)
					}
				},
			})
		}
	}
	lab.Together(t, map[string]func(*testing.T){
		"release": watched("release", "slowdown/release", func(t *testing.T, s *service) { s.roll(t, halfSpeed) }),
		"shared": watched("shared", "slowdown/shared", func(_ *testing.T, s *service) {
			for _, pod := range s.pods {
				pod.SetHandlerTime(halfSpeed)
			}
		}),
	})
}
