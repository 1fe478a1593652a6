package clients

import "regexp"

// Runtime is what a client runs on, as far as that decides the form of a thread dump.
type Runtime string

// The runtimes whose dumps kdoctor reads.
const (
	JVM    Runtime = "jvm"
	Go     Runtime = "go"
	Python Runtime = "python"
)

// Runtimes lists those that a family runs on, the most usual first. It is empty for one whose dumps are not read.
func (f Family) Runtimes() []Runtime {
	switch f {
	case Java:
		return []Runtime{JVM}
	case FranzGo, Sarama, KafkaGo:
		return []Runtime{Go}
	case KafkaPython, Aiokafka:
		return []Runtime{Python}
	case Librdkafka:
		return []Runtime{Python, Go}
	case KafkaJS:
		return nil
	}
	return []Runtime{JVM, Go, Python}
}

// Marks are the frames by which a thread dump shows consumers. Each is the end of a function's full
// name. For Python that is the file, a colon and the function, without its class.
type Marks struct {
	// Poll is where a client waits for records.
	Poll []string
	// Loop is below the handler, on the thread that polls.
	Loop []string
	// Receivers are handlers that wait for their records themselves, in a channel.
	Receivers []string
	// Groupless is on a thread that polls a consumer which is in no group, to load state.
	Groupless []string
	// Consumer is on the stack of one thread for each consumer in the process.
	Consumer []string
}

// Marks looks a runtime up.
func (r Runtime) Marks() Marks {
	switch r {
	case JVM:
		return Marks{
			Poll: []string{".clients.consumer.KafkaConsumer.poll", ".clients.consumer.KafkaShareConsumer.poll"},
			Loop: []string{
				"KafkaMessageListenerContainer$ListenerConsumer.run", ".streams.processor.internals.StreamThread.runLoop",
				".connect.runtime.WorkerSinkTask.execute",
			},
			Groupless: []string{"StateUpdaterThread.run", ".GlobalStreamThread.run", "KafkaBasedLog$WorkThread.run"},
			Consumer:  []string{"AbstractCoordinator$HeartbeatThread.run", ".consumer.internals.ConsumerNetworkThread.run"},
		}
	case Go:
		return Marks{
			Poll: []string{
				"/kgo.(*Client).PollRecords", "/kafka-go.(*Reader).FetchMessage", "/kafka.(*Consumer).Poll", "/kafka.(*Consumer).ReadMessage",
			},
			Loop: []string{
				"/kgo.Fetches.EachRecord", "/kgo.Fetches.EachPartition", "/kgo.Fetches.EachTopic", "/sarama.(*consumerGroupSession).consume",
			},
			Receivers: []string{".ConsumeClaim"},
			Consumer: []string{
				"/kgo.(*groupConsumer).manage", "/kgo.(*groupConsumer).manage848", "/sarama.(*consumerGroupSession).heartbeatLoop", "/kafka-go.(*ConsumerGroup).run",
			},
		}
	case Python:
		// The first four are in C, and show only with py-spy's --native.
		return Marks{Poll: []string{
			":Consumer_poll", ":Consumer_consume", ":rd_kafka_consumer_poll", ":rd_kafka_consume_batch_queue",
			"kafka/consumer/group.py:poll", "kafka/consumer/group.py:__next__", "confluent_kafka/deserializing_consumer.py:poll",
		}}
	}
	return Marks{}
}

// HeartbeatThread starts the name of the Java client's heartbeat thread, before the name of its group. A KIP-848 consumer has none.
const HeartbeatThread = "kafka-coordinator-heartbeat-thread | "

var sinkThread = regexp.MustCompile(`^task-thread-(.+-\d+)$`)

// ClientIDOfThread gives the client id that Streams or Connect gives the consumer of a thread, or "".
func ClientIDOfThread(name string) string {
	if id := name + "-consumer"; streamsClientID.MatchString(id) {
		return id
	}
	if task := sinkThread.FindStringSubmatch(name); task != nil {
		return "connector-consumer-" + task[1]
	}
	return ""
}

// Dumper is how to dump the threads of a container's process without ending it.
type Dumper struct {
	Language, Command string
	// Needs completes "It needs ...".
	Needs string
}

// Dumper looks a runtime up.
func (r Runtime) Dumper() Dumper {
	return map[Runtime]Dumper{
		// To jcmd, process 0 is every JVM that it can see. Process 1 may be a shell.
		JVM:    {"a JVM", "jcmd 0 Thread.print -l", "a JDK in the image"},
		Go:     {"Go", "wget -qO- 'http://localhost:6060/debug/pprof/goroutine?debug=2'", "wget in the image, and net/http/pprof on port 6060"},
		Python: {"Python", "py-spy dump --native --pid 1", "py-spy in the image, SYS_PTRACE, and Python as process 1"},
	}[r]
}
