package grade_test

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/cli"
)

// onOutage runs a command on a snapshot of the outages, and gives its output.
func onOutage(t *testing.T, snapshot string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	args = append(args, "--from", filepath.Join(outages, snapshot+".snapshot.json.gz"))
	cli.Run(t.Context(), args, cli.Environment{Stdout: &stdout, Stderr: &stderr, Getenv: func(string) string { return "" }})
	if stdout.Len() == 0 {
		t.Fatalf("%v: %s", args, &stderr)
	}
	return strings.Join(strings.Fields(stdout.String()), " ")
}

// KIP-848 groups serve here, as they get no advice on assignors, which rightly speaks of a restart.
func TestNoOutputBlamesHealthyConsumers(t *testing.T) {
	blame := regexp.MustCompile(`(?i)restart (it|the|them)\b|a restart lifts|scale to|you need \d|poison|stack dump|thread dump|dead-letter|--reset-offsets|evicted`)
	for snapshot, rule := range map[string]string{
		"unreachable.java-kip848.history": "broker/slow", "unreachable.librdkafka-kip848.no-history": "broker/slow",
		"slow-fetches.java-kip848.history": "broker/slow", "few-offsets-replicas.librdkafka-kip848.history": "broker/min-isr",
	} {
		commands := [][]string{{"plan"}}
		for _, format := range []string{"text", "json", "markdown", "html", "junit", "github"} {
			commands = append(commands, []string{"check", "--verbose", "-o", format})
		}
		for _, command := range commands {
			if out := onOutage(t, snapshot, command...); !strings.Contains(out, rule) || blame.MatchString(out) {
				t.Errorf("%v on %s: want %s and not %q in:\n%s", command, snapshot, rule, blame.FindString(out), out)
			}
		}
	}
}

func TestASharedCauseIsRedacted(t *testing.T) {
	out := onOutage(t, "one-host.all.history", "check", "--redact", "-o", "json")
	if !strings.Contains(out, `"kind":"host"`) || strings.Contains(out, "127.0.0.9") || strings.Contains(out, "host0.java") {
		t.Errorf("want a shared host without its name, or those of its groups:\n%.1500s", out)
	}
}
