package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/rules"
)

func newExplainCommand(env Environment) *cobra.Command {
	return &cobra.Command{
		Use:               "explain RULE...",
		Short:             "Say why a rule matters and how to fix what it finds",
		Example:           "  kdoctor explain poll/stalled\n  kdoctor explain 'timeout/*'",
		ValidArgsFunction: cobra.FixedCompletions(ruleCompletions(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(_ *cobra.Command, patterns []string) error {
			if len(patterns) == 0 {
				return errors.New("say which rule, as in kdoctor explain poll/stalled; kdoctor rules lists them")
			}
			matched, err := checks.MatchRules(patterns)
			if err != nil {
				return err
			}
			p := render.NewPrinter(env.Stdout, env.layout(env.Stdout))
			for i, rule := range catalogue(matched) {
				if i > 0 {
					p.Blank()
				}
				explain(p, rule)
			}
			return p.Flush()
		},
	}
}

func explain(p *render.Printer, rule *rules.Rule) {
	p.Hang(render.Bold(rule.ID)+"  ", render.Plain(rule.Title))
	p.Blank()
	p.Hang(render.Faint("  Severity  "), render.BySeverity(rule.Worst, rule.Severity))
	p.Hang(render.Faint("  Reads     "), render.Plain(strings.Join(asStrings(rule.Reads), ", ")))
	p.Hang(render.Faint("  Why       "), render.Plain(rule.Why))
	p.Hang(render.Accent("  Fix       "), render.Plain(rule.Cure))
}
