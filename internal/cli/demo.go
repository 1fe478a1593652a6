package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/conn"
	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/internal/process"
	"github.com/kdoctor/kdoctor/render"
)

// demoWidth is what the scenarios' tables and plot are made for.
const demoWidth = 80

// demo is one run of `kdoctor demo`.
type demo struct {
	env        Environment
	connection connectionFlags
	format     render.Format
	list, hold bool
}

// venue is the cluster that a demo runs on.
type venue struct {
	address, prefix string
	options         []kgo.Opt
	close           func()
}

func newDemoCommand(env Environment) *cobra.Command {
	d := &demo{env: env}
	cmd := &cobra.Command{
		Use:   "demo [SCENARIO]",
		Short: "Stage a fault, diagnose it, fix it and measure the difference",
		Long: `Run a scenario on a cluster inside this process. The default, blocked-poll,
starts a sick group, checks it, rolls out the fix and checks it again.

Only a -b or --cluster typed here, never a variable, runs it on your own cluster.
It then writes to new topics and groups named kdoctor-demo-*, and removes them.

Exit codes: 0 shown, 1 the run did not show its point, 2 could not run.`,
		Example: `  kdoctor demo
  kdoctor demo --list
  kdoctor demo --hold
  kdoctor demo scale-out -b broker:9092 -o json`,
		ValidArgs: scenarioNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := d.run(cmd.Context(), cmd.Flags(), args)
			if errors.Is(err, syscall.EPIPE) {
				return nil // the reader has seen enough
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&d.list, "list", false, "list the scenarios")
	flags.BoolVar(&d.hold, "hold", false, "keep the sick group up, to check or watch it")
	flags.VarP(newValue(&d.format, "FORMAT", string(render.Text), oneOf(render.Text, render.JSON)), "output", "o", "text or json")
	d.connection.register(flags)
	flags.Lookup("bootstrap-server").Usage = "run on the brokers at `HOST:PORT,...`"
	cmd.SetUsageTemplate(strings.Replace(cmd.UsageTemplate(), "LocalFlags.FlagUsages", fmt.Sprint("LocalFlags.FlagUsagesWrapped ", helpWidth), 1))
	complete(cmd, "output", render.Text, render.JSON)
	return cmd
}

func scenarioNames() (names []string) {
	for _, scenario := range process.Scenarios {
		names = append(names, scenario.Name)
	}
	return names
}

func (d *demo) run(ctx context.Context, flags *pflag.FlagSet, args []string) error {
	if err := settleFlags(flags, d.env); err != nil {
		return err
	}
	scenario, err := d.pick(args)
	if err != nil {
		return err
	}
	if d.list {
		return d.printScenarios()
	}
	allowGrace(ctx, cleanUpGrace)
	venue, err := d.openVenue(ctx, flags)
	if err != nil {
		return err
	}
	defer venue.close()
	stage, err := process.Open(ctx, venue.prefix, venue.options...)
	if err != nil {
		return err
	}

	var result *process.Result
	if d.hold {
		err = process.Hold(stage, d.audience(), venue.address, func(held process.Held) error { return printAsJSON(d, held) })
	} else {
		result, err = scenario.Play(stage, d.audience())
	}
	if left := stage.Close(); left != nil {
		if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
			printError(d.env, left) // these two otherwise end without a word
		}
		return errors.Join(err, left)
	}
	if err != nil || d.hold {
		return err
	}
	if err := printAsJSON(d, result); err != nil {
		return err
	}
	return exitWith(result.Verdict)
}

func (d *demo) pick(args []string) (process.Scenario, error) {
	names, i := scenarioNames(), 0
	if len(args) > 0 {
		i = slices.Index(names, strings.ToLower(args[0]))
	}
	switch {
	case len(args) > 1:
		return process.Scenario{}, errors.New("demo runs one scenario at a time")
	case i < 0:
		return process.Scenario{}, fmt.Errorf("there is no scenario %q; use one of %s", args[0], strings.Join(names, ", "))
	case d.hold && i > 0:
		return process.Scenario{}, fmt.Errorf("--hold keeps the sick group of %s up; %s has none", names[0], names[i])
	}
	return process.Scenarios[i], nil
}

// openVenue reaches the user's cluster only for a -b on the command line. A
// variable or a file that is set up for check must not start writes there.
func (d *demo) openVenue(ctx context.Context, flags *pflag.FlagSet) (venue, error) {
	switch typed := flags.Changed("bootstrap-server") || flags.Changed("cluster"); {
	case !typed && (flags.Changed("command-config") || flags.Changed("property")):
		return venue{}, errors.New("the demo runs on your cluster only if you name it with -b or --cluster; --command-config and -X are not enough")
	case typed && d.connection.Bootstrap == "":
		return venue{}, errors.New("the demo writes, so it runs only on a cluster whose entry has a bootstrap_server")
	case !typed:
		cluster, err := embedded.Start()
		if err != nil {
			return venue{}, err
		}
		return venue{address: cluster.Address(), options: []kgo.Opt{cluster.Seeds()}, close: cluster.Close}, nil
	}
	target, err := conn.Resolve(d.connection.Settings)
	if err != nil {
		return venue{}, err
	}
	client, err := target.Connect(ctx)
	if err != nil {
		return venue{}, err
	}
	client.Close()
	v := venue{address: d.connection.Bootstrap, prefix: process.UniquePrefix(), options: target.Options(), close: func() {}}
	fmt.Fprintln(d.env.Stderr, render.Safe("Writing to new topics and groups named "+v.prefix+"*"))
	return v, nil
}

func (d *demo) layout() render.Options {
	layout := d.env.layout(d.env.Stdout)
	if layout.Width == 0 || layout.Width > demoWidth {
		layout.Width = demoWidth
	}
	return layout
}

// audience shows progress in place on a terminal, and elsewhere a line a step.
func (d *demo) audience() process.Audience {
	line, last := newProgressLine(d.env), ""
	audience := process.Audience{Story: d.env.Stdout, Style: d.layout(), Progress: func(step, figures string) {
		switch {
		case step == "":
			line.erase()
		case line.layout.Width > 0:
			line.draw(step + "… " + figures)
		case step != last:
			fmt.Fprintln(d.env.Stderr, render.Safe(step+"…"))
		}
		last = step
	}}
	if d.format == render.JSON {
		audience.Story = io.Discard
	}
	return audience
}

func (d *demo) printScenarios() error {
	if d.format == render.JSON {
		return printAsJSON(d, process.Scenarios)
	}
	table := render.Table{Columns: []render.Column{{Title: "SCENARIO"}, {Title: "TAKES", Right: true}, {Title: "SHOWS", Wrap: true}}}
	for _, s := range process.Scenarios {
		table.Add(render.Bold(s.Name), render.Plain(fmt.Sprint(s.Seconds, "s")), render.Plain(s.Summary))
	}
	out := render.NewPrinter(d.env.Stdout, d.layout())
	out.Table(table)
	return out.Flush()
}

// printAsJSON does nothing for text, which the audience has had already.
func printAsJSON[T any](d *demo, value T) error {
	if d.format != render.JSON {
		return nil
	}
	return render.JSONLine(d.env.Stdout, value)
}
