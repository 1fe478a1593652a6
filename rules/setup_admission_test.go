package rules

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

func inBrokerSettings(change func(*snapshot.BrokerSettings), others ...func(*snapshot.Snapshot)) func(*snapshot.Snapshot) {
	return func(snap *snapshot.Snapshot) {
		change(&snap.Cluster.Settings)
		for _, amend := range others {
			amend(snap)
		}
	}
}

func TestAdmissionUnderTheNewProtocol(t *testing.T) {
	const file = "group.id=g;group.protocol=consumer"
	offering := func(assignors ...string) deploy {
		return deploy{rounds: onRange, file: file + ";group.remote.assignor=own", amend: inBrokerSettings(func(s *snapshot.BrokerSettings) { s.ConsumerAssignors = assignors })}
	}
	downgrades := func(s *snapshot.BrokerSettings) { s.MigrationPolicy = "downgrade" }
	hidden := func(snap *snapshot.Snapshot) { asConsumerGroup(snap); hideBrokerSettings(snap) }
	checkVerdicts(t, &assignorMismatch, map[string]verdictCase{
		"the brokers list it":                        {deploy{rounds: onRange, file: file, amend: inBrokerSettings(func(s *snapshot.BrokerSettings) { s.RebalanceProtocols = []string{"classic", "consumer"} })}, "passed", ""},
		"they do not show their assignors":           {offering(), "passed", ""},
		"a class of their own may have that name":    {offering("uniform", "com.example.Own"), "passed", ""},
		"they convert only the other way":            {deploy{rounds: onRange, file: file, amend: inBrokerSettings(downgrades)}, "critical fatal", "is downgrade"},
		"an empty group needs no conversion":         {deploy{rounds: []string{"range a", "-"}, file: file, amend: inBrokerSettings(downgrades)}, "passed", ""},
		"nor does one that runs it already":          {deploy{rounds: []string{"uniform a"}, file: file, amend: inBrokerSettings(downgrades, asConsumerGroup)}, "passed", ""},
		"its members show that the brokers allow it": {deploy{rounds: []string{"uniform a"}, file: file, amend: hidden}, "passed", ""},
		"an empty group does not show that":          {deploy{rounds: []string{"uniform a", "-"}, file: file, amend: hidden}, "skipped", "were not read"},
	})
}

func TestRoomInAGroup(t *testing.T) {
	const static = "group.id=g;group.instance.id=${POD}"
	two := func(s *snapshot.BrokerSettings) { s.MaxGroupSize, s.MaxConsumerGroupSize = 2, 2 }
	runsStatic := eachMember(func(m *snapshot.Member) { m.InstanceID = m.ID })
	checkVerdicts(t, &assignorMismatch, map[string]verdictCase{
		"a static member replaces no dynamic one":     {deploy{rounds: onRange, file: static, amend: inBrokerSettings(two)}, "critical", "maxSurge"},
		"a dynamic member replaces no static one":     {deploy{rounds: onRange, file: "group.id=g", amend: inBrokerSettings(two, runsStatic)}, "critical", "maxSurge"},
		"a classic member joins a full KIP-848 group": {deploy{rounds: []string{"uniform a b"}, file: "group.id=g", amend: inBrokerSettings(two, asConsumerGroup)}, "critical", "group.consumer.max.size"},
	})
	tooMany := func(in Input) bool { return len(in.hasRoom(&setup{}).Findings) > 0 }
	checkAnswers(t, tooMany, with(inEvidence(inBrokerSettings(two)), expecting(Expected{Members: 3})), []answerCase[bool]{
		{"a group that only stores offsets will be a classic one", selfManaged, true},
		{"a running share group has a limit of its own", ofType(snapshot.TypeShare), false},
	})
}
