package redact

import (
	"regexp"
	"strings"
	"sync"

	"github.com/kdoctor/kdoctor/snapshot"
)

// vocabulary has the words that stay in config keys, values and class names, besides
// those of snapshot.ConsumerKeys. A word that is missing here is only hidden needlessly,
// unless a rule looks for it.
const vocabulary = `
	true false yes no on off none null earliest latest smallest largest beginning end error by duration read committed uncommitted
	classic uniform simple eager compatible sessioned default range round robin sticky cooperative rack affinity assigner assignor
	org apache kafka clients coordinator processor internals stream streams partition partitions class share
	spring boot cloud quarkus smallrye mp messaging incoming connector connect override binder binders bindings configuration
	config configs properties environment consumer consumers producer main global restore listener container containers application
	app in out env name value data spec template map secret ref from import profile profiles settings options client topic topics
	s m h d sec secs seconds millis minutes min time size bytes retention segment fetch wait offsets rebalance protocols policy
	ssl sasl security bootstrap server servers advertised listeners truststore keystore location password key ca certificate pem
	mechanism jaas endpoint identification algorithm oauthbearer token url https tls scram sha plain plaintext gssapi iam aws msk
	region log file json yaml yml gz utf kip kdoctor clusters command history broker skip source budget
	akka pekko micronaut logstash vector filebeat telegraf input inputs sources toml hocon commit interval
	java librdkafka franz go sarama kafkajs python aiokafka confluent net the a an of how it reads unit which and or
`

var (
	letters = regexp.MustCompile(`[\pL\pM]+`)
	// wordOrAddress finds an address of IPv6 or IPv4, or else a word.
	wordOrAddress = regexp.MustCompile(`(?i)\b[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7}(?:\.\d+){0,3}\b|` + address.String() + `|` + letters.String())
	// knownWords also matches words that are run together, as in maxPollInterval.
	knownWords = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:` + strings.Join(knownParts(), "|") + `)+$`) })
	// isoDuration is the argument of auto.offset.reset=by_duration.
	isoDuration = regexp.MustCompile(`(?i)^by_duration:[-+]?P[-+\d.,DTHMS]*$`)
)

// shortestPart keeps words such as "a" and "in" from adding up to somebody's name.
const shortestPart = 3

func knownParts() []string {
	parts := []string{"ms", "id"}
	for _, word := range allWords() {
		if len(word) >= shortestPart {
			parts = append(parts, word)
		}
	}
	return parts
}

func allWords() []string {
	return letters.FindAllString(vocabulary+strings.Join(snapshot.ConsumerKeys(), " "), -1)
}

var wholeWords = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for _, word := range allWords() {
		set[word] = true
	}
	return set
})

func isKnownWord(word string) bool {
	return wholeWords()[strings.ToLower(word)] || knownWords().MatchString(word)
}

// Words hides every word that is not Kafka's or a framework's, and every address,
// and keeps other numbers and punctuation. It is for config keys and values, and the names of assignors.
func (n *Names) Words(text string) string {
	if isoDuration.MatchString(text) {
		return text
	}
	return wordOrAddress.ReplaceAllStringFunc(text, func(word string) string {
		if isKnownWord(word) {
			return word
		}
		return n.alias(wordKind, word)
	})
}
