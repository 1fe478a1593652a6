package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// The lab holds many more settings against the real clients.
func TestConfigIllegal(t *testing.T) {
	const (
		newProtocol = "group.id=g;group.protocol=consumer;"
		shortPoll   = "group.id=g;max.poll.interval.ms=30000"
	)
	checkVerdicts(t, &configIllegal, map[string]verdictCase{
		"a session with the new protocol":    {deploy{file: newProtocol + "session.timeout.ms=${S}"}, "critical fatal", "consumer.session.timeout.ms on the group"},
		"the new protocol alone":             {deploy{file: newProtocol + "group.remote.assignor=range"}, "passed", ""},
		"a client that ignores it":           {deploy{file: newProtocol + "session.timeout.ms=10000", client: "java:3.3"}, "passed", ""},
		"a mixed list on librdkafka":         {deploy{file: "group.id=g;partition.assignment.strategy=range,cooperative-sticky"}, "critical fatal", "strategy=range}"},
		"a mixed list on Java":               {deploy{file: javaList("range,cooperative-sticky")}, "passed", ""},
		"a name for a class":                 {deploy{file: "spring.kafka.properties.partition.assignment.strategy=RangeAssignor"}, "critical fatal", "=org.apache.kafka.clients.consumer.RangeAssignor"},
		"cooperative before 2.4":             {deploy{file: javaList("cooperative-sticky"), client: "java:2.3"}, "critical fatal", "does not have"},
		"a short poll on librdkafka":         {deploy{file: shortPoll, client: "librdkafka"}, "critical fatal", "which is 45000"},
		"a short poll on either client":      {deploy{file: shortPoll}, "passed", ""},
		"a word of the other client":         {deploy{file: "group.id=g;auto.offset.reset=smallest", client: "java"}, "critical fatal", "auto.offset.reset=earliest"},
		"the same on either client":          {deploy{file: "group.id=g;auto.offset.reset=smallest"}, "passed", ""},
		"a word of neither":                  {deploy{file: "group.id=g;auto.offset.reset=first"}, "critical fatal", "one of earliest"},
		"a word of the application":          {deploy{file: "KAFKA_GROUP_ID=g;KAFKA_AUTO_OFFSET_RESET=first", client: "java"}, "passed", ""},
		"a unit":                             {deploy{file: "group.id=g;session.timeout.ms=30s"}, "critical fatal", "session.timeout.ms=30000"},
		"an empty instance id":               {deploy{file: "spring.kafka.properties.group.instance.id=${POD:}"}, "critical fatal", "1 to 249"},
		"a Java key on librdkafka 2.14":      {deploy{file: "group.id=g;max.poll.records=1", client: "librdkafka:2.14"}, "critical fatal", "not one of its settings"},
		"a comment on librdkafka":            {deploy{file: "group.id=g;session.timeout.ms=30000 # c", client: "librdkafka"}, "passed", ""},
		"beside a bad heartbeat on its line": {deploy{file: `{"spring.kafka.consumer": {"max-poll-records": 0, "heartbeat-interval": "1m"}}`}, "critical fatal", "Correct max.poll.records"},
		"refused in a log":                   {deploy{logged: snapshot.LogIllegalConfig}, "critical", "app.log:7"},
		"nothing given":                      {deploy{rounds: onRange}, "skipped", "--consumer-config"},
	})
}

