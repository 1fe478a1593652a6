package render

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// View is what the live view shows.
type View struct {
	Status Styled
	// Waiting says what the gate waits for, if there is one.
	Waiting string
	// Report is nil before the first sample. During an outage it is the last
	// good one, and Outage says what is wrong.
	Report *report.Report
	Outage string
	// News is merged into the groups' own timelines.
	News []News
	// Keys says that the reader can press keys, which change the Place.
	Keys bool
	Place
}

// News is an entry of the live timeline.
type News struct {
	Time  time.Time
	Group *string
	Text  Styled
}

// A panel is a part of the screen that can be drawn at several heights.
type panel struct {
	least, most int
	draw        func(height int) []string
}

// Live lays out one screen, in exactly height lines that fit the width.
func Live(v View, o Options, height int) []string {
	s := screen{o, height}
	lines, room := s.top(v), s.room(v)
	var panels []panel
	if v.Help {
		panels = []panel{s.help()}
	} else if v.Report != nil {
		panels = s.panels(v, room)
	}
	for i, size := range share(panels, room+1) {
		if size > 0 {
			lines = append(append(lines, ""), panels[i].draw(size)...)
		}
	}
	fitted := make([]string, max(height, 0))
	copy(fitted, lines)
	if v.Keys && height > 1 {
		fitted[height-1] = s.lines(func(p page) { p.Line(v.keys()) })[0]
	}
	for i := range fitted {
		fitted[i] = ansi.Truncate(fitted[i], o.Width, "…")
	}
	return fitted
}

// top is the lines that every screen starts with.
func (s screen) top(v View) []string {
	return s.lines(func(p page) {
		p.Line(v.Status)
		if v.Waiting != "" {
			p.Hang(Accent("Gate")+"   ", Plain(v.Waiting))
		}
		if v.Outage != "" {
			p.Hang(Bad("NO ANSWER")+"  ", Plain(v.Outage+". What follows is out of date."))
		} else if v.Report != nil {
			p.notes(v.Report.Notes)
			p.sharedHeadlines(v)
		}
	})
}

// sharedHeadlines gives a line to each of the worst shared causes: those of the open group, or in the list of any.
func (p page) sharedHeadlines(v View) {
	const most = 2
	causes := v.Report.SharedCauses
	if !v.HasList() {
		g := v.opened()
		causes = slices.DeleteFunc(slices.Clone(causes), func(c report.SharedCause) bool { return g == nil || !slices.Contains(c.Groups, orZero(g.Name)) })
	}
	for _, c := range causes[:min(len(causes), most)] {
		p.Line(BySeverity(c.Severity, "SHARED") + "  " + Bold(c.Summary))
	}
}

// room is the height between the empty line under the top and the line of keys.
func (s screen) room(v View) int { return s.height - len(s.top(v)) - 1 - oneIf(v.Keys) }

func (s screen) panels(v View, room int) []panel {
	if v.HasList() {
		rows, cursor := v.selection()
		panels := []panel{s.list(v, rows, cursor, room)}
		if len(rows) > 0 && (v.Keys || needsAttention(rows[cursor])) {
			panels = append(panels, s.diagnoses(rows[cursor], room-panels[0].least-1))
		}
		return append(panels, s.timeline(rows, v.News, v.Filter == ""))
	}
	g := v.opened()
	if g == nil || v.depth == fullReport {
		lines := s.fullReport(g)
		return []panel{{1, len(lines), func(height int) []string { return lines[min(v.scroll, len(lines)-height):][:height] }}}
	}
	return []panel{s.diagnoses(g, room), s.plot(g, orZero(v.Report.Time)), s.members(g), s.timeline([]*report.Group{g}, v.News, false)}
}

// fullReport is all that there is to say of a group, which is nil if it is gone.
func (s screen) fullReport(g *report.Group) []string {
	return s.lines(func(p page) {
		if p.verbose = true; g == nil {
			p.Line(Caution("This group is gone."))
		} else {
			p.group(g)
		}
	})
}

// share gives each panel in turn its least height and a line to part it from
// the one above, while they fit, and deals out the remaining lines one by one.
func share(panels []panel, room int) []int {
	sizes := make([]int, len(panels))
	for i, p := range panels {
		if least := min(p.least, p.most); least > 0 && least < room {
			sizes[i], room = least, room-least-1
		}
	}
	for dealt := true; dealt; {
		dealt = false
		for i, p := range panels {
			if room > 0 && sizes[i] > 0 && sizes[i] < p.most {
				sizes[i], room, dealt = sizes[i]+1, room-1, true
			}
		}
	}
	return sizes
}

