package clientconf

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// consumer is a ConsumerConfig while a mapping fills it. Each call overrides the ones
// before it, so a mapping lists a framework's prefixes in rising precedence.
type consumer struct {
	snapshot.ConsumerConfig
	view *view
	// from holds the entry behind each setting, and last the entry that was read last.
	from map[string]*entry
	last *entry
}

func (v *view) newConsumer(framework snapshot.Framework, name string) *consumer {
	v.spend(viewSteps)
	c := &consumer{view: v, from: map[string]*entry{}}
	c.Framework, c.Name, c.Settings = framework, name, map[string]snapshot.Setting{}
	switch framework {
	case snapshot.SpringBoot, snapshot.CloudStream, snapshot.Quarkus, snapshot.Streams, snapshot.Connect, snapshot.Akka:
		c.runsOn(clients.Java)
		// They all commit by themselves, after processing.
		c.Defaults = map[string]string{snapshot.KeyAutoCommit: "false"}
	case snapshot.Micronaut:
		c.runsOn(clients.Java)
	default:
	}
	if framework == snapshot.Connect {
		c.Client = string(clients.Connect)
	}
	return c
}

func (c *consumer) runsOn(client clients.Family) {
	c.Client, c.ClientReason = string(client), string(c.Framework)+" runs on it"
}

// derive starts a consumer from the settings of another.
func (c *consumer) derive(framework snapshot.Framework, name string) *consumer {
	derived := c.view.newConsumer(framework, name)
	derived.Settings, derived.from, derived.last = maps.Clone(c.Settings), maps.Clone(c.from), c.last
	derived.Ignored = slices.Clone(c.Ignored)
	return derived
}

func (c *consumer) springRules() bool {
	return c.Framework == snapshot.SpringBoot || c.Framework == snapshot.CloudStream || c.Framework == snapshot.Quarkus
}

func (c *consumer) group() string {
	if setting, isSet := c.Settings[snapshot.KeyGroupID]; isSet {
		return setting.Value
	}
	return c.Defaults[snapshot.KeyGroupID]
}

func (c *consumer) isEmpty() bool { return len(c.Settings) == 0 && len(c.Ignored) == 0 }

func (c *consumer) unset(key string) {
	delete(c.Settings, key)
	delete(c.from, key)
}

// set gives a Kafka key the value of an entry, which may be nil.
func (c *consumer) set(key string, e *entry, how reading) {
	if e == nil {
		return
	}
	c.view.claimed[e], c.last = true, e
	value := c.view.expand(e, c.springRules())
	text := strings.Trim(value.text, blanks)
	for _, used := range append(value.through, e) {
		c.view.use(used, value.unresolved == "")
	}
	if key == snapshot.KeyAutoCommit && e.place.Syntax == snapshot.SyntaxYAML && how == verbatim {
		how = bound // Java's YAML parser takes yes, no, on and off for booleans.
	}
	setting := convert(key, value.text, how)
	switch {
	case value.unresolved != "":
		setting = snapshot.Setting{Unresolved: value.unresolved}
	case text == "" && (how != verbatim || key == snapshot.KeyGroupID):
		if previous := c.from[key]; previous != nil && slices.Equal(previous.words, e.words) {
			c.unset(key)
		}
		return
	case isName(key) && e.place.Syntax != snapshot.SyntaxProperties && setting.Malformed == "":
		setting.Value = text // YAML and JSON have quotes and comments of their own.
	case how == lenient:
	case e.misread != "":
		c.note(snapshot.IgnoredKey{Place: e.place, Meant: key, Reason: e.misread, Remedy: e.remedy})
	case isName(key) && setting.Value != text && setting.Malformed == "":
		c.note(snapshot.IgnoredKey{
			Place: e.place, Meant: key, Reason: "the client takes the quotes, comment or stray characters on the line for part of the name",
			Remedy: "Leave only the name after the separator; a comment needs a line of its own.",
		})
	}
	setting.Place, setting.ByPlaceholder = value.place, value.place != e.place
	c.Settings[key], c.from[key] = setting, e
}

// note records an ignored key once. A fault of the whole file is recorded for one key only.
func (c *consumer) note(ignored snapshot.IgnoredKey) {
	if c.view.spend(len(c.Ignored)) && !slices.ContainsFunc(c.Ignored, func(other snapshot.IgnoredKey) bool {
		return other.Place == ignored.Place || (other.Remedy != "" && other.File == ignored.File && other.Reason == ignored.Reason)
	}) {
		c.Ignored = append(c.Ignored, ignored)
	}
}

