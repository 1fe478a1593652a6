// Package incident holds `kdoctor timeline` and `kdoctor plan` against what the lab did to real groups.
package incident

import (
	"encoding/json"
	"flag"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

var (
	full    = flag.Bool("full", false, "also run the cases that take minutes")
	version = flag.String("broker", string(lab.Newest), "the release of the broker")
	offset  = flag.Duration("clock", 0, "how far the broker's clock is ahead")
)

// site is a cluster with its drivers.
type site struct {
	*lab.Cluster
	pool *member.Pool
}

func newSite(t *testing.T, cluster *lab.Cluster) site {
	return site{cluster, member.NewPool(t, cluster)}
}

func TestIncident(t *testing.T) {
	lab.Binary(t)
	cluster := lab.Start(t, lab.Options{Version: lab.Version(*version), ClockOffset: *offset})
	s := newSite(t, cluster)
	tests := map[string]func(*testing.T){"stall": s.stallThatEnds}
	if *full {
		tests["blocked-poll-loop"] = s.blockedPollLoop
		for _, c := range slowGroups {
			tests["plan/"+c.name] = func(t *testing.T) { s.applyPlan(t, c) }
		}
	}
	lab.Together(t, tests)
}

// ask runs a command on a group, and logs the text that its snapshot gives. The snapshot, which
// -artifacts keeps, must give the same JSON as the cluster did.
func ask[T any](t *testing.T, s site, command, group string, args ...string) (answer T) {
	t.Helper()
	saved := filepath.Join(t.ArtifactDir(), group+".snapshot.json.gz")
	run := func(more ...string) lab.Result {
		return lab.Kdoctor(t, slices.Concat([]string{command, "--group", group}, args, more)...)
	}
	live := run("-b", s.Addr(), "--save", saved, "-o", "json")
	if live.ExitCode != 0 {
		t.Fatalf("exit %d: %s%s", live.ExitCode, live.Stdout, live.Stderr)
	}
	lab.Must(t, json.Unmarshal([]byte(live.Stdout), &answer))
	t.Cleanup(func() {
		t.Logf("after %.1f s:\n%s", live.Elapsed.Seconds(), run("--from", saved).Stdout)
		if replayed := run("--from", saved, "-o", "json"); replayed.Stdout != live.Stdout {
			t.Errorf("the cluster gave %s and its snapshot %s", live.Stdout, replayed.Stdout)
		}
	})
	return answer
}

// witness sees each record that a group handles, and so knows when the group was last behind.
type witness struct {
	// late is the age at which a record counts as late.
	late time.Duration

	mu       sync.Mutex
	lastLate time.Time
}

func (w *witness) see(record member.Record) member.Answer {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(record.Timestamp) > w.late {
		w.lastLate = time.Now()
	}
	return member.Done
}

// waitCaughtUp waits until the group has committed all that its topic of the same name held a moment before, with no
// record late meanwhile. It gives the time at which the last late record was handled.
func (w *witness) waitCaughtUp(t testing.TB, s site, group string) time.Time {
	t.Helper()
	for {
		began, ends := time.Now(), s.EndOffsets(t, group)[group]
		lab.WaitFor(t, group+" to commit", func() bool {
			commits := s.Commits(t, group)[group]
			for partition, end := range ends {
				if commits[partition].At <= end.At {
					return false
				}
			}
			return true
		})
		w.mu.Lock()
		lastLate := w.lastLate
		w.mu.Unlock()
		if lastLate.Before(began) {
			return lastLate
		}
	}
}
