// Package ordered_test holds package ordered against real brokers, and measures it beside its peers.
package ordered_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
)

const (
	partitions = 8
	maxKeys    = 10_000
	valueBytes = 100
	// slowHandler stands for one call to a database or another service.
	slowHandler = 10 * time.Millisecond
)

// keyChoice returns the key, below maxKeys, of the nth record.
type keyChoice func(random *rand.Rand, n int) int

func uniform(keys int) keyChoice {
	return func(random *rand.Rand, _ int) int { return random.IntN(keys) }
}

// zipf gives key k a share in proportion to 1/(k+1)^exponent. rand.Zipf needs an exponent above 1.
func zipf(exponent float64) keyChoice {
	cumulative := make([]float64, maxKeys)
	total := 0.0
	for k := range cumulative {
		total += math.Pow(float64(k+1), -exponent)
		cumulative[k] = total
	}
	return func(random *rand.Rand, _ int) int {
		key, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		return key
	}
}

func bursts(length int) keyChoice {
	return func(_ *rand.Rand, n int) int { return n / length % maxKeys }
}

// workload is a topic and the records in it.
type workload struct {
	topic   string
	records int
}

func newWorkload(t testing.TB, cluster *lab.Cluster, topic string, records int, choose keyChoice) workload {
	cluster.CreateTopic(t, topic, partitions, nil)
	w := workload{topic, records}
	w.fill(t, cluster, choose)
	return w
}

// fill appends the workload's records, uncompressed and partitioned by Kafka's hash of their keys.
func (w workload) fill(t testing.TB, cluster *lab.Cluster, choose keyChoice) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addr()), kgo.DefaultProduceTopic(w.topic),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10), kgo.MaxBufferedRecords(50_000))
	lab.Must(t, err)
	defer producer.Close()
	random, value := rand.New(rand.NewPCG(1, 2)), make([]byte, valueBytes)
	answered := func(_ *kgo.Record, err error) {
		if err != nil {
			t.Error(err)
		}
	}
	for n := range w.records {
		producer.Produce(t.Context(), &kgo.Record{Key: strconv.AppendInt(nil, int64(choose(random, n)), 10), Value: value}, answered)
	}
	lab.Must(t, producer.Flush(t.Context()))
}

func keyOf(r *kgo.Record) int {
	key, _ := strconv.Atoi(string(r.Key))
	return key
}

// job is what every engine is asked to do: handle a whole workload, in a new group.
type job struct {
	workload
	concurrency int
	handler     time.Duration
}

// timing is how an engine did. Start-up and joining the group are left out for all of them.
type timing struct {
	elapsed    time.Duration // From the first record's start to the last one's end.
	total      time.Duration // In handlers.
	busiestKey time.Duration
}

func (t timing) perSecond(j job) float64 { return float64(j.records) / t.elapsed.Seconds() }

// percentOfBound compares with the shortest time in which any engine that keeps key order could
// have run handlers that took as long as these did.
func (t timing) percentOfBound(j job) float64 {
	return 100 * float64(max(t.total/time.Duration(j.concurrency), t.busiestKey)) / float64(t.elapsed)
}

type handler = func(context.Context, *kgo.Record) error

// goEngine consumes a job's topic in the given group until ctx is cancelled.
type goEngine func(ctx context.Context, j job, group string, handle handler, seeds kgo.Opt) error

// measure runs a job on an engine, with the same handler as Peer.java has.
func (run goEngine) measure(t testing.TB, cluster *lab.Cluster, j job) timing {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var (
		handled, began atomic.Int64
		byKey          [maxKeys]atomic.Int64
		result         timing
		origin         = time.Now()
	)
	lab.Must(t, run(ctx, j, newGroup(), func(_ context.Context, r *kgo.Record) error {
		if began.Load() == 0 {
			began.CompareAndSwap(0, int64(time.Since(origin)))
		}
		if j.handler > 0 {
			start := time.Now()
			time.Sleep(j.handler)
			byKey[keyOf(r)].Add(int64(time.Since(start)))
		}
		if handled.Add(1) == int64(j.records) {
			result.elapsed = time.Since(origin) - time.Duration(began.Load())
			cancel()
		}
		return nil
	}, kgo.SeedBrokers(cluster.Addr())))
	if got := handled.Load(); got != int64(j.records) {
		t.Fatalf("%d records were handled, want %d", got, j.records)
	}
	for key := range byKey {
		spent := time.Duration(byKey[key].Load())
		result.total += spent
		result.busiestKey = max(result.busiestKey, spent)
	}
	return result
}

var groups atomic.Int64

func newGroup() string { return "group-" + strconv.FormatInt(groups.Add(1), 10) }
