package rules

import (
	"cmp"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var lagRewound = Rule{
	ID:       "lag/rewound",
	Title:    "The commit went back, so that records are handled twice",
	Severity: "critical for a loop; warning during one replay, and info after it",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "After a reset, or once its offsets have expired or were deleted, a group handles old records again, and looks like " +
		"any group that catches up. An application that seeks back again and again never gets to the new ones.",
	Cure: "If a replay was not meant, stop the group and reset it to the offsets that the finding gives. For a loop, find " +
		"the call of seek in the error handler or the rebalance listener, and send a record that keeps failing to a dead-letter topic.",
	Detection: "The short step back that a rebalance can cause does not count, nor does a commit that fell with a truncated or " +
		"recreated log.",
	Judge: judgeRewound,
}

func judgeRewound(in Input) Outcome {
	// Between two of its seeks, a loop looks like an old backlog that shrinks.
	worksOnOldBacklog := func(p *measure.Partition) bool { return p.Backlog > 0 && p.Age > measure.SlowBatch && p.Moved() != 0 }
	pending := in.Ago(in.CommitsFrom()) < measure.TrendProof && slices.ContainsFunc(in.Whole.Partitions, worksOnOldBacklog)
	rewinds := map[*measure.Partition]measure.Rewinds{}
	rewound := in.current(func(p *measure.Partition) bool {
		r := in.RewindsOf(p)
		if len(r.Jumps) == 0 {
			return false
		}
		justSought := r.Last().Kind == measure.Seek && in.Ago(r.Last().At) < withinReach
		mayStartLoop := justSought && !r.Loop && p.Age > in.CommitInterval.Allowance()
		rewinds[p], pending = r, pending || mayStartLoop
		return r.Matter()
	})
	var findings []Finding
	for _, topic := range measure.ByTopic(rewound) {
		all := mapped(topic, func(p *measure.Partition) measure.Rewinds { return rewinds[p] })
		if loops := filter(all, func(r measure.Rewinds) bool { return r.Loop }); len(loops) > 0 {
			findings = append(findings, in.loopFinding(loops))
		} else {
			findings = append(findings, in.replayFinding(in.withUncommitted(all)))
		}
	}
	return found(findings...).pendingIf(pending)
}

// withUncommitted adds, to a topic's rewinds after a deletion, the partitions whose turn has not come yet.
func (in Input) withUncommitted(all []measure.Rewinds) []measure.Rewinds {
	if !slices.ContainsFunc(all, afterDeletion) {
		return all
	}
	for _, p := range in.current(func(p *measure.Partition) bool { return p.Topic == all[0].Partition.Topic }) {
		if ahead, found := in.RewindAhead(p); found {
			all = append(all, ahead)
		}
	}
	slices.SortFunc(all, func(a, b measure.Rewinds) int { return cmp.Compare(a.Partition.ID, b.Partition.ID) })
	return all
}

func afterDeletion(r measure.Rewinds) bool {
	return len(r.Jumps) > 0 && r.Last().Kind == measure.Deletion
}

func rewoundPartitions(all []measure.Rewinds) []*measure.Partition {
	return mapped(all, func(r measure.Rewinds) *measure.Partition { return r.Partition })
}

func (in Input) newRewindFinding(severity report.Severity, all []measure.Rewinds, worst measure.Rewinds, summary string) Finding {
	partitions := rewoundPartitions(all)
	f := newFinding(severity, report.Observed, aboutPartitions(partitions...), summary)
	f.Cause, f.Scope = rewoundCommit, partitions
	f.Evidence["partitions"] = report.List(partitionNames(partitions))
	f.Evidence["rewinds"] = report.Count(len(worst.Jumps))
	f.Evidence["rewound_seconds_ago"] = report.Seconds(in.Ago(worst.Last().At))
	return f
}

func (in Input) loopFinding(loops []measure.Rewinds) Finding {
	worst := slices.MaxFunc(loops, func(a, b measure.Rewinds) int { return cmp.Compare(len(a.Jumps), len(b.Jumps)) })
	p, last := worst.Partition, worst.Last()
	f := in.newRewindFinding(report.Critical, loops, worst, "the group reads the same records of "+namePartitions(rewoundPartitions(loops))+" again and again")
	f.Evidence["reached_offset"] = report.Count(worst.Reached)
	f.say("The commit on %s has gone back %s, about every %s, last from %d to %d. The furthest that it had got is %d, and the log ends at %d.",
		p.Name(), words.Count(len(worst.Jumps), "time"), words.Duration(worst.Period()), last.From, last.To, worst.Reached, p.End)
	switch {
	case last.Kind != measure.Seek:
		f.advise("Find the script or deploy step that resets the group's offsets while it is stopped.")
	case p.Owner == nil:
		f.say("Either the application seeks back, or two consumers that call assign() commit under this group id.")
		f.advise("Give each consumer that calls assign() a group id of its own. If there is only one, find where it calls seek.")
	default:
		f.advise("Find where %s calls seek: usually an error handler or a rebalance listener. Its log shows what comes before each return.", p.Owner.Name)
		f.advise("If one record sets it off, send that to a dead-letter topic. It is at offset %d or soon after.", worst.Reached)
	}
	f.WontHelp = []string{"More consumers, or a restart."}
	return f
}

func (in Input) replayFinding(all []measure.Rewinds) Finding {
	latest := slices.MaxFunc(all, func(a, b measure.Rewinds) int { return cmp.Compare(a.Last().At, b.Last().At) })
	topic, where, jump := latest.Partition.Topic.Name, namePartitions(rewoundPartitions(all)), latest.Last()
	repeated := total(all, func(r measure.Rewinds) int64 {
		if afterDeletion(r) {
			return max(0, r.Reached-r.Partition.Start) // the first commit came some way into the replay
		}
		return r.Reached - r.Last().To
	})
	f := in.newRewindFinding(report.Info, all, latest, "the group has handled "+words.Count(repeated, "record")+" of "+topic+" twice")
	f.Evidence["repeated_records"] = report.Count(repeated)
	switch jump.Kind {
	case measure.Deletion:
		f.say("Its offsets on %s expired or were deleted %s, so it began again at its auto.offset.reset.", where, in.agoAndAt(jump.At))
	case measure.Reset:
		f.say("The commits on %s were moved back %s, while the group had no members.", where, in.agoAndAt(jump.At))
	case measure.Seek:
		f.say("The commits on %s went back %s, while the group was running.", where, in.agoAndAt(jump.At))
	}
	ongoing := filter(all, measure.Rewinds.Replaying)
	if len(ongoing) == 0 {
		f.advise("The replay has ended. If it was not meant, look for duplicates in what the group writes.")
		return f
	}
	left := total(ongoing, measure.Rewinds.Left)
	if f.Summary = "the group went back over " + words.Count(repeated, "record") + " of " + topic; !in.abandoned() {
		f.Severity = report.Warning
	}
	f.Evidence["left_records"] = report.Count(left)
	f.say("It has %s to go until it is back where it was.", words.Count(left, "record"))
	f.advise("Unless the replay is meant, stop the group and return it to where it was.")
	in.resetTo(&f, rewoundPartitions(ongoing), mapped(ongoing, func(r measure.Rewinds) int64 { return r.Reached }))
	return f
}
