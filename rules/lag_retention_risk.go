package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var lagRetentionRisk = Rule{
	ID:       "lag/retention-risk",
	Title:    "Retention will reach unread records",
	Severity: "warning; critical when near",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, BrokerConfig},
	Why: "Retention deletes by age or size, read or not. The consumer then jumps to its auto.offset.reset without an error, " +
		"and the deleted records are never handled.",
	Cure: "Buy time first: raise retention.ms or retention.bytes on the topic, which takes effect at once. Then cure the lag.",
	Detection: "kdoctor warns when a backlog that grows or stands still has used half of either limit, and is critical when the " +
		"sooner one is an hour away, or a tenth of retention.ms. The broker deletes whole segments and shows no segment " +
		"boundary, so the time is a range one segment wide, judged by its near end. The size limit can be judged only with " +
		"Describe on the cluster.",
	Judge: judgeRetention,
}

const (
	// raiseBy is the factor on a limit that leaves as much time again as has been used.
	raiseBy = 2
	// imminentLoss leaves somebody who is woken just the time to act.
	imminentLoss = time.Hour
	// nearLoss is the share of a long retention that is left when it turns critical.
	nearLoss = 0.1
	// distantLoss is too far off to mention beside a growing lag.
	distantLoss = 48 * time.Hour
)

func judgeRetention(in Input) Outcome {
	if in.abandoned() {
		return skip(noMembers)
	}
	var losses []measure.Loss
	unjudged := ""
	for _, topic := range measure.ByTopic(in.current(func(p *measure.Partition) bool { return p.LagKnown() && p.Waits() })) {
		if !topic[0].Topic.Settings.Access.OK() {
			unjudged = "needs the topics' retention (broker-config)"
		} else if i := slices.IndexFunc(topic, in.SizeLimitUnjudged); i >= 0 {
			unjudged = "the size limit could not be judged: " + topic[i].SizeAccess().Reason
		}
		if loss, inSight := in.SoonestLoss(topic); inSight && (loss.In.AtLeast <= imminentLoss || in.usedUp(loss)) {
			losses = append(losses, loss)
		}
	}
	if len(losses) == 0 && unjudged != "" {
		return skip(unjudged)
	}
	slices.SortStableFunc(losses, func(a, b measure.Loss) int { return cmp.Compare(a.In.AtLeast, b.In.AtLeast) })
	return found(mapped(losses, in.retentionFinding)...).pendingIf(slices.ContainsFunc(losses, func(loss measure.Loss) bool { return !loss.Proven }))
}

// usedUp reports whether a backlog has taken the share of a limit that is worth a warning.
func (in Input) usedUp(loss measure.Loss) bool {
	settings, share := loss.Partition.Topic.Settings, in.Thresholds.RetentionShare
	byAge := settings.Retention > 0 && loss.Partition.Age.Seconds() >= share*settings.Retention.Seconds()
	bySize := settings.RetentionBytes > 0 && float64(loss.Bytes) >= share*float64(settings.RetentionBytes)
	return byAge || bySize
}

// lossTime completes "retention may delete unread records ...".
func lossTime(loss measure.Loss) string {
	if loss.In.AtLeast < time.Second {
		return "at any moment"
	}
	return "in " + words.Duration(loss.In.AtLeast)
}

func (in Input) retentionFinding(loss measure.Loss) Finding {
	p, settings := loss.Partition, loss.Partition.Topic.Settings
	f := newFinding(report.Warning, report.Inferred, report.Subject{Topic: p.Topic.Name}, "retention may delete unread records of "+p.Topic.Name+" "+lossTime(loss))
	f.Scope = []*measure.Partition{p}
	near := loss.In.AtLeast <= imminentLoss || loss.ByAge.AtLeast.Seconds() <= nearLoss*settings.Retention.Seconds()
	// A young backlog that is not proven to grow may be a burst.
	if near && (loss.Proven || in.usedUp(loss)) {
		f.Severity = report.Critical
	}
	f.Evidence["retention_in_seconds"] = report.Seconds(loss.In.AtLeast)
	f.Evidence["retention_in_at_most_seconds"] = report.Seconds(loss.In.AtMost)

	// Raising one limit is of no use if the other is as near.
	var raised []string
	soon := max(imminentLoss, loss.In.AtLeast)
	if loss.ByAge.AtLeast <= soon {
		f.say("The oldest unread record, on %s, is %s old, and the topic keeps records for %s.", p.Name(), words.Duration(loss.Age), words.Duration(settings.Retention))
		f.Evidence["retention_ms"] = report.Millis(settings.Retention)
		raised = append(raised, fmt.Sprint("retention.ms=", raiseBy*max(settings.Retention, loss.Age.Round(time.Minute)).Milliseconds()))
	}
	if loss.BySize.AtLeast <= soon {
		f.say("The unread records of %s take about %s, and the topic keeps %s of each partition.", p.Name(), words.Bytes(float64(loss.Bytes)), words.Bytes(float64(settings.RetentionBytes)))
		f.Evidence["retention_bytes"] = report.Count(settings.RetentionBytes)
		f.Evidence["unread_bytes"] = report.Count(loss.Bytes)
		raised = append(raised, fmt.Sprint("retention.bytes=", raiseBy*max(settings.RetentionBytes, loss.Bytes)))
	}
	if loss.In.AtMost-loss.In.AtLeast >= time.Second {
		f.say("The broker deletes whole segments, so at the present rates it may take up to %s.", words.Duration(loss.In.AtMost))
	}
	f.advise("Buy time now by doubling the retention, if the brokers have the disk space.")
	f.run(in.alterConfig("topics", p.Topic.Name, raised...))
	f.advise("Then cure the lag, and set the retention back.")
	return f
}

// LeadWithLoss puts a near loss of records into the headline of the finding that it folds
// under, and makes the step that buys time the first. The findings are those of a report.
func LeadWithLoss(findings []report.Finding) {
	var root *report.Finding
	for i := range findings {
		f := &findings[i]
		switch lossIsNear := f.Rule == lagRetentionRisk.ID && f.Severity == report.Critical; {
		case f.CausedBy == nil:
			root = f
		case root != nil && lossIsNear && f.Excused == nil:
			root.Summary += "; " + f.Summary
			root.Fix, root.Commands = slices.Concat(f.Fix[:1], root.Fix), slices.Concat(f.Commands, root.Commands)
			root = nil // the soonest loss comes first
		}
	}
}
