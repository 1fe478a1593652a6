package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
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

// group is a consumer group on a feed, as its members tell of it.
type group struct {
	*feed
	name string

	mu      sync.Mutex
	owners  []string  // by partition; empty for none
	changed time.Time // when an owner last did
	// syncs has, for each member, when it got each of its generations.
	syncs map[string][]time.Time
}

func (f *feed) newGroup(name string) (*group, error) {
	name, err := f.stage.newGroup(name)
	return &group{feed: f, name: name, owners: make([]string, f.partitions), syncs: map[string][]time.Time{}}, err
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

func (g *group) change(partitions map[string][]int32, next func(owner string) string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range partitions[g.topic] {
		if int(p) < len(g.owners) { // a held topic can be given more
			g.owners[p], g.changed = next(g.owners[p]), time.Now()
		}
	}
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

// rebalances counts a span's generations, as the member that saw most did.
func (g *group) rebalances(s span) (most int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, times := range g.syncs {
		most = max(most, s.count(times))
	}
	return most
}

// assignment returns each partition's owner, and since when none has changed.
func (g *group) assignment() ([]string, time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.owners), g.changed
}

// balanced reports whether that many members own all partitions in equal parts.
func (g *group) balanced(members int) bool {
	owners, _ := g.assignment()
	held := map[string]int{}
	for _, owner := range owners {
		held[owner]++
	}
	for owner, n := range held {
		if owner == "" || n != len(owners)/members {
			return false
		}
	}
	return true
}

// flowing reports whether every partition has delivered a record that was sent
// after the last change of owner, and so has no backlog from before it.
func (g *group) flowing() bool {
	_, changed := g.assignment()
	fresh := map[int32]bool{}
	for _, c := range g.ledger.callsIn(since(changed)) {
		if c.sent.After(changed) {
			fresh[c.partition] = true
		}
	}
	return len(fresh) == int(g.partitions)
}

// awaitSettled waits until that many members share a flowing feed.
func (g *group) awaitSettled(members int) error {
	return g.stage.await("the members of "+g.name+" to settle", func() bool { return g.balanced(members) && g.flowing() })
}

// awaitDrain is await with its patience renewed each time the backlog falls.
func (g *group) awaitDrain(what string, condition func() bool) error {
	for done := false; !done; {
		lowest := g.ledger.backlog()
		err := g.stage.await(what, func() bool {
			done = condition()
			return done || g.ledger.backlog() < lowest
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitEnd waits until a feed that has stopped is handled, or else committed
// to its end. What the ledger lacks then is lost.
func (g *group) awaitEnd() error {
	s := g.stage
	return g.awaitDrain(g.name+" to reach the end of its topic", func() bool {
		if g.ledger.backlog() == 0 {
			return true
		}
		commits, commitsErr := s.admin.FetchOffsets(s.ctx, g.name)
		ends, endsErr := s.admin.ListEndOffsets(s.ctx, g.topic)
		for p, end := range ends[g.topic] {
			if commit, _ := commits.Lookup(g.topic, p); end.Err != nil || commit.At < end.Offset {
				return false
			}
		}
		return commitsErr == nil && endsErr == nil
	})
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
