package outage

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
)

// TestDown kills a broker and leaves it dead. Then it brings that back, and restarts the others in turn.
func TestDown(t *testing.T) {
	s := newScene(t)
	card := newCard(s)
	trials, plays := s.cast(down)
	if lab.Together(t, plays); t.Failed() {
		return
	}

	s.Brokers[s.victim-1].Kill()
	var aftermath sync.WaitGroup
	for _, r := range trials {
		if r.afterwards != nil {
			aftermath.Go(func() { t.Run("after "+r.name, r.afterwards) })
		}
	}
	time.Sleep(time.Duration(65+randomFor("down").IntN(15)) * time.Second)
	aftermath.Wait()
	bystanders := of(trials, "one-broker-down")
	examinations := card.examinations(trials)
	examinations["one broker"] = card.together("one-dead-broker", fmt.Sprint("broker/", s.victim), of(trials, "few-replicas", "few-offsets-replicas", "no-leader"), bystanders)
	examinations["the command"] = func(t *testing.T) { commandShowsShortage(t, s) }
	lab.Together(t, examinations)
	t.Run("the cure", func(t *testing.T) { lowerLimit(t, s, of(trials, "few-offsets-replicas")[0]) })

	restartInTurn(t, card, bystanders)
}

var down = []scenario{
	{name: "few-replicas", setups: setups, play: func(r *trial) grade.Truth {
		layout := slices.Repeat([][]int32{r.well, {r.well[1], r.well[0]}}, 3)
		for i := range r.pick("frail_partitions", 1, 6) {
			layout[i] = []int32{r.well[i%2], r.victim}
		}
		r.topic(layout, []*lab.Cluster{r.Cluster, r.hasty}[r.pick("acks_1", 0, 1)])
		r.join(r.pick("members", 2, 3))
		return r.brokerAtFault("broker/min-isr", "")
	}},
	{name: "few-offsets-replicas", setups: setups, store: frailStore, play: func(r *trial) grade.Truth {
		r.steady()
		if r.pick("member_joins", 0, 1) == 1 {
			r.afterwards = func(*testing.T) {
				time.Sleep(20 * time.Second)
				r.add()
			}
		}
		return r.brokerAtFault("broker/min-isr", "")
	}},
	{name: "no-leader", setups: setups, play: func(r *trial) grade.Truth {
		layout := slices.Repeat([][]int32{r.well[:1], r.well[1:]}, 3)
		for i := range r.pick("lone_partitions", 1, 3) {
			layout[i] = []int32{r.victim}
		}
		r.topic(layout, r.Cluster)
		r.join(r.pick("members", 2, 3))
		return r.brokerAtFault("broker/offline", "")
	}},
	{name: "blocked-with-broker-down", play: func(r *trial) grade.Truth {
		r.steady()
		return r.blockOne()
	}},
	{name: "one-broker-down", setups: setups, store: exposedStore, play: func(r *trial) grade.Truth {
		r.steady()
		return grade.Truth{}
	}},
}

// commandShowsShortage runs the tool that a fix prints where kdoctor may not describe the offsets topic.
func commandShowsShortage(t *testing.T, s *scene) {
	listed := s.Version.Paste(t, "kafka-topics --bootstrap-server "+s.Addr()+" --describe --topic "+lab.OffsetsTopic+" --under-min-isr-partitions")
	if strings.Count(listed, "Partition: ") != 1 || !strings.Contains(listed, fmt.Sprint("Partition: ", frailStore)) {
		t.Errorf("it lists %q, want only partition %d", listed, frailStore)
	}
}

// lowerLimit runs the command in the fix of a group whose commits are refused, and waits for them to be stored again.
func lowerLimit(t *testing.T, s *scene, r *trial) {
	before := s.Commits(t, r.name)[r.name][0].At
	finding := lab.Finding(s.Check(t, "--group", r.name, "--window", "0").Group(t), "broker/min-isr")
	if finding == nil || len(finding.Commands) != 1 {
		t.Fatalf("no command in %+v", finding)
	}
	s.Version.Paste(t, finding.Commands[0])
	lab.WaitFor(t, "a commit of "+r.name, func() bool { return s.Commits(t, r.name)[r.name][0].At > before })
}

// restartInTurn examines healthy groups while each broker shuts down, and again while it comes back and takes its partitions.
func restartInTurn(t *testing.T, card *card, healthy []*trial) {
	s := card.scene
	var partitions kadm.TopicsSet
	for _, r := range healthy {
		for i := range r.leaders {
			partitions.Add(r.name, int32(i))
		}
	}
	partitions.Add(lab.OffsetsTopic, exposedStore)
	while := func(step string, act func(*testing.T)) {
		for _, r := range healthy {
			r.scenario, r.during = "rolling-restart-"+step, func(*testing.T) {}
		}
		parts := card.examinations(healthy)
		parts[step] = act
		lab.Together(t, parts)
	}
	comeBack := func(t *testing.T) {
		s.waitInSync(t, partitions.Topics()...)
		_, err := s.Admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, partitions)
		lab.Must(t, err)
	}
	for turn, id := range slices.Concat([]int32{s.victim}, s.well[:1]) {
		broker := s.Brokers[id-1]
		if !broker.Exited() {
			while(fmt.Sprint("stop-", turn), func(*testing.T) {
				time.Sleep(3 * time.Second)
				broker.Stop()
			})
		}
		broker.Restart(t)
		while(fmt.Sprint("start-", turn), comeBack)
	}
}
