package rules

import (
	"slices"
	"strconv"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// This file has what the rules about brokers share.

const (
	offsetsTopic    = "__consumer_offsets"
	needsPlacements = "the evidence has no leaders or replicas"
)

// knowsPlacements is false for the snapshots of earlier releases.
func (in Input) knowsPlacements() bool {
	return slices.ContainsFunc(in.Whole.Partitions, func(p *measure.Partition) bool { return len(p.Placements()) > 0 })
}

// newBrokerFinding makes a finding that blames brokers, and no member.
func newBrokerFinding(severity report.Severity, confidence report.Confidence, cause Cause, partitions []*measure.Partition, brokers []int32) Finding {
	f := newFinding(severity, confidence, report.Subject{}, "")
	if f.Cause, f.Scope = cause, partitions; len(partitions) > 0 {
		about := aboutPartitions(partitions...)
		f.Subject = report.Subject{Topic: about.Topic, Partition: about.Partition}
		f.Evidence["partitions"] = report.List(partitionNames(partitions))
	}
	f.blame(brokers)
	return f
}

// blame names the brokers that a finding lays at fault.
func (f *Finding) blame(brokers []int32) {
	if f.brokers = brokers; len(brokers) == 1 {
		f.Subject.Broker = new(brokers[0])
	}
	f.Evidence["brokers"] = report.List(mapped(brokers, func(id int32) string { return strconv.Itoa(int(id)) }))
}

// nameBrokers is "broker 2", or "broker 2 and broker 3".
func nameBrokers(ids []int32) string { return words.List(mapped(ids, report.BrokerName)) }

func isDown(ids []int32) string {
	return nameBrokers(ids) + words.Agree(len(ids), " is", " are") + " down"
}

// brokersOf lists, sorted and each once, the brokers that a function picks from some placements.
func brokersOf(placements []snapshot.Placement, pick func(snapshot.Placement) []int32) []int32 {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(mapped(placements, pick)...))))
}

func placementOf(p *measure.Partition) snapshot.Placement { return p.Placements().Last() }

func offlineReplicas(p snapshot.Placement) []int32 { return p.Offline }

// sayDown tells which of the brokers that are down the cluster has lost, and advises on them.
func sayDown(f *Finding, down []int32) {
	f.say("The cluster reports the replicas on %s as offline: %s gone, or a disk has failed.", nameBrokers(down), words.Agree(len(down), "that broker is", "those brokers are"))
	f.advise("Bring back %s. If %s running, look in the log for a failed disk or lost contact with the controller.", nameBrokers(down), words.Agree(len(down), "it is", "they are"))
}

// blamesCluster reports whether a cause lies with the brokers, so that nothing done to the consumers helps.
func (c Cause) blamesCluster() bool {
	return c == offlinePartition || c == fewReplicas || c == commitsRefused || c == slowBroker || c == noCoordinator
}

// BlamesCluster reports whether the finding is about a fault of the brokers.
func (f *Finding) BlamesCluster() bool { return f.Cause.blamesCluster() }

// SuspectsBroker reports whether the finding is about the consumers, and a broker would explain it as well.
func (f *Finding) SuspectsBroker() bool { return len(f.brokers) > 0 && !f.BlamesCluster() }

// FoldUnder makes the finding a symptom. Beneath a fault of the cluster it keeps what was seen, and
// loses its guess at the reason and its advice, which were meant for a consumer that is at fault.
func (f *Finding) FoldUnder(root *Finding) {
	f.CausedBy = new(root.Fingerprint)
	// Retention deletes unread records whoever is at fault, so that advice stands.
	if !root.Cause.blamesCluster() || f.rule == &lagRetentionRisk {
		return
	}
	f.Subject.MemberID, f.Subject.ClientID, f.Subject.Host = "", "", ""
	f.Details, f.Alternatives, f.Commands, f.Edits, f.WontHelp = f.Details[:min(1, len(f.Details))], nil, nil, nil, nil
	f.Fix = []string{"Leave the consumers as they are: this follows from " + root.Rule + "."}
	for _, forecast := range []string{"members_needed", "member_rate", "catch_up_seconds", "eviction_in_seconds"} {
		delete(f.Evidence, forecast)
	}
}
