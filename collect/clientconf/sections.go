package clientconf

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// section is Kafka settings that share a prefix and that no framework claims: a plain
// properties file, a block of appsettings.json, or variables such as KAFKA_GROUP_ID.
type section struct {
	path []string
	// subject is the prefix without the words that say nothing about which consumer it is.
	subject string
	keys    []sectionKey
}

var (
	neutralWords = regexp.MustCompile(`(lib)?rdkafka|kafka(js)?|sarama|consumers?|clients?|properties|props|configurations?|configs?|conf|cfg|settings|options|opts|` +
		`param(eter)?s|defaults?|common|spring|tuning|timeouts|advanced|additional|extras?|overrides?`)
	// foreignWords mark other software and other parts of Kafka that use the same key names.
	foreignWords = regexp.MustCompile(`zookeeper|producer|admin|debezium|database|datasource|rocketmq|rabbit|redis|pulsar|nacos|dubbo|` +
		`kinesis|servlet|schemaregistry|kafkastore|ksql|kafkarest|mirror|metadatacontroller|` +
		`(^|\.)(zk|min|max|broker|controller|share|security|user|as|fs|daemon|connect|aws|azure|group\.consumer|group\.streams)$`)
	kafkaWords = regexp.MustCompile(`kafka|consumer|redpanda`)
	// tellingKeys belong to nothing but a Kafka consumer.
	tellingKeys = []string{snapshot.KeyPollRecords, snapshot.KeyPollInterval, snapshot.KeyAssignors, snapshot.KeyOffsetReset, snapshot.KeyAutoCommit}
)

// subjectOf reduces a prefix to what tells one consumer from another. An index gets a mark
// after it, so that item 1 is no prefix of item 10.
func subjectOf(prefix []string) string {
	var subject strings.Builder
	for _, element := range prefix {
		if subject.WriteString(squash(element)); isIndex(element) {
			subject.WriteByte('#')
		}
	}
	return neutralWords.ReplaceAllString(subject.String(), "")
}

func isIndex(element string) bool { return strings.Trim(element, "0123456789") == "" }

// sections finds the consumers among the entries that no framework claimed.
func (v *view) sections() []*consumer {
	all := v.gatherSections()
	if !v.afford(len(all) * len(all)) {
		return nil
	}
	all = v.joinNested(all)
	all = slices.DeleteFunc(all, func(s *section) bool { return !v.isConsumer(s) })

	// A section without a group holds what the sections below or beside it have in common.
	var consumers []*consumer
	for i, s := range all {
		if !v.spend(2 * len(all)) {
			return nil
		}
		isShared := slices.ContainsFunc(all, func(other *section) bool { return other.namesGroup() && s.feeds(other) }) ||
			slices.ContainsFunc(all[:i], func(other *section) bool { return s.feeds(other) && other.feeds(s) })
		if isShared {
			continue
		}
		var keys []sectionKey
		for _, other := range all {
			if other == s || other.feeds(s) {
				keys = append(keys, other.keys...)
			}
		}
		slices.SortStableFunc(keys, func(a, b sectionKey) int {
			return cmp.Or(v.layer(a.entry)-v.layer(b.entry), len(a.prefix)-len(b.prefix))
		})
		consumers = append(consumers, v.readSection(s, keys))
	}
	return consumers
}

// gatherSections sorts the keys that look like settings by their prefix.
func (v *view) gatherSections() []*section {
	var keys []sectionKey
	for _, e := range v.entries {
		if key, isSetting := keyAtEnd(e); isSetting && !v.claimed[e] {
			if keys = append(keys, key); !v.spend(keySteps) {
				return nil
			}
		}
	}
	keys = slices.DeleteFunc(keys, func(key sectionKey) bool {
		return foreignWords.MatchString(strings.Join(squashKey(dotted(key.prefix...)), ".")) || !v.meansSetting(key)
	})
	// A variable that only fills another's placeholder is no setting of its own.
	for _, key := range keys {
		if !v.claimed[key.entry] {
			v.expand(key.entry, false)
		}
	}
	var all []*section
	byPrefix := map[string]*section{}
	for _, key := range keys {
		if v.claimed[key.entry] {
			continue
		}
		prefix := squash(dotted(key.prefix...))
		if byPrefix[prefix] == nil {
			byPrefix[prefix] = &section{path: key.prefix, subject: subjectOf(key.prefix)}
			all = append(all, byPrefix[prefix])
		}
		byPrefix[prefix].keys = append(byPrefix[prefix].keys, key)
	}
	return all
}

