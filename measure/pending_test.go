package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestHowLongOffsetsHaveBeenPending(t *testing.T) {
	// Records have waited for two minutes, the transaction began 90 s ago, and answers have shown it for 10 s.
	base := func() *Group {
		g := derivedAt(120)()
		g.Live.Pending = snapshot.Pending{At: now, Since: ago(10), Partitions: ofTopicT(0), Certain: true, Transactions: []snapshot.Transaction{{Started: ago(90)}}}
		return g
	}
	checkVariants(t, base, func(g *Group) time.Duration { return g.PendingOffsets().For }, []variant[*Group, time.Duration]{
		{"history shows which transaction holds them", nil, inSeconds(90)},
		{"the transaction may be another group's", func(g *Group) { g.Live.Pending.Certain = false }, inSeconds(10)},
		{"no transaction was found", func(g *Group) { g.Live.Pending.Transactions = nil }, inSeconds(10)},
		{"its start is not known", func(g *Group) { g.Live.Pending.Transactions[0].Started = 0 }, inSeconds(10)},
		{"no record waits for it", func(g *Group) { g.Partitions[0].Backlog = 0 }, inSeconds(10)},
	})
}

func TestTheOpenTransactionIsTheOneAtTheStableOffset(t *testing.T) {
	first, later := &snapshot.Transaction{ID: "first"}, &snapshot.Transaction{ID: "later"}
	p := &Partition{Stable: 0, Log: &snapshot.Partition{Producers: &snapshot.Producers{Latest: []snapshot.Producer{{}, {Open: later, OpenFrom: 7}, {Open: first}}}}}
	shouldBe(t, "beside a producer without one, and a later one", p.OpenTransaction(), first)
}
