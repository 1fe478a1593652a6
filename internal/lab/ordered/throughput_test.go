package ordered_test

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// report replaces the time per iteration, which means nothing here, by the given figures.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkSlowHandler reports how near each engine comes to the bound with a 10 ms handler.
func BenchmarkSlowHandler(b *testing.B) {
	cluster := lab.Start(b, lab.Options{})
	peer := startPeer(b, cluster)
	tuning := peerTuning{20_000, 5_000}
	long := newWorkload(b, cluster, "uniform-long", 250_000, uniform(maxKeys))
	short := newWorkload(b, cluster, "uniform", 40_000, uniform(maxKeys))
	skewed := newWorkload(b, cluster, "zipf", 30_000, zipf(0.7))
	for range 2 {
		peer.measure(b, job{workload: long, concurrency: 64}, tuning) // Warms the JVM up.
	}
	for _, j := range []job{{short, 64, slowHandler}, {long, 512, slowHandler}, {skewed, 64, slowHandler}, {skewed, 512, slowHandler}} {
		b.Run(fmt.Sprintf("%s/C=%d", j.topic, j.concurrency), func(b *testing.B) {
			ours, theirs := orderedEngine.measure(b, cluster, j), peer.measure(b, j, tuning)
			report(b, map[string]float64{
				"ordered-%": ours.percentOfBound(j), "ordered-rec/s": ours.perSecond(j),
				"peer-%": theirs.percentOfBound(j), "peer-rec/s": theirs.perSecond(j),
			})
		})
	}
}

// BenchmarkUnevenKeys compares with hash lanes where keys that share a lane get in each other's way.
func BenchmarkUnevenKeys(b *testing.B) {
	cluster := lab.Start(b, lab.Options{})
	for _, w := range []workload{
		newWorkload(b, cluster, "64-keys", 20_000, uniform(64)),
		newWorkload(b, cluster, "bursts-of-100", 40_000, bursts(100)),
	} {
		b.Run(w.topic, func(b *testing.B) {
			j := job{w, 64, slowHandler}
			ours, lanes := orderedEngine.measure(b, cluster, j), hashLanes.measure(b, cluster, j)
			report(b, map[string]float64{
				"ordered-%": ours.percentOfBound(j), "ordered-rec/s": ours.perSecond(j),
				"lanes-%": lanes.percentOfBound(j), "lanes-rec/s": lanes.perSecond(j),
				"x-lanes": ours.perSecond(j) / lanes.perSecond(j),
			})
		})
	}
}

// BenchmarkNoOpHandler measures the cost of dispatch. The Go engines take turns and report their
// median. Parallel Consumer is warmed up, tries several settings, and reports its best run.
func BenchmarkNoOpHandler(b *testing.B) {
	const rounds = 7
	cluster := lab.Start(b, lab.Options{FullJIT: true})
	j := job{workload: newWorkload(b, cluster, "uniform", 3_000_000, uniform(maxKeys)), concurrency: 64}
	for range 3 {
		bareLoop.measure(b, cluster, j) // Warms the broker up.
	}

	var ours []float64
	b.Run("go", func(b *testing.B) {
		var bare []float64
		rate := func(engine goEngine) float64 {
			runtime.GC()
			return engine.measure(b, cluster, j).perSecond(j)
		}
		for range rounds {
			bare, ours = append(bare, rate(bareLoop)), append(ours, rate(orderedEngine))
		}
		b.Logf("bare %.3g\nordered %.3g", bare, ours)
		report(b, map[string]float64{
			"ordered-rec/s": median(ours), "bare-rec/s": median(bare),
			"%-of-bare": 100 * median(ours) / median(bare),
		})
	})
	b.Run("peer", func(b *testing.B) {
		// It is much slower, so it gets a smaller topic of the same kind.
		small := job{workload: newWorkload(b, cluster, "uniform-small", 400_000, uniform(maxKeys)), concurrency: j.concurrency}
		peer, best := startPeer(b, cluster), 0.0
		for _, tuning := range []peerTuning{
			{20_000, 500}, {20_000, 500}, {0, 500}, {500, 500}, {2_000, 500}, {5_000, 5_000}, {20_000, 5_000}, {100_000, 20_000},
		} {
			rate := peer.measure(b, small, tuning).perSecond(small)
			b.Logf("%+v: %.0f records/s", tuning, rate)
			best = max(best, rate)
		}
		if len(ours) == 0 { // Only this sub-benchmark was selected.
			ours = append(ours, orderedEngine.measure(b, cluster, j).perSecond(j))
		}
		report(b, map[string]float64{"peer-rec/s": best, "x-peer": median(ours) / best})
	})
}
