package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Log is what the given logs say about one group, on the clock of Group.Now.
// Without a cluster, Now is the end of the logs.
type Log struct {
	// Given says that there is a log, and Tells that it has anything on this group.
	Given, Tells bool
	// Events are oldest first. A departure that both client and broker logged is there once.
	Events []LogEvent
	// Configs are the logged start-up dumps, the latest at the end.
	Configs []snapshot.ConsumerConfig
	Client  clients.Client
	// Strays counts the events that name no group and could not be tied to this one.
	Strays int

	shifts map[string]time.Duration // by file, for times without a zone
}

// LogEvent is an event whose At is on the clock of Group.Now.
type LogEvent struct {
	snapshot.LogEvent
	Timing Timing
	// Present says that the trouble is not known to be over.
	Present bool
}

// Timing says how well an event's time is known.
type Timing int

// The timings.
const (
	Timed       Timing = iota
	AtTheLatest        // its zone is unknown, so it may be hours older
	Untimed            // its log has no times, so it is taken to be of now
)

// Dated reports whether At is a real date.
func (e *LogEvent) Dated() bool { return e.Timing != Untimed && e.At >= firstDate }

// Who names the member or process that an event is about.
func (e *LogEvent) Who() string {
	name := cmp.Or(e.ClientID, e.InstanceID, e.MemberID, "a member")
	if e.Process == "" {
		return name
	}
	return name + " in " + e.Process
}

// consumer is one consumer of a client's log, through all of its member ids.
type consumer struct{ file, process, clientID string }

func (e *LogEvent) consumer() consumer { return consumer{e.File, e.Process, e.ClientID} }

func (e *LogEvent) member() *snapshot.Member {
	return &snapshot.Member{ID: e.MemberID, ClientID: e.ClientID, InstanceID: e.InstanceID}
}

func (e *LogEvent) byBroker() bool { return e.Origin == snapshot.OriginBroker }

// HasCoordinators reports whether a coordinator's log is among those that tell of the group.
func (l *Log) HasCoordinators() bool {
	return slices.ContainsFunc(l.Events, func(e LogEvent) bool { return e.byBroker() })
}

// Of lists the events of some kinds, oldest first.
func (l *Log) Of(kinds ...snapshot.LogKind) []*LogEvent {
	var events []*LogEvent
	for i := range l.Events {
		if slices.Contains(kinds, l.Events[i].Kind) {
			events = append(events, &l.Events[i])
		}
	}
	return events
}

// Recent lists the events of some kinds that stand for present trouble.
func (l *Log) Recent(kinds ...snapshot.LogKind) []*LogEvent {
	return slices.DeleteFunc(l.Of(kinds...), func(e *LogEvent) bool { return !e.Present })
}

// Past lists the events of some kinds that are over.
func (l *Log) Past(kinds ...snapshot.LogKind) []*LogEvent {
	return slices.DeleteFunc(l.Of(kinds...), func(e *LogEvent) bool { return e.Present })
}

// readLog fills in g.Log. alone says that no other group is being examined.
func (g *Group) readLog(alone bool) {
	all, l := &g.Snapshot.Log, &g.Log
	if l.Given = all.Given(); !l.Given {
		return
	}
	if g.Snapshot.Taken == 0 {
		g.Now = endOfLogs(all.Files)
	}
	name := g.Name
	if named := all.Named(); name == "" && alone && len(named) == 1 {
		name = named[0]
	}
	if own := all.Group(name); own != nil {
		l.Tells, l.Configs = true, own.Configs
		l.Client, _ = clients.Parse(own.Client) // an unknown client is as good as none
		for _, e := range own.Events {
			l.Events = append(l.Events, LogEvent{LogEvent: e})
		}
	}
	if nameless := all.Group(""); nameless != nil && name != "" {
		g.claim(nameless, name, alone)
	}

	l.shifts = map[string]time.Duration{}
	g.placeEvents(l.Events)
	slices.SortStableFunc(l.Events, func(a, b LogEvent) int { return cmp.Compare(a.At, b.At) })
	l.dropCopies()
	l.mergeDepartures()
	g.markPresent()
}

