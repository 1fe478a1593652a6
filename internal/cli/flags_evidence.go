package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/snapshot"
)

// evidenceFlags are those of every command that reads one snapshot, from a cluster
// or a file, and reports on it. Such a command calls register, and then in each run:
//
//	settle        in place of settleFlags
//	replay        if from is set, and otherwise cluster.open
//	hide          before it judges or saves
//	keepMapping   before it writes anything else
//	withNames     on the error that it returns
type evidenceFlags struct {
	cluster clusterFlags
	from    string
	redaction
}

func (f *evidenceFlags) register(cmd *cobra.Command) {
	f.cluster.register(cmd)
	cmd.Flags().StringVar(&f.from, "from", "", "read a saved snapshot `FILE`, not a cluster")
	section(cmd, "Files")
	f.redaction.register(cmd)
}

func (f *evidenceFlags) settle(flags *pflag.FlagSet, env Environment) error {
	if err := settleFlags(flags, env); err != nil {
		return err
	}
	for _, live := range []string{"window", "skip-source", "sample-keys", "count-unread"} {
		if f.from != "" && flags.Changed(live) {
			return fmt.Errorf("--%s cannot change a snapshot that is already taken; leave it or --from out", live)
		}
	}
	return f.redaction.settle(flags)
}

// replay gives the selected groups of the saved snapshot, with the given evidence.
func (f *evidenceFlags) replay(given checks.Given) (*snapshot.Snapshot, error) {
	snap, err := collect.Load(f.from)
	if err != nil {
		return nil, err
	}
	if f.names != nil {
		// Aliases then do not depend on the selection, and an error can list the groups.
		f.names.Learn(given.AddTo(snap))
	}
	selection := f.cluster.collect.Selection
	selection.Groups = given.Named
	picked := len(selection.Groups) > 0 || f.cluster.searches()
	if picked || len(selection.Exclude) > 0 {
		selection.All = selection.All || !picked
		if err := selection.Narrow(snap); err != nil {
			return nil, fmt.Errorf("%s: %w", f.from, err)
		}
		snap.Named = slices.DeleteFunc(snap.Named, func(name string) bool { return snap.Group(name) == nil })
		snap.Consumers = slices.DeleteFunc(snap.Consumers, func(config snapshot.ConsumerConfig) bool { return snap.Group(config.Group) == nil })
	}
	return given.AddTo(snap), nil
}

// oneGroup suits the flags to a command that is about a single group.
func (f *evidenceFlags) oneGroup(cmd *cobra.Command) {
	cmd.Flags().Lookup("group").Usage = "the group, by `NAME`"
	for _, search := range []string{"group-regex", "topic", "all", "exclude"} {
		cmd.Flags().Lookup(search).Hidden = true
	}
}

// checkOneGroup refuses a selection of several groups, or of none where only a cluster could name it.
func (f *evidenceFlags) checkOneGroup(fromFiles bool) error {
	if named := len(f.cluster.collect.Groups); f.cluster.searches() || named > 1 || (named == 0 && f.from == "" && !fromFiles) {
		return errors.New("name one group with --group")
	}
	return nil
}

// gather gives the snapshot of a run: the saved one, or the one that examine takes of the cluster.
func (f *evidenceFlags) gather(ctx context.Context, env Environment, options checks.Options,
	examine func(*collect.Collector, checks.Options) (*snapshot.Snapshot, error),
) (*snapshot.Snapshot, error) {
	if f.from != "" {
		return f.replay(options.Given)
	}
	collector, done, err := f.cluster.open(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	progress := newProgressLine(env)
	defer progress.erase()
	options.Progress = f.quiet(progress.show)
	snap, err := examine(collector, options)
	if err != nil && f.names != nil {
		f.names.Learn(options.Given.AddTo(collector.Snapshot())) // the error may mention them
	}
	return snap, err
}

// keep writes the mapping, and the snapshot if a file is named for it.
func (f *evidenceFlags) keep(snap *snapshot.Snapshot, path string) error {
	if err := f.keepMapping(); err != nil || path == "" {
		return err
	}
	return collect.Save(path, snap)
}

// clusterName is what a report calls the cluster, or empty.
func (f *evidenceFlags) clusterName() string {
	if f.names != nil {
		return f.names.Cluster(f.cluster.connection.cluster)
	}
	return f.cluster.connection.cluster
}
