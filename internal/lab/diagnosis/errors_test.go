package diagnosis

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// errors are runs that cannot judge. Each says why in one line and exits with 2.
func (s site) errors(t *testing.T) {
	const (
		timeout = 3 * time.Second
		// slack is for starting a process on a loaded machine. It is still well under the
		// default timeout, so a run that ignored the flag would show.
		slack = 5 * time.Second
	)
	s.CreateTopic(t, "invoices", 1, nil)
	var commits kadm.Offsets
	commits.AddOffset("invoices", 0, 0, -1)
	s.Commit(t, "billing", commits)

	cut := filepath.Join(t.TempDir(), "cut.json")
	s.Check(t, "--group", "billing", "--window", "0", "--save", cut).Group(t)
	lab.Must(t, os.Truncate(cut, 200))

	closed := lab.FreeAddr(t)
	silent, err := net.Listen("tcp", lab.FreeAddr(t))
	lab.Must(t, err)
	defer silent.Close()
	billingAt := func(addr string) []string {
		return []string{"-b", addr, "--group", "billing", "--timeout", timeout.String()}
	}

	for name, test := range map[string]struct {
		args  []string
		names string
	}{
		"a closed port":     {billingAt(closed), closed},
		"a silent port":     {billingAt(silent.Addr().String()), silent.Addr().String()},
		"a mistyped group":  {[]string{"-b", s.Addr(), "--group", "biling"}, "billing"},
		"a broken snapshot": {[]string{"--from", cut}, "cut.json"},
	} {
		result := lab.Kdoctor(t, append([]string{"check"}, test.args...)...)
		message := strings.TrimSpace(result.Stderr)
		t.Logf("%s after %.1f s: %s", name, result.Elapsed.Seconds(), message)
		if result.ExitCode != 2 || result.Stdout != "" || strings.Contains(message, "\n") || !strings.Contains(message, test.names) {
			t.Errorf("%s: exit %d and output %q; want exit 2 and one line on standard error that names %s", name, result.ExitCode, result.Stdout, test.names)
		}
		if result.Elapsed > timeout+slack {
			t.Errorf("%s took %s", name, result.Elapsed)
		}
	}
}
