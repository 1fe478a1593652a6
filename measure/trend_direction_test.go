package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// trending is a member with an hour of history, whose commits are so many seconds apart and left some lags.
// Its partition is sent ten records a second. A lag of up to 22 is that of a consumer which keeps up.
func trending(apart int, lags ...int64) *Group {
	set, _ := troughsOf(apart, 10, lags...)
	p, m := set[0], &Member{}
	p.Topic, p.Owner, p.Commits, p.Committed, p.End = &snapshot.Topic{}, m, p.Moves, p.Moves.Last().Offset, p.Log.End.Last().Offset
	p.Lag, p.Backlog, p.Unread, p.ProduceRate = p.End-p.Committed, p.End-p.Committed, Records, 10
	m.Partitions, m.Moved, m.CommitInterval = set, now, CommitInterval{Usual: inSeconds(apart), Longest: inSeconds(apart), Basis: Own}
	return &Group{
		Kind: Classic, Now: now, Snapshot: &snapshot.Snapshot{}, Live: &snapshot.Group{}, History: snapshot.History{Access: readable, From: ago(3600)},
		Members: []*Member{m}, Partitions: set, Whole: Assignment{Partitions: set}, CommitInterval: m.CommitInterval,
	}
}

// briefly has commits be known only from the first of them.
func briefly(g *Group) *Group {
	g.History.From = g.Partitions[0].Moves[0].At
	return g
}

func TestWhichWayAnAssignmentsLagGoes(t *testing.T) {
	type way struct {
		direction Direction
		proven    bool
	}
	level := func() *Group { return trending(10, 100, 100, 100, 100) }
	rise := func(apart int) *Group { return trending(apart, 50, 70, 90, 110, 130, 150) }
	aged := func(seconds int, g *Group) *Group { g.Partitions[0].Age = inSeconds(seconds); return g }
	stopped := func() *Group {
		return altered(level(), func(g *Group) { g.Members[0].SinceCommit = exactly(2 * time.Minute) })
	}
	unowned := func(kind Kind) *Group {
		return altered(level(), func(g *Group) { g.Kind, g.Unowned, g.Members = kind, g.Members[0].Assignment, nil })
	}
	longAgo := func() *Group { return altered(level(), func(g *Group) { g.Members[0].Moved = ago(100) }) }
	busier := func(g *Group) *Group { g.Partitions[0].ProduceRate = 20; return g }
	for name, c := range map[string]struct {
		group *Group
		want  way
	}{
		"it has stopped committing":                                 {stopped(), way{Growing, true}},
		"it has, and nothing arrives":                               {altered(stopped(), func(g *Group) { g.Partitions[0].ProduceRate = 0 }), way{Steady, true}},
		"it has, and what is unread may all be aborted":             {altered(stopped(), func(g *Group) { g.Partitions[0].Unread = MaybeAborted }), way{Steady, true}},
		"the last member has just left":                             {unowned(Classic), way{Growing, true}},
		"a reader that calls assign() needs no member":              {unowned(SelfManaged), way{Steady, true}},
		"nobody holds it for the moment, and the group has members": {altered(unowned(Classic), func(g *Group) { g.Members = []*Member{{}} }), way{Steady, true}},
		"its last move is old, and so is its backlog":               {aged(100, longAgo()), way{}},
		"its last move is old, and records have only just come":     {aged(1, longAgo()), way{Steady, true}},
		"its only commit left a backlog":                            {trending(10, 500), way{}},

		"it caught up 10 s ago, and has stayed close":           {trending(5, 20, 24, 24), way{Steady, true}},
		"it caught up 20 s ago, and lag has risen since":        {trending(4, 0, 30, 60, 90, 120, 150), way{}},
		"it was behind 20 s ago too, and its backlog is old":    {aged(60, rise(4)), way{Growing, false}},
		"lag has risen for 50 s, and its backlog is old":        {aged(60, rise(10)), way{Growing, true}},
		"its backlog is young, so the rise may be interpolated": {aged(15, rise(10)), way{Growing, false}},
		"its backlog is young, and the rise was watched":        {altered(aged(15, rise(10)), func(g *Group) { g.Watched = time.Minute }), way{Growing, true}},

		"a short window has a fall, at less than the present traffic":    {busier(briefly(trending(10, 500, 490, 480, 470, 460, 450))), way{Shrinking, false}},
		"history has the same fall":                                      {busier(trending(10, 500, 490, 480, 470, 460, 450)), way{Shrinking, true}},
		"the consumer has time to spare in that fall":                    {busier(briefly(trending(10, 100, 90, 80, 70, 60, 50))), way{Shrinking, true}},
		"a short window has six commits a tenth faster than the traffic": {briefly(trending(10, 500, 490, 480, 470, 460, 450)), way{Shrinking, true}},
		"it has one gap, a fifth faster":                                 {briefly(trending(10, 500, 480)), way{}},
		"it has one gap, twice as fast":                                  {briefly(trending(10, 500, 400)), way{Shrinking, true}},
		"it is level for 4 s":                                            {briefly(trending(2, 500, 500, 500)), way{}},
	} {
		assignments := c.group.Assignments()
		trend := c.group.trendOf(assignments[len(assignments)-1])
		shouldBe(t, name, way{trend.Direction, trend.Proven}, c.want)
	}
}

func TestATrendLeavesOutAPartitionThatATransactionHolds(t *testing.T) {
	g := trending(10, 100, 200)
	g.Partitions[0].Unread = InTransaction
	followed, _ := g.follow(&g.Whole, 0)
	shouldBe(t, "partitions followed", len(followed), 0)
}

func TestWhenAShortWindowCapsAConsumersSpeed(t *testing.T) {
	for name, c := range map[string]struct {
		group *Group
		span  int
		want  Direction
	}{
		"it managed half of the traffic for 20 s": {briefly(trending(10, 100, 150, 200)), 20, Growing},
		"it did for 10 s":                         {briefly(trending(5, 100, 125, 150)), 10, Undecided},
		"it had nothing to do at first":           {briefly(trending(10, 0, 50, 100)), 20, Undecided},
		"the window is long enough for a trend":   {briefly(trending(60, 100, 400, 700)), 120, Undecided},
	} {
		shouldBe(t, name, c.group.trendAtBest(c.group.Partitions, inSeconds(c.span)).Direction, c.want)
	}
}

func TestWhenTheGroupIsFollowedAsAWhole(t *testing.T) {
	// Its member's own trend takes a rise of 20 s for a burst, and one of 50 s for growth.
	rise := func(apart int, churns, overruns bool) *Group {
		g := trending(apart, 0, 30, 60, 90, 120, 150)
		if churns {
			g.Churn.Evictions.EndsIn = time.Minute
		}
		if overruns {
			g.overrun.Next = time.Minute
		}
		return g
	}
	for name, c := range map[string]struct {
		group *Group
		want  Direction
	}{
		"a short rise in a calm group":              {rise(4, false, false), Undecided},
		"a short rise while members are evicted":    {rise(4, true, false), Growing},
		"a member's own trend shows the rise":       {rise(10, true, false), Undecided},
		"it does, and all overrun their poll limit": {rise(10, true, true), Growing},
	} {
		relag(c.group)
		shouldBe(t, name, c.group.Whole.Trend.Direction, c.want)
	}
}
