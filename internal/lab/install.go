package lab

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// cachePath names the cache entry of the given kind that is made from inputs.
func cachePath(t testing.TB, kind string, inputs ...string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Must(t, err)
	root := filepath.Join(cache, "kdoctor-lab")
	Must(t, os.MkdirAll(root, 0o755))
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return filepath.Join(root, fmt.Sprintf("%s-%x", kind, sum[:6]))
}

// lock keeps other goroutines and processes away from a cache entry until unlock is called.
func lock(t testing.TB, entry string) (unlock func()) {
	t.Helper()
	file, err := os.Create(entry + ".lock")
	Must(t, err)
	Must(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	return func() { file.Close() }
}

// install returns a cached directory, and calls fill to make it unless an earlier call finished.
func install(t testing.TB, kind string, inputs []string, fill func(dir string)) string {
	t.Helper()
	dir := cachePath(t, kind, inputs...)
	defer lock(t, dir)()
	finished := filepath.Join(dir, ".finished")
	if _, err := os.Stat(finished); err == nil {
		return dir
	}
	Must(t, os.RemoveAll(dir))
	Must(t, os.Mkdir(dir, 0o755))
	fill(dir)
	WriteFile(t, finished, "")
	return dir
}

// Python returns the interpreter of a virtual environment that holds the given requirements,
// each pinned as "name==version".
func Python(t testing.TB, requirements ...string) string {
	t.Helper()
	const interpreter = "bin/python"
	dir := install(t, "python", requirements, func(dir string) {
		MustRun(t, exec.Command("python3", "-m", "venv", dir))
		pip := append([]string{"-m", "pip", "install", "--quiet"}, requirements...)
		MustRun(t, exec.Command(filepath.Join(dir, interpreter), pip...))
	})
	return filepath.Join(dir, interpreter)
}

// NodeModules returns a node_modules directory, for NODE_PATH, that holds the given packages,
// each pinned as "name@version".
func NodeModules(t testing.TB, packages ...string) string {
	t.Helper()
	dir := install(t, "node", packages, func(dir string) {
		npm := []string{"install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund"}
		MustRun(t, exec.Command("npm", append(npm, packages...)...))
	})
	return filepath.Join(dir, "node_modules")
}
