package process

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// accounts is how many keys the events are spread over.
const accounts = 1000

// feed is a topic with the ledger of what was written to it.
type feed struct {
	stage      *Stage
	topic      string
	partitions int32
	ledger     *ledger
}

func (s *Stage) newFeed(name string, partitions int32) (*feed, error) {
	topic, err := s.newTopic(name, partitions)
	return &feed{stage: s, topic: topic, partitions: partitions, ledger: newLedger()}, err
}

// traffic is what a producer sends. Account n goes to partition n modulo their
// number, which gives each partition the same number of keys.
type traffic struct {
	account func() int
	// burst records are sent at once, with an interval before the next.
	burst    int
	interval time.Duration
}

// inTurn names each account in turn, and so each partition.
func inTurn() func() int {
	next := -1
	return func() int {
		next++
		return next % accounts
	}
}

// zipf names accounts at random, the nth in proportion to n to the power of
// -skew; with skew 0, all alike. Every run gets the same sequence.
func zipf(skew float64) func() int {
	cumulative := make([]float64, accounts)
	total := 0.0
	for n := range cumulative {
		total += math.Pow(float64(n+1), -skew)
		cumulative[n] = total
	}
	random := rand.New(rand.NewPCG(1, 1))
	return func() int {
		account, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		return account
	}
}

// flow sends traffic until the crew is stopped.
func (f *feed) flow(t traffic) *crew {
	c := f.stage.newCrew()
	c.start("the producer", func(ctx context.Context) error {
		return f.produce(func(send func(account int)) {
			// It sleeps as the handlers do, and not to a schedule, so that a starved
			// process slows both alike. Otherwise they could never catch up.
			for ; ctx.Err() == nil; time.Sleep(t.interval) {
				for range t.burst {
					send(t.account())
				}
			}
		})
	})
	return c
}

// fill sends a number of events at once.
func (f *feed) fill(count int, account func() int) error {
	return f.produce(func(send func(account int)) {
		for range count {
			send(account())
		}
	})
}

// produce returns when the script has ended and the cluster has all it sent.
func (f *feed) produce(script func(send func(account int))) error {
	client, err := kgo.NewClient(f.stage.clientOptions(
		kgo.ClientID("producer"),
		kgo.DefaultProduceTopic(f.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.RecordDeliveryTimeout(patience),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()
	script(func(account int) {
		record := f.ledger.issue(account)
		record.Partition = int32(account) % f.partitions
		client.Produce(f.stage.ctx, record, f.acknowledged)
	})
	_ = client.Flush(f.stage.ctx) // fails only with the stage
	return context.Cause(f.stage.ctx)
}

func (f *feed) acknowledged(_ *kgo.Record, err error) {
	if err != nil {
		f.stage.fail(fmt.Errorf("cannot write to topic %s: %w", f.topic, err))
	}
}
