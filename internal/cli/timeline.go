package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// leadIn is the history that is read before a span, to show how the group behaved until then.
const leadIn = 15 * time.Minute

// timeline is one run of `kdoctor timeline`.
type timeline struct {
	env Environment
	evidenceFlags
	judge judgeFlags
	files fileFlags
	span  spanFlags

	offline, verbose bool
	save             string
	format           render.Format
}

func newTimelineCommand(env Environment) *cobra.Command {
	t := &timeline{env: env}
	cmd := &cobra.Command{
		Use:   "timeline",
		Short: "Tell what happened to a group, or to all, after it is over",
		Long: `Tell what happened to a group: when each finding began and ended and on which
member, deploys and evictions, the peak of lag, and how many records were delayed.
For several groups it gives a digest: those that were hurt, worst first, with
cause and duration, and shared causes once. Times are in the local zone, which
TZ sets.

Exit codes: 0 told, 2 could not run, 3 the evidence covers less than half of the span.`,
		Example: `  kdoctor timeline --group order_group --since 03:25 --until 03:40
  kdoctor timeline --group order_group --since 6h -o html > incident.html
  kdoctor timeline --all --since 12h
  kdoctor timeline --offline --log app.log`,
		Args:              groupsAreFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := t.settle(cmd.Flags(), env); err != nil {
				return err
			}
			return t.withNames(t.run(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	t.register(cmd)
	since := flags.Lookup("since")
	since.Value, since.DefValue = newValue(&t.span.since, "TIME", "", parseMoment), ""
	since.Usage = "the start: 90m ago as 90m, a time as 03:25, or a date (default 1h before the end, or all that files hold)"
	flags.Var(newValue(&t.span.until, "TIME", "", parseMoment), "until", "the end, in the same forms (default now)")
	section(cmd, "Evidence")

	flags.StringArrayVar(&t.files.logs, "log", nil, "a consumer's or coordinator's log `FILE`, or - for standard input; may repeat")
	t.files.registerPods(cmd)
	flags.BoolVar(&t.offline, "offline", false, "read the logs alone")
	flags.Var(newValue(&t.save, "FILE", "", parseDestination), "save", "keep the evidence as a snapshot (.gz to compress)")
	flags.StringVar(&t.judge.policy, "policy", "", "thresholds, in a YAML `FILE`; by default .kdoctor.yaml, if it is there")
	section(cmd, "Files")

	registerFormat(cmd, &t.format, render.IncidentFormats)
	flags.BoolVarP(&t.verbose, "verbose", "v", false, "list every entry of a long series, and every group of a digest")
	section(cmd, "Output")
	return cmd
}

func registerFormat(cmd *cobra.Command, format *render.Format, formats []render.Format) {
	cmd.Flags().VarP(newValue(format, "FORMAT", string(formats[0]), oneOf(formats...)), "output", "o", strings.Join(asStrings(formats), ", "))
	complete(cmd, "output", formats...)
}

func (t *timeline) run(ctx context.Context) error {
	options, err := t.judge.resolve()
	switch {
	case err != nil:
		return err
	case t.offline && (t.from != "" || !t.files.given()):
		return errors.New("--offline needs --log, and no --from")
	case t.offline && (t.cluster.collect.Pattern != nil || len(t.cluster.collect.Topics) > 0):
		return errors.New("--offline cannot search for groups; name them with --group")
	case !t.offline && t.from == "" && !t.cluster.selected():
		return errNoSelection
	}
	if options.Given, err = t.files.read(ctx, t.env, &t.cluster); err != nil {
		return err
	}
	snap, err := t.snapshot(ctx, options)
	if err != nil {
		return err
	}
	snap, options = t.hide(snap, options, nil)
	write, conclusive, err := t.tell(snap, options)
	if err != nil {
		return err
	}
	if err := t.keep(snap, t.save); err != nil {
		return err
	}
	layout := t.env.layout(t.env.Stdout)
	layout.Verbose = t.verbose
	return told(write(layout), conclusive)
}

// tell works out one group's timeline, or a digest. A search gives a digest however few groups it finds, so that a script gets one form.
func (t *timeline) tell(snap *snapshot.Snapshot, options checks.Options) (write func(render.Options) error, conclusive bool, err error) {
	if groups, _ := checks.Groups(snap); len(groups) > 1 || t.cluster.searches() {
		digest, err := incident.Digest(snap, options, t.asked)
		if err != nil {
			return nil, false, err
		}
		digest.Cluster = t.clusterName()
		return func(o render.Options) error { return render.WriteDigest(t.env.Stdout, t.format, digest, time.Local, o) }, digest.Conclusive, nil
	}
	past, err := incident.Timeline(snap, options, t.asked)
	if err != nil {
		return nil, false, err
	}
	past.Cluster = t.clusterName()
	return func(o render.Options) error { return render.WriteIncident(t.env.Stdout, t.format, past, time.Local, o) }, past.Conclusive, nil
}

// asked is the span of the flags. A cluster is not asked for all the history that it has.
func (t *timeline) asked(now time.Time) (report.Span, error) {
	span, err := t.span.resolve(now)
	if span.From.IsZero() && t.from == "" && !t.offline {
		span.From = span.Until.Add(-collect.DefaultSince)
	}
	return span, err
}

func (t *timeline) snapshot(ctx context.Context, options checks.Options) (*snapshot.Snapshot, error) {
	if t.offline {
		return options.Given.AddTo(&snapshot.Snapshot{Version: snapshot.Version}), nil
	}
	if t.from == "" {
		// Only the broker's clock, which may be ahead of this one, can show that the span starts too late.
		span, _ := t.asked(time.Now())
		t.cluster.collect.Since = min(max(0, time.Since(span.From))+leadIn, longestSpan)
	}
	return t.gather(ctx, t.env, options, func(collector *collect.Collector, options checks.Options) (*snapshot.Snapshot, error) {
		options.Progress = nil // what the group is like now is not the question
		return incident.ExaminePast(ctx, collector, options, t.asked)
	})
}

// told ends a command that gives no verdict, once it has written its output. Answered says that the evidence sufficed.
func told(writing error, answered bool) error {
	if writing != nil && !errors.Is(writing, syscall.EPIPE) {
		return fmt.Errorf("cannot write the output: %w", writing)
	}
	if !answered {
		return exitWith(report.Inconclusive)
	}
	return nil
}
