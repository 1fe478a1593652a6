package checks_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect/threads"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// realDumps has the dumps and snapshots of internal/lab/threads.
const realDumps = "../collect/threads/testdata"

// dumpOf reads a real dump under a file name, after replacing pairs of texts in it.
func dumpOf(t *testing.T, sample, name string, replaced ...string) []threads.Dump {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(realDumps, sample+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	dumps, err := threads.Parse(name, strings.NewReader(strings.NewReplacer(replaced...).Replace(string(text))))
	if err != nil {
		t.Fatal(err)
	}
	return dumps
}

// dumpsOf reads all that were taken of one scene.
func dumpsOf(t *testing.T, scene string) (dumps []threads.Dump) {
	for _, suffix := range []string{"", "-again", "-in-log"} {
		if _, err := os.Stat(filepath.Join(realDumps, scene+suffix+".txt")); err == nil {
			dumps = append(dumps, dumpOf(t, scene+suffix, "dump"+suffix+".txt")...)
		}
	}
	return dumps
}

func withDumps(t *testing.T, snap *snapshot.Snapshot, dumps []threads.Dump) report.Group {
	t.Helper()
	return judge(t, checks.Given{Dumps: dumps}.AddTo(snap))[0]
}

// wantText looks for phrases in a value's JSON. Those that start with "!" must be missing.
func wantText[T any](t *testing.T, value T, phrases ...string) {
	t.Helper()
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	if encoder.SetEscapeHTML(false); encoder.Encode(value) != nil {
		t.Fatal("no JSON")
	}
	for _, phrase := range phrases {
		if unwanted, never := strings.CutPrefix(phrase, "!"); strings.Contains(text.String(), unwanted) == never {
			t.Errorf("want %q of %s", phrase, text.String())
		}
	}
}

func TestRealDumps(t *testing.T) {
	java := map[string]string{"queue": "OrderListener.java:33", "lock": "OrderListener.java:34", "socket": "OrderListener.java:35", "monitor": "OrderListener.java:37"}
	golang := map[string]string{"queue": "listener.go:45", "lock": "listener.go:47", "socket": "listener.go:49"}
	python := map[string]string{"queue": "order_listener.py:28", "lock": "order_listener.py:30", "socket": "order_listener.py:32"}
	for client, lines := range map[string]map[string]string{
		"spring-kafka": java, "java": java, "streams": java, "franz-go": golang, "sarama": golang, "kafka-python": python, "librdkafka": python,
	} {
		for way, line := range lines {
			scene := client + "-wait-" + way
			t.Run(scene, func(t *testing.T) {
				g := withDumps(t, load(t, filepath.Join(realDumps, scene+".json.gz")), dumpsOf(t, scene))
				wantText(t, lead(g).Summary, "stopped consuming: ", line)
				wantText(t, lead(g).Evidence["wait"], strings.Replace(way, "monitor", "lock", 1))
				if strings.Contains(line, ".java") && (way == "lock" || way == "monitor") {
					wantText(t, lead(g).Evidence["lock_holder"], "price-refresher")
				}
			})
		}
	}
}

func TestADumpChangesNoVerdictAndAloneIsNeverCritical(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(realDumps, "*.json.gz"))
	if len(paths) == 0 {
		t.Fatal("no snapshots")
	}
	for _, path := range paths {
		scene := strings.TrimSuffix(filepath.Base(path), ".json.gz")
		t.Run(scene, func(t *testing.T) {
			snap, dumps := load(t, path), dumpsOf(t, scene)
			without, with, alone := judge(t, snap)[0], withDumps(t, snap, dumps), withDumps(t, &snapshot.Snapshot{}, dumps)
			if with.Verdict != without.Verdict || lead(with).Severity != lead(without).Severity {
				t.Errorf("%s with the dump and %s without", with.Verdict, without.Verdict)
			}
			if alone.Verdict != report.Inconclusive || lead(alone).Severity == report.Critical {
				t.Errorf("alone it is %s: %+v", alone.Verdict, alone.Findings)
			}
			if !strings.Contains(scene, "-wait-") {
				wantText(t, with, "dump", "!blocked in")
				wantText(t, alone, "dump", "!blocked in")
			}
			if strings.HasSuffix(scene, "-paused") {
				wantText(t, lead(with).Details, "inside the client's poll")
			}
		})
	}
}

func TestTheFirstStoryEndsAtItsPut(t *testing.T) {
	snap := load(t, "testdata/inside/first-story.json.gz")
	replayed, read := judge(t, snap)[0], withDumps(t, snap, dumpOf(t, "first-story", "app.log"))
	for _, g := range []report.Group{replayed, read} {
		wantText(t, lead(g).Summary, "orders-3 ", "blocked in LinkedBlockingQueue.put, called from OrderListener.onMessage (OrderListener.java:33)")
	}
}

