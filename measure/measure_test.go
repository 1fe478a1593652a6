package measure

import (
	"os"
	"testing"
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

func TestBoundsGiveThreeAnswers(t *testing.T) {
	for threshold, want := range map[time.Duration]Answer{9: Yes, 10: NotYetKnown, 19: NotYetKnown, 20: No} {
		if got := (Bounds{10, 20}).Exceeds(threshold); got != want {
			t.Errorf("10 to 20 exceeds %d: %d, want %d", threshold, got, want)
		}
	}
}

func TestWaitIsExactOnlyWithHistory(t *testing.T) {
	f := newFixture(120)
	g := f.derive()
	if m := g.Members[0]; m.SinceCommit != exactly(119*time.Second) || m.CommitInterval != (CommitInterval{5 * time.Second, 5 * time.Second, Own}) {
		t.Errorf("with history: waited %+v, interval %+v", m.SinceCommit, m.CommitInterval)
	}
	f.group.History = snapshot.History{}
	if m := f.derive().Members[0]; m.SinceCommit != (Bounds{0, 119 * time.Second}) || m.CommitInterval.Known() {
		t.Errorf("without: waited %+v, interval %+v", m.SinceCommit, m.CommitInterval)
	}
}

func TestBrokerClock(t *testing.T) {
	for _, offset := range []time.Duration{-3 * time.Minute, 0, 3 * time.Minute} {
		f := newFixture(0)
		h := &f.group.History
		h.Newest, h.Generations[0].At, h.Commits[0].Offsets = h.Newest.Add(offset), h.Generations[0].At.Add(offset), moved(h.Commits[0].Offsets, offset)
		g := f.derive()
		if (g.Clock.Offset-offset).Abs() > 5*time.Second || g.Ago(g.Members[0].Committed) > 5*time.Second {
			t.Errorf("a broker ahead by %s is taken to be ahead by %s, and the last commit to be %s old", offset, g.Clock.Offset, g.Ago(g.Members[0].Committed))
		}
	}
}

func TestHistoryMustAgreeWithTheLiveGroup(t *testing.T) {
	for name, spoil := range map[string]func(*snapshot.Group){
		"empty":         func(g *snapshot.Group) { g.History.Generations, g.History.Commits = nil, nil },
		"other members": func(g *snapshot.Group) { g.Views[0].Members = []snapshot.Member{{ID: "stranger"}} },
		"other commits": func(g *snapshot.Group) { g.Commits[0].Offsets[0].Offset = 333 },
		"other topics":  func(g *snapshot.Group) { g.History.Commits[0].Topic = "u" },
		"unfinished":    func(g *snapshot.Group) { g.History.Through = 0 },
	} {
		f := newFixture(0)
		if spoil(f.group); f.derive().History.Access.OK() || f.derive().Timeline.Long {
			t.Errorf("%s: it is believed", name)
		}
	}
}

func TestUnreadOffsets(t *testing.T) {
	for name, test := range map[string]struct {
		end       int64
		producers *snapshot.Producers
		want      Unread
	}{
		"none":                                 {300, nil, NothingUnread},
		"one":                                  {301, nil, AssumedMarker},
		"a few":                                {304, nil, MaybeAborted},
		"a few, and no transactional producer": {304, &snapshot.Producers{Access: readable, Count: 1}, Records},
		"many":                                 {400, nil, Records},
	} {
		f := newFixture(300)
		f.log.End[0].Offset, f.log.Producers = test.end, test.producers
		f.log.TimeIndex = []snapshot.TimeIndexEntry{f.log.TimeIndex[0], {Asked: ago(301), Offset: 299, Stamp: ago(301)}, {Asked: ago(290), Offset: test.end}}
		if got := f.derive().Partitions[0].Unread; got != test.want {
			t.Errorf("%s: %d, want %d", name, got, test.want)
		}
	}
}

func TestReasonFollowsFromTheQuiet(t *testing.T) {
	for quiet, want := range map[int]Reason{1: Clean, 46: Expired, 80: Unexplained, 122: Evicted, 200: Silent} {
		f := newFixture(250)
		f.generation(250 - quiet)
		if got := f.derive().Timeline.Departures[0].Reason; got != want {
			t.Errorf("after %d s: %d, want %d", quiet, got, want)
		}
	}
}

func TestDeploysAreNoLoop(t *testing.T) {
	for name, test := range map[string]struct {
		generations [][]string
		repeats     int
	}{
		"one deploy":            {[][]string{{"a", "b"}, {"a2", "b"}, {"a2", "b2"}}, 0},
		"two deploys":           {[][]string{{"a", "b"}, {"a2", "b"}, {"a2", "b2"}, {"a2", "b3"}, {"a3", "b3"}}, 0},
		"one member, and again": {[][]string{{"a", "b"}, {"a", "b2"}, {"a", "b3"}, {"a", "b4"}}, 2},
	} {
		f := newFixture(0)
		for i, members := range test.generations {
			f.generation(100-20*i, members...)
		}
		if got := f.derive().Churn.Repeats; got != test.repeats {
			t.Errorf("%s: %d repeats, want %d", name, got, test.repeats)
		}
	}
}

func TestStandstillFollowsThePartition(t *testing.T) {
	f := newFixture(300)
	f.generation(180, "b")
	f.generation(60, "c")
	g := f.derive()
	if s := g.StandstillOf(g.Partitions[0]); len(s.Owners) != 3 || g.Ago(s.Since) != 299*time.Second || !s.Owners[1].Stopped {
		t.Errorf("%d owners in %s: %+v", len(s.Owners), g.Ago(s.Since), s.Owners)
	}
}

func TestOldMetadataDoesNotNameTheClient(t *testing.T) {
	f := newFixture(300)
	f.group.Signature = snapshot.SignatureMemberID
	if !f.derive().LiveClient.Known() {
		t.Error("the metadata of a present member is not believed")
	}
	if f.generation(100, "b"); f.derive().LiveClient.Known() {
		t.Error("the metadata of a member that has left is believed")
	}
}

func TestBatchesThatGrow(t *testing.T) {
	// A record arrives each second. Each commit is given by its age and its offset.
	for name, test := range map[string]struct {
		commits [3][2]int
		next    time.Duration
	}{
		"a fifth of the speed that it takes": {[3][2]int{{500, 80}, {400, 100}, {200, 140}}, 1300 * time.Second},
		"it keeps up":                        {[3][2]int{{500, 100}, {400, 200}, {200, 400}}, 0},
		"it blocked after one more record":   {[3][2]int{{500, 80}, {400, 150}, {200, 151}}, 0},
		"its batches are limited":            {[3][2]int{{300, 80}, {200, 100}, {100, 120}}, 0},
	} {
		f := newFixture(0)
		var commits snapshot.Series
		for _, c := range test.commits {
			commits = append(commits, snapshot.Point{At: ago(c[0]), Offset: int64(c[1])})
		}
		f.group.History.Commits[0].Offsets, f.group.Commits[0].Offsets[0].Offset = commits, commits.Last().Offset
		if got := f.derive().Members[0].Batches.Next; got.Round(10*time.Second) != test.next {
			t.Errorf("%s: the next batch takes %s, want %s", name, got, test.next)
		}
	}
}

func TestAnotherGroupsRecordPinsTheClock(t *testing.T) {
	for _, behind := range []int{0, 120} {
		f := newFixture(120)
		f.group.History.Arrival = snapshot.Arrival{Stamp: ago(behind), After: ago(1), By: now}
		f.log.TimeIndex = nil
		if g := f.derive(); g.Clock.Offset != -time.Duration(behind)*time.Second || len(g.Clock.Others) > 0 || g.ClockIsWorthALook() {
			t.Errorf("a broker that is %d s behind: %+v", behind, g.Clock)
		}
	}
}

// The snapshot is the first sample of a healthy Streams group. Its broker's clock is nine
// minutes behind, and compaction has left one commit of each partition.
func TestAHistoryThatEndsLongAgoIsWorthALook(t *testing.T) {
	data, err := os.ReadFile("testdata/slow-clock-one-commit.json")
	if err != nil {
		t.Fatal(err)
	}
	s, err := snapshot.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	if g := Derive(s, Subject{Name: s.Groups[0].Name}); !g.ClockIsWorthALook() {
		t.Errorf("the clock is taken to be settled: %+v", g.Clock)
	}
}
