package measure

import (
	"slices"
	"testing"
)

// longBehind is a partition that has been sent ten records a second for ten minutes, and whose backlog is 100 s old.
// Its commits are 5 s apart and left 1,000 records, but for the last ones that are given.
func longBehind(lastLags ...int64) *Group {
	g := trending(5, append(slices.Repeat([]int64{1000}, 120), lastLags...)...)
	g.Partitions[0].Dated, g.Partitions[0].Age = true, inSeconds(100)
	return g
}

func TestATrendAgainstTheTrafficOfAnOldBacklog(t *testing.T) {
	of := func(direction Direction, produce, consume float64) Trend {
		return Trend{Direction: direction, Produce: produce, Consume: consume}
	}
	inLull, afterBurst := of(Shrinking, 2, 8), of(Steady, 30, 30)
	backlog := func(change func(*Partition)) *Group { g := longBehind(); change(g.Partitions[0]); return g }
	young := backlog(func(p *Partition) { p.Age = inSeconds(30) })
	// A row that wants nothing leaves its trend as it was measured.
	for name, c := range map[string]struct {
		group          *Group
		measured, want Trend
	}{
		"lag falls in a lull, at less than the lasting traffic": {longBehind(), inLull, Trend{Direction: Growing, Lull: true, Produce: 10, Consume: 8}},
		"it barely falls in a lull":                             {longBehind(), of(Shrinking, 2, 2.1), Trend{Direction: Growing, Lull: true, Produce: 10, Consume: 2.1}},
		"it is faster than a lull, by too few records to fall":  {longBehind(), of(Steady, 2, 8), Trend{Direction: Growing, Lull: true, Produce: 10, Consume: 8}},
		"it is level in a lull, at less than that":              {longBehind(), of(Steady, 2, 2), of(Growing, 10, 2)},
		"it falls in a lull, at twice that":                     {group: longBehind(), measured: of(Shrinking, 2, 20)},
		"it falls slowly, and there is no lull":                 {group: longBehind(), measured: of(Shrinking, 10, 10.5)},
		"it grows even in a lull":                               {group: longBehind(), measured: of(Growing, 2, 1)},
		"its direction is not known yet":                        {longBehind(), of(Undecided, 2, 2), of(Undecided, 10, 2)},
		"it rose only as in bursts that were worked off":        {group: longBehind(), measured: Trend{Direction: Steady, UsualBurst: true, Produce: 2, Consume: 1}},
		"the backlog is too young to span a wave":               {group: young, measured: inLull},
		"no timestamps show the past traffic":                   {group: backlog(func(p *Partition) { p.Dated = false }), measured: inLull},
		"what is old is a transaction marker":                   {group: backlog(func(p *Partition) { p.Backlog = 0 }), measured: inLull},

		"a level trend spans a burst, which will not last":  {longBehind(), afterBurst, of(Steady, 10, 30)},
		"it does, and the backlog is young":                 {group: young, measured: afterBurst},
		"a fall spans a burst, and shows the lead as it is": {group: longBehind(), measured: of(Shrinking, 30, 40)},
		"a level trend is at about the lasting traffic":     {group: longBehind(), measured: of(Steady, 10.5, 10.5)},
	} {
		if c.want == (Trend{}) {
			c.want = c.measured
		}
		shouldBe(t, name, c.group.allowForLull(c.measured, c.group.Partitions), c.want)
	}
}

func TestAFallWithinTheErrorOfTwoRatesIsLevel(t *testing.T) {
	g := longBehind()
	shouldBe(t, "a hundredth faster", g.allowForLull(Trend{Direction: Shrinking, Produce: 10, Consume: 10.1}, g.Partitions).Direction, Steady)
	shouldBe(t, "level, by commits that look slow", g.allowForLull(Trend{Direction: Steady, Produce: 10, Consume: 9}, g.Partitions).Direction, Steady)
}

func TestALevelTrendOverALongSpanIsHeldAgainstItsRates(t *testing.T) {
	// It handles 10 records a second in the last 100 s, less what its lag has grown by.
	direction := func(consume float64, span int, grown int64) Direction {
		g := longBehind(1000+grown, 1000+grown)
		return g.allowForLull(Trend{Direction: Steady, Produce: 10, Consume: consume, Span: inSeconds(span)}, g.Partitions).Direction
	}
	shouldBe(t, "a fifth too slow for five minutes", direction(8, 300, 200), Growing)
	shouldBe(t, "it was, and has matched its traffic since", direction(8, 300, 0), Steady)
	shouldBe(t, "for a minute, which the timing of commits explains", direction(8, 60, 200), Steady)
	shouldBe(t, "a tenth too slow", direction(9, 300, 200), Growing)
	shouldBe(t, "a twentieth too slow, which the error of two rates explains", direction(9.5, 300, 200), Steady)
}

