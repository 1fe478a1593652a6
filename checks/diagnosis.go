package checks

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Diagnosis is what the rules make of one group, for a command that goes on from there and gives no verdict.
type Diagnosis struct {
	Group *measure.Group
	// Findings are as a report has them, with each symptom under its cause.
	Findings []report.Finding
	// Found are the same as the rules gave them, with their scopes.
	Found []rules.Finding
	// Thresholds are those that the rules went by.
	Thresholds rules.Thresholds

	whole *diagnosis
}

// Diagnose measures one subject and runs the rules on it, as [Judge] does for each.
func Diagnose(snap *snapshot.Snapshot, subject measure.Subject, options Options) *Diagnosis {
	d := diagnose(snap, subject, options.withDefaults())
	result := &Diagnosis{Group: d.group, Findings: d.findings, Thresholds: d.options.Thresholds, whole: d}
	for _, out := range d.outcomes {
		result.Found = append(result.Found, out.Findings...)
	}
	return result
}

// Release hands its memory on to a later diagnosis. Only Findings may be used afterwards. Calling it is optional.
func (d *Diagnosis) Release() { d.whole.release() }

// Groups lists the groups of a snapshot, each once and without a config that is about to ship. It fails if there is none.
func Groups(snap *snapshot.Snapshot) ([]measure.Subject, error) {
	var groups []measure.Subject
	for _, s := range subjects(snap) {
		if s.Config = nil; len(groups) == 0 || groups[len(groups)-1].Name != s.Name {
			groups = append(groups, s)
		}
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("there is no group to tell of: %s", silentLogs(&snap.Log))
	}
	return groups, nil
}

// Sources says which of the evidence about the group could be read.
func (d *Diagnosis) Sources() []report.Source { return sources(d.Group) }

// Lag is the group's lag, as a report has it.
func (d *Diagnosis) Lag() report.Lag {
	times := d.Group.PlotTimes(plotPoints)
	return describeLag(d.Group, times, d.Group.Whole.Plot(times))
}

// ClusterAccess says whether the cluster showed all of the group.
func (d *Diagnosis) ClusterAccess() snapshot.Access { return clusterAccess(d.Group) }

// NotesOnThePast say what the evidence cannot show of the group's past, and how its times are to be read.
func (d *Diagnosis) NotesOnThePast() []string {
	g := d.Group
	notes := append([]string{}, logNotes(&g.Snapshot.Log)...)
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	logged := func(test func(measure.LogEvent) bool) bool { return slices.ContainsFunc(g.Log.Events, test) }
	if access := clusterAccess(g); g.Live != nil && !access.OK() {
		note("The cluster did not show all of the group: %s.", access.Reason)
	}
	if access := historyAccess(g); g.Live != nil && !access.OK() {
		note("Past commits and members come from history, which was not read in full: %s.", access.Reason)
	}
	if g.Kind == measure.Share {
		note("History has a share group's members but not its offsets, so its past lag and findings are not known.")
	}
	if g.Log.Given && !g.Log.Tells {
		note("The logs did not help: %s.", silentLogs(&g.Snapshot.Log))
	}
	if logged(func(e measure.LogEvent) bool { return !e.Dated() }) {
		note("Lines of a log that have no date are left out.")
	}
	if logged(func(e measure.LogEvent) bool { return e.Zoneless && (e.Timing == measure.AtTheLatest || g.Live == nil) }) {
		note("A log names no time zone, so its times may be off by whole hours; with TZ=UTC and no cluster they read as it wrote them.")
	}
	if offset := g.Clock.Offset; offset != 0 {
		note("The broker's clock is %s that of kdoctor's machine.", aheadOrBehind(offset))
	}
	for _, clock := range g.Clock.Producers {
		if !clock.Known {
			note("The timestamps of %s are on no known clock, so its past lag is not known.", clock.Topic)
		}
	}
	return notes
}
