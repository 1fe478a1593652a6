package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// poisonSince has orders-2 stand still from an age on, whoever owns it.
func poisonSince(age int) tweak { return handled(age, 0, 2) }

// oneFurtherAfter adds one to each commit after an age, as librdkafka does for the record in hand.
func oneFurtherAfter(from int, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) {
		before := l.position
		l.position = func(age int) int64 { return before(age) + int64(min(1, max(0, from-age))) }
	})
}

// movesEvery has the commit of orders-2 advance only every so many seconds, for the last time at an age.
func movesEvery(seconds, last int) tweak {
	return onLogs([]int{2}, func(l *sceneLog) {
		l.position = func(age int) int64 { return l.end(last + (max(0, age-last)+seconds-1)/seconds*seconds) }
	})
}

var quotaOnOrders2 = afterFinding(&lagThrottled, report.Warning, throttled, 2)

func TestAFrozenPartition(t *testing.T) {
	const skipping = "To skip the record"
	onlyMarkers := inMeasures(func(in *Input) { in.Partitions[2].Unread = measure.MaybeAborted })
	firstRecords := with(sent(sceneBorn, 0, 2), sent(120, 0.4, 2), poisonSince(sceneBorn))
	fourPartitions := members(sceneBorn, "a:0 b:1,2,3,4 c:5")
	checkScenes(t, &partitionStuck, asItIs, []sceneCase{
		{"its owner moves another", poisonSince(120), "critical", "has not moved for 2m | " + skipping},
		{"it was frozen before it was watched", with(poisonSince(300), blindFor(30)), "critical", "did not move in the 30s that could be seen"},
		{"history has its last commit from before it begins", poisonSince(1500), "critical", "has not moved for"},
		{"history has its first commit too", with(noCommits(sceneBorn, 900, 2), poisonSince(120)), "critical", "has not moved for 2m"},
		{"one commit has left it out", with(poisonSince(5), inMeasures(func(in *Input) {
			in.Partitions[2].SinceProgress = measure.Bounds{AtLeast: 7 * time.Second, AtMost: 7 * time.Second}
		})), "passed", ""},
		{"it moves every 30 s, and is a little late", movesEvery(30, 35), "passed pending", ""},
		{"its few records may only await a commit, so no record is skipped", firstRecords, "warning unknown pending", "may be stuck | !" + skipping},
		{"three at once are no one record", with(fourPartitions, handled(120, 0, 1, 2, 3)), "critical", "pause that is never lifted | !" + skipping},
		{"the record has been deleted", with(poisonSince(120), startsAt(71_000, 2)), "critical", "has since been deleted | !run this"},
		{"what waits there may be markers", with(poisonSince(120), onlyMarkers), "info unknown", "--count-unread"},
		{"another partition surely has records", with(poisonSince(120), onlyMarkers, handled(120, 0, 4)), "critical", "orders-4 is stuck | !orders-2"},
		{"it has not been frozen for long", poisonSince(25), "unknown pending", ""},
		{"all of a member's partitions are for poll/stalled", handled(120, 0, 2, 3), "passed", ""},
		{"consumers assign partitions themselves", with(selfManaged, poisonSince(120)), "critical", "its consumer"},
		{"nobody runs them any more", with(selfManaged, lastCommit(1100)), "skipped", ""},
		{"the group is empty", members(60, ""), "skipped", "no members"},
	})
}

func TestARecordThatClosesItsOwners(t *testing.T) {
	const closes = "each of its owners leaves"
	checkScenes(t, &partitionStuck, asItIs, []sceneCase{
		{"three owners have left it", with(poisonSince(600), bRestarts(500, 400, 300)), "critical", closes},
		{"the others have only new records waiting", with(poisonSince(600), bRestarts(500, 400, 300), lastCommit(5, 4, 5)), "critical", closes},
		{"two have, and another member left", with(poisonSince(600), bRestarts(500, 400), members(300, "a b400 c2")), "critical", "!" + closes},
		{"another partition has stood still for as long", with(poisonSince(600), handled(590, 0, 4), bRestarts(500, 400, 300)), "critical critical", "!" + closes},
		{"it has stood still for no longer than backpressure lasts", with(poisonSince(40), bRestarts(35, 25, 15)), "unknown pending", ""},
		{"a quota holds it back", with(poisonSince(600), bRestarts(500, 400, 300), quotaOnOrders2), "passed", ""},
		{"nothing waits", bRestarts(500, 400, 300), "passed", ""},
	})
}