type screen struct {
	Options
	height int
}

// lines returns what draw prints.
func (s screen) lines(draw func(page)) []string {
	var out strings.Builder
	p := page{Printer: NewPrinter(&out, s.Options)}
	p.onScreen = true
	draw(p)
	_ = p.Flush() // a strings.Builder does not fail
	if out.Len() == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

// clipped is a panel of fixed lines, the last of which says what was cut off.
// The rows of a table stand for total items, under header lines of titles.
func (s screen) clipped(lines []string, least, header, total int, noun string) panel {
	return panel{least, len(lines), func(height int) []string {
		if height-header >= total {
			return lines
		}
		rest := words.Count(total-(height-header-1), "more "+noun)
		return append(lines[:height-1:height-1], s.lines(func(p page) { p.Line(Faint("  … " + rest)) })...)
	}}
}

// diagnoses tells a group's findings in full if there is room, and else as headlines with the first step of the fix.
func (s screen) diagnoses(g *report.Group, room int) panel {
	full := s.lines(func(p page) {
		p.findings(g)
		p.unknown(g)
	})
	all := diagnoses(g)
	lead := s.lines(func(p page) {
		if p.header(g); len(all) > 0 {
			p.headline(all[0].Finding)
			p.firstStep(all[0].Finding)
		}
	})
	brief := slices.Concat(lead, s.lines(func(p page) {
		for i, d := range all {
			if i > 0 {
				p.headline(d.Finding)
			}
			if len(d.Symptoms) > 0 {
				var rules []string
				for _, symptom := range d.Symptoms {
					rules = append(rules, symptom.Rule)
				}
				p.Line("  " + Faint("└─") + " " + Plain(strings.Join(slices.Compact(rules), ", ")))
			}
		}
		for _, r := range obstacles(g) {
			p.Hang(Caution("UNKNOWN")+" ", Plain(words.List(r.Rules)+": "+r.Reason))
		}
	}))
	if len(full) <= min(s.height/2-2, room) {
		return s.clipped(full, len(full), 0, len(full), "line")
	}
	// One more line says what was cut off.
	return s.clipped(brief, min(len(lead)+1, room), 0, len(brief), "line")
}

func (p page) firstStep(f report.Finding) {
	if steps := f.Steps(); len(steps) > 0 && matters(f) {
		p.hang("  "+Good(adviceTitle(f))+"   ", "  ", Plain(steps[0].Text))
		if steps[0].Command != "" {
			p.command(steps[0].Command)
		}
	}
}

func (s screen) members(g *report.Group) panel {
	return s.clipped(s.lines(func(p page) { p.Table(p.memberTable(rankMembers(g))) }), 4, 1, len(g.Members), "member")
}

// timeline shows the groups' newest joins, leaves, rebalances and news, the newest
// last. The news of other groups, such as those that are gone, is shown on request.
func (s screen) timeline(groups []*report.Group, told []News, others bool) panel {
	var news []News
	keepNewest := func() {
		slices.SortStableFunc(news, func(a, b News) int { return a.Time.Compare(b.Time) })
		news = news[max(len(news)-s.height, 0):]
	}
	names := map[string]bool{}
	for _, g := range groups {
		names[orZero(g.Name)] = true
		for _, e := range g.Timeline[max(len(g.Timeline)-s.height, 0):] {
			if len(news) < s.height || !e.Time.Before(news[0].Time) {
				news = append(news, News{e.Time, g.Name, styledEvent(e)})
			}
		}
		keepNewest()
	}
	for _, n := range told {
		if others || n.Group == nil || names[*n.Group] {
			news = append(news, n)
		}
	}
	keepNewest()
	lines := s.lines(func(p page) {
		for _, n := range news {
			line := Faint(n.Time.UTC().Format(time.TimeOnly)) + "  "
			if n.Group != nil && (others || len(groups) > 1) {
				line += Bold(*n.Group) + "  "
			}
			p.Line(line + n.Text)
		}
	})
	return panel{3, len(lines), func(height int) []string { return lines[len(lines)-height:] }}
}
