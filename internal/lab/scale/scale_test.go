// Package scale holds the built binary against its peers on a large cluster.
//
//	go test -C internal/lab ./scale -bench . -benchtime 1x -v
package scale

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/proxy"
)

const (
	fleet      = 1000
	savedFleet = 5000
	largeFleet = 10_000
	distance   = 20 * time.Millisecond
	// A segment of the offsets topic rolls, and may be compacted, at 100 MiB.
	fullSegment = 99 << 20
	// eachPartition stands once for each partition in a JSON report.
	eachPartition = `"leftover":`
)

// A contender is a command, and a text that its output must hold so many times,
// which shows that it did the whole job.
type contender struct {
	name  string
	cmd   *exec.Cmd
	proof string
	times int
}

// A weight is what a run took. Of several runs it is the medians.
type weight struct {
	wall, cpu time.Duration
	megabytes float64
}

func weigh(b *testing.B, c contender) weight {
	output := filepath.Join(b.TempDir(), "output")
	defer os.Remove(output)
	cmd := exec.Command(lab.Build(b, "internal/lab/scale/weigh"), append([]string{output, c.cmd.Path}, c.cmd.Args[1:]...)...)
	cmd.Env = c.cmd.Env
	result := lab.Run(b, cmd)
	var w weight
	var exit, kibibytes int
	_, err := fmt.Sscan(result.Stdout, &exit, &w.wall, &w.cpu, &kibibytes)
	lab.Must(b, err)
	w.megabytes = float64(kibibytes) * 1024 / 1e6

	text, err := os.ReadFile(output)
	lab.Must(b, err)
	if times := bytes.Count(text, []byte(c.proof)); times != c.times {
		b.Fatalf("%s exited with %d and printed %q %d times, want %d:\n%.2000s\n%s", c.name, exit, c.proof, times, c.times, text, result.Stderr)
	}
	return w
}

// race runs the contenders in turn, so that each meets the same machine.
func race(b *testing.B, rounds int, contenders ...contender) []weight {
	runs := make([][]weight, len(contenders))
	for range rounds {
		for i, c := range contenders {
			runs[i] = append(runs[i], weigh(b, c))
		}
	}
	medians := make([]weight, len(contenders))
	for i, c := range contenders {
		medians[i] = weight{
			median(runs[i], func(w weight) time.Duration { return w.wall }),
			median(runs[i], func(w weight) time.Duration { return w.cpu }),
			median(runs[i], func(w weight) float64 { return w.megabytes }),
		}
		b.Logf("%-28s %8.3f s  %8.3f s of CPU  %5.0f MB", c.name, medians[i].wall.Seconds(), medians[i].cpu.Seconds(), medians[i].megabytes)
	}
	return medians
}

func median[T time.Duration | float64](runs []weight, of func(weight) T) T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func atMost(b *testing.B, unit string, got, target float64) {
	b.ReportMetric(got, unit)
	b.ReportMetric(0, "ns/op")
	if got > target {
		b.Errorf("missed the target: %s is %.3g, want at most %.3g", unit, got, target)
	}
}

func timeRatio(ours, theirs weight) float64 { return ours.wall.Seconds() / theirs.wall.Seconds() }

func check(b *testing.B, name, brokers string, groups int, args ...string) contender {
	args = append([]string{"check", "-b", brokers, "--window", "0", "-o", "json"}, args...)
	return contender{name, exec.Command(lab.Binary(b), args...), eachPartition, groups * partitions}
}

func checkAll(b *testing.B, brokers string, groups int) contender {
	return check(b, fmt.Sprintf("kdoctor, %d groups", groups), brokers, groups, "--all", "--skip-source", "history")
}

func peer(b *testing.B, name string, want int64, args ...string) contender {
	return contender{name, exec.Command(lab.Build(b, "internal/lab/scale/peer"), args...), fmt.Sprintln(want), 1}
}

// logRequests shows what one run asks of the cluster.
func logRequests(b *testing.B, through *proxy.Proxy, c contender) {
	through.Take(b)
	weigh(b, c)
	requests, answered := through.Take(b)
	counts := map[string]int{}
	for _, request := range requests {
		counts[kmsg.NameForKey(request.Key())]++
	}
	b.Logf("%s: %d requests, %.2f MB of answers: %v", c.name, len(requests), float64(answered)/1e6, counts)
}

