package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var assignorEager = Rule{
	ID:       "assignor/eager",
	Title:    "The group really rebalances eagerly, whatever its protocol is called",
	Severity: "info; warning while rebalances keep coming or one is stuck",
	Worst:    report.Warning,
	Reads:    []Source{Cluster, History, ConsumerConfig, Log},
	Why: "An eager member gives up all its partitions for every rebalance, and the slowest member decides how long that lasts. " +
		"In a calm group it costs milliseconds; with frequent rebalances it stops everybody each time. The name that the " +
		"broker shows does not settle it: a Java member is eager if any assignor on its own list is, so [CooperativeSticky, " +
		"Range] is called cooperative-sticky and is eager.",
	Cure: "End the cause of the rebalances first. To go cooperative, Java and franz-go take two rolling restarts: put " +
		"cooperative-sticky before the old assignor, then remove the old one. librdkafka and kafka-python refuse such a " +
		"list, and need a full stop. Cooperative has a cost of its own: see assignor/handoff-pause.",
	Detection: "kdoctor tells from the assignor's name, from the partitions that members still hold when they rejoin, or from the " +
		"config.",
	Judge: judgeEager,
}

func judgeEager(in Input) Outcome {
	s := in.setup()
	configured, planned := skip(needsConfig), clients.ModeUnknown
	if s != nil {
		configured, planned = in.plannedMode(s)
	}
	modes := in.RebalanceProtocol()
	live, lacking := in.lacks(Membership)
	switch {
	case lacking:
		live.AtStake = min(live.AtStake, report.Info)
	case len(in.Members) == 0:
		live = skip(noMembers)
	case modes.Mode == clients.Eager && in.headCount() == 1 && s == nil:
		live = pass() // a rebalance has nobody else to stop
	case modes.Mode == clients.Eager:
		return found(in.eagerGroup(modes, s, planned))
	case modes.Mode == clients.Cooperative:
		live = pass()
	case in.LastAssignor() == "":
		live = skip("a group does not show its assignor during a rebalance")
	default:
		live = skip("the assignor " + in.LastAssignor() + " is not one that kdoctor knows")
	}
	// A logged config is out of date once the members have moved to the consumer protocol.
	switch runsNewProtocol := in.Kind == measure.Consumer && live.Status == report.Passed; {
	case s == nil, s.logged && runsNewProtocol:
		return live
	case planned == clients.Eager:
		configured = found(in.eagerSetup(s, modes))
	}
	return unlessOpen(s, configured, live)
}

// plannedMode is how members with this setup rebalance.
func (in Input) plannedMode(s *setup) (Outcome, clients.Mode) {
	if s.newProtocol() {
		return pass(), clients.Cooperative
	}
	if out, open := s.classic(snapshot.KeyAssignors); open {
		return out, clients.ModeUnknown
	}
	if in.assignorsInCode(s) {
		return skip(assignorsNotInFiles), clients.ModeUnknown
	}
	mode := s.client.Mode(s.assignors(), in.LastAssignor())
	listsBothKinds := mode == clients.Eager && slices.Contains(s.assignors(), clients.CooperativeSticky)
	if listsBothKinds && s.client.Facts().Mixed == clients.MixedIsRefused {
		return skip("the client refuses this list of assignors"), clients.ModeUnknown
	}
	if mode == clients.ModeUnknown {
		return skip("the config names an assignor that kdoctor does not know"), mode
	}
	return pass(), mode
}

const assignorsNotInFiles = "the files name no assignor, and this client takes its list from code"

// assignorsInCode reports whether the files' silence about assignors says nothing, as the
// same client runs today and has no property for them.
func (in Input) assignorsInCode(s *setup) bool {
	return !s.sets(snapshot.KeyAssignors) && !s.client.TakesProperties() && s.client.Family == in.LiveClient.Family
}

// headCount is the number of members, with those that an eviction keeps away for the moment.
func (in Input) headCount() int {
	if last := in.Timeline.LastOccupied(); last != nil && in.Churn.Evictions.Ongoing() {
		return max(len(in.Members), len(last.Members)+len(last.Left)-len(last.Joined))
	}
	return len(in.Members)
}

func (in Input) eagerGroup(modes measure.RebalanceProtocol, s *setup, planned clients.Mode) Finding {
	assignor, stopped := in.LastAssignor(), "all members"
	// While an evicted member is away, the count would differ from that in the report's header.
	if members := in.headCount(); members > 1 && members == len(in.Members) {
		stopped = words.All(members, "member")
	}
	f := newFinding(report.Info, report.Observed, report.Subject{}, "every rebalance stops "+stopped)
	f.Evidence["assignor"] = report.Text(assignor)
	if assignor == clients.CooperativeSticky {
		f.Confidence, f.Subject = report.Inferred, aboutMember(&modes.Eager[0].Member)
		f.Summary = "the assignor is called cooperative-sticky, but members still rebalance eagerly"
		f.Evidence["eager_members"] = report.List(memberNames(modes.Eager))
		f.say("%s %s eager: %s.", words.List(memberNames(modes.Eager)), words.Agree(len(modes.Eager), "is", "are"), modes.Basis)
	} else {
		f.say("The assignor is %s, which is eager: members give up all their partitions before they rejoin.", assignor)
	}
	if in.churning() || in.rebalanceIsStuck() {
		f.Severity = report.Warning
		f.advise("End the rebalances first: a cooperative assignor makes each one cheaper, but not rarer.")
	} else {
		f.say("That costs little while rebalances are rare.")
	}

	client := in.LiveClient.Client
	switch {
	case planned == clients.Cooperative && !s.logged:
		f.advise("The given config is cooperative, so this ends once every member runs it.")
		return f
	case planned == clients.Eager:
		f.say("%s.", s.describe(snapshot.KeyAssignors))
		f.AboutConfig = !s.logged && f.Severity == report.Info
		client = s.client.Client
	default:
		s = nil
	}
	adviseCooperative(&f, s, client, assignor)
	return f
}

func (in Input) eagerSetup(s *setup, modes measure.RebalanceProtocol) Finding {
	list := s.assignors()
	f := s.finding(report.Info, "with this config every rebalance stops all members", snapshot.KeyAssignors)
	f.Evidence["assignors"] = report.List(list)
	f.say("%s.", s.describe(snapshot.KeyAssignors))
	if slices.Contains(list, clients.CooperativeSticky) && len(list) > 1 {
		f.say("A member is cooperative only if every assignor on its list is.")
	}
	if modes.Mode == clients.Cooperative && len(in.Members) > 0 && !s.logged {
		f.say("The running members look cooperative, so either code sets the list or this deploy gives that up.")
	} else {
		f.say("That costs little while rebalances are rare.")
	}
	from := list[0]
	if slices.Contains(list, in.LastAssignor()) {
		from = in.LastAssignor()
	}
	if from == clients.CooperativeSticky && len(in.Members) == 0 {
		f.advise("First make sure that every member of the group runs this list: one that lacks cooperative-sticky would keep the next step out.")
	}
	adviseCooperative(&f, s, s.client.Client, from)
	return f
}

// adviseCooperative plans from the elected assignor alone, so that each step can be
// checked against the group before it ships.
func adviseCooperative(f *Finding, s *setup, client clients.Client, elected string) {
	if caveat := client.CooperativeCaveat(); caveat != "" {
		f.advise("%s", caveat)
	}
	adviseMigration(f, s, client, client.ToCooperative([]string{elected}))
	if !client.Known() && elected != clients.CooperativeSticky {
		f.advise("Those steps are for Java and franz-go. librdkafka refuses a list with both kinds and needs a full stop; name the client with --client.")
	}
}
