package process_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/internal/process"
)

func wantRemains(t *testing.T, cluster *embedded.Cluster, topic, group bool) {
	t.Helper()
	if got := cluster.TopicInfo("order_topic") != nil; got != topic {
		t.Errorf("the topic exists: %t", got)
	}
	if got := cluster.GroupInfo("order_group") != nil; got != group {
		t.Errorf("the group exists: %t", got)
	}
}

func playUnwatched(stage *process.Stage) error {
	_, err := scenario("blocked-poll").Play(stage, process.Audience{Story: io.Discard, Progress: func(_, _ string) {}})
	return err
}

// cancelAt returns a context that ends when the cluster gets such a request.
func cancelAt(t *testing.T, cluster *embedded.Cluster, key kmsg.Key) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Count: -1, When: func(kmsg.Request) bool {
		cancel()
		return false
	}})
	return ctx
}

func TestCancellingAtAnyRequestLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.CreateTopics, kmsg.ListGroups, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Produce, kmsg.OffsetCommit} {
		t.Run(key.Name(), func(t *testing.T) {
			cluster := startCluster(t)
			stage := openStage(cancelAt(t, cluster, key), t, cluster)
			if err := playUnwatched(stage); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want it cancelled", err)
			}
			must(t, stage.Close())
			wantRemains(t, cluster, false, false)
		})
	}
}

func TestATopicThatExistsIsLeftAlone(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, kfake.SeedTopics(1, "order_topic"))
	stage := openStage(t.Context(), t, cluster)
	if err := playUnwatched(stage); !errors.Is(err, kerr.TopicAlreadyExists) {
		t.Errorf("got %v", err)
	}
	must(t, stage.Close())
	wantRemains(t, cluster, true, false)
}

func TestAGroupThatExistsIsLeftAlone(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, kfake.SeedTopics(1, "theirs"))
	client, err := kgo.NewClient(cluster.Seeds())
	must(t, err)
	defer client.Close()
	var offsets kadm.Offsets
	offsets.AddOffset("theirs", 0, 0, -1)
	must(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), "order_group", offsets))

	stage := openStage(t.Context(), t, cluster)
	if err := playUnwatched(stage); err == nil || !strings.Contains(err.Error(), "exists already") {
		t.Errorf("got %v", err)
	}
	must(t, stage.Close())
	wantRemains(t, cluster, false, true)
}

func TestARefusalEndsTheRunWithItsReason(t *testing.T) {
	t.Parallel()
	for want, fault := range map[string]kfake.Fault{
		"cannot create topic":   {Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation},
		"cannot use group":      {Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.GroupAuthorizationFailed},
		"cannot join group":     {Keys: []kmsg.Key{kmsg.JoinGroup}, Err: kerr.InvalidSessionTimeout},
		"cannot write to topic": {Keys: []kmsg.Key{kmsg.Produce}, Topic: "order_topic", Err: kerr.TopicAuthorizationFailed},
	} {
		t.Run(want, func(t *testing.T) {
			cluster := startCluster(t)
			fault.Count = -1
			cluster.Fault(fault)
			stage := openStage(t.Context(), t, cluster)
			err := playUnwatched(stage)
			if !errors.Is(err, fault.Err) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			must(t, stage.Close())
			wantRemains(t, cluster, false, false)
		})
	}
}

func TestWhatCannotBeRemovedIsNamed(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteTopics}, Err: kerr.TopicDeletionDisabled, Count: -1})
	stage := openStage(cancelAt(t, cluster, kmsg.OffsetCommit), t, cluster)
	if err := playUnwatched(stage); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	if err := stage.Close(); err == nil || !strings.Contains(err.Error(), "topic order_topic is left") {
		t.Errorf("got %v", err)
	}
	wantRemains(t, cluster, true, false)
}
