package watch_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/cli"
	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until a check has no complaint, for far longer than a loaded machine needs.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); check() != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			must(t, check())
		}
	}
}

// A shop is an embedded cluster with ten records, and a group "billing" that
// has committed a position and has no members.
type shop struct {
	*embedded.Cluster
	admin *kadm.Client
}

func openShop(t *testing.T) shop {
	cluster, err := embedded.Start(kfake.SeedTopics(1, "orders"))
	must(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(cluster.Seeds())
	must(t, err)
	t.Cleanup(client.Close)
	for range 10 {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	}
	s := shop{cluster, kadm.NewClient(client)}
	s.commit(t, 10)
	return s
}

func (s shop) commit(t *testing.T, offset int64) { s.commitAs(t, "billing", offset) }

func (s shop) commitAs(t *testing.T, group string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, offset, -1)
	must(t, s.admin.CommitAllOffsets(t.Context(), group, offsets))
}

// A command is a running kdoctor watch, piped.
type command struct {
	output    io.Reader
	lines     *bufio.Scanner
	exit      chan int
	interrupt func()
}

// watch looks only for a commit beyond the end of the log, which a test can
// stage and cure at once.
func (s shop) watch(t *testing.T, args ...string) command {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	reader, writer := io.Pipe()
	c := command{reader, bufio.NewScanner(reader), make(chan int, 1), cancel}
	args = append([]string{"watch", "-b", s.Address(), "--only", "lag/offset-ahead", "--interval", "20ms", "--hold", "100ms"}, args...)
	go func() {
		c.exit <- cli.Run(ctx, args, cli.Environment{Stdout: writer, Stderr: t.Output(), Getenv: func(string) string { return "" }})
		close(c.exit)
		writer.Close()
	}()
	t.Cleanup(func() {
		cancel()
		reader.Close()
		<-c.exit
	})
	return c
}

// next skips to the next event of a kind.
func (c command) next(t *testing.T, kind watch.Kind) watch.Event {
	t.Helper()
	for c.lines.Scan() {
		var e watch.Event
		if must(t, json.Unmarshal(c.lines.Bytes(), &e)); e.Kind == kind {
			return e
		}
	}
	t.Fatalf("the output ended before a %s event", kind)
	return watch.Event{}
}

func (c command) wantExit(t *testing.T, want int) {
	t.Helper()
	for c.lines.Scan() {
		t.Log(c.lines.Text())
	}
	if got := <-c.exit; got != want {
		t.Errorf("exit code %d, want %d", got, want)
	}
}

func TestCommandTellsAFindingsLife(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.commit(t, 500)
	c := s.watch(t, "--all")
	opened := c.next(t, watch.Opened)
	if *opened.Group != "billing" || opened.Finding.Rule != "lag/offset-ahead" {
		t.Fatalf("got %+v", opened)
	}

	_, err := s.admin.DeleteGroup(t.Context(), "billing")
	must(t, err)
	if closed := c.next(t, watch.Closed); closed.Finding.Fingerprint != opened.Finding.Fingerprint {
		t.Errorf("got %+v", closed)
	}
	s.commit(t, 500)
	c.next(t, watch.Opened)
	c.interrupt()
	c.wantExit(t, 130)
}

func TestCommandWaitsUntilHealthy(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.commit(t, 500)
	path := filepath.Join(t.TempDir(), "last.json")
	c := s.watch(t, "--group", "billing", "--until-healthy", "--for", "200ms", "--report", "json="+path)
	c.next(t, watch.Opened)
	s.commit(t, 10)
	if end := c.next(t, watch.Ended); end.Verdict != report.Pass {
		t.Errorf("got %+v", end)
	}
	c.wantExit(t, 0)
	last, err := os.ReadFile(path)
	must(t, err)
	must(t, reporttest.Validate(last))
}

func TestCommandHoldsBackAGroupThatFallsBehind(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	member, err := kgo.NewClient(s.Seeds(), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	must(t, err)
	var working sync.WaitGroup
	t.Cleanup(member.Close)
	t.Cleanup(working.Wait)
	// The member consumes one record of every five.
	working.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			for range 5 {
				member.Produce(ctx, &kgo.Record{Topic: "orders"}, nil)
			}
			_ = member.CommitRecords(ctx, member.PollRecords(ctx, 1).Records()...) // a commit that fails is made up for by the next
		}
	})

	c := s.watch(t, "--group", "billing", "--only", "lag/growing", "--interval", "200ms", "--until-healthy", "--for", "1m")
	if f := c.next(t, watch.Opened).Finding; f.Rule != "lag/growing" || !f.Gating {
		t.Errorf("got %+v", f)
	}
}

func TestCommandDoesNotPassAMissingGroup(t *testing.T) {
	t.Parallel()
	s, gate := openShop(t), []string{"--group", "billing", "--group", "shipping", "--until-healthy", "--for", "1ms", "--give-up-after", "300ms"}
	s.watch(t, gate...).wantExit(t, 2)

	c := s.watch(t, append(gate, "--allow-new-group")...)
	c.wantExit(t, 3)
}

func TestCommandRefusesWhatCannotWork(t *testing.T) {
	for args, want := range map[string]string{
		"":                           "say which groups",
		"billing":                    "did you mean --group billing?",
		"--all --pages":              "needs --listen",
		"--all --fail-after 1m":      "need --until-healthy",
		"--all --exclude *":          "once --exclude is applied",
		"--all --for 5m":             "need --until-healthy",
		"--all --baseline none.json": "cannot read the baseline none.json",
		"--all --interval 10m":       "make it 20m or more",
		"--all --listen localhost":   "use PORT or HOST:PORT",
		"--all --listen 99999":       "use PORT or HOST:PORT",
		"--all --require log":        "could never be met",
		"--all --listen " + openShop(t).Address():   "give --listen another address",
		"--all --output prometheus":                 "use one of text, json",
		"--all --until-healthy --give-up-after 30s": "longer than --for (1m)",
		"--all --until-healthy --fail-on never":     "nothing to wait for",
	} {
		var stderr strings.Builder
		env := cli.Environment{Stdout: io.Discard, Stderr: &stderr, Getenv: func(string) string { return "" }}
		if code := cli.Run(t.Context(), append([]string{"watch", "-b", openShop(t).Address()}, strings.Fields(args)...), env); code != 2 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: exit code %d: %s", args, code, &stderr)
		}
	}
}
