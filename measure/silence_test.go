package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhetherATopicIsSilent(t *testing.T) {
	// The log has had no record for 20 minutes, and the group read the last one then.
	base := func() *Group {
		g := derivedAt(0)()
		p := g.Partitions[0]
		p.Topic.Silence, p.Moves = &snapshot.Silence{Access: readable, First: ago(3000), Last: ago(1200)}, agesAndOffsets(1205, 595, 1200, 600)
		return g
	}
	silence := func(g *Group) string {
		if silent := g.SilentTopics(); len(silent) > 0 {
			return map[bool]string{true: "by the commits too", false: "by timestamps"}[silent[0].Witnessed]
		}
		return "no"
	}
	lookup := func(age int, offset int64) func(*Group) {
		return func(g *Group) {
			p := g.Partitions[0]
			p.Topic.Silence, p.Log.TimeIndex = nil, []snapshot.TimeIndexEntry{{Asked: ago(age), Offset: offset}}
		}
	}
	checkVariants(t, base, silence, []variant[*Group, string]{
		{"the group has had nothing to commit either", nil, "by the commits too"},
		{"the group has no commit", func(g *Group) { g.Partitions[0].Committed = snapshot.NoOffset }, "by timestamps"},
		{"the group has records to read", func(g *Group) { g.Partitions[0].Lag = 50 }, "by timestamps"},
		{"its commit moved a minute ago", func(g *Group) { g.Partitions[0].Moves[1].At = ago(60) }, "by timestamps"},
		{"only a lookup shows no record in ten minutes", lookup(600, 600), "by timestamps"},
		{"a lookup shows records in those ten minutes", lookup(600, 500), "no"},
		{"a lookup shows none in one minute", lookup(60, 600), "no"},
	})
}
