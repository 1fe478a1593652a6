package render

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// diagnosis is a finding that has no cause, with the findings that it explains.
type diagnosis struct {
	report.Finding
	Symptoms []report.Finding
}

// diagnoses folds a group's findings under their causes, in the report's order.
// A finding whose cause is not in the report stands alone.
func diagnoses(g *report.Group) []diagnosis {
	var all []diagnosis
	causes := map[string]int{}
	for _, f := range g.Findings {
		if f.CausedBy != nil {
			if i, ok := causes[*f.CausedBy]; ok {
				all[i].Symptoms = append(all[i].Symptoms, f)
				continue
			}
		}
		if _, ok := causes[f.Fingerprint]; !ok {
			causes[f.Fingerprint] = len(all)
		}
		all = append(all, diagnosis{Finding: f})
	}
	return all
}

// countFrom counts the groups, sorted worst first, that stand at s or worse.
func countFrom(s Status, groups []*report.Group) int {
	return sort.Search(len(groups), func(i int) bool { return GroupStatus(groups[i]) < s })
}

// gravest is the highest severity among a group's findings; 0 if it has none.
func gravest(g *report.Group) report.Severity {
	var severity report.Severity
	for i := range g.Findings {
		severity = max(severity, g.Findings[i].Severity)
	}
	return severity
}

// needsAttention says whether a group is worth more than a row in a table.
func needsAttention(g *report.Group) bool {
	return GroupStatus(g) >= Warned
}

// rankedMember is a member with the name to show for it, and the severity of
// the gravest finding that points at it.
type rankedMember struct {
	*report.Member
	Name   string
	Blamed report.Severity
}

// rankMembers puts first the members that findings point at, then those
// furthest behind.
func rankMembers(g *report.Group) []rankedMember {
	type address struct{ name, host string }
	shared := map[address]int{}
	members := make([]rankedMember, len(g.Members))
	for i := range g.Members {
		m := &g.Members[i]
		members[i] = rankedMember{Member: m, Name: cmp.Or(orZero(m.InstanceID), m.ClientID, m.MemberID)}
		shared[address{members[i].Name, cmp.Or(m.Pod, m.Host)}]++
	}
	for i := range g.Findings {
		if f := &g.Findings[i]; f.Subject.MemberID != "" || f.Subject.ClientID != "" {
			if m := subjectOf(f, members); m != nil {
				m.Blamed = max(m.Blamed, f.Severity)
			}
		}
	}
	// Many clients share one default id.
	for i, m := range members {
		if shared[address{m.Name, cmp.Or(m.Pod, m.Host)}] > 1 {
			members[i].Name += " " + words.MemberIDEnd(m.MemberID)
		}
	}
	slices.SortStableFunc(members, func(a, b rankedMember) int {
		return cmp.Or(cmp.Compare(b.Blamed, a.Blamed), cmp.Compare(orZero(b.Lag), orZero(a.Lag)))
	})
	return members
}

// subjectOf finds the member that a finding is about. One that was evicted comes
// back under a new id, and is known by its client id and host unless it shares them.
func subjectOf(f *report.Finding, members []rankedMember) *rankedMember {
	var alike []*rankedMember
	for i, m := range members {
		if m.MemberID == f.Subject.MemberID {
			return &members[i]
		}
		if m.ClientID == f.Subject.ClientID && m.Host == f.Subject.Host && m.Pod == f.Subject.Pod {
			alike = append(alike, &members[i])
		}
	}
	if len(alike) != 1 {
		return nil
	}
	return alike[0]
}

// sharedReason is the rules that ended the same way for the same reason.
type sharedReason struct {
	Reason string
	Rules  []string
	Groups int
}

// byReason folds the rules with one status, in order of first appearance.
func byReason(status report.RuleStatus, groups ...*report.Group) []sharedReason {
	var reasons []sharedReason
	index, lastGroup := map[string]int{}, map[string]*report.Group{}
	for _, g := range groups {
		for _, result := range g.Rules {
			if result.Status != status {
				continue
			}
			i, ok := index[result.Reason]
			if !ok {
				i, index[result.Reason] = len(reasons), len(reasons)
				reasons = append(reasons, sharedReason{Reason: result.Reason})
			}
			if !slices.Contains(reasons[i].Rules, result.Rule) {
				reasons[i].Rules = append(reasons[i].Rules, result.Rule)
			}
			if lastGroup[result.Reason] != g {
				lastGroup[result.Reason] = g
				reasons[i].Groups++
			}
		}
	}
	return reasons
}

// obstacles are the unknown rules that keep a group from a verdict. In a group
// that has one, they are a footnote.
func obstacles(g *report.Group) []sharedReason {
	if g.Verdict != report.Inconclusive {
		return nil
	}
	return byReason(report.Unknown, g)
}

func orZero[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}
