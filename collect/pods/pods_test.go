package pods

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kdoctor/kdoctor/snapshot"
)

// testdata/kubectl.json is what kubectl 1.34 printed for pods that its API server had validated.
const kubectlOutput = "testdata/kubectl.json"

var noon = snapshot.At(time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWhatKubectlPrints(t *testing.T) {
	l := must(readList(t.Context(), kubectlOutput, nil))
	now := noon.Add(100 * time.Minute)
	l.about.Taken = now
	members := []snapshot.Member{
		{ID: "a", Host: "10.4.2.17"}, {ID: "b", Host: "fd00:0:0:0:0:0:0:17"}, {ID: "c", Host: "10.4.3.5"},
		{ID: "on the host's network", Host: "192.168.0.2"}, {ID: "behind the gateway", Host: "10.4.9.9"},
	}
	got := l.podsOf(&snapshot.Group{Views: []snapshot.View{{First: now, Last: now, Members: members}}})
	started := noon.Add(61 * time.Minute)
	want := []snapshot.Pod{
		{
			Name: "orders-6f7c9d5b8-x2k4p", Namespace: "shop", Node: "worker-1", Members: []string{"a", "b"}, Controlled: true, FormerImage: "shop/orders:1.3",
			Containers: []snapshot.Container{{Name: "app", Image: "shop/orders:1.4", Started: started}, {Name: "exporter", Image: "shop/exporter:2", Started: started}},
		},
		{
			Name: "orders-6f7c9d5b8-m9q7z", Namespace: "shop", Node: "worker-2", Members: []string{"c"}, Controlled: true, FormerImage: "shop/orders:1.3",
			Containers: []snapshot.Container{{
				Name: "app", Image: "shop/orders:1.4", Restarts: 7, BackingOff: true, Exit: snapshot.Exit{At: noon.Add(90 * time.Minute), Code: 137, OutOfMemory: true},
			}},
		},
	}
	for i := range got {
		got[i].Created = 0
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if kept := string(must(json.Marshal(got))); strings.Contains(kept, "hunter2") {
		t.Errorf("a secret is kept: %s", kept)
	}
}

// running is a pod that has had an address since some minutes before noon.
func running(name, address string, minutes int, changes ...func(*pod)) *pod {
	from := noon.Add(time.Duration(-minutes) * time.Minute)
	p := &pod{Pod: snapshot.Pod{Name: name, Created: from}, from: from, until: snapshot.MaxTime, nodeAddress: addressOf("192.168.0.1")}
	p.addAddress(address)
	for _, change := range changes {
		change(p)
	}
	return p
}

// seen is a member that is in the group from some minutes before noon to some others.
type seen struct {
	clientID, instanceID, host string
	from, until                int
}

func groupOf(members []seen) *snapshot.Group {
	g := &snapshot.Group{Type: snapshot.TypeClassic}
	for minutes := 60; minutes >= -60; minutes-- {
		generation := snapshot.Generation{At: noon.Add(time.Duration(-minutes) * time.Minute), Type: snapshot.TypeClassic}
		for i, m := range members {
			if m.from >= minutes && minutes >= m.until {
				generation.Members = append(generation.Members, snapshot.Member{ID: fmt.Sprint(i), ClientID: m.clientID, InstanceID: m.instanceID, Host: m.host})
			}
		}
		g.History.Generations = append(g.History.Generations, generation)
	}
	return g
}

func podNames(l *list, members []seen) []string {
	names := make([]string, len(members))
	for _, p := range l.podsOf(groupOf(members)) {
		for i := range members {
			if slices.Contains(p.Members, fmt.Sprint(i)) {
				names[i] = p.Name
			}
		}
	}
	return names
}

func TestWhichPodRunsAMember(t *testing.T) {
	const a, b, mesh, node = "10.0.0.1", "10.0.0.2", "127.0.0.6", "192.168.0.1"
	const x, y = "pay-7d9f8-x2k4p", "pay-7d9f8-m9q7z"
	ended := func(p *pod) { p.until = noon.Add(-20 * time.Minute) }
	otherNode := func(p *pod) { p.nodeAddress = addressOf("192.168.0.2") }
	both, numbered := []*pod{running(x, a, 50), running(y, b, 50)}, []*pod{running("pay-0", a, 50), running("pay-1", b, 50, otherNode)}
	for name, c := range map[string]struct {
		pods    []*pod
		members []seen
		want    []string
	}{
		"by address":                   {both, []seen{{"kgo", "", a, 9, 0}, {"kgo", "", a, 9, 0}, {"kgo", "", b, 9, 0}}, []string{x, x, y}},
		"before the pod was made":      {[]*pod{running(x, a, 10)}, []seen{{"kgo", "", a, 30, 12}, {"kgo", "", a, 9, 0}}, []string{"", x}},
		"dead as the next pod starts":  {[]*pod{running(x, a, 10)}, []seen{{"kgo", "", a, 30, 9}}, []string{""}},
		"a broker's clock is behind":   {[]*pod{running(x, a, 10)}, []seen{{"kgo", "", a, 30, 0}}, []string{x}},
		"an address is reused":         {[]*pod{running(x, a, 50, ended), running(y, a, 10)}, []seen{{"kgo", "", a, 40, 21}, {"kgo", "", a, 15, 14}, {"kgo", "", a, 9, 0}}, []string{x, "", y}},
		"two pods claim one address":   {[]*pod{running(x, a, 50), running(y, a, 50)}, []seen{{"kgo", "", a, 9, 0}}, []string{""}},
		"the host's network":           {[]*pod{running(x, node, 50)}, []seen{{"kgo", "", node, 9, 0}}, []string{""}},
		"long after the list":          {both, []seen{{"kgo", "", a, 9, 0}, {"kgo", "", a, -30, -40}, {"kgo", "", b, -30, -40}}, []string{x, x, ""}},
		"a mesh":                       {both, []seen{{"consumer-" + x + "-3", "", mesh, 9, 0}, {"kgo", y, mesh, 9, 0}, {"kgo", "", mesh, 9, 0}}, []string{x, y, ""}},
		"a proxy that an id gives up":  {both, []seen{{x, "", b, 9, 0}, {"kgo", "", b, 9, 0}}, []string{x, ""}},
		"a proxy before several JVMs":  {both, []seen{{"consumer-pay-1", "", b, 9, 0}, {"consumer-pay-1", "", b, 9, 0}}, []string{"", ""}},
		"a StatefulSet by its ids":     {numbered, []seen{{"pay-0", "", mesh, 9, 0}, {"kgo", "pay-1-0", mesh, 9, 0}}, []string{"pay-0", "pay-1"}},
		"Java's numbers are no pods":   {numbered, []seen{{"consumer-pay-1", "", mesh, 9, 0}}, []string{""}},
		"nor are Spring's":             {numbered, []seen{{"pay-0", "", mesh, 9, 0}, {"pay-0", "", mesh, 9, 0}}, []string{"", ""}},
		"an address beats a number":    {numbered, []seen{{"pay-1", "", a, 9, 0}}, []string{"pay-0"}},
		"a number from the wrong node": {numbered, []seen{{"pay-1", "", node, 9, 0}, {"pay-0", "", node, 9, 0}}, []string{"", "pay-0"}},
		"a longer number":              {numbered, []seen{{"pay-12", "", mesh, 9, 0}}, []string{""}},
		"one name in two namespaces":   {[]*pod{running("pay-0", a, 50), running("pay-0", b, 50)}, []seen{{"pay-0", "", mesh, 9, 0}}, []string{""}},
	} {
		if got := podNames(newList(snapshot.PodList{Taken: noon}, c.pods), c.members); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFilesOfTheWrongKind(t *testing.T) {
	whole := string(must(os.ReadFile(kubectlOutput)))
	for text, want := range map[string]string{
		"":                                   "it is empty",
		"NAME READY STATUS\norders 1/1":      "it is not a JSON object",
		"apiVersion: v1\nitems: []\n":        "it is not a JSON object",
		whole[:len(whole)/2]:                 "it is cut short",
		whole + "hunter2":                    "it is not JSON at byte",
		`{"kind":"List","items":[]}`:         "it lists no pod",
		`{"kind":"Deployment","spec":{}}`:    "it lists no pod",
		`{"kind":"List","items":"hunter2"}`:  "/items does not have the type",
		`{"status":{"startTime":"hunter2"}}`: "/status/startTime does not have the type",
	} {
		if _, err := Read(t.Context(), "-", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
	for text, want := range map[string]int{
		whole + whole: 5, "\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n"): 5, `{"kind":"Pod","metadata":{"name":"a"}}`: 1,
		`{"kind":"PodList","items":[{"metadata":{"name":"a"}}]}`: 1,
	} {
		if l, err := readList(t.Context(), "-", strings.NewReader(text)); err != nil || l.about.Count != want {
			t.Errorf("%.30q: %v, want %d pods", text, err, want)
		}
	}
}

func TestAFileThatChanges(t *testing.T) {
	path, at := filepath.Join(t.TempDir(), "pods.json"), noon.Add(-30*time.Minute)
	write := func(text string) {
		at = at.Add(10 * time.Minute)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil || os.Chtimes(path, at.UTC(), at.UTC()) != nil {
			t.Fatal(err)
		}
	}
	const form = `{"kind":"Pod","metadata":{"name":%q,"creationTimestamp":%q},"status":{"podIP":"10.0.0.1"}}`
	members := []seen{{"kgo", "", "10.0.0.1", 40, 18}, {"kgo", "", "10.0.0.1", 4, 0}}
	write(fmt.Sprintf(form, "old", "2027-01-02T11:00:00Z"))
	file := must(Read(t.Context(), path, nil))

	write(`{"kind":"Po`)
	if err := file.Refresh(t.Context()); err == nil || podNames(file.latest.Load(), members)[0] != "old" {
		t.Errorf("a file that is being written gave %v, and must leave the last list in use", err)
	}
	write(fmt.Sprintf(form, "new", "2027-01-02T11:55:00Z"))
	if err, got := file.Refresh(t.Context()), podNames(file.latest.Load(), members); err != nil || !slices.Equal(got, []string{"old", "new"}) {
		t.Errorf("got %q and %v, want each member in the pod of its time", got, err)
	}
}

// BenchmarkTenThousandPods reads pods as large as real ones, as kubectl indents them.
func BenchmarkTenThousandPods(b *testing.B) {
	whole := string(must(os.ReadFile(kubectlOutput)))
	item := whole[strings.LastIndex(whole, "\n        {"):strings.LastIndex(whole, "\n    ],")]
	var text strings.Builder
	text.WriteString(`{"kind": "List", "items": [`)
	for i := range 10_000 {
		text.WriteString(strings.ReplaceAll(item, "x2k4p", fmt.Sprint(i)) + ",")
	}
	path := filepath.Join(b.TempDir(), "pods.json")
	if err := os.WriteFile(path, []byte(text.String()+"{}]}"), 0o600); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if l := must(readList(b.Context(), path, nil)); l.about.Count != 10_000 {
			b.Fatal(l.about.Count)
		}
	}
}
