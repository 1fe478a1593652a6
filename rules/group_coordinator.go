package rules

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var groupCoordinator = Rule{
	ID:       "group/coordinator",
	Title:    "The coordinator is missing or keeps moving",
	Severity: "warning; critical if it is missing; info for a few losses in a log",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, Log},
	Why: "A group's coordinator is the leader of its partition of __consumer_offsets. Without one, nobody can join, commit or " +
		"heartbeat. Each move makes every member look for it again while it loads the partition.",
	Cure: "This is the cluster's fault, not the consumers'. Bring back a replica of that partition, and check that " +
		"__consumer_offsets has a replication factor of at least 3. If it keeps moving, find the broker that keeps " +
		"dropping out of the cluster.",
	Detection: "One move is taken for a broker's restart and is not reported.",
	Judge:     judgeCoordinator,
}

const (
	// restlessMoves is one more than a broker restart costs: away, and back.
	restlessMoves = 3
	// oneOutage is how long members go on logging one loss of their coordinator.
	oneOutage = 30 * time.Second
)

func judgeCoordinator(in Input) Outcome {
	out := in.coordinatorAsSeen()
	if len(out.Findings) == 0 && in.Log.Tells {
		return merged(in.coordinatorLosses(), out)
	}
	return out
}

// coordinatorLosses judges what members log. Losing the coordinator now and then is
// routine: a broker restarts, or closes an idle connection.
func (in Input) coordinatorLosses() Outcome {
	losses, loops := in.Log.Recent(snapshot.LogCoordinatorLost), in.Log.Recent(snapshot.LogCoordinatorLoop)
	outages := 0
	var began snapshot.Time
	for _, e := range losses {
		if outages == 0 || e.At.Sub(began) > oneOutage {
			outages, began = outages+1, e.At
		}
	}
	var f Finding
	switch {
	case len(loops) > 0:
		last := loops[len(loops)-1]
		f = loggedFinding(report.Warning, last, last.Who()+" keeps finding and losing its coordinator")
		f.say("It lost the coordinator %d times in a row, the last %s, and the log does not show it join after that.", last.Times, in.when(last.At, last))
		f.advise("Check that it can reach the coordinator at the address that the broker advertises, and that the broker is well.")
	case outages > restlessMoves:
		first, last := losses[0], losses[len(losses)-1]
		f = loggedFinding(report.Warning, last, "members keep losing their coordinator")
		f.say("The log has %s in %s. The last was %s: %s.", words.Count(len(losses), "such report"), words.Duration(last.At.Sub(first.At)), in.when(last.At, last), last.Reason)
		f.advise("Look in the coordinator's log for restarts, long pauses or lost contact with the controller.")
		f.advise("If it was well at those times, look at the network between them and at pauses of %s.", last.Who())
	default:
		return pass()
	}
	f.Cause, f.Evidence["losses"] = movingCoordinator, report.Count(len(losses))
	return found(f)
}

func (in Input) coordinatorAsSeen() Outcome {
	if in.Live == nil || in.Live.Described.Status == snapshot.StatusAbsent {
		out, _ := in.lacks(Membership)
		return out
	}
	seen := in.Live.Coordinators
	if n := len(seen); n > 0 && seen[n-1].Broker == snapshot.NoCoordinator {
		missing := max(0, in.Snapshot.Taken.Sub(seen[n-1].At))
		if missing < failoverTime && len(seen) > 1 {
			return unknown("the coordinator had just gone when the window ended", report.Critical).pendingIf(true)
		}
		f := newFinding(report.Critical, report.Observed, report.Subject{}, "the group has no coordinator")
		f.Cause = noCoordinator
		if stored := in.Live.OffsetsPartition.Placements.Last(); leaderless(stored) && len(stored.Offline) > 0 {
			f.blame(stored.Offline)
			f.Summary += ": " + isDown(stored.Offline)
		}
		f.Evidence["missing_seconds"] = report.Seconds(missing)
		f.say("Its partition of __consumer_offsets has no leader, so its members can neither commit nor rejoin.")
		f.advise("Bring back one of the brokers of the offline partition. This lists them under Replicas.")
		f.run(in.tool("kafka-topics", "--describe --topic __consumer_offsets --unavailable-partitions"))
		f.WontHelp = []string{"Restarting the consumers: they could not join again."}
		return found(f).pendingIf(missing < failoverTime)
	}

	present := filter(seen, func(c snapshot.Coordinator) bool { return c.Broker != snapshot.NoCoordinator })
	brokers := slices.Compact(mapped(present, func(c snapshot.Coordinator) string { return strconv.Itoa(int(c.Broker)) }))
	if moves := len(brokers) - 1; moves >= restlessMoves {
		f := newFinding(report.Warning, report.Observed, report.Subject{}, fmt.Sprintf("the coordinator moved %d times in %s", moves, words.Duration(in.Snapshot.Taken.Sub(seen[0].At))))
		f.Cause = movingCoordinator
		f.Evidence["brokers"] = report.List(brokers)
		f.say("It was on brokers %s in turn.", words.List(brokers))
		f.advise("Look in those brokers' logs for restarts, long pauses or lost contact with the controller.")
		return found(f)
	}
	if !in.Live.Described.OK() {
		return in.blind(in.Live.Described)
	}
	return pass()
}
