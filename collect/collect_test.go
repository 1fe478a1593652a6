package collect_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/snapshot"
)

// onOldAndNew runs a test on three brokers that batch their requests, and on three that do not.
func onOldAndNew(t *testing.T, test func(*testing.T, *stage)) {
	for name, versions := range map[string]*kversion.Versions{"newest": kversion.Stable(), "2.7": kversion.V2_7_0()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newStage(t, kfake.NumBrokers(3), kfake.MaxVersions(versions)))
		})
	}
}

func TestClassicGroup(t *testing.T) { onOldAndNew(t, testClassicGroup) }

func testClassicGroup(t *testing.T, stage *stage) {
	must(t, stage.CreateTopic("orders", 2, map[string]string{"retention.ms": "3600000", "cleanup.policy": "compact,delete"}))
	stage.produce("orders", 0, 10)
	stage.commit("shop", "orders", 4)
	options := []kgo.Opt{kgo.Balancers(kgo.RangeBalancer()), kgo.SessionTimeout(50 * time.Second), kgo.RebalanceTimeout(70 * time.Second)}
	stage.join("shop", "orders", "a", 1, options...)
	stage.join("shop", "orders", "b", 2, options...)

	s := sample(t, stage.collector(named("shop")))
	g := s.Group("shop")
	view := last(g.Views)
	equal(t, "type", []string{string(g.Type), g.ProtocolType, string(view.State), view.Assignor}, []string{"classic", "consumer", "Stable", "range"})
	equal(t, "coordinator", last(g.Coordinators).Broker, stage.CoordinatorFor("shop"))
	equal(t, "first member", view.Members[0], snapshot.Member{
		ID: view.Members[0].ID, ClientID: "a", Host: "127.0.0.1", Topics: []string{"orders"},
		Assigned:            []snapshot.TopicPartitions{{Topic: "orders", Partitions: []int32{0}}},
		SubscriptionVersion: 3, Generation: 1,
	})
	equal(t, "commits", g.Commits, []snapshot.Commits{{Topic: "orders", Offsets: snapshot.Series{{At: g.Samples[0], Offset: 4}}}})

	topic := s.Topic("orders")
	p := &topic.Partitions[0]
	equal(t, "log", [][]int64{offsets(p.Start), offsets(p.End), offsets(p.Stable)}, [][]int64{{0}, {10}, {10}})
	equal(t, "the time index of an empty partition", topic.Partitions[1].TimeIndex, nil)
	equal(t, "settings", topic.Settings, snapshot.TopicSettings{
		Access: topic.Access, Deletes: true, Compacts: true, Retention: time.Hour, SegmentBytes: 100 << 20, SegmentAge: 7 * 24 * time.Hour, MinInSync: 1,
	})
	wantAccess(t, "broker settings", s.Cluster.Settings.Access, snapshot.StatusOK, "")

	h := g.History
	if !h.Access.OK() || !h.Complete || h.Through < g.Samples[0] {
		t.Fatalf("history is not whole: %+v", h)
	}
	equal(t, "generation sizes", column(h.Generations, func(g snapshot.Generation) int { return len(g.Members) }), []int{1, 2})
	member := last(h.Generations).Members[1]
	equal(t, "timeouts", []time.Duration{member.SessionTimeout, member.RebalanceTimeout}, []time.Duration{50 * time.Second, 70 * time.Second})
	equal(t, "past commits", offsets(h.Commits[0].Offsets), []int64{4})
}

// People purge a topic with a retention of 0, and forget to set it back.
func TestRetentionOfZeroIsALimit(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	for name, limit := range map[string]string{"purged": "0", "kept": "-1"} {
		must(t, stage.CreateTopic(name, 1, map[string]string{"retention.ms": limit, "retention.bytes": limit}))
		stage.commit("shop", name, 0)
	}
	s := sample(t, stage.collector(named("shop")))
	for name, want := range map[string]int64{"purged": 1, "kept": 0} {
		settings := s.Topic(name).Settings
		equal(t, "limits of "+name, []int64{settings.Retention.Milliseconds(), settings.RetentionBytes}, []int64{want, want})
	}
}

func TestConsumerProtocolGroup(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 2)
	stage.SetGroupConfigs("shop", map[string]string{"consumer.session.timeout.ms": "50000"})
	stage.join("shop", "orders", "a", 1, kgo.ServerSideBalancer(), kgo.RebalanceTimeout(70*time.Second))

	both := []snapshot.TopicPartitions{{Topic: "orders", Partitions: []int32{0, 1}}}
	for _, options := range []collect.Options{named("shop"), everything()} {
		s := sampleUntil(t, stage.collector(options), func(s *snapshot.Snapshot) bool {
			return len(last(s.Groups[0].Views).Members[0].Assigned) > 0
		})
		g := s.Group("shop")
		equal(t, "type", g.Type, snapshot.TypeConsumer)
		equal(t, "assignment", last(g.Views).Members[0].Assigned, both)
		equal(t, "session timeout", g.SessionTimeout, 50*time.Second)
		recorded := last(g.History.Generations).Members[0]
		equal(t, "recorded assignment", recorded.Assigned, both)
		equal(t, "recorded timeout", recorded.RebalanceTimeout, 70*time.Second)
	}
}

