package checks_test

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// This file draws groups that are up to hours old, under waves and bursts of traffic, with faults that
// last and repeat. Whether one is hurt is taken from how long the model's own records wait, not from a label.

const (
	// coarseTick lets a model run for hours.
	coarseTick = 500 * time.Millisecond
	// outlook is a whole number of periods of any wave that is drawn. A life goes on for two
	// of them after the check, which shows whether the group was catching up.
	outlook = 10 * minute
)

// life is a model with what was done to it.
type life struct {
	*model
	story string
	// traffic is the mean records a second for each member, and interval the longest time between two of a healthy one's commits.
	traffic  float64
	interval time.Duration

	// waits has, for each second from the start of the check, the age of the oldest record that is not yet handled.
	waits []time.Duration
	// halts has the same for the longest time for which a partition with such a record has had none handled.
	halts []time.Duration
	// unhandled sums the records that wait, over each of the two outlooks after the check.
	unhandled [2]float64
	// starved is the longest halt in those outlooks and just before the check. An outage that has ended is no part of it:
	// a partition whose turn comes soon after a restart is being caught up with.
	starved time.Duration
}

func (l *life) tell(format string, args ...any) { l.story += fmt.Sprintf(format, args...) + "; " }

// drawLife is a healthy group.
func drawLife(d dice) *life {
	l := &life{model: newModel()}
	l.tick, l.until, l.born = coarseTick, 2*outlook, -d.span(12*minute, 3*time.Hour).Round(second)
	l.scale(1 + d.IntN(3))
	each, rate := 1+d.IntN(3), d.around(0.2, 3)
	l.topics[0].partitions, l.traffic = each*len(l.consumers), rate*float64(each)
	l.tell("%d members with %d partitions each, at %.2f/s, born %v", len(l.consumers), each, rate, l.born)
	l.topics[0].rate = l.drawTraffic(d, rate)

	l.interval = []time.Duration{second, 5 * second, 5 * second, 5 * second, 15 * second, 30 * second, minute}[d.IntN(7)]
	recommits, fetch, speed := d.chance(0.5), d.IntN(2)*50, d.around(4, 20)*l.traffic
	l.tell("commits every %v, recommits %t, fetch %d", l.interval, recommits, fetch)
	l.all(func(c *consumer) { c.interval, c.recommits, c.fetch, c.speed = l.interval, recommits, fetch, speed })
	return l
}

func (l *life) drawTraffic(d dice, rate float64) func(int, time.Duration) float64 {
	period := []time.Duration{30 * second, minute, 2 * minute, 5 * minute}[d.IntN(4)]
	phase := time.Duration(d.IntN(300)) * second
	switch d.IntN(5) {
	case 0:
		l.tell("on and off every %v, phase %v", period, phase)
		on := every(period, period/2, since(-forever))
		return func(_ int, t time.Duration) float64 {
			if on(t + phase) {
				return 2 * rate
			}
			return 0
		}
	case 1:
		l.tell("a wave of %v, phase %v", period, phase)
		return func(_ int, t time.Duration) float64 {
			return rate * (1 + 0.8*math.Sin(2*math.Pi*(t+phase).Seconds()/period.Seconds()))
		}
	case 2:
		l.tell("random traffic")
		noise := dice{newRand(d.Uint64(), 0)}
		return func(int, time.Duration) float64 { return rate * noise.ExpFloat64() }
	}
	return steady(rate)
}

// mishap is something that happens to a group from some time on. Given the same dice it is the same, and
// earlier is how many times it has happened before.
type mishap func(l *life, d dice, began time.Duration, earlier int)

// again holds from a time on, and for as long before that so many times, with some calm between.
func again(began, calm time.Duration, earlier int) when {
	period := calm - began
	before := every(period, -began, since(-time.Duration(earlier)*period))
	return func(t time.Duration) bool { return t >= began || before(t-began) }
}

// again spares the first minutes of a life, since a group that has never committed leaves nothing to judge.
func (l *life) again(began time.Duration, d dice, earlier int) when {
	holds := again(began, 3*l.interval+d.span(20*second, 3*minute), earlier)
	return func(t time.Duration) bool { return t > l.born+4*minute && holds(t) }
}

// slowed gives every member a share of the speed that its traffic needs, whenever something holds.
func (l *life) slowed(share float64, during when) {
	l.all(func(c *consumer) {
		c.pace = func(t time.Duration) float64 {
			if during(t) {
				return share * l.traffic / c.speed
			}
			return 1
		}
	})
}

