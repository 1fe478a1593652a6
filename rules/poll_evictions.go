package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var pollEvictions = Rule{
	ID:       "poll/evictions",
	Title:    "Members keep overrunning the poll interval, leaving and returning",
	Severity: "critical; warning for a single one; info once they have ended",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, History, Log},
	Why: "A Java, librdkafka or kafka-python member that does not poll within max.poll.interval.ms leaves its group, and " +
		"rejoins under a new member id when its handler returns. That is two rebalances, and its uncommitted batch is handled " +
		"twice.",
	Cure: "Find what blocks the handler, from a thread dump taken while the member is silent. Then keep polling and " +
		"pause the partitions whose work is backed up. If the handler is only slow, take smaller batches. Raising " +
		"max.poll.interval.ms hides the stall and lets one member hold up a rebalance for that long; raising " +
		"session.timeout.ms does nothing.",
	Detection: "No broker record gives the reason for a departure, so kdoctor infers it from the time since the member's last " +
		"commit: none if it was shut down, a session timeout if it died, and a poll interval if it was evicted. Where the two " +
		"timeouts are alike, or history cannot be read, it names both causes.",
	Judge: onClusterOrLog(Membership, judgeEvictions),
}

const (
	// stillAway is how long an evicted member that has not come back is an emergency.
	stillAway = 5 * time.Minute
	// recurring is how many evictions, however far apart, are no accident.
	recurring = 3
	// calmBefore is how long a group must have been seen calm for an eviction to be the first of its kind, and no turn of a quick loop.
	calmBefore = 2 * time.Minute
)

func judgeEvictions(in Input) Outcome {
	all := in.Timeline.DeparturesFor(measure.Reason.Blocked)
	switch {
	case len(all) > 0:
	case len(in.Log.Of(snapshot.LogUnexplainedLeave)) > 0 && !in.Timeline.Exact:
		return skip("the broker's log does not say why members left; their own logs would")
	case in.Timeline.Long, in.Log.Tells:
		return pass()
	default:
		return in.onlyWatched("no eviction")
	}
	e := in.evictionsOf(all)
	severity := in.evictionSeverity(e)
	if severity == report.Info && !e.sure {
		return pass()
	}
	f := in.evictionFinding(severity, e)
	if !e.sure && in.deserted() {
		f.Cause = 0 // that they all died is as likely, and group/no-consumers says so
	}
	if e.unseen {
		// Its return, and the rebalances and lag that it costs, are still to be seen.
		costsSeen := in.churning() && in.Assignor != "" && in.Lag.Direction == measure.Growing
		costsMayShow := !costsSeen && in.Ago(e.First) < signWatch
		return found(f).butUnknown("a member went silent and left; history or its --log would say why", report.Critical).
			pendingIf(severity < report.Critical || costsMayShow)
	}
	// The next eviction, or the calm in its place, tells a loop from one that has ended.
	return found(f).pendingIf(in.endsWithinReach(e.Episode) && (severity < report.Critical || in.calmSinceWatched(e)))
}

// calmSinceWatched reports whether no member has been blocked or evicted since the first sample. It needs a cluster.
func (in Input) calmSinceWatched(e evicted) bool { return !e.blocked && e.Last < in.Started() }

// evicted is the departures that fit a blocked poll loop.
type evicted struct {
	// Episode is the latest run of them, and recent has its departures.
	measure.Episode
	all, recent []*measure.Departure
	latest      *measure.Departure
	// away says that the latest member has not come back, and blocked that it is away or that one has stopped again.
	away, blocked bool
	// sure says that it was no kill, and unseen that nothing shows what came before the window.
	sure, unseen bool
}

