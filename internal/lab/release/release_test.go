// Package release proves each way of getting kdoctor, outside the checkout and
// for this machine's platform. It needs no real broker.
package release

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
)

const module = "github.com/kdoctor/kdoctor"

func command(dir string, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	return cmd
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	lab.Must(t, err)
	return string(data)
}

// clone holds what is committed and nothing else, so a file that was never
// added is missed here first.
func clone(t *testing.T) string {
	dir := t.TempDir()
	lab.MustRun(t, exec.Command("git", "clone", "--quiet", "file://"+lab.Root(), dir))
	return dir
}

// startCluster has one record in orders, which the group billing has read.
func startCluster(t *testing.T) string {
	cluster, err := embedded.Start(kfake.SeedTopics(1, "orders"))
	lab.Must(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(cluster.Seeds())
	lab.Must(t, err)
	defer client.Close()
	lab.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("first order")}).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 1, -1)
	lab.Must(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), "billing", offsets))
	return cluster.Address()
}

// exercise runs a binary in an empty folder, with no environment to lean on.
func exercise(t *testing.T, binary, version string) {
	run := func(args ...string) *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = t.TempDir(), []string{}
		return cmd
	}
	if got := lab.MustRun(t, run("version")); !strings.Contains(got, version) {
		t.Errorf("version = %q, want %s in it", got, version)
	}
	group := lab.Run(t, run("check", "-b", startCluster(t), "--group", "billing", "-o", "json")).Group(t)
	if group.Verdict != report.Pass || len(group.Partitions) != 1 {
		t.Errorf("check does not find billing healthy on its one partition: %+v", group)
	}
	if got := lab.MustRun(t, run("demo")); !strings.Contains(got, "poll/") {
		t.Errorf("the demo does not find the blocked poll loop:\n%s", got)
	}
}

func TestArchive(t *testing.T) {
	t.Parallel()
	const version = "v0.0.0-test"
	dist := t.TempDir()
	// With -trimpath, nothing that other tests compiled could be used again.
	env := []string{"VERSION=" + version, "DIST=.", "GOFLAGS=" + os.Getenv("GOFLAGS") + " -trimpath=false"}
	lab.MustRun(t, command(dist, env, filepath.Join(lab.Root(), "scripts", "release"), runtime.GOOS+"/"+runtime.GOARCH))

	name := fmt.Sprintf("kdoctor_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(readFile(t, dist, name+".tar.gz"))), name)
	if got := readFile(t, dist, "SHA256SUMS"); got != want {
		t.Errorf("SHA256SUMS = %q, want %q", got, want)
	}
	lab.MustRun(t, command(dist, nil, "tar", "-xzf", name+".tar.gz"))
	if !strings.Contains(readFile(t, dist, name, "LICENSE-libraries"), "franz-go ====\n\nCopyright") {
		t.Error("the archive lacks the licence of franz-go")
	}

	binary := filepath.Join(dist, name, "kdoctor")
	if runtime.GOOS == "linux" {
		program, err := elf.Open(binary)
		lab.Must(t, err)
		defer program.Close()
		if slices.ContainsFunc(program.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
			t.Error("the binary is not static")
		}
	}
	// Both mostly wait for the demo.
	lab.Together(t, map[string]func(*testing.T){
		"binary": func(t *testing.T) { exercise(t, binary, version) },
		"image":  func(t *testing.T) { exerciseImage(t, filepath.Join(dist, name+".tar.gz")) },
	})
}

func TestGoInstall(t *testing.T) {
	t.Parallel()
	source, bin := clone(t), t.TempDir()
	commit := lab.MustRun(t, command(source, nil, "git", "describe", "--tags", "--always", "--abbrev=12"))
	lab.MustRun(t, command(source, []string{"GOBIN=" + bin}, "go", "install", "-buildvcs=true", "."))
	lab.Must(t, os.RemoveAll(source))
	// Go stamps a tag as it is, and any other commit with the end of this name.
	commit = strings.TrimSpace(commit)
	exercise(t, filepath.Join(bin, "kdoctor"), commit[max(0, len(commit)-12):])
}

func TestAnotherModuleImportsOrdered(t *testing.T) {
	t.Parallel()
	source, dir := clone(t), t.TempDir()
	lab.WriteFile(t, filepath.Join(dir, "main.go"), readFile(t, "testdata", "consumer.go"))
	lab.WriteFile(t, filepath.Join(dir, "go.sum"), readFile(t, source, "go.sum")) // spares the checksum database
	for _, args := range [][]string{
		{"mod", "init", "example.com/shop"},
		{"mod", "edit", "-require", module + "@v0.0.0", "-replace", module + "=" + source},
		{"mod", "tidy"},
	} {
		lab.MustRun(t, command(dir, nil, "go", args...))
	}
	if got := lab.MustRun(t, command(dir, nil, "go", "run", ".", startCluster(t))); got != "first order\n" {
		t.Errorf("the consumer printed %q, want the one record", got)
	}
}
