package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// defaultRecordLock is share.record.lock.duration.ms wherever it is not set.
	defaultRecordLock = 30 * time.Second
	// redelivery is how long another member takes to finish a record whose lock has run out.
	redelivery = 6 * time.Second
)

// shareStall judges a share group as a whole, since any member may be given any record. A member
// that works finishes its records within their lock, and the start offsets then advance.
func (in Input) shareStall() Outcome {
	all, lock := &in.Unowned, cmp.Or(in.Live.RecordLock, defaultRecordLock)
	// A start offset also stands still before one record that is delivered again, while later ones are finished.
	waiting := filter(all.Backlogged(), func(p *measure.Partition) bool { return p.LagKnown() && p.Lag >= p.End-p.Committed-p.Lag })
	switch waited, limit := all.SinceCommit, lock+redelivery; {
	case len(waiting) == 0, waited.Exceeds(all.CommitInterval.Longest+secondLook) == measure.No:
		return pass()
	case waited.Exceeds(limit) == measure.No && measure.Oldest(waiting).Age <= limit:
		return pass().pendingIf(true)
	case waited.Exceeds(limit) != measure.Yes:
		return in.conclude(undecided, measure.CommitInterval{Longest: lock / measure.OverdueFactor, Basis: measure.Own})
	case !slices.ContainsFunc(waiting, func(p *measure.Partition) bool { return !isMaybeAborted(p) }):
		return in.maybeAborted(waiting)
	}
	m := in.Members[0]
	f := newFinding(report.Critical, report.Inferred, aboutMember(&m.Member), m.Name+" has stopped consuming")
	if len(in.Members) > 1 {
		f.Subject, f.Summary = report.Subject{}, words.All(len(in.Members), "member")+" have stopped consuming"
	}
	records := total(waiting, func(p *measure.Partition) int64 { return p.Lag })
	f.Cause, f.Scope = blockedMember, all.Backlogged()
	in.recordWait(&f, all.SinceCommit, all.CommitInterval)
	f.Evidence["partitions"] = report.List(partitionNames(waiting))
	f.Evidence["waiting_records"] = report.Count(records)
	f.Evidence["stalled_members"] = report.List(memberNames(in.Members))
	f.say("No start offset has advanced for %s while %s %s on %s. A member holds a record for at most %s.",
		lasted(all.SinceCommit), words.Count(records, "record"), words.Agree(records, "waits", "wait"), namePartitions(waiting), words.Duration(lock))
	f.advise("See what %s waits for: %s.", m.Name, m.Client.Facts().StackDump)
	f.adviseTo(toRestart, "If its handler is blocked, restart it. The records that it holds are delivered again once their locks run out.")
	f.advise("Put a timeout on that call. If a batch only takes longer than the lock, lower max.poll.records or raise the group's share.record.lock.duration.ms.")
	return found(f)
}
