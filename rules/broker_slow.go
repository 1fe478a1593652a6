package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var brokerSlow = Rule{
	ID:       "broker/slow",
	Title:    "The partitions that are behind are those of one broker, whoever owns them",
	Severity: "warning; critical when they have stopped, or are far behind",
	Worst:    report.Critical,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "A broker can be slow for the consumers, or out of their reach, and still answer other clients. Its partitions then " +
		"fall behind under every member, so restarting or adding members does not help.",
	Cure: "This is not the consumers' fault. Connect to that broker from a consumer's host, at the address that it advertises. If that fails, " +
		"look at DNS, firewalls and routes. If it works, look at the broker's disk, network and request queue.",
	Detection: "The only sign is which partitions are behind: two or more that the broker leads have waited for 30 seconds or are " +
		"falling behind, and none keeps up, while partitions of the same topic with as much traffic keep up on other brokers. " +
		"Where one partition, one member or one topic covers the same backlog, the finding about that comes first and names " +
		"the broker as the other cause. With replica.selector.class set, members may fetch from a follower, which kdoctor " +
		"cannot see.",
	Judge: judgeSlowBroker,
}

// likeTraffic is how many times more or less traffic a partition may have than one that it is compared with.
const likeTraffic = 2

func judgeSlowBroker(in Input) Outcome {
	switch {
	case !in.knowsPlacements():
		return skip(needsPlacements)
	case in.deserted() && in.Kind != measure.SelfManaged:
		return skip(noMembers)
	}
	var slow []measure.LaggingLeader
	early := false
	for _, leader := range in.laggingLeaders() {
		switch mayBeOneBatch := leader.Wait < measure.SlowBatch && !in.lagRises(leader); {
		case !in.standsOut(leader), in.isOver(leader):
		case mayBeOneBatch, in.newlyLed(leader), !othersMoveOften(leader):
			early = true
		default:
			slow = append(slow, leader)
		}
	}
	if len(slow) == 0 {
		return pass().pendingIf(early && in.Watched < withinReach)
	}
	f := in.slowBrokerFinding(slow)
	// A backlog that a short look found may be the last of one that is being worked off.
	return found(f).pendingIf(in.Ago(in.CommitsFrom()) < measure.OverdueFactor*in.CommitInterval.Allowance())
}

// laggingLeaders leaves out the partitions that nobody reads, or that an earlier finding shows to be held back.
func (in Input) laggingLeaders() []measure.LaggingLeader {
	if in.Snapshot.Cluster.Brokers < 2 {
		return nil
	}
	held := map[*measure.Partition]bool{}
	for i := range in.Found {
		if f := &in.Found[i]; slices.Contains([]Cause{throttled, pendingOffsets, openTransaction}, f.Cause) {
			for _, p := range slices.Concat(f.Scope, f.Affects) {
				held[p] = true
			}
		}
	}
	return in.LaggingLeaders(in.current(func(p *measure.Partition) bool {
		hasReader := p.Owner != nil || !in.HasMembership()
		return hasReader && !held[p]
	}))
}

// standsOut reports whether the broker covers the backlog better than a partition, a member, a topic or the traffic does.
func (in Input) standsOut(leader measure.LaggingLeader) bool {
	if len(leader.Behind) < 2 || len(leader.KeepingUp) < len(leader.AlsoBehind) || len(alike(leader)) == 0 {
		return false
	}
	cleared := len(ownerKeepsUpElsewhere(leader))
	if len(leader.AlsoBehind) > 0 {
		return cleared > 1 // among many blocked members, some hold just one broker's partitions by chance
	}
	return cleared > 0 || len(ownersOf(leader.Behind)) > 1 || !in.HasMembership()
}

// alike lists the partitions that keep up, and are like one that is behind in their topic and traffic.
func alike(leader measure.LaggingLeader) []*measure.Partition {
	return filter(leader.KeepingUp, func(other *measure.Partition) bool {
		return slices.ContainsFunc(leader.Behind, func(p *measure.Partition) bool {
			asBusy := p.ProduceRate <= likeTraffic*other.ProduceRate && other.ProduceRate <= likeTraffic*p.ProduceRate
			return p.Topic == other.Topic && asBusy
		})
	})
}

// othersMoveOften rules out a group that commits each partition seldom, and has just come to the other brokers' turn.
func othersMoveOften(leader measure.LaggingLeader) bool {
	return slices.ContainsFunc(alike(leader), func(p *measure.Partition) bool { return p.MovesWithin(leader.Wait / clearlyOlder) })
}

// ownerKeepsUpElsewhere lists the partitions that are behind although their owner is seen to work.
func ownerKeepsUpElsewhere(leader measure.LaggingLeader) []*measure.Partition {
	working := map[*measure.Member]bool{}
	for _, p := range leader.KeepingUp {
		working[p.Owner] = p.Owner != nil
	}
	return filter(leader.Behind, func(p *measure.Partition) bool { return working[p.Owner] })
}

// isOver reports whether the backlog is being worked off, and no rise in lag is left to explain.
func (in Input) isOver(leader measure.LaggingLeader) bool {
	allCatchUp := len(filter(leader.Behind, in.CatchesUp)) == len(leader.Behind)
	return allCatchUp || (in.hasTurned(leader) && !in.lagRises(leader))
}

