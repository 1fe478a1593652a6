package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// setup is a consumer's settings as its client takes them: what the files set,
// over the framework's defaults, over the client's.
type setup struct {
	snapshot.ConsumerConfig
	client measure.Guess
	// logged says that it is a config that ran, from a log, and not one to edit.
	logged bool
}

// Reasons that the rules about settings share.
const (
	needsConfigOrLog = "needs --consumer-config, or a --log with the consumer's start"
	brokerDecides    = "under the consumer, streams and share protocols the broker sets the session, heartbeat and assignor"
)

// shipped is the setup of the given files, or nil.
func (in Input) shipped() *setup {
	if in.Config == nil {
		return nil
	}
	s := &setup{ConsumerConfig: *in.Config, client: in.Client}
	s.Settings, s.Ignored = maps.Clone(s.Settings), slices.Clone(s.Ignored)
	if !s.client.Unfounded {
		for _, key := range snapshot.ConsumerKeys() {
			s.receive(key)
		}
	}
	return s
}

// receive allows for what this client and version make of a key that the files set.
func (s *setup) receive(key string) {
	setting, isSet := s.Settings[key]
	ignored := snapshot.IgnoredKey{Place: setting.Place, Meant: key, Value: setting.Value}
	switch {
	case !isSet:
		return
	case s.client.Lacks(key) && len(s.objections(map[string]string{key: valueOf(setting)})) == 0:
		ignored.Reason, ignored.Remedy = s.clientName()+" has no such setting", "Remove the line, unless your code reads it."
		if s.client.Family == clients.Librdkafka && !s.converted() {
			ignored.Remedy = "Remove the line: with it, librdkafka before 2.15 does not even start."
		}
		delete(s.Settings, key)
	case key == snapshot.KeyPollInterval && s.bootLacksTypedPollInterval() && typedPollInterval(setting):
		ignored.Reason = "Spring Boot has this key only from 3.5, which comes with a newer client than " + s.client.Version.String()
		delete(s.Settings, key)
	case s.client.Family == clients.Librdkafka && setting.Malformed != "" && setting.Digits != "":
		s.Settings[key] = snapshot.Setting{Value: setting.Digits, Place: setting.Place}
		if setting.Digits == setting.Value {
			return
		}
		ignored.Reason, ignored.Remedy = "librdkafka reads only the digits at its start, which give "+setting.Digits, "Write it as a whole number."
	default:
		return
	}
	s.Ignored = append(s.Ignored, ignored)
}

// valueOf gives a setting's value in the form that clients.Objections takes.
func valueOf(setting snapshot.Setting) string {
	if setting.Value == "" && setting.Unresolved+setting.Malformed != "" {
		return clients.NotKnown
	}
	return setting.Value
}

// bootLacksTypedPollInterval reports whether the files are for a Spring Boot before 3.5, as its client's version shows.
func (s *setup) bootLacksTypedPollInterval() bool {
	return s.Framework == snapshot.SpringBoot && s.client.Before(3, 9, 0)
}

// typedPollInterval tells spring.kafka.consumer.max-poll-interval, in any spelling, from Kafka's own key.
// Any key can fill a placeholder, whether Boot knows it or not.
func typedPollInterval(setting snapshot.Setting) bool {
	return !setting.ByPlaceholder && strings.HasSuffix(strings.ToLower(setting.Key), "interval")
}

// running is the setup that a log shows the members to have, or nil.
func (in Input) running() *setup {
	dump := in.RunningConfig()
	if dump == nil {
		return nil
	}
	client, _ := clients.Parse(dump.Client) // an unknown client is fine here
	return &setup{ConsumerConfig: *dump, client: measure.Guess{Client: client}, logged: true}
}

// setup is the one to judge: that of the files, or else that of a log. It may be nil.
func (in Input) setup() *setup { return cmp.Or(in.shipped(), in.running()) }

// converted reports whether the application's code stands between the files and the client.
func (s *setup) converted() bool { return s.Framework.Converts() }

func (s *setup) sets(key string) bool {
	_, isSet := s.Settings[key]
	return isSet
}

// newProtocol reports whether the consumer asks for the KIP-848 protocol.
func (s *setup) newProtocol() bool {
	return strings.EqualFold(s.Settings[snapshot.KeyGroupProtocol].Value, "consumer")
}

