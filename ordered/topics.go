package ordered

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// What the watch looks for is rare, so it takes this many commit intervals
	// between two looks.
	commitsPerLook = 10
	// Asking for a topic again may cost the group a rebalance, so the wait before
	// it doubles from one commit interval, this many times.
	maxRestartDoublings = 8
	// A commit goes ahead without an answer on its topics after this time.
	topicCheckTimeout = time.Second
)

// ErrTopicRecreated is returned by [Consumer.Run] when one of its topics was
// deleted and created again. franz-go does not follow a topic to its new log;
// a new Consumer does.
var ErrTopicRecreated = errors.New("ordered: the topic was deleted and created again")

// topicWatch is what is known of the topics that the client consumes.
type topicWatch struct {
	cfg Config
	// assigned brings the next look forward.
	assigned chan struct{}

	mu     sync.Mutex
	topics map[string]*watchedTopic
}

type watchedTopic struct {
	id      [16]byte // The first that it had. Zero on brokers before 2.8.
	missing bool     // It did not exist at the last look.
	// unread has the partitions whose commits could not be read at an assignment. The
	// client keeps those and never fetches them, so the topic is asked for again at restartAt.
	unread    map[int32]bool
	restartAt time.Time
	restarts  int
}

func newTopicWatch(cfg Config) *topicWatch {
	return &topicWatch{cfg: cfg, assigned: make(chan struct{}, 1), topics: map[string]*watchedTopic{}}
}

// watchTopics looks for what no poll reports, until ctx is done or a topic turns
// out to be recreated.
func (c *Consumer) watchTopics(ctx context.Context, client *kgo.Client) error {
	regular := time.NewTicker(commitsPerLook * c.cfg.CommitInterval)
	defer regular.Stop()
	for {
		if name := c.lookAtTopics(ctx, client); name != "" {
			// A last commit would put the old log's offsets on the new one.
			c.lost(ctx, client, c.sched.partitionsOf(name))
			return fmt.Errorf("%w: %s", ErrTopicRecreated, name)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-c.topics.assigned:
		case <-c.topics.nextRestart():
		case <-regular.C:
			c.passDeletedRecords(ctx, client)
			if byRegex(client) {
				client.ForceMetadataRefresh() // By itself it looks for new matches every 5 minutes.
			}
		}
	}
}

func byRegex(client *kgo.Client) bool { return client.OptValue(kgo.ConsumeRegex) == true }

// lookAtTopics names the causes for which the client would wait in silence, and
// ends those that it can. It returns a topic that was recreated, if there is one.
func (c *Consumer) lookAtTopics(ctx context.Context, client *kgo.Client) (recreated string) {
	resp, err := requestMetadata(ctx, client, c.topics.namesToLookAt(client.GetConsumeTopics())...)
	if err != nil {
		if ctx.Err() == nil {
			c.cfg.Logger.Warn("cannot reach the cluster; still trying", "error", err)
		}
		return ""
	}
	for _, topic := range resp.Topics {
		switch name := orEmpty(topic.Topic); c.topics.judge(topic) {
		case topicRecreated:
			return name
		case topicMissing:
			c.cfg.Logger.Warn("the topic does not exist; waiting for it", "topic", name)
		case topicAppeared:
			client.ForceMetadataRefresh()
		case topicUnread:
			c.restartTopic(ctx, client, name)
		case topicUnchanged:
		}
	}
	return ""
}

// restartTopic has the client read the commits of a topic's partitions again.
func (c *Consumer) restartTopic(ctx context.Context, client *kgo.Client, name string) {
	c.cfg.Logger.Warn("the commit of an assigned partition could not be read; asking for its topic again", "topic", name)
	// Those that it does fetch go back to their commits too, with no revoke.
	c.revoked(context.WithoutCancel(ctx), client, c.sched.partitionsOf(name))
	client.PurgeTopicsFromConsuming(name)
	client.AddConsumeTopics(name) // Under a regex it is the refresh that adds it.
	client.ForceMetadataRefresh()
}

type topicChange int

const (
	topicUnchanged topicChange = iota
	topicMissing
	topicAppeared
	topicUnread
	topicRecreated
)

