package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/collect/clientconf"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// deploy is a consumer config about to ship, and the group that it would join.
type deploy struct {
	// file is the config, with semicolons for line ends; dump is one that a member logged.
	file, dump string
	client     string
	running    string
	// rounds is the group's past, a minute apart and the last one in force: "ASSIGNOR MEMBER...".
	// A member is a letter. In upper case it kept its partitions when it rejoined. No rounds is no cluster.
	rounds []string
	// clientID has %s for the letter. It defaults to Java's.
	clientID  string
	noHistory bool
	logged    snapshot.LogKind
	// amend changes the evidence, and adjust what was derived from it.
	amend  func(*snapshot.Snapshot)
	adjust func(*measure.Group)
}

const deployTime snapshot.Time = 1_000_000_000_000

func readConfig(t *testing.T, text string) snapshot.ConsumerConfig {
	t.Helper()
	configs, err := clientconf.Read([]string{"-"}, strings.NewReader(strings.ReplaceAll(text, ";", "\n")), nil)
	if err != nil {
		t.Fatal(err)
	}
	return configs[0]
}

func (d deploy) generations() []snapshot.Generation {
	var generations []snapshot.Generation
	for i, round := range d.rounds {
		fields := strings.Fields(round)
		generation := snapshot.Generation{
			At: deployTime.Add(time.Duration(i-len(d.rounds)) * time.Minute), Number: int32(i + 1), Type: snapshot.TypeClassic, Assignor: fields[0],
		}
		for j, letter := range fields[1:] {
			id := strings.ToLower(letter)
			m := snapshot.Member{
				ID: id, ClientID: "consumer-" + id + "-1", Topics: []string{"orders"}, SubscriptionVersion: 3,
				SessionTimeout: 45 * time.Second, RebalanceTimeout: 5 * time.Minute,
				Assigned: []snapshot.TopicPartitions{{Topic: "orders", Partitions: []int32{int32(j)}}},
			}
			if d.clientID != "" {
				m.ClientID = strings.ReplaceAll(d.clientID, "%s", id)
			}
			if letter != id {
				m.Owned = m.Assigned
			}
			generation.Members = append(generation.Members, m)
		}
		generations = append(generations, generation)
	}
	return generations
}

func (d deploy) input(t *testing.T) Input {
	t.Helper()
	ok := snapshot.Access{Status: snapshot.StatusOK}
	snap := &snapshot.Snapshot{}
	if generations := d.generations(); generations != nil {
		last := generations[len(generations)-1]
		view := snapshot.View{First: deployTime, Last: deployTime, State: snapshot.StateStable, Assignor: last.Assignor, Members: slices.Clone(last.Members)}
		for i := range view.Members {
			view.Members[i].SessionTimeout, view.Members[i].RebalanceTimeout = 0, 0
		}
		group := snapshot.Group{
			Name: "g", Type: snapshot.TypeClassic, ProtocolType: "consumer", Described: ok, Fetched: ok,
			Views: []snapshot.View{view}, Samples: []snapshot.Time{deployTime},
		}
		if !d.noHistory {
			group.History = snapshot.History{Access: ok, From: deployTime.Add(-time.Hour), Complete: true, Through: deployTime, Generations: generations}
		}
		snap = &snapshot.Snapshot{Started: deployTime, Taken: deployTime, Since: time.Hour, Groups: []snapshot.Group{group}}
		snap.Cluster = snapshot.Cluster{ConsumerProtocol: true, Settings: snapshot.BrokerSettings{
			Access: ok, MinSessionTimeout: 8 * time.Second, MaxSessionTimeout: 20 * time.Minute, ConsumerAssignors: []string{"uniform", "range"},
		}}
	}
	if d.dump != "" || d.logged != "" {
		group := snapshot.LogGroup{Name: "g"}
		if d.dump != "" {
			group.Configs = []snapshot.ConsumerConfig{readConfig(t, "group.id=g;key.deserializer=x;"+d.dump)}
		}
		if d.logged != "" {
			group.Events = []snapshot.LogEvent{{At: deployTime, Kind: d.logged, Origin: snapshot.OriginJava, Group: "g", File: "app.log", Line: 7}}
			group.Totals = map[snapshot.LogKind]int64{d.logged: 1}
		}
		snap.Log = snapshot.Log{Files: []snapshot.LogFile{{Name: "app.log", Recognised: 1, First: deployTime, Last: deployTime}}, Groups: []snapshot.LogGroup{group}}
	}
	if d.amend != nil {
		d.amend(snap)
	}
	subject := measure.Subject{Name: "g"}
	if d.file != "" {
		subject.Config = new(readConfig(t, d.file))
	}
	var err error
	if subject.Client, err = clients.Parse(d.client); err != nil {
		t.Fatal(err)
	}
	in := Input{Group: measure.Derive(snap, subject), Thresholds: DefaultThresholds(), RunningAssignors: clients.Protocols(d.running)}
	if d.adjust != nil {
		d.adjust(in.Group)
	}
	return in
}

// verdictCase is a deploy, and how a rule must end on it.
type verdictCase struct {
	deploy
	// want is a status, or the severity of each finding with "fatal" for a fatal one.
	want string
	// says is text that the findings or the reason must hold. They must not hold it if it starts with "!".
	says string
}

