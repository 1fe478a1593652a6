package rules

import (
	"fmt"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var timeoutHeartbeat = Rule{
	ID:       "timeout/heartbeat",
	Title:    "The heartbeat is above a third of the session timeout",
	Severity: "warning; critical at or above the session timeout",
	Worst:    report.Critical,
	Reads:    []Source{ConsumerConfig, Log},
	Why: "A member is removed when a session timeout passes without a heartbeat. With three heartbeats to a session, one can " +
		"be lost and another late; with fewer, one pause or dropped connection costs two rebalances. At or above the session " +
		"timeout the Java client refuses to start, and librdkafka starts and is removed again and again.",
	Cure: "Lower heartbeat.interval.ms to a third of the session timeout or less. Heartbeats are cheap, and short ones " +
		"also make rebalances quicker, since members learn of one through them. A rolling restart is safe.",
	Detection: "A broker never shows the heartbeat, so this needs the config or a log.",
	Judge:     judgeHeartbeat,
}

const (
	// beatsPerSession lets one heartbeat be lost and the next be late.
	beatsPerSession = 3
	// usualHeartbeat is the default of every client.
	usualHeartbeat = 3 * time.Second
	// shortestDefaultSession is that of sarama, aiokafka and the older releases of most others.
	shortestDefaultSession = 10 * time.Second
)

func judgeHeartbeat(in Input) Outcome {
	s := in.setup()
	if s == nil {
		return skip(needsConfigOrLog)
	}
	if out, open := s.classic(snapshot.KeyHeartbeat, snapshot.KeySession); open {
		return out
	}
	heartbeat, session := s.duration(snapshot.KeyHeartbeat), s.duration(snapshot.KeySession)
	if !heartbeatIsSlow(s) {
		sessionUnknown := s.client.Unfounded && s.converted() && !s.sets(snapshot.KeySession)
		if sessionUnknown && heartbeat*beatsPerSession > shortestDefaultSession {
			return skip("the files set no session timeout, and clients differ in their default; name the client with --client")
		}
		return pass()
	}

	summary := fmt.Sprintf("a heartbeat every %s leaves no margin in a session of %s", words.Duration(heartbeat), words.Duration(session))
	f := s.finding(report.Warning, summary, snapshot.KeyHeartbeat, snapshot.KeySession)
	f.Cause = slowHeartbeat
	f.Evidence["heartbeat_interval_ms"] = report.Millis(heartbeat)
	f.Evidence["session_timeout_ms"] = report.Millis(session)
	f.say("%s, and %s.", s.describe(snapshot.KeyHeartbeat), s.describe(snapshot.KeySession))
	switch {
	case heartbeat < session:
		f.say("One lost or late heartbeat can then get a healthy member removed.")
	case s.client.Family == clients.Java && !s.client.Unfounded:
		f.Severity, f.Fatal = report.Critical, f.AboutConfig
		f.Summary = "the consumer will not start: its heartbeat is not below its session timeout"
	default:
		f.Severity, f.Fatal = report.Critical, f.AboutConfig
		f.Summary = "the session would end before each heartbeat"
		f.say("A client either refuses to start with that, or is removed from the group again and again.")
	}
	in.showRunning(&f, s, snapshot.KeyHeartbeat, snapshot.KeySession)

	in.cureHeartbeat(s, &f)
	return found(f)
}
