package measure

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// withClientIDs is a group whose members have these client ids, and joined a minute ago.
func withClientIDs(ids ...string) *Group {
	g := &Group{Kind: Classic, Live: &snapshot.Group{}}
	for _, id := range ids {
		g.Members = append(g.Members, &Member{Member: snapshot.Member{ClientID: id}, Joined: ago(60)})
	}
	return g
}

func TestWhoseDefaultsApplyToTheFiles(t *testing.T) {
	for name, test := range map[string]struct {
		running string
		config  snapshot.ConsumerConfig
		want    string
	}{
		"files for another client are a deploy that changes it":         {"rdkafka", snapshot.ConsumerConfig{Client: "java"}, "java"},
		"files for the running client keep its release":                 {"kafka-python-2.0.2", snapshot.ConsumerConfig{Client: "kafka-python", Framework: "spring"}, "kafka-python:2.0.2"},
		"properties that fit several clients are the running one's":     {"rdkafka", snapshot.ConsumerConfig{}, "librdkafka"},
		"a client that reads no properties is not the one they are for": {"sarama", snapshot.ConsumerConfig{}, "java, unfounded"},
		"nothing points to a client":                                    {"orders", snapshot.ConsumerConfig{Framework: "spring"}, "java, unfounded"},
		"a client that this release does not know says nothing":         {"rdkafka", snapshot.ConsumerConfig{Client: "java:next"}, "librdkafka"},
	} {
		g := withClientIDs(test.running)
		g.Config = &test.config
		g.guessClients(clients.Client{})
		got := g.Client.String()
		if g.Client.Unfounded {
			got += ", unfounded"
		}
		shouldBe(t, name, got, test.want)
	}
}

func TestEachMembersClient(t *testing.T) {
	for name, test := range map[string]struct {
		named, logged clients.Client
		ids           []string
		want          string
	}{
		"a member that gives nothing away is like the others": {ids: []string{"sarama", "orders"}, want: "[sarama sarama]"},
		"a member of another family keeps its own":            {ids: []string{"sarama", "sarama", "kgo"}, want: "[sarama sarama franz-go]"},
		"members of one family keep their own releases":       {ids: []string{"kafka-python-2.0.2", "kafka-python-2.1.0"}, want: "[kafka-python:2.0.2 kafka-python:2.1.0]"},
		"the user's word holds for all":                       {named: clients.Client{Family: clients.Java}, ids: []string{"sarama"}, want: "[java]"},
		"a log's release holds for its family alone": {
			logged: clients.Client{Family: clients.Java, Version: clients.Version{Major: 3, Minor: 1}}, ids: []string{"consumer-1", "sarama"}, want: "[java:3.1.0 sarama]",
		},
	} {
		g := withClientIDs(test.ids...)
		g.Log.Client = test.logged
		g.guessClients(test.named)
		var got []clients.Client
		for _, m := range g.Members {
			got = append(got, m.Client)
		}
		shouldBe(t, name, fmt.Sprint(got), test.want)
	}
}

func TestAFormerMemberKeepsItsClientAmongUnknownOnes(t *testing.T) {
	g := withClientIDs("orders")
	g.guessClients(clients.Client{})
	shouldBe(t, "its client id has the default form", g.ClientOf(&snapshot.Member{ClientID: "sarama"}).Family, clients.Sarama)
}

func TestTheClientThatCommitsAndFormerMembersShow(t *testing.T) {
	// The metadata is franz-go's, and the member has committed since it joined.
	base := func() *Group {
		g := withClientIDs("orders")
		g.Live.Signature, g.Partitions = snapshot.SignatureMemberID, []*Partition{{Committed: 5, Commits: agesAndOffsets(10, 5)}}
		return g
	}
	committedBefore := func(g *Group) { g.Partitions[0].Commits = agesAndOffsets(100, 5) }
	once := func(g *Group) {
		g.Timeline.Generations = []Generation{{Generation: snapshot.Generation{Members: []snapshot.Member{{ClientID: "sarama"}}}}}
	}
	checkVariants(t, base, func(g *Group) clients.Family { return g.guessLiveClient().Family }, []variant[*Group, clients.Family]{
		{"the member wrote the metadata", nil, clients.FranzGo},
		{"a default client id says more", func(g *Group) { g.Members[0].ClientID = "sarama" }, clients.Sarama},
		{"there is no metadata", func(g *Group) { g.Live.Signature = "" }, ""},
		{"there is no cluster", func(g *Group) { g.Live = nil }, ""},
		{"the metadata names only members that are gone", func(g *Group) { g.Live.SignedBy = snapshot.SignerFormer }, ""},
		{"the last commit is older than the member", committedBefore, ""},
		{"the metadata names the member, whatever the times say", func(g *Group) { committedBefore(g); g.Live.SignedBy = snapshot.SignerCurrent }, clients.FranzGo},
		{"a partition without a commit has no metadata to doubt", func(g *Group) { g.Partitions = append(g.Partitions, &Partition{Committed: snapshot.NoOffset}) }, clients.FranzGo},
		{"an empty group is the client that last committed", func(g *Group) { g.Members = nil }, clients.FranzGo},
		{"an empty group is what its last members looked like", func(g *Group) { once(g); g.Members = nil }, clients.Sarama},
		{"former members say nothing of present ones", once, clients.FranzGo},
	})
}
