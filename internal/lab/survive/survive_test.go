// Package survive breaks a real cluster, and kdoctor's own surroundings, under
// the built binary. Each run must end in time with the right exit code.
package survive

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

var version = flag.String("kafka", string(lab.Newest), "the release of the brokers")

const (
	exitPass = iota
	exitFail
	exitError
	exitInconclusive
	exitInterrupted = 130
)

// The cast is placed so that one broker's fate reaches each group in another way.
type cast struct {
	bystander   group // has nothing on the victim
	moved       group // its coordinator is moved
	bereft      group // its coordinator is the victim, and has a successor
	blocked     group // the same, and its member is blocked
	orphaned    group // its coordinator is the victim, and has none
	offline     group // its topic is on the victim alone
	deleted     group // its topic is deleted
	compacted   group // its history is compacted
	interrupted group
	watched     group
}

func TestSurvive(t *testing.T) {
	s := newScene(t)
	safe, exposed, doomed := []int32{spare, 2}, []int32{victim, spare, 2}, []int32{victim}
	c := cast{
		bystander: s.place(t, "bystander", safe, safe), moved: s.place(t, "moved", safe, safe),
		bereft: s.place(t, "bereft", exposed, exposed), blocked: s.place(t, "blocked", exposed, safe),
		orphaned: s.place(t, "orphaned", doomed, safe), offline: s.place(t, "offline", safe, doomed),
		deleted: s.place(t, "deleted", safe, safe), compacted: s.place(t, "compacted", safe, safe),
		interrupted: s.place(t, "interrupted", safe, safe), watched: s.place(t, "watched", safe, safe),
	}
	for _, g := range []group{c.bereft, c.blocked, c.orphaned} {
		s.waitCoordinator(t, g, victim)
	}
	s.waitCoordinator(t, c.moved, spare)
	healthy := []group{c.bystander, c.moved, c.bereft, c.orphaned, c.offline, c.deleted, c.compacted, c.interrupted, c.watched}
	for _, g := range healthy {
		s.run(t, g)
	}
	blocked := s.run(t, c.blocked)
	for _, g := range append(healthy, c.blocked) {
		lab.WaitFor(t, "commits of "+g.name, func() bool { return s.Commits(t, g.name)[g.name][0].At > 15 })
	}
	blocked.Block()

	lab.Together(t, map[string]func(*testing.T){
		"coordinator moved": func(t *testing.T) { coordinatorMoved(t, s, c.moved) },
		"topic deleted":     func(t *testing.T) { topicDeleted(t, s, c.deleted) },
		"history compacted": func(t *testing.T) { historyCompacted(t, s, c.compacted) },
		"Ctrl-C":            func(t *testing.T) { interrupted(t, s, c.interrupted) },
		"closed pipe":       func(t *testing.T) { closedPipe(t, s, c.bystander) },
		"full disk":         func(t *testing.T) { fullDisk(t, s, c.bystander) },
		"mistyped name": func(t *testing.T) {
			expect(t, s.check(t, "--group", "x"+c.bystander.name), exitError, 0, "did you mean", `\"`+c.bystander.name)
		},
	})
	// Choosing by topic reads every group, which would be counted as the samples of other runs.
	t.Run("watch", func(t *testing.T) { watched(t, s, c.watched) })
	t.Run("mute broker", func(t *testing.T) { muteBroker(t, s, c) })
	t.Run("mute cluster", func(t *testing.T) { muteCluster(t, s, c.bystander) })
	t.Run("broker killed", func(t *testing.T) { brokerKilled(t, s, c) })
	t.Run("only reads", func(t *testing.T) { onlyReads(t, s) })
}

func saved(t *testing.T, path string) *snapshot.Snapshot {
	t.Helper()
	evidence, err := collect.Load(path)
	lab.Must(t, err)
	return evidence
}

// wantCoordinators shows that the fault fell inside the run.
func wantCoordinators(t *testing.T, path string, first int32) {
	t.Helper()
	seen := saved(t, path).Groups[0].Coordinators
	if last := seen[len(seen)-1].Broker; seen[0].Broker != first || last == first || last == snapshot.NoCoordinator {
		t.Errorf("the coordinators were %v, want %d and then another", seen, first)
	}
}

func coordinatorMoved(t *testing.T, s *scene, g group) {
	const window = 8 * time.Second
	path := filepath.Join(t.TempDir(), "snapshot.json")
	check := s.start(t, g, "check", "--window", window.String(), "--save", path)
	s.reassign(t, g, []int32{2, spare})
	s.waitCoordinator(t, g, 2)
	expect(t, check.wait(), exitPass, window)
	wantCoordinators(t, path, spare)
}

