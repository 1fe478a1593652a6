package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// readDelay is how long after a sample the history that goes with it may have been read.
const readDelay = 5 * time.Second

// checkHistory sets g.History to the history that can be believed. One that was not
// read to its end, or that does not agree with the live group, counts as unread.
func (g *Group) checkHistory() {
	h := g.Live.History
	unread := func(status snapshot.Status, reason string) {
		g.History = snapshot.History{Access: snapshot.Access{Status: status, Reason: reason}}
	}
	switch {
	case !h.Access.OK():
		unread(h.Access.Status, h.Access.Reason)
	case h.Through == 0:
		unread(snapshot.StatusFailed, "the read did not reach the end of the group's partition")
	case len(h.Generations) == 0 && len(h.Commits) == 0:
		unread(snapshot.StatusAbsent, "what was read of __consumer_offsets holds nothing of this group")
	case !hasLiveMembers(g.Live) || !hasLiveCommits(g.Live):
		unread(snapshot.StatusAbsent, "what was read of __consumer_offsets does not agree with the live group")
	default:
		g.History = h
	}
}

// hasLiveMembers reports whether history knows a member of the first description that
// had any. A group that has not rebalanced for long may have no generation in it at all.
func hasLiveMembers(live *snapshot.Group) bool {
	i := slices.IndexFunc(live.Views, func(v snapshot.View) bool {
		return v.State == snapshot.StateStable && len(v.Members) > 0 && v.First <= live.History.Through
	})
	if i < 0 || len(live.History.Generations) == 0 {
		return true
	}
	described := byID(live.Views[i].Members)
	return slices.ContainsFunc(live.History.Generations, func(generation snapshot.Generation) bool {
		return slices.ContainsFunc(generation.Members, func(m snapshot.Member) bool { return described[m.ID] != nil })
	})
}

// hasLiveCommits reports whether history has the sampled commits of most partitions on
// which it should. It lacks a partition only if that was not committed within its span.
func hasLiveCommits(live *snapshot.Group) bool {
	if live.Type == snapshot.TypeShare {
		return true // its offsets are kept elsewhere
	}
	h := &live.History
	agreeing, differing := 0, 0
	i := 0 // both lists are sorted
	for _, sampled := range live.Commits {
		read := sampled.Offsets.Until(h.Through)
		for i < len(h.Commits) && h.Commits[i].Compare(sampled) < 0 {
			i++
		}
		found := i < len(h.Commits) && h.Commits[i].Compare(sampled) == 0
		switch {
		case len(read) == 0, !found && len(read) == 1:
		case found && mayHold(h.Commits[i].Offsets, read.Last().Offset, h.Newest):
			agreeing++
		default:
			differing++
		}
	}
	nothingToCompare := len(h.Commits) == 0 || len(live.Commits) == 0
	return agreeing >= differing && (agreeing > 0 || nothingToCompare)
}

// mayHold reports whether a sampled offset is among some commits. History keeps only the last
// commit of each second, so the offset may also lie between two that were made just now.
func mayHold(commits snapshot.Series, offset int64, newest snapshot.Time) bool {
	for i, commit := range slices.Backward(commits) {
		between := commit.Offset > offset && (i == 0 || commits[i-1].Offset < offset) && newest.Sub(commit.At) <= readDelay
		if commit.Offset == offset || between {
			return true
		}
	}
	return false
}

// Earlier releases stopped sampling a group once it was decided, and went on reading the topics
// and the history that it shared with others. Held against its last commits, that later evidence
// would show a lag that never was, so such a group is judged as of its own last sample.

// Staleness is how long before the end of the run the group was last sampled.
func (g *Group) Staleness() time.Duration {
	if g.Live == nil || g.Live.Taken == 0 {
		return 0
	}
	return max(0, g.Snapshot.Taken.Sub(g.Live.Taken))
}

func (g *Group) dropLaterHistory() {
	if g.Staleness() == 0 {
		return
	}
	live := *g.Live
	h := &live.History
	cutoff := live.Taken + max(0, h.Newest-g.Snapshot.Taken)
	h.Through, h.Newest = min(h.Through, live.Taken), min(h.Newest, cutoff)
	if i := slices.IndexFunc(h.Generations, func(later snapshot.Generation) bool { return later.At > cutoff }); i >= 0 {
		h.Generations = h.Generations[:i]
	}
	h.Commits = slices.Clone(h.Commits)
	for i := range h.Commits {
		h.Commits[i].Offsets = h.Commits[i].Offsets.Until(cutoff)
	}
	g.Live = &live
}

// logAsSampled gives a partition's log as it stood at the group's last sample.
func (g *Group) logAsSampled(log *snapshot.Partition) *snapshot.Partition {
	taken := g.Live.Taken
	if log.Seen <= taken || log.End[0].At > taken {
		return log
	}
	then := *log
	then.Seen, then.Start, then.End, then.Stable = taken, log.Start.Until(taken), log.End.Until(taken), log.Stable.Until(taken)
	return &then
}
