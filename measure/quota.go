package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// partitionFetchBytes is the default of max.partition.fetch.bytes.
	partitionFetchBytes = 1 << 20
	// quotaWindow is the span over which a broker averages a client's rate, by default.
	quotaWindow = 11 * time.Second
	// leastQuotaSpan keeps a rate from being taken over no time at all.
	leastQuotaSpan = time.Second
)

// QuotaUse is how the members that would share a fetch quota fare under it. Rates are in bytes a second.
type QuotaUse struct {
	Quota   snapshot.Quota
	Members []*Member
	// Sharers are the other groups of the run that have members with the same client id. The rates include theirs.
	Sharers []string
	// Applies says that no quota of a user can take its place. No description shows a member's user.
	Applies bool
	// Backlogged are the members' partitions on which records wait.
	Backlogged []*Partition
	// Limit is what the quota lets through if the partitions are spread evenly over the brokers.
	Limit float64
	// Arriving is what the members' partitions are sent, and Consumed what was committed over Span.
	Arriving, Consumed float64
	Span               time.Duration
	// Pause is the longest that the quota keeps a partition waiting: a broker answers
	// a fetch in full, and then ignores the client until its rate is back within the quota.
	Pause time.Duration
}

// QuotaUses has an entry for each quota that may apply to members that are behind on logs of a known size.
func (g *Group) QuotaUses() (uses []QuotaUse) {
	type sharers struct {
		quota    int
		clientID string
	}
	index := map[sharers]int{}
	for _, m := range g.Members {
		first := true
		for i, quota := range g.Snapshot.Cluster.Quotas.Fetch {
			if !quota.Covers(m.ClientID) {
				continue
			}
			key := sharers{quota: i}
			if quota.ClientID != nil {
				key.clientID = m.ClientID
			}
			if _, known := index[key]; !known {
				index[key], uses = len(uses), append(uses, QuotaUse{Quota: quota, Applies: first && quota.User == nil})
			}
			uses[index[key]].Members = append(uses[index[key]].Members, m)
			if first = false; quota.User == nil {
				break // no later one can apply
			}
		}
	}
	for i := range uses {
		g.measureUse(&uses[i])
	}
	return slices.DeleteFunc(uses, func(u QuotaUse) bool { return u.Arriving+u.Consumed == 0 })
}

func (g *Group) measureUse(u *QuotaUse) {
	var held []*Partition
	for _, m := range u.Members {
		held, u.Backlogged = append(held, m.Partitions...), append(u.Backlogged, m.Backlogged()...)
	}
	if len(u.Backlogged) == 0 {
		return
	}
	// They have had more to fetch ever since the oldest unread record came.
	u.Span = max(leastQuotaSpan, min(Oldest(u.Backlogged).Age, g.Ago(g.CommitsFrom()), trendSpan))
	u.Arriving, u.Consumed = g.flow(held, u.Span)
	fetched := len(held)
	// Most groups have a few records waiting, and are not worth a look at all others.
	if u.Quota.ClientID != nil && Oldest(u.Backlogged).Age > quotaWindow {
		fetched += g.addSharers(u)
	}
	u.Limit = float64(u.Quota.BytesPerSecond) * float64(min(fetched, max(1, g.Snapshot.Cluster.Brokers)))
	u.Pause = Seconds(float64(fetched)*partitionFetchBytes/u.Limit) + quotaWindow
}

// flow gives the bytes a second that partitions are sent, and that were committed on them over the latest span.
func (g *Group) flow(partitions []*Partition, span time.Duration) (arriving, consumed float64) {
	for _, p := range partitions {
		if !p.LagKnown() {
			continue
		}
		bytes, _ := p.RecordBytes()
		arriving += bytes * p.ProduceRate
		consumed += bytes * float64(max(0, p.Committed-p.CommittedAt(g.Now.Add(-span)))) / span.Seconds()
	}
	return arriving, consumed
}

// QuotaAccess says why it is not known whether a quota holds the members back, if they are behind.
func (g *Group) QuotaAccess() (access snapshot.Access, missing bool) {
	quotas := g.Snapshot.Cluster.Quotas
	for _, m := range g.Members {
		limited := slices.ContainsFunc(quotas.Fetch, func(q snapshot.Quota) bool { return q.Covers(m.ClientID) })
		for _, p := range m.Partitions {
			if p.Backlog == 0 || (m.Trend.Direction != Growing && p.Age < TrendProof) {
				continue
			}
			if access = quotas.Access; limited && p.Log.Size != nil {
				access = p.SizeAccess()
			}
			if cmp.Or(access.Status, snapshot.StatusOK) != snapshot.StatusOK {
				return access, true
			}
		}
	}
	return access, false
}