// meansSetting tells a consumer group from a Unix group and from Maven's, by what stands beside it.
func (v *view) meansSetting(key sectionKey) bool {
	prefix, name := squash(dotted(key.prefix...)), squash(key.key())
	if key.kafkaKey != snapshot.KeyGroupID || key.isPlain() {
		return true
	}
	inItsFile := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return slices.ContainsFunc(v.byName[prefix+squash(name)], func(e *entry) bool { return e.source == key.source })
		})
	}
	if inItsFile("artifact-id", "artifact") || (name == "group" && inItsFile("group-id")) {
		return false
	}
	if strings.Contains(prefix+name, "consumer") {
		return name == "groupid" || strings.Contains(prefix, "kafka") || v.namesBrokers(key.prefix)
	}
	user := v.beside(key.prefix, "user", "user-name")
	isAccount := key.value == "kafka" || (user != nil && user.value == key.value)
	isPackage := strings.Contains(key.value, ".") && inItsFile("version")
	if isAccount || isPackage || inItsFile("owner", "uid", "gid", "user-id", "home", "shell", "install-dir", "log-dirs") {
		return inItsFile("topic", "auto.offset.reset", "session.timeout.ms") || (name == "groupid" && inItsFile("bootstrap.servers", "brokers"))
	}
	return name == "groupid" || v.isTypedKafka(key.prefix) || (strings.Contains(prefix, "kafka") && (user == nil || v.namesBrokers(key.prefix)))
}

// joinNested moves the settings of a block without a group into the nearest block around
// it that has one. Blocks side by side are consumers of their own instead, with the outer
// settings, if they are items of an array or give the same key.
func (v *view) joinNested(all []*section) []*section {
	inner := map[*section][]*section{}
	for _, s := range all {
		var outer *section
		for i := 0; i < len(all) && !s.namesGroup() && v.spend(1); i++ {
			if other := all[i]; s.isInside(other) && other.namesGroup() && (outer == nil || other.isInside(outer)) {
				outer = other
			}
		}
		if outer != nil {
			inner[outer] = append(inner[outer], s)
		}
	}
	gone := map[*section]bool{}
	for _, outer := range all {
		if len(inner[outer]) == 0 {
			continue
		}
		named := slices.DeleteFunc(slices.Clone(inner[outer]), func(s *section) bool { return s.subject == outer.subject })
		if gone[outer] = areApart(named); !gone[outer] {
			named = nil
		}
		for _, s := range inner[outer] {
			if !slices.Contains(named, s) {
				outer.keys, gone[s] = append(outer.keys, s.keys...), true
			}
		}
		for _, s := range named {
			s.keys = slices.Concat(outer.keys, s.keys)
		}
	}
	return slices.DeleteFunc(all, func(s *section) bool { return gone[s] })
}

// isInside reports whether s is a block below another. The top of a file is not around everything in it.
func (s *section) isInside(other *section) bool {
	depth := len(other.path)
	return depth > 0 && len(s.path) > depth && slices.EqualFunc(s.path[:depth], other.path, strings.EqualFold)
}

func areApart(sections []*section) bool {
	givenIn := map[string]*section{}
	for _, s := range sections {
		for _, key := range s.keys {
			if other := givenIn[key.kafkaKey]; other != nil && other != s {
				return true
			}
			givenIn[key.kafkaKey] = s
		}
	}
	return len(sections) > 1 && !slices.ContainsFunc(sections, func(s *section) bool { return !isIndex(s.path[len(s.path)-1]) })
}

