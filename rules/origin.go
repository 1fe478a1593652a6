package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
)

// OriginIn works out when a live finding's trouble began and which hosts it concerns.
func (f *Finding) OriginIn(g *measure.Group) (origin report.Origin) {
	if f.Severity == report.Info || f.AboutConfig || g.Live == nil {
		return origin
	}
	scope := f.Scope
	if scope == nil {
		scope = g.Whole.Partitions
	}
	origin.Brokers, origin.BrokersBlamed = f.brokers, f.Cause.blamesCluster()
	origin.Stopped = slices.Contains([]Cause{commitsRefused, blockedMember, stuckPartition, stuckRebalance, evictions, noConsumers}, f.Cause)
	lasted := f.Lasted
	if origin.Stopped {
		lasted = cmp.Or(lasted, stoppedFor(g, scope))
	}
	if lasted > 0 {
		origin.Since = g.Snapshot.Taken.Add(-lasted).UTC()
	}
	switch {
	case f.Cause == noConsumers || f.Cause == missingMembers:
		origin.Hosts = mapped(lastToLeave(g), func(d *measure.Departure) string { return d.Member.Host })
	case f.Cause == blockedMember:
		origin.Hosts = mapped(ownersOf(scope), func(m *measure.Member) string { return m.Host })
	case f.Subject.Host != "" && f.Cause != stuckPartition:
		origin.Hosts = []string{f.Subject.Host}
	}
	if len(origin.Hosts) > 0 && len(g.Live.Pods) > 0 {
		origin.Pods = mapped(Input{Group: g}.membersAtFault(f), PlacementOf)
	}
	return origin
}

// stoppedFor is how long ago the first of some partitions stopped with records waiting; 0 if unknown.
func stoppedFor(g *measure.Group, partitions []*measure.Partition) (longest time.Duration) {
	for _, p := range partitions {
		if p.Backlog > 0 && p.Dated {
			longest = max(longest, min(p.Age, g.Ago(p.Moved())))
		}
	}
	return longest
}

// ownersOf lists the members that hold some partitions, each once.
func ownersOf(partitions []*measure.Partition) (owners []*measure.Member) {
	seen := map[*measure.Member]bool{nil: true}
	for _, p := range partitions {
		if !seen[p.Owner] {
			seen[p.Owner], owners = true, append(owners, p.Owner)
		}
	}
	return owners
}

// lastToLeave lists the members that left for good together with the latest to do so.
func lastToLeave(g *measure.Group) []*measure.Departure {
	gone := filter(g.Timeline.Departures, func(d *measure.Departure) bool { return d.Returned == 0 })
	return filter(gone, func(d *measure.Departure) bool { return gone[len(gone)-1].At.Sub(d.At) <= g.LongestDeath(d.Member) })
}
