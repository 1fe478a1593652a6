package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// placedSince gives some partitions of orders a placement. It was seen to begin if the age is less than the time watched.
func placedSince(age int, placement snapshot.Placement, partitions ...int) tweak {
	return ofOrders(func(p *snapshot.Partition) { p.Placements = changedAt(age, p.Placements[0], placement) }, partitions...)
}

func changedAt(age int, first, then snapshot.Placement) snapshot.Placements {
	if then.At = sceneAgo(age); then.At > first.At {
		return snapshot.Placements{first, then}
	}
	then.At = first.At
	return snapshot.Placements{then}
}

// offsetsPlacedSince does the same for the group's partition of the offsets topic. A minInSync of 0 could not be read.
func offsetsPlacedSince(age int, placement snapshot.Placement, minInSync int) tweak {
	return inGroup(func(g *snapshot.Group) {
		sound := snapshot.Placement{At: g.Samples[0], Leader: 1, Replicas: []int32{1, 2, 3}, InSync: []int32{1, 2, 3}}
		g.OffsetsPartition = snapshot.OffsetsPartition{Access: wasRead, Placements: changedAt(age, sound, placement), MinInSync: minInSync, Settings: wasDenied}
	})
}

var (
	oneInSync = snapshot.Placement{Leader: 1, Replicas: []int32{1, 2, 3}, InSync: []int32{1}}
	twoInSync = snapshot.Placement{Leader: 1, Replicas: []int32{1, 2, 3}, InSync: []int32{1, 2}}
)

func TestTooFewReplicasOfATopic(t *testing.T) {
	short, silent := placedSince(20, oneInSync, 0), sent(60, 0, 0)
	checkScenes(t, &brokerMinISR, watchedFor(20), []sceneCase{
		{"its log has stopped", with(short, silent), "critical", "orders-0 has too few in-sync replicas"},
		{"its log still grows", short, "warning", "Its log still grows"},
		{"its offsets cannot be read", with(short, offsetsUnread(0)), "critical", "orders-0 has too few"},
		{"two of three replicas are enough", with(placedSince(20, twoInSync, 0), silent), "passed", ""},
		{"a replica dropped out three seconds ago", placedSince(3, oneInSync, 0), "unknown pending", "had just lost an in-sync replica"},
		{"the shortage was there at the first sample, which was just now", with(short, silent, watchedFor(0)), "critical pending", ""},
		{"one shortage is new, and a later partition's is not", with(placedSince(3, oneInSync, 0), placedSince(20, oneInSync, 1)), "warning pending", "orders-1 has"},
		{"the snapshot has no replicas", noPlacements, "skipped", "no leaders or replicas"},
	})
}

func TestTooFewReplicasWhereTheSettingIsUnknown(t *testing.T) {
	const notKnown = "min.insync.replicas is not known"
	hidden := ordersSetTo(func(s *snapshot.TopicSettings) { *s = snapshot.TopicSettings{Access: wasDenied} })
	othersSilent := sent(60, 0, 1, 2, 3, 4, 5)
	checkScenes(t, &brokerMinISR, with(watchedFor(20), hidden, placedSince(20, oneInSync, 0), sent(60, 0, 0)), []sceneCase{
		{"it alone has fallen silent", asItIs, "warning", "may have too few | (inferred)"},
		{"it still gets records", sent(60, 10, 0), "skipped", notKnown},
		{"it never had any", sent(sceneBorn, 0, 0), "skipped", notKnown},
		{"its offsets cannot be read", offsetsUnread(0), "skipped", notKnown},
		{"the whole topic is silent", othersSilent, "skipped", notKnown},
		{"only another topic has traffic", with(othersSilent, secondTopic("refunds", 3)), "skipped", notKnown},
		{"the others get records with one replica in sync", placedSince(20, oneInSync, 1, 2, 3, 4, 5), "skipped", notKnown},
		{"the others cannot be read", offsetsUnread(1, 2, 3, 4, 5), "skipped", notKnown},
	})
}

func TestTooFewReplicasOfTheOffsetsTopic(t *testing.T) {
	short, presumed := offsetsPlacedSince(20, oneInSync, 2), offsetsPlacedSince(20, oneInSync, 0)
	checkScenes(t, &brokerMinISR, watchedFor(20), []sceneCase{
		{"no commit has been stored since", with(short, lastCommit(60)), "critical", "__consumer_offsets has too few"},
		{"the replicas of the group's topics are not known", with(short, lastCommit(60), noPlacements), "critical", ""},
		{"the group has had nothing to commit yet", with(short, sent(90, 0)), "critical", ""},
		{"commits are stored in spite of it", short, "passed", ""},
		{"it has enough replicas", with(offsetsPlacedSince(20, twoInSync, 2), lastCommit(60)), "passed", ""},
		{"it has just begun", with(offsetsPlacedSince(3, oneInSync, 2), lastCommit(60)), "unknown pending", ""},
		{"the setting is unknown, and nobody commits", with(presumed, lastCommit(60)), "warning", "may have too few"},
		{"the setting is unknown, and there is nothing to commit", with(presumed, sent(90, 0)), "skipped", "is not known"},
	})
}

func TestWhetherNobodyCommits(t *testing.T) {
	checkAnswers(t, Input.nobodyCommits, lastCommit(60, 0, 1, 2, 3), []answerCase[bool]{
		{"one member still does", asItIs, false},
		{"none has for a minute", lastCommit(60), true},
		{"there are no members", members(60, ""), false},
		{"two seconds of watching cannot show it", with(lastCommit(60), withoutHistory, watchedFor(2)), false},
	})
}

func TestPartitionsWithoutALeader(t *testing.T) {
	offline := func(replicas []int32, down ...int32) snapshot.Placement {
		return snapshot.Placement{Leader: snapshot.NoLeader, Replicas: replicas, Offline: down}
	}
	pair := []int32{1, 2}
	checkScenes(t, &brokerOffline, asItIs, []sceneCase{
		{"its broker was down at the first sample", placedSince(0, offline(pair, 1), 0), "critical pending", "broker 1 is down | an unclean election"},
		{"all of its replicas are down", placedSince(0, offline(pair, 1, 2), 0), "critical pending", "!an unclean election"},
		{"its broker was seen to go three seconds ago", with(watchedFor(20), placedSince(3, offline(pair, 1), 0)), "unknown pending", "had just lost its leader"},
		{"all of its brokers are up", placedSince(0, offline(pair), 0), "unknown pending", ""},
		{"they have been for twenty seconds", with(watchedFor(20), placedSince(20, offline(pair), 0)), "critical", "has elected none | !an unclean election"},
	})
}
