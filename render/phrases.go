package render

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// The phrases here are shared by the formats that people read. They return
// raw text, and an empty one for what is unknown.

func groupName(g *report.Group) string {
	if g.Name == nil {
		return "(no group.id)"
	}
	return cmp.Or(*g.Name, `""`)
}

func number[T int | int32 | int64](n *T) string {
	if n == nil {
		return ""
	}
	return words.Number(*n)
}

func seconds(s *float64) string {
	if s == nil {
		return ""
	}
	return words.Duration(time.Duration(*s * float64(time.Second)))
}

func millis(ms *int64) string {
	if ms == nil {
		return ""
	}
	return words.Duration(time.Duration(*ms) * time.Millisecond)
}

// age is how far behind a backlog is, if there is one.
func age(records *int64, s *float64) string {
	switch {
	case orZero(records) == 0:
		return ""
	case s != nil && *s < 1:
		return "<1s" // ages are estimates, and no finer than this
	}
	return seconds(s)
}

// rhythm is a usual time between commits, without the jitter of its measurement.
func rhythm(s *float64) string {
	if s != nil && *s >= 0.1 {
		s = new(math.Round(*s*10) / 10)
	}
	return seconds(s)
}

// protocol is "range (eager)", or "uniform (KIP-848)".
func protocol(g *report.Group) string {
	kind, assignor, mode := orZero(g.Type), orZero(g.Assignor), orZero(g.Rebalancing)
	switch kind {
	case "consumer":
		mode = "KIP-848"
	case "classic", "":
		if strings.Contains(assignor, mode) {
			mode = ""
		}
	default:
		mode = kind
	}
	if assignor == "" || mode == "" {
		return assignor + mode
	}
	return assignor + " (" + mode + ")"
}

// rebalances is "61 rebalances in 1h".
func rebalances(r report.Rebalances) string {
	if r.Count == nil || r.WindowSeconds == nil {
		return ""
	}
	phrase := words.Count(*r.Count, "rebalance")
	switch {
	case !r.Exact && *r.Count == 0:
		phrase = "no rebalance seen"
	case !r.Exact:
		phrase = "at least " + phrase
	}
	return phrase + " in " + seconds(r.WindowSeconds)
}

// rates is "in 1,700/s, out 1,530/s".
func rates(lag report.Lag) string {
	if lag.ProduceRate == nil || lag.ConsumeRate == nil || *lag.ProduceRate+*lag.ConsumeRate == 0 {
		return ""
	}
	return "in " + words.Rate(*lag.ProduceRate) + "/s, out " + words.Rate(*lag.ConsumeRate) + "/s"
}

// place is "application.yml:14".
func place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// adviceTitle heads a finding's steps. Information has nothing to fix.
func adviceTitle(f report.Finding) string {
	if f.Severity == report.Info {
		return "Tip"
	}
	return "Fix"
}

// editHeading says what to do with an edit's text.
func editHeading(e report.Edit) string {
	switch {
	case e.Line == 0:
		return "Add to " + e.File
	case e.Text == "":
		return "Remove " + place(e.File, e.Line)
	default:
		return "Change " + place(e.File, e.Line) + " to"
	}
}

func editLines(e report.Edit) []string {
	if e.Text == "" {
		return nil
	}
	return strings.Split(strings.TrimRight(e.Text, "\n"), "\n")
}

// eventText is "orders-3 on 10.0.0.7 was evicted".
func eventText(e report.Event) string {
	who := cmp.Or(e.ClientID, "a member") + e.Where(e.Host)
	text := "rebalance"
	switch e.Kind {
	case report.Joined:
		text = who + " joined"
	case report.Left:
		text = who + " left"
	case report.Evicted:
		text = who + " was evicted"
	case report.Rebalanced:
		if e.Generation != nil {
			text += fmt.Sprint(" to generation ", *e.Generation)
		}
	}
	if e.Reason != "" {
		text += ": " + e.Reason
	}
	return text
}

