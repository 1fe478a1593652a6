package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/files/wholefile"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/snapshot/redact"
	"github.com/kdoctor/kdoctor/words"
)

// largestMapping holds the names of a few million members.
const largestMapping = 256 << 20

// redaction is --redact. Its methods change nothing when that is off.
type redaction struct {
	on          bool
	mappingPath string
	// names is nil unless the run is redacted.
	names *redact.Names
}

func (r *redaction) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.on, "redact", false, "give every name an alias, in all that is written")
	cmd.Flags().Var(newValue(&r.mappingPath, "FILE", "", parseDestination), "redact-map", "keep the real names here, and reuse the aliases that it has")
	section(cmd, "Sharing")
}

func (r *redaction) settle(flags *pflag.FlagSet) error {
	if !r.on {
		if flags.Changed("redact-map") {
			return errors.New("--redact-map needs --redact")
		}
		return nil
	}
	r.names = new(redact.Names)
	if r.mappingPath == "" || wholefile.IsStream(r.mappingPath) {
		return nil
	}
	data, err := inputfile.Read(r.mappingPath, largestMapping)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	}
	if err == nil {
		r.names, err = redact.ParseMapping([]byte(inputfile.Decode(data)))
	}
	if err != nil {
		return fmt.Errorf("cannot use %s as the mapping: %w", r.mappingPath, err)
	}
	return nil
}

// hide gives the snapshot and the options from which every output is to be made.
// Original is the report on the snapshot as it is, if the options have a baseline.
func (r *redaction) hide(snap *snapshot.Snapshot, options checks.Options, original *report.Report) (*snapshot.Snapshot, checks.Options) {
	if r.names == nil {
		return snap, options
	}
	snap = r.names.Snapshot(snap)
	return snap, options.Redacted(r.names, original)
}

// rejudge gives the redacted snapshot and its report. Should a rule read something
// in a name that its alias lacks, the verdicts are still those of the real names.
func (r *redaction) rejudge(snap *snapshot.Snapshot, options checks.Options, original *report.Report) (*snapshot.Snapshot, *report.Report, error) {
	if r.names == nil {
		return snap, original, nil
	}
	snap, options = r.hide(snap, options, original)
	result, err := checks.Judge(snap, options)
	if err != nil {
		return nil, nil, err
	}
	r.keepVerdicts(result, original)
	return snap, result, nil
}

func (r *redaction) keepVerdicts(redacted, original *report.Report) {
	// Consumers that share a group have an entry each, in the same order in both reports.
	verdicts := map[string][]report.Verdict{}
	for _, g := range original.Groups {
		alias := r.names.Group(groupName(g))
		verdicts[alias] = append(verdicts[alias], g.Verdict)
	}
	for i := range redacted.Groups {
		g := &redacted.Groups[i]
		if left := verdicts[groupName(*g)]; len(left) > 0 {
			if verdicts[groupName(*g)] = left[1:]; g.Verdict != left[0] {
				g.Verdict = left[0]
				g.Notes = append(g.Notes, "The verdict is that under the real names. The findings under the aliases differ, so check without --redact.")
			}
		}
	}
	redacted.Verdict = original.Verdict
}

func groupName(g report.Group) string {
	if g.Name == nil {
		return ""
	}
	return *g.Name
}

// quiet keeps the names of groups out of the progress line: they have no aliases yet.
func (r *redaction) quiet(show func(checks.Progress)) func(checks.Progress) {
	return func(progress checks.Progress) {
		if r.names != nil {
			progress.SoFar = nil
		}
		if n := len(progress.Groups); r.names != nil && n > 0 {
			progress.Groups = []string{"a group"}
			if n > 1 {
				progress.Rules = []string{words.Count(n, "group")}
			}
		}
		show(progress)
	}
}

func (r *redaction) keepMapping() error {
	if r.names == nil || r.mappingPath == "" {
		return nil
	}
	data, err := r.names.Mapping()
	if err == nil {
		err = wholefile.Write(r.mappingPath, bytes.NewReader(data), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", r.mappingPath, err)
	}
	return nil
}

// A namedError carries the names that a run had learnt when it failed.
type namedError struct {
	error
	names *redact.Names
}

func (e namedError) Unwrap() error { return e.error }

func (r *redaction) withNames(err error) error {
	if err == nil || r.names == nil {
		return err
	}
	return namedError{err, r.names}
}

// redactFailure hides the names in the error of a run that was to be redacted.
func redactFailure(flags *pflag.FlagSet, uses fileUses, failure error) error {
	if valueOf(flags, "redact") != "true" {
		return failure
	}
	names := new(redact.Names)
	if named, ok := errors.AsType[namedError](failure); ok {
		names = named.names
	}
	for _, use := range slices.Concat(uses.inputs, uses.outputs) {
		// An error of the system may name a folder on the way, or a temporary file in it.
		for path := use.path; path != filepath.Dir(path); path = filepath.Dir(path) {
			names.Hide(path)
		}
	}
	for _, flag := range []string{"group", "topic", "group-regex", "profile", "cluster"} {
		names.Hide(valuesOf(flags, flag)...)
	}
	for broker := range strings.SplitSeq(valueOf(flags, "bootstrap-server"), ",") {
		host, _, _ := strings.Cut(strings.TrimSpace(broker), ":")
		names.Hide(host)
	}
	names.Hide(flags.Args()[min(1, flags.NArg()):]...)
	if hidden := names.Text(failure.Error()); hidden != failure.Error() {
		return errors.New(hidden + " (without --redact, this error has the real names)")
	}
	return failure
}
