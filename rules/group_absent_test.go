package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestAGroupWithoutMembersOrBacklog(t *testing.T) {
	hourly := expecting(Expected{RunsEvery: time.Hour})
	checkScenes(t, &groupNoConsumers, with(sent(400, 0), members(300, "")), []sceneCase{
		{"nobody asked for it", asItIs, "passed", ""},
		{"it was asked for by name", named, "info", "no members, and no backlog"},
		{"it was, and is retired", with(named, isRetired), "passed", ""},
		{"it was, and its readers call assign()", with(named, selfManaged), "passed", ""},
		{"it is a job between runs", hourly, "info", "a job is idle between runs"},
		{"its next run should have begun just now", with(hourly, inMeasures(func(in *Input) { in.Churn.Job.Next = sceneAgo(1) })), "info", "the next is due now"},
		{"it is a job that is late", expecting(Expected{RunsEvery: time.Minute}), "critical", "its next run was due"},
	})
}

func TestAGroupWithoutMembers(t *testing.T) {
	const restart, undated = "as it does in a restart", "nothing dates the group's last work"
	job := func(j measure.Job) tweak { return inMeasures(func(in *Input) { in.Churn.Job = &j }) }
	late, doubtful := job(measure.Job{Period: time.Minute, Next: sceneAgo(600)}), job(measure.Job{Period: time.Hour, Next: sceneAgo(-600), Doubtful: true})
	retention := inEvidence(func(snap *snapshot.Snapshot) { snap.Cluster.Settings.OffsetsRetention = 24 * time.Hour })
	blind, committed := with(withoutHistory, longAbandoned, undatedLogs()), func(age int) tweak {
		return inMeasures(func(in *Input) { in.Unowned.Moved = sceneAgo(age) })
	}
	checkScenes(t, &groupNoConsumers, asItIs, []sceneCase{
		{"its members left ten seconds ago", members(10, ""), "info unknown pending", restart},
		{"they were those of a retired group", with(members(10, ""), isRetired), "info", "marked as retired | !" + restart},
		{"they were those of a job that is late", with(members(12, ""), late), "critical", "its next run was due"},
		{"they left two minutes ago", members(120, ""), "critical", "7 days by default"},
		{"the brokers' retention of offsets is known", with(members(120, ""), retention), "critical", "Its offsets expire in 23h58m"},
		{"it is, and nothing says when they left", with(withoutHistory, longAbandoned, retention), "warning", "after it stopped"},
		{"they left long ago, and records keep arriving", longAbandoned, "warning", "nobody consumes, and"},
		{"no record has come for an hour either", with(members(5000, ""), sent(4000, 0)), "info", ""},
		{"two long runs may be a job's or a service's", with(members(120, ""), doubtful), "warning", "A service that went down twice"},
		{"neither matters once it is retired", with(members(120, ""), doubtful, isRetired), "info", "a job is idle"},
		{"a reader that calls assign() is a job that is late", with(selfManaged, lastCommit(15), late, named), "critical", "its next run was due"},

		{"nothing dates its last work", blind, "info unknown", undated},
		{"it is retired", with(blind, isRetired), "info", ""},
		{"it was asked for by name, and may only be restarting", with(blind, named, watchedFor(35)), "critical", ""},
		{"it was, and a commit has just come", with(blind, named, watchedFor(35), committed(10), unownedBasis(measure.OneCommit)), "critical pending", ""},
		{"its members were seen to leave", with(blind, inMeasures(func(in *Input) { in.Timeline.Generations[0].Steps, in.Timeline.Generations[0].At = 1, sceneAgo(3000) })), "info", ""},
		{"a long timeline shows no work", with(blind, inMeasures(func(in *Input) { in.Timeline.Long = true })), "info", ""},

		{"it was empty at the first sample, a moment ago", with(withoutHistory, members(120, "")), "critical pending", ""},
		{"it has been watched for fifteen seconds", with(withoutHistory, members(120, ""), watchedFor(15)), "critical", ""},
		{"its members were seen to leave an old backlog, and may have been evicted", with(withoutHistory, watchedFor(20), lastCommit(120), members(15, "")), "critical pending", ""},
		{"history would show evictions", with(lastCommit(120), members(15, "")), "critical", ""},
		{"a commit came while it was watched", with(longAbandoned, watchedFor(20), committed(10), unownedBasis(measure.OneCommit)), "warning pending", ""},
		{"it came before that", with(longAbandoned, committed(10), unownedBasis(measure.OneCommit)), "warning", ""},
		{"no second one followed it", with(longAbandoned, watchedFor(45), committed(40)), "warning", ""},
	})
}

