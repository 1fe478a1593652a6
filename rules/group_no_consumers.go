package rules

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var groupNoConsumers = Rule{
	ID:       "group/no-consumers",
	Title:    "Nobody consumes and a backlog waits",
	Severity: "critical if the group was named or was lately active; otherwise, and for a job between two runs, info",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History, BrokerConfig},
	Why: "A group whose members have all gone raises no error anywhere, and once it has been empty for " +
		"offsets.retention.minutes the broker forgets its offsets. A group with no members whose commits still advance " +
		"assigns partitions itself (Flink, Spark, assign()) and is healthy. A job that runs on a " +
		"schedule, by its history or by runs_every in .kdoctor.yaml, is only information until its next run is late, and so is, among many groups, one that stopped long ago.",
	Cure: "Start the consumers, or find in their logs why they exit or are refused. If the group is no longer wanted, " +
		"delete it so that it stops showing as lag.",
	Judge: judgeNoConsumers,
}

const (
	// lately is how recently a group must have worked for its stopping to be news.
	lately = 15 * time.Minute
	// restartGap is how long a restart leaves a group empty.
	restartGap = 10 * time.Second
)

func judgeNoConsumers(in Input) Outcome {
	unowned := &in.Unowned
	switch waiting := len(unowned.Backlogged()) > 0; {
	case !in.deserted(), !waiting && (!in.Named || in.Kind == measure.SelfManaged) && in.Expected.RunsEvery == 0:
		return pass()
	case in.betweenRuns():
		return found(in.idleJobFinding())
	case !waiting && in.Expected.RunsEvery == 0:
		f := newFinding(report.Info, report.Observed, report.Subject{}, "the group has no members, and no backlog")
		f.advise("If it should be running, start it; --expect-members makes this fail.")
		return found(f)
	case in.Kind == measure.SelfManaged && in.Churn.Job == nil:
		return in.judgeSelfManaged()
	}

	severity, patience := report.Info, restartGap
	if in.expectedToRun() {
		severity = report.Critical
	}
	f := in.desertedFinding(severity)
	// Members that were seen to leave may have been evicted, and then come back.
	if !in.Timeline.Long && len(in.Timeline.Departures) > 0 {
		patience = signWatch
	}
	if in.Churn.Evictions.Ongoing() {
		f.orElse("poll/evictions", "the members are blocked in their handlers and were evicted", "See whether their processes still run.")
	}
	if severity == report.Info && in.Timeline.LastRebalance() == 0 && !in.Timeline.Long && !measure.Oldest(unowned.Partitions).Dated {
		return found(f).butUnknown("nothing dates the group's last work, so it may have stopped a moment ago; history would", report.Critical)
	}
	// A second commit would show that its consumers now assign partitions themselves.
	committing := unowned.Moved > in.Started() && in.Ago(unowned.Moved) < measure.SlowBatch
	emptyFor := in.Ago(max(in.Timeline.LastRebalance(), in.Timeline.From, unowned.Committed))
	return found(f).pendingIf(committing || (severity == report.Critical && emptyFor < patience))
}

// judgeSelfManaged has no members to count: only the commits tell whether it runs.
func (in Input) judgeSelfManaged() Outcome {
	unowned, interval := &in.Unowned, in.Unowned.CommitInterval
	s := weigh(unowned.SinceCommit, interval, in.Thresholds.StallAfter, unowned.Moved != 0)
	unproven := unowned.Moved == 0 && interval.Basis != measure.Own
	switch {
	case !unproven:
	case in.Timeline.Long:
		s = stopped // its offsets were set once, by hand or by a consumer that is only starting
	case s == suspect && measure.Oldest(unowned.Partitions).Age > measure.SlowestCommit+measure.SlowBatch:
		s = stopped
	case s == undecided:
		s = suspect
	}
	starting := unproven && in.Timeline.Long && unowned.SinceCommit.AtLeast < measure.SlowBatch
	switch waiting := unowned.Backlogged(); {
	case s <= due:
		return pass().pendingIf(s == due || unproven)
	case !in.expectedToRun():
		return found(in.desertedFinding(report.Info)).pendingIf((s != stopped || starting) && in.Watched < interval.Longest+secondLook)
	case s == undecided:
		return in.conclude(s, interval)
	case len(filter(waiting, isMaybeAborted)) == len(waiting):
		return in.maybeAborted(waiting)
	}
	return in.conclude(s, interval, in.desertedFinding(s.severity())).pendingIf(starting)
}

