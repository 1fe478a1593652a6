package render

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/report"
)

// In JUnit's XML a group is a suite and a rule is a test case. A viewer turns
// red exactly when the exit code is not 0: what fails the run is a failure, and
// what keeps it from a verdict is an error.

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitRun struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Seconds float64      `xml:"time,attr"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped   int         `xml:"skipped,attr"`
	Timestamp string      `xml:"timestamp,attr,omitempty"`
	Cases     []junitCase `xml:"testcase"`
	Output    string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func writeJUnit(w io.Writer, r *report.Report) error {
	run := junitRun{Name: "kdoctor", Seconds: r.ObservedSeconds}
	if len(r.SharedCauses) > 0 {
		run.add(sharedSuite(r))
	}
	for i := range r.Groups {
		suite := groupSuite(&r.Groups[i])
		if r.Time != nil {
			suite.Timestamp = r.Time.UTC().Format(time.RFC3339)
		}
		run.add(suite)
	}

	whole, notes := junitSuite{Name: "kdoctor"}, strings.Join(safeLines(r.Notes), "\n")
	switch {
	case r.Verdict == report.Error:
		whole.add(junitCase{Name: "run", Error: &junitOutcome{Message: Safe(r.Error), Type: string(r.Verdict)}})
	case r.Verdict != report.Pass && run.Failures+run.Errors == 0:
		whole.add(junitCase{Name: "run", Error: &junitOutcome{Message: "the run did not pass", Type: string(r.Verdict), Text: notes}})
	case notes != "":
		whole.add(junitCase{Name: "run", Output: notes})
	}
	if r.GroupsMayBeHidden {
		whole.add(junitCase{Name: "other groups", Skipped: &junitOutcome{Message: mayBeHidden}})
	}
	if whole.Tests > 0 {
		run.add(whole)
	}

	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	if err := encoder.Encode(run); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

func sharedSuite(r *report.Report) junitSuite {
	suite := junitSuite{Name: "shared causes"}
	for i, shared := range sharedDiagnoses(r) {
		c := junitCase{Name: Safe(r.SharedCauses[i].Key), Output: strings.Join(prose(shared), "\n")}
		if shared.Gating {
			c.Failure, c.Output = &junitOutcome{Message: Safe(shared.Summary), Type: shared.Severity.String(), Text: c.Output}, ""
		}
		suite.add(c)
	}
	return suite
}

func groupSuite(g *report.Group) junitSuite {
	suite := junitSuite{Name: Safe(groupName(g)), Output: strings.Join(append(contactLines(g), safeLines(g.Notes)...), "\n")}
	for _, result := range g.Rules {
		c := findingsCase(g, result.Rule)
		switch outcome := (&junitOutcome{Message: Safe(result.Reason)}); {
		case c.Failure != nil:
		case result.Status == report.Unknown && g.Verdict == report.Inconclusive:
			outcome.Type, c.Error = string(report.Unknown), outcome
		case result.Status == report.Unknown || result.Status == report.Skipped:
			c.Skipped = outcome
		}
		suite.add(c)
	}
	if g.Verdict != report.Pass && suite.Failures+suite.Errors == 0 {
		suite.add(junitCase{Name: "evidence", Error: &junitOutcome{
			Message: "the evidence was not enough for a verdict", Type: string(g.Verdict), Text: strings.Join(doubts(g), "\n"),
		}})
	}
	return suite
}

// findingsCase tells a rule's findings: as a failure if one fails the run, and
// otherwise as the output of a test that passed.
func findingsCase(g *report.Group, rule string) junitCase {
	c := junitCase{Name: Safe(rule)}
	var told []string
	for _, f := range g.Findings {
		if f.Rule != rule {
			continue
		}
		lines := prose(diagnosis{Finding: f})
		if f.CausedBy != nil {
			if i := slices.IndexFunc(g.Findings, func(cause report.Finding) bool { return cause.Fingerprint == *f.CausedBy }); i >= 0 {
				lines = slices.Insert(lines, 1, Safe("Caused by: "+g.Findings[i].Summary+" ("+g.Findings[i].Rule+")"))
			}
		}
		told = append(told, f.Severity.String()+": "+strings.Join(lines, "\n"))
		if f.Gating && c.Failure == nil {
			c.File, c.Failure = Safe(f.Subject.File), &junitOutcome{Message: Safe(f.Summary), Type: f.Severity.String()}
		}
	}
	if text := strings.Join(told, "\n\n"); c.Failure != nil {
		c.Failure.Text = text
	} else {
		c.Output = text
	}
	return c
}

func (s *junitSuite) add(c junitCase) {
	c.Class = s.Name
	s.Cases = append(s.Cases, c)
	s.Tests++
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

func (r *junitRun) add(s junitSuite) {
	r.Suites = append(r.Suites, s)
	r.Tests += s.Tests
	r.Failures += s.Failures
	r.Errors += s.Errors
}