// Without --native, py-spy does not show librdkafka's poll, so it could be at any line that calls C.
func TestPySpyWithoutNativeFrames(t *testing.T) {
	for scene, says := range map[string][]string{
		"librdkafka-paused":      {"librdkafka_member.py:22", "only py-spy dump --native shows"},
		"librdkafka-wait-lock":   {"order_listener.py:30", "only py-spy dump --native shows"},
		"librdkafka-wait-socket": {"order_listener.py:32", "only py-spy dump --native shows"},
		"librdkafka-wait-queue":  {"probably waiting in queue.put, called from on_message (order_listener.py:28)"},
	} {
		g := withDumps(t, load(t, filepath.Join(realDumps, scene+".json.gz")), dumpOf(t, scene+"-no-native", "dump.txt"))
		wantText(t, lead(g), append(says, "!blocked in")...)
	}
}

func TestWhatDumpsAloneShow(t *testing.T) {
	const scene = "spring-kafka-wait-queue"
	one := dumpOf(t, scene, "a.txt")
	for name, c := range map[string]struct {
		dumps []threads.Dump
		says  []string
	}{
		"one":            {one, []string{`"severity":"info"`, "is waiting in LinkedBlockingQueue.put"}},
		"a copy of it":   {slices.Concat(one, dumpOf(t, scene, "b.txt")), []string{`"severity":"info"`, "!same stack"}},
		"a later one":    {dumpsOf(t, scene), []string{`"severity":"warning"`, "is blocked in LinkedBlockingQueue.put", "has not run for at least"}},
		"a busy handler": {dumpsOf(t, "spring-kafka-busy"), []string{`"severity":"info"`, "It ran between the dumps"}},
		"minutes in Go":  {dumpOf(t, "franz-go-wait-queue", "a.txt", "[chan send]", "[chan send, 7 minutes]"), []string{`"severity":"warning"`, "at least 7m"}},
		"no consumer":    {dumpOf(t, "jstack", "a.txt"), []string{"!waiting in", "no thread is of a Kafka consumer"}},
		"a deadlock": {
			dumpOf(t, "jstack", "a.txt", "com.example.shop.Waits.lambda$start$0", "org.springframework.kafka.listener.KafkaMessageListenerContainer$ListenerConsumer.run"),
			[]string{`"severity":"warning"`, "is deadlocked in", "in the same order"},
		},
	} {
		t.Run(name, func(t *testing.T) { wantText(t, withDumps(t, &snapshot.Snapshot{}, c.dumps), c.says...) })
	}
}

func TestWhoseDumpItIs(t *testing.T) {
	const put = "LinkedBlockingQueue.put, called from OrderListener.onMessage (OrderListener.java:33)"
	of := func(sample, name string) []threads.Dump { return dumpOf(t, sample, name, "| "+sample, "| order_group") }
	blocked := func(w *model) { w.consumers[2].blocked = since(-2 * minute) }
	paused := func(w *model) { w.consumers[2].paused = func(_ int, t time.Duration) bool { return t > -10*minute } }
	for name, c := range map[string]struct {
		stage func(*model)
		dumps []threads.Dump
		says  []string
	}{
		"nothing ties it":    {blocked, of("spring-kafka-wait-queue", "dump.txt"), []string{"probably blocked in " + put, "taken to be of orders-3", "!take a thread dump"}},
		"its address":        {blocked, of("spring-kafka-wait-queue", "10.0.0.3.txt"), []string{": blocked in " + put, "!taken to be"}},
		"its client id":      {blocked, of("spring-kafka-wait-socket", "orders-3.txt"), []string{": blocked in Socket", "a timeout for connecting"}},
		"another's address":  {blocked, of("spring-kafka-wait-queue", "10.0.0.2.txt"), []string{"is of another member", "!blocked in"}},
		"another group's":    {blocked, dumpOf(t, "spring-kafka-wait-queue", "dump.txt"), []string{"its heartbeat threads name only spring-kafka-wait-queue", "!.put"}},
		"a busy sibling's":   {blocked, of("spring-kafka-busy", "dump.txt"), []string{"probably waiting in", "Take a second dump", "!blocked in", `"verdict":"fail"`}},
		"an idle sibling's":  {blocked, of("java-paused", "dump.txt"), []string{"a healthy sibling's", `"verdict":"fail"`}},
		"its own, in a poll": {blocked, of("java-paused", "10.0.0.3.txt"), []string{"for a pause, a retry or a fetch", "!sibling", `"verdict":"fail"`}},
		"it still polls":     {paused, of("spring-kafka-wait-queue", "10.0.0.3.txt"), []string{"At the instant of the dump", "!blocked in"}},
		"a healthy group":    {func(*model) {}, of("spring-kafka-wait-queue", "dump.txt"), []string{"No finding shows a stall", "!blocked in", `"verdict":"pass"`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newModel()
			c.stage(w)
			w.run()
			wantText(t, examine(t, w, true, checks.Options{Given: checks.Given{Dumps: c.dumps}}), c.says...)
		})
	}
}
