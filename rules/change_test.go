package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestAChangeIsToldOnlyOfLagThatNothingElseExplains(t *testing.T) {
	growing, slight := afterRules(&lagGrowing), afterFinding(&lagBehind, report.Info, 0)
	direction := func(d measure.Direction) tweak { return inMeasures(func(in *Input) { in.Lag.Direction = d }) }
	stall := afterFinding(&pollStalled, report.Critical, blockedMember)
	retention := func(d time.Duration) tweak { return ordersSetTo(func(s *snapshot.TopicSettings) { s.Retention = d }) }
	checkScenes(t, &trafficSurge, with(sent(300, 20), handled(300, 10)), []sceneCase{
		{"lag grows", growing, "warning", "scope=[orders-0 | !retention may delete"},
		{"it is level, and far behind", with(direction(measure.Steady), afterFinding(&lagBehind, report.Warning, 0)), "warning", ""},
		{"it is too little behind for a warning", with(direction(measure.Steady), slight), "passed", ""},
		{"another warning is about something else", with(direction(measure.Steady), afterFinding(&lagSkipped, report.Warning, 0)), "passed", ""},
		{"a stall explains the lag", with(stall, growing), "passed", ""},
		{"what explains it is no cause of lag by itself", with(afterFinding(&lagGrowing, report.Info, 0)), "passed", ""},
		{"lag/growing was left out of the run", asItIs, "warning", ""},
		{"it was left out, and a stall was found", stall, "passed", ""},
		{"it was left out, and the readers are no members", selfManaged, "passed", ""},
		{"retention is an hour away", with(growing, retention(30*time.Minute)), "warning", "retention may delete"},
		{"the topic keeps records for ever", with(growing, retention(0)), "warning", "!retention may delete"},
	})
}

func TestWhoIsBehind(t *testing.T) {
	in := staged()
	for want, change := range map[string]measure.Change{
		"consumer-a-1 on 10.0.0.1": {Workers: 1, Members: in.Members[:1]},
		"the group":                {Workers: 1},                          // its readers are no members
		"2 of 3 members":           {Workers: 2, Members: in.Members[:1]}, // one is away after an eviction
	} {
		if got := in.whoIsBehind(&change); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