// value is the setting in force. It is empty if the files leave it open or the client lacks it.
func (s *setup) value(key string) string {
	if setting, isSet := s.Settings[key]; isSet {
		return setting.Value
	}
	if value, ok := s.Defaults[key]; ok {
		return value
	}
	facts := s.client.Facts()
	number := map[string]int64{
		snapshot.KeySession:      facts.Session.Milliseconds(),
		snapshot.KeyHeartbeat:    facts.Heartbeat.Milliseconds(),
		snapshot.KeyPollInterval: facts.PollInterval.Milliseconds(),
		snapshot.KeyPollRecords:  int64(facts.MaxPollRecords),
	}[key]
	switch {
	case key == snapshot.KeyAssignors:
		return strings.Join(facts.Assignors, ",")
	case number == 0:
		return ""
	}
	return strconv.FormatInt(number, 10)
}

func (s *setup) duration(key string) time.Duration {
	if d, ok := (snapshot.Setting{Value: s.value(key)}).Duration(); ok {
		return d
	}
	return 0
}

func (s *setup) assignors() []string { return clients.Protocols(s.value(snapshot.KeyAssignors)) }

// open reports whether the files leave one of the keys open, and how the rule then ends.
// A source that was not read leaves all of them open.
func (s *setup) open(keys ...string) (Outcome, bool) {
	if len(s.MayOverride) > 0 {
		return unknown("any setting may be overridden by "+words.List(s.MayOverride)+", which was not given", report.Critical), true
	}
	for _, key := range keys {
		setting, isSet := s.Settings[key]
		_, isNumber := setting.Duration()
		switch lacksNumber := strings.HasSuffix(key, ".ms") && !isNumber; {
		case setting.Unresolved != "":
			return skip(fmt.Sprintf("%s (%s) depends on %s, which the files do not give", key, setting.Position(), setting.Unresolved)), true
		case isSet && (setting.Value == "" || lacksNumber):
			return skip(fmt.Sprintf("%s (%s) has no usable value", key, setting.Position())), true
		}
	}
	return Outcome{}, false
}

// classic is like open for keys that only the classic protocol has.
func (s *setup) classic(keys ...string) (Outcome, bool) {
	if s.newProtocol() && len(s.MayOverride) == 0 {
		return skip(brokerDecides), true
	}
	out, open := s.open(append(keys, snapshot.KeyGroupProtocol)...)
	switch {
	case open, !slices.Contains(keys, snapshot.KeyAssignors), !s.converted():
	case !s.sets(snapshot.KeyAssignors) && (s.client.Unfounded || !s.client.TakesProperties()):
		return skip("the files name no assignor, so the application's code or its client picks one"), true
	case s.Home.Place(snapshot.KeyAssignors).Key == "":
		return skip(string(s.Framework) + " takes no list of assignors"), true
	}
	return out, open
}

// describe says what a setting is and why: "session.timeout.ms is 10000 (app.yml:14)".
func (s *setup) describe(key string) string {
	value := s.value(key)
	if key == snapshot.KeyAssignors {
		value = bracketed(s.assignors())
	}
	_, byFramework := s.Defaults[key]
	origin := "the default of " + s.clientName()
	switch {
	case s.logged:
		origin = "logged at " + s.Settings[key].Position()
	case s.sets(key):
		origin = s.where(key)
	case byFramework:
		origin = "the default of " + string(s.Framework)
	}
	return fmt.Sprintf("%s is %s (%s)", key, value, origin)
}

// clientName names the client inside a sentence.
func (s *setup) clientName() string {
	if s.client.Family == clients.Java {
		return "the " + s.client.Title()
	}
	return s.client.Title()
}

// where is the place of a setting. A finding names its file, so the line will do if there is only one.
func (s *setup) where(key string) string {
	for _, setting := range s.Settings {
		if setting.File != s.Home.File {
			return s.Settings[key].Position()
		}
	}
	return fmt.Sprintf("line %d", s.Settings[key].Line)
}

func bracketed(list []string) string { return "[" + strings.Join(list, ", ") + "]" }

// finding starts a finding about the first of the keys that is set, or else the first.
func (s *setup) finding(severity report.Severity, summary string, keys ...string) Finding {
	key := keys[max(0, slices.IndexFunc(keys, s.sets))]
	setting := s.Settings[key]
	subject := report.Subject{Key: key, File: cmp.Or(setting.File, s.Home.File), Line: setting.Line}
	f := newFinding(severity, report.Observed, subject, summary)
	f.AboutConfig = !s.logged
	if slices.ContainsFunc(keys, func(key string) bool { return !s.sets(key) }) && s.client.Assumed {
		f.Confidence = report.Inferred
	}
	return f
}
