package measure

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// quietLeaver left a group that commits every 5 s. It has a session of 45 s and a poll limit of two minutes.
type quietLeaver struct {
	Group
	Departure
	last  lastMoments
	facts clients.Facts
}

func newQuietLeaver() *quietLeaver {
	l := &quietLeaver{Group: Group{CommitInterval: peersEveryFiveSeconds}}
	l.Member = &snapshot.Member{SessionTimeout: 45 * time.Second, RebalanceTimeout: 2 * time.Minute}
	return l
}

// quietFor has records wait through a quiet of that length, and then makes further changes.
func quietFor(seconds int, changes ...func(*quietLeaver)) func(*quietLeaver) {
	return func(l *quietLeaver) {
		l.last = lastMoments{quiet: exactly(inSeconds(seconds)), backlog: true, waited: inSeconds(seconds), age: inSeconds(seconds)}
		for _, change := range changes {
			change(l)
		}
	}
}

func withNothingToRead(l *quietLeaver) { l.last.backlog = false }

func withUnknownInterval(l *quietLeaver) { l.CommitInterval.Basis = Presumed }

func firstToFit(windows []window) Reason {
	if i := slices.IndexFunc(windows, window.fits); i >= 0 {
		return windows[i].reason
	}
	return Unexplained
}

func TestAQuietAgainstAMembersTimeouts(t *testing.T) {
	oldRecord := func(l *quietLeaver) { l.last.age = inSeconds(121) }
	kafkajs := func(l *quietLeaver) { l.facts.WhenBlocked = clients.StopsHeartbeating }
	limit := func(seconds int) func(*quietLeaver) {
		return func(l *quietLeaver) { l.Member.RebalanceTimeout = inSeconds(seconds) }
	}
	read := func(l *quietLeaver) Reason { return firstToFit(l.windowsByTimeouts(l.Member, l.facts, l.last)) }
	checkVariants(t, newQuietLeaver, read, []variant[*quietLeaver, Reason]{
		{"a timer committed late, and left a record as old as the limit", quietFor(80, oldRecord), Evicted},
		{"the same times, with nothing to read", quietFor(80, oldRecord, withNothingToRead), Unexplained},
		{"it left such a record, and committed to the end", quietFor(2, oldRecord), Clean},
		{"it was quiet for its session", quietFor(45), Expired},
		{"its poll limit is as long as its session", quietFor(45, limit(45)), Silent},
		{"its poll limit fits, and is well short of its session", quietFor(33, limit(35)), Evicted},
		{"a slow handler ends its client's session", quietFor(45, kafkajs), Silent},
		{"it would, but there was nothing to handle", quietFor(45, kafkajs, withNothingToRead), Expired},
		{"it would, and the session's length is not known", quietFor(2, kafkajs, func(l *quietLeaver) { l.Member.SessionTimeout = 0 }), Clean},
		{"it was quiet for far more than its limit", quietFor(200), Silent},
		{"it was, with nothing to read", quietFor(200, withNothingToRead), Unexplained},
		{"it was, and may only commit seldom", quietFor(200, withUnknownInterval), Unexplained},
	})
}

func TestAQuietWhereTimeoutsAreNotKnown(t *testing.T) {
	unseen := func(l *quietLeaver) { l.last.commitUnseen = true }
	read := func(l *quietLeaver) Reason { return firstToFit(l.windowsByInterval(&l.Departure, l.last)) }
	checkVariants(t, newQuietLeaver, read, []variant[*quietLeaver, Reason]{
		{"an old member leaves 3 s after a commit", quietFor(3, withUnknownInterval), Clean},
		{"one that has only just joined does", quietFor(3, withUnknownInterval, func(l *quietLeaver) { l.Joined = ago(3) }), Unexplained},
		{"one that commits every second does", quietFor(3, withNothingToRead, func(l *quietLeaver) { l.CommitInterval.Usual = time.Second }), Unexplained},
		{"records waited for 9 s after its last commit", quietFor(9), Silent},
		{"they waited that long, and its last commit was not seen", quietFor(9, unseen), Lapsed},
		{"that was not seen, and there was nothing to read", quietFor(9, unseen, withNothingToRead), Unexplained},
	})
}

// lastGenerations is a member that last committed 250 s ago, and left after the quiet of its poll limit.
type lastGenerations struct {
	*Group
	departure     Departure
	before, after *Generation
}

func newLastGenerations() *lastGenerations {
	f := newFixture(250)
	f.generation(128)
	g := f.derive()
	l := &lastGenerations{g, *g.Timeline.Departures[0], &g.Timeline.Generations[0], &g.Timeline.Generations[1]}
	l.departure.abandoned, g.Timeline.Departures = 0, nil
	return l
}

func (l *lastGenerations) quiet(seconds int) *lastGenerations {
	l.after.Began, l.after.At, l.departure.At = ago(250-seconds), ago(250-seconds), ago(250-seconds)
	return l
}

