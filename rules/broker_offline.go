package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var brokerOffline = Rule{
	ID:       "broker/offline",
	Title:    "A partition that the group reads has no leader",
	Severity: "critical",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster},
	Why: "A partition loses its leader when no replica that was in sync is left. Nothing can be written to it or read from it, " +
		"and its lag cannot be seen, while the members go on with their other partitions.",
	Cure: "This is the cluster's fault, not the consumers'. Bring back a broker that had the partition in sync. An unclean election " +
		"makes a leader of a replica that was behind, and loses the records that it lacks. For good, give the topic three replicas.",
	Detection: "An election takes moments, so a partition that was seen to lose its leader, or whose brokers are all up, is given 10 " +
		"seconds.",
	Judge: judgeOffline,
}

func leaderless(p snapshot.Placement) bool { return p.Leader == snapshot.NoLeader }

func judgeOffline(in Input) Outcome {
	switch {
	case !in.knowsPlacements():
		return skip(needsPlacements)
	case in.abandoned():
		return skip(noMembers)
	}
	var offline []*measure.Partition
	var longest measure.Bounds
	electing := false
	for _, p := range in.Whole.Partitions {
		switch spell := in.Spell(p.Placements(), leaderless); {
		case spell.AtMost == 0:
		case spell.AtLeast >= failoverTime, spell.AtMost == measure.Unbounded && len(placementOf(p).Offline) > 0:
			if offline = append(offline, p); spell.AtLeast >= longest.AtLeast {
				longest = spell
			}
		default:
			electing = true
		}
	}
	switch {
	case len(offline) > 0:
		return found(in.offlineFinding(offline, longest)).pendingIf(longest.AtLeast < failoverTime)
	case electing:
		return unknown("a partition had just lost its leader when the window ended", report.Critical).pendingIf(true)
	}
	return pass()
}

func (in Input) offlineFinding(offline []*measure.Partition, spell measure.Bounds) Finding {
	placements, n := mapped(offline, placementOf), len(offline)
	down := brokersOf(placements, offlineReplicas)
	f := newBrokerFinding(report.Critical, report.Observed, offlinePartition, offline, down)
	f.Summary = namePartitions(offline) + words.Agree(n, " has", " have") + " no leader"
	f.Evidence["offline_seconds"] = report.Seconds(spell.AtLeast)
	if spell.AtMost != measure.Unbounded {
		f.Lasted = spell.AtLeast
	}
	f.say("Nothing can be read from %s or written to %[1]s, and %s lag cannot be seen.", words.Agree(n, "it", "them"), words.Agree(n, "its", "their"))
	if len(down) > 0 {
		f.Summary += ": " + isDown(down)
		sayDown(&f, down)
	} else {
		f.say("The cluster lists every replica as online, and has elected none in %s.", words.Duration(spell.AtLeast))
		f.advise("Look in the controller's log for why it elects no leader.")
	}
	replicaIsUp := slices.ContainsFunc(placements, func(p snapshot.Placement) bool { return len(p.Offline) < len(p.Replicas) })
	if replicaIsUp && len(down) > 0 {
		f.advise("Only if that cannot be done: an unclean election makes a leader of a replica that is up but behind, and loses the records that it lacks.")
	}
	if slices.ContainsFunc(placements, func(p snapshot.Placement) bool { return len(p.Replicas) == 1 }) {
		f.advise("For good, give the topic more than one replica, so that another can take over.")
	}
	f.WontHelp = []string{"Restarting the consumers, or more members: they carry on by themselves once there is a leader."}
	return f
}
