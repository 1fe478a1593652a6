package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
)

func TestTheAdviceOnLag(t *testing.T) {
	const scale, findWhat, cureIt = "Scale to", "Find what stops the consumers", "Cure the cause that this finding stands under"
	// The traffic has doubled, and no member is faster than before.
	outrun := with(sent(200, 15), handled(200, 10))
	share := inMeasures(func(in *Input) { in.Kind = measure.Share })
	checkScenes(t, &lagGrowing, asItIs, []sceneCase{
		{"all members are outrun", outrun, "warning", "You need 5 members | they would catch up in about"},
		{"a partition's lag is not known", with(outrun, inMeasures(func(in *Input) { in.Lag.Known = false })), "warning", scale + " | !they would catch up"},
		{"one member for each partition would only keep level", with(sent(200, 20), handled(200, 10)), "warning", "Scale to 6 members. | !they would catch up"},
		{"they have all become slower", handled(200, 5), "warning", "Find out why before you add any"},
		{"they have since a deploy", with(members(200, "a2 b2 c2"), handled(200, 5)), "warning", "Find out why before you add any"},
		{"they have since members left", with(handled(200, 5), afterFinding(&groupMissingMembers, report.Warning, missingMembers)), "warning", cureIt},
		{"they are being evicted", with(outrun, evictionsGoOn), "warning", findWhat},
		{"a quota holds them back", with(outrun, afterFinding(&lagThrottled, report.Warning, throttled, 0, 1, 2, 3, 4, 5)), "warning", cureIt},
		{"one of them has a stuck partition", handled(200, 0, 0), "warning", findWhat},
		{"one of them reads the same records again and again", seeksBack(30, 0), "warning", findWhat},
		{"they have stopped", lastCommit(120), "warning", findWhat},

		{"a share group's members are too few", with(outrun, share), "warning", "a share group can have more members than partitions"},
		{"they have stopped too", with(lastCommit(120), share), "warning", findWhat},
		{"they are all away after evictions", with(members(60, ""), share, inMeasures(func(in *Input) {
			in.Whole.Trend = measure.Trend{Direction: measure.Growing, Produce: 60, Consume: 20}
		})), "warning", findWhat},
		{"a reader that calls assign() is too slow", with(selfManaged, outrun), "warning", "Make the job that reads it"},
		{"it has stopped", with(selfManaged, lastCommit(120)), "warning", findWhat},
	})
}

func TestTheAdviceOnALevelBacklog(t *testing.T) {
	const faster = "make the handler 1.2 times as fast | !Scale to"
	// Nothing was handled for ten minutes, and since then the members have only matched their traffic.
	checkScenes(t, &lagBehind, with(handled(1500, 0), handled(900, 10)), []sceneCase{
		{"there are partitions for more members", asItIs, "warning", "just enough members | Scale to 6 members"},
		{"each member has one partition", members(sceneBorn, "a b c d e f"), "warning", faster + " | More than 6 members: a partition has one owner"},
	})
}

func TestTheRangeAssignorLimitsTheMembersThatHelp(t *testing.T) {
	checkScenes(t, &lagGrowing, with(secondTopic("payments", 6), handled(200, 10)), []sceneCase{
		{"the traffic needs five", sent(200, 15), "warning", "Scale to 6 members"},
		{"it needs eight", sent(200, 25), "warning", "the range assignor gives work to only 6 members | deals out each topic by itself | !Scale to"},
	})
}

func TestASlowMemberIsToldFromASmallGroup(t *testing.T) {
	const odd = "this is a slow member or costlier records"
	checkScenes(t, &lagGrowing, asItIs, []sceneCase{
		{"its peers keep up with twice as much", handled(200, 5, 0, 1), "warning", odd},
		{"they keep up with no more than it handles", with(sent(200, 15, 0, 1), handled(200, 10, 0, 1)), "warning", "You need | !" + odd},
		{"its one faster peer is behind too", with(sent(200, 15, 0, 1), handled(200, 10, 0, 1), sent(200, 40, 2, 3), handled(200, 30, 2, 3)), "warning", "!" + odd},
	})
}

func TestHowSevereGrowingLagIs(t *testing.T) {
	checkScenes(t, &lagGrowing, handled(1000, 5, 0, 1), []sceneCase{
		{"it is eight minutes behind", asItIs, "critical", ""},
		{"the traffic may have ended", ofMember(0, func(m *measure.Member) { m.Harm.MayCatchUp = true }), "warning", ""},
	})
}
