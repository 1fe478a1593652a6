package measure

import (
	"testing"
	"time"
)

func TestWhichLongGapsWereStalls(t *testing.T) {
	undated := pausedUntil(100)
	undated.log.TimeIndex = nil
	held := newFixture(0)
	held.commits(0, func(age int) int { return map[bool]int{true: 300, false: 500 - age}[age < 200 && age > 100] })
	flushes := newFixture(0)
	flushes.log.TimeIndex = nil
	flushes.group.History.Commits[0].Offsets = agesAndOffsets(242, 340, 241, 350, 240, 360, 122, 460, 121, 470, 120, 480, 2, 580, 1, 590, 0, 600)
	for name, c := range map[string]struct {
		run    *fixture
		stalls int
	}{
		"a prompt consumer stood still for 100 s":              {pausedUntil(100), 1},
		"it did, on a topic without timestamps":                {undated, 1},
		"it stood still for 50 s, as under backpressure":       {pausedUntil(150), 0},
		"it holds every record for 100 s, as on a retry topic": {held, 0},
		"it commits only in a flush every two minutes":         {flushes, 0},
	} {
		g := c.run.derive()
		var gaps []Period
		for i, move := range g.Partitions[0].Moves[1:] {
			gaps = append(gaps, Period{g.Partitions[0].Moves[i].At, move.At})
		}
		shouldBe(t, name, g.intervalOver(gaps, g.Partitions, Own).Stalls, c.stalls)
	}
}

func TestALongGapAmongItsLikeIsNoOutlier(t *testing.T) {
	gaps := []time.Duration{inSeconds(50), inSeconds(55), inSeconds(60), inSeconds(70)}
	shouldBe(t, "ordinary gaps", firstOutlier(gaps), len(gaps))
}

func TestAtMostAThirdOfTheGapsAreOutliers(t *testing.T) {
	short, long := inSeconds(1), inSeconds(75)
	shouldBe(t, "a third are long", firstOutlier([]time.Duration{short, short, short, short, long, long}), 4)
	shouldBe(t, "half are long, as on a retry topic", firstOutlier([]time.Duration{short, short, long, long}), 4)
}
