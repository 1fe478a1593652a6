package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// defaultWindow is long enough to tell a stall from the slowest of committers without history.
	defaultWindow = 6 * time.Minute
	// defaultHealthyFor covers a dozen commits and a session timeout at Kafka's defaults.
	defaultHealthyFor = time.Minute
	// settlingTime is what a deploy gets on top of --for: Kubernetes' own progress deadline.
	settlingTime = 10 * time.Minute
)

// watchRun is one run of `kdoctor watch`.
type watchRun struct {
	env     Environment
	cluster clusterFlags
	judge   judgeFlags
	files   fileFlags
	// output.format is empty for the live view on a terminal, and JSON elsewhere.
	output  outputFlags
	options watch.Options

	listen, baseline              string
	untilHealthy, pages           bool
	healthyFor, giveUp, failAfter time.Duration
}

func newWatchCommand(env Environment) *cobra.Command {
	w := &watchRun{env: env}
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Keep diagnosing: a live view, events, metrics or a post-deploy gate",
		Long: `Run check's diagnosis again and again. On a terminal this is a live view that
takes keys. Piped, it writes a line of JSON when a finding opens, changes or closes.

With --until-healthy it ends by itself, with check's exit codes: 0 healthy,
1 still failing or falling behind, 2 could not run, 3 not seen to be healthy
for long enough.`,
		Example: `  kdoctor watch -b broker:9092 --group order_group
  kdoctor watch --all --listen 127.0.0.1:9464 --pages >events.jsonl
  kdoctor watch --group order_group --until-healthy --baseline before.json`,
		Args:              groupsAreFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := settleFlags(cmd.Flags(), env); err != nil {
				return err
			}
			return w.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	w.cluster.register(cmd)
	flags.Lookup("history-budget").Usage = "how much history one sample may read"
	flags.Var(newValue(&w.cluster.collect.Retain, "DURATION", "", parsePositiveDuration), "window", "how long samples are kept (default 6m, or a gate's whole wait)")
	w.files.registerPods(cmd)
	section(cmd, "Evidence")

	w.judge.register(cmd)
	flags.StringVar(&w.baseline, "baseline", "", "fail only on what is new or worse than in this JSON `REPORT`")
	flags.BoolVar(&w.cluster.collect.AllowMissing, "allow-new-group", false, "wait for a group that does not exist yet")
	section(cmd, "Verdict")

	flags.Var(newValue(&w.options.Interval, "DURATION", "5s", parsePositiveDuration), "interval", "the pause between samples")
	flags.Var(newValue(&w.options.Hold, "DURATION", "1m", parseDuration), "hold", "how long a finding must be gone to close")
	flags.BoolVar(&w.untilHealthy, "until-healthy", false, "end once every group has been healthy for a time")
	flags.Var(newValue(&w.healthyFor, "DURATION", "", parsePositiveDuration), "for", "that time (default 1m)")
	flags.Var(newValue(&w.giveUp, "DURATION", "", parsePositiveDuration), "give-up-after", "when to stop waiting (default --for plus 10m)")
	flags.Var(newValue(&w.failAfter, "DURATION", "", parsePositiveDuration), "fail-after", "fail as soon as a new critical cause has lasted this long")
	section(cmd, "Watching")

	flags.StringVar(&w.listen, "listen", "", "serve Prometheus metrics on `[HOST:]PORT`; loopback unless a host is named")
	flags.BoolVar(&w.pages, "pages", false, "there, also serve each group's report, which names hosts and clients")
	flags.VarP(newValue(&w.output.format, "text|json", "", oneOf(render.Text, render.JSON)), "output", "o", "write a line for each event, even to a terminal")
	flags.Var(newValue(&w.output.files, "FORMAT=FILE", "", w.output.addFile), "report", "with --until-healthy, write the last report to a file; may repeat")
	section(cmd, "Output")
	complete(cmd, "output", render.Text, render.JSON)
	return cmd
}

