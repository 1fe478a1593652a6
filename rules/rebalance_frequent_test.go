package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

var (
	// scalesOut is five rebalances, a minute apart, in each of which a member is added.
	scalesOut = with(members(300, "a b c d"), members(240, "a b c d e"), members(180, "a b c d e f"), members(120, "a b c d e f g"), members(60, "a b c d e f g h"))
	// joinLine is what a member that stays logs of a rebalance.
	joinLine = snapshot.LogEvent{Kind: snapshot.LogGeneration, MemberID: "a", ClientID: "consumer-a-1"}
)

// idleRounds has a rebalance at each age in which nobody comes or goes. The first two count as follow-up rounds.
func idleRounds(ages ...int) tweak {
	return with(mapped(ages, func(age int) tweak { return members(age, "a b c") })...)
}

func TestWhenRebalancesKeepComing(t *testing.T) {
	forAnHour := inMeasures(func(in *Input) { in.Churn.Rebalances.First = sceneAgo(3600) })
	checkAnswers(t, Input.churning, plainEvictions, []answerCase[bool]{
		{"a member was evicted", bLeaves(60, 90), false},
		{"it was evicted and came back", bReturns(90, 60), true},
		{"that was long ago", bReturns(90, 400), false},
		{"a log has two evictions, and the rebalance of one", with(noCluster, logsOfB(60, snapshot.LogPollTimeout), logsOfB(30, snapshot.LogPollTimeout), logs(25, joinLine)), true},

		{"a short window has one restart", with(blindFor(60), bRestarts(10)), false},
		{"it has two", with(blindFor(60), bRestarts(40, 20)), true},
		{"the policy allows many more", with(blindFor(60), bRestarts(40, 20), inMeasures(func(in *Input) { in.Thresholds.FrequentRebalances = 20 })), false},

		{"five rounds in which nobody came or went", idleRounds(300, 240, 180, 120, 60), true},
		{"four such rounds", idleRounds(240, 180, 120, 60), false},
		{"members have been added for an hour", with(scalesOut, forAnHour), false},
		{"Connect has rebalanced for an hour", with(scalesOut, forAnHour, asWorkers), true},
		{"Connect has rebalanced for no longer than a deploy takes", with(scalesOut, asWorkers), false},
		{"a member has logged generations for an hour", with(noCluster, logsRepeatedly(5, 60, 60, joinLine), forAnHour), true},
		{"it has logged more than a large deploy takes", with(noCluster, logsRepeatedly(50, 20, 0, joinLine)), true},
	})
}

func TestWhenRebalancesAreAStorm(t *testing.T) {
	noDeploy := inMeasures(func(in *Input) { in.Churn.Repeats = loopRepeats })
	logged := with(noCluster, logsRepeatedly(12, 30, 0, joinLine))
	checkAnswers(t, Input.inStorm, asItIs, []answerCase[bool]{
		{"ten in ten minutes", bRestarts(500, 400, 300, 200, 100), true},
		{"eight", bRestarts(400, 300, 200, 100), false},
		{"six in two minutes", bRestarts(90, 60, 30), true},
		{"a log has them, and they may be a deploy", logged, false},
		{"it rules out a deploy", with(logged, noDeploy), true},
		{"it has no times", with(logged, noDeploy, logsTimed(measure.Untimed)), false},
	})
}

