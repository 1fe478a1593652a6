package cli_test

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/internal/cli"
	"github.com/kdoctor/kdoctor/internal/embedded"
)

// demoUser is somebody with a cluster, and variables that point kdoctor at it.
type demoUser struct {
	*testing.T
	cluster  *embedded.Cluster
	requests atomic.Int64
}

func newDemoUser(t *testing.T) *demoUser {
	t.Parallel()
	cluster, err := embedded.Start(kfake.SeedTopics(1, "order_topic"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	u := &demoUser{T: t, cluster: cluster}
	cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		u.requests.Add(1)
		return nil, nil, false
	})
	return u
}

// interrupter is a standard error whose reader presses Ctrl-C at some text.
type interrupter struct {
	seen      strings.Builder
	at        string
	interrupt func()
}

func (i *interrupter) Write(p []byte) (int, error) {
	i.seen.Write(p)
	if strings.Contains(i.seen.String(), i.at) {
		i.interrupt()
	}
	return len(p), nil
}

// demo runs the command, and interrupts it once its group is consuming.
func (u *demoUser) demo(args ...string) (code int, stdout, stderr string) {
	ctx, cancel := context.WithCancel(u.Context())
	defer cancel()
	variables := map[string]string{
		"KDOCTOR_BOOTSTRAP_SERVER": u.cluster.Address(),
		"KDOCTOR_PROPERTY":         "bootstrap.servers=" + u.cluster.Address(),
	}
	var out strings.Builder
	progress := &interrupter{at: "evictions…", interrupt: cancel}
	code = cli.Run(ctx, append([]string{"demo"}, args...), cli.Environment{
		Stdin: io.MultiReader(), Stdout: &out, Stderr: progress, Getenv: func(name string) string { return variables[name] },
	})
	return code, out.String(), progress.seen.String()
}

func (u *demoUser) topicsAndGroups() []string {
	client, err := kgo.NewClient(u.cluster.Seeds())
	if err != nil {
		u.Fatal(err)
	}
	defer client.Close()
	topics, topicsErr := kadm.NewClient(client).ListTopics(u.Context())
	groups, groupsErr := kadm.NewClient(client).ListGroups(u.Context())
	if topicsErr != nil || groupsErr != nil {
		u.Fatal(topicsErr, groupsErr)
	}
	return append(topics.Names(), groups.Groups()...)
}

func TestDemoIgnoresAClusterThatWasNotTyped(t *testing.T) {
	u := newDemoUser(t)
	if code, _, stderr := u.demo(); code != 130 || u.requests.Load() != 0 {
		t.Errorf("exit %d after %d requests to the user's cluster:\n%s", code, u.requests.Load(), stderr)
	}
}

func TestDemoOnATypedClusterLeavesItAsItWas(t *testing.T) {
	u := newDemoUser(t)
	code, _, stderr := u.demo("-b", u.cluster.Address())
	if code != 130 || u.requests.Load() == 0 || !strings.Contains(stderr, "named kdoctor-demo-") {
		t.Errorf("exit %d after %d requests:\n%s", code, u.requests.Load(), stderr)
	}
	if left := u.topicsAndGroups(); !slices.Equal(left, []string{"order_topic"}) || u.cluster.PartitionInfo("order_topic", 0).HighWatermark != 0 {
		t.Errorf("the cluster has %q, or its own topic was written to", left)
	}
}

func TestDemoNamesWhatItCouldNotRemoveAfterCtrlC(t *testing.T) {
	u := newDemoUser(t)
	u.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteGroups}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	code, _, stderr := u.demo("-b", u.cluster.Address())
	if left := u.topicsAndGroups(); code != 130 || len(left) != 2 || !strings.Contains(stderr, "group "+left[1]+" is left") {
		t.Errorf("exit %d with %q on the cluster:\n%s", code, left, stderr)
	}
}

func TestDemoRefusesBadUsage(t *testing.T) {
	u := newDemoUser(t)
	for want, args := range map[string][]string{
		"use one of blocked-poll, scale-out, ordered-keys": {"blocked"},
		"one scenario at a time":                           {"scale-out", "ordered-keys"},
		"scale-out has none":                               {"scale-out", "--hold"},
		"--bootstrap-server is empty":                      {"-b", ""},
		"only if you name it with -b":                      {"-X", "bootstrap.servers=" + u.cluster.Address()},
	} {
		code, stdout, stderr := u.demo(append(args, "-o", "json")...)
		var failure struct{ Verdict, Error string }
		if err := json.Unmarshal([]byte(stdout), &failure); err != nil || code != 2 || failure.Verdict != "error" ||
			!strings.Contains(failure.Error, want) || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit %d, want 2 and %q:\n%s%s", args, code, want, stdout, stderr)
		}
	}
	if n := u.requests.Load(); n != 0 {
		t.Errorf("%d requests reached the cluster", n)
	}
}

func TestDemoListsItsScenarios(t *testing.T) {
	u := newDemoUser(t)
	_, text, _ := u.demo("--list")
	code, listing, _ := u.demo("--list", "-o", "json")
	var scenarios []struct{ Name string }
	if err := json.Unmarshal([]byte(listing), &scenarios); err != nil || code != 0 || len(scenarios) != 3 {
		t.Fatalf("exit %d, %v:\n%s", code, err, listing)
	}
	for _, s := range scenarios {
		if !strings.Contains(text, "\n"+s.Name+" ") {
			t.Errorf("%s is not in:\n%s", s.Name, text)
		}
	}
}
