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

// longestRebalanceTimeout is the longest that any client has by default. No batch or dead member explains a longer rebalance.
const longestRebalanceTimeout = 5 * time.Minute

// judgeStuckOrLogged turns to the logs for what the cluster does not show: a rebalance that is over, or any when there is no cluster.
func judgeStuckOrLogged(in Input) Outcome {
	out, lacking := in.lacks(Members)
	if !lacking {
		out = judgeRebalanceStuck(in)
	}
	if !in.Log.Tells || len(out.Findings) > 0 {
		return out
	}
	long := filter(in.LoggedWaits(), func(w measure.LoggedWait) bool { return w.Took >= in.Thresholds.RebalanceStuckAfter })
	open := filter(long, func(w measure.LoggedWait) bool { return w.Open })
	switch {
	case len(open) > 0:
		return merged(found(in.loggedStuckFinding(open)), out)
	case len(long) > 0:
		return merged(found(in.pastStuckFinding(long)), out)
	case in.Live == nil:
		return pass()
	}
	return out
}

// holdsUp reports whether the member is the one that the others wait for. In these
// clients a thread of its own hears of a rebalance, and only a poll answers it.
func holdsUp(w measure.LoggedWait) bool {
	return w.Kind == snapshot.LogRebalanceIgnored && slices.Contains([]snapshot.LogOrigin{snapshot.OriginJava, snapshot.OriginLibrdkafka, snapshot.OriginKafkaPython}, w.Origin)
}

func longestWait(waits []measure.LoggedWait) measure.LoggedWait {
	return slices.MaxFunc(waits, func(a, b measure.LoggedWait) int { return cmp.Compare(a.Took, b.Took) })
}

func (in Input) loggedStuckFinding(open []measure.LoggedWait) Finding {
	holders := filter(open, holdsUp)
	if len(holders) > 0 {
		open = holders
	}
	w, client := longestWait(open), in.LiveClient.Client
	if in.Log.Client.Known() {
		client = in.Log.Client
	}
	severity := report.Warning
	if lengthIsShown := !w.Silent && w.Timing != measure.Untimed; lengthIsShown && w.Took > longestRebalanceTimeout {
		severity = report.Critical
	}
	f := loggedFinding(severity, w.LogEvent, "a rebalance has not finished for "+words.Duration(w.Took))
	f.Cause, f.Evidence["rebalancing_seconds"] = stuckRebalance, report.Seconds(w.Took)
	f.WontHelp = []string{"Restarting the waiting members, or adding more: each starts the rebalance again."}
	switch {
	case len(holders) > 0:
		f.Summary = w.Who() + " has held up a rebalance for " + words.Duration(w.Took)
		f.say("It was told of the rebalance %s, and did not join. A member joins only when it polls, and the others wait for it.", in.loggedTimes(int(w.Times), w.LogEvent))
		f.advise("To see why %s does not poll, %s. If its handler is blocked, %s. %s", w.Who(), client.Facts().StackDump, restartStep(client), rebalanceRestartCost)
		return f
	case w.Origin == snapshot.OriginBroker:
		f.say("The coordinator began it %s, and has logged no generation since.", in.when(w.At, w.LogEvent))
	case w.Kind == snapshot.LogRebalanceIgnored:
		f.Subject.MemberID, f.Subject.ClientID = "", "" // it may only be waiting
		f.say("%s was told of it %s, and the log does not show it get in.", w.Who(), in.loggedTimes(int(w.Times), w.LogEvent))
	default:
		f.Subject.MemberID, f.Subject.ClientID = "", "" // it only waits
		f.say("%s asked to join, and the log does not show it get in.", w.Who())
	}
	if w.Silent {
		f.Confidence = report.Inferred
		f.say("A log from which lines were left out would look the same.")
	}
	f.say("The rebalance waits for a member that is blocked in its handler, or has died and whose session has not yet timed out.")
	f.advise("Find the member that has not logged that it is rejoining, %s, and %s. %s", client.Facts().StackDump, restartStep(client), rebalanceRestartCost)
	return f
}

func (in Input) pastStuckFinding(long []measure.LoggedWait) Finding {
	w := longestWait(long)
	f := loggedFinding(report.Info, w.LogEvent, "a rebalance had run for "+words.Duration(w.Took)+", "+in.when(w.At, w.LogEvent))
	f.Evidence["rebalancing_seconds"] = report.Seconds(w.Took)
	if holdsUp(w) {
		f.say("%s was told of it %s before it answered.", w.Who(), howOften(int(w.Times)))
	} else {
		f.Subject.MemberID, f.Subject.ClientID = "", "" // it only waited
	}
	f.advise("Nothing to do now. A rebalance takes that long when a member is in a long batch, or was killed without leaving.")
	return f
}
