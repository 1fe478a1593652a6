package render

import (
	"fmt"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// list draws the table of groups, scrolled to keep the selected row in view. Its
// height does not depend on the selection, so that rows stay put as that moves.
func (s screen) list(v View, rows []*report.Group, cursor, room int) panel {
	// below is the room that the selected group's leading finding takes, with the first step of its fix.
	const below = 12
	// leastRows are listed however little room that leaves.
	const leastRows = 3
	// frame is the line of column titles and the one that says which rows are shown.
	const frame = 2
	lines := s.lines(func(p page) { p.total(v.Report) })
	fit := max(room-below-len(lines)-frame, min(leastRows, room/4), 1)
	if len(rows) > 0 && !needsAttention(rows[0]) {
		fit = max(fit, room*3/5-len(lines)-frame) // no group has a fix to show
	}
	first := max(min(cursor-fit/2, len(rows)-fit), 0)
	shown := rows[first:min(first+fit, len(rows))]

	lines = append(lines, s.lines(func(p page) {
		table := p.groupTable(shown)
		if v.Keys {
			table.Columns[0].Title = "  " + table.Columns[0].Title
			for i, cells := range table.Rows {
				if cells[0] = "  " + cells[0]; first+i == cursor {
					cells[0] = Accent("▸") + " " + Bold(groupName(shown[i]))
				}
			}
		}
		p.Table(table)

		position := fmt.Sprintf("%s to %s of %s", words.Number(first+1), words.Number(first+len(shown)), words.Count(len(rows), "group"))
		switch {
		case v.Filter != "" && len(rows) == 0:
			p.Line(Caution("  No group matches /" + v.Filter))
		case v.Filter != "":
			p.Line(Faint("  "+position+" matching") + " " + Accent("/"+v.Filter))
		case len(shown) < len(rows):
			p.Line(Faint("  " + position))
		}
	})...)
	return panel{len(lines), len(lines), func(int) []string { return lines }}
}