func (s *section) namesGroup() bool {
	return slices.ContainsFunc(s.keys, func(key sectionKey) bool { return key.kafkaKey == snapshot.KeyGroupID })
}

// feeds reports whether the settings of s also apply to another section.
func (s *section) feeds(other *section) bool {
	return s != other && !s.namesGroup() && strings.HasPrefix(other.subject, s.subject)
}

// isConsumer looks for a sign that a section is about Kafka: many things have a group id.
func (v *view) isConsumer(s *section) bool {
	return slices.ContainsFunc(s.keys, func(key sectionKey) bool {
		client, _ := v.namedClient(key)
		return client != "" || key.isPlain() || slices.Contains(tellingKeys, key.kafkaKey) || kafkaWords.MatchString(strings.ToLower(dotted(key.prefix...))) ||
			strings.HasPrefix(squash(key.key()), "consumer")
	}) || v.isTypedKafka(s.path) || v.beside(s.path, "bootstrap.servers", "brokers") != nil ||
		v.hasBrokers(s.path) && slices.ContainsFunc(s.keys, sectionKey.mayNameGroup)
}

// mayNameGroup tells a consumer group from the number of a Unix group.
func (k sectionKey) mayNameGroup() bool {
	return k.kafkaKey == snapshot.KeyGroupID && !isIndex(k.value)
}

// brokersKey matches the end of a squashed key that says where Kafka is.
var brokersKey = regexp.MustCompile(`(kafka(bootstrap|brokers?|seeds?)?(servers?|urls?|uris?|hosts?|addrs?|address(es)?|endpoints?|list)|kafka(bootstrap|brokers?|seeds)|` +
	`bootstrap(servers?|brokers?)|brokerlist|seedbrokers)$`)

// hasBrokers reports whether a key of a block, or of its Kafka block, says where Kafka is. Variables are all in one block.
func (v *view) hasBrokers(prefix []string) bool {
	if v.withBrokers == nil {
		v.withBrokers = map[string]bool{}
		for _, e := range v.entries {
			key := strings.Join(e.words, "")
			if !strings.Contains(key, "kafka") && !strings.Contains(key, "bootstrap") && !strings.Contains(key, "broker") || !v.spend(viewSteps) {
				continue
			}
			if at := brokersKey.FindStringIndex(key); at != nil {
				v.withBrokers[key[:at[0]]], v.withBrokers[""] = true, v.withBrokers[""] || e.variable || at[0] == 0
			}
		}
	}
	return v.withBrokers[squash(dotted(prefix...))]
}

// namesBrokers reports whether a block, or one around it, says where Kafka is.
func (v *view) namesBrokers(prefix []string) bool {
	for depth := len(prefix); depth >= max(len(prefix)-1, 0); depth-- {
		if v.beside(prefix[:depth], "bootstrap.servers", "brokers", "kafka.brokers") != nil || v.hasBrokers(prefix[:depth]) || v.isTypedKafka(prefix[:depth]) {
			return true
		}
	}
	return false
}

// isTypedKafka recognises an item of a list of inputs by its "type: kafka".
func (v *view) isTypedKafka(prefix []string) bool {
	kind := v.beside(prefix, "type", "kind")
	return kind != nil && strings.EqualFold(tidy(kind.value), "kafka")
}