// ignore records that an entry was meant to set a Kafka key and does not.
func (c *consumer) ignore(key string, e *entry, reason string) {
	c.view.claimed[e] = true
	c.view.use(e, true)
	c.last = cmp.Or(c.last, e)
	value := convert(key, c.view.expand(e, c.springRules()).text, lenient).Value
	c.note(snapshot.IgnoredKey{Place: e.place, Meant: key, Value: value, Reason: reason})
}

// passThrough reads a prefix whose keys reach the client exactly as they are written.
func (c *consumer) passThrough(prefix string) {
	for _, m := range c.view.under(prefix) {
		key := m.key()
		switch meant := meantKey(key); {
		case meant == "":
		case key != meant:
			c.ignore(meant, m.entry, "the key reaches the client as it is written, and the client knows only "+meant)
		case m.list && c.springRules() && c.Framework != snapshot.Quarkus:
			c.ignore(key, m.entry, "Spring turns a YAML list into numbered keys, which the client does not know")
		default:
			c.set(key, m.entry, verbatim)
		}
	}
}

// ignoreStrays records the settings at or below a block that nothing has read, where the
// blocks in between are no more than another word for settings. One that names a group
// describes a consumer of the application's own.
func (c *consumer) ignoreStrays(block, reason string) {
	depth := len(splitKey(block))
	for _, m := range c.view.under(block) {
		key, isSetting := keyAtEnd(m.entry)
		if !isSetting || m.variable || c.view.claimed[m.entry] || key.key() == "group" || len(key.prefix) < depth || subjectOf(key.prefix[depth:]) != "" {
			continue
		}
		if len(key.prefix) == depth || c.view.beside(key.prefix, "group.id", "group") == nil {
			c.ignore(key.kafkaKey, m.entry, reason)
		}
	}
}

// overrule drops a setting that the framework decides itself.
func (c *consumer) overrule(key, reason string) {
	if setting, isSet := c.Settings[key]; isSet {
		c.note(snapshot.IgnoredKey{Place: c.from[key].place, Meant: key, Value: setting.Value, Reason: reason, Remedy: "Remove the line."})
		c.unset(key)
	}
}

// settle says in which block, and behind which prefix, a new setting goes. The file is
// that of the last setting read, or else that of near.
func (c *consumer) settle(near *entry, block, prefix string) {
	if e := cmp.Or(c.last, near); e != nil {
		c.Home = e.home(block, prefix)
	}
}

const longestTopicName = 249

var topicName = regexp.MustCompile(`^[\w.-]+$`)

// subscribe notes the topics of a comma-separated list.
func (c *consumer) subscribe(list string) {
	c.Topics = slices.DeleteFunc(splitList(list), func(topic string) bool { return len(topic) > longestTopicName || !topicName.MatchString(topic) })
}

// absorb takes over the settings of another description of the same consumer. Where both
// have a key, the later file wins, and within one file the other.
func (c *consumer) absorb(other *consumer) {
	for key, e := range other.from {
		if mine := c.from[key]; mine == nil || c.view.layer(mine) <= c.view.layer(e) {
			c.Settings[key], c.from[key] = other.Settings[key], e
		}
	}
	for _, ignored := range other.Ignored {
		c.note(ignored)
	}
}

func (c *consumer) finish() snapshot.ConsumerConfig {
	c.Group = c.group()
	// HOCON takes a whole path anywhere at the top, unless it leads through an array.
	if home := &c.Home; home.Syntax == snapshot.SyntaxHOCON && home.Under != "" && len(home.Keys) == 0 && !slices.ContainsFunc(splitKey(home.Under), isIndex) {
		home.Under, home.Prefix = "", home.Under+"."+home.Prefix
	}
	// A spare copy of a setting that does arrive, such as a key that feeds a placeholder, harms nobody.
	c.Ignored = slices.DeleteFunc(c.Ignored, func(ignored snapshot.IgnoredKey) bool {
		setting, isSet := c.Settings[ignored.Meant]
		return isSet && ignored.Remedy == "" && setting.Value == ignored.Value
	})
	if len(c.Ignored) == 0 {
		c.Ignored = nil
	}
	return c.ConsumerConfig
}