func TestRebalanceFrequent(t *testing.T) {
	cameAndWent := func(unsettled bool, ages ...int) tweak {
		return inMeasures(func(in *Input) {
			for _, age := range ages {
				in.Timeline.Departures = append(in.Timeline.Departures, &measure.Departure{
					Member: &snapshot.Member{ID: "d"}, Name: "d", At: sceneAgo(age), Joined: sceneAgo(age + 10), Reason: measure.Expired, Unsettled: unsettled,
				})
			}
		})
	}
	putOutAs := func(clientID string) tweak {
		return with(runningAs(clientID), logs(60, snapshot.LogEvent{Kind: snapshot.LogMembershipLost, ClientID: clientID}))
	}
	halted, lapsed := with(watchedFor(60), preparing), leftFor(measure.Lapsed)
	bornLately := inMeasures(func(in *Input) {
		first := &in.Timeline.Generations[0]
		first.At, first.Joined = sceneAgo(400), []*snapshot.Member{&first.Members[0]}
	})
	checkScenes(t, &rebalanceFrequent, asItIs, []sceneCase{
		{"one restart has just ended", bRestarts(5), "passed", ""},
		{"a second one came soon after, so a third is waited for", bRestarts(40, 20), "passed pending", ""},
		{"the two were too far apart to wait", bRestarts(400, 100), "passed", ""},
		{"three restarts of one member", bRestarts(300, 200, 100), "warning", "keeps leaving and rejoining | in the last 20m"},
		{"the group is younger than its history", with(bRestarts(300, 200, 100), bornLately), "warning", "in the last 6m40s"},
		{"a storm that will soon count as over is waited for", bRestarts(60, 40, 20), "critical pending", ""},
		{"it went on while the group was watched", with(bRestarts(60, 40, 20), watchedFor(30)), "critical", ""},
		{"nobody came or went", idleRounds(300, 240, 180, 120, 60), "warning", "No member was seen to come or go"},
		{"restarts are fewer than the rounds without one", with(bRestarts(600, 550), idleRounds(500), inMeasures(func(in *Input) { in.Churn.Repeats, in.Churn.Rebalances.EndsIn = 6, time.Minute })), "warning", "No member was seen to come or go"},
		{"the second and third to restart differ", with(bRestarts(300, 200), members(100, "a b200"), members(95, "a b200 c2"), inMeasures(func(in *Input) {
			in.Churn.Restarts, in.Churn.Repeats = in.Timeline.Departures, 2
		})), "warning", "members keep joining and leaving"},
		{"one of them restarted twice", with(bRestarts(400, 300, 200), members(100, "a b200"), members(95, "a b200 c2"), inMeasures(func(in *Input) {
			in.Churn.Restarts = in.Timeline.Departures
		})), "warning", "10.0.0.2 keeps leaving"},

		{"a short window has none", blindFor(60), "skipped", "no rebalance in the 1m"},
		{"a short window has too few turns to time one", with(blindFor(200), bRestarts(150, 50)), "warning unknown pending", "whether it is evicted | 10.0.0.2 keeps leaving"},
		{"it has enough", with(blindFor(200), bRestarts(190, 120, 50)), "warning unknown", ""},
		{"a client without a poll limit leaves no doubt", with(blindFor(200), bRestarts(190, 120, 50), runningAs(franzGoID)), "warning", ""},
		{"an eviction needs no timing", with(blindFor(200), bReturns(20, 150, 50), inMeasures(func(in *Input) { in.Churn.Repeats = 1 })), "warning", "Each eviction costs"},
		{"history leaves nothing unknown", with(bRestarts(300, 200, 100), leftFor(measure.Unexplained)), "warning", "blocks its poll loop"},
		{"nor does a long run of Connect's, in which one worker left", with(members(400, "a b c z"), scalesOut, asWorkers, inMeasures(func(in *Input) { in.Churn.Rebalances.First = sceneAgo(3600) })), "warning", "connectors"},

		{"two members came and went within this rebalance", with(halted, cameAndWent(true, 40, 20)), "warning", "came and went"},
		{"one did", with(halted, cameAndWent(true, 20)), "passed", ""},
		{"they did so in an earlier rebalance", with(halted, cameAndWent(true, 400, 380)), "passed", ""},
		{"they had been members", with(halted, cameAndWent(false, 40, 20)), "passed", ""},
		{"the other members of a KIP-848 group go on", with(watchedFor(60), ofType(snapshot.TypeConsumer), inState(snapshot.StateReconciling), cameAndWent(true, 40, 20)), "passed", ""},

		{"a member logs that it was put out", logsOfB(60, snapshot.LogMembershipLost), "warning", "was put out of its group | overran its poll interval"},
		{"that was long ago", logsOfB(900, snapshot.LogMembershipLost), "info", ""},
		{"an unknown client may have a poll limit too", putOutAs(opaqueID), "warning", "overran its poll interval"},
		{"franz-go has none", putOutAs(franzGoID), "warning", "!poll interval"},
		{"a member dropped out and came back", with(bRestarts(60), lapsed), "warning unknown pending", "dropped out"},
		{"that was minutes ago", with(bRestarts(200), lapsed), "passed", ""},
		{"it did not come back", with(bLeaves(60, 0), lapsed), "passed", ""},

		{"members were added", scalesOut, "info", "as in a start or a deploy"},
		{"a job comes and goes by design", with(scalesOut, expecting(Expected{RunsEvery: time.Hour})), "passed", ""},
		{"a loop has ended", bRestarts(900, 880, 860), "info", "They have stopped coming"},
		{"an eviction was no deploy", with(plainEvictions, bReturns(90, 900), members(880, "a b900 c d"), members(860, "a b900 c d e"), members(840, "a b900 c d e f")), "info", "They have stopped coming"},
		{"a log without generations", with(noCluster, logsOfB(60, snapshot.LogCommitFailed)), "skipped", "no generations"},
		{"a log with one", with(noCluster, logs(60, joinLine)), "passed", ""},
	})
	checkAnswers(t, firstCause(&rebalanceFrequent), bRestarts(300, 200, 100), []answerCase[Cause]{
		{"a member that is closed holds up no rebalance", asItIs, restarts},
		{"one that died does", leftFor(measure.Expired), crashes},
		{"and so may one that left for no known reason", leftFor(measure.Unexplained), crashes},
	})
}

