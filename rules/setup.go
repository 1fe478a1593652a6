package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/checks/report"
	"github.com/kdoctor/kdoctor/collect/clients"
	"github.com/kdoctor/kdoctor/collect/snapshot"
	"github.com/kdoctor/kdoctor/collect/vitals"
)

// setup is a consumer's settings as its client takes them: what the files set,
// over the framework's defaults, over the client's.
type setup struct {
	snapshot.ConsumerConfig
	client vitals.Guess
	// logged says that it is a config that ran, from a log, and not one to edit.
	logged bool
}

// Reasons that the rules about settings share.
const (
	needsConfigOrLog = "needs --consumer-config, or a --log with the consumer's start"
	brokerDecides    = "under group.protocol=consumer the broker sets the session, heartbeat and assignor"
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
		ignored.Reason, ignored.Remedy = s.client.Title()+" has no such setting", "Remove the line, unless your code reads it."
		if s.client.Family == clients.Librdkafka && !s.converted() {
			ignored.Remedy = "Remove the line: with it, librdkafka before 2.15 does not even start."
		}
		delete(s.Settings, key)
	case key == snapshot.KeyPollInterval && s.Framework == snapshot.SpringBoot && s.client.Before(3, 9, 0) && typedPollInterval(setting.Key):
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

// typedPollInterval recognises spring.kafka.consumer.max-poll-interval in any spelling.
func typedPollInterval(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "poll") && strings.HasSuffix(key, "interval")
}

// running is the setup that a log shows the members to have, or nil.
func (in Input) running() *setup {
	dump := in.RunningConfig()
	if dump == nil {
		return nil
	}
	client, _ := clients.Parse(dump.Client) // an unknown client is fine here
	return &setup{ConsumerConfig: *dump, client: vitals.Guess{Client: client}, logged: true}
}

// setup is the one to judge: that of the files, or else that of a log. It may be nil.
func (in Input) setup() *setup { return cmp.Or(in.shipped(), in.running()) }

// converted reports whether the application's code stands between the files and the client.
func (s *setup) converted() bool {
	return s.Framework == snapshot.Application || s.Framework == snapshot.DotNet
}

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

// open reports whether the files leave one of the keys open, and skips for that reason.
func (s *setup) open(keys ...string) (Outcome, bool) {
	for _, key := range keys {
		setting, isSet := s.Settings[key]
		_, isNumber := setting.Duration()
		switch {
		case setting.Unresolved != "":
			return skip(fmt.Sprintf("%s (%s) depends on %s, which the files do not give", key, setting.Position(), setting.Unresolved)), true
		case isSet && (setting.Value == "" || (strings.HasSuffix(key, ".ms") && !isNumber)):
			return skip(fmt.Sprintf("%s (%s) has no usable value", key, setting.Position())), true
		}
	}
	return Outcome{}, false
}

// classic is like open for keys that only the classic protocol has.
func (s *setup) classic(keys ...string) (Outcome, bool) {
	if s.newProtocol() {
		return skip(brokerDecides), true
	}
	return s.open(append(keys, snapshot.KeyGroupProtocol)...)
}

