package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// longestBackoff is the longest that Kubernetes waits before it restarts a container, and a minute for that to crash again.
	longestBackoff = 6 * time.Minute
	// mostDeploys is how many restarts in a row people account for: a release, its rollback and a fix.
	mostDeploys = 3
	// quickestDeploys is the least time between two restarts that were both made on purpose.
	quickestDeploys = time.Minute
)

// loop is a run of restarts that deploys do not account for.
type loop struct {
	measure.Period
	// names are those of the members that keep coming back. There are none if each has a new name.
	names      []string
	departures []*measure.Departure
}

// takesIn reports whether a member's coming or going is part of the loop.
func (l loop) takesIn(name string, at snapshot.Time) bool {
	return l.Holds(at) && (len(l.names) == 0 || slices.Contains(l.names, name))
}

// findLoops looks for members that keep coming back under their names, and then for a chain of new names among the other departures.
func findLoops(departures []*measure.Departure, now snapshot.Time) []loop {
	departures = slices.DeleteFunc(slices.Clone(departures), func(d *measure.Departure) bool { return d.Reason == measure.Finished || d.Reason.Blocked() })
	byName := map[string][]*measure.Departure{}
	for _, d := range departures {
		byName[d.Name] = append(byName[d.Name], d)
	}
	var loops []loop
	looping := map[*measure.Departure]bool{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		for _, l := range loopsAmong(byName[name], now) {
			l.names = []string{name}
			loops = append(loops, l)
			for _, d := range l.departures {
				looping[d] = true
			}
		}
	}
	others := slices.DeleteFunc(departures, func(d *measure.Departure) bool { return looping[d] })
	return append(joinLoops(loops), loopsAmong(others, now)...)
}

// loopsAmong follows the chains in which each member that leaves had joined after the one before it left.
// A deploy adds one link, however many members it replaces, and a crash loop one with each crash.
func loopsAmong(departures []*measure.Departure, now snapshot.Time) (loops []loop) {
	var chains [][]*measure.Departure
	var latest snapshot.Time
	for _, d := range departures {
		switch {
		case len(chains) == 0 || d.At.Sub(latest) > longestBackoff:
			chains, latest = append(chains, []*measure.Departure{d}), d.At
		case d.Joined >= latest:
			chains[len(chains)-1], latest = append(chains[len(chains)-1], d), d.At
		}
	}
	for _, chain := range chains {
		var pace time.Duration
		for i := 1; i < len(chain); i++ {
			pace = max(pace, chain[i].At.Sub(chain[i-1].At))
		}
		if len(chain) < mostDeploys || (len(chain) == mostDeploys && pace >= quickestDeploys) {
			continue
		}
		last := chain[len(chain)-1]
		l := loop{Period: measure.Period{From: chain[0].At, Until: max(last.At, last.Returned)}}
		if now.Sub(last.At) <= measure.OverdueFactor*pace {
			l.Until = now
		}
		l.departures = slices.DeleteFunc(slices.Clone(departures), func(d *measure.Departure) bool { return !l.Holds(d.At) })
		loops = append(loops, l)
	}
	return loops
}

// joinLoops makes one of the loops that began and ended together.
func joinLoops(loops []loop) (joined []loop) {
	slices.SortStableFunc(loops, func(a, b loop) int { return cmp.Compare(a.From, b.From) })
	for _, l := range loops {
		i := slices.IndexFunc(joined, func(other loop) bool { return together(other.Period, l.Period, quickestDeploys) })
		if i < 0 {
			joined = append(joined, l)
			continue
		}
		other := &joined[i]
		other.Until, other.names, other.departures = max(other.Until, l.Until), append(other.names, l.names...), append(other.departures, l.departures...)
	}
	return joined
}

func (l loop) entry(rebalances int) report.Entry {
	entry, who := report.Entry{Kind: report.RestartsEntry}, "members keep leaving, and others joining"
	if len(l.names) > 0 {
		who = words.List(l.names) + words.Agree(len(l.names), " keeps", " keep") + " leaving and rejoining"
	}
	if len(l.names) == 1 {
		entry.Subject = subjectOf(l.departures[0].Member)
	}
	entry.Summary = fmt.Sprintf("%s, as in a crash loop (%s, %s)", who, words.Count(len(l.departures), "departure"), words.Count(rebalances, "rebalance"))
	return entry
}
