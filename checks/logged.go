package checks

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// loggedGroups names the groups to judge when logs are all there is. Events
// that name no group go to the only group, or else stand as one without a name.
func loggedGroups(log *snapshot.Log) []string {
	named, nameless := log.Named(), log.Group("")
	if nameless == nil || len(named) == 1 {
		return named
	}
	if len(named) == 0 || slices.ContainsFunc(nameless.Events, func(e snapshot.LogEvent) bool { return e.Kind != snapshot.LogCommitFailed }) {
		return append(named, "")
	}
	return named
}

func logAccess(g *measure.Group) snapshot.Access {
	files := g.Snapshot.Log.Files
	switch damaged := slices.IndexFunc(files, func(f snapshot.LogFile) bool { return f.Damage != "" }); {
	case !g.Log.Given:
		return snapshot.Access{Status: snapshot.StatusSkipped, Reason: "needs --log"}
	case !g.Log.Tells:
		return snapshot.Access{Status: snapshot.StatusAbsent, Reason: silentLogs(&g.Snapshot.Log)}
	case damaged >= 0:
		return snapshot.Access{Status: partial, Reason: files[damaged].Name + ": " + files[damaged].Damage}
	}
	return read
}

func usedLog(g report.Group) bool {
	return slices.Contains(g.Sources, report.Source{Source: string(rules.Log), Status: sourceOK})
}

// silentLogs says why the logs have nothing on a group.
func silentLogs(log *snapshot.Log) string {
	var names, others []string
	var recognised int64
	for _, file := range log.Files {
		names, others, recognised = append(names, file.Name), append(others, file.Groups...), recognised+file.Recognised
	}
	slices.Sort(others)
	switch {
	case recognised == 0:
		return "no line of a Kafka consumer or group coordinator was recognised in " + words.List(names)
	case len(others) > 0:
		return "the logs name other groups, such as " + words.List(slices.Compact(others))
	}
	return "no line of the logs could be tied to the group"
}

// logNotes concern the logs as a whole.
func logNotes(log *snapshot.Log) []string {
	var notes []string
	for _, file := range log.Files {
		if file.Recognised == 0 {
			notes = append(notes, fmt.Sprintf("Nothing was recognised in %s (%s): it has no line of a Kafka consumer or a group coordinator about a group.",
				file.Name, words.Count(file.Lines, "line")))
		}
		if file.Damage != "" {
			notes = append(notes, fmt.Sprintf("Only the first %s of %s could be read: %s.", words.Count(file.Lines, "line"), file.Name, file.Damage))
		}
	}
	if log.Dropped > 0 {
		notes = append(notes, "The logs have more groups than are kept, so "+words.Count(log.Dropped, "event")+" went unread; name the groups with --group.")
	}
	return notes
}

// loggedNotes say what was assumed in reading a group's logs.
func loggedNotes(g *measure.Group) []string {
	var notes []string
	if g.Log.Given && !g.Log.Tells {
		notes = append(notes, "The logs did not help: "+silentLogs(&g.Snapshot.Log)+".")
	}
	if g.Log.Tells && g.Snapshot.Taken == 0 {
		notes = append(notes, "Without a cluster, the group is judged as it was when the logs end, and only by what they hold.")
		if span, timed := g.LogCovers(); g.LogIsShort() && timed {
			notes = append(notes, "The log covers only "+words.Duration(span)+", which is too short to clear the group: a crash loop or an eviction loop can be quiet for longer.")
		} else if !timed {
			notes = append(notes, "The log may be too short to clear the group: nothing shows how much time it covers.")
		}
	}
	timed := func(timing measure.Timing) int {
		return slices.IndexFunc(g.Log.Events, func(e measure.LogEvent) bool { return e.Timing == timing })
	}
	if i := timed(measure.AtTheLatest); i >= 0 {
		notes = append(notes, g.Log.Events[i].File+" names no time zone, so it is taken to be as recent as it can be; kubectl logs --timestamps adds one.")
	}
	if i := timed(measure.Untimed); i >= 0 {
		notes = append(notes, g.Log.Events[i].File+" has no times that kdoctor can read, so all of it is taken to be recent.")
	}
	// When the logs alone say which groups there are, the strays have an entry of their own.
	if snap := g.Snapshot; g.Log.Strays > 0 && len(snap.Groups)+len(snap.Named)+len(snap.Consumers) > 0 {
		notes = append(notes, fmt.Sprintf("Left out: %s that could not be tied to a group; --offline --log, with no group, judges those too.", words.Count(g.Log.Strays, "logged event")))
	}
	return notes
}
