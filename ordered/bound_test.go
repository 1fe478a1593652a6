package ordered

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// With handlers that all take one step, no engine that keeps key order needs
// fewer steps than the records per worker, or than the busiest key has records.
func TestTheOrderOfDispatchComesNearTheBound(t *testing.T) {
	const records, partitions, keys, concurrency = 40_000, 8, 10_000, 64
	random := rand.New(rand.NewPCG(1, 2))
	zipf := func(exponent float64) func(int) int {
		cumulative, total := make([]float64, keys), 0.0
		for k := range cumulative {
			total += math.Pow(float64(k+1), -exponent)
			cumulative[k] = total
		}
		return func(int) int {
			key, _ := slices.BinarySearch(cumulative, random.Float64()*total)
			return key
		}
	}
	for _, c := range []struct {
		name  string
		keyOf func(n int) int
		least float64
	}{
		{"uniform", zipf(0), 0.97},
		{"Zipf 0.6", zipf(0.6), 0.97},
		{"Zipf 0.7", zipf(0.7), 0.97},
		{"64 keys", func(int) int { return random.IntN(64) }, 0.97},
		{"bursts of 100", func(n int) int { return n / 100 }, 0.95},
	} {
		var byPartition [partitions][]string
		perKey := map[string]int{}
		bound := records / concurrency
		partitioner := kgo.StickyKeyPartitioner(nil).ForTopic(testLog.topic)
		for n := range records {
			key := strconv.Itoa(c.keyOf(n))
			p := partitioner.Partition(kgo.KeyStringRecord(key, ""), partitions)
			byPartition[p] = append(byPartition[p], key)
			perKey[key]++
			bound = max(bound, perKey[key])
		}
		s := newStepped(Config{Concurrency: concurrency})
		for p, keys := range byPartition {
			s.own(int32(p), -1, "")
			s.deliver(int32(p), records, recordsFrom(0, keys...)...)
		}
		s.lookAhead = true
		steps := 0
		for ; s.totals.Handled < records; steps++ {
			for range concurrency {
				s.begin()
			}
			for _, w := range s.crew {
				if w.task != nil {
					s.end(w, nil)
				}
			}
		}
		if got := float64(bound) / float64(steps); got < c.least {
			t.Errorf("%s with %d workers: %.2f of the bound, want %.2f", c.name, concurrency, got, c.least)
		}
	}
}
