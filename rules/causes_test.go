package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
)

// twoPartitions gives scopes for findings that are made by hand.
func twoPartitions() (first, second []*measure.Partition) {
	return []*measure.Partition{{ID: 0}}, []*measure.Partition{{ID: 1}}
}

func findingOf(rule *Rule, severity report.Severity, cause Cause, scope []*measure.Partition) Finding {
	f := newFinding(severity, report.Observed, report.Subject{}, rule.ID)
	f.Rule, f.rule, f.Cause, f.Scope = rule.ID, rule, cause, scope
	return f
}

func TestWhatASymptomFoldsUnder(t *testing.T) {
	here, there := twoPartitions()
	stall := func(scope []*measure.Partition) Finding {
		return findingOf(&pollStalled, report.Critical, blockedMember, scope)
	}
	lag := func(scope []*measure.Partition) Finding {
		return findingOf(&lagGrowing, report.Warning, tooSlow, scope)
	}
	slight := func(f Finding) Finding { f.Severity = report.Info; return f }
	planned := func(f Finding) Finding { f.AboutConfig = true; return f }
	evicted := findingOf(&pollEvictions, report.Critical, evictions, there)
	for _, test := range []struct {
		name    string
		symptom Finding
		earlier []Finding
		want    int
	}{
		{"a stall on its partition", lag(here), []Finding{stall(here)}, 0},
		{"a stall on another", lag(here), []Finding{stall(there)}, -1},
		{"the one of two stalls that touches it", lag(here), []Finding{stall(there), stall(here)}, 1},
		{"the first of two that cover it together", lag(slices.Concat(here, there)), []Finding{stall(there), stall(here)}, 0},
		{"a stall of the whole group", lag(here), []Finding{stall(nil)}, 0},
		{"lag of the whole group under a stall of a part", lag(nil), []Finding{stall(here)}, -1},
		{"evictions, which stop every member", lag(here), []Finding{evicted}, 0},
		{"evictions, whatever is found after them", lag(here), []Finding{evicted, stall(there)}, 0},
		{"a warning under information", lag(here), []Finding{slight(stall(here))}, -1},
		{"information under information", slight(lag(here)), []Finding{slight(stall(here))}, 0},
		{"live lag under a config that has yet to ship", lag(here), []Finding{planned(stall(here))}, -1},
	} {
		if got := test.symptom.CauseAmong(test.earlier); got != test.want {
			t.Errorf("%s: it folds under %d, want %d", test.name, got, test.want)
		}
	}
	for name, test := range map[string]struct {
		earlier Finding
		want    bool
	}{"a stall": {stall(here), true}, "a past stall": {slight(stall(here)), false}, "a config": {planned(stall(here)), false}} {
		if explained := lagGrowing.explainedBy([]Finding{test.earlier}); explained.covers(here) != test.want || explained.covers(nil) {
			t.Errorf("%s on one partition: want %t for the lag there, and false for that of the whole group", name, test.want)
		}
	}
}

func TestBeneathAFaultOfTheClusterOnlyTheAdviceOnRetentionStands(t *testing.T) {
	advice := func(rule *Rule, cause Cause) string {
		f, root := findingOf(rule, report.Warning, 0, nil), findingOf(&brokerSlow, report.Critical, cause, nil)
		f.advise("Its own step.")
		f.FoldUnder(&root)
		return f.Fix[0]
	}
	for _, cause := range []Cause{offlinePartition, fewReplicas, commitsRefused, slowBroker, noCoordinator} {
		if got := advice(&lagGrowing, cause); !strings.HasPrefix(got, "Leave the consumers as they are") {
			t.Errorf("lag beneath cause %d advises %q", cause, got)
		}
	}
	if loss, lag := advice(&lagRetentionRisk, slowBroker), advice(&lagGrowing, blockedMember); loss != "Its own step." || lag != "Its own step." {
		t.Errorf("a loss beneath a slow broker advises %q, and lag beneath a stall %q", loss, lag)
	}
}

func TestABrokerIsSuspectedOnlyByAFindingAboutConsumers(t *testing.T) {
	suspects := func(cause Cause, brokers ...int32) bool {
		return (&Finding{Cause: cause, brokers: brokers}).SuspectsBroker()
	}
	if !suspects(tooSlow, 1) || suspects(tooSlow) || suspects(slowBroker, 1) {
		t.Error("want a suspicion for a slow member that names a broker, and none where it names none or the broker is blamed")
	}
}

