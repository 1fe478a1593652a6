package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file has the ways in which a case changes the healthy scene, and holds a rule to its cases.

// A tweak changes one thing about a scene. Those that take the numbers of some partitions change all if they are given none.
type tweak func(*scene)

func with(tweaks ...tweak) tweak {
	return func(s *scene) {
		for _, change := range tweaks {
			change(s)
		}
	}
}

func asItIs(*scene)           {}
func withoutHistory(s *scene) { s.noHistory = true }
func selfManaged(s *scene)    { s.selfManaged = true }

func watchedFor(seconds int) tweak { return func(s *scene) { s.watched = seconds } }

// inEvidence changes the snapshot, and inMeasures what the rule is given after that has been measured.
func inEvidence(amend func(*snapshot.Snapshot)) tweak {
	return func(s *scene) { s.amends = append(s.amends, amend) }
}

func inMeasures(adjust func(*Input)) tweak {
	return func(s *scene) { s.adjusts = append(s.adjusts, adjust) }
}

func inGroup(amend func(*snapshot.Group)) tweak {
	return inEvidence(func(snap *snapshot.Snapshot) { amend(&snap.Groups[0]) })
}

// inMembers changes the members with some ids, or all, in descriptions and in history.
func inMembers(amend func(*snapshot.Member), ids ...string) tweak {
	return inGroup(func(g *snapshot.Group) {
		described := mapped(g.Views, func(v snapshot.View) []snapshot.Member { return v.Members })
		for _, list := range append(described, mapped(g.History.Generations, func(r snapshot.Generation) []snapshot.Member { return r.Members })...) {
			for i := range list {
				if len(ids) == 0 || slices.Contains(ids, list[i].ID) {
					amend(&list[i])
				}
			}
		}
	})
}

// members starts a generation. "a b" share the partitions evenly, "a:0,1 b:" hold those listed, and "a2" is a new member with the name of a.
func members(age int, round string) tweak { return func(s *scene) { s.rounds[age] = round } }

func ofType(kind snapshot.GroupType) tweak { return inGroup(func(g *snapshot.Group) { g.Type = kind }) }

func inState(state snapshot.State) tweak {
	return inGroup(func(g *snapshot.Group) { g.Views[len(g.Views)-1].State = state })
}

func onLogs(partitions []int, change func(*sceneLog)) tweak {
	return func(s *scene) {
		for i, l := range s.logs {
			if len(partitions) == 0 || slices.Contains(partitions, i) {
				change(l)
			}
		}
	}
}

// sinceAge makes an offset run at a rate from an age on.
func sinceAge(from int, rate float64, before func(int) int64) func(int) int64 {
	return func(age int) int64 {
		if age >= from {
			return before(age)
		}
		return before(from) + int64(rate*float64(from-age))
	}
}

// sent changes the records a second that arrive from an age on, and handled those that are committed.
func sent(from int, rate float64, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) { l.end = sinceAge(from, rate, l.end) })
}

func handled(from int, rate float64, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) {
		position := sinceAge(from, rate, l.position)
		l.position = func(age int) int64 { return min(position(age), l.end(age)) }
	})
}

// lastCommit ends the commits at an age. At sceneBorn there has never been one.
func lastCommit(at int, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) {
		before := l.position
		l.position = func(age int) int64 {
			if age < at {
				return snapshot.NoOffset
			}
			return before(age)
		}
	})
}

func commitsEvery(seconds int, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) { l.commitEvery = seconds })
}

// logs adds a line to app.log. The lines are numbered from 1, and are Java's unless they say otherwise.
func logs(age int, e snapshot.LogEvent) tweak {
	return func(s *scene) {
		e := e
		e.At, e.Origin, e.File, e.Line = sceneAgo(age), cmp.Or(e.Origin, snapshot.OriginJava), "app.log", int64(len(s.events)+1)
		s.events = append(s.events, e)
	}
}

var (
	named     = inMeasures(func(in *Input) { in.Named = true })
	quietLog  = func(s *scene) { s.events = []snapshot.LogEvent{} }
	noCluster = inEvidence(func(snap *snapshot.Snapshot) { *snap = snapshot.Snapshot{Log: snap.Log, Dumps: snap.Dumps} })
)

func expecting(expected Expected) tweak {
	return func(s *scene) {
		s.subject.RunsEvery = expected.RunsEvery
		inMeasures(func(in *Input) { in.Expected = expected })(s)
	}
}

