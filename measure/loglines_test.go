package measure

import (
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// logLine is an event of a log, with what it says of its file. A file starts with its first line, and goes on until now.
type logLine struct {
	snapshot.LogEvent
	ahead    time.Duration
	endsFile bool
}

// javaLine is a line of client "a" about group "g".
func javaLine(age int, kind snapshot.LogKind) logLine {
	return logLine{LogEvent: snapshot.LogEvent{At: ago(age), Kind: kind, Origin: snapshot.OriginJava, Group: "g", ClientID: "a", File: "app.log"}}
}

func brokerLine(age int, kind snapshot.LogKind) logLine {
	return javaLine(age, kind).from(snapshot.OriginBroker).inFile("server.log")
}

func generationLine(age int, number int32) logLine {
	return javaLine(age, snapshot.LogGeneration).numbered(number)
}

func rebalanceLine(age int, cause snapshot.LogCause) logLine {
	l := javaLine(age, snapshot.LogRebalance)
	l.Cause = cause
	return l
}

func (l logLine) from(origin snapshot.LogOrigin) logLine { l.Origin = origin; return l }
func (l logLine) client(id string) logLine               { l.ClientID = id; return l }
func (l logLine) member(id string) logLine               { l.MemberID = id; return l }
func (l logLine) instance(id string) logLine             { l.InstanceID = id; return l }
func (l logLine) numbered(generation int32) logLine      { l.Generation = generation; return l }
func (l logLine) inPod(name string) logLine              { l.Process = name; return l }
func (l logLine) inFile(name string) logLine             { l.File = name; return l }
func (l logLine) ofGroup(name string) logLine            { l.Group = name; return l }
func (l logLine) last() logLine                          { l.endsFile = true; return l }
func (l logLine) untimed() logLine                       { l.At, l.endsFile = 0, true; return l }

// inZone writes the line by a clock that is so many hours ahead of UTC, and does not name it.
func (l logLine) inZone(hours int) logLine {
	l.ahead = time.Duration(hours) * time.Hour
	l.At, l.Zoneless = l.At.Add(l.ahead), true
	return l
}

// atTenWithoutDate gives the line a time of day alone.
func (l logLine) atTenWithoutDate() logLine {
	l.At, l.Zoneless, l.endsFile = snapshot.Time(0).Add(10*time.Hour), true, true
	return l
}

// withLines gives the fixture logs. A line of no kind is one that tells of no group.
func (f *fixture) withLines(lines ...logLine) *fixture {
	log := &f.snap.Log
	for _, l := range lines {
		i := slices.IndexFunc(log.Files, func(file snapshot.LogFile) bool { return file.Name == l.File })
		if i < 0 {
			i, log.Files = len(log.Files), append(log.Files, snapshot.LogFile{Name: l.File, First: l.At, Last: now.Add(l.ahead), Zoneless: l.Zoneless})
		}
		file := &log.Files[i]
		if l.endsFile {
			file.Last = l.At
		}
		if l.Kind == "" {
			continue
		}
		if file.Recognised++; l.Group != "" {
			file.Groups = append(file.Groups, l.Group)
		}
		if log.Group(l.Group) == nil {
			log.Groups = append(log.Groups, snapshot.LogGroup{Name: l.Group})
			slices.SortFunc(log.Groups, func(a, b snapshot.LogGroup) int { return strings.Compare(a.Name, b.Name) })
		}
		group := log.Group(l.Group)
		group.Events = append(group.Events, l.LogEvent)
	}
	return f
}

// onlyLines is a run on logs, without a cluster.
func onlyLines(lines ...logLine) *fixture { return new(fixture).withLines(lines...) }

// repeatedLines is so many lines, made of their ages: the last is of now, and each is so many seconds after the one before.
func repeatedLines(n, apart int, line func(age int) logLine) (lines []logLine) {
	for i := n - 1; i >= 0; i-- {
		lines = append(lines, line(i*apart))
	}
	return lines
}

// linesCase is some lines, and what should be read from them.
type linesCase[Want any] struct {
	lines []logLine
	want  Want
}

func saying[Want any](want Want, lines ...logLine) linesCase[Want] {
	return linesCase[Want]{lines, want}
}