func TestReadersThatCallAssign(t *testing.T) {
	const unseen = "no consumer was seen"
	// setOnce is one commit at an age, which leaves an old backlog.
	setOnce := func(age int) tweak {
		return with(committedAs(sceneBorn, func(int64) int64 { return 100 }), commitsOnlyAt(age))
	}
	watched := func(seconds int) tweak { return with(withoutHistory, watchedFor(seconds)) }
	checkScenes(t, &groupNoConsumers, selfManaged, []sceneCase{
		{"they committed two seconds ago", lastCommit(1), "passed", ""},
		{"their commit is a little late", with(commitsEvery(7), lastCommit(7), inMeasures(func(in *Input) { in.Unowned.CommitInterval.Longest = 5 * time.Second })), "passed pending", ""},
		{"they stopped two minutes ago", lastCommit(120), "critical", "nobody consumes | No commit has come for 2m"},
		{"they stopped half a minute ago", lastCommit(30), "warning unknown pending", unseen},
		{"their commits repeat one offset on a timer", with(sent(5000, 0), sent(3, 10), lastCommit(1)), "passed", ""},
		{"they commit only when records come, and some just have", with(sent(600, 0), lastCommit(590), sent(3, 10)), "passed", ""},
		{"their first commit that moved has just come", with(lastCommit(1), unownedBasis(measure.OneCommit)), "passed", ""},
		{"the policy calls half a minute a stall", with(lastCommit(30), inMeasures(func(in *Input) { in.Thresholds.StallAfter = 20 * time.Second })), "critical", ""},
		{"the first record came with the last sample", with(watched(3), sent(600, 0), lastCommit(590), sent(1, 10)), "passed pending", ""},
		{"one sample shows new records, and no commit", with(withoutHistory, lastCommit(1)), "passed pending", ""},

		{"the offsets were set once, long ago", with(setOnce(600), named), "critical", ""},
		{"they were set a moment ago, perhaps by a reader that is starting", with(setOnce(10), named), "critical pending", ""},
		{"nobody asked for that group", setOnce(10), "warning pending", ""},
		{"nobody asked for one whose offsets were set long ago", setOnce(1000), "warning", "No commit has come for 16m40s"},
		{"they repeat the offsets at which they are stuck", handled(900, 0), "passed", ""},
		{"they did so, and ended ten minutes ago", with(handled(900, 0), lastCommit(600)), "critical", "No commit has come for 10m"},

		{"a short look at a backlog of two minutes", with(watched(2), lastCommit(120)), "warning unknown pending", unseen},
		{"a short look at an old backlog that nobody asked for", with(watched(2), lastCommit(2000)), "warning pending", ""},
		{"it has been watched for longer than a commit takes", with(watched(20), lastCommit(2000)), "warning", ""},
		{"its baseline has a commit a minute", with(watched(40), lastCommit(2000), func(s *scene) { s.subject.Earlier.CommitInterval = time.Minute }), "warning pending", ""},
		{"a short look at one that was asked for", with(watched(2), lastCommit(2000), named), "warning unknown pending", unseen},
		{"a long look at it", with(watched(40), lastCommit(2000), named), "critical", ""},
		{"a long look at a backlog of two minutes, which a slow committer leaves too", with(watched(40), lastCommit(120)), "warning unknown pending", unseen},
	})
}

func commitsOnlyAt(at int) tweak {
	return onLogs(nil, func(l *sceneLog) {
		usual := l.position
		l.position = func(age int) int64 {
			if age != at {
				return snapshot.NoOffset
			}
			return usual(age)
		}
	})
}

