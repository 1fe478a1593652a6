package logs

import (
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// notableWait is the shortest rebalance that is an event once it has ended.
	notableWait = 10 * time.Second
	// A member is told of a rebalance at each heartbeat. Lines further apart than slowestHeartbeat are
	// about different rebalances, and so are those usualHeartbeat apart if the log would not show a join between them.
	usualHeartbeat   = 10 * time.Second
	slowestHeartbeat = 2 * time.Minute
	// leastReminders is how often a member has to be told before it is known not to answer.
	leastReminders = 3
)

// wait follows a consumer, or a coordinator's group, from the start of a rebalance to its end.
type wait struct {
	began moment
	last  entry
	lines int32
	// asked says that it has asked to join, so that it waits for others.
	asked bool
}

func (w *wait) add(e *entry, asked bool) {
	if w.lines == 0 {
		w.began = momentOf(&e.LogEvent)
	}
	w.last, w.lines, w.asked = *e, w.lines+1, w.asked || asked
}

// event tells of the wait so far. It is nil if the lines show no more than that a rebalance began.
func (w *wait) event() *entry {
	if !w.asked && w.lines < leastReminders {
		return nil
	}
	e := w.last
	e.Kind, e.Cause, e.Reason = snapshot.LogRebalanceIgnored, "", ""
	e.Times, e.Lasted = w.lines, e.At.Sub(w.began.at)
	if w.asked {
		e.Kind = snapshot.LogRebalanceAwaited
	}
	return &e
}

// endWait keeps a wait that was long. end is the line that ends it, or the wait's own last line.
func (n *narrator) endWait(w *wait, end moment) {
	if e := w.event(); e != nil && end.at.Sub(w.began.at) >= notableWait {
		e.At, e.Lasted, e.Ended = end.at, end.at.Sub(w.began.at), true
		n.keep(e)
	}
	*w = wait{}
}

// keepOpenWait keeps a wait whose end is not in the log, unless the log ends as it begins.
func (n *narrator) keepOpenWait(w *wait, end moment) {
	if e := w.event(); e != nil && end.line != 0 && (end.at == 0 || !w.began.within(notableWait, end)) {
		n.keep(e)
	}
}

// followWait notes what a client's line tells of the rebalance that its consumer is in.
func (n *narrator) followWait(c *consumer, s *sighting, e *entry) {
	w, now := &c.wait, momentOf(&e.LogEvent)
	last := momentOf(&w.last.LogEvent)
	// A reminder, or a request to join, is logged at the level of the join. kafkajs logs the request as a warning.
	wouldShowJoin := c.logsJoins || s.reminder || s.role == joining && s.origin != kafkaJS
	gap := usualHeartbeat
	if wouldShowJoin {
		gap = slowestHeartbeat
	}
	switch {
	case s.role == rebalancing, s.role == joining, s.reminder:
		if !w.asked && !last.within(gap, now) {
			n.endWait(w, last)
		}
		w.add(e, s.role == joining && wouldShowJoin)
	case s.isJoin() && last.within(longestRebalance+slowestHeartbeat, now) && (w.asked || last.within(gap, now)):
		n.endWait(w, now)
	case s.isJoin(), s.kind != "" && s.kind != snapshot.LogRebalance && s.kind != snapshot.LogCommitFailed:
		n.endWait(w, last)
	}
}

// followGroupWait does the same for a classic group in a coordinator's log.
func (n *narrator) followGroupWait(s *sighting, e *entry) {
	w := n.preparing[e.Group]
	switch {
	case s.role == trigger:
		// A log that was searched for these lines has no others, but each names the generation that the last one led to.
		if w != nil && e.Generation == w.last.Generation+1 {
			ended := *e
			ended.Kind, ended.Cause, ended.MemberID = snapshot.LogGeneration, "", ""
			n.keep(&ended)
		}
		w = new(wait)
		w.add(e, true)
		w.last.MemberID = "" // who set it off is not who holds it up
		remember(n.preparing, e.Group, w)
	case s.kind == snapshot.LogGeneration:
		if n.logsGenerations = true; w != nil && e.Generation == w.last.Generation+1 {
			n.endWait(w, momentOf(&e.LogEvent))
		}
		delete(n.preparing, e.Group)
	case s.role == unloaded:
		delete(n.preparing, e.Group)
	}
}
