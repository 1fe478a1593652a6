package collect_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestOnlyChangesOfPlacementAreKept(t *testing.T) {
	t.Parallel()
	stage := newStage(t, kfake.NumBrokers(3))
	stage.topic("orders", 1)
	must(t, stage.MoveTopicPartition("orders", 0, 1))
	stage.commit("billing", "orders", 0)
	c := stage.collector(named("billing"))
	sample(t, c)
	sample(t, c)
	must(t, stage.MoveTopicPartition("orders", 0, 2))

	s := sample(t, c)
	placements := s.Topic("orders").Partitions[0].Placements
	equal(t, "leaders", column(placements, func(p snapshot.Placement) int32 { return p.Leader }), []int32{1, 2})
	if now := placements.Last(); len(now.Replicas) == 0 || now.UnderReplicated() || len(now.Offline) > 0 {
		t.Errorf("a sound partition is placed as %+v", now)
	}
	equal(t, "the offsets topic's settings, which a sound group does not ask for", s.Group("billing").OffsetsPartition.Settings, snapshot.Access{})
}

func TestWithoutHistoryTheOffsetsTopicIsRefusedOnce(t *testing.T) {
	t.Parallel()
	stage := twoGroups(t)
	refusals := stage.Fault(kfake.Fault{Topic: history.Topic, Keys: []kmsg.Key{kmsg.Metadata}, Err: kerr.TopicAuthorizationFailed, Count: always})
	options := named("open")
	options.SkipHistory = true
	c := stage.collector(options)
	wantAccess(t, "its replicas", sample(t, c).Group("open").OffsetsPartition.Access, snapshot.StatusDenied, "needs Describe on topic __consumer_offsets")

	refused := refusals.Hits()
	wantWhole(t, sample(t, c), "open")
	equal(t, "refusals after a second sample", refusals.Hits(), refused)
}
