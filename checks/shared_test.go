package checks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
)

// hit is a group with a member on a host, and with a critical finding unless its origin is nil.
type hit struct {
	host   string
	origin *report.Origin
}

func TestSharedCauses(t *testing.T) {
	noon := time.Date(2026, time.March, 14, 12, 0, 0, 0, time.UTC)
	stopped := func(after time.Duration, host string, suspects ...int32) hit {
		return hit{host, &report.Origin{Since: noon.Add(after), Stopped: true, Hosts: []string{host}, Brokers: suspects}}
	}
	blames := func(brokers ...int32) hit { return hit{"a", &report.Origin{Brokers: brokers, BrokersBlamed: true}} }
	gone := func(host string, coordinator int32) hit { return hit{"", stopped(0, host, coordinator).origin} }
	well := func(host string) hit { return hit{host: host} }
	const s, m = time.Second, time.Minute

	for name, c := range map[string]struct {
		groups []hit
		want   []string
	}{
		"one group alone":                    {[]hit{blames(2), well("a")}, nil},
		"one broker":                         {[]hit{blames(2), blames(2), blames(3)}, []string{"broker/2 g0,g1: broker 2 is holding up 2 groups"}},
		"two brokers together":               {[]hit{blames(2, 3), blames(2, 3)}, []string{"broker/2 g0,g1: broker 2 and broker 3 are holding up 2 groups"}},
		"a suspicion joins a blamed broker":  {[]hit{blames(2), stopped(0, "a", 2)}, []string{"broker/2 g0,g1: broker 2 is probably holding up 2 groups"}},
		"two suspicions agree by chance":     {[]hit{stopped(0, "a", 2), stopped(5*m, "b", 2)}, nil},
		"four suspicions agree":              {[]hit{gone("a", 2), gone("b", 2), gone("a", 2), gone("c", 2)}, []string{"broker/2 g0,g1,g2,g3: broker 2 is probably holding up 4 groups"}},
		"a dead host under two coordinators": {append(slices.Repeat([]hit{gone("a", 1)}, 4), gone("a", 2), gone("a", 2), well("b")), []string{"host/a g0,g1,g2,g3,g4,g5: 6 groups lost their members on a"}},
		"one host among others":              {[]hit{stopped(0, "a"), stopped(5*m, "a"), well("b")}, []string{"host/a g0,g1: the members at fault in 2 groups are all on a"}},
		"a host on which most are well":      {[]hit{stopped(0, "a"), stopped(5*m, "a"), well("a"), well("a"), well("b")}, nil},
		"all behind one gateway":             {[]hit{stopped(0, "a"), stopped(s, "a"), stopped(9*s, "a"), well("a")}, []string{"moment g0,g1,g2: 3 groups stopped at the same moment"}},
		"one moment on several hosts":        {[]hit{stopped(0, "a"), stopped(0, "a"), stopped(s, "b"), stopped(s, "b"), stopped(s, "c")}, []string{"moment g0,g1,g2,g3,g4: 5 groups stopped at the same moment"}},
		"two groups at one moment":           {[]hit{stopped(0, "a"), stopped(0, "b")}, nil},
		"a minute apart":                     {[]hit{stopped(0, "a"), stopped(m, "b"), stopped(2*m, "c")}, nil},
		"two moments": {
			[]hit{stopped(0, "a"), stopped(0, "b"), stopped(0, "c"), stopped(m, "d"), stopped(m, "e"), stopped(m, "f")},
			[]string{"moment g0,g1,g2: 3 groups stopped at the same moment", "moment/2 g3,g4,g5: 3 groups stopped at the same moment"},
		},
	} {
		groups := make([]report.Group, len(c.groups))
		for i, h := range c.groups {
			g := &groups[i]
			if g.Name = new(fmt.Sprint("g", i)); h.host != "" {
				g.Members = []report.Member{{Host: h.host, Partitions: 1}}
			}
			if h.origin != nil {
				g.Findings = []report.Finding{{Severity: report.Critical, Confidence: report.Observed, Fingerprint: *g.Name, Origin: *h.origin}}
			}
		}
		var got []string
		for _, cause := range checks.SharedCauses(groups) {
			got = append(got, fmt.Sprintf("%s %s: %s", cause.Key, strings.Join(cause.Groups, ","), cause.Summary))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
