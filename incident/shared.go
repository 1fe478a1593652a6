package incident

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// onsetGap is how far apart the beginnings of two groups' troubles can be if they have one cause: a dead host's sessions end within it.
const onsetGap = time.Minute

// fault is an entry of one group of a digest.
type fault struct {
	report.Entry
	group *groupPast
}

// stopped is the family of the faults in which consumption stops, which one cause can show as in different groups.
const stopped = "stopped"

func (f fault) family() string {
	if f.Kind == report.HaltEntry || slices.Contains(pauseRules, f.Rule) || f.Rule == evictionsRule || f.Rule == absenceRule {
		return stopped
	}
	return cmp.Or(f.Rule, string(f.Kind))
}

// shared is a cause with the faults that it covers.
type shared struct {
	report.PastCause
	faults []fault
}

// sharedCauses finds what hit several groups at one time, and points each group whose cause it is to it.
func sharedCauses(groups []groupPast) []report.PastCause {
	var outages, findings []fault
	for i := range groups {
		for _, e := range groups[i].Entries {
			switch {
			case groups[i].Group == nil:
			case e.Kind == report.OutageEntry:
				outages = append(outages, fault{e, &groups[i]})
			case e.IsFault() && !e.Standing && e.Rule != frequentRule && groups[i].Fate == report.Hurt:
				findings = append(findings, fault{e, &groups[i]})
			}
		}
	}
	var found []shared
	for _, faults := range runsOf(outages, 0, func(f fault) measure.Period { return during(f.Entry, snapshot.MaxTime) }) {
		found = append(found, sharedBy(faults, report.SharedOutage, faults[0].Summary))
	}
	for _, faults := range runsOf(findings, onsetGap, func(f fault) measure.Period { return instant(snapshot.At(f.Began)) }) {
		// Over a night, unlike troubles do begin together by chance.
		alike := map[string][]fault{}
		for _, f := range faults {
			alike[f.family()] = append(alike[f.family()], f)
		}
		for _, family := range slices.Sorted(maps.Keys(alike)) {
			found = append(found, asCheckWould(alike[family], groups)...)
		}
	}
	found = slices.DeleteFunc(found, func(s shared) bool { return len(s.Groups) < 2 })
	slices.SortStableFunc(found, func(a, b shared) int { return a.Since.Compare(b.Since) })
	causes := []report.PastCause{}
	for i, s := range withoutAftermaths(found) {
		causes = append(causes, s.PastCause)
		for _, f := range s.faults {
			if own := f.group.Cause; own != nil && own.Began.Equal(f.Began) && own.Summary == f.Summary {
				f.group.SharedCause = new(i)
			}
		}
	}
	return causes
}

// withoutAftermaths joins a moment to the cause that the same groups had just shared, such as a host whose members then time out.
func withoutAftermaths(sorted []shared) (kept []shared) {
	for _, s := range sorted {
		i := slices.IndexFunc(kept, func(earlier shared) bool {
			justEnded := earlier.Until != nil && s.Since.Sub(*earlier.Until).Abs() <= onsetGap
			return s.Kind == report.SharedMoment && earlier.Kind == report.SharedHost && justEnded && len(union(earlier.Groups, s.Groups)) == len(earlier.Groups)
		})
		if i < 0 {
			kept = append(kept, s)
			continue
		}
		kept[i] = sharedBy(slices.Concat(kept[i].faults, s.faults), kept[i].Kind, kept[i].Summary)
	}
	return kept
}

// runsOf sorts faults into the runs whose periods lie no more than a gap apart.
func runsOf(faults []fault, gap time.Duration, periodOf func(fault) measure.Period) (runs [][]fault) {
	slices.SortStableFunc(faults, func(a, b fault) int { return a.Began.Compare(b.Began) })
	var until snapshot.Time
	for i, f := range faults {
		period := periodOf(f)
		if i == 0 || period.From.Sub(until) > gap {
			runs = append(runs, nil)
		}
		runs[len(runs)-1], until = append(runs[len(runs)-1], f), max(until, period.Until)
	}
	return runs
}

// sharedBy makes a cause that lasts from the first of some faults to the end of the last.
func sharedBy(faults []fault, kind report.SharedKind, summary string) shared {
	cause := report.PastCause{Kind: kind, Summary: summary, Since: faults[0].Began, Until: faults[0].Ended}
	for _, f := range faults {
		if cause.Groups = append(cause.Groups, *f.group.Group); cause.Until != nil && (f.Ended == nil || f.Ended.After(*cause.Until)) {
			cause.Until = f.Ended
		}
	}
	cause.Groups = union(cause.Groups, nil)
	return shared{cause, faults}
}

// asCheckWould compares findings that began at about one time as check compares those of one run.
func asCheckWould(faults []fault, groups []groupPast) (found []shared) {
	if len(faults) < 2 {
		return nil
	}
	findings := map[*groupPast][]report.Finding{}
	for i, f := range faults {
		finding := report.Finding{Rule: f.Rule, Severity: max(f.Severity, report.Warning), Subject: f.Subject, Fingerprint: strconv.Itoa(i)}
		finding.Origin = report.Origin{Stopped: f.family() == stopped}
		// What was there from the first moment of the span began at some earlier time, which is not known.
		if !f.Began.Equal(f.group.Covered.From) {
			finding.Origin.Since = f.Began
		}
		if f.Subject.Host != "" && f.Subject.Partition == nil {
			finding.Origin.Hosts, finding.Origin.Pods = []string{f.Subject.Host}, []report.Placement{f.Subject.Placement}
		}
		if f.Subject.Broker != nil {
			finding.Origin.Brokers, finding.Origin.BrokersBlamed = []int32{*f.Subject.Broker}, true
		}
		findings[f.group] = append(findings[f.group], finding)
	}
	run := make([]report.Group, len(groups))
	for i := range groups {
		run[i] = report.Group{Name: groups[i].Group, Members: groups[i].members, Findings: findings[&groups[i]]}
	}
	for _, cause := range checks.SharedCauses(run) {
		var covered []fault
		for i, f := range faults {
			if _, has := slices.BinarySearch(cause.Fingerprints, strconv.Itoa(i)); has {
				covered = append(covered, f)
			}
		}
		found = append(found, sharedBy(covered, cause.Kind, cause.Summary))
	}
	return found
}
