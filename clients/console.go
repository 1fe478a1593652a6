package clients

import "regexp"

// consoleGroup is the name that kafka-console-consumer and kafka-consumer-perf-test give a group when they are told none.
var consoleGroup = regexp.MustCompile(`^(console|perf)-consumer-\d+$`)

// IsConsoleGroup reports whether a group was named by one of Kafka's own tools, for a single run.
func IsConsoleGroup(name string) bool { return consoleGroup.MatchString(name) }
