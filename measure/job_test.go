package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// withRuns is a group whose runs are given as pairs of the ages of a start and an end. Each
// read all that had arrived: a record a second, for an hour. A start of 3600 is before the timeline.
func withRuns(ages ...int) *Group {
	var counts, commits []int
	for i, age := range ages {
		if counts = append(counts, age, 1-i%2); i%2 == 1 {
			commits = append(commits, age, 3600-age)
		}
	}
	g := headCounts(counts...)
	for i := range g.Timeline.Generations {
		if generation := &g.Timeline.Generations[i]; i%2 == 1 {
			generation.Left = []*snapshot.Member{{}}
		} else if generation.At > ago(3600) {
			generation.Joined = []*snapshot.Member{{}}
		}
	}
	log := &snapshot.Partition{End: agesAndOffsets(0, 3600), TimeIndex: []snapshot.TimeIndexEntry{{Asked: ago(3600), Stamp: ago(3600)}}}
	g.Timeline.From, g.Whole.Partitions = ago(3600), []*Partition{{Log: log, End: 3600, Committed: int64(commits[len(commits)-1]), Moves: agesAndOffsets(commits...)}}
	return g
}

func jobInWords(g *Group) string {
	switch job := g.findJob(); {
	case job == nil:
		return "no job"
	case job.Doubtful:
		return "perhaps every " + job.Period.String()
	default:
		return "every " + job.Period.String()
	}
}

func TestWhichRunsAreASchedule(t *testing.T) {
	for name, test := range map[string]struct {
		runs []int
		want string
	}{
		"two short runs": {[]int{1300, 1290, 100, 90}, "every 20m0s"},
		"two long runs are also a service that stopped": {[]int{1500, 1300, 300, 100}, "perhaps every 20m0s"},
		"a third long run shows the schedule":           {[]int{2700, 2500, 1500, 1300, 300, 100}, "every 20m0s"},
		"the second of two runs took half the period":   {[]int{1900, 1890, 700, 100}, "no job"},
		"the first ran for most of the period":          {[]int{1300, 200, 100, 90}, "no job"},
		"both took a third of the only period":          {[]int{1700, 1300, 500, 100}, "no job"},
	} {
		shouldBe(t, name, jobInWords(withRuns(test.runs...)), test.want)
	}
	left := func(age int, reason Reason) func(*Group) {
		return func(g *Group) { g.Timeline.Departures = []*Departure{departed(0, age, reason)} }
	}
	unread := func(g *Group) { g.Whole.Partitions[0].Moves = agesAndOffsets(2490, 100) }
	checkVariants(t, func() *Group { return withRuns(2500, 2490, 1300, 1290, 100, 90) }, jobInWords, []variant[*Group, string]{
		{"its last member was shut down", left(90, Clean), "every 20m0s"},
		{"nothing shows how its last member left", left(90, Unexplained), "every 20m0s"},
		{"its last member crashed", left(90, Expired), "no job"},
		{"an earlier run crashed", left(1290, Expired), "every 20m0s"},
		{"both earlier runs crashed", func(g *Group) {
			g.Timeline.Departures = []*Departure{departed(0, 2490, Expired), departed(0, 1290, Expired)}
		}, "no job"},
		{"its runs read nothing", unread, "no job"},
		{"nothing dates what it left unread", func(g *Group) { unread(g); g.Whole.Partitions[0].Log.TimeIndex = nil }, "every 20m0s"},
		{"its partition could not be read", func(g *Group) { g.Whole.Partitions[0].Log = nil }, "every 20m0s"},
	})
}

