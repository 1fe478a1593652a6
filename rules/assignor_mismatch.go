package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var assignorMismatch = Rule{
	ID:       "assignor/mismatch",
	Title:    "Members disagree about assignors, a join was refused, or the new config could not join",
	Severity: "warning; critical if a join was or would be refused; info if a healthy group would look the same",
	Worst:    report.Critical,
	Reads:    []Source{Cluster, History, BrokerConfig, ConsumerConfig, Log},
	Why: "A consumer is let in only if it lists an assignor that every member lists. Otherwise it is refused before it is " +
		"added: there is no rebalance and no line in the broker's log, and the group stays Stable with fewer members. Members " +
		"that share an assignor can still differ: some eager and some cooperative, with an elected name that flips as they " +
		"come and go.",
	Cure: "Change assignors in two deploys: first put the new one before the old, then remove the old. Where the client " +
		"cannot offer both, stop every member before the first new one starts. For a mixed group, finish the second deploy.",
	Detection: "A broker shows only the assignor that was elected, so a new list without that one fails the gate, or is inconclusive " +
		"if the members' default list has another in common. A --log of a running member or --running-assignors settles it. " +
		"The gate also stops a deploy into a group that is at the brokers' limit on members, and a move to " +
		"group.protocol=consumer that the brokers or the running assignor do not allow.",
	Judge: judgeMismatch,
}

const assignorHidden = "the group does not show its assignor during a rebalance; history would"

// flipMemory is how long after its last change an assignor counts as unsettled.
const flipMemory = 15 * time.Minute

func judgeMismatch(in Input) Outcome {
	s := in.shipped()
	sides := []Outcome{in.liveMismatch()}
	if s != nil {
		sides = []Outcome{in.canJoin(s), sides[0]}
		if room := in.hasRoom(s); room.Status == report.Failed {
			sides = append(sides, room)
		}
	}
	if f, refused := in.refusal(snapshot.LogRefusedAssignor, "a consumer was refused: it shares no assignor with the group"); refused {
		if assignor := in.LastAssignor(); assignor != "" {
			f.Evidence["assignor"] = report.Text(assignor)
			f.say("The group runs %s.", assignor)
		}
		f.advise("Add the group's assignor to the end of that consumer's list, and remove it in a second deploy once every member has the new one.")
		f.advise("librdkafka and kafka-python cannot list eager and cooperative assignors together: stop every old member first.")
		sides = append(sides, found(f))
	} else if in.Log.Tells {
		sides = append(sides, pass())
	}
	return unlessOpen(s, sides...)
}

func (in Input) liveMismatch() Outcome {
	if out, lacking := in.lacks(Membership); lacking {
		out.AtStake = min(out.AtStake, report.Warning)
		return out
	}
	if len(in.Members) == 0 {
		return skip(noMembers)
	}
	modes := in.RebalanceProtocol()
	if modes.Mixed() {
		eager := modes.Eager
		f := newFinding(report.Warning, report.Inferred, aboutMember(&eager[0].Member), "eager and cooperative members are mixed")
		f.Cause = mixedAssignors
		f.Evidence["eager_members"] = report.List(memberNames(eager))
		f.Evidence["cooperative_members"] = report.List(memberNames(modes.Cooperative))
		f.say("%s %s eager: %s.", words.List(memberNames(eager)), words.Agree(len(eager), "is", "are"), modes.Basis)
		f.say("%s %s cooperative.", words.List(memberNames(modes.Cooperative)), words.Agree(len(modes.Cooperative), "is", "are"))
		f.say("The eager ones still stop in every rebalance, and a consumer that lists only the old assignor can no longer join.")
		f.advise("Leave only cooperative-sticky on the list of %s, and restart %s one by one.", words.List(memberNames(eager)), words.Agree(len(eager), "it", "them"))
		return found(f)
	}
	if elected, last := in.flips(); len(elected) > 2 && in.Ago(last) < flipMemory {
		f := newFinding(report.Warning, report.Observed, report.Subject{}, "the elected assignor keeps changing")
		f.Evidence["assignors"] = report.List(elected)
		f.say("It changed %d times while members stayed, last from %s to %s, %s ago. Members list their assignors in different orders, so the vote turns as they come and go.",
			len(elected)-1, elected[len(elected)-2], elected[len(elected)-1], words.Duration(in.Ago(last)))
		f.advise("Give every member the same list, in the same order.")
		return found(f)
	}
	if len(modes.Doubtful) > 0 {
		return found(eagerOrNew(modes.Doubtful))
	}
	return pass()
}

