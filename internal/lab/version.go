package lab

import (
	"os/exec"
	"strings"
	"testing"
)

// Version is a release of Apache Kafka.
type Version string

// The two ends of the range that kdoctor supports.
const (
	Newest Version = "4.4.0"
	Oldest Version = "2.7.2"
)

// Versions lists the releases that tests of both ends run on.
var Versions = []Version{Newest, Oldest}

func (v Version) usesZooKeeper() bool { return strings.HasPrefix(string(v), "2.") }

// ClassPath holds the release's broker, clients and tools.
func (v Version) ClassPath(t testing.TB) ClassPath {
	t.Helper()
	artifacts := []string{"org.apache.kafka:kafka_2.13:" + string(v), "org.apache.kafka:kafka-tools:" + string(v)}
	if !v.usesZooKeeper() { // The tools of 2.x bring a binding of their own.
		artifacts = append(artifacts, LogBinding)
	}
	return Jars(t, artifacts...)
}

// Tool prepares one of Kafka's command-line tools, named by its main class.
func (v Version) Tool(t testing.TB, mainClass string, args ...string) Java {
	t.Helper()
	return Java{ClassPath: v.ClassPath(t), Main: mainClass, Args: args, LogLevel: "WARN"}
}

// ConsumerGroups prepares kafka-consumer-groups, with the compiler and collector that Kafka's
// own script gives it.
func (v Version) ConsumerGroups(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	mainClass := "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	if v.usesZooKeeper() {
		mainClass = "kafka.admin.ConsumerGroupCommand"
	}
	tool := v.Tool(t, mainClass, args...)
	tool.FullJIT, tool.Flags = true, []string{"-Xmx256m", "-XX:+UseG1GC"}
	return tool.Command(t)
}
