package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file reads the reason for a departure off the quiet before it.

const (
	// noticeDelay is how long the other members take to hear of a rebalance and
	// finish it: a default heartbeat, and a margin.
	noticeDelay = 4 * time.Second
	// promptRebalance is the longest that a rebalance takes when it waits for nobody: a few heartbeats.
	promptRebalance = 10 * time.Second
	// shortestOverrun is the least share of its poll limit for which an evicted member was quiet.
	shortestOverrun = 0.5
	// shortestExpiry is the least share of its session for which a dead member was quiet,
	// since its last heartbeat may have come a third of the session before its last commit.
	shortestExpiry = 2.0 / 3
	// shortestPollLimit is the least that anyone sets: brokers allow no shorter session either.
	shortestPollLimit = 6 * time.Second
)

// lastMoments is what is known of the time before a member left.
type lastMoments struct {
	// quiet runs from its last commit. It is shorter if the member took part in a rebalance since.
	quiet Bounds
	// backlog says that records were waiting: for waited since its last commit, and for age in all.
	backlog     bool
	waited, age time.Duration
	// unseen is the time between the last description that had it and the next.
	unseen time.Duration
	// commitUnseen says that its last commit came before anything known.
	commitUnseen bool
}

// window is the length of quiet that a reason leaves.
type window struct {
	reason           Reason
	applies          bool
	measured, length Bounds
}

func (w window) fits() bool { return w.applies && w.measured.overlaps(w.length) }

// reasonByQuiet measures the quiet before a departure, and holds it against the window of each reason.
func (g *Group) reasonByQuiet(d *Departure, before, after *Generation) Reason {
	partitions := g.PartitionsOf(d.Member.Assigned)
	last := g.lastMoments(d, partitions, before, after)
	// Commits that were removed later no longer show how a member ended.
	if d.Quiet = last.quiet.AtMost; len(partitions) == 0 || after.At < g.removed {
		return Unexplained
	}
	// History skips the number of a round that was abandoned, and the member may have left in any of them.
	if after.recorded && g.Kind == Classic {
		d.abandoned = after.Steps - 1
	}
	facts := g.ClientOf(d.Member).Facts()
	windows, fits := g.windowsByInterval(d, last), Unexplained
	if d.Member.RebalanceTimeout > 0 {
		windows = g.windowsByTimeouts(d.Member, facts, last)
	}
	if i := slices.IndexFunc(windows, window.fits); i >= 0 {
		fits = windows[i].reason
	}
	// A process that was replaced was not evicted, and did not leave cleanly if the rebalance had to wait.
	waitedFor := fits == Clean && after.At.Sub(after.Began) > promptRebalance
	mayHaveDied := fits.Blocked() || fits == Lapsed || waitedFor
	switch {
	case fits.Blocked() && d.abandoned > 1:
		return Unexplained
	case fits.Blocked() && facts.WhenBlocked == clients.Stays:
		return Expired // a client without a poll limit is never evicted for its poll loop
	case mayHaveDied && g.replacedWhileListed(d):
		return Expired
	case fits.Blocked() && len(after.Left) > 1 && g.heldUpByAnother(d):
		return Unexplained
	}
	return fits
}

// windowsByTimeouts lists the windows that a member's own timeouts give, the most telling first.
func (g *Group) windowsByTimeouts(m *snapshot.Member, facts clients.Facts, last lastMoments) []window {
	limit, session, interval := m.RebalanceTimeout, m.SessionTimeout, g.CommitInterval
	if session == 0 {
		session = g.SessionTimeout()
	}
	shortest, jitter := shareOf(limit, shortestOverrun), min(time.Second, limit/jitterParts)
	usual := min(interval.Usual, shortest, defaultInterval+commitJitter)
	// A timer can commit once more after the loop has blocked, and a poll loop cannot.
	// Either can have worked for a whole commit interval before it blocked.
	overrun := Bounds{max(limit-usual-jitter, shortest, usual+jitter), limit + min(interval.Usual, limit) + noticeDelay}
	if m.InstanceID != "" {
		overrun.AtMost += session // a static member does not leave; it stops heartbeating
	}
	expiry := Bounds{shareOf(session, shortestExpiry), session + interval.Longest + noticeDelay}

	evicted := []window{
		{Evicted, last.backlog, last.quiet, overrun},
		// A member that was idle at first can have blocked only on the record that ended that.
		{Evicted, last.backlog, exactly(last.waited), overrun},
		// A timer's commit after the block shortens the quiet, but leaves the record that dates the block.
		{Evicted, last.backlog && last.quiet.AtMost >= shortest-jitter, exactly(last.age), Bounds{max(limit-jitter, interval.Longest+2*jitter), limit + noticeDelay}},
	}
	expired := window{Expired, session > 0, last.quiet, expiry}
	bothFit := slices.ContainsFunc(evicted, window.fits) && last.quiet.AtMost >= session-noticeDelay
	blockEndsSession := last.backlog && facts.WhenBlocked == clients.StopsHeartbeating

	return slices.Concat(
		[]window{{Silent, expired.applies && (bothFit || blockEndsSession), last.quiet, expiry}},
		evicted,
		[]window{
			expired,
			{Clean, true, exactly(last.quiet.AtMost), Bounds{0, interval.Longest + noticeDelay}},
			// One that had stopped for less than its limit was stopped from outside.
			{Silent, last.backlog && interval.Known(), exactly(last.waited), atLeast(max(interval.overdue(), min(overrun.AtLeast, limit)))},
		})
}

