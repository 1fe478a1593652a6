package threads

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

// alike is both the session timeout and the poll limit, so that no broker can tell a crash from an eviction.
const alike = 10 * time.Second

// pod stands in for the kubelet: it runs a member's process, and notes when that starts and ends.
type pod struct {
	name                     string
	spec                     member.Spec
	member                   *member.Member
	created, started, killed time.Time
	restarts                 int
}

func (p *pod) start(t *testing.T, cluster *lab.Cluster) {
	p.started = time.Now()
	p.member = member.NewDriver(t, cluster, member.KafkaPython).Start(t, p.spec)
	p.member.WaitJoined(t)
	lab.WaitFor(t, p.name+" to work", func() bool { return p.member.Handled() >= 40 })
}

func (p *pod) json() string {
	at, last := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }, ""
	if p.restarts > 0 {
		last = fmt.Sprintf(`"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": %q}`, at(p.killed))
	}
	return fmt.Sprintf(`{"kind": "Pod", "metadata": {"name": %q, "namespace": "shop", "creationTimestamp": %q},
"spec": {"nodeName": "worker-1", "containers": [{"name": "app", "image": "shop/orders:1.4"}]},
"status": {"phase": "Running", "containerStatuses": [{"name": "app", "restartCount": %d, "state": {"running": {"startedAt": %q}}, "lastState": {%s}}]}}`,
		p.name, at(p.created), p.restarts, at(p.started), last)
}

// loop lets one of two pods fail three times, and gives the group's first finding with the list of pods.
func loop(t *testing.T, cluster *lab.Cluster, group string, fail func(*pod)) report.Finding {
	cluster.CreateTopic(t, group, 4, nil)
	cluster.Produce(t, lab.Traffic{Topic: group, PerSecond: 20})
	millis := fmt.Sprint(alike.Milliseconds())
	pods := []*pod{{name: "orders-6f7c9d5b8-x2k4p"}, {name: "orders-6f7c9d5b8-m9q7z"}}
	for _, p := range pods {
		p.created, p.spec = time.Now(), member.Spec{
			Group: group, Topics: []string{group}, ClientID: p.name,
			Properties: lab.Properties{"max.poll.interval.ms": millis, "session.timeout.ms": millis, "heartbeat.interval.ms": "500", "auto.commit.interval.ms": "1000"},
		}
		p.start(t, cluster)
	}
	faulty := pods[1]
	for range 3 {
		fail(faulty)
	}
	dir := folder(t)
	list := lab.WriteFile(t, filepath.Join(dir, group+".pods.json"), `{"kind": "List", "items": [`+pods[0].json()+",\n"+faulty.json()+"]}\n")
	got := cluster.Check(t, "--group", group, "--window", "2s", "--pods", list, "--save", filepath.Join(dir, group+".json.gz")).Group(t)
	if len(got.Findings) == 0 || got.Findings[0].Subject.Pod != faulty.name {
		t.Fatalf("want %s named first, got %+v", faulty.name, got.Findings)
	}
	t.Log(got.Findings[0].Summary, got.Findings[0].Details)
	return got.Findings[0]
}

func crashLoop(t *testing.T, cluster *lab.Cluster) {
	cause := loop(t, cluster, "crash-loop", func(p *pod) {
		p.member.Driver.Kill()
		p.killed, p.restarts = time.Now(), p.restarts+1
		time.Sleep(alike * 3 / 2) // The kubelet backs off.
		p.start(t, cluster)
	})
	if cause.Rule != "rebalance/frequent" || len(cause.Alternatives) > 0 || !strings.Contains(strings.Join(cause.Details, " "), "OOMKilled") {
		t.Errorf("want a crash loop for lack of memory and no other cause, got %+v", cause)
	}
}

func evictions(t *testing.T, cluster *lab.Cluster) {
	cause := loop(t, cluster, "evictions", func(p *pod) {
		p.member.Block()
		time.Sleep(alike * 3 / 2)
		p.member.Unblock()
		// What is left of its batch does not count.
		handled := p.member.Handled()
		lab.WaitFor(t, p.name+" to work again", func() bool { return p.member.Handled() >= handled+80 })
	})
	if cause.Rule != "poll/evictions" || strings.Contains(fmt.Sprint(cause), "crash loop") {
		t.Errorf("want evictions and no word of a crash loop, got %+v", cause)
	}
}
