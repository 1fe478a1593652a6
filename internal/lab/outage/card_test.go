package outage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
)

// atOnce is how many groups are examined at a time, each by two processes.
const atOnce = 14

// card examines and collects the results.
type card struct {
	scene *scene
	dir   string
	slots chan struct{}

	mu    sync.Mutex
	runs  *json.Encoder
	tally grade.Tally
}

// newCard prints the results when the test ends, and holds them against the scorecard's targets.
func newCard(s *scene) *card {
	t := s.t
	dir := filepath.Join(cmp.Or(*into, t.TempDir()), strings.ToLower(strings.TrimPrefix(t.Name(), "Test")))
	lab.Must(t, os.MkdirAll(dir, 0o755))
	runs, err := os.Create(filepath.Join(dir, grade.RunsFile))
	lab.Must(t, err)
	c := &card{scene: s, dir: dir, slots: make(chan struct{}, atOnce), runs: json.NewEncoder(runs)}
	t.Cleanup(func() {
		lab.Must(t, runs.Close())
		fmt.Printf("\n%s\n", c.tally)
		for _, target := range c.tally.Missed() {
			t.Errorf("missed: %s", target)
		}
	})
	return c
}

// examinations has one for each trial.
func (c *card) examinations(trials []*trial) map[string]func(*testing.T) {
	all := map[string]func(*testing.T){}
	for _, r := range trials {
		run := grade.Run{Scenario: r.scenario, Client: r.setup.name, Staging: strings.Join(r.staging, " "), Truth: r.truth}
		all[r.name] = func(t *testing.T) { c.examine(t, run, r.during, "--group", r.name) }
	}
	return all
}

// together is the examination of several groups in one run. The hit ones have one fault, which key names.
func (c *card) together(scenario, key string, hit, others []*trial) func(*testing.T) {
	shared := &grade.Shared{Key: key}
	var patterns []string
	for _, r := range hit {
		shared.Groups = append(shared.Groups, r.name)
	}
	for _, r := range slices.Concat(hit, others) {
		patterns = append(patterns, regexp.QuoteMeta(r.name))
	}
	slices.Sort(shared.Groups)
	run := grade.Run{Scenario: scenario, Client: "all", Truth: grade.Truth{Causes: []string{key}, Shared: shared}}
	if strings.HasPrefix(key, "host/") {
		run.Truth.LooksLike = []string{"moment"}
	}
	return func(t *testing.T) { c.examine(t, run, nil, "--group-regex", "^("+strings.Join(patterns, "|")+")$") }
}

// examine runs kdoctor with and without history at the same time.
func (c *card) examine(t *testing.T, run grade.Run, during func(*testing.T), selection ...string) {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	run.Broker, run.Seed = string(c.scene.Version), *seed
	parts := map[string]func(*testing.T){}
	if during != nil {
		parts["meanwhile"] = during
	}
	for _, run.History = range []bool{true, false} {
		run := run
		parts[fmt.Sprint("history=", run.History)] = func(t *testing.T) {
			args := slices.Concat(selection, run.Flags, []string{"--save", filepath.Join(c.dir, run.SnapshotFile())})
			if !run.History {
				args = append(args, "--skip-source", "history")
			}
			if during != nil {
				args = append(args, "--window", "20s")
			}
			checked := c.scene.Check(t, args...)
			c.note(t, run.GradeReport(checked.Report(t)), checked)
		}
	}
	lab.Together(t, parts)
}

func (c *card) note(t *testing.T, result grade.Result, checked lab.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Printf("%-58s %-20s %5.1f s  %s %s\n", result.Name(), cmp.Or(result.First, "none"), checked.Elapsed.Seconds(), result.Mark, result.Why)
	c.tally = append(c.tally, result)
	lab.Must(t, c.runs.Encode(result.Run))
}

// of picks the trials of some scenarios.
func of(trials []*trial, scenarios ...string) []*trial {
	return slices.DeleteFunc(slices.Clone(trials), func(r *trial) bool { return !slices.Contains(scenarios, r.scenario) })
}
