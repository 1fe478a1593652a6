package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// document writes the Markdown format: what the text tells, without HTML, so
// that it reads the same in a ticket, a pull request and a CI job's summary.
// Its methods take Markdown, so other people's text must be escaped first.
type document struct {
	// text builds the tables, and its printer keeps the blank lines between blocks.
	text    page
	verbose bool
}

func writeMarkdown(w io.Writer, r *report.Report, o Options) error {
	d := document{page{NewPrinter(w, Options{}), o.Verbose}, o.Verbose}
	d.block("## kdoctor: " + markdownOf(RunStatus(r).Badge()))
	if r.Verdict == report.Error {
		d.paragraph(r.Error)
		return d.text.Flush()
	}
	about := provenance(r)
	if len(r.Groups) != 1 || r.GroupsMayBeHidden {
		about = append(totals(r), about...)
	}
	d.block(dotted(about))
	for _, shared := range sharedDiagnoses(r) {
		d.diagnosis(shared)
	}
	d.notes(r.Notes)

	groups := worstFirst(r)
	if len(groups) > fullGroups && !d.verbose {
		d.overview(sharedOverview(r, groups))
		return d.text.Flush()
	}
	if len(groups) > fullGroups {
		d.block(MarkdownTable(d.text.groupTable(groups))...)
	}
	for _, g := range groups {
		d.group(g)
	}
	return d.text.Flush()
}

// block writes lines that belong together, apart from what came before.
func (d document) block(lines ...string) {
	d.text.Blank()
	for _, line := range lines {
		d.text.Line(Styled(line))
	}
}

// paragraph writes raw text, if there is any.
func (d document) paragraph(text string) {
	if text != "" {
		d.block(MarkdownText(text))
	}
}

// labelled writes raw text after a label of kdoctor's own.
func (d document) labelled(label, text string) { d.block("**" + label + ":** " + MarkdownText(text)) }

func dotted(items []Styled) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = markdownOf(item)
	}
	return strings.Join(texts, " · ")
}

func (d document) notes(notes []string) {
	for _, note := range notes {
		d.labelled("Note", note)
	}
}

func (d document) overview(o overview) {
	d.block(MarkdownTable(d.text.groupTable(o.Rows))...)
	d.paragraph(o.MoreRows)
	for _, r := range o.Remarks {
		d.block("**" + markdownOf(r.Label) + ":** " + markdownOf(r.Text))
	}
	for _, g := range o.Told {
		d.findings(g)
	}
	d.paragraph(o.MoreTold)
}

func (d document) group(g *report.Group) {
	d.findings(g)
	for _, r := range obstacles(g) {
		d.block("#### UNKNOWN " + MarkdownText(strings.Join(r.Rules, ", ")))
		d.paragraph(r.Reason)
	}
	members, more := shownMembers(g, d.verbose)
	d.block(MarkdownTable(d.text.memberTable(members))...)
	d.paragraph(more)
	if d.verbose {
		for _, t := range appendix(g) {
			d.block(MarkdownTable(t)...)
		}
	}
	d.notes(shownNotes(g, d.verbose))

	counts, aside, footnotes := ruleSummary(g, d.verbose)
	if len(g.Rules) > 0 {
		d.labelled("Rules", counts+" "+aside)
	}
	for i, text := range footnotes {
		footnotes[i] = "- " + MarkdownText(text)
	}
	d.block(footnotes...)
}

func (d document) findings(g *report.Group) {
	d.block("### " + MarkdownCode(groupName(g)) + " " + markdownOf(GroupStatus(g).Badge()))
	if facts := groupFacts(g, d.verbose); len(facts) > 0 {
		d.block(dotted(facts))
	}
	if g.Runbook != "" && (needsAttention(g) || d.verbose) {
		d.labelled("Runbook", g.Runbook)
	}
	for _, e := range entries(g, d.verbose) {
		if e.More != "" {
			d.paragraph(e.More)
		} else {
			d.diagnosis(e.diagnosis)
		}
	}
}

func (d document) diagnosis(cause diagnosis) {
	severity, headline := strings.ToUpper(cause.Severity.String()), MarkdownCode(cause.Rule)+": "+MarkdownText(cause.Summary)
	if matters(cause.Finding) {
		d.block("#### " + severity + " " + headline)
	} else {
		d.block("**" + severity + "** " + headline)
	}
	d.facts(cause.Finding)

	var symptoms []string
	for _, s := range symptomRows(cause, d.verbose) {
		symptoms = append(symptoms, "- "+MarkdownCode(s.Rule)+": "+markdownOf(s.Text))
	}
	if symptoms != nil {
		d.block("**It explains:**")
		d.block(symptoms...)
	}
	d.advice(cause.Finding)
	if !d.verbose {
		d.edits(symptomEdits(cause))
		return
	}
	for _, s := range cause.Symptoms {
		d.block("##### " + MarkdownCode(s.Rule) + ": " + MarkdownText(s.Summary))
		d.facts(s)
		d.advice(s)
	}
}

func (d document) facts(f report.Finding) {
	if f.Excused != nil {
		d.labelled("Excused", *f.Excused)
	}
	if f.Subject.File != "" {
		d.block(MarkdownCode(place(f.Subject.File, f.Subject.Line)))
	}
	d.paragraph(strings.Join(f.Details, " "))
}

func (d document) advice(f report.Finding) {
	for _, a := range f.Alternatives {
		d.labelled("Or", alternativeText(a))
	}
	if steps := f.Steps(); len(steps) == 1 {
		d.labelled(adviceTitle(f), steps[0].Text)
		d.block(fencedCommand("", steps[0].Command)...)
	} else if len(steps) > 1 {
		var lines []string
		for i, step := range steps {
			marker := fmt.Sprint(i+1, ". ")
			lines = append(lines, marker+MarkdownText(step.Text))
			lines = append(lines, fencedCommand(strings.Repeat(" ", len(marker)), step.Command)...)
		}
		d.block("**" + adviceTitle(f) + ":**")
		d.block(lines...)
	}
	d.edits(f.Edits)
	if len(f.WontHelp) > 0 {
		d.labelled("Won't help", strings.Join(f.WontHelp, " "))
	}
}

// fencedCommand gives the lines of a code block, or none without a command.
func fencedCommand(indent, command string) []string {
	if command == "" {
		return nil
	}
	fence := indent + fenceFor(command, 3)
	return []string{fence + "sh", indent + Safe(command), fence}
}

func (d document) edits(edits []report.Edit) {
	for _, e := range edits {
		d.labelled("Edit", editHeading(e))
		if lines := safeLines(editLines(e)); len(lines) > 0 {
			fence := fenceFor(strings.Join(lines, "\n"), 3)
			d.block(append(append([]string{fence}, lines...), fence)...)
		}
	}
}
