package lab

import (
	"cmp"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// ClassPath lists jars and directories of classes.
type ClassPath []string

// String gives the form that java's -cp takes.
func (c ClassPath) String() string { return strings.Join(c, string(filepath.ListSeparator)) }

// LogBinding is the artifact to add to a class path that has no SLF4J binding. With it, programs
// started through Java log to standard error in the layout of Kafka's own distribution.
const LogBinding = "org.slf4j:slf4j-reload4j:1.7.36"

const logConfig = `log4j.rootLogger=${lab.log.level}, stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.Target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=[%d] %p %m (%c)%n
log4j.logger.state.change.logger=WARN
`

// Jars resolves Maven artifacts, each "group:artifact:version", with their runtime dependencies.
func Jars(t testing.TB, artifacts ...string) ClassPath {
	t.Helper()
	dir := install(t, "jars", artifacts, func(dir string) {
		pom := filepath.Join(dir, "pom.xml")
		WriteFile(t, pom, projectOf(t, artifacts))
		MustRun(t, exec.Command("mvn", "--batch-mode", "--quiet", "--file", pom,
			"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
			"-DincludeScope=runtime", "-DoutputDirectory="+dir))
	})
	jars, err := filepath.Glob(filepath.Join(dir, "*.jar"))
	Must(t, err)
	return jars
}

func projectOf(t testing.TB, artifacts []string) string {
	t.Helper()
	var dependencies strings.Builder
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		if len(parts) != 3 {
			t.Fatalf("artifact %q is not group:artifact:version", artifact)
		}
		fmt.Fprintf(&dependencies, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			parts[0], parts[1], parts[2])
	}
	return "<project><modelVersion>4.0.0</modelVersion><groupId>lab</groupId><artifactId>lab</artifactId><version>1</version>\n" +
		"<dependencies>\n" + dependencies.String() + "</dependencies></project>\n"
}

// CompileJava compiles sources, keyed by file name, against a class path, and returns that class
// path with the new classes in front.
func CompileJava(t testing.TB, against ClassPath, sources map[string]string) ClassPath {
	t.Helper()
	inputs := slices.Clone(against)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		inputs = append(inputs, name, sources[name])
	}
	dir := install(t, "classes", inputs, func(dir string) {
		args := []string{"-J" + quickJIT, "-encoding", "UTF-8", "-proc:none", "-cp", against.String(), "-d", dir}
		for name, source := range sources {
			args = append(args, WriteFile(t, filepath.Join(dir, name), source))
		}
		MustRun(t, exec.Command("javac", args...))
	})
	return append(ClassPath{dir}, against...)
}

// quickJIT leaves out the optimising compiler, whose work outweighs its gain in a short run.
const quickJIT = "-XX:TieredStopAtLevel=1"

// Java describes one run of a JVM.
type Java struct {
	ClassPath ClassPath
	Main      string
	Args      []string
	// Flags go to the JVM, after the lab's own, which they override.
	Flags []string
	// FullJIT keeps the JVM's own choice of compilers and allows a larger heap. Benchmarks need it.
	FullJIT bool
	// LogLevel is INFO unless set.
	LogLevel string
}

// Command prepares the JVM for Run or StartProcess.
func (j Java) Command(t testing.TB) *exec.Cmd {
	t.Helper()
	const name = "log4j.properties"
	dir := install(t, "logging", []string{logConfig}, func(dir string) {
		WriteFile(t, filepath.Join(dir, name), logConfig)
	})
	tuning := []string{"-Xmx512m", quickJIT, "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"}
	if j.FullJIT {
		tuning = []string{"-Xmx2g"}
	}
	settings := []string{
		"-XX:+DisplayVMOutputToStderr", "-Xlog:disable",
		"-Dfile.encoding=UTF-8",
		"-Djava.net.preferIPv4Stack=true",
		"-Dlog4j.configuration=file:" + filepath.Join(dir, name),
		"-Dlab.log.level=" + cmp.Or(j.LogLevel, "INFO"),
	}
	return exec.Command("java", slices.Concat(tuning, settings, j.Flags, []string{"-cp", j.ClassPath.String(), j.Main}, j.Args)...)
}
