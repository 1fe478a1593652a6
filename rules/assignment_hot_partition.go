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

var assignmentHotPartition = Rule{
	ID:       "assignment/hot-partition",
	Title:    "One partition takes far more than its share of traffic",
	Severity: "info; warning if it lags",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "A partition is read by one member, so a few heavy keys can overload that member while the others idle. More members " +
		"do not help.",
	Cure: "If the load is spread over many keys, handle the partition's records concurrently by key, as the ordered " +
		"package does. If one key dominates, only the producer can help, with a finer key. More consumers cannot.",
	Detection: "kdoctor compares the produce rates of a topic's partitions. With --sample-keys it reads some of the unread records " +
		"and reports the hottest key's share, which bounds what handling the partition concurrently by key could gain.",
	Judge: judgeHotPartition,
}

const (
	// trafficSpan is long enough for a sticky partitioner's batches to even out.
	trafficSpan = 10 * time.Minute
	// leastTrafficSpan is the shortest span in which a share is more than one of those batches.
	leastTrafficSpan = 2 * time.Minute
	// leastTraffic is the count below which an uneven share may be chance.
	leastTraffic = 100
)

func judgeHotPartition(in Input) Outcome {
	var findings []Finding
	pending := false
	for _, topic := range measure.ByTopic(in.current(func(*measure.Partition) bool { return true })) {
		// The shares are comparable only over a span that is known for every partition.
		from := in.Now.Add(-trafficSpan)
		for _, p := range topic {
			if p.EndAt(p.KnownFrom()) > p.Start {
				from = max(from, p.KnownFrom())
			}
		}
		traffic := func(p *measure.Partition) int64 { return p.ProducedSince(from) }
		hot := slices.MaxFunc(topic, func(a, b *measure.Partition) int { return cmp.Compare(traffic(a), traffic(b)) })
		own, all := traffic(hot), total(topic, traffic)
		withinShare := float64(own)*float64(len(topic)-1) < in.Thresholds.HotRatio*float64(all-own)
		if len(topic) < 2 || own < leastTraffic || withinShare {
			continue
		}
		share := float64(own) / float64(all)
		f := newFinding(report.Info, report.Observed, aboutPartitions(hot),
			fmt.Sprintf("%s takes %.0f%% of the traffic of %s", hot.Name(), 100*share, words.Count(len(topic), "partition")))
		f.Evidence["traffic_share"] = report.Number(share)
		f.Evidence["produce_rate"] = report.Number(hot.ProduceRate)
		lags := in.lagsAlone(hot)
		if !lags && in.Ago(from) < leastTrafficSpan {
			continue
		}
		if lags {
			f.Severity, f.Cause, f.Scope = report.Warning, unevenLoad, hot.Owner.Partitions
			if trend := hot.Owner.Trend; trend.Direction == measure.Growing {
				f.say("Its owner %s handles %s records/s of the %s that it is sent.", hot.Owner.Name, words.Rate(trend.Consume), words.Rate(trend.Produce))
			} else {
				f.say("The last commit of its owner %s left %s unread.", hot.Owner.Name, words.Count(hot.LagAt(hot.Moved()), "record"))
			}
			f.WontHelp = []string{"More consumers: a partition has one owner."}
			pending = pending || !hot.Owner.Trend.Proven
		}
		describeKeys(&f, hot)
		if oneKeyDominates(hot) {
			f.advise("Have the producer use a finer key, or make the handler faster for that key's records.")
			f.WontHelp = append(f.WontHelp, "More workers in the consumer: one key's records must go in order.")
		} else {
			f.advise("Handle its records concurrently by key (kdoctor demo ordered-keys), or have the producer use a finer key.")
		}
		findings = append(findings, f)
	}
	return found(findings...).pendingIf(pending)
}

// lagsAlone reports whether a partition's owner falls behind at its work, or is
// far behind with no trend to show, while most of the other members keep up.
func (in Input) lagsAlone(p *measure.Partition) bool {
	behind := func(m *measure.Member) bool {
		behindWithoutTrend := m.Trend.Direction == measure.Undecided && slices.ContainsFunc(m.Partitions, leftFarBehind)
		return m.Trend.Direction == measure.Growing || behindWithoutTrend
	}
	ownerIsOutrun := p.Owner != nil && behind(p.Owner) && !p.Owner.Trend.Frozen
	if !ownerIsOutrun || p.Backlog == 0 || in.churning() {
		return false
	}
	return len(filter(in.Members, behind)) <= (len(in.Members)+1)/2
}

// leftFarBehind reports whether a partition's last commit left more than a slow batch unread.
func leftFarBehind(p *measure.Partition) bool {
	measurable := p.LagKnown() && p.Moved() != 0 && p.ProduceRate > 0
	return measurable && float64(p.LagAt(p.Moved())-measure.FewRecords) > p.ProduceRate*measure.SlowBatch.Seconds()
}
