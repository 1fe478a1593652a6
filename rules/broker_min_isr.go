package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var brokerMinISR = Rule{
	ID:       "broker/min-isr",
	Title:    "A partition that the group reads, or its partition of __consumer_offsets, has too few in-sync replicas",
	Severity: "critical; warning while its log still grows, or if min.insync.replicas could not be read",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, BrokerConfig},
	Why: "With fewer in-sync replicas than min.insync.replicas, a partition refuses producers with acks=all. From Kafka 3.7 it " +
		"also keeps the records of other producers from consumers, so lag is 0 while they get nothing. If it is the group's " +
		"partition of __consumer_offsets, no commit or assignment can be stored: a classic group stays in a rebalance, and a " +
		"KIP-848 group looks stalled.",
	Cure: "This is the cluster's fault, not the consumers'. Bring back the broker that is down, or find why its replica does not catch up. " +
		"Lowering min.insync.replicas lets records flow at once, but they are lost if the last replica fails too.",
	Detection: "A replica that is out of sync while enough others are in sync, as in a restart or a reassignment, is not reported.",
	Judge:     judgeMinISR,
}

const (
	// usualMinInSync is presumed where the setting could not be read and the log has stopped.
	usualMinInSync = 2
	// replicaCatchUp is how long a replica that has dropped out is given to come back into sync.
	replicaCatchUp = 10 * time.Second
	// placementDelay is how far apart the placements and the offsets of one sample may have been read.
	placementDelay = time.Second
	// silentPartition is how long a partition must have had no record, while others of its topic had some, to have stopped.
	silentPartition = 36 * time.Second
)

// A shortage is a partition that has a leader and too few in-sync replicas.
type shortage struct {
	snapshot.Placement
	// partition is nil for the group's partition of the offsets topic.
	partition *measure.Partition
	needed    int
	spell     measure.Bounds
	// presumed says that min.insync.replicas is not known.
	presumed bool
}

func (in Input) shortageOf(placements snapshot.Placements, minInSync int) (s shortage, short bool) {
	s = shortage{Placement: placements.Last(), presumed: minInSync == 0}
	if s.presumed {
		minInSync = usualMinInSync
	}
	s.needed = min(minInSync, len(s.Replicas))
	s.spell = in.Spell(placements, func(p snapshot.Placement) bool { return p.Lacks(minInSync) })
	return s, s.spell.AtMost > 0
}

// young reports whether the shortage was seen to begin, so lately that a replica may only be catching up.
func (s shortage) young() bool { return s.spell.AtMost < replicaCatchUp }

// after reports whether something happened, on the broker's clock, clearly after the shortage was first seen.
func (in Input) after(s shortage, t snapshot.Time) bool {
	return in.Ago(t)+placementDelay < s.spell.AtLeast
}

func judgeMinISR(in Input) Outcome {
	switch {
	case !in.knowsPlacements() && len(in.Live.OffsetsPartition.Placements) == 0:
		return skip(needsPlacements)
	case in.abandoned():
		return skip(noMembers)
	}
	all, unread := in.shortages()
	var findings []Finding
	var short []shortage
	for _, s := range all {
		switch {
		case s.young():
		case s.partition == nil:
			findings = append(findings, in.commitsRefusedFinding(s))
		default:
			short = append(short, s)
		}
	}
	if len(short) > 0 {
		findings = append(findings, in.fewReplicasFinding(short))
	}
	switch {
	case len(findings) > 0:
		return found(findings...).pendingIf(slices.ContainsFunc(all, func(s shortage) bool { return s.spell.AtLeast < replicaCatchUp }))
	case len(all) > 0:
		return unknown("a partition had just lost an in-sync replica that it needs when the window ended", report.Critical).pendingIf(true)
	case unread.Reason != "":
		return skip("a partition has only one in-sync replica, and min.insync.replicas is not known: " + unread.Reason)
	}
	return pass()
}

// shortages lists those that bear on the group. Where min.insync.replicas is not known only its effect
// can show one, and unread says why the setting is missing for one that has none.
func (in Input) shortages() (all []shortage, unread snapshot.Access) {
	stored := &in.Live.OffsetsPartition
	switch s, isShort := in.shortageOf(stored.Placements, stored.MinInSync); {
	case !isShort, in.commitsAfter(s):
	case s.presumed && !in.nobodyCommits():
		unread = stored.Settings
	default:
		all = append(all, s)
	}
	for _, p := range in.Whole.Partitions {
		if !placementOf(p).UnderReplicated() {
			continue
		}
		switch s, isShort := in.shortageOf(p.Placements(), p.Topic.Settings.MinInSync); {
		case !isShort:
		case s.presumed && !in.aloneSilent(p):
			unread = p.Topic.Settings.Access
		default:
			s.partition = p
			all = append(all, s)
		}
	}
	return all, unread
}

// commitsAfter reports whether the group has stored a commit in spite of a shortage.
func (in Input) commitsAfter(s shortage) bool {
	return slices.ContainsFunc(in.Whole.Partitions, func(p *measure.Partition) bool { return in.after(s, p.Moved()) })
}

// nobodyCommits reports whether records wait, and no partition has moved for longer than a commit takes.
func (in Input) nobodyCommits() bool {
	patience := in.CommitInterval.Allowance()
	commitIsDue := len(in.Members) > 0 && len(in.Whole.Backlogged()) > 0 && in.Ago(in.CommitsFrom()) > patience
	return commitIsDue && !slices.ContainsFunc(in.Whole.Partitions, func(p *measure.Partition) bool { return in.Ago(p.Moved()) <= patience })
}

