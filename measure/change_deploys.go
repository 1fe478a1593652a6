package measure

import (
	"cmp"
	"slices"
	"time"
)

const (
	// rolloutStep is the longest that a rolling deploy is taken to wait between two members.
	rolloutStep = 3 * time.Minute
	// recentDeploy is how long after a deploy a fault may still be one that its release took time to show.
	recentDeploy = 30 * time.Minute
)

// Deploy is a run of members that were stopped, and of others that took their place. A
// broker cannot tell it from a restart of the same release.
type Deploy struct {
	Period
	// Replaced counts the members that left, and Of those that the group had when it began.
	Replaced, Of int
}

// deploys lists those that the timeline shows, oldest first. An evicted member that comes back is none.
func (g *Group) deploys() []*Deploy {
	stopped := slices.DeleteFunc(slices.Clone(g.Timeline.Departures), func(d *Departure) bool {
		return d.Reason.Blocked() || d.Reason == Finished || d.GroupSize == 0
	})
	var deploys []*Deploy
	for len(stopped) > 0 {
		n := 1
		for n < len(stopped) && stopped[n].At.Sub(stopped[n-1].At) <= rolloutStep {
			n++
		}
		if deploy := g.deployOf(stopped[:n]); deploy != nil {
			deploys = append(deploys, deploy)
		}
		stopped = stopped[n:]
	}
	return deploys
}

// deployOf pairs departures with the joins nearest to them, since a new member may start
// before or after the old one stops. It gives nil if nobody took their place.
func (g *Group) deployOf(left []*Departure) *Deploy {
	first := left[0]
	d := &Deploy{Period: Period{first.At, left[len(left)-1].At}}
	distance := func(j Join) time.Duration { return max(0, d.From.Sub(j.At), j.At.Sub(d.Until)) }
	joins := slices.DeleteFunc(slices.Clone(g.Timeline.Joins), func(j Join) bool { return j.At <= first.Joined || distance(j) > rolloutStep })
	if len(joins) == 0 {
		return nil
	}
	slices.SortStableFunc(joins, func(a, b Join) int { return cmp.Compare(distance(a), distance(b)) })
	for _, j := range joins[:min(len(joins), len(left))] {
		d.From, d.Until = min(d.From, j.At), max(d.Until, j.At)
	}
	for _, generation := range g.Timeline.Generations {
		if generation.At < d.From {
			d.Of = len(generation.Members)
		}
	}
	for _, departure := range left {
		if departure.Joined < d.From {
			d.Replaced++
		}
	}
	// A member that is killed stops its work a session before it leaves.
	if first.Reason != Clean {
		d.From = min(d.From, first.At.Add(-min(first.Quiet, g.LongestDeath(first.Member))))
	}
	return d
}

// placeDeploys holds each deploy against the time at which the group fell behind. That time is an estimate, so where the
// two are further apart than a commit or two, the speed in between says whose work it was.
func (g *Group) placeDeploys(ch *Change, behind partitionSet) {
	onset := ch.At
	for _, d := range g.deploys() {
		halfway := (g.speedBefore(behind, min(onset, d.From)) + ch.Speed.After) / 2
		oldWereSlow := d.From.Sub(onset) > lateAfter(defaultInterval) && behind.speedIn(Period{onset, d.From}) < halfway
		newKeptUp := onset.Sub(d.Until) > g.onsetError(onset) ||
			onset.Sub(d.Until) > leastOnsetError && behind.speedIn(Period{d.Until, onset}) > halfway
		switch {
		case oldWereSlow, d.From.Sub(onset) > g.onsetError(onset):
			ch.Later = d
		case !newKeptUp:
			ch.Deploy, ch.At = d, min(onset, d.From)
			if d.From > onset && ch.Speed.After < halfway {
				ch.At = d.From
			}
		case onset.Sub(d.Until) <= recentDeploy:
			ch.Earlier = d
		}
	}
}
