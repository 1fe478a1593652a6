package logs

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the .events files")

// TestRealLogs reads logs of real clients and brokers. They were saved by the test in
// internal/lab/logs and trimmed. Each group is named after what was done to it.
func TestRealLogs(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.log")
	if len(paths) == 0 {
		t.Fatal("no logs")
	}
	for _, path := range paths {
		log, err := Read(t.Context(), []string{path}, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for _, g := range log.Groups {
			fmt.Fprintf(&got, "group %q, client %q, %d configs\n", g.Name, g.Client, len(g.Configs))
			for _, e := range g.Events {
				parts := fmt.Sprintln(e.Line, e.Kind, e.Cause, strings.TrimPrefix(fmt.Sprint(e.Generation), "0"), e.ClientID, e.InstanceID, e.Key)
				fmt.Fprintln(&got, "   ", strings.Join(strings.Fields(parts), " "))
			}
		}
		golden := strings.TrimSuffix(path, ".log") + ".events"
		if *update {
			if err := os.WriteFile(golden, []byte(got.String()), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(golden)
		if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", path, err, diff)
		}
	}
}