// eagerOrNew is only info, because a healthy scale-out leaves the very same description.
func eagerOrNew(members []*measure.Member) Finding {
	f := newFinding(report.Info, report.Inferred, report.Subject{},
		words.Count(len(members), "member")+" are either eager among cooperative ones, or joined together")
	f.Evidence["doubtful_members"] = report.List(memberNames(members))
	f.say("%s last rejoined holding nothing, while others kept their partitions. History, or their --log, would say why.", words.List(memberNames(members)))
	f.advise("If their list of assignors has more than cooperative-sticky, leave only that. Otherwise there is nothing to do.")
	return f
}

// flips lists the assignors that the group has elected in turn since a present member joined.
func (in Input) flips() (elected []string, last snapshot.Time) {
	since := slices.Min(mapped(in.Members, func(m *measure.Member) snapshot.Time { return m.Joined }))
	for _, round := range in.Timeline.Generations {
		isChange := len(elected) == 0 || round.Assignor != elected[len(elected)-1]
		if round.At >= since && round.Assignor != "" && isChange { // history has no assignor for a KIP-848 epoch
			elected, last = append(elected, round.Assignor), round.At
		}
	}
	return elected, last
}

// canJoin predicts whether the group as it runs would let a consumer with this setup in.
func (in Input) canJoin(s *setup) Outcome {
	if out, open := s.open(snapshot.KeyGroupProtocol); open {
		return out
	}
	takesNoConsumers := !in.HasMembership() || in.Kind == measure.Streams
	if len(in.Members) > 0 && takesNoConsumers && s.Framework != snapshot.Streams {
		return s.keptOut(snapshot.KeyGroupID, notApplicable[in.Kind], "Give the consumer a group id of its own.")
	}
	if s.newProtocol() {
		return in.canJoinByNewProtocol(s)
	}
	if out, open := s.open(snapshot.KeyAssignors); open {
		return out
	}

	offered, complete := in.Offered()
	live, lacking := in.lacks(Membership)
	switch running := in.running(); {
	case len(in.RunningAssignors) > 0:
		offered, complete = in.RunningAssignors, true
		// A custom assignor is listed by its class, and elected under a name of its own.
		elected := in.LastAssignor()
		electedBuiltIn := in.Kind == measure.Classic && clients.ModeOfName(elected) != clients.ModeUnknown
		if electedBuiltIn && !slices.Contains(offered, elected) {
			return unknown(fmt.Sprintf("--running-assignors cannot be right: the group has elected %s", elected), report.Critical)
		}
	case in.Snapshot.Taken == 0 && running != nil && running.offersAssignors():
		offered, complete = running.assignors(), true
	case lacking:
		return live
	case in.Kind == measure.Consumer:
		return in.canJoinConsumerGroup(s)
	case in.Kind == measure.Streams:
		return skip(notApplicable[in.Kind])
	case len(offered) == 0 && len(in.Members) > 0:
		return unknown(assignorHidden, report.Critical).pendingIf(true)
	}
	if !lacking && len(in.Members) == 0 {
		return pass()
	}
	return in.sharesAssignor(s, offered, complete)
}

// offersAssignors reports whether the setup has a list of its own that the consumer sends when it joins.
func (s *setup) offersAssignors() bool {
	return s.sets(snapshot.KeyAssignors) && len(s.assignors()) > 0 && !s.newProtocol()
}

