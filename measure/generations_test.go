package measure

import (
	"fmt"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhatTheFirstGenerationStandsFor(t *testing.T) {
	type start struct{ rebalances, joins int }
	first := func(f *fixture) *snapshot.Generation { return &f.group.History.Generations[0] }
	checkVariants(t, fixtureAt(0), func(f *fixture) start {
		timeline := f.derive().Timeline
		return start{timeline.Generations[0].Steps, len(timeline.Generations[0].Joined)}
	}, []variant[*fixture, start]{
		{"a group's first generation is a rebalance in which its member joined", nil, start{1, 1}},
		{"racing first joins cost a classic group a generation that history lacks", func(f *fixture) { first(f).Number = 2 }, start{2, 1}},
		{"an epoch rises without a rebalance of the whole group", func(f *fixture) { first(f).Number, first(f).Type = 2, snapshot.TypeConsumer }, start{1, 1}},
		{"generation 40 does not show when its members came", func(f *fixture) { first(f).Number = 40 }, start{1, 0}},
		{"a history with a gap does not show that the group is new", func(f *fixture) { f.group.History.Complete = false }, start{1, 0}},
		{"a generation from before history's span is no event within it", func(f *fixture) { first(f).At = ago(4000) }, start{0, 0}},
		{"generation 0 is written before any rebalance", func(f *fixture) { first(f).Number, f.group.History.Complete = 0, false }, start{0, 0}},
		{"members that a description shows after a rebalance may have been there before it", func(f *fixture) {
			f.group.History.Generations, f.group.Views = nil, nil
			f.describe(1, snapshot.StatePreparing, "a")
			f.describe(0, snapshot.StateStable, "a")
		}, start{1, 0}},
	})
}

func TestHowFarATimelineReaches(t *testing.T) {
	type reach struct{ exact, long bool }
	type evidence struct {
		*fixture
		clock Reading
	}
	checkVariants(t, func() *evidence { return &evidence{fixture: newFixture(0)} }, func(e *evidence) reach {
		timeline := Derive(&e.snap, Subject{Name: "g", Clock: &e.clock}).Timeline
		return reach{timeline.Exact, timeline.Long}
	}, []variant[*evidence, reach]{
		{"a whole history misses no rebalance", nil, reach{true, true}},
		{"a young group's whole history shows all that there is", func(e *evidence) { e.group.History.From = ago(600) }, reach{true, true}},
		{"an hour with a gap before it still shows a fault that comes and goes", func(e *evidence) { e.group.History.Complete = false }, reach{false, true}},
		{"ten minutes with a gap before them do not", func(e *evidence) { e.group.History.Complete, e.group.History.From = false, ago(600) }, reach{false, false}},
		{"a broker whose clock is behind gave less history than was asked for", func(e *evidence) { e.clock.Offset = -time.Minute }, reach{false, true}},
	})
}

func TestRebalancesThatDescriptionsProve(t *testing.T) {
	type views = *[3]snapshot.View
	base := func() views {
		var v [3]snapshot.View
		for i := range v {
			v[i] = snapshot.View{First: ago(2 - i), State: snapshot.StateStable, Members: []snapshot.Member{{ID: "a", Assigned: ofTopicT(0)}, {ID: "b", Assigned: ofTopicT(1)}}}
		}
		return &v
	}
	steps := func(v views) string {
		var steps []int
		for _, generation := range describedGenerations(v[:]) {
			steps = append(steps, generation.Steps)
		}
		return fmt.Sprint(steps)
	}
	static := func(v views, last string) {
		v[0].Members[1].InstanceID, v[1].Members[1].InstanceID, v[2].Members[1].InstanceID, v[2].Members[1].ID = "pod-1", "pod-1", last, "b2"
	}
	checkVariants(t, base, steps, []variant[views, string]{
		{"the same members with the same partitions prove none", nil, "[0 0 0]"},
		{"a group that was preparing a rebalance has had one", func(v views) { v[1].State = snapshot.StatePreparing }, "[0 1]"},
		{"so has one that was completing it", func(v views) { v[1].State = snapshot.StateCompleting }, "[0 1]"},
		{"a member is gone", func(v views) { v[2].Members = v[2].Members[:1] }, "[0 0 1]"},
		{"a member has another's partition", func(v views) { v[2].Members[0].Assigned, v[2].Members[1].Assigned = ofTopicT(1), ofTopicT(0) }, "[0 0 1]"},
		{"a member has the same partition of another topic", func(v views) { v[2].Members[0].Assigned[0].Topic = "u" }, "[0 0 1]"},
		{"a dynamic member was replaced", func(v views) { v[2].Members[1].ID = "b2" }, "[0 0 1]"},
		{"a static member is replaced without one", func(v views) { static(v, "pod-1") }, "[0 0 0]"},
		{"another instance id cannot take its place without one", func(v views) { static(v, "pod-2") }, "[0 0 1]"},
		{"descriptions of one epoch are one generation, and each later epoch counts", func(v views) { v[0].Epoch, v[1].Epoch, v[2].Epoch = 7, 7, 10 }, "[0 3]"},
		{"the first number that a member reports is no count of rebalances", func(v views) { v[2].Members[0].Generation = 40 }, "[0 0 0]"},
		{"a member that reports no number is still seen to have joined", func(v views) {
			v[1].Members[1].Generation, v[2].Members[1].ID = 40, "b2"
		}, "[0 0 1]"},
	})
}

// headCounts is a group whose generations are given as pairs of an age and a number of members.
func headCounts(pairs ...int) *Group {
	g := &Group{Now: now}
	for _, point := range agesAndOffsets(pairs...) {
		g.Timeline.Generations = append(g.Timeline.Generations, Generation{
			Generation: snapshot.Generation{At: point.At, Members: make([]snapshot.Member, point.Offset)}, Began: point.At,
		})
	}
	return g
}

func TestHeadCountBeforeAGroupFellBehind(t *testing.T) {
	for name, test := range map[string]struct {
		group *Group
		want  int
	}{
		"it lost a member just before":                  {headCounts(3000, 4, 110, 3), 4},
		"it never lost one":                             {headCounts(3000, 3, 110, 4), 0},
		"it lost two in turn, so the first count holds": {headCounts(3000, 4, 200, 3, 110, 2), 4},
		"a rolling deploy had one more for ten seconds": {headCounts(3000, 3, 120, 4, 110, 3), 0},
		"it kept up for half an hour without the one":   {headCounts(3000, 4, 1900, 3), 0},
	} {
		count, _ := test.group.HeadCountBefore(ago(100))
		shouldBe(t, name, count, test.want)
	}
}

func TestWhichSilenceIsAHalt(t *testing.T) {
	// Member a works on partition 0 until 100 s ago. Member b has held partition 1 without a commit since 200 s ago.
	type scene struct {
		*Past
		silence Period
	}
	generation := func(age int, ids ...string) Generation {
		g := snapshot.Generation{At: ago(age), Type: snapshot.TypeClassic}
		for i, id := range ids {
			g.Members = append(g.Members, snapshot.Member{ID: id, Assigned: ofTopicT(int32(i))})
		}
		return Generation{Generation: g}
	}
	base := func() *scene {
		f := newFixture(100)
		f.addSibling(200)
		past := f.derive().PastOver(Period{ago(600), now})
		past.Timeline.Generations = []Generation{generation(600, "a", "b"), generation(10, "a")}
		return &scene{past, Period{ago(100), ago(5)}}
	}
	outcome := func(s *scene) string {
		halt, found := s.HaltIn(s.silence)
		if !found {
			return "no halt"
		}
		return fmt.Sprintf("%d waited %s for %s", halt.Waiting, halt.Length(), halt.Holders[0].ID)
	}
	open := func(state snapshot.State, until int) func(*scene) {
		return func(s *scene) {
			s.Timeline.Generations, s.State, s.silence.Until = s.Timeline.Generations[:1], state, ago(until)
		}
	}
	bothWorked := func(s *scene) { s.Partitions[1].Commits = s.Partitions[0].Commits }
	bothWorkedUntil := func(age int, ids ...string) func(*scene) {
		return func(s *scene) { bothWorked(s); s.Timeline.Generations[1] = generation(age, ids...) }
	}
	idle := func(s *scene) { delete(s.delaysOf, s.Partitions[1]) }
	checkVariants(t, base, outcome, []variant[*scene, string]{
		{"the rebalance waited for the member that had stopped first", nil, "1 waited 1m30s for b"},
		{"a rebalance that is still under way is one", open(snapshot.StatePreparing, 0), "1 waited 1m40s for b"},
		{"a stable group's silence is none", open(snapshot.StateStable, 0), "no halt"},
		{"a silence that ended is not that of the present rebalance", open(snapshot.StatePreparing, 5), "no halt"},
		{"a silence ends its halt with the generation in it, though another rebalance has begun", func(s *scene) {
			s.State, s.silence.Until = snapshot.StatePreparing, now
		}, "1 waited 1m30s for b"},
		{"commits resumed before the rebalance ended", func(s *scene) { s.silence.Until = ago(50) }, "no halt"},
		{"an epoch stops nobody", func(s *scene) { s.Timeline.Generations[1].Type = snapshot.TypeConsumer }, "no halt"},
		{"a rebalance of five seconds delays no commit", func(s *scene) { s.Timeline.Generations[1].At = ago(95) }, "no halt"},
		{"it waited for the session of a member that worked until it died", bothWorkedUntil(55, "a"), "1 waited 45s for b"},
		{"no session is as long as this silence", bothWorkedUntil(10, "a"), "no halt"},
		{"both worked and both stayed, so both may have hung", bothWorkedUntil(55, "a", "b"), "no halt"},
		{"a member that had nothing to read had not stopped", idle, "no halt"},
		{"the only member that worked left too, so nobody waited", func(s *scene) { s.Timeline.Generations[1] = generation(10, "c") }, "no halt"},
		{"an idle member does not count as waiting", func(s *scene) {
			s.Timeline.Generations = []Generation{generation(600, "a", "b", "c"), generation(10, "a", "c")}
		}, "1 waited 1m30s for b"},
	})
}

func TestWhichPartitionMayAwaitItsState(t *testing.T) {
	base := func() *Group {
		g := newFixture(100).derive()
		g.Assignor, g.Partitions[0].HeldSince = clients.Stream, ago(50)
		return g
	}
	checkVariants(t, base, func(g *Group) bool { return g.MayAwaitState(g.Partitions[0]) }, []variant[*Group, bool]{
		{"a Streams member has not committed since it took over", nil, true},
		{"a plain consumer has no state", func(g *Group) { g.Assignor = clients.Range }, false},
		{"a streams group says that the topic's tasks keep state", func(g *Group) { g.Assignor, g.Live.Views[0].Stateful = "", []string{"t"} }, true},
		{"it has committed since, so its state was there", func(g *Group) { g.Partitions[0].HeldSince = ago(150) }, false},
		{"neither a takeover nor a commit was seen", func(g *Group) { g.Partitions[0].HeldSince, g.Partitions[0].Commits = 0, nil }, false},
	})
}
