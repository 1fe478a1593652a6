package clientconf

import (
	"regexp"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// product is a program that has one block of settings for each consumer, with a fixed set of keys.
type product struct {
	framework snapshot.Framework
	client    clients.Family
	// block matches the start of a key, in squashed words with dots, up to the end of the block.
	block *regexp.Regexp
	// typed says that the block is about Kafka only if its key "type" says so.
	typed bool
	// keys holds its own names of Kafka's keys. It converts their values.
	keys map[string]string
	// passes names the block inside whose keys reach the client as they are written.
	passes   string
	defaults map[string]string
}

var products = []product{
	{
		framework: snapshot.Logstash, client: clients.Java, block: regexp.MustCompile(`^input\.\d+\.kafka\.`),
		keys: inSnakeCase(snapshot.KeyGroupID, snapshot.KeyInstanceID, snapshot.KeyGroupProtocol, snapshot.KeyAssignors, snapshot.KeySession,
			snapshot.KeyHeartbeat, snapshot.KeyPollInterval, snapshot.KeyPollRecords, snapshot.KeyAutoCommit, snapshot.KeyCommitInterval,
			snapshot.KeyOffsetReset, snapshot.KeyIsolation),
		defaults: map[string]string{snapshot.KeyGroupID: "logstash", snapshot.KeySession: "10000"},
	},
	{
		framework: snapshot.Vector, client: clients.Librdkafka, block: regexp.MustCompile(`^(customconfig\.)?sources\.[^.]+\.`), typed: true,
		keys: inSnakeCase(snapshot.KeyGroupID, snapshot.KeySession, snapshot.KeyOffsetReset), passes: "librdkafka_options",
		defaults: map[string]string{snapshot.KeySession: "10000"},
	},
	{
		framework: snapshot.Filebeat, client: clients.Sarama, block: regexp.MustCompile(`^filebeat\.inputs\.\d+\.`), typed: true,
		keys: map[string]string{
			snapshot.KeyGroupID: "group_id", snapshot.KeySession: "session_timeout", snapshot.KeyHeartbeat: "heartbeat_interval",
			snapshot.KeyAssignors: "rebalance.strategy", snapshot.KeyOffsetReset: "initial_offset", snapshot.KeyIsolation: "isolation_level",
		},
	},
	{
		framework: snapshot.Telegraf, client: clients.Sarama, block: regexp.MustCompile(`^inputs\.kafkaconsumer\.\d+\.`),
		keys:     map[string]string{snapshot.KeyGroupID: "consumer_group", snapshot.KeyAssignors: "balance_strategy", snapshot.KeyOffsetReset: "offset"},
		defaults: map[string]string{snapshot.KeyGroupID: "telegraf_metrics_consumers"},
	},
}

func inSnakeCase(keys ...string) map[string]string {
	names := map[string]string{}
	for _, key := range keys {
		names[key] = strings.ReplaceAll(key, ".", "_")
	}
	return names
}

// products maps the blocks of every product.
func (v *view) products() []*consumer {
	type found struct {
		block
		product *product
		// view has only the entries of the block, so that a look-up does not search the whole file.
		view view
	}
	var all []*found
	known := map[block]*found{}
	for _, e := range v.entries {
		key := strings.Join(e.words, ".")
		for i := range products {
			size := strings.Count(products[i].block.FindString(key), ".")
			if size == 0 {
				continue
			}
			in := block{source: e.source, path: dotted(e.path[:size]...)}
			// Each consumer is compared with those before it in the end.
			if !v.afford(comparisonSteps * len(all) * len(all) / 2) {
				return nil
			}
			if known[in] == nil {
				known[in] = &found{block{in.source, in.path, e}, &products[i], *v}
				known[in].view.entries, all = nil, append(all, known[in])
			}
			known[in].view.entries = append(known[in].view.entries, e)
		}
	}
	var consumers []*consumer
	for _, b := range all {
		if !b.product.typed || b.view.text(dotted(b.path, "type")) == "kafka" {
			consumers = append(consumers, b.view.product(*b.product, b.block)...)
		}
	}
	return consumers
}

// product maps one block, unless it is switched off.
func (v *view) product(p product, in block) []*consumer {
	defer v.claim(in.path)
	if v.text(dotted(in.path, "enabled")) == "false" {
		return nil
	}
	c := v.newConsumer(p.framework, in.path)
	c.runsOn(p.client)
	c.Defaults = p.defaults
	v.use(in.key, true)
	for _, key := range kafkaKeys {
		if e := v.get(dotted(in.path, p.keys[key])); e != nil && p.keys[key] != "" {
			c.setLeniently(sectionKey{match: match{e, splitKey(p.keys[key])}, kafkaKey: key})
		}
	}
	c.Home = snapshot.Home{File: in.key.place.File, Syntax: in.key.place.Syntax, Under: in.path, Keys: map[string]string{}}
	for key, name := range p.keys {
		// Each has its own words for assignors, and takes only one. A duration without "ms" needs a unit.
		if key != snapshot.KeyAssignors && (!isDuration(key) || strings.HasSuffix(name, "ms") || c.from[key] != nil) {
			c.Home.Keys[key] = name
		}
	}
	if p.passes != "" {
		c.passThrough(dotted(in.path, p.passes))
		c.Home = snapshot.Home{File: c.Home.File, Syntax: c.Home.Syntax, Under: dotted(in.path, p.passes), Naming: wholeKeys(c.Home.Syntax), Quoted: true}
	}
	c.subscribe(v.text(dotted(in.path, "topics")))
	return []*consumer{c}
}

// wholeKeys is the naming under which a syntax takes a key with dots as one key.
func wholeKeys(syntax snapshot.Syntax) snapshot.Naming {
	if syntax == snapshot.SyntaxTOML {
		return snapshot.NamingQuoted
	}
	return ""
}
