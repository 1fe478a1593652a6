package measure

import (
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Reason is why a member left. Only a log states it, but each reason
// leaves its own length of quiet between the last commit and the departure.
type Reason int

// The reasons for leaving.
const (
	// Unexplained fits no reason, or had no work, so that its quiet says nothing.
	Unexplained Reason = iota
	// Clean committed to the end, as a member does that is shut down.
	Clean
	// Finished is the clean end of a run of a scheduled job.
	Finished
	// Expired was quiet for a session timeout: it died or lost the network.
	Expired
	// Removed logged that it had been put out of the group, so its process lived on.
	Removed
	// Fenced lost its instance id to another process.
	Fenced
	// Evicted was quiet for a poll interval with records waiting.
	Evicted
	// Silent stopped with records waiting, for a time that does not tell an
	// eviction from a crash.
	Silent
	// Lapsed stopped with records waiting, for less than any poll limit that is used in practice.
	Lapsed
)

// Blocked reports whether the reason fits a blocked poll loop.
func (r Reason) Blocked() bool { return r == Evicted || r == Silent }

// Died reports whether the reason fits a session that timed out.
func (r Reason) Died() bool { return r == Expired || r == Lapsed }

// outnumbered is how many restarts for each silent departure make it one of them. With fewer, both may be faults of their own.
const outnumbered = 3

// decideReasons is the one place that says why members left. Each step narrows what the one before has left open.
func (g *Group) decideReasons(runsEvery time.Duration, outages []Outage) {
	departures := g.Timeline.Departures
	for _, d := range departures {
		if d.Reason = g.ownReason(d); d.Reason.Blocked() && d.Logged == nil && g.silencedBy(outages, d) {
			d.Reason = Expired
		}
	}
	loop := crashLoopAmong(departures)
	for _, d := range departures {
		if g.ProcessFate(d) != ProcessLived {
			d.Reason = loop.reasonFor(d)
		}
	}
	if g.Churn.Job = g.findJob(); runsEvery > 0 && g.Kind != NotSeen {
		g.Churn.Job = g.declaredJob(runsEvery)
	}
	for _, d := range departures {
		if g.Churn.Job != nil && (d.Reason == Clean || d.Reason == Unexplained) {
			d.Reason = Finished
		}
	}
}

// ownReason is what the evidence about one departure says: a log beats its pod's restarts, and those beat the quiet before it.
func (g *Group) ownReason(d *Departure) Reason {
	reason := d.byQuiet
	mayHaveDied := reason.Blocked() || reason == Unexplained || reason == Lapsed
	if mayHaveDied && g.ProcessFate(d) == ProcessDied {
		reason = Expired
	}
	if d.Logged == nil {
		return reason
	}
	facts := g.ClientOf(d.Member).Facts()
	// A blocked member of these kinds ends in a session timeout, as one that crashed does.
	expiresWhenBlocked := d.Member.InstanceID != "" || g.HasEpochs() || !facts.HasPollLimit()
	switch kind := d.Logged.Kind; {
	case kind == snapshot.LogPollTimeout:
		return Evicted
	case kind == snapshot.LogCleanLeave:
		return Clean
	case kind == snapshot.LogFenced:
		return Fenced
	case kind == snapshot.LogUnexplainedLeave && reason.Died():
		return Unexplained
	case kind == snapshot.LogSessionExpired && (!reason.Blocked() || !expiresWhenBlocked):
		return Expired
	case kind == snapshot.LogMembershipLost && facts.WhenBlocked == clients.StopsHeartbeating:
		return Silent
	case kind == snapshot.LogMembershipLost && !reason.Blocked():
		return Removed
	}
	return reason
}

// crashLoop counts what the departures that the cluster showed have in common. It is empty if one of them surely was an eviction.
type crashLoop struct {
	restarts, silent int
	deaths           map[string]int
}

func crashLoopAmong(departures []*Departure) (loop crashLoop) {
	for _, d := range departures {
		sure := d.Logged != nil || (d.Reason == Evicted && d.abandoned <= 0)
		switch {
		case d.GroupSize == 0:
			continue
		case d.Reason.Blocked() && sure:
			return crashLoop{}
		case d.Reason.Blocked():
			loop.silent++
		case d.Joined != 0:
			loop.restarts++
		}
		if d.Reason == Expired {
			if loop.deaths == nil {
				loop.deaths = map[string]int{}
			}
			loop.deaths[d.Name]++
		}
	}
	return loop
}

// reasonFor clears the doubt of a silent departure in a crash loop: that of a member which is known to have
// died at other times, or one of a few among many restarts, for which one early last commit is enough.
func (loop crashLoop) reasonFor(d *Departure) Reason {
	switch deaths := loop.deaths[d.Name]; {
	case !d.Reason.Blocked(), d.GroupSize == 0, loop.silent == 0:
	case deaths > 1, deaths > 0 && len(loop.deaths) > 1:
		return Expired
	case d.Quiet < defaultSession && loop.restarts >= outnumbered*loop.silent:
		return Unexplained
	}
	return d.Reason
}
