package incident_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// The snapshots are of Kafka 4.4.0. Those of a night or an outage come from TestNight in internal/lab/incident,
// and the times below are those at which the lab caused each fault.

// row is a rule or a kind of entry, a part of its summary, and its times of day. An empty time is not held.
type row struct{ what, says, began, ended string }

const (
	notYet = "not yet"
	// rowError is the default commit interval, and a heartbeat.
	rowError = 8 * time.Second
)

func (r row) fits(e report.Entry) bool {
	near := func(got *time.Time, want string) bool {
		if got == nil || want == "" || want == notYet {
			return want == "" || (got == nil) == (want == notYet)
		}
		at, err := time.Parse(time.DateTime, got.Format(time.DateOnly)+" "+want)
		return err == nil && got.Sub(at).Abs() <= rowError
	}
	return (e.Rule == r.what || string(e.Kind) == r.what) && strings.Contains(e.Summary, r.says) && near(&e.Began, r.began) && near(e.Ended, r.ended)
}

// wantRows wants the faults and deploys among some entries to be just these.
func wantRows(t *testing.T, group string, entries []report.Entry, rows ...row) {
	t.Helper()
	left := slices.DeleteFunc(slices.Clone(entries), func(e report.Entry) bool { return !e.IsFault() && e.Kind != report.DeployEntry })
	for _, r := range rows {
		if i := slices.IndexFunc(left, r.fits); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			t.Errorf("%s: no row is %+v", group, r)
		}
	}
	for _, e := range left {
		t.Errorf("%s: a row too many: %s %s from %s to %v: %s", group, e.Kind, e.Rule, e.Began.Format(time.TimeOnly), e.Ended, e.Summary)
	}
}

