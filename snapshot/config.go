package snapshot

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Kafka's names of the consumer settings that rules judge.
const (
	KeyGroupID        = "group.id"
	KeyInstanceID     = "group.instance.id"
	KeyGroupProtocol  = "group.protocol"
	KeyProtocolType   = "group.protocol.type"
	KeyRemoteAssignor = "group.remote.assignor"
	KeyAssignors      = "partition.assignment.strategy"
	KeySession        = "session.timeout.ms"
	KeyHeartbeat      = "heartbeat.interval.ms"
	KeyPollInterval   = "max.poll.interval.ms"
	KeyPollRecords    = "max.poll.records"
	KeyAutoCommit     = "enable.auto.commit"
	KeyCommitInterval = "auto.commit.interval.ms"
	KeyOffsetReset    = "auto.offset.reset"
	KeyIsolation      = "isolation.level"
)

// ConsumerKeys lists the only settings that are kept from a file or a log. Snapshots
// are saved and reports are shared, so a key that can hold a secret has no place here.
func ConsumerKeys() []string {
	return []string{
		KeyGroupID, KeyInstanceID, KeyGroupProtocol, KeyProtocolType, KeyRemoteAssignor, KeyAssignors,
		KeySession, KeyHeartbeat, KeyPollInterval, KeyPollRecords,
		KeyAutoCommit, KeyCommitInterval, KeyOffsetReset, KeyIsolation,
	}
}

// Framework is what stands between a config file and the Kafka client.
type Framework string

// The frameworks whose files are understood. Plain properties have none.
const (
	SpringBoot  Framework = "Spring Boot"
	CloudStream Framework = "Spring Cloud Stream"
	Quarkus     Framework = "Quarkus"
	Streams     Framework = "Kafka Streams"
	Connect     Framework = "Kafka Connect"
	DotNet      Framework = "Confluent.Kafka"
	Akka        Framework = "Akka"
	Micronaut   Framework = "Micronaut"
	Logstash    Framework = "Logstash"
	Vector      Framework = "Vector"
	Filebeat    Framework = "Filebeat"
	Telegraf    Framework = "Telegraf"
	// Application stands for settings under names of the application's own choosing. Its
	// code converts them, so their spelling says nothing about what the client accepts.
	Application Framework = "application"
)

// Converts reports whether code of its own stands between the files' values and the client.
func (f Framework) Converts() bool {
	return f == Application || f == DotNet || f == Logstash || f == Filebeat || f == Telegraf
}

// ConsumerConfig is one consumer as the given files describe it.
type ConsumerConfig struct {
	// Group is empty if the files name none, or name it by an unresolved variable.
	Group string `json:"group"`
	// Name is the binding, channel, connector or section that tells it from others in its file.
	Name      string    `json:"name,omitempty"`
	Framework Framework `json:"framework,omitempty"`
	// Client is the family that the files imply, in the form of --client; empty if they fit several.
	Client       string   `json:"client,omitempty"`
	ClientReason string   `json:"client_reason,omitempty"`
	Topics       []string `json:"topics,omitempty"`
	// Settings holds what the files set, under the names of ConsumerKeys.
	Settings map[string]Setting `json:"settings"`
	// Defaults holds the framework's own defaults, where they differ from the client's.
	Defaults map[string]string `json:"defaults,omitempty"`
	Ignored  []IgnoredKey      `json:"ignored,omitempty"`
	// Unread names what the deployment also takes settings from, but was not given.
	Unread []string `json:"unread,omitempty"`
	// MayOverride is those of Unread that could change any setting, so that none can be judged.
	MayOverride []string `json:"may_override,omitempty"`
	// SharedBy is the replicas that would all get its group.instance.id, if a manifest starts more than one.
	SharedBy *Replicas `json:"shared_by,omitempty"`
	// Home is where and how a setting that the files lack would be added.
	Home Home `json:"home"`
	// Files are the given files that it draws on, and those that no consumer does.
	Files []ConfigFile `json:"files,omitempty"`
}

