package measure

import (
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// finestPlot is the time between two samples, so that a plot with smaller steps shows nothing more.
const finestPlot = 500 * time.Millisecond

// PlotTimes gives up to n even steps that end now and go back as far as both
// the commits and the log ends are known.
func (g *Group) PlotTimes(n int) []snapshot.Time {
	if !g.Lag.Known {
		return nil
	}
	from := g.Now
	for _, p := range g.Whole.Partitions {
		if p.LagKnown() {
			from = min(from, p.Moves[0].At)
		}
	}
	from = max(from, g.CommitsFrom())
	for _, p := range g.Whole.Partitions {
		if p.LagKnown() && p.EndAt(p.KnownFrom()) > p.Start && p.Moved() != 0 {
			from = max(from, p.KnownFrom())
		}
	}
	n = min(n, int(g.Ago(from)/(finestPlot))+1)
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

// Plots gives the plot of the whole group, and that of each member.
func (g *Group) Plots(times []snapshot.Time) (whole []int64, members [][]int64) {
	whole, members = g.Unowned.Plot(times), make([][]int64, len(g.Members))
	plotted := len(g.Unowned.Partitions)
	for i, m := range g.Members {
		members[i], plotted = m.Plot(times), plotted+len(m.Partitions)
		for step, lag := range members[i] {
			whole[step] += lag
		}
	}
	if heldTwice := plotted != len(g.Whole.Partitions); heldTwice {
		whole = g.Whole.Plot(times)
	}
	return whole, members
}

// Plot is the assignment's lag at the given times, the last of which is now.
func (a *Assignment) Plot(times []snapshot.Time) []int64 {
	plot := make([]int64, len(times))
	if len(times) == 0 {
		return plot
	}
	past, level := times[:len(times)-1], int64(0)
	for _, p := range a.Partitions {
		if !p.LagKnown() {
			continue
		}
		plot[len(past)] += p.Lag
		// Most partitions of a large fleet are idle: neither the commit nor the end has moved.
		committed, end := p.CommittedAt(times[0]), p.Log.End[0].Offset
		if idle := len(p.Moves) < 2 && len(p.Log.End) == 1 && (committed >= end || p.EndAt(times[0]) == end); idle {
			level += max(0, end-committed)
			continue
		}
		for i, t := range past {
			plot[i] += p.LagAt(t)
		}
	}
	for i := range past {
		plot[i] += level
	}
	return plot
}