// judge holds a broker's answer against what was known of the topic.
func (w *topicWatch) judge(now kmsg.MetadataResponseTopic) topicChange {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.topic(orEmpty(now.Topic))
	wasMissing := t.missing
	if t.missing = now.ErrorCode == kerr.UnknownTopicOrPartition.Code; t.missing {
		return topicMissing
	}
	if t.id == [16]byte{} {
		t.id = now.TopicID
	}
	switch {
	case t.replacedBy(now):
		return topicRecreated
	case !t.restartAt.IsZero() && !time.Now().Before(t.restartAt):
		t.restartAt, t.unread = time.Time{}, nil
		t.restarts++
		return topicUnread
	case wasMissing:
		return topicAppeared
	default:
		return topicUnchanged
	}
}

func (t *watchedTopic) replacedBy(now kmsg.MetadataResponseTopic) bool {
	return t.id != [16]byte{} && now.TopicID != [16]byte{} && now.TopicID != t.id
}

func (w *topicWatch) topic(name string) *watchedTopic {
	if w.topics[name] == nil {
		w.topics[name] = new(watchedTopic)
	}
	return w.topics[name]
}

// namesToLookAt returns the client's topics, and those that it has dropped from a
// regex's matches before a look could report them missing.
func (w *topicWatch) namesToLookAt(consumed []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, t := range w.topics {
		if !t.missing {
			consumed = append(consumed, name)
		}
	}
	slices.Sort(consumed)
	return slices.Compact(consumed)
}

// noteAssignment is told of partitions that the client will fetch, and of those that it will not.
func (w *topicWatch) noteAssignment(fetched map[string][]int32, unread []topicPartition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	news := len(unread) > 0
	for name, partitions := range fetched {
		t := w.topics[name]
		if news = news || t == nil || t.missing; t == nil {
			continue
		}
		for _, partition := range partitions {
			delete(t.unread, partition)
		}
		if len(t.unread) == 0 {
			t.restartAt = time.Time{}
		}
	}
	for _, name := range unread {
		t := w.topic(name.topic)
		if t.unread == nil {
			t.unread = map[int32]bool{}
		}
		t.unread[name.partition], t.restartAt = true, time.Now().Add(w.cfg.CommitInterval<<min(t.restarts, maxRestartDoublings))
	}
	if news {
		select {
		case w.assigned <- struct{}{}:
		default:
		}
	}
}

// noteFetchError looks out for a partition whose commit the client failed to read, and then left
// out when it asked again for the others. The answer that [Consumer.assigned] gets lacks that
// partition, and this one error is all that ever tells of it.
func (c *Consumer) noteFetchError(failed kgo.FetchError) {
	if failed.Topic != "" && failed.Partition >= 0 && !slices.Contains(c.sched.partitionsOf(failed.Topic)[failed.Topic], failed.Partition) {
		c.topics.noteAssignment(nil, []topicPartition{{failed.Topic, failed.Partition}})
	}
}

// nextRestart fires when an unread topic is due to be asked for again. One that a
// look has left overdue, because it is missing or no broker answered, waits for
// the next regular look.
func (w *topicWatch) nextRestart() <-chan time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	var waits []time.Duration
	for _, t := range w.topics {
		if wait := time.Until(t.restartAt); wait > 0 {
			waits = append(waits, wait)
		}
	}
	if len(waits) == 0 {
		return nil
	}
	return time.After(slices.Min(waits))
}

// recreatedAmong returns those of the topics that have a new id in the client's
// recent metadata. Most brokers take a commit by the topic's name alone.
func (w *topicWatch) recreatedAmong(ctx context.Context, client *kgo.Client, names []string) (recreated []string) {
	ctx, cancel := context.WithTimeout(ctx, topicCheckTimeout)
	defer cancel()
	resp, err := client.RequestCachedMetadata(ctx, metadataRequest(names), 0)
	if err != nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, now := range resp.Topics {
		if t := w.topics[orEmpty(now.Topic)]; t != nil && t.replacedBy(now) {
			recreated = append(recreated, *now.Topic)
		}
	}
	return recreated
}

func requestMetadata(ctx context.Context, client *kgo.Client, topics ...string) (*kmsg.MetadataResponse, error) {
	return metadataRequest(topics).RequestWith(ctx, client)
}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // Nil would ask for every topic.
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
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
