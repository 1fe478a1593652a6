package brokers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/snapshot"
)

// The times that stand for the two ends of a log.
const (
	Latest   snapshot.Time = -1
	Earliest snapshot.Time = -2
)

// Isolation says whether a log ends at its high watermark or at its last stable offset.
type Isolation int8

// Kafka's isolation levels.
const (
	Uncommitted Isolation = iota
	Committed
)

var errLeftOut = errors.New("its leader left the partition out of its answer")

// A Log is a partition and its leader.
type Log struct {
	Topic     string
	Partition int32
	Leader    int32
}

func (l Log) leaderless() error {
	return fmt.Errorf("partition %d of %s has no leader", l.Partition, l.Topic)
}

// A Lookup asks for the first offset of a log at or after a time, and holds the answer.
type Lookup struct {
	Log
	Time snapshot.Time

	// Offset is -1 if no record is that new.
	Offset int64
	Stamp  snapshot.Time
	// Epoch is the leader epoch of the record, or -1 where the broker does not tell.
	Epoch    int32
	Answered snapshot.Time
	Err      error
}

// LookUp answers lookups in place. Those of one log must be adjacent. A request
// can name a log only once, so each leader gets as many as its busiest log has
// lookups, all at once.
func (p *Pool) LookUp(ctx context.Context, isolation Isolation, lookups []Lookup) {
	type batch struct {
		leader int32
		repeat int
	}
	batches := map[batch][]*Lookup{}
	repeat := 0
	for i := range lookups {
		lookup := &lookups[i]
		if repeat++; i == 0 || lookups[i-1].Log != lookup.Log {
			repeat = 0
		}
		if lookup.Leader == None {
			lookup.Err = lookup.leaderless()
			continue
		}
		key := batch{lookup.Leader, repeat}
		batches[key] = append(batches[key], lookup)
	}
	var requests sync.WaitGroup
	for key, lookups := range batches {
		requests.Go(func() { p.listOffsets(ctx, key.leader, isolation, lookups) })
	}
	requests.Wait()
}

// Ends looks up where each log starts, and its high watermark.
func (p *Pool) Ends(ctx context.Context, logs []Log) (starts, ends []Lookup) {
	starts, ends = make([]Lookup, len(logs)), make([]Lookup, len(logs))
	for i, log := range logs {
		starts[i], ends[i] = Lookup{Log: log, Time: Earliest}, Lookup{Log: log, Time: Latest}
	}
	var both sync.WaitGroup
	both.Go(func() { p.LookUp(ctx, Uncommitted, starts) })
	p.LookUp(ctx, Uncommitted, ends)
	both.Wait()
	return starts, ends
}

func (p *Pool) listOffsets(ctx context.Context, leader int32, isolation Isolation, lookups []*Lookup) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = int8(isolation)
	asked := make(map[Log]*Lookup, len(lookups))
	for i, lookup := range lookups {
		if i == 0 || lookups[i-1].Topic != lookup.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: lookup.Topic})
		}
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = lookup.Partition, int64(lookup.Time)
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
		asked[lookup.Log] = lookup
		lookup.Err = errLeftOut
	}

	response, err := Ask[*kmsg.ListOffsetsResponse](ctx, p, leader, request)
	if err != nil {
		for _, lookup := range lookups {
			lookup.Err = err
		}
		return
	}
	now := p.Now()
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			lookup := asked[Log{topic.Topic, answer.Partition, leader}]
			if lookup == nil {
				continue
			}
			lookup.Offset, lookup.Stamp, lookup.Answered = answer.Offset, snapshot.Stamp(answer.Timestamp), now
			lookup.Epoch, lookup.Err = answer.LeaderEpoch, Refusal(leader, answer.ErrorCode)
			if lookup.Err == nil && lookup.Time < 0 && answer.Offset < 0 {
				lookup.Err = errLeftOut
			}
		}
	}
}
