// Package collect samples a cluster into a [snapshot.Snapshot].
//
// A sample reads, in this order, the groups' descriptions and commits, the ends
// of their topics' logs, and then what depends on those: the age of unread
// records, and for a group that is behind whatever may be the cause. History is
// read beside these. Each step sends its requests to all brokers at once, and on
// Kafka 3.0 and later their number grows with the brokers, not with the groups
// or partitions.
//
// What cannot be read is recorded on the group or partition that it concerns,
// with the ACL or the broker that is to blame, and the rest goes on. The
// collector only reads: it never joins a group, commits, produces or creates a
// topic.
package collect

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/collect/internal/members"
	"github.com/kdoctor/kdoctor/snapshot"
)

// What the zero values of Options stand for.
const (
	DefaultSince         = time.Hour
	DefaultHistoryBudget = 256 << 20
	DefaultTimeout       = 10 * time.Second
)

// A sample ends after this many timeouts: enough to wait out a mute coordinator
// and a mute leader, and still read the rest.
const timeoutsPerSample = 3

// Options say what a Collector reads.
type Options struct {
	Selection
	// ExtraTopics are sampled though no group may read them yet.
	ExtraTopics []string

	// Since is how far back history is read, and HistoryBudget how many bytes of
	// it: in all, or with Retain in each sample.
	Since         time.Duration
	HistoryBudget int64
	// Timeout is how long a broker is given to answer.
	Timeout time.Duration

	SkipHistory, SkipBrokerConfig bool
	// SampleKeys fetches some unread records of the most lagging partitions to
	// count their keys, which are hashed unless ShowKeys is set.
	SampleKeys, ShowKeys bool
	// CountRemaining fetches the batches after a commit that stands still, to count
	// from their headers the records that are really left. No record is decoded.
	CountRemaining bool

	// Retain is for a collector that runs for ever: samples older than this are
	// dropped, the selection is made anew each time, and groups that are gone
	// are forgotten.
	Retain time.Duration
	// Explain, if set, words a connection failure.
	Explain func(error) string
	// Connection goes into the snapshot as it is.
	Connection snapshot.Connection
}

// A Collector builds up a snapshot, a sample at a time. It is not safe for
// concurrent use.
type Collector struct {
	options Options
	pool    *brokers.Pool
	history *history.Reader

	snapshot snapshot.Snapshot
	started  bool
	// offered has the group types that the brokers can describe.
	offered map[snapshot.GroupType]bool
	// versions has the newest version of each request that the brokers know.
	versions map[kmsg.Key]int16
	// inUse says that the cluster has had a group. Asking one that has not for
	// a coordinator, or an old one for the offsets topic, would create that topic.
	inUse bool
	// layouts has the latest metadata of the sampled topics, and ids the id of
	// each one that has been seen to exist.
	layouts map[string]brokers.Layout
	ids     map[string][16]byte
	// skews has, by topic, how far the timestamps are ahead of our clock, once they were found to be off it.
	skews map[string]time.Duration
	// vigils says, by topic, when to ask whether it has fallen silent.
	vigils map[string]*vigil
	// anyTopic says whether this login may describe every topic, once that matters.
	anyTopic snapshot.Access
	// anyGroup says whether brokers list every group to this login, once that matters.
	anyGroup snapshot.Access
	// settingsRead is when all settings were last asked for.
	settingsRead time.Time
	// topologies has the latest of each streams group.
	topologies map[string]members.Topology
	// quotas and transactions are the latest answers about the whole cluster.
	quotas       quotaList
	transactions transactionList
}

// New returns a collector that has sent nothing yet.
func New(client *kgo.Client, options Options) *Collector {
	options.Since = cmp.Or(options.Since, DefaultSince)
	options.HistoryBudget = cmp.Or(options.HistoryBudget, DefaultHistoryBudget)
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	pool := brokers.NewPool(client, options.Timeout, options.Explain)
	return &Collector{
		options:    options,
		pool:       pool,
		history:    history.NewReader(pool, history.Options{Since: options.Since, Budget: options.HistoryBudget, Sliding: options.Retain > 0}),
		snapshot:   snapshot.Snapshot{Version: snapshot.Version, Since: options.Since, Cluster: snapshot.Cluster{Connection: options.Connection}},
		ids:        map[string][16]byte{},
		skews:      map[string]time.Duration{},
		vigils:     map[string]*vigil{},
		topologies: map[string]members.Topology{},
	}
}

// Close ends the collector's background work. The client stays open.
func (c *Collector) Close() { c.pool.Close() }

// Snapshot returns the evidence so far. It is valid until the next Sample.
func (c *Collector) Snapshot() *snapshot.Snapshot { return &c.snapshot }

