package render

import (
	"io"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// page writes the text format.
type page struct {
	*Printer
	verbose bool
}

func writeText(w io.Writer, r *report.Report, o Options) error {
	p := page{NewPrinter(w, o), o.Verbose}
	if r.Verdict == report.Error {
		p.Hang(Badge(r.Verdict)+"  ", Plain(r.Error))
		return p.Flush()
	}

	if r.Cluster != "" {
		p.Hang(Faint("Cluster")+"  ", Bold(r.Cluster))
		p.Blank()
	}
	for _, shared := range sharedDiagnoses(r) {
		p.diagnosis(shared)
		p.Blank()
	}
	groups := worstFirst(r)
	if len(groups) > fullGroups {
		p.manyGroups(r, groups)
	} else {
		for _, g := range groups {
			p.group(g)
		}
	}
	p.Blank()
	p.notes(r.Notes)
	if len(groups) != 1 || groups[0].Verdict != r.Verdict || r.GroupsMayBeHidden {
		p.Blank()
		p.total(r)
	}
	return p.Flush()
}

func (p page) group(g *report.Group) {
	p.findings(g)
	p.unknown(g)
	p.members(g)
	if p.verbose {
		for _, t := range appendix(g) {
			p.Blank()
			p.Table(t)
		}
	}
	p.Blank()
	p.notes(shownNotes(g, p.verbose))
	p.footer(g)
}

func (p page) manyGroups(r *report.Report, groups []*report.Group) {
	if p.verbose {
		p.Table(p.groupTable(groups))
		for _, g := range groups {
			p.group(g)
		}
		return
	}

	o := sharedOverview(r, groups)
	p.Table(p.groupTable(o.Rows))
	p.aside("", o.MoreRows)
	for _, g := range o.Told {
		p.findings(g)
	}
	p.Blank()
	p.aside("", o.MoreTold)
	p.Blank()
	for _, r := range o.Remarks {
		p.Hang(r.Label.Pad(len("Unknown"))+"  ", r.Text)
	}
}

// aside prints a faint line, if there is one.
func (p page) aside(indent Styled, text string) {
	if text != "" {
		p.Hang(indent, Faint(text))
	}
}

func (p page) total(r *report.Report) {
	p.flow(RunStatus(r).Badge()+"  ", "", totals(r), dot())
}

// totals is "40 groups", "1 fail", "39 pass".
func totals(r *report.Report) []Styled {
	items := []Styled{Plain(words.Count(len(r.Groups), "group"))}
	for _, count := range tally(r) {
		items = append(items, Plain(count.String()))
	}
	if r.GroupsMayBeHidden {
		items = append(items, Caution(mayBeHidden))
	}
	return items
}

// mayBeHidden stands in the summary of each format, since a pass then says nothing of the whole cluster.
const mayBeHidden = "other groups may be hidden from this login"

func dot() Styled { return " " + Faint("·") + " " }

// groupFacts is "Stable", "range (eager)", "8 members", "lag 0".
func groupFacts(g *report.Group, verbose bool) []Styled {
	var facts []Styled
	add := func(fact string) {
		if fact != "" {
			facts = append(facts, Plain(fact))
		}
	}
	add(orZero(g.State))
	add(protocol(g))
	if g.State != nil {
		add(words.Count(len(g.Members), "member"))
	}
	switch {
	case g.Lag.Records != nil:
		facts = append(facts, lagPhrase(g.Lag))
	case g.State != nil:
		add("lag unknown")
	}
	if g.Owner != "" {
		add("owner " + g.Owner)
	}
	if g.State == nil || verbose {
		add(strings.Join(configFiles(g), ", "))
	}
	if verbose {
		add(rates(g.Lag))
		add(rebalances(g.Rebalances))
	}
	return facts
}

func (p page) header(g *report.Group) {
	facts := groupFacts(g, p.verbose)
	p.Blank()
	title := Bold(groupName(g)) + "  " + GroupStatus(g).Badge()
	if title.Width() > p.width/2 {
		p.Hang("", title)
		if len(facts) > 0 {
			p.flow("  ", "", facts, dot())
		}
	} else {
		p.flow(title+"   ", "", facts, dot())
	}
	p.runbook(g)
}

// runbook prints where to look a group's trouble up. The line is never wrapped, so that a terminal takes it for one link.
func (p page) runbook(g *report.Group) {
	if g.Runbook != "" && (needsAttention(g) || p.verbose) {
		p.Line(Faint("Runbook") + "  " + Accent(g.Runbook))
	}
}

// lagPhrase is "lag 48,211 (4m32s) ▁▂▃▅▇ growing".
func lagPhrase(lag report.Lag) Styled {
	const sparkWidth = 8
	phrase := Plain("lag " + number(lag.Records))
	if lag.Partial {
		phrase = Plain("lag at least " + number(lag.Records))
	}
	if *lag.Records == 0 {
		return phrase
	}
	if lag.Seconds != nil {
		phrase += Plain(" (" + age(lag.Records, lag.Seconds) + ")")
	}
	if spark := Sparkline(lag.Plot.Records, sparkWidth); spark != "" {
		phrase += " " + Accent(spark)
	}
	if lag.Trend != nil {
		phrase += " " + Plain(string(*lag.Trend))
	}
	if lag.CatchUpSeconds != nil {
		phrase += Plain(", gone in " + seconds(lag.CatchUpSeconds))
	}
	return phrase
}

func configFiles(g *report.Group) []string {
	var files []string
	for _, setting := range g.Config {
		files = append(files, setting.File)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func (p page) notes(notes []string) {
	for _, note := range notes {
		p.Hang(Faint("Note")+"   ", Plain(note))
	}
}

// unknown says why a group is inconclusive.
func (p page) unknown(g *report.Group) {
	for _, r := range obstacles(g) {
		p.Blank()
		p.Hang(Caution("UNKNOWN")+" ", Bold(strings.Join(r.Rules, ", ")))
		p.Hang("  ", Plain(r.Reason))
	}
}

func (p page) footer(g *report.Group) {
	counts, aside, footnotes := ruleSummary(g, p.verbose)
	if len(g.Rules) > 0 {
		p.Hang(Faint("Rules")+"  ", Styled(strings.TrimSpace(string(Plain(counts)+" "+Faint(aside)))))
	}
	for _, text := range footnotes {
		p.Hang("     "+Faint("·")+" ", Faint(text))
	}
}
