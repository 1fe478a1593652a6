package render

import (
	"net/url"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// Site says where an HTML report stands among the pages that a watch serves.
// Its links are relative, so that the pages work beneath any path of a proxy.
type Site struct {
	// Root leads from this page to the fleet's: "./" or "../".
	Root string
	// Fleet says that this is that page, which links to each group in place of telling it.
	Fleet bool
}

// GroupPath is the address of a group's page, relative to the fleet's.
func GroupPath(name string) string {
	// Browsers and servers take these for the folder itself and its parent, however they are escaped.
	if name == "" || name == "." || name == ".." || name == "/" {
		return "groups/?name=" + url.QueryEscape(name)
	}
	return "groups/" + url.PathEscape(name)
}

// contactLines say whose a group is, and where its runbook is.
func contactLines(g *report.Group) (lines []string) {
	if g.Owner != "" {
		lines = append(lines, "Owner: "+g.Owner)
	}
	if g.Runbook != "" {
		lines = append(lines, "Runbook: "+g.Runbook)
	}
	return safeLines(lines)
}

func isWebAddress(text string) bool {
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

type formatLink struct{ Name, Address string }

// formatLinks lead to the other forms of a served page. Only a group has a snapshot.
func formatLinks(p htmlPage) (links []formatLink) {
	address, names := p.Site.Root, []string{string(Text), string(Markdown), string(JSON)}
	if !p.Site.Fleet {
		address, names = address+GroupPath(orZero(p.Groups[0].Name)), append(names, "snapshot")
	}
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	for _, name := range names {
		links = append(links, formatLink{name, address + separator + "format=" + name})
	}
	return links
}
