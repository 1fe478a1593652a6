package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kdoctor/kdoctor/checks/report"
	"github.com/kdoctor/kdoctor/collect/snapshot"
	"github.com/kdoctor/kdoctor/collect/vitals"
	"github.com/kdoctor/kdoctor/internal/words"
)

var groupFencedInstance = Rule{
	ID:       "group/fenced-instance",
	Title:    "Two processes share a group.instance.id",
	Severity: "critical; warning if a crash loop would look the same; info once it has ended",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, History, Log},
	Why: "A group has one place for each group.instance.id. In a classic group the newcomer takes it and the other " +
		"process is fenced: its consumer fails for good, and if it is restarted the two take turns, each handling again " +
		"what the other had not committed. A KIP-848 group refuses the newcomer instead. Both cases are in the clients' " +
		"and the coordinator's logs. History shows only the first: one instance id that gets a new member id again and " +
		"again, from hosts that alternate.",
	Cure: "Give each consumer an id of its own that survives its restart, such as a StatefulSet's pod name, with a " +
		"suffix for each consumer in the process. Stop the old process before its successor starts. Where no such " +
		"name exists, remove group.instance.id.",
	Judge: liveAndLogged(judgeTakeovers, judgeLoggedFencing),
}

// takingTurns is one more replacement than a failover and its way back.
const takingTurns = 3

func judgeLoggedFencing(in Input) Outcome {
	events, severity := in.Log.Recent(snapshot.LogFenced), report.Critical
	if len(events) == 0 {
		events, severity = in.Log.Past(snapshot.LogFenced), report.Info
	}
	if len(events) == 0 {
		return pass()
	}
	last := events[len(events)-1]
	_, ids := tally(those(events, func(e *vitals.LogEvent) bool { return e.InstanceID != "" }), func(e *vitals.LogEvent) string { return e.InstanceID })
	shared := "a group.instance.id"
	if len(ids) > 0 {
		shared = "group.instance.id " + words.List(ids)
	}
	f := loggedFinding(severity, last, "two processes share "+shared)
	f.Subject.Key = snapshot.KeyInstanceID
	f.Evidence["instance_ids"] = report.List(ids)
	f.Evidence["last_fenced_seconds_ago"] = report.Seconds(in.Ago(last.At))
	f.say("The last time that one was turned away was %s.", in.loggedWhen(last))
	if severity == report.Info {
		f.Summary = "two processes shared " + shared + " in the past"
		f.advise("If that was a deploy, stop each old process before its successor starts.")
		return found(f)
	}
	f.say("That consumer has failed for good, although its process may live on.")
	in.adviseOwnInstanceID(&f)
	return found(f)
}

func judgeTakeovers(in Input) Outcome {
	takeovers := in.Takeovers()
	var findings []Finding
	for _, id := range slices.Sorted(maps.Keys(takeovers)) {
		if t := takeovers[id]; t.Ongoing() && t.Count >= takingTurns {
			findings = append(findings, in.takeoverFinding(id, t))
		}
	}
	switch {
	case len(findings) > 0:
		// They share a fingerprint, and most likely a cause.
		f := slices.MaxFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
		if len(findings) > 1 {
			f.say("The same goes for %s.", words.Count(len(findings)-1, "other instance id"))
		}
		return found(f)
	case !slices.ContainsFunc(in.Members, func(m *vitals.Member) bool { return m.InstanceID != "" }):
		return pass()
	case in.Kind == vitals.Consumer:
		return skip("a KIP-848 group turns a second process away without a trace; --log would show one")
	case !in.HasHistory():
		return in.onlyWatched("no instance id changed hands")
	}
	return pass()
}

func (in Input) takeoverFinding(id string, t vitals.Takeovers) Finding {
	turns := slices.Compact(each(t.Holders, vitals.NameOf))
	names := slices.Compact(slices.Sorted(slices.Values(turns)))
	f := newFinding(report.Critical, report.Inferred, aboutMember(t.Holders[len(t.Holders)-1]), "two processes share group.instance.id "+id)
	f.Subject.Key = snapshot.KeyInstanceID
	f.Evidence["instance_ids"] = report.List([]string{id})
	f.Evidence["replacements"] = report.Count(t.Count)
	f.Evidence["holders"] = report.List(names)
	f.say("It has gone to a new member %d times in %s, the last %s ago.", t.Count, words.Duration(in.Ago(t.First)), words.Duration(in.Ago(t.Last)))
	// One process that restarts keeps its address or gets a new one, but does not go back and forth.
	if returns := len(turns) - len(names); returns >= takingTurns-1 {
		f.say("%s take it from each other in turn.", words.List(names))
		in.adviseOwnInstanceID(&f)
		return f
	}
	f.Severity, f.Summary = report.Warning, fmt.Sprintf("the member with group.instance.id %s keeps being replaced", id)
	f.say("Two processes on one host may share the id, or one process keeps restarting.")
	f.Alternatives = []report.Alternative{{
		Rule: "rebalance/frequent", Summary: id + " is in a crash loop", Settle: "Its log or the coordinator's, with --log, says whether it was fenced.",
	}}
	f.advise("Look for FencedInstanceIdException or \"Static consumer fenced\" in the log of %s, and at its restart count.", words.List(names))
	return f
}

func (in Input) adviseOwnInstanceID(f *Finding) {
	f.Explains = []string{"poll/stalled", "rebalance/frequent", "group/missing-members", "group/no-consumers", "lag/growing", "lag/retention-risk"}
	if len(in.Log.Of(snapshot.LogPollTimeout)) == 0 {
		f.Explains = append(f.Explains, "poll/evictions") // a fenced member goes quiet and is replaced, as an evicted one is
	}
	f.advise("Give each consumer its own group.instance.id, such as a StatefulSet's pod name, or remove the setting.")
	f.advise("Then restart the fenced process. In a deploy, stop each old process before its successor starts.")
	f.WontHelp = []string{"Restarting it with the same id, or a longer session timeout."}
}
