package measure

import (
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const now snapshot.Time = 1_700_000_000_000

var readable = snapshot.Access{Status: snapshot.StatusOK}

// ago is a time, in seconds before the one sample.
func ago(seconds int) snapshot.Time { return now.Add(-time.Duration(seconds) * time.Second) }

// fixture is a group on one partition that has been sent a record a second for ten minutes.
type fixture struct {
	snap  snapshot.Snapshot
	group *snapshot.Group
	log   *snapshot.Partition
}

// newFixture has member "a" commit all that has arrived every 5 s, until the given time.
func newFixture(lastCommit int) *fixture {
	f := &fixture{snap: snapshot.Snapshot{Started: now, Taken: now, Since: time.Hour}}
	f.snap.Topics = []snapshot.Topic{{Name: "t", Access: readable, Partitions: []snapshot.Partition{{
		Access: readable, Seen: now, Start: snapshot.Series{{At: now}}, End: snapshot.Series{{At: now, Offset: 600}},
	}}}}
	f.snap.Groups = []snapshot.Group{{
		Name: "g", Type: snapshot.TypeClassic, ProtocolType: "consumer", Described: readable, Fetched: readable, Samples: []snapshot.Time{now},
		History: snapshot.History{Access: readable, From: ago(3600), Complete: true, Through: now, Newest: ago(lastCommit)},
	}}
	f.group, f.log = &f.snap.Groups[0], &f.snap.Topics[0].Partitions[0]
	for _, age := range []int{600, 300, 120, 60, 30, 10} {
		f.log.TimeIndex = append(f.log.TimeIndex, snapshot.TimeIndexEntry{Asked: ago(age), Offset: int64(600 - age), Stamp: ago(age)})
	}
	var commits snapshot.Series
	for age := 595; age >= lastCommit; age -= 5 {
		commits = append(commits, snapshot.Point{At: ago(age), Offset: int64(600 - age)})
	}
	f.group.History.Commits = []snapshot.Commits{{Topic: "t", Offsets: commits}}
	f.group.Commits = []snapshot.Commits{{Topic: "t", Offsets: snapshot.Series{{At: now, Offset: commits.Last().Offset}}}}
	f.generation(600, "a")
	return f
}

// generation adds a generation of some members, of which the first holds the partition.
func (f *fixture) generation(age int, ids ...string) {
	var members []snapshot.Member
	for _, id := range ids {
		members = append(members, snapshot.Member{ID: id, ClientID: id[:1], Topics: []string{"t"}, SessionTimeout: 45 * time.Second, RebalanceTimeout: 2 * time.Minute})
	}
	state := snapshot.StateEmpty
	if len(members) > 0 {
		members[0].Assigned, state = []snapshot.TopicPartitions{{Topic: "t", Partitions: []int32{0}}}, snapshot.StateStable
	}
	h := &f.group.History
	h.Generations = append(h.Generations, snapshot.Generation{At: ago(age), Number: int32(len(h.Generations) + 1), Type: snapshot.TypeClassic, Members: members})
	h.Newest, f.group.Views = max(h.Newest, ago(age)), []snapshot.View{{First: now, Last: now, State: state, Members: members}}
}

func (f *fixture) derive() *Group { return Derive(&f.snap, Subject{Name: "g"}) }

// commits replaces the group's commits by one every 5 s over five minutes, up to a time. The offset is a function of the age.
func (f *fixture) commits(last int, offset func(age int) int) {
	var commits snapshot.Series
	for age := 300; age >= last; age -= 5 {
		commits = append(commits, snapshot.Point{At: ago(age), Offset: int64(offset(age))})
	}
	f.group.History.Commits[0].Offsets, f.group.Commits[0].Offsets[0].Offset = commits, commits.Last().Offset
}

// describe adds a description of some members, each of which is named by the first letter of its id.
func (f *fixture) describe(age int, state snapshot.State, ids ...string) {
	view := snapshot.View{First: ago(age), Last: ago(age), State: state}
	for _, id := range ids {
		view.Members = append(view.Members, snapshot.Member{ID: id, ClientID: id[:1]})
	}
	f.group.Views = append(f.group.Views, view)
}
