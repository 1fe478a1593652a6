package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// departed is a member of a group of two that came and went at these ages. It had come before anything known if joined is 0.
func departed(joined, left int, reason Reason) *Departure {
	d := &Departure{Member: &snapshot.Member{ID: "a"}, Name: "a", At: ago(left), GroupSize: 2, Reason: reason, byQuiet: reason}
	if joined != 0 {
		d.Joined = ago(joined)
	}
	return d
}

// afterDepartures is a group with an hour of history, and a rebalance for each departure that a generation shows.
func afterDepartures(departures ...*Departure) *Group {
	g := &Group{Now: now, Kind: Classic, Live: &snapshot.Group{}, Timeline: Timeline{From: ago(3600), Long: true, Departures: departures}}
	for _, d := range departures {
		if !d.Unsettled {
			g.Timeline.Rebalances = append(g.Timeline.Rebalances, Rebalance{At: d.At, Steps: 1, Changes: 1})
		}
	}
	return g
}

func TestWhichRestartsPeopleAccountFor(t *testing.T) {
	twice := func(reason Reason) []*Departure {
		return []*Departure{departed(0, 60, reason), departed(55, 10, reason)}
	}
	for name, test := range map[string]struct {
		departures []*Departure
		// joined is the age at which the present member came.
		joined, repeats int
	}{
		"a whole group is restarted twice":            {twice(Clean), 5, 0},
		"so is one whose quiet says nothing":          {twice(Unexplained), 5, 0},
		"a second crash is no deploy":                 {twice(Expired), 5, 1},
		"one member is closed twice while one stays":  {twice(Clean), 3000, 1},
		"the runs of a job are no restarts":           {twice(Finished), 3000, 0},
		"one deploy replaces two members":             {[]*Departure{departed(0, 60, Clean), departed(0, 10, Clean)}, 3000, 0},
		"a crash of long ago is not part of this run": {[]*Departure{departed(0, 3000, Expired), departed(2990, 10, Expired)}, 5, 0},
	} {
		g := afterDepartures(test.departures...)
		g.Members = []*Member{{Joined: ago(test.joined)}}
		g.measureChurn()
		shouldBe(t, name, g.Churn.Repeats, test.repeats)
		shouldBe(t, name+", so it churns", g.Churn.Churning(), test.repeats > 0)
	}
	over := afterDepartures(departed(0, 660, Expired), departed(655, 610, Expired))
	over.measureChurn()
	shouldBe(t, "crashes 50 s apart that ended ten minutes ago", over.Churn.Churning(), false)
}

func TestMembersThatNeverSettledCountAsRebalances(t *testing.T) {
	for age, want := range map[int]int{100: 2, 3000: 1} {
		unsettled := departed(age+5, age, Expired)
		unsettled.Unsettled = true
		g := afterDepartures(unsettled, departed(0, 10, Clean))
		g.measureChurn()
		shouldBe(t, "a rebalance, and a member that came and went "+inSeconds(age).String()+" ago", g.Churn.Rebalances.Count, want)
	}
}

func TestThePaceOfEvictions(t *testing.T) {
	// Members with a poll limit of 8 s are evicted every 10 s.
	base := func() *Group {
		g := afterDepartures(departed(0, 20, Evicted), departed(18, 10, Evicted))
		g.Timeline.Departures[0].Quiet, g.Timeline.Departures[1].Quiet = 8*time.Second, 8*time.Second
		return g
	}
	checkVariants(t, base, func(g *Group) time.Duration { g.measureChurn(); return g.Churn.Evictions.Pace }, []variant[*Group, time.Duration]{
		{"history shows it", nil, 10 * time.Second},
		{"one eviction shows none", func(g *Group) { g.Timeline.Departures = g.Timeline.Departures[1:] }, unseenCycle},
		{"two in a short window may not be typical", func(g *Group) { g.Timeline.Long = false }, unseenCycle},
	})
}

