package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Evidence comes on three clocks: samples on kdoctor's, history on the broker's, and record
// timestamps on that of each topic's producers. This file estimates the broker's and producerclock.go
// the producers', and onclock.go moves everything onto the broker's. Without history, kdoctor's stands in for it.

const (
	// brokerSlack is the error of matching a sample with history, which keeps one commit a second.
	brokerSlack = 2 * time.Second
	// producerSlack is how far a timestamp may be from its record's arrival on a clock that is right.
	// It is also how far back the newest lookup by time reaches, with a margin.
	producerSlack = 12 * time.Second
	// largestDoubt is the furthest that kdoctor's clock is suspected of being off without a sign of it.
	largestDoubt = 65 * time.Minute
	// largestError is a clock that is set to the wrong time zone. Timestamps that are further
	// off belong to replayed records, and do not run at the speed of a clock.
	largestError = 14 * time.Hour
)

// Clock says how the clocks behind the evidence differ.
type Clock struct {
	Reading
	// Others are further readings that fit the evidence as well. There are some where history or
	// the logs end well before now, and the group was not watched for long enough to see why.
	Others []Reading
	// Producers has the topics whose timestamps are not on the broker's clock.
	Producers []ProducerClock

	// seen says that the broker was seen to write something, which leaves no doubt of its clock.
	seen bool
}

// Reading is one way to read the clocks.
type Reading struct {
	// Offset is how far the broker's clock is ahead of kdoctor's.
	Offset time.Duration
	// ProducersBehind takes timestamps that are all old for those of a clock that is behind, and not of an idle log.
	ProducersBehind bool
}

// ProducerClock is the clock behind one topic's record timestamps.
type ProducerClock struct {
	Topic string
	// Offset is how far it is ahead of the broker's. If that is not Known, the timestamps are set aside.
	Offset time.Duration
	Known  bool
}

// offsetRange is how far one clock can be ahead of another.
type offsetRange struct{ low, high time.Duration }

// anyOffset is wider than any two times are apart, and leaves room for arithmetic.
var anyOffset = offsetRange{-Unbounded / 4, Unbounded / 4}

func (r offsetRange) admits(offset, slack time.Duration) bool {
	return offset >= r.low-slack && offset <= r.high+slack
}

// setClock estimates the offsets, and moves the evidence onto the broker's clock.
func (g *Group) setClock(subject Subject) {
	var topics []*timestampEvidence
	for _, partitions := range ByTopic(g.Partitions) {
		topics = append(topics, g.timestampEvidence(partitions))
	}
	if subject.Clock != nil {
		g.Clock.Reading = *subject.Clock
	} else if g.History.Access.OK() {
		g.estimateBrokerClock(topics, subject.Newest)
	}
	g.moveSamples(g.Clock.Offset)
	for _, e := range topics {
		g.moveLogs(e, g.producerClock(e))
	}
}

func (g *Group) estimateBrokerClock(topics []*timestampEvidence, clusterNewest snapshot.Time) {
	r, c := g.brokerRange(), &g.Clock
	pinned := r.high-r.low <= 2*brokerSlack
	c.seen = r.high-r.low <= producerSlack
	// The broker's clock has also reached the newest timestamp, unless the producers' is ahead.
	least, presumed := r.low, time.Duration(0)
	for _, e := range topics {
		aheadOfBroker := e.overBroker > producerSlack
		freshBehindBroker := r.low > producerSlack && e.againstLocal.low >= -freshWithin
		gapIsBrokersOffset := r.admits(-e.overBroker, brokerSlack) && e.overBroker > -largestError
		switch onLocalClock := e.againstLocal.admits(0, producerSlack); {
		case onLocalClock && (aheadOfBroker || freshBehindBroker) && gapIsBrokersOffset:
			presumed = -e.overBroker // the producers agree with kdoctor, and not with the broker
		case !onLocalClock && r.admits(e.againstLocal.low, producerSlack) && e.mayShareBrokersClock():
			presumed = e.againstLocal.low // the producers agree with the broker, and not with kdoctor
		}
		least = max(least, e.againstLocal.low-max(0, e.overBroker))
	}
	switch c.Offset = min(max(presumed, r.low), r.high); {
	case r.admits(0, brokerSlack) && presumed == 0:
		c.Offset = 0
	case pinned:
		c.Offset = r.low
	}

	switch least = max(least, clusterNewest.Sub(g.Snapshot.Taken)); {
	case c.seen:
	case least < c.Offset-producerSlack && least >= -largestDoubt:
		c.Others = []Reading{{Offset: least}}
	case c.Offset > 0 && g.offsetByTraffic() > c.Offset+producerSlack:
		c.Others = []Reading{{Offset: g.offsetByTraffic()}}
	}
}

