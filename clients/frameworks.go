package clients

import (
	"regexp"
	"strconv"
	"strings"
)

// Framework is a program that makes Java consumers itself, and so has names of its own
// for their settings. Its value is the name that Parse takes.
type Framework string

// The frameworks that kdoctor knows. The empty Framework is a plain client.
const (
	Spring  Framework = "spring"
	Streams Framework = "streams"
	Connect Framework = "connect"
)

// Frameworks lists every known framework.
func Frameworks() []Framework { return []Framework{Spring, Streams, Connect} }

var frameworkSettings = map[Framework]SettingNames{
	Spring: {
		Session:   "spring.kafka.consumer.properties." + keySession,
		Heartbeat: "spring.kafka.consumer.heartbeat-interval",
		PollLimit: "spring.kafka.consumer.properties." + keyPollInterval,
		BatchSize: "spring.kafka.consumer.max-poll-records",
		Assignors: "spring.kafka.consumer.properties." + keyAssignors,
		Members:   "spring.kafka.listener.concurrency", InstanceID: "spring.kafka.consumer.properties." + keyInstanceID,
	},
	// The prefix keeps a setting from the consumers that restore state, and it wins over the bare key.
	Streams: {
		Session:   "main.consumer." + keySession,
		Heartbeat: "main.consumer." + keyHeartbeat,
		PollLimit: "main.consumer." + keyPollInterval,
		BatchSize: "main.consumer." + keyPollRecords,
		Assignors: keyAssignors,
		Members:   "num.stream.threads", InstanceID: keyInstanceID, CommitInterval: "commit.interval.ms",
		BadRecords: "default.deserialization.exception.handler", // the only name that both 3.x and 4.x know
	},
	// All tasks of a connector get the same overrides, so they cannot have instance ids of their own.
	Connect: {
		Session:   "consumer.override." + keySession,
		Heartbeat: "consumer.override." + keyHeartbeat,
		PollLimit: "consumer.override." + keyPollInterval,
		BatchSize: "consumer.override." + keyPollRecords,
		Assignors: "consumer.override." + keyAssignors,
		Members:   "tasks.max", CommitInterval: "the worker's offset.flush.interval.ms",
		BadRecords: "errors.tolerance and errors.deadletterqueue.topic.name",
	},
}

// SinkGroupPrefix stands before a sink connector's name in the name of its group.
const SinkGroupPrefix = "connect-"

// SinkTask is a task of a Kafka Connect sink, which is one member of the sink's group.
type SinkTask struct {
	Connector string
	Task      int
}

// String names the task in a sentence: "task 2 of the connector orders-sink".
func (t SinkTask) String() string {
	return "task " + strconv.Itoa(t.Task) + " of the connector " + t.Connector
}

var (
	sinkClientID    = regexp.MustCompile(`^connector-consumer-(.+)-(\d{1,9})$`)
	streamsClientID = regexp.MustCompile(`-StreamThread-\d+-consumer$`)
)

// SinkTaskOf tells which task a member is, by the client id that Connect gives it. That
// also holds for a connector that overrides the name of its group.
func SinkTaskOf(clientID string) (SinkTask, bool) {
	match := sinkClientID.FindStringSubmatch(clientID)
	if match == nil {
		return SinkTask{}, false
	}
	task, _ := strconv.Atoi(match[2]) // nine digits fit
	return SinkTask{Connector: match[1], Task: task}, true
}

// SinkOf names the connector behind a group. The client ids are those of its members, now
// or last. Only without any does the group's name decide, since any consumer may have
// a group that starts with "connect-".
func SinkOf(group string, clientIDs ...string) (connector string, isSink bool) {
	for _, id := range clientIDs {
		if task, isTask := SinkTaskOf(id); isTask {
			return task.Connector, true
		}
	}
	if connector, isSink = strings.CutPrefix(group, SinkGroupPrefix); !isSink || connector == "" || len(clientIDs) > 0 {
		return "", false
	}
	return connector, true
}
