package lab

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// Root is the root of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// built holds the programs that this process has brought up to date.
var built sync.Map

// Build builds the Go program in dir, relative to Root, and returns the executable's path.
func Build(t testing.TB, dir string) string {
	t.Helper()
	source := filepath.Join(Root(), dir)
	executable := cachePath(t, "program", source)
	if _, ok := built.Load(source); ok {
		return executable
	}
	defer lock(t, executable)()
	if _, ok := built.Load(source); !ok {
		MustRun(t, exec.Command("go", "build", "-C", source, "-buildvcs=false", "-o", executable, "."))
		built.Store(source, true)
	}
	return executable
}

// Binary returns the path of kdoctor, built from the working tree.
func Binary(t testing.TB) string {
	t.Helper()
	return Build(t, ".")
}

// Kdoctor runs kdoctor to its end.
func Kdoctor(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, exec.Command(Binary(t), args...))
}

// Check runs "kdoctor check -o json" against the cluster, with further arguments.
func (c *Cluster) Check(t testing.TB, args ...string) Result {
	t.Helper()
	return Kdoctor(t, append([]string{"check", "-b", c.Addr(), "-o", "json"}, args...)...)
}
