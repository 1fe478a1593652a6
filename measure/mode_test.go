package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// stickyGroup has elected cooperative-sticky. Its two members hold a partition each, and say nothing of their client.
func stickyGroup() *Group {
	g := &Group{Kind: Classic, Assignor: clients.CooperativeSticky}
	for i, id := range []string{"a", "b"} {
		g.Members = append(g.Members, &Member{Member: snapshot.Member{ID: id, ClientID: id, Assigned: ofTopicT(int32(i))}})
	}
	return g
}

// electedAt adds a generation in which some of the members rejoined with nothing.
func electedAt(g *Group, age int, assignor string, members ...*Member) *Generation {
	generation := Generation{Generation: snapshot.Generation{At: ago(age), Assignor: assignor}, Began: ago(age), Steps: 1}
	for _, m := range members {
		generation.Members = append(generation.Members, m.Member)
	}
	g.History.Access, g.Timeline.Generations = readable, append(g.Timeline.Generations, generation)
	return g.Timeline.lastGeneration()
}

func loggedList(g *Group, clientID, assignors string) {
	g.Log.Configs = append(g.Log.Configs, snapshot.ConsumerConfig{Name: clientID, Settings: map[string]snapshot.Setting{snapshot.KeyAssignors: {Value: assignors}}})
}

// protocolInWords gives the group's mode, and the members that are known to be eager, known to be cooperative, and in doubt.
func protocolInWords(g *Group) string {
	protocol := g.RebalanceProtocol()
	text := protocol.String()
	for i, members := range [][]*Member{protocol.Eager, protocol.Cooperative, protocol.Doubtful} {
		for _, m := range members {
			text += " " + m.ID + []string{"-", "+", "?"}[i]
		}
	}
	return text
}

func TestRebalanceProtocolFromOneDescription(t *testing.T) {
	rejoined := func(g *Group) {
		for _, m := range g.Members {
			m.Generation = 4
		}
	}
	third := func(g *Group, m snapshot.Member) { rejoined(g); g.Members = append(g.Members, &Member{Member: m}) }
	checkVariants(t, stickyGroup, protocolInWords, []variant[*Group, string]{
		{"both members are new", nil, "cooperative"},
		{"the group is empty", func(g *Group) { g.Members = nil }, ""},
		{"the group is one of Connect workers", func(g *Group) { g.Kind = Connect }, ""},
		{"both rejoined with nothing", rejoined, "eager a- b-"},
		{"one rejoined with nothing, as a newcomer does", func(g *Group) { g.Members[0].Generation = 4 }, "cooperative"},
		{"both did, and history shows nothing given up", func(g *Group) { rejoined(g); g.History.Access = readable }, "cooperative"},
		{"both did, and the log is librdkafka's", func(g *Group) { rejoined(g); g.LiveClient.Family = clients.Librdkafka }, "cooperative"},
		{"both did, and a third kept its partition", func(g *Group) { third(g, snapshot.Member{ID: "c", Generation: 4, Owned: ofTopicT(2)}) }, "cooperative c+ a? b?"},
		{"both did, and a third is of a client that is always eager", func(g *Group) { third(g, snapshot.Member{ID: "c", ClientID: "kafkajs"}) }, "eager c-"},
		{"one member is always eager, and one never", func(g *Group) { g.Members[0].ClientID, g.Members[1].ClientID = "kafkajs", "rdkafka" }, "mixed a- b+"},
	})
}

