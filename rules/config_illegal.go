package rules

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

var configIllegal = Rule{
	ID:       "config/illegal",
	Title:    "The client would refuse to start",
	Severity: "critical; info for one in a log that is over",
	Worst:    report.Critical,
	Reads:    []Source{ConsumerConfig, Log},
	Why: "Clients check their settings only when a consumer is made, which is after the deploy has begun. They refuse values " +
		"of the wrong kind or out of range, assignors that they do not have, and a session timeout, heartbeat or assignor " +
		"beside group.protocol=consumer. librdkafka also refuses a list that mixes eager and cooperative assignors, a poll " +
		"interval below the session timeout, and keys that only Java has.",
	Cure: "Change or remove the named line. Under group.protocol=consumer the session timeout and heartbeat are settings " +
		"of the group (consumer.session.timeout.ms and consumer.heartbeat.interval.ms, set with kafka-configs; by default within 45 to 60 s and 5 to 15 s), and " +
		"group.remote.assignor picks the assignor.",
	Detection: "Where the files fit both Java and librdkafka, kdoctor reports only what both refuse; --client settles it.",
	Judge:     judgeIllegal,
}

func judgeIllegal(in Input) Outcome {
	s := in.shipped()
	files, log := skip(needsConfig), skip(needsConfig)
	if s != nil {
		var open bool
		if files, open = s.open(); !open {
			files = found(in.withTimeoutCures(s, in.illegal(s))...)
		}
	}
	if f, refused := in.refusal(snapshot.LogIllegalConfig, "a consumer refused its own config and did not start"); refused {
		events := in.Log.Recent(snapshot.LogIllegalConfig)
		if reason := events[len(events)-1].Reason; reason != "" {
			f.say("The reason: %s.", reason)
		}
		f.advise("Correct the setting that the log line names. With --consumer-config, kdoctor gives the line to change.")
		log = found(f)
	} else if in.Log.Tells {
		log = pass()
	}
	return merged(files, log)
}

// withTimeoutCures gives a miswritten timeout the value that its own rule advises, where
// the one that was meant would be the next finding. A refusal that follows from another
// mistake gets the cure of that.
func (in Input) withTimeoutCures(s *setup, findings []Finding) []Finding {
	cures := in.configuredSession(s).Findings
	if _, open := s.classic(snapshot.KeyHeartbeat, snapshot.KeySession); !open && heartbeatIsSlow(s) {
		cure := s.finding(report.Warning, "", snapshot.KeyHeartbeat, snapshot.KeySession)
		in.cureHeartbeat(s, &cure)
		cures = slices.Insert(cures, 0, cure)
	}
	for _, timeout := range cures {
		for i := range findings {
			f := &findings[i]
			rewritesItsLine := len(timeout.Edits) > 0 && f.Subject.Line == timeout.Edits[0].Line
			if f.Subject.Key == timeout.Subject.Key && rewritesItsLine {
				f.Fix, f.Commands, f.Edits = timeout.Fix, timeout.Commands, timeout.Edits
			}
		}
	}
	for i := range findings {
		f := &findings[i]
		in.shareCure(s, f, func(mended *setup) bool {
			return s.Settings[f.Subject.Key].Malformed != "" || slices.ContainsFunc(in.illegal(mended), func(other Finding) bool { return other.Subject.Key == f.Subject.Key })
		})
	}
	return findings
}

func (in Input) illegal(s *setup) []Finding {
	var findings []Finding
	values := map[string]string{}
	if session, hasOwn := s.Defaults[snapshot.KeySession]; hasOwn && !s.newProtocol() {
		values[snapshot.KeySession] = session
	}
	for key, setting := range s.Settings {
		values[key] = valueOf(setting)
	}
	objections := s.objections(values)
	for _, key := range snapshot.ConsumerKeys() {
		setting := s.Settings[key]
		objection := clients.Objection{Key: key, Reason: "cannot be read: " + setting.Malformed, Instead: setting.Value}
		if at := slices.IndexFunc(objections, func(o clients.Objection) bool { return o.Key == key }); at >= 0 {
			objection = objections[at]
			if key == snapshot.KeyPollInterval && objection.Instead != "" { // it has to cover the session
				objection.Instead = strconv.FormatInt(max(s.duration(snapshot.KeySession), in.sessionAfterCure(s)).Milliseconds(), 10)
			}
		} else if setting.Malformed == "" {
			continue
		}
		findings = append(findings, in.illegalFinding(s, objection))
	}
	return findings
}

// objections are those of the client. If that is only a guess, librdkafka must object too.
func (s *setup) objections(values map[string]string) []clients.Objection {
	others := clients.Client{Family: clients.Librdkafka}.Objections(values)
	return filter(s.client.Objections(values), func(o clients.Objection) bool {
		seconded := slices.ContainsFunc(others, func(other clients.Objection) bool { return other.Key == o.Key })
		codeRespellsIt := o.Spelling && s.converted()
		return !codeRespellsIt && (!s.client.Unfounded || seconded)
	})
}

func (in Input) illegalFinding(s *setup, o clients.Objection) Finding {
	f := s.finding(report.Critical, fmt.Sprintf("the consumer will not start: %s %s", o.Key, o.Reason), o.Key)
	f.Fatal = true
	client := s.clientName()
	if s.client.Unfounded {
		client = "the client"
	}
	if value := s.value(o.Key); value != "" && s.Settings[o.Key].Malformed == "" {
		f.Evidence["value"] = report.Text(value)
		f.say("%s, and %s refuses that when the consumer is made.", s.describe(o.Key), client)
	} else {
		f.say("It is set at %s, and %s refuses that when the consumer is made.", s.where(o.Key), client)
	}
	f.Evidence["reason"] = report.Text(o.Reason)
	switch {
	case o.Remove:
		f.advise("Remove %s.", o.Key)
		f.replace(s.Settings[o.Key].Place, "")
	case o.Instead != "":
		f.advise("Set %s to %s.", o.Key, o.Instead)
		s.change(&f, o.Key, o.Instead)
	default:
		f.advise("Correct %s, or remove it to get the default.", o.Key)
	}
	if _, onGroup := groupBounds[o.Key]; onGroup && o.Remove { // only the new protocol has these removed
		in.adviseKeepingOnGroup(&f, o.Key, s.duration(o.Key))
	}
	return f
}
