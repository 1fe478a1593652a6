package baseline_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/process/baseline"
)

const records, partitions = 2000, 4

var engines = map[string]func(context.Context, baseline.Config, kgo.Opt) error{
	"one worker": func(ctx context.Context, cfg baseline.Config, seeds kgo.Opt) error {
		return baseline.HashLanes(ctx, cfg, 1, seeds)
	},
	"per partition": func(ctx context.Context, cfg baseline.Config, seeds kgo.Opt) error {
		return baseline.PerPartition(ctx, cfg, partitions, seeds)
	},
	"hash lanes": func(ctx context.Context, cfg baseline.Config, seeds kgo.Opt) error {
		return baseline.HashLanes(ctx, cfg, 16, seeds)
	},
}

func filledCluster(t *testing.T) (*kfake.Cluster, kgo.Opt) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "events"))
	t.Cleanup(cluster.Close)
	seeds := kgo.SeedBrokers(cluster.ListenAddrs()...)
	producer, err := kgo.NewClient(seeds, kgo.DefaultProduceTopic("events"))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	var all []*kgo.Record
	for i := range records {
		all = append(all, kgo.KeyStringRecord(strconv.Itoa(i%50), ""))
	}
	if err := producer.ProduceSync(t.Context(), all...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	return cluster, seeds
}

func committed(cluster *kfake.Cluster, group string) (sum int64) {
	for _, commit := range cluster.GroupInfo(group).Commits["events"] {
		sum += commit.Offset
	}
	return sum
}

func TestEachKeepsKeyOrderAndCommits(t *testing.T) {
	cluster, seeds := filledCluster(t)
	for name, run := range engines {
		ctx, cancel := context.WithCancel(t.Context())
		var mu sync.Mutex
		next, count := map[string]int64{}, 0
		err := run(ctx, baseline.Config{Group: name, Topics: []string{"events"}, Handler: func(_ context.Context, r *kgo.Record) error {
			mu.Lock()
			defer mu.Unlock()
			if r.Offset < next[string(r.Key)] {
				t.Errorf("%s: key %s went back to offset %d", name, r.Key, r.Offset)
			}
			next[string(r.Key)] = r.Offset + 1
			if count++; count == records {
				cancel()
			}
			return nil
		}}, seeds)
		cancel()
		if got := committed(cluster, name); err != nil || got != records {
			t.Errorf("%s: error %v and %d records committed, want %d", name, err, got, records)
		}
	}
}

func TestAFailureEndsTheRunWithoutACommit(t *testing.T) {
	cluster, seeds := filledCluster(t)
	failure := errors.New("the database is down")
	for name, run := range engines {
		err := run(t.Context(), baseline.Config{Group: name, Topics: []string{"events"}, Handler: func(context.Context, *kgo.Record) error {
			return failure
		}}, seeds)
		if got := committed(cluster, name); !errors.Is(err, failure) || got != 0 {
			t.Errorf("%s: error %v and %d records committed", name, err, got)
		}
	}
}