func TestWhetherTwoRunsOfDifferentLengthsEndedWithTheirWork(t *testing.T) {
	// One ran from 2,500 to 2,300 s ago, and one from 400 to 100 s ago. Each caught up only with its last commit.
	commits := func(pairs ...int) func(*Group) {
		return func(g *Group) { g.Whole.Partitions[0].Moves = agesAndOffsets(append([]int{2500, 0}, pairs...)...) }
	}
	const perhaps = "perhaps every 35m0s"
	checkVariants(t, func() *Group { return withRuns(2500, 2300, 400, 100) }, jobInWords, []variant[*Group, string]{
		{"each left when it had caught up", commits(2300, 1300, 100, 3500), perhaps},
		{"the first stayed on for minutes after that", commits(2430, 1170, 2300, 1300, 100, 3500), "no job"},
		{"so did the second", commits(2300, 1300, 230, 3370, 100, 3500), "no job"},
		{"the second left before it had read what waited at its start", commits(2300, 1300, 100, 3000), "no job"},
	})
	short := withRuns(2500, 2490, 400, 100)
	commits(2490, 1110, 100, 3500)(short)
	short.Whole.Partitions[0].Moves[0].Offset = 1100
	shouldBe(t, "a run of ten seconds that found little to do has not stayed on", jobInWords(short), perhaps)
	shouldBe(t, "a third run makes their lengths no matter", jobInWords(withRuns(2700, 2500, 1500, 1490, 300, 10)), "every 20m0s")
	shouldBe(t, "a service ran for most of a period before two short restarts", jobInWords(withRuns(2500, 1400, 1300, 1290, 100, 90)), "no job")
}

func TestTheRunsOfATimeline(t *testing.T) {
	spans := func(g *Group) (text string) {
		age := func(t snapshot.Time) float64 { return g.Ago(t).Seconds() }
		for _, r := range g.Timeline.runs() {
			if span := g.spanOf(r); r.start == 0 {
				text += fmt.Sprintf("[at least %v to %v]", age(span.From), age(span.Until))
			} else {
				text += fmt.Sprintf("[%v to %v]", age(span.From), age(span.Until))
			}
		}
		return text
	}
	beginsEmpty := func(recorded bool) func(*Group) {
		return func(g *Group) {
			g.Timeline.Generations = g.Timeline.Generations[1:]
			g.Timeline.Generations[0].Left, g.Timeline.Generations[0].recorded = nil, recorded
		}
	}
	checkVariants(t, func() *Group { return withRuns(900, 800, 300, 200) }, spans, []variant[*Group, string]{
		{"two runs", nil, "[900 to 800][300 to 200]"},
		{"the first members were there already", func(g *Group) { g.Timeline.Generations[0].Joined = nil }, "[at least 900 to 800][300 to 200]"},
		{"a member that joins those does not begin the run", func(g *Group) {
			generations := g.Timeline.Generations
			generations[0].Joined, generations[1] = nil, generations[2]
			generations[2] = generations[3]
			g.Timeline.Generations = generations[:3]
		}, "[at least 900 to 200]"},
		{"history begins with the end of a run", beginsEmpty(true), "[at least 800 to 800][300 to 200]"},
		{"a first description of an empty group shows no run", beginsEmpty(false), "[300 to 200]"},
		{"a rebalance in which a member leaves ends no run", func(g *Group) {
			g.Timeline.Generations[1].Members = make([]snapshot.Member, 1)
		}, "[900 to 200]"},
		{"an empty generation after another ends no second run", func(g *Group) {
			g.Timeline.Generations = append(g.Timeline.Generations, Generation{Generation: snapshot.Generation{At: ago(100)}, recorded: true})
		}, "[900 to 800][300 to 200]"},
	})
}

func TestWhichGroupRanWithoutABreak(t *testing.T) {
	shouldBe(t, "one run of an hour with a restart", withRuns(3600, 1000, 990, 100).RanWithoutBreak(), true)
	shouldBe(t, "two runs, ten minutes apart", withRuns(3600, 1000, 400, 100).RanWithoutBreak(), false)
	shouldBe(t, "a minute, as when somebody tries a consumer out", withRuns(160, 100).RanWithoutBreak(), false)
}
