package outage

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/internal/lab/proxy"
)

// TestReach has every broker up. What fails is the way from the consumers to one of them, or the consumers themselves.
func TestReach(t *testing.T) {
	s := newScene(t)
	card := newCard(s)
	trials, plays := s.cast(reach)
	database, host := s.fleet("database"), s.fleet("host")
	plays["database"] = func(t *testing.T) { stopDatabase(t, database) }
	plays["host"] = func(t *testing.T) { killHost(t, host) }
	if lab.Together(t, plays); t.Failed() {
		return
	}

	examinations := card.examinations(trials)
	bystanders := of(trials, "moved-coordinator")
	maps.Copy(examinations, map[string]func(*testing.T){
		"one broker":   card.together("one-broker", fmt.Sprint("broker/", s.victim), of(trials, "unreachable", "slow-fetches", "only-partition"), bystanders),
		"one database": card.together("one-database", "moment", database, bystanders),
		"one host":     card.together("one-host", "host/"+deadHost, host, bystanders),
		"the command":  func(t *testing.T) { commandShowsReach(t, s) },
	})
	lab.Together(t, examinations)
}

var reach = []scenario{
	{name: "unreachable", setups: setups, play: func(r *trial) grade.Truth {
		r.steady()
		r.cut(r.victim)
		r.live("cut", 65, 85)
		return r.brokerAtFault("broker/slow", "poll/stalled")
	}},
	{name: "slow-fetches", setups: setups, play: func(r *trial) grade.Truth {
		r.spec.Properties["max.partition.fetch.bytes"] = "1200"
		r.steady()
		delay := time.Duration(r.pick("delay_s", 9, 18)) * time.Second
		r.setPath(r.name, func(request proxy.Request) (treatment proxy.Treatment) {
			if request.Broker == r.victim && request.Key == kmsg.Fetch {
				treatment.Delay = delay
			}
			return treatment
		})
		r.live("slow", 70, 90)
		truth := r.brokerAtFault("broker/slow", "lag/growing")
		truth.Critical = false
		return truth
	}},
	{name: "coordinator-unreachable", setups: setups, store: exposedStore, play: func(r *trial) grade.Truth {
		r.steady()
		r.cut(r.victim)
		r.WaitEmpty(r.t, r.name)
		r.live("empty", 10, 30)
		return grade.Truth{Causes: []string{"group/coordinator"}, Tie: "group/no-consumers", Critical: true, HealthyConsumers: true}
	}},
	{name: "only-partition", play: func(r *trial) grade.Truth {
		r.topic(r.spread(3), r.Cluster)
		r.join(1)
		r.cut(r.victim)
		r.live("cut", 65, 85)
		return grade.Truth{Causes: []string{"broker/slow"}, Tie: "partition/stuck", Critical: true, HealthyConsumers: true}
	}},
	{name: "only-member", setups: []setup{setups[0], setups[3]}, play: func(r *trial) grade.Truth {
		r.spec.Assignors = []string{"roundrobin"}
		r.topic(r.spread(3*r.pick("partitions_each", 2, 3)), r.Cluster)
		r.join(3)
		r.cut(r.victim)
		r.live("cut", 65, 85)
		return r.brokerAtFault("broker/slow", "poll/stalled")
	}},

	{name: "blocked-member", setups: setups, play: func(r *trial) grade.Truth {
		r.steady()
		truth := r.blockOne()
		r.live("blocked", 65, 85)
		return truth
	}},
	{name: "poison-record", play: func(r *trial) grade.Truth {
		r.steady()
		poisoned := r.members[0].Partitions()[0]
		r.members[0].Poison(poisoned)
		r.live("stuck", 65, 85)
		truth := grade.Truth{Causes: []string{"partition/stuck"}, Critical: true, Absent: brokerRules}
		truth.Subject.Partition = &poisoned.Number
		return truth
	}},
	{name: "slow-group", setups: setups, play: func(r *trial) grade.Truth {
		r.topic(r.spread(6), r.Cluster)
		r.spec.HandlerTime = time.Second * time.Duration(r.pick("load_percent", 150, 220)) / time.Duration(100*3*r.rate)
		r.spec.Properties["max.partition.fetch.bytes"] = "4096"
		if r.setup.client == member.Java {
			r.spec.Properties["max.poll.records"] = "5"
		}
		r.join(2)
		r.live("slow", 65, 85)
		return grade.Truth{Causes: []string{"lag/growing"}, Absent: brokerRules}
	}},
	{name: "moved-coordinator", store: movingStore, play: func(r *trial) grade.Truth {
		r.steady()
		to, wait := r.well[r.pick("to", 0, 1)], time.Duration(r.pick("after_s", 2, 12))*time.Second
		r.during = func(t *testing.T) {
			time.Sleep(wait)
			r.moving.Lock()
			defer r.moving.Unlock()
			if now, _ := r.placement(t, lab.OffsetsTopic, movingStore); now.Leader == to {
				to = r.victim
			}
			r.move(t, lab.OffsetsTopic, movingStore, ledBy(to))
		}
		return grade.Truth{}
	}},
	{name: "reassignment", play: func(r *trial) grade.Truth {
		layout := r.spread(6)
		for i := range layout {
			layout[i] = layout[i][:2]
		}
		r.topic(layout, r.Cluster)
		throttle(r, layout[0][0])
		r.Fill(r.t, lab.Traffic{Topic: r.name, Weights: []float64{1, 0, 0, 0, 0, 0}, Edit: padded(1 << 19)}, 40)
		r.join(2)
		// The first partition's new replica is throttled, so it stays out of sync. The second gets a new leader.
		r.during = func(t *testing.T) {
			r.reassign(t, r.name, 0, ledBy(layout[0][0])[1:])
			time.Sleep(12 * time.Second)
			r.move(t, r.name, 1, []int32{ledBy(layout[1][0])[2], layout[1][1]})
			if now, _ := r.placement(t, r.name, 0); len(now.ISR) == len(now.Replicas) {
				t.Errorf("the reassignment was over too soon: %+v", now)
			}
		}
		return grade.Truth{}
	}},
}

