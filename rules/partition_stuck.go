package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var partitionStuck = Rule{
	ID:       "partition/stuck",
	Title:    "One partition is frozen while its owner moves others, or under one owner after another",
	Severity: "critical; warning while a long pause could still explain it",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "A record that fails for ever, or a pause that is never lifted, stops one partition while the member keeps polling, " +
		"so nothing is evicted and the total lag hardly shows it. A record that blocks, crashes or closes its consumer does " +
		"so to each member that inherits the partition.",
	Cure: "Read the owner's log for an error that repeats, and look at the record at the committed offset (with librdkafka, the one before). Fix the " +
		"handler or send that record to a dead-letter topic. Skipping it by resetting the offset loses it, and needs " +
		"the group stopped. A restart helps only if the cause is a pause that was never lifted.",
	Detection: "A partition that only waits for its turn, or is paused briefly for backpressure, is not stuck. Where one record " +
		"stops each owner in turn, their stalls, evictions and restarts are listed as its symptoms.",
	Judge: judgeStuck,
}

// oneByOne is how many of a member's stuck partitions get a finding each.
const oneByOne = 2

func judgeStuck(in Input) Outcome {
	if in.Kind == measure.SelfManaged && !in.abandoned() {
		return in.concludeFrozen([]frozen{in.frozenOf(&in.Unowned)}, nil)
	}
	if out, lacking := in.lacks(Membership); lacking {
		return out
	}
	findings, early := in.inheritedStandstills()
	if f, crashes := in.crashingRecord(); crashes {
		findings = append(filter(findings, func(other Finding) bool { return !slices.Contains(other.Scope, f.Scope[0]) }), f)
	}
	switch nobodyCanCommit := len(in.Members) == 0 || in.Halted(); {
	case len(findings) > 0 && nobodyCanCommit:
		return found(findings...).pendingIf(early)
	case len(in.Members) == 0:
		return skip(noMembers)
	case in.Halted():
		return in.awaitRebalance(report.Critical)
	}
	var partly []frozen
	for _, s := range in.memberStates() {
		// poll/stalled speaks for a member that has stopped altogether.
		if s.frozen.progress > moving && !s.frozen.whole {
			partly = append(partly, s.frozen)
		}
	}
	return in.concludeFrozen(partly, findings).pendingIf(early)
}

// concludeFrozen adds findings for what is frozen under each consumer to those that are known.
func (in Input) concludeFrozen(consumers []frozen, known []Finding) Outcome {
	isKnown := func(p *measure.Partition) bool {
		return slices.ContainsFunc(known, func(f Finding) bool { return slices.Contains(f.Scope, p) })
	}
	findings, worst, interval := known, moving, in.CommitInterval
	var unsure []*measure.Partition
	for _, frozen := range consumers {
		if late := filter(frozen.lateTurns, func(p *measure.Partition) bool { return !isKnown(p) }); len(late) > 0 {
			findings = append(findings, in.stuckFinding(late, suspect))
		}
		stuck := filter(frozen.partitions, func(p *measure.Partition) bool { return !isMaybeAborted(p) && !isKnown(p) })
		if unsure = append(unsure, filter(frozen.partitions, isMaybeAborted)...); len(stuck) == 0 && len(frozen.partitions) > 0 {
			continue
		}
		if frozen.progress > worst {
			worst, interval = frozen.progress, frozen.interval
		}
		size := 1
		if len(stuck) > oneByOne {
			size = len(stuck)
		}
		for partitions := range slices.Chunk(stuck, size) {
			findings = append(findings, in.stuckFinding(partitions, frozen.progress))
		}
	}
	out := in.conclude(worst, interval, findings...)
	if len(unsure) > 0 && len(findings) == 0 {
		return merged(in.maybeAborted(unsure), out)
	}
	return out
}

