package rules

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
)

// This file writes the commands of Kafka's own tools that a fix gives a person to run.

// run ends the latest step of the fix with a command, which is shown on a line of its own. A step has at most one.
func (f *Finding) run(command string) {
	step := &f.Fix[len(f.Fix)-1]
	*step = strings.TrimRight(*step, ".:") + report.CommandMark + command
	f.Commands = append(f.Commands, command)
}

var plainWord = regexp.MustCompile(`^[\w.@%+=:,/-]+$`)

// shellWord quotes a name, which others chose, so that a shell takes it for one word and runs nothing.
func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// askForProperties stands for a file that kdoctor was not given. While the variable is unset, a shell prints the hint and runs nothing.
const askForProperties = `"${CLIENT_PROPERTIES:?set it to a file with the login for Java clients}"`

// tool is a command of one of Kafka's tools, such as "kafka-topics", that reaches the cluster as kdoctor
// did. The arguments come last, where kafka-transactions needs them. Names in them go through [shellWord].
func (in Input) tool(name, format string, args ...any) string {
	connection := in.Snapshot.Cluster.Connection
	option, properties := "--command-config", connection.Properties
	if name == consoleConsumer {
		option = "--consumer.config" // the only name that every version has
		if connection.SetsGroup {
			properties = ""
		}
	}
	if connection.Scripts {
		name += ".sh"
	}
	brokers := "$BROKER"
	if len(connection.Bootstrap) > 0 {
		brokers = shellWord(strings.Join(connection.Bootstrap, ","))
	}
	command := name + " --bootstrap-server " + brokers
	if connection.Secured && properties != "" {
		command += " " + option + " " + shellWord(properties)
	} else if connection.Secured {
		command += " " + option + " " + askForProperties
	}
	return strings.TrimSpace(command + " " + fmt.Sprintf(format, args...))
}

const consoleConsumer = "kafka-console-consumer"

// showRecords is the command that prints some records from an offset on. It joins no group.
func (in Input) showRecords(p *measure.Partition, offset int64, count int) string {
	return in.tool(consoleConsumer, "--topic %s --partition %d --offset %d --max-messages %d", shellWord(p.Topic.Name), p.ID, offset, count)
}

// hasOwnTools reports whether this kind of group has its own command and its own names for settings.
func (in Input) hasOwnTools() bool { return in.Kind == measure.Share || in.Kind == measure.Streams }

// groupsCommand is a command of the tool for this kind of group.
func (in Input) groupsCommand(args string) string {
	name := "kafka-consumer-groups"
	if in.hasOwnTools() {
		name = "kafka-" + string(in.Kind) + "-groups"
	}
	return in.tool(name, "--group %s %s", shellWord(in.Name), args)
}

// topicOption names a topic to that tool.
func (in Input) topicOption(topic string) string {
	if in.Kind == measure.Streams {
		return "--input-topic " + shellWord(topic)
	}
	return "--topic " + shellWord(topic)
}

// resetBy ends the latest step with the command that moves a stopped group on some
// partitions of one topic, to a target such as "--to-earliest".
func (in Input) resetBy(f *Finding, target string, partitions ...*measure.Partition) {
	ids := mapped(partitions, func(p *measure.Partition) string { return strconv.Itoa(int(p.ID)) })
	in.nameResetTools(f, target)
	f.run(in.groupsCommand("--reset-offsets " + in.topicOption(partitions[0].Topic.Name+":"+strings.Join(ids, ",")) + " " + target + " --execute"))
}

const toEarliest = "--to-earliest"

// resetTo is [Input.resetBy] with an offset of its own on each partition.
func (in Input) resetTo(f *Finding, partitions []*measure.Partition, offsets []int64) {
	if len(partitions) == 1 {
		in.resetBy(f, fmt.Sprint("--to-offset ", offsets[0]), partitions...)
		return
	}
	rows := make([]string, len(partitions))
	for i, p := range partitions {
		rows[i] = shellWord(fmt.Sprintf("%s,%d,%d", p.Topic.Name, p.ID, offsets[i]))
	}
	in.nameResetTools(f, "--from-file")
	// The tool does nothing with offsets that come through a pipe.
	f.run(`plan=$(mktemp) && printf '%s\n' ` + strings.Join(rows, " ") + ` > "$plan" && ` + in.groupsCommand(`--reset-offsets --from-file "$plan" --execute`))
}

// nameResetTools says which release of the tools can make a reset, where those that came with the brokers may not.
func (in Input) nameResetTools(f *Finding, target string) {
	release := "4.2"
	if byOffset := target == "--from-file" || strings.HasPrefix(target, "--to-offset"); in.Kind == measure.Share && byOffset {
		release = "4.4"
	}
	if in.hasOwnTools() {
		f.Fix[len(f.Fix)-1] += " Use the tools of Kafka " + release + " or later."
	}
}

// alterConfig is the command that changes settings of a topic, a group or a client id.
func (in Input) alterConfig(entityType, name string, settings ...string) string {
	return in.tool("kafka-configs", "--alter --entity-type %s --entity-name %s --add-config %s", entityType, shellWord(name), strings.Join(settings, ","))
}

func (in Input) transactionsCommand(format string, args ...any) string {
	return in.tool("kafka-transactions", format, args...)
}
