package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// toolClasses are the main classes behind Kafka's scripts, now and in 2.x.
var toolClasses = map[string]struct{ now, before string }{
	"kafka-acls":                {"AclCommand", "kafka.admin.AclCommand"},
	"kafka-broker-api-versions": {"BrokerApiVersionsCommand", "kafka.admin.BrokerApiVersionsCommand"},
	"kafka-configs":             {"ConfigCommand", "kafka.admin.ConfigCommand"},
	"kafka-console-consumer":    {"consumer.ConsoleConsumer", "kafka.tools.ConsoleConsumer"},
	"kafka-consumer-groups":     {"consumer.group.ConsumerGroupCommand", "kafka.admin.ConsumerGroupCommand"},
	"kafka-topics":              {"TopicCommand", "kafka.admin.TopicCommand"},
	"kafka-share-groups":        {now: "consumer.group.ShareGroupCommand"},
	"kafka-streams-groups":      {now: "streams.StreamsGroupCommand"},
	"kafka-transactions":        {now: "TransactionsCommand"},
}

// Paste gives a line to a shell that knows the release's tools by their names, and returns its standard
// output. The command has to succeed. Variables are added to the environment, each as NAME=VALUE.
func (v Version) Paste(t testing.TB, line string, variables ...string) string {
	t.Helper()
	dir := t.TempDir()
	for name, classes := range toolClasses {
		class := "org.apache.kafka.tools." + classes.now
		if v.usesZooKeeper() {
			class = classes.before
		}
		if class != "" && strings.Contains(line, name) {
			script := "#!/bin/sh\nexec '" + strings.Join(v.Tool(t, class).Command(t).Args, "' '") + `' "$@"` + "\n"
			// A function, since a file that a forked process still has open for writing cannot be executed.
			line = name + `() { sh '` + WriteFile(t, filepath.Join(dir, name), script) + `' "$@"; }` + "\n" + line
		}
	}
	shell := exec.Command("bash", "-c", line)
	shell.Env = append(os.Environ(), variables...)
	output := MustRun(t, shell)
	t.Logf("$ %s\n%s", line[strings.LastIndex(line, "\n")+1:], output)
	return output
}
