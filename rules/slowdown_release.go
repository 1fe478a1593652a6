package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var slowdownRelease = Rule{
	ID:       "slowdown/release",
	Title:    "The members that came with a deploy handle less than those before them",
	Severity: "warning; as severe as the lag beneath it",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "The group kept up until its members were replaced, and the new ones do not manage what the old ones did. The cause " +
		"may be new code, or new settings, limits or hosts.",
	Cure: "Roll the deploy back. Then compare the two releases: the handler's time for each record, the calls that it " +
		"makes, and the settings and CPU limits that changed with it.",
	Detection: "It needs no baseline, but history, or a watch that ran through the deploy. A broker shows that members were " +
		"replaced, and not what they run.",
	Judge: func(in Input) Outcome { return in.judgeChange(slowSinceDeploy, describeRelease) },
}

func slowSinceDeploy(in Input, ch *measure.Change) bool {
	if !ch.Slowed || ch.Deploy == nil {
		return false
	}
	// One new member among many that is slow may only have a bad host, and old ones that are slow too have another reason.
	severalReplaced := ch.Deploy.Replaced > 1 || ch.Deploy.Of == 1
	newcomers := filter(ch.Members, func(m *measure.Member) bool { return m.Joined >= ch.Deploy.From })
	// Members that are evicted for their slow batches may all be away.
	mostlyNewcomers := most(len(newcomers), len(ch.Members)) || len(ch.Members) == 0
	return severalReplaced && mostlyNewcomers && !in.hasFasterPeer(ch, ch.Deploy)
}

func most(part, all int) bool { return 2*part > all }

// hasFasterPeer reports whether a member keeps up with clearly more than each of those that are behind
// handles, so that the slowdown is not common to all. Given a deploy, it looks only at the members that came with it.
func (in Input) hasFasterPeer(ch *measure.Change, cameWith *measure.Deploy) bool {
	each := ch.Speed.After / float64(ch.Workers)
	return slices.ContainsFunc(in.Members, func(m *measure.Member) bool {
		return m.Trend.CaughtUp && m.Trend.Consume > headroom*each && (cameWith == nil || m.Joined >= cameWith.From)
	})
}

func describeRelease(in Input, ch *measure.Change) Finding {
	f := newFinding(report.Warning, report.Inferred, report.Subject{},
		fmt.Sprintf("since a deploy, %s %s %s records/s, down from %s", in.whoIsBehind(ch), words.Agree(ch.Workers, "handles", "handle"),
			words.Rate(ch.Speed.After), words.Rate(ch.Speed.Before)))
	f.Cause = slowdown
	deploy := ch.Deploy
	replaced := fmt.Sprintf("%d of %s were", deploy.Replaced, words.Count(deploy.Of, "member"))
	if deploy.Of == 1 {
		replaced = "its only member was"
	} else if deploy.Replaced >= deploy.Of {
		replaced = words.All(deploy.Of, "member") + " were"
	}
	f.Evidence["deploy_seconds"], f.Evidence["members_replaced"] = report.Seconds(in.Ago(deploy.From)), report.Count(deploy.Replaced)
	f.say("The group kept up until %s replaced, beginning %s.", replaced, in.agoAndAt(deploy.From))
	f.say("The new %s at least %.0f%% slower.", words.Agree(ch.Workers, "one is", "ones are"), 100*(1-ch.Speed.Factor()))
	sayTraffic(&f, ch)
	in.sayBacklog(&f, ch)

	f.advise("Roll that deploy back.")
	f.advise("Then compare the two releases: the handler's time for each record, its calls to other services, and the settings and CPU limits.")
	f.advise("If the same release was only restarted, look at what the members wait on, and at the hosts that they moved to.")
	f.WontHelp = []string{"Restarting the new members."}
	return f
}
