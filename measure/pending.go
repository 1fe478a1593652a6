package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// PendingOffsets are commits that an open transaction holds. A member that is given
// one of their partitions cannot begin until the transaction ends.
type PendingOffsets struct {
	// Partitions are those of them on which records wait.
	Partitions []*Partition
	// For is how long they have been held at least.
	For time.Duration
	// Transactions may hold them, and do if Certain.
	Transactions []snapshot.Transaction
	Certain      bool
}

// PendingOffsets has no partitions if no transaction is known to hold any.
func (g *Group) PendingOffsets() PendingOffsets {
	pending := g.Live.Pending
	held := PendingOffsets{
		Partitions: slices.DeleteFunc(g.PartitionsOf(pending.Partitions), func(p *Partition) bool { return p.Backlog == 0 }),
		For:        pending.At.Sub(pending.Since), Transactions: pending.Transactions, Certain: pending.Certain,
	}
	holderDated := held.Certain && len(held.Transactions) > 0 && held.Transactions[0].Started != 0
	if len(held.Partitions) > 0 && holderDated {
		// A transaction may have begun long before it was given the offsets.
		held.For = max(held.For, min(g.Ago(held.Transactions[0].Started), Oldest(held.Partitions).SinceProgress.AtLeast))
	}
	return held
}

// OpenTransaction is the one at the partition's last stable offset, or nil if the broker did not tell.
func (p *Partition) OpenTransaction() *snapshot.Transaction {
	if p.Log.Producers == nil {
		return nil
	}
	for _, producer := range p.Log.Producers.Latest {
		if producer.Open != nil && producer.OpenFrom == p.Stable {
			return producer.Open
		}
	}
	return nil
}
