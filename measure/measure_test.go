package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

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
	if m := g.Members[0]; m.SinceCommit != exactly(119*time.Second) || m.CommitInterval != (CommitInterval{Usual: 5 * time.Second, Longest: 5 * time.Second, Basis: Own}) {
		t.Errorf("with history: waited %+v, interval %+v", m.SinceCommit, m.CommitInterval)
	}
	f.group.History = snapshot.History{}
	if m := f.derive().Members[0]; m.SinceCommit != (Bounds{0, 119 * time.Second}) || m.CommitInterval.Known() {
		t.Errorf("without: waited %+v, interval %+v", m.SinceCommit, m.CommitInterval)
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

func TestAPastStallIsNoCommitInterval(t *testing.T) {
	const second = time.Second
	for want, gaps := range map[time.Duration][]time.Duration{
		10 * second: {5 * second, 10 * second, 304 * second, 5 * second},
		60 * second: {5 * second, 5 * second, 60 * second, 5 * second},
		90 * second: {5 * second, 90 * second},
	} {
		if got := intervalOf(gaps, Own).Longest; got != want {
			t.Errorf("of %v the longest is %s, want %s", gaps, got, want)
		}
	}
}
