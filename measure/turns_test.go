package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// turnTaker is a member that commits every 5 s. One of its partitions has waited for a minute.
type turnTaker struct {
	*Group
	waiting *Partition
}

func newTurnTaker() *turnTaker {
	g := trending(5, 500)
	p := g.Partitions[0]
	p.SinceProgress, p.Age, p.Dated, p.RateKnown, g.Members[0].Moved = exactly(time.Minute), time.Minute, true, true, 0
	return &turnTaker{g, p}
}

// endOfBusyLog is the end, at an age, of a log that is sent 100 records a second.
func endOfBusyLog(age int) int { return 100 * (1000 - age) }

// alsoHolds gives the member another such log with an old backlog. Its commits are given as ages and offsets.
func (c *turnTaker) alsoHolds(commits ...int) *Partition {
	m := c.Members[0]
	p := &Partition{Owner: m, Log: &snapshot.Partition{}, Moves: agesAndOffsets(commits...), End: int64(endOfBusyLog(0)), ProduceRate: 100, Age: 10 * time.Minute}
	for age := 1000; age >= 0; age -= 5 {
		p.Log.End = append(p.Log.End, agesAndOffsets(age, endOfBusyLog(age))...)
	}
	p.Commits, p.Committed = p.Moves, p.Moves.Last().Offset
	p.Backlog, m.Partitions, m.Moved = p.End-p.Committed, append(m.Partitions, p), max(m.Moved, p.Moved())
	return p
}

// worksOn has the member take so many records of another backlog at each of some ages.
func (c *turnTaker) worksOn(records int, ages ...int) *Partition {
	commits := []int{500, 10_000}
	for i, age := range ages {
		commits = append(commits, age, 10_000+(i+1)*records)
	}
	return c.alsoHolds(commits...)
}

// trails has the member leave so many records of another partition at each of some ages.
func (c *turnTaker) trails(lag int, ages ...int) *Partition {
	var commits []int
	for _, age := range append([]int{ages[0] + 5}, ages...) {
		commits = append(commits, age, endOfBusyLog(age)-lag)
	}
	return c.alsoHolds(commits...)
}

func (c *turnTaker) awaitsTurn() bool { return c.AwaitsTurn(c.waiting) }

func TestWhetherAPartitionAwaitsItsTurnBehindBacklogs(t *testing.T) {
	throughout := []int{50, 35, 20, 5}
	beside := func(ages ...int) func(*turnTaker) {
		return func(c *turnTaker) { c.worksOn(1000, throughout...); c.worksOn(1000, ages...) }
	}
	few := func(c *turnTaker) *Partition { c.worksOn(10, throughout...); return c.worksOn(10, throughout...) }
	checkVariants(t, newTurnTaker, (*turnTaker).awaitsTurn, []variant[*turnTaker, bool]{
		{"its owner works through one other backlog", func(c *turnTaker) { c.worksOn(1000, throughout...) }, true},
		{"it has read more of that than one fetch holds", func(c *turnTaker) { c.worksOn(20_000, throughout...) }, false},
		{"it last moved that one before the wait", func(c *turnTaker) { c.worksOn(1000, 70) }, false},
		{"it moved that one every 5 s, until it stopped 100 s ago", func(c *turnTaker) {
			c.waiting.SinceProgress, c.waiting.Commits = exactly(3*time.Minute), nil
			c.worksOn(1000, 125, 120, 115, 110, 105, 100)
		}, false},
		{"it keeps within a second of the other's end", func(c *turnTaker) { c.trails(100, throughout...) }, false},
		{"it read the other to its end in the midst of the wait", func(c *turnTaker) { c.alsoHolds(100, 80_000, 35, endOfBusyLog(35), 5, endOfBusyLog(34)) }, false},

		{"two others moved all through the wait", beside(throughout...), false},
		{"one of them moved only at the ends of two rounds", beside(50, 5), true},
		{"one has not moved of late", beside(50, 35, 20), true},
		{"one did not move at first", beside(25, 15, 5), true},
		{"one moved only in the first half of a short wait", func(c *turnTaker) {
			c.waiting.SinceProgress = exactly(12 * time.Second)
			c.worksOn(1000, 11, 7, 1)
			c.worksOn(1000, 11, 9, 7)
		}, true},

		{"two others moved all through it, by a few older records", func(c *turnTaker) { few(c) }, true},
		{"the same, and its own records have no timestamps", func(c *turnTaker) { few(c); c.waiting.Dated = false }, false},
		{"the records of one are much newer than its own", func(c *turnTaker) { few(c).Age = 10 * time.Second }, false},
		{"only an idle third partition has nothing older", func(c *turnTaker) { few(c); c.alsoHolds(500, endOfBusyLog(0)).Age = 0 }, true},
	})
}

func TestWhetherAPartitionAwaitsItsTurnBehindSlowJobs(t *testing.T) {
	jobs := func(wait, lag int, ages ...int) func(*turnTaker) {
		return func(c *turnTaker) {
			c.trails(lag, ages...).ProduceRate, c.waiting.ProduceRate, c.waiting.SinceProgress = 0.1, 0.1, exactly(inSeconds(wait))
		}
	}
	checkVariants(t, newTurnTaker, (*turnTaker).awaitsTurn, []variant[*turnTaker, bool]{
		{"a job comes every 5 s, and one was finished 20 s ago", jobs(60, 5, 50, 20), true},
		{"the traffic is not known", func(c *turnTaker) { jobs(60, 5, 50, 20)(c); c.waiting.RateKnown = false }, false},
		{"the wait is longer than any commit interval", jobs(400, 5, 50, 20), false},
		{"none was finished during the wait", jobs(10, 5, 50, 20), false},
		{"none has been finished for 50 s", jobs(60, 5, 50), false},
		{"the other partition was emptied four times", jobs(60, 0, 50, 35, 20, 5), false},
	})
}

func TestWhetherTheLatestCommitsLeftALongBacklog(t *testing.T) {
	for name, c := range map[string]struct {
		lag         int
		rate        float64
		fresh, want bool
	}{
		"it is 30 s of the present traffic":                            {3000, 100, false, true},
		"a burst makes it look short, and timestamps show it 30 s old": {3000, 1000, true, true},
		"its timestamps are all old, and may be wrong":                 {3000, 1000, false, false},
		"timestamps show it a second old":                              {100, 100, true, false},
	} {
		taker := newTurnTaker()
		other := taker.trails(c.lag, 10, 5)
		other.ProduceRate, other.Fresh = c.rate, c.fresh
		shouldBe(t, name, taker.behindOfLate(other), c.want)
	}
	taker := newTurnTaker()
	other := taker.alsoHolds(10, 1, 5, 2)
	other.Fresh, other.Log.End = true, agesAndOffsets(100, 0, 90, 5)
	shouldBe(t, "it is old, and only three records", taker.behindOfLate(other), false)
}

func TestAPartitionThatAwaitsItsTurnDoesNotStandStill(t *testing.T) {
	for name, c := range map[string]struct {
		owned bool
		want  course
	}{"its owner is busy": {true, keepsUp}, "a reader without a member is, and may have left it": {false, standsStill}} {
		taker := newTurnTaker()
		if taker.worksOn(1000, 50, 35, 20, 5); !c.owned {
			taker.Unowned, taker.waiting.Owner = taker.Members[0].Assignment, nil
		}
		got, _ := taker.courseOf(taker.waiting)
		shouldBe(t, name, got, c.want)
	}
}