func load(t *testing.T, name string) *snapshot.Snapshot {
	t.Helper()
	snap, err := collect.Load(filepath.Join("testdata", name+".json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	return snap
}

func timelineOf(t *testing.T, name string) *report.Incident {
	t.Helper()
	past, err := incident.Timeline(load(t, name), checks.Options{}, allEvidence)
	if err != nil {
		t.Fatal(err)
	}
	return past
}

// digestOf tells of a span that ended just before the lab began to ask.
func digestOf(t *testing.T, snap *snapshot.Snapshot) *report.Digest {
	t.Helper()
	span := report.Span{From: time.Date(2027, 1, 2, 13, 25, 18, 0, time.UTC), Until: time.Date(2027, 1, 2, 13, 28, 35, 0, time.UTC)}
	digest, err := incident.Digest(snap, checks.Options{}, func(time.Time) (report.Span, error) { return span, nil })
	if err != nil {
		t.Fatal(err)
	}
	return digest
}

func wantDigest(t *testing.T, digest *report.Digest, rows map[string][]row, kind report.SharedKind, sharing ...string) {
	t.Helper()
	if len(digest.Groups) != len(rows) || !digest.Conclusive {
		t.Errorf("%d groups, and conclusive is %t", len(digest.Groups), digest.Conclusive)
	}
	for _, g := range digest.Groups {
		own := rows[*g.Group]
		if wantRows(t, *g.Group, g.Entries, own...); len(own) == 0 && g.Fate != report.Well {
			t.Errorf("%s is %s", *g.Group, g.Fate)
		} else if len(own) > 0 && (g.Fate != report.Hurt || !own[0].fits(*g.Cause)) {
			t.Errorf("%s is %s, with the cause %+v", *g.Group, g.Fate, g.Cause)
		}
	}
	if causes := digest.SharedCauses; len(causes) != 1 || causes[0].Kind != kind || !slices.Equal(causes[0].Groups, sharing) {
		t.Errorf("the shared causes are %+v", causes)
	}
}

func TestAStallAndTheRestartThatHaltedTheGroup(t *testing.T) {
	wantRows(t, "", timelineOf(t, "timeline-one-stall-then-a-restart").Entries,
		row{"poll/stalled", "on 127.42.2.17", "11:39:55", "11:42:48"}, row{"halt", "127.42.2.17 to time out", "11:41:58", "11:42:48"})
}

func TestACrashLoopIsNoDeploy(t *testing.T) {
	wantRows(t, "", timelineOf(t, "timeline-crash-loop").Entries,
		row{"restarts", "x7k2p on 127.42.10.5 and", "11:40:00", notYet}, row{"partition/stuck", "email.requests-2", "11:40:00", notYet})
}

func TestHindsight(t *testing.T) {
	for name, rows := range map[string][]row{
		"steady.kafka-python":              nil, // a new group works off the records that came while it started
		"eviction-at-defaults.java-kip848": {{what: "poll/evictions"}},
		"evictions.java":                   {{what: "poll/evictions"}},
	} {
		wantRows(t, name, timelineOf(t, "../../internal/grade/testdata/"+name+".history.snapshot").Entries, rows...)
	}
}

func TestANightOfFaults(t *testing.T) {
	database := []row{{"poll/stalled", "all 3 members", "13:26:27", "13:27:37"}}
	digest := digestOf(t, load(t, "night-of-faults"))
	wantDigest(t, digest, map[string][]row{
		"payments": {{"poll/stalled", "payments-3", "13:26:11", "13:28:11"}, {"halt", "payments-3", "13:27:27", "13:28:11"}},
		"refunds":  {{"poll/stalled", "refunds-3", "13:26:05", "13:27:48"}, {"halt", "refunds-3", "13:27:20", "13:27:48"}},
		"emails":   {{"restarts", "emails-1", "13:26:09", "13:27:27"}, {"rebalance/frequent", "", "13:26:09", "13:27:27"}},
		"invoices": {{"restarts", "invoices-1", "13:26:13", "13:28:02"}, {"rebalance/frequent", "", "13:26:13", "13:28:02"}},
		"search":   {{what: "slowdown/release"}, {what: "deploy", began: "13:26:09"}, {what: "deploy", began: "13:27:59"}},
		"ranking":  {{what: "slowdown/release"}, {what: "deploy", began: "13:26:13"}, {what: "deploy", began: "13:28:04"}},
		"ledger":   database, "audit": database, "tax": database, "analytics": nil,
	}, report.SharedMoment, "audit", "ledger", "tax")
	if first, last := *digest.Groups[0].Group, *digest.Groups[9].Group; first != "payments" || last != "analytics" {
		t.Errorf("the digest runs from %s to %s", first, last)
	}
	if diff := cmp.Diff(digest, digestOf(t, load(t, "night-of-faults-later"))); diff != "" {
		t.Errorf("a later run differs:\n%s", diff)
	}
}

func TestAnOutageBlamesNoMember(t *testing.T) {
	outage := row{what: "outage", began: "13:26:52"}
	// The members of two groups ended for want of a broker, and were not started again.
	dead := []row{outage, {what: "group/no-consumers", ended: notYet}}
	rows := map[string][]row{
		"java": {outage}, "java-848": {outage}, "librdkafka": {outage}, "librdkafka-848": {outage}, "franz-go": {outage},
		"sick": {{what: "poll/stalled", says: "sick-1", began: "13:26:27"}, outage}, "sarama": dead, "kafka-go": dead,
	}
	all := []string{"franz-go", "java", "java-848", "kafka-go", "librdkafka", "librdkafka-848", "sarama", "sick"}
	snap := load(t, "outage")
	digest := digestOf(t, snap)
	wantDigest(t, digest, rows, report.SharedOutage, all...)
	if diff := cmp.Diff(digest, digestOf(t, load(t, "outage-later"))); diff != "" {
		t.Errorf("a later run differs:\n%s", diff)
	}
	t.Run("in a snapshot that check saved", func(t *testing.T) {
		snap.Cluster.CommitLogs = nil
		wantDigest(t, digestOf(t, snap), rows, report.SharedOutage, all...)
	})
	t.Run("when one group is asked for", func(t *testing.T) {
		wantRows(t, "java", timelineOf(t, "outage-one-group").Entries, row{"outage", "the cluster was probably down", "13:26:52", ""})
	})
}

const hardCases = "../../internal/grade/testdata/hard/"

func TestAHaltThatHasNotEnded(t *testing.T) {
	wantRows(t, "", timelineOf(t, hardCases+"rebalance-waits-for-killed-pod").Entries,
		row{"poll/stalled", "on 127.42.2.17", "11:39:55", notYet}, row{"halt", "127.42.2.17 to rejoin or time out", "11:41:58", notYet})
}

// Thirty groups, saved by check. A host was lost at 11:47, and the broker was down from 11:56.
func TestThirtyGroups(t *testing.T) {
	digest, err := incident.Digest(load(t, hardCases+"dead-for-20-minutes"), checks.Options{}, allEvidence)
	if err != nil {
		t.Fatal(err)
	}
	var kinds []report.SharedKind
	for _, cause := range digest.SharedCauses {
		kinds = append(kinds, cause.Kind)
	}
	if !slices.Equal(kinds, []report.SharedKind{report.SharedMoment, report.SharedHost, report.SharedOutage}) {
		t.Fatalf("the shared causes are %+v", digest.SharedCauses)
	}
	outage := digest.SharedCauses[2]
	for _, g := range digest.Groups {
		for _, e := range g.Entries {
			if beganInOutage := e.Began.After(outage.Since.Add(-rowError)) && e.Began.Before(*outage.Until); beganInOutage && (e.Rule != "" || e.Kind == report.EvictionEntry) {
				t.Errorf("%s: %s", *g.Group, e.Summary)
			}
			if e.Rule == "poll/evictions" && e.Ended == nil {
				t.Errorf("%s: its one eviction has no end", *g.Group)
			}
		}
		if *g.Group == "finance-export-cron" && g.Fate == report.Hurt {
			t.Errorf("a job that ran on time is hurt: %+v", g.Cause)
		}
	}
}

// One broker of three was frozen from 14:20:01. Fetches from it hung, also in the groups whose coordinator was another.
func TestAFailoverBlamesNoMemberAndNoRecord(t *testing.T) {
	digest, err := incident.Digest(load(t, "failover"), checks.Options{}, allEvidence)
	if err != nil {
		t.Fatal(err)
	}
	rows, all := map[string][]row{}, []string{}
	for _, digit := range "012345678" {
		name := "orders" + string(digit)
		rows[name], all = []row{{what: "outage", says: "that broker was probably down", began: "14:20:01"}}, append(all, name)
	}
	wantDigest(t, digest, rows, report.SharedOutage, all...)
}

func TestAStallThatHasJustEndedIsNoSlowdown(t *testing.T) {
	digest, err := incident.Digest(load(t, "night"), checks.Options{}, allEvidence)
	if err != nil {
		t.Fatal(err)
	}
	ledger := slices.IndexFunc(digest.Groups, func(g report.GroupPast) bool { return *g.Group == "ledger" })
	wantRows(t, "ledger", digest.Groups[ledger].Entries, row{"poll/stalled", "all 3 members", "14:20:06", "14:21:16"})
}
