// Package threads holds --threads against the dumps of real members, and --pods against their restarts.
package threads

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

var (
	full = flag.Bool("full", false, "take the dumps; this takes three minutes")
	into = flag.String("into", "", "keep the dumps and snapshots in this folder")
)

// pollLimit makes a stall critical after ten seconds, and leaves as long again before an eviction.
const pollLimit = 20 * time.Second

// listeners has the source of each client's handler.
var listeners = map[member.Client]string{
	member.Spring: "java/OrderListener.java", member.Java: "java/OrderListener.java", member.Streams: "java/OrderListener.java",
	member.FranzGo: "golang/listener.go", member.Librdkafka: "python/order_listener.py",
	member.Sarama: "golang/listener.go", member.KafkaGo: "golang/listener.go", member.KafkaPython: "python/order_listener.py",
}

var kinds = map[member.Answer]string{member.WaitOnQueue: "queue", member.WaitOnLock: "lock", member.WaitOnMonitor: "lock", member.WaitOnSocket: "socket"}

// TestDumps gives each client a process, in which one member after another waits in another way.
func TestDumps(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	lab.Binary(t)
	cluster := lab.Start(t, lab.Options{})
	tests := map[string]func(*testing.T){}
	for client, source := range listeners {
		name, _, _ := strings.Cut(string(client), ":")
		ways := []member.Answer{member.WaitOnQueue, member.WaitOnLock, member.WaitOnSocket}
		if strings.HasSuffix(source, ".java") {
			ways = append(ways, member.WaitOnMonitor)
		}
		tests[name] = func(t *testing.T) {
			driver := member.NewDriver(t, cluster, client)
			for _, way := range ways {
				t.Run(string(way), func(t *testing.T) { start(t, cluster, driver, name+"-"+string(way)).waits(t, way) })
			}
			t.Run("busy", func(t *testing.T) { start(t, cluster, driver, name+"-busy").isBusy(t) })
			if slices.Contains([]member.Client{member.Java, member.FranzGo, member.Librdkafka, member.KafkaPython}, client) {
				t.Run("paused", func(t *testing.T) { start(t, cluster, driver, name+"-paused").isPaused(t) })
			}
		}
	}
	for name, test := range map[string]func(*testing.T, *lab.Cluster){"crash-loop": crashLoop, "evictions": evictions} {
		tests[name] = func(t *testing.T) { test(t, cluster) }
	}
	lab.Together(t, tests)
}

// scene is a group of one member, on a topic of the same name.
type scene struct {
	cluster   *lab.Cluster
	member    *member.Member
	name, dir string
}

func folder(t *testing.T) string {
	if *into == "" {
		return t.TempDir()
	}
	return *into
}

func start(t *testing.T, cluster *lab.Cluster, driver *member.Driver, name string) *scene {
	s := &scene{cluster: cluster, name: name, dir: folder(t)}
	cluster.CreateTopic(t, name, 2, nil)
	cluster.Produce(t, lab.Traffic{Topic: name, PerSecond: 10})
	commitEvery := "auto.commit.interval.ms"
	if driver.Client == member.Streams {
		commitEvery = "commit.interval.ms"
	}
	s.member = driver.Start(t, member.Spec{
		Group: name, Topics: []string{name},
		Properties: lab.Properties{"max.poll.interval.ms": fmt.Sprint(pollLimit.Milliseconds()), "session.timeout.ms": "15000", commitEvery: "1000"},
	})
	t.Cleanup(func() { s.member.Stop(t) })
	s.member.WaitJoined(t)
	// Only a member whose commit interval is known can stall within its poll limit.
	const enough = 6
	commits := map[int64]bool{}
	lab.WaitFor(t, name+" to commit a few times", func() bool {
		commits[cluster.Commits(t, name)[name][0].At] = true
		return len(commits) > enough
	})
	return s
}

func (s *scene) handles(t *testing.T, records int) {
	records += s.member.Handled()
	lab.WaitFor(t, s.name+" to handle records", func() bool { return s.member.Handled() >= records })
}