func topicDeleted(t *testing.T, s *scene, g group) {
	const window = 6 * time.Second
	check := s.start(t, g, "check", "--window", window.String())
	_, err := s.Admin.DeleteTopic(t.Context(), g.name)
	lab.Must(t, err)
	result := check.wait()
	if lag := result.Group(t).Lag.Records; lag != nil {
		t.Errorf("a deleted topic has a lag of %d", *lag)
	}
	expect(t, result, exitFail, window, g.name+" was deleted while the group read it")
}

func historyCompacted(t *testing.T, s *scene, g group) {
	alter := func(segment, ratio string) {
		_, err := s.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{
			{Name: "segment.ms", Value: &segment}, {Name: "min.cleanable.dirty.ratio", Value: &ratio},
		}, history.Topic)
		lab.Must(t, err)
	}
	alter("1000", "0.01")
	defer alter("604800000", "0.5")
	var result lab.Result
	lab.WaitFor(t, "the log cleaner", func() bool {
		result = s.check(t, "--group", g.name, "--window", "0")
		return !result.Group(t).Rebalances.Exact || slices.ContainsFunc(result.Group(t).Sources, func(s report.Source) bool { return s.Status == "partial" })
	})
	if rebalances := result.Group(t).Rebalances; rebalances.Exact || rebalances.WindowSeconds != nil && *rebalances.WindowSeconds > 600 {
		t.Errorf("compacted history is taken for whole: %s", result.Stdout)
	}
	if timeout := result.Group(t).Members[0].RebalanceTimeoutMs; timeout == nil || *timeout != 60_000 {
		t.Errorf("the member's timeout was not found in the compacted part: %s", result.Stdout)
	}
	expect(t, s.check(t, "--group", g.name), exitPass, 15*time.Second, "it reaches back only")
}

func interrupted(t *testing.T, s *scene, g group) {
	check := s.start(t, g, "check", "--window", "10m")
	lab.Must(t, check.cmd.Process.Signal(os.Interrupt))
	check.began = time.Now()
	result := check.wait()
	expect(t, result, exitInterrupted, 0, "This report is provisional")
	// The exit code is not the verdict's here. A window that was cut short has not earned a pass.
	result.ExitCode = report.Inconclusive.ExitCode()
	if reported := result.Group(t); *reported.Name != g.name || len(reported.Members) != 1 {
		t.Errorf("the provisional report does not show the group and its member: %s", result.Stdout)
	}
}

// watched is there for the requests that watch sends.
func watched(t *testing.T, s *scene, g group) {
	watch := s.command(t, "watch", "--topic", g.name, "--interval", "500ms", "--until-healthy", "--for", "2s", "--give-up-after", "30s")
	expect(t, lab.Run(t, watch), exitPass, 30*time.Second)
	if samples := s.samples(t, g); samples < 2 {
		t.Errorf("watch took %d samples", samples)
	}
}

func closedPipe(t *testing.T, s *scene, g group) {
	for exit, args := range map[int][]string{exitPass: nil, exitFail: {"--expect-members", "2"}} {
		reader, writer, err := os.Pipe()
		lab.Must(t, err)
		lab.Must(t, reader.Close())
		check := &run{cmd: s.command(t, "check", append(args, "--group", g.name)...), began: time.Now()}
		check.cmd.Stdout, check.cmd.Stderr = writer, &check.stderr
		lab.Must(t, check.cmd.Start())
		lab.Must(t, writer.Close())
		expect(t, check.wait(), exit, 45*time.Second)
	}
}

// fullDisk lets a write fail halfway, by a limit of 512 bytes on the size of files.
func fullDisk(t *testing.T, s *scene, g group) {
	dir := t.TempDir()
	path := lab.WriteFile(t, filepath.Join(dir, "snapshot.json"), "earlier")
	check := s.command(t, "check", "--group", g.name, "--window", "0", "--save", path)
	limited := exec.Command("sh", append([]string{"-c", `ulimit -f 1 && exec "$@"`, "sh"}, check.Args...)...)
	expect(t, lab.Run(t, limited), exitError, 0, "cannot save the snapshot", "file too large")

	content, err := os.ReadFile(path)
	lab.Must(t, err)
	if files, _ := os.ReadDir(dir); string(content) != "earlier" || len(files) != 1 {
		t.Errorf("the earlier file holds %q, and the folder %v", content, files)
	}
}

const timeout = 4 * time.Second

