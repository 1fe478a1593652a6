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

// IncidentFormats lists the formats of a timeline, the default first.
var IncidentFormats = []Format{Text, Markdown, JSON, HTML}

// entriesOfAKind is how many entries of one kind or rule are shown at each end of a longer series.
const entriesOfAKind = 4

// story is an incident in words, for every format that people read.
type story struct {
	Name, Coverage, Impact string
	Rows                   []storyRow
	Notes                  []string
	Tiles                  []tile
	Chart                  *chart
}

type storyRow struct {
	Began, Ended, Lasted, What, Text string
	Severity                         report.Severity
}

// WriteIncident writes a timeline. JSON has its times in UTC, and the other formats in the given zone.
func WriteIncident(w io.Writer, f Format, incident *report.Incident, zone *time.Location, o Options) error {
	if f == JSON {
		return indentedJSON(w, incident)
	}
	s, p := storyOf(incident, zone, o.Verbose), NewPrinter(w, o)
	switch f {
	case HTML:
		out := bufio.NewWriter(w)
		return cmp.Or(htmlTemplate().ExecuteTemplate(out, "incident", s), out.Flush())
	case Markdown:
		d := document{text: page{Printer: p}}
		d.block("## Timeline of " + MarkdownCode(s.Name))
		d.paragraph(s.Coverage)
		d.paragraph(s.Impact)
		d.block(MarkdownTable(rowTable(s.Rows))...)
		d.notes(s.Notes)
	default:
		p.Hang(Bold(s.Name)+"  ", Plain(s.Coverage))
		if p.Blank(); s.Impact != "" {
			p.Hang(Bold("Impact")+"  ", Plain(s.Impact))
		}
		if incident.Impact != nil && incident.Impact.DelayedRecords > 0 {
			p.Hang(Bold("Lag")+"     ", Accent(Sparkline(incident.Lag.Records, min(60, p.width-10))))
		}
		p.Blank()
		p.Table(rowTable(s.Rows))
		p.Blank()
		page{Printer: p}.notes(s.Notes)
	}
	return p.Flush()
}

func rowTable(rows []storyRow) Table {
	t := Table{Columns: []Column{{Title: "BEGAN"}, {Title: "ENDED"}, {Title: "LASTED", Right: true, Optional: true}, {Title: "WHAT"}, {Wrap: true}}}
	for _, row := range rows {
		t.Add(Plain(row.Began), Plain(row.Ended), Plain(row.Lasted), bySeverityIfAny(row.Severity, row.What), Plain(row.Text))
	}
	return t
}

func bySeverityIfAny(severity report.Severity, text string) Styled {
	if severity == 0 {
		return Plain(text)
	}
	return BySeverity(severity, text)
}

// wallClock writes times in one zone, with the date if they are not all on the day that the heading gives.
type wallClock struct {
	zone *time.Location
	day  string
}

func (c wallClock) at(t time.Time) string {
	if t = t.In(c.zone); t.Format(time.DateOnly) != c.day {
		return t.Format("Jan 2 15:04:05")
	}
	return t.Format(time.TimeOnly)
}

// end gives the end of something and how long it lasted. Both are empty for an instant.
func (c wallClock) end(began time.Time, ended *time.Time) (at, lasted string) {
	switch {
	case ended == nil:
		return "not yet", ""
	case ended.Sub(began) < time.Second:
		return "", ""
	}
	return c.at(*ended), words.Duration(ended.Sub(began).Round(time.Second))
}

// span is a heading's span, which gives the day and the zone.
func (c wallClock) span(asked report.Span) string {
	from := asked.From.In(c.zone)
	return fmt.Sprintf("%s to %s %s", from.Format(time.DateTime), c.at(asked.Until), zoneName(from))
}

func (c wallClock) summary(e report.Entry) string {
	if e.AsOf == nil {
		return e.Summary
	}
	return e.Summary + " (as of " + c.at(*e.AsOf) + ")"
}

func whatOf(e report.Entry) string { return cmp.Or(e.Rule, string(e.Kind)) }

// zoneName is "UTC", or "CET (UTC+01:00)".
func zoneName(t time.Time) string {
	if name, _ := t.Zone(); name == "UTC" {
		return name
	}
	return t.Format("MST (UTC-07:00)")
}

