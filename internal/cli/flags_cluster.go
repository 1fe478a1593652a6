package cli

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/internal/conn"
	"github.com/kdoctor/kdoctor/rules"
)

// clusterFlags say which cluster to read, which of its groups, and how much.
// check and watch share them.
type clusterFlags struct {
	connection connectionFlags
	collect    collect.Options
	skip       []rules.Source
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.collect
	flags.StringArrayVarP(&o.Groups, "group", "g", nil, "a group, by `NAME`; may repeat")
	flags.Var(newValue(&o.Pattern, "REGEX", "", parsePattern), "group-regex", "the groups whose names contain a match")
	flags.StringArrayVar(&o.Topics, "topic", nil, "the groups that read topic `NAME`; may repeat")
	flags.BoolVar(&o.All, "all", false, "every group")
	flags.Var(newValue(&o.Exclude, "GLOB", "", appending(&o.Exclude, parseGlob)), "exclude", "leave out the groups that match, unless --group names them; may repeat")
	section(cmd, "Groups")

	f.connection.register(flags)
	section(cmd, "Connection")

	optional := []rules.Source{rules.History, rules.BrokerConfig}
	flags.Var(newValue(&o.Since, "DURATION", "1h", parsePositiveDuration), "since", "how far back history is read")
	flags.Var(newValue(&o.HistoryBudget, "SIZE", "256MiB", parseSize), "history-budget", "how much history one run may read")
	flags.Var(newValue(&f.skip, "SOURCE", "", appending(&f.skip, oneOf(optional...))), "skip-source", "leave history or broker-config unread")
	complete(cmd, "skip-source", optional...)
	section(cmd, "Evidence")
}

// connectionFlags say where to connect, and how. Every command that connects has them.
type connectionFlags struct {
	conn.Settings
	// cluster is a name from clusters.yaml, whose entry settleFlags has put into Settings.
	cluster string
}

func (f *connectionFlags) register(flags *pflag.FlagSet) {
	settings := &f.Settings
	flags.StringVar(&f.cluster, "cluster", "", "a cluster, by its `NAME` in clusters.yaml")
	flags.StringVarP(&settings.Bootstrap, "bootstrap-server", "b", "", "brokers, as `HOST:PORT,...` (default localhost:9092)")
	flags.StringVar(&settings.File, "command-config", "", "client properties `FILE`, as Kafka's own tools take it")
	flags.StringArrayVarP(&settings.Overrides, "property", "X", nil, "a client property, as `KEY=VALUE`; may repeat")
	flags.Var(newValue(&settings.Timeout, "DURATION", "10s", parsePositiveDuration), "timeout", "how long a silent cluster is tried")
}

// connectionOf gives the settings, but for the timeout, to code that has only a command's flags.
func connectionOf(flags *pflag.FlagSet) conn.Settings {
	return conn.Settings{Bootstrap: valueOf(flags, "bootstrap-server"), File: valueOf(flags, "command-config"), Overrides: valuesOf(flags, "property")}
}

func parseGlob(text string) (*regexp.Regexp, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, errors.New(`give a name, or a glob such as "console-*"`)
	}
	return checks.Glob(strings.ToValidUTF8(text, "?")), nil
}

// selected reports whether any flag picks groups.
func (f *clusterFlags) selected() bool { return len(f.collect.Groups) > 0 || f.searches() }

// searches reports whether groups are picked by something other than their names.
func (f *clusterFlags) searches() bool {
	return f.collect.All || f.collect.Pattern != nil || len(f.collect.Topics) > 0
}

var errNoSelection = errors.New("say which groups: --group NAME, --group-regex, --topic or --all")

// open connects and returns a collector that has not sampled yet. The caller calls done.
func (f *clusterFlags) open(ctx context.Context) (collector *collect.Collector, done func(), err error) {
	allowGrace(ctx, clusterGrace)
	target, err := conn.Resolve(f.connection.Settings)
	if err != nil {
		return nil, nil, err
	}
	client, err := target.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	options := f.collect
	options.Timeout, options.Explain, options.Connection = f.connection.Timeout, target.Explain, target.ForTools()
	options.SkipHistory, options.SkipBrokerConfig = slices.Contains(f.skip, rules.History), slices.Contains(f.skip, rules.BrokerConfig)
	collector = collect.New(client, options)
	return collector, func() {
		collector.Close()
		client.Close()
	}, nil
}
