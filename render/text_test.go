package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

func TestTextFitsAndColourChangesNothingElse(t *testing.T) {
	long := reporttest.Blocked(strings.Repeat("华东区域订单处理服务", 9))
	long.Members[3].ClientID = strings.Repeat("消费者-", 30)
	long.Findings[0].Summary = long.Members[3].ClientID + " has stopped consuming"
	fleet := reporttest.Fleet(8, 8)
	fleet.Groups[0] = long

	for _, r := range []*report.Report{mixed(), reporttest.Of(long), fleet} {
		for _, width := range []int{72, 80, 81, 160} {
			for _, verbose := range []bool{false, true} {
				plain := write(t, render.Text, r, render.Options{Width: width, Verbose: verbose})
				for line := range strings.Lines(plain) {
					if lipgloss.Width(line) > width || strings.HasSuffix(line, " \n") || strings.Contains(line, "\x1b") {
						t.Errorf("at %d columns: %q", width, line)
					}
				}
				coloured := write(t, render.Text, r, render.Options{Width: width, Verbose: verbose, Color: true})
				if coloured == plain {
					t.Error("no colour")
				}
				if diff := cmp.Diff(plain, ansi.Strip(coloured)); diff != "" {
					t.Errorf("at %d columns:\n%s", width, diff)
				}
			}
		}
	}
}

func TestFindingsOfOneRuleFold(t *testing.T) {
	g := reporttest.Healthy("g", 2, 4)
	for i := range 40 {
		f := reporttest.Finding("lag/data-loss", report.Critical, fmt.Sprint("records lost on t-", i))
		f.Fingerprint, f.Fix = fmt.Sprint(i), []string{"Replay them."}
		g.Findings = append(g.Findings, f)
	}
	text := write(t, render.Text, reporttest.Of(g), render.Options{})
	if strings.Count(text, "CRITICAL") != 5 || strings.Count(text, "Replay them.") != 1 || !strings.Contains(text, "35 more of lag/data-loss") {
		t.Errorf("want five findings, one fix and a count:\n%s", text)
	}
	if text := write(t, render.Text, reporttest.Of(g), render.Options{Verbose: true}); strings.Count(text, "CRITICAL") != 40 {
		t.Errorf("verbose should fold nothing:\n%s", text)
	}
}

func TestASymptomThatFailsTheRunSaysSo(t *testing.T) {
	r := blocked()
	findings := r.Groups[0].Findings
	findings[0].Gating, findings[0].Excused, findings[1].Gating = false, new("in the baseline"), true
	if text := write(t, render.Text, r, render.Options{}); !strings.Contains(text, "last hour (warning; fails the check)") {
		t.Error(text)
	}
	if text := write(t, render.GitHub, r, render.Options{}); !strings.Contains(text, "::error title=order_group%3A rebalance/frequent::") {
		t.Error(text)
	}
}

func TestMembersWithOneClientIDAreToldApart(t *testing.T) {
	g := reporttest.Slow("g")
	for i := range g.Members {
		g.Members[i].ClientID, g.Members[i].Host = "rdkafka", "10.0.0.1"
	}
	text := write(t, render.Text, reporttest.Of(g), render.Options{})
	if !strings.Contains(text, "rdkafka …000000") || !strings.Contains(text, "rdkafka …001eef") {
		t.Error(text)
	}
}

