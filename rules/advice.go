package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/rules/remedies"
	"github.com/kdoctor/kdoctor/words"
)

// This file has the steps that several rules advise, in the terms of the member's own client or framework.

// ownsPollLoop reports whether a framework runs the poll loop, so that the application cannot change it.
func ownsPollLoop(client clients.Client) bool {
	return client.Framework == clients.Connect || client.Framework == clients.Streams
}

// restartStep says how to restart a blocked member, within a sentence. Connect cannot interrupt a task, so
// restarting only the task leaves the blocked consumer in the group, where it holds up its successor.
func restartStep(client clients.Client) string {
	if client.Framework == clients.Connect {
		return "restart its Connect worker (a restart of the task alone leaves the blocked consumer in the group)"
	}
	return "restart it"
}

// rebalanceRestartCost follows the advice to restart a member that holds up a rebalance.
const rebalanceRestartCost = "The rebalance ends once it is gone, which takes a killed process a session timeout."

// commitStep says what to do about a group that has never committed.
func commitStep(client clients.Client) string {
	if facts := client.Facts(); ownsPollLoop(client) {
		return fmt.Sprintf("It should commit as often as %s says. If that time has passed, %s.", facts.Settings.CommitInterval, facts.StackDump)
	}
	return fmt.Sprintf("Turn auto-commit on, or commit after each batch. If the members log no progress, %s.", client.Facts().StackDump)
}

// fasterStep says how to handle more records without more members. factor is how much faster that must be.
func fasterStep(client clients.Client, factor float64) string {
	if ownsPollLoop(client) {
		return fmt.Sprintf("Make each task %s times as fast, or spread the records over more partitions and raise %s.", words.Rate(factor), client.Facts().Settings.Members)
	}
	return fmt.Sprintf("Handle each partition's records concurrently by key (kdoctor demo ordered-keys), or make the handler %s times as fast.", words.Rate(factor))
}

// smallerBatchesStep says how to keep a slow member in its group.
func smallerBatchesStep(client clients.Client) string {
	return "Lower " + cmp.Or(client.Facts().Settings.BatchSize, "the number of records in a batch (max.poll.records in Java)") + " until a batch fits well inside the poll interval."
}

// adviseKeepPolling gives the lasting cure for a blocked poll loop.
func adviseKeepPolling(f *Finding, rule string, client clients.Client) {
	facts := client.Facts()
	if ownsPollLoop(client) {
		f.advise("Put a timeout on that call. If it is only slow, lower %s until a batch fits well inside %s.", facts.Settings.BatchSize, facts.Settings.PollLimit)
		f.WontHelp = []string{"A longer session timeout, or a higher " + facts.Settings.Members + "."}
		return
	}
	f.advise("Put a timeout on that call, or keep polling and pause the partitions whose work is backed up.")
	pointToCode(f, rule, client)
	f.WontHelp = []string{"A longer session timeout, or more consumers."}
	if facts.WhenBlocked == clients.StopsHeartbeating {
		f.advise("%s sends heartbeats only between records: call heartbeat() from a long handler.", facts.Name)
		f.WontHelp = []string{"More consumers."}
	}
}

// adviseDeadLetters gives the lasting cure for a record that keeps failing.
func adviseDeadLetters(f *Finding, client clients.Client) {
	if ownsPollLoop(client) {
		f.advise("Fix the code that handles it. A record that cannot be read can be set aside with %s.", client.Facts().Settings.BadRecords)
		return
	}
	f.advise("Fix the handler, or send records that keep failing to a dead-letter topic.")
	pointToCode(f, "partition/stuck", client)
}

// pointToCode ends the latest step with the command that prints the code which cures a rule's fault in a client, if there is any.
func pointToCode(f *Finding, rule string, client clients.Client) {
	commands := remedies.Commands(rule, client)
	if len(commands) == 0 {
		return
	}
	step := &f.Fix[len(f.Fix)-1]
	*step += " This prints the code"
	if others := mapped(commands[1:], func(command string) string { return command[strings.LastIndex(command, " ")+1:] }); len(others) > 0 {
		*step += " (also for " + words.List(others) + ")"
	}
	f.run(commands[0])
}

// adviseSkipping gives the step that gets a group past one record, with what it costs and loses.
func (in Input) adviseSkipping(f *Finding, p *measure.Partition, record int64) {
	if p.Committed < p.Start {
		f.advise("The record is no longer in the log. To go on with those that are, %s, run this, and start again. The group consumes nothing while it is stopped.", in.stopStep())
		in.resetBy(f, toEarliest, p)
		return
	}
	opening := "To skip the record"
	if record < p.Committed {
		// Skipping one more on a guess would lose a record that is not at fault.
		opening = fmt.Sprintf("A restart of its owner skips the record at %d, since the commit is past it. To skip the one at %d, if it stops there again", record, p.Committed)
		record = p.Committed
	}
	f.advise("%s, %s, run this, and start again. The group never handles that record, and consumes nothing while it is stopped.", opening, in.stopStep())
	in.resetTo(f, []*measure.Partition{p}, []int64{record + 1})
}

// stopStep says how to empty the group, without which Kafka refuses to reset its offsets.
func (in Input) stopStep() string {
	if connector, isSink := in.Sink(); isSink {
		return "stop connector " + connector + " (a pause keeps its tasks in the group)"
	}
	if slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.InstanceID != "" }) {
		return "stop every member, wait for their sessions to end (static members stay in the group until then)"
	}
	return "stop every member (one that is killed stays in the group until its session ends)"
}

// recordInHand is the offset of the record that a client is handling when its commit stands still.
func recordInHand(p *measure.Partition, client clients.Client) int64 {
	if client.Facts().CommitsAhead && p.Committed > p.Start {
		return p.Committed - 1
	}
	return max(p.Committed, 0)
}
