package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// With these timeouts, a quiet of 90 s fits only an eviction. One eviction is over after about three minutes.
var plainEvictions = limitedTo(90, 45)

func TestEvictionsAreAsSevereAsTheyArePresent(t *testing.T) {
	checkScenes(t, &pollEvictions, plainEvictions, []sceneCase{
		{"one, and the member is back at work", bReturns(90, 60), "warning", "That silence fits its max.poll.interval.ms of 1m30s | !has not come back"},
		{"one that will soon count as over is waited for", bReturns(90, 160), "warning pending", "!has not come back"},
		{"also if it came while the group was watched, since a second would be critical", with(bReturns(90, 160), watchedFor(200)), "warning pending", ""},
		{"one long ago", bReturns(90, 400), "info", "ended 6m40s ago"},
		{"two in a row", bReturns(90, 200, 60), "critical", "keeps blocking"},
		{"two in a row that will soon count as over are waited for", bReturns(90, 280, 180), "critical pending", ""},
		{"they are not waited for if one came while the group was watched", with(bReturns(90, 280, 180), watchedFor(200)), "critical", ""},
		{"nor if the member has stopped again", with(bReturns(90, 280, 180), lastCommit(30, 2, 3)), "critical", ""},
		{"the member came back and has stopped again", with(bReturns(90, 60), lastCommit(30, 2, 3)), "critical", "affects=[orders-2 orders-3]"},
		{"another member has stopped", with(bReturns(90, 60), lastCommit(30, 0, 1)), "warning", ""},
		{"its log has the overrun, and the broker still lists it", with(lastCommit(120, 2, 3), logsOfB(30, snapshot.LogPollTimeout)), "critical", "(observed)"},

		{"the member has only just left", bLeaves(60, 90), "critical", "!has not come back"},
		{"it has been away for longer than it was quiet", bLeaves(240, 90), "critical", "has not come back"},
		{"it has been away for over five minutes", bLeaves(400, 90), "warning", "has not come back"},
		{"it came back, and another member was stopped", with(bReturns(90, 400), members(300, "a b400")), "info", ""},
		{"a member of another name took its place", with(bLeaves(400, 90), members(395, "a c d")), "info", ""},
		{"a smaller deployment replaced all members", with(bLeaves(400, 90), members(300, "d e")), "info", "Every member has been replaced"},

		{"three, far apart, will return", bReturns(90, 1100, 1000, 250), "warning", ""},
		{"two, far apart, may be accidents", bReturns(90, 1100, 250), "info", ""},
		{"three in one run that is over", bReturns(90, 900, 800, 700), "info", ""},
		{"three, far apart, before a deploy", with(bReturns(90, 1100, 1000, 250), members(100, "d e f")), "info", ""},

		{"a log alone does not show that the member is well again", with(noCluster, logsOfB(300, snapshot.LogPollTimeout)), "warning", ""},
		{"a log that goes on for long after it does", with(noCluster, logsOfB(900, snapshot.LogPollTimeout)), "info", ""},
		{"so does a logged run that has stopped", with(noCluster, logsOfB(400, snapshot.LogPollTimeout), logsOfB(380, snapshot.LogPollTimeout)), "info", ""},
		{"and so does the cluster", with(bReturns(90, 400), logsOfB(400, snapshot.LogPollTimeout)), "info", ""},
	})
}

func TestASilenceThatFitsAKillIsNotCritical(t *testing.T) {
	alike := limitedTo(45, 45)
	checkScenes(t, &pollEvictions, alike, []sceneCase{
		{"the member is away", bLeaves(40, 45), "warning", "went silent and left | crash loop"},
		{"it has long been away", bLeaves(400, 45), "passed", ""},
		{"it came back long ago", bReturns(45, 400), "passed", ""},
		{"its successor went silent too", bReturns(45, 100, 30), "critical", ""},
		{"a log shows that it left, which a killed process does not", with(bLeaves(40, 45), logsOfB(40, snapshot.LogUnexplainedLeave)), "critical", "!The log shows that it overran"},
		{"the quiet was longer than a usual session", with(limitedTo(180, 180), bLeaves(40, 180)), "critical", ""},
		{"history that begins just before it does not make it sure", with(bLeaves(40, 45), inMeasures(func(in *Input) { in.Timeline.From = sceneAgo(100) })), "warning", ""},
	})
	allLeave := func(quiet int) tweak { return with(lastCommit(40+quiet), members(40, "")) }
	checkAnswers(t, firstCause(&pollEvictions), asItIs, []answerCase[Cause]{
		{"all went silent, and may have died", with(alike, allLeave(45)), 0},
		{"all were surely evicted", with(plainEvictions, allLeave(90)), evictions},
		{"one went silent", with(alike, bLeaves(40, 45)), evictions},
	})
}

