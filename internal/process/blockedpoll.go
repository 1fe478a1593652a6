package process

import (
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// plotStep gives the lag plot more points than it has columns.
	plotStep = 200 * time.Millisecond
	// caughtUp is a backlog that is only the traffic in flight.
	caughtUp = 2 * orderBurst
)

// BlockedPoll is the order service before and after its fix.
type BlockedPoll struct {
	// Before and After are equally long, and each starts with a settled group
	// and no backlog. Between them are the first check and the rollout.
	Before  Phase `json:"before"`
	Between Phase `json:"between"`
	After   Phase `json:"after"`
	// Backlog is sampled from the start of Before.
	Backlog report.Plot `json:"backlog"`

	// Attempts is how many checks of the sick group ran. Diagnosis is the last.
	Attempts  int            `json:"attempts"`
	Diagnosis *report.Report `json:"diagnosis"`
	Recheck   *report.Report `json:"recheck"`
}

// Phase is what was measured over a stretch of the run. Latency is from a
// record's sending to the end of its first call, for calls that ended in it.
type Phase struct {
	Seconds    float64 `json:"seconds"`
	Sent       int     `json:"sent"`
	HungCalls  int     `json:"hung_calls"`
	Evictions  int     `json:"evictions"`
	Rebalances int     `json:"rebalances"`
	// Backlog is the records not yet handled at its end.
	Backlog      int     `json:"backlog"`
	PerSecond    float64 `json:"records_per_second"`
	LatencyP99   Millis  `json:"p99_latency_ms"`
	LatencyWorst Millis  `json:"worst_latency_ms"`
	Delivery
}

func playBlockedPoll(p *performance) error {
	b := new(BlockedPoll)
	p.result.BlockedPoll = b

	orders, err := p.showFault("1. The fault")
	if err != nil {
		return err
	}
	// The fixed group runs for as long, so the time that the check takes is no part of it.
	before := since(orders.sickSince())
	if err := p.diagnose(orders, b); err != nil {
		return err
	}

	p.tell(printFix)
	p.liveStep("Rolling out the fix", orders.figuresSince(before.to))
	if err := orders.rollOut(); err != nil {
		return err
	}
	between := since(before.to)
	after := span{between.to, between.to.Add(before.length())}
	p.liveStep("Running the fixed group for "+words.Duration(after.length()), orders.figuresSince(after.from))
	if err := p.stage.await("the time to pass", func() bool { return time.Now().After(after.to) }); err != nil {
		return err
	}

	if b.Recheck, err = p.check(orders.Group()); err != nil {
		return err
	}
	p.showCheck("4. The second check", b.Recheck)
	p.expect(b.Recheck.Verdict == report.Pass, "The second check did not pass.")

	p.step("Accounting for every record")
	orders.takeFaultOut()
	orders.producer.stop()
	if err := orders.group.awaitEnd(); err != nil {
		return err
	}
	b.Before, b.Between, b.After = orders.measure(before, before.from), orders.measure(between, before.from), orders.measure(after, after.from)
	b.Backlog = orders.plot(span{before.from, after.to})
	p.expectIntact("The fixed group", b.After.Delivery)
	p.expect(b.After.Rebalances == 0, "The fixed group rebalanced.")
	p.expect(orders.group.ledger.backlog() == 0, "Some records were never handled.")
	p.tell(b.print)
	return nil
}

func (p *performance) showFault(heading string) (*Orders, error) {
	p.chapter(heading,
		"%d members share %d partitions and about %s records a second. Each one's poll loop puts records in the queues of its %d workers. "+
			"On %s, a call hangs for %s every %s: a queue fills, the put blocks, and max.poll.interval.ms (%s here) runs out. "+
			"The members are franz-go, which has no such limit, so they act out Java's client: leave the group, and rejoin at the next poll. "+
			"The check gets a dump of that member's goroutines, taken while it is silent.",
		orderMembers, orderPartitions, words.Rate(orderBurst/orderEvery.Seconds()), orderWorkers,
		FaultyMember, words.Duration(hangTime), words.Duration(hangEvery), words.Duration(pollLimit))
	p.step("Starting the group")
	orders, err := startOrders(p.stage)
	if err != nil {
		return nil, err
	}
	p.liveStep("Waiting for "+words.Count(patternEvictions, "eviction"), orders.figuresSince(orders.began))
	orders.letFaultIn()
	return orders, orders.awaitEvictions(patternEvictions)
}

func (o *Orders) figuresSince(from time.Time) func() string {
	return func() string {
		s := since(from)
		_, evictions := o.faultsIn(s)
		return fmt.Sprintf("%ds · %s · %s · lag %s", int(s.length().Seconds()), words.Count(evictions, "eviction"),
			words.Count(o.group.rebalances(s), "rebalance"), words.Number(o.group.ledger.backlog()))
	}
}

// rollOut replaces the consumer, leaves the fault in, and waits until the
// backlog that the new members inherit has gone.
func (o *Orders) rollOut() error {
	if err := o.deploy(o.cure()); err != nil {
		return err
	}
	return o.group.awaitDrain("the backlog to clear", func() bool {
		return o.group.ledger.backlog() <= caughtUp && o.group.balanced(orderMembers)
	})
}

// measure leaves records from before sentFrom out of throughput and latency.
func (o *Orders) measure(s span, sentFrom time.Time) Phase {
	l := o.group.ledger
	waits := latencies(slices.DeleteFunc(l.callsIn(s), func(c call) bool { return c.sent.Before(sentFrom) }))
	phase := Phase{
		Seconds: s.length().Seconds(), Rebalances: o.group.rebalances(s), Backlog: l.backlogAt(s.to),
		PerSecond:  float64(len(waits)) / s.length().Seconds(),
		LatencyP99: millis(quantile(waits, 0.99)), LatencyWorst: millis(quantile(waits, 1)),
		Delivery: l.delivery(s),
	}
	phase.Sent, _ = l.sentIn(s)
	phase.HungCalls, phase.Evictions = o.faultsIn(s)
	return phase
}

func (o *Orders) plot(s span) report.Plot {
	plot := report.Plot{StepSeconds: plotStep.Seconds()}
	for t := s.from; s.holds(t); t = t.Add(plotStep) {
		plot.Records = append(plot.Records, int64(o.group.ledger.backlogAt(t)))
	}
	return plot
}
