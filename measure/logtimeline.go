package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// logWindow is how far back a log counts when --since does not say.
	logWindow = time.Hour
	// sameMoment is how far apart two hosts may log one request.
	sameMoment = 5 * time.Second
	// longestSession is the most by which a broker's word on a member that
	// stopped heartbeating can trail the member's own, at usual settings.
	longestSession = 5 * time.Minute
)

// departureKinds has the kinds that say more first.
var departureKinds = []snapshot.LogKind{
	snapshot.LogPollTimeout, snapshot.LogCleanLeave, snapshot.LogMembershipLost,
	snapshot.LogMissedJoin, snapshot.LogSessionExpired, snapshot.LogUnexplainedLeave,
}

// idleCauses set off a rebalance although no member comes or goes.
var idleCauses = []snapshot.LogCause{snapshot.CauseMetadata, snapshot.CauseSubscription, snapshot.CauseEnforced}

// mergeDepartures makes one event of a client's and a broker's account of the
// same departure. The one that says more is kept.
func (l *Log) mergeDepartures() {
	// A client names itself when it joins, but not in every warning.
	ids := map[consumer]string{}
	for i := range l.Events {
		switch e := &l.Events[i]; {
		case e.byBroker():
		case e.Kind == snapshot.LogGeneration:
			ids[e.consumer()] = e.MemberID
		case e.Kind == snapshot.LogPollTimeout && e.MemberID == "":
			e.MemberID = ids[e.consumer()]
		}
	}

	departures := l.Of(departureKinds...)
	paired := map[*LogEvent]bool{}
	for i, later := range departures {
		for _, earlier := range slices.Backward(departures[:i]) {
			if later.At.Sub(earlier.At) > longestSession {
				break
			}
			if paired[earlier] || !sameDeparture(earlier, later) {
				continue
			}
			kept, dropped := earlier, later
			if later.saysMoreThan(earlier) {
				kept, dropped = later, earlier
			}
			kept.MemberID, dropped.Kind = cmp.Or(kept.MemberID, dropped.MemberID), ""
			paired[earlier], paired[later] = true, true
			break
		}
	}
	l.Events = slices.DeleteFunc(l.Events, func(e LogEvent) bool { return e.Kind == "" })
}

// saysMoreThan compares two accounts of one departure. Of two that are of one kind, the client's names its process.
func (e *LogEvent) saysMoreThan(other *LogEvent) bool {
	if e.Kind == other.Kind {
		return other.byBroker()
	}
	return slices.Index(departureKinds, e.Kind) < slices.Index(departureKinds, other.Kind)
}

func sameDeparture(earlier, later *LogEvent) bool {
	// A static member that overruns sends no leave, and a client hears late that it was removed.
	trails := later.Kind == snapshot.LogSessionExpired && earlier.Kind == snapshot.LogPollTimeout || later.Kind == snapshot.LogMembershipLost
	switch {
	case earlier.byBroker() == later.byBroker(), !trails && later.At.Sub(earlier.At) > sameMoment:
		return false
	case earlier.MemberID != "" && later.MemberID != "":
		return earlier.MemberID == later.MemberID
	}
	// A broker knows a static member by its instance id, and a KIP-848 member by no name at all.
	nameless := earlier.ClientID == "" || later.ClientID == ""
	byInstance := earlier.InstanceID == later.ClientID || earlier.ClientID == later.InstanceID
	return earlier.ClientID == later.ClientID || nameless || byInstance
}