// ruleCounts is "21 passed", "3 with findings", "4 skipped".
func ruleCounts(g *report.Group) []string {
	counts := map[report.RuleStatus]int{}
	for _, result := range g.Rules {
		counts[result.Status]++
	}
	var phrases []string
	for _, status := range []report.RuleStatus{report.Passed, report.Failed, report.Unknown, report.Skipped} {
		if counts[status] > 0 {
			// A rule "fails" on information too, which would misread under a PASS.
			phrases = append(phrases, fmt.Sprint(counts[status], " ", strings.Replace(string(status), string(report.Failed), "with findings", 1)))
		}
	}
	return phrases
}

// prose tells a finding and its symptoms in safe, unwrapped lines, for formats
// whose viewer does the layout.
func prose(d diagnosis) []string {
	lines := append([]string{d.Summary}, d.Details...)
	if d.Excused != nil {
		lines = append(lines, "Excused: "+*d.Excused)
	}
	for _, s := range d.Symptoms {
		lines = append(lines, "Symptom: "+s.Summary+" ("+s.Rule+")")
	}
	for _, a := range d.Alternatives {
		lines = append(lines, "Or: "+alternativeText(a))
	}
	for _, step := range d.Steps() {
		lines = append(lines, adviceTitle(d.Finding)+": "+step.Text)
		if step.Command != "" {
			lines = append(lines, step.Command)
		}
	}
	for _, e := range d.Edits {
		lines = append(append(lines, editHeading(e)), editLines(e)...)
	}
	for _, futile := range d.WontHelp {
		lines = append(lines, "Won't help: "+futile)
	}
	return safeLines(lines)
}

func alternativeText(a report.Alternative) string {
	text := strings.TrimSuffix(a.Summary, ".")
	if a.Rule != "" {
		text += " (" + a.Rule + ")"
	}
	return text + ". " + a.Settle
}

// doubts says in safe lines why a group could not be judged in full.
func doubts(g *report.Group) []string {
	var lines []string
	for _, r := range byReason(report.Unknown, g) {
		lines = append(lines, strings.Join(r.Rules, ", ")+": "+r.Reason)
	}
	for _, s := range g.Sources {
		if triedInVain(s) {
			lines = append(lines, sourceText(s))
		}
	}
	return safeLines(append(lines, g.Notes...))
}

// triedInVain says whether a source was wanted and not read in full.
func triedInVain(s report.Source) bool {
	return s.Status != "ok" && s.Status != "skipped" && s.Status != "absent"
}

func sourceText(s report.Source) string { return s.Source + " " + s.Status + ": " + s.Reason }

func safeLines(lines []string) []string {
	safe := make([]string, len(lines))
	for i, line := range lines {
		safe[i] = Safe(line)
	}
	return safe
}

// partitionName is Kafka's own spelling: order_topic-12.
func partitionName(topic string, partition int32) string { return fmt.Sprint(topic, "-", partition) }

// plotSpan is the time from a plot's first point to its last; 0 or less if it
// has no two points.
func plotSpan(plot report.Plot) time.Duration {
	return time.Duration(plot.StepSeconds * float64(len(plot.Records)-1) * float64(time.Second))
}

// provenance says when, where and for how long the evidence was taken.
func provenance(r *report.Report) []Styled {
	if r.Time == nil {
		return []Styled{"No cluster was asked"}
	}
	facts := []Styled{Plain(r.Time.UTC().Format(time.DateTime) + " UTC"), Plain("observed for " + seconds(&r.ObservedSeconds))}
	if cluster := clusterName(r); cluster != "" {
		facts = append(facts, Plain("cluster "+cluster))
	}
	return facts
}

// clusterName is "prod (MkU3OEVB)": the user's name for the cluster and its id,
// or whichever is known.
func clusterName(r *report.Report) string {
	if r.Cluster == "" || r.ClusterID == nil {
		return r.Cluster + orZero(r.ClusterID)
	}
	return r.Cluster + " (" + *r.ClusterID + ")"
}