func TestTheCureOfAnIllegalSetting(t *testing.T) {
	const newProtocol, kept = "group.id=g;group.protocol=consumer;", "on the group"
	file := func(text, client string) tweak { return givenFile(t, text, client) }
	checkScenes(t, &configIllegal, noCluster, []sceneCase{
		{"a miswritten heartbeat would be too slow once it is mended", file("group.id=g;heartbeat.interval.ms=30s", "java"), "critical", "heartbeat.interval.ms=3000}"},
		{"it would not", file("group.id=g;heartbeat.interval.ms=5s", "java"), "critical", "heartbeat.interval.ms=5000} | It is set at line 2 | !" + kept},
		{"its cure is not that of a mistake on the same line of another file", with(file("group.id=g;heartbeat.interval.ms=30000;max.poll.records=0", "java"), func(s *scene) {
			setting := s.subject.Config.Settings[snapshot.KeyPollRecords]
			setting.File, setting.Line = "other.properties", 2
			s.subject.Config.Settings[snapshot.KeyPollRecords] = setting
		}), "critical", "Correct max.poll.records"},
		{"no code makes a number out of range legal", file("KAFKA_GROUP_ID=g;KAFKA_MAX_POLL_RECORDS=0", "java"), "critical", "max.poll.records"},
		{"the broker decides it, however slow it is", file(newProtocol+"heartbeat.interval.ms=30000", "java"), "critical", "Remove heartbeat.interval.ms | heartbeat.interval.ms is 30000 | cannot be kept"},
		{"a miswritten session would be too long once it is mended", file("group.id=g;session.timeout.ms=10m", "java"), "critical", "session.timeout.ms=45000} | !that is settled too"},
		{"the heartbeat's cure is on another line", file("group.id=g;session.timeout.ms=7s", "java"), "critical", "session.timeout.ms=7000}"},
		{"a poll interval is too short for a session that is too long", file("group.id=g;session.timeout.ms=600000", "librdkafka"), "critical", "that is settled too"},
		{"it is too short for any session", file("group.id=g;session.timeout.ms=600000;max.poll.interval.ms=5000", "librdkafka"), "critical", "!that is settled too"},
		{"a poll interval of 0 has no value to take its place", file("group.id=g;max.poll.interval.ms=0", "java"), "critical", "Correct max.poll.interval.ms"},
		{"an empty value is not quoted", file("spring.kafka.properties.group.instance.id=${POD:}", ""), "critical", "It is set at line 1"},
		{"a framework's own session is not sent under the new protocol", with(file(newProtocol, "java"), func(s *scene) {
			s.subject.Config.Defaults = map[string]string{snapshot.KeySession: "30000"}
		}), "passed", ""},

		{"a session can be kept on the group", file(newProtocol+"session.timeout.ms=50000", "java"), "critical", "--entity-name g --add-config consumer.session.timeout.ms=50000"},
		{"that group has no name yet", with(file(newProtocol+"session.timeout.ms=50000", "java"), groupCalled("")), "critical", kept + " with kafka-configs | !--entity-name"},
		{"a value out of bounds cannot, whatever the group", with(file(newProtocol+"session.timeout.ms=10000", "java"), groupCalled("")), "critical", "cannot be kept"},
		{"a list of assignors is no setting of the group", file(newProtocol+"partition.assignment.strategy=range", "java"), "critical", "!" + kept},
	})
}

func TestConfigIgnoredKey(t *testing.T) {
	const typed = "spring.kafka.consumer.max-poll-interval=10m"
	checkVerdicts(t, &configIgnoredKey, map[string]verdictCase{
		"no such key in Boot":      {deploy{file: "spring.kafka.consumer.session-timeout=1m"}, "warning", "spring.kafka.consumer.properties.session.timeout.ms=60000"},
		"a key of newer Boots":     {deploy{file: typed, client: "java:2.5.0"}, "warning", "properties.max.poll.interval.ms=600000"},
		"the same on a new one":    {deploy{file: typed}, "passed", ""},
		"a key that .NET lacks":    {deploy{file: `{"Kafka": {"GroupId": "g", "MaxPollRecords": 5}}`}, "warning", "librdkafka has no such setting"},
		"a Java key on librdkafka": {deploy{file: "group.id=g;max.poll.records=1", client: "librdkafka"}, "warning", "before 2.15"},
		"a unit on librdkafka":     {deploy{file: "group.id=g;auto.commit.interval.ms=5s", client: "librdkafka"}, "warning", "which give 5"},
		"a protocol too new":       {deploy{file: "group.id=g;group.protocol=consumer", client: "java:3.3"}, "warning", "no such setting"},
		"a byte order mark":        {deploy{file: "\ufeffgroup.id=g"}, "warning", "without a byte order mark"},
		"a key that fills another": {deploy{file: "spring.kafka.consumer.session-timeout=9000;spring.kafka.properties.session.timeout.ms=${spring.kafka.consumer.session-timeout}"}, "passed", ""},
	})
}
