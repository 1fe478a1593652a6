package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var partitionStuck = Rule{
	ID:       "partition/stuck",
	Title:    "One partition is frozen while its owner moves others, or under one owner after another",
	Severity: "critical; warning while a long pause could still explain it",
	Worst:    report.Critical,
	Needs:    Membership | Offsets,
	Reads:    []Source{Cluster, History},
	Why: "A record that fails for ever, or a pause that is never lifted, stops one partition while the poll loop keeps " +
		"turning, so nothing is evicted and the lag hides in the total. A consumer that is behind takes its partitions " +
		"in turn, a fetch at a time, and one that applies backpressure pauses and resumes; kdoctor rules both out before it fires. " +
		"A record that blocks the handler stops each member that inherits its partition; their stalls and evictions fold under it.",
	Cure: "Read the owner's log for an error that repeats, and look at the record at the committed offset (with librdkafka, the one before). Fix the " +
		"handler or send that record to a dead-letter topic. Skipping it by resetting the offset loses it, and needs " +
		"the group stopped. A restart helps only if the cause is a pause that was never lifted.",
	Judge: judgeStuck,
}

// oneByOne is how many of a member's stuck partitions get a finding each.
const oneByOne = 2

func judgeStuck(in Input) Outcome {
	findings, early := in.inheritedStandstills()
	switch {
	case len(findings) > 0 && (len(in.Members) == 0 || in.Halted()):
		return found(findings...).pendingIf(early)
	case len(in.Members) == 0:
		return skip(noMembers)
	case in.Halted():
		return in.awaitRebalance(report.Critical)
	}
	inherited := func(p *measure.Partition) bool {
		return slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(f.Scope, p) })
	}
	worst, interval := moving, in.CommitInterval
	var unsure []*measure.Partition
	for _, m := range in.Members {
		frozen := in.frozenOf(m)
		stuck := filter(frozen.partitions, func(p *measure.Partition) bool { return !isMaybeAborted(p) && !inherited(p) })
		if frozen.whole {
			continue // poll/stalled speaks for a member that has stopped altogether
		}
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
	out := in.conclude(worst, interval, findings...).pendingIf(early)
	if len(unsure) > 0 && len(findings) == 0 {
		return merged(in.maybeAborted(unsure), out)
	}
	return out
}

// frozen is the partitions that stand still under a member that still commits.
type frozen struct {
	partitions []*measure.Partition
	// progress and interval are those of its worst partition, frozen or not.
	progress progress
	interval measure.CommitInterval
	// whole says that the member has several partitions to work on, and all are overdue.
	whole bool
}

func (in Input) frozenOf(m *measure.Member) (f frozen) {
	if m.Committed == 0 || m.Epoch == snapshot.EpochAway || weigh(m.SinceCommit, m.CommitInterval, 0, true) > due {
		return f
	}
	backlogged, limit, overdue := m.Backlogged(), in.Thresholds.StuckAfter, 0
	for _, p := range backlogged {
		waited := p.SinceProgress
		if !p.LagKnown() || waited.Exceeds(m.CommitInterval.Allowance()) == measure.No || (p.Committed < p.Start && in.Idle(p)) || in.heldBack(p) {
			continue
		}
		if in.AwaitsTurn(p) {
			// Unless the others are known to have long kept it waiting, see whether its turn comes.
			deep := slices.ContainsFunc(backlogged, func(other *measure.Partition) bool { return other != p && other.Age > measure.SlowBatch })
			if answer := waited.Exceeds(limit); answer == measure.NotYetKnown || (answer == measure.Yes && (!deep || len(p.Commits) == 0)) {
				f.progress = max(f.progress, due)
			}
			continue
		}
		own := in.MoveInterval(p)
		s := weigh(waited, own, limit, p.Moved() > in.Started())
		if in.MayAwaitState(p) {
			s = min(s, undecided)
		}
		if s == suspect && waited.Exceeds(limit) != measure.Yes {
			s = undecided // so far it is no longer than a pause for backpressure
		}
		if s > f.progress {
			f.progress, f.interval = s, own
		}
		if s >= undecided {
			overdue++
		}
		if s >= suspect {
			f.partitions = append(f.partitions, p)
		}
	}
	f.whole = len(f.partitions) > 0 && overdue > 1 && overdue == len(backlogged) && !in.ownerMovedOn(measure.Oldest(f.partitions))
	return f
}

// ownerMovedOn reports whether another partition of its owner moved after this one froze.
func (in Input) ownerMovedOn(p *measure.Partition) bool {
	return in.Ago(p.Owner.Moved)+p.Owner.CommitInterval.Allowance() < p.SinceProgress.AtLeast
}

func (in Input) stuckFinding(stuck []*measure.Partition, s progress) Finding {
	p, m := stuck[0], stuck[0].Owner
	f := newStuckFinding(s, p, recordInHand(p, m.Client))
	f.Scope = stuck
	in.recordWait(&f, p.SinceProgress, m.CommitInterval)
	f.Evidence["waiting_records"] = report.Count(total(stuck, backlogOf))
	f.Evidence["partitions"] = report.List(partitionNames(stuck))

	alive := "has moved its other partitions"
	if !in.ownerMovedOn(p) {
		alive = "keeps committing the same offset, so it still polls"
	}
	f.say("%s has not moved for %s, with %s waiting, while its owner %s %s.", p.Name(), lasted(p.SinceProgress), words.Count(p.Backlog, "record"), m.Name, alive)
	if len(stuck) > 1 {
		f.Summary = fmt.Sprintf("%s %s stuck on %s", namePartitions(stuck), s.hedged("are", "may be"), m.Name)
		f.say("So many at once suggest a pause that is never lifted, or workers that are all blocked.")
	} else {
		f.say("Either the record there fails every time (a poison record), or the partition was paused and never resumed.")
	}
	in.adviseOnRecord(&f, p, recordInHand(p, m.Client), m.Name, m.Client)
	f.advise("If the log has no such error, find where the partition is paused; a restart lifts the pause.")
	if len(stuck) == 1 && s == stopped {
		in.adviseSkipping(&f, p, recordInHand(p, m.Client))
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

// recordInHand is the offset of the record that a client is handling when its commit stands still.
func recordInHand(p *measure.Partition, client clients.Client) int64 {
	if client.Facts().CommitsAhead {
		return max(p.Committed-1, p.Start)
	}
	return max(p.Committed, p.Start)
}

func (in Input) adviseOnRecord(f *Finding, p *measure.Partition, record int64, owner string, client clients.Client) {
	count := 1
	if record < p.Committed {
		count = 2
		f.say("The commit is at %d, but by default librdkafka commits past the record that it is handling, so a restart skips that record. "+
			"If the application stores offsets itself, the record is the one at %d.", p.Committed, p.Committed)
	}
	f.advise("Look at the record.")
	f.run(in.showRecords(p, record, count))
	f.advise("Look in the log of %s for what it does with that record.", owner)
	adviseDeadLetters(f, client)
}
