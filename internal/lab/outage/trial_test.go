package outage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/internal/lab/proxy"
)

// setup is a client under one group protocol.
type setup struct {
	name   string
	client member.Client
	kip848 bool
}

// setups are in two pairs, each of which has both clients and both protocols.
var setups = []setup{
	{"java", member.Java, false}, {"librdkafka-kip848", member.Librdkafka, true},
	{"java-kip848", member.Java, true}, {"librdkafka", member.Librdkafka, false},
}

// scenario is a way to stage a group.
type scenario struct {
	name string
	// setups are those that it runs with; without any, the seed picks one pair.
	setups []setup
	// store is the group's partition of the offsets topic.
	store int
	// play stages the group up to the moment of its examination, and says what it did.
	play func(*trial) grade.Truth
}

// trial stages one scenario with one setup. Its group and its topic share a name.
// All that it starts lasts as long as the scene.
type trial struct {
	*scene
	t        *testing.T
	scenario string
	setup    setup
	name     string
	random   *rand.Rand
	staging  []string

	spec    member.Spec
	members []*member.Member
	// leaders has the leader of each partition, and rate is its records a second.
	leaders []int32
	rate    int
	truth   grade.Truth
	// afterwards, if set, runs once the victim has been killed.
	afterwards func(*testing.T)
	// during, if set, runs while the group is examined, which then takes a fixed window.
	during func(*testing.T)
}

func (s *scene) newTrial(scenario string, setup setup, store int) *trial {
	r := &trial{scene: s, scenario: scenario, setup: setup, random: randomFor(scenario + "." + setup.name)}
	for i := 0; r.name == "" || history.PartitionOf(r.name, stores) != store; i++ {
		r.name = fmt.Sprint(scenario, ".", setup.name, "-", i)
	}
	r.spec = member.Spec{Group: r.name, Topics: []string{r.name}, Properties: lab.Properties{"bootstrap.servers": s.proxy.Addr()}}
	if setup.kip848 {
		r.spec.Properties["group.protocol"] = "consumer"
	}
	return r
}

func (s *scene) cast(scenarios []scenario) (trials []*trial, plays map[string]func(*testing.T)) {
	plays = map[string]func(*testing.T){}
	for _, sc := range scenarios {
		drawn := sc.setups
		if drawn == nil {
			drawn = setups[2*randomFor(sc.name).IntN(2):][:2]
		}
		for _, setup := range drawn {
			r := s.newTrial(sc.name, setup, sc.store)
			trials, plays[r.name] = append(trials, r), func(t *testing.T) {
				r.t = t
				r.truth = sc.play(r)
			}
		}
	}
	return trials, plays
}

// pick draws a number from low to high, both included, and notes it down.
func (r *trial) pick(what string, low, high int) int {
	n := low + r.random.IntN(high-low+1)
	r.staging = append(r.staging, fmt.Sprint(what, "=", n))
	return n
}

// live lets the group run. Time itself is what these scenarios stage.
func (r *trial) live(what string, low, high int) {
	time.Sleep(time.Duration(r.pick(what+"_s", low, high)) * time.Second)
}

// spread deals partitions out to the brokers in turn, with three replicas each.
func (r *trial) spread(partitions int) (layout [][]int32) {
	first := int32(r.pick("first_leader", 1, 3))
	for i := range int32(partitions) {
		layout = append(layout, ledBy((first+i-1)%3+1))
	}
	return layout
}

// recordBytes lets a small fetch hold only a few seconds of a partition's traffic.
const recordBytes = 200

func padded(size int) func(int, *kgo.Record) {
	return func(_ int, record *kgo.Record) { record.Value = make([]byte, size) }
}

// topic creates the trial's topic with the given replicas, and sends it steady traffic through a producer.
func (r *trial) topic(layout [][]int32, producer *lab.Cluster) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: r.name, NumPartitions: -1, ReplicationFactor: -1}
	for i, replicas := range layout {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
		r.leaders = append(r.leaders, replicas[0])
	}
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = append(create.Topics, topic)
	created, err := create.RequestWith(r.t.Context(), r.Client)
	lab.Must(r.t, err)
	lab.Must(r.t, kerr.ErrorForCode(created.Topics[0].ErrorCode))
	r.WaitForPartitions(r.t, r.name, len(layout))
	r.rate = r.pick("partition_rate", 1, 3)
	producer.Produce(r.scene.t, lab.Traffic{
		Topic: r.name, PerSecond: float64(r.rate * len(layout)), Tick: time.Second, Weights: slices.Repeat([]float64{1}, len(layout)),
		Edit: padded(recordBytes),
	})
}

// add starts one more member without waiting for it.
func (r *trial) add() {
	spec := r.spec
	spec.ClientID = fmt.Sprint(r.name, "@", len(r.members)+1)
	r.members = append(r.members, r.pool.Driver(r.setup.client).Start(r.scene.t, spec))
}

// join starts members, and lets them show their commit rhythm.
func (r *trial) join(members int) {
	for range members {
		r.add()
	}
	r.WaitStable(r.t, r.name, members, len(r.leaders))
	r.live("warm_up", 25, 35)
}

// steady starts an ordinary healthy group.
func (r *trial) steady() {
	r.topic(r.spread(r.pick("partitions", 6, 10)), r.Cluster)
	r.join(r.pick("members", 2, 3))
}

// cut keeps the members from a broker, by one of the two ways in which a network does that.
func (r *trial) cut(broker int32) {
	hangUp := r.pick("hang_up", 0, 1) == 1
	r.setPath(r.name, func(request proxy.Request) proxy.Treatment {
		return proxy.Treatment{Swallow: request.Broker == broker, HangUp: request.Broker == broker && hangUp}
	})
}

// soleBroker gives the broker whose partitions are just those that a member holds, or 0.
func (r *trial) soleBroker(m *member.Member) int32 {
	held := m.Partitions()
	broker := r.leaders[held[0].Number]
	for i, leader := range r.leaders {
		if slices.Contains(held, member.Partition{Topic: r.name, Number: int32(i)}) != (leader == broker) {
			return 0
		}
	}
	return broker
}

// brokerAtFault is the truth of a fault of the victim's. If one member holds just its partitions, that ties with a rule.
func (r *trial) brokerAtFault(rule, tie string) grade.Truth {
	truth := grade.Truth{Causes: []string{rule}, Critical: true, HealthyConsumers: true}
	if tie != "" && slices.ContainsFunc(r.members, func(m *member.Member) bool { return r.soleBroker(m) == r.victim }) {
		truth.Tie = tie
	} else {
		truth.Subject.Broker = &r.victim
	}
	return truth
}

// blockOne hangs a member's handler, and gives the truth of that.
func (r *trial) blockOne() grade.Truth {
	m := r.members[r.pick("blocked_member", 1, len(r.members))-1]
	m.Block()
	lab.WaitFor(r.t, "the handler to hang", m.Hanging)
	truth := grade.Truth{Causes: []string{"poll/stalled"}, Critical: true, Absent: brokerRules}
	truth.Subject.ClientID = m.Spec.ClientID
	return truth
}

var brokerRules = []string{"broker/slow", "broker/offline", "broker/min-isr"}
