package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhatARuleDoesWithoutItsEvidence(t *testing.T) {
	needing := func(needs Need) *Rule {
		return &Rule{Needs: needs, Worst: report.Critical, Judge: func(Input) Outcome { return pass() }}
	}
	denied, failed := snapshot.Access{Status: snapshot.StatusDenied, Reason: "denied"}, snapshot.Access{Status: snapshot.StatusFailed, Reason: "failed"}
	unreadable := func(access snapshot.Access) tweak {
		return inEvidence(func(snap *snapshot.Snapshot) { snap.Topics[0].Partitions[0].Access = access })
	}
	checkScenes(t, needing(Offsets), asItIs, []sceneCase{
		{"there is no cluster", noCluster, "skipped", "needs a cluster"},
		{"the cluster has no such group", inEvidence(func(snap *snapshot.Snapshot) { snap.Groups = nil }), "skipped", "does not exist yet"},
		{"a log names no group, and there are no files", inMeasures(func(in *Input) { in.Name, in.Live = "", nil }), "skipped", "does not exist yet"},
		{"the broker says so", inGroup(func(g *snapshot.Group) { g.Described.Status = snapshot.StatusAbsent }), "skipped", "does not exist yet"},
		{"the latest description was refused", inGroup(func(g *snapshot.Group) { g.Described = denied }), "unknown", "denied"},
		{"there is no description", inGroup(func(g *snapshot.Group) { g.Views = nil }), "unknown", ""},
		{"Connect's workers have no offsets", with(asWorkers, unreadable(denied)), "skipped", "Connect"},
		{"the commits were refused", with(inGroup(func(g *snapshot.Group) { g.Fetched = denied }), unreadable(failed)), "unknown", "denied"},
		{"a partition was refused", unreadable(denied), "unknown", "denied"},
		{"its leader may be changing", unreadable(failed), "unknown pending", "failed"},
		{"that would be over by now", with(unreadable(failed), watchedFor(15)), "unknown", "failed"},
	})
	checkScenes(t, needing(Members), asItIs, []sceneCase{
		{"a rule about members needs no offsets", with(inGroup(func(g *snapshot.Group) { g.Fetched = denied }), unreadable(denied)), "passed", ""},
		{"Connect's workers are members", asWorkers, "passed", ""},
		{"consumers that assign partitions themselves are not", selfManaged, "skipped", "themselves"},
	})
	undecided := &Rule{Needs: Offsets, Worst: report.Critical, Judge: func(Input) Outcome { return pass().pendingIf(true) }}
	checkScenes(t, undecided, asItIs, []sceneCase{{"a refusal does not end the wait for the rest", unreadable(denied), "unknown pending", ""}})
	inapplicable := &Rule{Needs: Offsets, Worst: report.Critical, Judge: func(Input) Outcome { return skip("it does not apply") }}
	checkScenes(t, inapplicable, asItIs, []sceneCase{{"a rule that does not apply misses nothing", unreadable(denied), "skipped", ""}})
}

func TestTheFirstReasonForADoubtStands(t *testing.T) {
	if out := unknown("first", report.Critical).butUnknown("second", report.Critical); out.Reason != "first" {
		t.Errorf("got %q", out.Reason)
	}
}

func TestOnlyAStandInForANameIsCapitalised(t *testing.T) {
	for sentence, want := range map[string]string{"a member left.": "A member left.", "task 0 of s3 left.": "Task 0 of s3 left.", "orders-3 left.": "orders-3 left."} {
		var f Finding
		if f.say("%s", sentence); f.Details[0] != want {
			t.Errorf("got %q, want %q", f.Details[0], want)
		}
	}
}

func TestHowPartitionsAreNamed(t *testing.T) {
	checkAnswers(t, func(in Input) string { return namePartitions(in.Partitions[3:]) }, asItIs, []answerCase[string]{
		{"a few by name", asItIs, "orders-3, orders-4 and orders-5"},
		{"more, of two topics, by name too", func(s *scene) { s.addTopic("returns", 1) }, "orders-3, orders-4, orders-5 and returns-0"},
	})
}

func TestWhichPartitionsAreCurrent(t *testing.T) {
	checkAnswers(t, func(in Input) int { return len(in.current((*measure.Partition).Waits)) }, lastCommit(120), []answerCase[int]{
		{"all", asItIs, 6},
		{"one could not be read", inMeasures(func(in *Input) { in.Partitions[0].Log = nil }), 5},
		{"one is of a topic that the group has left", inMeasures(func(in *Input) { in.Partitions[0].Leftover = true }), 5},
	})
}
