package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/rules/remedies"
	"github.com/kdoctor/kdoctor/words"
)

// catalogue is the rules in the order of a reference.
func catalogue(list []*rules.Rule) []*rules.Rule {
	slices.SortFunc(list, func(a, b *rules.Rule) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(list)
}

// ruleCompletions are the rule ids with the descriptions that shells show.
func ruleCompletions() []string {
	var completions []string
	for _, rule := range catalogue(rules.All()) {
		completions = append(completions, cobra.CompletionWithDesc(rule.ID, rule.Title))
	}
	return completions
}

func newRulesCommand(env Environment) *cobra.Command {
	var format string
	formats := []string{"text", "json", "markdown"}
	cmd := &cobra.Command{
		Use:               "rules",
		Short:             "List the rules",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("rules takes no arguments; did you mean kdoctor explain %s?", args[0])
			}
			all := catalogue(rules.All())
			switch format {
			case "json":
				return listRulesAsJSON(env.Stdout, all)
			case "markdown":
				return writeReference(env.Stdout, all)
			}
			return listRules(render.NewPrinter(env.Stdout, env.layout(env.Stdout)), all)
		},
	}
	cmd.Flags().VarP(newValue(&format, "FORMAT", "text", oneOf(formats...)), "output", "o", strings.Join(formats, ", "))
	complete(cmd, "output", formats...)
	return cmd
}

func listRules(p *render.Printer, all []*rules.Rule) error {
	table := render.Table{Columns: []render.Column{{Title: "RULE"}, {Title: "AT WORST"}, {Title: "FIRES WHEN", Wrap: true}}}
	for _, rule := range all {
		table.Add(render.Bold(rule.ID), render.BySeverity(rule.Worst, rule.Worst.String()), render.Plain(rule.Title))
	}
	p.Table(table)
	p.Blank()
	p.Line(render.Faint("kdoctor explain RULE says why it matters and how to fix it."))
	return p.Flush()
}

func listRulesAsJSON(w io.Writer, all []*rules.Rule) error {
	type entry struct {
		Rule      string         `json:"rule"`
		Title     string         `json:"title"`
		Severity  string         `json:"severity"`
		Worst     string         `json:"worst"`
		Sources   []rules.Source `json:"sources"`
		Why       string         `json:"why"`
		Fix       string         `json:"fix"`
		Detection string         `json:"detection,omitempty"`
	}
	entries := make([]entry, len(all))
	for i, r := range all {
		entries[i] = entry{r.ID, r.Title, r.Severity, r.Worst.String(), r.Reads, r.Why, r.Cure, r.Detection}
	}
	return render.JSONLine(w, entries)
}

// writeReference writes docs/rules.md.
func writeReference(w io.Writer, all []*rules.Rule) error {
	var page strings.Builder
	prose := strings.NewReplacer("_", `\_`, "*", `\*`, "<", `\<`).Replace
	page.WriteString("# Rules\n\nThis page is the output of `kdoctor rules -o markdown`; `kdoctor explain RULE` prints one entry.\n")
	fmt.Fprintf(&page, "For %s, it prints the lasting fix as code if `--client` is one of %s.\n\n",
		words.List(remedies.Rules()), strings.Join(asStrings(remedies.Stacks()), ", "))
	page.WriteString("| Rule | Fires when | Severity |\n|---|---|---|\n")
	for _, r := range all {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s | %s |\n", r.ID, strings.ReplaceAll(r.ID, "/", ""), prose(r.Title), r.Severity)
	}
	for _, r := range all {
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n%s\n\n**Fix.** %s\n\n", r.ID, prose(r.Title), prose(r.Why), prose(r.Cure))
		if r.Detection != "" {
			fmt.Fprintf(&page, "**Detection.** %s\n\n", prose(r.Detection))
		}
		fmt.Fprintf(&page, "Reads: %s.\n", strings.Join(asStrings(r.Reads), ", "))
	}
	_, err := io.WriteString(w, page.String())
	return err
}
