package render_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/lipgloss"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

func TestLiveGolden(t *testing.T) {
	news := []render.News{{Time: reporttest.Taken, Group: new("order_group"), Text: "poll/stalled opened"}}
	var screens []string
	for _, c := range []struct {
		view          render.View
		width, height int
	}{
		{render.View{Report: blocked(), News: news}, 80, 24},
		{render.View{Report: blocked(), News: news}, 160, 50},
		{render.View{Report: reporttest.Fleet(60, 16), Outage: "cannot reach the cluster"}, 80, 24},
		{render.View{Report: reporttest.Fleet(60, 16), Keys: true, Waiting: "billing-0005: poll/stalled"}, 80, 24},
	} {
		c.view.Status = "kdoctor watch"
		screens = append(screens, render.Live(c.view, render.Options{Width: c.width}, c.height)...)
	}
	golden(t, "live.txt", strings.Join(screens, "\n")+"\n")
}

func TestLiveFitsAnyTerminal(t *testing.T) {
	for _, r := range []*report.Report{nil, reporttest.Of(), blocked(), mixed(), reporttest.Of(reporttest.Blind("b")), reporttest.Fleet(60, 8)} {
		for height := range 45 {
			width := []int{1, 30, 80, 160}[height%4]
			v, o := render.View{Status: "status", Report: r, Keys: height%3 > 0}, render.Options{Width: width, Color: true}
			for range 3 {
				v.Place = v.Move(1000, o, height)
				lines := render.Live(v, o, height)
				if len(lines) != height || lipgloss.Width(strings.Join(lines, "\n")) > width {
					t.Fatalf("%d by %d:\n%s", width, height, strings.Join(lines, "\n"))
				}
				v.Place = v.Open()
			}
		}
	}
}

// listed gives the names in the live view's list, from the top.
func listed(r *report.Report, filter string) []string {
	screen := render.Live(render.View{Report: r, Place: render.Place{Filter: filter}}, render.Options{Width: 160}, 60)
	_, table, _ := strings.Cut(strings.Join(screen, "\n"), "\nGROUP")
	table, _, _ = strings.Cut(table, "\n\n")
	return strings.Fields(strings.Join(regexp.MustCompile(`\n\S+`).FindAllString(table, -1), ""))
}

func TestLiveListsTheWorstHarmFirst(t *testing.T) {
	sick := func(name string, change func(*report.Group)) report.Group {
		g := reporttest.Blocked(name)
		change(&g)
		return g
	}
	behind := func(name string, seconds float64) report.Group {
		g := reporttest.Healthy(name, 2, 4)
		g.Lag.Seconds = &seconds
		return g
	}
	r := reporttest.Of(
		behind("a-well", 1), behind("b-well", 4), behind("catching-up", 900), reporttest.Blind("hidden"),
		sick("idle-for-days", func(g *report.Group) { g.Lag.Seconds, g.Lag.Trend = new(3e5), new(report.Steady) }),
		sick("loses-in-a-week", func(g *report.Group) { g.Lag.LossSeconds = new(6e5) }),
		sick("loses-in-an-hour", func(g *report.Group) { g.Lag.LossSeconds = new(3600.0) }),
		sick("loses-now", func(g *report.Group) { g.Findings[1].Rule = "lag/data-loss" }),
		sick("stalled-longer", func(g *report.Group) { g.Lag.Seconds = new(1800.0) }),
	)
	for filter, want := range map[string][]string{
		"":               {"loses-now", "loses-in-an-hour", "stalled-longer", "loses-in-a-week", "idle-for-days", "hidden", "catching-up", "a-well", "b-well"},
		"WELL":           {"a-well", "b-well"},
		"data-loss":      {"loses-now"},
		"fail  loses-in": {"loses-in-an-hour", "loses-in-a-week"},
	} {
		if got := listed(r, filter); !slices.Equal(got, want) {
			t.Errorf("/%s lists %q, want %q", filter, got, want)
		}
	}
}

func TestLiveScrollsBackAtOnceFromTheEnd(t *testing.T) {
	v, o := render.View{Status: "status", Report: blocked(), Keys: true}, render.Options{Width: 80}
	v.Place = v.Open()
	v.Place = v.Move(1000, o, 24)
	end := render.Live(v, o, 24)
	v.Place = v.Move(-1, o, 24)
	if before := render.Live(v, o, 24); !strings.HasPrefix(end[22], "Rules") || !slices.Equal(before[3:23], end[2:22]) {
		t.Errorf("the end:\n%s\na line before it:\n%s", strings.Join(end, "\n"), strings.Join(before, "\n"))
	}
}

func TestLiveFiltersByHost(t *testing.T) {
	on := func(name, host string) report.Group {
		g := reporttest.Healthy(name, 1, 1)
		g.Members[0].Host = host
		return g
	}
	left := reporttest.Blocked("left")
	left.Members = nil
	r := reporttest.Of(on("a", "10.0.0.7"), on("b", "10.0.0.71"), on("c", "10.1.0.7"), left)
	for filter, want := range map[string][]string{
		"10.0.0.7":      {"left", "a"},
		"10.0.":         {"left", "a", "b"},
		"10.0.0.7 pass": {"a"},
	} {
		if got := listed(r, filter); !slices.Equal(got, want) {
			t.Errorf("/%s lists %q, want %q", filter, got, want)
		}
	}
}

func TestLiveShowsTheFirstStepOnASmallTerminal(t *testing.T) {
	step := strings.Repeat("Take a thread dump of it now. ", 10) + "That is all."
	for name, r := range map[string]*report.Report{"one group": blocked(), "a list": reporttest.Fleet(60, 16)} {
		for i := range r.Groups {
			if g := &r.Groups[i]; len(g.Findings) > 0 {
				g.Findings[0].Fix = []string{step, "Then the next."}
			}
		}
		v := render.View{Status: "status", Report: r, Keys: true, Waiting: strings.Repeat("it waits ", 15)}
		screen := strings.Join(render.Live(v, render.Options{Width: 80}, 24), "\n")
		if !strings.Contains(strings.Join(strings.Fields(screen), " "), "Fix "+step) {
			t.Errorf("%s:\n%s", name, screen)
		}
	}
}

func TestLiveNamesASharedCauseWhereItApplies(t *testing.T) {
	r := reporttest.Of(reporttest.Blocked("a"), reporttest.Healthy("b", 1, 1))
	r.SharedCauses = []report.SharedCause{{Severity: report.Critical, Summary: "broker 2 is down", Groups: []string{"a"}}}
	v, o := render.View{Report: r, Keys: true}, render.Options{Width: 80}
	named := func() bool { return slices.Contains(render.Live(v, o, 24), "SHARED  broker 2 is down") }
	inList := named()
	v.Place = v.Open()
	inA := named()
	v.Place = v.Move(1, o, 24)
	if !inList || !inA || named() {
		t.Errorf("in the list %t, in its group %t, in another %t", inList, inA, named())
	}
}