func TestWhatElseADepartureMayHaveBeen(t *testing.T) {
	explained := func(in Input) (f Finding) {
		in.explainLeaving(&f, in.Timeline.Departures[0])
		return f
	}
	noReason := leftFor(measure.Unexplained)
	checkAnswers(t, func(in Input) bool { return len(explained(in).Alternatives) > 0 }, bRestarts(30), []answerCase[bool]{
		{"history shows that it was closed", asItIs, false},
		{"a short window cannot tell that from an eviction", blindFor(60), true},
		{"its log can", with(blindFor(60), logsOfB(30, snapshot.LogCleanLeave)), false},
		{"its session expired", leftFor(measure.Expired), false},
		{"nothing says why it left", noReason, true},
		{"franz-go is never evicted", with(noReason, runningAs(franzGoID)), false},
		{"a Connect worker has no poll loop", with(noReason, asWorkers), false},
		{"a log alone is taken to be of consumers", with(noCluster, logsOfB(30, snapshot.LogUnexplainedLeave)), true},
	})
	checkAnswers(t, func(in Input) int { return len(explained(in).Fix) }, bRestarts(30), []answerCase[int]{
		{"a consumer is also told of static membership", asItIs, 2},
		{"a Connect worker has none", asWorkers, 1},
		{"nor has a share group", ofType(snapshot.TypeShare), 1},
		{"the tasks of a connector would share one instance id", runningAs(sinkTaskID), 1},
	})
}

func atGeneration(n int32) tweak { return inMeasures(func(in *Input) { in.Generation = n }) }

func TestSignsOfALoopInAShortWindow(t *testing.T) {
	restless, added := atGeneration(50), members(30, "a b c d")
	checkAnswers(t, func(in Input) bool { return in.signOfLoop() != "" }, blindFor(60), []answerCase[bool]{
		{"a member joined and left again", with(added, members(10, "a b c")), true},
		{"it was a run of a job", with(added, members(10, "a b c"), leftFor(measure.Finished)), false},
		{"one member restarted", bRestarts(30), false},
		{"it had died", with(bRestarts(30), leftFor(measure.Expired)), true},
		{"the group has had more generations than deploys explain", with(bRestarts(30), restless), true},
		{"a deploy went on to a second member", with(bRestarts(30), members(10, "a b30 c d"), restless), false},
		{"two left for the one that came", with(bRestarts(30), members(10, "a b30"), restless), false},
		{"no other member stayed", with(members(sceneBorn, "b"), members(30, "b2"), restless), false},
		{"minutes of calm were seen", with(watchedFor(200), bRestarts(30), restless), false},
		{"a member was added to a settled group", with(added, restless), false},
		{"the window began in a rebalance, which a death may have set off", with(added, restless, inMeasures(func(in *Input) { in.Timeline.Generations[0].Steps = 1 })), true},
		{"a short history may begin after its departure", with(added, restless, inMeasures(func(in *Input) { in.History.Access = wasRead })), true},
	})
}

func TestWhenAShortWindowIsWorthExtending(t *testing.T) {
	undescribed := inGroup(func(g *snapshot.Group) { g.Views, g.Described = nil, snapshot.Access{Status: snapshot.StatusDenied} })
	redescribed := func(first snapshot.State) tweak {
		return inGroup(func(g *snapshot.Group) {
			g.Views = append(g.Views, g.Views[0])
			g.Views[1].State, g.Views[0].Last, g.Views[1].First = first, sceneAgo(2), sceneAgo(1)
		})
	}
	checkAnswers(t, Input.worthWatching, blindFor(5), []answerCase[bool]{
		{"the generation is not known", asItIs, true},
		{"it is high for three members", atGeneration(6), true},
		{"their start accounts for it", atGeneration(5), false},
		{"the group has been calm for longer than a quick loop is", watchedFor(15), false},
		{"a commit is late", with(watchedFor(20), lastCommit(10, 2, 3), atGeneration(5)), true},
		{"no member can have left and returned yet", with(watchedFor(20), lastCommit(10, 2, 3), atGeneration(2)), false},
		{"a rebalance has begun", with(watchedFor(15), redescribed(snapshot.StatePreparing)), true},
		{"a second description shows the same state", with(watchedFor(15), redescribed(snapshot.StateStable)), false},
		{"the group could not be described", undescribed, false},
	})
}

