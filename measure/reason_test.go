package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestALogAndTheQuietTogetherGiveTheReason(t *testing.T) {
	java, static := snapshot.Member{ClientID: "consumer-1"}, snapshot.Member{ClientID: "consumer-1", InstanceID: "i"}
	for name, c := range map[string]struct {
		kind    Kind
		member  snapshot.Member
		byQuiet Reason
		logged  snapshot.LogKind
		want    Reason
	}{
		"a leave was sent, so the member had not died":            {Classic, java, Expired, snapshot.LogUnexplainedLeave, Unexplained},
		"nor had one that stopped for a few seconds":              {Classic, java, Lapsed, snapshot.LogUnexplainedLeave, Unexplained},
		"a leave without a reason may be an eviction":             {Classic, java, Evicted, snapshot.LogUnexplainedLeave, Evicted},
		"a missed join does not rule out a death":                 {Classic, snapshot.Member{ClientID: "kafkajs"}, Expired, snapshot.LogMissedJoin, Expired},
		"a blocked Java member would have sent a leave":           {Classic, java, Silent, snapshot.LogSessionExpired, Expired},
		"a blocked static member sends none":                      {Classic, static, Silent, snapshot.LogSessionExpired, Silent},
		"nor may a blocked KIP-848 member":                        {Consumer, java, Silent, snapshot.LogSessionExpired, Silent},
		"nor does a client without a poll limit":                  {Classic, snapshot.Member{ClientID: "kafkajs"}, Silent, snapshot.LogSessionExpired, Silent},
		"a static member expired without a sign of a block":       {Classic, static, Unexplained, snapshot.LogSessionExpired, Expired},
		"kafkajs lived to log its loss, so its handler was slow":  {Classic, snapshot.Member{ClientID: "kafkajs"}, Expired, snapshot.LogMembershipLost, Silent},
		"Java lived to log its loss, and heartbeats when blocked": {Classic, java, Expired, snapshot.LogMembershipLost, Removed},
		"Java logged its loss after the quiet of a poll limit":    {Classic, java, Evicted, snapshot.LogMembershipLost, Evicted},
	} {
		d := &Departure{Member: &c.member, byQuiet: c.byQuiet, Logged: &LogEvent{LogEvent: snapshot.LogEvent{Kind: c.logged}}}
		shouldBe(t, name, (&Group{Kind: c.kind}).ownReason(d), c.want)
	}
}

func TestADeadProcessExplainsAnyDepartureButACleanOne(t *testing.T) {
	for byQuiet, want := range map[Reason]Reason{Evicted: Expired, Unexplained: Expired, Lapsed: Expired, Clean: Clean} {
		l := newPodLeaver()
		if l.departure.byQuiet = byQuiet; l.ownReason(l.departure) != want {
			t.Errorf("a quiet that fits %d gives %d, want %d", byQuiet, l.ownReason(l.departure), want)
		}
	}
}

// leftAfter is a departure of 100 s ago, of a member that had joined within history.
func leftAfter(name string, quiet int, fits Reason) *Departure {
	return &Departure{Member: &snapshot.Member{}, Name: name, At: ago(100), Joined: ago(500), GroupSize: 2, Quiet: inSeconds(quiet), byQuiet: fits}
}

func loggedAs(kind snapshot.LogKind, d *Departure) *Departure {
	d.Logged = &LogEvent{LogEvent: snapshot.LogEvent{Kind: kind}}
	return d
}

func TestOtherDeparturesExplainASilentOne(t *testing.T) {
	died := func(name string) *Departure { return leftAfter(name, 45, Expired) }
	restarts := []*Departure{leftAfter("b", 1, Clean), leftAfter("b", 1, Clean), leftAfter("b", 1, Clean)}
	afterAbandonedRound := func() *Departure { d := leftAfter("b", 120, Evicted); d.abandoned = 1; return d }
	for name, c := range map[string]struct {
		quiet  int
		others []*Departure
		want   Reason
	}{
		"it has died twice":                              {60, []*Departure{died("a"), died("a")}, Expired},
		"it has died once":                               {60, []*Departure{died("a")}, Silent},
		"it has died once, and so has another":           {60, []*Departure{died("a"), died("b")}, Expired},
		"only two others have died":                      {60, []*Departure{died("b"), died("c")}, Silent},
		"it has died twice, and another was evicted":     {60, []*Departure{died("a"), died("a"), leftAfter("b", 120, Evicted)}, Silent},
		"that eviction may be an abandoned round":        {60, []*Departure{died("a"), died("a"), afterAbandonedRound()}, Expired},
		"it may be, but a log states it":                 {60, []*Departure{died("a"), died("a"), loggedAs(snapshot.LogPollTimeout, afterAbandonedRound())}, Silent},
		"it has died twice, and a log has a clean leave": {60, []*Departure{died("a"), died("a"), loggedAs(snapshot.LogCleanLeave, leftAfter("b", 1, Clean))}, Expired},
		"a short quiet among three restarts":             {20, restarts, Unexplained},
		"a quiet of more than a session among them":      {60, restarts, Silent},
	} {
		g, silent := derivedAt(0)(), leftAfter("a", c.quiet, Silent)
		g.Timeline.Departures = append([]*Departure{silent}, c.others...)
		g.decideReasons(0, nil)
		shouldBe(t, name, silent.Reason, c.want)
	}
}

func TestAnOutageOrAScheduleExplainsADeparture(t *testing.T) {
	outage := func(from, until int) []Outage { return []Outage{{Period: Period{ago(from), ago(until)}}} }
	for name, c := range map[string]struct {
		departure *Departure
		outages   []Outage
		runsEvery time.Duration
		want      Reason
	}{
		"it went silent as an outage began":       {leftAfter("a", 60, Silent), outage(160, 110), 0, Expired},
		"it had been silent for a minute by then": {leftAfter("a", 120, Silent), outage(160, 110), 0, Silent},
		"the outage was over long before":         {leftAfter("a", 60, Silent), outage(500, 450), 0, Silent},
		"it was shut down during an outage":       {leftAfter("a", 1, Clean), outage(160, 110), 0, Clean},
		"its log has it overrun during an outage": {loggedAs(snapshot.LogPollTimeout, leftAfter("a", 60, Silent)), outage(160, 110), 0, Evicted},
		"a job commits to the end of its run":     {leftAfter("a", 1, Clean), nil, time.Hour, Finished},
		"a job's run had nothing to read":         {leftAfter("a", 80, Unexplained), nil, time.Hour, Finished},
		"a job's run dies":                        {leftAfter("a", 45, Expired), nil, time.Hour, Expired},
	} {
		g := derivedAt(0)()
		g.Timeline.Departures = []*Departure{c.departure}
		g.decideReasons(c.runsEvery, c.outages)
		shouldBe(t, name, c.departure.Reason, c.want)
	}
	shouldBe(t, "the schedule of a group that was not seen", Derive(&snapshot.Snapshot{}, Subject{Name: "g", RunsEvery: time.Hour}).Churn.Job, nil)
}
