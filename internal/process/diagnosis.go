package process

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/collect/threads"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// mostAttempts bounds the checks of the sick group. One is nearly always enough. A symptom can
// take one more eviction to show, and on a machine so starved that healthy members miss their
// timeouts too, the fault needs several to stand out.
const mostAttempts = 10

// symptoms are the findings that belong beneath the blocked poll loop.
var symptoms = []string{"rebalance/frequent", "assignor/eager", "lag/growing"}

// diagnose checks the sick group.
func (p *performance) diagnose(orders *Orders, b *BlockedPoll) error {
	err := b.examine(func() (*report.Report, error) {
		dumps, err := orders.faultyThreads()
		if err != nil {
			return nil, err
		}
		return p.check(orders.Group(), dumps...)
	}, func() error {
		p.liveStep("Letting the fault run for longer", orders.figuresSince(orders.began))
		return orders.awaitEvictions(1)
	})
	if err != nil {
		return err
	}

	g := b.Diagnosis.Groups[0]
	heading := "2. The diagnosis"
	if b.Attempts > 1 {
		heading += " (after " + words.Count(b.Attempts-1, "earlier check") + " that did not show all of it)"
	}
	p.showCheck(heading, b.Diagnosis, "--threads", dumpFile)
	p.expect(blamesTheFault(g), "The first check did not lead with the blocked poll loop of %s.", FaultyMember)
	p.expect(blamesTheFault(g) || hasHistory(g), "It could not read history, and without that so short a stall can look like a restart.")
	return nil
}

// examine checks until the whole fault shows, and waits for the next eviction
// before each further check.
func (b *BlockedPoll) examine(check func() (*report.Report, error), awaitEviction func() error) (err error) {
	for b.Attempts = 1; ; b.Attempts++ {
		if b.Diagnosis, err = check(); err != nil {
			return err
		}
		g := b.Diagnosis.Groups[0]
		// Without history a check starts from nothing, so a later one knows no more.
		if (blamesTheFault(g) && hasSymptoms(g)) || !hasHistory(g) || b.Attempts == mostAttempts {
			return nil
		}
		if err := awaitEviction(); err != nil {
			return err
		}
	}
}

func blamesTheFault(g report.Group) bool {
	return g.Verdict == report.Fail && strings.HasPrefix(g.Findings[0].Rule, "poll/") && g.Findings[0].Subject.ClientID == FaultyMember
}

func hasSymptoms(g report.Group) bool {
	missing := slices.Clone(symptoms)
	for _, f := range g.Findings {
		missing = slices.DeleteFunc(missing, func(rule string) bool { return rule == f.Rule && f.CausedBy != nil })
	}
	return len(missing) == 0
}

func hasHistory(g report.Group) bool {
	return slices.ContainsFunc(g.Sources, func(s report.Source) bool {
		return s.Source == "history" && (s.Status == "ok" || s.Status == "partial")
	})
}

// check runs kdoctor's own check, which is told nothing but the group's name, and given any dumps.
func (p *performance) check(group string, dumps ...threads.Dump) (*report.Report, error) {
	p.step("Checking %s", group)
	collector := collect.New(p.stage.client, collect.Options{Selection: collect.Selection{Groups: []string{group}}})
	defer collector.Close()
	_, result, err := checks.Examine(p.stage.ctx, collector, checks.Options{Given: checks.Given{Named: []string{group}, Dumps: dumps}})
	return result, err
}

func (p *performance) showCheck(heading string, result *report.Report, flags ...string) {
	p.tell(func(out *render.Printer) {
		out.Line(render.Bold(heading))
		out.Line(render.Accent(strings.Join(append([]string{"$ kdoctor check --group", *result.Groups[0].Name}, flags...), " ")))
		out.Line("")
	})
	p.wrote(render.Write(p.Story, render.Text, result, p.Style))
	p.tell(func(out *render.Printer) { out.Line("") })
}
