package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/snapshot"
)

// plan is one run of `kdoctor plan`.
type plan struct {
	env Environment
	evidenceFlags
	options checks.Options

	target time.Duration
	save   string
	format render.Format
}

func newPlanCommand(env Environment) *cobra.Command {
	p := &plan{env: env}
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show how a group that is behind could catch up, and how soon",
		Long: `Show how long a group takes to catch up: as it is, with more members, with more
partitions, and by handling different keys at once.

Exit codes: 0 planned, 2 could not run, 3 the members' speed could not be measured.`,
		Example: `  kdoctor plan --group order_group
  kdoctor plan --group order_group --catch-up-in 10m -o json`,
		Args:              groupsAreFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := p.settle(cmd.Flags(), env); err != nil {
				return err
			}
			return p.withNames(p.run(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	p.register(cmd)
	p.oneGroup(cmd)
	flags.Var(newValue(&p.options.Window, "auto|DURATION", "auto", parseWindow), "window", "how long to watch: auto ends once every rule has decided")
	flags.BoolVar(&p.cluster.collect.SampleKeys, "sample-keys", false, "read some unread records to find hot keys")
	section(cmd, "Evidence")
	flags.Var(newValue(&p.save, "FILE", "", parseDestination), "save", "keep the evidence as a snapshot (.gz to compress)")
	section(cmd, "Files")
	flags.Var(newValue(&p.target, "DURATION", "30m", parsePositiveDuration), "catch-up-in", "the time to which the options are sized")
	registerFormat(cmd, &p.format, render.PlanFormats)
	section(cmd, "Output")
	return cmd
}

func (p *plan) run(ctx context.Context) error {
	if err := p.checkOneGroup(false); err != nil {
		return err
	}
	p.options.Given.Named = p.cluster.collect.Groups
	snap, err := p.gather(ctx, p.env, p.options, func(collector *collect.Collector, options checks.Options) (*snapshot.Snapshot, error) {
		snap, _, err := checks.Examine(ctx, collector, options)
		return snap, err
	})
	if err != nil {
		return err
	}
	snap, options := p.hide(snap, p.options, nil)
	result, err := incident.Plan(snap, options, p.target)
	if err != nil {
		return err
	}
	result.Cluster = p.clusterName()
	if err := p.keep(snap, p.save); err != nil {
		return err
	}
	return told(render.WritePlan(p.env.Stdout, p.format, result, p.env.layout(p.env.Stdout)), len(result.Options) > 0)
}