func muteBroker(t *testing.T, s *scene, c cast) {
	s.proxy.Mute(victim, true)
	defer s.proxy.Mute(victim, false)
	check := func(t *testing.T, args ...string) lab.Result {
		return s.check(t, append(args, "--timeout", timeout.String(), "--window", "1s")...)
	}
	blame := fmt.Sprintf("broker %d at ", victim)
	lab.Together(t, map[string]func(*testing.T){
		"elsewhere":   func(t *testing.T) { expect(t, check(t, "--group", c.bystander.name), exitPass, timeout) },
		"coordinator": func(t *testing.T) { expect(t, check(t, "--group", c.orphaned.name), exitInconclusive, timeout, blame) },
		"leader":      func(t *testing.T) { expect(t, check(t, "--group", c.offline.name), exitInconclusive, timeout, blame) },
		"listing": func(t *testing.T) {
			result := check(t, "--group-regex", "^(bystander|orphaned)")
			expect(t, result, exitInconclusive, timeout, "Some groups may be missing", blame)
			if got := verdicts(t, result); got[c.bystander.name] != report.Pass {
				t.Errorf("the verdicts are %v", got)
			}
		},
	})
}

func muteCluster(t *testing.T, s *scene, g group) {
	check := s.start(t, g, "check", "--window", "3s", "--timeout", "2s")
	for _, broker := range s.Brokers {
		s.proxy.Mute(broker.ID, true)
		defer s.proxy.Mute(broker.ID, false)
	}
	expect(t, s.check(t, "--group", g.name, "--timeout", "2s"), exitError, 2*time.Second)
	expect(t, check.wait(), exitInconclusive, 3*time.Second+3*2*time.Second, "did not answer")
}

func brokerKilled(t *testing.T, s *scene, c cast) {
	const window = brokerSession + 10*time.Second
	path := filepath.Join(t.TempDir(), "snapshot.json")
	bereft := s.start(t, c.bereft, "check", "--window", window.String(), "--save", path)
	watching := s.start(t, c.blocked, "check", "--window", window.String())
	s.Brokers[victim-1].Kill()

	expect(t, s.check(t, "--group", c.orphaned.name, "--window", "0"), exitInconclusive, 0, fmt.Sprint("broker ", victim, " did not answer"))
	expect(t, bereft.wait(), exitPass, window)
	wantCoordinators(t, path, victim)
	blocked := watching.wait()
	expect(t, blocked, exitFail, window)
	if lab.Finding(blocked.Group(t), "poll/stalled") == nil {
		t.Errorf("the blocked member was lost sight of: %s", blocked.Stdout)
	}
	expect(t, s.check(t, "--group", c.offline.name, "--window", "0"), exitFail, 0, fmt.Sprint("have no leader: broker ", victim, " is down"))

	expect(t, s.check(t, "--group", c.orphaned.name, "--window", "0"), exitFail, 0, "the group has no coordinator")
	all := s.check(t, "--group-regex", "^(bystander|orphaned)")
	expect(t, all, exitInconclusive, 0, "Some groups may be missing", fmt.Sprintf("%d of %s", c.orphaned.partition, history.Topic))
	if got := verdicts(t, all); got[c.bystander.name] != report.Pass {
		t.Errorf("the verdicts are %v", got)
	}
}

// onlyReads goes through every request of every run above.
func onlyReads(t *testing.T, s *scene) {
	counts := map[string]int{}
	for _, request := range s.sent(t) {
		name := kmsg.NameForKey(request.Key())
		counts[name]++
		switch request := request.(type) {
		case *kmsg.ApiVersionsRequest, *kmsg.FindCoordinatorRequest, *kmsg.ListGroupsRequest, *kmsg.DescribeGroupsRequest,
			*kmsg.ConsumerGroupDescribeRequest, *kmsg.ShareGroupDescribeRequest, *kmsg.StreamsGroupDescribeRequest,
			*kmsg.OffsetFetchRequest, *kmsg.ListOffsetsRequest, *kmsg.DescribeConfigsRequest,
			*kmsg.DescribeShareGroupOffsetsRequest, *kmsg.DescribeLogDirsRequest, *kmsg.DescribeClientQuotasRequest,
			*kmsg.DescribeProducersRequest, *kmsg.ListTransactionsRequest, *kmsg.DescribeTransactionsRequest:
		case *kmsg.MetadataRequest:
			if request.AllowAutoTopicCreation && len(request.Topics) > 0 {
				t.Errorf("a request may create the topic %s", *request.Topics[0].Topic)
			}
		case *kmsg.FetchRequest:
			if len(request.Topics) != 1 || request.Topics[0].Topic != history.Topic || request.SessionEpoch != -1 {
				t.Errorf("a fetch reads user records or opens a session: %+v", request)
			}
		default:
			t.Errorf("kdoctor sent a request that is not known to only read: %s", name)
		}
	}
	t.Logf("requests: %v", counts)
	if counts["Fetch"] == 0 {
		t.Errorf("history was never read; the requests were %v", slices.Sorted(maps.Keys(counts)))
	}
}
