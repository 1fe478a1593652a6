// Package history reads groups' pasts from the __consumer_offsets topic: every
// generation with its members and their timeouts, and every commit.
//
// A [Reader] first reads each partition backwards, newest excerpt first, until
// the wanted span is covered or a budget runs out, and from then on follows it
// forwards. A partition is read once for all of its groups, and records of other
// groups are passed over where they lie. It fetches as a plain client does,
// outside any group.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/collect/internal/members"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Topic is where coordinators keep their groups.
const Topic = "__consumer_offsets"

// maxPoints bounds the commits that a sliding reader keeps, at some 100 MB.
const maxPoints = 4_000_000

var (
	errBudget    = errors.New("the --history-budget was spent before this group's turn")
	errElsewhere = errors.New(Topic + " has no record of this group where Kafka or Redpanda would keep it")
	errBehind    = errors.New(Topic + " grows faster than --history-budget or the broker lets it be read")
)

// Options limit a Reader.
type Options struct {
	// Since is how far back history is wanted.
	Since time.Duration
	// Budget is how many bytes may be fetched.
	Budget int64
	// Sliding is for a reader that runs for ever: the span moves with the
	// clock, and each Read has the whole budget.
	Sliding bool
}

// Want is a group whose history is wanted.
type Want struct {
	Name string
	// Suspect groups get the budget first.
	Suspect bool
	// Managed says that the group has or had members, so that a generation
	// is worth looking for beyond the wanted span.
	Managed bool
	// Members are the ids of the members that have a record of their own, as
	// they do in every type of group but the classic one.
	Members []string
	// Topology turns a streams group's tasks into partitions.
	Topology members.Topology
	// Live is what the coordinator says of the group, which history must agree with.
	Live Live
}

// A Reader keeps the history of some groups up to date. It is not safe for
// concurrent use.
type Reader struct {
	pool    *brokers.Pool
	options Options
	spent   *atomic.Int64
	// The time limits, which tests change.
	spanTime, beyondTime, staleAfter time.Duration

	// cutoff starts the wanted span. floor is later if that holds too much.
	cutoff, floor snapshot.Time
	names         topicNames
	groups        map[string]*group
	partitions    []*partition
	clocks        map[int32]leaderClock // by broker

	// place finds a group's partition, and placed says that records have shown it
	// to be right. Until then rival may look where Redpanda would keep the groups.
	place  placement
	placed bool
	rival  *Reader
}

// A partition is one of the topic's, and how far it has been followed.
type partition struct {
	log    brokers.Log
	groups map[string]*group
	tried  time.Time
	err    error // of the latest try

	opened      bool
	start, next int64
	open        transactions
	through     snapshot.Time
	newest      snapshot.Time
	paused      time.Duration // the longest pause that a quota asked for
	held        bool          // the latest fetch met such a pause
}

// NewReader returns a reader that has read nothing yet.
func NewReader(pool *brokers.Pool, options Options) *Reader {
	return &Reader{
		pool: pool, options: options, spent: new(atomic.Int64), groups: map[string]*group{}, clocks: map[int32]leaderClock{}, place: PartitionOf,
		spanTime: spanTime, beyondTime: beyondTime, staleAfter: staleAfter,
	}
}

// Open finds where the groups' partitions end, and connects to their leaders. The
// next Read would do so itself, but Open needs less and so can be called sooner.
func (r *Reader) Open(ctx context.Context, leaders []int32, wants []Want) {
	r.openNew(ctx, r.enrol(leaders, wants))
}

// Read brings the groups' history up to date. leaders are those of the topic's
// partitions, and names gives the topics of KIP-848 assignments by id.
func (r *Reader) Read(ctx context.Context, leaders []int32, names map[[16]byte]string, wants []Want) {
	first := r.cutoff == 0
	if first || r.options.Sliding {
		r.cutoff = max(r.pool.Now().Add(-r.options.Since), 1)
		r.spent.Store(0)
	}
	r.names = names
	r.read(ctx, leaders, wants)
	if !r.placed {
		r.checkPlacement(ctx, leaders, wants)
	}
	// A first read may be the only one, and a clock takes two.
	if !first {
		r.readClocks(ctx)
	}
	for _, want := range wants {
		g := r.groups[want.Name]
		g.missed = g.backfilled && !g.seen && (g.missed || want.Live.Moved || g.horizon == 0 && want.Live.stored())
	}
}

func (r *Reader) read(ctx context.Context, leaders []int32, wants []Want) {
	partitions := r.enrol(leaders, wants)

	r.openNew(ctx, partitions)
	fresh := r.backfill(ctx, partitions)
	r.follow(ctx, partitions)
	for _, g := range fresh {
		g.membership.assumeUnseen(g.Members)
	}
	if r.options.Sliding && r.points() > maxPoints {
		r.floor = max(r.floor, r.cutoff)
		r.floor += (r.pool.Now() - r.floor) / 4
	}
}

