package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const fullStop = "Stop every member before the first new one starts."

// canJoinByNewProtocol predicts whether the brokers would let a KIP-848 member in. To do so
// they must convert a classic group that has members.
func (in Input) canJoinByNewProtocol(s *setup) Outcome {
	if in.Snapshot.Taken == 0 {
		return skip(needsCluster)
	}
	broker := in.Snapshot.Cluster.Settings
	remote, policy := s.Settings[snapshot.KeyRemoteAssignor].Value, strings.ToLower(broker.MigrationPolicy)
	offered := mapped(broker.ConsumerAssignors, serverAssignorName)
	// The class of an assignor that is not Kafka's own does not give its name.
	namesAreKnown := len(offered) > 0 && !slices.ContainsFunc(offered, isClassName)
	converts := in.Kind == measure.Classic && len(in.Members) > 0
	notOffered := func(reason, fix string) Outcome {
		out := s.keptOut(snapshot.KeyGroupProtocol, reason, fix)
		out.Findings[0].replace(s.Settings[snapshot.KeyGroupProtocol].Place, "")
		return out
	}
	switch {
	case !in.Snapshot.Cluster.ConsumerProtocol:
		return notOffered("these brokers do not offer group.protocol=consumer", "Stay on the classic protocol until the brokers offer the new one, as Kafka does from 4.0.")
	case len(broker.RebalanceProtocols) > 0 && !slices.Contains(broker.RebalanceProtocols, "consumer"):
		return notOffered("the brokers' group.coordinator.rebalance.protocols lacks consumer", "Stay on the classic protocol until consumer is on that list on every broker.")
	case remote != "" && namesAreKnown && !slices.Contains(offered, remote):
		return s.keptOut(snapshot.KeyRemoteAssignor, "the brokers have no assignor called "+remote, "Use one of "+words.List(offered)+", or remove the setting.")
	case converts && (policy == "disabled" || policy == "downgrade"):
		return s.keptOut(snapshot.KeyGroupProtocol, "group.consumer.migration.policy is "+policy+", so a running classic group is not converted", fullStop)
	}
	if converts {
		if out := in.assignorAllowsConversion(s); out.Status != report.Passed {
			return out
		}
	}
	if !broker.Access.OK() && !in.runsNewProtocol() {
		return skip("the broker settings that allow group.protocol=consumer were not read: " + broker.Access.Reason)
	}
	return pass()
}

// runsNewProtocol reports whether the brokers have KIP-848 members in this group now.
func (in Input) runsNewProtocol() bool { return in.Kind == measure.Consumer && len(in.Members) > 0 }

// assignorAllowsConversion is about the user data in a classic group's assignments. The new
// protocol has no place for it, so a broker does not convert a group that has any.
func (in Input) assignorAllowsConversion(s *setup) Outcome {
	assignor := in.LastAssignor()
	if assignor == "" {
		return unknown(assignorHidden, report.Critical).pendingIf(true)
	}
	switch sends, known := in.LiveClient.AssignsUserData(assignor); {
	case !known:
		return unknown(fmt.Sprintf("a broker does not convert a running group whose assignor sends user data, and %s may; "+
			"move the group to range first, or stop every member before the first new one starts", assignor), report.Critical)
	case sends:
		return s.keptOut(snapshot.KeyGroupProtocol, "the group's assignor, "+assignor+", sends user data, so the running group is not converted", fullStop)
	}
	return pass()
}

// hasRoom holds the group against the brokers' limit on members. A static member takes the
// place of the one that it replaces, and so needs no room.
func (in Input) hasRoom(s *setup) Outcome {
	broker := in.Snapshot.Cluster.Settings
	key, limit := "group.max.size", broker.MaxGroupSize
	if s.newProtocol() || in.runsNewProtocol() {
		key, limit = "group.consumer.max.size", broker.MaxConsumerGroupSize
	}
	members := len(in.Members)
	static := s.sets(snapshot.KeyInstanceID) && !slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.InstanceID == "" })

	var out Outcome
	switch ofAnotherKind := in.Kind != measure.Classic && in.Kind != measure.Consumer && members > 0; {
	case limit == 0 || ofAnotherKind:
		return pass()
	case max(members, in.Expected.Members) > limit:
		out = s.keptOut(snapshot.KeyGroupID, fmt.Sprintf("the group needs %d members, and %s is %d", max(members, in.Expected.Members), key, limit), "Run fewer members.")
	case members == limit && !static:
		out = s.keptOut(snapshot.KeyGroupID, fmt.Sprintf("the group has %s, which is all that %s allows", words.Count(members, "member"), key),
			"Deploy so that each old member stops before its successor starts, as with maxSurge: 0 in Kubernetes.")
		f := &out.Findings[0]
		f.Confidence, f.Fatal = report.Inferred, false
		f.say("That applies to a deploy that starts a new member before it stops an old one.")
	default:
		return pass()
	}
	f := &out.Findings[0]
	f.Subject.Key, f.Evidence["max_size"], f.Evidence["members"] = key, report.Count(limit), report.Count(members)
	f.advise("Or raise %s on the brokers, which takes a restart of each.", key)
	return out
}

// unseenInCommon finds a client whose default list would explain the elected assignor and
// has one of these on it too. It is the running client, or any if that is unknown.
func (in Input) unseenInCommon(list []string) (clients.Facts, bool) {
	candidates := []clients.Client{in.LiveClient.Client}
	if !in.LiveClient.Known() {
		candidates = mapped(clients.Families(), func(family clients.Family) clients.Client { return clients.Client{Family: family} })
	}
	for _, client := range candidates {
		facts := client.Facts()
		if facts.Assignors[0] == in.LastAssignor() && slices.ContainsFunc(list, func(name string) bool { return slices.Contains(facts.Assignors, name) }) {
			return facts, true
		}
	}
	return clients.Facts{}, false
}

// serverAssignorName shortens the class of one of the broker's own assignors to its name.
func serverAssignorName(class string) string {
	if name, builtIn := strings.CutPrefix(class, "org.apache.kafka.coordinator.group.assignor."); builtIn {
		return strings.ToLower(strings.TrimSuffix(name, "Assignor"))
	}
	return class
}

func isClassName(name string) bool { return strings.Contains(name, ".") }
