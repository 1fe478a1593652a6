package ordered

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrHandlersRunning is returned by [Consumer.Run] when handlers ignored the
// cancellation of their context for as long as [kgo.RebalanceTimeout] allows, and
// are still running. Their records were not committed.
var ErrHandlersRunning = errors.New("ordered: handlers are still running after the drain timeout")

// ErrSessionLost is returned by [Consumer.Run] when the group dropped the member
// during its shutdown, before the last commit.
var ErrSessionLost = errors.New("ordered: the session was lost before the last commit, so records will be repeated")

// refusals are the errors that only a change of configuration cures. Run ends
// on them; on any other error the client keeps trying.
var refusals = []error{
	kerr.SaslAuthenticationFailed,
	kerr.UnsupportedSaslMechanism,
	kerr.GroupAuthorizationFailed,
	kerr.TopicAuthorizationFailed,
	kerr.InconsistentGroupProtocol,
	kerr.UnsupportedAssignor,
	kerr.InvalidSessionTimeout,
	kerr.InvalidGroupID,
	kerr.InvalidTopicException,
	kerr.FencedInstanceID,
	kerr.OffsetOutOfRange, // The client reports it only under kgo.NoResetOffset.
}

// Consumer is one member of a consumer group. Its methods are safe for
// concurrent use.
type Consumer struct {
	cfg     Config
	opts    []kgo.Opt
	sched   *scheduler
	commits *committer
	topics  *topicWatch
	started atomic.Bool
	poll    atomic.Pointer[activePoll]
	hooks   sync.Mutex // Keeps a shutdown's OnReleased after a late OnAssigned.

	// clusterID is read from the broker at the first assignment. Only the
	// client's group callbacks, which never overlap, touch it.
	clusterID *string
}

// activePoll is one call of PollFetches and the queueing of what it returned.
type activePoll struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// New checks the configuration and returns a consumer that has not yet
// connected.
//
// The options configure the franz-go client: brokers, TLS, SASL, and also
// [kgo.InstanceID], [kgo.ConsumeStartOffset] or, for the KIP-848 protocol,
// [kgo.ServerSideBalancer]. They override this package's defaults, which are
// cooperative-sticky, read-committed, a 200 ms heartbeat, a rebalance timeout of
// 5 minutes, short fetches and a decompressor that keeps to the memory bound.
// Commit options and the OnPartitions callbacks are refused. The
// consumer replaces [kgo.ConsumerGroup], [kgo.ConsumeTopics],
// [kgo.OnOffsetsFetched] and [kgo.WithContext] with its own.
func New(cfg Config, opts ...kgo.Opt) (*Consumer, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	c := &Consumer{cfg: cfg, sched: newScheduler(cfg)}
	c.topics = newTopicWatch(cfg)
	c.commits = newCommitter(cfg, c.sched, c.topics)
	budget := newFetchBudget(c.sched)
	c.opts = slices.Concat(cfg.clientDefaults(), []kgo.Opt{kgo.WithDecompressor(budget), kgo.WithHooks(budget)}, opts)
	// Without a group, franz-go refuses callbacks and commit options, which would
	// otherwise be replaced without a word.
	if err := kgo.ValidateOpts(append(c.opts, kgo.ConsumerGroup(""))...); err != nil {
		return nil, fmt.Errorf("ordered: client options (commits and rebalance hooks are set in Config): %w", err)
	}
	c.opts = append(c.opts,
		kgo.ConsumerGroup(cfg.Group),
		kgo.ConsumeTopics(cfg.Topics...),
		kgo.DisableAutoCommit(),
		// Without transaction markers the commit would stop short of the log end.
		kgo.KeepControlRecords(),
		kgo.OnOffsetsFetched(c.assigned),
		kgo.OnPartitionsRevoked(c.revoked),
		kgo.OnPartitionsLost(c.lost),
	)
	if err := kgo.ValidateOpts(c.opts...); err != nil {
		return nil, fmt.Errorf("ordered: client options: %w", err)
	}
	return c, nil
}

// Run joins the group and handles records until ctx is cancelled. It then lets
// running handlers finish, commits, leaves the group and returns nil.
//
// Run outlasts unreachable brokers, lost sessions and failed commits, and logs
// them. It returns an error if the cluster refuses the member (its login, ACLs,
// assignor or instance id), if an offset is out of range under
// [kgo.NoResetOffset], if the last commit fails, or with [ErrSessionLost],
// [ErrTopicRecreated] or [ErrHandlersRunning]. A Consumer runs once.
func (c *Consumer) Run(ctx context.Context) error {
	if c.started.Swap(true) {
		return errors.New("ordered: Run was already called")
	}
	// Handlers and the last commit have to outlive ctx.
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	c.sched.base = lifetime
	client, err := kgo.NewClient(append(c.opts, kgo.WithContext(lifetime))...)
	if err != nil {
		return fmt.Errorf("ordered: %w", err)
	}
	c.sched.start(client)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Dispatch stops at once, even while the poll loop is busy queueing.
	defer context.AfterFunc(ctx, func() { c.sched.close() })()

	var background sync.WaitGroup
	background.Go(func() { c.commits.loop(lifetime, client) })
	background.Go(func() { c.sched.watchHandlers(lifetime) })
	var recreated error
	background.Go(func() {
		defer stop()
		recreated = c.watchTopics(ctx, client)
	})

	refusal := c.pollLoop(ctx, client)
	stop()
	// The handoff comes before leaving, while heartbeats keep the member's
	// generation current.
	_ = c.handOff(lifetime, client, c.sched.close()) // shutdownError has it.
	c.leave(lifetime, client)
	end()
	client.Close()
	background.Wait()
	return errors.Join(refusal, recreated, c.sched.shutdownError(), c.sched.wait())
}

// pollLoop queues everything that the client fetches. It returns nil when ctx
// is done, or the cluster's refusal.
func (c *Consumer) pollLoop(ctx context.Context, client *kgo.Client) error {
	for ctx.Err() == nil {
		pollCtx, cancel := context.WithCancel(ctx)
		poll := &activePoll{cancel: cancel, done: make(chan struct{})}
		c.poll.Store(poll)
		fetches := client.PollFetches(pollCtx)
		c.sched.enqueue(fetches)
		client.AllowRebalance() // In case the caller passed kgo.BlockRebalanceOnPoll.
		cancel()
		close(poll.done)

		for _, failed := range fetches.Errors() {
			if errors.Is(failed.Err, context.Canceled) || errors.Is(failed.Err, errNoRoom) || ctx.Err() != nil {
				continue
			}
			if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(failed.Err, refusal) }) {
				return fmt.Errorf("ordered: group %q, topics %q: %w", c.cfg.Group, c.cfg.Topics, failed.Err)
			}
			c.sched.count(func(s *Stats) { s.FetchErrors++ })
			c.cfg.Logger.Warn("fetch failed", "topic", failed.Topic, "partition", failed.Partition, "error", failed.Err)
			c.noteFetchError(failed)
		}
	}
	return nil
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
