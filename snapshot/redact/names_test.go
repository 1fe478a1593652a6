package redact

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestAliasesLastAndSortAsTheirNamesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names, given := new(Names), map[string]string{}
		for range rapid.IntRange(1, 8).Draw(t, "runs") {
			var s snapshot.Snapshot
			for _, name := range rapid.SliceOfN(rapid.StringMatching(`[a-c]{1,4}(-repartition)?`), 0, 25).Draw(t, "topics") {
				s.Topics = append(s.Topics, snapshot.Topic{Name: name})
			}
			for i, topic := range names.Snapshot(&s).Topics {
				if earlier, ok := given[s.Topics[i].Name]; ok && earlier != topic.Name {
					t.Fatalf("%s was %s and is now %s", s.Topics[i].Name, earlier, topic.Name)
				}
				given[s.Topics[i].Name] = topic.Name
			}
			saved, err := names.Mapping()
			if err == nil {
				names, err = ParseMapping(saved)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		previous := ""
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if given[name] <= previous {
				t.Fatalf("%s has %s, which does not come after %s", name, given[name], previous)
			}
			previous = given[name]
		}
	})
}

func TestAClientIDStillTellsItsLibrary(t *testing.T) {
	for id, want := range map[string]string{
		"consumer-acme-12":                         "consumer-group-1-12",
		"consumer-acme-acme-pod-3":                 "consumer-client-1-3",
		"consumer-7":                               "consumer-7",
		"connector-consumer-acme-sink-0":           "connector-consumer-group-2-0",
		"acme-1f0e-StreamThread-2-consumer":        "client-1-StreamThread-2-consumer",
		"acme@pod (github.com/segmentio/kafka-go)": "client-1 (github.com/segmentio/kafka-go)",
		"kafka-python-2.0.2":                       "kafka-python-2.0.2",
		"rdkafka":                                  "rdkafka",
		"acme-3":                                   "client-1",
		"acme":                                     "group-1",
	} {
		s := new(Names).Snapshot(&snapshot.Snapshot{Named: []string{"connect-acme-sink"}, Groups: []snapshot.Group{
			{Name: "acme", Views: []snapshot.View{{Members: []snapshot.Member{{ClientID: id, InstanceID: id}}}}},
		}})
		member := s.Groups[0].Views[0].Members[0]
		before, _ := clients.Infer(clients.Hints{ClientID: id})
		after, _ := clients.Infer(clients.Hints{ClientID: member.ClientID})
		if member.ClientID != want || member.InstanceID != want || after != before || s.Named[0] != "connect-group-2" {
			t.Errorf("%s (%v) became %s and %s (%v), want %s", id, before, member.ClientID, member.InstanceID, after, want)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"org.apache.kafka.clients.consumer.CooperativeStickyAssignor,roundrobin": "",
		"spring.kafka.consumer.maxPollInterval":                                  "",
		"by_duration:PT1H":                                                       "",
		"10.20.30.40:9092":                                                       "word-1:9092",
		"fd00:1234::5678":                                                        "word-1",
		"45000":                                                                  "",
		"com.acme.AcmeStickyAssignor":                                            "word-1.word-2.word-3",
		"ACME_KAFKA_SESSION_TIMEOUT_MS":                                          "word-1_KAFKA_SESSION_TIMEOUT_MS",
		"bindings.订单-in-0":                                                       "bindings.word-1-in-0",
	} {
		if got := new(Names).Words(text); got != want && (want != "" || got != text) {
			t.Errorf("%s became %s, want %q", text, got, want)
		}
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"needs Read on topic __consumer_offsets":                        "",
		"broker 2 answered NOT_COORDINATOR within 1m30s; see --timeout": "",
		"poll() was late for max.poll.interval.ms, by 2.5s":             "",
		"needs Describe on group Billing team, and on topic orders.":    "needs Describe on group group-1, and on topic topic-1.",
		"billing team-x and orders-3 and ordersx":                       "group-1-x and name-1 and ordersx",
		"broker 1 (kafka:9092) did not answer: lookup kafka failed":     "broker 1 (name-1:9092) did not answer: lookup name-1 failed",
		"10.0.0.7, [fe80::1]:9092 and ::1 and b-1.acme.example":         "name-1, [name-2]:9092 and name-3 and name-4",
		`has a certificate for "acme", not "30s"`:                       `has a certificate for "name-1", not "30s"`,
		`"10.20.30.40" is not a whole number, nor "1h2m3.5s"`:           `"name-1" is not a whole number, nor "1h2m3.5s"`,
		"cannot read /home/ann/acme.yml or ACME_GROUP":                  "cannot read /name-1 or name-2",
		"is of cluster MkUOEVBNTcwNTJENDMQkab":                          "is of cluster name-1",
	} {
		names := new(Names)
		names.Learn(&snapshot.Snapshot{Named: []string{"billing team"}, Topics: []snapshot.Topic{{Name: "orders"}}})
		if got := names.Text(text); got != want && (want != "" || got != text) {
			t.Errorf("%s became %s, want %q", text, got, want)
		}
	}
}

func TestParseMappingRefusesAnotherFile(t *testing.T) {
	for text, want := range map[string]string{
		`{"schema":1}`: "not one that --redact-map wrote",
		`{"mapping_version":1,"names":{"topic-0":"a"}}`:               "is not an alias",
		`{"mapping_version":1,"names":{"topic-1":"b","topic-2":"a"}}`: "no longer sort",
	} {
		if _, err := ParseMapping([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAClusterIDStillTellsItsService(t *testing.T) {
	for id, want := range map[string]string{
		"redpanda.5f1c": "redpanda.cluster-1", "acme.servicebus.windows.net": "cluster-1.servicebus.windows.net", "MkU3OEVB": "cluster-1",
	} {
		if got := new(Names).Snapshot(&snapshot.Snapshot{Cluster: snapshot.Cluster{ID: id}}).Cluster.ID; got != want {
			t.Errorf("%s became %s, want %s", id, got, want)
		}
	}
}
