package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestGrowingLag(t *testing.T) {
	const tooFew = "too few commits"
	slow, noTrend := handled(200, 5, 0, 1), trending(0, measure.Trend{})
	seldom := ofMember(0, func(m *measure.Member) { m.CommitInterval.Usual = time.Minute })
	checkScenes(t, &lagGrowing, asItIs, []sceneCase{
		{"one member falls behind", slow, "warning", "consumer-a-1 on 10.0.0.1: 20 records/s arrive | members_behind"},
		{"all do", handled(200, 5), "warning", "The group: 60 records/s arrive | !members_behind"},
		{"partitions without an owner do", with(members(120, "a:0,1 b:2,3 c:"), watchedFor(20)), "warning", "The group: 20 records/s arrive | !members_behind"},
		{"they have had none for ten seconds, between two rounds", with(lastCommit(120, 4, 5), members(10, "a:0,1 b:2,3 c:")), "passed", ""},
		{"a member falls behind meanwhile", with(slow, members(10, "a:0,1 b:2,3 c:"), trending(0, measure.Trend{Direction: measure.Growing, Proven: true})), "warning", "member=a"},
		{"all members left two minutes ago", members(120, ""), "warning", ""},
		{"a member has never committed", with(lastCommit(sceneBorn, 0, 1), noTrend), "passed", ""},
		{"a member keeps level with an old backlog", with(slow, trending(0, measure.Trend{Direction: measure.Steady, Proven: true})), "passed", ""},
		{"a member without a trend has nothing waiting", noTrend, "passed", ""},

		{"an old backlog has no trend yet", with(slow, noTrend), "unknown pending", tooFew},
		{"a later member's trend is proven", with(slow, handled(200, 5, 2, 3), noTrend), "warning pending", ""},
		{"its commits are too rare to wait for", with(slow, noTrend, seldom), "unknown", tooFew},
		{"its backlog is younger than a commit", with(lastCommit(1, 0, 1), noTrend), "passed pending", ""},
		{"nothing says how old it is", with(lastCommit(1, 0, 1), noTrend, undatedLogs()), "unknown pending", tooFew},
	})
}

func TestLagThatIsNotCaughtUpWith(t *testing.T) {
	const keptUp, onPurpose, tooFew = "It kept up until", "may hold its records on purpose", "Too few commits have been seen"
	// Member a stood still for so many seconds long ago, and has been exactly as fast as its traffic since.
	lost := func(seconds int) tweak { return with(handled(880, 0, 0, 1), handled(880-seconds, 10, 0, 1)) }
	harm := func(adjust func(*measure.Harm)) tweak {
		return ofMember(0, func(m *measure.Member) { adjust(&m.Harm) })
	}
	noSpeed, delayed := harm(func(h *measure.Harm) { h.CatchingUp = measure.NotYetKnown }), jumpsBy(5000, -6000, 0, 1)
	checkScenes(t, &lagBehind, asItIs, []sceneCase{
		{"it kept up, and is now seven minutes behind", lost(420), "critical", keptUp},
		{"it is two minutes behind", lost(120), "warning", "the group is 2m behind | " + keptUp},
		{"it is, and without history its commits all leave records of one age", with(lost(120), withoutHistory, watchedFor(40)), "info", onPurpose},
		{"it is, and without history they do not", with(lost(120), withoutHistory, watchedFor(40), harm(func(h *measure.Harm) { h.FixedDelay = false })), "warning", ""},
		{"it has been two minutes behind all along", jumpsBy(5000, -1200, 0, 1), "info", onPurpose},
		{"it has, at a speed that is not known", with(jumpsBy(5000, -1200, 0, 1), noSpeed), "warning pending", tooFew},
		{"it has been ten minutes behind all along", delayed, "warning", onPurpose + " | !" + keptUp},
		{"it fell behind without having been seen to keep up", with(lost(420), harm(func(h *measure.Harm) { h.KeptUp = false })), "warning", onPurpose},
		{"it kept up once, at a time that history does not show", with(delayed, harm(func(h *measure.Harm) { h.KeptUp = true })), "critical", "!" + keptUp},
		{"its speed is not known yet", with(lost(420), noSpeed), "warning pending", tooFew},
		{"that of a later member is", with(lost(420), jumpsBy(5000, -6000, 2, 3), noSpeed), "warning pending", ""},
		{"it has only just taken the backlog over", with(lost(420), members(3, "a2 b c"), noSpeed), "unknown pending", "only just taken over"},
		{"it has, and is known to be no faster", with(lost(420), members(3, "a2 b c"), harm(func(h *measure.Harm) { h.CatchingUp = measure.No })), "critical", ""},
	})
}

