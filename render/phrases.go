package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/checks/report"
	"github.com/kdoctor/kdoctor/internal/words"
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
	if orZero(records) == 0 {
		return ""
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
	who := cmp.Or(e.ClientID, "a member")
	if e.Host != "" {
		who += " on " + e.Host
	}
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

// tally is "2 fail", "1 inconclusive", "197 pass", without the verdicts that
// no group has.
func tally(r *report.Report) []verdictCount {
	var counts []verdictCount
	for _, v := range []report.Verdict{report.Error, report.Fail, report.Inconclusive, report.Pass} {
		n := 0
		for i := range r.Groups {
			if r.Groups[i].Verdict == v {
				n++
			}
		}
		if n > 0 {
			counts = append(counts, verdictCount{v, n})
		}
	}
	return counts
}

type verdictCount struct {
	Verdict report.Verdict
	Groups  int
}

func (c verdictCount) String() string { return words.Number(c.Groups) + " " + string(c.Verdict) }

// ruleCounts is "21 passed", "3 failed", "4 skipped".
func ruleCounts(g *report.Group) []string {
	counts := map[report.RuleStatus]int{}
	for _, result := range g.Rules {
		counts[result.Status]++
	}
	var phrases []string
	for _, status := range []report.RuleStatus{report.Passed, report.Failed, report.Unknown, report.Skipped} {
		if counts[status] > 0 {
			phrases = append(phrases, fmt.Sprint(counts[status], " ", status))
		}
	}
	return phrases
}
