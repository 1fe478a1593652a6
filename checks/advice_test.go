package checks_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/snapshot/redact"
)

// cutLog stops the group a minute ago, and takes some records off the end of orders-0.
func cutLog(w *model, records int64) {
	w.topics[0].rate = quietSince(-2*minute, 5)
	w.stop(-minute, forever)
	w.amend = func(s *snapshot.Snapshot) {
		log := &s.Topics[0].Partitions[0]
		log.End, log.Stable, log.TimeIndex = snapshot.Series{{At: epoch, Offset: max(10, log.End.Last().Offset-records)}}, nil, nil
	}
}

// judged gives the snapshot of a model, after a further change, and the finding of a rule.
func judged(t *testing.T, w *model, history bool, rule string, change func(*snapshot.Snapshot)) (*snapshot.Snapshot, report.Finding) {
	t.Helper()
	var last *snapshot.Snapshot
	staged := w.amend
	w.amend = func(s *snapshot.Snapshot) {
		if staged != nil {
			staged(s)
		}
		if last = s; change != nil {
			change(s)
		}
	}
	defer func() { w.amend = staged }()
	result := examine(t, w, history, checks.Options{})
	return last, findingOf(t, result, rule)
}

func findingOf(t *testing.T, r *report.Report, rule string) report.Finding {
	t.Helper()
	findings := r.Groups[0].Findings
	i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Rule == rule })
	if i < 0 {
		t.Fatalf("no %s in %+v", rule, findings)
	}
	return findings[i]
}

func TestACommitPastTheEndGoesBackNoFurtherThanNeeded(t *testing.T) {
	for name, c := range map[string]struct {
		cut     int64
		history bool
		first   string
	}{
		"truncated":          {5, true, "--to-datetime"},
		"truncated, undated": {5, false, "--to-offset"},
		"made again":         {1 << 40, true, "--to-earliest"},
	} {
		w := newModel()
		cutLog(w, c.cut)
		w.run()
		_, f := judged(t, w, c.history, "lag/offset-ahead", nil)
		if !strings.Contains(f.Commands[0], c.first) || !strings.Contains(f.Commands[len(f.Commands)-1], "--to-earliest") {
			t.Errorf("%s: the fix is %q", name, f.Fix)
		}
	}
}

func TestCommandsReachTheClusterAsKdoctorDid(t *testing.T) {
	w := newModel()
	cutLog(w, 1<<40)
	w.run()
	brokers := []string{"kafka-1.corp:9093", "[::1]:9093"}
	for want, connection := range map[string]snapshot.Connection{
		"kafka-consumer-groups --bootstrap-server $BROKER --group":                                {},
		"kafka-consumer-groups.sh --bootstrap-server kafka-1.corp:9093 --group":                   {Bootstrap: brokers[:1], Scripts: true},
		"--bootstrap-server 'kafka-1.corp:9093,[::1]:9093' --command-config '/corp/a b' --group":  {Bootstrap: brokers, Secured: true, Properties: "/corp/a b"},
		`--bootstrap-server kafka-1.corp:9093 --command-config "${CLIENT_PROPERTIES:?set it to a`: {Bootstrap: brokers[:1], Secured: true},
	} {
		snap, f := judged(t, w, true, "lag/offset-ahead", func(s *snapshot.Snapshot) { s.Cluster.Connection = connection })
		if !strings.Contains(f.Commands[0], want) || f.Steps()[0].Command != f.Commands[0] {
			t.Errorf("the fix is %q, want %q in it", f.Fix, want)
		}
		redacted, err := checks.Judge(new(redact.Names).Snapshot(snap), checks.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if command := findingOf(t, redacted, "lag/offset-ahead").Commands[0]; strings.Contains(command, "corp") || strings.Contains(command, "order") {
			t.Errorf("redacted, the command is %s", command)
		}
	}
}

func TestAQuotaThatOtherGroupsShare(t *testing.T) {
	quota := snapshot.Quota{ClientID: &snapshot.QuotaName{Name: "orders-1"}, BytesPerSecond: 12_000}
	// other adds a group that keeps up with the same records, under the same client ids.
	healthy := newModel()
	healthy.run()
	other := func(s *snapshot.Snapshot) {
		var twin snapshot.Group
		snap, _ := judged(t, healthy, true, "assignor/eager", nil)
		encoded, _ := json.Marshal(snap.Groups[0])
		if err := json.Unmarshal(encoded, &twin); err != nil {
			t.Fatal(err)
		}
		twin.Name = "other_group"
		s.Groups = append(s.Groups[:1:1], twin)
	}
	w := newModel()
	w.consumers[0].blocked, w.amend = since(-3*minute), withSizes(quota)
	w.run()

	snap, stall := judged(t, w, true, "poll/stalled", nil)
	if !strings.Contains(stall.Fix[0], "fetch-throttle-time-avg") || !slices.ContainsFunc(stall.Alternatives, func(a report.Alternative) bool { return a.Rule == "lag/throttled" }) {
		t.Errorf("alone, the stall has the fix %q and the alternatives %+v", stall.Fix, stall.Alternatives)
	}
	other(snap)
	both, err := checks.Judge(snap, checks.Options{})
	if err != nil {
		t.Fatal(err)
	}
	first := both.Groups[0].Findings[0]
	if first.Rule != "lag/throttled" || !strings.Contains(strings.Join(first.Details, " "), "group other_group") {
		t.Errorf("with the other group, the first finding is %+v", first)
	}

	// No quota explains a member that has had nothing for longer than its pause.
	w = newModel()
	w.consumers[0].blocked, w.amend = since(-4*minute), withSizes(snapshot.Quota{ClientID: quota.ClientID, BytesPerSecond: 1 << 20})
	w.run()
	snap, _ = judged(t, w, true, "poll/stalled", nil)
	other(snap)
	if both, err = checks.Judge(snap, checks.Options{}); err != nil || both.Groups[0].Findings[0].Rule != "poll/stalled" {
		t.Errorf("under a quota that suffices for both, got %+v, %v", both.Groups[0].Findings, err)
	}
}
