package render

import (
	"slices"

	"github.com/charmbracelet/x/ansi"
)

const (
	columnGap   = 2
	leastColumn = 12 // a name cut shorter than this tells nothing
)

// Table is rows under column titles, without borders. A column whose cells are
// all empty is left out.
type Table struct {
	Indent  int
	Columns []Column
	Rows    [][]Styled
}

// Column describes one column, and how it gives way when a table is too wide:
// first the optional columns go, from the right; then a last column that wraps
// narrows; then the widest columns of text are cut.
type Column struct {
	Title    string
	Right    bool // aligned right and never cut, for figures
	Optional bool
	Wrap     bool // for prose, in the last column
}

// Add appends a row, with a cell for each column.
func (t *Table) Add(cells ...Styled) { t.Rows = append(t.Rows, cells) }

// Table prints a table within the printer's width.
func (p *Printer) Table(t Table) {
	if len(t.Rows) == 0 {
		return
	}
	widths := t.fit(p.width)
	if slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Title != "" }) {
		titles := make([]Styled, len(t.Columns))
		for i, c := range t.Columns {
			titles[i] = Faint(c.Title)
		}
		p.row(t, widths, titles)
	}
	for _, cells := range t.Rows {
		p.row(t, widths, cells)
	}
}

func (p *Printer) row(t Table, widths []int, cells []Styled) {
	line := spaces(t.Indent)
	for i, cell := range cells {
		switch column, width := t.Columns[i], widths[i]; {
		case width == 0:
			continue
		case column.Wrap && cell.Width() > width:
			p.Hang(line, cell)
			return
		case column.Right:
			line += spaces(width-cell.Width()) + cell
		default:
			line += shorten(cell, width).Pad(width)
		}
		line += spaces(columnGap)
	}
	p.Line(line)
}

// fit gives each column its width; 0 leaves it out.
func (t Table) fit(room int) []int {
	widths := make([]int, len(t.Columns))
	for _, cells := range t.Rows {
		for i, cell := range cells {
			widths[i] = max(widths[i], cell.Width())
		}
	}
	over := t.Indent - columnGap - room
	for i, c := range t.Columns {
		if widths[i] > 0 {
			widths[i] = max(widths[i], len(c.Title))
			over += widths[i] + columnGap
		}
	}
	for i, c := range slices.Backward(t.Columns) {
		if over > 0 && c.Optional && widths[i] > 0 {
			over -= widths[i] + columnGap
			widths[i] = 0
		}
	}
	if last := len(widths) - 1; over > 0 && t.Columns[last].Wrap {
		given := min(over, max(widths[last]-leastText, 0))
		widths[last] -= given
		over -= given
	}
	for ; over > 0; over-- {
		widest := -1
		for i, c := range t.Columns {
			if !c.Right && !c.Wrap && widths[i] > leastColumn && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

// shorten takes the middle out of a cell, since names of one family tend to
// differ at their ends.
func shorten(cell Styled, width int) Styled {
	full := cell.Width()
	if full <= width {
		return cell
	}
	head := width / 2
	// One column is kept spare: a cut through a wide character keeps all of it.
	return Styled(ansi.Truncate(string(cell), head, "") + "…" + ansi.TruncateLeft(string(cell), full-(width-head-2), ""))
}
