package logs

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// narrator turns the sightings of one log, oldest first, into events.
type narrator struct {
	file    *snapshot.LogFile
	kept    *store
	repeats repeats
	// told counts the sightings, and last is the time of the latest.
	told int64
	last snapshot.Time

	startUps []startUp
	// consumers are in the order of their first lines, and known finds them.
	consumers []*consumer
	known     map[consumerID]*consumer

	// replaced has the group of each static member that was replaced, by member id.
	replaced map[string]string
	// overran is the member that a broker last saw leave for a poll timeout.
	overran string
	// preparing has the rebalances that a broker has begun, by group, and logsGenerations says that the log would show their ends.
	preparing       map[string]*wait
	logsGenerations bool
}

func newNarrator(file *snapshot.LogFile, kept *store) *narrator {
	return &narrator{file: file, kept: kept, repeats: repeats{}, known: map[consumerID]*consumer{}, replaced: map[string]string{}, preparing: map[string]*wait{}}
}

// tell takes the next sightings. In a very long log that is out of order they
// may be older than the last ones, and what those left open does not bear on them.
func (n *narrator) tell(sightings []*sighting, r reading) {
	if len(sightings) > 0 && n.last.Sub(sightings[0].stamp.at[r]) > time.Minute {
		n.closeConsumers(moment{})
		clear(n.repeats)
		clear(n.preparing)
	}
	for _, s := range sightings {
		s.stream.survey(s)
	}
	for _, s := range sightings {
		n.told++
		e := entry{place: n.told, LogEvent: snapshot.LogEvent{
			File: n.file.Name, Line: s.line, Process: s.stream.name, Kind: s.kind, Origin: s.origin, Cause: s.cause, Key: s.key, Reason: s.reason,
			Group: s.group, ClientID: s.client, MemberID: s.member, InstanceID: s.instance, Generation: s.generation, Topic: s.topic,
		}}
		e.At, e.Zoneless = s.stamp.by(r)
		n.last = e.At
		switch {
		case s.role == dumpStart, s.role == setting, s.role == versionTag:
			n.configure(s, momentOf(&e.LogEvent))
		case s.role == sendFailed:
			s.stream.sendFailed = momentOf(&e.LogEvent)
		case s.origin == broker:
			n.tellOfBroker(s, &e)
		default:
			n.tellOfClient(s, &e)
		}
	}
}

func (n *narrator) tellOfBroker(s *sighting, e *entry) {
	switch {
	case s.role == takeover:
		remember(n.replaced, e.MemberID, e.Group)
		return
	case e.Group == "":
		e.Group = n.replaced[e.MemberID]
	case e.Kind == snapshot.LogPollTimeout:
		n.overran = e.MemberID
	case e.Cause == snapshot.CauseLeave && e.MemberID != "" && e.MemberID == n.overran:
		e.Cause = snapshot.CausePollTimeout // 4.x gives the client's reason on a line of its own
	}
	n.noteGroup(e.Group)
	n.followGroupWait(s, e)
	if e.Kind != "" && !n.repeats.seen(s.message, &e.LogEvent) {
		e.ClientID = clientOfMember(e.MemberID)
		n.keep(e)
	}
}

func (n *narrator) tellOfClient(s *sighting, e *entry) {
	if s.stream.mayBeProducers(s, momentOf(&e.LogEvent)) {
		return
	}
	if s.role == badValue {
		e.Key, e.Reason = s.value, s.value+" "+s.reason
	}
	s.stream.identify(s, &e.LogEvent)
	n.noteGroup(e.Group)
	switch {
	case s.shared && s.stream.client.value == "":
		n.kept.shelf(e.Group)
	case e.Group != "" || e.Origin != java:
		n.kept.setClient(e.Group, e.Origin, s.stream.versionOf(e.Origin))
	}
	// The application prints librdkafka's errors by its own clock, which may be hours from librdkafka's.
	if s.isLibrdkafkaDeparture() && e.Zoneless && s.stream.zonedDepartures {
		return
	}
	if n.follow(s, e) && e.Kind != "" && !n.repeats.seen(s.message, &e.LogEvent) {
		n.keep(e)
	}
}

func (p *process) versionOf(origin snapshot.LogOrigin) string {
	if origin == java || origin == librdkafka {
		return p.version
	}
	return ""
}

func (n *narrator) keep(e *entry) {
	if e.Cause != "" {
		e.Reason = e.Cause.Reason()
	} else {
		e.Reason = cmp.Or(e.Reason, reasons[e.Kind])
	}
	n.kept.add(e)
}

func (n *narrator) noteGroup(groupID string) {
	const few = 4
	if groupID != "" && len(n.file.Groups) < few && !slices.Contains(n.file.Groups, groupID) {
		n.file.Groups = append(n.file.Groups, groupID)
	}
}

// finish stores what was still open. The file has its extent by now.
func (n *narrator) finish() {
	n.keepConfigs(0)
	end := moment{n.file.Last, n.file.Lines}
	n.closeConsumers(end)
	for _, group := range slices.Sorted(maps.Keys(n.preparing)) {
		if n.logsGenerations {
			n.keepOpenWait(n.preparing[group], end)
		}
	}
}
