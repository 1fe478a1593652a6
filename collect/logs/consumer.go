package logs

import (
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// straggleTime is how long answers to requests that were on their way go on arriving after a join or a leave.
	straggleTime = 5 * time.Second
	// longestRebalance is the usual rebalance timeout. A member is also busy with a batch for no longer than that.
	longestRebalance = 5 * time.Minute
	// shortestStay is the least time between two losses of membership, in a log that does not show the join between them.
	shortestStay = 30 * time.Second
)

// consumerID is whom a client's line is about, as far as the line tells.
type consumerID struct {
	stream        *stream
	group, client string
}

// consumer follows one consumer in and out of its group. A client tells of one
// departure in many lines and wordings, some of them minutes after it.
type consumer struct {
	// logsJoins says that the log would show a return to the group.
	logsJoins bool
	rebalance rebalanceTimes

	// departure is why the consumer is out of its group, and empty while it is in.
	departure snapshot.LogKind
	// departed is when it went or, after a poll timeout, when it found that out.
	departed moment
	// unaware says that it is still busy with the batch that it overran.
	unaware bool
	// complained is its latest line about being out.
	complained moment
	// leaver is the member id of its latest clean leave, and straggled the latest step of a leave after which requests may still be refused.
	leaver    string
	straggled moment

	// held is an event that the next lines may still explain better, and heldRole the role of its message.
	held     *entry
	heldRole role
	// session is the start of a generation whose number is yet to be logged.
	session *entry

	coordinator coordinatorRun
	wait        wait
	// outside says that it has called assign(), and so is no member.
	outside bool
}

// rebalanceTimes are the latest steps of a rebalance that a consumer has logged.
type rebalanceTimes struct{ told, asked, joined moment }

func (r *rebalanceTimes) note(s *sighting, now moment) {
	switch {
	case s.role == rebalancing:
		r.told = now
	case s.role == joining:
		r.asked = now
	case s.isJoin():
		*r = rebalanceTimes{joined: now}
	}
}

func (r *rebalanceTimes) underWay(now moment) bool {
	// Without times, the lines after a join may be of any later moment.
	justJoined := now.at != 0 && r.joined.within(straggleTime, now)
	return r.told.within(longestRebalance, now) || r.asked.within(longestRebalance, now) || justJoined
}

func (s *sighting) isJoin() bool { return s.role == joined || s.kind == snapshot.LogGeneration }

func (n *narrator) consumer(id consumerID) *consumer {
	c := n.known[id]
	if c == nil {
		if len(n.consumers) >= maxRemembered {
			n.closeConsumers(moment{})
		}
		c = &consumer{}
		n.known[id], n.consumers = c, append(n.consumers, c)
	}
	return c
}

// closeConsumers stores what the consumers have held back. end is that of the log, if it has been reached.
func (n *narrator) closeConsumers(end moment) {
	for _, c := range n.consumers {
		n.release(c)
		if loop := c.coordinator.loop(end, n.file.Zoneless); loop != nil {
			n.keep(loop)
		}
		n.keepOpenWait(&c.wait, end)
	}
	n.consumers = nil
	clear(n.known)
}

func (n *narrator) release(c *consumer) {
	if c.held != nil {
		n.keep(c.held)
		c.held = nil
	}
}

func (n *narrator) hold(c *consumer, s *sighting, e *entry) {
	n.release(c)
	c.held, c.heldRole = new(*e), s.role
}

// holds reports whether an event of a kind has been held back for no more than a moment.
func (c *consumer) holds(kind snapshot.LogKind, now moment) bool {
	return c.held != nil && c.held.Kind == kind && momentOf(&c.held.LogEvent).within(burstTime, now)
}