func storyOf(incident *report.Incident, zone *time.Location, verbose bool) story {
	asked, covered := incident.Asked, incident.Covered
	from := asked.From.In(zone)
	clock := wallClock{zone, from.Format(time.DateOnly)}
	s := story{
		Name: groupName(&report.Group{Name: incident.Group}), Notes: incident.Notes,
		Coverage: clock.span(asked),
	}
	if slices.ContainsFunc(incident.Sources, func(s report.Source) bool {
		return s.Source == "history" && (s.Status == "ok" || s.Status == "partial")
	}) {
		s.Coverage += ", by the broker's clock"
	}
	if incident.Cluster != "" {
		s.Coverage += ", on " + incident.Cluster
	}
	switch {
	case covered == nil:
		s.Coverage += ". The evidence covers none of it."
		return s
	case covered.From.Equal(asked.From) && covered.Until.Equal(asked.Until):
		s.Coverage += ". The evidence covers all of it."
	default:
		s.Coverage += fmt.Sprintf(". The evidence covers only %s to %s.", clock.at(covered.From), clock.at(covered.Until))
	}
	if !incident.Conclusive {
		s.Coverage += " That is too little to tell what happened."
	}
	s.tellImpact(incident, clock)
	s.addRows(incident, clock, verbose)

	plotted := report.Group{Lag: report.Lag{Plot: incident.Lag}}
	for _, e := range incident.Entries {
		switch e.Kind {
		case report.EvictionEntry:
			plotted.Timeline = append(plotted.Timeline, report.Event{Time: e.Began, Kind: report.Evicted, ClientID: e.Subject.ClientID, Host: e.Subject.Host, Placement: e.Subject.Placement})
		case report.DeployEntry, report.MembershipEntry:
			plotted.Timeline = append(plotted.Timeline, report.Event{Time: e.Began, Kind: report.Rebalanced, Reason: e.Summary})
		default: // The chart shows the others by itself.
		}
	}
	if s.Chart = lagChart(&plotted, nil, covered.Until.In(zone)); s.Chart != nil {
		s.Chart.Title, s.Chart.Unit = "Lag", "records; "+zoneName(from)
	}
	return s
}

func (s *story) tellImpact(incident *report.Incident, clock wallClock) {
	impact := incident.Impact
	if impact == nil {
		s.Impact = "Not known, as the evidence has too few of the group's commits in this span."
		return
	}
	if impact.From.After(incident.Covered.From) {
		s.Impact = "Commits are known only from " + clock.at(impact.From) + ". "
	}
	threshold := seconds(&impact.ThresholdSeconds)
	if impact.DelayedRecords == 0 {
		s.Impact += "No record was shown to wait for more than " + threshold + " for its commit."
		return
	}
	end, caughtUp := "It had not caught up by "+clock.at(incident.Covered.Until), "not yet"
	if impact.CaughtUp != nil {
		caughtUp = clock.at(*impact.CaughtUp)
		end = "It had caught up at " + caughtUp
	}
	s.Impact += fmt.Sprintf("The group was behind for %s, on %s. About %s waited more than %s for a commit: %s on average, and %s at most. Lag peaked at %s at %s. %s.",
		seconds(&impact.BehindSeconds), words.Count(impact.Partitions, "partition"), words.Count(impact.DelayedRecords, "record"), threshold,
		seconds(impact.MeanDelaySeconds), seconds(impact.LongestDelaySeconds), words.Count(impact.PeakLag, "record"), clock.at(impact.PeakAt), end)
	s.Tiles = []tile{
		{"Behind for", seconds(&impact.BehindSeconds), "on " + words.Count(impact.Partitions, "partition")},
		{"Records delayed", words.Number(impact.DelayedRecords), "by more than " + threshold},
		{"Longest delay", seconds(impact.LongestDelaySeconds), seconds(impact.MeanDelaySeconds) + " on average"},
		{"Peak of lag", words.Number(impact.PeakLag), "at " + clock.at(impact.PeakAt)},
		{"Caught up", caughtUp, ""},
	}
}

// addRows gives each entry a row. Unless verbose, the middle of a long series of one kind is one row.
func (s *story) addRows(incident *report.Incident, clock wallClock, verbose bool) {
	total, seen := map[string]int{}, map[string]int{}
	for _, e := range incident.Entries {
		total[whatOf(e)]++
	}
	for _, e := range incident.Entries {
		row := storyRow{Began: clock.at(e.Began), What: whatOf(e), Text: clock.summary(e), Severity: e.Severity}
		seen[row.What]++
		folded := total[row.What] - 2*entriesOfAKind
		switch place := seen[row.What] - entriesOfAKind; {
		case !verbose && folded > 1 && place == 1:
			row.Text = words.Number(folded) + " more from here on; --verbose lists them"
		case !verbose && folded > 1 && place > 1 && place <= folded:
			continue
		default:
			row.Ended, row.Lasted = clock.end(e.Began, e.Ended)
		}
		if len(e.Symptoms) > 0 && row.Text == clock.summary(e) {
			row.Text += "; it explains " + strings.Join(e.Symptoms, ", ")
		}
		s.Rows = append(s.Rows, row)
	}
}