func TestWhetherTheBrokerHoldsAPartitionBack(t *testing.T) {
	affects := inMeasures(func(in *Input) { in.Found[0].Affects = in.Partitions[:2] })
	checkAnswers(t, func(in Input) bool { return in.heldBack(in.Partitions[0]) }, asItIs, []answerCase[bool]{
		{"a quota", afterFinding(&lagThrottled, report.Warning, throttled, 0), true},
		{"a quota on another partition", afterFinding(&lagThrottled, report.Warning, throttled, 1), false},
		{"a transaction holds the offsets of its owner's other partition", with(afterFinding(&lagOpenTransaction, report.Warning, pendingOffsets, 1), affects), true},
		{"a stall is the member's own", afterFinding(&pollStalled, report.Critical, blockedMember, 0), false},
	})
}

func TestSignsOfASecondFault(t *testing.T) {
	stall := func(severity report.Severity, partitions ...int) tweak {
		return afterFinding(&pollStalled, severity, blockedMember, partitions...)
	}
	first, oldBacklog := stall(report.Critical, 0, 1), handled(300, 5, 4, 5)
	cLeft := func(age int) tweak { return members(age, "a:0,1 b:2,3,4,5") }
	checkAnswers(t, func(in Input) bool { return Unexplained(in.Group, in.Found) }, with(withoutHistory, watchedFor(30), lastCommit(120, 0, 1)), []answerCase[bool]{
		{"one member has stalled, and the others are well", first, false},
		{"the others have a few seconds of records waiting", with(first, handled(60, 9, 4, 5)), false},
		{"the stall is only information", stall(report.Info, 0, 1), true},
		{"the finding is no cause of lag", afterFinding(&lagDataLoss, report.Critical, deletedRecords, 0, 1), true},
		{"another member has an old backlog", with(first, oldBacklog), true},
		{"evictions would explain that", with(afterFinding(&pollEvictions, report.Critical, evictions), oldBacklog), false},
		{"another member's commit is late", with(first, lastCommit(10, 4, 5)), true},
		{"it is among the stalled", with(stall(report.Critical, 0, 1, 4), lastCommit(10, 4, 5)), false},
		{"another member left while the group was watched", with(first, cLeft(20)), true},
		{"it was among the stalled", with(stall(report.Critical, 0, 1, 4), cLeft(20)), false},
		{"it left before that", with(first, cLeft(20), inMeasures(func(in *Input) { in.Timeline.Departures[0].At = sceneAgo(200) })), false},
	})
}

func TestOutcomesUnderTwoReadingsOfTheClocks(t *testing.T) {
	here, _ := twoPartitions()
	stall, open := found(findingOf(&pollStalled, report.Critical, blockedMember, here)), unknown("not yet", report.Critical)
	lag := func(severity report.Severity) Outcome { return found(findingOf(&lagGrowing, severity, 0, here)) }
	for _, test := range []struct {
		name             string
		outcomes, others []Outcome
		// want is of the last outcome.
		want string
	}{
		{"both pass", []Outcome{pass()}, []Outcome{pass()}, "passed false"},
		{"only one shows a stall", []Outcome{stall}, []Outcome{pass()}, "unknown true"},
		{"this one asks for time", []Outcome{pass().pendingIf(true)}, []Outcome{pass()}, "passed true"},
		{"the other asks for time", []Outcome{pass()}, []Outcome{pass().pendingIf(true)}, "passed true"},
		{"only this one cannot tell", []Outcome{open}, []Outcome{pass()}, "unknown true"},
		{"neither can tell", []Outcome{open}, []Outcome{open}, "unknown false"},
		{"both show lag and its stall", []Outcome{stall, lag(report.Warning)}, []Outcome{stall, lag(report.Warning)}, "failed false"},
		{"both show lag, and only one its stall", []Outcome{stall, lag(report.Warning)}, []Outcome{pass(), lag(report.Warning)}, "unknown true"},
		{"that lag is only information", []Outcome{stall, lag(report.Info)}, []Outcome{pass(), lag(report.Info)}, "failed false"},
	} {
		joined := ByEitherClock(test.outcomes, test.others)
		if last := joined[len(joined)-1]; fmt.Sprint(last.Status, " ", last.Pending) != test.want {
			t.Errorf("%s: status %s and pending %t, want %s", test.name, last.Status, last.Pending, test.want)
		}
	}
}
