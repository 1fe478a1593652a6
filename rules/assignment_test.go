package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestHotPartition(t *testing.T) {
	hot, outrun := sent(900, 100, 0), with(sent(900, 100, 0), handled(300, 50, 0))
	noTrend := trending(0, measure.Trend{})
	checkScenes(t, &assignmentHotPartition, asItIs, []sceneCase{
		{"one partition takes ten times the traffic of each other", hot, "info", "orders-0 takes 67%"},
		{"it takes twice as much", sent(900, 20, 0), "passed", ""},
		{"it is the only partition of its topic", secondTopic("refunds", 1), "passed", ""},
		{"it got all of a few records", with(sent(900, 0), sent(900, 0.1, 0)), "passed", ""},
		{"only half a minute of traffic is known", with(hot, undatedLogs(), watchedFor(30)), "passed", ""},
		{"its owner falls behind in that half minute", with(outrun, undatedLogs(), watchedFor(40)), "warning", ""},

		{"its owner falls behind", outrun, "warning", "Its owner consumer-a-1 on 10.0.0.1 handles 60 records/s of the 110"},
		{"that rise is not proven yet", with(outrun, ofMember(0, func(m *measure.Member) { m.Trend.Proven = false })), "warning pending", ""},
		{"every member falls behind", with(outrun, handled(300, 5, 2, 4)), "info", ""},
		{"its owner has stopped", with(hot, lastCommit(300, 0, 1)), "info", ""},
		{"its owner is behind on its other partition", with(hot, handled(300, 5, 1)), "info", ""},
		{"evictions explain the lag", with(outrun, evictionsGoOn), "info", ""},
		{"it has no owner", with(hot, members(300, "a:1 b:2,3 c:4,5")), "info", ""},
		{"its owner holds a level backlog", with(outrun, trending(0, measure.Trend{Direction: measure.Steady})), "info", ""},

		{"there is no trend, and the last commit left minutes of records", with(outrun, noTrend), "warning pending", "The last commit of its owner"},
		{"it left only seconds of them", with(hot, handled(20, 50, 0), noTrend), "info", ""},
		{"no commit was seen to move", with(outrun, withoutHistory, noTrend), "info", ""},
		{"the traffic has ended", with(outrun, sent(90, 0, 0), noTrend), "info", ""},
		{"the owner's other partition cannot be read", with(secondTopic("refunds", 2), members(600, "a:0,6 b:1,2,3 c:4,5,7"), hot, handled(20, 50, 0), noTrend,
			ofPartitions(func(p *measure.Partition) { p.Log = nil }, 6)), "info", ""},
		{"the first of two hot partitions is not proven to lag", with(secondTopic("refunds", 2), members(1000, "a:0,1 b:6 c:7 d:2,3,4,5"), outrun, sent(900, 100, 6), handled(300, 50, 6),
			ofMember(0, func(m *measure.Member) { m.Trend.Proven = false })), "warning warning pending", ""},
	})
}

func TestWhatASampleOfKeysSays(t *testing.T) {
	sampled := func(records int, hottest ...snapshot.KeyCount) tweak {
		return ofOrders(func(p *snapshot.Partition) {
			p.Keys = &snapshot.KeySample{Access: wasRead, Records: records, Hottest: hottest}
		}, 0)
	}
	checkScenes(t, &assignmentHotPartition, sent(900, 100, 0), []sceneCase{
		{"one key has most records", sampled(100, snapshot.KeyCount{Key: "k", Records: 80}), "info", "key k has 80% | one key's records must go in order"},
		{"no key has half of them", sampled(100, snapshot.KeyCount{Key: "k", Records: 20}), "info", "at most 5 times | concurrently by key | !None of"},
		{"no record has a key", sampled(100), "info", "None of 100 records | concurrently by key"},
		{"the sample is empty", sampled(0), "info", "!None of"},
	})
}

func TestIdleMembers(t *testing.T) {
	checkScenes(t, &assignmentIdleMembers, asItIs, []sceneCase{
		{"every member holds some", asItIs, "passed", ""},
		{"a fourth member holds nothing", members(600, "a:0,1 b:2,3 c:4,5 d:"), "info", "1 of 4 members holds no partition"},
		{"it is about to get the partition that another gave up", members(1, "a:0,1 b:2,3 c:4 d:"), "passed", ""},
	})
}

