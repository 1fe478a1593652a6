package measure

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestAGroupInAnEarlierOnesRoomIsMeasuredTheSame(t *testing.T) {
	healthy, stalled := newFixture(5), newFixture(300)
	want := *healthy.derive().Partitions[0]
	for range 3 {
		Derive(&stalled.snap, Subject{Name: "g", Clock: &Reading{Offset: time.Minute}}).Release()
		g := healthy.derive()
		if got := *g.Partitions[0]; !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		g.Release()
	}
}

func TestAShelfGivesOutListsThatAreZeroedAndApart(t *testing.T) {
	var s shelf[int]
	for round := range 3 {
		first, second := s.take(2), s.take(1+round%2)
		if slices.Max(slices.Concat(first, second)) != 0 {
			t.Fatalf("round %d got %v and %v", round, first, second)
		}
		first[0], first[1] = 1, 1
		if _ = append(first, 1); second[0] != 0 {
			t.Fatalf("round %d: the first list reaches into the second", round)
		}
		second[0] = 1
		s.empty()
	}
}

func TestAPartitionThatTwoMembersHoldCountsOnceInTheGroupsPlot(t *testing.T) {
	f := newFixture(300)
	f.generation(590, "a", "b")
	members := f.group.Views[0].Members
	members[1].Assigned = members[0].Assigned
	g := f.derive()
	whole, each := g.Plots(g.PlotTimes(3))
	if whole[2] != 300 || !slices.Equal(whole, each[0]) || !slices.Equal(whole, each[1]) {
		t.Errorf("the group has %v and its members %v, want each to end at 300", whole, each)
	}
}