// addLogs adds to the timeline what the logs know of the time before the cluster's own
// evidence, and gives the cluster's rebalances their logged triggers.
func (g *Group) addLogs() {
	t, l := &g.Timeline, &g.Log
	if len(l.Events) == 0 {
		return
	}
	clusterFrom := cmp.Or(t.From, snapshot.MaxTime)
	from := g.Now
	for _, e := range l.Events {
		first, _ := g.logSpan(e.File)
		from = min(from, first, e.At)
	}
	if from = max(from, g.Now.Add(-cmp.Or(g.Snapshot.Since, logWindow))); from < clusterFrom {
		t.From, t.Exact = from, false
	}

	var earlier []Rebalance
	for _, r := range l.rebalances() {
		t.Long = true
		if i := slices.IndexFunc(t.Rebalances, func(seen Rebalance) bool { return seen.Number == r.Number }); i >= 0 {
			t.Rebalances[i].Trigger, t.Rebalances[i].Unprompted = r.Trigger, r.Unprompted || t.Rebalances[i].Unprompted
		} else if r.At >= t.From && r.At < clusterFrom {
			earlier = append(earlier, r)
		}
	}
	t.Rebalances = append(earlier, t.Rebalances...)

	joins, departures := g.loggedMembers()
	t.Joins = append(slices.DeleteFunc(joins, func(j Join) bool { return j.At < t.From || j.At >= clusterFrom }), t.Joins...)
	t.Departures = append(t.Departures, slices.DeleteFunc(departures, func(logged *Departure) bool { return g.clusterAccountsFor(logged, clusterFrom) })...)
}

// clusterAccountsFor reports whether the cluster's evidence, which starts at a time, has a logged departure or would have it.
func (g *Group) clusterAccountsFor(logged *Departure, from snapshot.Time) bool {
	shown := g.Timeline.Departures
	switch reason := g.ownReason(logged); {
	case slices.ContainsFunc(shown, func(d *Departure) bool { return d.Logged == logged.Logged }):
		return true
	case logged.At < from:
		return false
	case reason.Blocked(), reason == Removed:
		// The cluster has yet to notice a member that has only just given up, or a static one.
		return slices.ContainsFunc(shown, func(d *Departure) bool {
			return d.Logged == nil && d.byQuiet.Blocked() && d.At.Sub(logged.At).Abs() <= max(sameMoment, d.Quiet)
		})
	}
	return true
}

// rebalances lists each logged generation once, however many logged it.
func (l *Log) rebalances() []Rebalance {
	var rebalances []Rebalance
	var trigger *LogEvent
	seen := map[int32]snapshot.Time{}
	for i := range l.Events {
		switch e := &l.Events[i]; {
		case e.Kind == snapshot.LogGeneration:
			steps := 1
			at, again := seen[e.Generation]
			seen[e.Generation] = e.At
			if n := len(rebalances); again && (e.At.Sub(at) <= episodeGap || rebalances[n-1].Number == e.Generation) {
				continue
			} else if n > 0 && e.At.Sub(rebalances[n-1].At) <= episodeGap {
				// A member that left logs no generation until it is back, so one line stands for both.
				steps = stepsBetween(rebalances[n-1].Number, e.Generation)
			}
			rebalances = append(rebalances, Rebalance{
				At: e.At, Number: e.Generation, Steps: steps, Changes: steps, Logged: e,
				Trigger: trigger, Unprompted: trigger != nil && slices.Contains(idleCauses, trigger.Cause),
			})
			trigger = nil
		case e.Kind == snapshot.LogRebalance, slices.Contains(departureKinds, e.Kind):
			if trigger == nil || e.At.Sub(trigger.At) > episodeGap || e.tellsMoreThan(trigger) {
				trigger = e
			}
		}
	}
	markRejoinLoops(rebalances)
	return rebalances
}

// tellsMoreThan reports whether an event is the better account of what set off
// a rebalance than an earlier one.
func (e *LogEvent) tellsMoreThan(earlier *LogEvent) bool {
	vague := []snapshot.LogCause{snapshot.CauseUnknown, snapshot.CauseRejoin, snapshot.CauseLeave}
	return slices.Contains(vague, earlier.Cause) && e.Cause != snapshot.CauseJoin && !slices.Contains(vague, e.Cause)
}

