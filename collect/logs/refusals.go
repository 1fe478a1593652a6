package logs

import (
	"bytes"
	"regexp"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	noTopic = snapshot.LogRefusedTopic
	noGroup = snapshot.LogRefusedGroup
)

// refusals are the lines on a missing right. Several clients quote Java's words after their own, so Java's come last.
var refusals = []message{
	{origin: franzGo, kind: noTopic, text: "fetch had inner topic errors from broker {}TOPIC_AUTHORIZATION_FAILED{{topic}["},
	{origin: franzGo, kind: noTopic, labelled: true, text: "TOPIC_AUTHORIZATION_FAILED: Not authorized"},
	{origin: franzGo, kind: noGroup, labelled: true, text: "GROUP_AUTHORIZATION_FAILED: Not authorized"},

	{origin: kafkaGo, kind: noGroup, text: "group {group}: [30] Group Authorization Failed"},
	{origin: kafkaGo, kind: noGroup, text: "[30] Group Authorization Failed"},
	{origin: kafkaGo, kind: noTopic, text: "Failed to join group {group}: [29] Topic Authorization Failed"},
	{origin: kafkaGo, kind: noTopic, text: "of {topic} at offset {}[29] Topic Authorization Failed"},
	{origin: kafkaGo, kind: noTopic, text: "[29] Topic Authorization Failed"},

	{origin: sarama, kind: noTopic, text: "error while consuming {topic}/{}he client is not authorized to access this topic"},
	{origin: sarama, kind: noTopic, text: "he client is not authorized to access this topic"},
	{origin: sarama, kind: noGroup, text: "client was not authorized to access group {group} while"},
	{origin: sarama, kind: noGroup, text: "he client is not authorized to access this group"},

	// These are Java's words where it has no name to put in. kafkajs leaves out the full stop.
	{origin: java, kind: noGroup, text: "Not authorized to access group: Group authorization failed."},
	{origin: kafkaJS, kind: noTopic, labelled: true, text: "Not authorized to access topics: [Topic authorization failed]"},
	{origin: kafkaJS, kind: noGroup, labelled: true, text: "Not authorized to access group: Group authorization failed"},

	{origin: kafkaPython, kind: noTopic, shared: true, text: "Not authorized to read from topic {topic}"},
	{origin: kafkaPython, kind: noTopic, shared: true, text: "Topic {topic} is not authorized for this client"},
	{origin: kafkaPython, kind: noTopic, shared: true, text: "[Error 29] TopicAuthorizationFailedError: {topic}"},
	{origin: kafkaPython, kind: noTopic, shared: true, text: "TopicAuthorizationFailedError"},
	{origin: kafkaPython, kind: noGroup, shared: true, text: "[Error 30] GroupAuthorizationFailedError: {group}"},
	{origin: kafkaPython, kind: noGroup, shared: true, text: "GroupAuthorizationFailedError"},

	{origin: librdkafka, kind: noTopic, text: "Subscribed topic not available: {topic}: Broker: Topic authorization failed"},
	{origin: librdkafka, kind: noTopic, text: "Broker: Topic authorization failed"},
	{origin: librdkafka, kind: noGroup, text: "FindCoordinator response error: Group authorization failed"},
	{origin: librdkafka, kind: noGroup, text: "Broker: Group authorization failed"},

	{origin: java, kind: noTopic, role: ofPartition, text: "Not authorized to read from partition {topic}"},
	{origin: java, kind: noTopic, text: "Not authorized to access topics: [Topic authorization failed"},
	{origin: java, kind: noTopic, text: "Not authorized to access topics: [{topic}"},
	{origin: java, kind: noTopic, text: "Not authorized to commit to topics [{topic}"},
	{origin: java, kind: noTopic, text: "Topic authorization failed for topics [{topic}"},
	{origin: java, kind: noTopic, text: " : {{topic}=TOPIC_AUTHORIZATION_FAILED"},
	{origin: java, kind: noTopic, text: "Topic authorization failed"},
	{origin: java, kind: noTopic, text: "TopicAuthorizationException"},
	{origin: java, kind: noGroup, text: "Not authorized to access group: {group}"},
	{origin: java, kind: noGroup, text: "Group authorization failed"},
	{origin: java, kind: noGroup, text: "GroupAuthorizationException"},

	{origin: java, role: sendFailed, text: "Exception thrown when sending a message"},
	{origin: java, role: sendFailed, text: "at org.apache.kafka.clients.producer."},
	{origin: java, role: sendFailed, text: "KafkaProducerException: Failed to send"},
}

var (
	// topicName finds the first topic of a list, as any language prints one.
	topicName = regexp.MustCompile(`^(?:frozenset\(|set\()?[\[{('"]*([\w.-]{0,248}[\w-])`)
	// writing tells a producer's refusal from a consumer's, for which all clients have the same words.
	writing = regexp.MustCompile(`(?i)\[(Producer|AdminClient) |#producer-|\b(produc(e|er|ing)|deliver(y)?|send(ing)?|publish(ing)?|writ(e|ing))[ :]|KafkaProducerException|\[Producer\]`)
)

// readRefusal takes the topic of a line on a missing right, and notes whether it is a producer's.
func (s *sighting) readRefusal(line, topic []byte) {
	if found := topicName.FindSubmatch(topic); found != nil {
		topic = found[1]
		if dash := bytes.LastIndexByte(topic, '-'); s.role == ofPartition && dash > 0 {
			topic = topic[:dash]
		}
		s.topic = string(topic)
	}
	s.byProducer = s.group == "" && s.handle == "" && writing.Match(line)
}

// mayBeProducers reports whether a refusal names no consumer, in a process whose producer was refused.
func (p *process) mayBeProducers(s *sighting, now moment) bool {
	if s.kind != noTopic || s.group != "" || s.handle != "" {
		return false
	}
	return s.byProducer || p.unwritable[s.topic] || p.refusedProducer && s.topic == "" || p.sendFailed.within(burstTime, now)
}

func (p *process) noteRefusedProducer(s *sighting) {
	if p.refusedProducer = true; s.topic == "" {
		return
	}
	if p.unwritable == nil {
		p.unwritable = map[string]bool{}
	}
	remember(p.unwritable, s.topic, true)
}
