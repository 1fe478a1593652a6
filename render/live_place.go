package render

import (
	"slices"

	"github.com/kdoctor/kdoctor/report"
)

// depth is how far the reader has gone into the live view.
type depth int

const (
	groupList  depth = iota // every group, worst first
	oneGroup                // one group's findings, plot, members and timeline on one screen
	fullReport              // one group as check --verbose prints it, to scroll through
)

// Place is where the reader is in the live view. The zero value is the start:
// the list with the worst group selected, or the overview of the only group.
type Place struct {
	// Filter narrows the list. Typing says that keys go into it.
	Filter string
	Typing bool
	// Help says that the list of keys covers the screen.
	Help bool

	depth depth
	// group is the selected group, so that the selection stays on it when the
	// order changes. Until the reader picks one it is nil, for the first row.
	group *string
	// scroll is the first line of the full report that is shown.
	scroll int
}

// HasList reports whether the list of groups is on the screen.
func (v View) HasList() bool { return v.shown() == groupList }

// shown leaves out the list while there is only one group to put in it.
func (v View) shown() depth {
	if v.depth == groupList && v.Report != nil && len(v.Report.Groups) == 1 && v.Filter == "" && !v.Typing {
		return oneGroup
	}
	return v.depth
}

// selection gives the rows of the list and the index of the selected one, which
// is 0 if the selected group is not among them.
func (v View) selection() (rows []*report.Group, cursor int) {
	if v.Report == nil {
		return nil, 0
	}
	rows = filtered(worstFirstSteadily(v.Report), v.Filter)
	return rows, max(slices.IndexFunc(rows, v.selects), 0)
}

func (p Place) selects(g *report.Group) bool { return p.group != nil && orZero(g.Name) == *p.group }

// opened is the group of an overview or a full report, or nil if it is gone.
func (v View) opened() *report.Group {
	for i := range v.Report.Groups {
		if g := &v.Report.Groups[i]; v.depth == groupList || v.selects(g) {
			return g
		}
	}
	return nil
}

// Move goes down by so many rows, or up for a negative number, and stops at the
// ends. It scrolls a full report, and elsewhere selects another group.
func (v View) Move(by int, o Options, height int) Place {
	if v.depth == fullReport {
		s := screen{o, height}
		last := max(len(s.fullReport(v.opened()))-s.room(v), 0)
		v.scroll = min(max(min(v.scroll, last)+by, 0), last)
	} else if rows, cursor := v.selection(); len(rows) > 0 {
		v.group = new(orZero(rows[min(max(cursor+by, 0), len(rows)-1)].Name))
	}
	return v.Place
}

// Open goes from the list to the selected group's overview, and from there to its full report.
func (v View) Open() Place {
	switch rows, cursor := v.selection(); {
	case v.depth == groupList && len(rows) > 0:
		v.depth, v.group = v.shown()+1, new(orZero(rows[cursor].Name))
	case v.depth == oneGroup:
		v.depth = fullReport
	}
	return v.Place
}

// Back undoes Open. In the list it drops the filter, or else the selection.
func (v View) Back() Place {
	switch {
	case v.depth > groupList:
		v.depth, v.scroll = v.depth-1, 0
	case v.Filter != "" || v.Typing:
		v.Filter, v.Typing = "", false
	default:
		v.group = nil
	}
	return v.Place
}

// keys is the bottom line, which names the keys that do something here.
func (v View) keys() Styled {
	key := func(name, does string) Styled { return Accent(name) + " " + Faint(does) + "   " }
	quit, several := key("?", "keys")+key("q", "quit"), v.Report != nil && len(v.Report.Groups) > 1
	switch {
	case v.Help:
		return key("esc", "back") + key("q", "quit")
	case v.Typing:
		return Accent("/") + Plain(v.Filter) + "█   " + key("enter", "keep") + key("esc", "clear")
	case v.Report == nil:
		return quit
	case v.HasList() && v.Filter != "":
		return key("↑↓", "move") + key("enter", "open") + key("esc", "clear the filter") + quit
	case v.HasList():
		return key("↑↓", "move") + key("enter", "open") + key("/", "filter") + quit
	case v.depth == fullReport:
		return key("↑↓", "scroll") + key("esc", "back") + quit
	case several:
		return key("enter", "full report") + key("↑↓", "other groups") + key("esc", "back") + quit
	default:
		return key("enter", "full report") + quit
	}
}
