package scorecard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

// card collects the results.
type card struct {
	dir  string
	mu   sync.Mutex
	runs *json.Encoder
	rows []row
}

func newCard(t *testing.T, dir string) *card {
	lab.Must(t, os.MkdirAll(dir, 0o755))
	runs, err := os.Create(filepath.Join(dir, grade.RunsFile))
	lab.Must(t, err)
	t.Cleanup(func() { lab.Must(t, runs.Close()) })
	return &card{dir: dir, runs: json.NewEncoder(runs)}
}

type row struct {
	grade.Result
	elapsed time.Duration
}

// try stages an entry and examines it, with and without history at the same time.
func (c *card) try(t *testing.T, e entry, sites []site, pool *member.Pool) {
	examined, finish := context.WithCancel(t.Context())
	r := &trial{
		t: t, setup: e.setup, name: e.String(), random: randomFor(e.String()), examined: examined,
		pool: pool, driver: pool.Driver(e.setup.client), spec: e.setup.spec,
	}
	defer r.loops.Wait()
	defer finish()
	r.spec.Group = r.name
	r.compose(e.scenario, sites)
	began := time.Now()
	truth := e.play(r)
	r.letSecondFaultAge()
	t.Logf("staged in %.0f s: %s", time.Since(began).Seconds(), r.describeStaging())

	run := grade.Run{
		Scenario: e.name, Client: e.setup.name, Broker: string(r.cluster.Version), Seed: *seed,
		Staging: r.describeStaging(), Flags: r.flags, Truth: truth,
	}
	withHistory := run
	withHistory.History, withHistory.CutBy = true, r.cutBy
	examinations, evictedAt := map[string]func(*testing.T){}, sync.OnceValue(func() time.Time { return <-r.evicted })
	for _, run := range []grade.Run{withHistory, run} {
		if run.WithinReach() || *seed != 0 {
			examinations[fmt.Sprint("history=", run.History)] = func(t *testing.T) { c.examine(t, r, run, evictedAt) }
		}
	}
	lab.Together(t, examinations)
}

func (c *card) examine(t *testing.T, r *trial, run grade.Run, evictedAt func() time.Time) {
	args := []string{"--group", r.name}
	if r.byPattern {
		args = []string{"--group-regex", "^" + regexp.QuoteMeta(r.name) + "$"}
	}
	if !run.History {
		args = append(args, "--skip-source", "history")
	}
	if run.CutBy == grade.Budget {
		args = append(args, "--history-budget", r.budget)
	}
	if *record {
		args = append(args, "--window", "45s")
	}
	began := time.Now()
	checked := r.cluster.Check(t, slices.Concat(args, run.Flags, []string{"--save", filepath.Join(c.dir, run.SnapshotFile())})...)
	var group report.Group
	if run.Void = r.starved(began, run.Sick()); run.Void == "" {
		group = checked.Group(t)
	}
	if ended := time.Now(); r.evicted != nil {
		if run.Fate = new(grade.Fate); !evictedAt().IsZero() {
			run.Fate.EvictedIn = new(evictedAt().Sub(ended).Seconds())
		}
	}
	result := run.Grade(group)
	// The slice allows no miss. A whole run is held against the targets.
	if result.Miss() && *seed == 0 {
		t.Fail()
	}
	if result.Mark != grade.Right {
		t.Logf("%s on %s (%s): %s: %s", run.Name(), run.Broker, run.Staging, result.Mark, result.Why)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rows = append(c.rows, row{result, checked.Elapsed})
	lab.Must(t, c.runs.Encode(run))
}

func (c *card) print(t *testing.T) {
	slices.SortFunc(c.rows, func(a, b row) int { return strings.Compare(a.Name(), b.Name()) })
	var tally grade.Tally
	times := map[bool][]time.Duration{}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "run\tbroker\tinjected cause\tfirst finding\tmark\tseconds")
	for _, row := range c.rows {
		tally = append(tally, row.Result)
		times[row.WholeHistory()] = append(times[row.WholeHistory()], row.elapsed)
		injected, mark := cmp.Or(strings.Join(row.Truth.Causes, " or "), "none"), string(row.Mark)
		if row.Truth.Second != nil {
			injected += ", and " + row.Truth.Second.Rule
		}
		if !row.WithinReach() {
			mark += " (out of reach)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.1f\n", row.Name(), row.Broker, injected, cmp.Or(row.First, "none"), mark, row.elapsed.Seconds())
	}
	table.Flush()
	fmt.Printf("\n%s\n", tally)
	for _, whole := range []bool{true, false} {
		elapsed := slices.Sorted(slices.Values(times[whole]))
		if len(elapsed) == 0 {
			continue
		}
		fmt.Printf("time to verdict, whole history=%t: median %.1f s, 90th percentile %.1f s, longest %.1f s\n", whole,
			elapsed[len(elapsed)/2].Seconds(), elapsed[len(elapsed)*9/10].Seconds(), elapsed[len(elapsed)-1].Seconds())
	}
	for _, target := range tally.Missed() {
		t.Errorf("missed: %s", target)
	}
}
