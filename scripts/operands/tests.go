package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// A test that costs more than this is run one subtest at a time.
	splitAbove = 80 * time.Millisecond
	// A run that takes this many times its usual CPU time, and two seconds more, hangs.
	hangFactor = 4
	// A loop that no longer ends must not fill the machine's memory.
	memoryLimitKB = 2 << 20
)

var (
	decidesLine = regexp.MustCompile(`(?m)^operand decides: (\d+)$`)
	subtestLine = regexp.MustCompile(`(?m)^=== RUN +(\w+/[^/\n]+)`)
	seedsFlag   = regexp.MustCompile(`(?m)^  (-(?:\w+-)*seeds) int`)
)

// A test is a top-level test, or a subtest directly beneath one.
type test struct {
	binary, dir, name string
	// noSweeps sets each count of seeds to 0: a sweep over random groups does not say why a condition is there.
	noSweeps []string
	cost     time.Duration
	// deciding are the operands that change the value of their condition in this test.
	deciding []int
}

func (t test) String() string { return t.dir + " " + t.name }

// testsOf builds the tests of a folder, and records those that match.
func testsOf(dir, match, overlay, work string) ([]test, error) {
	binary := filepath.Join(work, filepath.Base(dir)+".test")
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, "./"+dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the tests of %s: %w\n%s", dir, err, out)
	}
	list := exec.Command(binary, "-test.list", match)
	list.Dir = dir
	names, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the tests of %s that match %q: %w", dir, match, err)
	}
	usage, _ := exec.Command(binary, "-h").CombinedOutput()
	var noSweeps []string
	for _, line := range seedsFlag.FindAllSubmatch(usage, -1) {
		noSweeps = append(noSweeps, string(line[1])+"=0")
	}
	var tests []test
	for name := range strings.FieldsSeq(string(names)) {
		if !strings.HasPrefix(name, "Test") {
			continue
		}
		whole := test{binary: binary, dir: dir, name: name, noSweeps: noSweeps}
		subtests, passed := whole.record()
		if passed && (whole.cost <= splitAbove || len(subtests) < 2 || len(whole.deciding) == 0) {
			tests = append(tests, whole)
			continue
		}
		if !passed {
			log.Printf("%s fails with nothing switched off: only subtests that pass are used", whole)
		}
		for _, name := range subtests {
			part := test{binary: binary, dir: dir, name: name, noSweeps: noSweeps}
			if _, passed := part.record(); passed {
				tests = append(tests, part)
			}
		}
	}
	return tests, nil
}

// record runs the test with nothing switched off, and notes its cost and the operands that decide in it.
func (t *test) record() (subtests []string, passed bool) {
	command := t.command(nil, 10*time.Minute, "-test.v")
	command.Env = append(command.Env, "OPERANDS_RECORD=1")
	out, err := command.CombinedOutput()
	if command.ProcessState != nil {
		t.cost = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	}
	for _, line := range decidesLine.FindAllSubmatch(out, -1) {
		id, _ := strconv.Atoi(string(line[1]))
		t.deciding = append(t.deciding, id)
	}
	slices.Sort(t.deciding)
	t.deciding = slices.Compact(t.deciding)
	for _, line := range subtestLine.FindAllSubmatch(out, -1) {
		subtests = append(subtests, string(line[1]))
	}
	// Recording evaluates conditions again, which can fail a test if one has a side effect.
	return slices.Compact(slices.Sorted(slices.Values(subtests))), err == nil || !t.fails(nil)
}

// fails says whether the test fails, panics or hangs with these operands switched off.
func (t test) fails(off []int) bool {
	command := t.command(off, hangFactor*t.cost+2*time.Second)
	return command.Run() != nil && command.ProcessState != nil
}

// command limits CPU time, not wall time, so that a busy machine fails no test.
func (t test) command(off []int, limit time.Duration, flags ...string) *exec.Cmd {
	flags = slices.Concat(flags, t.noSweeps)
	limited := fmt.Sprintf(`ulimit -t %.0f; ulimit -d %d; exec "$0" "$@"`, limit.Seconds(), memoryLimitKB)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.name), "/", "$/^") + "$"
	command := exec.Command("sh", append([]string{"-c", limited, t.binary, "-test.run", pattern, "-test.failfast", "-test.timeout=10m"}, flags...)...)
	command.Dir = t.dir
	command.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400", "OPERANDS_OFF="+strings.Trim(fmt.Sprint(off), "[]"))
	return command
}
