package measure

import (
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Lag is a group's backlog on the topics that it subscribes to.
type Lag struct {
	// Records is the total, if Known. It is not if any partition could not be
	// read or is committed past its end, or if none has a commit.
	Records int64
	Known   bool
	// Age is that of the oldest unread record, if Dated.
	Age   time.Duration
	Dated bool

	// Direction is growing if any assignment's is, since the others cannot make up for it.
	Direction Direction
	// ProduceRate is the present one, if ProduceKnown. ConsumeRate is the
	// produce rate less the growth of lag, if ConsumeKnown.
	ProduceRate, ConsumeRate   float64
	ProduceKnown, ConsumeKnown bool
	// CatchUp is the time until a shrinking backlog is gone.
	CatchUp time.Duration
}

func (g *Group) measureLag() {
	lag := Lag{Dated: true, ProduceKnown: true, ConsumeKnown: true}
	whole := len(g.Unseen) == 0 && g.Live.Fetched.OK()
	directions := map[Direction]bool{}
	for _, a := range g.Assignments() {
		if a.Trend = g.trendOf(a); a.Trend.Direction == Undecided && a.Batches.Direction == Growing && g.Ago(a.Moved) > SlowBatch {
			a.Trend = a.Batches.Trend
		}
		directions[a.Trend.Direction] = true
		produce := a.ProduceRate()
		for _, p := range a.Partitions {
			lag.ProduceKnown = lag.ProduceKnown && p.RateKnown
			whole = whole && p.Committed <= p.End
			if p.LagKnown() {
				lag.Records, lag.Known = lag.Records+p.Lag, true
			}
			if p.LagKnown() && p.Waits() {
				lag.Age, lag.Dated = max(lag.Age, p.Age), lag.Dated && p.Dated
			}
		}
		lag.ProduceRate += produce
		switch {
		case a.Trend.CaughtUp:
			lag.ConsumeRate += produce
		case a.Trend.Span > 0:
			lag.ConsumeRate += a.Trend.Consume
		default:
			lag.ConsumeKnown = false
		}
		if a.Trend.Direction == Shrinking {
			// Lag saw-tooths between commits, so the backlog that counts is what the last one left.
			followed, _ := g.follow(a, g.Now)
			lag.CatchUp = max(lag.CatchUp, Seconds(float64(followed.lagAt(a.Moved))/-a.Trend.Growth()))
		}
	}
	if _, overrun := g.Overrun(); g.Churn.Churning() && (overrun || !directions[Growing]) {
		if g.Whole.Trend = g.trendUnderChurn(); g.Whole.Trend.Direction == Growing {
			directions[Growing], lag.ConsumeRate, lag.ConsumeKnown = true, g.Whole.Trend.Consume, true
		}
	}
	lag.Known = lag.Known && whole
	lag.Dated = lag.Dated && lag.Known
	lag.ProduceKnown = lag.ProduceKnown && len(g.Unseen) == 0 && len(g.Partitions) > 0
	lag.ConsumeKnown = lag.ConsumeKnown && lag.Known && lag.ProduceKnown
	switch {
	case directions[Growing]:
		lag.Direction, lag.CatchUp = Growing, 0
	case !lag.Known || directions[Undecided]:
		lag.CatchUp = 0
	case directions[Shrinking]:
		lag.Direction = Shrinking
	default:
		lag.Direction = Steady
	}
	g.Lag = lag
}

// PlotTimes gives up to n even steps that end now and go back as far as both
// the commits and the log ends are known.
func (g *Group) PlotTimes(n int) []snapshot.Time {
	if !g.Lag.Known {
		return nil
	}
	from := g.Now
	for _, p := range g.Whole.Partitions {
		if p.LagKnown() && len(p.Moves) > 0 {
			from = min(from, p.Moves[0].At)
		}
	}
	from = max(from, g.CommitsFrom())
	for _, p := range g.Whole.Partitions {
		if p.LagKnown() && p.EndAt(p.KnownFrom()) > p.Start && p.Moved() != 0 {
			from = max(from, p.KnownFrom())
		}
	}
	n = min(n, int(g.Ago(from)/(500*time.Millisecond))+1)
	if n < 2 {
		return nil
	}
	step := (g.Now - from) / snapshot.Time(n-1)
	times := make([]snapshot.Time, n)
	for i := range times {
		times[i] = g.Now - snapshot.Time(n-1-i)*step
	}
	return times
}

// Plot is the assignment's lag at the given times, the last of which is now.
func (a *Assignment) Plot(times []snapshot.Time) []int64 {
	plot := make([]int64, len(times))
	for _, p := range a.Partitions {
		if !p.LagKnown() || len(times) == 0 {
			continue
		}
		// Most partitions of a large fleet are idle: neither the commit nor the end has moved.
		lag, end := p.LagAt(times[0]), p.Log.End[0].Offset
		idle := len(p.Moves) < 2 && len(p.Log.End) == 1 && (p.CommittedAt(times[0]) >= end || p.EndAt(times[0]) == end)
		for i, t := range times[:len(times)-1] {
			if !idle {
				lag = p.LagAt(t)
			}
			plot[i] += lag
		}
		plot[len(times)-1] += p.Lag
	}
	return plot
}
