package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// This file reads the signs of a loop off a timeline that is too short for a rate.

// startAndDeploy is how many generations each member costs in a start and one rolling deploy.
const startAndDeploy = 3

// signOfLoop describes what a short timeline shows of one turn of a crash loop, or is empty.
func (in Input) signOfLoop() string {
	t := &in.Timeline
	if i := slices.IndexFunc(t.Departures, func(d *measure.Departure) bool { return d.Joined != 0 && d.Reason != measure.Finished }); i >= 0 {
		d := t.Departures[i]
		return fmt.Sprintf("%s joined and left again within %s", d.Name, words.Duration(d.At.Sub(d.Joined)))
	}
	// A deploy goes on to the other members, and a scale-out follows no departure.
	if oneAmongOthers := len(t.Joins) == 1 && len(t.Departures) <= 1 && len(in.Members) > 1; !oneAmongOthers {
		return ""
	}
	join := t.Joins[0]
	died := len(t.Departures) == 1 && t.Departures[0].Reason.Died()
	restless := int(in.Generation) > startAndDeploy*len(in.Members)+followUpRounds
	addedToAll := len(t.Departures) == 0 && t.Generations[0].Steps == 0 && !in.History.Access.OK()
	calmSeen := max(join.At.Sub(t.From), in.Ago(join.At)) >= calmBefore
	if suspicious := died || restless; !suspicious || calmSeen || addedToAll {
		return ""
	}
	return fmt.Sprintf("%s started %s ago while the other members stayed, and may have restarted before", measure.NameOf(join.Member), words.Duration(in.Ago(join.At)))
}

// lapseFinding is for a member that dropped out after a short silence, and came back.
func (in Input) lapseFinding(d *measure.Departure) Finding {
	f := newFinding(report.Warning, report.Inferred, aboutDeparture(d), d.Name+" dropped out of the group and came back")
	f.Cause = crashes
	f.say("It left %s, and was back %s later.", in.when(d.At, d.Logged), words.Duration(d.Returned.Sub(d.At)))
	in.explainLeaving(&f, d)
	return f
}

// worthWatching reports whether a timeline that is too short for a rate should be made longer.
func (in Input) worthWatching() bool {
	// A static member is replaced within its generation, so there the number says nothing.
	generation := int(in.Generation)
	if slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.InstanceID != "" }) {
		generation = 0
	}
	switch t, watched := &in.Timeline, in.Ago(in.Timeline.From); {
	case t.Count() > 0, len(t.Departures) > 0, len(in.Live.Views) > 1 && in.Live.Views[0].State != in.State:
		return watched < measure.SlowestCommit // it may be one turn of a loop
	case len(in.Members) == 0, generation > 0 && generation < loopGeneration:
		return false
	case in.Ago(t.LastRebalance()) < calmBefore:
		return true
	case slices.ContainsFunc(in.Members, in.CommitIsLate):
		return watched < signWatch
	default:
		// A generation that the start of its members accounts for leaves no room for a loop.
		return watched < calmWatch && (generation == 0 || generation > len(in.Members)+followUpRounds)
	}
}
