package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// underQuota has member "a" stand still for two minutes, under a quota for each client id.
func underQuota() *fixture {
	f := newFixture(120)
	f.log.Size = &snapshot.Size{Access: readable, Bytes: 600_000, End: 600}
	f.snap.Cluster.Quotas = snapshot.Quotas{Access: readable, Fetch: []snapshot.Quota{{ClientID: &snapshot.QuotaName{Default: true}, BytesPerSecond: 100}}}
	return f
}

// addGroups adds so many other groups, each with one member of a client id. Their names sort after the fixture's.
func (f *fixture) addGroups(n int, clientID string) {
	for range n {
		other := newFixture(120).group
		other.Name, other.Views[0].Members[0].ClientID = fmt.Sprintf("h%02d", len(f.snap.Groups)), clientID
		f.snap.Groups = append(f.snap.Groups, *other)
	}
	f.group = &f.snap.Groups[0]
}

func TestWhichQuotasApplyAndWhoSharesThem(t *testing.T) {
	uses := func(f *fixture) (text string) {
		for _, u := range f.derive().QuotaUses() {
			text += fmt.Sprintf("[applies %t, %d sharers]", u.Applies, len(u.Sharers))
		}
		return text
	}
	ofUser := snapshot.Quota{User: &snapshot.QuotaName{Name: "u"}, BytesPerSecond: 100}
	checkVariants(t, underQuota, uses, []variant[*fixture, string]{
		{"one quota of a client id", nil, "[applies true, 0 sharers]"},
		{"that of a user comes before it", func(f *fixture) {
			f.snap.Cluster.Quotas.Fetch = append([]snapshot.Quota{ofUser}, f.snap.Cluster.Quotas.Fetch...)
		}, "[applies false, 0 sharers][applies false, 0 sharers]"},
		{"the size of the log is not known", func(f *fixture) { f.log.Size = nil }, ""},
		{"another group has the client id", func(f *fixture) { f.addGroups(1, "a") }, "[applies true, 1 sharers]"},
		{"more have it than are measured", func(f *fixture) { f.addGroups(mostSharers+1, "a") }, "[applies true, 16 sharers]"},
		{"another group has another id", func(f *fixture) { f.addGroups(1, "b") }, "[applies true, 0 sharers]"},
		{"another group could not be described", func(f *fixture) { f.addGroups(1, "a"); f.snap.Groups[1].Views = nil }, "[applies true, 0 sharers]"},
		{"another has the id, and the quota is a user's", func(f *fixture) { f.addGroups(1, "a"); f.snap.Cluster.Quotas.Fetch[0] = ofUser }, "[applies false, 0 sharers]"},
		{"another has the id, and records have waited for 5 s", func(f *fixture) {
			f.commits(5, func(age int) int { return 600 - age })
			f.addGroups(1, "a")
		}, "[applies true, 0 sharers]"},
	})
}

func TestWhenQuotasAreMissingEvidence(t *testing.T) {
	denied := snapshot.Access{Status: snapshot.StatusDenied}
	base := func() *Group {
		f := underQuota()
		f.snap.Cluster.Quotas = snapshot.Quotas{Access: denied}
		return f.derive()
	}
	lags := func(direction Direction, age int) func(*Group) {
		return func(g *Group) { g.Members[0].Trend.Direction, g.Partitions[0].Age = direction, inSeconds(age) }
	}
	read := func(g *Group) { g.Snapshot.Cluster.Quotas = underQuota().snap.Cluster.Quotas }
	checkVariants(t, base, func(g *Group) bool { _, missing := g.QuotaAccess(); return missing }, []variant[*Group, bool]{
		{"they are denied, and a young backlog grows", lags(Growing, 10), true},
		{"they are denied, and an old backlog holds steady", lags(Steady, 120), true},
		{"they are denied, and a young backlog holds steady", lags(Steady, 10), false},
		{"they are denied, and no record waits", func(g *Group) { g.Partitions[0].Backlog = 0 }, false},
		{"one applies, and the log's size is denied", func(g *Group) { read(g); g.Partitions[0].Log.Size.Access = denied }, true},
		{"one applies, and the size has not been asked for yet", func(g *Group) { read(g); g.Partitions[0].Log.Size = nil }, false},
		{"there is none, and the size is denied", func(g *Group) {
			g.Snapshot.Cluster.Quotas.Access, g.Partitions[0].Log.Size.Access = readable, denied
		}, false},
	})
}

func TestWhetherUnseenClientsMayUseUpAQuota(t *testing.T) {
	base := func() *QuotaUse { return &underQuota().derive().QuotaUses()[0] }
	common := func(u *QuotaUse) { u.Members[0].ClientID = "rdkafka" }
	checkVariants(t, base, (*QuotaUse).MayBeStarved, []variant[*QuotaUse, bool]{
		{"one member has an id of its own", nil, false},
		{"somebody has set a quota for that very id", func(u *QuotaUse) { u.Quota.ClientID = &snapshot.QuotaName{Name: "a"} }, true},
		{"two members have the id", func(u *QuotaUse) { u.Members = append(u.Members, u.Members[0]) }, true},
		{"another group has the id", func(u *QuotaUse) { u.Sharers = []string{"h"} }, true},
		{"it is a library's default", common, true},
		{"it is, and the quota is a user's", func(u *QuotaUse) { common(u); u.Quota.ClientID = nil }, false},
		{"it is, and the member has read everything", func(u *QuotaUse) { common(u); u.Backlogged[0].Backlog = 0 }, false},
		{"it is, and the member gets records through", func(u *QuotaUse) { common(u); u.Backlogged[0].SinceProgress = exactly(inSeconds(2)) }, false},
	})
}
