package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// groupsInDigest is how many hurt groups get a row unless the output is verbose.
const groupsInDigest = 30

// night is a digest in words, for every format that people read.
type night struct {
	Name, Coverage, Tally string
	Shared                []storyRow
	Hurt                  []hurtRow
	// Others tell of the groups that have no row.
	Others []string
}

type hurtRow struct {
	Group, Began, Behind, Longest, Delayed, What, Text string
	Severity                                           report.Severity
}

// WriteDigest writes the timelines of several groups in brief. JSON has its times in UTC, and the other formats in the given zone.
func WriteDigest(w io.Writer, f Format, digest *report.Digest, zone *time.Location, o Options) error {
	if f == JSON {
		return indentedJSON(w, digest)
	}
	n, p := nightOf(digest, zone, o.Verbose), NewPrinter(w, o)
	switch f {
	case HTML:
		out := bufio.NewWriter(w)
		return cmp.Or(htmlTemplate().ExecuteTemplate(out, "night", n), out.Flush())
	case Markdown:
		d := document{text: page{Printer: p}}
		d.block("## Timeline of " + n.Name)
		d.paragraph(n.Coverage + " " + n.Tally)
		d.block(MarkdownTable(n.sharedTable())...)
		d.block(MarkdownTable(n.hurtTable())...)
		for _, other := range n.Others {
			d.paragraph(other)
		}
	default:
		p.Hang(Bold(n.Name)+"  ", Plain(n.Coverage+" "+n.Tally))
		p.Blank()
		p.Table(n.sharedTable())
		p.Blank()
		p.Table(n.hurtTable())
		p.Blank()
		for _, other := range n.Others {
			p.Hang("", Plain(other))
		}
	}
	return p.Flush()
}

func (n night) sharedTable() Table {
	t := rowTable(n.Shared)
	t.Columns[2].Optional, t.Columns[3].Title = false, "SHARED"
	return t
}

func (n night) hurtTable() Table {
	t := Table{Columns: []Column{
		{Title: "GROUP"}, {Title: "BEGAN"}, {Title: "BEHIND", Right: true}, {Title: "MAX WAIT", Right: true},
		{Title: "DELAYED", Right: true, Optional: true}, {Title: "CAUSE", Wrap: true},
	}}
	for _, row := range n.Hurt {
		t.Add(Bold(row.Group), Plain(row.Began), Plain(row.Behind), Plain(row.Longest), Plain(row.Delayed), bySeverityIfAny(row.Severity, row.What)+Plain(": "+row.Text))
	}
	return t
}

func nightOf(digest *report.Digest, zone *time.Location, verbose bool) night {
	clock := wallClock{zone, digest.Asked.From.In(zone).Format(time.DateOnly)}
	n := night{Name: words.Count(len(digest.Groups), "group"), Coverage: clock.span(digest.Asked)}
	if digest.Cluster != "" {
		n.Coverage += ", on " + digest.Cluster
	}
	n.Coverage += "."
	list := words.List
	if verbose {
		list = func(items []string) string { return strings.Join(items, ", ") }
	}
	for _, cause := range digest.SharedCauses {
		row := storyRow{Began: clock.at(cause.Since), What: string(cause.Kind), Text: cause.Summary + " (" + list(cause.Groups) + ")"}
		row.Ended, row.Lasted = clock.end(cause.Since, cause.Until)
		n.Shared = append(n.Shared, row)
	}
	names, partly := map[report.Fate][]string{}, []string(nil)
	for _, g := range digest.Groups {
		name := groupName(&report.Group{Name: g.Group})
		if g.Covered != nil && g.Covered.From.Sub(digest.Asked.From) > time.Minute && g.Fate != report.Unseen && g.Impact != nil && g.Impact.From.After(digest.Asked.From) {
			partly = append(partly, name+" from "+clock.at(g.Covered.From))
		}
		switch {
		case g.Fate == report.Hurt && (verbose || len(n.Hurt) < groupsInDigest):
			n.Hurt = append(n.Hurt, hurtRowOf(name, g, clock))
		case g.Fate == report.Brushed && g.Cause != nil:
			name += " (" + whatOf(*g.Cause) + ")"
		case g.Fate == report.Brushed && g.Impact != nil:
			name += " (behind for " + seconds(&g.Impact.BehindSeconds) + ")"
		}
		names[g.Fate] = append(names[g.Fate], name)
	}
	hurt := len(names[report.Hurt])
	if n.Tally = fmt.Sprintf("%s %s hurt.", words.Number(hurt), words.Agree(hurt, "was", "were")); hurt == 0 {
		n.Tally = "None was shown to be hurt."
	}
	say := func(label string, names []string) {
		if len(names) > 0 {
			n.Others = append(n.Others, label+": "+list(names)+".")
		}
	}
	say("Also hurt (--verbose lists them)", names[report.Hurt][len(n.Hurt):])
	say("Too little is known to tell", names[report.Unseen])
	say("Known for only a part of the span", partly)
	say("Had a warning that delayed nothing, or a delay that no rule finds fault with", names[report.Brushed])
	say("Nothing found", names[report.Well])
	if hurt+len(names[report.Unseen]) > 0 {
		n.Others = append(n.Others, "Add --group NAME for one group's timeline.")
	}
	return n
}

// hurtRowOf leaves the words of a shared outage to its own row.
func hurtRowOf(name string, g report.GroupPast, clock wallClock) hurtRow {
	row := hurtRow{Group: name}
	if cause := g.Cause; cause != nil {
		row.Began, row.What, row.Text, row.Severity = clock.at(cause.Began), whatOf(*cause), clock.summary(*cause), cause.Severity
		if g.SharedCause != nil && cause.Kind == report.OutageEntry {
			row.Text = "see above"
		} else if g.SharedCause != nil {
			row.Text += " (see above)"
		}
		var others []string
		for _, e := range g.Entries {
			if what := whatOf(e); e.IsFault() && what != row.What && !slices.Contains(others, what) {
				others = append(others, what)
			}
		}
		if len(others) > 0 {
			row.Text += "; also " + words.List(others)
		}
	}
	if impact := g.Impact; impact != nil && impact.DelayedRecords > 0 {
		row.Behind, row.Longest, row.Delayed = seconds(&impact.BehindSeconds), seconds(impact.LongestDelaySeconds), words.Number(impact.DelayedRecords)
		if impact.CaughtUp == nil {
			row.Text += "; it has not caught up"
		}
	}
	return row
}
