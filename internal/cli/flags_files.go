package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/collect/clientconf"
	"github.com/kdoctor/kdoctor/collect/logs"
	"github.com/kdoctor/kdoctor/collect/pods"
	"github.com/kdoctor/kdoctor/collect/threads"
	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// fileFlags name the evidence that is in files.
type fileFlags struct {
	configs, profiles, logs, threads []string
	pods                             string
}

func (f *fileFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.configs, "consumer-config", nil, "a consumer's config `FILE`, or - for standard input; may repeat, later over earlier")
	flags.StringSliceVar(&f.profiles, "profile", nil, "a Spring or Quarkus profile `NAME`; may repeat")
	flags.StringArrayVar(&f.logs, "log", nil, "a consumer's or coordinator's log `FILE`, or - for standard input; may repeat")
	flags.StringArrayVar(&f.threads, "threads", nil, "a consumer's thread dump `FILE` (JVM, Go or py-spy), or - for standard input; may repeat")
	f.registerPods(cmd)
}

func (f *fileFlags) registerPods(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.pods, "pods", "", "name members by their pods, from a `FILE` of kubectl get pods -o json, or - for standard input")
}

// given reports whether there is something to judge without a cluster. Pods only name a cluster's members.
func (f *fileFlags) given() bool { return len(f.configs)+len(f.logs)+len(f.threads) > 0 }

// stdinClash refuses two flags that both read standard input.
func (f *fileFlags) stdinClash() error {
	var readers []string
	for flag, paths := range map[string][]string{"--consumer-config": f.configs, "--log": f.logs, "--pods": {f.pods}, "--threads": f.threads} {
		if slices.Contains(paths, inputfile.Stdin) {
			readers = append(readers, flag)
		}
	}
	if slices.Sort(readers); len(readers) > 1 {
		return fmt.Errorf("only one of %s can read standard input", words.List(readers))
	}
	return nil
}

// read loads the files, and works out which groups the run is about.
func (f *fileFlags) read(ctx context.Context, env Environment, cluster *clusterFlags) (checks.Given, error) {
	given := checks.Given{Named: slices.Clone(cluster.collect.Groups)}
	if len(f.configs) == 0 && len(f.profiles) > 0 {
		return given, errors.New("--profile needs --consumer-config")
	}
	if err := f.stdinClash(); err != nil {
		return given, err
	}
	if len(f.configs) > 0 {
		stdin := env.Stdin
		if slices.Contains(f.configs, "-") {
			stdin = inputfile.Interruptible(ctx, stdin)
		}
		consumers, err := clientconf.Read(f.configs, stdin, f.profiles)
		if err != nil {
			return given, err
		}
		if given.Consumers, err = pickConsumers(consumers, given.Named); err != nil {
			return given, err
		}
		given.Named = groupsOf(given.Consumers)
	}
	slices.Sort(given.Named)
	given.Named = slices.Compact(given.Named)
	var err error
	if given.Pods, err = f.readPods(ctx, env); err != nil {
		return given, err
	}
	if given.Dumps, err = threads.Read(ctx, f.threads, env.Stdin); err != nil {
		return given, err
	}
	given.Log, err = logs.Read(ctx, f.logs, env.Stdin, wanted(cluster.collect.Selection, given.Named))
	return given, err
}

// readPods gives nil without --pods.
func (f *fileFlags) readPods(ctx context.Context, env Environment) (file *pods.File, err error) {
	if f.pods != "" {
		file, err = pods.Read(ctx, f.pods, env.Stdin)
	}
	return file, err
}

// wanted says which groups of a log the run can be about.
func wanted(selection collect.Selection, named []string) func(group string) bool {
	everything := selection.All || len(selection.Topics) > 0 || (selection.Pattern == nil && len(named) == 0)
	return func(group string) bool {
		return everything || slices.Contains(named, group) || (selection.Pattern != nil && selection.Pattern.MatchString(group))
	}
}

// pickConsumers keeps the consumers of the named groups. The files' only
// consumer without a group is taken to be the one group that they lack.
func pickConsumers(consumers []snapshot.ConsumerConfig, groups []string) ([]snapshot.ConsumerConfig, error) {
	if len(groups) == 0 {
		return consumers, nil
	}
	var picked, unnamed []snapshot.ConsumerConfig
	for _, consumer := range consumers {
		if consumer.Group == "" {
			unnamed = append(unnamed, consumer)
		} else if slices.Contains(groups, consumer.Group) {
			picked = append(picked, consumer)
		}
	}
	for _, group := range groups {
		switch {
		case slices.Contains(groupsOf(picked), group):
		case len(unnamed) == 1:
			unnamed[0].Group = group
			picked, unnamed = append(picked, unnamed[0]), nil
		case len(unnamed) > 1:
			return nil, fmt.Errorf("the given files have %d consumers without a group, and any could be %q; give the files of just one", len(unnamed), group)
		case len(groupsOf(consumers)) == 0:
			return nil, fmt.Errorf("the given files have one consumer, which cannot also be %q", group)
		default:
			return nil, fmt.Errorf("the given files have no consumer of group %q; they name %s", group, quotedList(groupsOf(consumers)))
		}
	}
	return picked, nil
}

func groupsOf(consumers []snapshot.ConsumerConfig) []string {
	var groups []string
	for _, consumer := range consumers {
		if consumer.Group != "" && !slices.Contains(groups, consumer.Group) {
			groups = append(groups, consumer.Group)
		}
	}
	return groups
}
