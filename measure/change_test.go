package measure

import (
	"fmt"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// stepAt is a rate, in records a second, that changes at an age.
func stepAt(age int, before, after float64) func(int) float64 {
	return func(then int) float64 { return map[bool]float64{true: before, false: after}[then >= age] }
}

// consuming gives the fixture ten minutes of some traffic, looked up every 10 s, and a member of some speed that commits every 5 s.
func consuming(traffic, speed func(age int) float64) *fixture {
	f := newFixture(0)
	f.log.TimeIndex = nil
	var end, done float64
	var commits []int
	for age := 599; age >= 0; age-- {
		if age%10 == 9 && traffic(age) > 0 {
			f.log.TimeIndex = append(f.log.TimeIndex, snapshot.TimeIndexEntry{Asked: ago(age + 1), Offset: int64(end), Stamp: ago(age + 1)})
		}
		end += traffic(age)
		if done = min(end, done+speed(age)); age%5 == 0 {
			commits = append(commits, age, int(done))
		}
	}
	f.log.End[0].Offset = int64(end)
	return f.committing(commits...)
}

func changeInWords(g *Group) string {
	if g.Change == nil {
		return "none"
	}
	return fmt.Sprintf("surged %t, slowed %t", g.Change.Surged, g.Change.Slowed)
}

func TestWhatChangedWhenAMemberFellBehind(t *testing.T) {
	const neither, surged, slowed, both = "surged false, slowed false", "surged true, slowed false", "surged false, slowed true", "surged true, slowed true"
	level := func(rate float64) func(int) float64 { return stepAt(0, rate, rate) }
	// knownFrom forgets the commits before an age.
	knownFrom := func(age int, f *fixture) *fixture {
		h := &f.group.History
		h.From, h.Complete, h.Commits[0].Offsets = ago(age), false, h.Commits[0].Offsets.From(ago(age))
		return f
	}
	for name, test := range map[string]struct {
		evidence *fixture
		want     string
	}{
		"it keeps up":                         {consuming(level(10), level(12)), "none"},
		"the traffic doubled":                 {consuming(stepAt(200, 10, 20), level(12)), surged},
		"its speed halved":                    {consuming(level(10), stepAt(200, 12, 5)), slowed},
		"both":                                {consuming(stepAt(200, 10, 20), stepAt(200, 12, 5)), both},
		"the traffic rose by a fifth":         {consuming(stepAt(200, 10, 12), level(10)), neither},
		"the producers had only just started": {consuming(func(age int) float64 { return stepAt(240, 0, stepAt(200, 10, 20)(age))(age) }, level(12)), neither},
		"its earlier speed is not known, and the old traffic would be too much for it": {
			knownFrom(210, consuming(stepAt(200, 10, 20), stepAt(200, 12, 5))), neither,
		},
		"it paused as the traffic rose, and has matched the traffic since": {
			consuming(stepAt(300, 10, 20), func(age int) float64 { return stepAt(300, 12, stepAt(250, 0, 20.1)(age))(age) }), neither,
		},
	} {
		shouldBe(t, name, changeInWords(test.evidence.onOneClock()), test.want)
	}
}

func TestWhichAssignmentWorksAndIsBehind(t *testing.T) {
	base := func() *Group {
		g := oneWorker()
		g.Members[0].Trend.Direction = Steady
		return g
	}
	young := func(g *Group) { g.Whole.Partitions[0].Age = 10 * time.Second }
	checkVariants(t, base, func(g *Group) bool { return g.worksAndIsBehind(&g.Members[0].Assignment) }, []variant[*Group, bool]{
		{"its backlog is old and level", nil, true},
		{"its backlog is new and level", young, false},
		{"its backlog is new and grows", func(g *Group) { young(g); g.Members[0].Trend.Direction = Growing }, true},
	})
}

func TestAStuckPartitionDoesNotMakeItsOwnerSlow(t *testing.T) {
	// The member has just committed, and the partition has stood still for two minutes.
	base := func() *Group {
		g := trending(10, 1000, 1000, 1000)
		g.Members[0].Trend.Direction, g.Partitions[0].SinceProgress = Growing, exactly(2*time.Minute)
		return g
	}
	checkVariants(t, base, func(g *Group) bool { return g.worksAndIsBehind(&g.Members[0].Assignment) }, []variant[*Group, bool]{
		{"nothing else keeps the member busy", nil, false},
		{"it has stood still for only ten seconds", func(g *Group) { g.Partitions[0].SinceProgress = exactly(10 * time.Second) }, true},
		{"it may be waiting for its turn among slow jobs", func(g *Group) { g.Partitions[0].ProduceRate, g.Partitions[0].RateKnown = 0.1, true }, true},
	})
}

func TestTheSpeedSinceAnOnset(t *testing.T) {
	// The onset was 300 s ago, so the speed is taken from the last 200 s where those have enough commits.
	for name, test := range map[string]struct {
		commits    []int
		rebalanced int
		want       float64
	}{
		"four commits in the later part":             {[]int{290, 0, 190, 10, 140, 60, 90, 110, 40, 160}, 0, 1},
		"two, of which one may cover an older batch": {[]int{290, 0, 140, 25, 40, 125}, 0, 0.5},
		"two are all that there are since a deploy":  {[]int{290, 0, 140, 25, 40, 125}, 150, 1},
		"two are all that there are since the onset": {[]int{140, 25, 40, 125}, 0, 1},
		"two that are 5 s apart":                     {[]int{45, 25, 40, 125}, 0, 0},
		"none":                                       {[]int{400, 25}, 0, 0},
	} {
		f := newFixture(0).committing(test.commits...)
		if test.rebalanced > 0 {
			f.generation(test.rebalanced, "a2")
		}
		g := f.onOneClock()
		g.Members[0].Trend, g.Churn = Trend{}, Churn{}
		shouldBe(t, name, g.speedSince(&g.Members[0].Assignment, ago(300)), test.want)
	}
}

func TestWhichTrendIsRestatedAfterAChange(t *testing.T) {
	// The trend spans ten minutes, of which the change has lasted 200 s. A record arrives each second.
	type scene struct {
		*Group
		speed float64
	}
	base := func() *scene {
		g := newFixture(0).derive()
		g.Members[0].Trend = Trend{Direction: Growing, Span: 10 * time.Minute}
		return &scene{g, 0.5}
	}
	checkVariants(t, base, func(s *scene) time.Duration {
		s.restateTrends(&Change{At: ago(200), Behind: []*Assignment{&s.Members[0].Assignment}}, []float64{s.speed})
		return s.Members[0].Trend.Span
	}, []variant[*scene, time.Duration]{
		{"it begins before the change", nil, 200 * time.Second},
		{"it begins after the change", func(s *scene) { s.Members[0].Trend.Span = time.Minute }, time.Minute},
		{"its lag is level", func(s *scene) { s.Members[0].Trend.Direction = Steady }, 10 * time.Minute},
		{"it has not committed since the change", func(s *scene) { s.Members[0].Moved = ago(250) }, 10 * time.Minute},
		{"the group is followed as a whole", func(s *scene) { s.Whole.Trend.Direction = Growing }, 10 * time.Minute},
	})
}

func TestWhichDeparturesAreADeploy(t *testing.T) {
	// A member that had run for long left 600 s ago, and another joined 10 s later.
	base := func() *Group {
		g := afterDepartures(departed(3000, 600, Clean))
		g.Timeline.Joins = []Join{{At: ago(590)}}
		return g
	}
	second := func(age int) func(*Group) {
		return func(g *Group) {
			g.Timeline.Departures, g.Timeline.Joins = append(g.Timeline.Departures, departed(3000, age, Clean)), append(g.Timeline.Joins, Join{At: ago(age - 10)})
		}
	}
	checkVariants(t, base, func(g *Group) int { return len(g.deploys()) }, []variant[*Group, int]{
		{"it was replaced", nil, 1},
		{"the next was replaced a minute later", second(540), 1},
		{"the next was replaced nine minutes later", second(60), 2},
		{"it was evicted and came back", func(g *Group) { g.Timeline.Departures[0].Reason = Evicted }, 0},
		{"a job's next run began", func(g *Group) { g.Timeline.Departures[0].Reason = Finished }, 0},
		{"only a log shows it", func(g *Group) { g.Timeline.Departures[0].GroupSize = 0 }, 0},
		{"the other came five minutes later", func(g *Group) { g.Timeline.Joins[0].At = ago(300) }, 0},
		{"the only join is its own", func(g *Group) { g.Timeline.Departures[0].Joined, g.Timeline.Joins[0].At = ago(620), ago(620) }, 0},
	})
}

func TestWhetherADeployCameWithTheSlowdown(t *testing.T) {
	// The speed fell from 10 to 4 records a second. Each time is an age, and an onset of 400 s may be off by 100 s.
	for name, test := range map[string]struct {
		deploy, slowed, onset int
		want                  string
	}{
		"at the onset": {400, 400, 400, "with it, 6m40s ago"},
		"just after an onset that was estimated too early": {350, 350, 400, "with it, 5m50s ago"},
		"after members that were slow already":             {350, 400, 400, "later"},
		"within a commit or two of slow members":           {390, 400, 400, "with it, 6m30s ago"},
		"before members that were slow from their start":   {480, 480, 400, "with it, 8m0s ago"},
		"before members that were fast at first":           {480, 400, 400, "earlier"},
		"too shortly before it to show that they kept up":  {440, 400, 400, "with it, 7m20s ago"},
		"further before it than the onset can be off":      {550, 550, 400, "earlier"},
	} {
		g := consuming(stepAt(0, 10, 10), stepAt(test.slowed, 10, 4)).onOneClock()
		g.Timeline.Departures, g.Timeline.Joins = []*Departure{departed(0, test.deploy, Clean)}, []Join{{At: ago(test.deploy)}}
		ch := &Change{At: ago(test.onset), Speed: Shift{After: 4}}
		g.placeDeploys(ch, g.Partitions)
		got := map[bool]string{true: "earlier", false: "later"}[ch.Earlier != nil]
		if ch.Deploy != nil {
			got = fmt.Sprint("with it, ", g.Ago(ch.At), " ago")
		}
		shouldBe(t, name, got, test.want)
	}
}

func TestWhenTrafficRoseBetweenTwoLookups(t *testing.T) {
	// The log is looked up 300, 200 and 100 s ago, and began 400 s ago. Each case gives its offsets then and now, and wants that of 150 s ago.
	for name, test := range map[string]struct {
		offsets [4]int64
		want    float64
	}{
		"1 a second before, 3 after and 2 between: it rose halfway": {[4]int64{100, 200, 400, 700}, 250},
		"it fell, and is taken to have been even":                   {[4]int64{300, 600, 800, 900}, 700},
		"a burst in between is taken to have been even":             {[4]int64{100, 200, 600, 700}, 400},
		"so is a lull in between":                                   {[4]int64{300, 600, 700, 1000}, 650},
	} {
		log := &snapshot.Partition{Seen: now, End: snapshot.Series{{At: now, Offset: test.offsets[3]}}}
		for i, offset := range append([]int64{0}, test.offsets[:3]...) {
			log.TimeIndex = append(log.TimeIndex, snapshot.TimeIndexEntry{Asked: ago(400 - 100*i), Offset: offset, Stamp: ago(400 - 100*i)})
		}
		if got := (&Partition{Log: log}).arrivedBy(ago(150)); got < test.want-2 || got > test.want+2 {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestARiseIsPlacedOnlyWhereTheTrafficAroundItIsKnown(t *testing.T) {
	// The lookups show 1 record a second from 400 s ago, 2 from 300 s ago, 3 from 200 s ago and 5 from 100 s ago.
	base := func() *Partition {
		log := &snapshot.Partition{Seen: now, End: agesAndOffsets(0, 1200)}
		for _, point := range agesAndOffsets(400, 100, 300, 200, 200, 400, 100, 700) {
			log.TimeIndex = append(log.TimeIndex, snapshot.TimeIndexEntry{Asked: point.At, Offset: point.Offset, Stamp: point.At})
		}
		return &Partition{Log: log}
	}
	placed := func(p *Partition, age int) bool { return p.arrivedBy(ago(age)) < float64(p.EndAt(ago(age))) }
	shouldBe(t, "between two lookups with known traffic on both sides", placed(base(), 250), true)
	shouldBe(t, "before the first lookup", placed(base(), 450), false)
	shouldBe(t, "after the first lookup, before which records came at an unknown rate", placed(base(), 350), false)
	young := base()
	young.Start = 100
	shouldBe(t, "after the first record of a log, before which none came", placed(young, 350), true)
	sampled := base()
	sampled.Log.End = agesAndOffsets(260, 280, 200, 400, 150, 550, 0, 1200)
	shouldBe(t, "where samples show the log end", placed(sampled, 255), false)
}

func TestSinceWhenALogWasWrittenTo(t *testing.T) {
	// A lookup of 600 s ago finds a record of 200 s ago.
	base := func() *Partition {
		return &Partition{Log: &snapshot.Partition{End: agesAndOffsets(10, 100), TimeIndex: []snapshot.TimeIndexEntry{{Asked: ago(600), Stamp: ago(200)}}}}
	}
	checkVariants(t, base, (*Partition).writtenFrom, []variant[*Partition, snapshot.Time]{
		{"that is its first record", nil, ago(200)},
		{"it has older ones, so the traffic only paused", func(p *Partition) { p.Log.TimeIndex[0].Offset = 50 }, ago(600)},
		{"it was not looked up", func(p *Partition) { p.Log.TimeIndex = nil }, ago(10)},
	})
}

func TestLosingAMemberIsNoSlowdown(t *testing.T) {
	// Two partitions are sent 10 records a second each. From 200 s ago, one member reads both at 12 a second.
	f := consuming(stepAt(0, 10, 10), stepAt(200, 12, 6))
	topic, h := &f.snap.Topics[0], &f.group.History
	topic.Partitions, f.group.Commits, h.Commits = append(topic.Partitions, *f.log), append(f.group.Commits, f.group.Commits[0]), append(h.Commits, h.Commits[0])
	topic.Partitions[1].ID, f.group.Commits[1].Partition, h.Commits[1].Partition = 1, 1, 1
	h.Generations[0].Members = append(h.Generations[0].Members, snapshot.Member{ID: "b", Assigned: ofTopicT(1)})
	f.generation(198, "a")
	h.Generations[1].Members[0].Assigned = ofTopicT(0, 1)
	shouldBe(t, "it handles as much as each did before", changeInWords(f.onOneClock()), "surged false, slowed false")
}

func TestTheLastLookupBeforeATime(t *testing.T) {
	p := &Partition{Log: &snapshot.Partition{End: agesAndOffsets(50, 100), TimeIndex: []snapshot.TimeIndexEntry{{Asked: ago(300)}}}}
	shouldBe(t, "between a lookup and the samples", p.lookupBefore(ago(100)), ago(300))
	shouldBe(t, "samples show the log end at any time", p.lookupBefore(ago(20)), ago(20))
	shouldBe(t, "before every lookup", p.lookupBefore(ago(400)), ago(400))
}
