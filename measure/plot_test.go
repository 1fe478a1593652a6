package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// withSibling is a group that keeps up with two partitions.
func withSibling() *Group {
	f := newFixture(0)
	f.addSibling(0)
	return f.derive()
}

func TestHowFarBackAPlotReaches(t *testing.T) {
	shortLookups := func(g *Group) *Partition {
		p := g.Partitions[1]
		p.Log.TimeIndex = p.Log.TimeIndex[1:]
		return p
	}
	checkVariants(t, withSibling, func(g *Group) snapshot.Time { return g.PlotTimes(2)[0] }, []variant[*Group, snapshot.Time]{
		{"to the first commit", nil, ago(595)},
		{"one partition's lookups reach back five minutes", func(g *Group) { shortLookups(g) }, ago(300)},
		{"that partition was empty until then", func(g *Group) {
			shortLookups(g).Log.TimeIndex[0] = snapshot.TimeIndexEntry{Asked: ago(300), Stamp: ago(290)}
		}, ago(595)},
		{"that partition's commit has never moved", func(g *Group) { shortLookups(g).Moves = agesAndOffsets(0, 600) }, ago(595)},
		{"that partition has older commits, which have been deleted", func(g *Group) {
			p := shortLookups(g)
			p.Committed, p.Moves = snapshot.NoOffset, agesAndOffsets(900, 0, 800, 1)
		}, ago(595)},
	})
}

func TestPlotOfLag(t *testing.T) {
	plot := func(g *Group) string { return fmt.Sprint(g.Whole.Plot([]snapshot.Time{ago(200), ago(100), now})) }
	checkVariants(t, derivedAt(300), plot, []variant[*Group, string]{
		{"the commit has never moved, and lookups show the log grow", func(g *Group) { g.Partitions[0].Moves = agesAndOffsets(300, 300) }, "[100 200 300]"},
		{"it has never moved, and samples show the log grow", func(g *Group) {
			g.Partitions[0].Moves, g.Partitions[0].Log.End = agesAndOffsets(300, 300), agesAndOffsets(200, 300, 100, 500, 0, 600)
		}, "[0 200 300]"},
		{"the log is idle, and the commit moves", func(g *Group) {
			g.Partitions[0].Moves, g.Partitions[0].Log.TimeIndex = agesAndOffsets(200, 100, 100, 200, 0, 300), nil
		}, "[500 400 300]"},
		{"the log could not be read", func(g *Group) { g.Partitions[0].Log = nil }, "[0 0 0]"},
	})
	shouldBe(t, "there are no times", len(derivedAt(300)().Whole.Plot(nil)), 0)
}
