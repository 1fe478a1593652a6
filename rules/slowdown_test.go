package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// allSlower has every member handle half of what it is sent, for five minutes.
var allSlower = handled(300, 5)

func inChange(adjust func(*measure.Change)) tweak {
	return inMeasures(func(in *Input) { adjust(in.Change) })
}

func keepsUpWith(id string, perSecond float64) tweak {
	return measuredOf(id, func(m *measure.Member) { m.Trend.CaughtUp, m.Trend.Consume = true, perSecond })
}

func TestSlowdownRelease(t *testing.T) {
	deployed := members(300, "a2 b2 c2")
	checkScenes(t, &slowdownRelease, asItIs, []sceneCase{
		{"all members were replaced", with(deployed, allSlower), "warning", "all 3 members were replaced"},
		{"none was", allSlower, "passed", ""},
		{"they are no slower, and get more", with(deployed, sent(300, 20), handled(300, 10)), "passed", ""},
		{"one new member of three may have a bad host", with(members(300, "a b2 c"), handled(300, 5, 2, 3)), "passed", ""},
		{"the only member was replaced", with(members(sceneBorn, "a"), members(300, "a2"), allSlower), "warning", "its only member was"},
		{"most of the slow ones are old", with(members(sceneBorn, "a b c d e"), members(300, "a2 b2 c d e"), allSlower), "passed", ""},
		{"all new ones are away after evictions", with(deployed, allSlower, inChange(func(ch *measure.Change) { ch.Members = nil })), "warning", ""},
		{"a new one keeps up with more", with(deployed, handled(300, 5, 0, 1, 2, 3)), "passed", ""},
		{"an old one does", with(members(300, "a2 b2 c"), handled(300, 5, 0, 1, 2, 3)), "warning", "2 of 3 members were"},
		{"a new one keeps up because it is sent little", with(deployed, handled(300, 5, 0, 1, 2, 3), keepsUpWith("c2", 5)), "warning", ""},
		{"one is less slow than the others, and behind too", with(deployed, handled(300, 3, 0, 1, 2, 3), handled(300, 7, 4, 5)), "warning", ""},
	})
}

func TestSlowdownShared(t *testing.T) {
	replacing := func(n int) *measure.Deploy {
		return &measure.Deploy{Period: measure.Period{From: sceneAgo(100), Until: sceneAgo(100)}, Replaced: n, Of: 3}
	}
	oneHost := inMembers(func(m *snapshot.Member) { m.Host = "10.0.0.9" })
	checkScenes(t, &slowdownShared, asItIs, []sceneCase{
		{"all at one time", allSlower, "warning", "!connect from | !replaced after | !leak"},
		{"they are no slower, and get more", with(sent(300, 20), handled(300, 10)), "passed", ""},
		{"one after another", with(allSlower, inChange(func(ch *measure.Change) { ch.Together = false })), "passed", ""},
		{"the only member", with(members(sceneBorn, "a"), allSlower), "passed", ""},
		{"two of six, and the others are sent little", with(members(sceneBorn, "a b c d e f"), sent(sceneBorn, 1, 2, 3, 4, 5), handled(300, 5, 0, 1)), "passed", ""},
		{"two of three, and the third keeps up with more", handled(300, 5, 0, 1, 2, 3), "passed", ""},
		{"one member restarted then", with(allSlower, members(300, "a b2 c")), "warning", ""},
		{"all did", with(allSlower, members(300, "a2 b2 c2")), "passed", ""},
		{"all were replaced later", with(allSlower, inChange(func(ch *measure.Change) { ch.Later = replacing(3) })), "warning", "replaced after that"},
		{"one was", with(allSlower, inChange(func(ch *measure.Change) { ch.Later = replacing(1) })), "warning", "!replaced after that"},
		{"all had come shortly before", with(allSlower, inChange(func(ch *measure.Change) { ch.Earlier = replacing(3) })), "warning", "a leak"},
		{"one had", with(allSlower, inChange(func(ch *measure.Change) { ch.Earlier = replacing(1) })), "warning", "!a leak"},
		{"they share a host", with(allSlower, oneHost), "warning", "They all connect from 10.0.0.9"},
		{"only one is not away after an eviction", with(allSlower, inChange(func(ch *measure.Change) { ch.Members = ch.Members[:1] })), "warning", "!connect from"},
	})
}

func TestTrafficSurge(t *testing.T) {
	const byFactor = "Add consumers, or make them faster"
	checkScenes(t, &trafficSurge, with(sent(300, 20), handled(300, 10)), []sceneCase{
		{"the traffic has doubled", asItIs, "warning", "from 60 to 120 records/s | !" + byFactor},
		{"the members are slower too", handled(300, 5), "passed", ""},
		{"it only moved between partitions", inChange(func(ch *measure.Change) { ch.Topics[0].After = ch.Topics[0].Before }), "passed", ""},
		{"it rose only on partitions that keep up", inChange(func(ch *measure.Change) { ch.Surged = false }), "passed", ""},
		{"there are no members to count", with(selfManaged, afterRules(&lagGrowing)), "warning", byFactor},
		{"no member has shown its speed", inMeasures(func(in *Input) {
			for _, m := range in.Members {
				m.Trend = measure.Trend{}
			}
		}), "warning", byFactor},
		{"those that fell behind are away", inChange(func(ch *measure.Change) { ch.Members = nil }), "warning", byFactor},
	})
}

func TestTrafficStopped(t *testing.T) {
	silence := func(past, longestWait time.Duration) tweak {
		return with(sent(900, 0), inEvidence(func(snap *snapshot.Snapshot) {
			last := sceneAgo(900)
			snap.Topics[0].Silence = &snapshot.Silence{Access: wasRead, First: last.Add(-past), Last: last, LastHour: 216_000, LongestWait: longestWait, Lookups: 40}
		}))
	}
	const day = 24 * time.Hour
	steady, trimmed := silence(day, time.Second), startsAt(100)
	checkScenes(t, &trafficStopped, asItIs, []sceneCase{
		{"a day of steady traffic has ended", with(steady, trimmed), "warning", "no record for 15m"},
		{"it has had pauses nearly as long", silence(day, 5*time.Minute), "passed", ""},
		{"it had traffic for only minutes", silence(20*time.Minute, time.Second), "passed", ""},
		{"its last hour was empty", with(steady, inEvidence(func(snap *snapshot.Snapshot) { snap.Topics[0].Silence.LastHour = 0 })), "passed", ""},
		{"it never paused in the eight hours of its life", silence(8*time.Hour, time.Second), "warning", ""},
		{"a nightly pause may have been deleted", with(silence(8*time.Hour, time.Second), trimmed), "info", "end of a daily load"},
		{"two hours may be one load", silence(2*time.Hour, time.Second), "info", ""},
		{"only the timestamps say so", with(steady, withoutHistory), "unknown pending", "only old timestamps"},
		{"no record came while it was watched", with(steady, blindFor(5)), "warning", ""},
		{"an older snapshot lacks its past", sent(1800, 0), "skipped", "does not have the past"},
		{"it lacks only that of another topic", with(func(s *scene) { s.addTopic("returns", 1) }, sent(1800, 0, 6), steady), "warning", ""},
	})
}
