// Package remedies holds the lasting fixes that kdoctor explain prints: for a
// fault that only a change of code cures, a complete piece of code in each
// [Stack]. The lab compiles and runs the printed text against real brokers.
//
// A rule asks [Commands] what to point at. Nothing here does I/O.
package remedies

import (
	"embed"
	"path"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
)

// code has a folder for each fault, and in it one for each stack. Go files end
// in .txt so that they are no part of this module.
//
//go:embed code
var code embed.FS

// Remedy is the fix for one fault in one stack.
type Remedy struct {
	// Does says what the code does, and Mind what to know before it is deployed.
	Does  string
	Mind  []string
	Files []File
}

// File is a file to add to an application.
type File struct{ Name, Text string }

type fault struct {
	folder string
	rules  []string
	does   string
	mind   []string
	// needs says what the code depends on in each stack.
	needs map[Stack]string
	// buildsOn names the stack whose files a stack needs beside its own.
	buildsOn map[Stack]Stack
}

const needsOrdered = "It needs the package ordered from a clone of kdoctor; docs/install.md there says how to add it."

var faults = []fault{
	{
		folder: "blocked-poll",
		rules:  []string{"poll/stalled", "poll/evictions"},
		does: "The poll loop only hands records to workers, and pauses fetching while too many wait, so a slow record cannot " +
			"get the member evicted. Each partition stays in order, and only finished records are committed.",
		mind: []string{
			"The handler runs on several partitions at once, and may see a record again after a rebalance or a crash.",
			"A call that never returns still holds up its partition, so give each call a timeout. A record that fails is " +
				"retried for ever, so have the handler catch the errors for which it should be set aside.",
		},
		needs: map[Stack]string{
			Spring: "It needs Java 11 and spring-kafka 2.5 or later. It takes its consumer from your container factory, Spring Boot's or your own. " +
				"That factory's error handler, filter, converter, interceptors and transactions no longer apply, nor do the properties on the @KafkaListener.",
			Java:   "It needs Java 11 and kafka-clients 2.5 or later.",
			Python: "It needs confluent-kafka 2.1.1 or later.",
			Go:     needsOrdered,
		},
		buildsOn: map[Stack]Stack{Spring: Java},
	},
	{
		folder: "poison-record",
		rules:  []string{"partition/stuck"},
		does: "A record that fails three times is copied to a dead-letter topic, with its origin and the error in its headers. " +
			"Only then is it committed, and the partition goes on.",
		mind: []string{
			"For each topic, first create one with -dlt added to its name, let the consumer write to it, and alert on records in it.",
			"Later records of the same key overtake a dead letter. While a service that the handler needs is down, every " +
				"record fails, so retry such errors inside the handler.",
		},
		needs: map[Stack]string{
			Spring: "It needs Java 11 and spring-kafka 2.8 or later. It replaces the error handler of every container factory, and " +
				"refuses to start beside a batch listener.",
			Java:   "It needs Java 11 and kafka-clients 2.5 or later.",
			Python: "It needs confluent-kafka 2.1.1 or later.",
			Go:     needsOrdered,
		},
	},
}

func faultOf(rule string) (fault, bool) {
	for _, f := range faults {
		if slices.Contains(f.rules, rule) {
			return f, true
		}
	}
	return fault{}, false
}

// Rules lists the rules that have remedies.
func Rules() []string {
	var rules []string
	for _, f := range faults {
		rules = append(rules, f.rules...)
	}
	return rules
}

// Commands gives the commands that print a rule's remedy for a client, such as
// "kdoctor explain poll/stalled --client spring", the likeliest first. A Java
// client of no known framework gets Spring's and plain Java's, and an unknown
// client one for each stack. There are none if the rule has no remedy, or none
// for that client.
func Commands(rule string, client clients.Client) []string {
	if _, ok := faultOf(rule); !ok {
		return nil
	}
	var commands []string
	for _, stack := range stacksOf(client) {
		commands = append(commands, "kdoctor explain "+rule+" --client "+string(stack))
	}
	return commands
}

// For gives a rule's remedy in a stack, if there is one.
func For(rule string, stack Stack) (Remedy, bool) {
	f, ok := faultOf(rule)
	if !ok || f.needs[stack] == "" {
		return Remedy{}, false
	}
	remedy := Remedy{Does: f.does, Mind: append(slices.Clone(f.mind), f.needs[stack])}
	remedy.Files = f.files(stack)
	if base, ok := f.buildsOn[stack]; ok {
		remedy.Files = append(remedy.Files, f.files(base)...)
	}
	return remedy, true
}

func (f fault) files(stack Stack) (files []File) {
	folder := path.Join("code", f.folder, string(stack))
	// The files are part of the program, and a test reads each of them.
	entries, _ := code.ReadDir(folder)
	for _, entry := range entries {
		text, _ := code.ReadFile(path.Join(folder, entry.Name()))
		files = append(files, File{Name: strings.TrimSuffix(entry.Name(), ".txt"), Text: string(text)})
	}
	return files
}
