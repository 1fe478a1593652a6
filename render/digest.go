package render

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// This file decides what text and Markdown tell and what they leave for
// --verbose, so that the two differ only in layout.

// What is told unless the output is verbose: about two screens at the worst.
const (
	fullGroups    = 3  // groups told in full; more than these get a table first
	listedGroups  = 30 // rows, after which groups that passed are only counted
	listedBlind   = 8  // reasons why rules could not decide, over many groups
	listedMembers = 10 // rows of a group's members
	perRule       = 5  // findings of one rule, which can fire on each of a thousand partitions
)

// entry is a diagnosis as far as it is told.
type entry struct {
	diagnosis
	// More, if set, stands in for the remaining findings of a rule.
	More string
}

// entries are a group's diagnoses without what would bury or repeat the rest.
func entries(g *report.Group, verbose bool) []entry {
	all := diagnoses(g)
	shown, left := map[string]int{}, map[string]int{}
	for _, d := range all {
		left[d.Rule]++
	}
	// What is merely worth knowing gets one line in an incident and in a group that passes.
	headlinesOnly := !verbose && (gravest(g) == report.Critical || GroupStatus(g) == Passing)
	var told []entry
	var previous report.Finding
	for _, d := range all {
		if shown[d.Rule]++; shown[d.Rule] > perRule && !verbose && len(d.Symptoms) == 0 {
			if left[d.Rule] > 0 {
				told = append(told, entry{More: "… and " + words.Number(left[d.Rule]) + " more of " + d.Rule + "; --verbose shows them"})
			}
			left[d.Rule] = 0
			continue
		}
		left[d.Rule]--
		// Most groups are eager, and the steps of a migration would bury even a warning.
		canWait := headlinesOnly || !verbose && inIncident(g) && d.Rule == "assignor/eager"
		if canWait && !matters(d.Finding) && !d.AboutConfig {
			d = diagnosis{Finding: report.Finding{Rule: d.Rule, Severity: d.Severity, Summary: d.Summary}, Symptoms: d.Symptoms}
		}
		if d.Rule == previous.Rule && slices.Equal(d.Fix, previous.Fix) && slices.Equal(d.WontHelp, previous.WontHelp) {
			d.Fix, d.WontHelp = nil, nil // just said
		} else {
			previous = d.Finding
		}
		told = append(told, entry{diagnosis: d})
	}
	return told
}

// inIncident says whether a group that exists has a warning or worse.
func inIncident(g *report.Group) bool { return g.State != nil && gravest(g) > report.Info }

// matters says whether a finding is more than information.
func matters(f report.Finding) bool { return f.Severity > report.Info || f.Gating }

// problems are the findings that belong in a group's row of an overview.
func problems(g *report.Group) []report.Finding {
	return slices.DeleteFunc(slices.Clone(g.Findings), func(f report.Finding) bool { return !matters(f) })
}

// symptomRow is a symptom with the line that tells it.
type symptomRow struct {
	report.Finding
	Text Styled
}

func symptomRows(d diagnosis, verbose bool) []symptomRow {
	var rows []symptomRow
	total, seen := map[string]int{}, map[string]int{}
	for _, s := range d.Symptoms {
		total[s.Rule]++
	}
	for _, s := range d.Symptoms {
		switch seen[s.Rule]++; {
		case seen[s.Rule] <= perRule || verbose:
			rows = append(rows, symptomRow{s, Plain(s.Summary) + weight(s, d.Finding)})
		case seen[s.Rule] == perRule+1:
			rows = append(rows, symptomRow{s, Faint("… and " + words.Number(total[s.Rule]-perRule) + " more")})
		}
	}
	return rows
}

// weight says how a symptom counts towards the verdict, where its cause does
// not already say so.
func weight(symptom, cause report.Finding) Styled {
	switch {
	case symptom.Gating && !cause.Gating:
		return " " + BySeverity(symptom.Severity, "("+symptom.Severity.String()+"; fails the check)")
	case symptom.Excused != nil && orZero(cause.Excused) != *symptom.Excused:
		return " " + Faint("(excused: "+*symptom.Excused+")")
	case symptom.Severity > cause.Severity:
		return " " + BySeverity(symptom.Severity, "("+symptom.Severity.String()+")")
	}
	return ""
}

// symptomEdits are the lines to change that only a cause's symptoms name. A
// symptom's other advice waits for --verbose, but these do not.
func symptomEdits(d diagnosis) []report.Edit {
	var edits []report.Edit
	for _, s := range d.Symptoms {
		edits = append(edits, s.Edits...)
	}
	return slices.DeleteFunc(edits, func(e report.Edit) bool { return slices.Contains(d.Edits, e) })
}

// brief says whether a group is told in a few lines: it runs, and it passes.
func brief(g *report.Group, verbose bool) bool {
	return !verbose && g.State != nil && GroupStatus(g) == Passing
}

// shownMembers are the members that get a row, and a line that counts the rest.
func shownMembers(g *report.Group, verbose bool) (members []rankedMember, more string) {
	if brief(g, verbose) {
		return nil, ""
	}
	members = rankMembers(g)
	if len(members) <= listedMembers+1 || verbose {
		return members, ""
	}
	return members[:listedMembers], "… and " + words.Count(len(members)-listedMembers, "more member") + "; --verbose lists them"
}

// shownNotes are a group's notes, with the one on refused joins only where it may matter.
func shownNotes(g *report.Group, verbose bool) []string {
	if verbose || membersSeemMissing(g) {
		return g.Notes
	}
	return slices.DeleteFunc(slices.Clone(g.Notes), func(note string) bool { return note == report.NoteRefusedJoins })
}

