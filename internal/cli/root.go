// Package cli is kdoctor's command line: it parses flags, calls the pipeline
// and maps what comes back to an exit code.
package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/report"
)

// exitInterrupted is what a shell reports for a command that Ctrl-C ended.
const exitInterrupted = 130

// verdictError ends a command that has said all it has to say with the exit
// code of a verdict.
type verdictError report.Verdict

func (v verdictError) Error() string { return string(v) }

// exitWith is what a command returns once it has written its report.
func exitWith(verdict report.Verdict) error {
	if verdict == report.Pass {
		return nil
	}
	return verdictError(verdict)
}

// Run carries out a command line and returns the exit code.
func Run(ctx context.Context, args []string, env Environment) int {
	return untilInterrupted(ctx, func(ctx context.Context) int { return execute(ctx, args, env) })
}

func execute(ctx context.Context, args []string, env Environment) int {
	root := newRootCommand(env)
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && cmd == root {
		// cobra answers --help and --version before it looks at the arguments.
		err = knownCommand(root, root.Flags().Args())
	}
	if verdict, ok := errors.AsType[verdictError](err); ok {
		return report.Verdict(verdict).ExitCode()
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	}
	reportFailure(cmd, args, env, err)
	return report.Error.ExitCode()
}

func newRootCommand(env Environment) *cobra.Command {
	root := &cobra.Command{
		Use:   "kdoctor",
		Short: "Find out why a Kafka consumer group is unwell",
		Long: `kdoctor says why a Kafka consumer group is unwell, which member is at fault,
and what to change. It only reads from your cluster.`,
		Example: `  kdoctor demo
  kdoctor check -b broker:9092 --group order_group
  kdoctor check --group order_group --consumer-config application.yml`,
		DisableFlagsInUseLine: true,
		Version:               version(),
		SilenceErrors:         true,
		SilenceUsage:          true,
	}
	root.SetIn(env.Stdin)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	root.AddCommand(
		newCheckCommand(env),
		newTimelineCommand(env),
		newPlanCommand(env),
		newDemoCommand(env),
		newWatchCommand(env),
		newRulesCommand(env),
		newExplainCommand(env),
		newVersionCommand(env),
	)
	completeNames(root, env)
	explainMistakes(root)
	return root
}
