package collect

import (
	"testing"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestAGapHidesNoPartitionWithoutACommit(t *testing.T) {
	commits := []snapshot.Commits{{Topic: "a"}, {Topic: "b"}, {Topic: "b", Partition: 1}, {Topic: "b", Partition: 3}, {Topic: "c"}}
	for _, c := range []struct {
		topic string
		held  []int32
		want  bool
	}{{"b", []int32{0, 1}, true}, {"b", []int32{1, 2}, false}, {"b", []int32{2, 3}, false}, {"a", []int32{1}, false}, {"d", []int32{0}, false}} {
		if got := hasAllCommits(commits, snapshot.TopicPartitions{Topic: c.topic, Partitions: c.held}); got != c.want {
			t.Errorf("partitions %v of %s: got %t", c.held, c.topic, got)
		}
	}
}

func TestALogIsFoundPastOneThatWasNotRead(t *testing.T) {
	logs := []*log{{}, {Log: brokers.Log{Partition: 2}}}
	for partition, want := range []*log{logs[0], nil, logs[1], nil} {
		if got := logOf(logs, int32(partition)); got != want {
			t.Errorf("partition %d: got %v, want %v", partition, got, want)
		}
	}
}
