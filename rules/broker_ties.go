package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// A consumer that cannot reach a broker leaves the same evidence as one that is blocked, slow or dead.
// This file names the broker in the findings about consumers that it would explain as well.

// nameBrokerToo adds the broker as a second cause, and makes ruling it out the first step of the fix.
func (in Input) nameBrokerToo(f *Finding) {
	if f.Severity == report.Info || in.Live == nil {
		return
	}
	switch {
	case f.Cause == noConsumers:
		in.nameCoordinatorOfDeparted(f)
	case (f.Cause == blockedMember || f.Cause == stuckRebalance) && in.mayBeRefusedCommits():
		in.nameOffsetsTopic(f)
	case f.Cause == blockedMember && in.mayHaveLostCoordinator():
		in.nameCoordinator(f, "A stack dump would show them waiting in poll or in a commit, not in the handler.", in.Members)
	case f.Cause == blockedMember, f.Cause == stuckPartition, f.Cause == tooSlow, f.Cause == slowdown, f.rule == &lagBehind:
		in.nameLeader(f)
	}
}

// nameLeader is for a finding whose partitions all have one leader, on which no other partition keeps up.
func (in Input) nameLeader(f *Finding) {
	if len(f.Scope) == 0 || in.Churn.Evictions.Ongoing() {
		return // a member that waits for a fetch goes on polling, and is not evicted
	}
	broker := f.Scope[0].Leader()
	severalLeaders := slices.ContainsFunc(f.Scope, func(p *measure.Partition) bool { return p.Leader() != broker })
	if severalLeaders || !slices.ContainsFunc(in.laggingLeaders(), func(l measure.LaggingLeader) bool { return l.Broker == broker }) {
		return
	}
	name := report.BrokerName(broker)
	f.orElse(brokerSlow.ID, fmt.Sprintf("%s, which leads %s, is slow or out of the consumers' reach", name, namePartitions(f.Scope)),
		"No other partition shows that they still read from it. A stack dump would show them waiting in poll, not in the handler.")
	in.ruleOutFirst(f, broker, ownersOf(f.Scope))
}

// mayBeRefusedCommits reports whether nobody commits while the cluster is unwell, and the replicas of the offsets topic cannot be seen.
func (in Input) mayBeRefusedCommits() bool {
	onlyThatTopicIsHidden := len(in.Live.OffsetsPartition.Placements) == 0 && in.knowsPlacements()
	if !onlyThatTopicIsHidden || !in.nobodyCommits() {
		return false
	}
	// Such a coordinator answers all but the request for stable offsets.
	return in.Live.Pending.Access.Status == snapshot.StatusFailed ||
		slices.ContainsFunc(in.Whole.Partitions, func(p *measure.Partition) bool { return placementOf(p).UnderReplicated() })
}

func (in Input) nameOffsetsTopic(f *Finding) {
	f.orElse(brokerMinISR.ID, "the group's partition of "+offsetsTopic+" has too few in-sync replicas, so that no commit can be stored",
		"The cluster has a fault, and Describe on that topic would show whether it reaches this far.")
	f.adviseFirst(func() {
		f.advise("First rule out the brokers: if this lists a partition, the other steps may not help. It needs Describe and DescribeConfigs on that topic.")
		f.run(in.tool("kafka-topics", "--describe --topic %s --under-min-isr-partitions", offsetsTopic))
	})
}

// mayHaveLostCoordinator reports whether no member's commit has arrived, for less than a session:
// members that had lost their coordinator for longer would no longer be listed.
func (in Input) mayHaveLostCoordinator() bool {
	waiting := filter(in.Members, func(m *measure.Member) bool { return m.SinceCommit.AtMost > 0 })
	reachesCoordinator := func(m *measure.Member) bool {
		commits, outlastsSession := in.Ago(m.Committed) <= m.CommitInterval.Allowance(), m.SinceCommit.AtLeast > in.LongestDeath(&m.Member)
		return commits || outlastsSession
	}
	return in.Snapshot.Cluster.Brokers > 1 && len(waiting) > 0 && !slices.ContainsFunc(in.Members, reachesCoordinator)
}

// nameCoordinatorOfDeparted is for a group whose members are gone, unless they were seen to leave of their own accord.
func (in Input) nameCoordinatorOfDeparted(f *Finding) {
	gone := lastToLeave(in.Group)
	expired := filter(gone, func(d *measure.Departure) bool { return d.Reason.Died() || d.Reason == measure.Removed })
	silent := filter(gone, func(d *measure.Departure) bool { return d.Reason == measure.Silent })
	unexplained := filter(gone, func(d *measure.Departure) bool { return d.Reason == measure.Unexplained })
	mayHaveExpired := len(expired)+len(silent)+len(unexplained) == len(gone)
	atOnce := len(gone) > 1 && len(expired) > 0
	// Where the one broker answers kdoctor, it takes several sessions that expired together to suspect it.
	suspicious := atOnce || in.Snapshot.Cluster.Brokers > 1
	if !mayHaveExpired || !in.HasMembers() || !suspicious {
		return
	}
	if atOnce {
		f.Summary += ": " + words.All(len(gone), "session") + " expired at once"
		f.Evidence["expired_sessions"] = report.Count(len(gone))
		f.say("None was seen to shut down: they fell silent together, and left a session timeout later. Either their processes all died, or they lost the coordinator.")
	}
	in.nameCoordinator(f, "Their processes would still be running.", nil)
}

func (in Input) nameCoordinator(f *Finding, settle string, members []*measure.Member) {
	seen := in.Live.Coordinators
	if len(seen) == 0 || seen[len(seen)-1].Broker == snapshot.NoCoordinator {
		return
	}
	broker := seen[len(seen)-1].Broker
	f.orElse(groupCoordinator.ID, "the consumers cannot reach their coordinator, "+report.BrokerName(broker), settle)
	in.ruleOutFirst(f, broker, members)
}

func (in Input) ruleOutFirst(f *Finding, broker int32, members []*measure.Member) {
	f.brokers = []int32{broker}
	f.adviseFirst(func() {
		in.adviseOnReach(f, "First rule out "+report.BrokerName(broker)+": if it is the cause, the other steps will not help.", broker, members)
	})
}

// adviseFirst puts the steps that a function adds before those that the fix has.
func (f *Finding) adviseFirst(add func()) {
	steps, commands := f.Fix, f.Commands
	f.Fix, f.Commands = nil, nil
	add()
	f.Fix, f.Commands = append(f.Fix, steps...), append(f.Commands, commands...)
}
