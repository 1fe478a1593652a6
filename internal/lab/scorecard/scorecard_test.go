// Package scorecard measures how often kdoctor is right. It stages many groups at once on real
// brokers, each healthy or with one injected fault, and examines each with and without history.
package scorecard

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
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
)

var (
	seed   = flag.Uint64("seed", 0, "run the whole scorecard with this seed, not the short slice")
	sample = flag.Int("clients", 2, "how many clients each scenario draws, unless it runs on all")
	width  = flag.Int("width", 50, "how many groups run at once")
	into   = flag.String("into", "", "keep each run's snapshot and truth in this `directory`")
)

// scenario is a way to stage a group.
type scenario struct {
	name   string
	setups []setup
	// everySetup runs it on all of its setups and not on a sample.
	everySetup bool
	// long scenarios start first.
	long bool
	// play stages the group up to the moment of its examination, and says what it did.
	play func(*trial) grade.Truth
}

// slice is what runs without -seed: one group of every client, in scenarios that are short and
// far from any threshold.
var slice = []string{
	"steady.java-kip848", "steady.java-2.5", "steady.kafka-python", "steady.kafkajs", "steady.ordered",
	"standbys.franz-go", "self-managed.java", "old-timestamps.librdkafka",
	"range-over-small-topics.kafka-go", "idle-hosts.sarama", "refused-member.librdkafka",
	"skipped-deleted-records.spring", "commit-beyond-end.java",
}

// entry is a scenario with one of its setups.
type entry struct {
	scenario
	setup setup
}

func (e entry) String() string { return e.name + "." + e.setup.name }

// randomFor gives each name a stream of its own, so that one entry can be run again alone.
func randomFor(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

// entries lists what to run, in starting order: long scenarios, the other sick ones, the rest.
func entries() []entry {
	var long, short []entry
	for _, s := range slices.Concat(sick, healthy) {
		for rank, i := range randomFor(s.name).Perm(len(s.setups)) {
			e := entry{s, s.setups[i]}
			switch {
			case *seed == 0 && !slices.Contains(slice, e.String()), *seed != 0 && !s.everySetup && rank >= *sample:
			case s.long:
				long = append(long, e)
			default:
				short = append(short, e)
			}
		}
	}
	return append(long, short...)
}

// site is a cluster with its drivers.
type site struct {
	cluster *lab.Cluster
	pool    *member.Pool
}

// startGap spreads the start of the groups, whose clients are all busiest then.
const startGap = 300 * time.Millisecond

func TestScorecard(t *testing.T) {
	card := newCard(t, cmp.Or(*into, t.TempDir()))
	planned := entries()
	lab.Binary(t)
	for _, e := range planned {
		e.setup.client.Command(t)
	}
	sites := map[lab.Version]site{}
	for _, version := range lab.Versions {
		cluster := lab.Start(t, lab.Options{Version: version})
		sites[version] = site{cluster, member.NewPool(t, cluster)}
	}

	slots, turns := make(chan struct{}, *width), time.Tick(startGap)
	var running sync.WaitGroup
	for _, e := range planned {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(e.String(), func(t *testing.T) {
				<-turns
				card.try(t, e, sites)
			})
		})
	}
	running.Wait()
	card.print(t)
}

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
func (c *card) try(t *testing.T, e entry, sites map[lab.Version]site) {
	random, version := randomFor(e.String()), lab.Newest
	if random.IntN(3) == 0 && !e.setup.has(kip848) {
		version = lab.Oldest
	}
	examined, finish := context.WithCancel(t.Context())
	r := &trial{
		t: t, cluster: sites[version].cluster, setup: e.setup, name: e.String(), random: random, examined: examined,
		driver: sites[version].pool.Driver(e.setup.client), spec: e.setup.spec,
		// A kafka-go member does not say what it holds, so only its id can tell it apart.
		clientIDs: random.IntN(2) == 0 || e.setup.client == member.KafkaGo,
	}
	defer r.loops.Wait()
	defer finish()
	r.spec.Group = r.name
	truth := e.play(r)

	run := grade.Run{
		Scenario: e.name, Client: e.setup.name, Broker: string(version), Seed: *seed,
		Staging: r.describeStaging(), Flags: r.flags, Truth: truth,
	}
	examinations := map[string]func(*testing.T){}
	for _, history := range []bool{true, false} {
		if history || !r.needsHistory {
			run := run
			run.History = history
			examinations[fmt.Sprint("history=", history)] = func(t *testing.T) { c.examine(t, r, run) }
		}
	}
	lab.Together(t, examinations)
}

func (c *card) examine(t *testing.T, r *trial, run grade.Run) {
	args := []string{"--group", r.name}
	if r.byPattern {
		args = []string{"--group-regex", "^" + regexp.QuoteMeta(r.name) + "$"}
	}
	if !run.History {
		args = append(args, "--skip-source", "history")
	}
	checked := r.cluster.Check(t, slices.Concat(args, run.Flags, []string{"--save", filepath.Join(c.dir, run.SnapshotFile())})...)
	result := run.Grade(checked.Group(t))
	if result.Miss() {
		t.Errorf("%s on %s (%s): %s: %s", run.Name(), run.Broker, run.Staging, result.Mark, result.Why)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rows = append(c.rows, row{result, checked.Elapsed})
	lab.Must(t, c.runs.Encode(run))
}

func (c *card) print(t *testing.T) {
	slices.SortFunc(c.rows, func(a, b row) int { return strings.Compare(a.Name(), b.Name()) })
	tally := grade.Tally{}
	times := map[bool][]time.Duration{}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "run\tbroker\tinjected cause\tfirst finding\tmark\tseconds")
	for _, row := range c.rows {
		tally.Add(row.Result)
		times[row.History] = append(times[row.History], row.elapsed)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.1f\n", row.Name(), row.Broker,
			cmp.Or(strings.Join(row.Truth.Causes, " or "), "none"), cmp.Or(row.First, "none"), row.Mark, row.elapsed.Seconds())
	}
	table.Flush()
	fmt.Printf("\n%s\n", tally)
	for _, history := range []bool{true, false} {
		elapsed := slices.Sorted(slices.Values(times[history]))
		if len(elapsed) == 0 {
			continue
		}
		fmt.Printf("time to verdict, history=%t: median %.1f s, 90th percentile %.1f s, longest %.1f s\n", history,
			elapsed[len(elapsed)/2].Seconds(), elapsed[len(elapsed)*9/10].Seconds(), elapsed[len(elapsed)-1].Seconds())
	}
	if tally.TooInconclusive() {
		t.Error("too few sick groups got their cause without history")
	}
}