func TestARecordThatFailsUnderEachOwner(t *testing.T) {
	const inTurn = "members in turn"
	inherited := with(poisonSince(600), members(300, "a b2 c"))
	creeps := oneFurtherAfter(290, 2)
	checkScenes(t, &partitionStuck, asItIs, []sceneCase{
		{"a second owner has failed on it", inherited, "critical", "2 " + inTurn + " | stuck at offset 66000"},
		// During a rebalance, nothing else asks for more time.
		{"the second may yet get through what it inherited", with(poisonSince(600), members(20, "a b2 c"), preparing), "critical pending", inTurn},
		{"a third is not waited for", with(poisonSince(600), members(30, "a b2 c"), members(15, "a b3 c"), preparing), "critical", "3 " + inTurn},
		{"a new owner of a second partition is waited for too", with(poisonSince(600), handled(600, 0, 4), members(300, "a b c2"), members(20, "a b2 c2"), preparing), "critical critical pending", ""},
		{"both together have had it for no longer than backpressure lasts", with(poisonSince(40), members(20, "a b2 c")), "unknown pending", ""},
		{"the policy allows longer pauses", with(inherited, inMeasures(func(in *Input) { in.Thresholds.StuckAfter *= 20 })), "unknown pending", ""},
		{"it has always moved only every four minutes", with(movesEvery(240, 120), members(60, "a b2 c")), "passed", ""},
		{"each owner was busy with the backlog of another", with(inherited, handled(1100, 2, 3)), "passed", ""},
		{"a quota holds it back", with(inherited, quotaOnOrders2), "passed", ""},
		{"nobody owns it now", with(inherited, members(5, "a:0,1 b2:3 c:4,5")), "passed", ""},
		{"its present owner has not had the time", with(inherited, members(5, "a b3 c")), "passed", ""},
		{"the second owner has stopped altogether", with(inherited, lastCommit(100, 2, 3)), "passed", ""},
		{"librdkafka has committed one past the record", with(inherited, creeps, runningAs(librdkafkaID)), "critical", "stuck at offset 66000"},
		{"an unknown client may have", with(inherited, creeps, runningAs(opaqueID)), "critical", "stuck at offset 66000"},
		{"Java has handled that record", with(inherited, creeps), "critical", "stuck at offset 66001"},
		{"librdkafka's commit has not moved", with(inherited, runningAs(librdkafkaID)), "critical", "stuck at offset 66000"},
	})
}

