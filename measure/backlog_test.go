package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhichMemberNeverStarted(t *testing.T) {
	// Each member is a letter for each of its partitions: c has a commit, and - has none.
	for name, test := range map[string]struct {
		members  []string
		ownTopic bool
		want     bool
	}{
		"one member has no commit, and the other has all": {members: []string{"cc", "--"}, want: true},
		"it has a commit on one of its partitions":        {members: []string{"cc", "c-"}},
		"its only partition may have had no record":       {members: []string{"cc", "-"}},
		"two have none, as a reset policy may explain":    {members: []string{"cc", "--", "--"}},
		"one commit elsewhere may be chance":              {members: []string{"c", "--"}},
		"all have commits":                                {members: []string{"cc", "cc"}},
		"it reads a topic of its own":                     {members: []string{"cc", "--"}, ownTopic: true},
	} {
		g := &Group{}
		for _, letters := range test.members {
			m := &Member{}
			for _, letter := range letters {
				m.Partitions = append(m.Partitions, &Partition{Committed: map[rune]int64{'c': 5, '-': snapshot.NoOffset}[letter]})
			}
			g.Members = append(g.Members, m)
		}
		if test.ownTopic {
			g.Members[1].Topics = []string{"u"}
		}
		shouldBe(t, name, g.neverStarted() != nil, test.want)
	}
}

// withTail is a group that committed offset 600 five minutes ago, on a log that has so many more offsets, written at an age.
func withTail(offsets int64, age int) *fixture {
	f := newFixture(0).committing(305, 595, 300, 600)
	f.log.End[0].Offset = 600 + offsets
	f.log.TimeIndex = []snapshot.TimeIndexEntry{{Asked: ago(600), Stamp: ago(600)}, {Asked: ago(age), Offset: 600, Stamp: ago(age)}, {Asked: ago(age - 1), Offset: 600 + offsets}}
	return f
}

func (f *fixture) unread() Unread { return f.onOneClock().Partitions[0].Unread }

// producedBy gives the log these producers, as its leader lists them.
func (f *fixture) producedBy(latest ...snapshot.Producer) {
	f.log.Producers = &snapshot.Producers{Access: readable, End: f.log.End.Last().Offset, Latest: latest}
	for _, producer := range latest {
		if producer.Transactional {
			f.log.Producers.Transactional++
		}
	}
}

func TestWhetherOneOffsetIsAMarker(t *testing.T) {
	plain, transactional := snapshot.Producer{}, snapshot.Producer{Transactional: true}
	writtenAt := func(age int, producers ...snapshot.Producer) func(*fixture) {
		return func(f *fixture) {
			if f.log.TimeIndex = withTail(1, age).log.TimeIndex; len(producers) > 0 {
				f.producedBy(producers...)
			}
		}
	}
	seenAt := func(age int, producers ...snapshot.Producer) func(*fixture) {
		return func(f *fixture) {
			f.log.TimeIndex, f.log.End = nil, agesAndOffsets(310, 600, age, 601)
			if len(producers) > 0 {
				f.producedBy(producers...)
			}
		}
	}
	isRecord := func(f *fixture) bool { return f.unread() >= MaybeAborted }
	checkVariants(t, func() *fixture { return withTail(1, 270) }, isRecord, []variant[*fixture, bool]{
		{"half a minute after the commit, it may end a transaction", nil, false},
		{"three minutes after, no transaction would still be open", writtenAt(120), true},
		{"no producer is transactional", writtenAt(270, plain), true},
		{"a producer is transactional", writtenAt(270, transactional), false},
		{"the producers could not be read", func(f *fixture) { f.log.Producers = &snapshot.Producers{} }, false},
		{"a timestamp 5 s after the commit may be from a clock that is ahead", writtenAt(295, plain), false},
		{"a sample saw it arrive 5 s after the commit", seenAt(295, plain), true},
		{"a sample saw it arrive three minutes after the commit", seenAt(120), true},
		{"a sample saw it arrive half a minute after the commit", seenAt(270), false},
		{"the lookups place it anywhere from before the commit until lately", func(f *fixture) {
			f.log.TimeIndex = []snapshot.TimeIndexEntry{{Asked: ago(310), Offset: 590, Stamp: ago(310)}, {Asked: ago(10), Offset: 601}}
		}, false},
	})
}