func TestAnEvictionInAShortWindow(t *testing.T) {
	lagGrows := inMeasures(func(in *Input) { in.Lag.Direction = measure.Growing })
	checkScenes(t, &pollEvictions, blindFor(80), []sceneCase{
		{"one silence may be a turn of a loop", bReturns(20, 30), "critical", ""},
		{"what a new one costs is waited for", bReturns(20, 20), "critical pending", ""},
		{"its rebalances and its lag have been seen", with(bReturns(20, 20), lagGrows), "critical", ""},
		{"its return has not", with(bLeaves(20, 20), lagGrows), "critical pending", ""},
		{"the assignor has not", with(bReturns(20, 20), lagGrows, inMeasures(func(in *Input) { in.Assignor = "" })), "critical pending", ""},
		{"a static member is meant to be silent while it restarts", with(bReturns(20, 30), allStatic), "warning unknown pending", "would say why"},
		{"the member may only commit seldom", with(bReturns(20, 30), intervalLost), "warning unknown pending", ""},
		{"the group was calm for minutes before it", with(watchedFor(200), bReturns(20, 10)), "warning", ""},
		{"a log says why it left", with(bReturns(20, 10), logsOfB(10, snapshot.LogPollTimeout), inMeasures(func(in *Input) { in.Timeline.From = sceneAgo(80) })), "warning", ""},
		{"nobody left", asItIs, "skipped", "no eviction in the 1m20s"},
		{"a broker's log does not say why a member left", logsOfB(30, snapshot.LogUnexplainedLeave), "skipped", "their own logs would"},
		{"history shows that it committed to the end", with(func(s *scene) { s.noHistory = false }, bRestarts(30), logsOfB(30, snapshot.LogUnexplainedLeave)), "passed", ""},
	})
}

func TestTheWordsOfAnEviction(t *testing.T) {
	startedWith := func(keys ...string) tweak {
		return inMeasures(func(in *Input) {
			settings := map[string]snapshot.Setting{snapshot.KeyAssignors: {Value: "range"}}
			for _, key := range keys {
				settings[key] = snapshot.Setting{Value: "1000"}
			}
			in.Log.Configs = []snapshot.ConsumerConfig{{Settings: settings}}
		})
	}
	logged, once := logsOfB(60, snapshot.LogPollTimeout), bReturns(90, 60)
	lostByKafkaJS := logs(10, snapshot.LogEvent{Kind: snapshot.LogMembershipLost, ClientID: "kafkajs"})
	checkScenes(t, &pollEvictions, plainEvictions, []sceneCase{
		{"all members at once", with(lastCommit(150), members(60, "")), "critical", "all 3 members blocked their poll loops"},
		{"two of three", with(noCommits(150, 60, 2, 3, 4, 5), members(60, "a")), "critical", "blocked its poll loop"},
		{"the only member", with(members(sceneBorn, "a"), lastCommit(150), members(60, "")), "critical", "blocked its poll loop"},
		{"as many as there are members, two of them of one", with(noCommits(400, 310, 4, 5), members(310, "a b"), members(305, "a b c"), bReturns(90, 200, 60)), "critical", "keeps blocking"},

		{"a dated line is observed", with(noCluster, logged), "warning", "(observed)"},
		{"a line in an unknown zone may be old", with(noCluster, logged, logsTimed(measure.AtTheLatest)), "warning", "(inferred)"},
		{"unless the cluster showed the departure", with(once, logged, logsTimed(measure.AtTheLatest)), "warning", "(observed)"},
		{"no limit is quoted that is not known", with(noCluster, logsOfB(40, snapshot.LogPollTimeout), lostByKafkaJS), "critical", "!That silence fits"},
		{"a quiet longer than the session is no crash", with(withoutHistory, watchedFor(400), bReturns(150, 60)), "warning", "would have been removed sooner"},
		{"a log measures no quiet", with(noCluster, lostByKafkaJS, lastDeparture(func(d *measure.Departure) { d.Quiet = 5 * time.Minute })), "warning", "stops heartbeating | !removed sooner"},

		{"the log has the limit and the batch size", with(once, startedWith(snapshot.KeyPollInterval, snapshot.KeyPollRecords)), "warning", "It has 1s for each batch of up to 1,000 records"},
		{"it has only the limit", with(once, startedWith(snapshot.KeyPollInterval)), "warning", "!for each batch"},
		{"it has only the batch size", with(once, startedWith(snapshot.KeyPollRecords)), "warning", "!for each batch"},
		{"Java can take smaller batches", once, "warning", "If the handler is only slow, lower max.poll.records"},
		{"librdkafka has no batches", with(once, runningAs(librdkafkaID)), "warning", "!If the handler is only slow"},
		{"a sink task is told so once, in Connect's terms", with(once, runningAs(sinkTaskID)), "warning", "lower consumer.override.max.poll.records | !If the handler is only slow"},
	})
}
