package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file builds a small snapshot for one rule to judge. Every time in a scene is an age: the seconds before the last sample.
//
// The scene that a case starts from is healthy. Topic orders has six partitions, which have each been sent ten records a
// second for two hours. Members a, b and c hold two each, and commit all that has arrived every five seconds. Brokers 1, 2
// and 3 lead the partitions in turn. There is one sample, and twenty minutes of history.

const sceneNow snapshot.Time = 1_700_000_000_000

const (
	sceneBorn    = 7200
	sceneHistory = 1200
	sceneRate    = 10
)

var wasRead = snapshot.Access{Status: snapshot.StatusOK}

func sceneAgo(age int) snapshot.Time { return sceneNow.Add(-time.Duration(age) * time.Second) }

type scene struct {
	logs []*sceneLog
	// rounds has the members from each age on, in the form that [members] takes.
	rounds  map[int]string
	watched int
	events  []snapshot.LogEvent
	// amends change the snapshot, and adjusts what the rule is given.
	amends  []func(*snapshot.Snapshot)
	adjusts []func(*Input)
	subject measure.Subject
	// selfManaged consumers commit without being members.
	selfManaged, noHistory bool
}

// sceneLog is a partition, and the group's commits on it.
type sceneLog struct {
	topic string
	id    int32
	start int64
	// end is the log end at an age, and position what a commit at that age has. It is NoOffset if none is made then.
	end, position func(age int) int64
	commitEvery   int
}

func newScene() *scene {
	s := &scene{rounds: map[int]string{sceneBorn: "a b c"}, subject: measure.Subject{Name: "g", Alone: true, Clock: &measure.Reading{}}}
	s.addTopic("orders", 6)
	return s
}

// addTopic takes the topics in the order of their names.
func (s *scene) addTopic(name string, partitions int32) {
	for id := range partitions {
		l := &sceneLog{topic: name, id: id, commitEvery: 5, end: func(age int) int64 { return sceneRate * int64(max(0, sceneBorn-age)) }}
		l.position = func(age int) int64 { return l.end(age) }
		s.logs = append(s.logs, l)
	}
}

