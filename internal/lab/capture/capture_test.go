// Package capture records what real brokers and clients write, for the tests of the decoders.
package capture

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

var into = flag.String("into", "", "the `directory` to write captures to")

const (
	topic      = "order_topic"
	partitions = 4
)

// TestCapture writes, for each broker, __consumer_offsets, the logs of the broker and the
// clients, and a script for each group that says what was configured and done.
func TestCapture(t *testing.T) {
	if *into == "" {
		t.Skip("needs -into")
	}
	brokers := map[string]func(*testing.T){}
	for _, version := range lab.Versions {
		brokers[string(version)] = func(t *testing.T) { capture(t, version) }
	}
	lab.Together(t, brokers)
}

func capture(t *testing.T, version lab.Version) {
	dir := filepath.Join(*into, string(version))
	lab.Must(t, os.MkdirAll(dir, 0o755))
	cluster := lab.Start(t, lab.Options{Version: version, Properties: lab.Properties{
		"group.consumer.session.timeout.ms": "8000", "group.consumer.heartbeat.interval.ms": "1000",
	}})
	cluster.CreateTopic(t, topic, partitions, nil)
	stop := cluster.Produce(t, lab.Traffic{Topic: topic, PerSecond: 4})

	plays := maps.Clone(classicPlays)
	if version == lab.Newest {
		maps.Copy(plays, modernPlays)
	}
	pool := member.NewPool(t, cluster)
	groups := map[string]func(*testing.T){}
	for group, play := range plays {
		groups[group] = func(t *testing.T) {
			s := &stage{t: t, cluster: cluster, pool: pool, group: group, dir: dir}
			play(s)
			s.finish()
		}
	}
	lab.Together(t, groups)
	stop()

	lab.WriteFile(t, filepath.Join(dir, "offsets.jsonl"), dumpOffsetsTopic(t, cluster))
	lab.WriteFile(t, filepath.Join(dir, "broker.log"), cluster.Brokers[0].Log(t))
}

// rawRecord is a record of __consumer_offsets. Key and value are base64, and null is a tombstone.
type rawRecord struct {
	Partition     int32  `json:"partition"`
	Offset        int64  `json:"offset"`
	TimestampMs   int64  `json:"timestamp_ms"`
	Key           []byte `json:"key"`
	Value         []byte `json:"value"`
	Transactional bool   `json:"transactional,omitempty"`
	Control       bool   `json:"control,omitempty"`
}

func dumpOffsetsTopic(t *testing.T, cluster *lab.Cluster) string {
	unread := map[int32]int64{}
	for partition, end := range cluster.EndOffsets(t, lab.OffsetsTopic)[lab.OffsetsTopic] {
		if end.At > 0 {
			unread[partition] = end.At
		}
	}
	reader := cluster.NewClient(t, kgo.ConsumeTopics(lab.OffsetsTopic), kgo.KeepControlRecords())
	var lines strings.Builder
	for len(unread) > 0 {
		fetches := reader.PollFetches(t.Context())
		lab.Must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			lab.Must(t, json.NewEncoder(&lines).Encode(rawRecord{
				r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Attrs.IsTransactional(), r.Attrs.IsControl(),
			}))
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	return lines.String()
}

// stage runs one group's play and writes down each step.
type stage struct {
	t       *testing.T
	cluster *lab.Cluster
	pool    *member.Pool
	group   string
	dir     string
	members []*member.Member
	script  strings.Builder
}

func (s *stage) note(format string, args ...any) {
	fmt.Fprintf(&s.script, "%d %s\n", time.Now().UnixMilli(), fmt.Sprintf(format, args...))
}

// start starts a member and waits until it has joined or failed.
func (s *stage) start(client member.Client, spec member.Spec) *member.Member {
	return s.startOn(s.pool.Driver(client), spec)
}

func (s *stage) startOn(driver *member.Driver, spec member.Spec) *member.Member {
	spec.Group, spec.Topics = s.group, []string{topic}
	spec.ClientID = fmt.Sprintf("orders-%d", len(s.members)+1)
	spec.Properties = shortTimeouts(spec.Properties)
	s.note("start %s: %s, assignors %v, style %q, %v", spec.ClientID, driver.Client, spec.Assignors, spec.Style, map[string]string(spec.Properties))
	m := driver.Start(s.t, spec)
	s.members = append(s.members, m)
	outcome, reason := m.Outcome(s.t)
	s.note("%s %s %s", spec.ClientID, outcome, reason)
	return m
}

func shortTimeouts(given lab.Properties) lab.Properties {
	short := lab.Properties{"max.poll.interval.ms": "9000", "auto.commit.interval.ms": "1000"}
	if given["group.protocol"] != "consumer" {
		short = short.With(lab.Properties{"session.timeout.ms": "7000", "heartbeat.interval.ms": "1000"})
	}
	return short.With(given)
}

// settle waits until the group is Stable with that many members and has committed since.
func (s *stage) settle(members int) {
	s.cluster.WaitStable(s.t, s.group, members, partitions)
	committed := func() (sum int64) {
		for _, commit := range s.cluster.Commits(s.t, s.group)[topic] {
			sum += commit.At
		}
		return sum
	}
	before := committed()
	lab.WaitFor(s.t, "a commit of "+s.group, func() bool { return committed() > before })
	s.note("stable: %v", s.cluster.Describe(s.t, s.group).Members)
}

func (s *stage) stop(m *member.Member) {
	s.note("stop %s cleanly", m.Spec.ClientID)
	m.Stop(s.t)
}

func (s *stage) crash(m *member.Member) {
	s.note("kill the process of %s", m.Spec.ClientID)
	m.Driver.Kill()
}

// overrun blocks a member until the group has gone on without it, and lets it return.
func (s *stage) overrun(m *member.Member, members int) {
	s.note("block %s", m.Spec.ClientID)
	m.Block()
	s.settle(members - 1)
	s.note("unblock %s", m.Spec.ClientID)
	m.Unblock()
	s.settle(members)
}

func (s *stage) finish() {
	for _, m := range s.members {
		if len(m.Events(member.Ended)) == 0 {
			s.stop(m)
		}
		name := filepath.Base(m.Driver.LogPath())
		if m.Driver != s.pool.Driver(m.Driver.Client) {
			name = s.group + "." + m.Spec.ClientID + ".log"
		}
		lab.WriteFile(s.t, filepath.Join(s.dir, name), m.Driver.Log(s.t))
	}
	for _, commit := range s.cluster.Commits(s.t, s.group).Sorted() {
		s.note("last commit: partition %d at %d", commit.Partition, commit.At)
	}
	lab.WriteFile(s.t, filepath.Join(s.dir, s.group+".script"), s.script.String())
}
