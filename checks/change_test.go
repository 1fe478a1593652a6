package checks_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
)

var changeRules = []string{"traffic/surge", "slowdown/release", "slowdown/shared"}

// stepAt is a partition's traffic that changes at one time.
func stepAt(at time.Duration, before, after float64) func(int, time.Duration) float64 {
	return func(_ int, now time.Duration) float64 {
		if now >= at {
			return after
		}
		return before
	}
}

// slowFrom has members handle half of their usual traffic from some time on.
func slowFrom(w *model, from time.Duration, members ...*consumer) {
	w.at(moment(from), func(time.Duration) {
		for _, c := range members {
			c.speed = 5
		}
	})
}

// withHalfSpeed is a situation in which all members have slowed together. Only history shows that they have.
func withHalfSpeed(name string, w want, stage func(*model)) situation {
	blind := w
	blind.first = "lag/growing"
	w.first, w.beneath = "slowdown/shared", append(slices.Clone(w.beneath), "lag/growing")
	return situation{name: name, want: w, blind: &blind, stage: func(w *model) { halfSpeed(w); stage(w) }}
}

// release replaces the members one by one with some of another speed.
func release(w *model, from, gap time.Duration, speed float64) {
	old := len(w.consumers)
	redeploy(w, from, gap)
	for _, c := range w.consumers[old:] {
		c.speed = speed
	}
}

// ledBy wants one of the rules about a change, with the lag beneath it, and neither of the others.
func ledBy(rule string, verdict report.Verdict, says ...string) want {
	others := slices.DeleteFunc(slices.Clone(changeRules), func(other string) bool { return other == rule })
	return want{verdict: verdict, first: rule, beneath: []string{"lag/growing"}, never: others, says: says}
}

func justGrowing(verdict report.Verdict) *want {
	return &want{verdict: verdict, first: "lag/growing", never: changeRules}
}

