package process_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/charmbracelet/lipgloss"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/goleak"

	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/internal/process"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
)

const width = 80

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T, options ...kfake.Opt) *embedded.Cluster {
	t.Helper()
	cluster, err := embedded.Start(options...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func openStage(ctx context.Context, t *testing.T, cluster *embedded.Cluster) *process.Stage {
	t.Helper()
	stage, err := process.Open(ctx, "", cluster.Seeds())
	must(t, err)
	t.Cleanup(func() { _ = stage.Close() })
	return stage
}

func scenario(name string) process.Scenario {
	return process.Scenarios[slices.IndexFunc(process.Scenarios, func(s process.Scenario) bool { return s.Name == name })]
}

// play runs a scenario that has to show its point, within 80 columns.
func play(t *testing.T, name string, options ...kfake.Opt) (*process.Result, string) {
	t.Helper()
	var story strings.Builder
	cluster := startCluster(t, options...)
	stage := openStage(t.Context(), t, cluster)
	result, err := scenario(name).Play(stage, process.Audience{
		Story: &story, Style: render.Options{Width: width}, Progress: func(_, _ string) {},
	})
	t.Log("\n" + story.String())
	must(t, err)
	must(t, stage.Close())
	wantRemains(t, cluster, false, false)
	if result.Verdict != report.Pass {
		t.Fatalf("missed: %q", result.Misses)
	}
	if widest := lipgloss.Width(story.String()); widest > width {
		t.Errorf("the story is %d columns wide", widest)
	}
	return result, story.String()
}

// The scenarios mostly sleep, so all run at once, whatever -parallel says.
// Nothing here holds a timing against a limit: a busy machine may stretch any.
func TestScenarios(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	defer running.Wait()
	for name, test := range map[string]func(*testing.T){
		"blocked-poll":              testBlockedPoll,
		"scale-out":                 testScaleOut,
		"scale-out without KIP-848": testScaleOutOnAnOldCluster,
		"ordered-keys":              testOrderedKeys,
	} {
		running.Go(func() { t.Run(name, test) })
	}
}

func testBlockedPoll(t *testing.T) {
	result, story := play(t, "blocked-poll")
	b := result.BlockedPoll
	// Evictions can share a rebalance, but each return between three needs its own.
	if b.Before.Evictions < 3 || b.Before.Rebalances < 2 || b.After.Evictions != 0 {
		t.Errorf("before: %+v\nafter: %+v", b.Before, b.After)
	}
	findings := b.Diagnosis.Groups[0].Findings
	for _, symptom := range []string{"rebalance/frequent", "assignor/eager", "lag/growing"} {
		if !slices.ContainsFunc(findings, func(f report.Finding) bool {
			return f.Rule == symptom && f.CausedBy != nil && *f.CausedBy == findings[0].Fingerprint
		}) {
			t.Errorf("%s is not beneath the first finding", symptom)
		}
	}
	if !strings.Contains(findings[0].Summary, "a channel send, called from process.put (listener.go:") {
		t.Errorf("the first finding does not end at the put: %s", findings[0].Summary)
	}
	if b.Before.Seconds != b.After.Seconds || b.After.HungCalls == 0 {
		t.Errorf("the fix had it easier: %+v", b.After)
	}
	if !strings.Contains(strings.Join(strings.Fields(story), " "), "act out Java's client") {
		t.Error("the story does not say that the evictions are acted out")
	}
}

func testScaleOut(t *testing.T) {
	result, _ := play(t, "scale-out")
	for _, handoff := range result.ScaleOut {
		moved := slices.DeleteFunc(slices.Clone(handoff.Partitions), func(p process.Pause) bool { return !p.Moved || p.Worst <= 0 })
		if len(handoff.Partitions) != 6 || len(moved) != 3 {
			t.Errorf("%s: want 3 of 6 partitions moved and measured, got %+v", handoff.Protocol, handoff.Partitions)
		}
	}
}

func testScaleOutOnAnOldCluster(t *testing.T) {
	result, story := play(t, "scale-out", kfake.MaxVersions(kversion.V2_7_0()))
	for _, handoff := range result.ScaleOut {
		if measured := len(handoff.Partitions) > 0; measured == (handoff.Protocol == "KIP-848") {
			t.Errorf("%s: measured is %t", handoff.Protocol, measured)
		}
	}
	if !strings.Contains(story, "does not offer KIP-848") {
		t.Error("the story does not say why a row is missing")
	}
}

func testOrderedKeys(t *testing.T) {
	result, _ := play(t, "ordered-keys")
	if races := result.OrderedKeys; len(races) != 4 || races[2].Workers != races[3].Workers {
		t.Fatalf("want four consumers, the last two with as many workers; got %+v", races)
	}
	for _, race := range result.OrderedKeys {
		if race.Bound <= 0 || race.Time < race.Bound {
			t.Errorf("%s beat its bound: %+v", race.Consumer, race)
		}
	}
}
