package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// rolloutPause is the longest that a rolling deploy waits between two members, for one to start and become ready.
const rolloutPause = 3 * time.Minute

// change is a run of joins, leaves and rebalances that belong together.
type change struct {
	measure.Period
	joins      []measure.Join
	departures []*measure.Departure
}

// departures lists those that have a date.
func (t teller) departures() []*measure.Departure {
	return slices.DeleteFunc(slices.Clone(t.past.Timeline.Departures), func(d *measure.Departure) bool { return d.GroupSize == 0 && !d.Logged.Dated() })
}

func (t teller) rebalancesIn(period measure.Period) int {
	return t.past.Timeline.CountSince(period.From) - t.past.Timeline.CountSince(period.Until+1)
}

// tellMembership gives each eviction an entry, each loop of restarts one, and each run of other changes one.
func (t teller) tellMembership() {
	timeline := &t.past.Timeline
	for _, l := range t.loops {
		t.add(l.Period, l.entry(t.rebalancesIn(l.Period)))
	}
	inLoop := func(name string, at snapshot.Time) bool {
		return slices.ContainsFunc(t.loops, func(l loop) bool { return l.takesIn(name, at) })
	}
	var steps []change
	returns := map[*snapshot.Member]bool{}
	for _, d := range t.departures() {
		switch {
		case d.Reason.Blocked():
			t.add(instant(d.At), evictionEntry(d))
			returns[d.Successor] = true
		case !inLoop(d.Name, d.At):
			steps = append(steps, change{Period: instant(d.At), departures: []*measure.Departure{d}})
		}
	}
	for _, j := range timeline.Joins {
		if !returns[j.Member] && (j.Logged == nil || j.Logged.Dated()) && !inLoop(measure.NameOf(j.Member), j.At) {
			steps = append(steps, change{Period: instant(j.At), joins: []measure.Join{j}})
		}
	}
	for _, r := range timeline.Rebalances {
		if r.Unprompted && (r.Logged == nil || r.Logged.Dated()) {
			steps = append(steps, change{Period: instant(r.At)})
		}
	}
	slices.SortStableFunc(steps, func(a, b change) int { return cmp.Compare(a.From, b.From) })

	var runs []change
	for _, step := range steps {
		// A deploy does not stop a member that it has started, so that begins the next run.
		n := len(runs)
		if n == 0 || step.From.Sub(runs[n-1].Until) > rolloutPause || (len(step.departures) > 0 && step.departures[0].Joined >= runs[n-1].From) {
			runs = append(runs, change{Period: step.Period})
		}
		run := &runs[len(runs)-1]
		run.Until, run.joins, run.departures = step.Until, append(run.joins, step.joins...), append(run.departures, step.departures...)
	}
	for _, run := range runs {
		entry := run.entry(t.rebalancesIn(run.Period))
		if t.replacedMembers(run) {
			entry.Kind = report.DeployEntry
		}
		t.add(run.Period, entry)
	}
}

// replacedMembers reports whether a change looks like a deploy: several members left and others came, and neither a job's schedule nor an outage explains that.
func (t teller) replacedMembers(c change) bool {
	return len(c.departures) > 1 && len(c.joins) > 0 && c.departures[0].Reason != measure.Finished && !t.inOutage(c.departures[len(c.departures)-1].At)
}

func subjectOf(m *snapshot.Member) report.Subject {
	return report.Subject{MemberID: m.ID, ClientID: m.ClientID, Host: m.Host, Placement: rules.PlacementOf(m)}
}

func evictionEntry(d *measure.Departure) report.Entry {
	summary := d.Name + " is evicted"
	if d.Reason == measure.Silent {
		summary = d.Name + " is evicted or has crashed"
	}
	if d.GroupSize > 0 {
		summary += " after " + words.Duration(d.Quiet) + " without a commit"
	}
	if d.Logged != nil {
		summary += " (" + d.Logged.Position() + ")"
	}
	if d.Returned > d.At {
		summary += ", and is back " + words.Duration(d.Returned.Sub(d.At)) + " later"
	}
	return report.Entry{Kind: report.EvictionEntry, Subject: subjectOf(d.Member), Summary: summary}
}

func (c change) entry(rebalances int) report.Entry {
	entry := report.Entry{Kind: report.MembershipEntry}
	var clauses []string
	switch left := len(c.departures); {
	case left == 1:
		entry.Subject = subjectOf(c.departures[0].Member)
		clauses = append(clauses, c.departures[0].Name+cmp.Or(leaveVerbs[c.departures[0].Reason], " leaves"))
	case left > 1:
		clauses = append(clauses, words.Count(left, "member")+" leave")
		if slices.ContainsFunc(c.departures, func(d *measure.Departure) bool { return d.Reason == measure.Expired }) {
			clauses[0] += ", not all of them cleanly,"
		}
	}
	switch joined := len(c.joins); {
	case joined == 1 && len(c.departures) == 1 && c.departures[0].Successor == c.joins[0].Member:
		clauses = append(clauses, "comes back")
	case joined == 1:
		clauses = append(clauses, cmp.Or(measure.NameOf(c.joins[0].Member), "a member")+" joins")
	case joined > 1:
		clauses = append(clauses, words.Count(joined, "member")+" join")
	}
	if entry.Summary = strings.TrimSuffix(strings.Join(clauses, " and "), ","); len(clauses) == 0 {
		entry.Summary = "the group rebalances although no member comes or goes"
	}
	if rebalances > 1 {
		entry.Summary += fmt.Sprintf(" (%s)", words.Count(rebalances, "rebalance"))
	}
	return entry
}

// leaveVerbs say the reasons for leaving that are worth telling.
var leaveVerbs = map[measure.Reason]string{
	measure.Expired: " times out as if it had died",
	measure.Removed: " is put out of the group",
	measure.Fenced:  " loses its instance id to another process",
}
