package incident

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
)

var into = flag.String("into", "", "keep the snapshots of -full in this folder")

const (
	// runs is how often the same past is asked for.
	runs = 10
	// nightError is what a row's times may be off by: the default commit interval, and a heartbeat.
	nightError = 8 * time.Second
)

// row is what a timeline must say of something that the lab did. Times are on the lab's clock, and a zero one is not held.
type row struct {
	// what is a rule or a kind of entry, and names a part of its summary.
	what, names  string
	began, ended time.Time
}

// A night is several groups whose faults play side by side on one cluster.
type night struct {
	site
	name  string
	began time.Time

	mu   sync.Mutex
	rows map[string][]row
	// shared has the groups of each shared cause that the digest must have.
	shared map[report.SharedKind][]string
	// onlyBrokers says that any row or shared cause may blame a broker.
	onlyBrokers bool
}

func (n *night) want(group string, rows ...row) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rows[group] = rows
}

func (n *night) saved(t *testing.T, name string) string {
	dir := *into
	if dir == "" {
		dir = t.ArtifactDir()
	}
	return filepath.Join(dir, n.name+"-"+name+".json.gz")
}

// TestNight stages the faults that a post-mortem must tell apart.
func TestNight(t *testing.T) {
	if !*full {
		t.Skip("it takes five minutes; give -full")
	}
	lab.Binary(t)
	play := func(name string, brokers int, stage func(*night, *testing.T)) func(*testing.T) {
		return func(t *testing.T) {
			cluster := lab.Start(t, lab.Options{Version: lab.Version(*version), ClockOffset: *offset, Brokers: brokers})
			n := &night{site: newSite(t, cluster), name: name, began: time.Now(), rows: map[string][]row{}}
			stage(n, t)
			n.judge(t)
		}
	}
	lab.Together(t, map[string]func(*testing.T){
		"faults": play("faults", 1, (*night).faults), "outage": play("outage", 1, (*night).outage), "failover": play("failover", 3, (*night).failover),
	})
}

// judge asks for the digest again and again while the groups run on, and for each group's own timeline.
func (n *night) judge(t *testing.T) {
	stamp := func(at time.Time) string { return at.Add(*offset).UTC().Format(time.RFC3339) }
	span := []string{"timeline", "--since", stamp(n.began), "--until", stamp(time.Now().Add(-5 * time.Second)), "-o", "json"}
	t.Log(n.name, strings.Join(span, " "))
	ask := func(args ...string) string {
		result := lab.Kdoctor(t, slices.Concat(span, args)...)
		if result.ExitCode != 0 {
			t.Errorf("%v: exit %d: %s", args, result.ExitCode, result.Stderr)
		}
		return result.Stdout
	}
	var digests []string
	for i := range runs {
		digests = append(digests, ask("-b", n.Addr(), "--all", "--save", n.saved(t, fmt.Sprint(i))))
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(digests))); len(distinct) > 1 {
		t.Errorf("%d runs gave %d different digests", runs, len(distinct))
	}
	var digest report.Digest
	lab.Must(t, json.Unmarshal([]byte(digests[0]), &digest))
	digest.SharedCauses = slices.DeleteFunc(digest.SharedCauses, func(c report.PastCause) bool {
		return n.onlyBrokers && (c.Kind == report.SharedOutage || c.Kind == report.SharedBroker)
	})
	if len(digest.SharedCauses) != len(n.shared) || slices.ContainsFunc(digest.SharedCauses, func(c report.PastCause) bool { return !slices.Equal(c.Groups, n.shared[c.Kind]) }) {
		t.Errorf("the shared causes are %+v, want %v", digest.SharedCauses, n.shared)
	}
	t.Log(lab.Kdoctor(t, "timeline", "--from", n.saved(t, "0")).Stdout)
	groups := map[string]func(*testing.T){}
	for group, rows := range n.rows {
		groups[group] = func(t *testing.T) {
			var incident report.Incident
			lab.Must(t, json.Unmarshal([]byte(ask("-b", n.Addr(), "--group", group, "--save", n.saved(t, group))), &incident))
			incident.Entries = slices.DeleteFunc(incident.Entries, func(e report.Entry) bool {
				return n.onlyBrokers && (e.Kind == report.OutageEntry || strings.HasPrefix(e.Rule, "broker/"))
			})
			holdRows(t, incident, rows)
		}
	}
	lab.Together(t, groups)
}

// holdRows wants the rows that blame anything to be just the given ones.
func holdRows(t *testing.T, incident report.Incident, rows []row) {
	left := slices.DeleteFunc(incident.Entries, func(e report.Entry) bool { return !e.IsFault() && e.Kind != report.DeployEntry })
	fits := func(got *time.Time, want time.Time) bool {
		return want.IsZero() || (got != nil && got.Sub(want.Add(*offset)).Abs() <= nightError)
	}
	for _, r := range rows {
		t.Logf("the lab saw %s %q from %s to %s", r.what, r.names, r.began.UTC().Format(time.TimeOnly), r.ended.UTC().Format(time.TimeOnly))
		i := slices.IndexFunc(left, func(e report.Entry) bool {
			return (e.Rule == r.what || string(e.Kind) == r.what) && strings.Contains(e.Summary, r.names) && fits(&e.Began, r.began) && fits(e.Ended, r.ended)
		})
		if i < 0 {
			t.Errorf("no row tells of that")
			continue
		}
		left = slices.Delete(left, i, i+1)
	}
	for _, e := range left {
		t.Errorf("a row too many: %s to %v %s %s: %s", e.Began.Format(time.TimeOnly), e.Ended, e.Kind, e.Rule, e.Summary)
	}
}
