package clientconf

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/snapshot"
)

// noteInProducers records the consumer's keys that stand in a producer's block, in any framework.
func (v *view) noteInProducers(consumers []*consumer) {
	const reason = "it stands among the producer's settings"
	for _, e := range v.entries {
		if !slices.ContainsFunc(e.words, func(word string) bool { return strings.Contains(word, "producer") || word == "outgoing" }) || !v.spend(keySteps+len(consumers)) {
			continue
		}
		key, isSetting := keyAtEnd(e)
		if !isSetting || key.key() == "group" || !isKafkaProducer(key) {
			continue
		}
		near := slices.DeleteFunc(slices.Clone(consumers), func(c *consumer) bool { return c.Home.File != e.place.File })
		value := convert(key.kafkaKey, v.expand(e, true).text, lenient).Value
		// Blocks are often copied whole, and the consumer then has its own.
		copied := slices.ContainsFunc(near, func(c *consumer) bool { return c.from[key.kafkaKey] != nil && c.Settings[key.kafkaKey].Value == value })
		lacking := slices.IndexFunc(near, func(c *consumer) bool { return c.from[key.kafkaKey] == nil })
		switch {
		case copied, len(near) == 0:
		case lacking >= 0 && (key.kafkaKey != snapshot.KeyGroupID || near[lacking].group() == ""):
			near[lacking].ignore(key.kafkaKey, e, reason)
		default:
			v.use(e, true)
			near[0].note(snapshot.IgnoredKey{Place: e.place, Meant: key.kafkaKey, Value: value, Reason: reason, Remedy: "Remove the line: the consumer has a value of its own."})
		}
	}
}

// isKafkaProducer reports whether a key lies in the block of a Kafka producer, and in none of a consumer or of other software.
func isKafkaProducer(key sectionKey) bool {
	others := slices.DeleteFunc(squashKey(dotted(key.prefix...)), func(word string) bool {
		subject := subjectOf([]string{word})
		return subject == "producer" || subject == "producers" || subject == "outgoing"
	})
	around, whole := strings.Join(others, "."), squash(dotted(key.prefix...))
	inProducer := len(others) < len(splitKey(dotted(key.prefix...)))
	isKafkas := strings.Contains(whole, "kafka") || strings.Contains(whole, "messaging") || key.key() == key.kafkaKey || slices.Contains(tellingKeys, key.kafkaKey)
	return inProducer && isKafkas && !foreignWords.MatchString(around) && !strings.Contains(whole, "consumer") && !strings.Contains(whole, "incoming")
}