func TestARecordThatBlocksEachOwner(t *testing.T) {
	const blocks = "blocks whoever handles it"
	// b blocks on orders-2 and is evicted. Then a gets that partition and blocks too.
	passesToA := with(lastCommit(600, 2), noCommits(600, 300, 3), members(300, "a c"), lastCommit(300, 0, 1))
	// b blocks, and so does its next process, on the same two partitions.
	staysWithB := with(bStopped(600), members(300, "a b2 c"))
	threeInTurn := with(members(sceneBorn, "a:0,1,3 b:2 c:4,5"), lastCommit(600, 2), members(400, "a:0,1,3 d:2 c:4,5"), members(200, "a:0,1,3 e:2 c:4,5"))
	failsUnderNextOwner := func(partition int) tweak {
		return onLogs([]int{partition}, func(l *sceneLog) {
			before := l.position
			l.position = func(age int) int64 {
				if age < 300 {
					return before(600)
				}
				return before(age)
			}
		})
	}
	// What a restarted librdkafka member commits shows where it was handed a record.
	touches := onLogs([]int{2}, func(l *sceneLog) {
		before := l.position
		l.position = func(age int) int64 {
			if age == 295 {
				return before(600) + 1
			}
			return before(age)
		}
	})
	checkScenes(t, &partitionStuck, asItIs, []sceneCase{
		{"it went from one member to another", passesToA, "critical", "orders-2 is stuck | " + blocks},
		{"the group has emptied since", with(passesToA, members(20, "")), "critical", blocks},
		{"it is rebalancing now", with(passesToA, preparing), "critical", blocks},
		{"the rest of the group stopped with the second owner", with(passesToA, lastCommit(300)), "passed", ""},
		{"two partitions went together", with(bStopped(600), members(300, "a:0,1,2,3 c:4,5"), lastCommit(300, 0, 1)), "critical", "one of orders-2 and orders-3 blocks"},
		{"two records block two pairs of members", with(members(sceneBorn, "a:0 b:1 c:2 d:3 e:4,5"), lastCommit(600, 1, 2), members(300, "a:0,1 d:2,3 e:4,5"), lastCommit(300, 0, 3)), "critical critical", "orders-1 is stuck | orders-2 is stuck"},
		{"the second owner's other partitions went along to a third", with(passesToA, members(300, "a:0,1,2 c:3,4,5 d:"), members(150, "d c")), "critical", "orders-2 is stuck"},
		{"the other partition of the first has a poison record", with(bStopped(600), members(300, "a c"), lastCommit(300, 0, 1), failsUnderNextOwner(3)), "critical critical", blocks + " | a poison record"},
		{"the same, with the poison record on the first partition", with(bStopped(600), members(300, "a c"), lastCommit(300, 4, 5), failsUnderNextOwner(2)), "critical critical", blocks + " | a poison record"},
		{"one process may block before it gets that far", staysWithB, "passed", ""},
		{"its commit shows that it got that far", with(staysWithB, touches), "critical", "orders-2 is stuck"},
		{"three processes in turn, on one partition", threeInTurn, "critical", blocks},
		{"no other partition had records to show that members can work", with(threeInTurn, sent(600, 0, 0, 1, 3, 4, 5)), "passed", ""},
		{"the three are of a release that hangs on every partition", with(threeInTurn, members(100, "f:0,1,3 e:2 g:4,5"), lastCommit(100), sent(sceneBorn, 0, 2), sent(600, 10, 2)), "passed", ""},
		{"three on two partitions, which never ran side by side", with(bStopped(600), members(400, "a d c"), members(200, "a e c")), "passed", ""},
		{"two in turn, on one partition", with(members(sceneBorn, "a:0,1,3 b:2 c:4,5"), lastCommit(600, 2), members(400, "a:0,1,3 d:2 c:4,5")), "passed", ""},
	})
}

func TestWhetherTheReleaseOfBlockedOwnersCanWork(t *testing.T) {
	// d and e come with a deploy, and hold orders-2 in turn.
	canWork := func(in Input) bool {
		owners := []measure.Holding{{Member: &snapshot.Member{ID: "d"}}, {Member: &snapshot.Member{ID: "e"}}}
		return in.releaseCanWork(standstill{Standstill: measure.Standstill{Owners: owners}})
	}
	checkAnswers(t, canWork, with(members(400, "a d c"), members(200, "e f g")), []answerCase[bool]{
		{"none of its members has read anything", with(lastCommit(400, 2, 3), lastCommit(200)), false},
		{"they have each been handed one record", with(handled(400, 0, 2, 3), handled(200, 0), oneFurtherAfter(200)), false},
		{"a present member is at work", with(lastCommit(400, 2, 3), lastCommit(200, 0, 1)), true},
		{"a member of the old release is left, and holds nothing", with(members(200, "a: e:0,1,2 f:3,4,5"), lastCommit(400, 2, 3), lastCommit(200)), false},
		{"an owner worked until it met the record", with(lastCommit(300, 2, 3), lastCommit(200)), true},
	})
}
