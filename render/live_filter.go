package render

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// filtered keeps the groups in which each word of a filter is found: in the name, the status, the owner,
// the rule of a finding, or a place where a member runs. Letter case does not matter.
func filtered(groups []*report.Group, filter string) []*report.Group {
	all := slices.Clone(groups)
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		// Once 10.0.0.7 is typed in full, it no longer stands for 10.0.0.71 too.
		isAt := func(place string) bool { return strings.EqualFold(place, word) }
		if !slices.ContainsFunc(all, func(g *report.Group) bool { return slices.ContainsFunc(placesOf(g), isAt) }) {
			isAt = func(place string) bool { return strings.HasPrefix(strings.ToLower(place), word) }
		}
		groups = slices.DeleteFunc(groups, func(g *report.Group) bool {
			return !strings.Contains(searchText(g), word) && !slices.ContainsFunc(placesOf(g), isAt)
		})
	}
	return groups
}

func searchText(g *report.Group) string {
	text := groupName(g) + " " + GroupStatus(g).String() + " " + g.Owner
	for i := range g.Findings {
		text += " " + g.Findings[i].Rule
	}
	return strings.ToLower(text)
}

// placesOf lists the hosts, pods and nodes of a group's members, also of those that a finding names and that have left.
func placesOf(g *report.Group) (places []string) {
	for i := range g.Members {
		m := &g.Members[i]
		places = append(places, m.Host, m.Pod, m.Node)
	}
	for i := range g.Findings {
		s := &g.Findings[i].Subject
		places = append(places, s.Host, s.Pod, s.Node)
	}
	return places
}