// Replicas is how many copies of a container a manifest starts, and the key that says so.
type Replicas struct {
	Count int `json:"count,omitzero"`
	// AtMost says that Count is an autoscaler's limit, and EachNode that there is one copy on each node in place of a Count.
	AtMost   bool `json:"at_most,omitzero"`
	EachNode bool `json:"each_node,omitzero"`
	Place
}

// ConfigFile says how much of one given file was understood.
type ConfigFile struct {
	Name   string `json:"name"`
	Format string `json:"format"`
	Keys   int    `json:"keys"`
	// Understood counts the keys that bear on some consumer, and Unresolved those that
	// would, if the files gave their value.
	Understood int `json:"understood"`
	Unresolved int `json:"unresolved,omitzero"`
	// Referred says that other files import, mount or extend it, so that it need set nothing.
	Referred bool `json:"referred,omitzero"`
}

// WhyUnnamed says, as a clause, why Group is empty.
func (c *ConsumerConfig) WhyUnnamed() string {
	if group := c.Settings[KeyGroupID]; group.Unresolved != "" {
		return fmt.Sprintf("the group (%s) depends on %s, which the files do not give", group.Position(), group.Unresolved)
	}
	return "the given files name no group"
}

// Setting is one value and the place that set it.
type Setting struct {
	// Value is as the client would receive it, with durations in milliseconds.
	Value string `json:"value"`
	// Unresolved names what the value depends on and the files do not give, most often
	// a variable. Value is then empty.
	Unresolved string `json:"unresolved,omitempty"`
	// Malformed says why the client would refuse the value as it is written. Value is
	// then what was evidently meant, or empty.
	Malformed string `json:"malformed,omitempty"`
	// Digits is the number that a malformed value starts with, which is all that librdkafka reads.
	Digits string `json:"digits,omitempty"`
	// WithUnit says that the application reads this duration with its unit, as in "30s".
	WithUnit bool `json:"with_unit,omitzero"`
	// ByPlaceholder says that Place is that of another key, to which the setting's own refers.
	ByPlaceholder bool `json:"by_placeholder,omitzero"`
	Place
}

// Int gives the value as a whole number, if it is one.
func (s Setting) Int() (int64, bool) {
	n, err := strconv.ParseInt(s.Value, 10, 64)
	return n, err == nil
}

// Duration gives a value in milliseconds as a duration, if it is one that Kafka can hold.
func (s Setting) Duration() (time.Duration, bool) {
	n, err := strconv.ParseInt(s.Value, 10, 32)
	return time.Duration(n) * time.Millisecond, err == nil
}

// IgnoredKey is a key that was meant for the consumer and does not reach it.
type IgnoredKey struct {
	Place
	// Meant is Kafka's name of the setting.
	Meant  string `json:"meant"`
	Reason string `json:"reason"`
	// Value is what the key was meant to set, if that is known.
	Value string `json:"value,omitempty"`
	// Remedy is empty if the cure is to set Meant at the consumer's Home.
	Remedy string `json:"remedy,omitempty"`
}

// Syntax is the way in which a file writes a key and its value.
type Syntax string

// The syntaxes in which a fix can be written.
const (
	SyntaxProperties Syntax = "properties" // key=value, also for variables
	SyntaxYAML       Syntax = "yaml"       // key: value
	SyntaxJSON       Syntax = "json"       // "key": "value"
	SyntaxEnvList    Syntax = "env-list"   // an entry of a Kubernetes container's env
	SyntaxTOML       Syntax = "toml"       // key = value
	SyntaxHOCON      Syntax = "hocon"      // key = value
	SyntaxLogstash   Syntax = "logstash"   // key => value
	// SyntaxCode is a program's source, for which a fix is given in words.
	SyntaxCode Syntax = "code"
)

