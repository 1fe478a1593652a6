// Package scorecard measures how often kdoctor is right. It stages many groups at once on real
// brokers, each healthy or with one injected fault, and examines each with and without history.
package scorecard

import (
	"cmp"
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

var (
	seed   = flag.Uint64("seed", 0, "run the whole scorecard with this seed, not the short slice")
	sample = flag.Int("clients", 2, "how many clients each scenario draws")
	width  = flag.Int("width", 90, "how many groups run at once")
	into   = flag.String("into", "", "keep each run's snapshot and truth in this `directory`")
	record = flag.Bool("record", false, "watch each group for the longest that kdoctor would, so that other rules can replay it")
)

// scenario is a way to stage a group.
type scenario struct {
	name   string
	setups []setup
	// common scenarios draw twice as many clients as the others.
	common bool
	// pairs says that play calls secondFault.
	pairs bool
	// fixed are the conditions that the scenario sets itself, and that the seed leaves alone.
	fixed fixed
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
	for _, s := range slices.Concat(repeating, states, lasting, changes, holding, sick, losing, rhythms, healthy) {
		clients := *sample
		if s.common {
			clients *= 2
		}
		for rank, i := range randomFor(s.name).Perm(len(s.setups)) {
			e := entry{s, s.setups[i]}
			switch {
			case *seed == 0 && !slices.Contains(slice, e.String()), *seed != 0 && rank >= clients:
			case s.long:
				long = append(long, e)
			default:
				short = append(short, e)
			}
		}
	}
	return append(long, short...)
}

// startGap spreads the start of the groups, whose clients are all busiest then.
const startGap = 400 * time.Millisecond

func TestScorecard(t *testing.T) {
	card := newCard(t, cmp.Or(*into, t.TempDir()))
	planned := entries()
	lab.Binary(t)
	for _, e := range planned {
		e.setup.client.Command(t)
	}
	sites := startSites(t)
	// A member is told its brokers, so one process of each client serves all clusters.
	pool := member.NewPool(t, sites[0].cluster)

	slots, turns := make(chan struct{}, *width), time.Tick(startGap)
	var running sync.WaitGroup
	for _, e := range planned {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(e.String(), func(t *testing.T) {
				<-turns
				card.try(t, e, sites, pool)
			})
		})
	}
	running.Wait()
	card.print(t)
}
