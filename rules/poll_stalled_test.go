package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhoIsNamedInAStall(t *testing.T) {
	aStopped, bUnmeasured := lastCommit(280, 0, 1), intervalFrom(measure.Presumed, "b")
	stalledTwice := measuredOf("b", func(m *measure.Member) { m.CommitInterval.Stalls = 2 })
	onlyMarkers := inMeasures(func(in *Input) {
		in.Partitions[2].Unread, in.Partitions[3].Unread = measure.MaybeAborted, measure.MaybeAborted
	})
	checkScenes(t, &pollStalled, asItIs, []sceneCase{
		{"the only member", with(members(sceneBorn, "b"), lastCommit(120)), "critical", "consumer-b-1 on 10.0.0.2 has stopped"},
		{"two of three", with(aStopped, bStopped(120)), "critical", "member=a | 10.0.0.2 has stopped too"},
		{"a second one that may only commit seldom", with(aStopped, bStopped(100), bUnmeasured), "critical", "!stopped too"},
		{"one that stopped at about the same time", with(aStopped, bStopped(200), bUnmeasured), "critical", "stopped too"},
		{"one whose interval is known", with(aStopped, bStopped(30)), "critical", "stopped too"},
		{"one that has waited longer than anybody commits", with(limitedTo(400, 45), lastCommit(1000, 0, 1), bStopped(400), bUnmeasured), "critical", "stopped too"},
		{"it has stalled before", with(bStopped(120), stalledTwice), "critical", "2 times before"},
		{"those stalls were its predecessor's", with(bStopped(120), stalledTwice, intervalFrom(measure.Predecessors, "b")), "critical", "!times before"},
		{"it has not", bStopped(120), "critical", "!earlier_stalls"},
		{"only what may be markers waits", with(bStopped(120), onlyMarkers), "info unknown", "--count-unread"},
		{"it has not waited for long", with(bStopped(5), onlyMarkers), "passed", ""},
		{"the wait began before it was watched", with(blindFor(20), bStopped(200)), "critical", "no commit in the 20s that could be seen"},
		{"a wait that was seen whole", with(members(100, "a b2 c"), bStopped(105)), "critical", "Its commits have not moved"},
	})
}

func TestTheWindowThatWouldDecideAStall(t *testing.T) {
	advice := func(basis measure.Basis) func(Input) string {
		return func(in Input) string {
			return in.conclude(undecided, measure.CommitInterval{Longest: 5 * time.Second, Basis: basis}).Reason
		}
	}
	const opening, closing = "records waited and no commit came in the ", " would tell a stall from a slow committer"
	checkAnswers(t, advice(measure.Presumed), asItIs, []answerCase[string]{
		{"a first look may yet show an interval", watchedFor(10), opening + "10s watched; --window 2m" + closing},
		{"a longer one has not, so it takes the longest there is", watchedFor(45), opening + "45s watched; --window 6m" + closing},
	})
	checkAnswers(t, advice(measure.Own), asItIs, []answerCase[string]{{"the interval is known", watchedFor(45), opening + "45s watched; --window 2m" + closing}})
}

// bInLongBatch has had a burst that takes it over two minutes.
var bInLongBatch = with(sent(120, 400, 2, 3), sent(115, 10, 2, 3), bStopped(120))

