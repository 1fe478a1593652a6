package ordered_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/ordered"
)

// Accounts are handled side by side, and each account's events in order.
func Example() {
	brokers, stop := exampleCluster("alice=opened", "bob=opened", "alice=paid", "bob=closed", "alice=closed")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background()) // In a service: signal.NotifyContext.
	defer cancel()

	var mu sync.Mutex
	events, count := map[string][]string{}, 0
	consumer, err := ordered.New(ordered.Config{
		Group:       "order_group",
		Topics:      []string{"order_topic"},
		Concurrency: 64,
		Handler: func(_ context.Context, r *kgo.Record) error {
			mu.Lock()
			defer mu.Unlock()
			events[string(r.Key)] = append(events[string(r.Key)], string(r.Value))
			if count++; count == 5 {
				cancel()
			}
			return nil
		},
	}, kgo.SeedBrokers(brokers...))
	if err != nil {
		panic(err)
	}
	if err := consumer.Run(ctx); err != nil {
		panic(err)
	}
	fmt.Println(events)
	// Output: map[alice:[opened paid closed] bob:[opened closed]]
}

// A record that can never succeed goes to another topic, and its key moves on.
func Example_deadLetter() {
	brokers, stop := exampleCluster("alice=10", "alice=ten", "alice=20")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		panic(err)
	}
	defer producer.Close()

	consumer, err := ordered.New(ordered.Config{
		Group:  "order_group",
		Topics: []string{"order_topic"},
		Handler: func(_ context.Context, r *kgo.Record) error {
			amount, err := strconv.Atoi(string(r.Value))
			if err != nil {
				return ordered.Permanent(errors.New("not an amount"))
			}
			fmt.Println("paid", amount)
			if amount == 20 {
				cancel()
			}
			return nil
		},
		DeadLetter: func(ctx context.Context, r *kgo.Record, cause error) error {
			fmt.Printf("offset %d: %v\n", r.Offset, cause)
			// ProduceSync: the record must be safe before it counts as finished.
			return producer.ProduceSync(ctx, &kgo.Record{Topic: "order_topic.dead", Key: r.Key, Value: r.Value}).FirstErr()
		},
		Logger: slog.New(slog.DiscardHandler),
	}, kgo.SeedBrokers(brokers...))
	if err != nil {
		panic(err)
	}
	if err := consumer.Run(ctx); err != nil {
		panic(err)
	}
	// Output:
	// paid 10
	// offset 1: not an amount
	// paid 20
}

// The KIP-848 protocol, of Kafka 4.0 and later, is a client option.
func ExampleNew_serverSideBalancer() {
	brokers, stop := exampleCluster("alice=opened")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	consumer, err := ordered.New(ordered.Config{
		Group:  "order_group",
		Topics: []string{"order_topic"},
		Handler: func(_ context.Context, r *kgo.Record) error {
			fmt.Printf("%s %s\n", r.Key, r.Value)
			cancel()
			return nil
		},
	}, kgo.SeedBrokers(brokers...), kgo.ServerSideBalancer())
	if err != nil {
		panic(err)
	}
	if err := consumer.Run(ctx); err != nil {
		panic(err)
	}
	// Output: alice opened
}

// Stats shows why a partition is behind: here one key holds all of its backlog.
func ExampleConsumer_Stats() {
	brokers, stop := exampleCluster("alice=opened", "alice=paid", "alice=closed")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	var consumer *ordered.Consumer
	consumer, err := ordered.New(ordered.Config{
		Group:  "order_group",
		Topics: []string{"order_topic"},
		Handler: func(context.Context, *kgo.Record) error {
			if ctx.Err() == nil {
				for _, p := range consumer.Stats().Partitions { // In a service: at each scrape.
					fmt.Printf("%s-%d: backlog %d, running %d, hottest key %.0f%%\n",
						p.Topic, p.Partition, p.Backlog, p.Running, 100*p.HottestKeyShare)
				}
			}
			cancel()
			return nil
		},
	}, kgo.SeedBrokers(brokers...))
	if err != nil {
		panic(err)
	}
	if err := consumer.Run(ctx); err != nil {
		panic(err)
	}
	// Output: order_topic-0: backlog 3, running 1, hottest key 100%
}

// exampleCluster starts an in-process cluster whose order_topic holds the given
// key=value records.
func exampleCluster(records ...string) (brokers []string, stop func()) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "order_topic", "order_topic.dead"))
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("order_topic"))
	if err != nil {
		panic(err)
	}
	defer producer.Close()
	for _, record := range records {
		key, value, _ := strings.Cut(record, "=")
		if err := producer.ProduceSync(context.Background(), kgo.KeyStringRecord(key, value)).FirstErr(); err != nil {
			panic(err)
		}
	}
	return cluster.ListenAddrs(), cluster.Close
}
