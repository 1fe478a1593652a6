package logs

import (
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// burstTime is the moment within which the lines of one event are written.
const burstTime = time.Second

// repeats tells a new event from a further line about the last one. A client
// logs most trouble more than once: as a warning, in the request that it then
// sends, and in the exception that the application prints.
type repeats map[subject]*latestEvent

// subject is whom an event happened to. Without group and client, it
// stands for anyone in that stream.
type subject struct {
	stream, group, client string
	origin                snapshot.LogOrigin
	kind                  snapshot.LogKind
	key                   string
}

// latestEvent is a subject's latest event.
type latestEvent struct {
	moment
	message *message
	// firstHand says that a message other than an echo has been seen.
	firstHand bool
}

// seen notes an event's line, and reports whether the event has been counted already.
func (r repeats) seen(m *message, e *snapshot.LogEvent) bool {
	switch e.Kind {
	case snapshot.LogGeneration, snapshot.LogCooperative, snapshot.LogCleanLeave, snapshot.LogUnexplainedLeave:
		return false
	default:
	}
	if e.Origin == broker && e.Kind != snapshot.LogFenced {
		return false
	}
	anyone := subject{stream: e.Process, origin: e.Origin, kind: e.Kind, key: e.Key + e.Topic}
	who := anyone
	who.group, who.client = e.Group, e.ClientID
	if e.Origin == broker {
		who.client = e.MemberID
	}
	last := r[who]
	repeat := last != nil && last.covers(m, e)
	if !repeat {
		last = &latestEvent{moment: momentOf(e), message: m, firstHand: m.role != echo}
		remember(r, who, last)
	}
	// An exception names nobody, so it is held against whoever came last.
	remember(r, anyone, last)
	return repeat
}

func (s *latestEvent) covers(m *message, e *snapshot.LogEvent) bool {
	if m.role == echo && s.firstHand {
		return true
	}
	near := s.within(burstTime, momentOf(e))
	if e.Kind == snapshot.LogPollTimeout || e.Kind == snapshot.LogRebalance {
		// Each is logged once in each wording, and members may share a client id. An exception may quote itself.
		return near && m.role == echo && (m != s.message || e.ClientID == "")
	}
	return near
}
