package clientconf

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// connectorClass is the key that every connector has.
const connectorClass = "connector.class"

// connect maps sink connectors, over the consumer settings of their worker. A worker's own
// group.id names no consumer group, and a source connector has no consumer.
func (v *view) connect() []*consumer {
	worker := v.newConsumer(snapshot.Connect, "")
	worker.Defaults[snapshot.KeyOffsetReset] = "earliest"
	workers := v.blocksWith("offset.storage.topic", "offset.storage.file.filename", "config.storage.topic")
	for _, in := range workers {
		worker.view = v.only(in.source)
		// Debezium's image takes the worker's own keys bare, and the others behind CONNECT_.
		for _, block := range []string{in.path, dotted(in.path, "connect")} {
			before := worker.last
			if worker.passThrough(dotted(block, "consumer")); worker.last != before {
				worker.settle(nil, block, "consumer.")
			}
		}
		worker.view.claim(in.path)
	}
	worker.view = v

	var sinks []*consumer
	for _, in := range v.blocksWith(connectorClass, "spec.class") {
		file := v.only(in.source)
		own := file.within(in.path)
		name := own.get(dotted(in.path, "name"))
		if name == nil {
			name = file.get(dotted(parentOf(in.path), "name"))
		}
		sink := own.sink(in, name, worker)
		own.claim(in.path)
		if sink == nil {
			continue
		}
		sink.view = v
		if at := slices.IndexFunc(sinks, func(other *consumer) bool { return other.Name != "" && other.Name == sink.Name }); at >= 0 {
			sinks[at].absorb(sink)
		} else {
			sinks = append(sinks, sink)
		}
	}
	if len(sinks) == 0 && !worker.isEmpty() && worker.Home.File != "" {
		return []*consumer{worker}
	}
	return sinks
}

// sink maps one connector, or gives nil if it is a source.
func (v *view) sink(in block, name *entry, worker *consumer) *consumer {
	config := in.path
	if strings.HasSuffix(strings.Join(in.key.words, "."), "spec.class") {
		config = dotted(in.path, "spec.config")
		if !v.has(config) {
			config += "s" // Confluent's operator
		}
	}
	topics := v.get(dotted(config, "topics"), dotted(config, "topics.regex"))
	class := in.key.value[strings.LastIndex(in.key.value, ".")+1:]
	if !strings.Contains(class, "Sink") && (topics == nil || strings.Contains(class, "Source") || strings.HasPrefix(class, "Mirror")) {
		return nil
	}

	c := worker.derive(snapshot.Connect, "")
	c.view, c.Defaults = v, worker.Defaults
	if _, named := c.Settings[snapshot.KeyGroupID]; !named {
		c.set(snapshot.KeyGroupID, name, verbatim)
		if group := c.Settings[snapshot.KeyGroupID]; group.Value != "" {
			c.Name, group.Value = group.Value, clients.SinkGroupPrefix+group.Value
			c.Settings[snapshot.KeyGroupID] = group
		}
	}
	c.passThrough(dotted(config, "consumer.override"))
	for _, m := range v.under(config) {
		key, prefixed := strings.CutPrefix(m.key(), "consumer.")
		// Connectors have heartbeats and sessions of their own, but no poll loop.
		if slices.Contains(kafkaKeys, key) && (prefixed || strings.HasPrefix(key, "max.poll.")) {
			c.ignore(key, m.entry, "a connector changes its consumer only through keys that start with consumer.override")
		}
	}
	c.subscribe(v.text(dotted(config, "topics")))
	c.Home = cmp.Or(topics, in.key).home(config, "consumer.override.")
	return c
}

// block is the part of one source around a telling key.
type block struct {
	source *source
	path   string
	key    *entry
}

// blocksWith finds the blocks that hold one of the keys.
func (v *view) blocksWith(keys ...string) []block {
	var blocks []block
	for _, key := range keys {
		words := splitKey(key)
		for _, e := range v.entries {
			at := len(e.words) - len(words)
			if at < 0 || !slices.Equal(e.words[at:], words) || !v.spend(len(blocks)) || !v.afford(len(blocks)*len(e.source.entries)) {
				continue
			}
			found := block{e.source, dotted(e.path[:at]...), e}
			if !slices.ContainsFunc(blocks, func(other block) bool { return other.source == found.source && other.path == found.path }) {
				blocks = append(blocks, found)
			}
		}
	}
	return blocks
}

func parentOf(path string) string { return path[:max(strings.LastIndex(path, "."), 0)] }
