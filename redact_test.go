package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/internal/cli"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func need[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func runCheck(args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	env := cli.Environment{Stdin: strings.NewReader(""), Stdout: &out, Stderr: &errs, Getenv: func(string) string { return "" }}
	code = cli.Run(context.Background(), append([]string{"check", "-o", "json"}, args...), env)
	return code, out.String(), errs.String()
}

// findingsOf gives what a JSON report decides, with each name passed through unalias.
func findingsOf(text string, unalias func(string) string) (lines []string) {
	var r report.Report
	_ = json.Unmarshal([]byte(text), &r) // a text that is no report has no lines, unlike the one that it is held against
	for _, g := range r.Groups {
		group := unalias(*orZero(g.Name))
		lines = append(lines, fmt.Sprint(group, g.Verdict, len(g.Notes), *orZero(g.Rebalancing), orZero(g.Client).Name, *orZero(orZero(g.Client).Version)))
		for _, rule := range g.Rules {
			lines = append(lines, fmt.Sprint(group, rule.Rule, rule.Status))
		}
		for _, f := range g.Findings {
			s := f.Subject
			lines = append(lines, fmt.Sprint(group, f.Rule, f.Severity, f.Confidence, f.Gating, f.Fatal, f.Excused != nil, f.CausedBy != nil,
				unalias(s.MemberID), unalias(s.Host), unalias(s.Topic), *orZero(s.Partition), unalias(s.File), s.Line, len(f.Details), len(f.Fix), len(f.Edits)))
		}
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint(r.Verdict, len(r.Notes)))
}

func orZero[T any](pointer *T) *T {
	if pointer == nil {
		return new(T)
	}
	return pointer
}

var (
	// nameFields finds names in a snapshot's JSON by itself, without the package under test.
	nameFields = regexp.MustCompile(`"(?:name|group|id|topic|host|instance_id|client_id|member_id|process|file)":"((?:[^"\\]|\\.)+)"`)
	// notNames are the ids that libraries give themselves, words that any report may have,
	// and a section of a file that is named with a framework's words alone.
	notNames = regexp.MustCompile(`^(rdkafka|kgo|sarama|kafkajs|consumer-\d+|kafka-python-[\d.]+|(member|client|group|topic|instance|host)-\d+|.{1,3}|consumer|app|main|default|application|Messaging\.Consumer)$`)
	anAlias  = regexp.MustCompile(`[a-z]+-[\d.]*\d`)
)

// checkRedaction runs a check with and without --redact. It wants the same
// findings from both and from the redacted snapshot, and no name in any output.
// The excusing flags apply to the real names only.
func checkRedaction(t failer, dir string, evidence, excusing []string) {
	t.Helper()
	in := func(name string) string { return filepath.Join(dir, name) }
	args := slices.Concat(evidence, excusing)
	_ = os.Remove(in("map"))
	_ = os.WriteFile(in("real"), nil, 0o600)
	_ = os.WriteFile(in("saved"), nil, 0o600)
	code, plain, _ := runCheck(append(args, "--save", in("real"))...)
	args = append(args, "-v", "--redact", "--redact-map", in("map"), "--save", in("saved"))
	for _, format := range render.Formats {
		args = append(args, "--report", string(format)+"="+in(string(format)))
	}
	redactedCode, redacted, stderr := runCheck(args...)
	if redactedCode != code {
		t.Fatalf("exit code %d, and without --redact %d: %s", redactedCode, code, stderr)
	}
	if code == report.Error.ExitCode() {
		return
	}

	var mapping struct{ Names map[string]string }
	_ = json.Unmarshal(need(os.ReadFile(in("map"))), &mapping)
	unalias := func(alias string) string {
		return mapping.Names[anAlias.FindString(strings.TrimPrefix(alias, "connect-"))]
	}
	want := findingsOf(plain, func(name string) string { return name })
	if diff := cmp.Diff(want, findingsOf(redacted, unalias)); diff != "" {
		t.Fatalf("--redact changed the findings; a rule may compare names and addresses, but not parse them:\n%s", diff)
	}
	if _, replayed, _ := runCheck("--from", in("saved")); len(excusing) == 0 && replayed != redacted {
		t.Fatalf("the redacted snapshot gives another report:\n%s", cmp.Diff(redacted, replayed))
	}

	outputs := map[string]string{"stdout": redacted, "stderr": stderr, "saved": string(need(os.ReadFile(in("saved"))))}
	for _, format := range render.Formats {
		outputs[string(format)] = string(need(os.ReadFile(in(string(format)))))
	}
	names := map[string]bool{dir: true}
	for _, found := range nameFields.FindAllStringSubmatch(string(need(os.ReadFile(in("real")))), -1) {
		names[found[1]] = !notNames.MatchString(found[1])
	}
	for name, secret := range names {
		for where, output := range outputs {
			if at := strings.Index(output, name); secret && at >= 0 {
				t.Fatalf("%s has %q: %s", where, name, output[max(0, at-60):min(len(output), at+len(name)+40)])
			}
		}
	}
}

