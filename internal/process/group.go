package process

import (
	"slices"
	"sync"
	"time"
)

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

func (g *group) change(partitions map[string][]int32, next func(owner string) string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range partitions[g.topic] {
		if int(p) < len(g.owners) { // a held topic can be given more
			g.owners[p], g.changed = next(g.owners[p]), time.Now()
		}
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
