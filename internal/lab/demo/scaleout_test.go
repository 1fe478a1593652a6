// Package demo_test holds "kdoctor demo", and what it says of Java, against a real broker.
package demo_test

import (
	_ "embed"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
)

//go:embed testdata/ScaleOut.java
var scaleOutSource string

const (
	// trials is how many groups run each case, since a pause depends on where in the members'
	// heartbeat interval the newcomer arrives.
	trials = 3
	// caseLimit ends a case whose group never settles.
	caseLimit = time.Minute
)

// layout is the group that one member joins.
type layout struct {
	name                string
	members, partitions int
	static              bool
	// slow is how long one member takes over each batch.
	slow time.Duration
}

type protocol struct {
	name   string
	config lab.Properties
}

func classic(name, assignor, heartbeat string) protocol {
	return protocol{name, lab.Properties{
		"partition.assignment.strategy": "org.apache.kafka.clients.consumer." + assignor,
		"heartbeat.interval.ms":         heartbeat,
	}}
}

// BenchmarkJavaScaleOut adds a member to a group of Java consumers that gets a record every 5 ms.
// It reports the longest wait of a record, on the partitions that kept their owner and on those
// that moved, in the best trial and in the worst.
func BenchmarkJavaScaleOut(b *testing.B) {
	var (
		eager       = classic("range", "RangeAssignor", "3000")
		cooperative = classic("cooperative", "CooperativeStickyAssignor", "3000")
		kip848      = protocol{"kip-848", lab.Properties{"group.protocol": "consumer"}}
	)
	cases := []struct {
		layout
		protocols []protocol
	}{
		{layout{name: "one-member", members: 1, partitions: 6}, []protocol{
			eager,
			classic("cooperative-500ms", "CooperativeStickyAssignor", "500"),
			classic("cooperative-1s", "CooperativeStickyAssignor", "1000"),
			cooperative,
			kip848,
		}},
		{layout{name: "static", members: 1, partitions: 6, static: true}, []protocol{eager, cooperative}},
		{layout{name: "12-members", members: 12, partitions: 48}, []protocol{eager, cooperative, kip848}},
		{layout{name: "slow-member", members: 3, partitions: 12, slow: 2 * time.Second}, []protocol{eager, cooperative, kip848}},
	}

	classes := lab.CompileJava(b, lab.Newest.ClassPath(b), map[string]string{"ScaleOut.java": scaleOutSource})
	cluster := lab.Start(b, lab.Options{Properties: lab.Properties{"group.consumer.heartbeat.interval.ms": "5000"}})
	topics := 0
	for _, c := range cases {
		for _, protocol := range c.protocols {
			b.Run(c.name+"/"+protocol.name, func(b *testing.B) {
				config := protocol.config.With(lab.Properties{"bootstrap.servers": cluster.Addr(), "auto.offset.reset": "earliest"})
				args := []string{lab.WriteFile(b, filepath.Join(b.TempDir(), "consumer.properties"), config.String())}
				for range trials {
					topics++
					args = append(args, fmt.Sprint("orders-", topics))
					cluster.CreateTopic(b, args[len(args)-1], c.partitions, nil)
				}
				java := lab.Java{ClassPath: classes, Main: "ScaleOut", Args: args, Flags: c.flags(), LogLevel: "WARN"}.Command(b)
				var output strings.Builder
				java.Stdout = &output
				process := lab.StartProcess(b, "scale-out", java)
				lab.WaitUpTo(b, caseLimit, "the groups to settle", process.Exited)
				if lines := strings.Count(output.String(), "\n"); lines != trials*c.partitions {
					b.Fatalf("%d partitions were measured:\n%s", lines, process.Log(b))
				}
				reportWaits(b, output.String())
			})
		}
	}
}

func (l layout) flags() []string {
	return []string{
		fmt.Sprint("-Dmembers=", l.members), fmt.Sprint("-Dpartitions=", l.partitions),
		fmt.Sprint("-Dstatic=", l.static), fmt.Sprint("-Dslow=", l.slow.Milliseconds()),
	}
}

func reportWaits(b *testing.B, output string) {
	worst := map[string]map[string]float64{} // by fate, then trial
	for line := range strings.Lines(output) {
		var trial, fate string
		var millis float64
		_, err := fmt.Sscan(line, &trial, &fate, &millis)
		lab.Must(b, err)
		if worst[fate] == nil {
			worst[fate] = map[string]float64{}
		}
		worst[fate][trial] = max(worst[fate][trial], millis)
	}
	for fate, byTrial := range worst {
		waits := slices.Sorted(maps.Values(byTrial))
		b.ReportMetric(waits[0], fate+"-best-ms")
		b.ReportMetric(waits[len(waits)-1], fate+"-worst-ms")
	}
	b.ReportMetric(0, "ns/op")
}