// History gives what is known of a group, if Read was asked for it. It is valid
// until the next Read.
func (r *Reader) History(name string) (history snapshot.History, asked bool) {
	switch g := r.groups[name]; {
	case g == nil:
		return history, false
	case g.unreadable != nil:
		history.Access = access(fmt.Errorf("%s %w", Topic, g.unreadable))
	case !g.backfilled:
		history.Access = access(cmp.Or(g.partition.err, errBudget))
	case g.missed && g.partition.err == nil:
		history.Access = access(errElsewhere)
	default:
		history = g.past(r.cutoff, r.floor)
		history.Access, history.Arrival = access(g.partition.err), r.clocks[g.partition.log.Leader].arrival
		if !g.seen && r.rival != nil {
			history = r.rival.temper(name, history)
		}
	}
	return history, true
}

// Holding lists the open transactions that have written commits of a group, as
// far as history has been read.
func (r *Reader) Holding(name string) []snapshot.Transaction {
	g := r.groups[name]
	if g == nil || g.partition.err != nil {
		return nil
	}
	var list []snapshot.Transaction
	for producer, commits := range g.partition.open {
		if i := slices.IndexFunc(commits, func(c commit) bool { return slices.Contains(g.sorted, c.series) }); i >= 0 {
			list = append(list, snapshot.Transaction{Producer: producer, Started: commits[i].point.At})
		}
	}
	return list
}

// Forget drops a group.
func (r *Reader) Forget(name string) {
	if r.rival != nil {
		r.rival.Forget(name)
	}
	g := r.groups[name]
	if g == nil {
		return
	}
	delete(r.groups, name)
	delete(g.partition.groups, name)
	if len(g.partition.groups) == 0 {
		g.partition.reset()
	}
}

func access(err error) snapshot.Access {
	if errors.Is(err, errBudget) {
		return snapshot.Access{Status: snapshot.StatusSkipped, Reason: err.Error()}
	}
	return brokers.Access(err, "Read on topic", Topic)
}

// enrol notes the groups, and lists their partitions with the suspects' first.
func (r *Reader) enrol(leaders []int32, wants []Want) []*partition {
	if len(leaders) != len(r.partitions) {
		clear(r.groups) // every group has moved
		r.partitions = make([]*partition, len(leaders))
		for id := range r.partitions {
			r.partitions[id] = &partition{groups: map[string]*group{}}
		}
	}
	suspects := map[*partition]int{}
	for _, want := range wants {
		g := r.groups[want.Name]
		if g == nil {
			g = &group{partition: r.partitions[r.place(want.Name, len(leaders))]}
			r.groups[want.Name], g.partition.groups[want.Name] = g, g
		}
		g.Want = want
		count := suspects[g.partition]
		if want.Suspect {
			count++
		}
		suspects[g.partition] = count
	}
	for id, p := range r.partitions {
		p.log = brokers.Log{Topic: Topic, Partition: int32(id), Leader: leaders[id]}
	}
	for p := range suspects {
		if access(p.err).Status != snapshot.StatusDenied || time.Since(p.tried) > brokers.DeniedFor {
			p.err, p.tried = nil, time.Now()
		}
	}
	return slices.SortedFunc(maps.Keys(suspects), func(a, b *partition) int {
		return cmp.Or(cmp.Compare(suspects[b], suspects[a]), cmp.Compare(a.log.Partition, b.log.Partition))
	})
}

// openNew finds the two ends of the partitions that are not followed yet.
func (r *Reader) openNew(ctx context.Context, partitions []*partition) {
	var closed []*partition
	var logs []brokers.Log
	leaders := map[int32]bool{}
	for _, p := range partitions {
		if !p.opened && p.err == nil {
			closed, logs, leaders[p.log.Leader] = append(closed, p), append(logs, p.log), true
		}
	}
	for leader := range leaders {
		r.pool.PrepareFetch(leader)
	}
	starts, ends := r.pool.Ends(ctx, logs)
	for i, p := range closed {
		if p.err = cmp.Or(ends[i].Err, starts[i].Err); p.err == nil {
			p.opened, p.start, p.next, p.open = true, starts[i].Offset, ends[i].Offset, transactions{}
			p.through = ends[i].Answered
		}
	}
}

// reset makes the next Read start the partition afresh.
func (p *partition) reset() {
	p.opened, p.through, p.newest = false, 0, 0
	for _, g := range p.groups {
		*g = group{Want: g.Want, partition: p}
	}
}

// members lists the partition's groups whose past has, or has not, been read.
func (p *partition) members(backfilled bool) map[string]*group {
	groups := map[string]*group{}
	for name, g := range p.groups {
		if g.backfilled == backfilled {
			groups[name] = g
		}
	}
	return groups
}

func (r *Reader) points() int {
	total := 0
	for _, g := range r.groups {
		for _, s := range g.sorted {
			total += len(s.Offsets)
		}
	}
	return total
}
