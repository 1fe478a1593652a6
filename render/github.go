package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// The escapes of GitHub Actions' workflow commands.
var (
	messageEscaper  = strings.NewReplacer("%", "%25", "\n", "%0A")
	propertyEscaper = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// writeGitHub writes an annotation for each cause, worst first because GitHub
// shows only the first ten of each level. Errors are what fails the run.
func writeGitHub(w io.Writer, r *report.Report) error {
	out := bufio.NewWriter(w)
	if r.Verdict == report.Error {
		annotate(out, "error", "kdoctor could not run", report.Subject{}, Safe(r.Error))
		return out.Flush()
	}

	for _, shared := range sharedDiagnoses(r) {
		annotate(out, levelOf(shared), "kdoctor: "+sharedLabel, report.Subject{}, prose(shared)...)
	}
	groups := worstFirst(r)
	repeated := repeats(r, groups)
	for _, g := range groups {
		if repeated[g] && g.Verdict != report.Inconclusive {
			continue
		}
		for _, d := range diagnoses(g) {
			annotateFinding(out, g, d)
			for _, s := range d.Symptoms {
				// A symptom that has a line to point at, or that alone fails the run, is told again.
				if s.Subject.File != "" || s.Gating && !d.Gating {
					annotateFinding(out, g, diagnosis{Finding: s})
				}
			}
		}
		if g.Verdict == report.Inconclusive {
			lines := append([]string{"The evidence was not enough for a verdict."}, doubts(g)...)
			annotate(out, "error", groupName(g)+": inconclusive", report.Subject{}, lines...)
		} else if slices.ContainsFunc(g.Rules, func(r report.RuleResult) bool { return r.Status == report.Unknown }) {
			annotate(out, "notice", groupName(g)+": some rules could not decide", report.Subject{}, doubts(g)...)
		}
	}
	if len(r.Notes) > 0 {
		// If every group passed and the run did not, the notes say why.
		level := "notice"
		if r.Verdict != report.Pass && !slices.ContainsFunc(r.Groups, func(g report.Group) bool { return g.Verdict != report.Pass }) {
			level = "error"
		}
		annotate(out, level, "kdoctor", report.Subject{}, safeLines(r.Notes)...)
	}

	summary := []string{words.Count(len(r.Groups), "group")}
	for _, count := range tally(r) {
		summary = append(summary, count.String())
	}
	if r.GroupsMayBeHidden {
		summary = append(summary, mayBeHidden)
	}
	fmt.Fprintf(out, "kdoctor: %s (%s)\n", r.Verdict, strings.Join(summary, ", "))
	return out.Flush()
}

func levelOf(d diagnosis) string {
	switch {
	case d.Gating:
		return "error"
	case d.Severity == report.Info || d.Excused != nil:
		return "notice"
	}
	return "warning"
}

func annotateFinding(out io.Writer, g *report.Group, d diagnosis) {
	annotate(out, levelOf(d), groupName(g)+": "+d.Rule, d.Subject, append(prose(d), contactLines(g)...)...)
}

// annotate writes one workflow command. The lines must be safe already.
func annotate(out io.Writer, level, title string, at report.Subject, lines ...string) {
	properties := "title=" + propertyEscaper.Replace(Safe(title))
	if at.File != "" {
		properties += ",file=" + propertyEscaper.Replace(Safe(at.File))
		if at.Line > 0 {
			properties += fmt.Sprint(",line=", at.Line)
		}
	}
	fmt.Fprintf(out, "::%s %s::%s\n", level, properties, messageEscaper.Replace(strings.Join(lines, "\n")))
}
