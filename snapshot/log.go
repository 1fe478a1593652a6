package snapshot

import (
	"fmt"
	"slices"
	"time"
)

// Log is what the given client and broker logs say about consumer groups. It
// holds no line of a log: only names, numbers and phrases of a known form, so
// a secret that an application logged cannot get in.
type Log struct {
	// Files are in the order given. There are none if no log was given.
	Files []LogFile `json:"files,omitempty"`
	// Groups are sorted by name. The group "" has the events of lines that
	// name none, as librdkafka's warnings and Java's exceptions do not.
	Groups []LogGroup `json:"groups,omitempty"`
	// Dropped counts the events of groups past the limit on groups.
	Dropped int64 `json:"dropped,omitzero"`
}

// GroupIsEmpty is the Reason of a LogGeneration that has no members.
const GroupIsEmpty = "the group is empty"

// Given reports whether any log was read.
func (l *Log) Given() bool { return len(l.Files) > 0 }

// Group finds a group by name, or returns nil.
func (l *Log) Group(name string) *LogGroup {
	return find(l.Groups, name, func(g *LogGroup) string { return g.Name })
}

// Named lists the names of the groups, without the empty one.
func (l *Log) Named() []string {
	var names []string
	for _, g := range l.Groups {
		if g.Name != "" {
			names = append(names, g.Name)
		}
	}
	return names
}

// LogFile is one log as a whole.
type LogFile struct {
	Name  string `json:"name"`
	Lines int64  `json:"lines"`
	// Recognised counts the lines that tell of a consumer group, also of one
	// that was not selected.
	Recognised int64 `json:"recognised"`
	// Groups are the first few that it names, selected or not.
	Groups []string `json:"groups,omitempty"`
	// First and Last are the times of its oldest and newest lines, wherever in the file they are.
	First Time `json:"first,omitzero"`
	Last  Time `json:"last,omitzero"`
	// Zoneless says that those times name no zone; see LogEvent.Zoneless.
	Zoneless bool `json:"zoneless,omitzero"`
	// Modified is when the file was last written, so no line of it is later.
	Modified Time `json:"modified,omitzero"`
	// Damage says why the file could not be read to its end.
	Damage string `json:"damage,omitempty"`
}

// LogGroup is what the logs say about one group.
type LogGroup struct {
	Name string `json:"name"`
	// Events has the newest of each kind, file by file and oldest first. One
	// event that a client or a broker logs in several lines is listed once;
	// one that both of them log is listed once for each Origin.
	Events []LogEvent `json:"events,omitempty"`
	// Totals counts every event, also those that Events has let go.
	Totals map[LogKind]int64 `json:"totals,omitempty"`
	// Configs are the distinct start-up dumps, the one logged last at the
	// end. A dump lists defaults too. Name is the client id, and Client has
	// the version if that was logged. They tell what ran, not what to edit.
	Configs []ConsumerConfig `json:"configs,omitempty"`
	// Client is who wrote the client's lines, in the form of --client.
	Client string `json:"client,omitempty"`
}

// Of lists the kept events of some kinds. It is safe on a nil group.
func (g *LogGroup) Of(kinds ...LogKind) []LogEvent {
	if g == nil {
		return nil
	}
	var events []LogEvent
	for _, e := range g.Events {
		if slices.Contains(kinds, e.Kind) {
			events = append(events, e)
		}
	}
	return events
}

// LogEvent is one thing that happened to a group or a member. Fields that its
// lines do not give are empty.
type LogEvent struct {
	At Time `json:"t,omitzero"`
	// Zoneless says that the line names no zone. At is then its wall clock
	// read as UTC: good for spans within the file, and up to 14 hours off
	// against any other clock. If it names no date either, as by logback's
	// default, the days are counted from the start of 1970.
	Zoneless bool      `json:"zoneless,omitzero"`
	Kind     LogKind   `json:"kind"`
	Origin   LogOrigin `json:"origin"`

	Group      string `json:"group,omitempty"`
	ClientID   string `json:"client_id,omitempty"`
	MemberID   string `json:"member_id,omitempty"`
	InstanceID string `json:"instance_id,omitempty"`
	// Generation is the one that completed; for a rebalance, the one that it ends.
	Generation int32 `json:"generation,omitzero"`
	// Cause is what set off a LogRebalance.
	Cause LogCause `json:"cause,omitempty"`
	// Times is how often the coordinator was lost in a LogCoordinatorLoop, or how many lines tell of a long rebalance.
	Times int32 `json:"times,omitzero"`
	// Lasted is how long a rebalance had run at At, and Ended says that the log shows the wait for it end then.
	Lasted time.Duration `json:"lasted,omitzero"`
	Ended  bool          `json:"ended,omitzero"`
	// Topic is the first one that a LogRefusedTopic names.
	Topic string `json:"topic,omitempty"`
	// Key is the setting that a LogIllegalConfig is about, if it is one of ConsumerKeys.
	Key string `json:"key,omitempty"`
	// Reason is a short clause in kdoctor's words: "poll() was not called in time".
	Reason string `json:"reason,omitempty"`

	File string `json:"file"`
	Line int64  `json:"line"`
	// Process is the pod or service that the line's prefix names, in a log of several.
	Process string `json:"process,omitempty"`
}

// Position gives "file:line".
func (e LogEvent) Position() string { return fmt.Sprintf("%s:%d", e.File, e.Line) }

// LogOrigin is the program that wrote a line.
type LogOrigin string