func (s *scene) membersOf(round string) (all []snapshot.Member) {
	topics := slices.Compact(mapped(s.logs, func(l *sceneLog) string { return l.topic }))
	fields := strings.Fields(round)
	for i, field := range fields {
		id, list, listed := strings.Cut(field, ":")
		m := snapshot.Member{
			ID: id, ClientID: "consumer-" + id[:1] + "-1", Host: "10.0.0." + strconv.Itoa(int(id[0]-'a')+1), Topics: topics,
			SubscriptionVersion: 3, SessionTimeout: 45 * time.Second, RebalanceTimeout: 5 * time.Minute,
		}
		for j, l := range s.logs {
			if holds := slices.Contains(strings.Split(list, ","), strconv.Itoa(j)); !holds && (listed || j*len(fields)/len(s.logs) != i) {
				continue
			}
			if n := len(m.Assigned); n == 0 || m.Assigned[n-1].Topic != l.topic {
				m.Assigned = append(m.Assigned, snapshot.TopicPartitions{Topic: l.topic})
			}
			last := &m.Assigned[len(m.Assigned)-1]
			last.Partitions = append(last.Partitions, l.id)
		}
		all = append(all, m)
	}
	slices.SortFunc(all, func(a, b snapshot.Member) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (s *scene) generations() (all []snapshot.Generation) {
	for age, round := range s.rounds {
		all = append(all, snapshot.Generation{At: sceneAgo(age), Type: snapshot.TypeClassic, Assignor: "range", Members: s.membersOf(round)})
	}
	slices.SortFunc(all, func(a, b snapshot.Generation) int { return cmp.Compare(a.At, b.At) })
	for i := range all {
		all[i].Number = int32(20 + i)
	}
	return all
}

// views describes each generation that was in force while the group was watched. A description has no timeouts.
func (s *scene) views(generations []snapshot.Generation) (views []snapshot.View) {
	for i, generation := range generations {
		view := snapshot.View{First: max(generation.At, sceneAgo(s.watched)), Last: sceneNow, State: snapshot.StateEmpty}
		if i+1 < len(generations) {
			view.Last = generations[i+1].At.Add(-time.Second)
		}
		for _, m := range generation.Members {
			m.SessionTimeout, m.RebalanceTimeout = 0, 0
			view.State, view.Assignor, view.Members = snapshot.StateStable, generation.Assignor, append(view.Members, m)
		}
		if view.First <= view.Last {
			views = append(views, view)
		}
	}
	return views
}

// commitsOn lists the commits that were made while the partition had an owner. Of those before history, it has the last.
func (s *scene) commitsOn(l *sceneLog, generations []snapshot.Generation) (commits snapshot.Series) {
	holds := func(m snapshot.Member) bool {
		return slices.ContainsFunc(m.Assigned, func(t snapshot.TopicPartitions) bool {
			return t.Topic == l.topic && slices.Contains(t.Partitions, l.id)
		})
	}
	owned := mapped(generations, func(g snapshot.Generation) bool { return s.selfManaged || slices.ContainsFunc(g.Members, holds) })
	for age, i := 0, len(generations)-1; age < sceneBorn; age += l.commitEvery {
		for i > 0 && generations[i].At >= sceneAgo(age) {
			i--
		}
		if offset := l.position(age); owned[i] && offset != snapshot.NoOffset {
			if commits = append(commits, snapshot.Point{At: sceneAgo(age), Offset: offset}); age > sceneHistory {
				break
			}
		}
	}
	slices.Reverse(commits)
	return commits
}

func (s *scene) partitionOf(l *sceneLog) snapshot.Partition {
	first := sceneAgo(s.watched)
	p := snapshot.Partition{ID: l.id, Access: wasRead, Seen: sceneNow, Start: snapshot.Series{{At: first, Offset: l.start}}}
	p.Placements = snapshot.Placements{{At: first, Leader: l.id%3 + 1, Replicas: []int32{1, 2, 3}, InSync: []int32{1, 2, 3}}}
	for age := s.watched; age >= 0; age-- {
		p.End = p.End.Note(sceneAgo(age), l.end(age))
	}
	p.Stable = slices.Clone(p.End)
	for _, before := range []int{sceneBorn, 3600, 1800, 900, 600, 300, 120, 60, 30, 10} {
		asked := s.watched + before
		entry := snapshot.TimeIndexEntry{Asked: sceneAgo(asked), Offset: max(l.start, l.end(asked))}
		for age := asked; age > s.watched && entry.Stamp == 0; age-- {
			if l.end(age-1) > entry.Offset {
				entry.Stamp = sceneAgo(age)
			}
		}
		p.TimeIndex = append(p.TimeIndex, entry)
	}
	return p
}

func (s *scene) snapshot() *snapshot.Snapshot {
	generations := s.generations()
	snap := &snapshot.Snapshot{Started: sceneAgo(s.watched), Taken: sceneNow, Since: sceneHistory * time.Second, Cluster: snapshot.Cluster{Brokers: 3}}
	group := snapshot.Group{
		Name: s.subject.Name, Type: snapshot.TypeClassic, ProtocolType: "consumer", Described: wasRead, Fetched: wasRead,
		Views: s.views(generations), Coordinators: []snapshot.Coordinator{{At: snap.Started, Broker: 1}},
		History: snapshot.History{Access: wasRead, From: sceneAgo(sceneHistory), Complete: true, Through: sceneNow, Newest: sceneNow, Generations: generations},
	}
	for age := s.watched; age >= 0; age-- {
		group.Samples = append(group.Samples, sceneAgo(age))
	}
	for _, l := range s.logs {
		if l.id == 0 {
			settings := snapshot.TopicSettings{Access: wasRead, Deletes: true, Retention: 168 * time.Hour, MinInSync: 2}
			snap.Topics = append(snap.Topics, snapshot.Topic{Name: l.topic, Access: wasRead, Settings: settings})
		}
		topic := &snap.Topics[len(snap.Topics)-1]
		topic.Partitions = append(topic.Partitions, s.partitionOf(l))
		commits, sampled := s.commitsOn(l, generations), snapshot.Series(nil)
		for _, at := range group.Samples {
			if made := commits.Until(at); len(made) > 0 {
				sampled = sampled.Note(at, made.Last().Offset)
			}
		}
		if len(commits) > 0 {
			group.Commits = append(group.Commits, snapshot.Commits{Topic: l.topic, Partition: l.id, Offsets: sampled})
			group.History.Commits = append(group.History.Commits, snapshot.Commits{Topic: l.topic, Partition: l.id, Offsets: commits})
		}
	}
	if s.selfManaged {
		group.ProtocolType, group.History.Generations = "", nil
		group.Views = []snapshot.View{{First: snap.Started, Last: sceneNow, State: snapshot.StateEmpty}}
	}
	if s.noHistory {
		group.History = snapshot.History{}
	}
	if snap.Groups = []snapshot.Group{group}; s.events != nil {
		snap.Log.Files = []snapshot.LogFile{{Name: "app.log", Recognised: 1, First: sceneAgo(sceneHistory), Last: sceneNow}}
		snap.Log.Groups = []snapshot.LogGroup{{Name: group.Name, Events: s.events}}
	}
	for _, amend := range s.amends {
		amend(snap)
	}
	return snap
}

// staged gives what a rule would be given after some tweaks of the healthy scene.
func staged(tweaks ...tweak) Input {
	s := newScene()
	with(tweaks...)(s)
	in := Input{Group: measure.Derive(s.snapshot(), s.subject), Thresholds: DefaultThresholds()}
	for _, adjust := range s.adjusts {
		adjust(&in)
	}
	return in
}
