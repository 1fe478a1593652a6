package clientconf

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/snapshot"
)

// akkaBlock matches the blocks of Akka, and of its fork Pekko.
var akkaBlock = regexp.MustCompile(`^(akka|pekko)\.`)

// akka maps Alpakka Kafka and Pekko Connectors Kafka. A consumer is a block with
// kafka-clients in it: the library's own, or one that inherits from that.
func (v *view) akka() []*consumer {
	const inner = "kafka-clients"
	blocks := slices.DeleteFunc([]string{"akka.kafka.consumer", "pekko.kafka.consumer"}, func(block string) bool { return !v.has(block) })
	for _, e := range v.entries {
		at := slices.Index(e.words, squash(inner))
		if at <= 0 || e.place.Syntax != snapshot.SyntaxHOCON || !v.spend(len(blocks)) {
			continue
		}
		if block := dotted(e.path[:at]...); !slices.Contains(blocks, block) && !foreignWords.MatchString(strings.Join(e.words[:at], ".")) {
			blocks = append(blocks, block)
		}
	}

	var consumers []*consumer
	if !v.afford(len(blocks) * len(v.entries)) {
		return nil
	}
	for _, block := range blocks {
		c := v.newConsumer(snapshot.Akka, block)
		c.passThrough(dotted(block, inner))
		for _, m := range v.under(block) {
			// An application may keep keys of its own beside those that its block inherits.
			if key, isSetting := keysBySpelling[squash(m.key())]; isSetting && m.key() != key && !akkaBlock.MatchString(block) {
				c.setLeniently(sectionKey{match: m, kafkaKey: key})
			}
		}
		c.ignoreStrays(block, "Akka passes on only the keys inside "+inner)
		c.subscribe(v.text(dotted(block, "topics"), dotted(block, "topic")))
		if !c.isEmpty() {
			c.settle(nil, dotted(block, inner), "")
			consumers = append(consumers, c)
		}
	}
	// A block without a group is no consumer if the others inherit from it.
	all := slices.Clone(consumers)
	return slices.DeleteFunc(consumers, func(base *consumer) bool {
		return base.from[snapshot.KeyGroupID] == nil && v.spend(len(all)) && slices.ContainsFunc(all, func(heir *consumer) bool {
			return heir.from[snapshot.KeyGroupID] != nil && (akkaBlock.MatchString(base.Name) || heir.sharesLine(base))
		})
	})
}

func (c *consumer) sharesLine(other *consumer) bool {
	for key, setting := range c.Settings {
		if other.Settings[key].Place == setting.Place {
			return true
		}
	}
	return false
}