func (in Input) evictionsOf(all []*measure.Departure) evicted {
	e := evicted{Episode: in.Churn.Evictions, all: all, latest: all[len(all)-1]}
	e.recent = filter(all, func(d *measure.Departure) bool { return d.At >= e.First })
	replaced := len(in.Members) >= e.latest.GroupSize || in.Churn.Redeployed
	e.away = e.latest.Returned == 0 && !replaced
	e.blocked = e.away || slices.ContainsFunc(in.successorsOf(e.recent), (*measure.Member).Overdue)
	short := !in.Timeline.Long && e.First.Sub(in.Timeline.From) < calmBefore
	e.unseen = short && e.latest.Logged == nil
	// In a short window one silence has to do, except from a static member, which is meant to be silent while it restarts.
	silenceHasToDo := short && in.CommitInterval.Known() && e.latest.Member.InstanceID == ""
	e.sure = silenceHasToDo || slices.ContainsFunc(e.recent, func(d *measure.Departure) bool { return in.wasNoKill(d, e.First) })
	return e
}

// wasNoKill reports whether a departure, in a run that began at some time, can be told from a kill. One looks like
// an eviction when nothing dates it. A repeat does not, and neither does a quiet that outlasts any session.
func (in Input) wasNoKill(d *measure.Departure, first snapshot.Time) bool {
	repeat, outlastsSessions := d.Joined >= first, d.Quiet > in.Thresholds.LongSession
	return d.Reason == measure.Evicted || d.Logged != nil || repeat || outlastsSessions
}

func (in Input) evictionSeverity(e evicted) report.Severity {
	// A log does not show whether a lone eviction's member is well again.
	onlyLogged := e.latest.GroupSize == 0 && e.Count == 1 && e.latest.Logged.Present
	awayOfLate := e.away && in.Ago(e.Last) < stillAway
	present := e.Ongoing() || onlyLogged || awayOfLate
	mayBeLoop := e.Count > 1 || e.blocked || e.unseen
	switch {
	case present && e.sure && mayBeLoop:
		return report.Critical
	case present, e.away && e.sure, in.evictionsRecur(e):
		return report.Warning
	}
	return report.Info
}

// evictionsRecur reports whether the members of today have had evictions in several runs, so that a calm is no sign of their end.
func (in Input) evictionsRecur(e evicted) bool {
	counted := len(filter(e.all, func(d *measure.Departure) bool { return d.At >= in.Timeline.From }))
	severalRuns := len(e.recent) < counted
	return counted >= recurring && severalRuns && !in.Churn.Redeployed
}

// successorsOf lists the present members that came back for one of the departures.
func (in Input) successorsOf(departures []*measure.Departure) []*measure.Member {
	return filter(in.Members, func(m *measure.Member) bool {
		return slices.ContainsFunc(departures, func(d *measure.Departure) bool {
			return m.ID == d.Member.ID || (d.Successor != nil && m.ID == d.Successor.ID)
		})
	})
}

func (in Input) evictionFinding(severity report.Severity, e evicted) Finding {
	recent, latest := e.recent, e.latest
	d, times, names := mostFrequent(recent)
	f := newFinding(severity, report.Inferred, aboutDeparture(d), d.Name+words.Agree(times, " blocked its poll loop and was evicted", " keeps blocking its poll loop and being evicted"))
	_, overrun := in.Overrun()
	who, eachMemberOnce := "It", len(recent) == d.GroupSize && times == 1
	switch {
	case overrun:
		f.Summary = d.Name + " takes longer over a batch than its poll interval allows, and is evicted"
	case eachMemberOnce && len(names) > 1:
		f.Summary, who = words.All(len(names), "member")+" blocked their poll loops and were evicted", d.Name
	}
	f.Evidence["evictions"] = report.Count(len(e.all))
	f.Evidence["evicted_members"] = report.List(names)
	f.Evidence["last_eviction_seconds_ago"] = report.Seconds(in.Ago(latest.At))
	if severity == report.Info {
		f.Summary = fmt.Sprintf("%s of %s ended %s", words.Count(len(recent), "eviction"), words.List(names), in.when(latest.At, latest.Logged))
		if f.Cause = pastEvictions; in.Churn.Redeployed {
			f.say("Every member has been replaced since, and none has been evicted.")
		}
		f.advise("If nothing was changed to end them, they will return. This says how to cure them.")
		f.run("kdoctor explain poll/evictions")
		return f
	}
	f.Cause, f.Scope, f.Gone = evictions, []*measure.Partition{}, e.away && in.Ago(latest.At) > latest.Quiet
	for _, left := range recent {
		f.Scope = append(f.Scope, in.PartitionsOf(left.Member.Assigned)...)
	}
	for _, m := range in.successorsOf(recent) {
		f.Affects = append(f.Affects, m.Partitions...)
	}

	left := who + " left the group " + in.when(d.At, d.Logged)
	if times > 1 {
		left = fmt.Sprintf("%s has left the group %d times in %s, most recently %s", who, times, words.Duration(in.Ago(recent[0].At)+recent[0].Quiet), in.when(d.At, d.Logged))
	}
	if d.GroupSize > 0 {
		left += ", after " + words.Duration(d.Quiet) + " without a commit while records waited"
		f.Evidence["silent_seconds"] = report.Seconds(d.Quiet)
	}
	f.say("%s.", left)
	if f.Gone {
		f.say("%s has not come back.", latest.Name)
	}
	if others := filter(names, func(other string) bool { return other != d.Name }); len(others) > 0 {
		f.say("The same has happened to %s: %s in all.", words.List(others), words.Count(len(recent), "eviction"))
	}
	if overrun {
		f.advise("%s", smallerBatchesStep(in.ClientOf(d.Member)))
	} else {
		in.explainEviction(&f, d, recent)
	}
	return f
}