func (v *view) readSection(s *section, keys []sectionKey) *consumer {
	// A properties file with Kafka's own keys goes to the client as it is.
	asItIs := map[*source]bool{}
	for _, key := range keys {
		if key.isPlain() && key.place.Syntax == snapshot.SyntaxProperties && !key.flat {
			asItIs[key.source] = true
		}
	}
	c := v.newConsumer(snapshot.Application, dotted(s.path...))
	for _, key := range keys {
		switch {
		case !asItIs[key.source] || len(key.prefix) > 0:
			c.setLeniently(key)
		case key.isPlain():
			c.set(key.kafkaKey, key.entry, verbatim)
		}
	}
	for _, file := range v.sources {
		if !asItIs[file] {
			continue
		}
		c.Framework = ""
		for _, m := range v.only(file).under("") {
			if meant := meantKey(m.key()); meant != "" && meant != m.key() {
				c.ignore(meant, m.entry, "the client knows only "+meant)
			}
		}
	}

	// New keys are spelled like the last one, unless that is one that the client ignores.
	// An inner block takes them only if it has Kafka's own keys, and so passes on any.
	last := s.keys[0]
	for _, key := range s.keys {
		if key.key() == key.kafkaKey || (len(key.prefix) == len(s.path) && (last.key() != last.kafkaKey || len(last.prefix) == len(s.path))) {
			last = key
		}
	}
	for _, key := range keys {
		if asItIs[key.source] && key.isPlain() {
			last = key
		}
	}
	c.Home = last.ownHome()
	prefix := dotted(s.path...)
	c.subscribe(v.text(dotted(prefix, "topics"), dotted(prefix, "topic")))
	if last.isDotNet() {
		c.Framework, c.Client, c.ClientReason = snapshot.DotNet, string(clients.Librdkafka), "Confluent.Kafka for .NET runs on it"
	} else {
		c.guessClient(keys)
	}
	// kafkajs takes an object of options, under names that are not Kafka's.
	if names := (clients.Client{Family: clients.KafkaJS}).Facts().Settings; c.Client == string(clients.KafkaJS) && c.Home.Naming == snapshot.NamingCamel {
		c.Home.Keys = map[string]string{snapshot.KeySession: c.Home.Prefix + names.Session, snapshot.KeyHeartbeat: c.Home.Prefix + names.Heartbeat}
	}
	return c
}

// setLeniently reads a key that the application's own code passes on.
func (c *consumer) setLeniently(key sectionKey) {
	// A bare number under a key without a unit is taken for milliseconds only from here up.
	const surelyMilliseconds = 1000
	c.set(key.kafkaKey, key.entry, lenient)
	setting := c.Settings[key.kafkaKey]
	n, isNumber := setting.Int()
	hasUnit := strings.HasSuffix(squash(key.key()), "ms") || setting.WithUnit
	if isDuration(key.kafkaKey) && isNumber && !hasUnit && n < surelyMilliseconds {
		c.Settings[key.kafkaKey] = snapshot.Setting{Unresolved: "the unit in which the application reads it", Place: setting.Place}
	}
}

// fold joins the sections with the frameworks' consumers, where they describe the same.
func (v *view) fold(consumers, sections []*consumer) []*consumer {
	var boot *consumer
	if at := slices.IndexFunc(consumers, func(c *consumer) bool { return c.Framework == snapshot.SpringBoot }); at >= 0 {
		boot = consumers[at]
	}
	frameworks, bootIsBase := len(consumers), false
	for _, s := range sections {
		absorbed := false
		for i, c := range consumers {
			_, named := s.Settings[snapshot.KeyGroupID]
			sameGroup := s.group() != "" && s.group() == c.group() && (i < frameworks || s.Home.File != c.Home.File)
			if v.spend(1) && (sameGroup || (s.Framework == "" && !named && i < frameworks)) {
				c.absorb(s)
				absorbed = true
			}
		}
		switch {
		case absorbed || s.isEmpty():
		case boot != nil && s.Framework == snapshot.Application && s.group() != "":
			// A listener that takes its group from a key of its own still gets Boot's settings.
			listener := boot.derive(snapshot.SpringBoot, s.Name)
			listener.unset(snapshot.KeyGroupID)
			listener.absorb(s)
			listener.Home, listener.Topics = boot.Home, s.Topics
			consumers, bootIsBase = append(consumers, listener), true
		default:
			consumers = append(consumers, s)
		}
	}
	return slices.DeleteFunc(consumers, func(c *consumer) bool {
		_, named := c.Settings[snapshot.KeyGroupID]
		return c == boot && bootIsBase && !named
	})
}
