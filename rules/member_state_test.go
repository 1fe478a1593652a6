package rules

import (
	"fmt"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// In these cases b commits every 5 s. So a wait is overdue after 8 s, suspect after 15 s and critical after a minute.

func bStopped(age int) tweak { return lastCommit(age, 2, 3) }

func stateOfB(in Input) memberState { return in.stateOf(memberWithID(in, "b")) }

func TestWhatAMemberMayBeDoing(t *testing.T) {
	checkAnswers(t, func(in Input) string { return fmt.Sprint(stateOfB(in).may) }, asItIs, []answerCase[string]{
		{"it commits all that arrives", asItIs, "[keeping-up]"},
		{"it commits half of that", handled(120, 5, 2, 3), "[slow]"},
		{"it has been silent for less than its session", bStopped(30), "[blocked polling gone]"},
		{"for longer than its session", bStopped(120), "[blocked polling]"},
		{"for longer than its poll limit", bStopped(400), "[polling]"},
		{"an unknown client may have no poll limit", with(bStopped(400), runningAs(opaqueID)), "[blocked polling]"},
		{"its own commit interval was not seen", with(bStopped(120), intervalFrom(measure.Peers, "b")), "[blocked polling slow]"},
		{"nobody commits that seldom", with(bStopped(400), limitedTo(900, 45), intervalFrom(measure.Peers, "b")), "[blocked polling]"},
		{"a static member's session may be any length", with(bStopped(120), blindFor(200), allStatic), "[blocked polling gone]"},
		{"unless history has it", with(bStopped(120), allStatic), "[blocked polling]"},
		{"another member's session is taken to be usual", with(bStopped(120), blindFor(200)), "[blocked polling]"},
	})
}

func TestHowFarAMemberHasStopped(t *testing.T) {
	// unseen is a member of which only the age of its backlog says that it has waited for two minutes.
	unseen := with(blindFor(20), handled(600, 10, 2), handled(400, 0, 3), bStopped(200), measuredOf("b", func(m *measure.Member) {
		m.CommitInterval, m.SinceCommit = measure.CommitInterval{Usual: 5 * time.Second, Longest: 5 * time.Second, Basis: measure.Peers}, measure.Bounds{AtLeast: 2 * time.Minute, AtMost: measure.Unbounded}
	}))
	checkAnswers(t, func(in Input) progress { return stateOfB(in).progress }, asItIs, []answerCase[progress]{
		{"one member of three, for 40 s", bStopped(40), suspect},
		{"all of them, for 40 s", lastCommit(40), stopped},
		{"all that hold partitions", with(members(sceneBorn, "a:0,1,2 b:3,4,5 c:"), lastCommit(40)), stopped},
		{"a group's only member is given as long as any other", with(members(sceneBorn, "b"), lastCommit(40)), suspect},

		// librdkafka commits within a batch, so no long first batch can account for these.
		{"a rebalance took most of the wait", with(bStopped(80), members(40, "a b c"), runningAs(librdkafkaID)), suspect},
		{"it has had a whole minute since the rebalance", with(bStopped(100), members(70, "a b c"), runningAs(librdkafkaID)), stopped},
		{"it had stopped long before the rebalance", with(bStopped(200), members(40, "a b c"), runningAs(librdkafkaID)), stopped},
		{"a Streams task may be restoring its state", with(members(sceneBorn, "a:0,1,2,3 b: c:4,5"), members(120, "a b c"), bStopped(125), onStreams), suspect},
		{"it may be in one batch of a burst", bInLongBatch, suspect},

		{"its backlogs differ in age, as those of a slow member do", unseen, suspect},
		{"it was seen without a commit for a minute", with(unseen, watchedFor(70)), stopped},
		{"it was seen to commit", with(unseen, measuredOf("b", func(m *measure.Member) { m.Committed = sceneAgo(120) })), stopped},
		{"its backlogs all began together", with(blindFor(20), bStopped(200)), stopped},

		{"its commit is below the log start of an idle topic", with(bStopped(600), watchedFor(40), sent(500, 0), startsAt(66_500, 2, 3)), moving},
		{"records keep arriving there", with(bStopped(600), startsAt(66_500, 2, 3)), stopped},
		{"the topic is idle, and its records are still there", with(bStopped(600), watchedFor(40), sent(500, 0)), stopped},
		{"it is idle, and the member has never committed what came", with(members(300, "a:0,1 b:2,3 c:4,5"), members(sceneBorn, "a c"), bStopped(sceneBorn), watchedFor(40), sent(200, 0), intervalFrom(measure.Own, "b")), stopped},
		{"a quota holds its records back", with(bStopped(120), afterFinding(&lagThrottled, report.Warning, throttled, 2, 3)), moving},
		{"it holds back all that it has waiting", with(bStopped(120), sent(200, 0, 3), afterFinding(&lagThrottled, report.Warning, throttled, 2)), moving},
	})
}

func startsAt(offset int64, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) { l.start = offset })
}

