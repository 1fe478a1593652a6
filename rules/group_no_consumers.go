package rules

import (
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var groupNoConsumers = Rule{
	ID:       "group/no-consumers",
	Title:    "Nobody consumes and a backlog waits",
	Severity: "critical if the group was named, worked lately or was a service; warning if records keep arriving; otherwise info",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History, BrokerConfig},
	Why: "A group whose members have all gone raises no error anywhere. Its records wait, and once it has been empty for " +
		"offsets.retention.minutes the broker forgets its offsets.",
	Cure: "Start the consumers, or find in their logs why they exit or are refused. If the group is no longer wanted, " +
		"delete it so that it stops showing as lag.",
	Detection: "A group with no members whose commits still advance assigns partitions itself (Flink, Spark, assign()), and is not " +
		"reported. A job that runs on a schedule, by its history or by runs_every in .kdoctor.yaml, is only information until " +
		"its next run is late. So are a group that is marked retired there, what a console consumer left behind, and the " +
		"first 30 seconds of a restart.",
	Judge: judgeNoConsumers,
}

// emptyWatch is how long a group is watched that had an old backlog when it was first seen empty, in case it only restarts.
const emptyWatch = 10 * time.Second

func judgeNoConsumers(in Input) Outcome {
	unowned := &in.Unowned
	// A job that has a schedule is late whether or not records wait.
	nothingToDo := len(unowned.Backlogged()) == 0 && in.Expected.RunsEvery == 0
	shouldHaveMembers := in.Named && !in.Expected.Retired && in.Kind != measure.SelfManaged
	switch {
	case !in.deserted(), nothingToDo && !shouldHaveMembers:
		return pass()
	case in.betweenRuns():
		return found(in.idleJobFinding())
	case nothingToDo:
		f := newFinding(report.Info, report.Observed, report.Subject{}, "the group has no members, and no backlog")
		f.advise("If it should be running, start it; --expect-members makes this fail.")
		return found(f)
	case in.Kind == measure.SelfManaged && in.Churn.Job == nil:
		return in.judgeSelfManaged()
	case in.restarting() && in.expectedToRun() && in.Churn.Job == nil:
		f := newFinding(report.Info, report.Observed, report.Subject{}, "the group has just lost its members, as it does in a restart")
		f.advise("If nobody is restarting it, start the consumers.")
		return found(f).butUnknown("it may only be restarting; --window "+words.Duration(longestRestart+secondLook)+" would show whether members return", report.Critical).pendingIf(true)
	}

	severity, patience := in.absenceSeverity(), emptyWatch
	f := in.desertedFinding(severity)
	// In a crash loop the group is empty now and then, each time for about as long.
	if present, longestPast := in.EmptySpells(in.Churn.Rebalances.First); present > max(longestRestart, measure.OverdueFactor*longestPast) {
		f.Further = emptiedForGood
	}
	// Members that were seen to leave may have been evicted, and then come back.
	if !in.Timeline.Long && len(in.Timeline.Departures) > 0 {
		patience = signWatch
	}
	if in.Churn.Evictions.Ongoing() {
		f.orElse("poll/evictions", "the members are blocked in their handlers and were evicted", "See whether their processes still run.")
	}
	if severity < report.Critical && !in.meantToStop() && !in.lastWorkIsDated() {
		return found(f).butUnknown("nothing dates the group's last work, so it may have stopped a moment ago; history would", report.Critical)
	}
	// A second commit would show that its consumers now assign partitions themselves.
	committing := unowned.Moved > in.Started() && in.Ago(unowned.Moved) < measure.SlowBatch
	emptyFor := in.Ago(max(in.Timeline.LastRebalance(), in.Timeline.From, unowned.Committed))
	mayReturn := severity == report.Critical && emptyFor < patience
	return found(f).pendingIf(committing || mayReturn)
}

// lastWorkIsDated reports whether anything shows how long a group without members has been idle at least.
func (in Input) lastWorkIsDated() bool {
	return in.Timeline.LastRebalance() != 0 || in.Timeline.Long || measure.Oldest(in.Unowned.Partitions).Dated
}

// absenceSeverity is that of a group which has no members, and should not be between two runs.
func (in Input) absenceSeverity() report.Severity {
	switch {
	case in.expectedToRun():
		return report.Critical
	case in.recordsKeepArriving() && !in.meantToStop():
		return report.Warning
	}
	return report.Info
}

// readersSilence is how long readers that call assign() have not committed. SinceCommit leaves out
// the partitions that already stood still at their last commit, and so is zero if all did.
func (in Input) readersSilence() measure.Bounds {
	if unowned := &in.Unowned; unowned.SinceCommit.AtMost > 0 || unowned.Committed == 0 {
		return unowned.SinceCommit
	}
	since := in.Ago(in.Unowned.Committed)
	return measure.Bounds{AtLeast: since, AtMost: since}
}