// explainEviction says how sure it is that the member overran its poll limit, and what to do.
func (in Input) explainEviction(f *Finding, d *measure.Departure, recent []*measure.Departure) {
	client := in.ClientOf(d.Member)
	facts, limit := client.Facts(), d.Member.RebalanceTimeout
	setting, sure := cmp.Or(facts.Settings.PollLimit, "rebalance timeout"), true
	switch {
	case d.Logged != nil && d.Logged.Kind == snapshot.LogPollTimeout:
		if d.Logged.Timing == measure.Timed || d.GroupSize > 0 {
			f.Confidence = report.Observed // otherwise it happened, but perhaps not lately
		}
		f.say("The log shows that it overran its %s (%s).", setting, d.Logged.Position())
	case limit > 0 && slices.ContainsFunc(recent, func(d *measure.Departure) bool { return d.Reason == measure.Evicted }):
		f.say("That silence fits its %s of %s.", setting, words.Duration(limit))
	case d.GroupSize > 0 && d.Quiet > max(in.Thresholds.LongSession, in.LongestDeath(d.Member)):
		f.say("A process that had crashed would have been removed sooner, when its session timed out.")
	case in.ProcessFate(d) == measure.ProcessLived:
		f.orElse("rebalance/frequent", d.Name+" pauses for longer than its session", "Its log, with --log, says which.")
	default:
		if facts.WhenBlocked == clients.StopsHeartbeating {
			f.say("%s stops heartbeating while its handler runs, so a blocked handler and a crash both end in a session timeout.", facts.Name)
		} else {
			f.say("A process that crashes and is restarted, or that pauses for longer than its session, would look the same from here.")
		}
		f.Summary, sure = d.Name+" went silent and left the group, as a member does whose poll loop is blocked", false
		f.orElse("rebalance/frequent", d.Name+" is in a crash loop, or has long pauses", "Its restart count, or its log with --log, says which.")
	}
	if dump := in.RunningConfig(); dump != nil {
		logged, limited := dump.Settings[snapshot.KeyPollInterval].Duration()
		if records, batched := dump.Settings[snapshot.KeyPollRecords].Int(); limited && batched {
			limit = cmp.Or(limit, logged)
			f.say("It has %s for each batch of up to %s.", words.Duration(logged), words.Count(records, "record"))
		}
	}
	if limit > 0 {
		f.Evidence["rebalance_timeout_ms"] = report.Millis(limit)
	}
	f.advise("While %s is silent, see what blocks it: %s.", d.Name, facts.StackDump)
	if adviseKeepPolling(f, "poll/evictions", client); !sure {
		f.WontHelp = []string{"More consumers."}
	}
	if facts.Settings.BatchSize != "" && !ownsPollLoop(client) {
		f.advise("If the handler is only slow, lower %s until a batch fits well inside the limit.", facts.Settings.BatchSize)
	}
}
