package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/kdoctor/kdoctor/files/wholefile"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
)

// outputFlags say where a report goes, and in which formats.
type outputFlags struct {
	format  render.Format
	files   []reportFile
	verbose bool
}

type reportFile struct {
	format render.Format
	path   string
}

func (f *outputFlags) register(flags *pflag.FlagSet) {
	flags.VarP(newValue(&f.format, "FORMAT", string(render.Text), oneOf(render.Formats...)), "output", "o", strings.Join(asStrings(render.Formats), ", "))
	flags.Var(newValue(&f.files, "FORMAT=FILE", "", f.addFile), "report", "write the report to a file too; may repeat")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show partitions, the timeline and every rule")
}

func (f *outputFlags) addFile(text string) ([]reportFile, error) {
	name, path, _ := strings.Cut(text, "=")
	if path == "" {
		return nil, errors.New("write it as FORMAT=FILE, such as junit=kdoctor.xml")
	}
	format, err := oneOf(render.Formats...)(name)
	if err != nil {
		return nil, err
	}
	return append(f.files, reportFile{format, path}), checkDestination(path)
}

// reportsOf gives the files of a command's --report, if it has that flag.
func reportsOf(flags *pflag.FlagSet) []reportFile {
	if flag := flags.Lookup("report"); flag != nil {
		if files, ok := flag.Value.(*value[[]reportFile]); ok {
			return *files.target
		}
	}
	return nil
}

func parseDestination(path string) (string, error) { return path, checkDestination(path) }

// checkDestination finds a mistyped folder before the window has been waited out.
func checkDestination(path string) error {
	if path == "-" {
		return errors.New("name a file; -o picks what goes to standard output")
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%q is a folder", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %q", filepath.Dir(path))
	}
	return nil
}

// write sends a report to its files and then to standard output. A reader
// that has seen enough and closed the pipe is no error.
func (f *outputFlags) write(env Environment, result *report.Report) error {
	if err := f.writeFiles(result); err != nil {
		return err
	}
	return f.print(env, result)
}

func (f *outputFlags) writeFiles(result *report.Report) error {
	for _, file := range f.files {
		if err := file.write(result, f.verbose); err != nil {
			return err
		}
	}
	return nil
}

func (f *outputFlags) print(env Environment, result *report.Report) error {
	layout := env.layout(env.Stdout)
	layout.Verbose = f.verbose
	if err := render.Write(env.Stdout, f.format, result, layout); err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return nil
}

// write replaces the file only once the new report is whole.
func (r reportFile) write(result *report.Report, verbose bool) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		writer.CloseWithError(render.Write(writer, r.format, result, render.Options{Verbose: verbose}))
	}()
	if err := wholefile.Write(r.path, reader, 0o644); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.path, err)
	}
	return nil
}