// judgeSelfManaged has no members to count: only the commits tell whether it runs.
func (in Input) judgeSelfManaged() Outcome {
	unowned, interval := &in.Unowned, in.Unowned.CommitInterval
	silence := in.readersSilence()
	s := weigh(silence, interval, in.Thresholds.StallAfter, unowned.Moved != 0)
	unproven := unowned.Moved == 0 && interval.Basis != measure.Own
	switch {
	case !unproven:
	case in.Timeline.Long:
		s = stopped // its offsets were set once, by hand or by a consumer that is only starting
	case s == suspect && measure.Oldest(unowned.Partitions).Age > measure.LongestUnseenInterval:
		s = stopped
	case s == undecided:
		s = suspect
	}
	starting := unproven && silence.AtLeast < measure.SlowBatch
	switch waiting := unowned.Backlogged(); {
	case s <= due:
		return pass().pendingIf(s == due || unproven)
	case !in.expectedToRun():
		mayYetCommit := s != stopped || starting
		return found(in.desertedFinding(in.absenceSeverity())).pendingIf(mayYetCommit && in.Watched < interval.Longest+secondLook)
	case s == undecided:
		return in.conclude(s, interval)
	case len(filter(waiting, isMaybeAborted)) == len(waiting):
		return in.maybeAborted(waiting)
	}
	return in.conclude(s, interval, in.desertedFinding(s.severity())).pendingIf(starting)
}

func (in Input) idleJobFinding() Finding {
	job, waiting := in.Churn.Job, total(in.Unowned.Partitions, backlogOf)
	due := "due now"
	if left := job.Next.Sub(in.Now); left >= time.Second {
		due = "due in " + words.Duration(left)
	}
	f := newFinding(report.Info, report.Inferred, report.Subject{}, "a job is idle between runs; the next is "+due)
	f.Evidence["waiting_records"] = report.Count(waiting)
	f.Evidence["period_seconds"] = report.Seconds(job.Period)
	if job.Doubtful && !in.meantToStop() {
		f.Severity, f.Summary = report.Warning, "nobody consumes; if it is a job, its next run is "+due
		f.say("It has run twice, %s apart, and %s %s. A service that went down twice looks the same.",
			words.Duration(job.Period), words.Count(waiting, "record"), words.Agree(waiting, "waits", "wait"))
		f.advise("If it should run all the time, start the consumers. If it is a job, give it runs_every in .kdoctor.yaml; if it was stopped on purpose, retired: true.")
		return f
	}
	f.say("It runs every %s, and %s %s for the next run.", words.Duration(job.Period), words.Count(waiting, "record"), words.Agree(waiting, "waits", "wait"))
	f.advise("Nothing to do, unless it should run all the time.")
	return f
}

func (in Input) desertedFinding(severity report.Severity) Finding {
	waiting := total(in.Unowned.Partitions, backlogOf)
	f := newFinding(severity, report.Observed, report.Subject{}, "nobody consumes, and "+words.Count(waiting, "record")+" "+words.Agree(waiting, "waits", "wait"))
	if severity == report.Warning && !in.abandoned() {
		f.Summary = "no consumer was seen, and " + words.Count(waiting, "record") + " " + words.Agree(waiting, "waits", "wait")
	}
	f.Cause = noConsumers
	f.Evidence["waiting_records"] = report.Count(waiting)

	last := in.Unowned.Committed
	if in.Kind == measure.SelfManaged {
		f.Confidence = report.Inferred
		f.say("The broker shows only the group's offsets, and no members. No commit has come for %s.", lasted(in.readersSilence()))
	} else if emptied := in.Timeline.LastRebalance(); emptied != 0 {
		last = emptied
		f.say("The last member left %s ago.", words.Duration(in.Ago(emptied)))
		f.Evidence["empty_seconds"] = report.Seconds(in.Ago(emptied))
	} else {
		f.say("The group has no members.")
	}
	if job := in.Churn.Job; job != nil {
		f.say("It should run every %s, and its next run was due %s ago.", words.Duration(job.Period), words.Duration(in.Ago(job.Next)))
	}
	switch retention := in.Snapshot.Cluster.Settings.OffsetsRetention; {
	case in.Kind == measure.Share:
	case retention > 0 && last != 0:
		left := max(0, retention-in.Ago(last))
		f.say("Its offsets expire in %s; a consumer that starts later begins at its auto.offset.reset.", words.Duration(left))
		f.Evidence["offsets_expire_in_seconds"] = report.Seconds(left)
	case retention > 0:
		f.say("Its offsets expire %s after it stopped (offsets.retention.minutes).", words.Duration(retention))
	default:
		f.say("Its offsets expire after the broker's offsets.retention.minutes, 7 days by default.")
	}
	if in.abandoned() {
		in.adviseOnAbandoned(&f)
	} else if in.Kind == measure.SelfManaged {
		f.advise("See whether the job that reads it runs, and start it if not. If it does, find why its checkpoints or commits fail, or what blocks it.")
	} else if connector, isSink := in.Sink(); isSink {
		f.advise("See why the tasks of %s do not run: GET /connectors/%s/status on a Connect worker.", connector, connector)
	} else {
		f.advise("Start the consumers. If they are running, their logs say why they cannot join; pass one with --log.")
	}
	return f
}

// adviseOnAbandoned is for a group that nothing shows to be wanted.
func (in Input) adviseOnAbandoned(f *Finding) {
	switch {
	case in.Expected.Retired:
		f.say("It is marked as retired (%s).", in.Expected.Where)
	case in.meantToStop():
		f.say("Its name is one that a console consumer gives its group.")
	default:
		f.say("It has not been seen to work in the last %s.", words.Duration(lately))
		f.advise("Ask its owner whether it should run. If so, start its consumers.")
		f.advise("If it is a job, give it runs_every in .kdoctor.yaml. If it was stopped on purpose, mark it there with retired: true.")
	}
	f.advise("If it is no longer wanted, remove it and its offsets.")
	f.run(in.groupsCommand("--delete"))
}
