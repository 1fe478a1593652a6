package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var lagSkipped = Rule{
	ID:       "lag/skipped",
	Title:    "The commit jumped over records that nobody read",
	Severity: "warning; info for a few records or an abandoned group",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why:      "A reset to the log end makes lag vanish, and with it every sign that records were never handled.",
	Cure: "If the records matter, stop the group and reset it to the offsets that the finding gives, while they are still in " +
		"the log. What it has handled since is then handled again.",
	Detection: "kdoctor looks for a commit that moved forward while the group had no members, or that began further on after it had " +
		"been deleted. A running consumer that seeks forward leaves the same commits as one that reads fast, and is not seen.",
	Judge: judgeSkipped,
}

func judgeSkipped(in Input) Outcome {
	skips := map[*measure.Partition]measure.Jump{}
	skipped := in.current(func(p *measure.Partition) bool {
		jump, found := in.Skip(p)
		if found {
			skips[p] = jump
		}
		return found && !purged(p)
	})
	// A group that began at the log start on one partition did so on all, and only committed late on the others.
	if len(skipped) > 0 && len(in.current(func(p *measure.Partition) bool { return afterDeletion(in.RewindsOf(p)) })) > 0 {
		skipped = filter(skipped, func(p *measure.Partition) bool { return skips[p].Kind != measure.Deletion })
	}
	if len(skipped) == 0 && !in.History.Access.OK() {
		return skip(needsHistory)
	}
	return found(mapped(measure.ByTopic(skipped), func(topic []*measure.Partition) Finding { return in.skipFinding(topic, skips) })...)
}

const needsHistory = "needs history"

// agoAndAt dates an event for a sentence.
func (in Input) agoAndAt(t snapshot.Time) string {
	return words.Duration(in.Ago(t)) + " ago, at " + t.UTC().Format("15:04:05") + " UTC"
}

func (in Input) skipFinding(partitions []*measure.Partition, skips map[*measure.Partition]measure.Jump) Finding {
	topic, jump := partitions[0].Topic, skips[partitions[0]]
	size := func(p *measure.Partition) int64 { return skips[p].To - skips[p].From }
	resume := func(p *measure.Partition) int64 { return max(skips[p].From, p.Start) }
	readable := filter(partitions, func(p *measure.Partition) bool { return skips[p].To > p.Start })
	skipped, left := total(partitions, size), total(readable, func(p *measure.Partition) int64 { return skips[p].To - resume(p) })
	records := words.Count(skipped, "unread record") + " of " + topic.Name
	if topic.Settings.Compacts {
		records = "up to " + records
	}

	f := newFinding(report.Warning, report.Observed, aboutPartitions(partitions...), "a reset skipped "+records)
	f.Scope = partitions
	f.Evidence["skipped_records"] = report.Count(skipped)
	f.Evidence["readable_records"] = report.Count(left)
	f.Evidence["skipped_seconds_ago"] = report.Seconds(in.Ago(jump.At))
	f.Evidence["partitions"] = report.List(partitionNames(partitions))
	if in.abandoned() || slices.Max(mapped(partitions, size)) <= measure.FewRecords {
		f.Severity = report.Info
	}
	if jump.Kind == measure.Deletion {
		f.Confidence, f.Summary = report.Inferred, "the group lost its offsets, and may have skipped "+records
		f.say("Its offsets on %s expired or were deleted %s, and its next commits were further on.", namePartitions(partitions), in.agoAndAt(jump.At))
		f.orElse("lag/rewound", "it began at the log start, and read everything again before its first commit", "Its auto.offset.reset decides: latest skips, and earliest reads again.")
	} else {
		f.say("The commits on %s were moved forward %s, while the group had no members.", namePartitions(partitions), in.agoAndAt(jump.At))
	}
	switch left {
	case 0:
		f.say("None of those records is in the log any more.")
		f.advise("Replay them from their source if they matter.")
		return f
	case skipped:
		f.say("Those records are still in the log.")
	default:
		f.say("Of those records, %s %s still in the log.", words.Number(left), words.Agree(left, "is", "are"))
	}
	f.advise("Unless that was meant, stop the group and go back to them; what it has handled since is then handled again.")
	in.resetTo(&f, readable, mapped(readable, resume))
	return f
}