func (in Input) stuckFinding(stuck []*measure.Partition, s progress) Finding {
	p, owner, client := stuck[0], "its consumer", in.LiveClient.Client
	if p.Owner != nil {
		owner, client = p.Owner.Name, p.Owner.Client
	}
	record := recordInHand(p, client)
	f := newStuckFinding(s, p, record)
	f.Scope = stuck
	in.recordWait(&f, p.SinceProgress, in.AssignmentOf(p).CommitInterval)
	f.Evidence["waiting_records"] = report.Count(total(stuck, backlogOf))
	f.Evidence["partitions"] = report.List(partitionNames(stuck))

	alive := "has moved its other partitions"
	if !in.ownerMovedOn(p) {
		alive = "keeps committing the same offset, so it still polls"
	}
	if seen := in.Ago(in.CommitsFrom()); in.beganUnseen(p.SinceProgress) && len(p.Commits.Until(in.CommitsFrom())) == 0 {
		f.say("%s did not move in the %s that could be seen, while %s %s. The oldest of %s there has waited %s.",
			p.Name(), words.Duration(seen), owner, alive, words.Count(p.Backlog, "record"), words.Duration(p.Age))
	} else {
		f.say("%s has not moved for %s, with %s waiting, while %s %s.", p.Name(), lasted(p.SinceProgress), words.Count(p.Backlog, "record"), owner, alive)
	}
	if len(stuck) > 1 {
		f.Summary = fmt.Sprintf("%s %s stuck on %s", namePartitions(stuck), s.hedged("are", "may be"), owner)
		f.say("So many at once suggest a pause that is never lifted, or workers that are all blocked.")
	} else {
		f.say("Either the record there fails every time (a poison record), or the partition was paused and never resumed.")
	}
	switch {
	case !in.AwaitsTurn(p):
	case in.LeftOutBefore(p):
		f.say("It may instead be waiting for its turn while the others are worked off, but it already stood at this offset under an earlier owner.")
	default:
		f.say("It may instead be waiting for its turn while the others are worked off, but that would normally have come by now.")
	}
	if p.Owner == nil {
		f.orElse("group/no-consumers", "the consumers assign partitions themselves, and the one that read "+namePartitions(stuck)+" has stopped", "See whether each of its processes or tasks still runs.")
	}
	in.adviseOnRecord(&f, p, record, owner, client)
	f.advise("If the log has no such error, find where the partition is paused; a restart lifts the pause.")
	if surelyOneRecord := len(stuck) == 1 && s == stopped; surelyOneRecord && record >= p.Start {
		in.adviseSkipping(&f, p, record)
	}
	f.WontHelp = []string{"More consumers or longer timeouts: the next owner stops at the same record."}
	return f
}

func newStuckFinding(s progress, p *measure.Partition, record int64) Finding {
	f := newFinding(s.severity(), report.Inferred, aboutPartitions(p), fmt.Sprintf("%s %s stuck at offset %d", p.Name(), s.hedged("is", "may be"), record))
	f.Cause, f.Scope = stuckPartition, []*measure.Partition{p}
	f.Evidence["offset"] = report.Count(p.Committed)
	f.Evidence["record_offset"] = report.Count(record)
	f.Evidence["waiting_records"] = report.Count(p.Backlog)
	f.Evidence["partitions"] = report.List([]string{p.Name()})
	return f
}

func (in Input) adviseOnRecord(f *Finding, p *measure.Partition, record int64, owner string, client clients.Client) {
	count := 1
	if record < p.Committed {
		count = 2
		f.say("The commit is at %d, but by default librdkafka commits past the record that it is handling, so a restart skips that record. "+
			"If the application stores offsets itself, the record is the one at %d.", p.Committed, p.Committed)
	}
	if record < p.Start {
		f.say("That record has since been deleted: the log now starts at %d.", p.Start)
	} else {
		f.advise("Look at the record.")
		f.run(in.showRecords(p, record, count))
	}
	f.adviseTo(toReadLog, "Look in the log of %s for what it does with that record.", owner)
	adviseDeadLetters(f, client)
}
