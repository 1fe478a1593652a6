package remedies

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// A boot is the artifacts of a release of Spring Boot with spring-kafka.
type boot []string

func bootWith(release, springKafka string) boot {
	return boot{"org.springframework.boot:spring-boot-autoconfigure:" + release, "org.springframework.kafka:spring-kafka:" + springKafka, lab.LogBinding}
}

// The oldest releases that the two remedies name.
func boot23() boot { return bootWith("2.3.0.RELEASE", "2.5.0.RELEASE") }
func boot26() boot { return bootWith("2.6.0", "2.8.0") }

func newestBoot() boot {
	if *boot3 {
		return bootWith("3.5.6", "3.3.10")
	}
	return append(bootWith("4.0.0", "4.0.0"), "org.springframework.boot:spring-boot-kafka:4.0.0")
}

// A factory gives the arguments with which an application gets a container factory.
type factory func(brokers, group, pollLimitMs string) []string

const bootConsumer = "--spring.kafka.consumer."

func bootsFactory(brokers, _, pollLimitMs string) []string {
	return []string{
		"--spring.kafka.bootstrap-servers=" + brokers, bootConsumer + "group-id=not-the-listeners",
		bootConsumer + "client-id=cured", bootConsumer + "auto-offset-reset=earliest", bootConsumer + "heartbeat-interval=1s",
		bootConsumer + "properties.session.timeout.ms=6000", bootConsumer + "properties.max.poll.interval.ms=" + pollLimitMs,
		bootConsumer + "value-deserializer=Work$Strict",
	}
}

func ownFactory(brokers, group, pollLimitMs string) []string {
	return []string{"--spring.main.sources=OwnFactory", "--own.args=" + strings.Join([]string{brokers, group, pollLimitMs}, ",")}
}

func ownTypedFactory(brokers, group, pollLimitMs string) []string {
	return append(ownFactory(brokers, group, pollLimitMs), "--own.typed=true")
}

func compileSpring(t *testing.T, files printed, release boot) lab.Java {
	java := compileJava(t, files, []string{"OwnFactory.java"}, release...)
	// Older releases of Spring make their proxies through a method that Java 17 closes.
	java.Flags = []string{"--add-opens=java.base/java.lang=ALL-UNNAMED"}
	return java
}

func spring(release func() boot, kind factory) builder {
	return func(t *testing.T, files printed) app {
		java := compileSpring(t, files, release())
		return func(brokers, group, pollLimitMs string) *exec.Cmd {
			java.Args = append(kind(brokers, group, pollLimitMs), "--app.topics="+group, "--app.group-id="+group)
			return java.Command(t)
		}
	}
}

func TestSpringRefusesToStartWithoutWhatItNeeds(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	for name, c := range map[string]struct {
		rule, refusal string
		args          []string
	}{
		"no group":         {blockedPoll, "'app.group-id' not found", nil},
		"a batch listener": {poisonRecord, "takes batches", []string{"--app.group-id=orders", "--spring.kafka.listener.type=batch"}},
	} {
		java := compileSpring(t, explain(t, c.rule, "spring"), newestBoot())
		java.Args = append([]string{"--app.topics=orders", "--spring.kafka.bootstrap-servers=" + lab.FreeAddr(t)}, c.args...)
		if result := lab.Run(t, java.Command(t)); result.ExitCode == 0 || !strings.Contains(result.Stderr, c.refusal) {
			t.Errorf("%s: exit %d without %q:\n%s", name, result.ExitCode, c.refusal, result.Stderr)
		}
	}
}

// A container's error handler would commit past the garbled record, and so past the slow one while it is still being handled.
func TestSpringCommitsNothingPastAnUnreadableRecord(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	const name = "unreadable"
	start := spring(newestBoot, func(brokers, group, pollLimitMs string) []string {
		args := bootsFactory(brokers, group, pollLimitMs)
		return append(args[:len(args)-1], bootConsumer+"value-deserializer=org.springframework.kafka.support.serializer.ErrorHandlingDeserializer",
			bootConsumer+"properties.spring.deserializer.value.delegate.class=Work$Strict")
	})(t, explain(t, blockedPoll, "spring"))
	cluster := lab.Start(t, lab.Options{})
	cluster.CreateTopic(t, name, 1, nil)
	for _, value := range []string{"slow", "garbled", "good"} {
		lab.Must(t, cluster.Client.ProduceSync(t.Context(), &kgo.Record{Topic: name, Value: []byte(value)}).FirstErr())
	}
	instance := lab.StartProcess(t, name, start(cluster.Addr(), name, pollLimitMs[blockedPoll]))
	lab.WaitFor(t, "three attempts", func() bool { return strings.Count(instance.Log(t), "Retrying offset 1 ") >= 3 })
	instance.Stop()
	if commit := cluster.Commits(t, name)[name][0].At; commit != 1 {
		t.Errorf("the commit is %d, want 1", commit)
	}
}
