package render

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// The page has no script, so that it works wherever attachments are shown and
// its policy can forbid every request. These limits keep it small enough to attach.
const (
	detailedGroups   = 200 // the others have only their row in the overview
	listedPartitions = 50  // rows of offsets for a group; the map shows all partitions
	listedEvents     = 200
)

var (
	//go:embed html.tmpl
	htmlSource string
	//go:embed html.css
	htmlStyle string
)

var htmlTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"safe":        Safe,
		"style":       func() template.CSS { return template.CSS(htmlStyle) },
		"class":       func(s fmt.Stringer) string { return strings.ReplaceAll(s.String(), " ", "-") },
		"count":       words.Count[int],
		"number":      number[int64],
		"seconds":     seconds,
		"rhythm":      rhythm,
		"adviceTitle": adviceTitle,
		"millis":      millis,
		"age":         age,
		"name":        groupName,
		"cluster":     clusterName,
		"problems":    problems,
		"place":       place,
		"editHeading": editHeading,
		"editLines":   editLines,
		"alternative": alternativeText,
		"event":       eventText,
		"ruleCounts":  ruleCounts,
		"evidence":    evidenceText,
		"spark":       sparkPath,
		"isWeb":       isWebAddress,
		"mayBeHidden": func() string { return mayBeHidden },
		"formats":     formatLinks,
		"join":        strings.Join,
		"utc":         func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	}).Parse(htmlSource))
})

type htmlPage struct {
	*report.Report
	Title    string
	Status   Status
	Observed *float64
	Tally    []statusCount
	// Unwell and Well are the overview's rows; Detailed are those told in full.
	Unwell, Well, Detailed []htmlGroup
	Site                   *Site
	verbose                bool
}

type htmlGroup struct {
	*report.Group
	Status Status
	// Anchor is empty for a group that is not told in full, and Link if it is told nowhere.
	Anchor, Link string
	Open         bool
}

// htmlDetail is worked out while its group is written, one group at a time.
type htmlDetail struct {
	*report.Group
	Tiles     []tile
	Diagnoses []diagnosis
	Unknown   []sharedReason
	Chart     *chart
	Holders   []holder
	Laggards  []report.Partition
	Events    []report.Event
	Notes     []string
}

type tile struct{ Label, Value, Note string }

func writeHTML(w io.Writer, r *report.Report, o Options) error {
	page := htmlPage{Report: r, Site: o.Site, verbose: o.Verbose, Title: words.Count(len(r.Groups), "consumer group"), Status: RunStatus(r), Observed: &r.ObservedSeconds, Tally: tally(r)}
	if r.Verdict == report.Error {
		page.Title = "kdoctor could not run"
	} else if len(r.Groups) == 1 && !page.IsFleet() {
		page.Title = groupName(&r.Groups[0])
	}
	groups := worstFirst(r)
	told := sharedOverview(r, groups).Told
	for i, g := range groups {
		row := htmlGroup{Group: g, Status: GroupStatus(g), Open: len(r.Groups) <= fullGroups || slices.Contains(told, g)}
		if page.IsFleet() {
			row.Link = GroupPath(orZero(g.Name))
		} else if i < detailedGroups {
			row.Anchor = fmt.Sprint("group-", i+1)
			row.Link = "#" + row.Anchor
			page.Detailed = append(page.Detailed, row)
		}
		if row.Status != Passing {
			page.Unwell = append(page.Unwell, row)
		} else {
			page.Well = append(page.Well, row)
		}
	}
	out := bufio.NewWriterSize(w, 64<<10)
	if err := htmlTemplate().Execute(out, page); err != nil {
		return err
	}
	return out.Flush()
}

// IsFleet reports whether this is the page of a watch that lists its groups.
func (p htmlPage) IsFleet() bool { return p.Site != nil && p.Site.Fleet }

// Shared is called by the template.
func (p htmlPage) Shared() []diagnosis { return sharedDiagnoses(p.Report) }

// Detail is called by the template.
func (p htmlPage) Detail(g *report.Group) htmlDetail {
	members := rankMembers(g)
	laggards := slices.Clone(g.Partitions)
	slices.SortStableFunc(laggards, func(a, b report.Partition) int { return cmp.Compare(orZero(b.Lag), orZero(a.Lag)) })
	return htmlDetail{
		Group:     g,
		Notes:     shownNotes(g, p.verbose),
		Tiles:     tiles(g),
		Diagnoses: diagnoses(g),
		Unknown:   obstacles(g),
		Chart:     lagChart(g, members, orZero(p.Time).UTC()),
		Holders:   holders(g, members),
		Laggards:  laggards[:min(len(laggards), listedPartitions)],
		Events:    g.Timeline[max(len(g.Timeline)-listedEvents, 0):],
	}
}

func tiles(g *report.Group) []tile {
	if g.State == nil {
		return nil
	}
	trend := string(orZero(g.Lag.Trend))
	if g.Lag.CatchUpSeconds != nil {
		trend += ", gone in " + seconds(g.Lag.CatchUpSeconds)
	}
	churn := tile{Label: "Rebalances", Value: number(g.Rebalances.Count)}
	if churn.Value != "" && g.Rebalances.WindowSeconds != nil {
		churn.Note = "in " + seconds(g.Rebalances.WindowSeconds)
		if !g.Rebalances.Exact {
			churn.Note = "or more, " + churn.Note
		}
	}
	return []tile{
		{"Lag in records", number(g.Lag.Records), trend},
		{"Behind by", cmp.Or(age(g.Lag.Records, g.Lag.Seconds), seconds(g.Lag.Seconds)), rates(g.Lag)},
		churn,
		{"Members", words.Number(len(g.Members)), words.Count(len(g.Partitions), "partition")},
		{"State", *g.State, protocol(g)},
	}
}

func evidenceText(v report.Value) string {
	if n, ok := v.Float(); ok {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return strings.Join(v.Strings(), ", ")
}
