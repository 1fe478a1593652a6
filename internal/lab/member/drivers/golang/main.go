// Command golang hosts members of the Go client that its argument names, behind the driver
// protocol that package member describes.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// retryAfter is the wait before a failed record is tried again.
const retryAfter = time.Second

// bodies are the lives of members, by client. Each returns once its context ends.
var bodies = map[string]func(context.Context, *member) error{
	"franz-go": runFranzGo,
	"ordered":  runOrdered,
	"sarama":   runSarama,
	"kafka-go": runKafkaGo,
}

var (
	tickets atomic.Int64
	answers sync.Map // ticket to chan string
)

func main() {
	body, known := bodies[os.Args[1]]
	if !known {
		log.Fatalf("unknown client %q", os.Args[1])
	}
	go dumpOnSignal()
	stops := map[string]context.CancelFunc{}
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		switch fields := strings.Split(commands.Text(), "\t"); fields[0] {
		case "start":
			m := newMember(fields[1], fields[2], fields[3:])
			var ctx context.Context
			ctx, stops[m.id] = context.WithCancel(context.Background())
			go func() { m.reportError("ended", body(ctx, m)) }()
		case "stop":
			stops[fields[1]]()
		case "answer":
			answer, _ := answers.LoadAndDelete(fields[1])
			answer.(chan string) <- fields[2]
		}
	}
}

type member struct {
	id         string
	topics     []string
	properties map[string]string
}

func newMember(id, topics string, settings []string) *member {
	m := &member{id: id, topics: strings.Split(topics, ","), properties: map[string]string{}}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		m.properties[key] = value
	}
	return m
}

func (m *member) group() string { return m.properties["group.id"] }

func (m *member) is(key, value string) bool { return m.properties[key] == value }

func (m *member) list(key string) []string {
	return strings.FieldsFunc(m.properties[key], func(r rune) bool { return r == ',' })
}

// duration reads a setting in milliseconds, which is 0 if it is absent.
func (m *member) duration(key string) time.Duration {
	millis, _ := strconv.Atoi(m.properties[key])
	return time.Duration(millis) * time.Millisecond
}

// localAddr is where to connect from, or nil to leave that to the system.
func (m *member) localAddr() net.Addr {
	if ip := net.ParseIP(m.properties["lab.host"]); ip != nil {
		return &net.TCPAddr{IP: ip}
	}
	return nil
}

// handle runs the handler and reports whether the record is done.
func (m *member) handle(topic string, partition int32, offset int64, timestamp time.Time) bool {
	ask := func() string { return m.ask(topic, partition, offset, timestamp) }
	answer := ask()
	if strings.HasPrefix(answer, "wait-") {
		waitUntil(answer, ask)
		return true
	}
	return answer == "done"
}

func (m *member) ask(topic string, partition int32, offset int64, timestamp time.Time) string {
	ticket := strconv.FormatInt(tickets.Add(1), 10)
	answer := make(chan string, 1)
	answers.Store(ticket, answer)
	m.report("record", fmt.Sprintf("%s\t%s\t%d\t%d\t%d", ticket, topic, partition, offset, timestamp.UnixMilli()))
	return <-answer
}

func (m *member) report(kind, text string) { fmt.Printf("%s\t%s\t%s\n", kind, m.id, text) }

func (m *member) reportError(kind string, err error) {
	text := ""
	if err != nil {
		text = strings.Join(strings.Fields(err.Error()), " ")
	}
	m.report(kind, text)
}

func (m *member) reportPartitions(kind string, partitions map[string][]int32) {
	var fields []string
	for topic, numbers := range partitions {
		for _, number := range numbers {
			fields = append(fields, fmt.Sprintf("%s:%d", topic, number))
		}
	}
	m.report(kind, strings.Join(fields, " "))
}
