package checks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect/pods"
	"github.com/kdoctor/kdoctor/report"
)

// listed is a pod of the model's group, at the address of the consumer with its number.
type listed struct {
	number, node  int
	image         string
	made, started time.Duration
	// exit is the JSON of its last exit, without the time, which is ended.
	exit     string
	ended    time.Duration
	restarts int
}

func podsOf(t *testing.T, list []listed) *pods.File {
	t.Helper()
	at := func(d time.Duration) string { return epoch.Add(d).UTC().Format(time.RFC3339) }
	var items []string
	for _, p := range list {
		last := ""
		if p.exit != "" {
			last = fmt.Sprintf(`"terminated":{%s,"finishedAt":%q}`, p.exit, at(p.ended))
		}
		items = append(items, fmt.Sprintf(`{"kind":"Pod","metadata":{"name":"shop-%d","namespace":"prod","creationTimestamp":%q,
			"labels":{"pod-template-hash":%[3]q},"ownerReferences":[{"name":"shop-%[3]s","controller":true}]},
			"spec":{"nodeName":"worker-%d","containers":[{"name":"app","image":"shop:%[3]s"}]},
			"status":{"podIP":"10.0.0.%[1]d","containerStatuses":[{"name":"app","restartCount":%[5]d,"state":{"running":{"startedAt":%q}},"lastState":{%s}}]}}`,
			p.number, at(p.made), p.image, p.node, p.restarts, at(p.started), last))
	}
	path := filepath.Join(t.TempDir(), "pods.json")
	if err := os.WriteFile(path, []byte(`{"kind":"List","items":[`+strings.Join(items, ",")+"]}"), 0o600); err != nil || os.Chtimes(path, epoch.UTC(), epoch.UTC()) != nil {
		t.Fatal(err)
	}
	file, err := pods.Read(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestWhatPodsAdd(t *testing.T) {
	const oom, limit = `"exitCode":137,"reason":"OOMKilled"`, 45 * second
	blocks := func(members ...int) func(*model, []listed) []listed {
		return func(w *model, list []listed) []listed {
			for _, i := range members {
				w.consumers[i].blocked = since(-2 * minute)
			}
			return list
		}
	}
	// The process is up for 100 s of every three minutes, and last died 80 s ago.
	crashes := func(exit string) func(*model, []listed) []listed {
		return func(w *model, list []listed) []listed {
			w.all(func(c *consumer) { c.limit = limit })
			w.consumers[2].crashes, w.consumers[2].runs = true, func(t time.Duration) bool { return t < -15*minute || every(3*minute, 100*second, since(-forever))(t) }
			list[2].exit, list[2].ended, list[2].started, list[2].restarts = exit, -80*second, 0, 5
			return list
		}
	}
	for name, c := range map[string]struct {
		stage func(*model, []listed) []listed
		first string
		says  []string
	}{
		"a stall": {blocks(2), "poll/stalled", []string{
			"orders-3 in pod shop-3 has stopped", `"host":"10.0.0.3","pod":"shop-3","namespace":"prod","node":"worker-2"`, "!on 10.0.0", "!run on node",
			`"kubectl exec -n prod shop-3 -c app -- jcmd 0 Thread.print -l > shop-3.threads"`, `"kubectl delete pod -n prod shop-3"`,
		}},
		"a stall on one node":  {blocks(2, 3), "poll/stalled", []string{"all run on node worker-2", `"kubectl describe node worker-2"`}},
		"a stall on two nodes": {blocks(1, 2), "poll/stalled", []string{"!run on node"}},
		"a pod is not listed":  {func(w *model, list []listed) []listed { return blocks(2)(w, list[:2]) }, "poll/stalled", []string{"orders-3 on 10.0.0.3", "no pod for 2 of 4 members", "!kubectl"}},
		"out of memory":        {crashes(oom), "rebalance/frequent", []string{"has restarted 5 times", "OOMKilled", "Raise the container's memory limit", "!is evicted"}},
		"an error":             {crashes(`"exitCode":1`), "rebalance/frequent", []string{`"exit_code":1`, `"kubectl logs -n prod shop-3 -c app --tail 100 --previous"`}},
		"evictions": {func(w *model, list []listed) []listed {
			evictionLoop(w, limit, since(-15*minute))
			return list
		}, "poll/evictions", []string{"in pod shop-3", "so it did not crash", "!crash loop", "!would look the same"}},
		"a liveness probe ends a long block": {func(w *model, list []listed) []listed {
			evictionLoop(w, limit, since(-15*minute))
			list[2].exit, list[2].ended, list[2].started, list[2].restarts = `"exitCode":143`, -14*minute, -14*minute, 1
			return list
		}, "poll/evictions", []string{"in pod shop-3"}},
		"a release": {func(w *model, list []listed) []listed {
			release(w, -4*minute, 10*second, 5)
			for i := range 4 {
				w.consumers[4+i].host = fmt.Sprint("10.0.0.", 5+i)
				list = append(list, listed{number: 5 + i, node: 1, image: "2", made: -5 * minute, started: -5 * minute})
			}
			return list[3:]
		}, "slowdown/release", []string{"The image changed from shop:1 to shop:2, in pods that were made from 5m"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, list := newModel(), make([]listed, 4)
			for i := range list {
				list[i] = listed{number: i + 1, node: 1 + i/2, image: "1", made: -time.Hour, started: -time.Hour}
			}
			list = c.stage(w, list)
			w.run()
			result := examine(t, w, true, checks.Options{Given: checks.Given{Pods: podsOf(t, list)}})
			wantText(t, lead(result.Groups[0]).Rule, c.first)
			wantText(t, []any{lead(result.Groups[0]), result.Notes}, c.says...)
		})
	}
}

// In these groups from internal/lab/threads, the session timeout is the poll limit.
func TestPodsTellRealKillsFromRealEvictions(t *testing.T) {
	for scene, says := range map[string][]string{
		"crash-loop": {`"rule":"rebalance/frequent"`, "OOMKilled", "!poll/evictions"},
		"evictions":  {`"rule":"poll/evictions"`, "so it did not crash", "!crash loop"},
	} {
		snap := load(t, "testdata/inside/"+scene+".json.gz")
		wantText(t, lead(judge(t, snap)[0]), append(says, `"pod":"orders-6f7c9d5b8-m9q7z"`)...)
		snap.Groups[0].Pods = nil
		wantText(t, lead(judge(t, snap)[0]), "crash loop", "poll/evictions")
	}
}

func TestANodeAsASharedCause(t *testing.T) {
	// Each group has one member, written as its pod and its node, and a finding if a "!" follows.
	for members, want := range map[string]string{
		"a1! b1! c2":       "the members at fault in 2 groups are all on node 1",
		"a1! a1! c2":       "the members at fault in 2 groups are all in pod a",
		"a1! b2! c3":       "",
		"a1! b1! c1":       "",
		"a1! b1! c1 d1 e2": "",
	} {
		var groups []report.Group
		for i, m := range strings.Fields(members) {
			place := report.Placement{Pod: m[:1], Node: m[1:2]}
			g := report.Group{Name: new(fmt.Sprint("g", i)), Members: []report.Member{{Host: place.Pod, Placement: place, Partitions: 1}}}
			if strings.HasSuffix(m, "!") {
				g.Findings = []report.Finding{{Severity: report.Critical, Fingerprint: *g.Name, Origin: report.Origin{Hosts: []string{place.Pod}, Pods: []report.Placement{place}}}}
			}
			groups = append(groups, g)
		}
		got := ""
		for _, cause := range checks.SharedCauses(groups) {
			got += cause.Summary
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}