func TestLaterSamplesKeepChanges(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 1)
	stage.produce("orders", 0, 10)
	stage.commit("a", "orders", 1)
	stage.commit("b", "orders", 2)
	c := stage.collector(everything())
	sample(t, c)
	sample(t, c)

	stage.produce("orders", 0, 5)
	stage.commit("a", "orders", 7)
	stage.commit("b", "orders", 8)
	stage.commit("late", "orders", 9)
	s := sample(t, c)
	a, b := s.Group("a"), s.Group("b")
	equal(t, "groups", groupNames(s), []string{"a", "b"})
	equal(t, "commits of a", offsets(a.Commits[0].Offsets), []int64{1, 7})
	equal(t, "commits of b", offsets(b.Commits[0].Offsets), []int64{2, 8})
	equal(t, "samples and views", []int{len(a.Samples), len(b.Samples), len(a.Views)}, []int{3, 3, 1})
	equal(t, "ends", offsets(s.Topic("orders").Partitions[0].End), []int64{10, 15})
	equal(t, "followed history", a.History.Commits[0].Offsets.Last().Offset, 7)
}

func TestSelection(t *testing.T) { onOldAndNew(t, testSelection) }

func testSelection(t *testing.T, stage *stage) {
	stage.topic("orders", 1)
	stage.topic("bills", 1)
	stage.commit("order_group", "orders", 0)
	stage.commit("order_audit", "bills", 0)
	stage.commit("billing", "bills", 0)
	stage.join("fresh", "orders", "a", 1)

	for _, test := range []struct {
		selection collect.Selection
		want      string // the groups, or the error
	}{
		{collect.Selection{All: true}, "billing fresh order_audit order_group"},
		{collect.Selection{Groups: []string{"order_group", "billing", "billing"}}, "billing order_group"},
		{collect.Selection{Pattern: regexp.MustCompile("^order"), Groups: []string{"fresh"}}, "fresh order_audit order_group"},
		{collect.Selection{Topics: []string{"orders"}}, "fresh order_group"},
		{collect.Selection{Groups: []string{"new"}, AllowMissing: true}, "new"},
		{collect.Selection{Groups: []string{"billing", "Order-Group"}}, `group "Order-Group" does not exist; did you mean "order_group"?`},
		{collect.Selection{Groups: []string{"order"}}, `group "order" does not exist; did you mean "order_audit" or "order_group"?`},
		{collect.Selection{Groups: []string{"billing,fresh"}}, `group "billing,fresh" does not exist; give --group once for each group`},
		{collect.Selection{Groups: []string{"zebra"}}, `group "zebra" does not exist; --all shows the 4 groups that the cluster has`},
		{collect.Selection{Topics: []string{"none"}}, `no group reads "none"; brokers leave out the groups that this user may not Describe`},
	} {
		c := stage.collector(collect.Options{Selection: test.selection})
		err := c.Sample(t.Context())
		got := strings.Join(groupNames(c.Snapshot()), " ")
		if err != nil {
			got = err.Error()
		}
		equal(t, fmt.Sprintf("%+v", test.selection), got, test.want)
	}
}

func TestDeletedGroupStartsAnew(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 1)
	stage.commit("shop", "orders", 5)
	c := stage.collector(named("shop"))
	sample(t, c)

	_, err := stage.admin.DeleteGroup(t.Context(), "shop")
	must(t, err)
	wantAccess(t, "a deleted group", sample(t, c).Group("shop").Described, snapshot.StatusAbsent, "does not exist")

	stage.commit("shop", "orders", 1)
	g := sample(t, c).Group("shop")
	equal(t, "commits", offsets(g.Commits[0].Offsets), []int64{1})
	equal(t, "samples", len(g.Samples), 1)
}

func TestTopicDeletedAndMadeAgain(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 2)
	stage.produce("orders", 0, 10)
	stage.commit("shop", "orders", 5)
	options := named("shop")
	options.ExtraTopics = []string{"orders"}
	sawItGo, missedIt := stage.collector(options), stage.collector(options)
	oldBroker := stage.collector(options, kgo.MaxVersions(kversion.V2_7_0()))
	for _, c := range []*collect.Collector{sawItGo, missedIt, oldBroker} {
		sample(t, c)
	}

	must(t, stage.DeleteTopic("orders"))
	for _, c := range []*collect.Collector{sawItGo, oldBroker} {
		wantAccess(t, "a deleted topic", sample(t, c).Topic("orders").Access, snapshot.StatusAbsent, "orders does not exist")
	}

	stage.topic("orders", 1)
	for _, c := range []*collect.Collector{sawItGo, missedIt, oldBroker} {
		topic := sample(t, c).Topic("orders")
		if topic.Recreated == 0 || len(topic.Partitions) != 1 || len(topic.Partitions[0].TimeIndex) > 0 {
			t.Fatalf("the new topic keeps the old one's evidence: %+v", topic)
		}
		equal(t, "ends", offsets(topic.Partitions[0].End), []int64{0})
	}
}