func TestTheLimitOnARecordsAge(t *testing.T) {
	const unsure = "it is not known how long a record has waited"
	checkScenes(t, &lagTooOld, expecting(Expected{MaxBehind: time.Minute}), []sceneCase{
		{"a record has waited for two minutes", lastCommit(120, 0, 1), "critical", "Add members, or make the handler faster"},
		{"it has waited for half a minute", lastCommit(30, 0, 1), "passed", ""},
		{"nothing dates it", with(lastCommit(30, 0, 1), undatedLogs()), "unknown pending", unsure},
		{"it may be an aborted one", with(lastCommit(120, 0), ofPartitions(func(p *measure.Partition) { p.Unread = measure.MaybeAborted }, 0)), "unknown", unsure},
		{"the member commits every two minutes", with(commitsEvery(110, 0, 1), lastCommit(1, 0, 1)), "critical", "commit more often"},
		{"only its peers do", with(lastCommit(120, 0, 1), ofMember(0, func(m *measure.Member) {
			m.CommitInterval = measure.CommitInterval{Usual: 2 * time.Minute, Longest: 2 * time.Minute, Basis: measure.Peers}
		})), "critical", "!commit more often"},
	})
}

func TestPartitionsWithoutACommit(t *testing.T) {
	const never, notYet = "nothing has ever been committed on orders-0", "nothing is committed yet"
	waited := func(d time.Duration) tweak {
		return ofPartitions(func(p *measure.Partition) { p.SinceProgress = measure.Bounds{AtLeast: d, AtMost: d} }, 0)
	}
	kafkajs := inMembers(func(m *snapshot.Member) { m.ClientID = "kafkajs" })
	restoring := with(members(100, "a2 b c"), inGroup(func(g *snapshot.Group) { g.Views[0].Stateful = []string{"orders"} }))
	busyElsewhere := with(handled(600, 5, 1), waited(time.Minute))
	checkScenes(t, &lagUncommitted, lastCommit(sceneBorn, 0), []sceneCase{
		{"records have arrived for twenty minutes", asItIs, "warning", never},
		{"they have for five seconds", waited(5 * time.Second), "unknown pending", notYet},
		{"one sample shows traffic, and no backlog yet", withoutHistory, "unknown pending", notYet},
		{"it shows no traffic", with(withoutHistory, sent(600, 0, 0)), "passed", ""},
		{"the traffic ended before the group was watched", with(withoutHistory, watchedFor(15), sent(20, 0, 0)), "passed", ""},
		{"a Streams task is reported to restore its state", ofPartitions(func(p *measure.Partition) { p.Unread = measure.AwaitingState }, 0), "passed", ""},
		{"one may be restoring it", restoring, "unknown pending", notYet},
		{"it has had ten minutes for that", with(restoring, waited(10*time.Minute)), "warning", never},
		{"kafkajs may be in its first fetch", with(kafkajs, waited(2*time.Minute)), "unknown pending", notYet},
		{"Java commits during one", waited(2 * time.Minute), "warning", never},
		{"a fetch of a hundred records does not take that long", with(kafkajs, sent(sceneBorn, 0, 0), sent(120, 1, 0), waited(2*time.Minute)), "warning", never},
		{"its owner works off another partition first, for longer than the window", busyElsewhere, "unknown", notYet},
		{"a reader that calls assign() does not know of it", with(selfManaged, busyElsewhere), "warning", "do not take up ones that were added"},
		{"that reader stopped long ago", with(selfManaged, lastCommit(3000)), "skipped", ""},
		{"a share group has no commits to miss, even when nobody runs it", with(ofType(snapshot.TypeShare), longAbandoned), "skipped", "share group"},
	})
}
