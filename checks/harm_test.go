package checks_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
)

var firstLife = flag.Int("first-life", 0, "the first seed of TestHarmSetsAFloor")

func newRand(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

// alarm ranks what a report does to the person on call.
type alarm int

const (
	quiet alarm = iota
	doubt       // a warning, or exit 3
	page
)

func (a alarm) String() string { return []string{"passes", "warns or is inconclusive", "fails"}[a] }

// sighting is one check of a life.
type sighting struct {
	alarm
	watched time.Duration
	result  *report.Report
}

func (l *life) check(t *testing.T, history bool, window *time.Duration) sighting {
	s := sighting{result: examine(t, l.model, history, checks.Options{Given: named.Given, Window: window})}
	s.watched = measure.Seconds(s.result.ObservedSeconds)
	switch g := s.result.Groups[0]; {
	case g.Verdict == report.Fail:
		s.alarm = page
	case g.Verdict != report.Pass, lead(g).Rule != "":
		s.alarm = doubt
	}
	return s
}

// drawMishaps gives the life of a seed. Its first mishap began longer ago by a factor, and has happened before so many times.
func drawMishaps(seed int, longer time.Duration, earlier int) *life {
	d := dice{newRand(uint64(seed), 21)}
	l := drawLife(d)
	for i := range []int{0, 1, 1, 1, 1, 1, 2, 2}[d.IntN(8)] {
		began := -d.span(100*second, 20*minute).Round(second)
		if i > 0 {
			longer, earlier = 1, 0
		}
		l.tell("since %v, %d times before", longer*began, earlier)
		mishaps[d.IntN(len(mishaps))](l, dice{newRand(d.Uint64(), 0)}, longer*began, earlier)
	}
	return l.live()
}

// TestHarmSetsAFloor holds the verdict against how long the model's records really waited.
func TestHarmSetsAFloor(t *testing.T) {
	for seed := *firstLife; seed < *firstLife+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { holdProperties(t, seed) })
	}
}

// TestLivesThatAreHardToJudge names the lives whose kind the quick slice of seeds does not draw.
func TestLivesThatAreHardToJudge(t *testing.T) {
	for name, seed := range map[string]int{
		"a member is blocked, and its peers' only commit is seen in a lull":          200231,
		"a partition is stuck, and the only commit is an inheritor's catch-up":       209890,
		"an old backlog rises with a wave as a usual burst would":                    201442,
		"it is 1% too slow, and the waves make its lag seem to shrink":               200872,
		"it is far too slow, and its only two commits are seen in a lull":            215690,
		"it is a quarter too slow, which only the age of its backlog shows":          205144,
		"it is too slow, and one partition awaits its turn all through the check":    206748,
		"a partition has been stuck since before a burst came to the other":          210621,
		"a partition is stuck, and a lull looks like a long batch on the other":      214838,
		"a member is paused for the fifth time, and longer than any commit interval": 217510,
		"it is far behind, and its only commit is seen in a lull":                    221583,
		"a lone member blocked at the peak of a wave, and is seen in its trough":     221197,
		"one turn on a burst ends during the check, and the next has not begun":      300178,
		"a member is paused just after a lull, which is no long batch":               302941,
		"a slow member that took long turns is paused, and repeats its commit":       208558,
		"it is too slow, and its backlog in a lull is as small as a tail of markers": 405686,
		"it is too slow, and most of the last ten minutes fell between long waves":   407072,
		"it is a tenth too slow, on records so far apart that their age seems fixed": 305736,
		"it has just come back from an outage, and is faster than its traffic":       502571,
		"it works off a burst, and is seen at the peak of a wave":                    401234,
		"it works off a burst between long waves, on nine partitions":                1007462,
		"it has been level since an outage, and is seen in a lull":                   1012900,
		"it is a seventh too slow, on light traffic with rare commits":               1034946,
		"a partition is stuck again, and the commits hid how high its traffic is":    604524,
		"a member that is evicted for blocking, again and again, is no job":          606614,
		"a member blocked for long, after a pause that left a backlog":               604812,
		"a partition is stuck for ever more turns, while a burst is worked off":      304131,
		"a partition is stuck again and again, while a burst is worked off":          404422,
		"a member is paused while it catches up, and its next commit is not yet due": 300622,
		"a partition is stuck during a catch-up, and its last commit covered little": 604977,
		"a past outage stretches the commit interval, and leaves the clock in doubt": 501502,
		"a member is paused, and its last commits look like growing batches":         1022029,
		"it is too slow, and a lull shows neither its trend nor a new timestamp":     1047756,
		"it commits every minute, and its only commit is seen just after a lull":     717648,
	} {
		t.Run(name, func(t *testing.T) { holdProperties(t, seed) })
	}
}

