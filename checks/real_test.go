package checks_test

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// realSnapshots has groups that were staged on real brokers.
const realSnapshots = "../internal/grade/testdata"

func load(t *testing.T, path string) *snapshot.Snapshot {
	t.Helper()
	snap, err := collect.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return snap
}

func judge(t *testing.T, snap *snapshot.Snapshot) []report.Group {
	t.Helper()
	result, err := checks.Judge(snap, checks.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Groups
}

// lead is the first finding above info, or the zero finding.
func lead(g report.Group) report.Finding {
	if len(g.Findings) == 0 || g.Findings[0].Severity == report.Info {
		return report.Finding{}
	}
	return g.Findings[0]
}

func roots(g report.Group) (rules []string) {
	for _, f := range g.Findings {
		if f.CausedBy == nil && f.Severity > report.Info {
			rules = append(rules, f.Rule)
		}
	}
	return rules
}

// Each row of expected.tsv is a group that an earlier release got wrong, model-labelled before kdoctor ran.
func TestHardSnapshots(t *testing.T) {
	file, err := os.Open(filepath.Join(realSnapshots, "hard", "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	oneOf := func(choices, got string) bool {
		return choices == "any" || slices.Contains(strings.Split(choices, "|"), got)
	}
	for _, row := range rows[1:] {
		name, group, verdict, first, leaders, says, never, truth := row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7]
		t.Run(name+"/"+group, func(t *testing.T) {
			groups := judge(t, load(t, filepath.Join(realSnapshots, "hard", name+".json.gz")))
			g := groups[slices.IndexFunc(groups, func(g report.Group) bool { return *g.Name == group })]
			got := lead(g).Rule
			if got == "" {
				got = "none"
			}
			missing := slices.ContainsFunc(strings.Fields(leaders), func(rule string) bool { return rule != "-" && !slices.Contains(roots(g), rule) })
			if !oneOf(verdict, string(g.Verdict)) || !oneOf(first, got) || missing {
				t.Errorf("%s, with the causes %v; expected.tsv wants %s, with %s first and these among the causes: %s. What was staged: %s", g.Verdict, roots(g), verdict, first, leaders, truth)
			}
			for i := range g.Findings {
				g.Findings[i].WontHelp = nil
			}
			text, err := json.Marshal(g.Findings)
			if err != nil || (says != "-" && !regexp.MustCompile(says).Match(text)) || (never != "-" && regexp.MustCompile(never).Match(text)) {
				t.Errorf("the findings must match %s and not %s: %s (%v)", says, never, text, err)
			}
		})
	}
}

// A member whose commits are two minutes apart rejoined 3m23s after its last one, with a poll limit of 5m.
func TestALeaveLongBeforeThePollLimitIsNoEviction(t *testing.T) {
	groups := judge(t, load(t, filepath.Join(realSnapshots, "hard", "dead-for-20-minutes.json.gz")))
	g := groups[slices.IndexFunc(groups, func(g report.Group) bool { return *g.Name == "s3-sink-archive" })]
	if slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Rule == "poll/evictions" }) {
		t.Errorf("it is taken for one: %+v", g.Findings)
	}
}

// eachRealGroup holds the report on each real snapshot against that on a changed copy.
func eachRealGroup(t *testing.T, change func(seed int, s *snapshot.Snapshot) string, compare func(before, after report.Group) bool) {
	paths, _ := filepath.Glob(filepath.Join(realSnapshots, "*.json.gz"))
	hard, _ := filepath.Glob(filepath.Join(realSnapshots, "hard", "*.json.gz"))
	if len(paths) == 0 || len(hard) == 0 {
		t.Fatal("no snapshots in", realSnapshots)
	}
	for seed, path := range append(paths, hard...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			snap := load(t, path)
			before := judge(t, snap)
			how := change(seed, snap)
			for i, after := range judge(t, snap) {
				if !compare(before[i], after) {
					t.Errorf("%s: %s was %s with %v, and is %s with %v", how, *after.Name, before[i].Verdict, roots(before[i]), after.Verdict, roots(after))
				}
			}
		})
	}
}

// sameOrInconclusive allows less to be known, but no other cause, no pass for a sick group and no critical for a healthy one.
func sameOrInconclusive(before, after report.Group) bool {
	switch was, is := lead(before), lead(after); {
	case was.Rule == is.Rule, slices.Contains(roots(before), is.Rule) && before.Verdict == after.Verdict:
		return after.Verdict != report.Pass || before.Verdict == report.Pass
	case causeInDoubt(before, after) && before.Verdict == after.Verdict:
		return true
	case was.Rule == "" && before.Verdict == report.Pass:
		return is.Severity < report.Critical
	}
	return after.Verdict == report.Inconclusive
}

// causeInDoubt reports whether the rule that led is now given as unknown, and its symptom leads in its place.
func causeInDoubt(before, after report.Group) bool {
	was, is := lead(before), lead(after)
	wasSymptom := slices.ContainsFunc(before.Findings, func(f report.Finding) bool {
		return f.Rule == is.Rule && f.CausedBy != nil && *f.CausedBy == was.Fingerprint
	})
	return wasSymptom && slices.ContainsFunc(after.Rules, func(r report.RuleResult) bool { return r.Rule == was.Rule && r.Status == report.Unknown })
}

