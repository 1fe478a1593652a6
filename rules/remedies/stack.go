package remedies

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
)

// Stack is a language and client library that remedies are written for, by the
// name that kdoctor explain --client takes.
type Stack string

// The stacks.
const (
	Spring Stack = "spring"
	Java   Stack = "java"
	Python Stack = "confluent-kafka"
	Go     Stack = "go"
)

// Stacks lists every stack, the most used first.
func Stacks() []Stack { return []Stack{Spring, Java, Python, Go} }

// Title names the stack in a sentence.
func (s Stack) Title() string {
	return map[Stack]string{
		Spring: "Spring Boot", Java: "plain Java", Python: "confluent-kafka for Python", Go: "Go, with kdoctor's package ordered",
	}[s]
}

// stacksOf lists the stacks that a client may be part of, the likeliest first.
// A broker cannot always tell Spring from the Java client inside it. Streams and
// Connect have none, as their users do not write the poll loop.
func stacksOf(client clients.Client) []Stack {
	switch client.Family {
	case "":
		return Stacks()
	case clients.Java:
		return map[clients.Framework][]Stack{"": {Spring, Java}, clients.Spring: {Spring}}[client.Framework]
	case clients.Librdkafka:
		return []Stack{Python}
	case clients.FranzGo, clients.Sarama, clients.KafkaGo:
		return []Stack{Go}
	default:
		return nil
	}
}

// otherNames are what else people call the stacks.
var otherNames = map[string]Stack{"spring-kafka": Spring, "spring-boot": Spring, "python": Python, "golang": Go, "ordered": Go}

// ParseStack reads the name of a stack, or whatever [clients.Parse] reads. For
// a known client that no remedy is written for, the stack is empty.
func ParseStack(text string) (Stack, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if stack := cmp.Or(otherNames[name], Stack(name)); slices.Contains(Stacks(), stack) {
		return stack, nil
	}
	client, err := clients.Parse(text)
	if err != nil || !client.Known() {
		return "", fmt.Errorf("use %s, %s, %s or %s, or a client as kdoctor check --client takes it", Spring, Java, Python, Go)
	}
	if stacks := stacksOf(client); len(stacks) > 0 {
		return stacks[len(stacks)-1], nil // the bare library, unless a framework was named
	}
	return "", nil
}
