package grade_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/kdoctor/kdoctor/internal/cli"
	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/report"
)

var dir = flag.String("dir", "testdata", "replay the runs that the scorecard kept in this `directory`")

// TestReplay judges snapshots of real brokers and clients with today's rules.
func TestReplay(t *testing.T) { replayAll(t, *dir) }

// TestReplayOutages does so for the faults of brokers, those that groups share, and their look-alikes.
func TestReplayOutages(t *testing.T) { replayAll(t, outages) }

const outages = "testdata/outages"

func replayAll(t *testing.T, dir string) {
	lines, err := os.ReadFile(filepath.Join(dir, grade.RunsFile))
	if err != nil || len(lines) == 0 {
		t.Fatalf("no runs in %s: %v", dir, err)
	}
	var tally grade.Tally
	for line := range bytes.Lines(lines) {
		var run grade.Run
		if err := json.Unmarshal(line, &run); err != nil {
			t.Fatal(err)
		}
		t.Run(run.Name(), func(t *testing.T) {
			result := replay(t, dir, run)
			tally = append(tally, result)
			if result.Miss() {
				t.Errorf("injected %v (%s): %s: %s", result.Truth.Causes, result.Staging, result.Mark, result.Why)
			} else if result.Mark != grade.Right {
				t.Logf("%s: %s", result.Mark, result.Why)
			}
		})
	}
	t.Logf("\n%s", tally)
	for _, target := range tally.Missed() {
		t.Errorf("missed: %s", target)
	}
}

func replay(t *testing.T, dir string, run grade.Run) grade.Result {
	if run.Void != "" {
		return run.Grade(report.Group{})
	}
	var stdout, stderr bytes.Buffer
	args := append([]string{"check", "-o", "json", "--from", filepath.Join(dir, run.SnapshotFile())}, run.Flags...)
	cli.Run(t.Context(), args, cli.Environment{Stdout: &stdout, Stderr: &stderr, Getenv: func(string) string { return "" }})
	var got report.Report
	if err := json.Unmarshal(stdout.Bytes(), &got); err != nil {
		t.Fatalf("no report: %v\n%s%s", err, &stdout, &stderr)
	}
	return run.GradeReport(got)
}
