package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

var assignmentSkew = Rule{
	ID:       "assignment/skew",
	Title:    "Members or hosts hold much more than the best possible assignment would give them",
	Severity: "warning",
	Worst:    report.Warning,
	Needs:    Membership,
	Reads:    []Source{Cluster},
	Why: "The busiest member sets the group's limit. Range deals out each topic by itself and gives every remainder to " +
		"the same first members, so many small topics all land on them. On one topic with equal subscriptions Range is " +
		"even, and skew has another cause: unequal subscriptions, a custom assignor, or so many consumer threads that " +
		"the first hosts take every partition.",
	Cure: "For many small topics use a round-robin or sticky assignor; kdoctor explain assignor/eager has the safe order " +
		"of steps. For idle hosts lower the threads per process until threads times processes is about the partition count.",
	Judge: judgeSkew,
}

func judgeSkew(in Input) Outcome {
	if out, unsettled := in.unsettled(report.Warning); unsettled {
		return out
	}
	switch {
	case in.Assignor == clients.Stream:
		return skip("Kafka Streams balances tasks, not partitions")
	case in.betweenRounds():
		return unknown("the assignment was between two rounds", report.Warning).pendingIf(true)
	}
	all := total(in.Members, held)
	most := slices.MaxFunc(in.Members, func(a, b *measure.Member) int { return cmp.Compare(held(a), held(b)) })
	least := slices.MinFunc(in.Members, func(a, b *measure.Member) int { return cmp.Compare(held(a), held(b)) })
	if fair, skewed := in.skewed(held(most), held(least), all, len(in.Members)); skewed {
		return found(in.memberSkewFinding(most, fair, all))
	}
	if f, skewed := in.hostSkew(all); skewed {
		return found(f)
	}
	return pass()
}

func held(m *measure.Member) int { return measure.Count(m.Assigned) }

// skewed compares the fullest holder with its fair share. One partition too
// many counts only if it leaves another holder with none.
func (in Input) skewed(most, least, all, holders int) (fair int, skewed bool) {
	fair = (all + holders - 1) / holders
	overRatio, leavesOneIdle := float64(most) >= in.Thresholds.SkewRatio*float64(fair), most > fair && least == 0
	return fair, overRatio && (most > fair+1 || leavesOneIdle)
}

func (in Input) memberSkewFinding(most *measure.Member, fair, all int) Finding {
	f := newFinding(report.Warning, report.Observed, aboutMember(&most.Member),
		fmt.Sprintf("%s holds %d of %d partitions; an even share is %d", most.Name, held(most), all, fair))
	f.Cause, f.Scope = unevenLoad, most.Partitions
	f.Evidence["partitions"] = report.Count(all)
	f.Evidence["most_held"] = report.Count(held(most))
	f.Evidence["fair_share"] = report.Count(fair)
	if idle := in.idleMembers(); len(idle) > 0 {
		f.say("%s of %d %s nothing.", words.Count(len(idle), "member"), len(in.Members), words.Agree(len(idle), "holds", "hold"))
	}
	switch topics := len(in.Subscribed()); {
	case in.Kind == measure.Streams:
		f.say("A streams group evens out tasks between processes, by their threads, and a task may read several partitions.")
		f.advise("Give every instance the same num.stream.threads, and run about as many threads in all as there are tasks.")
		if most.Trend.Direction != measure.Growing {
			f.Severity = report.Info
		}
	case len(in.subscriptions()) > 1:
		f.say("The members subscribe to different topics, and a topic's partitions can go only to its subscribers.")
		f.advise("Give every member the same subscription, or each service a group of its own.")
	case in.Assignor == clients.Range && topics > 1:
		f.say("Range deals out each of the %d topics by itself and gives every remainder to the same first members.", topics)
		if in.Kind == measure.Consumer {
			f.advise("Set group.remote.assignor=uniform on the members, unless they rely on equal partition numbers of different topics meeting in one member.")
		} else {
			f.advise("Change to a round-robin or sticky assignor, unless the members rely on equal partition numbers of different topics meeting in one member.")
			f.advise("Check the new config with --consumer-config first: it gives the order of steps in which no member is refused.")
		}
		f.WontHelp = []string{"More consumers: the first ones still get every remainder."}
	default:
		f.say("The subscriptions are equal, so the assignor %q chose this: by rack, or by logic of its own.", in.Assignor)
		f.advise("Check that assignor's inputs, such as client.rack, or change to a built-in sticky one.")
	}
	return f
}

// hostSkew finds hosts that idle because the threads of others took every partition.
func (in Input) hostSkew(all int) (Finding, bool) {
	byHost := map[string]int{}
	for _, m := range in.Members {
		byHost[placeOf(&m.Member)] += held(m)
	}
	hosts := slices.Sorted(maps.Keys(byHost))
	fullest := slices.MaxFunc(hosts, func(a, b string) int { return cmp.Compare(byHost[a], byHost[b]) })
	idle := filter(hosts, func(host string) bool { return byHost[host] == 0 })
	fair, skewed := in.skewed(byHost[fullest], 0, all, len(hosts))
	if len(idle) == 0 || !skewed {
		return Finding{}, false
	}
	there := in.Members[slices.IndexFunc(in.Members, func(m *measure.Member) bool { return placeOf(&m.Member) == fullest })]
	subject, name := report.Subject{Host: there.Host, Placement: PlacementOf(&there.Member)}, fullest
	if there.Pod == nil {
		name = "host " + fullest
	}
	f := newFinding(report.Warning, report.Observed, subject,
		fmt.Sprintf("%s holds %d of %d partitions while %s %s none", name, byHost[fullest], all,
			words.Count(len(idle), "host"), words.Agree(len(idle), "holds", "hold")))
	f.Cause = unevenLoad
	f.Evidence["partitions"] = report.Count(all)
	f.Evidence["most_held"] = report.Count(byHost[fullest])
	f.Evidence["fair_share"] = report.Count(fair)
	f.Evidence["idle_hosts"] = report.List(idle)
	f.say("%s on %s share %d partitions. An assignor sees members, not hosts, so the first hosts in its order take them all; %s %s idle.",
		words.Count(len(in.Members), "member"), words.Count(len(hosts), "host"), all, words.List(idle), words.Agree(len(idle), "is", "are"))
	f.advise("Run %s on each host (in Spring, the listener's concurrency), or add partitions.", words.Count(fair, "consumer thread"))
	f.WontHelp = []string{"More instances."}
	return f, true
}
