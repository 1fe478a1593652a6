package collect

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

// A broker is asked to describe this many of its open transactions, which keeps
// its answer small.
const transactionsPerBroker = 1000

// openStates are those of a transaction whose markers are yet to be written.
var openStates = []string{"Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"}

// A transactionList is the cluster's open transactions, as they were at some time.
type transactionList struct {
	access snapshot.Access
	at     snapshot.Time
	open   []openTransaction
	// anyID says whether this login may describe every transactional id, once that matters.
	anyID snapshot.Access
}

type openTransaction struct {
	snapshot.Transaction
	// offsets are the partitions of the offsets topic that it writes to.
	offsets []int32
}

// nameTransactions finds the transactional ids behind pending commits and behind
// the producers that have a transaction open.
func (c *Collector) nameTransactions(ctx context.Context, groups []*snapshot.Group, logs []*log) {
	var nameless []*snapshot.Transaction
	var untraced []*snapshot.Group
	for _, g := range groups {
		if pending := &g.Pending; len(pending.Partitions) > 0 {
			pending.Transactions = c.history.Holding(g.Name)
			if pending.Certain = len(pending.Transactions) > 0; !pending.Certain {
				untraced = append(untraced, g)
			}
			for i := range pending.Transactions {
				nameless = append(nameless, &pending.Transactions[i])
			}
		}
	}
	for _, l := range logs {
		// An answer about a log whose transactions have all ended since is out of date.
		if p := l.evidence; p.Producers != nil && p.Stable.Last().Offset < l.end {
			for _, producer := range p.Producers.Latest {
				if producer.Open != nil && producer.Open.ID == "" && producer.OpenFrom >= p.Stable.Last().Offset {
					nameless = append(nameless, producer.Open)
				}
			}
		}
	}
	if len(nameless) == 0 && len(untraced) == 0 {
		return
	}

	list := &c.transactions
	if c.outdated(list.access, list.at, answerLife) {
		list.access, list.open = c.listTransactions(ctx, nameless)
		list.at = c.pool.Now()
	}
	all := true
	for _, transaction := range nameless {
		i := slices.IndexFunc(list.open, func(open openTransaction) bool { return open.Producer == transaction.Producer })
		if all = all && i >= 0; i >= 0 {
			// History may have seen a later transaction of that producer than the list has.
			started := transaction.Started
			if *transaction = list.open[i].Transaction; started > list.at {
				transaction.Started = started
			}
		}
	}
	for _, g := range untraced {
		g.Pending.Transactions = c.writersTo(ctx, g)
		all = all && len(g.Pending.Transactions) > 0
	}
	for _, g := range groups {
		slices.SortFunc(g.Pending.Transactions, func(a, b snapshot.Transaction) int {
			return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.Producer, b.Producer))
		})
	}
	if c.snapshot.Cluster.Transactions = list.access; list.access.OK() && !all {
		c.snapshot.Cluster.Transactions = c.whyUnlisted(ctx)
	}
}

// writersTo gives the open transactions that write to a group's partition of the offsets topic.
func (c *Collector) writersTo(ctx context.Context, g *snapshot.Group) (writers []snapshot.Transaction) {
	for _, open := range c.transactions.open {
		if len(open.offsets) == 0 {
			continue
		}
		c.completeLayouts(ctx, []string{history.Topic})
		if n := len(c.layouts[history.Topic].Leaders); n > 0 && slices.Contains(open.offsets, int32(c.history.PartitionOf(g.Name, n))) {
			writers = append(writers, open.Transaction)
		}
	}
	return writers
}

// whyUnlisted says why a transaction may be missing from the list. Brokers leave
// out the ids that this login may not describe, without a sign.
func (c *Collector) whyUnlisted(ctx context.Context) snapshot.Access {
	anyID := &c.transactions.anyID
	if anyID.Status == "" {
		response, err := brokers.AskAny[*kmsg.DescribeTransactionsResponse](ctx, c.pool, brokers.None, func(int32) kmsg.Request {
			return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{unlikelyName}}
		})
		if err != nil {
			return failed(err.Error())
		}
		if len(response.TransactionStates) > 0 && response.TransactionStates[0].ErrorCode == kerr.TransactionalIDAuthorizationFailed.Code {
			err = kerr.TransactionalIDAuthorizationFailed
		}
		*anyID = brokers.Access(err, "Describe on", "the transactional id")
	}
	switch layout, asked := c.layouts[history.Topic]; {
	case !anyID.OK():
		return *anyID
	case asked && layout.Err != nil:
		return topicAccess(layout.Err, history.Topic)
	default:
		return absent("no transaction coordinator lists the transaction as open")
	}
}

// listTransactions asks every broker for the open transactions that it coordinates.
func (c *Collector) listTransactions(ctx context.Context, first []*snapshot.Transaction) (snapshot.Access, []openTransaction) {
	if access := c.offers(kmsg.ListTransactions, 0); !access.OK() {
		return access, nil
	}
	wanted := map[int64]bool{}
	for _, transaction := range first {
		wanted[transaction.Producer] = true
	}
	ids := c.pool.Cluster().IDs()
	lists, errs := make([][]openTransaction, len(ids)), make([]error, len(ids))
	var requests sync.WaitGroup
	for i, id := range ids {
		requests.Go(func() { lists[i], errs[i] = c.transactionsOn(ctx, id, wanted) })
	}
	requests.Wait()
	return brokers.Access(cmp.Or(errs...), "Describe on", "the transactional id"), slices.Concat(lists...)
}

// transactionsOn describes a broker's open transactions, those of the wanted producers first.
func (c *Collector) transactionsOn(ctx context.Context, broker int32, wanted map[int64]bool) ([]openTransaction, error) {
	request := kmsg.NewPtrListTransactionsRequest()
	request.StateFilters = openStates
	listed, err := brokers.Ask[*kmsg.ListTransactionsResponse](ctx, c.pool, broker, request)
	if err == nil {
		err = brokers.Refusal(broker, listed.ErrorCode)
	}
	if err != nil || len(listed.TransactionStates) == 0 {
		return nil, err
	}
	var ids []string
	for _, state := range listed.TransactionStates {
		if wanted[state.ProducerID] {
			ids = slices.Insert(ids, 0, state.TransactionalID)
		} else {
			ids = append(ids, state.TransactionalID)
		}
	}
	described, err := brokers.Ask[*kmsg.DescribeTransactionsResponse](ctx, c.pool, broker,
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: ids[:min(len(ids), transactionsPerBroker)]})
	if err != nil {
		return nil, err
	}
	var list []openTransaction
	for _, state := range described.TransactionStates {
		if state.ErrorCode != 0 || !slices.Contains(openStates, state.State) {
			continue // it has ended or moved since it was listed
		}
		open := openTransaction{Transaction: snapshot.Transaction{
			Producer: state.ProducerID, ID: state.TransactionalID,
			Started: snapshot.Stamp(state.StartTimestamp), Timeout: time.Duration(max(state.TimeoutMillis, 0)) * time.Millisecond,
		}}
		for _, topic := range state.Topics {
			if topic.Topic == history.Topic {
				open.offsets = topic.Partitions
			}
		}
		list = append(list, open)
	}
	return list, nil
}