// windowsByInterval lists the windows for a member whose timeouts are not known.
func (g *Group) windowsByInterval(d *Departure, last lastMoments) []window {
	interval := g.CommitInterval
	// Some clients commit nothing when they are shut down, so a short wait tells nothing.
	usual, telling := interval.Usual, min(OverdueFactor*interval.Usual, interval.Usual+samplingDelay)+time.Second
	if d.Joined != 0 {
		usual, telling = min(usual, defaultInterval), min(telling, noticeDelay) // no deploy stops a member that it has just started
	}
	longest := max(last.quiet.AtMost, last.waited)
	stopped := Bounds{longest - last.unseen, longest}
	return []window{
		{Clean, interval.Known(), stopped, Bounds{0, usual + timerJitter}},
		{Clean, !interval.Known() && d.Joined == 0, stopped, Bounds{0, noticeDelay}},
		// Where its last commit was not seen, the records may have waited for one commit interval before it stopped.
		{Lapsed, last.backlog && last.commitUnseen, exactly(last.waited), Bounds{telling, usual + shortestPollLimit}},
		{Silent, last.backlog, exactly(last.waited), atLeast(telling)},
	}
}

func (g *Group) lastMoments(d *Departure, partitions []*Partition, before, after *Generation) lastMoments {
	active, handover := d.Joined, g.handover(after)
	for _, p := range partitions {
		active = max(active, p.Commits.Until(handover).Last().At)
	}
	arrived, backlog := g.waitingAt(partitions, after)
	last := lastMoments{backlog: backlog, waited: after.Began.Sub(max(active, arrived)), age: after.Began.Sub(max(arrived, before.At))}
	if i := slices.IndexFunc(g.Live.Views, func(v snapshot.View) bool { return v.First == after.Began }); i > 0 {
		last.unseen = after.Began.Sub(g.Live.Views[i-1].Last)
	}
	if last.commitUnseen = active == 0; last.commitUnseen {
		// Its last commit was not seen, so only a backlog older than its peers' shows that it had stopped.
		active = max(arrived, g.Timeline.From)
		others := slices.DeleteFunc(slices.Clone(g.Whole.Partitions), func(p *Partition) bool { return slices.Contains(partitions, p) })
		ordinary, _ := g.waitingAt(others, after)
		last.waited = max(after.Began.Sub(active), ordinary.Sub(arrived))
	}
	last.quiet = Bounds{max(0, after.Began.Sub(max(active, before.At))), max(0, after.Began.Sub(active))}
	return last
}

// handover is the last instant at which a commit cannot be that of a generation's new owners. Those seen in
// the same sample as the generation may be theirs if it had settled, and otherwise are a leaver's last.
func (g *Group) handover(generation *Generation) snapshot.Time {
	half := g.resolution() / 2
	if slices.ContainsFunc(g.Live.Views, func(v snapshot.View) bool { return v.First == generation.At && v.State != snapshot.StateStable }) {
		return generation.At.Add(half) - 1
	}
	return generation.At.Add(-half) - 1
}

// waitingAt reports whether records were waiting when a rebalance began, and since when.
func (g *Group) waitingAt(partitions []*Partition, generation *Generation) (since snapshot.Time, waiting bool) {
	since = generation.Began
	handover := g.handover(generation)
	for _, p := range partitions {
		if p.Log == nil {
			continue
		}
		next := max(p.Start, p.CommittedAt(handover))
		if len(p.Moves) > 0 && p.Moves[0].At > handover && p.Moves[0].At > g.CommitsFrom() {
			next = p.Start // nothing had been committed yet
		}
		if p.EndAt(generation.Began)-next > MarkerLag {
			arrived, dated := p.ArrivedAt(next)
			if !dated {
				arrived = min(arrived, p.Moves.Until(handover).Last().At)
			}
			since, waiting = min(since, arrived), true
		}
	}
	return since, waiting
}

// SessionTimeout is the one that the broker sets for a KIP-848 group, or 0.
func (g *Group) SessionTimeout() time.Duration {
	switch {
	case !g.HasEpochs():
		return 0
	case g.Live.SessionTimeout > 0:
		return g.Live.SessionTimeout
	}
	return g.Snapshot.Cluster.Settings.ConsumerSessionTimeout
}
