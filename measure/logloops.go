package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// rejoinLoop is more rebalances than one member sets off in the follow-up rounds of a deploy.
const rejoinLoop = 5

// sameRound is how far apart the members of one rebalance log that they have joined.
const sameRound = time.Second

// rejoinCauses are those of a member that is in the group and joins again. A few follow any change.
var rejoinCauses = []snapshot.LogCause{snapshot.CauseRejoin, snapshot.CauseRevocation, snapshot.CauseStaleConfig}

// markRejoinLoops marks the rebalances that one member kept setting off while nobody came or went.
func markRejoinLoops(rebalances []Rebalance) {
	runs := map[string][]*Rebalance{}
	for i := range rebalances {
		r := &rebalances[i]
		switch {
		case r.Unprompted:
		case r.Trigger == nil || !slices.Contains(rejoinCauses, r.Trigger.Cause):
			clear(runs)
		default:
			who := r.Trigger.MemberID + r.Trigger.Who()
			if runs[who] = append(runs[who], r); len(runs[who]) >= rejoinLoop {
				for _, earlier := range runs[who][len(runs[who])-rejoinLoop:] {
					earlier.Unprompted = true
				}
			}
		}
	}
}

// FruitlessJoins is a run of joins by one member that each gave it the generation that it had.
// The coordinator starts no rebalance for those, so only the member's own log shows them.
type FruitlessJoins struct {
	Episode
	// Latest is the last of them, and Trigger the last reason that the member gave, or nil.
	Latest, Trigger *LogEvent
}

// FruitlessJoins gives the latest such run that is long enough to be a loop. Its Count is 0 if there is none.
func (g *Group) FruitlessJoins() (run FruitlessJoins) {
	type membership struct {
		consumer
		memberID, instanceID string
		generation           int32
	}
	joins := map[membership][]snapshot.Time{}
	triggers := map[consumer]*LogEvent{}
	var times []snapshot.Time
	for _, e := range g.Log.Of(snapshot.LogGeneration, snapshot.LogRebalance) {
		if e.byBroker() || e.Kind == snapshot.LogRebalance {
			triggers[e.consumer()] = e
			continue
		}
		m := membership{e.consumer(), e.MemberID, e.InstanceID, e.Generation}
		// Without member ids, the lines of one moment may be those of several members.
		if earlier := joins[m]; len(earlier) > 0 && e.MemberID == "" && e.At.Sub(earlier[len(earlier)-1]) <= sameRound {
			continue
		}
		if joins[m] = append(joins[m], e.At); len(joins[m]) > rejoinLoop {
			times, run.Latest, run.Trigger = joins[m], e, triggers[m.consumer]
		}
	}
	if run.Episode = g.episodeOf(times, 0); run.Count <= rejoinLoop {
		return FruitlessJoins{}
	}
	return run
}

// UnnumberedJoins gives the latest run of joins in the logs of a client that gives no generation, and the last of them.
func (g *Group) UnnumberedJoins() (run Episode, latest *LogEvent) {
	var times []snapshot.Time
	for _, e := range g.Log.Of(snapshot.LogJoined) {
		// Every member logs the same rebalance.
		if latest == nil || e.At.Sub(latest.At) > sameRound {
			times, latest = append(times, e.At), e
		}
	}
	return g.episodeOf(times, 0), latest
}

// LoggedWait is a rebalance that a log shows to have taken long, or does not show end.
type LoggedWait struct {
	*LogEvent
	// Took is how long it ran at least. Silent says that this rests on no join being logged before the log ends.
	Took   time.Duration
	Silent bool
	// Open says that nothing shows it to be over.
	Open bool
}

// untimedHeartbeat is the time between two lines on a rebalance in a log without times: the default heartbeat.
const untimedHeartbeat = 3 * time.Second

// LoggedWaits lists those rebalances, oldest first.
func (g *Group) LoggedWaits() (waits []LoggedWait) {
	settled := g.Timeline.LastRebalance()
	for _, e := range g.Log.Of(snapshot.LogGeneration) {
		settled = max(settled, e.At)
	}
	mayBeRebalancing := g.Live == nil || g.Rebalancing()
	for _, e := range g.Log.Of(snapshot.LogRebalanceIgnored, snapshot.LogRebalanceAwaited) {
		endLogged := e.Ended || settled > e.At
		w := LoggedWait{LogEvent: e, Took: e.Lasted, Open: !endLogged && e.Present && mayBeRebalancing}
		_, end := g.logSpan(e.File)
		heartbeat := e.Lasted / time.Duration(max(1, e.Times-1))
		switch quiet := end.Sub(e.At); {
		case e.Timing == Untimed:
			w.Took = time.Duration(e.Times-1) * untimedHeartbeat
		case w.Open && e.Kind == snapshot.LogRebalanceAwaited:
			w.Took, w.Silent = w.Took+max(0, quiet), quiet > w.Took
		case quiet > OverdueFactor*heartbeat+episodeSlack:
			w.Open = false // it is no longer being told
		}
		waits = append(waits, w)
	}
	return waits
}

// LogCovers is the time from the first line to the last of the logs that tell of the group. It is not known without times.
func (g *Group) LogCovers() (span time.Duration, known bool) {
	first, last := snapshot.MaxTime, snapshot.Time(0)
	for _, file := range g.Snapshot.Log.Files {
		if file.Last != 0 && file.Recognised > 0 {
			from, to := g.logSpan(file.Name)
			first, last = min(first, from), max(last, to)
		}
	}
	return last.Sub(min(first, last)), last != 0
}

// LogIsShort reports whether the logs could lie wholly between two turns of a crash loop or an eviction loop.
func (g *Group) LogIsShort() bool {
	span, _ := g.LogCovers()
	return span < episodeGap
}