// lagRises reports whether the owners of the backlog have a rising lag, which would otherwise be laid to them.
func (in Input) lagRises(leader measure.LaggingLeader) bool {
	return slices.ContainsFunc(leader.Behind, func(p *measure.Partition) bool { return in.AssignmentOf(p).Trend.Direction == measure.Growing })
}

// hasTurned reports whether records flow again. A member may take the partitions in turn, so half of them show it.
func (in Input) hasTurned(leader measure.LaggingLeader) bool {
	return 2*len(filter(leader.Behind, in.HasTurned)) >= len(leader.Behind)
}

// newlyLed reports whether the broker has only just taken over a backlog, which then arose under another.
func (in Input) newlyLed(leader measure.LaggingLeader) bool {
	return slices.ContainsFunc(leader.Behind, func(p *measure.Partition) bool {
		return in.Spell(p.Placements(), func(at snapshot.Placement) bool { return at.Leader == leader.Broker }).AtMost < measure.SlowBatch
	})
}

func (in Input) slowBrokerFinding(slow []measure.LaggingLeader) Finding {
	brokers := mapped(slow, func(l measure.LaggingLeader) int32 { return l.Broker })
	worst := slices.MaxFunc(slow, func(a, b measure.LaggingLeader) int { return int(a.Wait - b.Wait) })
	// Its other backlogs are younger only because they have less traffic, or have just had a fetch.
	behind := in.current(func(p *measure.Partition) bool { return p.Backlog > 0 && slices.Contains(brokers, p.Leader()) })
	still := slices.Min(mapped(worst.Behind, func(p *measure.Partition) int64 { return int64(p.SinceProgress.AtLeast) }))
	stopped := still >= int64(in.Thresholds.StuckAfter)

	f := newBrokerFinding(report.Warning, report.Inferred, slowBroker, behind, brokers)
	if stopped || worst.Wait >= in.Thresholds.FarBehind {
		f.Severity = report.Critical
	}
	// Which of its partitions have a backlog changes from one sample to the next.
	f.Subject.Topic, f.Subject.Partition = "", nil
	name, it := nameBrokers(brokers), words.Agree(len(brokers), "it", "they")
	f.Summary = fmt.Sprintf("the partitions of %s are behind", name)
	if stopped {
		f.Summary, f.Lasted = fmt.Sprintf("the partitions of %s have stopped", name), stoppedFor(in.Group, behind)
	}
	f.Evidence["lag_seconds"], f.Evidence["waiting_records"] = report.Seconds(worst.Wait), report.Count(total(behind, backlogOf))

	owners, elsewhere := ownersOf(behind), words.Count(len(worst.KeepingUp), "partition")
	f.say("Records have waited for up to %s on %s, which %s %s.", words.Duration(worst.Wait), namePartitions(behind), name, words.Agree(len(brokers), "leads", "lead"))
	if len(ownerKeepsUpElsewhere(worst)) > 0 {
		f.say("The same consumers keep up on other brokers, where the group reads %s without delay.", elsewhere)
	} else {
		f.say("On other brokers the group reads %s without delay.", elsewhere)
	}
	f.WontHelp = []string{"More members, or restarting them: whoever owns those partitions has to fetch from " + name + "."}
	if in.hasTurned(worst) {
		f.say("Their last commits took more than arrived, so whatever held back the records of %s may be over.", name)
		f.advise("Check again in a few minutes. If they fall behind again, look at %s and at the network to it.", name)
		return f
	}
	f.say("So %s %s probably slow to answer the consumers, or out of their reach, although %s %s kdoctor.",
		name, words.Agree(len(brokers), "is", "are"), it, words.Agree(len(brokers), "answers", "answer"))
	if len(owners) > 0 && len(ownerKeepsUpElsewhere(worst)) == 0 {
		rule, state := lagGrowing.ID, "too slow"
		if stopped {
			rule, state = pollStalled.ID, "blocked"
		}
		f.orElse(rule, fmt.Sprintf("%s, who read from no other broker, are all %s", words.List(memberNames(owners)), state),
			"A stack dump would show them in the handler, not waiting in poll.")
	}
	in.adviseOnReach(&f, "Find out whether the consumers reach "+report.BrokerName(worst.Broker)+".", worst.Broker, owners)
	f.advise("If it is out of reach, look at DNS, firewalls and routes to the address that it advertises. If not, look at its disk, network and request queue.")
	return f
}

// adviseOnReach adds the step that shows whether some members reach a broker. It begins with a lead-in.
func (in Input) adviseOnReach(f *Finding, leadIn string, broker int32, members []*measure.Member) {
	from := "a consumer's host"
	if len(members) > 0 && members[0].Host != "" {
		from = placeOf(&members[0].Member)
	}
	f.advise("%s The consumers' logs would have timeouts or disconnects for it. Run on %s, this shows whether id %d answers there.", leadIn, from, broker)
	f.run(strings.TrimSpace(in.tool("kafka-broker-api-versions", "")))
}