// dateFirstArrival adds the lookup that a collector makes when a log's timestamps are not on its clock.
// It is for logs whose timestamps are right so far.
func dateFirstArrival(p *snapshot.Partition) {
	if n := len(p.TimeIndex); n > 0 && len(p.End) > 1 && p.TimeIndex[n-1].Offset < p.End[0].Offset && p.End[0].At.Sub(p.TimeIndex[n-1].Stamp).Abs() < minute {
		p.TimeIndex = append(p.TimeIndex, snapshot.TimeIndexEntry{Asked: p.End[1].At, Offset: p.End[1].Offset - 1, Stamp: p.End[1].At})
	}
}

// moveOurClock changes a snapshot to the one that a kdoctor whose clock is ahead by d would have taken.

func moveOurClock(s *snapshot.Snapshot, d time.Duration) {
	move := func(times ...*snapshot.Time) {
		for _, t := range times {
			if *t != 0 {
				*t = t.Add(d)
			}
		}
	}
	moveSeries := func(all ...snapshot.Series) {
		for _, series := range all {
			for i := range series {
				move(&series[i].At)
			}
		}
	}
	move(&s.Started, &s.Taken)
	for i := range s.Groups {
		g := &s.Groups[i]
		move(&g.Taken, &g.History.Through, &g.History.Arrival.After, &g.History.Arrival.By, &g.Pending.At, &g.Pending.Since)
		for j := range g.Samples {
			move(&g.Samples[j])
		}
		for j := range g.Views {
			move(&g.Views[j].First, &g.Views[j].Last)
		}
		for j := range g.Coordinators {
			move(&g.Coordinators[j].At)
		}
		for _, c := range slices.Concat(g.Commits, g.Removed) {
			moveSeries(c.Offsets)
		}
	}
	for _, topic := range s.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			dateFirstArrival(p)
			move(&p.Seen)
			moveSeries(p.Start, p.End, p.Stable)
		}
	}
}

var clockErrors = []time.Duration{-time.Hour, -3 * minute, -45 * second, 20 * second, 45 * second, 3 * minute, time.Hour}

func TestOurClockIsOff(t *testing.T) {
	for _, d := range clockErrors {
		t.Run(d.String(), func(t *testing.T) {
			eachRealGroup(t, func(_ int, s *snapshot.Snapshot) string {
				moveOurClock(s, d)
				return fmt.Sprint("with our clock ahead by ", d)
			}, sameOrInconclusive)
		})
	}
}

func TestProducersClockIsOff(t *testing.T) {
	eachRealGroup(t, func(seed int, s *snapshot.Snapshot) string {
		d := clockErrors[seed%len(clockErrors)]
		for _, topic := range s.Topics {
			for j := range topic.Partitions {
				p := &topic.Partitions[j]
				dateFirstArrival(p)
				for i := range p.TimeIndex {
					if p.TimeIndex[i].Asked = p.TimeIndex[i].Asked.Add(d); p.TimeIndex[i].Stamp != 0 {
						p.TimeIndex[i].Stamp = p.TimeIndex[i].Stamp.Add(d)
					}
				}
			}
		}
		return fmt.Sprint("with the producers' clock ahead by ", d)
	}, sameOrInconclusive)
}

func TestUselessHistoryIsNoHistory(t *testing.T) {
	stranger := load(t, filepath.Join(realSnapshots, "hard", "poison-and-evictions.json.gz")).Groups[0].History
	paths, _ := filepath.Glob(filepath.Join(realSnapshots, "*.history.*.json.gz"))
	for _, path := range paths {
		snap := load(t, path)
		h := &snap.Groups[0].History
		read := *h
		*h = snapshot.History{Access: snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs Read"}}
		without := judge(t, snap)[0]
		for name, useless := range map[string]snapshot.History{"empty": {}, "another group's": stranger} {
			*h = read
			h.Generations, h.Commits = useless.Generations, useless.Commits
			if got := judge(t, snap)[0]; got.Verdict != without.Verdict || !slices.Equal(roots(got), roots(without)) || got.Sources[1].Status == "ok" {
				t.Errorf("%s with %s history: %s with %v, but without history %s with %v", path, name, got.Verdict, roots(got), without.Verdict, roots(without))
			}
		}
	}
}

func TestFarSizeLimitChangesNothing(t *testing.T) {
	eachRealGroup(t, func(_ int, s *snapshot.Snapshot) string {
		for i := range s.Topics {
			s.Topics[i].Settings.RetentionBytes = cmp.Or(s.Topics[i].Settings.RetentionBytes, 250<<30)
		}
		return "with retention.bytes of 250 GiB where there was none"
	}, func(before, after report.Group) bool {
		return before.Verdict == after.Verdict && slices.Equal(roots(before), roots(after))
	})
}
