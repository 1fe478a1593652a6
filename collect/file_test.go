package collect_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/snapshot"
)

func smallSnapshot() *snapshot.Snapshot {
	return &snapshot.Snapshot{Version: snapshot.Version, Started: 1, Taken: 2, Groups: []snapshot.Group{
		{Name: "订单组", Described: snapshot.Access{Status: snapshot.StatusAbsent}},
	}}
}

func saved(t *testing.T, name string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, collect.Save(path, smallSnapshot()))
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func load(t *testing.T, data []byte) (*snapshot.Snapshot, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "before.json")
	must(t, os.WriteFile(path, data, 0o600))
	return collect.Load(path)
}

func TestLoadTakesAFileAsEditorsSaveIt(t *testing.T) {
	var indented bytes.Buffer
	must(t, json.Indent(&indented, saved(t, "a.json"), "", "\t"))
	windows := bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte("\r\n"))
	files := map[string][]byte{"CRLF": windows, "gzip under another name": saved(t, "a.json.gz")}
	files["two gzip files joined"] = append(gzipped(t, windows[:len(windows)-9]), gzipped(t, windows[len(windows)-9:])...)
	for name, charset := range map[string]encoding.Encoding{
		"BOM": unicode.UTF8BOM, "UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		var err error
		files[name], err = charset.NewEncoder().Bytes(windows)
		must(t, err)
	}
	for name, data := range files {
		s, err := load(t, data)
		must(t, err)
		equal(t, name, s, smallSnapshot())
	}
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	whole, zipped := string(saved(t, "a.json")), string(saved(t, "a.json.gz"))
	for _, test := range []struct{ content, want string }{
		{"", "it is empty"},
		{whole[:len(whole)/2], "it is cut short"},
		{zipped[:len(zipped)/2], "it is cut short"},
		{zipped[:len(zipped)-8] + "12345678", "its compression is damaged"},
		{whole + whole, "other text after the snapshot, which ends on line 1"},
		{"group.id=shop\n", "not one that kdoctor check --save wrote"},
		{"{}", "not one that kdoctor check --save wrote"},
		{"[1]", "not one that kdoctor check --save wrote"},
		{`{"schema": 1, "verdict": "pass"}`, "it is a report"},
		{`{"snapshot_version": 2, "groups": 7}`, "format version 2, and this kdoctor reads version 1"},
		{`{"snapshot_version": "1"}`, "snapshot_version cannot be a JSON string"},
		{strings.Replace(whole, `"groups":`, "\n\n\"groups\";", 1), "damaged on line 3"},
		{strings.Replace(whole, `"taken":2`, `"taken":"2"`, 1), "taken cannot be a JSON string"},
		{strings.Replace(whole, `"groups"`, `"gruops"`, 1), `unknown field "gruops"`},
		{strings.Replace(whole, `"absent"`, `"ok"`, 1), `in group "订单组", its description is missing`},
	} {
		_, err := load(t, []byte(test.content))
		wantError(t, err, test.want)
		wantError(t, err, "before.json")
	}
}

func gzipped(t *testing.T, data []byte) []byte {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(data)
	must(t, errors.Join(err, zipper.Close()))
	return zipped.Bytes()
}

func TestLoadHoldsAGzipOfBlanksOnlyOnce(t *testing.T) {
	const size = 32 << 20
	zipped := gzipped(t, bytes.Repeat([]byte(" "), size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := load(t, zipped)
	runtime.ReadMemStats(&after)
	wantError(t, err, "not one that kdoctor check --save wrote")
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size*3/2 {
		t.Errorf("it allocated %d MiB for %d", allocated>>20, size>>20)
	}
}

func TestLoadRefusesAHugeFileUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.json")
	must(t, os.WriteFile(path, nil, 0o600))
	must(t, os.Truncate(path, 1<<30))
	_, err := collect.Load(path)
	wantError(t, err, "over the limit of 512 MiB")
}

func TestLoadRefusesAFileOfTooManyEntries(t *testing.T) {
	for _, test := range []struct {
		entry string
		times int
		want  string
	}{
		{`{}`, 5_000_000, "next to nothing in them"},
		{`null`, 5_000_000, "next to nothing in them"},
		{`0`, 500_000, "cannot be a JSON number"},
		{`{"name":"a"}`, 4_000_001, "over the limit of 4000000 members"},
		{`{"name":"a","described":{"status":"denied"}}`, 100_001, "over the limit of 100000 groups"},
	} {
		var zipped bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
		_, err := io.WriteString(zipper, `{"snapshot_version":1,"groups":[`+strings.Repeat(test.entry+",", test.times)+test.entry+"]}")
		must(t, errors.Join(err, zipper.Close()))

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = load(t, zipped.Bytes())
		runtime.ReadMemStats(&after)
		wantError(t, err, test.want)
		if took := (after.TotalAlloc - before.TotalAlloc) >> 20; took > 100+4*uint64(len(test.entry)*test.times)>>20 {
			t.Errorf("refusing %s took %d MiB", test.entry, took)
		}
	}
}

// FuzzLoad holds the quick decoder to the standard library's: both take the same
// files, and find the same in them.
func FuzzLoad(f *testing.F) {
	small := fleetSnapshot(1)
	small.Topics, small.Groups[0].History.Commits, small.Groups[0].Commits = nil, nil, small.Groups[0].Commits[:2]
	small.Consumers = []snapshot.ConsumerConfig{{Group: "\"订\x00\U0001F600<", Settings: map[string]snapshot.Setting{"group.id": {Value: "a"}}}}
	seed, _ := json.Marshal(small)
	f.Add(seed)
	for _, odd := range []string{"9223372036854775808", "01", "-", "1e2", "1.0", "null", `1,"TAKEN":2`, "1,"} {
		f.Add([]byte(`{"snapshot_version":1,"taken":` + odd + "}"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !bytes.HasPrefix(data, []byte("{")) {
			t.Skip("it may be compressed, or in another encoding")
		}
		want, wantErr := snapshot.Parse(data)
		got, err := load(t, data)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, want %v", err, wantErr)
		}
		equal(t, "the snapshot", got, want)
	})
}

func TestSaveFollowsALinkAndNamesAMissingFolder(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target.json"), filepath.Join(dir, "latest.json")
	must(t, os.WriteFile(target, nil, 0o600))
	must(t, os.Symlink(target, link))
	must(t, collect.Save(link, smallSnapshot()))
	_, err := collect.Load(target)
	must(t, err)

	missing := filepath.Join(dir, "missing", "a.json")
	wantError(t, collect.Save(missing, smallSnapshot()), "cannot save the snapshot to "+missing+": no such file or directory")
	wantError(t, collect.Save(dir, smallSnapshot()), "is a directory")
}
