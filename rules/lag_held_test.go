package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// openSince opens a transaction on orders-0, at which its read_committed consumer waits.
func openSince(age int) tweak {
	return func(s *scene) {
		stable := s.logs[0].end(age)
		committedAs(age, func(int64) int64 { return stable }, 0)(s)
		ofOrders(func(p *snapshot.Partition) {
			seen := p.End
			p.Stable = nil
			for _, end := range seen {
				p.Stable = p.Stable.Note(end.At, min(end.Offset, stable))
			}
		}, 0)(s)
	}
}

func TestAnOpenTransaction(t *testing.T) {
	told := func(id string) tweak {
		return ofOrders(func(p *snapshot.Partition) {
			open := snapshot.Producer{Open: &snapshot.Transaction{ID: id}, OpenFrom: p.Stable.Last().Offset}
			p.Producers = &snapshot.Producers{Access: wasRead, Count: 1, Transactional: 1, Latest: []snapshot.Producer{open}}
		}, 0)
	}
	stale := ofPartitions(func(p *measure.Partition) { p.Fresh = false }, 0)
	unmeasured := with(withoutHistory, ofMember(0, func(m *measure.Member) { m.CommitInterval.Longest = time.Minute }))
	onRefunds := func(age int) tweak {
		return with(secondTopic("refunds", 1), lastCommit(age, 6), inEvidence(func(snap *snapshot.Snapshot) {
			snap.Topics[1].Partitions[0].Stable = snapshot.Series{{At: sceneAgo(10), Offset: 10}, {At: sceneAgo(age), Offset: snap.Groups[0].Commits[6].Offsets.Last().Offset}}
		}))
	}
	checkScenes(t, &lagOpenTransaction, asItIs, []sceneCase{
		{"it has been open for two minutes", openSince(120), "warning", "holds back 1,200 records on orders-0 | describe-producers"},
		{"the broker names it", with(openSince(120), told("billing-tx")), "warning", "Its transactional id is billing-tx"},
		{"the broker knows its producer, and not its id", with(openSince(120), told("")), "warning", "describe-producers"},
		{"its producer commits every minute", with(commitsEvery(60, 0), openSince(60)), "passed", ""},
		{"that producer has missed three commits", with(commitsEvery(60, 0), openSince(180)), "warning", ""},
		{"the reader is only presumed to move that seldom", with(openSince(60), unmeasured), "warning", ""},
		{"it has been open for two seconds, by one sample", openSince(2), "passed pending", ""},
		{"it was seen to open two seconds ago", with(openSince(2), watchedFor(10)), "passed", ""},
		{"it was seen to open eight seconds ago", with(openSince(8), watchedFor(10)), "passed pending", ""},
		{"a later topic's has only just opened", with(openSince(8), watchedFor(10), onRefunds(1)), "passed pending", ""},
		{"one that is old needs no wait for one that is new", with(openSince(120), watchedFor(10), onRefunds(5)), "warning", ""},

		{"its records have old timestamps, and may be a replay", with(openSince(120), stale), "passed pending", ""},
		{"it stays open while it is watched", with(openSince(120), stale, watchedFor(5)), "warning", ""},
		{"the last stable offset moved a moment ago, whatever the timestamps say", with(openSince(120), watchedFor(10), ofOrders(func(p *snapshot.Partition) {
			p.Stable = snapshot.Series{{At: sceneAgo(10), Offset: 10}, {At: sceneAgo(1), Offset: p.Stable[0].Offset}}
		}, 0)), "passed", ""},
	})
}

func TestATransactionThatHoldsTheGroupsOffsets(t *testing.T) {
	heldFor := func(seconds int, certain bool, ids ...string) tweak {
		return inGroup(func(g *snapshot.Group) {
			g.Pending = snapshot.Pending{Access: wasRead, At: sceneNow, Since: sceneAgo(seconds), Certain: certain, Partitions: []snapshot.TopicPartitions{{Topic: "orders", Partitions: []int32{0}}}}
			g.Pending.Transactions = mapped(ids, func(id string) snapshot.Transaction { return snapshot.Transaction{ID: id} })
		})
	}
	stopped := lastCommit(120, 0, 1, 2, 3)
	checkScenes(t, &lagOpenTransaction, asItIs, []sceneCase{
		{"its owner has not moved since, nor has another member", with(stopped, heldFor(40, false)), "warning", "affects=[orders-0 orders-1]"},
		{"its owner goes on with its other partition", with(lastCommit(120, 0), heldFor(40, false)), "warning", "affects=[]"},
		{"they were seen held for a moment", with(stopped, heldFor(1, false)), "passed pending", ""},
		{"records have waited for as short a time as they were held", with(lastCommit(10, 0, 1), heldFor(10, false)), "passed pending", ""},
		{"history shows which transaction it is", with(stopped, heldFor(40, true, "tx")), "warning", "Its transactional id is tx"},
		{"it shows one without an id", with(stopped, heldFor(40, true, "")), "warning", "Find the transaction that stays Ongoing"},
		{"the transaction may be another group's", with(stopped, heldFor(40, false, "tx")), "warning", "It may be that of transactional id tx"},
	})
}