// describe says what a setting is and why: "session.timeout.ms is 10000 (app.yml:14)".
func (s *setup) describe(key string) string {
	value := s.value(key)
	if key == snapshot.KeyAssignors {
		value = bracketed(s.assignors())
	}
	_, byFramework := s.Defaults[key]
	origin := "the default of " + s.client.Title()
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

// change gives a key a new value, in the syntax of the file that sets it or should.
func (s *setup) change(f *Finding, key, value string) {
	if s.logged {
		return
	}
	setting, isSet := s.Settings[key]
	if !isSet {
		text := s.Home.Place(key).Set(value)
		switch {
		case s.Home.Under == "":
		case s.Home.Syntax == snapshot.SyntaxJSON:
			text = "// in " + s.Home.Under + "\n" + text
		default:
			text = "# under " + s.Home.Under + "\n" + text
		}
		f.Edits = append(f.Edits, report.Edit{File: s.Home.File, Text: text})
		return
	}
	if setting.WithUnit {
		value += "ms"
	}
	f.replace(setting.Place, setting.Set(value))
}

func (s *setup) changeDuration(f *Finding, key string, d time.Duration) {
	s.change(f, key, strconv.FormatInt(d.Milliseconds(), 10))
}

// changeAssignors writes a list of protocol names as this consumer's files do.
func (s *setup) changeAssignors(f *Finding, list []string) {
	value := s.client.Spell(list...)
	switch {
	case s.Framework == snapshot.DotNet:
		value = strings.NewReplacer(clients.Range, "Range", clients.RoundRobin, "RoundRobin", clients.CooperativeSticky, "CooperativeSticky").Replace(value)
	case s.converted() && s.sets(snapshot.KeyAssignors) && !strings.Contains(s.value(snapshot.KeyAssignors), "."):
		value = strings.Join(list, ",")
	}
	s.change(f, snapshot.KeyAssignors, value)
}

// replace puts text in the place of a key and the lines that continue it. Empty text removes them.
func (f *Finding) replace(at snapshot.Place, text string) {
	f.Edits = append(f.Edits, report.Edit{File: at.File, Line: at.Line, Text: text})
	for line := at.Line + 1; line <= at.Line+at.Continued; line++ {
		f.Edits = append(f.Edits, report.Edit{File: at.File, Line: line})
	}
}

// adviseMigration gives the deploys that lead to a list of assignors, and edits for the
// first that the files do not hold yet. s is nil without files.
func adviseMigration(f *Finding, s *setup, client clients.Client, steps []clients.Step) {
	for i, step := range steps {
		set := fmt.Sprintf("%s to %s", client.Facts().Settings.Assignors, bracketed(step.Assignors))
		switch {
		case step.Rollout == clients.FullStop:
			f.advise("Stop every member, set %s, and only then start them again: %s cannot offer the old and the new assignor at once.", set, client.Facts().Name)
		case i == 0:
			f.advise("Set %s and restart the members one by one.", set)
		default:
			f.advise("When all run that, and the group shows %s, set %s and restart them one by one again.", step.Assignors[0], set)
		}
	}
	if s != nil && len(steps) > 0 && !slices.Equal(steps[0].Assignors, s.assignors()) {
		s.changeAssignors(f, steps[0].Assignors)
	}
}

// runningValue is what the members run with and how that is known, if they all agree.
func (in Input) runningValue(key string) (value, source string) {
	recorded := map[string]func(*vitals.Member) time.Duration{snapshot.KeySession: sessionOf}
	if in.LiveClient.Facts().HasPollLimit() || (!in.LiveClient.Known() && in.Client.Facts().HasPollLimit()) {
		recorded[snapshot.KeyPollInterval] = rebalanceTimeoutOf
	}
	if of := recorded[key]; of != nil {
		if values := distinct(in.Members, of); len(values) == 1 {
			return strconv.FormatInt(values[0].Milliseconds(), 10), "history"
		}
	}
	if running := in.running(); running != nil && running.sets(key) {
		return running.value(key), running.Settings[key].Position()
	}
	return "", ""
}

// showRunning adds what the members run with, where the files say something else.
func (in Input) showRunning(f *Finding, s *setup, keys ...string) {
	for _, key := range keys {
		if value, source := in.runningValue(key); !s.logged && value != "" && value != s.value(key) {
			f.say("The running members have %s=%s, by %s.", key, value, source)
			f.Evidence["running_"+strings.ReplaceAll(key, ".", "_")] = numberOrText(value)
		}
	}
}

func numberOrText(value string) report.Value {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil {
		return report.Count(n)
	}
	return report.Text(value)
}

func sessionOf(m *vitals.Member) time.Duration          { return m.SessionTimeout }
func rebalanceTimeoutOf(m *vitals.Member) time.Duration { return m.RebalanceTimeout }

// distinct lists the known values of a timeout among members, the shortest first.
func distinct(members []*vitals.Member, of func(*vitals.Member) time.Duration) []time.Duration {
	values := those(each(members, of), func(d time.Duration) bool { return d > 0 })
	slices.Sort(values)
	return slices.Compact(values)
}

// lacksTimeouts is like lacks for the members' timeouts, which only history has.
func (in Input) lacksTimeouts(of func(*vitals.Member) time.Duration) (Outcome, bool) {
	if out, lacking := in.lacks(Membership); lacking {
		return out, true
	}
	switch {
	case len(in.Members) == 0:
		return skip(noMembers), true
	case len(distinct(in.Members, of)) == 0:
		return skip("only history shows the members' timeouts"), true
	}
	return Outcome{}, false
}

// refusal is the finding for consumers that a log shows to be kept out, if there are any.
func (in Input) refusal(kind snapshot.LogKind, summary string) (Finding, bool) {
	events := in.Log.Recent(kind)
	if len(events) == 0 {
		return Finding{}, false
	}
	last := events[len(events)-1]
	f := loggedFinding(report.Critical, last, summary)
	f.Subject.Key = last.Key
	f.Explains = []string{"group/missing-members", "group/no-consumers", "lag/growing", "lag/retention-risk"}
	f.Evidence["logged"] = report.Count(len(events))
	f.Evidence["logged_at"] = report.Text(last.Position())
	f.say("The log shows it %s (%s). A broker keeps no trace of a consumer that never got in.", in.loggedTimes(len(events), last), last.Position())
	return f, true
}

// merged joins the outcomes of a rule's sides. It is skipped only if all of them are, for
// the first one's reason.
func merged(sides ...Outcome) Outcome {
	out := sides[0]
	if slices.ContainsFunc(sides, func(side Outcome) bool { return side.Status != report.Skipped }) {
		var findings []Finding
		for _, side := range sides {
			findings = append(findings, side.Findings...)
		}
		out = found(findings...)
	}
	for _, side := range sides {
		if out = out.pendingIf(side.Pending); side.Status == report.Unknown {
			out = out.butUnknown(side.Reason, side.AtStake)
		}
	}
	return out
}

// unlessOpen is merged for a rule whose first side judges the files. What they leave open
// must be named, and not covered by another side's pass.
func unlessOpen(s *setup, sides ...Outcome) Outcome {
	out := merged(sides...)
	if s != nil && !s.logged && out.Status == report.Passed && sides[0].Status == report.Skipped {
		return sides[0].pendingIf(out.Pending)
	}
	return out
}
