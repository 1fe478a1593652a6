package outage

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/internal/lab/proxy"
)

var (
	seed = flag.Uint64("seed", 0, "stage the faults with this seed; without it nothing runs")
	into = flag.String("into", "", "keep each run's snapshot and truth in this `directory`")
)

// The partitions of the offsets topic. A group is given one by the choice of its name.
const (
	safeStore    = iota // is led by a broker that stays well
	exposedStore        // is led by the victim
	frailStore          // has two replicas, one of them on the victim
	movingStore         // changes its leader during an examination
	stores
)

// A scene is three brokers. The consumers reach them through a proxy, and kdoctor and the producers directly.
type scene struct {
	*lab.Cluster
	t     *testing.T
	proxy *proxy.Proxy
	pool  *member.Pool
	// hasty produces with acks=1.
	hasty *lab.Cluster
	// victim is the broker that fails, and well are the others.
	victim int32
	well   []int32

	// moving is held while a coordinator is moved.
	moving sync.Mutex

	mu sync.Mutex
	// paths has, by group, what the network does to its members' requests.
	paths map[string]func(proxy.Request) proxy.Treatment
}

// randomFor gives each name a stream of its own.
func randomFor(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

func newScene(t *testing.T) *scene {
	if *seed == 0 {
		t.Skip("takes minutes; needs -seed")
	}
	lab.Binary(t)
	for _, setup := range setups {
		setup.client.Command(t)
	}
	s := &scene{t: t, proxy: proxy.New(t), victim: 1 + randomFor(t.Name()).Int32N(3), paths: map[string]func(proxy.Request) proxy.Treatment{}}
	s.well = slices.DeleteFunc([]int32{1, 2, 3}, func(id int32) bool { return id == s.victim })
	s.proxy.Treat(s.treat)
	s.Cluster = lab.Start(t, lab.Options{
		Brokers: 3, Listeners: []lab.Listener{s.proxy.Listener()},
		Properties: lab.Properties{
			"offsets.topic.num.partitions": fmt.Sprint(stores), "min.insync.replicas": "2",
			"auto.create.topics.enable": "false", "auto.leader.rebalance.enable": "false",
		},
	})
	s.pool, s.hasty = member.NewPool(t, s.Cluster), new(*s.Cluster)
	s.hasty.Client = s.NewClient(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	for store, replicas := range [stores][]int32{
		safeStore: ledBy(s.well[0]), exposedStore: ledBy(s.victim), frailStore: {s.well[1], s.victim}, movingStore: ledBy(s.well[1]),
	} {
		s.move(t, lab.OffsetsTopic, int32(store), replicas)
	}
	return s
}

// ledBy lists all three brokers, from one on.
func ledBy(leader int32) []int32 { return []int32{leader, leader%3 + 1, (leader+1)%3 + 1} }

// treat finds a request's group by its client id, which is the group's name and "@" and a number.
func (s *scene) treat(request proxy.Request) proxy.Treatment {
	group, _, _ := strings.Cut(request.ClientID, "@")
	s.mu.Lock()
	defer s.mu.Unlock()
	if path := s.paths[group]; path != nil {
		return path(request)
	}
	return proxy.Treatment{}
}

func (s *scene) setPath(group string, path func(proxy.Request) proxy.Treatment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paths[group] = path
}

func (s *scene) reassign(t *testing.T, topic string, partition int32, replicas []int32) {
	var request kadm.AlterPartitionAssignmentsReq
	request.Assign(topic, partition, replicas)
	answers, err := s.Admin.AlterPartitionAssignments(t.Context(), request)
	lab.Must(t, err)
	lab.Must(t, answers.Error())
}

// move gives a partition other replicas, and waits until the first of them leads.
func (s *scene) move(t *testing.T, topic string, partition int32, replicas []int32) {
	s.reassign(t, topic, partition, replicas)
	var set kadm.TopicsSet
	set.Add(topic, partition)
	lab.WaitFor(t, fmt.Sprint(topic, "-", partition, " to move"), func() bool {
		_, _ = s.Admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, set) // refused until the reassignment is through
		now, known := s.placement(t, topic, partition)
		return known && now.Leader == replicas[0] && slices.Equal(now.Replicas, replicas)
	})
}

func (s *scene) placement(t *testing.T, topic string, partition int32) (kadm.PartitionDetail, bool) {
	metadata, err := s.Admin.Metadata(t.Context(), topic)
	detail, known := metadata.Topics[topic].Partitions[partition]
	return detail, err == nil && known
}

// waitInSync waits until the topics have all their replicas in sync.
func (s *scene) waitInSync(t *testing.T, topics ...string) {
	lab.WaitFor(t, "every replica to be in sync", func() bool {
		metadata, err := s.Admin.Metadata(t.Context(), topics...)
		whole := err == nil
		metadata.Topics.EachPartition(func(p kadm.PartitionDetail) { whole = whole && len(p.ISR) == len(p.Replicas) })
		return whole
	})
}
