package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
)

func unownedBasis(basis measure.Basis) tweak {
	return inMeasures(func(in *Input) { in.Unowned.CommitInterval.Basis = basis })
}

func TestWhetherAnEmptyGroupIsOnlyRestarting(t *testing.T) {
	oldBacklog := with(handled(600, 5), members(10, ""))
	checkAnswers(t, Input.restarting, asItIs, []answerCase[bool]{
		{"its members left ten seconds ago", members(10, ""), true},
		{"they left a minute ago", members(60, ""), false},
		{"one member is left", members(10, "a:0,1"), false},
		{"its consumers never were members", with(selfManaged, lastCommit(10)), false},
		{"no record waits", with(sent(60, 0), members(10, "")), false},
		{"its members were working off an old backlog", oldBacklog, true},
		{"one commit on an old backlog may be a reset", with(oldBacklog, unownedBasis(measure.OneCommit)), false},
		{"it was idle, and its first records have just come", with(sent(700, 0), members(600, ""), sent(10, 10)), true},
	})
}

func TestWhetherAnEmptyGroupIsExpectedToRun(t *testing.T) {
	console, idleTopic := groupCalled("console-consumer-4711"), sent(5000, 0)
	checkAnswers(t, Input.expectedToRun, asItIs, []answerCase[bool]{
		{"a console consumer has just ended", with(console, members(60, "")), false},
		{"such a group was asked for by name", with(console, members(60, ""), named), true},
		{"a retired group has just been stopped", with(isRetired, members(2, "")), false},
		{"a retired reader that calls assign() still commits", with(isRetired, selfManaged), true},
		{"it has stopped", with(isRetired, selfManaged, lastCommit(120)), false},

		{"a service stopped long ago, and records keep coming", members(1000, ""), true},
		{"its topic stopped too", with(sent(1100, 0), members(1000, "")), false},
		{"it ran for less than two minutes", members(1150, ""), false},
		{"its members left a minute ago, and had had nothing to commit", with(idleTopic, lastCommit(3000), members(60, "")), true},

		{"a reader repeats its commit on an idle topic", with(selfManaged, idleTopic), true},
		{"it stopped doing so long ago", with(selfManaged, idleTopic, lastCommit(1000)), false},
		{"one commit that moved nothing shows no reader", with(selfManaged, idleTopic, unownedBasis(measure.Presumed)), false},
		{"one commit that moved does", with(selfManaged, sent(400, 0), unownedBasis(measure.OneCommit)), true},
		{"a reader is seen to work on old records", with(selfManaged, withoutHistory, watchedFor(20), handled(7000, 1)), true},
	})
}

func TestWithoutHistoryTimestampsDateTheLastWork(t *testing.T) {
	checkAnswers(t, Input.expectedToRun, withoutHistory, []answerCase[bool]{
		{"it has read records that are five minutes old", members(300, ""), true},
		{"so has a reader that calls assign()", with(selfManaged, lastCommit(300)), true},
		{"a long timeline without a commit beats the timestamps", with(selfManaged, lastCommit(300), inMeasures(func(in *Input) { in.Timeline.Long = true })), false},
		{"the newest that it has read are older than fifteen minutes", longAbandoned, false},
		{"a commit past the log end covers no record", with(longAbandoned, ofPartitions(func(p *measure.Partition) { p.Committed = p.End + 100 })), false},
		{"a reset to the end of a log without timestamps", with(longAbandoned, watchedFor(20), undatedLogs(), ofPartitions(func(p *measure.Partition) { p.Committed = p.End })), false},
	})
}

func TestWhichAbsenceExcusesLag(t *testing.T) {
	hourly := expecting(Expected{RunsEvery: time.Hour})
	checkAnswers(t, Input.excusedAbsence, asItIs, []answerCase[bool]{
		{"nobody has run the group for long", longAbandoned, true},
		{"it restarts", members(10, ""), true},
		{"a job is between two runs", with(hourly, members(300, "")), true},
		{"the job runs", hourly, false},
		{"its next run is late", with(expecting(Expected{RunsEvery: time.Minute}), members(300, "")), false},
		{"a service has been down for five minutes", members(300, ""), false},
	})
}
