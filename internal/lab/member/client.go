package member

import (
	"embed"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// Client is a consumer library, written as kdoctor's --client takes it where that is possible.
type Client string

// The clients that the lab drives. JavaOf gives further releases of the Java client.
const (
	Java        Client = "java:" + Client(lab.Newest)
	OldJava     Client = "java:2.5.0"
	Spring      Client = "spring-kafka" // 2.5.0.RELEASE, on Java client 2.5.0
	Streams     Client = "streams"
	Librdkafka  Client = "librdkafka"
	KafkaPython Client = "kafka-python"
	Aiokafka    Client = "aiokafka"
	KafkaJS     Client = "kafkajs"
	Sarama      Client = "sarama"
	KafkaGo     Client = "kafka-go"
	FranzGo     Client = "franz-go"
	Ordered     Client = "ordered"
)

// Clients lists the clients above.
var Clients = []Client{Java, OldJava, Spring, Streams, Librdkafka, KafkaPython, Aiokafka, KafkaJS, Sarama, KafkaGo, FranzGo, Ordered}

// JavaOf is the Java client of a release, from 2.5.0 on.
func JavaOf(release string) Client { return Client("java:" + release) }

//go:embed drivers/java
var javaSources embed.FS

// Command installs what the client's driver needs and prepares it.
func (c Client) Command(t testing.TB) *exec.Cmd {
	t.Helper()
	script := func(name string) string {
		return filepath.Join(lab.Root(), "internal", "lab", "member", "drivers", name)
	}
	switch name, release, _ := strings.Cut(string(c), ":"); Client(name) {
	case "java":
		return javaDriver(t, "PlainMember", "org.apache.kafka:kafka-clients:"+release)
	case Spring:
		return javaDriver(t, "SpringMember", "org.springframework.kafka:spring-kafka:2.5.0.RELEASE")
	case Streams:
		return javaDriver(t, "StreamsMember", "org.apache.kafka:kafka-streams:"+string(lab.Newest))
	case Librdkafka, KafkaPython:
		python := lab.Python(t, "confluent-kafka==2.16.2", "kafka-python==3.0.13")
		return exec.Command(python, "-B", script("python/"+strings.ReplaceAll(name, "-", "_")+"_member.py"))
	case Aiokafka:
		return exec.Command(lab.Python(t, "aiokafka==0.15.0"), "-B", script("python/aiokafka_member.py"))
	case KafkaJS:
		cmd := exec.Command("node", script("node/member.js"))
		cmd.Env = append(cmd.Environ(), "NODE_PATH="+lab.NodeModules(t, "kafkajs@2.2.4"))
		return cmd
	default:
		return exec.Command(lab.Build(t, "internal/lab/member/drivers/golang"), name)
	}
}

func javaDriver(t testing.TB, mainClass, artifact string) *exec.Cmd {
	t.Helper()
	sources := map[string]string{}
	for _, name := range []string{"Member.java", "OrderListener.java", mainClass + ".java"} {
		source, err := javaSources.ReadFile(path.Join("drivers/java", name))
		lab.Must(t, err)
		sources[name] = string(source)
	}
	classes := lab.CompileJava(t, lab.Jars(t, artifact, lab.LogBinding), sources)
	return lab.Java{ClassPath: classes, Main: mainClass, Flags: []string{"-Djava.io.tmpdir=" + t.TempDir()}}.Command(t)
}

var javaAssignors = map[string]string{
	"range":              "RangeAssignor",
	"roundrobin":         "RoundRobinAssignor",
	"sticky":             "StickyAssignor",
	"cooperative-sticky": "CooperativeStickyAssignor",
}

// Strategy writes protocol names as this client's value of partition.assignment.strategy.
func (c Client) Strategy(protocols ...string) string {
	if c != Spring && !strings.HasPrefix(string(c), "java:") {
		return strings.Join(protocols, ",")
	}
	var classes []string
	for _, protocol := range protocols {
		classes = append(classes, "org.apache.kafka.clients.consumer."+javaAssignors[protocol])
	}
	return strings.Join(classes, ",")
}
