package lab

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Together runs subtests all at once and returns when they have ended. Unlike t.Parallel it is
// not limited to the number of cores, which suits tests that mostly wait.
func Together(t *testing.T, subtests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() { t.Run(name, subtest) })
	}
	running.Wait()
}

// WriteFile writes a file and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Properties are Kafka settings by name.
type Properties map[string]string

// With returns a copy in which other's settings are added or replace ours.
func (p Properties) With(other Properties) Properties {
	merged := Properties{}
	maps.Copy(merged, p)
	maps.Copy(merged, other)
	return merged
}

// String gives the text of a properties file. Values are written as they are, without escapes.
func (p Properties) String() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&text, "%s=%s\n", key, p[key])
	}
	return text.String()
}

const (
	// patience is far more than anything takes on a loaded machine; only a failure waits it out.
	patience = 2 * time.Minute
	// pollInterval keeps a hundred waiting tests from loading the broker.
	pollInterval = 200 * time.Millisecond
)

// WaitFor returns once the condition holds, and fails the test if it has not within two minutes.
func WaitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	WaitUpTo(t, patience, what, condition)
}

// WaitUpTo is WaitFor with a limit of the caller's.
func WaitUpTo(t testing.TB, limit time.Duration, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", limit, what)
		}
	}
}

// Ports come from below the ephemeral range, so that no outgoing connection takes one between
// its choice and its use.
const firstPort, portCount = 15000, 15000

var givenPorts sync.Map

// FreeAddr returns a loopback address that nothing listens on, and never the same one twice.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range portCount {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		if _, given := givenPorts.LoadOrStore(addr, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
	t.Fatal("no free port on loopback")
	return ""
}
