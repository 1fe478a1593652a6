package output

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

var paging = flag.Bool("paging", false, "page on real faults, at the shipped alerts' own timing; it takes five minutes")

type alert struct {
	Status              string
	Labels, Annotations map[string]string
}

// A pager is Prometheus with the shipped alerts, Alertmanager, and the webhook that it notifies.
type pager struct {
	mu       sync.Mutex
	received []alert
}

// startPager scrapes a watch. A critical alert waits for as long as is given, in place of its minute.
func startPager(t *testing.T, target, wait string) *pager {
	p, dir, manager := &pager{}, t.TempDir(), lab.FreeAddr(t)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notification struct{ Alerts []alert }
		if err := json.NewDecoder(r.Body).Decode(&notification); err != nil {
			t.Error(err)
		}
		t.Logf("%s: %+v", time.Now().Format(time.TimeOnly), notification.Alerts)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.received = append(p.received, notification.Alerts...)
	}))
	t.Cleanup(webhook.Close)
	write := func(name, text string) string { return lab.WriteFile(t, filepath.Join(dir, name), text) }

	// Each alert is a notification of its own, so no grouping hides one.
	route := fmt.Sprintf("route: {receiver: test, group_by: ['...'], group_wait: 0s, group_interval: 1s}\nreceivers: [{name: test, webhook_configs: [{url: %q}]}]\n", webhook.URL)
	lab.StartProcess(t, "alertmanager", exec.Command("prometheus-alertmanager", "--config.file", write("alertmanager.yml", route),
		"--storage.path", filepath.Join(dir, "alertmanager"), "--web.listen-address", manager, "--cluster.listen-address="))
	waitFor(t, "Alertmanager", func() bool { return fetch("http://"+manager+"/-/ready") != "" })

	shipped, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "alerts.yml"))
	lab.Must(t, err)
	config := fmt.Sprintf(`global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: kdoctor, static_configs: [{targets: [%q]}]}]
`, write("alerts.yml", strings.ReplaceAll(string(shipped), "for: 1m\n", "for: "+wait+"\n")), manager, target)
	lab.StartProcess(t, "prometheus", exec.Command("prometheus", "--config.file", write("prometheus.yml", config),
		"--storage.tsdb.path", filepath.Join(dir, "prometheus"), "--web.listen-address", lab.FreeAddr(t), "--rules.alert.resend-delay", "5s"))
	return p
}

func (p *pager) alerts(status string) []alert {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.received), func(a alert) bool { return a.Status != status })
}

// wait gives the first notification whose summary has a text, and wants its link to open a page with another.
func (p *pager) wait(t *testing.T, summary, page string) (found alert) {
	t.Helper()
	lab.WaitUpTo(t, 4*time.Minute, "a notification of "+summary, func() bool {
		return slices.ContainsFunc(p.alerts("firing"), func(a alert) bool {
			found = a
			return strings.Contains(a.Annotations["summary"], summary)
		})
	})
	if dom := chromium(t, found.Labels["alertname"], found.Annotations["report_url"]); !strings.Contains(dom, page) {
		t.Errorf("%+v opens a page without %q:\n%s", found, page, dom)
	}
	return found
}

func TestNotifications(t *testing.T) {
	t.Parallel()
	blocked, broker := reporttest.Blocked("orders/eu west"), report.SharedCause{Key: "broker/2", Kind: report.SharedBroker, Severity: report.Critical}
	blocked.Owner, blocked.Runbook = "shop", "https://wiki.example.com/orders"
	groups := []report.Group{blocked}
	for i := range 10 {
		g, f := reporttest.Healthy(groupName(i), 1, 1), reporttest.Finding("broker/offline", report.Critical, "its partition has no leader")
		f.Fingerprint = groupName(i)
		g.Verdict, g.Findings = report.Fail, []report.Finding{f}
		groups, broker.Groups, broker.Fingerprints = append(groups, g), append(broker.Groups, *g.Name), append(broker.Fingerprints, f.Fingerprint)
	}
	r := reporttest.Of(groups...)
	r.SharedCauses = []report.SharedCause{broker}
	watcher := watch.New(watch.Options{
		Pages: &watch.Pages{}, Gate: &watch.Gate{For: time.Minute}, // a gate with no time ends after one sample
		Examine: func(context.Context) (*report.Report, error) { return r, nil },
		Tell:    func([]watch.Event) error { return nil },
	})
	_, err := watcher.Run(t.Context())
	lab.Must(t, err)
	listener, err := watch.Listen("0")
	lab.Must(t, err)
	defer watcher.Serve(listener)()

	p := startPager(t, listener.Addr().String(), "0s")
	if a := p.wait(t, "orders-3 on 10.0.0.7", stalled); a.Labels["owner"] != blocked.Owner || a.Annotations["runbook_url"] != blocked.Runbook {
		t.Errorf("%+v", a)
	}
	p.wait(t, "10 consumer groups held back by broker 2", groupName(9))
	if firing := p.alerts("firing"); len(firing) != 2 {
		t.Errorf("want two notifications: %+v", firing)
	}
}

