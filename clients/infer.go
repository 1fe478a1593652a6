package clients

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Hints is what a broker shows of one member. Leave out what is not known.
type Hints struct {
	ClientID string
	// Assignor is the protocol that a classic group elected.
	Assignor string
	// SubscriptionVersion counts only with HasSubscription, as 0 is a real version.
	SubscriptionVersion int
	HasSubscription     bool
	// SessionTimeout is known only from history.
	SessionTimeout time.Duration
}

// defaultClientIDs are the ids that clients give themselves. A configured id says nothing.
var defaultClientIDs = []struct {
	family  Family
	pattern *regexp.Regexp
}{
	{KafkaGo, regexp.MustCompile(`\(github\.com/segmentio/kafka-go\)$`)},
	{Librdkafka, regexp.MustCompile(`^(rdkafka|kcat|kafkacat)$`)},
	{FranzGo, regexp.MustCompile(`^kgo$`)},
	{Sarama, regexp.MustCompile(`^sarama$`)},
	{KafkaJS, regexp.MustCompile(`^kafkajs$`)},
	{KafkaPython, regexp.MustCompile(`^kafka-python-\d`)},
	// Plain consumers, Connect sink tasks, the console consumer and Streams threads.
	{Java, regexp.MustCompile(`^(connector-)?consumer-(.+-)?\d+$|^console-consumer$|` + streamsClientID.String())},
}

var commonID = regexp.MustCompile(`^(rdkafka|kcat|kafkacat|kgo|sarama|kafkajs|console-consumer|consumer-\d+|(kafka-python|aiokafka)-\d[\d.]*)$`)

// IsCommonID reports whether a library gives this client id to its consumers in any application.
func IsCommonID(clientID string) bool { return commonID.MatchString(clientID) }

// Infer guesses a member's client, at the newest version that fits the hints, and
// gives the reason in words. Without a telling hint the client is unknown.
func Infer(hints Hints) (client Client, reason string) {
	client, reason = inferLibrary(hints)
	switch {
	case client.Family != Java:
	case hints.Assignor == Stream || streamsClientID.MatchString(hints.ClientID):
		client.Framework = Streams
	case sinkClientID.MatchString(hints.ClientID):
		client.Framework = Connect
	}
	return client, reason
}

func inferLibrary(hints Hints) (client Client, reason string) {
	switch hints.Assignor {
	case KafkaJSRoundRobin:
		return Client{Family: KafkaJS}, "only kafkajs calls its assignor " + KafkaJSRoundRobin
	case RackAffinity:
		return Client{Family: KafkaGo}, "only kafka-go has the assignor " + RackAffinity
	case Stream:
		return javaRelease(hints, "the assignor is that of Kafka Streams")
	}
	for _, id := range defaultClientIDs {
		if !id.pattern.MatchString(hints.ClientID) {
			continue
		}
		client = Client{Family: id.family}
		reason = fmt.Sprintf("the client id %q has its default form", hints.ClientID)
		switch id.family {
		case Java:
			return javaRelease(hints, reason)
		case KafkaPython:
			client.Version, _ = parseVersion(strings.TrimPrefix(hints.ClientID, "kafka-python-"))
		default:
		}
		return client, reason
	}
	return Client{}, ""
}

// javaRelease narrows a Java client by the version of its subscription.
func javaRelease(hints Hints, reason string) (Client, string) {
	last2 := Client{Family: Java, Version: Version{2, 8, 2}}
	switch {
	case hints.HasSubscription && hints.SubscriptionVersion == 1 && hints.SessionTimeout == last2.Facts().Session:
		return last2, reason + ", and its subscription and session timeout are those of 2.4 to 2.8"
	case hints.HasSubscription && hints.SubscriptionVersion == 0:
		return Client{Family: Java, Version: Version{2, 3, 1}}, reason + ", and its subscription is that of 2.3 or older"
	case hints.HasSubscription && hints.SubscriptionVersion == 1:
		return Client{Family: Java, Version: Version{3, 3, 2}}, reason + ", and its subscription is that of 2.4 to 3.3"
	}
	return Client{Family: Java}, reason
}