// aloneSilent reports whether a partition that had traffic has none, while one of its topic with more in-sync replicas has.
func (in Input) aloneSilent(p *measure.Partition) bool {
	recently := in.Now.Add(-silentPartition)
	fellSilent := p.Log != nil && p.ProducedSince(recently) == 0 && p.ProducedSince(in.Now.Add(-recentTraffic)) > measure.FewRecords
	return fellSilent && slices.ContainsFunc(in.Whole.Partitions, func(other *measure.Partition) bool {
		soundSibling := other.Topic == p.Topic && len(placementOf(other).InSync) >= usualMinInSync
		return soundSibling && other.Log != nil && other.ProducedSince(recently) > measure.FewRecords
	})
}

func (in Input) fewReplicasFinding(short []shortage) Finding {
	grows := func(s shortage) bool { return s.partition.Log != nil && in.after(s, s.partition.Log.End.Last().At) }
	stopped := filter(short, func(s shortage) bool { return !s.presumed && !grows(s) })
	first, severity := short[0], report.Warning
	if len(stopped) > 0 {
		first, severity = stopped[0], report.Critical
	}
	partitions := mapped(short, func(s shortage) *measure.Partition { return s.partition })
	f := newShortageFinding(severity, fewReplicas, partitions, first, short)
	f.Summary = fmt.Sprintf("%s %s too few in-sync replicas", namePartitions(partitions), first.hedged(words.Agree(len(short), "has", "have")))
	first.tell(&f, first.partition.Name())
	if grows(first) {
		f.say("Its log still grows, but producers with acks=all are refused.")
	} else {
		f.say("Producers with acks=all are refused, and from Kafka 3.7 other producers' records cannot be read. So the lag shows nothing while the consumers get nothing.")
	}
	in.adviseOnShortage(&f, first.partition.Topic.Name, first, short)
	f.WontHelp = []string{"Restarting the consumers, or more members: the records do not reach them."}
	return f
}

func (in Input) commitsRefusedFinding(s shortage) Finding {
	severity, id := report.Critical, in.Live.OffsetsPartition.ID
	if s.presumed {
		severity = report.Warning
	}
	f := newShortageFinding(severity, commitsRefused, nil, s, []shortage{s})
	f.Subject.Topic = offsetsTopic
	f.Summary = "the group's partition of " + offsetsTopic + " " + s.hedged("has") + " too few in-sync replicas"
	f.Evidence["offsets_partition"] = report.Count(id)
	s.tell(&f, fmt.Sprint(offsetsTopic, "-", id))
	f.say("With too few, no commit or assignment can be stored: a rebalance cannot finish, and members that work look stalled.")
	in.adviseOnShortage(&f, offsetsTopic, s, []shortage{s})
	f.WontHelp = []string{"Restarting the consumers, or more members: they could not join, and would handle again all that has not been committed."}
	return f
}

func (s shortage) hedged(has string) string {
	if s.presumed {
		return "may have"
	}
	return has
}

func outOfSync(p snapshot.Placement) []int32 {
	return filter(p.Replicas, func(id int32) bool { return !slices.Contains(p.InSync, id) })
}

func placementsOf(short []shortage) []snapshot.Placement {
	return mapped(short, func(s shortage) snapshot.Placement { return s.Placement })
}

func newShortageFinding(severity report.Severity, cause Cause, partitions []*measure.Partition, first shortage, short []shortage) Finding {
	f := newBrokerFinding(severity, report.Observed, cause, partitions, brokersOf(placementsOf(short), outOfSync))
	f.Evidence["in_sync_replicas"], f.Evidence["replicas"] = report.Count(len(first.InSync)), report.Count(len(first.Replicas))
	if first.presumed {
		f.Confidence = report.Inferred
	} else {
		f.Evidence["needed_replicas"] = report.Count(first.needed)
	}
	if first.spell.AtMost != measure.Unbounded {
		f.Lasted = first.spell.AtLeast
	}
	return f
}

func (s shortage) tell(f *Finding, partition string) {
	needs := fmt.Sprintf("needs %d (min.insync.replicas)", s.needed)
	if s.presumed {
		needs = fmt.Sprintf("has stopped. Its min.insync.replicas could not be read, and is often %d", s.needed)
	}
	f.say("%s has %d of its %d replicas in sync, and %s. Out of sync: %s.", partition, len(s.InSync), len(s.Replicas), needs, nameBrokers(outOfSync(s.Placement)))
}

func (in Input) adviseOnShortage(f *Finding, topic string, first shortage, short []shortage) {
	down := brokersOf(placementsOf(short), offlineReplicas)
	if len(down) > 0 {
		sayDown(f, down)
	}
	if lagging := filter(f.brokers, func(id int32) bool { return !slices.Contains(down, id) }); len(lagging) > 0 {
		f.advise("Find why replication to %s does not catch up: a restart or a reassignment that is still copying, a replication throttle, the disk or the network.", nameBrokers(lagging))
	}
	if !first.presumed {
		f.advise("If that takes too long, lower the limit, and set it back afterwards. What is written meanwhile is lost if the replicas that are left fail too.")
		f.run(in.alterConfig("topics", topic, fmt.Sprint("min.insync.replicas=", len(first.InSync))))
	}
}