func TestOpenTransactionHoldsTheStableOffset(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 1)
	stage.produce("orders", 0, 3)
	stage.commit("shop", "orders", 3)
	producer := stage.newClient(kgo.TransactionalID("open"), kgo.TransactionTimeout(10*time.Minute))
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())

	p := sample(t, stage.collector(named("shop"))).Topic("orders").Partitions[0]
	equal(t, "stable and end", []int64{p.Stable.Last().Offset, p.End.Last().Offset}, []int64{3, 4})
}

func TestCommitMetadataLeavesOnlyItsSignature(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 1)
	for metadata, want := range map[string]snapshot.Signature{
		"ordered/1 secret":                         snapshot.SignatureOrdered,
		"kgo-3f2504e0-4f89-11d3-9a0c-0305e82c3301": snapshot.SignatureMemberID,
		"secret": "",
	} {
		var commit kadm.Offsets
		commit.Add(kadm.Offset{Topic: "orders", Metadata: metadata})
		must(t, stage.admin.CommitAllOffsets(t.Context(), "shop", commit))
		s := sample(t, stage.collector(named("shop")))
		equal(t, metadata, s.Groups[0].Signature, want)
		if strings.Contains(fmt.Sprint(s), metadata) {
			t.Errorf("the snapshot holds the metadata %q", metadata)
		}
	}
}

func TestRetainFollowsTheSelectionAndDropsOldSamples(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 1)
	stage.topic("bills", 1)
	stage.commit("stays", "orders", 1)
	stage.commit("goes", "bills", 1)
	options := everything()
	options.Retain = time.Millisecond
	c := stage.collector(options)
	sample(t, c)

	_, err := stage.admin.DeleteGroup(t.Context(), "goes")
	must(t, err)
	stage.commit("comes", "orders", 2)
	stage.commit("stays", "orders", 3)
	s := sampleUntil(t, c, func(s *snapshot.Snapshot) bool { return len(s.Group("stays").Samples) == 1 })
	stays := s.Group("stays")
	equal(t, "groups", groupNames(s), []string{"comes", "stays"})
	equal(t, "topics", column(s.Topics, func(t snapshot.Topic) string { return t.Name }), []string{"orders"})
	equal(t, "commits", stays.Commits[0].Offsets, snapshot.Series{{At: stays.Samples[0], Offset: 3}})
	equal(t, "history of a new group", offsets(s.Group("comes").History.Commits[0].Offsets), []int64{2})
}

func TestKeysAreCountedAndHashed(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 5)
	for partition := range int32(5) {
		stage.produce("orders", partition, int(partition))
	}
	for _, key := range []string{"read", "hot", "hot", "\xff", "hot"} {
		must(t, stage.client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: []byte(key)}).FirstErr())
	}
	stage.commit("shop", "orders", 1, 0, 0, 0, 0)
	sampled := func(s *snapshot.Snapshot) []bool {
		return column(s.Topics[0].Partitions, func(p snapshot.Partition) bool { return p.Keys != nil })
	}

	options := named("shop")
	equal(t, "sampled unasked", sampled(sample(t, stage.collector(options))), make([]bool, 5))

	options.SampleKeys = true
	s := sample(t, stage.collector(options))
	equal(t, "sampled", sampled(s), []bool{true, false, false, true, true})
	equal(t, "keyless", s.Topics[0].Partitions[4].Keys.Keyless, 4)
	if hottest := s.Topics[0].Partitions[0].Keys.Hottest[0]; hottest.Records != 3 || strings.Contains(hottest.Key, "hot") {
		t.Errorf("the hottest key is %+v, want a hash with 3 records", hottest)
	}

	options.ShowKeys = true
	keys := sample(t, stage.collector(options)).Topics[0].Partitions[0].Keys
	equal(t, "shown keys", keys.Hottest, []snapshot.KeyCount{{Key: "hot", Records: 3}, {Key: `"\xff"`, Records: 1}})
}

func TestShareGroupIsNamedForWhatItIs(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 1)
	stage.newClient(kgo.ShareGroup("queue"), kgo.ConsumeTopics("orders"))
	options := named("queue")
	options.AllowMissing = true
	g := sampleUntil(t, stage.collector(options), func(s *snapshot.Snapshot) bool {
		return s.Groups[0].Described.OK() && len(last(s.Groups[0].Views).Members) == 1
	}).Group("queue")
	equal(t, "type", g.Type, snapshot.TypeShare)
	equal(t, "topics", last(g.Views).Members[0].Topics, []string{"orders"})
}

func TestGroupThatChangesProtocolIsFollowed(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	stage.topic("orders", 1)
	stage.commit("shop", "orders", 0)
	c := stage.collector(named("shop"))
	equal(t, "type at first", sample(t, c).Groups[0].Type, snapshot.TypeClassic)

	stage.join("shop", "orders", "a", 1, kgo.ServerSideBalancer())
	g := sample(t, c).Groups[0]
	equal(t, "type later", g.Type, snapshot.TypeConsumer)
	equal(t, "samples", len(g.Samples), 2)
}
