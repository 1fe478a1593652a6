//go:build unix

package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kdoctor/kdoctor/internal/process"
)

// pages are those that tell how to do a task.
var pages = []string{
	"README.md", "docs/check.md", "docs/incident.md", "docs/sharing.md", "docs/gate.md", "docs/watch.md", "docs/paging.md", "docs/brokers.md",
	"docs/connecting.md", "docs/demo.md", "docs/consumer-config.md", "docs/logs.md", "docs/threads.md", "docs/pods.md", "docs/output.md", "docs/install.md",
}

// outcomes say what a command does in the world of testdata/manual.txtar. The
// first whose pattern matches the arguments applies. In a step, ARGS stands for them.
var outcomes = []struct{ pattern, steps string }{
	{`^demo .*--list`, "exits 0 kdoctor ARGS\nstdout blocked-poll"},
	{`^demo .*--hold`, "interrupts 'kdoctor check -b|bootstrap_server' kdoctor ARGS"},
	// A scenario is only started here. TestScenarios plays it to its end.
	{`^demo`, "interrupts '…$' kdoctor ARGS\ngrep 'play\\(t, \"SCENARIO\"\\)' $DOCS/../internal/process/scenario_test.go"},
	{`^watch .*--until-healthy`, "exits 0 kdoctor ARGS --interval 50ms --window 1m --for 300ms --give-up-after 2m\nstdout 'PASS|\"verdict\":\"pass\"'"},
	{`^watch .*--all`, "interrupts group/no-consumers kdoctor ARGS --interval 50ms"},
	{`^watch`, "interrupts group/missing-members kdoctor ARGS --interval 50ms"},
	{`^check .*--offline .*--threads`, "exits 3 kdoctor ARGS\nstdout OrderListener.java:42"},
	{`^check .*--all\b`, "exits 1 kdoctor ARGS\nstdout group/no-consumers"},
	{`^check .*(--offline .*--log|--log .*--offline)`, "exits 1 kdoctor ARGS\nstdout poll/evictions"},
	{`^check .*--log`, "exits 0 kdoctor ARGS\nstdout 'evictions of orders-3 ended'"},
	// The groups are at rest, so their members show no speed.
	{`^plan`, "exits 3 kdoctor ARGS\nstdout 'no member was seen to handle records'"},
	{`^timeline .*--log`, "exits 0 kdoctor ARGS\nstdout 'orders-3 is evicted'"},
	{``, "exits 0 kdoctor ARGS\nstdout ."},
}

// TestManual runs the kdoctor commands in the code blocks of each page, in their
// order. Those that judge a config then run again, on one that cannot start.
func TestManual(t *testing.T) {
	world := readText(t, filepath.Join("testdata", "manual.txtar"))
	params := scriptParams(t)
	params.Dir = t.TempDir()
	params.Cmds["interrupts"], params.Cmds["gzip"] = interrupts, compress
	for _, page := range pages {
		commands := commandsOf(readText(t, page))
		if len(commands) == 0 && page != "docs/connecting.md" {
			t.Errorf("no command was found in %s", page)
		}
		var steps, again string
		for _, c := range commands {
			steps += c.steps()
			if strings.Contains(c.args, "--consumer-config") {
				again += "stdin application.yml\nexits 1 kdoctor " + c.args + "\nstdout timeout/heartbeat\n"
			}
		}
		if page == "docs/gate.md" {
			steps += "exists kdoctor.xml kdoctor.html\n"
		}
		steps += "\n# A config that cannot start.\ncp broken.yml application.yml\ncp broken.properties consumer.properties\n" + again
		script := strings.Replace(world, "\n-- ", "\n"+steps+"-- ", 1)
		if err := os.WriteFile(filepath.Join(params.Dir, filepath.Base(page)+".txtar"), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, params)
}

func readText(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// command is a call of kdoctor, with the file or the jq filter that takes its output.
type command struct{ args, redirect, filter string }

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```(sh|bash|console|ya?ml|groovy)\n(.*?)^ *```")
	continuation = regexp.MustCompile(`(?:\\|(\|) *)\n\s*`)
	prompted     = regexp.MustCompile(`(?m)^ *\$ .*\n`)
	// call also matches a comment, so that nothing is found inside one.
	call = regexp.MustCompile(`(?m)#.*|(?:^|[ ('])(?:kdoctor|go run \.) +((?:'.*?'|".*?"|[^\n'"#|&;>)])+)` +
		`(?:>+ *(\S+))?(?:\| *(jq (?:'[^']*'|[^\n'#|>])+))?`)
	brokerFlag = regexp.MustCompile(`( -b| --bootstrap-server)[ =]\S+`)
	listenFlag = regexp.MustCompile(` --listen[ =](\S*:)?\d+`)
	outputFlag = regexp.MustCompile(` --(?:save[ =]|redact-map[ =]|report[ =]\w+=)(\S+)`)
)

// commandsOf finds a page's commands, and points their addresses at the test's own.
func commandsOf(page string) (commands []command) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		code := continuation.ReplaceAllString(block[2], "$1 ")
		if block[1] == "console" {
			code = strings.Join(prompted.FindAllString(code, -1), "")
		}
		for _, found := range call.FindAllStringSubmatch(code, -1) {
			args := strings.ReplaceAll(strings.TrimSpace(found[1]), `"`, "'")
			args = brokerFlag.ReplaceAllString(args, "$1 $$BROKER")
			args = listenFlag.ReplaceAllString(args, " --listen 127.0.0.1:0")
			if args != "" {
				commands = append(commands, command{args, found[2], found[3]})
			}
		}
	}
	return commands
}

