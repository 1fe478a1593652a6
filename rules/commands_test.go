package rules

import (
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestAResetUsesTheToolOfItsKindOfGroup(t *testing.T) {
	byOffset := func(n int) func(Input, *Finding) {
		return func(in Input, f *Finding) { in.resetTo(f, in.Partitions[:n], []int64{7, 9}) }
	}
	toStart := func(in Input, f *Finding) { in.resetBy(f, toEarliest, in.Partitions[0]) }
	for _, test := range []struct {
		name  string
		kind  snapshot.GroupType
		reset func(Input, *Finding)
		want  string
	}{
		{"a classic group", snapshot.TypeClassic, byOffset(1), "Reset it" + report.CommandMark + "kafka-consumer-groups"},
		{"a streams group", snapshot.TypeStreams, byOffset(1), "4.2 or later" + report.CommandMark + "kafka-streams-groups"},
		{"a share group to its log start", snapshot.TypeShare, toStart, "4.2 or later" + report.CommandMark + "kafka-share-groups"},
		{"a share group to an offset", snapshot.TypeShare, byOffset(1), "4.4 or later"},
		{"a share group to several", snapshot.TypeShare, byOffset(2), "4.4 or later"},
	} {
		var f Finding
		f.advise("Reset it.")
		if test.reset(staged(ofType(test.kind)), &f); !strings.Contains(f.Fix[0], test.want) {
			t.Errorf("%s: %q lacks %q", test.name, f.Fix[0], test.want)
		}
	}
}

func TestACommandLogsInOnlyWhereKdoctorDid(t *testing.T) {
	const plain = "kafka-topics --bootstrap-server $BROKER --list"
	connected := func(c snapshot.Connection) tweak {
		return inEvidence(func(snap *snapshot.Snapshot) { snap.Cluster.Connection = c })
	}
	checkAnswers(t, func(in Input) string { return in.tool("kafka-topics", "--list") }, asItIs, []answerCase[string]{
		{"a file without a login", connected(snapshot.Connection{Properties: "c.properties"}), plain},
		{"a login from a file", connected(snapshot.Connection{Secured: true, Properties: "c.properties"}), "kafka-topics --bootstrap-server $BROKER --command-config c.properties --list"},
		{"a login from flags", connected(snapshot.Connection{Secured: true}), "kafka-topics --bootstrap-server $BROKER --command-config " + askForProperties + " --list"},
	})
}

func TestTheRecordInHand(t *testing.T) {
	for _, test := range []struct {
		name             string
		family           clients.Family
		start, committed int64
		want             int64
	}{
		{"Java commits up to it", clients.Java, 0, 50, 50},
		{"librdkafka commits past it", clients.Librdkafka, 0, 50, 49},
		{"no record lies before the log start", clients.Librdkafka, 50, 50, 50},
	} {
		if got := recordInHand(&measure.Partition{Start: test.start, Committed: test.committed}, clients.Client{Family: test.family}); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}

func TestAFrameworkThatOwnsThePollLoopIsAdvisedInItsOwnSettings(t *testing.T) {
	for want, client := range map[string]clients.Client{
		"tasks.max":           {Family: clients.Java, Framework: clients.Connect},
		"num.stream.threads":  {Family: clients.Java, Framework: clients.Streams},
		"concurrently by key": {Family: clients.Java},
	} {
		if got := fasterStep(client, 2); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