func filesLike(t *testing.T, pattern string) []string {
	paths := need(filepath.Glob(pattern))
	if len(paths) == 0 {
		t.Fatal("nothing is like", pattern)
	}
	return paths
}

const realSnapshots = "internal/grade/testdata/*.snapshot.json.gz"

func TestRedactingRealSnapshots(t *testing.T) {
	dir := t.TempDir()
	for _, path := range filesLike(t, realSnapshots) {
		t.Run(filepath.Base(path), func(t *testing.T) { checkRedaction(t, dir, []string{"--from", path}, nil) })
	}
}

func TestRedactingConfigsAndLogs(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range filesLike(t, "collect/clientconf/testdata/cases/*") {
		for _, path := range need(filepath.Glob(filepath.Join(folder, "*"))) {
			t.Run(path, func(t *testing.T) { checkRedaction(t, dir, []string{"--offline", "--consumer-config", path}, nil) })
		}
	}
	for _, path := range filesLike(t, "collect/logs/testdata/*.log*") {
		t.Run(path, func(t *testing.T) { checkRedaction(t, dir, []string{"--offline", "--log", path}, nil) })
	}
}

// Whatever the names are, and whichever of them a policy or a baseline excuses.
func TestRedactingUnderAnyNames(t *testing.T) {
	dir, paths := t.TempDir(), filesLike(t, realSnapshots)
	rapid.Check(t, func(t *rapid.T) {
		snap := need(collect.Load(rapid.SampledFrom(paths).Draw(t, "snapshot")))
		// One prefix before every name keeps their order.
		prefix := rapid.StringMatching(`(connect-|consumer-)?[a-zA-Z订é]{5}[ ._/:*(-]`).Draw(t, "prefix")
		text := string(need(json.Marshal(snap)))
		for _, found := range nameFields.FindAllStringSubmatch(text, -1) {
			text = strings.ReplaceAll(text, `"`+found[1]+`"`, `"`+prefix+found[1]+`"`)
		}
		from, policy, baseline := filepath.Join(dir, "from.json"), filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "baseline.json")
		glob := rapid.SampledFrom([]string{prefix + "*", prefix + snap.Groups[0].Name, "group-*"}).Draw(t, "glob")
		waiver := fmt.Sprintf("waivers: [{rule: '*/*', %s: %q, reason: %q}]", rapid.SampledFrom([]string{"group", "topic"}).Draw(t, "key"), glob, prefix+snap.Groups[0].Name)
		if os.WriteFile(from, []byte(text), 0o600) != nil || os.WriteFile(policy, []byte(waiver), 0o600) != nil {
			t.Fatal("cannot write to", dir)
		}
		if code, _, stderr := runCheck("--from", from, "--policy", policy, "--report", "json="+baseline); code == report.Error.ExitCode() {
			t.Fatal(stderr)
		}
		checkRedaction(t, dir, []string{"--from", from}, rapid.SampledFrom([][]string{nil, {"--policy", policy}, {"--baseline", baseline}}).Draw(t, "excuses"))
	})
}
