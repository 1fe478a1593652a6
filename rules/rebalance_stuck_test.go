package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// rebalancingSince has a rebalance begin at an age, when all commits stop.
func rebalancingSince(age int) tweak {
	return with(lastCommit(age), inGroup(func(g *snapshot.Group) {
		view := g.Views[0]
		if view.State = snapshot.StatePreparing; view.First < sceneAgo(age) {
			g.Views[0].Last, view.First = sceneAgo(age+1), sceneAgo(age)
			g.Views = append(g.Views, view)
		} else {
			g.Views[0] = view
		}
	}))
}

func TestRebalanceStuck(t *testing.T) {
	const mayEnd = "warning unknown pending"
	reconciling := with(ofType(snapshot.TypeConsumer), inState(snapshot.StateReconciling), watchedFor(40), inGroup(func(g *snapshot.Group) { g.Views[0].AssignmentEpoch = 9 }),
		members(40, "a b c"), inMembers(func(m *snapshot.Member) { m.Epoch = 9 }))
	atEpoch := func(epoch int32, id string) tweak { return inMembers(func(m *snapshot.Member) { m.Epoch = epoch }, id) }
	checkScenes(t, &rebalanceStuck, watchedFor(200), []sceneCase{
		{"it has outlasted a session", rebalancingSince(100), "critical", "does not show which"},
		{"a dead member's session may still run", rebalancingSince(40), mayEnd, ""},
		{"the policy has less patience", with(rebalancingSince(40), inMeasures(func(in *Input) { in.Thresholds.RebalanceStuckAfter = 20 * time.Second })), "critical", ""},
		{"old backlogs do not date one whose start was seen", with(handled(300, 5), rebalancingSince(40)), mayEnd, ""},
		{"they date one that was under way at the first sample", with(blindFor(40), rebalancingSince(200)), "critical", ""},
		{"there are none to date it by", with(blindFor(40), sent(300, 0), rebalancingSince(200)), mayEnd, ""},
		{"a share group's members read on", with(ofType(snapshot.TypeShare), inState(snapshot.StateReconciling)), "passed", ""},

		{"one member stopped first", with(rebalancingSince(100), bStopped(150)), "critical", "member=b | stopped committing 50s before"},
		{"a member with nothing to read shows nothing", with(rebalancingSince(100), sent(300, 0, 0, 1, 4, 5)), "critical", "does not show which"},
		{"nor does one that was never seen to commit", with(rebalancingSince(100), bStopped(sceneBorn)), "critical", "does not show which"},
		{"a KIP-848 member keeps its old epoch", with(reconciling, atEpoch(8, "b")), "critical", "member=b"},
		{"a static one that is away holds up nothing", with(reconciling, atEpoch(snapshot.EpochAway, "a"), atEpoch(8, "b")), "critical", "member=b"},
	})
	checkAnswers(t, Input.rebalanceIsStuck, asItIs, []answerCase[bool]{{"all members have stopped, in a stable group", lastCommit(100), false}})
	checkAnswers(t, func(in Input) time.Duration { return in.rebalanceAge().Round(time.Second) }, with(watchedFor(10), rebalancingSince(100)), []answerCase[time.Duration]{
		{"the last commits date it, to within an interval", asItIs, 95 * time.Second},
		{"one member's silence may be its own stall", sent(300, 0, 0, 1, 4, 5), 10 * time.Second},
		{"the members may only commit seldom", intervalLost, 10 * time.Second},
	})
}

func TestAStuckRebalanceInALog(t *testing.T) {
	told := func(origin snapshot.LogOrigin, lasted time.Duration) tweak {
		return logs(0, snapshot.LogEvent{Kind: snapshot.LogRebalanceIgnored, Origin: origin, ClientID: "consumer-b-1", Lasted: lasted, Times: int32(lasted / (3 * time.Second))})
	}
	asked := func(age int, lasted time.Duration) tweak {
		return logs(age, snapshot.LogEvent{Kind: snapshot.LogRebalanceAwaited, ClientID: "consumer-a-1", Lasted: lasted})
	}
	checkScenes(t, &rebalanceStuck, noCluster, []sceneCase{
		{"a Java member is told of it and does not join", told(snapshot.OriginJava, time.Minute), "warning", "has held up a rebalance"},
		{"a sarama member may be waiting itself", told(snapshot.OriginSarama, time.Minute), "warning", "!has held up"},
		{"a Java member that has asked to join only waits", asked(0, time.Minute), "warning", "!has held up"},
		{"it has outlasted any default timeout", told(snapshot.OriginJava, 6*time.Minute), "critical", ""},
		{"only the silence of the log says so", asked(360, 0), "warning", "lines were left out"},
		{"the log has no times", with(told(snapshot.OriginJava, 6*time.Minute), logsTimed(measure.Untimed)), "warning", ""},
		{"there is no log either", asItIs, "skipped", "needs a cluster"},
	})
	checkScenes(t, &rebalanceStuck, watchedFor(200), []sceneCase{
		{"the cluster's finding is not repeated", with(rebalancingSince(100), told(snapshot.OriginJava, time.Minute)), "critical", ""},
	})
}

func TestWhenAnAssignmentMayBeHalfOfACooperativeOne(t *testing.T) {
	halfDone := members(5, "a:0,1 b:2,3 c:4")
	checkAnswers(t, Input.betweenRounds, watchedFor(60), []answerCase[bool]{
		{"a partition has just lost its owner", halfDone, true},
		{"it has had none for longer than a round takes", members(30, "a:0,1 b:2,3 c:4"), false},
		{"every partition has one", members(5, "a b"), false},
		{"consumers that assign partitions themselves have no rounds", with(selfManaged, watchedFor(5)), false},
	})
}
