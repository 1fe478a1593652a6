package rules

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/report"
)

func TestWhenAndWhereAFindingsTroubleBegan(t *testing.T) {
	// origin gives the seconds since the trouble began, its hosts and the number of its pods.
	origin := func(cause Cause, change func(*Finding)) func(Input) string {
		return func(in Input) string {
			f := newFinding(report.Critical, report.Inferred, report.Subject{MemberID: "b", Host: "10.0.0.2"}, "")
			f.Cause = cause
			change(&f)
			o, seconds := f.OriginIn(in.Group), 0.0
			if !o.Since.IsZero() {
				seconds = sceneNow.UTC().Sub(o.Since).Seconds()
			}
			return fmt.Sprint(seconds, o.Hosts, len(o.Pods))
		}
	}
	const nothing = "0 [] 0"
	asFound, stalled := func(*Finding) {}, bStopped(120)
	checkAnswers(t, origin(evictions, asFound), stalled, []answerCase[string]{
		{"a member's fault is on its host", asItIs, "120 [10.0.0.2] 0"},
		{"and in its pod", inPod("n1", "b"), "120 [10.0.0.2] 1"},
		{"an undated backlog does not date it", inMeasures(func(in *Input) { in.Partitions[2].Dated, in.Partitions[3].Dated = false, false }), "0 [10.0.0.2] 0"},
		{"nor does an old marker", with(sent(600, 0, 0), inMeasures(func(in *Input) { in.Partitions[0].Age, in.Partitions[0].Dated = 5*in.Partitions[2].Age, true })), "120 [10.0.0.2] 0"},
		{"a log alone has no origin", noCluster, nothing},
	})
	checkAnswers(t, origin(evictions, func(f *Finding) { f.Severity = report.Info }), stalled, []answerCase[string]{{"nor has what is over", asItIs, nothing}})
	checkAnswers(t, origin(evictions, func(f *Finding) { f.AboutConfig = true }), stalled, []answerCase[string]{{"nor a config that is yet to ship", asItIs, nothing}})
	checkAnswers(t, origin(evictions, func(f *Finding) { f.Subject.Host = "" }), stalled, []answerCase[string]{{"a finding may name no host", inPod("n1", "b"), "120 [] 0"}})
	checkAnswers(t, origin(stuckPartition, asFound), stalled, []answerCase[string]{{"a record is at fault on any host", asItIs, "120 [] 0"}})
	checkAnswers(t, origin(missingMembers, asFound), members(60, "a b"), []answerCase[string]{{"missing members are where they ran", asItIs, "0 [10.0.0.3] 0"}})
	checkAnswers(t, origin(noConsumers, asFound), with(members(600, "a b"), members(60, "")), []answerCase[string]{{"an empty group is where its last members ran", asItIs, "60 [10.0.0.1 10.0.0.2] 0"}})
}
