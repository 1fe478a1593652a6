package measure

import (
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestAClientAndABrokerLogOneDeparture(t *testing.T) {
	evicted, left := javaLine(100, snapshot.LogPollTimeout), brokerLine(99, snapshot.LogUnexplainedLeave)
	const one, two = "java:poll-timeout", "java:poll-timeout broker:unexplained-leave"
	for name, c := range map[string]linesCase[string]{
		"they name the same client":                 saying(one, evicted, left),
		"they name other clients":                   saying(two, evicted.instance("i"), left.client("b")),
		"the client gives no name":                  saying(one, evicted.client(""), left.instance("i")),
		"the broker gives no name":                  saying(one, evicted.instance("i"), left.client("")),
		"the broker names the client's instance":    saying(one, evicted.instance("i"), left.client("i")),
		"the broker's instance is the client's id":  saying(one, evicted, left.client("b").instance("a")),
		"they name other member ids":                saying(two, evicted.member("a-1"), left.member("a-2")),
		"only the client gives a member id":         saying(one, evicted.member("a-1"), left),
		"only the broker gives a member id":         saying(one, evicted, left.member("a-1")),
		"the client had joined under another id":    saying(two, generationLine(200, 1).member("a-1"), evicted, left.member("a-2")),
		"its own line has a newer id than its join": saying(one, generationLine(200, 1).member("a-1"), evicted.member("a-2"), left.member("a-2")),
		"a lost membership may be under a newer id": saying("java:membership-lost", generationLine(200, 1).member("a-1"), javaLine(100, snapshot.LogMembershipLost), left.member("a-2")),
		"the broker's line is a minute later":       saying(two, evicted, brokerLine(40, snapshot.LogUnexplainedLeave)),
		"a second member leaves at the same time":   saying(two, evicted, left, brokerLine(98, snapshot.LogUnexplainedLeave)),

		"a static member overruns, and its session expires later": saying(one, evicted, brokerLine(40, snapshot.LogSessionExpired)),
		"a member is closed, and a session expires later":         saying("java:clean-leave broker:session-expired", javaLine(100, snapshot.LogCleanLeave), brokerLine(40, snapshot.LogSessionExpired)),
		"a client hears late that its session expired":            saying("java:membership-lost", brokerLine(100, snapshot.LogSessionExpired), javaLine(40, snapshot.LogMembershipLost)),
		"both say the same, the broker first":                     saying("java:clean-leave", brokerLine(100, snapshot.LogCleanLeave), javaLine(99, snapshot.LogCleanLeave)),
		"both say the same, the client first":                     saying("java:clean-leave", javaLine(100, snapshot.LogCleanLeave), brokerLine(99, snapshot.LogCleanLeave)),
	} {
		var kept []string
		for _, e := range onlyLines(c.lines...).derive().Log.Of(departureKinds...) {
			kept = append(kept, string(e.Origin)+":"+string(e.Kind))
		}
		shouldBe(t, name, strings.Join(kept, " "), c.want)
	}
}

// shortHistory is a group whose history has the last 15 minutes, of the hour that was wanted.
func shortHistory(lastCommit int) *fixture {
	f := newFixture(lastCommit)
	f.group.History.From, f.group.History.Complete, f.group.History.Generations[0].Number = ago(900), false, 10
	return f
}

func TestLogsAddOnlyTheTimeBeforeTheClustersEvidence(t *testing.T) {
	for name, c := range map[string]struct{ age, added int }{
		"before history":                 {1800, 1},
		"before the hour that is wanted": {4000, 0},
		"within history":                 {700, 0},
	} {
		timeline := shortHistory(0).withLines(rebalanceLine(c.age+1, snapshot.CauseJoin), generationLine(c.age, 5)).derive().Timeline
		shouldBe(t, "rebalances, "+name, len(timeline.Rebalances)-1, c.added)
		shouldBe(t, "joins, "+name, len(timeline.Joins), c.added)
	}
}

func TestEitherSourceShowsARebalanceToBeUnprompted(t *testing.T) {
	for name, c := range map[string]struct {
		unchanged int
		cause     snapshot.LogCause
		want      bool
	}{
		"the log blames a topic's metadata":       {1, snapshot.CauseMetadata, true},
		"history has three without a change":      {3, snapshot.CauseRejoin, true},
		"a follow-up round after a member's join": {1, snapshot.CauseRejoin, false},
	} {
		f := newFixture(0)
		for i := c.unchanged; i > 0; i-- {
			f.generation(100*i, "a")
		}
		f.withLines(rebalanceLine(101, c.cause), generationLine(100, int32(1+c.unchanged)))
		shouldBe(t, name, f.derive().Timeline.Rebalances[c.unchanged].Unprompted, c.want)
	}
}

func TestWhenALoggedDepartureIsAddedToTheClusters(t *testing.T) {
	// History shows "a" leave 128 s ago, after the quiet of a poll limit or with a last commit.
	gone := func(lastCommit int) *fixture {
		f := shortHistory(lastCommit)
		f.generation(128)
		return f
	}
	other := func(age int) logLine { return javaLine(age, snapshot.LogPollTimeout).client("x") }
	for name, c := range map[string]struct {
		run   *fixture
		lines []logLine
		added int
	}{
		"a member left before history":                     {shortHistory(0), []logLine{javaLine(1800, snapshot.LogCleanLeave)}, 1},
		"history would have shown a clean leave":           {shortHistory(0), []logLine{javaLine(60, snapshot.LogCleanLeave)}, 0},
		"a member has only just given up":                  {shortHistory(0), []logLine{javaLine(2, snapshot.LogPollTimeout)}, 1},
		"a member has only just found itself put out":      {shortHistory(0), []logLine{javaLine(2, snapshot.LogMembershipLost)}, 1},
		"history has the same member leave":                {gone(250), []logLine{javaLine(129, snapshot.LogPollTimeout)}, 0},
		"history has an eviction then, under another name": {gone(250), []logLine{other(129)}, 0},
		"that eviction has a line of its own":              {gone(250), []logLine{javaLine(129, snapshot.LogPollTimeout), other(129)}, 1},
		"that eviction was minutes before":                 {gone(250), []logLine{other(2)}, 1},
		"history has only a clean leave then":              {gone(129), []logLine{other(129)}, 1},
	} {
		shown := len(c.run.derive().Timeline.Departures)
		shouldBe(t, name, len(c.run.withLines(c.lines...).derive().Timeline.Departures)-shown, c.added)
	}
}

func TestCountOfLoggedRebalances(t *testing.T) {
	for name, c := range map[string]linesCase[int]{
		"two members log each of two generations":      saying(2, generationLine(100, 5), generationLine(99, 6), generationLine(98, 5).client("b"), generationLine(97, 6).client("b")),
		"a static member comes back to the same one":   saying(1, generationLine(3000, 5), generationLine(100, 5)),
		"the count starts anew, and repeats a number":  saying(3, generationLine(3000, 1), generationLine(2990, 2), generationLine(100, 1)),
		"a member was away for one, a minute ago":      saying(3, generationLine(100, 5), generationLine(40, 7)),
		"a number is skipped in a long gap of the log": saying(2, generationLine(3000, 5), generationLine(40, 7)),
	} {
		shouldBe(t, name, onlyLines(c.lines...).derive().Timeline.Count(), c.want)
	}
}

func TestTheTriggerOfALoggedRebalance(t *testing.T) {
	const rejoin, metadata, enforced = snapshot.CauseRejoin, snapshot.CauseMetadata, snapshot.CauseEnforced
	for name, c := range map[string]linesCase[snapshot.LogCause]{
		"the first of two exact reasons":   saying(metadata, rebalanceLine(20, metadata), rebalanceLine(19, enforced)),
		"the first of two vague ones":      saying(snapshot.CauseLeave, rebalanceLine(20, snapshot.CauseLeave), rebalanceLine(19, rejoin)),
		"an exact one after a vague one":   saying(metadata, rebalanceLine(20, rejoin), rebalanceLine(19, metadata)),
		"a join that only follows a leave": saying(snapshot.CauseLeave, rebalanceLine(20, snapshot.CauseLeave), rebalanceLine(19, snapshot.CauseJoin)),
		"not a reason of half an hour ago": saying(enforced, rebalanceLine(1800, metadata), rebalanceLine(19, enforced)),
	} {
		shouldBe(t, name, onlyLines(append(c.lines, generationLine(10, 2))...).derive().Timeline.Rebalances[0].Trigger.Cause, c.want)
	}
}

func TestAConsumerThatStartsAgainHasLeft(t *testing.T) {
	starts := func(age int) logLine { return rebalanceLine(age, snapshot.CauseJoin) }
	for name, c := range map[string]linesCase[int]{
		"it starts once":  saying(0, starts(100), generationLine(99, 1)),
		"it starts twice": saying(1, starts(100), generationLine(99, 1), starts(50), generationLine(49, 2)),
		"two pods with one client id log a generation": saying(0, starts(100), starts(100), generationLine(99, 1), generationLine(99, 1), generationLine(49, 2)),
	} {
		shouldBe(t, name, len(onlyLines(c.lines...).derive().Timeline.Departures), c.want)
	}
}

func TestSinceWhenALoggedLeaverHadBeenAMember(t *testing.T) {
	evicted := func(age int) logLine { return javaLine(age, snapshot.LogPollTimeout) }
	for name, c := range map[string]linesCase[snapshot.Time]{
		"a consumer's last eviction bounds it":         saying(ago(200), evicted(200), evicted(100)),
		"that may have been another pod's with its id": saying(snapshot.Time(0), generationLine(300, 1), generationLine(300, 1), evicted(200), evicted(100)),
		"a broker's lines may be of any two namesakes": saying(snapshot.Time(0), brokerLine(200, snapshot.LogSessionExpired), brokerLine(100, snapshot.LogSessionExpired)),
	} {
		shouldBe(t, name, onlyLines(c.lines...).derive().Timeline.Departures[1].Joined, c.want)
	}
}

func TestWhichLineIsAboutADeparture(t *testing.T) {
	type leaving struct {
		Departure
		before Generation
		line   logLine
	}
	// Member "a-1" is in a generation with "b-1" from 600 s ago, and has left 100 s ago.
	base := func() *leaving {
		l := &leaving{line: javaLine(101, snapshot.LogCleanLeave)}
		l.before.At, l.before.Members = ago(600), []snapshot.Member{{ID: "a-1", ClientID: "a"}, {ID: "b-1", ClientID: "b"}}
		l.Member, l.At = &l.before.Members[0], ago(100)
		return l
	}
	found := func(l *leaving) bool { return onlyLines(l.line).derive().lineAbout(&l.Departure, &l.before) != nil }
	fenced := func(l *leaving) { l.line.Kind, l.line.ClientID, l.Member.InstanceID = snapshot.LogFenced, "", "i" }
	checkVariants(t, base, found, []variant[*leaving, bool]{
		{"it has the member's client id", nil, true},
		{"it has another client id", func(l *leaving) { l.line.ClientID = "b" }, false},
		{"neither has a client id", func(l *leaving) { l.line.ClientID, l.Member.ClientID = "", "" }, false},
		{"it has another member id", func(l *leaving) { l.line.MemberID = "a-0" }, false},
		{"two members have that client id", func(l *leaving) { l.before.Members[1].ClientID = "a" }, false},
		{"two have it, and this one had gone quiet", func(l *leaving) { l.before.Members[1].ClientID, l.byQuiet = "a", Evicted }, true},
		{"it is older than the generation", func(l *leaving) { l.line.At = ago(700) }, false},
		{"it is that old, and has the member id", func(l *leaving) { l.line.At, l.line.MemberID = ago(700), "a-1" }, true},
		{"it is a minute after the departure", func(l *leaving) { l.line.At = ago(40) }, false},
		{"a static member, and a fencing without a name", fenced, true},
		{"a static member, and the fencing of another", func(l *leaving) { fenced(l); l.line.InstanceID = "j" }, false},
		{"a static member, and a leave without a name", func(l *leaving) { fenced(l); l.line.Kind = snapshot.LogCleanLeave }, false},
		{"a dynamic member cannot be fenced", func(l *leaving) { fenced(l); l.Member.InstanceID = "" }, false},
	})
}
