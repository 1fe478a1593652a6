package ordered_test

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/process/baseline"
	"github.com/kdoctor/kdoctor/ordered"
)

// orderedEngine has every setting but the concurrency at its default.
var orderedEngine goEngine = func(ctx context.Context, j job, group string, handle handler, seeds kgo.Opt) error {
	consumer, err := ordered.New(ordered.Config{Group: group, Topics: []string{j.topic}, Concurrency: j.concurrency, Handler: handle}, seeds)
	if err != nil {
		return err
	}
	return consumer.Run(ctx)
}

var hashLanes goEngine = func(ctx context.Context, j job, group string, handle handler, seeds kgo.Opt) error {
	return baseline.HashLanes(ctx, baseline.Config{Group: group, Topics: []string{j.topic}, Handler: handle}, j.concurrency, seeds)
}

// bareLoop calls the handler from the poll loop of a franz-go client with default settings.
var bareLoop goEngine = func(ctx context.Context, j job, group string, handle handler, seeds kgo.Opt) error {
	client, err := kgo.NewClient(seeds, kgo.ConsumerGroup(group), kgo.ConsumeTopics(j.topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		for r := range client.PollFetches(ctx).RecordsAll() {
			if err := handle(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

//go:embed testdata/Peer.java
var peerSource string

// peerTuning is the two settings that Parallel Consumer's speed depends on. A buffer of 0
// is its default, which grows as needed.
type peerTuning struct{ messageBufferSize, maxPollRecords int }

// peer is a JVM that runs jobs on Parallel Consumer.
type peer struct {
	process *lab.Process
	jobs    io.Writer
	pipe    *os.File
	results *bufio.Reader
}

func peerClasses(t testing.TB) lab.ClassPath {
	jars := lab.Jars(t, "io.confluent.parallelconsumer:parallel-consumer-core:0.5.3.3", "org.slf4j:slf4j-reload4j:2.0.13")
	return lab.CompileJava(t, jars, map[string]string{"Peer.java": peerSource})
}

func startPeer(t testing.TB, cluster *lab.Cluster) *peer {
	java := lab.Java{
		ClassPath: peerClasses(t), Main: "Peer", Args: []string{cluster.Addr()},
		FullJIT: true, Flags: []string{"-Xms2g", "-XX:+UseParallelGC"}, LogLevel: "WARN",
	}.Command(t)
	jobs, err := java.StdinPipe()
	lab.Must(t, err)
	results, output, err := os.Pipe()
	lab.Must(t, err)
	defer output.Close()
	t.Cleanup(func() { results.Close() })
	java.Stdout = output
	return &peer{lab.StartProcess(t, "parallel-consumer", java), jobs, results, bufio.NewReader(results)}
}

func (p *peer) measure(t testing.TB, j job, tuning peerTuning) (result timing) {
	_, err := fmt.Fprintln(p.jobs, j.topic, j.records, j.concurrency, j.handler.Milliseconds(), tuning.messageBufferSize, tuning.maxPollRecords)
	lab.Must(t, err)
	lab.Must(t, p.pipe.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := fmt.Fscanln(p.results, &result.elapsed, &result.total, &result.busiestKey); err != nil {
		t.Fatalf("Parallel Consumer: %v\n%s", err, p.process.Log(t))
	}
	return result
}