func (in Input) sharesAssignor(s *setup, offered []string, complete bool) Outcome {
	list := s.assignors()
	isCustom := func(name string) bool { return clients.ModeOfName(name) == clients.ModeUnknown }
	switch {
	case slices.ContainsFunc(list, func(name string) bool { return slices.Contains(offered, name) }):
		return pass()
	case in.assignorsInCode(s):
		return skip(assignorsNotInFiles)
	case slices.ContainsFunc(list, isCustom) && slices.ContainsFunc(offered, isCustom):
		return skip("the config names an assignor by its class, and the group shows only the name that the class gives itself")
	}

	from := offered[0]
	if slices.Contains(offered, in.LastAssignor()) {
		from = in.LastAssignor()
	}
	f := s.finding(report.Critical, "the new members would be refused: they share no assignor with the group", snapshot.KeyAssignors)
	f.Fatal = true
	f.Evidence["assignors"] = report.List(list)
	f.Evidence["group_assignors"] = report.List(offered)
	const settle = "a --log of a running member's start, or --running-assignors, would settle it"
	if usual, mayShare := in.unseenInCommon(list); !complete && mayShare {
		f.Severity, f.Confidence, f.Fatal = report.Info, report.Inferred, false
		f.Summary = "the new members get in only if the running ones list more than " + from
		f.say("%s, and the group has elected %s. A broker does not show what else its members list.", s.describe(snapshot.KeyAssignors), from)
		f.say("With %s, the default of %s, the deploy is safe. With %s alone, each new member would be refused. These steps are safe in both cases.",
			bracketed(usual.Assignors), usual.Name, from)
		adviseMigration(&f, s, s.client.Client, s.client.Migrate(from, list))
		return found(f).butUnknown("a broker shows only the elected assignor, "+from+"; "+settle, report.Critical)
	}
	if complete {
		f.say("%s, and the running members offer %s.", s.describe(snapshot.KeyAssignors), bracketed(offered))
		f.say("In a rolling deploy each new member would fail with INCONSISTENT_GROUP_PROTOCOL for as long as an old one runs.")
	} else {
		f.Confidence = report.Inferred
		f.say("%s, and the group has elected %s.", s.describe(snapshot.KeyAssignors), words.List(offered))
		f.say("Unless the running members list more, each new member would fail with INCONSISTENT_GROUP_PROTOCOL for as long as an old one runs.")
		f.say("A broker shows only the elected assignor; %s.", settle)
	}
	if !s.sets(snapshot.KeyAssignors) && s.Framework != snapshot.Streams {
		f.Confidence, f.Fatal = report.Inferred, false
		f.say("If code sets the list, this does not apply; move it into the file, where it can be checked.")
		codeSetsItToday := s.converted() && s.client.Family == in.LiveClient.Family
		if s.client.Unfounded || codeSetsItToday {
			f.Severity, f.Summary = report.Warning, "the files do not set the assignor that the group runs"
		}
	}
	if s.Framework == snapshot.Streams || from == clients.Stream {
		f.advise("Kafka Streams cannot share a group with plain consumers: stop every old member first, or use another id.")
	} else {
		adviseMigration(&f, s, s.client.Client, s.client.Migrate(from, list))
	}
	return found(f)
}

// keptOut is the outcome for a config that the broker would refuse for another reason than its list.
func (s *setup) keptOut(key, reason, fix string) Outcome {
	f := s.finding(report.Critical, "the new members would be refused: "+reason, key)
	f.Fatal = true
	f.Evidence["reason"] = report.Text(reason)
	if s.sets(key) {
		f.say("%s.", s.describe(key))
	} else if key == snapshot.KeyGroupProtocol {
		f.say("The files do not set %s, so the consumer uses the classic protocol.", key)
	}
	f.advise("%s", fix)
	return found(f)
}

// canJoinConsumerGroup is for a classic consumer and a KIP-848 group, which asks only that
// its classic members have an assignor in common.
func (in Input) canJoinConsumerGroup(s *setup) Outcome {
	if len(in.Members) > 0 && strings.EqualFold(in.Snapshot.Cluster.Settings.MigrationPolicy, "disabled") {
		return s.keptOut(snapshot.KeyGroupProtocol, "the group runs the consumer protocol, and group.consumer.migration.policy is disabled",
			"Set group.protocol=consumer, or stop every member before the first new one starts.")
	}
	classic := filter(in.Members, func(m *measure.Member) bool { return m.Classic || len(m.Protocols) > 0 })
	if len(classic) == 0 {
		return pass()
	}
	offered := filter(classic[0].Protocols, func(name string) bool {
		return !slices.ContainsFunc(classic, func(m *measure.Member) bool { return !slices.Contains(m.Protocols, name) })
	})
	if len(offered) == 0 {
		return unknown("only history or --running-assignors shows the assignors of this group's classic members", report.Critical)
	}
	return in.sharesAssignor(s, offered, true)
}
