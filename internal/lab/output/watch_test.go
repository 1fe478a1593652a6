package output

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/report"
)

func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	lab.WaitUpTo(t, 45*time.Second, what, condition)
}

// watching is a running kdoctor watch, with its events going to a file.
type watching struct {
	*lab.Process
	eventsPath, address string
}

func startWatch(t *testing.T, bootstrap string, args ...string) watching {
	w := watching{eventsPath: filepath.Join(t.TempDir(), "events.jsonl"), address: lab.FreeAddr(t)}
	events, err := os.Create(w.eventsPath)
	lab.Must(t, err)
	defer events.Close()
	cmd := exec.Command(lab.Binary(t), append([]string{"watch", "-b", bootstrap, "--listen", w.address}, args...)...)
	cmd.Stdout = events
	w.Process = lab.StartProcess(t, "watch", cmd)
	waitFor(t, "the first sample", func() bool { return w.Exited() || w.shows("kdoctor_up 1") })
	if w.Exited() {
		t.Fatal(w.Log(t))
	}
	return w
}

func (w watching) metrics() string { return fetch("http://" + w.address + "/metrics") }

// fetch is empty while nothing answers.
func fetch(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (w watching) shows(line string) bool { return strings.Contains(w.metrics(), "\n"+line+"\n") }

func valueOf(t *testing.T, metrics, series string) float64 {
	_, rest, _ := strings.Cut(metrics, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	lab.Must(t, err)
	return value
}

// events lists those of a kind about a group and a rule; "" is none.
func (w watching) events(t *testing.T, kind watch.Kind, group, rule string) []watch.Event {
	data, err := os.ReadFile(w.eventsPath)
	lab.Must(t, err)
	var events []watch.Event
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		e := watch.Event{Finding: &report.Finding{}}
		lab.Must(t, json.Unmarshal(line, &e))
		if e.Kind == kind && e.Finding.Rule == rule && (e.Group == nil && group == "" || e.Group != nil && *e.Group == group) {
			events = append(events, e)
		}
	}
	return events
}

func TestWatchRidesOutARestart(t *testing.T) {
	lab.Binary(t)
	cluster := lab.Start(t, lab.Options{})
	cluster.CreateTopic(t, "orders", 4, nil)
	cluster.Fill(t, lab.Traffic{Topic: "orders"}, 400)
	cluster.Produce(t, lab.Traffic{Topic: "orders", PerSecond: 40})
	driver := member.NewDriver(t, cluster, member.FranzGo)
	reader := member.Spec{Group: "billing", Topics: []string{"orders"}, ClientID: "billing-1", Properties: lab.Properties{"auto.commit.interval.ms": "500", "heartbeat.interval.ms": "500"}}
	quitter := driver.Start(t, member.Spec{Group: "abandoned", Topics: reader.Topics, Properties: reader.Properties})
	driver.Start(t, reader).WaitJoined(t)
	waitFor(t, "a commit", func() bool { return len(cluster.Commits(t, "abandoned")) > 0 })
	quitter.Stop(t)

	quick := []string{"--interval", "300ms", "--timeout", "2s"}
	w := startWatch(t, cluster.Addr(), slices.Concat(quick, []string{"--all", "--group", "abandoned", "--hold", "2s"})...)
	defer func() {
		if events, _ := os.ReadFile(w.eventsPath); t.Failed() || testing.Verbose() {
			t.Logf("events:\n%s\nstandard error:\n%s", events, w.Log(t))
		}
	}()
	const healthy, abandoned = `kdoctor_group_verdict{group="billing",verdict="pass"} 1`, `kdoctor_group_verdict{group="abandoned",verdict="fail"} 1`
	waitFor(t, "one group to pass and one to fail", func() bool { return w.shows(healthy) && w.shows(abandoned) })
	lintMetrics(t, w.metrics())

	cluster.Brokers[0].Kill()
	waitFor(t, "the outage to be told", func() bool { return len(w.events(t, watch.Blind, "", "")) > 0 && w.shows("kdoctor_up 0") })
	if metrics := w.metrics(); strings.Contains(metrics, healthy) || !strings.Contains(metrics, abandoned) || strings.Contains(metrics, "kdoctor_group_lag_records") {
		t.Errorf("during the outage:\n%s", metrics)
	}

	cluster.Brokers[0].Restart(t)
	waitFor(t, "sight to return", func() bool { return len(w.events(t, watch.Sighted, "", "")) > 0 && w.shows(healthy) })

	// History is followed again: a new member's rebalance is counted.
	const rebalances = `kdoctor_group_rebalances{group="billing"}`
	before := valueOf(t, w.metrics(), rebalances)
	reader.ClientID = "billing-2"
	driver.Start(t, reader).WaitJoined(t)
	waitFor(t, "the rebalance to be counted", func() bool { return valueOf(t, w.metrics(), rebalances) > before })

	gate := func(group, giveUp string) lab.Result {
		return lab.Kdoctor(t, slices.Concat([]string{"watch", "-b", cluster.Addr(), "--group", group, "--until-healthy", "--for", "1s", "--give-up-after", giveUp}, quick)...)
	}
	if result := gate("billing", "1m"); result.ExitCode != 0 {
		t.Errorf("the healthy group's gate: %+v", result)
	}
	if result := gate("abandoned", "2s"); result.ExitCode != 1 {
		t.Errorf("the abandoned group's gate: %+v", result)
	}

	const rule = "group/no-consumers"
	if opened, closed := w.events(t, watch.Opened, "abandoned", rule), w.events(t, watch.Closed, "abandoned", rule); len(opened) != 1 || len(closed) != 0 {
		t.Errorf("the finding should outlive the restart, but it opened %d times and closed %d", len(opened), len(closed))
	}

	_, err := cluster.Admin.DeleteGroup(t.Context(), "abandoned")
	lab.Must(t, err)
	waitFor(t, "the deleted group to leave only the series that says so", func() bool {
		return len(w.events(t, watch.Closed, "abandoned", rule)) == 1 && w.shows("kdoctor_up 1") &&
			w.shows(`kdoctor_group_missing{group="abandoned"} 1`) && strings.Count(w.metrics(), "abandoned") == 1
	})
}
