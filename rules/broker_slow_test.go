package rules

import (
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Broker 1 leads orders-0, which member a holds, and orders-3, which b holds.
func TestSlowBroker(t *testing.T) {
	ledBy := func(broker int32, partitions ...int) tweak {
		return placedSince(0, snapshot.Placement{Leader: broker}, partitions...)
	}
	ownBroker := members(900, "a:0,3 b:1,4 c:2,5")
	checkScenes(t, &brokerSlow, handled(120, 2, 0, 3), []sceneCase{
		{"its two partitions are behind under two owners", asItIs, "warning", "the partitions of broker 1 are behind | scope=[orders-0 orders-3] | The same consumers keep up | Run on 10.0.0.1 | !are all"},
		{"they have stopped", handled(120, 0, 0, 3), "critical", "have stopped"},
		{"it also leads an idle one, and records are in flight elsewhere", with(ledBy(1, 1), sent(900, 0, 1), lastCommit(1, 4, 5)), "warning", "scope=[orders-0 orders-3]"},
		{"they are far behind", handled(900, 2, 0, 3), "critical", "are behind"},
		{"the members' hosts are not known", inMembers(func(m *snapshot.Member) { m.Host = "" }), "warning", "Run on a consumer's host"},
		{"its readers call assign()", selfManaged, "warning", "Run on a consumer's host | !are all"},
		{"the group has no members", members(60, ""), "skipped", "no members"},

		{"only one partition is behind", ledBy(4, 3), "passed", ""},
		{"one member holds both, and nothing else", ownBroker, "passed", ""},
		{"that member keeps up on another broker", members(900, "a:0,1,3 b:4 c:2,5"), "warning", "The same consumers keep up"},
		{"two members hold one each, and nothing else", members(900, "a:0 b:3 c:1,2,4,5"), "warning", "who read from no other broker, are all too slow"},
		{"nobody holds them", members(120, "a:1 b:2 c:4,5"), "passed", ""},
		{"nobody holds one of them", members(120, "a:0,1 b:2 c:4,5"), "passed", ""},
		{"a quota explains them", afterFinding(&lagThrottled, report.Warning, throttled, 0, 3), "passed", ""},
		{"more partitions are behind elsewhere than keep up", with(members(900, "a:0,1,3 b:2,4,5"), handled(120, 2, 2, 4, 5), ledBy(2, 1, 2, 4, 5)), "passed", ""},
		{"they have five times the traffic of the others", sent(900, 2, 1, 2, 4, 5), "passed", ""},
		{"they have a fifth of it", sent(900, 50, 1, 2, 4, 5), "passed", ""},
		{"only another topic keeps up", with(secondTopic("refunds", 3), handled(120, 2, 0, 1, 2, 3, 4, 5), ledBy(1), members(900, "a:0,1,2,7 b:3,4,5,8 c:6"), sent(900, 0, 6)), "passed", ""},
	})
}

func TestASlowBrokerIsToldFromWhatPasses(t *testing.T) {
	owners := func(trend measure.Trend) tweak { return with(trending(0, trend), trending(1, trend)) }
	level, rising := owners(measure.Trend{Direction: measure.Steady}), owners(measure.Trend{Direction: measure.Growing})
	brief, turned := handled(25, 0, 0, 3), with(handled(300, 2, 0, 3), handled(20, 30, 0, 3))
	checkScenes(t, &brokerSlow, asItIs, []sceneCase{
		{"a wait of 25 s may be one batch", with(brief, level), "passed pending", ""},
		{"the window is too far gone to wait for it", with(brief, level, watchedFor(44)), "passed", ""},
		{"the lag of the owners rises meanwhile", with(brief, rising), "warning", ""},
		{"a long wait needs no rise", with(handled(120, 2, 0, 3), level), "warning", ""},
		{"both owners catch up", with(handled(120, 2, 0, 3), owners(measure.Trend{Direction: measure.Shrinking})), "passed", ""},
		{"the last commits took more than arrived", with(turned, level), "passed", ""},
		{"they did, and the owners' lag is still called rising", with(turned, rising), "warning", "may be over"},
	})
}

func TestALeaderIsNamedBesideAConsumer(t *testing.T) {
	const leader = "broker 1, which leads"
	checkScenes(t, &lagGrowing, members(900, "a:0,3 b:1,4 c:2,5"), []sceneCase{
		{"a slow member reads from one broker", handled(120, 2, 0, 3), "warning", leader + " | First rule out broker 1"},
		{"it reads from two", with(members(800, "a:0,1,3 b:4 c:2,5"), handled(120, 2, 0, 1, 3)), "warning", "!" + leader},
		{"that broker's other partition keeps up", handled(120, 2, 0), "warning", "!" + leader},
		{"members are being evicted", with(handled(120, 2, 0, 3), evictionsGoOn), "warning", "!" + leader},
	})
}

// otherCauseOf gives the rule that is named as the other cause of a finding about the whole group.
func otherCauseOf(severity report.Severity, cause Cause) func(Input) string {
	return func(in Input) string {
		f := newFinding(severity, report.Observed, report.Subject{}, "")
		f.Cause = cause
		in.nameBrokerToo(&f)
		return strings.Join(mapped(f.Alternatives, func(a report.Alternative) string { return a.Rule }), " ")
	}
}

func TestABrokerIsNamedWhenNoMemberCommits(t *testing.T) {
	unwell, refuses := placedSince(0, twoInSync, 0), inGroup(func(g *snapshot.Group) { g.Pending.Access.Status = snapshot.StatusFailed })
	coordinators := func(seen ...snapshot.Coordinator) tweak {
		return inGroup(func(g *snapshot.Group) { g.Coordinators = seen })
	}
	checkAnswers(t, otherCauseOf(report.Critical, blockedMember), asItIs, []answerCase[string]{
		{"a replica is out of sync, and the offsets topic is hidden", with(lastCommit(120), unwell), "broker/min-isr"},
		{"the coordinator gives no stable offsets", with(lastCommit(120), refuses), "broker/min-isr"},
		{"the cluster is well, and the members have outlasted a session", lastCommit(120), ""},
		{"the offsets topic is seen to be well", with(lastCommit(120), unwell, offsetsPlacedSince(0, twoInSync, 2)), ""},
		{"the snapshot has no replicas at all", with(lastCommit(120), refuses, noPlacements), ""},
		{"one member still commits", with(lastCommit(30, 0, 1, 2, 3), unwell), ""},

		{"none has committed for less than a session", lastCommit(30), "group/coordinator"},
		{"the cluster has one broker", with(lastCommit(30), oneBroker), ""},
		{"no record waits", with(sent(60, 0), lastCommit(30)), ""},
		{"the coordinator is not known", with(lastCommit(30), coordinators()), ""},
		{"there is no coordinator", with(lastCommit(30), coordinators(snapshot.Coordinator{Broker: snapshot.NoCoordinator})), ""},
	})
	stopped := with(lastCommit(30), unwell)
	checkAnswers(t, otherCauseOf(report.Critical, stuckRebalance), asItIs, []answerCase[string]{
		{"a rebalance cannot be stored either", stopped, "broker/min-isr"},
		{"without its coordinator no rebalance would be seen", lastCommit(30), ""},
		{"only a log shows the rebalance", noCluster, ""},
	})
	checkAnswers(t, otherCauseOf(report.Critical, tooSlow), stopped, []answerCase[string]{{"refused commits make nobody slow", asItIs, ""}})
	checkAnswers(t, otherCauseOf(report.Info, blockedMember), stopped, []answerCase[string]{{"information needs no other cause", asItIs, ""}})
}

func TestTheCoordinatorIsNamedWhenMembersAreGone(t *testing.T) {
	const coordinator, atOnce = "cannot reach their coordinator", "sessions expired at once"
	leftFor := func(reasons ...measure.Reason) tweak {
		return inMeasures(func(in *Input) {
			in.Timeline.Departures = in.Timeline.Departures[:len(reasons)]
			for i, reason := range reasons {
				in.Timeline.Departures[i].Reason = reason
			}
		})
	}
	checkScenes(t, &groupNoConsumers, members(120, ""), []sceneCase{
		{"they were shut down", leftFor(measure.Clean, measure.Clean), "critical", "!" + coordinator},
		{"their sessions expired", leftFor(measure.Expired, measure.Expired), "critical", coordinator + " | " + atOnce},
		{"they logged that they were put out", leftFor(measure.Removed, measure.Removed), "critical", atOnce},
		{"nothing says why they left", leftFor(measure.Unexplained, measure.Silent), "critical", coordinator + " | !" + atOnce},
		{"the only member's session expired", leftFor(measure.Expired), "critical", coordinator + " | !" + atOnce},
		{"it did on a cluster of one broker", with(leftFor(measure.Expired), oneBroker), "critical", "!" + coordinator},
		{"several did there", with(leftFor(measure.Expired, measure.Expired), oneBroker), "critical", coordinator},
		{"readers that call assign() have no session", with(selfManaged, lastCommit(120)), "critical", "!" + coordinator},
	})
}