func (s *scene) keep(t *testing.T, suffix, dump string) string {
	return lab.WriteFile(t, filepath.Join(s.dir, s.name+suffix+".txt"), dump)
}

// check examines the group, and judges that snapshot with the dumps.
func (s *scene) check(t *testing.T, dumps ...string) (report.Group, string) {
	saved := filepath.Join(s.dir, s.name+".json.gz")
	without := s.cluster.Check(t, "--group", s.name, "--window", "2s", "--save", saved).Group(t)
	args := []string{"check", "--from", saved, "-o", "json"}
	for _, dump := range dumps {
		args = append(args, "--threads", dump)
	}
	result := lab.Kdoctor(t, args...)
	group := result.Group(t)
	if group.Verdict != without.Verdict {
		t.Errorf("the verdict is %s with the dump and %s without", group.Verdict, without.Verdict)
	}
	return group, result.Stdout
}

func (s *scene) waits(t *testing.T, way member.Answer) {
	s.member.BlockIn(way)
	lab.WaitFor(t, "the handler to wait", s.member.Hanging)
	critical, driver := time.After(pollLimit*3/5), s.member.Driver
	time.Sleep(time.Second) // The other thread has told of the wait, so this one is about to begin it.
	dumps := []string{s.keep(t, "", driver.Dump(t))}
	if driver.Client == member.Librdkafka {
		s.keep(t, "-no-native", driver.PySpy(t))
	}
	<-critical
	if way == member.WaitOnQueue && strings.HasSuffix(listeners[driver.Client], ".java") {
		dumps = append(dumps, s.keep(t, "-in-log", driver.DumpInLog(t)))
	}
	group, _ := s.check(t, dumps...)
	if len(group.Findings) == 0 {
		t.Fatal("no finding")
	}
	cause, line := group.Findings[0], lineOf(t, listeners[driver.Client], way)
	t.Log(cause.Summary)
	if !strings.Contains(cause.Summary, line) || !slices.Equal(cause.Evidence["wait"].Strings(), []string{kinds[way]}) {
		t.Errorf("want a wait for a %s at %s, got %v: %s", kinds[way], line, cause.Evidence["wait"].Strings(), cause.Summary)
	}
}

func (s *scene) isBusy(t *testing.T) {
	s.member.SetHandlerTime(85 * time.Millisecond)
	s.handles(t, 20)
	first := s.keep(t, "", s.member.Driver.Dump(t))
	s.handles(t, 60)
	s.wantNotBlocked(t, first, s.keep(t, "-again", s.member.Driver.Dump(t)))
}

func (s *scene) isPaused(t *testing.T) {
	for _, p := range s.member.Partitions() {
		s.member.Poison(p)
	}
	time.Sleep(2 * pollLimit)
	if s.member.Driver.Client == member.Librdkafka {
		s.keep(t, "-no-native", s.member.Driver.PySpy(t))
	}
	s.wantNotBlocked(t, s.keep(t, "", s.member.Driver.Dump(t)))
}

func (s *scene) wantNotBlocked(t *testing.T, dumps ...string) {
	_, live := s.check(t, dumps...)
	alone := []string{"check", "--offline"}
	for _, dump := range dumps {
		alone = append(alone, "--threads", dump)
	}
	for _, output := range []string{live, lab.Kdoctor(t, alone...).Stdout} {
		if strings.Contains(output, "blocked in") || !strings.Contains(output, "dump") {
			t.Errorf("the member is called blocked, or its dump is not mentioned:\n%s", output)
		}
	}
}

// lineOf finds the line of a handler that waits in the given way: "OrderListener.java:35".
func lineOf(t *testing.T, source string, way member.Answer) string {
	text, err := os.ReadFile(filepath.Join(lab.Root(), "internal", "lab", "member", "drivers", source))
	lab.Must(t, err)
	at := slices.IndexFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.HasSuffix(line, " "+string(way)) })
	return fmt.Sprintf("%s:%d", filepath.Base(source), at+1)
}
