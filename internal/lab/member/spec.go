package member

import (
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// Spec describes a member. Whatever it leaves out stays at the client's own default, except that
// auto.offset.reset is earliest.
type Spec struct {
	Group    string
	Topics   []string
	ClientID string
	// Assignors are protocol names, such as "range" and "cooperative-sticky".
	Assignors []string
	// Properties reach Java and librdkafka unchanged, and kafka-python with underscores for dots.
	// The other drivers translate the timeouts, auto.commit.interval.ms, enable.auto.commit,
	// isolation.level and group.instance.id, where their client has such a setting. Ordered also
	// takes ordered.concurrency and ordered.max.partition.records.
	Properties lab.Properties
	Style      Style
	// Host is a loopback address, such as 127.0.0.2, to connect from. Only the Go clients can.
	Host string
	// HandlerTime is how long each record takes.
	HandlerTime time.Duration
	// Handler, if set, sees each record after that time and decides on it.
	Handler func(Record) Answer
}

// Style is a way to write the poll loop.
type Style string

// The styles. The zero value leaves commits to the client.
const (
	// CommitEachBatch commits synchronously after each poll that gave records. Spring, kafkajs
	// and kafka-go do so by default; Java, librdkafka, kafka-python and franz-go do when asked.
	CommitEachBatch Style = "commit-each-batch"
	// CommitInTransaction sends the offsets of each batch to a transaction. Java only.
	CommitInTransaction Style = "commit-in-transaction"
	// AssignAll calls assign() with every partition and joins no group. Java only.
	AssignAll Style = "assign-all"
)

// Partition is one partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

// Record is a record that a member has handed to its handler.
type Record struct {
	Partition Partition
	Offset    int64
	Timestamp time.Time
}

// Answer is a handler's decision on a record.
type Answer string

// The answers.
const (
	Done Answer = "done"
	// Retry makes the member pause that partition, carry on with its others, and offer the same
	// record again in a second. Spring, Streams and kafka-go have no such loop here: they retry in
	// place, which blocks them.
	Retry Answer = "retry"
	// Rewind seeks to the beginning of the record's partition. Java only.
	Rewind Answer = "rewind"
	// Commit is Done, and commits the offset after the record. Java only.
	Commit Answer = "commit"
	// CommitOwnOffset is Done, and commits the record's own offset, which is one too low. Java only.
	CommitOwnOffset Answer = "commit-own-offset"
	// WaitOnQueue, WaitOnLock and WaitOnSocket make the member's own thread wait in a full queue, for a
	// lock or in a read, for a dump to show. The record is offered again, and that answer ends the wait.
	WaitOnQueue  Answer = "wait-queue"
	WaitOnLock   Answer = "wait-lock"
	WaitOnSocket Answer = "wait-socket"
	// WaitOnMonitor is WaitOnLock for a synchronized block. Java only.
	WaitOnMonitor Answer = "wait-monitor"
)

func (s Spec) properties(d *Driver) lab.Properties {
	properties := lab.Properties{"bootstrap.servers": d.bootstrap, "auto.offset.reset": "earliest"}
	for key, value := range map[string]string{
		"group.id":                      s.Group,
		"client.id":                     s.ClientID,
		"partition.assignment.strategy": d.Client.Strategy(s.Assignors...),
		"lab.style":                     string(s.Style),
		"lab.host":                      s.Host,
	} {
		if value != "" {
			properties[key] = value
		}
	}
	if s.Style == CommitEachBatch || s.Style == CommitInTransaction {
		properties["enable.auto.commit"] = "false"
	}
	return properties.With(s.Properties)
}