func TestTheForecastAndAdviceForASilentMember(t *testing.T) {
	const lookTwice, evicted = "Only if a second look", "eviction_in_seconds"
	paceUnseen, hot := intervalFrom(measure.Peers, "b"), sent(1500, 50, 2, 3)
	checkScenes(t, &pollStalled, asItIs, []sceneCase{
		{"Java is evicted at its limit", bStopped(120), "critical", "evicted in about 3m | If its handler is blocked | !have been killed | " + evicted},
		{"it is just past its limit", bStopped(305), "critical", "It is blocked, or polling | !" + evicted},
		{"its limit is not known", with(bStopped(120), blindFor(200)), "critical", "It is blocked, or polling | !" + evicted},
		{"aiokafka does not tell the broker its limit", with(bStopped(120), namedClient(clients.Aiokafka)), "critical", "It is blocked, or polling | !" + evicted},
		{"an unknown client may have such a limit", with(bStopped(120), runningAs(opaqueID)), "critical", "a Java or librdkafka member will leave the group in about 3m"},
		{"it may be dead", with(bStopped(30), runningAs(franzGoID)), "warning unknown pending", "It may be blocked | have been killed | !static member"},
		{"a static one may be dead", with(bStopped(30), allStatic), "warning unknown pending", "static member pod-b is dead"},
		{"a static one has outlived its session", with(bStopped(120), allStatic), "critical", "!is dead | takes no rebalance"},

		{"it may be in one batch of a burst", with(bInLongBatch, runningAs(franzGoID)), "warning unknown pending", "It may be blocked | " + lookTwice},
		{"it may be slow, and has not waited for long", with(bStopped(50), paceUnseen), "warning unknown pending", lookTwice + " | !hot-partition | !only too slow"},
		{"it has waited too long for that to hold up a restart", with(bStopped(120), paceUnseen, runningAs(franzGoID)), "critical", "It may be blocked | !" + lookTwice},
		{"it is known not to be slow", bStopped(50), "warning unknown pending", "!" + lookTwice},
		{"it may be slow, and is sent far more than its peers", with(hot, bStopped(50), paceUnseen), "warning unknown pending", "hot-partition"},
		{"it is sent far more, and is known not to be slow", with(hot, bStopped(50)), "warning unknown pending", "!hot-partition"},
		{"a short window does not show that it was faster", with(bStopped(120), blindFor(200), paceUnseen), "critical", "only too slow"},
		{"it did show that", with(bStopped(120), blindFor(200)), "critical", "!only too slow"},

		{"one partition has records", with(bStopped(120), sent(200, 0, 3)), "critical", "With only orders-2 behind"},
		{"two have", bStopped(120), "critical", "!poison record"},
		{"another member has stopped too", with(bStopped(120), sent(200, 0, 3), lastCommit(100, 0, 1)), "critical", "!poison record"},
	})
}

func TestWhatARestartCosts(t *testing.T) {
	const ownWait = "its partitions then wait until"
	checkScenes(t, &pollStalled, lastCommit(120, 2, 3), []sceneCase{
		{"an eager group", asItIs, "critical", "stops all 3 members"},
		{"a KIP-848 group", ofType(snapshot.TypeConsumer), "critical", ownWait},
		{"a static KIP-848 member is not let in beside the dead one", with(ofType(snapshot.TypeConsumer), allStatic), "critical", ownWait},
		{"the only member", with(members(sceneBorn, "b"), lastCommit(120)), "critical", ownWait},
	})
}

func TestAShareGroupStallsAsAWhole(t *testing.T) {
	waitedFor := func(seconds time.Duration) tweak {
		return inMeasures(func(in *Input) {
			in.Unowned.SinceCommit = measure.Bounds{AtLeast: seconds * time.Second, AtMost: seconds * time.Second}
		})
	}
	unfinished := func(adjust func(*measure.Partition)) tweak {
		return inMeasures(func(in *Input) {
			for _, p := range in.Partitions {
				adjust(p)
			}
		})
	}
	share := with(ofType(snapshot.TypeShare), inMembers(func(m *snapshot.Member) { m.Shared, m.Assigned = m.Assigned, nil }), watchedFor(200))
	checkScenes(t, &pollStalled, share, []sceneCase{
		{"nothing was finished for longer than a lock", lastCommit(120), "critical", "all 3 members have stopped"},
		{"later records are finished behind one that is delivered again", with(lastCommit(120), unfinished(func(p *measure.Partition) { p.Lag = 1 })), "passed", ""},
		{"it has no start offset yet", with(lastCommit(120), unfinished(func(p *measure.Partition) { p.Committed, p.Lag = snapshot.NoOffset, p.End })), "passed", ""},
		{"the lock has not run out", lastCommit(20), "passed pending", ""},
		{"but the records are older than it", with(lastCommit(120), waitedFor(20)), "unknown pending", ""},
		{"the lock has run out, and the records are not dated", with(lastCommit(120), unfinished(func(p *measure.Partition) { p.Age = time.Second })), "critical", ""},
	})
}
