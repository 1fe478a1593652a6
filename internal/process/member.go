package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/ordered"
)

// refusals are the answers to a join that no retry will change.
var refusals = []error{
	kerr.GroupAuthorizationFailed, kerr.TopicAuthorizationFailed,
	kerr.InvalidSessionTimeout, kerr.GroupMaxSizeReached, kerr.InconsistentGroupProtocol,
}

// member is what every kind of consumer is given to run with.
type member struct {
	group *group
	id    string
	// work is the application's part of handling a record, and load its part
	// of taking on partitions. Either may be nil.
	work, load func()
}

// consumer runs a member until ctx ends.
type consumer func(ctx context.Context, m member) error

// join starts a member in a crew.
func (c *crew) join(m member, run consumer) {
	c.start(m.id, func(ctx context.Context) error { return run(ctx, m) })
}

func (m member) options(more ...kgo.Opt) []kgo.Opt {
	return m.group.stage.clientOptions(append(more, kgo.ClientID(m.id), kgo.WithHooks(m))...)
}

// groupOptions are for a member that uses franz-go directly.
func (m member) groupOptions(more ...kgo.Opt) []kgo.Opt {
	released := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) { m.released(partitions) }
	return m.options(append(more,
		kgo.ConsumerGroup(m.group.name),
		kgo.ConsumeTopics(m.group.topic),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) { m.assigned(partitions) }),
		kgo.OnPartitionsRevoked(released),
		kgo.OnPartitionsLost(released),
	)...)
}

// handle has the signature that ordered and the baselines take. It cannot fail.
func (m member) handle(_ context.Context, r *kgo.Record) error {
	began := time.Now()
	if m.work != nil {
		m.work()
	}
	m.group.ledger.finish(r, began)
	return nil
}

func (m member) assigned(partitions map[string][]int32) {
	if len(partitions[m.group.topic]) > 0 && m.load != nil {
		m.load()
	}
	m.group.change(partitions, func(string) string { return m.id })
}

func (m member) released(partitions map[string][]int32) {
	m.group.change(partitions, func(owner string) string {
		if owner == m.id {
			return ""
		}
		return owner // an evicted member is the last to learn of its successor
	})
}

// OnBrokerRead is franz-go's hook for each reply.
func (m member) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.SyncGroup.Int16() && err == nil {
		m.group.mu.Lock()
		defer m.group.mu.Unlock()
		m.group.syncs[m.id] = append(m.group.syncs[m.id], time.Now())
	}
}

// OnGroupManageError is franz-go's hook for the end of a session.
func (m member) OnGroupManageError(err error) {
	if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		m.group.stage.fail(fmt.Errorf("cannot join group %s: %w", m.group.name, err))
	}
}

// onOrdered is the consumer that runs package ordered, with the given settings.
func onOrdered(config ordered.Config) consumer {
	return func(ctx context.Context, m member) error {
		config := config
		config.Group, config.Topics = m.group.name, []string{m.group.topic}
		config.Handler, config.OnAssigned, config.OnReleased = m.handle, m.assigned, m.released
		config.Logger = slog.New(slog.DiscardHandler)
		c, err := ordered.New(config, m.options(kgo.HeartbeatInterval(heartbeat))...)
		if err != nil {
			return err
		}
		return c.Run(ctx)
	}
}