func TestWhatElseDecidesTheReasonBesideTheQuiet(t *testing.T) {
	type change = func(*lastGenerations)
	replaced := func(l *lastGenerations) {
		twin := *l.departure.Member
		twin.ID = "a2"
		l.Live.Views = []snapshot.View{{Members: l.before.Members}, {Members: []snapshot.Member{*l.departure.Member, twin}}}
	}
	awaited := func(seconds int) change {
		return func(l *lastGenerations) { replaced(l.quiet(seconds)); l.after.At = l.after.At.Add(20 * time.Second) }
	}
	withOthers := func(l *lastGenerations) { l.after.Left = append(l.after.Left, &snapshot.Member{}) }
	offender := func(l *lastGenerations) {
		l.Timeline.Departures = []*Departure{{Member: &snapshot.Member{}, Name: "b", At: ago(300), byQuiet: Evicted}}
	}
	read := func(l *lastGenerations) Reason { return l.reasonByQuiet(&l.departure, l.before, l.after) }
	checkVariants(t, newLastGenerations, read, []variant[*lastGenerations, Reason]{
		{"nothing else is known", nil, Evicted},
		{"it held nothing, and left a session after it joined", func(l *lastGenerations) {
			l.departure.Member.Assigned, l.departure.Joined, l.before.At = nil, ago(173), ago(173)
		}, Unexplained},
		{"commits were deleted after it left", func(l *lastGenerations) { l.removed = ago(60) }, Unexplained},
		{"samples missed four generations, which were not abandoned", func(l *lastGenerations) { l.after.Steps, l.after.recorded = 5, false }, Evicted},
		{"KIP-848 epochs skip for other reasons", func(l *lastGenerations) { l.after.Steps, l.Kind = 5, Consumer }, Evicted},
		{"rounds were abandoned, as happens around a death", func(l *lastGenerations) { l.quiet(46).after.Steps = 5 }, Expired},
		{"its client has no poll limit", func(l *lastGenerations) { l.departure.Member.ClientID = "kgo" }, Expired},
		{"it has none, and committed to the end", func(l *lastGenerations) { l.quiet(1).departure.Member.ClientID = "kgo" }, Clean},
		{"its successor came first, and it committed to the end", func(l *lastGenerations) { replaced(l.quiet(1)) }, Clean},
		{"the same, and the rebalance had to wait for it", awaited(1), Expired},
		{"the rebalance waited, after a quiet that fits nothing", awaited(80), Unexplained},
		{"its successor came first, after records had waited for 9 s", func(l *lastGenerations) {
			replaced(l.quiet(9))
			l.departure.Member.RebalanceTimeout, l.departure.Joined, l.Partitions[0].Commits = 0, 0, nil
		}, Expired},
		{"it left with others, after another's eviction", func(l *lastGenerations) { withOthers(l); offender(l) }, Unexplained},
		{"it left alone, after another's eviction", offender, Evicted},
		{"it left with others, and nobody was evicted before", withOthers, Evicted},
		{"it left with others after that eviction, and after a session", func(l *lastGenerations) { withOthers(l.quiet(46)); offender(l) }, Expired},
	})
}

func TestWhoseTheCommitsOfTheSampleWithANewGenerationAre(t *testing.T) {
	for name, c := range map[string]struct {
		view    snapshot.View
		leavers bool
	}{
		"the group had settled": {snapshot.View{First: now, State: snapshot.StateStable}, false},
		"it had settled, after an earlier sample in the rebalance": {snapshot.View{First: ago(1), State: snapshot.StatePreparing}, false},
		"it was empty": {snapshot.View{First: now, State: snapshot.StateEmpty}, true},
	} {
		g := newFixture(0).withoutHistory().watchedFor(2).derive()
		g.Live.Views = []snapshot.View{c.view}
		shouldBe(t, name, g.handover(&Generation{Generation: snapshot.Generation{At: now}}) >= now, c.leavers)
	}
}

func TestWhatWaitedWhenTheFirstKnownCommitIsLater(t *testing.T) {
	// The only commit that is known, of 600, is at one age. The rebalance is at 128 s ago.
	committed := func(age int) func(*lastGenerations) {
		return func(l *lastGenerations) { l.Partitions[0].Moves = agesAndOffsets(age, 600) }
	}
	waiting := func(l *lastGenerations) bool { _, waiting := l.waitingAt(l.Partitions, l.after); return waiting }
	checkVariants(t, newLastGenerations, waiting, []variant[*lastGenerations, bool]{
		{"it was the group's first, so the whole log waited", committed(10), true},
		{"it came before the rebalance", committed(200), false},
		{"it is only the first reading", func(l *lastGenerations) { committed(10)(l); l.History.From = ago(10) }, false},
		{"there is no commit, so the whole log waited", func(l *lastGenerations) { l.Partitions[0].Moves = nil }, true},
	})
}
