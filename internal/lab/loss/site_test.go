// Package loss holds kdoctor's forecasts of loss, and the commands that its fixes print, against a real broker.
package loss

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
)

var (
	full   = flag.Bool("full", false, "also run the cases that take a minute or more")
	oldest = flag.Bool("oldest", false, "use the oldest broker, and its tools")
)

// retentionCheck is the broker's log.retention.check.interval.ms.
const retentionCheck = time.Second

// site is a broker with an authorizer, and a directory with a policy and the login of a user who has every right.
type site struct {
	*lab.Cluster
	dir       string
	groupTool sync.Mutex
}

func TestLoss(t *testing.T) {
	// A session longer than timeout/session allows, which a group may lower.
	s := startSite(t, 1, lab.Properties{"group.consumer.session.timeout.ms": "600000", "group.consumer.max.session.timeout.ms": "600000"})
	cases := map[string]func(*testing.T){
		"by age":  func(t *testing.T) { s.testForecast(t, "by-age", byAge, 0) },
		"by size": func(t *testing.T) { s.testForecast(t, "by-size", bySize, 0) },
		"raised":  s.testRaisedRetention, "skipped": s.testSkipped, "rewound": s.testRewound,
	}
	if *full {
		cases["by age, reading"] = func(t *testing.T) { s.testForecast(t, "by-age-reading", byAge.With(longer), 0.25) }
		cases["by size, reading"] = func(t *testing.T) { s.testForecast(t, "by-size-reading", bySize.With(larger), 0.25) }
	}
	lab.Together(t, cases)
	if !*full {
		return
	}
	// These come second, since so many tools at once would start too late for the cases that race retention.
	cases = map[string]func(*testing.T){
		"size denied": s.testSizeDenied, "deleted": s.testDeleted, "ahead": s.testAhead, "truncated": s.testTruncated,
		"leftover": s.testLeftover, "abandoned": s.testAbandoned, "stuck": s.testStuck, "not authorized": s.testNotAuthorized,
		"throttled": s.testThrottled, "shared quota": s.testSharedQuota,
		"pending": s.testPending, "stable offset": s.testStableOffset,
	}
	if !*oldest {
		cases["aborted"] = s.testAborted // brokers before 2.8 do not show that a producer is transactional
		cases["group timeouts"], cases["share reset"], cases["streams reset"] = s.testGroupTimeouts, s.testShareReset, s.testStreamsReset
	}
	lab.Together(t, cases)
}

func startSite(t *testing.T, brokers int, more lab.Properties) *site {
	lab.Binary(t)
	version, authorizer := lab.Newest, "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	if *oldest {
		version, authorizer = lab.Oldest, "kafka.security.authorizer.AclAuthorizer"
	}
	s := &site{dir: t.TempDir(), Cluster: lab.Start(t, lab.Options{
		Version: version, Brokers: brokers,
		Listeners: []lab.Listener{{Name: "LOGIN", Protocol: "SASL_PLAINTEXT"}},
		Properties: lab.Properties{
			"log.retention.check.interval.ms": fmt.Sprint(retentionCheck.Milliseconds()),
			"log.initial.task.delay.ms":       "0",
			"authorizer.class.name":           authorizer,
			"super.users":                     "User:ANONYMOUS;User:admin",

			"listener.name.login.sasl.enabled.mechanisms": "PLAIN",
			"listener.name.login.plain.sasl.jaas.config":  `org.apache.kafka.common.security.plain.PlainLoginModule required user_admin="admin" user_viewer="viewer" user_auditor="auditor";`,
		}.With(more),
	})}
	// Both users may describe groups and topics. The auditor may also read the cluster's settings.
	users := []string{"User:viewer", "User:auditor"}
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Groups("*").Operations(kadm.OpDescribe).Allow(users...),
		kadm.NewACLs().Topics("*").Operations(kadm.OpDescribe, kadm.OpDescribeConfigs).Allow(users...),
		kadm.NewACLs().Clusters().Operations(kadm.OpDescribeConfigs).Allow(users[1]),
	} {
		_, err := s.Admin.CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral))
		lab.Must(t, err)
	}
	lab.WriteFile(t, s.adminFile(), login("admin").String())
	lab.WriteFile(t, filepath.Join(s.dir, "policy.yaml"), "thresholds:\n  transaction_after: 8s\n")
	return s
}

// adminFile has a space in its name, which a command has to quote.
func (s *site) adminFile() string { return filepath.Join(s.dir, "the admin.properties") }

func login(user string) lab.Properties {
	return lab.Properties{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN",
		"sasl.jaas.config": fmt.Sprintf("org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%[1]q;", user),
	}
}