// ClockIsWorthALook reports whether a little more watching could correct the ages of a running group's lag.
func (g *Group) ClockIsWorthALook() bool {
	if len(g.Members) == 0 || (g.Lag.Known && len(g.Whole.Backlogged()) == 0) {
		return false
	}
	if g.Clock.Offset > 0 && g.Watched < longBatch && slices.ContainsFunc(g.Partitions, func(p *Partition) bool { return p.Unread == MaybeAborted }) {
		return true // a record that arrives would show that the log is not idle
	}
	// A history that ends well before now is also what a broker leaves whose clock is behind. The next commit would show that.
	interval := g.CommitInterval
	quiet := g.History.Access.OK() && !g.Clock.seen && g.Ago(g.History.Newest) > interval.Allowance()
	return (len(g.Clock.Others) > 0 && g.Watched < time.Second) || (quiet && g.Watched < interval.Longest+commitJitter)
}

// brokerRange bounds the offset of the broker's clock by a record that it was seen to write,
// and by the commits and members that both history and samples show.
func (g *Group) brokerRange() offsetRange {
	r := anyOffset
	if arrival := g.History.Arrival; arrival.Stamp != 0 {
		r = offsetRange{arrival.Stamp.Sub(arrival.By), arrival.Stamp.Sub(arrival.After)}
	}
	r.low = max(r.low, g.History.Newest.Sub(g.History.Through))
	for _, p := range g.Partitions {
		// The latest change is the one that both sources most surely have.
		seen := p.sampled.Until(g.History.Through).Last()
		i := slices.IndexFunc(p.Commits, func(commit snapshot.Point) bool { return commit.Offset == seen.Offset })
		if i < 0 || slices.ContainsFunc(p.Commits[i:], func(commit snapshot.Point) bool { return commit.Offset < seen.Offset }) {
			continue
		}
		r.low = max(r.low, p.Commits[i].At.Sub(seen.At))
		if before := g.sampleBefore(seen.At); before != 0 && i > 0 {
			r.high = min(r.high, p.Commits[i].At.Sub(before))
		}
	}
	joins, described := g.soleJoins(), map[string]bool{}
	for i, view := range g.Live.Views {
		for _, m := range view.Members {
			joined := joins[m.ID]
			if joined != 0 && view.State == snapshot.StateStable {
				r.low = max(r.low, joined.Sub(view.First))
			}
			if joined != 0 && i > 0 && !described[m.ID] {
				r.high = min(r.high, joined.Sub(g.Live.Views[i-1].Last)+brokerSlack)
			}
			described[m.ID] = true
		}
	}
	r.high = max(r.high, r.low)
	return r
}

// soleJoins gives, by member id, when history has each member join. It is 0 for one that joined twice,
// and for those of the first generation of a group that is older than its history.
func (g *Group) soleJoins() map[string]snapshot.Time {
	joins := map[string]snapshot.Time{}
	var before []snapshot.Member
	for i, generation := range g.History.Generations {
		for _, m := range missingFrom(before, generation.Members) {
			_, again := joins[m.ID]
			if joins[m.ID] = generation.At; again || (i == 0 && !g.bornIn(&generation)) {
				joins[m.ID] = 0
			}
		}
		before = generation.Members
	}
	return joins
}

// sampleBefore is a time at which a change that was first seen at t had not yet happened, or 0.
// A sample is stamped with the time of its answer, so this goes back two samples where it can.
func (g *Group) sampleBefore(t snapshot.Time) snapshot.Time {
	i, _ := slices.BinarySearch(g.Live.Samples, t)
	if i == 0 {
		return 0
	}
	return g.Live.Samples[max(0, i-2)]
}

// offsetByTraffic estimates the broker's clock from the time that the unread records
// would have taken to arrive, at the speed at which the commits advanced before.
func (g *Group) offsetByTraffic() time.Duration {
	offset := anyOffset.high
	for _, p := range g.Partitions {
		if p.Log == nil || len(p.Commits) == 0 {
			continue
		}
		last := p.Commits.Last()
		if first := p.Commits.Trim(last.At.Add(-rateSpan))[0]; last.Offset > first.Offset {
			perRecord := last.At.Sub(first.At).Seconds() / float64(last.Offset-first.Offset)
			offset = min(offset, last.At.Sub(g.History.Through)+Seconds(perRecord*float64(p.Log.End.Last().Offset-last.Offset)))
		}
	}
	return min(offset, g.Clock.Offset+largestDoubt)
}
