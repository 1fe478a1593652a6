package output

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

var deploys = flag.Duration("deploys", 0, "run the post-deploy gate on good and bad releases, at Kafka's default timeouts, and give up after this long")

const (
	pods, partitions, recordsPerSecond = 3, 6, 15
	// A good pod can handle twice its share of the traffic, and a slow one a fifth.
	goodHandler, slowHandler = 100 * time.Millisecond, time.Second
)

// A service is a group of three Java consumers with a topic of its own.
type service struct {
	cluster *lab.Cluster
	driver  *member.Driver
	name    string
	pods    [pods]*member.Member
	started int
	// settings are those of the pods that start from now on.
	settings lab.Properties
	// baselines has the report from before the deploy for each mode.
	baselines map[string]string
}

// modes are the flags for running with and without history.
var modes = map[string][]string{"with history": nil, "without history": {"--skip-source", "history"}}

func (s *service) spec(handler time.Duration) member.Spec {
	s.started++
	return member.Spec{Group: s.name, Topics: []string{s.name}, ClientID: fmt.Sprint(s.name, "-", s.started), HandlerTime: handler, Properties: s.settings}
}

// runService starts a good release, and saves the baselines once it has committed four times.
func runService(t *testing.T, cluster *lab.Cluster, driver *member.Driver, name string) *service {
	s := &service{cluster: cluster, driver: driver, name: name, baselines: map[string]string{}}
	cluster.CreateTopic(t, name, partitions, nil)
	for i := range s.pods {
		s.pods[i] = driver.Start(t, s.spec(goodHandler))
	}
	cluster.WaitStable(t, name, pods, partitions)
	cluster.Produce(t, lab.Traffic{Topic: name, PerSecond: recordsPerSecond})
	lab.WaitFor(t, "the first release to work", func() bool { return s.pods[0].Handled() > 22*recordsPerSecond/pods })

	checks := map[string]func(*testing.T){}
	for mode, flags := range modes {
		s.baselines[mode] = filepath.Join(t.TempDir(), "before.json")
		checks["baseline "+mode] = func(t *testing.T) {
			if result := cluster.Check(t, append([]string{"--group", name, "--report", "json=" + s.baselines[mode]}, flags...)...); result.ExitCode != 0 {
				t.Errorf("before the deploy: %+v", result)
			}
		}
	}
	lab.Together(t, checks)
	return s
}

// roll replaces the pods one by one: a new one joins, and then an old one stops.
func (s *service) roll(t *testing.T, handler time.Duration) {
	for i, old := range s.pods {
		s.pods[i] = s.driver.Start(t, s.spec(handler))
		s.pods[i].WaitJoined(t)
		old.Stop(t)
	}
	s.cluster.WaitStable(t, s.name, pods, partitions)
}

// recreate stops every pod, and starts the new ones after a pause.
func (s *service) recreate(t *testing.T, pause, handler time.Duration) {
	for _, old := range s.pods {
		old.Stop(t)
	}
	time.Sleep(pause)
	for i := range s.pods {
		s.pods[i] = s.driver.Start(t, s.spec(handler))
	}
	s.cluster.WaitStable(t, s.name, pods, partitions)
}

// hang deploys pods that block once all have joined. One that hung sooner would hold up their rebalance instead.
func (s *service) hang(t *testing.T) {
	s.recreate(t, 0, goodHandler)
	for _, pod := range s.pods {
		pod.Block()
	}
}

// slowRelease leads with its cause. Without history the gate has not seen the old pods, and has only the lag.
var slowRelease = []string{"slowdown/release", "lag/growing"}

// gate runs the recipe in each mode, and also without a baseline. It wants a pass,
// or a failure that is led by one of some rules.
func (s *service) gate(t *testing.T, causes ...string) {
	gates := map[string]func(*testing.T){}
	for mode, flags := range modes {
		for name, baseline := range map[string][]string{mode: {"--baseline", s.baselines[mode]}, mode + " or a baseline": nil} {
			gates[name] = func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "after.json")
				result := lab.Kdoctor(t, slices.Concat([]string{
					"watch", "-b", s.cluster.Addr(), "--group", s.name, "--until-healthy", "-o", "text", "--give-up-after", deploys.String(), "--report", "json=" + path,
				}, flags, baseline)...)
				t.Logf("exit %d\n%s\n%s", result.ExitCode, result.Stderr, result.Stdout)
				data, err := os.ReadFile(path)
				lab.Must(t, err)
				var last report.Report
				lab.Must(t, json.Unmarshal(data, &last))
				switch {
				case len(causes) == 0 && result.ExitCode != 0:
					t.Error("a good release did not pass")
				case len(causes) == 0:
				case result.ExitCode != 1 || len(last.Groups[0].Findings) == 0 || !slices.Contains(causes, last.Groups[0].Findings[0].Rule):
					t.Errorf("want a failure that is led by %v", causes)
				case causes[0] != slowRelease[0]:
				case flags == nil && last.Groups[0].Findings[0].Rule != slowRelease[0]:
					t.Errorf("with history, want %s to lead", slowRelease[0])
				case baseline != nil && !strings.Contains(string(data), "in the baseline it consumed"):
					t.Error("the rates from before the deploy are not given")
				}
			}
		}
	}
	lab.Together(t, gates)
}

