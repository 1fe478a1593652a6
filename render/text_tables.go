package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// figure is a cell for a number that should be known.
func figure(n *int64) Styled { return Plain(cmp.Or(number(n), "?")) }

// spark is a cell with a lag plot, longer on a wide terminal.
func (p page) spark(values []int64, ceiling int64) Styled {
	if len(values) == 0 || slices.Max(values) == 0 {
		return ""
	}
	return Accent(sparkline(values, max(p.width/8, 10), ceiling))
}

func (p page) groupTable(groups []*report.Group) Table {
	t := Table{Columns: []Column{
		{Title: "GROUP"}, {Title: "VERDICT"}, {Title: "FINDING"},
		{Title: "LAG", Right: true}, {Title: "BEHIND", Right: true, Optional: true},
		{Title: "TREND", Optional: true}, {Title: "MEMBERS", Right: true, Optional: true},
		{Title: "STATE", Optional: true}, {Title: "ASSIGNOR", Optional: true},
	}}
	for _, g := range groups {
		var lag, members Styled
		if g.State != nil {
			lag, members = figure(g.Lag.Records), Plain(words.Number(len(g.Members)))
		}
		t.Add(Plain(groupName(g)), GroupStatus(g).Badge(), leadingFinding(g), lag, Plain(age(g.Lag.Records, g.Lag.Seconds)),
			p.spark(g.Lag.Plot.Records, 1), members, Plain(orZero(g.State)), Plain(protocol(g)))
	}
	return t
}

// leadingFinding is "poll/stalled +3".
func leadingFinding(g *report.Group) Styled {
	findings := problems(g)
	if len(findings) == 0 {
		return ""
	}
	cell := BySeverity(findings[0].Severity, findings[0].Rule)
	if rest := len(findings) - 1; rest > 0 {
		cell += Faint(fmt.Sprint(" +", rest))
	}
	return cell
}

func (p page) members(g *report.Group) {
	members, more := shownMembers(g, p.verbose)
	p.Blank()
	p.Table(p.memberTable(members))
	p.aside("  ", more)
}

func (p page) memberTable(members []rankedMember) Table {
	t := Table{Columns: []Column{
		{Title: "  MEMBER"}, {Title: strings.ToUpper(placeTitle(members))}, {Title: "PARTITIONS", Right: true}, {Title: "LAG", Right: true},
		{Title: "TREND", Optional: true}, {Title: "COMMITS", Right: true, Optional: true},
		{Title: "POLL LIMIT", Right: true, Optional: true}, {Title: "SESSION", Right: true, Optional: true},
		{Title: "TOPICS", Optional: true},
	}}
	var ceiling int64
	// A member that is still joining shows no topics, which is no difference.
	var subscription []string
	alike := true
	for _, m := range members {
		if len(m.Topics) > 0 {
			alike = alike && (subscription == nil || slices.Equal(m.Topics, subscription))
			subscription = m.Topics
		}
		for _, lag := range m.LagPlot {
			ceiling = max(ceiling, lag)
		}
	}
	for _, m := range members {
		name := "  " + Plain(m.Name)
		if m.Blamed > report.Info {
			name = BySeverity(m.Blamed, "▸ "+m.Name)
		}
		lag, commits := figure(m.Lag), rhythm(m.CommitIntervalSeconds)
		if m.Partitions == 0 {
			lag = "-"
		}
		if commits != "" {
			commits = "every " + commits
		}
		var topics Styled
		if !alike {
			topics = Plain(words.List(m.Topics))
		}
		t.Add(name, Plain(cmp.Or(m.Pod, m.Host)), Plain(words.Number(m.Partitions)), lag, p.spark(m.LagPlot, ceiling), Plain(commits),
			Plain(millis(m.RebalanceTimeoutMs)), Plain(millis(m.SessionTimeoutMs)), topics)
	}
	return t
}

// placeTitle heads the column that says where members run.
func placeTitle(members []rankedMember) string {
	if slices.ContainsFunc(members, func(m rankedMember) bool { return m.Pod != "" }) {
		return "Pod"
	}
	return "Host"
}

// appendix is the tables that --verbose adds to a group.
func appendix(g *report.Group) []Table {
	return []Table{partitionTable(g), configTable(g), eventTable(g.Timeline), ruleTable(g), sourceTable(g)}
}

func partitionTable(g *report.Group) Table {
	owners := map[string]string{}
	for _, m := range rankMembers(g) {
		owners[m.MemberID] = m.Name
	}
	t := Table{Indent: 2, Columns: []Column{
		{Title: "PARTITION"}, {Title: "OWNER"}, {Title: "LAG", Right: true}, {Title: "BEHIND", Right: true},
		{Title: "COMMITTED", Right: true}, {Title: "END", Right: true}, {Title: "START", Right: true, Optional: true},
	}}
	// Offsets get pasted into other tools, so they have no separators.
	offset := func(n *int64) Styled {
		if n == nil {
			return "-"
		}
		return Plain(fmt.Sprint(*n))
	}
	for _, part := range g.Partitions {
		owner := Faint("none")
		if part.MemberID != nil {
			owner = Plain(cmp.Or(owners[*part.MemberID], *part.MemberID))
		} else if part.Leftover {
			owner = Faint("unsubscribed")
		}
		t.Add(Plain(partitionName(part.Topic, part.Partition)), owner, figure(part.Lag), Plain(age(part.Lag, part.LagSeconds)),
			offset(part.Committed), offset(part.End), offset(part.Start))
	}
	return t
}

func configTable(g *report.Group) Table {
	t := Table{Indent: 2, Columns: []Column{{Title: "SETTING"}, {Title: "SET AT"}, {Title: "VALUE", Wrap: true}}}
	for _, key := range slices.Sorted(maps.Keys(g.Config)) {
		setting, value := g.Config[key], Faint("unresolved")
		if setting.Value != nil {
			value = Plain(*setting.Value)
		}
		t.Add(Plain(key), Plain(place(setting.File, setting.Line)), value)
	}
	return t
}

func eventTable(events []report.Event) Table {
	t := Table{Indent: 2, Columns: []Column{{Title: "TIME (UTC)"}, {Title: "EVENT", Wrap: true}}}
	for _, e := range events {
		t.Add(Plain(e.Time.UTC().Format(time.DateTime)), styledEvent(e))
	}
	return t
}

func styledEvent(e report.Event) Styled {
	if e.Kind == report.Evicted {
		return Bad(eventText(e))
	}
	return Plain(eventText(e))
}

func ruleTable(g *report.Group) Table {
	rules := Table{Indent: 2, Columns: []Column{{Title: "RULE"}, {Title: "STATUS"}, {Title: "REASON", Wrap: true}}}
	paint := map[report.RuleStatus]func(string) Styled{report.Passed: Good, report.Failed: Bad, report.Unknown: Caution, report.Skipped: Faint}
	for _, result := range g.Rules {
		rules.Add(Plain(result.Rule), paint[result.Status](string(result.Status)), Plain(result.Reason))
	}
	return rules
}

func sourceTable(g *report.Group) Table {
	sources := Table{Indent: 2, Columns: []Column{{Title: "SOURCE"}, {Title: "STATUS"}, {Title: "REASON", Wrap: true}}}
	for _, s := range g.Sources {
		sources.Add(Plain(s.Source), Plain(s.Status), Plain(s.Reason))
	}
	return sources
}
