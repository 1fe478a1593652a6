package rules

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var assignorHandoffPause = Rule{
	ID:       "assignor/handoff-pause",
	Title:    "The group is cooperative, and the heartbeat makes moved partitions wait",
	Severity: "info",
	Worst:    report.Info,
	Reads:    []Source{ConsumerConfig, History, Log},
	Why: "A cooperative rebalance moves a partition in two rounds: its owner gives it up in the first, and the next owner gets " +
		"it in the second. A member that gave nothing up hears of the second round only through its next heartbeat, so moved " +
		"partitions wait for about one heartbeat interval, while the others never stop. A calm eager group pauses all " +
		"partitions, but often for much less.",
	Cure: "If a few seconds of extra latency during a deploy matter, lower heartbeat.interval.ms to 500 or so. Otherwise " +
		"there is nothing to do. franz-go already sends an early heartbeat.",
	Detection: "History shows the wait as the time between the two rounds.",
	Judge:     judgeHandoffPause,
}

const (
	// noticeablePause is the wait from which it is worth a mention.
	noticeablePause = time.Second
	// quickHeartbeat keeps the wait well below that, at two requests a second for each member.
	quickHeartbeat = 500 * time.Millisecond
)

func judgeHandoffPause(in Input) Outcome {
	s, measured := in.setup(), in.handoffPause()
	var f Finding
	switch {
	case s != nil:
		if out, open := s.classic(snapshot.KeyHeartbeat, snapshot.KeyAssignors); open {
			return out
		}
		heartbeat := s.duration(snapshot.KeyHeartbeat)
		hearsSoon := heartbeat < noticeablePause || s.client.Facts().HandoffHeartbeat > 0
		if _, mode := in.plannedMode(s); mode != clients.Cooperative || s.Framework == snapshot.Streams || hearsSoon {
			return pass()
		}
		f = s.finding(report.Info, "partitions that move in a rebalance wait about "+words.Duration(heartbeat), snapshot.KeyHeartbeat)
		f.Evidence["heartbeat_interval_ms"] = report.Millis(heartbeat)
		f.say("The consumer is cooperative, and %s.", s.describe(snapshot.KeyHeartbeat))
		s.changeDuration(&f, snapshot.KeyHeartbeat, quickHeartbeat)
	case measured >= noticeablePause:
		f = newFinding(report.Info, report.Observed, report.Subject{}, "partitions that moved in a rebalance waited "+words.Duration(measured))
	case measured > 0, in.RebalanceProtocol().Mode == clients.Eager:
		return pass()
	case in.HasEpochs():
		return skip(brokerDecides)
	default:
		return skip(needsConfigOrLog)
	}
	if measured > 0 {
		f.Evidence["handoff_seconds"] = report.Seconds(measured)
		f.say("The last time that partitions moved, they had no owner for %s.", words.Duration(measured))
	}
	f.say("Their next owner learns of the second round from its next heartbeat. Partitions that stay where they are never stop.")
	f.advise("If that latency matters, set %s to %d. A rolling restart is safe.", in.Client.Facts().Settings.Heartbeat, quickHeartbeat.Milliseconds())
	return found(f)
}

// handoffPause is the time between the two rounds of the latest cooperative handoff in history, or 0.
func (in Input) handoffPause() time.Duration {
	if !in.Timeline.Long || in.Kind != measure.Classic || in.LastAssignor() != clients.CooperativeSticky {
		return 0
	}
	assigned := func(round measure.Generation) int {
		return total(round.Members, func(m snapshot.Member) int { return measure.Count(m.Assigned) })
	}
	for i, second := range slices.Backward(in.Timeline.Generations) {
		if i == 0 || second.At < in.Timeline.From {
			break
		}
		first := in.Timeline.Generations[i-1]
		followsJoin := len(first.Joined) > 0 && second.Steps == 1 && len(second.Joined)+len(second.Left) == 0
		if followsJoin && assigned(second) > assigned(first) {
			return second.At.Sub(first.At)
		}
	}
	return 0
}