func TestSkew(t *testing.T) {
	ratio := func(r float64) tweak { return inMeasures(func(in *Input) { in.Thresholds.SkewRatio = r }) }
	onHost := func(host string, ids ...string) tweak {
		return inMembers(func(m *snapshot.Member) { m.Host = host }, ids...)
	}
	uneven := members(600, "a:0,1,2,3 b:4 c:5")
	sticky := inGroup(func(g *snapshot.Group) { g.Views[0].Assignor = clients.Sticky })
	checkScenes(t, &assignmentSkew, asItIs, []sceneCase{
		{"one member holds twice its share of one topic", uneven, "warning", "holds 4 of 6 | The subscriptions are equal"},
		{"the policy allows that", with(uneven, ratio(3)), "passed", ""},
		{"it holds one partition too many", members(600, "a:0,1,2 b:3,4 c:5"), "passed", ""},
		{"that leaves another member with none", members(600, "a:0,1,2 b:3,4,5 c:"), "warning", "1 member of 3 holds nothing"},
		{"a standby is no skew under the strictest policy", with(members(600, "a:0 b:1 c:2 d:3 e:4 f:5 g:"), ratio(1)), "passed", ""},
		{"Range gives the first member every remainder", with(secondTopic("refunds", 1), members(600, "a:0,1,2,3,6 b:4 c:5")), "warning", "Range deals out each of the 2 topics"},
		{"another assignor does not", with(secondTopic("refunds", 1), members(600, "a:0,1,2,3,6 b:4 c:5"), sticky), "warning", `the assignor "sticky" chose this`},
		{"the threads of one host take every partition", with(members(600, "a:0 b:1 c:2 d:3 e:4 f:5 g:"), onHost("big", "a", "b", "c", "d", "e", "f")), "warning", "host big holds 6 of 6"},
		{"a host runs more members than another, and neither is idle", with(members(600, "a b c d e f"), onHost("big", "a", "b", "c", "d", "e")), "passed", ""},
	})
}

func TestUnownedPartitions(t *testing.T) {
	away := with(ofType(snapshot.TypeConsumer), inMembers(func(m *snapshot.Member) { m.Epoch = snapshot.EpochAway }, "b"))
	subscribed := func(topics ...string) tweak { return inMembers(func(m *snapshot.Member) { m.Topics = topics }) }
	checkScenes(t, &assignmentUnowned, asItIs, []sceneCase{
		{"a static member has been away for two minutes", with(away, lastCommit(120, 2, 3)), "critical", "nobody reads orders-2 and orders-3 | Static member"},
		{"no record waits for it", with(away, sent(300, 0, 2, 3), lastCommit(120, 2, 3)), "passed", ""},
		{"a member that is there has stopped", lastCommit(120, 2, 3), "passed", ""},
		{"a subscribed topic was not asked about", subscribed("orders", "refunds"), "unknown pending", "topic refunds was not read"},
		{"no subscription could be read", with(lastCommit(sceneBorn), inMembers(func(m *snapshot.Member) { m.Topics, m.Assigned = nil, nil })), "passed", ""},
	})
}

func TestMissingTopics(t *testing.T) {
	absent := inEvidence(func(snap *snapshot.Snapshot) {
		last := &snap.Topics[len(snap.Topics)-1]
		last.Access.Status, last.Partitions = snapshot.StatusAbsent, nil
	})
	checkScenes(t, &assignmentUnowned, absent, []sceneCase{
		{"the group's only topic was deleted", asItIs, "critical", "orders was deleted"},
		{"it never existed", members(sceneBorn, "a: b:"), "warning", "subscribes only to orders"},
		{"one of two topics was deleted", secondTopic("refunds", 1), "warning", "refunds was deleted"},
		{"one of two never existed", with(secondTopic("refunds", 1), members(sceneBorn, "a:0,1,2 b:3,4,5")), "passed", ""},
	})
}

func TestAReaderWhoseGroupIdWasTaken(t *testing.T) {
	// A reader of refunds commits until members that subscribe to orders join.
	taken := with(secondTopic("refunds", 1), members(sceneBorn, ""), members(300, "a:0,1,2 b:3,4,5"), inMembers(func(m *snapshot.Member) { m.Topics = []string{"orders"} }),
		inGroup(func(g *snapshot.Group) {
			commits := snapshot.Series{{At: sceneAgo(315), Offset: 68850}, {At: sceneAgo(310), Offset: 68900}, {At: sceneAgo(305), Offset: 68950}}
			g.History.Commits = append(g.History.Commits, snapshot.Commits{Topic: "refunds", Offsets: commits})
			g.Commits = append(g.Commits, snapshot.Commits{Topic: "refunds", Offsets: snapshot.Series{{At: sceneNow, Offset: 68950}}})
		}))
	checkScenes(t, &assignmentSubscriptionMismatch, taken, []sceneCase{
		{"its topic has had records since", asItIs, "warning", "the one that reads refunds cannot commit"},
		{"its topic has had none", sent(305, 0, 6), "passed", ""},
	})
	checkScenes(t, &lagLeftoverTopic, taken, []sceneCase{
		{"its commits are not called left over", asItIs, "passed", ""},
		{"they are once the members have gone", members(100, ""), "info", "no member subscribes to refunds"},
	})
}