func (w *watchRun) run(ctx context.Context) error {
	judging, err := w.judge.resolve()
	if err != nil {
		return err
	}
	window := defaultWindow
	if w.untilHealthy {
		w.options.Gate = &watch.Gate{For: cmp.Or(w.healthyFor, defaultHealthyFor), FailAfter: w.failAfter}
		w.options.Gate.GiveUp = cmp.Or(w.giveUp, w.options.Gate.For+settlingTime)
		// How a release began to fail tells more of the cause than how it ended.
		window = max(window, w.options.Gate.GiveUp)
	}
	w.cluster.collect.Retain = cmp.Or(w.cluster.collect.Retain, window)
	if err := w.validate(judging); err != nil {
		return err
	}
	w.options.Named = slices.Compact(slices.Sorted(slices.Values(w.cluster.collect.Groups)))
	judging.Given.Named, w.cluster.collect.Expected = w.options.Named, judging.Policy.NamedGroups()
	if judging.Given.Pods, err = w.files.readPods(ctx, w.env); err != nil {
		return err
	}
	if w.baseline != "" {
		if judging.Baseline, err = checks.ReadBaseline(w.baseline); err != nil {
			return err
		}
	} else if w.untilHealthy {
		judging.Baseline = checks.EmptyBaseline()
	}

	width, _ := terminalSize(w.env.Stdout)
	live := w.output.format == "" && w.env.takesEscapes(w.env.Stdout)
	if w.output.format == "" && width > 0 {
		w.output.format = render.Text
	}
	outcome, err := w.watch(ctx, judging, live)
	if errors.Is(err, errQuit) {
		return nil
	} else if err != nil {
		return err
	}

	result := *outcome.Report
	result.Cluster = w.cluster.connection.cluster
	if w.output.format == render.Text {
		err = w.output.write(w.env, &result)
	} else {
		err = w.output.writeFiles(&result)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(w.env.Stderr, "kdoctor:", render.Safe(outcome.Reason))
	return exitWith(result.Verdict)
}

func (w *watchRun) validate(judging checks.Options) error {
	switch gate := w.options.Gate; {
	case !w.cluster.selected():
		return errNoSelection
	case w.cluster.collect.Retain < 2*w.options.Interval:
		return fmt.Errorf("--window must hold at least two samples: make it %s or more", words.Duration(2*w.options.Interval))
	case slices.Contains(judging.Require, rules.ConsumerConfig) || slices.Contains(judging.Require, rules.Log):
		return errors.New("watch reads no config or log, so --require could never be met; use kdoctor check for those")
	case w.pages && w.listen == "":
		return errors.New("--pages needs --listen, such as --listen 9464")
	case gate == nil && (w.healthyFor > 0 || w.giveUp > 0 || w.failAfter > 0 || len(w.output.files) > 0):
		return errors.New("--for, --give-up-after, --fail-after and --report need --until-healthy")
	case gate != nil && gate.GiveUp <= gate.For:
		return fmt.Errorf("--give-up-after must be longer than --for (%s), or the gate could never pass", words.Duration(gate.For))
	case gate != nil && judging.FailOn == checks.Never:
		return errors.New("--until-healthy has nothing to wait for with --fail-on never")
	}
	return nil
}

// watch runs until the gate decides. It has given the terminal back when it returns.
func (w *watchRun) watch(ctx context.Context, judging checks.Options, live bool) (watch.Outcome, error) {
	var listener net.Listener
	if w.listen != "" {
		var err error
		if listener, err = watch.Listen(w.listen); err != nil {
			return watch.Outcome{}, err
		}
		defer listener.Close()
	}
	collector, done, err := w.cluster.open(ctx)
	if err != nil {
		return watch.Outcome{}, err
	}
	defer done()

	out, layout := w.env.Stdout, w.env.layout(w.env.Stdout)
	evidence := &watch.Evidence{Sampler: collector, Given: judging.Given}
	w.options.Examine = followingPods(judging.Given.Pods, watch.Examiner(evidence, judging))
	if w.pages {
		w.options.Pages = &watch.Pages{Cluster: w.cluster.connection.cluster, Snapshot: evidence.Of}
	}
	w.options.Tell = func(events []watch.Event) error {
		switch {
		case live:
			return nil // the screen draws them
		case w.output.format == render.Text:
			return watch.WriteText(out, events, layout)
		default:
			return watch.WriteJSON(out, events)
		}
	}
	if gate := w.options.Gate; gate != nil && !live {
		gate.Waiting = func(text string) { fmt.Fprintln(w.env.Stderr, "kdoctor:", render.Safe(text)) }
	}
	watcher := watch.New(w.options)

	metrics := ""
	if listener != nil {
		defer watcher.Serve(listener)()
		metrics = "http://" + listener.Addr().String() + "/metrics"
		fmt.Fprintln(w.env.Stderr, "kdoctor: metrics are at", metrics)
		if w.pages {
			fmt.Fprintf(w.env.Stderr, "kdoctor: pages are at http://%s/\n", listener.Addr())
		}
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if live {
		defer watcher.Show(w.screen(metrics, end))()
	}
	outcome, err := watcher.Run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return outcome, err
}

// errQuit ends a watch whose reader has pressed q.
var errQuit = errors.New("quit")

// screen describes the terminal for the live view, which calls end to stop the watch.
func (w *watchRun) screen(metrics string, end context.CancelCauseFunc) watch.Screen {
	s := watch.Screen{
		Keys: watch.Keyboard(w.env.Stdin), Out: w.env.Stdout, Color: w.env.layout(w.env.Stdout).Color,
		Cluster: w.cluster.connection.cluster, Metrics: metrics,
		Quit: func() { end(errQuit) },
		Fail: func(err error) { end(fmt.Errorf("cannot draw the live view (%w); -o text works without it", err)) },
		Interrupt: func() {
			if err := watch.Interrupt(); err != nil {
				end(fmt.Errorf("interrupted: %w", err))
			}
		},
	}
	s.Width, s.Height = terminalSize(w.env.Stdout)
	if w.options.Gate != nil {
		s.Quit = s.Interrupt // a gate that was left has not passed
	}
	return s
}
