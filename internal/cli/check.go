package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
)

// heapFloor is reserved and never touched, so it takes no memory. It spares a check
// of many groups the collections of a small heap, which were a fifth of its work.
const heapFloor = 48 << 20

// check is one run of `kdoctor check`.
type check struct {
	env Environment
	evidenceFlags
	judge  judgeFlags
	files  fileFlags
	output outputFlags

	offline  bool
	save     string
	gate     string
	baseline string
}

func newCheckCommand(env Environment) *cobra.Command {
	c := &check{env: env}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Diagnose consumer groups, or a config that is about to ship",
		Long: `Diagnose consumer groups: name the cause, the member at fault and a safe fix.
With --consumer-config, also judge a config against the group as it runs now.

Exit codes: 0 pass, 1 fail, 2 could not run, 3 inconclusive.`,
		Example: `  kdoctor check -b broker:9092 --group order_group
  kdoctor check --all -o json
  kdoctor check --group order_group --pods pods.json --threads dump.txt
  kdoctor check --consumer-config application.yml --gate config
  kdoctor check --offline --consumer-config application.yml --log app.log`,
		Args:              groupsAreFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.settle(cmd.Flags(), env); err != nil {
				return err
			}
			return c.withNames(c.run(cmd.Context(), filesOf(cmd.Flags(), env)))
		},
	}
	flags := cmd.Flags()
	c.register(cmd)
	flags.Var(newValue(&c.judge.options.Window, "auto|DURATION", "auto", parseWindow), "window", "how long to watch: auto ends once every rule has decided, 0 takes one sample")
	flags.BoolVar(&c.cluster.collect.SampleKeys, "sample-keys", false, "read some unread records to find hot keys")
	flags.BoolVar(&c.cluster.collect.ShowKeys, "show-keys", false, "show sampled keys as they are, not hashed")
	flags.BoolVar(&c.cluster.collect.CountRemaining, "count-unread", false, "fetch where a commit stands still, to tell records from aborted ones")
	section(cmd, "Evidence")

	c.files.register(cmd)
	flags.BoolVar(&c.offline, "offline", false, "judge the given files alone")
	flags.Var(newValue(&c.save, "FILE", "", parseDestination), "save", "keep the evidence as a snapshot (.gz to compress)")
	section(cmd, "Files")

	c.judge.register(cmd)
	flags.Var(newValue(&c.gate, "all|config", "all", oneOf("all", "config")), "gate", "config: only findings about the given config decide")
	flags.StringVar(&c.baseline, "baseline", "", "fail only on what is new or worse than in this JSON `REPORT`")
	flags.BoolVar(&c.cluster.collect.AllowMissing, "allow-new-group", false, "judge a group that does not exist yet on its config")
	section(cmd, "Verdict")

	c.output.register(flags)
	section(cmd, "Output")
	complete(cmd, "gate", "all", "config")
	complete(cmd, "output", render.Formats...)
	return cmd
}

