package ordered

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What the watch looks for is rare, so it takes this many commit intervals
// between two looks.
const commitsPerLook = 10

// The timestamps that ask ListOffsets for the two ends of a log.
const (
	logEnd   = -1
	logStart = -2
)

// ErrTopicRecreated is returned by [Consumer.Run] when one of its topics was
// deleted and created again. franz-go does not follow a topic to its new log;
// a new Consumer does.
var ErrTopicRecreated = errors.New("ordered: the topic was deleted and created again")

// watchTopics looks for what no poll reports, until ctx is done or a topic turns
// out to be recreated.
func (c *Consumer) watchTopics(ctx context.Context, client *kgo.Client) error {
	ids := map[string][16]byte{}
	for {
		if err := c.checkTopics(ctx, client, ids); err != nil {
			return err
		}
		c.passDeletedRecords(ctx, client)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(commitsPerLook * c.cfg.CommitInterval):
		}
	}
}

// checkTopics names the causes for which the client would wait in silence, and
// holds each topic against the id that it had at first.
func (c *Consumer) checkTopics(ctx context.Context, client *kgo.Client, ids map[string][16]byte) error {
	topics := c.cfg.Topics
	if client.OptValue(kgo.ConsumeRegex) == true {
		topics = nil
	}
	resp, err := requestMetadata(ctx, client, topics...)
	if err != nil {
		if ctx.Err() == nil {
			c.cfg.Logger.Warn("cannot reach the cluster; still trying", "error", err)
		}
		return nil
	}
	for _, topic := range resp.Topics {
		name := orEmpty(topic.Topic)
		switch first, known := ids[name]; {
		case topic.ErrorCode == kerr.UnknownTopicOrPartition.Code:
			c.cfg.Logger.Warn("the topic does not exist; waiting for it", "topic", name)
		case topic.TopicID == [16]byte{}: // Another error, or a broker before 2.8.
		case !known:
			ids[name] = topic.TopicID
		case topic.TopicID != first:
			// A last commit would put the old log's offsets on the new one.
			c.lost(ctx, client, c.sched.partitionsOf(name))
			return fmt.Errorf("%w: %s", ErrTopicRecreated, name)
		}
	}
	return nil
}

func requestMetadata(ctx context.Context, client *kgo.Client, topics ...string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // Nil would ask for every topic.
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req.RequestWith(ctx, client)
}

// passDeletedRecords moves on the partitions whose unread records have all been
// deleted. Only a record would tell where the client went, and none may come.
func (c *Consumer) passDeletedRecords(ctx context.Context, client *kgo.Client) {
	behind := c.sched.resting()
	starts := listOffsets(ctx, client, behind, logStart)
	maps.DeleteFunc(behind, func(name topicPartition, committed int64) bool { return starts[name] <= committed })
	for name, end := range listOffsets(ctx, client, behind, logEnd) {
		if end == starts[name] && c.sched.skipTo(name, end) {
			c.cfg.Logger.Warn("records were deleted before they were fetched",
				"topic", name.topic, "partition", name.partition, "from", behind[name], "to", end)
		}
	}
}

// listOffsets returns one end of the logs of those partitions that answer.
func listOffsets(ctx context.Context, client *kgo.Client, partitions map[topicPartition]int64, which int64) map[topicPartition]int64 {
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for name := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = name.partition, which
		byTopic[name.topic] = append(byTopic[name.topic], p)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	for topic, asked := range byTopic {
		req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: asked})
	}
	if len(req.Topics) == 0 {
		return nil
	}
	offsets := map[topicPartition]int64{}
	for _, shard := range client.RequestSharded(ctx, req) {
		if shard.Err != nil {
			continue // The next look asks again.
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 {
					offsets[topicPartition{topic.Topic, p.Partition}] = p.Offset
				}
			}
		}
	}
	return offsets
}

// partitionsOf names the owned partitions of a topic.
func (s *scheduler) partitionsOf(topic string) map[string][]int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := map[string][]int32{}
	for name := range s.partitions {
		if name.topic == topic {
			names[topic] = append(names[topic], name.partition)
		}
	}
	return names
}

// resting returns the committed offsets of the partitions that have nothing to
// handle or to commit.
func (s *scheduler) resting() map[topicPartition]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	offsets := map[topicPartition]int64{}
	for name, p := range s.partitions {
		if p.records == 0 && p.committed >= max(p.next.Offset, 0) {
			offsets[name] = p.committed
		}
	}
	return offsets
}

// skipTo moves a partition on to the start of its empty log, and reports false
// if records have come in the meantime.
func (s *scheduler) skipTo(name topicPartition, start int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[name]
	if p == nil || p.records > 0 || max(p.next.Offset, p.committed) >= start {
		return false
	}
	p.next, p.metadata, p.inherited = kgo.EpochOffset{Epoch: -1, Offset: start}, "", nil
	return true
}
