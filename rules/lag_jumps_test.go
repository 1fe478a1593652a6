package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// seeksBack makes a partition's commit return to where it was five minutes ago, once in so many seconds.
func seeksBack(period int, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) {
		usual := l.position
		l.position = func(age int) int64 {
			if age > 300 {
				return usual(age)
			}
			return usual(300) + sceneRate*int64((315-age)%period)
		}
	})
}

func jumpsBy(age int, offsets int64, partitions ...int) tweak {
	return committedAs(age, func(usual int64) int64 { return usual + offsets }, partitions...)
}

// resetWhileEmpty has the group stop ten minutes ago at 66000, and its offsets on some partitions moved a minute later.
func resetWhileEmpty(offset int64, partitions ...int) tweak {
	return with(members(600, ""), inGroup(func(g *snapshot.Group) {
		for _, i := range partitions {
			g.History.Commits[i].Offsets = append(g.History.Commits[i].Offsets, snapshot.Point{At: sceneAgo(540), Offset: offset})
			g.Commits[i].Offsets[0].Offset = offset
		}
	}))
}

// offsetsDeleted removes the commit of a partition, which was at 66000, five minutes ago. Its next commit is the one given.
func offsetsDeleted(partition int, next int64) tweak {
	return inGroup(func(g *snapshot.Group) {
		removed := snapshot.Commits{Topic: "orders", Partition: int32(partition), Offsets: snapshot.Series{{At: sceneAgo(300), Offset: 66000}}}
		g.History.Removed = append(g.History.Removed, removed)
		g.History.Commits[partition].Offsets, g.Commits[partition].Offsets[0].Offset = snapshot.Series{{At: sceneAgo(2), Offset: next}}, next
	})
}

func TestWhenARewindIsWorthWatching(t *testing.T) {
	oldBacklog, watched := handled(600, 5, 0), func(seconds int) tweak { return with(withoutHistory, watchedFor(seconds)) }
	checkScenes(t, &lagRewound, asItIs, []sceneCase{
		{"a loop", seeksBack(30, 0), "critical", "again and again"},
		{"one seek has just come", jumpsBy(10, -3000, 0), "warning pending", ""},
		{"a later partition's came long ago", with(jumpsBy(10, -3000, 0), jumpsBy(120, -3000, 1)), "warning pending", ""},
		{"it came two minutes ago", jumpsBy(120, -3000, 0), "warning", "went back over 2,950 records"},
		{"the consumer has caught up since", with(jumpsBy(30, -3000, 0), jumpsBy(10, 3000, 0)), "info", "The replay has ended"},
		{"the offsets were deleted just now, which nobody repeats", with(offsetsDeleted(0, 100), inGroup(func(g *snapshot.Group) { g.History.Removed[0].Offsets[0].At = sceneAgo(10) })), "warning", "expired or were deleted"},

		{"a short look at an old backlog that moves may lie between two seeks", with(oldBacklog, watched(10)), "passed pending", ""},
		{"a long look would have seen one", with(oldBacklog, watched(40)), "passed", ""},
		{"the backlog does not move", with(lastCommit(600, 0), watched(10)), "passed", ""},
		{"it is seconds old", with(handled(20, 5, 0), watched(10)), "passed", ""},
		{"it waits behind a transaction", with(oldBacklog, watched(10), ofPartitions(func(p *measure.Partition) { p.Unread, p.Backlog = measure.InTransaction, 0 }, 0)), "passed", ""},
	})
}

func TestSkippedRecords(t *testing.T) {
	checkScenes(t, &lagSkipped, asItIs, []sceneCase{
		{"a reset skipped 500 records", resetWhileEmpty(66500, 0), "warning", "a reset skipped 500 unread records"},
		{"it skipped five", resetWhileEmpty(66005, 0), "info", ""},
		{"the group is retired", with(resetWhileEmpty(66500, 0), isRetired), "info", ""},
		{"Streams resets its own repartition topic", with(resetWhileEmpty(66500, 0), ordersRenamed("app-repartition")), "passed", ""},
		{"the commits began further on after a deletion", offsetsDeleted(0, 71000), "warning", "may have skipped"},
		{"on another partition they began at the log start", with(offsetsDeleted(0, 71000), offsetsDeleted(1, 100)), "passed", ""},
		{"nothing can be seen without history", withoutHistory, "skipped", "needs history"},
		{"but for a reset while the group is watched", with(withoutHistory, watchedFor(20), members(600, ""), inGroup(func(g *snapshot.Group) {
			g.Views[0].Epoch = 7
			g.Commits[0].Offsets = append(g.Commits[0].Offsets, snapshot.Point{At: sceneAgo(5), Offset: 70000})
		})), "warning", "a reset skipped"},
	})
}