// crashLoop replaces a pod by one that runs in the background, and ends soon after each start.
func (s *service) crashLoop(t *testing.T, pod int, start func() (crash func())) (stop func()) {
	const up, backOff = 12 * time.Second, 5 * time.Second
	stopping, done := make(chan struct{}), make(chan struct{})
	wait := func(d time.Duration) bool {
		select {
		case <-stopping:
			return false
		case <-time.After(d):
			return true
		}
	}
	s.pods[pod].Stop(t)
	go func() {
		defer close(done)
		for crash := start(); wait(up); crash = start() {
			if crash(); !wait(backOff) {
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-done
	}
}

func TestThePostDeployGate(t *testing.T) {
	if *deploys == 0 {
		t.Skip("give -deploys 11m, which is the gate's default; with under 6m a hung release is not proven without history")
	}
	lab.Binary(t)
	cluster := lab.Start(t, lab.Options{})
	driver := member.NewDriver(t, cluster, member.Java)
	releases := map[string]func(*testing.T, *service){
		"good": func(t *testing.T, s *service) {
			for range 2 {
				s.roll(t, goodHandler)
				s.gate(t)
			}
		},
		// The new pods have little to spare, so the backlog outlasts the gate. Their batches are
		// small, since with 500 records each one would take more than a minute.
		"backlog": func(t *testing.T, s *service) {
			s.settings = lab.Properties{"max.poll.records": "20"}
			s.recreate(t, 40*time.Second, 150*time.Millisecond)
			s.gate(t)
		},
		"slow": func(t *testing.T, s *service) {
			s.recreate(t, 0, slowHandler)
			s.gate(t, slowRelease...)
		},
		"slow-librdkafka": func(t *testing.T, s *service) {
			s.driver = member.NewDriver(t, cluster, member.Librdkafka)
			s.roll(t, slowHandler)
			s.gate(t, slowRelease...)
		},
		"slow-spring": func(t *testing.T, s *service) {
			s.driver = member.NewDriver(t, cluster, member.Spring)
			s.recreate(t, 0, slowHandler)
			s.gate(t, slowRelease...)
		},
		// Java members leave the group after five minutes, so a longer wait ends with their evictions.
		"hung": func(t *testing.T, s *service) {
			s.hang(t)
			s.gate(t, "poll/stalled", "poll/evictions")
		},
		"hung-franz-go": func(t *testing.T, s *service) {
			s.driver = member.NewDriver(t, cluster, member.FranzGo)
			s.hang(t)
			s.gate(t, "poll/stalled")
		},
		"exiting": func(t *testing.T, s *service) {
			s.roll(t, goodHandler)
			defer s.crashLoop(t, 0, func() func() {
				m := driver.Start(t, s.spec(goodHandler))
				return func() { m.Stop(t) }
			})()
			s.gate(t, "rebalance/frequent")
		},
		"killed": func(t *testing.T, s *service) {
			s.roll(t, goodHandler)
			defer s.crashLoop(t, 0, func() func() {
				process, spec := member.NewDriver(t, cluster, member.FranzGo), s.spec(goodHandler)
				spec.Assignors = []string{"range"}
				process.Start(t, spec)
				return process.Kill
			})()
			s.gate(t, "rebalance/frequent")
		},
		// Each pod comes back under its own name, as a container does that is restarted.
		"all-killed": func(t *testing.T, s *service) {
			for pod := range pods {
				spec := s.spec(goodHandler)
				defer s.crashLoop(t, pod, func() func() {
					process := member.NewDriver(t, cluster, member.Librdkafka)
					process.Start(t, spec)
					return process.Kill
				})()
			}
			s.gate(t, "rebalance/frequent")
		},
	}
	subtests := map[string]func(*testing.T){}
	for name, deploy := range releases {
		subtests[name] = func(t *testing.T) { deploy(t, runService(t, cluster, driver, name)) }
	}
	lab.Together(t, subtests)
}
