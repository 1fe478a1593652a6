package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kdoctor": main})
}

// TestScripts runs the files in testdata/scripts, which read as a manual of
// the command line. Besides testscript's own commands they have:
//
//	exits CODE kdoctor ARGS...  runs it and wants that exit code
//	valid FILE                  holds a JSON report against the schema
//	expand FROM TO              copies a file, with the values of its variables
//	cluster                     starts the embedded cluster, and sets $BROKER
//	produce TOPIC N [AGE]       writes N records, stamped that long ago, making the topic if need be
//	consume GROUP TOPIC [stay]  reads it to its end and commits; then leaves, or stays
func TestScripts(t *testing.T) {
	params := scriptParams(t)
	params.Dir = filepath.Join("testdata", "scripts")
	testscript.Run(t, params)
}

func scriptParams(t *testing.T) testscript.Params {
	docs, err := filepath.Abs("docs")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("DOCS", docs)
			env.Setenv("XDG_CONFIG_HOME", filepath.Join(env.WorkDir, "config"))
			// The race detector otherwise sleeps for a second at each exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "valid": valid, "expand": expand, "cluster": cluster, "produce": produce, "consume": consume,
		},
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func valid(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(reporttest.Validate([]byte(ts.ReadFile(args[0]))))
}

func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func cluster(ts *testscript.TestScript, _ bool, _ []string) {
	c, err := embedded.Start()
	ts.Check(err)
	ts.Defer(c.Close)
	ts.Setenv("BROKER", c.Address())
}

func connect(ts *testscript.TestScript, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(ts.Getenv("BROKER")))...)
	ts.Check(err)
	ts.Defer(client.Close)
	return client
}

func produce(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := context.Background(), connect(ts, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(ctx)
	ts.Check(err)
	if !topics.Has(args[0]) {
		_, err = admin.CreateTopic(ctx, 2, 1, nil, args[0])
		ts.Check(err)
	}
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	var age time.Duration
	if len(args) > 2 {
		age, err = time.ParseDuration(args[2])
		ts.Check(err)
	}
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: args[0], Timestamp: time.Now().Add(-age)}
	}
	ts.Check(client.ProduceSync(ctx, records...).FirstErr())
}

func consume(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	client := connect(ts, kgo.ConsumerGroup(args[0]), kgo.ConsumeTopics(args[1]), kgo.ClientID("worker"), kgo.DisableAutoCommit())
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, args[1])
	ts.Check(err)
	var unread int64
	ends.Each(func(end kadm.ListedOffset) { unread += end.Offset })
	for unread > 0 {
		unread -= int64(client.PollFetches(ctx).NumRecords())
	}
	ts.Check(client.CommitUncommittedOffsets(ctx))
	if len(args) < 3 {
		ts.Check(client.LeaveGroupContext(ctx))
	}
}
