package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var timeoutSession = Rule{
	ID:       "timeout/session",
	Title:    "The session timeout is outside the broker's bounds, or so long that a dead member strands its partitions",
	Severity: "critical outside the bounds; warning if long; info for a refusal in a log that is over",
	Worst:    report.Critical,
	Reads:    []Source{ConsumerConfig, BrokerConfig, History, Log},
	Why: "A broker refuses a member whose session timeout is outside group.min.session.timeout.ms and " +
		"group.max.session.timeout.ms, and keeps no trace of it. Inside them, the timeout is how long the partitions of a " +
		"killed member go unread. It is often raised against rebalances that come from a slow poll loop, on which it has no " +
		"effect.",
	Cure: "Use a value inside the bounds; 45 s suits most groups. Go higher only for static members, which are meant to " +
		"outlast a restart. A rolling restart is safe.",
	Detection: "Where the broker's bounds cannot be read, a value outside Kafka's defaults makes the run inconclusive. So does one " +
		"above 5 minutes on a service that has no such settings, such as Redpanda or Event Hubs.",
	Judge: judgeSession,
}

const (
	// Kafka's default bounds, and the default timeout of its current clients.
	leastSession = 6 * time.Second
	mostSession  = 30 * time.Minute
	usualSession = 45 * time.Second
	// mostHostedSession is the limit of Event Hubs and the default limit of Redpanda.
	mostHostedSession = 5 * time.Minute
	// staticAllowance is how many times longer the session of a static member may be.
	staticAllowance = 5
)

func judgeSession(in Input) Outcome {
	s := in.shipped()
	if s == nil && len(distinct(in.Members, sessionOf)) == 0 {
		s = in.running()
	}
	sides := []Outcome{in.configuredSession(s), in.liveSession()}
	if s == nil {
		sides = sides[1:]
	} else if slices.ContainsFunc(sides[0].Findings, func(f Finding) bool { return !f.Fatal }) {
		sides = sides[:1] // its finding already shows the running value
	}
	if f, refused := in.refusal(snapshot.LogRefusedSession, "the broker refused a consumer for its session timeout"); refused {
		least, most, _ := in.sessionBounds()
		f.advise("Set its session.timeout.ms between %d and %d, or widen the broker's group.min.session.timeout.ms and group.max.session.timeout.ms.",
			least.Milliseconds(), most.Milliseconds())
		sides = append(sides, found(f))
	}
	return unlessOpen(s, sides...)
}

func (in Input) liveSession() Outcome {
	if session := in.SessionTimeout(); session > 0 {
		static := slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.InstanceID != "" })
		if !in.tooLong(session, static) {
			return pass()
		}
		f := newFinding(report.Warning, report.Observed, report.Subject{}, "")
		in.explainLongSession(&f, session, usualSession)
		f.Fix = nil // the client has no such setting
		in.adviseShorterGroupSession(&f, session)
		return found(f)
	}
	if out, lacking := in.lacksTimeouts(sessionOf); lacking {
		out.AtStake = min(out.AtStake, report.Warning)
		return out
	}
	long := filter(in.Members, func(m *measure.Member) bool { return in.tooLong(m.SessionTimeout, m.InstanceID != "") })
	if len(long) == 0 {
		return pass()
	}
	worst := slices.MaxFunc(long, func(a, b *measure.Member) int { return cmp.Compare(a.SessionTimeout, b.SessionTimeout) })
	f := newFinding(report.Warning, report.Observed, aboutMember(&worst.Member), "")
	f.say("%s %s a session timeout of up to %d ms.", words.List(memberNames(long)), words.Agree(len(long), "has", "have"), worst.SessionTimeout.Milliseconds())
	in.explainLongSession(&f, worst.SessionTimeout, in.advisedSession(nil))
	return found(f)
}