// afterRules gives the rule the findings of some that run before it.
func afterRules(earlier ...*Rule) tweak {
	return inMeasures(func(in *Input) {
		for _, rule := range earlier {
			in.Found = append(in.Found, rule.Run(*in).Findings...)
		}
	})
}

// afterFinding gives the rule an earlier finding about some partitions, or about the whole group.
func afterFinding(rule *Rule, severity report.Severity, cause Cause, partitions ...int) tweak {
	return inMeasures(func(in *Input) {
		f := newFinding(severity, report.Observed, report.Subject{}, "an earlier finding")
		f.Rule, f.rule, f.Cause = rule.ID, rule, cause
		for _, i := range partitions {
			f.Scope = append(f.Scope, in.Partitions[i])
		}
		in.Found = append(in.Found, f)
	})
}

// sceneCase is a change of the scene, and how a rule must end on it.
type sceneCase struct {
	name  string
	stage tweak
	// want has the severity of each finding, then the status unless it is "failed", then "pending" if the rule asks for more time.
	want string
	// says has phrases, parted by " | ", that the outcome must hold as [outcomeText] writes it. It must not hold one that starts with "!".
	says string
}

// checkScenes runs a rule on each case. base is what they all have in common.
func checkScenes(t *testing.T, rule *Rule, base tweak, cases []sceneCase) {
	t.Helper()
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			in := staged(base, test.stage)
			out := rule.LookInside(in, rule.Run(in))
			got := mapped(out.Findings, func(f Finding) string { return f.Severity.String() })
			if out.Status != report.Failed {
				got = append(got, string(out.Status))
			}
			if out.Pending {
				got = append(got, "pending")
			}
			text := outcomeText(out)
			unmet := filter(strings.Split(test.says, " | "), func(phrase string) bool {
				phrase, forbidden := strings.CutPrefix(phrase, "!")
				return strings.Contains(text, phrase) == forbidden
			})
			if strings.Join(got, " ") != test.want || len(unmet) > 0 {
				t.Errorf("got %q, want %q; unmet: %q\n%s", got, test.want, unmet, text)
			}
		})
	}
}

// outcomeText has all of an outcome's words, and for each finding its confidence, member, scope and the names of its evidence.
func outcomeText(out Outcome) string {
	text := out.Reason
	for _, f := range out.Findings {
		text += fmt.Sprintf("\n%s (%s) member=%s scope=%v affects=%v evidence=%v\n%s\nfix: %s\nor: %v\nwon't help: %v\nedits: %v",
			f.Summary, f.Confidence, f.Subject.MemberID, partitionNames(f.Scope), partitionNames(f.Affects), slices.Sorted(maps.Keys(f.Evidence)),
			strings.Join(f.Details, " "), strings.Join(f.Fix, " "), f.Alternatives, f.WontHelp, f.Edits)
	}
	return text
}

// answerCase is a change of the scene, and what a question that several rules ask must then give.
type answerCase[T comparable] struct {
	name  string
	stage tweak
	want  T
}

func checkAnswers[T comparable](t *testing.T, ask func(Input) T, base tweak, cases []answerCase[T]) {
	t.Helper()
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			if got := ask(staged(base, test.stage)); got != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestTheHealthySceneIsValidAndHasNoFault(t *testing.T) {
	for name, stage := range map[string]tweak{"with history": asItIs, "watched without it": with(withoutHistory, watchedFor(40)), "self-managed": selfManaged} {
		in := staged(stage)
		if err := in.Snapshot.Validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, rule := range All() {
			if out := rule.Run(in); out.Worst() > report.Info || out.Status == report.Unknown {
				t.Errorf("%s: %s gave %s", name, rule.ID, outcomeText(out))
			}
		}
	}
}

func TestAStagedFaultIsMeasured(t *testing.T) {
	checkScenes(t, &lagGrowing, asItIs, []sceneCase{
		{"a member handles half of what it is sent", handled(120, 5, 0, 1), "warning", "20 records/s arrive and 10 are consumed | member=a"},
		{"its traffic has doubled", with(sent(120, 20, 0, 1), handled(120, 10, 0, 1)), "warning", "lag grows by 20 records/s"},
	})
	checkScenes(t, &pollStalled, asItIs, []sceneCase{{"a member stopped two minutes ago", lastCommit(120, 2, 3), "critical", "member=b"}})
}