// One member blocks. Then the only broker of a topic that ten other groups read is killed. Both are put right.
func TestPagingOnRealFaults(t *testing.T) {
	if !*paging {
		t.Skip("give -paging")
	}
	lab.Binary(t)
	cluster := lab.Start(t, lab.Options{Brokers: 3, Properties: lab.Properties{"offsets.topic.num.partitions": "12"}})
	driver := member.NewDriver(t, cluster, member.Java)
	for topic, broker := range map[string]int32{"invoices": 1, "orders": 2} {
		create := kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}}}
		for p := range int32(2) {
			create.Topics[0].ReplicaAssignment = append(create.Topics[0].ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: []int32{broker}})
		}
		_, err := create.RequestWith(t.Context(), cluster.Client)
		lab.Must(t, err)
		cluster.WaitForPartitions(t, topic, 2)
		cluster.Produce(t, lab.Traffic{Topic: topic, PerSecond: 10})
	}
	for i := range 10 {
		driver.Start(t, member.Spec{Group: groupName(i), Topics: []string{"orders"}})
	}
	driver.Start(t, member.Spec{Group: "billing", Topics: []string{"invoices"}, ClientID: "billing-1"})
	culprit := driver.Start(t, member.Spec{Group: "billing", Topics: []string{"invoices"}, ClientID: "billing-2"})
	cluster.WaitStable(t, "billing", 2, 2)

	policy := lab.WriteFile(t, filepath.Join(t.TempDir(), "policy.yaml"), "groups: [{group: 'bill*', owner: payments, runbook: 'https://wiki.example.com/billing'}]")
	w := startWatch(t, cluster.Addr(), "--all", "--pages", "--policy", policy)
	defer func() {
		var told []string
		data, _ := os.ReadFile(w.eventsPath)
		for line := range strings.Lines(string(data)) {
			if e := (watch.Event{Group: new(""), Finding: &report.Finding{Severity: report.Info}}); json.Unmarshal([]byte(line), &e) == nil && e.Group != nil {
				told = append(told, fmt.Sprintln(e.Time.Format(time.TimeOnly), e.Kind, *e.Group, e.Finding.Rule, e.Finding.Severity, e.SharedCause, e.Finding.Summary, e.Reason))
			}
		}
		t.Log(told)
	}()
	p := startPager(t, w.address, "1m")
	lab.WaitFor(t, "twenty seconds of work", func() bool { return culprit.Handled() > 100 })

	culprit.Block()
	lab.WaitFor(t, "the stall to be seen", func() bool { return len(w.events(t, watch.Opened, "billing", "poll/stalled")) > 0 })
	cluster.Brokers[1].Kill()
	if a := p.wait(t, "billing-2", "billing-2 on 127.0.0.1"); a.Labels["owner"] != "payments" || a.Annotations["runbook_url"] == "" {
		t.Errorf("%+v", a)
	}
	p.wait(t, "10 consumer groups held back by broker 2", "broker 2")

	culprit.Unblock()
	cluster.Brokers[1].Restart(t)
	lab.WaitUpTo(t, 3*time.Minute, "all to be over", func() bool {
		return len(p.alerts("resolved")) >= 2 && !strings.Contains(w.metrics(), `severity="critical"`)
	})
	if firing := p.alerts("firing"); len(firing) != 2 {
		t.Errorf("want two notifications: %+v", firing)
	}
}
