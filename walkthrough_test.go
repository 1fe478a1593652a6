//go:build unix

package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the output in docs/walkthrough.md")

var consoleBlock = regexp.MustCompile("(?ms)^```console\n.*?^```$")

// TestWalkthrough runs the commands of each console block in a shell, and wants the page to show what they print.
func TestWalkthrough(t *testing.T) {
	const path = "docs/walkthrough.md"
	page, ran := readText(t, path), 0
	current := consoleBlock.ReplaceAllStringFunc(page, func(block string) string {
		var script strings.Builder
		for _, line := range prompted.FindAllString(block, -1) {
			// Showing the command must keep the exit code of the one before it.
			fmt.Fprintf(&script, "code=$?; printf %%s '%s'; (exit $code); %s", strings.ReplaceAll(line, "'", `'\''`), strings.TrimPrefix(line, "$ "))
			ran++
		}
		shell := exec.CommandContext(t.Context(), "sh", "-c", script.String())
		shell.Dir, shell.Env = "incident/testdata", []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TZ=UTC", "GORACE=atexit_sleep_ms=0"}
		output, err := shell.CombinedOutput()
		if err != nil {
			t.Errorf("%v:\n%s", err, output)
		}
		return "```console\n" + string(output) + "```"
	})
	// The prose around the output rests on these, however the findings are worded.
	for _, claim := range []string{`rule="poll/stalled",severity="critical"`, `CRITICAL poll/stalled +payments-pod-3`, `\$\?\n1\n`, `Cure poll/stalled first`, `halt .*payments-pod-3`, `moment .*3 groups`} {
		if !regexp.MustCompile(claim).MatchString(current) {
			t.Errorf("the output of the %d commands no longer matches %s", ran, claim)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(path, []byte(current), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(page, current); diff != "" {
		t.Errorf("%s is stale; go test . -run Walkthrough -update rewrites it:\n%s", path, diff)
	}
}