var mishaps = []mishap{
	func(l *life, d dice, began time.Duration, earlier int) {
		stays := d.chance(0.4)
		l.tell("blocked, stays %t", stays)
		l.consumers[0].blocked, l.consumers[0].stays = l.again(began, d, earlier), stays
	},
	func(l *life, d dice, began time.Duration, earlier int) {
		l.tell("a partition is stuck")
		stuck := l.again(began, d, earlier)
		l.all(func(c *consumer) { c.paused = func(p int, t time.Duration) bool { return p == 0 && stuck(t) } })
	},
	func(l *life, d dice, began time.Duration, earlier int) {
		l.tell("a member is paused")
		paused := l.again(began, d, earlier)
		l.consumers[0].paused = func(_ int, t time.Duration) bool { return paused(t) }
	},
	func(l *life, d dice, began time.Duration, earlier int) {
		l.selfManaged = d.chance(0.5)
		// Members that keep leaving cleanly at even intervals are a job.
		crashes := d.chance(0.5)
		if !crashes {
			earlier = min(earlier, 1)
		}
		l.tell("all are down, self-managed %t, crashed %t", l.selfManaged, crashes)
		down := l.again(began, d, earlier)
		l.all(func(c *consumer) { c.crashes, c.runs = crashes, func(t time.Duration) bool { return !down(t) } })
	},
	func(l *life, d dice, began time.Duration, earlier int) {
		share := d.around(0.4, 0.95)
		l.tell("at %.2f of the speed needed", share)
		l.slowed(share, l.again(4*began, d, earlier))
	},
	func(l *life, d dice, began time.Duration, _ int) {
		share, back := []float64{0.99, 1, d.around(1.2, 3)}[d.IntN(3)], -d.span(minute, 30*minute)
		l.tell("an outage until %v, then %.2f of the speed needed", back, share)
		l.slowed(share, since(back))
		l.all(func(c *consumer) {
			c.runs = func(t time.Duration) bool { return !between(max(back+began, l.born+minute), back)(t) }
		})
	},
	func(l *life, d dice, began time.Duration, _ int) {
		share, worth, length := d.around(1.5, 4), d.span(minute, time.Hour), d.span(second, 30*second)
		l.tell("a burst worth %v in %v, at %.2f of the speed needed", worth, length, share)
		l.slowed(share, since(-forever))
		usual, extra := l.topics[0].rate, l.traffic*float64(len(l.consumers))/float64(l.topics[0].partitions)*worth.Seconds()/length.Seconds()
		l.topics[0].rate = func(p int, t time.Duration) float64 {
			if between(began-length, began)(t) {
				return extra
			}
			return usual(p, t)
		}
	},
}

// live runs the model, and notes how long its records wait.
func (l *life) live() *life {
	orders := l.topics[0]
	handled, moved := make([]int64, orders.partitions), make([]time.Duration, orders.partitions)
	for p := range moved {
		moved[p] = l.born
	}
	restarted, wasUp := l.born, true
	l.observe = func(now time.Duration) {
		if now%second != 0 || now < -outlook {
			return
		}
		up := slices.ContainsFunc(l.consumers, func(c *consumer) bool { return c.runs.at(now) })
		if up && !wasUp {
			restarted = now
		}
		wasUp = up
		for _, c := range l.consumers {
			for _, at := range c.held {
				if position := c.position[at]; position > handled[at.partition] {
					handled[at.partition], moved[at.partition] = position, now
				}
			}
		}
		var wait, halt time.Duration
		for p, log := range orders.logs {
			if handled[p] = max(handled[p], l.commits[place{orders, p}].Last().Offset); handled[p] >= int64(len(log)) {
				continue
			}
			wait, halt = max(wait, now-log[handled[p]]), max(halt, now-max(log[handled[p]], moved[p]))
			if now > 0 {
				l.unhandled[(now-1)/outlook] += float64(int64(len(log)) - handled[p])
			}
		}
		if now >= 0 {
			l.waits, l.halts, l.starved = append(l.waits, wait), append(l.halts, halt), max(l.starved, min(halt, now-restarted))
		}
	}
	l.run()
	return l
}

// level is the least growth of a backlog that is not being caught up with.
const level = 0.995

// growth is the factor by which the backlog grows from the first outlook to the second.
func (l *life) growth() float64 { return l.unhandled[1] / max(1, l.unhandled[0]) }

// hurt reports whether, for all of a check of some length, records waited far longer than the
// commits explain while nothing was handled, or while the group was not catching up.
func (l *life) hurt(watched time.Duration) bool {
	const halted, farBehind, behind = 90 * second, 6 * minute, 150 * second
	explained, growth := 2*l.interval, l.growth()
	for at := range int(watched/second) + 1 {
		wait, halt := l.waits[at], l.halts[at]
		stopped := halt > halted+explained && l.starved > outlook/2
		if !stopped && (wait <= farBehind+explained || growth < level) && (wait <= behind+explained || growth < 1.2) {
			return false
		}
	}
	return true
}

// well reports whether no member is blocked, and records never stand for long and are either handled promptly or being caught up with.
func (l *life) well() bool {
	const prompt, turn = 20 * second, 2 * minute
	catchingUp := l.growth() < 0.9 && l.starved < turn && l.halts[0] < prompt
	return !l.consumers[0].blocked.at(0) && (catchingUp || max(slices.Max(l.waits), l.starved) < prompt)
}
