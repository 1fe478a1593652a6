package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/rules/remedies"
)

func newExplainCommand(env Environment) *cobra.Command {
	var stack remedies.Stack
	cmd := &cobra.Command{
		Use:               "explain RULE...",
		Short:             "Say why a rule matters and how to fix what it finds",
		Example:           "  kdoctor explain poll/stalled --client spring\n  kdoctor explain 'timeout/*'",
		ValidArgsFunction: cobra.FixedCompletions(ruleCompletions(), cobra.ShellCompDirectiveNoFileComp),
	}
	client := newValue(&stack, "NAME", "", remedies.ParseStack)
	cmd.Flags().Var(client, "client", "print the lasting fix as code for "+strings.Join(asStrings(remedies.Stacks()), ", "))
	complete(cmd, "client", remedies.Stacks()...)
	cmd.RunE = func(_ *cobra.Command, patterns []string) error {
		if len(patterns) == 0 {
			return errors.New("say which rule, as in kdoctor explain poll/stalled; kdoctor rules lists them")
		}
		matched, err := checks.MatchRules(patterns)
		if err != nil {
			return err
		}
		p := render.NewPrinter(env.Stdout, env.layout(env.Stdout))
		var printed []remedies.File
		for _, rule := range catalogue(matched) {
			explain(p, rule)
			switch remedy, ok := remedies.For(rule.ID, stack); {
			case !ok:
				offerRemedies(p, rule, client.text)
				if rule.Detection != "" {
					p.Hang(render.Faint("  Detection "), render.Plain(rule.Detection))
				}
			case slices.Equal(remedy.Files, printed):
				p.Hang(codeLabel(), "The same as above.")
			default:
				printRemedy(p, stack, remedy)
				printed = remedy.Files
			}
			p.Blank()
		}
		return p.Flush()
	}
	return cmd
}

func explain(p *render.Printer, rule *rules.Rule) {
	p.Hang(render.Bold(rule.ID)+"  ", render.Plain(rule.Title))
	p.Blank()
	p.Hang(render.Faint("  Severity  "), render.BySeverity(rule.Worst, rule.Severity))
	p.Hang(render.Faint("  Reads     "), render.Plain(strings.Join(asStrings(rule.Reads), ", ")))
	p.Hang(render.Faint("  Why       "), render.Plain(rule.Why))
	p.Hang(render.Accent("  Fix       "), render.Plain(rule.Cure))
}

func codeLabel() render.Styled { return render.Accent("  Code      ") }

// printLines prints paragraphs in one column, with a label beside the first.
func printLines(p *render.Printer, label render.Styled, lines []string) {
	for _, line := range lines {
		p.Hang(label, render.Plain(line))
		label = render.Styled("").Pad(label.Width())
	}
}

// offerRemedies lists the commands that print a rule's code. The client is the
// one that was asked for in vain, if any.
func offerRemedies(p *render.Printer, rule *rules.Rule, client string) {
	lines := remedies.Commands(rule.ID, clients.Client{})
	switch {
	case client == "":
	case lines == nil:
		lines = []string{"There is none for this rule."}
	default:
		lines = slices.Insert(lines, 0, "There is none for "+client+". These show the design in other clients:")
	}
	printLines(p, codeLabel(), lines)
}

// printRemedy prints each file unindented and unwrapped, so that it can be copied.
func printRemedy(p *render.Printer, stack remedies.Stack, remedy remedies.Remedy) {
	p.Hang(codeLabel(), render.Plain("For "+stack.Title()+". "+remedy.Does))
	printLines(p, render.Faint("  Mind      "), remedy.Mind)
	for _, file := range remedy.Files {
		p.Blank()
		p.Line(render.Accent("──── " + file.Name + " ────"))
		for line := range strings.Lines(file.Text) {
			// The text is kdoctor's own, and Plain would spell out its tabs.
			p.Line(render.Styled(strings.TrimSuffix(line, "\n")))
		}
	}
}
