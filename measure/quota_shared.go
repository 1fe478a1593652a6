package measure

import (
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// mostSharers bounds the other groups that are measured for one quota. Leaving some out only understates its use.
const mostSharers = 16

// addSharers counts what the other groups of the snapshot fetch under the same client id: a quota does not know of groups.
func (g *Group) addSharers(u *QuotaUse) (partitions int) {
	clientID := u.Members[0].ClientID
	for i := range g.Snapshot.Groups {
		live := &g.Snapshot.Groups[i]
		if live.Name == g.Name || len(u.Sharers) == mostSharers || !usesClientID(live, clientID) {
			continue
		}
		other := Derive(g.Snapshot, Subject{Name: live.Name})
		u.Sharers = append(u.Sharers, live.Name)
		for _, m := range other.Members {
			if m.ClientID == clientID {
				arriving, consumed := other.flow(m.Partitions, max(leastQuotaSpan, min(u.Span, other.Ago(other.CommitsFrom()))))
				u.Arriving, u.Consumed, partitions = u.Arriving+arriving, u.Consumed+consumed, partitions+len(m.Partitions)
			}
		}
	}
	return partitions
}

func usesClientID(live *snapshot.Group, clientID string) bool {
	n := len(live.Views)
	return n > 0 && slices.ContainsFunc(live.Views[n-1].Members, func(m snapshot.Member) bool { return m.ClientID == clientID })
}

// MayBeStarved reports whether clients that kdoctor has not seen may be using up the quota. That takes a
// client id which others are likely to have too, and that nothing which waits under it gets through.
func (u *QuotaUse) MayBeStarved() bool {
	name := u.Quota.ClientID
	idOfItsOwn := len(u.Members) == 1 && len(u.Sharers) == 0 && !clients.IsCommonID(u.Members[0].ClientID)
	if name == nil || (name.Default && idOfItsOwn) {
		return false
	}
	return !slices.ContainsFunc(u.Members, func(m *Member) bool {
		waiting := m.Backlogged()
		return len(waiting) == 0 || slices.ContainsFunc(waiting, func(p *Partition) bool { return p.SinceProgress.Exceeds(m.CommitInterval.Allowance()) != Yes })
	})
}
