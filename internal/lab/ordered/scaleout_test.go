package ordered_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/ordered"
)

const scaleOutPartitions = 6

// BenchmarkScaleOut adds a second member to a group that gets a record every 5 ms, and reports the
// longest that a record of a moved partition waited. Both clients have their default settings.
func BenchmarkScaleOut(b *testing.B) {
	const trials = 10
	cluster := lab.Start(b, lab.Options{})
	var ours []float64
	for trial := range trials {
		// The pause depends on where in the heartbeat interval the newcomer arrives.
		ours = append(ours, orderedScaleOut(b, cluster, time.Duration(trial)*23*time.Millisecond))
	}
	java := javaScaleOut(b, cluster)
	b.Logf("ordered %.0f, Java %.0f", ours, java)
	report(b, map[string]float64{
		"ordered-median-ms": median(ours), "ordered-worst-ms": slices.Max(ours),
		"java-median-ms": median(java), "x-shorter-at-worst": median(java) / slices.Max(ours),
	})
}

func orderedScaleOut(b *testing.B, cluster *lab.Cluster, delay time.Duration) (millis float64) {
	topic := newGroup()
	cluster.CreateTopic(b, topic, scaleOutPartitions, nil)
	producer := cluster.NewClient(b, kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	origin := time.Now()
	ctx, cancel := context.WithCancel(b.Context())
	var producing sync.WaitGroup
	defer producing.Wait()
	defer cancel()
	producing.Go(func() {
		for n, tick := 0, time.Tick(5*time.Millisecond); ctx.Err() == nil; n++ {
			<-tick
			producer.Produce(context.Background(), &kgo.Record{
				Topic: topic, Partition: int32(n % scaleOutPartitions),
				Key: strconv.AppendInt(nil, int64(n%600), 10), Value: []byte(time.Since(origin).String()),
			}, nil)
		}
	})

	var (
		mu      sync.Mutex
		worst   [scaleOutPartitions]time.Duration
		handled [2][scaleOutPartitions]int // By member.
	)
	join := func(member int) (stop func()) {
		_, stop = start(b, cluster, ordered.Config{Group: topic, Topics: []string{topic}, Handler: func(_ context.Context, r *kgo.Record) error {
			sent, err := time.ParseDuration(string(r.Value))
			mu.Lock()
			worst[r.Partition] = max(worst[r.Partition], time.Since(origin)-sent)
			handled[member][r.Partition]++
			mu.Unlock()
			time.Sleep(slowHandler)
			return err
		}})
		return stop
	}
	// serving waits until a member is well under way on that many partitions.
	serving := func(member, want int) {
		lab.WaitFor(b, "a member to serve its partitions", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(slices.DeleteFunc(slices.Clone(handled[member][:]), func(n int) bool { return n < 20 })) == want
		})
	}
	defer join(0)()
	serving(0, scaleOutPartitions)
	time.Sleep(delay)
	mu.Lock()
	clear(worst[:])
	mu.Unlock()
	defer join(1)()
	serving(1, scaleOutPartitions/2)

	mu.Lock()
	defer mu.Unlock()
	for partition, count := range handled[1] {
		if count > 0 {
			millis = max(millis, worst[partition].Seconds()*1000)
		}
	}
	return millis
}

// javaScaleOut returns the same figure for trials of the Java client with CooperativeStickyAssignor.
func javaScaleOut(b *testing.B, cluster *lab.Cluster) []float64 {
	source, err := os.ReadFile(filepath.Join(lab.Root(), "internal", "lab", "demo", "testdata", "ScaleOut.java"))
	lab.Must(b, err)
	args := []string{lab.WriteFile(b, filepath.Join(b.TempDir(), "consumer.properties"), lab.Properties{
		"bootstrap.servers":             cluster.Addr(),
		"auto.offset.reset":             "earliest",
		"partition.assignment.strategy": "org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
	}.String())}
	for range 3 {
		args = append(args, newGroup())
		cluster.CreateTopic(b, args[len(args)-1], scaleOutPartitions, nil)
	}
	output := lab.MustRun(b, lab.Java{
		ClassPath: lab.CompileJava(b, lab.Newest.ClassPath(b), map[string]string{"ScaleOut.java": string(source)}),
		Main:      "ScaleOut", Args: args, LogLevel: "WARN",
		Flags: []string{"-Dmembers=1", fmt.Sprint("-Dpartitions=", scaleOutPartitions), "-Dslow=0"},
	}.Command(b))

	worst := map[string]float64{}
	for line := range strings.Lines(output) {
		var trial, fate string
		var millis float64
		_, err := fmt.Sscan(line, &trial, &fate, &millis)
		lab.Must(b, err)
		if fate == "moved" {
			worst[trial] = max(worst[trial], millis)
		}
	}
	return slices.Collect(maps.Values(worst))
}
