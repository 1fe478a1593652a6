package render

import (
	"fmt"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// findings prints a group's header and each cause with its symptoms.
func (p page) findings(g *report.Group) {
	p.header(g)
	for i, e := range entries(g, p.verbose) {
		if i == 0 || e.Details != nil || !brief(g, p.verbose) {
			p.Blank()
		}
		if e.More != "" {
			p.aside("", e.More)
		} else {
			p.diagnosis(e.diagnosis)
		}
	}
}

// headline puts a finding's summary beside its rule, or under it if it would be
// squeezed into a narrow column there.
func (p page) headline(f report.Finding) {
	label, summary := BySeverity(f.Severity, strings.ToUpper(f.Severity.String()))+" "+Bold(f.Rule)+"   ", Bold(f.Summary)
	if (label+summary).Width() > p.width && label.Width() > p.width*2/5 {
		p.Hang("", label)
		label = "  "
	}
	p.Hang(label, summary)
}

func (p page) diagnosis(d diagnosis) {
	p.headline(d.Finding)
	if d.Excused != nil {
		p.Hang("  "+Good("Excused")+"   ", Plain(*d.Excused))
	}
	if d.Subject.File != "" {
		p.Hang("  ", Accent(place(d.Subject.File, d.Subject.Line)))
	}
	for _, sentence := range d.Details {
		p.Hang("  ", Plain(sentence))
	}
	p.symptoms(d)
	p.advice("  ", d.Finding)
	if !p.verbose {
		p.edits("  ", symptomEdits(d))
	}
}

func (p page) symptoms(d diagnosis) {
	rows, column := symptomRows(d, p.verbose), 0
	for _, s := range rows {
		column = max(column, len(s.Rule))
	}
	for i, s := range rows {
		branch, margin := "  "+Faint("├─")+" ", "  "+Faint("│")+"    "
		if i == len(rows)-1 {
			branch, margin = "  "+Faint("└─")+" ", "       "
		}
		p.hang(branch+BySeverity(s.Severity, s.Rule).Pad(column)+"  ", margin, s.Text)
		if p.verbose {
			for _, sentence := range s.Details {
				p.hang(margin, margin, Plain(sentence))
			}
			p.advice(margin, s.Finding)
		}
	}
}

// advice prints what else it could be, what to do and what not to.
func (p page) advice(margin Styled, f report.Finding) {
	for _, a := range f.Alternatives {
		p.hang(margin+Bold("Or")+"    ", margin, Plain(alternativeText(a)))
	}
	label := Good(adviceTitle(f)) + "   "
	for i, step := range f.Steps() {
		if len(f.Fix) > 1 {
			label += Faint(fmt.Sprint(i+1, ".")) + " "
		}
		p.hang(margin+label, margin, Plain(step.Text))
		if step.Command != "" {
			p.command(step.Command)
		}
		label = "      "
	}
	p.edits(margin, f.Edits)
	label = Bold("Won't help") + "   "
	for _, futile := range f.WontHelp {
		p.hang(margin+label, margin, Plain(futile))
		label = spaces(label.Width())
	}
}

func (p page) edits(margin Styled, edits []report.Edit) {
	for _, e := range edits {
		p.hang(margin+Good("Edit")+"  ", margin, Plain(editHeading(e)))
		for _, line := range editLines(e) {
			p.Line(margin + "        " + Accent(line))
		}
	}
}
