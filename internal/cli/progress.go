package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// quietStart is the wait that needs no explaining. The second sample comes just after it.
	quietStart = 400 * time.Millisecond
	// logEvery is how often a line goes to a standard error that is not a terminal, unless the suspect changes.
	logEvery = 10 * time.Second
	// reportShare keeps provisional reports on a large cluster to a fifth of the time.
	reportShare = 5
	// suspiciousAge is a backlog that is older than two default commit intervals.
	suspiciousAge = 10 * time.Second
)

// progressLine says on standard error what a check has found so far and what it is waiting for.
// A terminal shows the provisional report in place, and anything else gets a line now and then.
type progressLine struct {
	w io.Writer
	// layout has no width unless w is a terminal.
	layout render.Options
	height int

	soFar      *report.Report
	nextReport time.Time
	nextLine   time.Duration
	suspect    string
	// drawn is how many lines are on the terminal.
	drawn int
}

func newProgressLine(env Environment) *progressLine {
	p := &progressLine{w: env.Stderr}
	if env.takesEscapes(env.Stderr) {
		p.layout = env.layout(env.Stderr)
		_, p.height = terminalSize(env.Stderr)
	}
	return p
}

func (p *progressLine) show(progress checks.Progress) {
	if progress.Watched < quietStart {
		return
	}
	if began := time.Now(); progress.SoFar != nil && began.After(p.nextReport) {
		p.soFar = progress.SoFar()
		p.nextReport = began.Add(reportShare * time.Since(began))
	}
	watched, window := words.Duration(progress.Watched.Round(time.Second)), words.Duration(progress.Window)
	text := fmt.Sprintf("Watching, %s of %s", watched, window)
	switch len(progress.Groups) {
	case 0:
	case 1:
		text = fmt.Sprintf("Watching, %s of at most %s, to decide %s", watched, window, words.List(progress.Rules))
	default:
		text = fmt.Sprintf("Watching, %s of at most %s, to decide %s", watched, window, words.List(progress.Groups))
	}
	suspect, why := suspectOf(p.soFar)
	if suspect != "" {
		why = "Suspect so far: " + suspect + why
	}

	if p.layout.Width > 0 {
		p.drawReport(text, why)
	} else if progress.Watched >= p.nextLine || (suspect != "" && suspect != p.suspect) {
		fmt.Fprintln(p.w, render.Safe(strings.TrimSuffix(text+". "+why, ". ")))
		p.nextLine, p.suspect = progress.Watched.Truncate(logEvery)+logEvery, cmp.Or(suspect, p.suspect)
	}
}

// suspectOf names the most likely culprit in a provisional report, and gives a clause that says why.
// Before any rule has decided, it is the owner of the oldest backlog.
func suspectOf(r *report.Report) (suspect, why string) {
	if r == nil {
		return "", ""
	}
	worst, oldest := report.Info, suspiciousAge.Seconds()
	for _, g := range r.Groups {
		if len(g.Findings) > 0 && g.Findings[0].Severity > worst {
			worst, suspect, why = g.Findings[0].Severity, groupName(g)+", "+g.Findings[0].Rule, ": "+g.Findings[0].Summary
		}
		for _, p := range g.Partitions {
			if worst > report.Info || p.LagSeconds == nil || *p.LagSeconds <= oldest || p.MemberID == nil {
				continue
			}
			oldest = *p.LagSeconds
			for _, m := range g.Members {
				if m.MemberID == *p.MemberID {
					suspect = groupName(g) + ", " + m.ClientID + m.Where(m.Host)
					why = ", whose oldest unread record is " + words.Duration(time.Duration(oldest)*time.Second) + " old"
				}
			}
		}
	}
	return suspect, why
}

// drawReport shows as much of the provisional report as fits above the given lines.
func (p *progressLine) drawReport(status, suspect string) {
	var lines []string
	var text strings.Builder
	if p.soFar != nil && render.Write(&text, render.Text, p.soFar, p.layout) == nil {
		lines = append([]string{"PROVISIONAL"}, strings.Split(strings.TrimRight(text.String(), "\n"), "\n")...)
		lines = append(lines[:min(len(lines), max(0, p.height-4))], render.Safe(suspect))
	}
	p.replace(append(lines, render.Safe(status)))
}

// draw replaces what the terminal shows by one line.
func (p *progressLine) draw(text string) { p.replace([]string{render.Safe(text)}) }

func (p *progressLine) replace(lines []string) {
	// No line may wrap, or going up by their number would not reach the first.
	fmt.Fprint(p.w, p.eraser(), lipgloss.NewStyle().MaxWidth(p.layout.Width-1).Render(strings.Join(lines, "\n")))
	p.drawn = len(lines)
}

// eraser takes the cursor back to where the drawing began, and clears all after it.
func (p *progressLine) eraser() string {
	if p.drawn > 1 {
		return fmt.Sprintf("\r\x1b[%dA\x1b[J", p.drawn-1)
	}
	return "\r\x1b[K"
}

// erase leaves the terminal empty for the report.
func (p *progressLine) erase() {
	if p.drawn > 0 {
		fmt.Fprint(p.w, p.eraser())
		p.drawn = 0
	}
}