// loggedMembers lists the joins and departures in the logs. A consumer that starts
// again has left in between, even if it did not live to log that.
func (g *Group) loggedMembers() (joins []Join, departures []*Departure) {
	l := &g.Log
	// Pods with one client id, in a log without prefixes, log each generation more than once.
	shared, latest := map[consumer]bool{}, map[consumer]int32{}
	for _, e := range l.Of(snapshot.LogGeneration) {
		shared[e.consumer()] = shared[e.consumer()] || latest[e.consumer()] >= e.Generation
		latest[e.consumer()] = e.Generation
	}
	hasBroker := l.HasCoordinators()

	joined, started, running := map[string]snapshot.Time{}, map[consumer]snapshot.Time{}, map[consumer]bool{}
	depart := func(e *LogEvent) {
		d := &Departure{Member: e.member(), Name: e.Who(), At: e.At, Joined: joined[e.MemberID], Quiet: l.pollInterval(), Logged: e}
		if c := e.consumer(); !e.byBroker() && !shared[c] {
			d.Joined, started[c], running[c] = max(d.Joined, started[c]), e.At, false
		}
		departures = append(departures, d)
	}
	for i := range l.Events {
		switch e := &l.Events[i]; {
		case slices.Contains(departureKinds, e.Kind):
			depart(e)
		case e.Cause != snapshot.CauseJoin:
		case e.byBroker():
			if e.MemberID != "" {
				joined[e.MemberID] = e.At
			}
			joins = append(joins, Join{At: e.At, Member: e.member(), Logged: e})
		case !hasBroker:
			if running[e.consumer()] && !shared[e.consumer()] {
				depart(e)
			}
			started[e.consumer()], running[e.consumer()] = e.At, true
			joins = append(joins, Join{At: e.At, Member: e.member(), Logged: e})
		}
	}
	return joins, departures
}

// pollInterval is the least time between one member's evictions, if a dump gives it.
func (l *Log) pollInterval() time.Duration {
	if len(l.Configs) == 0 {
		return 0
	}
	interval, _ := l.Configs[len(l.Configs)-1].Settings[snapshot.KeyPollInterval].Duration()
	return max(0, min(interval, episodeGap))
}

// lineAbout finds what a log says of a departure that the cluster showed, or gives nil.
func (g *Group) lineAbout(d *Departure, before *Generation) *LogEvent {
	// A line with a client id that several members have could be any one's.
	ownClientID := d.byQuiet.Blocked() || !slices.ContainsFunc(before.Members, func(m snapshot.Member) bool {
		return m.ID != d.Member.ID && m.ClientID == d.Member.ClientID
	})
	around := Period{before.At.Add(-longestSession), d.At.Add(sameMoment)}
	for _, e := range slices.Backward(g.Log.Of(append(departureKinds, snapshot.LogFenced)...)) {
		onlyClientID := e.MemberID == "" && e.ClientID != ""
		named := onlyClientID && e.ClientID == d.Member.ClientID && ownClientID && e.At >= before.At.Add(-sameMoment)
		fenced := e.Kind == snapshot.LogFenced && d.Member.InstanceID != "" && cmp.Or(e.InstanceID, d.Member.InstanceID) == d.Member.InstanceID
		if around.Holds(e.At) && (e.MemberID == d.Member.ID || named || fenced) {
			return e
		}
	}
	return nil
}

// AsTrigger says an event as the reason for a rebalance. It is empty for nil and for an unknown reason.
func (e *LogEvent) AsTrigger() string {
	switch {
	case e == nil:
		return ""
	case e.Kind == snapshot.LogRebalance:
		return e.Cause.Reason()
	}
	return departureCauses[e.Kind].Reason()
}

var departureCauses = map[snapshot.LogKind]snapshot.LogCause{
	snapshot.LogPollTimeout: snapshot.CausePollTimeout, snapshot.LogSessionExpired: snapshot.CauseSessionExpiry,
	snapshot.LogCleanLeave: snapshot.CauseLeave, snapshot.LogUnexplainedLeave: snapshot.CauseLeave,
	snapshot.LogMissedJoin: snapshot.CauseMissedJoin,
}
