package checks_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
)

var brokerSeeds = flag.Int("broker-seeds", 24, "how many groups TestBrokerOrConsumer draws")

// TestBrokerOrConsumer draws groups on three brokers. A broker's fault must be named, first or as the first thing
// to rule out. A consumer's may be laid to a broker only with the consumer as the other cause.
func TestBrokerOrConsumer(t *testing.T) {
	for seed := range *brokerSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, staged, brokerAtFault := drawBrokerOrConsumer(rand.New(rand.NewPCG(uint64(seed), 0)))
			w.run()
			for _, history := range []bool{true, false} {
				result := examine(t, w, history, checks.Options{Given: checks.Given{Named: []string{"order_group"}}})
				if fault := misplacedBlame(result.Groups[0], brokerAtFault); fault != "" {
					var text strings.Builder
					_ = render.Write(&text, render.Text, result, render.Options{Width: 140})
					t.Errorf("%s, history=%t: %s\n%s", staged, history, fault, &text)
				}
			}
		})
	}
}

func drawBrokerOrConsumer(random *rand.Rand) (w *model, staged string, brokerAtFault bool) {
	w = newModel()
	partitions := 3 + random.IntN(10)
	members, rate := 1+random.IntN(min(partitions, 6)), []float64{0.3, 2, 5}[random.IntN(3)]
	interval, recommits := []time.Duration{second, 5 * second, 15 * second}[random.IntN(3)], random.IntN(2) == 0
	began := -time.Duration(70+random.IntN(200)) * second
	w.born, w.topics[0].partitions, w.topics[0].rate = -13*minute, partitions, steady(rate)
	w.scale(members)
	onThreeBrokers(w, 2, nil)
	var onBroker []int
	for p := random.IntN(3); p < partitions; p += 3 {
		onBroker = append(onBroker, p)
	}
	fault := []string{"unreachable", "unreachable, and redeployed", "slow fetches", "blocked", "poison", "slow group"}[random.IntN(6)]
	switch fault {
	case "unreachable, and redeployed":
		redeploy(w, began/2, 4*second)
		fallthrough
	case "unreachable":
		cannotFetch(w, since(began), onBroker...)
	case "slow fetches":
		period := time.Duration(8+random.IntN(12)) * second
		w.all(func(c *consumer) { c.speed = rate * float64(partitions) * 2 })
		cannotFetch(w, func(t time.Duration) bool { return t > began && !every(period, step, since(began))(t) }, onBroker...)
	case "blocked":
		for _, i := range random.Perm(members)[:1+random.IntN(members)] {
			w.consumers[i].blocked = since(began)
		}
	case "poison":
		cannotFetch(w, since(began), random.IntN(partitions))
	default:
		fetch := random.IntN(60)
		w.all(func(c *consumer) { c.speed, c.fetch = 0.7*rate*float64(partitions)/float64(members), fetch })
	}
	w.all(func(c *consumer) { c.interval, c.recommits = interval, recommits })
	staged = fmt.Sprintf("%s for %s: %d members, %d partitions at %v/s, broker has %v, commits every %s", fault, -began, members, partitions, rate, onBroker, interval)
	return w, staged, strings.HasPrefix(fault, "unreachable") || fault == "slow fetches"
}

func misplacedBlame(g report.Group, brokerAtFault bool) string {
	for _, f := range g.Findings {
		if f.CausedBy != nil || f.Severity == report.Info {
			continue
		}
		suspectsBroker := slices.ContainsFunc(f.Fix, func(step string) bool { return strings.HasPrefix(step, "First rule out") })
		switch blamesBroker := f.Rule == "broker/slow"; {
		case brokerAtFault && !blamesBroker && !suspectsBroker:
			return f.Rule + " does not name the broker"
		case !brokerAtFault && blamesBroker && len(f.Alternatives) == 0:
			return "a sound broker is blamed"
		}
	}
	if brokerAtFault && g.Verdict == report.Pass && (len(g.Findings) == 0 || g.Findings[0].Severity == report.Info) {
		return "it passes"
	}
	return ""
}