func TestHangBreaksOnlyAtSpaces(t *testing.T) {
	var out strings.Builder
	p := render.NewPrinter(&out, render.Options{Width: 40})
	p.Hang("Fix   ", "Pass the file with the flag --consumer-config, then run kdoctor demo blocked-poll")
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	want := "Fix   Pass the file with the flag\n      --consumer-config, then run\n      kdoctor demo blocked-poll\n"
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestSparkline(t *testing.T) {
	for _, c := range []struct {
		values []int64
		width  int
		want   string
	}{
		{[]int64{5}, 8, ""},
		{[]int64{0, 0, 0}, 8, "▁▁▁"},
		{[]int64{1000, 1001, 1000}, 8, "███"},
		{[]int64{0, 1, 2, 3, 4, 5, 6, 7}, 8, "▁▂▃▄▅▆▇█"},
		{[]int64{0, 0, 7, 0, -3, 0}, 3, "▁█▁"},
	} {
		if got := render.Sparkline(c.values, c.width); got != c.want {
			t.Errorf("%v: got %q, want %q", c.values, got, c.want)
		}
	}
}

func TestAMemberThatCameBackIsStillMarked(t *testing.T) {
	r := blocked()
	r.Groups[0].Members[3].MemberID = "orders-3-rejoined"
	if text := write(t, render.Text, r, render.Options{}); !strings.Contains(text, "▸ orders-3") {
		t.Error(text)
	}
}

func TestInformationIsOneLineInAnIncidentAndInAPass(t *testing.T) {
	info := reporttest.Finding("assignment/idle-members", report.Info, "2 members hold nothing")
	info.Fix = []string{"Add partitions."}
	for _, c := range []struct {
		group        report.Group
		verbose, tip bool
	}{
		{group: reporttest.Healthy("passes", 2, 4)},
		{group: reporttest.Healthy("verbose", 2, 4), verbose: true, tip: true},
		{group: reporttest.Slow("warned"), tip: true},
		{group: reporttest.Blocked("fails")},
	} {
		c.group.Findings = append(c.group.Findings, info)
		text := write(t, render.Text, reporttest.Of(c.group), render.Options{Verbose: c.verbose})
		if !strings.Contains(text, info.Summary) || strings.Contains(text, "Tip   Add partitions.") != c.tip {
			t.Error(text)
		}
	}
}

func TestAHealthyGroupIsAFewLines(t *testing.T) {
	g := reporttest.Healthy("billing", 8, 32)
	g.Findings = []report.Finding{reporttest.Finding("assignor/eager", report.Info, "every rebalance stops all 8 members")}
	g.Findings[0].Details, g.Findings[0].Fix = []string{"The assignor is range."}, []string{"Migrate."}
	g.Notes = []string{report.NoteRefusedJoins}
	g.Rules[2].Status = report.Failed
	g.Rules = append(g.Rules,
		report.RuleResult{Rule: "group/missing-members", Status: report.Skipped, Reason: "needs --expect-members"},
		report.RuleResult{Rule: "lag/retention-risk", Status: report.Unknown, Reason: "needs DescribeConfigs"})
	golden(t, "healthy.txt", write(t, render.Text, reporttest.Of(g), render.Options{}))

	fleet := reporttest.Of(g, g, g, g)
	for _, format := range []render.Format{render.Text, render.Markdown} {
		if text := write(t, format, fleet, render.Options{}); strings.Contains(text, "assignor/eager") {
			t.Errorf("information is in the table:\n%s", text)
		}
	}
	if overview, _, _ := strings.Cut(write(t, render.HTML, fleet, render.Options{}), "</section>"); strings.Contains(overview, "assignor/eager") {
		t.Error("information is in the page's overview")
	}
}

func TestRefusedJoinsAreNotedWhereMembersSeemMissing(t *testing.T) {
	for name, c := range map[string]struct {
		members       int
		events        []report.EventKind
		verbose, want bool
	}{
		"calm":                {members: 2},
		"verbose":             {members: 2, verbose: true, want: true},
		"one was replaced":    {members: 2, events: []report.EventKind{report.Joined, report.Left}},
		"one never came back": {members: 2, events: []report.EventKind{report.Left, report.Rebalanced}, want: true},
		"nobody reads":        {want: true},
	} {
		g := reporttest.Healthy("g", 2, 4)
		g.Members, g.Notes = g.Members[:c.members], []string{report.NoteRefusedJoins}
		for _, kind := range c.events {
			g.Timeline = append(g.Timeline, report.Event{Time: reporttest.Taken, Kind: kind})
		}
		for _, format := range []render.Format{render.Text, render.Markdown, render.HTML} {
			if got := strings.Contains(write(t, format, reporttest.Of(g), render.Options{Verbose: c.verbose}), "Refused joins"); got != c.want {
				t.Errorf("%s as %s: noted is %v", name, format, got)
			}
		}
	}
}

func TestTheFooterAccountsForEveryUndecidedRule(t *testing.T) {
	g := reporttest.Blocked("g")
	g.Rules = append(g.Rules,
		report.RuleResult{Rule: "timeout/drift", Status: report.Skipped, Reason: "needs --consumer-config, or a --log"},
		report.RuleResult{Rule: "group/missing-members", Status: report.Skipped, Reason: "needs --expect-members"},
		report.RuleResult{Rule: "partition/stuck", Status: report.Unknown, Reason: "no leader"})
	want := `Rules  2 passed · 4 with findings · 1 unknown · 4 skipped (--verbose says why)
     · partition/stuck (unknown): no leader
`
	if text := write(t, render.Text, reporttest.Of(g), render.Options{}); !strings.HasSuffix(text, want) {
		t.Error(text)
	}
	// A config that is judged alone is no incident.
	g.State = nil
	want = `Rules  2 passed · 4 with findings · 1 unknown · 4 skipped
     · partition/stuck (unknown): no leader
     · 3 rules: needs --consumer-config
     · group/missing-members: needs --expect-members
`
	if text := write(t, render.Text, reporttest.Of(g), render.Options{}); !strings.HasSuffix(text, want) {
		t.Error(text)
	}
}

func TestTheEagerAssignorIsOneLineBesideAWarning(t *testing.T) {
	g, eager := reporttest.Slow("warned"), reporttest.Finding("assignor/eager", report.Info, "every rebalance stops both members")
	eager.Fix = []string{"Migrate."}
	g.Findings = append(g.Findings, eager)
	for _, verbose := range []bool{false, true} {
		if text := write(t, render.Text, reporttest.Of(g), render.Options{Verbose: verbose}); !strings.Contains(text, eager.Summary) || strings.Contains(text, "Migrate.") != verbose {
			t.Error(text)
		}
	}
}

func TestTopicsAreShownOnlyWhereSubscriptionsDiffer(t *testing.T) {
	for _, topics := range [][]string{nil, {"refunds"}} {
		g := reporttest.Blocked("g")
		g.Members[1].Topics = topics
		text := write(t, render.Text, reporttest.Of(g), render.Options{Width: 160})
		if strings.Contains(text, "TOPICS") != (topics != nil) {
			t.Errorf("with a member of %q:\n%s", topics, text)
		}
	}
}