// Place is a key in a file.
type Place struct {
	File string `json:"file"`
	// Line counts from 1. It is 0 for a key that is not in the file yet.
	Line int `json:"line"`
	// Continued counts the further lines that the value takes.
	Continued int `json:"continued,omitzero"`
	// Shared says that the line holds more than this key, as flow YAML or a command line does.
	Shared bool `json:"shared,omitzero"`
	// Key is as that line spells it, without the keys that it is nested under.
	Key    string `json:"key"`
	Syntax Syntax `json:"syntax"`
	// Quoted says that a number needs quotes here, and Bare that in JSON it has none.
	Quoted bool `json:"quoted,omitzero"`
	Bare   bool `json:"bare,omitzero"`
}

// Position gives "file:line", or the file alone for a key that is not there yet.
func (p Place) Position() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Editable reports whether a change can be given as whole lines. Otherwise it needs words.
func (p Place) Editable() bool { return p.Key != "" && !p.Shared && p.Syntax != SyntaxCode }

// Set writes the line that gives this key the value.
func (p Place) Set(value string) string {
	_, err := strconv.ParseInt(value, 10, 64)
	isLiteral := err == nil || value == "true" || value == "false"
	quotedIf := func(needed bool) string {
		if needed {
			return strconv.Quote(value)
		}
		return value
	}
	switch p.Syntax {
	case SyntaxYAML:
		if strings.HasPrefix(p.Key, "[") {
			return fmt.Sprintf("%q: %s", p.Key, quotedIf(p.Quoted))
		}
		return p.Key + ": " + quotedIf(p.Quoted)
	case SyntaxJSON:
		return fmt.Sprintf("%q: %s", p.Key, quotedIf(!p.Bare || !isLiteral))
	case SyntaxEnvList:
		return fmt.Sprintf("- {name: %s, value: %q}", p.Key, value)
	case SyntaxTOML, SyntaxHOCON:
		return p.Key + " = " + quotedIf(p.Quoted || !isLiteral)
	case SyntaxLogstash:
		return p.Key + " => " + quotedIf(p.Quoted || !isLiteral)
	default:
		return p.Key + "=" + value
	}
}

// Naming is how a file derives its keys from Kafka's names.
type Naming string

// The namings, each shown on session.timeout.ms. The empty Naming keeps Kafka's.
const (
	NamingUpper  Naming = "upper"  // SESSION_TIMEOUT_MS
	NamingSnake  Naming = "snake"  // session_timeout_ms
	NamingKebab  Naming = "kebab"  // session-timeout-ms
	NamingCamel  Naming = "camel"  // sessionTimeoutMs
	NamingPascal Naming = "pascal" // SessionTimeoutMs
	NamingQuoted Naming = "quoted" // "session.timeout.ms"
)

// Home is the part of a file that holds a consumer's settings.
type Home struct {
	File   string `json:"file"`
	Syntax Syntax `json:"syntax"`
	// Under is the path of the block in which the key goes; empty at the top.
	Under  string `json:"under,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	Naming Naming `json:"naming,omitempty"`
	// Keys, if there are any, are the only settings that can be written here, with their names.
	Keys map[string]string `json:"keys,omitempty"`
	// Quoted and Bare are as in Place.
	Quoted bool `json:"quoted,omitzero"`
	Bare   bool `json:"bare,omitzero"`
}

// Place spells one of Kafka's keys for this part of the file. The Key is empty if it has no
// name here.
func (h Home) Place(key string) Place {
	place := Place{File: h.File, Syntax: h.Syntax, Quoted: h.Quoted, Bare: h.Bare}
	if len(h.Keys) > 0 {
		place.Key = h.Keys[key]
		return place
	}
	words := strings.Split(key, ".")
	switch h.Naming {
	case NamingUpper:
		key = strings.ToUpper(strings.Join(words, "_"))
	case NamingSnake:
		key = strings.Join(words, "_")
	case NamingQuoted:
		key = strconv.Quote(key)
	case NamingKebab:
		key = strings.Join(words, "-")
	case NamingCamel, NamingPascal:
		for i, word := range words {
			if i > 0 || h.Naming == NamingPascal {
				words[i] = strings.ToUpper(word[:1]) + word[1:]
			}
		}
		key = strings.Join(words, "")
	}
	place.Key = h.Prefix + key
	return place
}