// kdoctor runs a check with every right, or as the named user. That login is given with -X, so
// the commands that it prints ask for a file.
func (s *site) kdoctor(t *testing.T, user string, args ...string) lab.Result {
	connection := []string{"--command-config", s.adminFile()}
	if user != "" {
		connection = nil
		for key, value := range login(user) {
			connection = append(connection, "-X", key+"="+value)
		}
	}
	return lab.Kdoctor(t, slices.Concat([]string{"check", "-o", "json", "-b", s.ListenerAddr("LOGIN"), "--policy", filepath.Join(s.dir, "policy.yaml")}, connection, args)...)
}

func (s *site) check(t *testing.T, group, user string, args ...string) report.Group {
	return s.kdoctor(t, user, append([]string{"--group", group, "--window", "1s"}, args...)...).Group(t)
}

// await examines a group until a rule has a finding.
func (s *site) await(t *testing.T, group, user, rule string, args ...string) (g report.Group, f report.Finding) {
	t.Helper()
	lab.WaitFor(t, rule, func() bool {
		g = s.check(t, group, user, args...)
		return lab.Finding(g, rule) != nil
	})
	f = *lab.Finding(g, rule)
	t.Logf("%s %s: %s\n%s\n%s", f.Severity, f.Rule, f.Summary, strings.Join(f.Details, "\n"), strings.Join(f.Fix, "\n"))
	return g, f
}

func commandWith(f report.Finding, text string) int {
	return slices.IndexFunc(f.Commands, func(command string) bool { return strings.Contains(command, text) })
}

// awaitCommand examines a group until a rule's finding has a command with some text in it.
func (s *site) awaitCommand(t *testing.T, group, rule, text string) (f report.Finding) {
	t.Helper()
	lab.WaitFor(t, text, func() bool {
		_, f = s.await(t, group, "", rule, "--window", "3s")
		return commandWith(f, text) >= 0
	})
	return f
}

// run gives a shell the first of a finding's commands that has some text in it, just as it is printed.
func (s *site) run(t *testing.T, f report.Finding, text string) (stdout string) {
	t.Helper()
	i := commandWith(f, text)
	if i < 0 {
		t.Fatalf("no command with %q in %q", text, f.Fix)
	}
	// The tools for groups give up on a request after 5 s, which many JVMs starting on a small machine use up.
	if strings.Contains(f.Commands[i], "-groups ") {
		s.groupTool.Lock()
		defer s.groupTool.Unlock()
	}
	return s.Version.Paste(t, f.Commands[i], "CLIENT_PROPERTIES="+s.adminFile(), "PRINCIPAL=User:viewer")
}

func wantNote(t *testing.T, g report.Group, note string) {
	t.Helper()
	if !slices.Contains(g.Notes, note) {
		t.Errorf("the notes are %q, want %q", g.Notes, note)
	}
}

func wantNone(t *testing.T, g report.Group, rules ...string) {
	t.Helper()
	for _, rule := range rules {
		if f := lab.Finding(g, rule); f != nil {
			t.Errorf("%s fired: %s", rule, f.Summary)
		}
	}
}

func (s *site) join(t *testing.T, group, topic string, options ...kgo.Opt) *kgo.Client {
	return s.NewClient(t, append([]kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ClientID(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit()}, options...)...)
}

// tick is how often a member polls and commits.
const tick = 500 * time.Millisecond

// consume runs a member that takes up to so many records each tick, or all with 0.
func (s *site) consume(t *testing.T, group, topic string, perTick int, options ...kgo.Opt) *kgo.Client {
	client := s.join(t, group, topic, options...)
	go func() {
		for ticks := time.Tick(tick); t.Context().Err() == nil; <-ticks {
			// A commit fails only when the test ends, and one that is missing shows in the report.
			_ = client.CommitRecords(t.Context(), client.PollRecords(t.Context(), perTick).Records()...)
		}
	}()
	return client
}

// readAndStop has a member commit that many records, and leave.
func (s *site) readAndStop(t *testing.T, group, topic string, records int) {
	client := s.join(t, group, topic)
	for records > 0 {
		polled := client.PollRecords(t.Context(), records).Records()
		lab.Must(t, client.CommitRecords(t.Context(), polled...))
		records -= len(polled)
	}
	client.Close()
	s.WaitEmpty(t, group)
	time.Sleep(time.Second) // history keeps one commit of each second
}

func (s *site) commitOn(t *testing.T, group, topic string, partition int32) int64 {
	return s.Commits(t, group)[topic][partition].At
}

func (s *site) wantCommits(t *testing.T, group, topic string, want ...int64) {
	t.Helper()
	for partition, offset := range want {
		if got := s.commitOn(t, group, topic, int32(partition)); got != offset {
			t.Errorf("%s-%d is committed at %d, want %d", topic, partition, got, offset)
		}
	}
}

func (s *site) commitAt(t *testing.T, group, topic string, offsets ...int64) {
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	s.Commit(t, group, all)
}

func figure(t *testing.T, f report.Finding, name string) float64 {
	t.Helper()
	value, known := f.Evidence[name].Float()
	if !known {
		t.Fatalf("%s has no %s", f.Rule, name)
	}
	return value
}
