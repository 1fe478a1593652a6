package logs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/collect/logs"
	"github.com/kdoctor/kdoctor/report"
)

// alarms lists the rules that gave a warning or worse.
func alarms(judged *report.Report) []string {
	var rules []string
	for _, g := range judged.Groups {
		for _, f := range g.Findings {
			if f.Severity != report.Info {
				rules = append(rules, f.Rule)
			}
		}
	}
	return rules
}

// TestFieldCases holds the report against each row of expected.tsv. The logs beside it are
// model-written in the shape of public reports, and model-labelled. In a row, "-" is anything,
// "a|b" either, "*" any warning or worse, and "!*" none.
func TestFieldCases(t *testing.T) {
	const folder = "testdata/field"
	_, texts := logs.TimedLogs(t)
	table, err := os.ReadFile(filepath.Join(folder, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		file, exits, group, finding, why := cells[0], cells[1], cells[2], cells[3], cells[4]
		t.Run(file, func(t *testing.T) {
			judged := judge(t, texts[filepath.Join(folder, file)])
			if exit := strconv.Itoa(judged.Verdict.ExitCode()); !slices.Contains(strings.Split(exits, "|"), exit) {
				t.Errorf("exit %s, want %s", exit, exits)
			}
			if group != "-" && !slices.ContainsFunc(judged.Groups, func(g report.Group) bool { return g.Name != nil && *g.Name == group }) {
				t.Errorf("the report lacks the group %s", group)
			}
			rules := alarms(judged)
			if holds := map[string]bool{"*": len(rules) > 0, "!*": len(rules) == 0}[finding] || slices.Contains(rules, finding); !holds {
				t.Errorf("found %q, want %s: %s", rules, finding, why)
			}
		})
	}
}

func TestEveryClientsOwnLogGivesAFindingOnlyForAnEviction(t *testing.T) {
	paths, texts := logs.TimedLogs(t)
	for _, path := range paths {
		if filepath.Base(filepath.Dir(path)) != "clients" {
			continue
		}
		rules := alarms(judge(t, texts[path]))
		if healthy := strings.HasSuffix(path, "-deploy.log"); healthy != (len(rules) == 0) {
			t.Errorf("%s: found %q", path, rules)
		}
	}
}

// TestEveryClientsLastingTrouble reads logs that the lab saved, without the lines on other matters.
func TestEveryClientsLastingTrouble(t *testing.T) {
	paths, _ := filepath.Glob("testdata/trouble/*.log")
	if len(paths) == 0 {
		t.Fatal("no logs")
	}
	for _, path := range paths {
		var want []string
		switch name := strings.TrimSuffix(filepath.Base(path), ".log"); {
		case name == "aiokafka-held", name == "franz-go-held", name == "kafka-go-held": // They join while a handler hangs.
		case strings.HasSuffix(name, "-outsider"):
		case strings.HasSuffix(name, "-held"):
			want = []string{"rebalance/stuck"}
		case strings.HasSuffix(name, "-rejoin-loop"):
			want = []string{"rebalance/frequent"}
		default:
			want = []string{"group/not-authorized"}
		}
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if got := alarms(judge(t, string(text))); !slices.Equal(got, want) {
			t.Errorf("%s: found %q, want %q", path, got, want)
		}
	}
}