// claim takes the events that name no group and must be this one's: those of
// its members or, when it is the only group in question, of a log that knows no other.
func (g *Group) claim(nameless *snapshot.LogGroup, name string, alone bool) {
	ours := map[string]bool{}
	for _, generation := range g.Timeline.Generations {
		for _, m := range generation.Members {
			ours[m.ClientID], ours[m.InstanceID] = true, true
		}
	}
	for _, m := range g.Members {
		ours[m.ClientID], ours[m.InstanceID] = true, true
	}
	delete(ours, "")
	// librdkafka's default id is that of every such client in every group.
	distinctive := func(id string) bool { return ours[id] && (alone || id != "rdkafka") }

	l := &g.Log
	for _, e := range nameless.Events {
		mine := distinctive(e.ClientID) || distinctive(e.InstanceID)
		// Only a member can be evicted, and the members are known.
		stranger := e.Kind == snapshot.LogPollTimeout && e.ClientID != "" && len(ours) > 0 && g.Timeline.Long
		others := slices.ContainsFunc(g.logFile(e.File).Groups, func(other string) bool { return other != name })
		switch {
		case mine, alone && !stranger && !others:
			l.Events, l.Tells = append(l.Events, LogEvent{LogEvent: e}), true
			if !l.Client.Known() {
				l.Client, _ = clients.Parse(string(e.Origin))
			}
		case e.Kind != snapshot.LogCommitFailed:
			l.Strays++
		}
	}
}

// dropCopies drops the events that a second file has too, as when one is an extract of the other.
func (l *Log) dropCopies() {
	first := map[snapshot.LogEvent]string{}
	l.Events = slices.DeleteFunc(l.Events, func(e LogEvent) bool {
		what := e.LogEvent
		what.File, what.Line = "", 0
		if first[what] == "" {
			first[what] = e.File
		}
		return first[what] != e.File && e.Timing != Untimed
	})
}

// firstFetch is the time after a join within which a consumer has asked for records.
const firstFetch = 30 * time.Second

// markPresent tells present trouble from past. Trouble is present while a
// crash loop could still bring it back. A consumer that was kept out is another
// matter: it is well as soon as it has joined, and not before, however long its
// process lives on without it.
func (g *Group) markPresent() {
	joined, joinedInProcess := map[consumer]bool{}, map[consumer]bool{}
	// A member that was in already proves nothing, and may share the client id of one that is not.
	entered := map[string]*LogEvent{}
	for _, e := range slices.Backward(g.Log.Of(snapshot.LogGeneration, snapshot.LogJoined)) {
		entered[e.MemberID] = e
	}
	var restart snapshot.Time  // the latest start of a log in which a consumer joins
	var nextJoin snapshot.Time // the first join after the event at hand
	for i, e := range slices.Backward(g.Log.Events) {
		first, last := g.logSpan(e.File)
		present, process := g.Ago(e.At) <= episodeGap, consumer{file: e.File, process: e.Process}
		switch e.Kind {
		case snapshot.LogGeneration, snapshot.LogJoined:
			if !e.byBroker() {
				joinedInProcess[process], restart, nextJoin = true, max(restart, first), e.At
				joined[e.consumer()] = joined[e.consumer()] || e.MemberID == "" || entered[e.MemberID] == &g.Log.Events[i]
			}
		case snapshot.LogRefusedAssignor, snapshot.LogRefusedSession, snapshot.LogRefusedSize, snapshot.LogIllegalConfig, snapshot.LogFenced,
			snapshot.LogRefusedGroup, snapshot.LogRefusedTopic:
			// Java gives up at the first refusal, where librdkafka keeps trying and logging.
			// A pod that was refused may have been replaced by one of another name, which then joins.
			mayBeReplaced, stillRuns := e.Process != "" && restart != 0, g.Ago(last) <= episodeGap
			leftOut := e.Origin == snapshot.OriginJava && !joinedInProcess[process] && !mayBeReplaced && stillRuns
			mended := joined[e.consumer()] || (e.ClientID == "" && joinedInProcess[process]) || restart > last
			// Two processes with one instance id take turns at joining, and a consumer joins before it is refused its topic again.
			mayRecur := e.Kind == snapshot.LogFenced || e.Kind == snapshot.LogRefusedTopic && g.Ago(max(e.At, nextJoin)) < firstFetch
			present = (present || leftOut) && (!mended || mayRecur)
		default:
		}
		g.Log.Events[i].Present = present
	}
}
