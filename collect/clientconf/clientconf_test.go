package clientconf

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/kdoctor/kdoctor/snapshot"
)

var update = flag.Bool("update", false, "rewrite the last file of each archive in testdata/projects")

// secret is the password in every test file.
const secret = "hunter2"

// project is an archive of testdata/projects: a line of arguments, the files, and last
// the description that reading them must give.
type project struct {
	path    string
	archive *txtar.Archive
}

func projects(t testing.TB) []project {
	paths, err := filepath.Glob("testdata/projects/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no projects: %v", err)
	}
	var all []project
	for _, path := range paths {
		path, _ = filepath.Abs(path)
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, project{path, archive})
	}
	return all
}

func (p project) want() *txtar.File { return &p.archive.Files[len(p.archive.Files)-1] }

// read saves the project's files through save, and describes what Read makes of them.
func (p project) read(t *testing.T, save func(name string, data []byte) []byte) string {
	t.Chdir(t.TempDir())
	var stdin []byte
	for _, file := range p.archive.Files {
		data := save(file.Name, file.Data)
		if file.Name == "stdin" {
			stdin = data
		}
		writeFile(t, file.Name, data)
	}
	var paths, profiles []string
	_, args, _ := strings.Cut(string(p.archive.Comment), "args:")
	for _, arg := range strings.Fields(args) {
		if profile, ok := strings.CutPrefix(arg, "--profile="); ok {
			profiles = append(profiles, profile)
		} else {
			paths = append(paths, arg)
		}
	}
	configs, err := Read(paths, bytes.NewReader(stdin), profiles)
	if saved, _ := json.Marshal(configs); strings.Contains(fmt.Sprint(string(saved), err), secret) {
		t.Errorf("the password got out: %s %v", saved, err)
	}
	return describe(configs, err)
}

