package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestWhichLoggedTimesAreDates(t *testing.T) {
	line := javaLine(60, snapshot.LogPollTimeout)
	for name, c := range map[string]linesCase[bool]{
		"a date and a time":                     saying(true, line),
		"a time of day alone":                   saying(false, line.atTenWithoutDate()),
		"no time, beside a file that has dates": saying(false, line.untimed(), javaLine(60, "").inFile("other.log")),
	} {
		shouldBe(t, name, onlyLines(c.lines...).derive().Log.Events[0].Dated(), c.want)
	}
}

func TestAConsumerWithoutAGroupTakesTheOnlyOneOfItsLog(t *testing.T) {
	line := javaLine(60, snapshot.LogPollTimeout)
	for name, c := range map[string]struct {
		subject Subject
		lines   []logLine
		events  int
	}{
		"the log names one group":                {Subject{Alone: true}, []logLine{line}, 1},
		"the log names two":                      {Subject{Alone: true}, []logLine{line, line.ofGroup("h")}, 0},
		"the run has other consumers":            {Subject{}, []logLine{line}, 0},
		"the consumer has a group, and not this": {Subject{Name: "h", Alone: true}, []logLine{line}, 0},
		"the log names no group":                 {Subject{Alone: true}, []logLine{line.ofGroup("")}, 1},
	} {
		shouldBe(t, name, len(Derive(&onlyLines(c.lines...).snap, c.subject).Log.Events), c.events)
	}
}

func TestWhoseALineIsThatNamesNoGroup(t *testing.T) {
	type run struct {
		*fixture
		line  logLine
		alone bool
	}
	base := func() *run {
		return &run{fixture: newFixture(0), line: javaLine(60, snapshot.LogPollTimeout).ofGroup("")}
	}
	isOurs := func(r *run) bool {
		return Derive(&r.withLines(r.line).snap, Subject{Name: "g", Alone: r.alone}).Log.Tells
	}
	rdkafka := func(r *run) { r.group.Views[0].Members[0].ClientID, r.line.ClientID = "rdkafka", "rdkafka" }
	stranger := func(r *run) { r.alone, r.line.ClientID = true, "x" }
	checkVariants(t, base, isOurs, []variant[*run, bool]{
		{"it has a member's client id", nil, true},
		{"it has a member's instance id", func(r *run) { r.group.Views[0].Members[0].InstanceID, r.line = "i", r.line.client("").instance("i") }, true},
		{"it has librdkafka's default id, as other groups do", rdkafka, false},
		{"it has that id, and this is the only group", func(r *run) { rdkafka(r); r.alone = true }, true},
		{"it names no client, and there are other groups", func(r *run) { r.line.ClientID = "" }, false},
		{"it names no client, and this is the only group", func(r *run) { r.line.ClientID, r.alone = "", true }, true},
		{"it names no client, in a file that tells of another group", func(r *run) {
			r.line.ClientID, r.alone = "", true
			r.withLines(generationLine(90, 1).ofGroup("h"))
		}, false},
		{"a client that never was a member is evicted", stranger, false},
		{"a client that never was a member is refused", func(r *run) { stranger(r); r.line.Kind = snapshot.LogRefusedAssignor }, true},
		{"an unknown client is evicted, and past members are not known", func(r *run) { stranger(r); r.group.History = snapshot.History{} }, true},
		{"an unknown client is evicted, and no member has an id", func(r *run) { stranger(r); r.group.Views[0].Members[0].ClientID = "" }, true},
	})
}

func TestALineInTwoFilesCountsOnce(t *testing.T) {
	line := javaLine(60, snapshot.LogCommitFailed)
	for name, c := range map[string]linesCase[int]{
		"one file is an extract of the other":      saying(1, line, line.inFile("extract.log")),
		"one file has it twice":                    saying(2, line, line),
		"without times, two files may be two pods": saying(2, line.untimed(), line.untimed().inFile("other.log")),
	} {
		shouldBe(t, name, len(onlyLines(c.lines...).derive().Log.Events), c.want)
	}
}

func TestARefusalIsPresentUntilItsConsumerJoins(t *testing.T) {
	old, recent := javaLine(1800, snapshot.LogRefusedAssignor), javaLine(60, snapshot.LogRefusedAssignor).from(snapshot.OriginLibrdkafka)
	joins := func(age int, id string) logLine { return generationLine(age, int32(5000-age)).member(id) }
	for name, c := range map[string]linesCase[bool]{
		"Java gave up half an hour ago, and its process runs on":   saying(true, old),
		"librdkafka, which keeps trying, is no longer refused":     saying(false, old.from(snapshot.OriginLibrdkafka)),
		"Java gave up, and its process has a consumer that joined": saying(false, old, joins(1700, "b-1").client("b")),
		"Java gave up, and its log ended long ago":                 saying(false, old.last(), javaLine(60, "").inFile("other.log")),
		"Java gave up in a pod, and no pod has joined":             saying(true, old.inPod("p1")),
		"Java gave up in a pod, and another pod has joined":        saying(false, old.inPod("p1"), joins(1700, "a-1").inPod("p2")),
		"Java gave up, and the process of another file joined":     saying(true, old, joins(1700, "a-1").inFile("other.log")),

		"it was refused a minute ago":                      saying(true, recent),
		"it has joined since":                              saying(false, recent, joins(30, "a-1")),
		"it has joined again, by a log without member ids": saying(false, joins(300, ""), recent, joins(30, "")),
		"only a namesake that was in already has joined":   saying(true, joins(300, "a-1"), recent, joins(30, "a-1")),
		"it has joined after that namesake":                saying(false, joins(300, "a-1"), recent, joins(40, "a-1"), joins(30, "a-2")),
		"another client of the process has joined":         saying(true, recent, joins(30, "b-1").client("b")),
		"the line names no client, and none has joined":    saying(true, recent.client("")),
		"the line names no client, and one has joined":     saying(false, recent.client(""), joins(30, "a-1")),
		"its log ends, and a later one has a join":         saying(false, recent.last(), joins(30, "a-1").inFile("next.log")),

		"a fenced instance has joined, and may be fenced again": saying(true, javaLine(60, snapshot.LogFenced), joins(50, "a-1")),
		"it was refused a topic, and has only just joined":      saying(true, javaLine(60, snapshot.LogRefusedTopic), joins(10, "a-1")),
		"it was refused a topic, and has had time to fetch":     saying(false, javaLine(60, snapshot.LogRefusedTopic), joins(50, "a-1")),
		"it was refused its group, and has only just joined":    saying(false, javaLine(60, snapshot.LogRefusedGroup), joins(10, "a-1")),
	} {
		log := onlyLines(c.lines...).derive().Log
		shouldBe(t, name, len(log.Recent(snapshot.LogRefusedAssignor, snapshot.LogFenced, snapshot.LogRefusedTopic, snapshot.LogRefusedGroup)) > 0, c.want)
	}
}