func TestRebalancesThatOnlyALogShows(t *testing.T) {
	joined := snapshot.LogEvent{Kind: snapshot.LogJoined, ClientID: "rdkafka", Origin: snapshot.OriginLibrdkafka}
	asks := func(age int, cause snapshot.LogCause) tweak {
		return logs(age, snapshot.LogEvent{Kind: snapshot.LogRebalance, Cause: cause, MemberID: "a", ClientID: "consumer-a-1", Reason: cause.Reason()})
	}
	// rejoins has a ask six times, and get a new generation or the same one.
	rejoins := func(cause snapshot.LogCause, step int32) tweak {
		return func(s *scene) {
			for i := range 6 {
				line := joinLine
				line.Generation = 7 + step*int32(i)
				with(asks(361-60*i, cause), logs(360-60*i, line))(s)
			}
		}
	}
	byBroker := func(age int, kind snapshot.LogKind, member, reason string) tweak {
		return logs(age, snapshot.LogEvent{Kind: kind, Origin: snapshot.OriginBroker, MemberID: member, Generation: 9, Reason: reason})
	}
	expires := func(age int) tweak { return byBroker(age, snapshot.LogSessionExpired, "b", "") }
	newMembers := func(s *scene) {
		for i, id := range []string{"a", "b", "c", "d", "e"} {
			logs(301-60*i, snapshot.LogEvent{Kind: snapshot.LogRebalance, Origin: snapshot.OriginBroker, Cause: snapshot.CauseJoin, MemberID: id})(s)
			logs(300-60*i, snapshot.LogEvent{Kind: snapshot.LogGeneration, Origin: snapshot.OriginBroker, Generation: int32(i + 1)})(s)
		}
	}
	emptied := byBroker(50, snapshot.LogGeneration, "", snapshot.GroupIsEmpty)
	checkScenes(t, &rebalanceFrequent, noCluster, []sceneCase{
		{"four joins without a generation", logsRepeatedly(4, 20, 0, joined), "skipped", ""},
		{"five may be a deploy", logsRepeatedly(5, 20, 0, joined), "info", "at least 5 rebalances"},
		{"fifty are more", logsRepeatedly(50, 10, 0, joined), "warning", ""},
		{"they have ended", logsRepeatedly(50, 10, 300, joined), "info", ""},
		{"another log has the generations, and they are few", with(logsRepeatedly(5, 20, 0, joined), logs(0, joinLine)), "passed", ""},

		{"the coordinator logs a new member for each", newMembers, "info", "as in a start or a deploy"},
		{"a member keeps rejoining", rejoins(snapshot.CauseRejoin, 1), "warning", "keeps joining again while nobody comes or goes"},
		{"it keeps giving up partitions", rejoins(snapshot.CauseRevocation, 1), "warning", "keeps joining again while nobody comes or goes"},
		{"its topics keep changing", rejoins(snapshot.CauseMetadata, 1), "warning", "narrow the subscription | !keeps joining again"},
		{"a last round had another reason", with(rejoins(snapshot.CauseMetadata, 1), asks(21, snapshot.CauseRevocation), logs(20, joinLine)), "warning", "narrow the subscription"},
		{"it gets the same generation, and says why it asks", rejoins(snapshot.CauseMetadata, 0), "warning", "the generation that it had | The log gives the reason"},
		{"it gives no known reason", rejoins(snapshot.CauseUnknown, 0), "warning", "Read the lines before each join"},
		{"it logs no request", with(logs(300, joinLine), logs(250, joinLine), logs(200, joinLine), logs(150, joinLine), logs(100, joinLine), logs(50, joinLine)), "warning", "Read the lines before each join"},
		{"a worse finding stands", with(rejoins(snapshot.CauseMetadata, 0), logsOfB(30, snapshot.LogMembershipLost)), "warning", "put out of its group | !the generation that it had"},

		{"the last session expired", with(expires(60), emptied), "info", "the group is empty when the log ends"},
		{"other members are left", with(expires(60), byBroker(50, snapshot.LogGeneration, "", "")), "info", "!is empty"},
		{"no generation follows", expires(60), "info", "!is empty"},
		{"it expired long before", with(expires(900), emptied), "info", "!is empty"},
		{"the last member was closed", with(expires(70), byBroker(60, snapshot.LogCleanLeave, "c", ""), emptied), "info", "!is empty"},
	})
	checkScenes(t, &rebalanceFrequent, asItIs, []sceneCase{
		{"the cluster says whether the group is empty", with(members(60, ""), logs(60, snapshot.LogEvent{Kind: snapshot.LogSessionExpired, Origin: snapshot.OriginBroker, MemberID: "c"}), emptied), "info", "!is empty"},
	})
}
