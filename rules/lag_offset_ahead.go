package rules

import (
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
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
	Cure: "Stop the group and reset those partitions with kafka-consumer-groups --reset-offsets, to the earliest " +
		"offset unless you know that the records there were handled.",
	Judge: judgeOffsetAhead,
}

// leaderCatchUp is how long a new leader's high watermark may trail the commits.
const leaderCatchUp = 2 * time.Second

func judgeOffsetAhead(in Input) Outcome {
	var findings []Finding
	for _, topic := range measure.ByTopic(in.current(func(p *measure.Partition) bool { return p.Committed > p.End })) {
		p := topic[0]
		f := newFinding(report.Critical, report.Observed, aboutPartitions(topic...), "the commit is past the end of "+namePartitions(topic))
		if in.abandoned() {
			f.Severity = report.Info
		}
		f.Evidence["partitions"] = report.List(partitionNames(topic))
		f.Evidence["committed"] = report.Count(p.Committed)
		f.Evidence["end"] = report.Count(p.End)
		f.say("%s is committed at %d and ends at %d, so its lag is unknown, not 0.", p.Name(), p.Committed, p.End)
		if p.Topic.Recreated != 0 {
			f.say("The topic was deleted and made again while it was watched.")
		} else {
			f.say("The topic was made again, its log was truncated, or the offsets came from another cluster.")
		}
		f.advise("Stop the group and reset it, before the log grows past the commit and hides it.")
		f.run(in.resetToEarliest(topic))
		findings = append(findings, f)
	}
	return found(findings...).pendingIf(len(findings) > 0 && !in.abandoned() && in.Watched < leaderCatchUp)
}
