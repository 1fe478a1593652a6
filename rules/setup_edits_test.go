package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhatAClientMakesOfAKey(t *testing.T) {
	checkVerdicts(t, &configIgnoredKey, map[string]verdictCase{
		"an old Boot passes Kafka's own key on":   {deploy{file: "spring.kafka.consumer.properties.max.poll.interval.ms=600000", client: "java:2.5.0"}, "passed", ""},
		"it has always had the heartbeat's":       {deploy{file: "spring.kafka.consumer.heartbeat-interval=1s", client: "java:2.5.0"}, "passed", ""},
		"a placeholder is no key of Boot's":       {deploy{file: "app.poll-interval=600000;spring.kafka.consumer.properties.max.poll.interval.ms=${app.poll-interval}", client: "java:2.5.0"}, "passed", ""},
		"Boot's newer key can fill one too":       {deploy{file: "spring.kafka.consumer.max-poll-interval=600000;spring.kafka.consumer.properties.max.poll.interval.ms=${spring.kafka.consumer.max-poll-interval}", client: "java:2.5.0"}, "passed", ""},
		"an application reads its own key":        {deploy{file: "KAFKA_GROUP_ID=g;KAFKA_MAX_POLL_INTERVAL=600000", client: "java:2.5.0"}, "passed", ""},
		"it may keep a key from librdkafka":       {deploy{file: "KAFKA_GROUP_ID=g;KAFKA_MAX_POLL_RECORDS=5", client: "librdkafka"}, "warning", "unless your code reads it"},
		"Java starts with a key that it lacks":    {deploy{file: "group.id=g;group.protocol=consumer", client: "java:3.3"}, "warning", "!librdkafka"},
		"Java reads no digits off a bad number":   {deploy{file: "group.id=g;auto.commit.interval.ms=5s", client: "java"}, "passed", ""},
		"librdkafka finds none in a word":         {deploy{file: "group.id=g;auto.commit.interval.ms=often", client: "librdkafka"}, "passed", ""},
		"an old librdkafka refuses what it lacks": {deploy{file: "group.id=g;max.poll.records=1", client: "librdkafka:2.14"}, "passed", ""},
	})
	checkVerdicts(t, &configIllegal, map[string]verdictCase{
		"librdkafka refuses a word for a number": {deploy{file: "group.id=g;auto.commit.interval.ms=often", client: "librdkafka"}, "critical fatal", ""},
	})
	const own = "KAFKA_GROUP_ID=g"
	checkVerdicts(t, &assignorEager, map[string]verdictCase{
		"an application of any client sets no assignor": {deploy{file: own}, "skipped", "name no assignor"},
		"one that takes it from code sets none":         {deploy{file: own, client: "sarama"}, "skipped", "name no assignor"},
		"it has a key for it":                           {deploy{file: own + ";KAFKA_PARTITION_ASSIGNMENT_STRATEGY=range", client: "sarama"}, "info", ""},
	})
}

func TestAFindingOnAGuessedDefaultIsInferred(t *testing.T) {
	for name, test := range map[string]struct {
		deploy
		want report.Confidence
	}{
		"the default of a guessed client": {deploy{file: "group.id=g"}, report.Inferred},
		"the default of a named one":      {deploy{file: "group.id=g", client: "java"}, report.Observed},
		"a value in the file":             {deploy{file: "group.id=g;session.timeout.ms=30000"}, report.Observed},
	} {
		if got := test.input(t).shipped().finding(report.Warning, "", snapshot.KeySession).Confidence; got != test.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestWhatTheFilesLeaveOpenIsNotCoveredByAPass(t *testing.T) {
	files, logged, fault := &setup{}, &setup{logged: true}, found(newFinding(report.Warning, report.Observed, report.Subject{}, ""))
	for name, test := range map[string]struct {
		got  Outcome
		want report.RuleStatus
	}{
		"the running members pass":         {unlessOpen(files, skip("open"), pass()), report.Skipped},
		"they have a fault":                {unlessOpen(files, skip("open"), fault), report.Failed},
		"a log is not about to be shipped": {unlessOpen(logged, skip("open"), pass()), report.Passed},
	} {
		if test.got.Status != test.want {
			t.Errorf("%s: got %s", name, test.got.Status)
		}
	}
}

func TestAStepThatTheFilesHoldNeedsNoEdit(t *testing.T) {
	var f Finding
	s := deploy{file: javaList("cooperative-sticky,range")}.input(t).shipped()
	if adviseMigration(&f, s, s.client.Client, []clients.Step{{Assignors: []string{clients.CooperativeSticky, clients.Range}}}); len(f.Edits) > 0 {
		t.Errorf("got %v", f.Edits)
	}
}

func TestHowAListOfAssignorsIsWritten(t *testing.T) {
	const own, class = "KAFKA_GROUP_ID=g;KAFKA_PARTITION_ASSIGNMENT_STRATEGY=", "org.apache.kafka.clients.consumer."
	edit := func(d deploy) string {
		var f Finding
		if d.input(t).shipped().changeAssignors(&f, []string{"cooperative-sticky"}); len(f.Edits) == 0 {
			return ""
		}
		return f.Edits[0].Text
	}
	for name, test := range map[string]struct {
		deploy
		want string
	}{
		"an application that takes names":         {deploy{file: own + "range", client: "java"}, "KAFKA_PARTITION_ASSIGNMENT_STRATEGY=cooperative-sticky"},
		"one that takes classes":                  {deploy{file: own + class + "RangeAssignor", client: "java"}, "KAFKA_PARTITION_ASSIGNMENT_STRATEGY=" + class + "CooperativeStickyAssignor"},
		"one that sets none passes Java's on":     {deploy{file: "KAFKA_GROUP_ID=g", client: "java"}, "KAFKA_PARTITION_ASSIGNMENT_STRATEGY=" + class + "CooperativeStickyAssignor"},
		"sarama takes its list from code":         {deploy{file: "KAFKA_GROUP_ID=g", client: "sarama"}, ""},
		"unless the application has a key for it": {deploy{file: own + "range", client: "sarama"}, "KAFKA_PARTITION_ASSIGNMENT_STRATEGY=cooperative-sticky"},
		"Java's properties take only classes":     {deploy{file: "group.id=g;partition.assignment.strategy=range", client: "java"}, "partition.assignment.strategy=" + class + "CooperativeStickyAssignor"},
	} {
		if got := edit(test.deploy); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWhereANewKeyGoes(t *testing.T) {
	for home, want := range map[*snapshot.Home]string{
		{Syntax: snapshot.SyntaxTOML}:                 "# before the first table\n",
		{Syntax: snapshot.SyntaxTOML, Under: "kafka"}: "# under kafka\n",
		{Syntax: snapshot.SyntaxYAML}:                 "",
	} {
		if got := (&setup{ConsumerConfig: snapshot.ConsumerConfig{Home: *home}}).whereToAdd(); got != want {
			t.Errorf("%+v: got %q, want %q", home, got, want)
		}
	}
}
