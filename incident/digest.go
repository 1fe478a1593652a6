package incident

import (
	"cmp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
)

// fates are in the order of a digest.
var fates = []report.Fate{report.Hurt, report.Unseen, report.Brushed, report.Well}

// Digest tells how each group of a snapshot fared within a span, and what several of them had in common.
func Digest(snap *snapshot.Snapshot, options checks.Options, asked AskedSpan) (*report.Digest, error) {
	subjects, err := checks.Groups(snap)
	if err != nil {
		return nil, err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(heapGrowth))
	type told struct {
		incident *report.Incident
		past     groupPast
		err      error
	}
	all := checks.InParallel(subjects, func(subject measure.Subject) told {
		incident, g, err := tell(snap, subject, options, asked, judgedCommits/len(subjects))
		if err != nil {
			return told{err: err}
		}
		incident.Lag = report.Plot{}
		return told{incident: incident, past: summarise(incident, g)}
	})
	digest := &report.Digest{Schema: report.IncidentSchema, Conclusive: true}
	var groups []groupPast
	for i, t := range all {
		if t.err != nil {
			return nil, t.err
		}
		if i == 0 || t.incident.Asked.From.Before(digest.Asked.From) {
			digest.Asked = t.incident.Asked
		}
		digest.Conclusive, groups = digest.Conclusive && t.incident.Conclusive, append(groups, t.past)
	}
	slices.SortStableFunc(groups, func(a, b groupPast) int {
		return cmp.Or(cmp.Compare(slices.Index(fates, a.Fate), slices.Index(fates, b.Fate)), cmp.Compare(b.harm(), a.harm()))
	})
	digest.SharedCauses = sharedCauses(groups)
	for _, g := range groups {
		digest.Groups = append(digest.Groups, g.GroupPast)
	}
	return digest, nil
}

// groupPast is a group of a digest, with the members that it has now.
type groupPast struct {
	report.GroupPast
	members []report.Member
}

// harm is the longest that a record waited, in seconds. Records that were lost wait for ever.
func (g groupPast) harm() float64 {
	switch {
	case slices.ContainsFunc(g.Entries, func(e report.Entry) bool { return e.Severity == report.Critical && slices.Contains(lossRules, e.Rule) }):
		return measure.Unbounded.Seconds()
	case g.Impact == nil || g.Impact.LongestDelaySeconds == nil:
		return 0
	}
	return *g.Impact.LongestDelaySeconds
}

func summarise(incident *report.Incident, g *measure.Group) groupPast {
	past := groupPast{GroupPast: report.GroupPast{Group: incident.Group, Covered: incident.Covered, Impact: incident.Impact, Entries: incident.Entries, Notes: incident.Notes}}
	for _, m := range g.Members {
		past.members = append(past.members, report.Member{Host: m.Host, Placement: rules.PlacementOf(&m.Member), Partitions: len(m.Partitions)})
	}
	var behind []measure.Period
	end := min(g.Now, snapshot.At(incident.Asked.Until))
	var faults []report.Entry
	for _, e := range incident.Entries {
		if e.Kind == report.BehindEntry {
			behind = append(behind, during(e, end))
		} else if e.IsFault() {
			faults = append(faults, e)
		}
	}
	delayed := func(e report.Entry) (overlap time.Duration) {
		fault := during(e, end)
		for _, period := range behind {
			overlap += max(0, min(period.Until, fault.Until).Sub(max(period.From, fault.From)))
		}
		return overlap
	}
	// A state that held all along, such as an idle member, overlaps every delay and explains none.
	weight := func(e report.Entry) time.Duration {
		warning := e.Kind == report.FindingEntry && e.Severity < report.Critical
		if e.Standing || warning && during(e, end).Length() > measure.OverdueFactor*delayed(e) {
			return 0
		}
		return delayed(e)
	}
	if len(faults) > 0 {
		past.Cause = new(slices.MaxFunc(faults, func(a, b report.Entry) int {
			return cmp.Or(cmp.Compare(weight(a).Truncate(g.LateAfter()), weight(b).Truncate(g.LateAfter())), cmp.Compare(a.Severity, b.Severity))
		}))
		// Restarts say who keeps the group rebalancing.
		restarts := slices.IndexFunc(faults, func(e report.Entry) bool {
			return e.Kind == report.RestartsEntry && during(e, end).Overlaps(during(*past.Cause, end))
		})
		if past.Cause.Rule == frequentRule && restarts >= 0 {
			past.Cause = &faults[restarts]
		}
	}
	commitsUnknown := g.Kind == measure.Share || len(g.Unseen) > 0 || g.Kind == measure.NotSeen
	switch {
	case slices.ContainsFunc(faults, func(e report.Entry) bool { return e.Severity == report.Critical || weight(e) > 0 }):
		past.Fate = report.Hurt
	case !incident.Conclusive || commitsUnknown:
		past.Fate = report.Unseen
	case len(faults) > 0 || len(behind) > 0:
		past.Fate = report.Brushed
	default:
		past.Fate = report.Well
	}
	return past
}

// during is an entry's period, up to a time if it has not ended.
func during(e report.Entry, now snapshot.Time) measure.Period {
	if e.Ended == nil {
		return measure.Period{From: snapshot.At(e.Began), Until: now}
	}
	return periodOf(report.Span{From: e.Began, Until: *e.Ended})
}