func TestWhetherAConsumerOutpacesItsUsualTraffic(t *testing.T) {
	// Each sign is 30 s of traffic: a dot is 10 records a second, and a bar is 100.
	for name, c := range map[string]struct {
		traffic string
		speed   float64
		want    bool
	}{
		"twice as fast, but for two bursts":      {"...|.......|........", 20, true},
		"a third burst is no chance":             {"...|.......|....|...", 20, false},
		"one burst took nearly half of the time": {"...|||||||||........", 20, true},
		"the traffic was high until of late":     {"||||||||||||........", 20, false},
		"two bursts that each took a minute":     {"...||......||.......", 20, true},
		"it only matches the usual traffic":      {"...|................", 10, false},
	} {
		g := longBehind()
		log := g.Partitions[0].Log
		log.End, g.Members[0].Trend.Consume = agesAndOffsets(600, 1), c.speed
		for i, sign := range c.traffic {
			rate := map[rune]int{'.': 10, '|': 100}[sign]
			log.End = append(log.End, agesAndOffsets(570-30*i, int(log.End.Last().Offset)+30*rate)...)
		}
		shouldBe(t, name, g.mayCatchUp(&g.Members[0].Assignment), c.want)
	}
}

func TestTheSpeedOfAConsumerAtWork(t *testing.T) {
	// It commits ten records at each of some ages. Its commits are usually 5 s apart.
	every5s := func(from, until int) (ages []int) {
		for age := from; age >= until; age -= 5 {
			ages = append(ages, age)
		}
		return ages
	}
	for name, c := range map[string]struct {
		ages    []int
		backlog int
		want    float64
	}{
		"it has worked all along":                   {every5s(290, 0), 280, 2},
		"one outage is no part of its speed":        {append(every5s(300, 250), every5s(100, 0)...), 280, 2},
		"a second stall is":                         {slices.Concat(every5s(300, 280), every5s(170, 160), every5s(70, 0)), 300, 220.0 / 195},
		"it was idle at times before its backlog":   {slices.Concat([]int{300, 260, 220, 180, 140}, every5s(100, 0)), 100, 2},
		"it was slow at times, behind an older one": {slices.Concat([]int{300, 260, 220, 180, 140}, every5s(100, 0)), 300, 250.0 / 300},
	} {
		var commits []int
		for i, age := range c.ages {
			commits = append(commits, age, 10*(i+1))
		}
		g := newFixture(0).committing(commits...).onOneClock()
		a := &g.Members[0].Assignment
		a.Trend.Span, a.CommitInterval = inSeconds(300), CommitInterval{Usual: inSeconds(5), Longest: inSeconds(5), Basis: Own}
		shouldBe(t, name, g.speedAtWork(a, inSeconds(c.backlog)), c.want)
	}
}

func TestWhichLullMayBeACatchUp(t *testing.T) {
	// It kept up with a record a second until five minutes ago, and its lag falls at present.
	base := func() *Group {
		g := newFixture(280).onOneClock()
		g.Members[0].Trend = Trend{Lull: true, Consume: 1}
		return g
	}
	checkVariants(t, base, func(g *Group) bool { return g.mayCatchUp(&g.Members[0].Assignment) }, []variant[*Group, bool]{
		{"it is no faster than the traffic that it kept up with", nil, false},
		{"it is a fifth faster", func(g *Group) { g.Members[0].Trend.Consume = 1.2 }, true},
		{"it is, and a load of 300 records has just ended", func(g *Group) {
			g.Members[0].Trend.Consume, g.Partitions[0].Log.End = 1.2, agesAndOffsets(0, 900)
		}, true},
		{"it has stopped", func(g *Group) { g.Members[0].Trend.Consume, g.History.From = 0, ago(200) }, false},
		{"it was never seen to keep up, so the traffic may be a load that has ended", func(g *Group) { g.History.From = ago(200) }, true},
	})
}

func TestWhenARiseOfLagHasTurned(t *testing.T) {
	type rise struct {
		*Group
		whole Trend
		ages  []int
	}
	// For the last 45 s, the consumer has been twice as fast as the traffic. The ages are those of its troughs.
	base := func() *rise {
		return &rise{longBehind(950, 900, 850, 800, 750, 700, 650, 600, 550), Trend{Direction: Growing}, []int{300, 45, 30, 15, 0}}
	}
	turned := func(r *rise) bool {
		var troughs []trough
		for _, age := range r.ages {
			troughs = append(troughs, trough{ago(age), r.Partitions[0].LagAt(ago(age))})
		}
		return r.turned(r.Partitions, troughs, r.whole).Direction == Shrinking
	}
	checkVariants(t, base, turned, []variant[*rise, bool]{
		{"four commits over 45 s show it", nil, true},
		{"lag had not been growing", func(r *rise) { r.whole.Direction = Steady }, false},
		{"no trough is older than those", func(r *rise) { r.ages = r.ages[1:] }, false},
		{"only three commits show it", func(r *rise) { r.ages = []int{300, 45, 20, 0} }, false},
		{"four show it, over 15 s", func(r *rise) { r.ages = []int{300, 15, 10, 5, 0} }, false},
		{"the backlog is too young to give the lasting traffic", func(r *rise) { r.Partitions[0].Age = inSeconds(30) }, false},
	})
}
