package rules

import (
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var lagLeftoverTopic = Rule{
	ID:       "lag/leftover-topic",
	Title:    "The group has old commits on a topic that nobody subscribes to",
	Severity: "info",
	Worst:    report.Info,
	Needs:    Membership | Offsets,
	Reads:    []Source{Cluster},
	Why: "Commits outlive a subscription by up to offsets.retention.minutes, and lag monitors keep counting them. It can also " +
		"mean that the only members that read the topic have gone.",
	Cure: "If the topic was dropped on purpose, remove its offsets with kafka-consumer-groups --delete-offsets. If not, " +
		"start the consumers that read it.",
	Detection: "kdoctor lists the partitions that have a commit and no subscriber, and leaves them out of the total lag.",
	Judge: func(in Input) Outcome {
		leftovers := filter(in.leftoverTopics(), func(topic []*measure.Partition) bool { return in.displacedAt(topic) == 0 })
		return found(mapped(leftovers, func(topic []*measure.Partition) Finding {
			name, lag := topic[0].Topic.Name, total(topic, func(p *measure.Partition) int64 { return p.Lag })
			f := newFinding(report.Info, report.Observed, report.Subject{Topic: name}, "no member subscribes to "+name+" any more")
			f.Evidence["lag_records"] = report.Count(lag)
			f.say("Its old commits are %s behind; that is left out of the group's lag.", words.Count(lag, "record"))
			f.advise("If it should be read, start its consumers. One that calls assign() needs a group id of its own, as it cannot commit beside members.")
			f.advise("If nothing reads it under this group id, remove the commits.")
			f.run(in.groupsCommand("--delete-offsets " + in.topicOption(name)))
			return f
		})...)
	},
}

func (in Input) leftoverTopics() [][]*measure.Partition {
	return measure.ByTopic(filter(in.Partitions, func(p *measure.Partition) bool { return p.Leftover }))
}
