// Package render writes a report in each output format.
//
// A report is full of other people's text: the names of groups, topics,
// clients and hosts, and sentences that quote them. Every format keeps that
// text inert. JSON escapes it without loss; the others pass it through [Safe]
// and then through their own syntax's escaping.
//
// [Printer] is the layout engine behind the text format. Commands that print
// something other than a report use it too, so that they all look alike.
package render

import (
	"fmt"
	"io"

	"github.com/kdoctor/kdoctor/report"
)

// Format is an output format, by the name that --output takes.
type Format string

// The output formats.
const (
	Text       Format = "text"
	JSON       Format = "json"
	JUnit      Format = "junit"
	GitHub     Format = "github"
	Prometheus Format = "prometheus"
	HTML       Format = "html"
	Markdown   Format = "markdown"
)

// Formats lists every format, the default first.
var Formats = []Format{Text, JSON, JUnit, GitHub, Prometheus, HTML, Markdown}

// Options shape the formats that people read. The others are the same everywhere.
type Options struct {
	// Width is the terminal's, in columns; 0 for a pipe or a file.
	Width int
	// Color turns on colour. The caller decides; nothing here looks at the
	// environment or asks the terminal.
	Color bool
	// Verbose adds partitions, the timeline and every rule, and folds nothing.
	Verbose bool
	// Site, if set, makes HTML one of the pages that a watch serves.
	Site *Site
}

// Write writes a report, or the error that it stands for, in one format.
func Write(w io.Writer, f Format, r *report.Report, o Options) error {
	switch f {
	case Text:
		return writeText(w, r, o)
	case JSON:
		return writeJSON(w, r)
	case JUnit:
		return writeJUnit(w, r)
	case GitHub:
		return writeGitHub(w, r)
	case Prometheus:
		return writePrometheus(w, r)
	case HTML:
		return writeHTML(w, r, o)
	case Markdown:
		return writeMarkdown(w, r, o)
	default:
		return fmt.Errorf("%q is not an output format", f)
	}
}
