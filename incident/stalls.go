package incident

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// One finding tells of all the members that have stalled by its moment, though each began and ends by itself.
// This file takes it apart by member, and puts together those that began and ended together.

// fewMembers is how many members that stall together are still told one by one.
const fewMembers = 3

// stallsOf gives a part for each member that a stall's scope has. Only its subject is described in the finding's words.
func stallsOf(d *checks.Diagnosis, whole part) (parts []part) {
	places := map[*measure.Member]int{}
	for _, p := range whole.scope {
		if p.Owner == nil {
			return []part{whole}
		}
		if _, seen := places[p.Owner]; !seen {
			places[p.Owner], parts = len(parts), append(parts, part{Entry: stallOf(d, p.Owner, whole.Entry), holdsBack: whole.holdsBack})
		}
		own := &parts[places[p.Owner]]
		own.scope = append(own.scope, p)
	}
	return parts
}

func stallOf(d *checks.Diagnosis, m *measure.Member, entry report.Entry) report.Entry {
	if strings.HasPrefix(entry.Summary, m.Name+" ") {
		return entry
	}
	if i := slices.IndexFunc(d.Group.Members, func(worst *measure.Member) bool { return worst.ID == entry.Subject.MemberID }); i >= 0 {
		stoppedLater := d.Group.Members[i].SinceCommit.AtLeast-m.SinceCommit.AtLeast > d.Group.LateAfter()
		if stoppedLater && m.SinceCommit.AtLeast < d.Thresholds.StallAfter {
			entry.Severity = report.Warning
		}
	}
	entry.Subject, entry.Summary = subjectOf(&m.Member), stoppedConsuming(m.Name, 1, entry.Severity)
	return entry
}

func stoppedConsuming(who string, count int, severity report.Severity) string {
	if severity < report.Critical {
		return who + " may have stopped consuming"
	}
	return who + words.Agree(count, " has", " have") + " stopped consuming"
}

// joinStalls makes one episode of the stalls that began and ended together, if they are many or all. It lasts while all of them did.
func (t teller) joinStalls(episodes []episode) (joined []episode) {
	var sets [][]episode
	for _, e := range episodes {
		if e.Rule != stalledRule || e.Subject.MemberID == "" {
			joined = append(joined, e)
			continue
		}
		if i := slices.IndexFunc(sets, func(set []episode) bool { return together(set[0].Period, e.Period, t.past.LateAfter()) }); i >= 0 {
			sets[i] = append(sets[i], e)
		} else {
			sets = append(sets, []episode{e})
		}
	}
	for _, set := range sets {
		all, who := set[0], words.Count(len(set), "member")
		if len(set) > 1 && len(set) == all.groupSize {
			who = words.All(len(set), "member")
		} else if len(set) <= fewMembers {
			joined = append(joined, set...)
			continue
		}
		for _, e := range set[1:] {
			all.From, all.Until = max(all.From, e.From), min(all.Until, e.Until)
			all.Severity, all.Symptoms = max(all.Severity, e.Severity), union(all.Symptoms, e.Symptoms)
			if e.Subject.Host != all.Subject.Host {
				all.Subject.Host = ""
			}
		}
		all.Until = max(all.From, all.Until)
		all.Subject, all.Summary, all.AsOf = report.Subject{Host: all.Subject.Host}, stoppedConsuming(who, len(set), all.Severity), nil
		joined = append(joined, all)
	}
	return joined
}