// Each of the model's four members is sent 10 records a second, and here manages 15.
func TestWhatChangedBeforeAGroupFellBehind(t *testing.T) {
	const pass, fail = report.Pass, report.Fail
	for _, s := range []situation{
		{
			name:  "traffic tripled",
			want:  ledBy("traffic/surge", pass, "traffic on orders rose from 40 to 120 records/s", `"members_needed":8`),
			blind: new(ledBy("traffic/surge", pass, "traffic on orders rose from 4")),
			stage: func(w *model) { w.topics[0].rate = stepAt(-3*minute, 5, 15) },
		},
		{name: "traffic doubled long ago", want: ledBy("traffic/surge", fail, "from 40 to 80 records/s"), stage: func(w *model) {
			w.born, w.topics[0].rate = -70*minute, stepAt(-24*minute, 5, 10)
		}},
		{name: "traffic rose on one topic of two", want: ledBy("traffic/surge", pass, `"topic":"returns"`), stage: func(w *model) {
			w.topics = append(w.topics, newTopic("returns", 4, 0))
			w.topics[1].rate = stepAt(-4*minute, 2, 20)
			w.all(func(c *consumer) { c.topics = []string{"orders", "returns"} })
		}},
		{
			name: "traffic rose with a deploy", want: ledBy("traffic/surge", pass, `"rule":"slowdown/release"`), blind: new(ledBy("traffic/surge", pass)),
			stage: func(w *model) { w.topics[0].rate = stepAt(-4*minute, 5, 15); release(w, -4*minute, 4*second, 15) },
		},
		{name: "a surge that is handled", stage: func(w *model) {
			w.topics[0].rate = stepAt(-3*minute, 5, 15)
			w.all(func(c *consumer) { c.speed = 40 })
		}},
		{name: "the first traffic is too much", want: *justGrowing(pass), stage: func(w *model) { w.topics[0].rate = stepAt(-3*minute, 0, 15) }},
		{name: "always too slow, and then more traffic", want: *justGrowing(fail), stage: func(w *model) { w.topics[0].rate = stepAt(-3*minute, 10, 20) }},
		{name: "traffic crept past the members' speed", want: *justGrowing(pass), stage: func(w *model) { w.topics[0].rate = stepAt(-8*minute, 7.2, 8.6) }},

		{
			name: "a slower release", want: ledBy("slowdown/release", pass, "all 4 members handle 20 records/s, down from 40", "at least 50% slower", `"fix":["Roll that deploy back."`),
			blind: justGrowing(pass), stage: func(w *model) { release(w, -4*minute, 10*second, 5) },
		},
		{name: "a slightly slower release", want: ledBy("slowdown/release", pass), blind: justGrowing(pass), stage: func(w *model) { release(w, -12*minute, 20*second, 8.5) }},
		{name: "a slower release, rolled out slowly", want: ledBy("slowdown/release", fail), blind: justGrowing(fail), stage: func(w *model) { release(w, -20*minute, 100*second, 5) }},
		{name: "a slower release under waves of traffic", want: ledBy("slowdown/release", fail), blind: justGrowing(fail), stage: func(w *model) {
			w.born = -70 * minute
			w.topics[0].rate = func(_ int, now time.Duration) float64 {
				if every(7*minute, 3*minute, since(-forever))(now) {
					return 6.5
				}
				return 4
			}
			release(w, -22*minute, 10*second, 4)
		}},
		{name: "a slower release, restarted in vain", want: ledBy("slowdown/release", fail), blind: justGrowing(fail), stage: func(w *model) {
			release(w, -20*minute, 10*second, 5)
			for _, old := range w.consumers[4:8] {
				ran := old.runs
				old.runs = func(t time.Duration) bool { return t < -8*minute && ran(t) }
				w.add(old.name, since(-8*minute+2*second)).speed = 5
			}
		}},
		{name: "a slower release on half of the members", want: ledBy("slowdown/release", pass, "2 of 4 members"), blind: justGrowing(pass), stage: func(w *model) {
			for _, old := range w.consumers[:2] {
				old.runs = between(-forever, -4*minute)
				w.add(old.name, since(-4*minute+2*second)).speed = 5
			}
		}},
		{name: "one replaced member is slow", want: *justGrowing(pass), stage: func(w *model) {
			w.consumers[0].runs = between(-forever, -4*minute)
			w.add("orders-1", since(-4*minute+2*second)).speed = 5
		}},
		{name: "a deploy to a group that was always too slow", want: *justGrowing(fail), stage: func(w *model) {
			w.all(func(c *consumer) { c.speed = 6 })
			release(w, -4*minute, 10*second, 6)
		}},
		{name: "one member was shut down, and the others are as fast as before", want: want{first: "group/missing-members", never: changeRules}, blind: justGrowing(pass), stage: func(w *model) {
			w.all(func(c *consumer) { c.speed = 11 })
			w.consumers[3].runs = between(-forever, -4*minute)
		}},
		{name: "a deploy of fewer members", want: want{first: "group/missing-members", never: changeRules}, blind: justGrowing(pass), stage: func(w *model) {
			w.all(func(c *consumer) { c.runs = between(-forever, -4*minute) })
			w.add("orders-5", since(-4*minute+2*second)).speed = 15
			w.add("orders-6", since(-4*minute+2*second)).speed = 15
		}},

		{
			name: "all slowed together", want: ledBy("slowdown/shared", pass, "all 4 members slowed at one time, from 40 to 20 records/s", "may make it worse"),
			blind: justGrowing(pass), stage: func(w *model) { slowFrom(w, -4*minute, w.consumers...) },
		},
		{
			name: "all slowed together, and were restarted in vain", want: ledBy("slowdown/shared", fail, "the new ones are slow too"), blind: justGrowing(fail),
			stage: func(w *model) { release(w, -8*minute, 10*second, 15); slowFrom(w, -14*minute, w.consumers...) },
		},
		{
			name: "all slowed together some time after a deploy", want: ledBy("slowdown/shared", pass, `"rule":"slowdown/release"`), blind: justGrowing(pass),
			stage: func(w *model) { release(w, -12*minute, 10*second, 15); slowFrom(w, -4*minute, w.consumers...) },
		},
		{
			name: "all slowed as the traffic rose", want: ledBy("slowdown/shared", pass, `"rule":"traffic/surge"`), blind: justGrowing(pass),
			stage: func(w *model) { w.topics[0].rate = stepAt(-4*minute, 5, 10); slowFrom(w, -4*minute, w.consumers...) },
		},
		{name: "one slowed", want: *justGrowing(pass), stage: func(w *model) { slowFrom(w, -4*minute, w.consumers[1]) }},
		{name: "each slowed at a time of its own", want: *justGrowing(fail), stage: func(w *model) {
			for i, c := range w.consumers {
				slowFrom(w, -time.Duration(4+7*i)*minute, c)
			}
		}},
		{name: "one is blocked during a surge that the others handle", want: want{verdict: fail, first: "poll/stalled", never: changeRules}, stage: func(w *model) {
			w.topics[0].rate, w.consumers[2].blocked = stepAt(-3*minute, 5, 7), since(-2*minute)
		}},
		{name: "all are blocked", want: want{verdict: fail, first: "poll/stalled", never: changeRules}, blind: &want{verdict: report.Inconclusive, first: "poll/stalled"}, stage: func(w *model) {
			w.all(func(c *consumer) { c.blocked = since(-2 * minute) })
		}},
		{name: "one is blocked during a surge that outruns the others", want: want{verdict: fail, first: "poll/stalled", also: []string{"traffic/surge"}}, stage: func(w *model) {
			w.topics[0].rate, w.consumers[2].blocked = stepAt(-4*minute, 5, 15), since(-2*minute)
		}},
	} {
		stage := s.stage
		s.stage = func(w *model) {
			w.all(func(c *consumer) { c.speed = 15 })
			stage(w)
		}
		t.Run(s.name, s.test)
	}
}

func TestACauseOfExcusedLagIsExcused(t *testing.T) {
	t.Parallel()
	w := newModel()
	slowFrom(w, -14*minute, w.consumers...)
	w.run()
	waiver := func(rule string) *checks.Policy {
		policy, err := checks.ReadPolicy(tempFile(t, "waivers: [{rule: "+rule+", reason: known}]"), today)
		if err != nil {
			t.Fatal(err)
		}
		return policy
	}
	withoutCause := asJSON(t, examine(t, w, false, checks.Options{}))
	for name, c := range map[string]struct {
		options checks.Options
		want    report.Verdict
	}{
		"the lag is in the baseline":       {checks.Options{Baseline: baselineOf(t, withoutCause)}, report.Pass},
		"the lag was milder then":          {checks.Options{Baseline: baselineOf(t, strings.ReplaceAll(withoutCause, `"critical"`, `"warning"`))}, report.Fail},
		"the lag is waived":                {checks.Options{Policy: waiver("lag/growing"), FailOn: report.Warning}, report.Pass},
		"only its cause is waived":         {checks.Options{Policy: waiver("slowdown/shared")}, report.Fail},
		"the baseline has neither of them": {checks.Options{Baseline: checks.EmptyBaseline()}, report.Fail},
	} {
		if result := examine(t, w, true, c.options); result.Verdict != c.want || result.Groups[0].Findings[0].Rule != "slowdown/shared" {
			t.Errorf("%s: %s, led by %s; want %s", name, result.Verdict, result.Groups[0].Findings[0].Rule, c.want)
		}
	}
}