func TestWhatAShortTailIs(t *testing.T) {
	marker := snapshot.Producer{Transactional: true, LastWrite: ago(100)}
	byTwo := func(change func(second *snapshot.Producer)) func(*fixture) {
		return func(f *fixture) { f.producedBy(marker, marker); change(&f.log.Producers.Latest[1]) }
	}
	counted := func(remainder snapshot.Remainder) func(*fixture) {
		return func(f *fixture) { f.log.Remainders = []snapshot.Remainder{remainder} }
	}
	stable := func(offset int) func(*fixture) { return func(f *fixture) { f.log.Stable = agesAndOffsets(0, offset) } }
	checkVariants(t, func() *fixture { return withTail(2, 100) }, (*fixture).unread, []variant[*fixture, Unread]{
		{"two offsets that stopped growing may be aborted records", nil, MaybeAborted},
		{"they are records if no producer is transactional", func(f *fixture) { f.producedBy(snapshot.Producer{}) }, Records},
		{"producers that could not be read show nothing", func(f *fixture) { f.log.Producers = &snapshot.Producers{} }, MaybeAborted},
		{"two producers each ended a transaction then", byTwo(func(*snapshot.Producer) {}), NothingUnread},
		{"the second wrote a plain record", byTwo(func(p *snapshot.Producer) { p.Transactional = false }), MaybeAborted},
		{"the second wrote a record of an open transaction", byTwo(func(p *snapshot.Producer) { p.Open = &snapshot.Transaction{} }), MaybeAborted},
		{"the second's marker is older than the tail", byTwo(func(p *snapshot.Producer) { p.LastWrite = ago(400) }), MaybeAborted},
		{"the log has grown since the producers were listed", func(f *fixture) { f.producedBy(marker, marker); f.log.Producers.End-- }, MaybeAborted},
		{"a count finds no record", counted(snapshot.Remainder{Access: readable, From: 600, To: 602}), NothingUnread},
		{"a count finds two", counted(snapshot.Remainder{Access: readable, From: 600, To: 602, Records: 2}), Records},
		{"a count finds one, which an application that commits its record's own offset leaves", counted(snapshot.Remainder{Access: readable, From: 600, To: 602, Records: 1}), MaybeAborted},
		{"the count stopped short of the end", counted(snapshot.Remainder{Access: readable, From: 600, To: 601}), MaybeAborted},
		{"the count began at another group's commit", counted(snapshot.Remainder{Access: readable, From: 601, To: 602}), MaybeAborted},
		{"the count failed", counted(snapshot.Remainder{From: 600, To: 602}), MaybeAborted},
		{"the commit stands at an open transaction", stable(600), InTransaction},
		{"the commit is past an open transaction, so the consumer does not wait for it", stable(500), MaybeAborted},
		{"a share group's broker counts no unfinished record", func(f *fixture) { f.group.Commits[0].Lag = agesAndOffsets(0, 0) }, NothingUnread},
		{"a share group's broker counts two", func(f *fixture) { f.group.Commits[0].Lag = agesAndOffsets(0, 2) }, MaybeAborted},
		{"its Streams task restores its state", func(f *fixture) { f.group.Views[0].Members[0].Restoring = ofTopicT(0) }, AwaitingState},
	})
	deleted := withTail(2, 280)
	deleted.log.Start[0].Offset = 601
	shouldBe(t, "one offset is left after retention has passed the commit, so it is not that commit's marker", deleted.unread(), MaybeAborted)
	far := withTail(200, 100)
	far.log.Stable = agesAndOffsets(0, 700)
	shouldBe(t, "100 records lie before an open transaction", far.unread(), Records)
}

func TestWhetherANewTailHasStopped(t *testing.T) {
	// The last offset seems to have been written 3 s ago.
	for name, test := range map[string]struct {
		offsets int64
		ahead   time.Duration
		sampled bool
		want    Unread
	}{
		"on a clock that is right, more may follow":                {2, 0, false, Records},
		"a clock that is ahead may be known only from that marker": {2, time.Minute, false, MaybeAborted},
		"a second sample saw it arrive":                            {2, time.Minute, true, Records},
		"twenty offsets are not what ends an aborted transaction":  {20, time.Minute, false, Records},
	} {
		f := withTail(test.offsets, 3)
		if test.sampled {
			f.log.End = agesAndOffsets(5, 600, 3, 600+int(test.offsets))
		}
		g := f.onOneClock()
		g.Clock.Offset = test.ahead
		shouldBe(t, name, g.classifyUnread(g.Partitions[0], 600), test.want)
	}
}

func TestWhetherABacklogHasStoppedGrowing(t *testing.T) {
	for name, test := range map[string]struct {
		records, first, last int
		idle                 bool
	}{
		"the last of five came 20 s ago":                  {5, 21, 20, false},
		"five came a minute apart, the last a minute ago": {5, 300, 60, false},
		"five came within a second, a minute ago":         {5, 61, 60, true},
		"two are too few to show a pace":                  {2, 300, 60, true},
	} {
		p := &Partition{End: int64(test.records), Backlog: int64(test.records), Age: inSeconds(test.first), Log: &snapshot.Partition{End: agesAndOffsets(400, 0, test.last, test.records)}}
		shouldBe(t, name, (&Group{Now: now}).Idle(p), test.idle)
	}
}

func TestWhichCommitWaitedForATransaction(t *testing.T) {
	for name, test := range map[string]struct {
		commit, end int
		want        bool
	}{
		"it stopped at the last stable offset":        {100, 150, true},
		"it went past that offset":                    {120, 150, false},
		"it is far behind that offset":                {50, 150, false},
		"that offset is the log end, or a marker off": {100, 101, false},
	} {
		p := &Partition{sampled: agesAndOffsets(0, test.commit), Log: &snapshot.Partition{Stable: agesAndOffsets(0, 100), End: agesAndOffsets(0, test.end)}}
		shouldBe(t, name, p.waitedForTransaction(), test.want)
	}
}

func TestWhoseAgeIsThatOfSomethingUnread(t *testing.T) {
	shouldBe(t, "old records", (&Partition{Unread: Records, Age: time.Hour}).Waits(), true)
	shouldBe(t, "one new offset, which is likely a record", (&Partition{Unread: AssumedMarker, Age: time.Second}).Waits(), true)
	shouldBe(t, "one old offset, which is likely a marker", (&Partition{Unread: AssumedMarker, Age: time.Hour}).Waits(), false)
	shouldBe(t, "nothing", (&Partition{}).Waits(), false)
}