// membersSeemMissing says whether records wait for a group without members, or
// more members left than joined over the group's timeline.
func membersSeemMissing(g *report.Group) bool {
	if len(g.Members) == 0 {
		return orZero(g.Lag.Records) > 0
	}
	events := map[report.EventKind]int{}
	for _, e := range g.Timeline {
		events[e.Kind]++
	}
	return events[report.Left]+events[report.Evicted] > events[report.Joined]
}

// ruleSummary counts a group's rules. The aside and the footnotes fold those
// that did not decide by their reason, and name the sources that were not read.
func ruleSummary(g *report.Group, verbose bool) (counts, aside string, footnotes []string) {
	counts = strings.Join(ruleCounts(g), " · ")
	if verbose {
		return counts, "", nil
	}
	if obstacles(g) == nil {
		for _, r := range byReason(report.Unknown, g) {
			footnotes = append(footnotes, strings.Join(r.Rules, ", ")+" (unknown): "+r.Reason)
		}
	}
	switch skipped := mergeLonger(byReason(report.Skipped, g)); {
	case len(skipped) == 1:
		aside = "(" + skipped[0].Reason + ")"
	case len(skipped) > 1 && (brief(g, verbose) || inIncident(g)):
		aside = "(--verbose says why)"
	default:
		for _, r := range skipped {
			rules := r.Rules[0]
			if len(r.Rules) > 1 {
				rules = words.Count(len(r.Rules), "rule")
			}
			footnotes = append(footnotes, rules+": "+r.Reason)
		}
	}
	for _, s := range g.Sources {
		told := slices.ContainsFunc(g.Notes, func(note string) bool { return strings.Contains(note, s.Reason) })
		if triedInVain(s) && !told {
			footnotes = append(footnotes, sourceText(s))
		}
	}
	return counts, aside, footnotes
}

// overview is what is told of many groups.
type overview struct {
	// Rows are in the table, and Told have their findings told after it.
	Rows, Told []*report.Group
	// MoreRows and MoreTold count those that were left out, if any.
	MoreRows, MoreTold string
	Remarks            []remark
}

// remark is a line about what could not be judged or read, over many groups.
type remark struct{ Label, Text Styled }

// overviewOf takes the groups worst first.
func overviewOf(groups []*report.Group) overview {
	unwell, notPassing := countFrom(Warned, groups), countFrom(NotJudged, groups)
	o := overview{Rows: groups[:min(max(notPassing, listedGroups), len(groups))], Told: groups[:min(unwell, fullGroups)]}
	if rest := len(groups) - len(o.Rows); rest > 0 {
		o.MoreRows = "… and " + words.Number(rest) + " more that passed; --verbose lists them"
	}
	if rest := unwell - fullGroups; rest > 0 {
		o.MoreTold = words.Count(rest, "more group") + words.Agree(rest, " needs", " need") + " attention; --group NAME tells one in full"
	}

	for _, line := range whyNotJudged(groups[unwell:notPassing]) {
		o.Remarks = append(o.Remarks, remark{Bold("Not judged"), Plain(line)})
	}
	reasons := byReason(report.Unknown, groups...)
	slices.SortStableFunc(reasons, func(a, b sharedReason) int { return b.Groups - a.Groups })
	for _, r := range reasons[:min(len(reasons), listedBlind)] {
		o.Remarks = append(o.Remarks, remark{Caution("Unknown"), Plain(words.List(r.Rules) + " in " + words.Count(r.Groups, "group") + ": " + r.Reason)})
	}
	if rest := len(reasons) - listedBlind; rest > 0 {
		o.Remarks = append(o.Remarks, remark{Caution("Unknown"), Plain(words.Count(rest, "more reason") + "; --verbose gives them all")})
	}
	for _, gap := range unreadSources(groups) {
		o.Remarks = append(o.Remarks, remark{Faint("Source"), Faint(gap.Source.Source + " " + gap.Status + " for " + words.Count(gap.groups, "group") + ": " + gap.Reason)})
	}
	return o
}

type sourceGap struct {
	report.Source
	groups int
}

// unreadSources counts the groups for which a source was tried in vain or read
// in part, and keeps the first reason for each.
func unreadSources(groups []*report.Group) []sourceGap {
	var gaps []sourceGap
	for _, g := range groups {
		for _, s := range g.Sources {
			if !triedInVain(s) {
				continue
			}
			i := slices.IndexFunc(gaps, func(gap sourceGap) bool { return gap.Source.Source == s.Source && gap.Status == s.Status })
			if i < 0 {
				i, gaps = len(gaps), append(gaps, sourceGap{Source: s})
			}
			gaps[i].groups++
		}
	}
	return gaps
}

// mergeLonger folds a reason that only adds an alternative ("needs --a, or --b")
// into the shorter one, which is as true of its rules.
func mergeLonger(reasons []sharedReason) []sharedReason {
	for i, long := range reasons {
		if short, _, ok := strings.Cut(long.Reason, ", or "); ok {
			if j := slices.IndexFunc(reasons, func(r sharedReason) bool { return r.Reason == short }); j >= 0 {
				reasons[j].Rules, reasons[i].Rules = append(reasons[j].Rules, long.Rules...), nil
			}
		}
	}
	return slices.DeleteFunc(reasons, func(r sharedReason) bool { return r.Rules == nil })
}
