package watch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// A position is where a group stands on the partitions that a finding is about.
type position struct {
	members string
	// commits and ends are sums of offsets, which change if any one offset does.
	commits, ends int64
}

// sameWork reports whether nothing was consumed between two positions, and no member came or went.
func (p position) sameWork(other position) bool {
	return p.members == other.members && p.commits == other.commits
}

func positionOf(g *report.Group, about report.Subject) (at position, lag int64) {
	ids := make([]string, len(g.Members))
	for i := range g.Members {
		ids[i] = g.Members[i].MemberID
	}
	at.members = strings.Join(ids, "\n")
	unknown := new(int64(0))
	for i := range g.Partitions {
		if p := &g.Partitions[i]; concerns(about, p) {
			at.commits, at.ends, lag = at.commits+*cmp.Or(p.Committed, unknown), at.ends+*cmp.Or(p.End, unknown), lag+*cmp.Or(p.Lag, unknown)
		}
	}
	return at, lag
}

func concerns(s report.Subject, p *report.Partition) bool {
	switch {
	case s.Topic != "":
		return p.Topic == s.Topic && (s.Partition == nil || *s.Partition == p.Partition)
	case s.MemberID != "":
		return p.MemberID != nil && *p.MemberID == s.MemberID
	default:
		return !p.Leftover
	}
}

// putBack adds held findings to a copy of a group's entry, each in place of its milder self.
func putBack(g *report.Group, held []report.Finding) {
	g.Rules = slices.Clone(g.Rules)
	g.Findings = slices.Concat(held, slices.DeleteFunc(slices.Clone(g.Findings), func(f report.Finding) bool {
		return slices.ContainsFunc(held, func(h report.Finding) bool { return h.Fingerprint == f.Fingerprint })
	}))
	for _, f := range held {
		if i := slices.IndexFunc(g.Rules, func(r report.RuleResult) bool { return r.Rule == f.Rule }); i >= 0 {
			g.Rules[i] = report.RuleResult{Rule: f.Rule, Status: report.Failed}
		}
		if f.Gating {
			g.Verdict = report.Fail
		}
	}
	refold(g, slices.IndexFunc(held, func(f report.Finding) bool { return f.CausedBy == nil && !isHarm(&f) && f.Rule != noTrafficRule }))
}

// refold restores a report's order: the most severe first, and each cause before its
// symptoms. Harm that has lost its cause goes under the finding at index cause, unless that is -1.
func refold(g *report.Group, cause int) {
	for i := range g.Findings {
		f := &g.Findings[i]
		if f.CausedBy != nil {
			switch root := findingOf(g, *f.CausedBy); {
			case root == nil || root.CausedBy != nil:
				f.CausedBy = nil
			case root.Severity < f.Severity && f.Excused == nil && root.Excused == nil:
				root.Severity, root.Gating = f.Severity, f.Gating // a cause is as urgent as the harm that it does
			}
		}
		if f.CausedBy == nil && cause >= 0 && isHarm(f) && f.Severity <= g.Findings[cause].Severity {
			f.CausedBy = new(g.Findings[cause].Fingerprint)
		}
	}
	causes := slices.DeleteFunc(slices.Clone(g.Findings), func(f report.Finding) bool { return f.CausedBy != nil })
	symptoms := slices.DeleteFunc(g.Findings, func(f report.Finding) bool { return f.CausedBy == nil })
	slices.SortStableFunc(causes, func(a, b report.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	g.Findings = causes
	for _, f := range slices.Backward(symptoms) {
		at := slices.IndexFunc(g.Findings, func(root report.Finding) bool { return root.Fingerprint == *f.CausedBy })
		g.Findings = slices.Insert(g.Findings, at+1, f)
	}
}