func TestFewerMembersThanExpected(t *testing.T) {
	four, listed := expecting(Expected{Members: 4}), expecting(Expected{Where: "policy:3"})
	absent := inGroup(func(g *snapshot.Group) {
		*g = snapshot.Group{Name: "g", Described: snapshot.Access{Status: snapshot.StatusAbsent}}
	})
	baseline := func(n int) tweak { return func(s *scene) { s.subject.Earlier.Members = n } }
	checkScenes(t, &groupMissingMembers, asItIs, []sceneCase{
		{"the policy lists a group that does not exist", with(listed, absent), "critical", "the group does not exist"},
		{"it does not list it", absent, "skipped", "does not exist yet"},
		{"a config for its first deploy was given", with(listed, absent, func(s *scene) { s.subject.Config = &snapshot.ConsumerConfig{Group: "g"} }), "skipped", "does not exist yet"},
		{"there is no cluster", with(listed, noCluster), "skipped", "needs a cluster"},
		{"the listed group exists", listed, "skipped", "--expect-members"},

		{"it has three of four", four, "critical", "3 of 4"},
		{"the third joined two seconds ago", with(four, members(sceneBorn, "a b"), members(2, "a b c")), "critical pending", ""},
		{"it is rebalancing", with(four, inState(snapshot.StatePreparing)), "critical pending", ""},

		{"the baseline had four", baseline(4), "warning", "had 4 in the baseline"},
		{"the group is retired", with(baseline(4), isRetired), "skipped", ""},
		{"a member falls behind", with(baseline(4), handled(120, 5, 0, 1)), "critical", "falling behind with the members that are left"},
		{"the group as a whole does", with(baseline(4), inMeasures(func(in *Input) { in.Whole.Trend.Direction = measure.Growing })), "critical", ""},
		{"no member is left", with(baseline(4), members(120, ""), inMeasures(func(in *Input) { in.Whole.Trend.Direction = measure.Growing })), "warning", ""},
	})
}

func TestBehindSinceMembersLeft(t *testing.T) {
	const lost = "1 of 3 members left, and the group has been falling behind since"
	left, slower := members(300, "a b"), handled(300, 7)
	everyMember := func(trend measure.Trend) tweak { return with(trending(0, trend), trending(1, trend)) }
	checkScenes(t, &groupMissingMembers, asItIs, []sceneCase{
		{"two members cannot do the work of three", with(left, slower), "warning", lost},
		{"they have only just begun to lag", with(members(100, "a b"), handled(100, 7)), "warning", lost},
		{"they keep level with an old backlog", with(left, slower, everyMember(measure.Trend{Direction: measure.Steady, Produce: 20, Consume: 21})), "warning", lost + " | at least 3 members"},
		{"they can", left, "skipped", ""},
		{"they are catching up", with(left, handled(300, 2), handled(100, 12)), "skipped", ""},
		{"they have stopped", with(left, lastCommit(250)), "skipped", ""},
		{"one has stopped, and the other keeps up", with(left, lastCommit(290, 0, 1, 2)), "skipped", ""},
		{"three would be too slow as well", with(left, handled(300, 3)), "skipped", ""},
		{"the member was replaced", with(members(300, "a b d"), slower), "skipped", ""},
		{"it came back, and three are too few", with(left, members(250, "a b c2"), handled(300, 9), inMeasures(func(in *Input) { in.Members[0].Trend.Consume = 40 })), "skipped", ""},
		{"the baseline has said so already", with(left, slower, func(s *scene) { s.subject.Earlier.Members = 3 }), "critical", "!" + lost},
		{"evictions were found", with(left, slower, afterFinding(&pollEvictions, report.Critical, evictions)), "skipped", ""},
		{"they are over", with(left, slower, afterFinding(&pollEvictions, report.Info, pastEvictions)), "warning", lost},
		{"a warning that causes nothing was found", with(left, slower, afterFinding(&lagSkipped, report.Warning, 0)), "warning", lost},
	})
}
