package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var slowdownShared = Rule{
	ID:       "slowdown/shared",
	Title:    "The same members all became slower at one time",
	Severity: "warning; as severe as the lag beneath it",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "Members that were not replaced handle less than they did, and have since the same moment. Separate processes do that " +
		"when something that they share slows down: a database, a service, the brokers, the network or their host. Records " +
		"that have become costlier look the same.",
	Cure: "Look at what the handlers wait on, and at what changed there at that time. Do not add members first: if a " +
		"database or a service is overloaded, more callers make it slower.",
	Detection: "It needs history, or a watch that ran when it began.",
	Judge:     func(in Input) Outcome { return in.judgeChange(slowedTogether, describeSharedSlowdown) },
}

func slowedTogether(in Input, ch *measure.Change) bool {
	working := filter(in.Members, func(m *measure.Member) bool { return len(m.Partitions) > 0 })
	common := ch.Workers > 1 && most(ch.Workers, len(working)) && !in.hasFasterPeer(ch, nil)
	// One member that was restarted at about that time does not account for the others.
	sameMembers := ch.Deploy == nil || ch.Deploy.Replaced == 1
	return ch.Slowed && ch.Together && common && sameMembers
}

func describeSharedSlowdown(in Input, ch *measure.Change) Finding {
	f := newFinding(report.Warning, report.Inferred, report.Subject{},
		fmt.Sprintf("%s slowed at one time, from %s to %s records/s", in.whoIsBehind(ch), words.Rate(ch.Speed.Before), words.Rate(ch.Speed.After)))
	f.Cause, f.Lasted = slowdown, in.Ago(ch.At)
	f.say("That began about %s, and no deploy came with it. Something that they share has probably become slow, or the records have become costlier.", in.agoAndAt(ch.At))
	sayTraffic(&f, ch)
	if later := ch.Later; later != nil && most(later.Replaced, later.Of) {
		f.say("Members were replaced after that, %s, and the new ones are slow too.", in.agoAndAt(later.From))
	}
	in.sayBacklog(&f, ch)
	if earlier := ch.Earlier; earlier != nil && most(earlier.Replaced, earlier.Of) {
		f.orElse("slowdown/release", "the members came with a deploy "+words.Duration(ch.At.Sub(earlier.Until))+" before that, and a leak or a filling cache takes time to show",
			"Thread dumps would show whether they wait on another service or are busy themselves.")
	}

	f.advise("Look at the databases and services that the handler calls, and at what changed there at that time.")
	f.advise("Take a few thread dumps of one member: they show where its handler waits.")
	if hosts := slices.Compact(mapped(ch.Members, func(m *measure.Member) string { return placeOf(&m.Member) })); len(ch.Members) > 1 && len(hosts) == 1 {
		f.advise("They all connect from %s, so check that host's CPU, memory and network too.", hosts[0])
	}
	f.WontHelp = []string{"More members, until you know what is slow: they add load to what they share, and may make it worse.", "Restarting the members."}
	return f
}
