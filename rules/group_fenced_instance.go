package rules

import (
	"maps"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var groupFencedInstance = Rule{
	ID:       "group/fenced-instance",
	Title:    "Two processes share a group.instance.id",
	Severity: "critical; warning without a log, as a crash loop looks the same; info once it has ended",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, History, ConsumerConfig, Log},
	Why: "A group has one place for each group.instance.id. In a classic group the newcomer takes it and the other process is " +
		"fenced: its consumer fails for good, and if it is restarted the two take turns, each handling again what the other " +
		"had not committed. A KIP-848 group refuses the newcomer instead.",
	Cure: "Give each consumer an id of its own that survives its restart, such as a StatefulSet's pod name, with a " +
		"suffix for each consumer in the process. Stop the old process before its successor starts. Where no such " +
		"name exists, remove group.instance.id.",
	Detection: "Both cases are in the clients' and the coordinator's logs. History shows only the classic one, as an instance id " +
		"that gets a new member id again and again, which one process in a crash loop would cause too. A manifest shows it " +
		"before a deploy: several replicas, and one literal id.",
	Judge: func(in Input) Outcome {
		return merged(onClusterOrLog(Membership, judgeFenced)(in), judgeSharedInstanceID(in))
	},
}

// takingTurns is one more replacement than a failover and its way back.
const takingTurns = 3

func judgeFenced(in Input) Outcome {
	if events := in.Log.Recent(snapshot.LogFenced); len(events) > 0 {
		return found(in.fencingFinding(report.Critical, events))
	}
	// On a short timeline, the turns before it were not seen.
	takeovers, enough := in.Takeovers(), takingTurns
	if !in.Timeline.Long {
		enough--
	}
	ids := filter(slices.Sorted(maps.Keys(takeovers)), func(id string) bool { return takeovers[id].Ongoing() && takeovers[id].Count >= enough })
	switch past := in.Log.Past(snapshot.LogFenced); {
	case len(ids) > 0 && in.Log.Tells:
		return found(in.takeoverFinding(ids, takeovers[ids[0]]))
	case len(ids) > 0:
		return found(in.takeoverFinding(ids, takeovers[ids[0]])).butUnknown("an instance id keeps changing hands; --log would say whether it is shared", report.Critical)
	case len(past) > 0:
		return found(in.fencingFinding(report.Info, past))
	case in.Log.Tells, !slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.InstanceID != "" }):
		return pass()
	case in.HasEpochs():
		return skip("a KIP-848 group turns a second process away without a trace; --log would show one")
	case !in.Timeline.Long:
		return in.onlyWatched("no instance id kept changing hands")
	}
	return pass()
}

func (in Input) fencingFinding(severity report.Severity, events []*measure.LogEvent) Finding {
	last := events[len(events)-1]
	_, ids := tally(events, func(e *measure.LogEvent) string { return e.InstanceID })
	shared := "a group.instance.id"
	if len(ids) > 0 {
		shared = "group.instance.id " + words.List(ids)
	}
	f := loggedFinding(severity, last, "two processes share "+shared)
	f.Subject.Key = snapshot.KeyInstanceID
	f.Evidence["instance_ids"] = report.List(ids)
	f.Evidence["last_fenced_seconds_ago"] = report.Seconds(in.Ago(last.At))
	f.say("The last time that one was turned away was %s.", in.when(last.At, last))
	if severity == report.Info {
		f.Summary = "two processes shared " + shared + " in the past"
		f.advise("If that was a deploy, stop each old process before its successor starts.")
		return f
	}
	f.say("That consumer has failed for good, although its process may live on.")
	f.Cause = sharedInstanceID
	for _, m := range in.Members {
		if slices.Contains(ids, m.InstanceID) {
			f.Scope = append(f.Scope, m.Partitions...)
		}
	}
	f.advise("Give each consumer its own group.instance.id, such as a StatefulSet's pod name, or remove the setting.")
	f.advise("Then restart the fenced process. In a deploy, stop each old process before its successor starts.")
	f.WontHelp = []string{"Restarting it with the same id, or a longer session timeout."}
	return f
}

func (in Input) takeoverFinding(ids []string, first measure.Episode) Finding {
	f := newFinding(report.Warning, report.Inferred, report.Subject{Key: snapshot.KeyInstanceID}, "group.instance.id "+ids[0]+" keeps changing hands")
	f.Evidence["instance_ids"] = report.List(ids)
	f.Evidence["replacements"] = report.Count(first.Count)
	f.say("It has gone to a new member %d times in %s, the last %s ago.", first.Count, words.Duration(in.Ago(first.First)), words.Duration(in.Ago(first.Last)))
	if len(ids) > 1 {
		f.say("The same goes for %s.", words.List(ids[1:]))
	}
	f.say("Two processes that share it would take turns like this. The broker goes on showing the host and client id of the first.")
	f.orElse("rebalance/frequent", "one process with that id is in a crash loop", "Its log or the coordinator's, with --log, says whether it was fenced.")
	f.advise("Look for FencedInstanceIdException or \"Static consumer fenced\" in the members' logs. If it is there, give each consumer its own group.instance.id.")
	f.advise("If it is not, find out why that process restarts.")
	return f
}