func TestWhatIsATakeover(t *testing.T) {
	base := func() *Departure {
		d := departed(0, 10, Unexplained)
		d.Member.InstanceID, d.Returned, d.Successor = "pod-1", d.At, &snapshot.Member{ID: "a2", InstanceID: "pod-1"}
		return d
	}
	checkVariants(t, base, func(d *Departure) int { return len(afterDepartures(d).Takeovers()) }, []variant[*Departure, int]{
		{"an instance id went straight to another member id", nil, 1},
		{"a dynamic member was replaced", func(d *Departure) { d.Member.InstanceID, d.Successor.InstanceID = "", "" }, 0},
		{"an evicted static member came back", func(d *Departure) { d.Reason = Evicted }, 0},
		{"the instance id was free in between", func(d *Departure) { d.Returned = ago(5) }, 0},
		{"the newcomer has its own instance id", func(d *Departure) { d.Successor.InstanceID = "pod-2" }, 0},
	})
}

func TestWhatIsARedeployAfterAnEviction(t *testing.T) {
	// A member was evicted 100 s ago. The only member of today joined 40 s ago, with the same settings.
	base := func() *Group {
		g := afterDepartures(departed(500, 100, Evicted))
		evicted := g.Timeline.Departures[0]
		evicted.Member.SessionTimeout, evicted.Member.RebalanceTimeout, evicted.Assignor = 45*time.Second, time.Minute, clients.Range
		g.Assignor, g.Members = clients.Range, []*Member{{Member: *evicted.Member, Joined: ago(40)}}
		return g
	}
	longerLimit := func(g *Group) { g.Members[0].RebalanceTimeout = 5 * time.Minute }
	another := func(age int, reason Reason) func(*Group) {
		return func(g *Group) { g.Timeline.Departures = append(g.Timeline.Departures, departed(500, age, reason)) }
	}
	checkVariants(t, base, func(g *Group) bool { return g.redeployedAfter(g.Timeline.Departures[0]) }, []variant[*Group, bool]{
		{"the evicted member has only come back", nil, false},
		{"it has a longer poll limit", longerLimit, true},
		{"it has another session timeout", func(g *Group) { g.Members[0].SessionTimeout = 10 * time.Second }, true},
		{"it has another assignor", func(g *Group) { g.Assignor = clients.RoundRobin }, true},
		{"an epoch's assignor is not known, so it is no change", func(g *Group) { g.Timeline.Departures[0].Assignor = "" }, false},
		{"the old members were shut down after the eviction", another(50, Clean), true},
		{"a job's run ended after the eviction", another(50, Finished), true},
		{"a shutdown before the eviction cured nothing", another(200, Clean), false},
		{"a crash after it is no deploy", another(50, Expired), false},
		{"one was shut down, and one that saw the eviction still runs", func(g *Group) { another(50, Clean)(g); g.Members[0].Joined = ago(200) }, false},
		{"a member with other settings ran beside the evicted one all along", func(g *Group) { longerLimit(g); g.Members[0].Joined = ago(500) }, false},
		{"nobody runs", func(g *Group) { g.Members = nil }, false},
		{"a log does not show the evicted member's settings", func(g *Group) { longerLimit(g); g.Timeline.Departures[0].GroupSize = 0 }, false},
	})
}

func TestWhoWasReplacedWhileListed(t *testing.T) {
	// Each member is named by the first letter of its id. The one in question is a.
	for name, test := range map[string]struct {
		views  [][]string
		joined int
		want   bool
	}{
		"a second of its name came while it was listed":       {[][]string{{"a", "b"}, {"a", "a2", "b"}}, 0, true},
		"the second came after it had left":                   {[][]string{{"a", "b"}, {"a2", "b"}}, 0, false},
		"two had that name all along":                         {[][]string{{"a", "a2"}, {"a", "a2"}}, 0, false},
		"it was itself the second of its name":                {[][]string{{"b"}, {"a", "a2", "b"}}, 0, false},
		"the second came and it stayed through another view":  {[][]string{{"a"}, {"a", "a2"}, {"a", "a2"}}, 0, true},
		"it was away for a view before the second came":       {[][]string{{"a"}, {}, {"a", "a2"}}, 0, true},
		"a new name came soon after it had started":           {[][]string{{"b", "a"}, {"c", "b", "a"}}, 40, true},
		"a new name came long after it had started":           {[][]string{{"a", "b"}, {"a", "b", "c"}}, 600, false},
		"a new name came, and its own start is not known":     {[][]string{{"a", "b"}, {"a", "b", "c"}}, 0, false},
		"it had just started, and only known names are there": {[][]string{{"a", "b"}, {"a", "b2"}}, 40, false},
	} {
		f := &fixture{group: &snapshot.Group{}}
		for i, ids := range test.views {
			f.describe(30-10*i, snapshot.StatePreparing, ids...)
		}
		d := departed(test.joined, 0, Silent)
		d.Member.ClientID = "a"
		g := afterDepartures(d)
		g.Live = f.group
		shouldBe(t, name, g.replacedWhileListed(d), test.want)
	}
}