// steps is the script that runs the command and judges what it did.
func (c command) steps() string {
	steps := []string{"\n# kdoctor " + c.args}
	// What helm or kubectl would pipe in is a file here.
	if strings.Contains(c.args+" ", "--log - ") {
		steps = append(steps, "stdin app.log")
	} else if strings.Contains(c.args+" ", "--consumer-config - ") {
		steps = append(steps, "stdin application.yml")
	}
	for _, outcome := range outcomes {
		if regexp.MustCompile(outcome.pattern).MatchString(c.args) {
			steps = append(steps, strings.NewReplacer("ARGS", c.args, "SCENARIO", c.scenario()).Replace(outcome.steps))
			break
		}
	}
	for _, file := range outputFlag.FindAllStringSubmatch(c.args, -1) {
		steps = append(steps, "grep . "+file[1])
	}
	if c.redirect != "" {
		steps = append(steps, "cp stdout "+c.redirect)
	}
	if c.filter != "" {
		steps = append(steps, "[exec:jq] stdin stdout", "[exec:jq] exec "+strings.ReplaceAll(c.filter, "\n", " "), "stdout .")
	}
	return strings.Join(steps, "\n") + "\n"
}

// scenario is the one that a demo with these arguments plays.
func (c command) scenario() string {
	named := ""
	for _, s := range process.Scenarios {
		if strings.Contains(c.args, s.Name) {
			named = s.Name
		}
	}
	return cmp.Or(named, process.Scenarios[0].Name)
}

// compress writes FILE.gz beside FILE.
func compress(ts *testscript.TestScript, _ bool, args []string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, ts.ReadFile(args[0]))
	ts.Check(errors.Join(err, w.Close()))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".gz"), packed.Bytes(), 0o600))
}

// patience ends a command that never prints what is waited for.
const patience = 3 * time.Minute

// interrupts PATTERN kdoctor ARGS... presses Ctrl-C once a line of standard output
// or standard error matches, and wants the exit code that says so.
func interrupts(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[1], args[2:]...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GORACE", "GOCOVERDIR", "KDOCTOR_BOOTSTRAP_SERVER"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	// A second signal would end it without tidying up.
	interrupt := sync.OnceFunc(func() { _ = cmd.Process.Signal(os.Interrupt) })
	cmd.Stdout = io.MultiWriter(ts.Stdout(), &lookout{pattern: pattern, found: interrupt})
	cmd.Stderr = io.MultiWriter(ts.Stderr(), &lookout{pattern: pattern, found: interrupt})
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 130 {
		ts.Fatalf("it ended with %v, want exit code 130", err)
	}
}

// lookout calls found once what was written to it matches.
type lookout struct {
	pattern *regexp.Regexp
	found   func()
	seen    []byte
}

func (l *lookout) Write(p []byte) (int, error) {
	if l.seen = append(l.seen, p...); l.pattern.Match(l.seen) {
		l.found()
	}
	return len(p), nil
}