func holdProperties(t *testing.T, seed int) {
	t.Parallel()
	holds := func(ok bool, property string, l *life, sightings ...sighting) {
		if ok {
			return
		}
		var text strings.Builder
		for _, s := range sightings {
			_ = render.Write(&text, render.Text, s.result, render.Options{Width: 140}) // a builder takes every write
		}
		t.Errorf("broken: %s\n%s\nwaited %v, halted %v, lag grows by a factor of %.2f\n%s", property, l.story, l.waits[0], l.halts[0], l.growth(), &text)
	}
	judged := func(l *life, history bool) sighting {
		s := l.check(t, history, nil)
		holds(s.alarm > quiet || !l.hurt(s.watched), fmt.Sprint("a hurt group never passes; history ", history), l, s)
		holds(s.alarm < page || !l.well(), fmt.Sprint("a group that is well is never critical; history ", history), l, s)
		return s
	}
	l := drawMishaps(seed, 1, 0)
	with, without := judged(l, true), judged(l, false)
	holds(with.alarm > quiet || !l.farBehindByItsDelays(t), "a group whose timeline has not caught up does not pass", l, with)
	if !l.hurt(max(with.watched, without.watched)) {
		return
	}
	// The backlog ages while it is watched, so the two are compared at the same moment.
	holds(with.alarm >= without.alarm || l.check(t, true, &without.watched).alarm >= without.alarm, "history makes a verdict no milder", l, with, without)

	changed, property := drawMishaps(seed, 1, 1+seed/2%4), "a fault that happened before is judged no milder"
	if seed%2 == 1 {
		changed, property = drawMishaps(seed, 2, 0), "a fault that has lasted longer is judged no milder"
	}
	// The evidence must still reach a time at which the group kept up. A burst that came earlier is a lesser fault.
	if s := judged(changed, true); changed.hurt(s.watched) && changed.keptUpWithinHistory() && changed.waits[0] >= l.waits[0]-minute {
		holds(s.alarm >= with.alarm, property, changed, s, with)
	}
}

// farBehindByItsDelays reports whether the delays that a timeline shows are open and past far_behind, with no catch-up in sight.
func (l *life) farBehindByItsDelays(t *testing.T) bool {
	s := &sampler{model: l.model, history: true, began: time.Now(), view: -1}
	if err := s.Sample(t.Context()); err != nil {
		t.Fatal(err)
	}
	g := measure.Derive(s.Snapshot(), measure.Subject{Name: "order_group"})
	for _, d := range g.PastOver(measure.Period{From: g.CommitsFrom(), Until: g.Now}).Delays {
		if d.Until == g.Now && d.Partition.Age > rules.DefaultThresholds().FarBehind+l.interval && l.growth() >= level {
			return true
		}
	}
	return false
}

// keptUpWithinHistory reports whether commits reached the log end for a few minutes of the last hour.
func (l *life) keptUpWithinHistory() bool {
	var reached time.Duration
	orders := l.topics[0]
	for _, commit := range l.commits[place{orders, 0}].From(epoch.Add(-time.Hour)).Until(epoch) {
		if commit.Offset > 0 && commit.Offset >= orders.endAt(0, commit.At.Sub(epoch)-2*second) {
			reached += l.interval
		}
	}
	return reached > 3*minute
}
