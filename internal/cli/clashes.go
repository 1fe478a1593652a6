package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kdoctor/kdoctor/files/wholefile"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/snapshot"
)

// The flags that name files, in whichever command has them. --report is apart,
// because its values are more than paths.
var (
	inputFlags  = []string{"from", "consumer-config", "log", "pods", "threads", "policy", "baseline", "command-config"}
	resultFlags = []string{"save", "redact-map"}
)

// A fileUse is a file that a run reads or writes.
type fileUse struct {
	// by is the flag, or else the words that say why the file is used.
	by, path string
	// renews marks a report that may take the place of its own baseline: one in JSON, with real names.
	renews bool
}

func (u fileUse) String() string { return u.by + " " + u.path }

// fileUses are all the files of a run.
type fileUses struct {
	// outputs end with the reports, in the order of their flags.
	inputs, outputs []fileUse
	env             Environment
	// readsStdin says that some flag has the value "-".
	readsStdin bool
}

// filesOf lists the files that a command's flags name, directly or not.
func filesOf(flags *pflag.FlagSet, env Environment) fileUses {
	uses := fileUses{env: env}
	for _, name := range inputFlags {
		for _, path := range valuesOf(flags, name) {
			if path == "-" {
				uses.readsStdin = true
			} else {
				uses.inputs = append(uses.inputs, fileUse{by: "--" + name, path: path})
			}
		}
	}
	for _, name := range resultFlags {
		for _, path := range valuesOf(flags, name) {
			uses.outputs = append(uses.outputs, fileUse{by: "--" + name, path: path})
		}
	}
	for _, file := range reportsOf(flags) {
		uses.outputs = append(uses.outputs, fileUse{by: "--report", path: file.path, renews: file.format == render.JSON && valueOf(flags, "redact") != "true"})
	}
	uses.reads("the policy", defaultPolicy())
	if path, err := clustersPath(env); err == nil {
		uses.reads("the list of clusters", path)
	}
	// The properties may come from a pipe, which can be read only once.
	if settings := connectionOf(flags); len(uses.outputs) > 0 && !wholefile.IsStream(settings.File) {
		uses.reads("the connection's", settings.Files()...)
	}
	return uses
}

func (u *fileUses) reads(by string, paths ...string) {
	for _, path := range paths {
		if path != "" {
			u.inputs = append(u.inputs, fileUse{by: by, path: path})
		}
	}
}

// clash refuses a run that would destroy one of its inputs, or one output with another.
func (u *fileUses) clash() error {
	for i := range u.outputs {
		if err := u.clashOf(i, true); err != nil {
			return err
		}
	}
	return u.clashOfStdout()
}

func (u *fileUses) clashOfStdout() error {
	for _, input := range u.inputs {
		if isOpenAs(u.env.Stdout, input.path) {
			return fmt.Errorf("standard output goes to %s, which this run reads; send it to another file", input)
		}
	}
	return nil
}

// clashOf says why one of the outputs must not be written. Only a report that
// has a verdict may renew the baseline.
func (u *fileUses) clashOf(i int, judged bool) error {
	output := u.outputs[i]
	for _, input := range u.inputs {
		if wholefile.Same(output.path, input.path) && (!judged || !output.renews || input.by != "--baseline") {
			return fmt.Errorf("%s would overwrite %s, which this run reads; name another file", output, input)
		}
	}
	if u.readsStdin && isOpenAs(u.env.Stdin, output.path) {
		return fmt.Errorf("%s would overwrite the file on standard input; name another file", output)
	}
	if wholefile.IsStream(output.path) {
		return nil
	}
	if isOpenAs(u.env.Stdout, output.path) || isOpenAs(u.env.Stderr, output.path) {
		return fmt.Errorf("%s is also where standard output or error goes; name another file", output)
	}
	for j, other := range u.outputs {
		if j != i && wholefile.Same(output.path, other.path) {
			return fmt.Errorf("%s and %s are one file; give each its own", output, other)
		}
	}
	return nil
}

// A lateClash is with a file that only reading the configs showed to be an input.
type lateClash struct {
	error
	inputs []fileUse
}

// clashWithConfigs refuses to overwrite a file that was read beside a given config, such as a profile's.
func (u *fileUses) clashWithConfigs(consumers []snapshot.ConsumerConfig) error {
	paths := map[string]bool{}
	for _, consumer := range consumers {
		paths[consumer.Home.File] = true
		for _, file := range consumer.Files {
			paths[file.Name] = true
		}
		for _, setting := range consumer.Settings {
			paths[setting.File] = true
		}
		for _, ignored := range consumer.Ignored {
			paths[ignored.File] = true
		}
	}
	u.reads("the config", slices.Sorted(maps.Keys(paths))...)
	if err := u.clash(); err != nil {
		return lateClash{err, u.inputs}
	}
	return nil
}

// isOpenAs reports whether a standard stream is the regular file at path.
func isOpenAs(stream any, path string) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	open, openErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && named.Mode().IsRegular() && os.SameFile(open, named)
}

// renewBaselineLast moves the report that replaces the baseline to the end, so
// that the baseline is kept if another file cannot be written.
func renewBaselineLast(flags *pflag.FlagSet) {
	reports := reportsOf(flags)
	if i := slices.IndexFunc(reports, func(r reportFile) bool { return wholefile.Same(r.path, valueOf(flags, "baseline")) }); i >= 0 {
		last := len(reports) - 1
		reports[i], reports[last] = reports[last], reports[i]
	}
}

// strayPaths lists what a command line might have meant as an input: every word
// that is not the value of --report. A mistyped flag hides that it was one.
func strayPaths(args []string) (paths []string) {
	for i, arg := range args {
		if strings.HasPrefix(arg, "--report=") || i > 0 && args[i-1] == "--report" {
			continue
		}
		_, value, _ := strings.Cut(arg, "=")
		paths = append(paths, arg, value)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}