func (c *check) run(ctx context.Context, uses fileUses) error {
	options, err := c.judge.resolve()
	if err != nil {
		return err
	}
	if err := c.validate(); err != nil {
		return err
	}
	options.GateConfig = c.gate == "config"
	if c.baseline != "" {
		if options.Baseline, err = checks.ReadBaseline(c.baseline); err != nil {
			return err
		}
	}
	if options.Given, err = c.files.read(ctx, c.env, &c.cluster); err != nil {
		return err
	}
	if err := cmp.Or(uses.clashWithConfigs(options.Given.Consumers), c.validateGate(options)); err != nil {
		return err
	}

	if c.cluster.searches() {
		defer runtime.KeepAlive(make([]byte, heapFloor))
	}
	var snap *snapshot.Snapshot
	var result *report.Report
	if c.offline || c.from != "" {
		snap, result, err = c.judgeFiles(options)
	} else {
		snap, result, err = c.examine(ctx, options)
	}
	if ctx.Err() != nil && result != nil {
		// What is known is printed, but no file takes a provisional report.
		if _, result, err = c.rejudge(snap, options, result); err == nil && c.keepMapping() == nil {
			result.Cluster = c.clusterName()
			_ = c.output.print(c.env, result) // the exit code says that the run was interrupted
		}
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	if options.GateConfig && len(snap.Consumers) == 0 {
		return errGateNeedsConfig
	}
	if snap, result, err = c.rejudge(snap, options, result); err != nil {
		return err
	}
	result.Cluster = c.clusterName()
	if err := c.keepMapping(); err != nil {
		return err
	}
	if c.save != "" {
		if err := collect.Save(c.save, snap); err != nil {
			// The diagnosis is worth having even so.
			if c.output.format == render.Text {
				_ = c.output.print(c.env, result)
			}
			return err
		}
	}
	if err := c.output.write(c.env, result); err != nil {
		return err
	}
	return exitWith(result.Verdict)
}

var errGateNeedsConfig = errors.New("--gate config needs --consumer-config, or nothing could fail it")

func (c *check) validate() error {
	switch {
	case c.gate == "config" && len(c.files.configs) == 0 && c.from == "":
		return errGateNeedsConfig
	case c.offline && c.from != "":
		return errors.New("--offline and --from exclude each other; --from makes no connection either")
	case c.offline && !c.files.given():
		return errors.New("--offline needs something to judge: --consumer-config, --log or --threads")
	case c.from == "" && !c.offline && !c.cluster.selected() && len(c.files.configs) == 0:
		return errNoSelection
	case c.cluster.collect.ShowKeys && !c.cluster.collect.SampleKeys:
		return errors.New("--show-keys needs --sample-keys")
	case c.cluster.collect.AllowMissing && len(c.files.configs) == 0:
		return errors.New("--allow-new-group needs --consumer-config: a group that does not exist has nothing else to judge")
	}
	return nil
}

// validateGate refuses a run in which the given config would be held against nothing.
func (c *check) validateGate(options checks.Options) error {
	readsConfig := func(rule *rules.Rule) bool { return slices.Contains(rule.Reads, rules.ConsumerConfig) }
	switch given := options.Given; {
	case len(given.Consumers) > 0 && len(given.Named) == 0 && !c.offline:
		return fmt.Errorf("%s; say which with --group, or judge them alone with --offline", given.Consumers[0].WhyUnnamed())
	case options.GateConfig && len(options.Rules) > 0 && !slices.ContainsFunc(options.Rules, readsConfig):
		return errors.New("--only and --ignore leave no rule about the config, so nothing could fail --gate config")
	}
	return nil
}

func (c *check) examine(ctx context.Context, options checks.Options) (*snapshot.Snapshot, *report.Report, error) {
	c.cluster.collect.Groups, c.cluster.collect.Expected = options.Given.Named, options.Policy.NamedGroups()
	for _, consumer := range options.Given.Consumers {
		c.cluster.collect.ExtraTopics = append(c.cluster.collect.ExtraTopics, consumer.Topics...)
	}
	collector, done, err := c.cluster.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	progress := newProgressLine(c.env)
	defer progress.erase()
	options.Progress = c.quiet(progress.show)
	snap, result, err := checks.Examine(ctx, collector, options)
	if err != nil && c.names != nil {
		c.names.Learn(options.Given.AddTo(collector.Snapshot())) // the error may mention them
	}
	return snap, result, err
}

// judgeFiles judges a saved snapshot, or the given files alone.
func (c *check) judgeFiles(options checks.Options) (*snapshot.Snapshot, *report.Report, error) {
	snap := options.Given.AddTo(&snapshot.Snapshot{Version: snapshot.Version, Since: c.cluster.collect.Since})
	if c.from != "" {
		var err error
		if snap, err = c.replay(options.Given); err != nil {
			return nil, nil, err
		}
	} else if c.names != nil {
		c.names.Learn(snap) // an error may mention them
	}
	result, err := checks.Judge(snap, options)
	return snap, result, err
}
