package rules

import (
	"fmt"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var trafficSurge = Rule{
	ID:       "traffic/surge",
	Title:    "The group has been falling behind since its traffic rose",
	Severity: "warning; as severe as the lag beneath it",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "The members are no slower, and would keep up with the traffic that they had before, so a restart or a rollback does " +
		"not help.",
	Cure: "Find out whether the traffic is meant: a backfill or a producer that retries in a loop can be slowed or " +
		"stopped. If it is, add the members that the finding asks for.",
	Detection: "Record timestamps give the past traffic, also without history. A surge that the members handle, or a burst like " +
		"those that they have worked off before, is no finding.",
	Judge: func(in Input) Outcome { return in.judgeChange(surged, describeSurge) },
}

func surged(_ Input, ch *measure.Change) bool { return ch.Surged && !ch.Slowed && ch.Topics[0].Rose() }

func describeSurge(in Input, ch *measure.Change) Finding {
	topic := ch.Topics[0]
	f := newFinding(report.Warning, report.Inferred, report.Subject{Topic: topic.Topic},
		fmt.Sprintf("traffic on %s rose from %s to %s records/s", topic.Topic, words.Rate(topic.Before), words.Rate(topic.After)))
	f.Cause = moreTraffic
	f.Evidence["topic_rate_before"], f.Evidence["topic_rate"] = report.Number(topic.Before), report.Number(topic.After)
	f.say("By its timestamps, it has been more than the group handles since about %s.", in.agoAndAt(ch.At))
	if others := filter(ch.Topics[1:], measure.TopicShift.Rose); len(others) > 0 {
		f.say("It also rose on %s.", words.List(mapped(others, func(t measure.TopicShift) string { return t.Topic })))
	}
	f.say("On the partitions of %s, %s records/s arrive and %s are handled, which was enough before.",
		in.whoIsBehind(ch), words.Rate(ch.Traffic.After), words.Rate(ch.Speed.After))
	in.sayBacklog(&f, ch)
	if ch.Deploy != nil {
		f.orElse("slowdown/release", "members were replaced at about the same time, and the old ones may have been fast enough for this traffic",
			"The handler's time for each record, before and after the deploy, would show that.")
	}

	if len(ch.Members) > 0 && in.Capacity().Shown {
		in.adviseCapacity(&f, ch.Members)
	} else {
		f.advise("Add consumers, or make them faster: keeping up takes %s times their present speed.", words.Rate(ch.Traffic.After/ch.Speed.After))
	}
	f.advise("Ask the producers of %s whether the rise is meant: a backfill or a retry loop can be slowed instead.", topic.Topic)
	f.WontHelp = append(f.WontHelp, "Restarting the members.")
	return f
}