func TestRebalanceProtocolFromHistory(t *testing.T) {
	const sticky = clients.CooperativeSticky
	// twice has both members in a generation of 100 s ago, and in another so many seconds later.
	twice := func(g *Group, after int) *Generation {
		electedAt(g, 100, sticky, g.Members...)
		return electedAt(g, 100-after, sticky, g.Members...)
	}
	committed := func(id int32, age int) func(*Group) {
		return func(g *Group) {
			twice(g, 3)
			g.Partitions = []*Partition{{Topic: &snapshot.Topic{Name: "t"}, ID: id, Commits: agesAndOffsets(age, 1)}}
		}
	}
	// arrival has "a" alone under an assignor, until "b" comes. The generation between the two was abandoned.
	arrival := func(g *Group, before, after string) *Generation {
		electedAt(g, 100, before, g.Members[0])
		generation := electedAt(g, 50, after, g.Members...)
		generation.Steps, generation.Joined = 2, []*snapshot.Member{&generation.Members[1]}
		return generation
	}
	checkVariants(t, stickyGroup, protocolInWords, []variant[*Group, string]{
		{"both gave up all after a minute", func(g *Group) { twice(g, 60) }, "eager a- b-"},
		{"one kept its partition", func(g *Group) { twice(g, 60).Members[1].Owned = ofTopicT(1) }, "mixed a- b+"},
		{"one had kept it at an earlier time", func(g *Group) { twice(g, 60); g.Timeline.Generations[0].Members[1].Owned = ofTopicT(1) }, "mixed a- b+"},
		{"one had nothing to keep", func(g *Group) { g.Members[1].Assigned = nil; twice(g, 60) }, "eager a-"},
		{"a generation in between may have taken all", func(g *Group) { twice(g, 60).Steps = 2 }, "cooperative"},
		{"they may not have heard an assignment of 3 s", func(g *Group) { twice(g, 3) }, "cooperative"},
		{"they gave up all after 3 s, twice", func(g *Group) { twice(g, 3); electedAt(g, 94, sticky, g.Members...) }, "eager a- b-"},
		{"one committed in those 3 s", committed(0, 98), "eager a-"},
		{"it committed only later", committed(0, 50), "cooperative"},
		{"a lone member makes its own assignment", func(g *Group) { electedAt(g, 100, sticky, g.Members[0]); electedAt(g, 97, sticky, g.Members...) }, "eager a-"},

		{"a newcomer turned the vote from range", func(g *Group) { arrival(g, clients.Range, sticky) }, "cooperative b+"},
		{"the Java member from before still lists range", func(g *Group) { g.Members[0].ClientID = "consumer-1"; arrival(g, clients.Range, sticky) }, "mixed a- b+"},
		{"that Java member was never under range", func(g *Group) { g.Members[0].ClientID = "consumer-1"; arrival(g, sticky, sticky) }, "cooperative"},
		{"the newcomer left the vote at range", func(g *Group) { arrival(g, clients.Range, clients.Range) }, "cooperative"},
		{"a member left as the vote turned", func(g *Group) { arrival(g, clients.Range, sticky).Left = []*snapshot.Member{{ID: "z"}} }, "cooperative"},
		{"the newcomers were a majority", func(g *Group) {
			generation := arrival(g, clients.Range, sticky)
			generation.Joined = append(generation.Joined, &snapshot.Member{ID: "z"})
		}, "cooperative"},
	})
}

func TestLastAssignorIsKeptOnlyThroughARebalance(t *testing.T) {
	base := func() *Group {
		g := stickyGroup()
		electedAt(g, 100, clients.Range, g.Members...)
		return g
	}
	checkVariants(t, base, (*Group).LastAssignor, []variant[*Group, string]{
		{"another has been elected", nil, clients.CooperativeSticky},
		{"a rebalance is under way", func(g *Group) { g.Assignor = "" }, clients.Range},
		{"no generation is known", func(g *Group) { g.Assignor, g.Timeline.Generations = "", nil }, ""},
		{"the group is empty", func(g *Group) { g.Assignor, g.Members = "", nil }, ""},
	})
}

func TestWhichAssignorsAllMembersOffer(t *testing.T) {
	offered := func(g *Group) string {
		assignors, complete := g.Offered()
		return fmt.Sprintf("%q %t", assignors, complete)
	}
	checkVariants(t, stickyGroup, offered, []variant[*Group, string]{
		{"without a log, only the elected one is known", nil, `["cooperative-sticky"] false`},
		{"none is elected yet", func(g *Group) { g.Assignor = "" }, `[] false`},
		{"a log prefers the elected one", func(g *Group) { loggedList(g, "a", "cooperative-sticky,range") }, `["cooperative-sticky" "range"] true`},
		{"a log prefers another, so some member differs", func(g *Group) { loggedList(g, "a", "range,cooperative-sticky") }, `["cooperative-sticky"] false`},
		{"two members log lists that differ", func(g *Group) {
			loggedList(g, "b", "cooperative-sticky")
			loggedList(g, "a", "cooperative-sticky,range")
		}, `["cooperative-sticky"] true`},
		{"the latest config of a client could not have joined", func(g *Group) {
			loggedList(g, "a", "cooperative-sticky,sticky")
			loggedList(g, "a", "range")
		}, `["cooperative-sticky" "sticky"] true`},
	})
}

func TestARunningConfigOffersTheElectedAssignor(t *testing.T) {
	base := func() *Group {
		g := stickyGroup()
		loggedList(g, "a", "range")
		return g
	}
	checkVariants(t, base, func(g *Group) bool { return g.RunningConfig() != nil }, []variant[*Group, bool]{
		{"it lists only another", nil, false},
		{"it lists the elected one", func(g *Group) { g.Assignor = clients.Range }, true},
		{"a custom assignor's name need not be that of its class", func(g *Group) { g.Assignor = "custom" }, true},
		{"a KIP-848 group's assignor is the broker's", func(g *Group) { g.Kind = Consumer }, true},
	})
}
