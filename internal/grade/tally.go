package grade

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// leastRightWithoutHistory is the share of sick groups that must get their cause without history.
const leastRightWithoutHistory = 0.95

// Tally counts results by kind of run and mark.
type Tally map[kind]map[Mark]int

type kind string

const (
	sickWithHistory       kind = "sick, with history"
	sickWithoutHistory    kind = "sick, without history"
	healthyWithHistory    kind = "healthy, with history"
	healthyWithoutHistory kind = "healthy, without history"
	healthyAndSlow        kind = "healthy, without history, slow commits"
)

func (r Run) kind() kind {
	switch {
	case r.Sick() && r.History:
		return sickWithHistory
	case r.Sick():
		return sickWithoutHistory
	case r.History:
		return healthyWithHistory
	case r.Truth.SlowCommits:
		return healthyAndSlow
	default:
		return healthyWithoutHistory
	}
}

// Add counts a result.
func (t Tally) Add(result Result) {
	if t[result.kind()] == nil {
		t[result.kind()] = map[Mark]int{}
	}
	t[result.kind()][result.Mark]++
}

func (t Tally) runs(k kind) (total int) {
	for _, count := range t[k] {
		total += count
	}
	return total
}

// TooInconclusive reports whether too few sick groups got their cause without history.
func (t Tally) TooInconclusive() bool {
	return float64(t[sickWithoutHistory][Right]) < leastRightWithoutHistory*float64(t.runs(sickWithoutHistory))
}

// String lays the counts out as a table.
func (t Tally) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\truns\t%s\t%s\t%s\t%s\t%s\n", Right, Inconclusive, Wrong, Warned, FalseAlarm)
	for _, k := range []kind{sickWithHistory, sickWithoutHistory, healthyWithHistory, healthyWithoutHistory, healthyAndSlow} {
		marks := t[k]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n", k, t.runs(k), marks[Right], marks[Inconclusive], marks[Wrong], marks[Warned], marks[FalseAlarm])
	}
	table.Flush()
	return text.String()
}
