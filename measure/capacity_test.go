package measure

import (
	"math"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// oneWorker is a group whose member commits every 5 s, and is 1,000 records and 100 s behind on a partition that is sent 10 a second.
func oneWorker() *Group {
	p := &Partition{Topic: &snapshot.Topic{}, Log: &snapshot.Partition{}, End: 1000, Lag: 1000, Backlog: 1000, Age: 100 * time.Second, ProduceRate: 10}
	p.Owner = &Member{Assignment: Assignment{
		Partitions: []*Partition{p}, CommitInterval: CommitInterval{Usual: defaultInterval, Longest: defaultInterval, Basis: Own},
		Trend: Trend{Direction: Shrinking, Produce: 16, Consume: 20},
	}}
	return &Group{Now: now, Members: []*Member{p.Owner}, Whole: Assignment{Partitions: []*Partition{p}}}
}

func lasting(g *Group) { g.Members[0].Harm = Harm{Late: g.Whole.Partitions, CatchingUp: No} }

func TestWhichMemberHasShownItsSpeed(t *testing.T) {
	type speed struct {
		rate  float64
		shown bool
	}
	checkVariants(t, oneWorker, func(g *Group) speed { c := g.Capacity(); return speed{c.MemberRate, c.Shown} }, []variant[*Group, speed]{
		{"it works off a backlog", nil, speed{20, true}},
		{"its backlog is only that of one commit interval", func(g *Group) { g.Whole.Partitions[0].Age = defaultInterval }, speed{20, false}},
		{"it has caught up on records with old timestamps", func(g *Group) { g.Members[0].Trend.CaughtUp = true }, speed{20, false}},
		{"its commits stand still", func(g *Group) { g.Members[0].Trend.Frozen = true }, speed{}},
		{"its speed was not measured", func(g *Group) { g.Members[0].Trend.Consume = 0 }, speed{}},
		{"its trend is not known", func(g *Group) { g.Members[0].Trend.Direction = Undecided }, speed{}},
		{"it is too close to call, and the backlog lasts", func(g *Group) { g.Members[0].Trend.Direction = Undecided; lasting(g) }, speed{20, true}},
	})
}

func TestTheLoadOfAPartition(t *testing.T) {
	type load struct{ rate, backlog float64 }
	growing := func(g *Group) { g.Members[0].Trend.Direction = Growing }
	lull := func(g *Group) { g.Members[0].Trend.Lull = true }
	silent := func(change func(*Group)) func(*Group) {
		return func(g *Group) { change(g); g.Whole.Partitions[0].ProduceRate = 0 }
	}
	checkVariants(t, oneWorker, func(g *Group) load {
		first := g.Capacity().Loads[0]
		return load{math.Round(first.Rate), math.Round(first.Backlog)}
	}, []variant[*Group, load]{
		{"a member that catches up has the present traffic", nil, load{10, 1000}},
		{"one that falls behind has that of its trend", growing, load{16, 1000}},
		{"so has one whose backlog lasts", lasting, load{16, 1000}},
		{"one that has stopped has no trend to go by", func(g *Group) { lasting(g); g.Members[0].Trend = Trend{} }, load{10, 1000}},
		{"one in a lull has that of its trend", lull, load{16, 1000}},
		{"also if nothing arrives in the lull", silent(lull), load{16, 1000}},
		{"or if nothing has arrived since it fell behind", silent(growing), load{16, 1000}},
		{"traffic that has ended is none", silent(func(*Group) {}), load{0, 1000}},
		{"what it has handled in the 2 s since its commit is no backlog", func(g *Group) { g.Members[0].Moved = ago(2) }, load{10, 960}},
		{"a backlog without a commit to measure a lag from counts whole", func(g *Group) {
			g.Members[0].Moved, g.Whole.Partitions[0].Committed = ago(2), snapshot.NoOffset
		}, load{10, 1000}},
	})
}

func TestWhichKeysLimitWorkers(t *testing.T) {
	// Three workers of 20 a second have 50 to spare for 1,000 records. One of them has 10 to spare.
	keys := func(sample snapshot.KeySample) func(*Group) {
		return func(g *Group) { g.Whole.Partitions[0].Log.Keys = &sample }
	}
	checkVariants(t, oneWorker, func(g *Group) time.Duration { return g.Capacity().CatchUpByKey(3) }, []variant[*Group, time.Duration]{
		{"keys were not sampled", nil, 20 * time.Second},
		{"the partition could not be read", func(g *Group) { g.Whole.Partitions[0].Log = nil }, 20 * time.Second},
		{"no record has a key", keys(snapshot.KeySample{Records: 50, Keyless: 50}), 20 * time.Second},
		{"all have one key", keys(snapshot.KeySample{Records: 50, Hottest: []snapshot.KeyCount{{Records: 50}}}), 100 * time.Second},
	})
}

func TestTimeToWorkOffALoad(t *testing.T) {
	shouldBe(t, "no backlog, and traffic within its speed", Load{Rate: 10}.catchUp(10), 0)
	shouldBe(t, "no backlog yet, and twice the traffic", Load{Rate: 20}.catchUp(10), Unbounded)
	shouldBe(t, "a backlog, and 5 a second to spare", Load{Rate: 5, Backlog: 50}.catchUp(10), 10*time.Second)
}

func TestTheHottestPartition(t *testing.T) {
	one, other := &Partition{Topic: &snapshot.Topic{}}, &Partition{Topic: &snapshot.Topic{}}
	hottest := func(partitions []*Partition, rates ...float64) float64 {
		var c Capacity
		for i, rate := range rates {
			c.Loads = append(c.Loads, Load{Partition: partitions[i*len(partitions)/len(rates)], Rate: rate})
		}
		if load := c.Hottest(); load != nil {
			return load.Rate
		}
		return 0
	}
	shouldBe(t, "even traffic", hottest([]*Partition{one}, 10, 11, 12), 0)
	shouldBe(t, "three are hot", hottest([]*Partition{one}, 1, 1, 1, 1, 30, 50, 40), 50)
	shouldBe(t, "a busy topic beside a quiet one", hottest([]*Partition{one, other}, 1, 1, 50, 50), 0)
}

func TestAStickyAssignorMovesWhatNobodyKeeps(t *testing.T) {
	// Each partition is given by the index of its owner among three members, or -1. Their rates are 1 and 2, and two members remain.
	for name, test := range map[string]struct {
		owners []int
		want   [2]float64
	}{
		"each keeps its own":                        {[]int{1, 0}, [2]float64{2, 1}},
		"one gives up what is more than its share":  {[]int{1, 1}, [2]float64{2, 1}},
		"the partition of a member that goes moves": {[]int{2, 0}, [2]float64{2, 1}},
		"one without an owner displaces none":       {[]int{-1, 0}, [2]float64{2, 1}},
	} {
		c := Capacity{group: &Group{Members: []*Member{{}, {}, {}}}}
		for i, owner := range test.owners {
			if c.Loads = append(c.Loads, Load{Partition: &Partition{}, Rate: float64(i + 1)}); owner >= 0 {
				c.Loads[i].Partition.Owner = c.group.Members[owner]
			}
		}
		dealt := c.deal(2)
		shouldBe(t, name, [2]float64{dealt[0].Rate, dealt[1].Rate}, test.want)
	}
}
