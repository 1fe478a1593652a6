package remedies

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// printed is what kdoctor explain printed, by file name.
type printed map[string]string

var fileHeading = regexp.MustCompile(`(?m)^──── (\S+) ────\n`)

// explain runs the built kdoctor and cuts its output into files, as a reader would.
func explain(t *testing.T, rule, stack string) printed {
	t.Helper()
	out := lab.MustRun(t, exec.Command(lab.Binary(t), "explain", rule, "--client", stack))
	files, texts := printed{}, fileHeading.Split(out, -1)
	for i, heading := range fileHeading.FindAllStringSubmatch(out, -1) {
		files[heading[1]] = texts[i+1]
	}
	if len(files) == 0 {
		t.Fatalf("no code in:\n%s", out)
	}
	return files
}

// save writes the files into a new folder.
func (p printed) save(t *testing.T) (dir string) {
	dir = t.TempDir()
	for name, text := range p {
		lab.WriteFile(t, filepath.Join(dir, name), text)
	}
	return dir
}

// source is the name of the printed file that an application calls. If there are two, the other is a part of it.
func (p printed) source() string { return slices.Max(slices.Collect(maps.Keys(p))) }

func testdata(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	lab.Must(t, err)
	return string(text)
}

// An app starts an instance of the application that testdata has around a remedy. It reads the
// topic that is named like its group, and prints "handled PARTITION OFFSET" for each record.
type app func(brokers, group, pollLimitMs string) *exec.Cmd

// A builder compiles printed code into an app.
type builder func(*testing.T, printed) app

func compileJava(t *testing.T, files printed, helpers []string, artifacts ...string) lab.Java {
	main, sources := strings.TrimSuffix(files.source(), ".java")+"App", maps.Clone(files)
	for _, name := range append(helpers, main+".java", "Work.java") {
		sources[name] = testdata(t, name)
	}
	return lab.Java{ClassPath: lab.CompileJava(t, lab.Jars(t, artifacts...), sources), Main: main}
}

func plainJava(release string) builder {
	return func(t *testing.T, files printed) app {
		java := compileJava(t, files, nil, "org.apache.kafka:kafka-clients:"+release, lab.LogBinding)
		return func(brokers, group, pollLimitMs string) *exec.Cmd {
			java.Args = []string{brokers, group, pollLimitMs}
			return java.Command(t)
		}
	}
}

func python(release string) builder {
	return func(t *testing.T, files printed) app {
		interpreter := lab.Python(t, "confluent-kafka=="+release)
		script := lab.WriteFile(t, filepath.Join(files.save(t), "app.py"), testdata(t, "app.py"))
		return func(brokers, group, pollLimitMs string) *exec.Cmd {
			return exec.Command(interpreter, "-B", script, strings.TrimSuffix(files.source(), ".py"), brokers, group, pollLimitMs)
		}
	}
}

func golang(t *testing.T, files printed) app {
	dir := files.save(t)
	program := filepath.Join(dir, "app")
	main := lab.WriteFile(t, program+".go", testdata(t, "app.go"))
	lab.MustRun(t, exec.Command("go", "build", "-ldflags=-s -w", "-o", program, main, filepath.Join(dir, files.source())))
	return func(brokers, group, _ string) *exec.Cmd { return exec.Command(program, brokers, group) }
}