func checkVerdicts(t *testing.T, rule *Rule, cases map[string]verdictCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			out := rule.Run(test.input(t))
			var got []string
			text := out.Reason
			for _, f := range out.Findings {
				if got = append(got, f.Severity.String()); f.Fatal {
					got = append(got, "fatal")
				}
				if len(f.Fix) == 0 || len(f.Evidence) == 0 || len(f.Details) == 0 || f.Summary == "" {
					t.Errorf("a finding needs a summary, details, evidence and a fix: %+v", f)
				}
				text += fmt.Sprintln(f.Summary, f.Details, f.Fix, f.Edits)
			}
			if status := string(out.Status); status != "failed" {
				got = append(got, status)
			}
			phrase, forbidden := strings.CutPrefix(test.says, "!")
			if strings.Join(got, " ") != test.want || strings.Contains(text, phrase) == forbidden {
				t.Errorf("got %q, want %q with %q:\n%s", got, test.want, test.says, text)
			}
		})
	}
}

// eachMember changes the members in both the description and history.
func eachMember(change func(*snapshot.Member)) func(*snapshot.Snapshot) {
	return func(snap *snapshot.Snapshot) {
		lists := [][]snapshot.Member{snap.Groups[0].Views[0].Members}
		for _, generation := range snap.Groups[0].History.Generations {
			lists = append(lists, generation.Members)
		}
		for _, members := range lists {
			for i := range members {
				change(&members[i])
			}
		}
	}
}

func asConsumerGroup(snap *snapshot.Snapshot) { snap.Groups[0].Type = snapshot.TypeConsumer }

func hideBrokerSettings(snap *snapshot.Snapshot) {
	snap.Cluster.Settings = snapshot.BrokerSettings{Access: snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs DescribeConfigs"}}
}

var (
	onRange       = []string{"range a b"}
	onCooperative = []string{"cooperative-sticky a", "cooperative-sticky A b"}
)

// javaList gives a Java config with a list of protocol names.
func javaList(protocols string) string {
	return "group.id=g;partition.assignment.strategy=" + clients.Client{Family: clients.Java}.Spell(clients.Protocols(protocols)...)
}

func TestDotNetEditsSpellAssignorsAsTheirKeyTakesThem(t *testing.T) {
	checkVerdicts(t, &assignorEager, map[string]verdictCase{
		"a typed key": {deploy{file: "Kafka__GroupId=g"}, "info", "Kafka__PartitionAssignmentStrategy=CooperativeSticky"},
		"a raw key":   {deploy{file: "Kafka__GroupId=g;Kafka__session.timeout.ms=20000"}, "info", "Kafka__partition.assignment.strategy=cooperative-sticky"},
	})
}

func TestNothingIsJudgedUnderAnUnreadImport(t *testing.T) {
	const unread = "spring.config.import=optional:configserver:;spring.kafka.consumer.group-id=g;spring.kafka.consumer.properties."
	const why = "overridden by the import of configserver at (standard input):1"
	for _, rule := range []*Rule{&configIllegal, &configIgnoredKey, &timeoutHeartbeat, &timeoutSession, &timeoutPollInterval, &assignorMismatch} {
		checkVerdicts(t, rule, map[string]verdictCase{
			rule.ID + " on good values":      {deploy{file: unread + "max.poll.records=10", rounds: onRange}, "unknown", why},
			rule.ID + " on bad values":       {deploy{file: unread + "session.timeout.ms=1s", rounds: onCooperative}, "unknown", why},
			rule.ID + " on the new protocol": {deploy{file: unread + "group.protocol=consumer"}, "unknown", why},
		})
	}
}

func TestEveryClientsDefaultsGetNothingAboveInfo(t *testing.T) {
	settingRules := []*Rule{
		&configIllegal, &configIgnoredKey, &timeoutHeartbeat, &timeoutSession, &timeoutPollInterval, &timeoutDrift,
		&assignorEager, &assignorMismatch, &assignorHandoffPause,
	}
	for client, clientID := range map[string]string{
		"java": "", "java:2.5.0": "", "librdkafka": "rdkafka", "librdkafka:1.5": "rdkafka", "franz-go": "kgo", "sarama": "sarama",
		"kafka-go": "a (github.com/segmentio/kafka-go)", "kafkajs": "kafkajs", "kafka-python:2.0.2": "kafka-python-2.0.2",
	} {
		parsed, _ := clients.Parse(client)
		facts := parsed.Facts()
		d := deploy{clientID: clientID, rounds: []string{facts.Assignors[0] + " a b"}, amend: eachMember(func(m *snapshot.Member) {
			m.SessionTimeout, m.RebalanceTimeout = facts.Session, facts.RebalanceTimeout
		})}
		for _, given := range [][2]string{{"", ""}, {"", client}, {"group.id=g", client}, {"KAFKA_GROUP_ID=g", ""}} {
			d.file, d.client = given[0], given[1]
			for _, rule := range settingRules {
				out := rule.Run(d.input(t))
				if out.Status == "unknown" || out.Pending || slices.ContainsFunc(out.Findings, func(f Finding) bool { return f.Severity.String() != "info" }) {
					t.Errorf("%s with %q: %s gave %+v", client, given, rule.ID, out)
				}
			}
		}
	}
}