// follow notes what a line tells of its consumer, and reports whether its event stands as it is.
func (n *narrator) follow(s *sighting, e *entry) bool {
	if s.kind == "" && s.role == 0 {
		return false
	}
	c, now := n.consumer(consumerID{s.stream, e.Group, e.ClientID}), momentOf(&e.LogEvent)
	c.rebalance.note(s, now)
	s.stream.stirred.note(s, now)
	c.coordinator.note(s, e)
	n.followWait(c, s, e)

	switch {
	case s.role == assigns && e.Group != "":
		c.outside, s.stream.outsider = true, c
	case s.role == subscribes:
		c.outside = false
	case e.Kind == snapshot.LogMembershipLost && c.outside:
		e.Kind, e.Reason, c.complained = snapshot.LogCommitFromOutside, "", now
	case s.isJoin():
		c.logsJoins, c.departure, c.outside = true, "", false
		if c.leaver != "" && e.MemberID == c.leaver {
			c.leaver, c.straggled = "", now
		}
		if s.role == joined && c.session == nil {
			c.session = new(*e)
		}
	case s.role == sessionEnd && c.session != nil:
		c.session.Kind, c.session.Generation, c.session.MemberID = snapshot.LogGeneration, e.Generation, e.MemberID
		if e.Generation > 0 {
			n.keep(c.session)
		}
		c.session = nil
	case s.role == sentLeave:
		c.straggled = now
	case s.role == carriesOn:
		// In a log of several members, this may be another one's answer to the leave.
		if c.holds(snapshot.LogCleanLeave, now) && !c.rebalance.told.within(straggleTime, now) {
			c.held.Kind = snapshot.LogPollTimeout
			c.depart(s.stream, snapshot.LogPollTimeout, now)
		}
	case e.Kind == snapshot.LogMembershipLost:
		n.lose(c, s, e)
		return false
	case e.Kind == snapshot.LogCommitFailed:
		return !c.complained.within(burstTime, now)
	case e.Kind == snapshot.LogPollTimeout, e.Kind == snapshot.LogFenced, e.Kind == noGroup:
		if c.holds(snapshot.LogMembershipLost, now) {
			c.held = nil
		}
		c.depart(s.stream, e.Kind, now)
	case e.Kind == snapshot.LogCleanLeave:
		return n.leave(c, s, e)
	}
	return true
}

func (c *consumer) depart(from *stream, kind snapshot.LogKind, now moment) {
	c.departure, c.departed, c.unaware, from.latest = kind, now, kind == snapshot.LogPollTimeout, c
}

func (n *narrator) leave(c *consumer, s *sighting, e *entry) (stands bool) {
	now := momentOf(&e.LogEvent)
	// A consumer that is closed during a rebalance calls its partitions lost.
	if c.holds(snapshot.LogMembershipLost, now) && c.heldRole == unsure {
		c.held = nil
	}
	// With several groups in a process, the line on the poll timeout names none of them.
	if last := s.stream.latest; s.role == bareLeave && last != nil && last.departure == snapshot.LogPollTimeout && last.unaware && last.departed.within(burstTime, now) {
		c.depart(s.stream, snapshot.LogPollTimeout, now)
		return false
	}
	c.depart(s.stream, snapshot.LogCleanLeave, now)
	c.leaver = e.MemberID
	if s.role == bareLeave {
		n.hold(c, s, e)
	}
	return s.role != bareLeave
}

// lose takes a line that says that a consumer is out of its group.
func (n *narrator) lose(c *consumer, s *sighting, e *entry) {
	now, rebalance := momentOf(&e.LogEvent), &c.rebalance
	nameless := e.Group == "" && e.ClientID == ""
	if nameless {
		// An exception names nobody, so it is held against whoever went last.
		if last := s.stream.latest; last != nil && last.accountsFor(now) {
			return
		}
		if tool := s.stream.outsider; tool != nil && tool.outside && (tool.complained.within(straggleTime, now) || !s.stream.subscribed) {
			if !tool.complained.within(straggleTime, now) {
				e.Kind, e.Reason, tool.complained = snapshot.LogCommitFromOutside, "", now
				n.keep(e)
			}
			return
		}
		rebalance = &s.stream.stirred
	}
	if c.accountsFor(now) || s.role == unsure && rebalance.underWay(now) {
		return
	}
	if nobody := n.known[consumerID{stream: s.stream}]; !nameless && nobody != nil && nobody.holds(snapshot.LogMembershipLost, now) {
		nobody.held = nil
	}
	c.depart(s.stream, snapshot.LogMembershipLost, now)
	c.complained = now
	n.hold(c, s, e)
}

// accountsFor reports whether a line on being out of the group belongs to the departure that is known, and notes it if so.
func (c *consumer) accountsFor(now moment) bool {
	var known bool
	switch {
	case c.departure == "":
		// Without times, only the join parts one loss from the next.
		known = now.at != 0 && (c.complained.within(burstTime, now) || c.straggled.within(straggleTime, now))
	case c.unaware:
		known, c.unaware, c.departed = true, false, now
	case c.departure == snapshot.LogCleanLeave:
		known = c.departed.within(straggleTime, now)
	case c.logsJoins:
		known = c.departed.within(longestRebalance, now)
	default:
		known = c.departed.within(shortestStay, now)
	}
	if known && c.departure != "" {
		c.complained = now
	}
	return known
}
