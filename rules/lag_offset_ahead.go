package rules

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var lagOffsetAhead = Rule{
	ID:       "lag/offset-ahead",
	Title:    "The commit stays beyond the log end",
	Severity: "critical; info for an abandoned group",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster},
	Why: "The topic was deleted and made again, the log was truncated, or offsets were copied from another cluster. " +
		"Other tools show such a partition as lag 0. A consumer that starts now resets by its auto.offset.reset; one " +
		"that starts after the log has grown past the commit silently skips everything before it.",
	Cure: "Stop the group and reset those partitions with kafka-consumer-groups --reset-offsets. After a truncation, go back " +
		"to the time of the last commit, since the older records were handled. Otherwise go to the earliest offset.",
	Judge: judgeOffsetAhead,
}

// leaderCatchUp is how long a new leader's high watermark may trail the commits.
const leaderCatchUp = 2 * time.Second

// lastMoments is how many records it may trail by, however short the log is.
const lastMoments = 1000

// rereadBeforeCommit is how much older than the last commit a record may be and still be read
// again after a truncation. It allows for producers whose clocks are behind, or that had to retry.
const rereadBeforeCommit = time.Minute

func judgeOffsetAhead(in Input) Outcome {
	var findings []Finding
	ahead := in.current(func(p *measure.Partition) bool { return p.Committed > p.End })
	for _, topic := range measure.ByTopic(ahead) {
		p := topic[0]
		f := newFinding(report.Critical, report.Observed, aboutPartitions(topic...), "the commit is past the end of "+namePartitions(topic))
		if in.abandoned() {
			f.Severity = report.Info
		}
		f.Evidence["partitions"] = report.List(partitionNames(topic))
		f.Evidence["committed"] = report.Count(p.Committed)
		f.Evidence["end"] = report.Count(p.End)
		f.say("%s is committed at %d and ends at %d, so its lag is unknown, not 0.", p.Name(), p.Committed, p.End)
		replay := "Stop the group and reset it to the log start, before the log grows past the commit and hides it."
		switch {
		case p.Topic.Recreated != 0:
			f.say("The topic was deleted and made again while it was watched.")
		case len(filter(topic, (*measure.Partition).LooksTruncated)) == len(topic):
			f.say("That is a small part of the log, so its end was probably cut off, as by an unclean leader election.")
			in.adviseAfterTruncation(&f, topic)
			replay = "Only if the topic was made again, or the offsets came from another cluster, start from the beginning instead. That reads " +
				words.Count(total(topic, func(p *measure.Partition) int64 { return p.End - p.Start }), "record") + "."
		default:
			f.say("The topic was made again, its log was truncated, or the offsets came from another cluster.")
		}
		f.advise("%s", replay)
		in.resetBy(&f, toEarliest, topic...)
		findings = append(findings, f)
	}
	return found(findings...).pendingIf(slices.ContainsFunc(ahead, leaderMayTrail) && !in.abandoned() && in.Watched < leaderCatchUp)
}

// leaderMayTrail reports whether a commit is past the end by no more than the last moments of a log.
func leaderMayTrail(p *measure.Partition) bool {
	return p.LooksTruncated() || p.Committed-p.End <= lastMoments
}

// adviseAfterTruncation gives the reset that does not repeat the whole log. What was written
// after the cut lies just before the log end and is unread, so a time is a better target than that end.
func (in Input) adviseAfterTruncation(f *Finding, partitions []*measure.Partition) {
	if moved := measure.EarliestMove(partitions); moved != 0 {
		f.advise("Stop the group and reset it now, or the log grows past the commit and hides it. This goes back to a minute before its last progress, and repeats only that minute's records.")
		in.resetBy(f, "--to-datetime "+moved.Add(-rereadBeforeCommit).UTC().Format("2006-01-02T15:04:05.000Z"), partitions...)
		return
	}
	f.advise("Stop the group and reset it to the present log end, before the log grows past the commit and hides it. " +
		"That skips any records written since the cut; if there are some, use --to-datetime with a time just before it.")
	in.resetTo(f, partitions, mapped(partitions, func(p *measure.Partition) int64 { return p.End }))
}
