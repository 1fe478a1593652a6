package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/ordered"
)

func runOrdered(ctx context.Context, m *member) error {
	// Absent settings read as 0, which is the package's default.
	concurrency, _ := strconv.Atoi(m.properties["ordered.concurrency"])
	limit, _ := strconv.Atoi(m.properties["ordered.max.partition.records"])
	consumer, err := ordered.New(ordered.Config{
		Group: m.group(), Topics: m.topics, Concurrency: concurrency, MaxPartitionRecords: limit,
		OnAssigned: func(partitions map[string][]int32) { m.reportPartitions("assigned", partitions) },
		OnReleased: func(partitions map[string][]int32) { m.reportPartitions("revoked", partitions) },
		Handler: func(_ context.Context, r *kgo.Record) error {
			if !m.handle(r.Topic, r.Partition, r.Offset, r.Timestamp) {
				return errors.New("the record failed")
			}
			return nil
		},
	}, franzGoOptions(m)...)
	if err != nil {
		return err
	}
	m.report("started", "")
	return consumer.Run(ctx)
}
