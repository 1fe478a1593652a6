package measure

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestFiveRejoinsInARowAreALoop(t *testing.T) {
	base := func() (rebalances []Rebalance) {
		for range 6 {
			rebalances = append(rebalances, Rebalance{Trigger: &LogEvent{LogEvent: rebalanceLine(0, snapshot.CauseRejoin).LogEvent}})
		}
		return rebalances
	}
	marked := func(rebalances []Rebalance) bool { markRejoinLoops(rebalances); return rebalances[5].Unprompted }
	checkVariants(t, base, marked, []variant[[]Rebalance, bool]{
		{"one member sets off all six", nil, true},
		{"a member leaves in between", func(r []Rebalance) { r[2].Trigger.Cause = snapshot.CauseLeave }, false},
		{"one in between has no logged reason", func(r []Rebalance) { r[2].Trigger = nil }, false},
	})
}

func TestJoinsThatGiveTheSameGenerationAreALoop(t *testing.T) {
	same := func(age int) logLine { return generationLine(age, 4) }
	for name, c := range map[string]linesCase[int]{
		"a member joins every 5 s":              {repeatedLines(6, 5, same), 6},
		"six members without ids join at once":  {repeatedLines(6, 0, same), 0},
		"one member id joins six times at once": {repeatedLines(6, 0, func(age int) logLine { return same(age).member("a-1") }), 6},
		"a broker repeats the generation":       {repeatedLines(6, 5, func(age int) logLine { return same(age).from(snapshot.OriginBroker) }), 0},
		"a member only asks to join, six times": {repeatedLines(6, 5, func(age int) logLine { return rebalanceLine(age, snapshot.CauseRejoin) }), 0},
	} {
		shouldBe(t, name, onlyLines(c.lines...).derive().FruitlessJoins().Count, c.want)
	}
}

func TestJoinsOfOneMomentAreOneRebalance(t *testing.T) {
	for apart, want := range map[int]int{0: 1, 5: 3} {
		run, _ := onlyLines(repeatedLines(3, apart, func(age int) logLine { return javaLine(age, snapshot.LogJoined) })...).derive().UnnumberedJoins()
		shouldBe(t, "three joins, "+inSeconds(apart).String()+" apart", run.Count, want)
	}
}

func TestWhetherALoggedRebalanceIsStillOpen(t *testing.T) {
	// Each was told of every 3 s for 30 s.
	wait := func(age int, kind snapshot.LogKind) logLine {
		l := javaLine(age, kind)
		l.Lasted, l.Times = 30*time.Second, 11
		return l
	}
	awaited := wait(60, snapshot.LogRebalanceAwaited)
	ended := awaited
	ended.Ended = true
	rebalancing := newFixture(100).withLines(awaited)
	rebalancing.group.Views[0].State = snapshot.StatePreparing
	for name, c := range map[string]struct {
		run  *fixture
		open bool
		took int
	}{
		"the log goes on for a minute without a join": {onlyLines(awaited), true, 90},
		"the log shows the wait end":                  {onlyLines(ended), false, 30},
		"a generation follows":                        {onlyLines(awaited, generationLine(30, 2)), false, 30},
		"it was half an hour ago":                     {onlyLines(wait(1800, snapshot.LogRebalanceAwaited)), false, 30},
		"the cluster shows a stable group":            {newFixture(0).withLines(awaited), false, 30},
		"the cluster shows the rebalance":             {rebalancing, true, 90},
		"a member ignored it 2 s ago":                 {onlyLines(wait(2, snapshot.LogRebalanceIgnored)), true, 30},
		"a member has not been told for a minute":     {onlyLines(wait(60, snapshot.LogRebalanceIgnored)), false, 30},
	} {
		w := c.run.derive().LoggedWaits()[0]
		shouldBe(t, name, w.Open, c.open)
		shouldBe(t, name, w.Took, inSeconds(c.took))
	}
}

func TestOnlyTimedLogsOfConsumersCoverASpan(t *testing.T) {
	told := []logLine{generationLine(600, 1), generationLine(300, 2).last()}
	for name, other := range map[string]logLine{
		"an older file that tells of no group": javaLine(3000, "").inFile("other.log"),
		"a file without times":                 generationLine(0, 3).untimed().inFile("other.log"),
	} {
		span, _ := newFixture(0).withLines(append(slices.Clip(told), other)...).derive().LogCovers()
		shouldBe(t, name, span, 5*time.Minute)
	}
}
