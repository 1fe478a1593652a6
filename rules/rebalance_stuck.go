package rules

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var rebalanceStuck = Rule{
	ID:       "rebalance/stuck",
	Title:    "A rebalance does not finish",
	Severity: "critical; warning while a long batch or a dead member's session could still explain it; info for one in a log that is over",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, History, Log},
	Why: "A classic rebalance waits for every member to rejoin, up to the largest rebalance timeout among them, and a member " +
		"rejoins only when it polls. Meanwhile nobody can commit, so the waiting members are not to blame. In a KIP-848 group " +
		"only the partitions that must move wait.",
	Cure: "Dump the threads of the member that holds it up, then restart that member: the rebalance ends as soon as it " +
		"is gone. Keep max.poll.interval.ms no longer than a batch needs, because it is also how long one member can " +
		"make all the others wait.",
	Detection: "History shows whose commits stopped first. In a KIP-848 group, the member that has not given up its partitions keeps " +
		"its old epoch. A log shows the wait too, and the log of the member that holds it up says at each heartbeat that the " +
		"group is rebalancing.",
	Judge: judgeStuckOrLogged,
}

func judgeRebalanceStuck(in Input) Outcome {
	if !in.Rebalancing() || in.Kind == measure.Share {
		return pass()
	}
	if !in.rebalanceIsStuck() {
		return in.awaitRebalance(report.Critical)
	}
	lasted := in.rebalanceAge()
	// A policy that lowers the threshold has asked for less patience.
	if in.Thresholds.RebalanceStuckAfter >= DefaultThresholds().RebalanceStuckAfter && in.mayEndByItself(lasted) {
		f := in.stuckRebalanceFinding(report.Warning, lasted)
		f.say("It may yet end by itself, when a member finishes a long batch or the session of a dead one times out.")
		return found(f).butUnknown("the rebalance may yet end by itself; a longer --window would see it through", report.Critical).pendingIf(true)
	}
	return found(in.stuckRebalanceFinding(report.Critical, lasted))
}

// mayEndByItself reports whether a classic rebalance may only be waiting for a long batch, or for the session of a member that has died.
func (in Input) mayEndByItself(lasted time.Duration) bool {
	if slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return lasted <= in.LongestBatch(m) }) {
		return in.Halted()
	}
	// One whose start was not seen may be as old as the newest of the backlogs that it holds up.
	if waiting := in.Whole.Backlogged(); len(waiting) > 0 && in.RebalancingFor >= in.Watched-secondLook {
		lasted = max(lasted, slices.Min(mapped(waiting, func(p *measure.Partition) time.Duration { return p.Age })))
	}
	return in.Halted() && !slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return lasted > in.LongestDeath(&m.Member) })
}

func (in Input) stuckRebalanceFinding(severity report.Severity, lasted time.Duration) Finding {
	f := newFinding(severity, report.Observed, report.Subject{}, "a rebalance has not finished for "+words.Duration(lasted))
	f.Cause = stuckRebalance
	f.Evidence["state"] = report.Text(string(in.State))
	f.Evidence["rebalancing_seconds"] = report.Seconds(lasted)
	switch {
	case in.Kind == measure.Connect:
		f.say("The group is in %s, in which its workers start, stop and move no connector or task.", in.State)
		f.advise("Find the worker that has not logged that it is rejoining. It may be waiting for a task to stop; restart it.")
		return f
	case in.Halted():
		f.say("The group is in %s, in which none of its %s can commit.", in.State, words.Count(len(in.Members), "member"))
	default:
		f.say("The group is in %s; the partitions that must move are waiting.", in.State)
	}
	if longest := slices.Max(append(mapped(in.Members, func(m *measure.Member) time.Duration { return m.RebalanceTimeout }), 0)); longest > 0 {
		f.say("The coordinator waits for a member for up to %s.", words.Duration(longest))
		f.Evidence["rebalance_timeout_ms"] = report.Millis(longest)
	}

	if _, overrun := in.Overrun(); overrun {
		f.say("A member rejoins only between two batches, and these have grown to minutes.")
		f.advise("%s", smallerBatchesStep(in.LiveClient.Client))
	} else if m, why := in.blocker(); m != nil {
		f.Subject, f.Summary = aboutMember(&m.Member), m.Name+" has held up a rebalance for "+words.Duration(lasted)
		f.Confidence, f.Scope = report.Inferred, m.Partitions
		f.say("%s %s; the others are only waiting.", m.Name, why)
		f.advise("To see why %s does not poll, %s.", m.Name, m.Client.Facts().StackDump)
		f.adviseTo(toRestart, "If its handler is blocked, %s. %s", restartStep(m.Client), rebalanceRestartCost)
	} else {
		f.say("A member is blocked in its handler, or has died and its session has not yet timed out. A description does not show which.")
		f.advise("Find the member that has not logged that it is rejoining, %s, and %s. %s", in.LiveClient.Facts().StackDump, restartStep(in.LiveClient.Client), rebalanceRestartCost)
	}
	f.WontHelp = []string{"Restarting the waiting members, or adding more: each starts the rebalance again."}
	return f
}