func TestWhatIsFrozenUnderAMemberThatCommits(t *testing.T) {
	frozenUnderB := func(in Input) string {
		f := stateOfB(in).frozen
		return fmt.Sprint(partitionNames(f.partitions), " whole=", f.whole)
	}
	checkAnswers(t, frozenUnderB, asItIs, []answerCase[string]{
		{"one of two partitions", handled(120, 0, 2), "[orders-2] whole=false"},
		{"both", handled(120, 0, 2, 3), "[orders-2 orders-3] whole=true"},
		{"both, the second only since later", with(handled(120, 0, 2), handled(20, 0, 3)), "[orders-2] whole=false"},
		{"both, for no longer than backpressure lasts", handled(25, 0, 2, 3), "[] whole=false"},
		{"its only partition", with(members(sceneBorn, "a:0,1 b:2 c:3,4,5"), handled(120, 0, 2)), "[orders-2] whole=false"},
		{"two of three, and the third is not yet due", with(members(sceneBorn, "a:0,1 b:2,3,4 c:5"), handled(120, 0, 2, 3), sent(120, 0, 4), sent(3, 10, 4), handled(120, 0, 4)), "[orders-2 orders-3] whole=false"},
		{"a member that no longer commits has nothing frozen", bStopped(120), "[] whole=false"},
		{"nor has one that was not seen to commit", with(handled(120, 0, 2), measuredOf("b", func(m *measure.Member) { m.Committed = 0 })), "[] whole=false"},
		{"a partition without a commit is for lag/uncommitted", lastCommit(sceneBorn, 2), "[] whole=false"},
		{"a quota holds it back", with(handled(120, 0, 2), afterFinding(&lagThrottled, report.Warning, throttled, 2)), "[] whole=false"},
	})
}

func TestWhenATurnIsWorthWatchingFor(t *testing.T) {
	const limit = 40 * time.Second
	long, hadTurn := measure.Bounds{AtLeast: time.Minute, AtMost: time.Minute}, snapshot.Series{{At: sceneNow}}
	for _, test := range []struct {
		name     string
		waiting  measure.Partition
		otherAge time.Duration
		want     bool
	}{
		{"an old backlog beside it explains the wait", measure.Partition{SinceProgress: long, Commits: hadTurn}, time.Minute, false},
		{"only its own backlog is old", measure.Partition{SinceProgress: long, Commits: hadTurn, Age: time.Minute}, time.Second, true},
		{"it was never seen to have a turn", measure.Partition{SinceProgress: long}, time.Minute, true},
	} {
		if got := turnIsInDoubt(&test.waiting, []*measure.Partition{&test.waiting, {Age: test.otherAge}}, limit); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}

func TestAWaitIsWeighedAgainstWhatIsKnownOfTheInterval(t *testing.T) {
	waited := measure.Bounds{AtLeast: 12 * time.Second, AtMost: 12 * time.Second}
	for _, test := range []struct {
		name      string
		basis     measure.Basis
		committed bool
		want      progress
	}{
		{"a member that has committed may be slower than its peers", measure.Peers, true, due},
		{"one that has not may have stopped", measure.Peers, false, undecided},
		{"its own interval leaves no such room", measure.Own, true, undecided},
	} {
		interval := measure.CommitInterval{Usual: 5 * time.Second, Longest: 5 * time.Second, Basis: test.basis}
		if got := weigh(waited, interval, time.Minute, test.committed); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}