func TestWhoLeftWithoutSettling(t *testing.T) {
	base := func() *Group {
		f, g := &fixture{group: &snapshot.Group{}}, afterDepartures()
		f.describe(30, snapshot.StateStable, "a")
		f.describe(20, snapshot.StatePreparing, "a", "b")
		f.describe(10, snapshot.StatePreparing, "a")
		g.Live = f.group
		return g
	}
	checkVariants(t, base, func(g *Group) int { return len(g.findUnsettled()) }, []variant[*Group, int]{
		{"it came and went within the rebalance", nil, 1},
		{"it was there from the first description", func(g *Group) { g.Live.Views = g.Live.Views[1:] }, 0},
		{"a generation has it", func(g *Group) {
			g.Timeline.Generations = []Generation{{Generation: snapshot.Generation{At: ago(15)}, Joined: []*snapshot.Member{{ID: "b"}}}}
		}, 0},
		{"it was given a partition", func(g *Group) { g.Live.Views[1].Members[1].Assigned = ofTopicT(0) }, 0},
	})
}

func TestAMemberThatLeftAndCameBackBetweenTwoSamples(t *testing.T) {
	// The member of a KIP-848 group has not committed for 100 s, and the epoch has risen by two.
	base := func() *Group {
		g := newFixture(100).derive()
		before := g.Timeline.Generations[0]
		before.Members[0].SessionTimeout, before.Members[0].RebalanceTimeout = 0, 0
		g.Kind, g.Timeline.Generations = Consumer, []Generation{before, {Generation: snapshot.Generation{At: now, Members: before.Members}, Began: now, Steps: 2}}
		return g
	}
	latest := func(g *Group) *Generation { return &g.Timeline.Generations[1] }
	checkVariants(t, base, func(g *Group) int { g.findDepartures(); return len(g.Timeline.Departures) }, []variant[*Group, int]{
		{"one epoch for its leaving and one for its return", nil, 1},
		{"one epoch is not enough for both", func(g *Group) { latest(g).Steps = 1 }, 0},
		{"a classic member would have come back under a new id", func(g *Group) { g.Kind = Classic }, 0},
		{"history would have shown it", func(g *Group) { latest(g).recorded = true }, 0},
		{"a newcomer accounts for the epochs", func(g *Group) { latest(g).Joined = []*snapshot.Member{{ID: "b"}} }, 0},
		{"it was before the span that was asked for", func(g *Group) { g.Timeline.From = now + 1 }, 0},
	})
}

func TestWhoWasHeldUpByAKnownOffender(t *testing.T) {
	// Member a left after a minute of quiet. Member b was evicted two minutes before.
	base := func() *Group {
		g := afterDepartures(departed(0, 120, Evicted))
		g.Timeline.Departures[0].Name = "b"
		return g
	}
	heldUp := func(g *Group) bool {
		d := departed(0, 0, Silent)
		d.Quiet = time.Minute
		return g.heldUpByAnother(d)
	}
	checkVariants(t, base, heldUp, []variant[*Group, bool]{
		{"the other is the likelier offender", nil, true},
		{"nobody was evicted before", func(g *Group) { g.Timeline.Departures = nil }, false},
		{"the other was shut down", func(g *Group) { g.Timeline.Departures[0].byQuiet = Clean }, false},
		{"the other left in the same rebalance, so neither is known", func(g *Group) { g.Timeline.Departures[0].At = now }, false},
		{"that eviction was half an hour ago", func(g *Group) { g.Timeline.Departures[0].At = ago(1800) }, false},
		{"it is itself the one that was evicted", func(g *Group) { g.Timeline.Departures[0].Name = "a" }, false},
	})
}
