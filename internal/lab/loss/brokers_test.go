package loss

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// TestBrokerCommands runs the commands for a cluster's faults. Each of two brokers has the only copy of some groups' offsets.
func TestBrokerCommands(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	const faulty, topic = 2, "replicated"
	s := startSite(t, 2, lab.Properties{"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "2"})
	s.CreateTopic(t, topic, 4, lab.Properties{"min.insync.replicas": "2"})
	stopTraffic := s.Produce(t, lab.Traffic{Topic: topic, PerSecond: 20})
	orphan, reader := s.groupOn(t, faulty), s.groupOn(t, 1)
	s.commitAt(t, orphan, topic, 0)
	client := s.consume(t, reader, topic, 0)
	lab.WaitFor(t, "commits", func() bool { return len(s.Commits(t, reader)[topic]) == 4 })

	layout, err := s.Admin.ListTopics(t.Context(), topic)
	lab.Must(t, err)
	for _, p := range layout[topic].Partitions {
		if p.Leader == faulty {
			client.PauseFetchPartitions(map[string][]int32{topic: {p.Partition}})
		}
	}
	slow := s.awaitCommand(t, reader, "broker/slow", "kafka-broker-api-versions")
	if answers := s.run(t, slow, "kafka-broker-api-versions"); !strings.Contains(answers, fmt.Sprintf("(id: %d ", faulty)) {
		t.Errorf("broker %d is not in %q", faulty, answers)
	}

	stopTraffic()
	s.Brokers[faulty-1].Stop()
	if listed := s.run(t, s.awaitCommand(t, orphan, "group/coordinator", "kafka-topics"), "kafka-topics"); !strings.Contains(listed, fmt.Sprint("Replicas: ", faulty)) {
		t.Errorf("broker %d is not in %q", faulty, listed)
	}
	s.run(t, s.awaitCommand(t, reader, "broker/min-isr", "kafka-configs"), "min.insync.replicas=1")
	producer := s.NewClient(t, kgo.DisableIdempotentWrite())
	lab.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr())
}

// groupOn names a group that a broker coordinates.
func (s *site) groupOn(t *testing.T, broker int32) string {
	for _, name := range []string{"group-0", "group-1"} {
		if s.Admin.FindGroupCoordinators(t.Context(), name)[name].NodeID == broker {
			return name
		}
	}
	t.Fatalf("broker %d coordinates neither group", broker)
	return ""
}