// throttle lets a leader give next to nothing of the trial's first partition to a replica that is out of sync.
func throttle(r *trial, leader int32) {
	_, err := r.Admin.AlterBrokerConfigs(r.t.Context(), []kadm.AlterConfig{{Name: "leader.replication.throttled.rate", Value: new("100")}}, leader)
	lab.Must(r.t, err)
	_, err = r.Admin.AlterTopicConfigs(r.t.Context(), []kadm.AlterConfig{{Name: "leader.replication.throttled.replicas", Value: new(fmt.Sprint("0:", leader))}}, r.name)
	lab.Must(r.t, err)
}

const (
	fleetSize = 10
	deadHost  = "127.0.0.9"
)

// fleet is small groups of every setup, on two coordinators. They read the first one's topic.
func (s *scene) fleet(name string) (fleet []*trial) {
	for i := range fleetSize {
		fleet = append(fleet, s.newTrial(fmt.Sprint(name, i), setups[i%len(setups)], []int{safeStore, exposedStore}[i/2%2]))
	}
	return fleet
}

// startFleet runs one member for each group, on the hosts in turn.
func startFleet(t *testing.T, fleet []*trial, hosts ...string) {
	first := fleet[0]
	first.t = t
	first.topic(first.spread(3), first.Cluster)
	for i, r := range fleet {
		r.spec.Topics = first.spec.Topics
		r.setPath(r.name, func(proxy.Request) proxy.Treatment { return proxy.Treatment{From: hosts[i%len(hosts)]} })
		r.add()
	}
	for _, r := range fleet {
		r.WaitStable(t, r.name, 1, len(first.leaders))
	}
	first.live("warm_up", 25, 35)
}

func stopDatabase(t *testing.T, fleet []*trial) {
	startFleet(t, fleet, "127.0.0.2", "127.0.0.3", "127.0.0.4")
	for _, r := range fleet {
		r.members[0].Block()
	}
	fleet[0].live("blocked", 70, 90)
}

func killHost(t *testing.T, fleet []*trial) {
	startFleet(t, fleet, deadHost)
	for _, r := range fleet {
		r.setPath(r.name, func(proxy.Request) proxy.Treatment { return proxy.Treatment{Swallow: true} })
	}
	fleet[0].live("dead", 60, 85)
}

// commandShowsReach runs the tool that the fixes print, from behind a network that keeps it from the victim.
// The tool takes no client id but its own.
func commandShowsReach(t *testing.T, s *scene) {
	s.setPath("admin-1", func(request proxy.Request) proxy.Treatment {
		return proxy.Treatment{HangUp: request.Broker == s.victim}
	})
	lines := strings.Split(s.Version.Paste(t, "kafka-broker-api-versions --bootstrap-server "+s.proxy.Addr()+" | grep -F '(id: '"), "\n")
	for _, id := range ledBy(s.victim) {
		answered := slices.ContainsFunc(lines, func(line string) bool {
			return strings.Contains(line, fmt.Sprint("(id: ", id, " ")) && !strings.Contains(line, "ERROR")
		})
		if answered == (id == s.victim) {
			t.Errorf("broker %d is shown as answering: %t", id, answered)
		}
	}
}
