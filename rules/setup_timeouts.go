package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// This file has what is wrong with the timeouts of a config, and the cure. Several rules give
// that cure, since one mistake can lead to another.

// sessionBounds are the broker's, if they were read, and else the defaults of its kind.
func (in Input) sessionBounds() (least, most time.Duration, read bool) {
	settings := in.Snapshot.Cluster.Settings
	if in.hidesSessionBounds() {
		return leastSession, mostHostedSession, false
	}
	return cmp.Or(settings.MinSessionTimeout, leastSession), cmp.Or(settings.MaxSessionTimeout, mostSession), settings.MaxSessionTimeout > 0
}

// hidesSessionBounds recognises a service that speaks Kafka's protocol without Kafka's settings
// for the bounds: it answered without them, or its cluster id is Redpanda's or Event Hubs'.
func (in Input) hidesSessionBounds() bool {
	cluster := &in.Snapshot.Cluster
	knownService := strings.HasPrefix(cluster.ID, "redpanda.") || strings.Contains(cluster.ID, ".servicebus.")
	return cluster.Settings.MaxSessionTimeout == 0 && (cluster.Settings.Access.OK() || knownService)
}

func (in Input) configuredSession(s *setup) Outcome {
	if s == nil {
		return skip(needsConfig)
	}
	if out, open := s.classic(snapshot.KeySession); open {
		return out
	}
	session := s.duration(snapshot.KeySession)
	least, most, read := in.sessionBounds()
	// A value that members already run with has passed the broker, whatever its bounds are.
	accepted := s.logged || slices.Contains(distinct(in.Members, sessionOf), session)
	outside := session < least || session > most
	untried := !accepted && s.sets(snapshot.KeySession)
	unread := "the broker's bounds for the session timeout were not read: " + cmp.Or(in.Snapshot.Cluster.Settings.Access.Reason, needsCluster)
	refuses := "a broker on default settings would refuse"
	if in.hidesSessionBounds() {
		unread = "this service does not show its bounds for the session timeout; Event Hubs allows 6s to 5m, and so does Redpanda unless group_max_session_timeout_ms is raised"
		refuses = "Event Hubs, and Redpanda on default settings, would refuse"
	}

	switch {
	case outside && (read || session <= 0) && !s.logged:
		return found(in.outOfBounds(s, report.Critical, "the broker will refuse"))
	case outside && !accepted:
		return found(in.outOfBounds(s, report.Warning, refuses)).butUnknown(unread, report.Critical)
	case in.tooLong(session, s.Settings[snapshot.KeyInstanceID].Value+s.Settings[snapshot.KeyInstanceID].Unresolved != ""):
		f := s.finding(report.Warning, "", snapshot.KeySession)
		f.say("%s.", s.describe(snapshot.KeySession))
		in.showRunning(&f, s, snapshot.KeySession)
		in.explainLongSession(&f, session, in.advisedSession(s))
		s.changeDuration(&f, snapshot.KeySession, in.advisedSession(s))
		return found(f)
	case untried && in.Snapshot.Taken == 0:
		return skip(needsCluster)
	case untried && !read:
		return skip(unread)
	}
	return pass()
}

func (in Input) outOfBounds(s *setup, severity report.Severity, refuses string) Finding {
	session := s.duration(snapshot.KeySession)
	least, most, _ := in.sessionBounds()
	f := s.finding(severity, fmt.Sprintf("%s a session timeout of %d ms", refuses, session.Milliseconds()), snapshot.KeySession)
	if f.Fatal = severity == report.Critical; !f.Fatal {
		f.Confidence = report.Inferred
	}
	f.Evidence["session_timeout_ms"] = report.Millis(session)
	f.Evidence["min_session_timeout_ms"] = report.Millis(least)
	f.Evidence["max_session_timeout_ms"] = report.Millis(most)
	f.say("%s, and only %d to %d is allowed. A member outside that is never let into the group.",
		s.describe(snapshot.KeySession), least.Milliseconds(), most.Milliseconds())
	in.showRunning(&f, s, snapshot.KeySession)

	better := in.advisedSession(s)
	f.advise("Set %s to %d. A rolling restart is safe.", s.name(snapshot.KeySession, s.client.Facts().Settings.Session), better.Milliseconds())
	s.changeDuration(&f, snapshot.KeySession, better)
	return f
}

// advisedSession is the usual timeout, as far as the broker and the other settings allow. s may be nil.
func (in Input) advisedSession(s *setup) time.Duration {
	least, most, _ := in.sessionBounds()
	session := usualSession
	if s != nil {
		session = max(session, beatsPerSession*s.duration(snapshot.KeyHeartbeat))
		// librdkafka does not start with a session longer than its poll interval.
		if poll := s.duration(snapshot.KeyPollInterval); poll > 0 && (s.client.Family == clients.Librdkafka || s.client.Unfounded) {
			session = min(session, poll)
		}
	}
	return min(max(min(session, in.Thresholds.LongSession), least), most)
}

// sessionAfterCure is the session timeout once the advice of this rule is followed. The
// advice on other settings has to hold for it too.
func (in Input) sessionAfterCure(s *setup) time.Duration {
	if len(in.configuredSession(s).Findings) > 0 {
		return in.advisedSession(s)
	}
	return s.duration(snapshot.KeySession)
}

func (in Input) tooLong(session time.Duration, static bool) bool {
	limit := in.Thresholds.LongSession
	if static {
		limit *= staticAllowance
	}
	least, _, _ := in.sessionBounds()
	return session > max(limit, least)
}

func (in Input) explainLongSession(f *Finding, session, better time.Duration) {
	f.Summary = "a dead member would strand its partitions for " + words.Duration(session)
	f.Evidence["session_timeout_ms"] = report.Millis(session)
	f.say("Nobody reads the partitions of a member that is killed or cut off until its session has run out.")
	f.advise("Set %s to %d. A rolling restart is safe.", in.Client.Facts().Settings.Session, better.Milliseconds())
	f.WontHelp = []string{"A long session timeout against a slow or blocked poll loop: the poll interval is a separate limit."}
	if !in.Client.Facts().HasPollLimit() {
		f.WontHelp = nil
	}
}

func heartbeatIsSlow(s *setup) bool {
	session := s.duration(snapshot.KeySession)
	return session > 0 && s.duration(snapshot.KeyHeartbeat)*beatsPerSession > session
}

// cureHeartbeat gives a finding the cure for a heartbeat that is too slow.
func (in Input) cureHeartbeat(s *setup, f *Finding) {
	if in.shareCure(s, f, heartbeatIsSlow) {
		return
	}
	better := min(usualHeartbeat, min(s.duration(snapshot.KeySession), in.sessionAfterCure(s))/beatsPerSession)
	f.advise("Set %s to %d. A rolling restart is safe.", s.name(snapshot.KeyHeartbeat, s.client.Facts().Settings.Heartbeat), better.Milliseconds())
	s.changeDuration(f, snapshot.KeyHeartbeat, better)
}