// The programs whose lines are understood. A client has the name that --client takes.
const (
	OriginJava        LogOrigin = "java"
	OriginLibrdkafka  LogOrigin = "librdkafka"
	OriginFranzGo     LogOrigin = "franz-go"
	OriginSarama      LogOrigin = "sarama"
	OriginKafkaGo     LogOrigin = "kafka-go"
	OriginKafkaJS     LogOrigin = "kafkajs"
	OriginKafkaPython LogOrigin = "kafka-python"
	OriginAiokafka    LogOrigin = "aiokafka"
	OriginBroker      LogOrigin = "broker"
)

// LogKind is a kind of logged event.
type LogKind string

// The ways in which a member goes.
const (
	LogPollTimeout      LogKind = "poll-timeout"      // it overran max.poll.interval.ms
	LogSessionExpired   LogKind = "session-expired"   // its heartbeats stopped
	LogCleanLeave       LogKind = "clean-leave"       // it was closed, or unsubscribed
	LogUnexplainedLeave LogKind = "unexplained-leave" // before Kafka 3.2, a poll timeout looks like this too
	LogMissedJoin       LogKind = "missed-join"       // it did not rejoin, sync or revoke in time

	// LogMembershipLost proves that a client found itself put out of its group:
	// the coordinator no longer knew its member id, a commit was refused because
	// it was no member, it gave up its partitions as lost, or its own session
	// timer ran out. Reason says which. It does not prove why: a blocked handler,
	// a paused process, the network and the coordinator all end in this.
	//
	// All the lines about one loss are one event, and there is none for a loss
	// that the same log explains with a LogPollTimeout, a LogFenced or a leave.
	// A healthy deploy has none. The line may name neither group nor client.
	LogMembershipLost LogKind = "membership-lost"
)

// The steps of a rebalance.
const (
	LogRebalance   LogKind = "rebalance"   // one started; see Cause
	LogGeneration  LogKind = "generation"  // one completed, or a KIP-848 epoch began
	LogJoined      LogKind = "joined"      // a member got in, by a log that gives no generation
	LogCooperative LogKind = "cooperative" // a line that only a truly cooperative member writes

	// LogRebalanceIgnored proves that a consumer was told of a rebalance again and again, and did not ask
	// to join. LogRebalanceAwaited proves that a consumer had asked, or that a coordinator had begun one.
	// There is one event for the whole wait, and only if it was long or the log does not show its end.
	LogRebalanceIgnored LogKind = "rebalance-ignored"
	LogRebalanceAwaited LogKind = "rebalance-awaited"
)

// The ways in which a consumer is kept out.
const (
	LogRefusedAssignor LogKind = "refused-assignor"
	LogRefusedSession  LogKind = "refused-session-timeout"
	LogRefusedSize     LogKind = "refused-group-size"
	LogRefusedTopic    LogKind = "refused-topic"   // it lacks a right on a topic
	LogRefusedGroup    LogKind = "refused-group"   // it lacks a right on its group
	LogFenced          LogKind = "fenced-instance" // another process has its group.instance.id
	LogIllegalConfig   LogKind = "illegal-config"  // the client refused to start
)

// Other trouble.
const (
	// LogCoordinatorLost proves that a client had to look for its coordinator
	// again. That is routine when a broker restarts or closes an idle connection.
	LogCoordinatorLost LogKind = "coordinator-lost"
	// LogCoordinatorLoop proves that one consumer lost its coordinator Times times
	// in a row, at least five, and that the log does not show it recover: it
	// neither joined afterwards nor kept a coordinator. There is one event for the
	// whole loop, at its last loss, beside the LogCoordinatorLost events. One is
	// enough for a finding. A deploy has none, nor has a broker restart that is over.
	LogCoordinatorLoop LogKind = "coordinator-loop"
	// LogCommitFailed proves only that a commit failed, and nothing about
	// membership: a commit that was refused because the member had been put out is
	// a LogMembershipLost, and one that merely met a rebalance is no event.
	// Snapshots of earlier releases have those two under this kind as well.
	LogCommitFailed LogKind = "commit-failed"
	// LogCommitFromOutside proves that a commit was refused to a consumer that had called
	// assign(). It never was a member, and the group has members of its own.
	LogCommitFromOutside LogKind = "commit-from-outside"
)

// LogCause is what set off a rebalance.
type LogCause string

// The causes of a rebalance.
const (
	CauseJoin          LogCause = "join"
	CauseLeave         LogCause = "leave"
	CausePollTimeout   LogCause = "poll-timeout"
	CauseSessionExpiry LogCause = "session-expiry"
	CauseMissedJoin    LogCause = "missed-join"
	CauseRejoin        LogCause = "rejoin"       // a member joined again, as after any change on its side
	CauseSubscription  LogCause = "subscription" // a member changed its topics
	CauseMetadata      LogCause = "metadata"     // a topic or its partitions changed
	CauseRevocation    LogCause = "revocation"   // the second round of a cooperative rebalance
	CauseEnforced      LogCause = "enforced"     // the application asked for it
	CauseStaleConfig   LogCause = "stale-config" // a Connect worker and its leader have read the config topic to different offsets
	CauseUnknown       LogCause = "unknown"
)

// Reason says a cause in a clause; it is empty for an unknown one.
func (c LogCause) Reason() string { return causeReasons[c] }

var causeReasons = map[LogCause]string{
	CauseJoin:          "a member joined",
	CauseLeave:         "a member left",
	CausePollTimeout:   "a member overran max.poll.interval.ms",
	CauseSessionExpiry: "a member's session expired",
	CauseMissedJoin:    "a member missed the previous rebalance",
	CauseRejoin:        "a member joined again",
	CauseSubscription:  "a member changed its subscription",
	CauseMetadata:      "a subscribed topic changed",
	CauseRevocation:    "revoked partitions were handed over",
	CauseEnforced:      "the application asked for a rebalance",
	CauseStaleConfig:   "a worker's connector configs were not those of its leader",
}
