package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestThePresentOfARunOnLogsAlone(t *testing.T) {
	zoned, local := javaLine(60, ""), javaLine(60, "").inFile("local.log")
	for name, c := range map[string]linesCase[snapshot.Time]{
		"a file without a zone ends two hours later, as a zone explains": saying(now, zoned, local.inZone(2)),
		"it ends twenty hours later, as no zone explains":                saying(now.Add(20*time.Hour), zoned, local.inZone(20)),
		"the only file has times of day alone":                           saying(local.atTenWithoutDate().At, local.atTenWithoutDate()),
	} {
		shouldBe(t, name, onlyLines(c.lines...).derive().Now, c.want)
	}
}

func TestAGenerationGivesALogItsZone(t *testing.T) {
	type evidence struct {
		generations []Generation
		lines       []logLine
	}
	// History has generation 7 begin 1,000 s ago, and a log that is two hours ahead has it too.
	base := func() *evidence {
		seventh := Generation{Generation: snapshot.Generation{At: ago(1000), Number: 7}, recorded: true}
		return &evidence{[]Generation{seventh}, []logLine{generationLine(1000, 7).inZone(2)}}
	}
	timing := func(e *evidence) Timing {
		g := &Group{Name: "g", Now: now, Snapshot: &newFixture(0).withLines(e.lines...).snap, Timeline: Timeline{Generations: e.generations}}
		g.readLog(true)
		for _, event := range g.Log.Events {
			if event.Zoneless {
				return event.Timing
			}
		}
		return Untimed
	}
	byBroker := func(e *evidence, age int, kind snapshot.LogKind) {
		e.lines = append(e.lines, brokerLine(age, kind).numbered(7))
	}
	checkVariants(t, base, timing, []variant[*evidence, Timing]{
		{"history has the generation", nil, Timed},
		{"samples saw it begin", func(e *evidence) { e.generations[0].recorded, e.generations[0].Steps = false, 1 }, Timed},
		{"it was in force at the first sample", func(e *evidence) { e.generations[0].recorded = false }, AtTheLatest},
		{"neither gives its number", func(e *evidence) { e.generations[0].Number, e.lines[0].Generation = 0, 0 }, AtTheLatest},
		{"a static member's replacement repeats the number", func(e *evidence) {
			e.generations = append(e.generations, e.generations[0])
			e.generations[1].At = ago(500)
		}, Timed},
		{"no zone explains the two times", func(e *evidence) { e.generations[0].At = ago(600) }, AtTheLatest},
		{"a group of that name had the number two days ago", func(e *evidence) { e.lines[0] = generationLine(1000, 7).inZone(-48) }, AtTheLatest},
		{"the log has times of day alone", func(e *evidence) {
			e.lines[0], e.generations[0].At = e.lines[0].atTenWithoutDate(), roundDown(ago(1000), zoneStep)
		}, Timed},
		{"it has times of day alone, and another generation", func(e *evidence) { e.lines[0] = e.lines[0].atTenWithoutDate().numbered(3) }, AtTheLatest},
		{"the line is of the rebalance that ends the generation", func(e *evidence) { e.lines[0].Kind = snapshot.LogRebalance }, AtTheLatest},
		{"a log with a zone has the generation", func(e *evidence) { e.generations = nil; byBroker(e, 1000, snapshot.LogGeneration) }, Timed},
		{"that log has only its end", func(e *evidence) { e.generations = nil; byBroker(e, 1000, snapshot.LogRebalance) }, AtTheLatest},
		{"that log repeats the number later", func(e *evidence) { byBroker(e, 500, snapshot.LogGeneration) }, Timed},
	})
}

func TestALogWithoutAZoneIsAsFreshAsItCanBe(t *testing.T) {
	const hour = 3600
	evicted := javaLine(2*hour, snapshot.LogPollTimeout).inZone(0).last()
	filler := func(age int) logLine { return javaLine(age, "").inFile("other.log") }
	fifth, ninth := generationLine(4*hour, 5).inZone(0).inFile("app.log.1").last(), generationLine(3*hour, 9).inZone(0).last()
	// The cluster shows generation 10 begin an hour ago.
	live := func(lines ...logLine) *fixture {
		f := newFixture(0).withLines(lines...)
		f.group.History.Generations[0].At, f.group.History.Generations[0].Number = ago(hour), 10
		return f
	}
	written := func(age int, f *fixture) *fixture { f.snap.Log.Files[0].Modified = ago(age); return f }
	for name, c := range map[string]struct {
		run    *fixture
		hours  time.Duration
		timing Timing
	}{
		"its last line may be of now":                       {live(evicted), 0, AtTheLatest},
		"its file was last written two hours ago":           {written(2*hour, live(evicted)), 2, AtTheLatest},
		"a quiet file follows it":                           {live(evicted, filler(2*hour).inZone(0)), 2, AtTheLatest},
		"the file that follows has a zone":                  {live(evicted, filler(2*hour)), 0, AtTheLatest},
		"the other file ran beside it":                      {live(evicted, filler(3*hour).inZone(0)), 0, AtTheLatest},
		"the file that follows is a broker's":               {live(evicted, brokerLine(hour, snapshot.LogRebalance).inZone(0)), 0, AtTheLatest},
		"it has no dates, and the other file has":           {live(evicted.atTenWithoutDate(), filler(hour).inZone(0)), 0, AtTheLatest},
		"its last generation comes before the cluster's":    {live(fifth, ninth), 1, AtTheLatest},
		"the same, with the newer file given first":         {live(ninth, fifth), 1, AtTheLatest},
		"it is two days old, of which a zone explains 12 h": {live(javaLine(48*hour, snapshot.LogPollTimeout).inZone(0).last()), 36, AtTheLatest},

		"without a cluster, the only log stays where it is":     {onlyLines(evicted), 0, Timed},
		"without a cluster, a file's date does not move it":     {written(4*hour, onlyLines(evicted)), 0, Timed},
		"without a cluster, it moves up to a file with a zone":  {onlyLines(evicted, filler(hour)), 0, AtTheLatest},
		"without a cluster, a file of two days ago is just old": {onlyLines(javaLine(48*hour, snapshot.LogPollTimeout).inZone(0).last(), filler(hour)), 48, Timed},
	} {
		g := c.run.derive()
		lines := g.Log.Of(snapshot.LogPollTimeout, snapshot.LogGeneration)
		last := lines[len(lines)-1]
		shouldBe(t, name, g.Now.Sub(last.At).Round(time.Hour), c.hours*time.Hour)
		shouldBe(t, name, last.Timing, c.timing)
	}
}
