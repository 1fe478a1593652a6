package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhetherProducersMayShareTheBrokersClock(t *testing.T) {
	ahead, behind := offsetRange{time.Hour, anyOffset.high}, offsetRange{-time.Hour, -time.Hour}
	for name, c := range map[string]struct {
		evidence timestampEvidence
		want     bool
	}{
		"a commit followed a timestamp closely":                {timestampEvidence{againstLocal: ahead, overBroker: -time.Second}, true},
		"a record is stamped a minute after its commit":        {timestampEvidence{againstLocal: ahead, overBroker: time.Minute}, false},
		"no commit was close, and it would make waits longer":  {timestampEvidence{againstLocal: ahead, overBroker: -10 * time.Minute}, false},
		"no commit was close, and it would make waits shorter": {timestampEvidence{againstLocal: behind, overBroker: -10 * time.Minute}, true},
	} {
		shouldBe(t, name, c.evidence.mayShareBrokersClock(), c.want)
	}
}

func TestWhatTimestampsShowOfTheProducersClock(t *testing.T) {
	type shown struct{ boundedAbove, heldAgainstCommit bool }
	// Samples show the log grow from 590 to 600, and a commit covers a record that a lookup found between them.
	base := func() *Partition {
		p := lookedUp(firstSince(5, 595, 5))
		p.Log.End, p.Commits = agesAndOffsets(10, 590, 0, 600), agesAndOffsets(0, 600)
		return p
	}
	g := &Group{Live: &snapshot.Group{Samples: []snapshot.Time{ago(20), ago(10), now}}}
	read := func(p *Partition) shown {
		e := g.timestampEvidence([]*Partition{p})
		return shown{e.againstLocal.high != anyOffset.high, e.overBroker != anyOffset.low}
	}
	checkVariants(t, base, read, []variant[*Partition, shown]{
		{"the record came between two samples", nil, shown{true, true}},
		{"it was there at the log's first sample", func(p *Partition) { p.Log.End[0].Offset = 598 }, shown{false, true}},
		{"it came before the group's first sample", func(p *Partition) { p.Log.End = agesAndOffsets(40, 590, 30, 600) }, shown{false, true}},
		{"no commit has covered it", func(p *Partition) { p.Commits[0].Offset = 590 }, shown{true, false}},
		{"the commit is past the end, so of another log", func(p *Partition) { p.Commits[0].Offset = 900 }, shown{true, false}},
	})
}

func TestWhetherLookupsDateATopicsNewestRecord(t *testing.T) {
	last, early := lookedUp(firstSince(60, 599, 60)), lookedUp(firstSince(600, 0, 600))
	for name, c := range map[string]struct {
		partitions []*Partition
		want       bool
	}{
		"one found the last record":                      {[]*Partition{last}, true},
		"one found it on the first of two partitions":    {[]*Partition{last, early}, true},
		"one found only the first, which gives no speed": {[]*Partition{early}, false},
		"the rest would have come within 10 s":           {[]*Partition{lookedUp(firstSince(600, 0, 600), firstSince(10, 590, 10))}, true},
		"the rest would have taken five minutes":         {[]*Partition{lookedUp(firstSince(600, 0, 600), firstSince(300, 300, 300))}, false},
	} {
		shouldBe(t, name, (&Group{Live: &snapshot.Group{}}).timestampEvidence(c.partitions).newestDated, c.want)
	}
}

func TestWhichClockProducersAreTakenToHave(t *testing.T) {
	type topic struct {
		Group
		timestampEvidence
	}
	type taken struct {
		offset time.Duration
		known  bool
		doubts int
	}
	base := func() *topic {
		return &topic{timestampEvidence: timestampEvidence{partitions: derivedAt(0)().Partitions, againstLocal: offsetRange{0, anyOffset.high}, overBroker: anyOffset.low}}
	}
	read := func(c *topic) taken {
		clock := c.producerClock(&c.timestampEvidence)
		return taken{clock.Offset, clock.Known, len(c.Clock.Others)}
	}
	const lead = 10 * time.Minute
	old, ahead := func(c *topic) { c.againstLocal.low = -lead }, func(c *topic) { c.againstLocal.low = lead }
	checkVariants(t, base, read, []variant[*topic, taken]{
		{"the newest timestamp is of now", nil, taken{0, true, 0}},
		{"it is, under the reading that old ones are a clock's", func(c *topic) { c.Clock.ProducersBehind = true }, taken{0, true, 0}},
		{"it is ten minutes old: an idle log, or a slow clock", old, taken{0, true, 1}},
		{"another topic has raised that doubt already", func(c *topic) { old(c); c.Clock.Others = []Reading{{ProducersBehind: true}} }, taken{0, true, 1}},
		{"it is that old, under that reading", func(c *topic) { old(c); c.Clock.ProducersBehind = true }, taken{-lead, true, 0}},
		{"it is that old, and a second sample shows the log idle", func(c *topic) { old(c); c.Watched = 2 * time.Second }, taken{0, true, 0}},
		{"it is two hours old", func(c *topic) { c.againstLocal.low = -2 * time.Hour }, taken{0, true, 0}},
		{"one is ten minutes ahead, and later ones may be more", ahead, taken{lead, false, 0}},
		{"that one is the last record's", func(c *topic) { ahead(c); c.newestDated = true }, taken{lead, true, 0}},
		{"a commit shows the same lead", func(c *topic) { ahead(c); c.overBroker = lead }, taken{lead, true, 0}},
		{"a record that was seen to arrive shows it", func(c *topic) { ahead(c); c.againstLocal.high = lead + time.Second }, taken{lead, true, 0}},
		{"the last record is further ahead than any zone", func(c *topic) { c.againstLocal.low, c.newestDated = 20*time.Hour, true }, taken{20 * time.Hour, false, 0}},
	})
}

