package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// This file says whether rebalances keep coming, and how one that is under way stands, for every rule that asks.

// longestRejoin is the most by which long batches stretch the time that a rebalance is given.
const longestRejoin = 4

// awaitRebalance is the outcome of a rule that cannot judge during a rebalance.
func (in Input) awaitRebalance(atStake report.Severity) Outcome {
	if in.rebalanceIsStuck() {
		return skip("the rebalance has to finish first")
	}
	return unknown("a rebalance was still under way when the window ended; a longer --window would see it through", atStake).pendingIf(true)
}

func (in Input) rebalanceIsStuck() bool {
	limit := in.Thresholds.RebalanceStuckAfter
	if in.CommitInterval.Known() {
		limit = max(limit, min(measure.OverdueFactor*in.CommitInterval.Allowance(), longestRejoin*limit)) // a member rejoins after its batch
	}
	return in.Rebalancing() && in.rebalanceAge() >= limit
}

// rebalanceAge is how long the rebalance has run at least: as watched, or as earlier evidence dates it.
func (in Input) rebalanceAge() time.Duration {
	age, limit := in.RebalancingFor, in.Ago(max(in.Timeline.LastRebalance(), in.Timeline.From))
	if age < in.Watched-secondLook {
		return age
	}
	if in.HasEpochs() {
		return max(age, limit)
	}
	// Records have waited, and not one commit has come from any member.
	waiting := filter(in.Assignments(), func(a *measure.Assignment) bool { return a.SinceCommit.AtMost > 0 })
	if len(waiting) < 2 || !in.CommitInterval.Known() {
		return age
	}
	for _, a := range waiting {
		limit = min(limit, a.SinceCommit.AtLeast)
	}
	return max(age, limit-in.CommitInterval.Longest)
}

// blocker names the member that the others wait for, with the reason as a predicate.
func (in Input) blocker() (*measure.Member, string) {
	if in.HasEpochs() {
		view := in.Live.Views[len(in.Live.Views)-1]
		for _, m := range in.Members {
			if m.Epoch != snapshot.EpochAway && m.Epoch < view.AssignmentEpoch {
				return m, "has not given up the partitions that it must"
			}
		}
		return nil, ""
	}
	holders := filter(in.Members, func(m *measure.Member) bool { return m.SinceCommit.AtMost > 0 && m.Committed != 0 })
	slices.SortStableFunc(holders, func(a, b *measure.Member) int { return cmp.Compare(b.SinceCommit.AtLeast, a.SinceCommit.AtLeast) })
	if len(holders) < 2 {
		return nil, ""
	}
	lead := holders[0].SinceCommit.AtLeast - holders[1].SinceCommit.AtMost
	if lead <= holders[0].CommitInterval.Longest {
		return nil, ""
	}
	return holders[0], "stopped committing " + words.Duration(lead) + " before any other member"
}

// adviseAwaitingRebalance is for lag that a rebalance causes which may yet end by itself.
func (in Input) adviseAwaitingRebalance(f *Finding) {
	if m, why := in.blocker(); m != nil {
		f.say("A rebalance is waiting for %s, which %s.", m.Name, why)
		if left := m.SessionTimeout - in.rebalanceAge(); left > 0 {
			f.say("If that member was killed, the rebalance ends in at most %s.", words.Duration(left))
		}
	}
	f.advise("Nobody can commit until the rebalance ends, so check again after that. Adding or restarting members would start it anew.")
}

// churning reports whether rebalances keep coming for another reason than a deploy.
func (in Input) churning() bool {
	c, episode, often := &in.Churn, in.Churn.Rebalances, in.Thresholds.FrequentRebalances
	switch {
	case c.Evictions.Ongoing() && in.evictionsCostRebalances():
		return in.Timeline.Count() > 0
	case !episode.Ongoing():
		return false
	case !in.Timeline.Long:
		return c.Repeats > 0 && episode.Count >= often/2 // as many again may have come before the window
	}
	// The log of a member that stays has every generation and no reason, and Connect rebalances for each change of a connector.
	causesUnseen := in.Timeline.Since(episode.First)[0].Logged != nil || in.Kind == measure.Connect
	outlastsDeploy := causesUnseen && episode.Last.Sub(episode.First) >= longestDeploy
	return episode.Count >= often && (c.Repeats >= loopRepeats || outlastsDeploy || in.moreThanADeploy())
}

// evictionsCostRebalances reports whether the latest run of evictions is more than one member's leaving.
func (in Input) evictionsCostRebalances() bool {
	evictions := in.Churn.Evictions
	return evictions.Count > 1 || in.Timeline.CountSince(evictions.First) > 1
}

// endsWithinReach reports whether a run of events would be over within the window, if no further one came.
func (in Input) endsWithinReach(e measure.Episode) bool {
	return in.Live != nil && e.Ongoing() && e.EndsIn <= withinReach
}

// onlyWatched is the outcome of a rate rule that did not fire on a short timeline.
func (in Input) onlyWatched(seen string) Outcome {
	return skip(fmt.Sprintf("%s in the %s that could be seen; history would show the last %s", seen, words.Duration(in.Ago(in.Timeline.From)), words.Duration(max(in.Snapshot.Since, time.Minute))))
}

// unsettled reports whether there is no assignment to judge, and how the rule then ends.
func (in Input) unsettled(atStake report.Severity) (Outcome, bool) {
	switch {
	case len(in.Members) == 0:
		return skip(noMembers), true
	case in.Rebalancing():
		return in.awaitRebalance(atStake), true
	}
	return Outcome{}, false
}

// unchangedFor is how long the group has been seen exactly as it is now.
func (in Input) unchangedFor() time.Duration {
	view := in.Live.Views[len(in.Live.Views)-1]
	return view.Last.Sub(view.First)
}

// betweenRounds reports whether the assignment may be only the first half of a cooperative one.
func (in Input) betweenRounds() bool {
	return in.HasMembership() && len(in.Unowned.Partitions) > 0 && in.unchangedFor() < in.Thresholds.UnownedAfter
}
