package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// standstill is a partition on which several owners in turn made no progress.
type standstill struct {
	measure.Standstill
	partition *measure.Partition
	// blocks says that each of them stopped on all of its partitions.
	blocks bool
}

// inheritedStandstills finds the partitions that stay stuck whoever owns them. early says
// that one has had just two owners, and the second may yet get through the backlog that it inherited.
func (in Input) inheritedStandstills() (findings []Finding, early bool) {
	if len(in.Timeline.Generations) < 2 {
		return nil, false
	}
	var standstills []standstill
	for _, p := range in.Whole.Backlogged() {
		s := standstill{Standstill: in.StandstillOf(p), partition: p}
		s.blocks = !slices.ContainsFunc(s.Owners, func(h measure.Holding) bool { return !h.Stopped })
		overdueUnderSeveral := len(s.Owners) > 1 && in.Ago(s.Since) > max(measure.SlowBatch, in.MoveInterval(p).WellPast())
		if overdueUnderSeveral && in.partitionIsToBlame(s) && !in.heldBack(p) {
			standstills = append(standstills, s)
		}
	}
	// A blocked member takes its other partitions along. Those that have stopped the most members are the suspects.
	slices.SortStableFunc(standstills, func(a, b standstill) int { return cmp.Compare(len(b.Owners), len(a.Owners)) })
	for len(standstills) > 0 {
		s := standstills[0]
		takenAlong := func(other standstill) bool {
			blockedTogether := s.blocks && other.blocks && s.wasHeldBy(other.Owners[0].Member.ID)
			return other.partition == s.partition || blockedTogether
		}
		suspects := filter(standstills, func(other standstill) bool { return takenAlong(other) && len(other.Owners) == len(s.Owners) })
		// An owner that committed one offset more was handed a record there.
		if touched := filter(suspects, standstill.touched); len(touched) > 0 {
			suspects = touched
		}
		if len(suspects) == 1 || in.ownersOverlapped(s) {
			findings = append(findings, in.inheritedFinding(suspects))
			secondOwnerIsNew := len(s.Owners) == 2 && in.Ago(s.Owners[1].From) < measure.SlowBatch
			early = early || secondOwnerIsNew
		}
		standstills = slices.DeleteFunc(standstills, takenAlong)
	}
	return findings, early
}

// touched reports whether the commit went one offset further under a later owner.
func (s standstill) touched() bool {
	return s.partition.Committed > s.partition.CommittedAt(s.Owners[1].From)
}

func (s standstill) wasHeldBy(memberID string) bool {
	return slices.ContainsFunc(s.Owners, func(h measure.Holding) bool { return h.Member.ID == memberID })
}

// ownersOverlapped reports whether two of the owners were in the group together, so that they were different processes.
func (in Input) ownersOverlapped(s standstill) bool {
	owned := func(m snapshot.Member) bool { return s.wasHeldBy(m.ID) }
	return slices.ContainsFunc(in.Timeline.Generations, func(g measure.Generation) bool { return len(filter(g.Members, owned)) > 1 })
}

// partitionIsToBlame rules out that all members hang on whatever they read, and that the partition only awaits its turn.
func (in Input) partitionIsToBlame(s standstill) bool {
	p, last := s.partition, s.Owners[len(s.Owners)-1]
	if s.blocks {
		_, overrun := in.Overrun()
		return !overrun && in.reachedByOwners(s) && in.releaseCanWork(s) && in.restWentOn(s)
	}
	ownerIsAtWork := p.Owner != nil && p.Owner.ID == last.Member.ID && !last.Stopped
	return ownerIsAtWork && in.Ago(s.Since) > in.Thresholds.StuckAfter && !in.AwaitsTurn(p)
}

// reachedByOwners rules out one process that blocks again and again, and may never have got as far as the partition.
func (in Input) reachedByOwners(s standstill) bool {
	_, names := tally(s.Owners, func(h measure.Holding) string { return measure.NameOf(h.Member) })
	return len(names) > 2 || s.touched() || in.ownersOverlapped(s)
}

// releaseCanWork rules out a deploy whose members all hang, in which the rest of the work was that of the members which they replaced.
func (in Input) releaseCanWork(s standstill) bool {
	return slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.Moved > m.Joined && in.HasWorked(m.ID) }) ||
		slices.ContainsFunc(s.Owners, func(h measure.Holding) bool { return in.HasWorked(h.Member.ID) })
}

// restWentOn reports whether, since the second owner took over, some partition has moved by more than one offset for each owner.
func (in Input) restWentOn(s standstill) bool {
	return slices.ContainsFunc(in.Whole.Partitions, func(other *measure.Partition) bool {
		return other.LagKnown() && other.Committed-other.CommittedAt(s.Owners[1].From) > int64(len(s.Owners))
	})
}

// inheritedFinding is about one partition, or about several that have always had the same owners.
func (in Input) inheritedFinding(suspects []standstill) Finding {
	s := suspects[0]
	p, last := s.partition, s.Owners[len(s.Owners)-1].Member
	// An owner that commits past the record in hand leaves the next one a later offset.
	record := p.Committed
	client := in.ClientOf(last)
	if mayCommitAhead := client.Facts().CommitsAhead || !client.Known(); mayCommitAhead && s.touched() {
		record--
	}
	f := newStuckFinding(stopped, p, record)
	names := mapped(s.Owners, func(h measure.Holding) string { return measure.NameOf(h.Member) })
	f.Evidence["silent_seconds"] = report.Seconds(in.Ago(s.Since))
	f.Evidence["owners"] = report.List(names)
	f.say("%s has made no progress for %s under %s in turn, with %s waiting.", p.Name(), words.Duration(in.Ago(s.Since)),
		words.Count(len(names), "member"), words.Count(p.Backlog, "record"))
	if s.blocks {
		f.say("Each of them stopped on all of its partitions while the rest of the group went on, so a record there blocks whoever handles it.")
		for _, h := range s.Owners {
			f.Affects = append(f.Affects, in.PartitionsOf(h.Member.Assigned)...)
		}
		if !in.Timeline.Long {
			f.orElse("rebalance/frequent", "each of them crashed before it could commit", "Their restart counts, or history, would say which.")
		}
		if p.Owner != nil {
			f.Affects = append(f.Affects, p.Owner.Partitions...)
		}
	} else {
		f.say("They went on with their other partitions, so a record there fails every time (a poison record).")
	}
	in.adviseOnRecord(&f, p, record, measure.NameOf(last), client)
	f.WontHelp = []string{"A restart, more consumers or longer timeouts: the partition's next owner stops too."}
	if len(suspects) > 1 {
		f.Fix = slices.Insert(f.Fix, 1, "Do the same on the other partitions, from the offsets above.")
		f.Scope = mapped(suspects, func(s standstill) *measure.Partition { return s.partition })
		f.Subject, f.Summary = aboutPartitions(f.Scope...), "one of "+namePartitions(f.Scope)+" blocks each member that gets it"
		f.Evidence["partitions"] = report.List(partitionNames(f.Scope))
		f.say("They have always had the same owners, so the record may be on any of them: %s.",
			strings.Join(mapped(f.Scope, func(p *measure.Partition) string { return fmt.Sprintf("%s from offset %d", p.Name(), p.Committed) }), ", "))
		f.orElse("poll/evictions", "their backlog fills a batch that takes longer than the poll interval", "A thread dump would show the handler at work, and not waiting.")
	} else {
		in.adviseSkipping(&f, p, record)
	}
	return f
}