func writeFile(t testing.TB, name string, data []byte) {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func describe(configs []snapshot.ConsumerConfig, err error) string {
	if err != nil {
		return fmt.Sprintln("error:", err)
	}
	var out strings.Builder
	for _, c := range configs {
		fmt.Fprintf(&out, "group %q, %s/%s, topics %v\n", c.Group, c.Client, c.Framework, c.Topics)
		for _, key := range slices.Sorted(maps.Keys(c.Settings)) {
			setting := c.Settings[key]
			fmt.Fprintf(&out, "  %s %s=%s", setting.Position(), key, setting.Value)
			if setting.Unresolved != "" {
				fmt.Fprintf(&out, " (needs %s)", setting.Unresolved)
			}
			if setting.Malformed != "" {
				fmt.Fprintf(&out, " (malformed: %s)", setting.Malformed)
			}
			out.WriteString("\n")
		}
		for _, ignored := range c.Ignored {
			fmt.Fprintf(&out, "  %s ignored %s, meant %s=%s\n", ignored.Position(), ignored.Key, ignored.Meant, ignored.Value)
		}
		for _, unread := range c.Unread {
			if slices.Contains(c.MayOverride, unread) {
				unread += ", which may override"
			}
			fmt.Fprintf(&out, "  unread %s\n", unread)
		}
		line := "in words"
		if place := c.Home.Place(snapshot.KeySession); place.Editable() {
			line = place.Set("1")
		}
		fmt.Fprintf(&out, "  add to %s [%s] %s\n", c.Home.File, c.Home.Under, line)
	}
	return out.String()
}

func TestProjects(t *testing.T) {
	for _, p := range projects(t) {
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			got := p.read(t, func(_ string, data []byte) []byte { return data })
			if *update {
				p.want().Data = []byte(got)
				writeFile(t, p.path, txtar.Format(p.archive))
			}
			if diff := cmp.Diff(string(p.want().Data), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func utf16(data []byte) []byte {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
	return encoded
}

func withBOM(data []byte) []byte { return append([]byte("\ufeff"), data...) }

// Java misreads a properties file with a byte order mark, which has a test of its own.
func TestProjectsAsWindowsSavesThem(t *testing.T) {
	for name, encode := range map[string]func([]byte) []byte{"crlf": bytes.Clone, "bom": withBOM, "utf16": utf16} {
		for _, p := range projects(t) {
			t.Run(name+"/"+filepath.Base(p.path), func(t *testing.T) {
				got := p.read(t, func(file string, data []byte) []byte {
					data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
					if ext := filepath.Ext(file); ext == ".properties" || ext == ".conf" {
						return data
					}
					return encode(data)
				})
				if diff := cmp.Diff(string(p.want().Data), got); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		}
	}
}

func TestCarriageReturnsAloneEndLines(t *testing.T) {
	configs, err := readStdin([]byte("kafka {\r  group.id = g\r  max.poll.records = 5\r}\r"))
	if err != nil || configs[0].Group != "g" || configs[0].Settings[snapshot.KeyPollRecords].Line != 3 {
		t.Error(describe(configs, err))
	}
}

func readStdin(data []byte) ([]snapshot.ConsumerConfig, error) {
	return Read([]string{"-"}, bytes.NewReader(data), nil)
}

func TestPropertiesWithAByteOrderMarkAreReadAsMeantAndReported(t *testing.T) {
	const file = "group.id=orders\nsession.timeout.ms=20000\n"
	for name, test := range map[string]struct {
		data    []byte
		ignored int
	}{
		"before a key":     {withBOM([]byte(file)), 1},
		"before a comment": {withBOM([]byte("# orders\n" + file)), 0},
		"UTF-16":           {utf16([]byte(file)), 1},
	} {
		configs, err := readStdin(test.data)
		if err != nil || configs[0].Group != "orders" || len(configs[0].Settings) != 2 || len(configs[0].Ignored) != test.ignored {
			t.Errorf("%s: want %d ignored, got %s", name, test.ignored, describe(configs, err))
		}
	}
}

func TestStandardInputIsRecognisedInEveryFormat(t *testing.T) {
	for _, text := range []string{
		"group.id=orders", "group.id: orders", "# c\ngroup.id orders", "[consumer]\ngroup.id=orders",
		"spring.kafka.consumer.group-id: orders", "spring:\n  kafka.consumer.group-id: orders",
		"export SPRING_KAFKA_CONSUMER_GROUP_ID='orders'", "// c\n{\"Kafka\": {\"GroupId\": \"orders\"}}",
	} {
		if configs, err := readStdin([]byte(text)); err != nil || len(configs) != 1 || configs[0].Group != "orders" {
			t.Errorf("%q gave %s", text, describe(configs, err))
		}
	}
}

func TestKdoctorsOwnEnvironmentFillsNoPlaceholder(t *testing.T) {
	t.Setenv("BATCH", "7")
	configs, err := readStdin([]byte("group.id=orders\nmax.poll.records=${BATCH}"))
	if err != nil || configs[0].Settings[snapshot.KeyPollRecords].Unresolved != "BATCH" {
		t.Error(describe(configs, err))
	}
}

func lines(n int, format string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format, i, i+1)
	}
	return out.String()
}

func TestLimits(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"size":              {strings.Repeat("#", maxFileBytes+1), "larger than 16 MiB"},
		"lines":             {strings.Repeat("a=b\n", maxMarks+1), "more than 250000 lines and commas"},
		"commas":            {"---\na: [" + strings.Repeat("1,", maxMarks) + "]", "more than 250000 lines and commas"},
		"binary":            {"g\x00r\x00", "is not text"},
		"YAML nesting":      {"---\na: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested more than 100"},
		"JSON nesting":      {strings.Repeat(`{"a":`, 200), "nested more than 100"},
		"block nesting":     {strings.Repeat("a {\n", 200), "nested more than 100"},
		"alias explosion":   {"---\na0: &a0 x\n" + lines(40, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n"), "aliases expand"},
		"alias cycle":       {"---\na: &a {b: *a}", "nested more than 100"},
		"placeholder depth": {"group.id=${p0}\n" + lines(100, "p%d=${p%d}\n"), "nested more than 32"},
		"placeholder count": {"group.id=${p0}\np25=\n" + lines(25, "p%d=${p%[2]d}${p%[2]d}\n"), "more than 1000 placeholders"},
		"value size":        {"group.id=" + strings.Repeat("x", maxValueBytes+1), "longer than 64 KiB"},
	} {
		if _, err := readStdin([]byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, test.want)
		}
	}
}

// These limits are so high that the run starts just short of them.
func TestLimitsOfARun(t *testing.T) {
	const room = 100
	for want, r := range map[string]*reader{
		"more than 100000 keys":   {entries: maxEntries - room},
		"more than 400000 values": {nodes: maxNodes - room},
		"too many consumers":      {steps: maxSteps - room*room},
	} {
		_, err := r.read([]string{"-"}, strings.NewReader("kafka:\n"+lines(room+1, "  c%d.group.id: g%d\n")))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAConnectClustersListOfConnectorsIsWithinTheLimits(t *testing.T) {
	const connectors, otherKeys = 400, 20
	connector := `{"name": "c%d", "config": {"connector.class": "JdbcSinkConnector", ` + lines(otherKeys, `"option%d": "%d", `) + `"topics": "t%d"}},`
	configs, err := readStdin([]byte("[" + lines(connectors, connector) + "{}]"))
	if err != nil || len(configs) != connectors {
		t.Errorf("got %d consumers and %v, want %d", len(configs), err, connectors)
	}
}

func TestALargeChartIsWithinTheLimits(t *testing.T) {
	const services = 500
	chart := lines(services, `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: s%d}
spec: {template: {spec: {containers: [{name: app, env: [{name: SPRING_KAFKA_CONSUMER_GROUP_ID, value: g%d}]}]}}}
`)
	if configs, err := readStdin([]byte(chart)); err != nil || len(configs) != services {
		t.Errorf("got %d consumers, %v", len(configs), err)
	}
}

func TestDeepNestingIsWithinTheLimits(t *testing.T) {
	var block strings.Builder
	for depth := 1; depth < maxNesting-1; depth++ {
		block.WriteString(strings.Repeat(" ", depth) + "a:\n")
	}
	text := "kafka:\n group.id: g\n" + lines(400, "r%d_%d:\n"+block.String())
	if configs, err := readStdin([]byte(text)); err != nil || configs[0].Group != "g" {
		t.Error(describe(configs, err))
	}
}

func TestProfileExpressions(t *testing.T) {
	for expression, want := range map[string]bool{
		"prod": true, "dev": false, "!dev": true, "dev,prod": true, "prod & eu": true, "prod & us": false,
		"prod & !(us | dev)": true, "(dev | prod) & us": false, "us & dev | eu": true, "": false, "((": false,
	} {
		if got := matchesProfiles(expression, []string{"prod", "eu"}); got != want {
			t.Errorf("%q = %t", expression, got)
		}
	}
}

// FuzzRead looks for input that crashes a parser or lets anything but a consumer setting out.
func FuzzRead(f *testing.F) {
	for _, p := range projects(f) {
		for _, file := range p.archive.Files[:len(p.archive.Files)-1] {
			f.Add(file.Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		configs, err := readStdin(data)
		if (err == nil) == (len(configs) == 0) {
			t.Fatalf("%d consumers with error %v", len(configs), err)
		}
		for _, config := range configs {
			if config.Home.File != stdinName || (len(config.Home.Keys) == 0 && config.Home.Place(snapshot.KeySession).Key == "") {
				t.Errorf("no place for a fix: %+v", config)
			}
			for key, setting := range config.Settings {
				if !slices.Contains(kafkaKeys, key) || setting.Line < 1 || strings.Contains(setting.Value, "password=") {
					t.Errorf("%s = %+v", key, setting)
				}
			}
		}
	})
}

// Memory stands in for time here: work that grows with the square of a file shows in both.
func TestOversizedFilesAreRefusedCheaply(t *testing.T) {
	const mostAllocated = 200 << 20
	for name, test := range map[string]struct{ text, want string }{
		"inputs.conf": {"input {\n" + lines(12_000, "kafka { group_id => g%d_%d }\n") + "}", "too many consumers"},
		"inputs.toml": {lines(9_000, "[[inputs.kafka_consumer]]\nconsumer_group = 'g%d_%d'\n"), "too many consumers"},
		"sinks.json":  {"[" + lines(30_000, `{"name": "c%d", "config": {"connector.class": "Sink", "topics": "t%d"}},`), "too many consumers"},
		"deep.py":     {"KAFKA = " + strings.Repeat(`{"a":`, 500_000) + "1" + strings.Repeat("}", 500_000), "nested more than 100"},
		"long.py":     {"KAFKA = " + strings.Repeat(`{"a":`, 90) + "[" + strings.Repeat("1,", 50_000) + "]" + strings.Repeat("}", 90), "parts in all"},
		"blocks.yaml": {strings.Repeat(strings.Repeat("- ", 90)+"a\n", 10_000), "lists and blocks"},
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(test.text), 0o600); err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Read([]string{path}, nil, nil)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), test.want) || allocated > mostAllocated {
			t.Errorf("%s: got %v after allocating %d MiB, want an error with %q", name, err, allocated>>20, test.want)
		}
	}
}