func TestMovingALogOntoTheBrokersClock(t *testing.T) {
	type moved struct {
		seen, firstStamp snapshot.Time
		fresh            bool
		noted            int
	}
	for name, c := range map[string]struct {
		broker    time.Duration
		producers ProducerClock
		newest    snapshot.Time
		want      moved
	}{
		"all clocks agree":                       {0, ProducerClock{Known: true}, ago(10), moved{now, ago(600), true, 0}},
		"the log has been idle for five minutes": {0, ProducerClock{Known: true}, ago(300), moved{now, ago(600), false, 0}},
		"the broker is a minute ahead":           {time.Minute, ProducerClock{Known: true}, ago(10), moved{ago(-60), ago(600), true, 0}},
		"the producers are a minute ahead":       {0, ProducerClock{Offset: time.Minute, Known: true}, ago(10), moved{now, ago(660), true, 1}},
		"their timestamps are set aside":         {0, ProducerClock{Offset: time.Minute}, ago(10), moved{now, 0, false, 1}},
		"no record shows their clock":            {0, ProducerClock{Offset: time.Minute}, 0, moved{now, 0, false, 0}},
	} {
		g, p := &Group{Clock: Clock{Reading: Reading{Offset: c.broker}}}, lookedUp(firstSince(600, 0, 600))
		g.moveLogs(&timestampEvidence{partitions: []*Partition{p}, newest: c.newest}, c.producers)
		got := moved{seen: p.Log.Seen, fresh: p.Fresh, noted: len(g.Clock.Producers)}
		if len(p.Log.TimeIndex) > 0 {
			got.firstStamp = p.Log.TimeIndex[0].Stamp
		}
		shouldBe(t, name, got, c.want)
	}
}

// idleAndRead is a group that read the last record of its log five minutes ago.
func idleAndRead() *fixture {
	f := newFixture(300)
	f.log.End[0].Offset, f.log.TimeIndex = 300, []snapshot.TimeIndexEntry{firstSince(600, 0, 600), firstSince(301, 299, 301), noneSince(290, 300)}
	f.group.History.Commits[0].Offsets = agesAndOffsets(300, 300, 295, 300, 290, 300)
	return f
}

func TestWhenAnOldHistoryLeavesADoubtOfTheBrokersClock(t *testing.T) {
	unread := func(f *fixture) { f.log.End[0].Offset, f.log.TimeIndex[2].Offset = 301, 301 }
	checkVariants(t, idleAndRead, func(f *fixture) bool { return len(f.derive().Clock.Others) > 0 }, []variant[*fixture, bool]{
		{"the group is at rest, so no time matters", nil, false},
		{"an offset is unread", unread, true},
		{"it is, and a commit would have come by now", func(f *fixture) { unread(f); f.watchedFor(20) }, false},
	})
}

func TestWhetherAGroupIsAtRest(t *testing.T) {
	base := func() *Group { return idleAndRead().derive() }
	checkVariants(t, base, (*Group).atRest, []variant[*Group, bool]{
		{"its member joined, and all is read", nil, true},
		{"a log could not be read", func(g *Group) { g.Partitions[0].Log = nil }, false},
		{"a record is unread", func(g *Group) { g.Partitions[0].Committed-- }, false},
		{"a transaction is open", func(g *Group) { g.Partitions[0].Stable-- }, false},
		{"a commit was seen to move", func(g *Group) { g.Partitions[0].Moves = agesAndOffsets(305, 295, 300, 300) }, false},
		{"the log was seen to grow", func(g *Group) { g.Partitions[0].Log.End = agesAndOffsets(5, 299, 0, 300) }, false},
		{"a commit was seen to go", func(g *Group) { g.Live.Removed = make([]snapshot.Commits, 1) }, false},
		{"a config is to be held against it", func(g *Group) { g.Config = &snapshot.ConsumerConfig{} }, false},
		{"a log tells of it", func(g *Group) { g.Log.Tells = true }, false},
		{"a member has left", func(g *Group) { g.Timeline.Departures = []*Departure{{}} }, false},
		{"it rebalanced more often than members joined", func(g *Group) { g.Timeline.Rebalances[0].Steps = 3 }, false},
		{"it has been empty for all that is known", func(g *Group) { g.Members, g.Timeline.Rebalances = nil, nil }, false},
	})
}
