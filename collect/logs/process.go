package logs

import "github.com/kdoctor/kdoctor/snapshot"

// process is what is known of the program behind a stream. It tells whose a line is that does not say so itself.
type process struct {
	version string
	// doomed is the latest dump with a heartbeat that Java refuses.
	doomed *snapshot.ConsumerConfig
	// handles has the group of each librdkafka handle whose debug lines named it.
	handles map[string]string
	// client and group are those that the lines of the whole stream name.
	client sole[snapshot.LogOrigin]
	group  sole[string]
	// zonedDepartures says that librdkafka's own lines, whose times have a zone, tell when it went.
	zonedDepartures bool
	// refusedProducer says that a producer of it lacks a right, and unwritable has the topics that were named.
	refusedProducer bool
	unwritable      map[string]bool
	sendFailed      moment
	// outsider is the latest consumer that has called assign(), and subscribed says that some other joins a group.
	outsider   *consumer
	subscribed bool

	// latest is the consumer that went last, and stirred is when any was last in a rebalance.
	latest  *consumer
	stirred rebalanceTimes
}

// sole is the only value that has been seen. It is empty before the first and after a second.
type sole[T ~string] struct {
	value T
	seen  bool
}

func (s *sole[T]) see(value T) {
	if !s.seen {
		s.value, s.seen = value, true
	} else if value != s.value {
		s.value = ""
	}
}

// survey learns from a line before any is judged, so that a later line can name the group of an earlier one.
func (p *process) survey(s *sighting) {
	if s.origin == broker || s.role == sendFailed {
		return
	}
	if s.byProducer {
		p.noteRefusedProducer(s)
		return
	}
	p.subscribed = p.subscribed || s.role == subscribes || s.role == joining || s.isJoin()
	if !s.borrowed() {
		p.client.see(s.origin)
	}
	if s.group != "" {
		p.group.see(s.group)
	}
	if s.handle != "" && p.handles[s.handle] == "" {
		p.learnHandle(s.handle, s.group)
	}
	p.zonedDepartures = p.zonedDepartures || s.isLibrdkafkaDeparture() && s.stamp.zoned && s.role != echo
}

// borrowed reports whether a line may be another client's than its message says.
// Most clients have the texts of their errors from Java.
func (s *sighting) borrowed() bool { return s.shared || s.origin == java && s.group == "" }

func (s *sighting) isLibrdkafkaDeparture() bool {
	return s.origin == librdkafka && (s.kind == snapshot.LogPollTimeout || s.kind == snapshot.LogMembershipLost)
}

func (p *process) learnHandle(handle, groupID string) {
	const mostHandles = 1024 // a process has a few, but may make a new one for each restart of its loop
	if handle == "" || groupID == "" {
		return
	}
	if p.handles == nil || len(p.handles) >= mostHandles {
		p.handles = map[string]string{}
	}
	p.handles[handle] = groupID
}

// identify fills in whose line it is.
func (p *process) identify(s *sighting, e *snapshot.LogEvent) {
	if s.borrowed() && p.client.value != "" && p.client.value != java {
		e.Origin = p.client.value
	}
	switch e.Origin {
	case java:
		if e.Group == "" && e.Key == snapshot.KeyHeartbeat && p.doomed != nil {
			e.Group, e.ClientID = p.doomed.Group, p.doomed.Name
		}
	case librdkafka:
		// A handle is used again after a restart, perhaps for another group.
		if p.learnHandle(s.handle, e.Group); e.Group == "" {
			e.Group = p.handles[s.handle]
		}
	default:
		// These clients name the group in some lines and not in others, and never name the consumer.
		if e.Group == "" {
			e.Group = p.group.value
		}
	}
}
