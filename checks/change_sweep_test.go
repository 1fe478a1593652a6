package checks_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
)

var changeSeeds = flag.Int("change-seeds", 16, "how many groups TestChangesOfAnySizeAndAge draws")

// drawChange stages a group whose size, habits and traffic are drawn, and gives the rule that must lead.
func drawChange(seed int, w *model) (rule, staging string) {
	random := rand.New(rand.NewPCG(uint64(seed), 23))
	between := func(low, high float64) float64 { return low + random.Float64()*(high-low) }
	members, each, rate := 2+random.IntN(4), 1+random.IntN(3), between(1, 6)
	at := -time.Duration(between(4, 30) * float64(minute)).Truncate(second)
	interval, fetch := []time.Duration{second, 5 * second, 15 * second}[random.IntN(3)], []int{0, 20, 100}[random.IntN(3)]
	share, wave, period := between(0.3, 0.7), between(0, 0.15), between(60, 900)
	load, factor := rate*float64(each), 1.0
	w.born, w.topics[0].partitions = at-time.Duration(between(3, 25)*float64(minute)).Truncate(second), members*each
	w.scale(members)

	speed := load * between(1.5, 2.5)
	w.all(func(c *consumer) { c.speed = speed })
	switch rule = []string{"traffic/surge", "slowdown/release", "slowdown/shared", "lag/growing"}[seed%4]; rule {
	case "traffic/surge":
		factor = speed / load / share
	case "slowdown/release":
		release(w, at, time.Duration(between(4, 25))*second, share*load)
	case "slowdown/shared":
		w.at(moment(at), func(time.Duration) { w.all(func(c *consumer) { c.speed = share * load }) })
	default:
		w.all(func(c *consumer) { c.speed = share * load })
		release(w, at, 10*second, share*load)
	}
	w.all(func(c *consumer) { c.interval, c.fetch = interval, fetch })
	w.topics[0].rate = func(partition int, now time.Duration) float64 {
		return stepAt(at, rate, factor*rate)(partition, now) * (1 + wave*math.Sin(2*math.Pi*now.Seconds()/period)) * 2 * random.Float64()
	}
	return rule, fmt.Sprintf("%d members with %d partitions of %.1f records/s, commits every %s, fetches of %d, %.0f%% handled since %s",
		members, each, rate, interval, fetch, 100*share, at)
}

func TestChangesOfAnySizeAndAge(t *testing.T) {
	for seed := range *changeSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := newModel()
			rule, staging := drawChange(seed, w)
			w.run()
			if got := lead(examine(t, w, true, checks.Options{}).Groups[0]); got.Rule != rule {
				t.Errorf("%s: led by %s (%s), want %s", staging, got.Rule, got.Summary, rule)
			}
			// Without history the cause may be out of reach, but no other is named.
			if got := lead(examine(t, w, false, checks.Options{}).Groups[0]); got.Rule != rule && slices.Contains(changeRules, got.Rule) {
				t.Errorf("%s: without history led by %s (%s), want %s", staging, got.Rule, got.Summary, rule)
			} else if rule == "traffic/surge" && got.Rule != rule {
				t.Logf("%s: without history led by %q", staging, got.Rule)
			}
		})
	}
}
