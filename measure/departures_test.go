package measure

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestReasonFollowsFromTheQuiet(t *testing.T) {
	for quiet, want := range map[int]Reason{1: Clean, 46: Expired, 80: Unexplained, 122: Evicted, 200: Silent} {
		f := newFixture(250)
		f.generation(250 - quiet)
		if got := f.derive().Timeline.Departures[0].Reason; got != want {
			t.Errorf("after %d s: %d, want %d", quiet, got, want)
		}
	}
}

func TestDeploysAreNoLoop(t *testing.T) {
	for name, test := range map[string]struct {
		generations [][]string
		repeats     int
	}{
		"one deploy":            {[][]string{{"a", "b"}, {"a2", "b"}, {"a2", "b2"}}, 0},
		"two deploys":           {[][]string{{"a", "b"}, {"a2", "b"}, {"a2", "b2"}, {"a2", "b3"}, {"a3", "b3"}}, 0},
		"one member, and again": {[][]string{{"a", "b"}, {"a", "b2"}, {"a", "b3"}, {"a", "b4"}}, 2},
	} {
		f := newFixture(0)
		for i, members := range test.generations {
			f.generation(100-20*i, members...)
		}
		if got := f.derive().Churn.Repeats; got != test.repeats {
			t.Errorf("%s: %d repeats, want %d", name, got, test.repeats)
		}
	}
}

func TestAbandonedRoundsAreNoEviction(t *testing.T) {
	for skipped, want := range map[int32]Reason{0: Evicted, 1: Evicted, 4: Unexplained} {
		f := newFixture(250)
		f.generation(128)
		f.group.History.Generations[1].Number += skipped
		if got := f.derive().Timeline.Departures[0].Reason; got != want {
			t.Errorf("after %d skipped generations: %d, want %d", skipped, got, want)
		}
	}
}

func TestAMemberThatIsReplacedWhileListedHasDied(t *testing.T) {
	for name, test := range map[string]struct {
		during []string
		want   Reason
	}{
		"it leaves first":           {nil, Silent},
		"its successor comes first": {[]string{"a", "a2"}, Expired},
	} {
		f := newFixture(100)
		f.group.History, f.group.Samples = snapshot.History{}, []snapshot.Time{ago(40), ago(20), now}
		f.group.Views[0].First, f.group.Views[0].Last, f.group.Commits[0].Offsets[0].At = ago(40), ago(21), ago(40)
		f.group.Views[0].Members[0].SessionTimeout, f.group.Views[0].Members[0].RebalanceTimeout = 0, 0
		f.describe(20, snapshot.StatePreparing, test.during...)
		f.describe(0, snapshot.StateStable, "a2")
		if got := f.derive().Timeline.Departures[0].Reason; got != test.want {
			t.Errorf("%s: %d, want %d", name, got, test.want)
		}
	}
}

func TestMembersThatComeAndGoWithinARebalance(t *testing.T) {
	f := newFixture(100)
	f.group.Views[0].First, f.group.Views[0].Last = ago(90), ago(90)
	f.describe(80, snapshot.StatePreparing, "a", "b")
	f.describe(40, snapshot.StatePreparing, "a", "b2")
	f.describe(0, snapshot.StatePreparing, "a", "b3")
	if unsettled := slices.DeleteFunc(f.derive().Timeline.Departures, func(d *Departure) bool { return !d.Unsettled }); len(unsettled) != 2 || unsettled[1].Member.ID != "b2" || unsettled[1].Joined != ago(40) {
		t.Errorf("got %+v, want b and b2", unsettled)
	}
}

func TestAJobIsKnownByItsRegularRuns(t *testing.T) {
	for name, test := range map[string]struct {
		starts []int
		period time.Duration
	}{
		"regular":   {[]int{290, 220, 150, 80}, 70 * time.Second},
		"irregular": {[]int{290, 270, 150, 80}, 0},
	} {
		f := newFixture(0)
		f.commits(70, func(age int) int { return 600 - age })
		f.generation(300)
		for _, start := range test.starts {
			f.generation(start, "b")
			f.generation(start - 10)
		}
		var period time.Duration
		if job := f.derive().Churn.Job; job != nil {
			period = job.Period
		}
		if period != test.period {
			t.Errorf("%s: a period of %s", name, period)
		}
	}
}