func BenchmarkScale(b *testing.B) {
	through := proxy.New(b)
	cluster := lab.Start(b, lab.Options{FullJIT: true, Listeners: []lab.Listener{through.Listener()}})
	createTopics(b, cluster)
	createGroups(b, cluster, 0, fleet)
	direct := cluster.Addr()
	for range 15 { // lets the broker's compiler see both contenders' requests
		weigh(b, checkAll(b, direct, fleet))
		weigh(b, peer(b, "kadm.Lag", fleet, "lag", direct))
	}
	describe := func(groups int, args ...string) contender {
		args = append([]string{"--bootstrap-server", direct, "--describe"}, args...)
		return contender{"kafka-consumer-groups", cluster.Version.ConsumerGroups(b, args...), " topic-", groups * partitions}
	}

	b.Run("OneGroup", func(b *testing.B) {
		group := []string{"--group", groupName(0)}
		w := race(b, 3, check(b, "kdoctor", direct, 1, append(group, "--skip-source", "history")...), describe(1, group...),
			check(b, "kdoctor with history", direct, 1, group...))
		atMost(b, "time/peer", timeRatio(w[0], w[1]), 1.0/20)
		atMost(b, "memory/peer", w[0].megabytes/w[1].megabytes, 1.0/5)
		logRequests(b, through, check(b, "kdoctor with history", through.Addr(), 1, group...))
	})
	b.Run("AllGroups", func(b *testing.B) {
		ours := race(b, 5, checkAll(b, direct, fleet), check(b, "kdoctor with history", direct, fleet, "--all"))
		theirs := race(b, 1, describe(fleet, "--all-groups"))
		atMost(b, "time/peer", timeRatio(ours[0], theirs[0]), 1.0/10)
		logRequests(b, through, checkAll(b, through.Addr(), fleet))
		logRequests(b, through, check(b, "kdoctor with history", through.Addr(), fleet, "--all"))
	})
	b.Run("Distant", func(b *testing.B) {
		through.Delay(distance)
		defer through.Delay(0)
		w := race(b, 7, checkAll(b, through.Addr(), fleet), peer(b, "kadm.Lag", fleet, "lag", through.Addr()),
			check(b, "kdoctor with history", through.Addr(), fleet, "--all"))
		atMost(b, "time/peer", timeRatio(w[0], w[1]), 0.7)
		atMost(b, "history/peer", timeRatio(w[2], w[1]), 1)
		atMost(b, "MB", w[0].megabytes, 200)
	})
	b.Run("OneDistantGroup", func(b *testing.B) {
		through.Delay(distance)
		defer through.Delay(0)
		behind, level := groupName(0), groupName(1)
		w := race(b, 9, check(b, "kdoctor, no lag", through.Addr(), 1, "--group", level), peer(b, "kadm.Lag", 1, "lag", through.Addr(), level),
			check(b, "kdoctor, half an hour behind", through.Addr(), 1, "--group", behind))
		atMost(b, "time/peer", timeRatio(w[0], w[1]), 1)
		atMost(b, "behind/peer", timeRatio(w[2], w[1]), 1)
	})
	b.Run("TenTimesTheGroups", func(b *testing.B) {
		saved := filepath.Join(b.TempDir(), "snapshot.json")
		small := race(b, 5, checkAll(b, direct, fleet))[0]
		createGroups(b, cluster, fleet, savedFleet)
		weigh(b, check(b, "kdoctor", direct, savedFleet, "--all", "--save", saved))
		createGroups(b, cluster, savedFleet, largeFleet)
		large := race(b, 3, checkAll(b, direct, largeFleet))[0]
		atMost(b, "time/small", timeRatio(large, small), 11)
		atMost(b, "memory/small", large.megabytes/small.megabytes, 11)

		replay := exec.Command(lab.Binary(b), "check", "--from", saved, "-o", "json")
		w := race(b, 5, contender{fmt.Sprintf("kdoctor --from, %d groups", savedFleet), replay, eachPartition, savedFleet * partitions})
		atMost(b, "s/replay", w[0].wall.Seconds(), 0.61)
		atMost(b, "MB/replay", w[0].megabytes, 352)
	})
}

// BenchmarkHistory reads a segment in which every record is the examined group's,
// so that none can be passed over.
func BenchmarkHistory(b *testing.B) {
	const group = "busy"
	cluster := lab.Start(b, lab.Options{FullJIT: true, Properties: lab.Properties{"offsets.topic.num.partitions": "1"}})
	cluster.CreateTopic(b, topicName(0), partitions, nil)
	for size, commits := int64(0), 0; size < fullSegment; size = offsetsTopicSize(b, cluster) {
		const largestCommit = 100 * partitions
		more := int(fullSegment-size)/largestCommit + 1
		inParallel(b, cluster, commits, commits+more, func(clients []*kgo.Client, _ int) error {
			return commit(b.Context(), clients[0], group, 0, topicName(0))
		})
		commits += more
	}
	records := cluster.EndOffsets(b, history.Topic)[history.Topic][0].At
	b.Logf("%d records, %.1f MiB", records, float64(offsetsTopicSize(b, cluster))/(1<<20))

	saved := filepath.Join(b.TempDir(), "snapshot.json")
	weigh(b, check(b, "kdoctor", cluster.Addr(), 1, "--group", group, "--save", saved))
	s, err := collect.Load(saved)
	lab.Must(b, err)
	if h := s.Groups[0].History; !h.Complete || len(h.Commits) != partitions {
		b.Fatalf("kdoctor did not read the whole segment: %+v, from %s", h.Access, h.From.UTC())
	}

	w := race(b, 7, check(b, "kdoctor", cluster.Addr(), 1, "--group", group), peer(b, "a bare read", records, "read", cluster.Addr(), "0"))
	atMost(b, "time/peer", timeRatio(w[0], w[1]), 1.3)
	atMost(b, "MB", w[0].megabytes, 150)
}

func offsetsTopicSize(b *testing.B, cluster *lab.Cluster) int64 {
	var partition kadm.TopicsSet
	partition.Add(history.Topic, 0)
	dirs, err := cluster.Admin.DescribeBrokerLogDirs(b.Context(), cluster.Brokers[0].ID, partition)
	lab.Must(b, err)
	return dirs.Size()
}