// deserted reports whether the group has no members.
func (in Input) deserted() bool { return in.State == snapshot.StateEmpty }

// betweenRuns reports whether the group is a scheduled job whose next run is not yet late.
func (in Input) betweenRuns() bool {
	return in.deserted() && in.Churn.Job != nil && !in.Churn.Job.Late(in.Now)
}

// abandoned reports whether nobody runs this group and nobody is expected to, so
// that whatever is wrong with its offsets harms no one.
func (in Input) abandoned() bool { return in.deserted() && !in.expectedToRun() }

// expectedToRun reports whether a group without members should have some: it
// was asked for by name, or it worked lately.
func (in Input) expectedToRun() bool {
	recent, unowned := in.Now.Add(-lately), &in.Unowned
	switch last := in.Timeline.LastRebalance(); {
	case in.Named, in.Churn.Job != nil:
		return true
	case in.Kind == measure.SelfManaged:
		return unowned.Moved > recent || (unowned.CommitInterval.Basis == measure.Own && unowned.Committed > recent)
	case last != 0:
		return last > recent
	}
	return slices.ContainsFunc(unowned.Partitions, func(p *measure.Partition) bool {
		return p.LagKnown() && p.KnownFrom() < p.Log.End[0].At && p.Committed > p.EndAt(recent)
	})
}

func (in Input) idleJobFinding() Finding {
	job, waiting := in.Churn.Job, total(in.Unowned.Partitions, backlogOf)
	f := newFinding(report.Info, report.Inferred, report.Subject{}, "a job is idle between runs; the next is due in "+words.Duration(max(0, job.Next.Sub(in.Now))))
	f.Evidence["waiting_records"] = report.Count(waiting)
	f.Evidence["period_seconds"] = report.Seconds(job.Period)
	f.say("It runs every %s, and %s %s for the next run.", words.Duration(job.Period), words.Count(waiting, "record"), words.Agree(waiting, "waits", "wait"))
	f.advise("Nothing to do, unless it should run all the time.")
	return f
}

func (in Input) desertedFinding(severity report.Severity) Finding {
	waiting := total(in.Unowned.Partitions, backlogOf)
	f := newFinding(severity, report.Observed, report.Subject{}, "nobody consumes, and "+words.Count(waiting, "record")+" "+words.Agree(waiting, "waits", "wait"))
	f.Cause = noConsumers
	f.Evidence["waiting_records"] = report.Count(waiting)

	last := in.Unowned.Committed
	if in.Kind == measure.SelfManaged {
		f.Confidence = report.Inferred
		f.say("The broker shows only the group's offsets, and no members. No commit has come for %s.", lasted(in.Unowned.SinceCommit))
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
	if severity == report.Warning {
		f.Summary = "no consumer was seen, and " + words.Count(waiting, "record") + " " + words.Agree(waiting, "waits", "wait")
	}
	if severity == report.Info {
		f.advise("Ask its owner whether it should run: it has not been seen to work in the last %s. If it is no longer wanted, remove it and its offsets.", words.Duration(lately))
		f.run(in.groupsCommand("--delete"))
	} else if connector, isSink := in.Sink(); isSink {
		f.advise("See why the tasks of %s do not run: GET /connectors/%s/status on a Connect worker.", connector, connector)
	} else {
		f.advise("Start the consumers. If they are running, their logs say why they cannot join; pass one with --log.")
	}
	return f
}
