package rules

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var lagDataLoss = Rule{
	ID:       "lag/data-loss",
	Title:    "The commit is below the log start, or history shows it jumping over deleted records",
	Severity: "critical; info on a compacted topic or for an abandoned group",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History, BrokerConfig},
	Why: "Records between the commit and the log start were deleted before this group read them. A consumer that starts there " +
		"resets without an error, and its lag looks fine again. On a topic that is only compacted, what is missing may just " +
		"have been superseded.",
	Cure: "Kafka cannot bring the records back: replay them from their source, if they matter. Before the consumers " +
		"start, reset the group to the earliest offset, or auto.offset.reset=latest skips the readable backlog too. " +
		"Then raise the topic's retention above the longest outage that you must survive.",
	Detection: "kdoctor compares the commit with the log start, and looks in history for the jump of such a reset. The lost offsets " +
		"are counted apart from the readable backlog.",
	Judge: judgeDataLoss,
}

// nearSizeLimit is the least share of retention.bytes that a log still holds after that limit has deleted a segment.
const nearSizeLimit = 0.5

func judgeDataLoss(in Input) Outcome {
	lossy := in.current(func(p *measure.Partition) bool { return p.LagKnown() && (in.lost(p) > 0 || in.skipped(p) > 0) })
	if len(lossy) == 0 {
		return pass()
	}
	// The log start may have been moved, on purpose, just after the commit was read.
	return found(mapped(measure.ByTopic(lossy), in.lossFinding)...).pendingIf(in.Watched < secondLook && !in.deserted())
}

// purged reports whether Kafka Streams deletes this topic's records once it has read them.
func purged(p *measure.Partition) bool { return strings.HasSuffix(p.Topic.Name, "-repartition") }

// lost counts the offsets between the commit and the log start, as that stood
// before the commit was last read.
func (in Input) lost(p *measure.Partition) int64 {
	start := p.Start
	if n := len(in.Live.Samples); n > 1 {
		start = min(start, p.Log.Start.Until(in.Live.Samples[n-1]-1).Last().Offset)
	} else if purged(p) {
		return 0
	}
	if start-p.Committed <= measure.MarkerLag {
		return 0
	}
	return p.Start - p.Committed
}

// skipped counts the deleted offsets that a commit jumped over when its
// consumer came back. Records that were read first and deleted later do not
// count, so it holds only where retention cannot have got to them since.
func (in Input) skipped(p *measure.Partition) int64 {
	i := slices.IndexFunc(p.Moves, func(move snapshot.Point) bool { return move.Offset >= p.Start })
	settings := p.Topic.Settings
	onlyDeletes := settings.Deletes && !settings.Compacts // of settings that were not read, neither is set
	if i < 1 || purged(p) || !onlyDeletes || in.sizeLimitMayBind(p) {
		return 0
	}
	before, after := p.Moves[i-1], p.Moves[i]
	emptied := slices.ContainsFunc(in.Timeline.Generations, func(g measure.Generation) bool {
		return len(g.Members) == 0 && g.At >= before.At && g.At <= after.At
	})
	gap := after.At.Sub(before.At)
	missedCommits := in.CommitInterval.Known() && gap > measure.OverdueFactor*in.CommitInterval.Allowance()
	away := emptied || missedCommits
	readFirst := after.Offset == p.Start && !emptied // an application that deletes up to its own commit
	expiredSince := gap < settings.Retention && settings.Retention < in.Ago(before.At)
	if !away || readFirst || expiredSince || p.Start-before.Offset <= measure.MarkerLag {
		return 0
	}
	return p.Start - before.Offset
}

// sizeLimitMayBind reports whether retention.bytes can have deleted records of a log: it holds
// at least half of that limit, or would with records of the largest size that brokers take by default.
func (in Input) sizeLimitMayBind(p *measure.Partition) bool {
	const largestRecord = 1 << 20
	limit, held := p.Topic.Settings.RetentionBytes, float64(p.End-p.Start)*largestRecord
	if size := p.Log.Size; size != nil && size.Access.OK() && !p.Topic.Settings.Tiered {
		held = float64(size.Bytes)
	}
	return limit > 0 && held >= nearSizeLimit*float64(limit)
}

func (in Input) lossFinding(partitions []*measure.Partition) Finding {
	topic := partitions[0].Topic
	lost, skipped := total(partitions, in.lost), total(partitions, in.skipped)
	readable := total(partitions, func(p *measure.Partition) int64 { return p.Lag })
	f := newFinding(report.Critical, report.Observed, aboutPartitions(partitions...),
		words.Count(lost+skipped, "record")+" of "+topic.Name+" "+words.Agree(lost+skipped, "was", "were")+" deleted unread")
	f.Cause, f.Scope = deletedRecords, partitions
	f.Evidence["lost_records"] = report.Count(lost + skipped)
	f.Evidence["readable_records"] = report.Count(readable)
	f.Evidence["partitions"] = report.List(partitionNames(partitions))
	if lost > 0 {
		f.say("On %s the log now starts past the commit. Another %s can still be read.", namePartitions(partitions), words.Count(readable, "record"))
		if i := slices.IndexFunc(partitions, func(p *measure.Partition) bool { return in.lost(p) > 0 && p.Owner != nil }); i >= 0 {
			p := partitions[i]
			f.say("The commit on %s is %d, and the log starts at %d. Its owner %s may still hold some of the deleted records in memory; a restart loses those too.",
				p.Name(), p.Committed, p.Start, p.Owner.Name)
		}
	} else {
		f.Confidence = report.Inferred
		f.say("On %s the commit stood still, and then jumped over offsets that are no longer in the log.", namePartitions(partitions))
	}
	switch {
	case topic.Settings.Compacts && !topic.Settings.Deletes:
		f.Severity, f.Confidence = report.Info, report.Inferred
		f.Summary = "the commit is below the log start of compacted topic " + topic.Name
		f.say("Compaction removes only records that a later one supersedes, so nothing may be lost.")
	case in.abandoned():
		f.Severity = report.Info
		f.say("Nobody has run this group lately.")
	}
	if lost > 0 {
		f.advise("With the group stopped, reset it to the log start, since auto.offset.reset=latest would skip the rest too.")
		in.resetBy(&f, toEarliest, filter(partitions, func(p *measure.Partition) bool { return in.lost(p) > 0 })...)
	}
	f.advise("Replay the missing records from their source if they matter, and raise the retention of %s.", topic.Name)
	return f
}
