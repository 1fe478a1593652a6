package render

// help is the screen that ? shows.
func (s screen) help() panel {
	keys := Table{Columns: []Column{{Title: "KEY"}, {Title: "DOES", Wrap: true}}}
	for _, row := range [][2]string{
		{"↑ ↓  k j", "Selects another group, or scrolls the full report"},
		{"PgUp PgDn", "The same, by half a screen"},
		{"Home End  g G", "Goes to the first or the last"},
		{"Enter  →", "Opens the group, and then its full report"},
		{"Esc  ←", "Goes back, or clears the filter"},
		{"/", "Filters the list by words of a name, a verdict, an owner, a rule or a member's host, such as billing fail, or 10.0.0.7"},
		{"?", "Shows these keys"},
		{"q", "Quits"},
	} {
		keys.Add(Accent(row[0]), Plain(row[1]))
	}
	lines := s.lines(func(p page) { p.Table(keys) })
	return s.clipped(lines, 1, 0, len(lines), "line")
}