// Sample takes a sample. The first selects the groups and reads everything;
// later ones read what changes.
//
// It fails only when nothing can be judged: no broker answers or, at first, a
// named group does not exist, every group is forbidden or none is selected.
// After a failure it may be called again.
func (c *Collector) Sample(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, timeoutsPerSample*c.options.Timeout)
	defer cancel()
	var err error
	if c.started {
		err = c.resample(bounded)
	} else {
		err = c.start(bounded)
	}
	if c.started {
		c.snapshot.Taken = c.pool.Now()
		for _, g := range c.groups() {
			g.Taken = c.snapshot.Taken
		}
		c.expire()
	}
	return cmp.Or(ctx.Err(), err)
}

func (c *Collector) start(ctx context.Context) error {
	c.snapshot.Started, c.snapshot.Groups = c.pool.Now(), nil
	if err := c.pool.Discover(ctx); err != nil {
		return unreachable(err)
	}

	var listing listing
	var offerErr error
	var survey sync.WaitGroup
	survey.Go(func() { offerErr = c.readOffer(ctx) })
	survey.Go(func() { listing = c.survey(ctx) })
	c.layouts = map[string]brokers.Layout{}
	if c.options.All {
		// Most topics will be needed, and asking now saves a round trip.
		_ = c.readLayouts(ctx, nil) // what is missing is asked for by name later
	}
	survey.Wait()
	if offerErr != nil {
		return unreachable(offerErr)
	}

	groups := c.readSelection(ctx, listing)
	if err := c.checkSelection(ctx); err != nil {
		return err
	}
	c.readLogs(ctx, groups)
	c.started = true
	return nil
}

func (c *Collector) resample(ctx context.Context) error {
	groups := c.groups()
	c.layouts = map[string]brokers.Layout{}
	err := c.readLayouts(ctx, c.withOffsetsTopic(c.topicsOf(groups)))

	if c.options.Retain > 0 {
		groups = c.readSelection(ctx, c.survey(ctx))
	} else {
		c.checkInUse(ctx)
		c.readGroups(ctx, groups, nil)
	}
	c.readLogs(ctx, groups)
	if err != nil {
		return unreachable(err)
	}
	return nil
}

// readLogs reads all that follows from what the groups consume.
func (c *Collector) readLogs(ctx context.Context, groups []*snapshot.Group) {
	c.doubtBlankGroups(ctx, groups)
	c.completeLayouts(ctx, c.withOffsetsTopic(nil))
	past, topics := c.openHistory(ctx, groups), c.topicsOf(groups)
	// Suspects only decide whose history comes first, so a single group need not wait for them.
	if shaped := c.shapeTopics(ctx, topics); shaped && !c.started && len(groups) == 1 {
		past.begin(historyOrder{names: c.topicNames()})
	}
	logs := c.readEnds(ctx, topics)
	cluster := c.pool.Cluster()
	c.snapshot.Cluster.ID, c.snapshot.Cluster.Brokers = cluster.ID, len(cluster.Addresses)

	var reads sync.WaitGroup
	reads.Go(func() { c.readSettings(ctx, groups) })
	reads.Go(func() { c.readTimeouts(ctx, groups) })
	reads.Go(func() { c.readStable(ctx, logs) })
	c.readLadder(ctx, logs, len(groups))
	reads.Wait()

	past.begin(historyOrder{c.topicNames(), c.findBacklogs(groups, logs)})
	lagging := mostLagging(logs)
	if c.options.SampleKeys && !c.started {
		c.readKeys(ctx, lagging)
	}
	c.dateBacklogs(ctx, lagging, len(groups))
	c.readSilences(ctx, logs)
	past.done.Wait()

	for _, g := range groups {
		noteOrderedSigner(g)
	}
	c.readCauses(ctx, groups, logs)
}

// groups points to each of the snapshot's groups.
func (c *Collector) groups() []*snapshot.Group {
	groups := make([]*snapshot.Group, len(c.snapshot.Groups))
	for i := range groups {
		groups[i] = &c.snapshot.Groups[i]
	}
	return groups
}

// again reports whether a step that partly failed is worth another attempt, and
// waits for it. Leaders and coordinators move within moments, but only a first
// sample waits for that, since it may be the only one.
func (c *Collector) again(ctx context.Context, attempt int) bool {
	pauses := []time.Duration{0, 100 * time.Millisecond, 400 * time.Millisecond}
	if c.started {
		pauses = pauses[:1]
	}
	return attempt < len(pauses) && brokers.Sleep(ctx, pauses[attempt])
}

func unreachable(err error) error { return fmt.Errorf("cannot reach the cluster: %w", err) }

func set(names []string) map[string]bool {
	members := make(map[string]bool, len(names))
	for _, name := range names {
		members[name] = true
	}
	return members
}

func failed(reason string) snapshot.Access {
	return snapshot.Access{Status: snapshot.StatusFailed, Reason: reason}
}

func absent(reason string) snapshot.Access {
	return snapshot.Access{Status: snapshot.StatusAbsent, Reason: reason}
}

func skipped(source string) snapshot.Access {
	return snapshot.Access{Status: snapshot.StatusSkipped, Reason: "left unread by --skip-source " + source}
}