// A record takes 1,000 bytes. Member a is sent 20,000 bytes a second, and fetches them from two brokers.
func TestAFetchQuota(t *testing.T) {
	const holds, mayHold = "holds the group back", "may hold the group back"
	quotaOf := func(quota snapshot.Quota, bytes int64) tweak {
		quota.BytesPerSecond = bytes
		return inEvidence(func(snap *snapshot.Snapshot) {
			snap.Cluster.Quotas = snapshot.Quotas{Access: wasRead, Fetch: []snapshot.Quota{quota}}
		})
	}
	own := snapshot.Quota{ClientID: &snapshot.QuotaName{Name: "consumer-a-1"}}
	perClient, perUser := snapshot.Quota{ClientID: &snapshot.QuotaName{Default: true}}, snapshot.Quota{User: &snapshot.QuotaName{Name: "billing"}, ClientID: own.ClientID}
	sized := ofOrders(func(p *snapshot.Partition) { p.Size = &snapshot.Size{Access: wasRead, Bytes: 72e6, End: 72000} })
	half, level := handled(600, 5, 0, 1), trending(0, measure.Trend{Direction: measure.Steady})
	catchingUp := with(handled(900, 0, 0, 1), handled(600, 12, 0, 1))
	sharer := inEvidence(func(snap *snapshot.Snapshot) {
		other := snap.Groups[0]
		other.Name = "h"
		snap.Groups = append(snap.Groups, other)
	})
	checkScenes(t, &lagThrottled, sized, []sceneCase{
		{"it handles its quota, which is half of its traffic", with(half, quotaOf(own, 5000)), "warning", holds + " | !a client.id of its own"},
		{"its lag is level all the same", with(half, quotaOf(own, 5000), level), "warning", holds},
		{"it gets under two thirds of that quota", with(half, quotaOf(own, 9000)), "warning", holds},
		{"it handles far more than the quota", with(handled(1100, 7, 0, 1), quotaOf(own, 50_000), ofOrders(func(p *snapshot.Partition) { p.Size.Bytes *= 100 })), "passed", ""},
		{"it handles far less", with(handled(1100, 0.5, 0, 1), quotaOf(own, 9000)), "passed", ""},
		{"it catches up at its quota", with(catchingUp, quotaOf(own, 13000)), "info", holds},
		{"it falls behind near a quota that would just suffice", with(handled(600, 8, 0, 1), quotaOf(own, 11000)), "warning", holds},
		{"its user may have another quota", with(half, quotaOf(perUser, 5000)), "info", mayHold},
		{"the quota may bind on the busier broker", with(half, quotaOf(own, 20000)), "info", mayHold},
		{"it would, but the member is not falling behind", with(half, quotaOf(own, 20000), level), "passed", ""},
		{"the quota is far above its traffic", with(half, quotaOf(own, 1e6)), "passed", ""},
		{"the backlog is seconds old", with(handled(10, 5, 0, 1), quotaOf(own, 5000), level), "passed pending", ""},
		{"it is, and a later member is within its quota", with(handled(10, 5, 0, 1), sent(300, 2, 2, 3), handled(10, 1, 2, 3), quotaOf(perClient, 5000), level), "passed pending", ""},
		{"it is, and grows", with(handled(10, 5, 0, 1), quotaOf(own, 5000), trending(0, measure.Trend{Direction: measure.Growing})), "warning", holds},
		{"nothing gets through a quota that others may use up", with(lastCommit(120, 0, 1), quotaOf(own, 1e6)), "info", "every client with id consumer-a-1 shares it"},
		{"nothing gets through in the pause that its own fetch costs", with(lastCommit(60, 0, 1), quotaOf(own, 5000)), "warning", holds},
		{"another group shares the quota of each client id", with(half, quotaOf(perClient, 7000), sharer), "warning", "a client.id of its own"},
		{"it has that quota to itself", with(half, quotaOf(perClient, 5000)), "warning", "!a client.id of its own"},
		{"it shares one that was set for its id", with(half, quotaOf(own, 7000), sharer), "warning", "group h | !a client.id of its own"},
	})

	const shared = "other groups use up the fetch quota"
	starved := with(sized, lastCommit(120, 0, 1), quotaOf(own, 1e6), afterRules(&lagThrottled))
	affectsA := inMeasures(func(in *Input) { in.Found[0].Affects = in.Partitions[:2] })
	checkScenes(t, &pollStalled, asItIs, []sceneCase{
		{"a stall names a quota that may be used up", starved, "critical", shared},
		{"the quota is another member's", with(lastCommit(120, 2, 3), afterFinding(&lagThrottled, report.Info, 0), affectsA), "critical", "!" + shared},
		{"what affects its partitions is no quota", with(lastCommit(120, 0, 1), afterFinding(&pollEvictions, report.Info, 0), affectsA), "critical", "!" + shared},
	})
	checkScenes(t, &partitionStuck, handled(120, 0, 0), []sceneCase{{"so does a stuck partition", with(afterFinding(&lagThrottled, report.Info, 0), affectsA), "critical", shared}})
	checkScenes(t, &lagGrowing, asItIs, []sceneCase{
		{"lag names a quota that may hold it back", starved, "warning", "fetch-throttle-time-avg | !" + shared},
		{"one that does is its cause, and no alternative", with(half, afterFinding(&lagThrottled, report.Warning, throttled, 0, 1)), "critical", "or: []"},
		{"no other finding is taken for a quota", with(half, afterFinding(&lagSkipped, report.Info, 0)), "critical", "or: []"},
	})
}
