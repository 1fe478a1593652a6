package threads_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kdoctor/kdoctor/collect/threads"
	"github.com/kdoctor/kdoctor/snapshot"
)

// The files in testdata are real dumps. Those with a snapshot beside them are from internal/lab/threads.

func textOf(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parse(t testing.TB, text string) (dumps []snapshot.Dump) {
	t.Helper()
	found, err := threads.Parse("dump.txt", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range found {
		dumps = append(dumps, d.Dump)
	}
	return dumps
}

func outline(d snapshot.Dump) (lines []string) {
	for _, t := range d.Threads {
		line := fmt.Sprintf("%s: %s in %s from %s:%d", t.Name, t.Wait, t.Call+t.PrivateCall, t.Caller.File, t.Caller.Line)
		if h := t.Holder; h != nil {
			line += fmt.Sprintf(", held by %s (guessed %t, deadlock %t)", h.Name, h.Guessed, h.Deadlocked)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestEachKindOfWait(t *testing.T) {
	jvm := []string{
		"reserver: lock in ReentrantLock.lock from Waits.java:9, held by repricer (guessed false, deadlock true)",
		"repricer: lock in  from Waits.java:11, held by reserver (guessed false, deadlock true)",
		"storer: pool in HikariDataSource.getConnection from Waits.java:13",
		"sleeper: sleep in Thread.sleep from Waits.java:14",
		"awaiter: other in Object.wait from Waits.java:15",
		"admitter: permit in Semaphore.acquire from Waits.java:16",
	}
	for name, want := range map[string][]string{
		"jstack": jvm, "actuator": jvm,
		"sigquit": {
			"goroutine 1: sleep in time.Sleep from main.go:30", "goroutine 5: queue in a channel send from main.go:14",
			"goroutine 17: lock in sync.(*Mutex).Lock from main.go:12, held by goroutine 5 (guessed true, deadlock false)",
		},
	} {
		got := slices.DeleteFunc(outline(parse(t, textOf(t, name))[0]), func(line string) bool { return strings.HasPrefix(line, "main:") })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

var samples = []string{"spring-kafka-wait-lock", "actuator", "franz-go-wait-queue", "sigquit", "kafka-python-wait-queue"}

func TestADumpAsLogsAndTerminalsKeepIt(t *testing.T) {
	const other = "[pod/other-1/app] 2027-01-02T13:00:00Z \tat com.example.Other.fail(Other.java:1)\n"
	for name, line := range map[string]func(i int, text string) string{
		"CRLF":   func(_ int, text string) string { return text + "\r\n" },
		"CR":     func(_ int, text string) string { return text + "\r" },
		"spaces": func(_ int, text string) string { return strings.ReplaceAll(text, "\t", "\u00a0   ") + "\n" },
		"colour": func(_ int, text string) string { return "\x1b[36mapp-1  | \x1b[0m" + text + "\n" },
		"CRI":    func(i int, text string) string { return fmt.Sprintf("2027-01-02T13:00:00.%dZ stdout F %s\n", i, text) },
		"pods": func(i int, text string) string {
			return fmt.Sprintf("[pod/orders-1/app] 2027-01-02T13:00:00.%dZ %s\n", i, text) + other
		},
		"journal": func(i int, text string) string { return fmt.Sprintf("Jan 02 13:00:%02d box java[7]: %s\n", i%60, text) },
		"Docker": func(_ int, text string) string {
			record, _ := json.Marshal(map[string]string{"log": text + "\n", "stream": "stdout"})
			return string(record) + "\n"
		},
	} {
		for _, sample := range samples {
			text := textOf(t, sample)
			kept := "INFO starting\n"
			for i, each := range strings.Split(text, "\n") {
				kept += line(i, each)
			}
			if diff := cmp.Diff(parse(t, text), parse(t, kept+"2027-01-02 13:00:01 INFO going on\n")); diff != "" {
				t.Errorf("%s as %s: %s", sample, name, diff)
			}
		}
	}
}

func TestTwoDumpsInOneFile(t *testing.T) {
	for _, sample := range samples {
		text := textOf(t, sample)
		if one, two := parse(t, text), parse(t, text+text); cmp.Diff(append(one, one...), two) != "" {
			t.Errorf("%s twice gives %d dumps", sample, len(two))
		}
	}
}

func TestADumpThatIsCutShort(t *testing.T) {
	for _, sample := range samples {
		text := textOf(t, sample)
		for _, inFrame := range regexp.MustCompile(`\t(at \w|/\w)|\n    \w`).FindAllStringIndex(text, -1) {
			if _, err := threads.Parse("", strings.NewReader(text[:inFrame[1]])); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Fatalf("%s, cut at byte %d: %v", sample, inFrame[1], err)
			}
		}
	}
}

func TestFilesOfTheWrongKind(t *testing.T) {
	whole := textOf(t, "java-wait-lock")
	for text, want := range map[string]string{
		"": "it has no thread dump",
		"java.lang.IllegalStateException\n\tat com.example.App.main(App.java:3)\n": "it has no thread dump",
		whole[len(whole)/2:]:                                                    "its start is cut off",
		"goroutine profile: total 4\n1 @ 0x43 0x44\n":                           "debug=2",
		`{"threads":[{"threadName":"main","stackTrace":[]}]}`:                   "Accept: text/plain",
		strings.Repeat("goroutine 1 [running]:\nmain.main()\n\t/a.go:1\n", 102): "more than 100 dumps",
	} {
		if _, err := threads.Parse("", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestLocalsAreNotKept(t *testing.T) {
	text := strings.Replace(textOf(t, "kafka-python-wait-queue"), "(order_listener.py:28)\n", "(order_listener.py:28)\n        Locals:\n            token: \"hunter2 (a.py:1)\"\n", 1)
	if diff := cmp.Diff(parse(t, textOf(t, "kafka-python-wait-queue")), parse(t, text)); diff != "" {
		t.Error(diff)
	}
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(textOf(f, sample))
	}
	f.Fuzz(func(t *testing.T, text string) {
		dumps, _ := threads.Parse("dump.txt", strings.NewReader(text))
		snap := &snapshot.Snapshot{}
		if threads.AddTo(snap, dumps); snap.Validate() != nil {
			t.Error(snap.Validate())
		}
	})
}

// BenchmarkFiveThousandThreads repeats a listener's thread, made 100 frames deep.
func BenchmarkFiveThousandThreads(b *testing.B) {
	text := textOf(b, "spring-kafka-wait-lock")
	start := strings.Index(text, `"-C-1"`)
	thread := text[start:start+strings.Index(text[start:], "\n\n")] + strings.Repeat("\n\tat org.springframework.aop.Proxy.invoke(Proxy.java:7)", 75) + "\n\n"
	var many strings.Builder
	for i := range 5000 {
		many.WriteString(strings.Replace(thread, "-C-1", fmt.Sprint(i, "-C-1"), 1))
	}
	text = text[:start] + many.String() + text[start:]
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if kept := len(parse(b, text)[0].Threads); kept < 5000 {
			b.Fatal(kept)
		}
	}
}
