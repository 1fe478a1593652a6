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

// dumpedGroups names the groups to judge when thread dumps are all there is. A dump that names none stands as one without a name.
func dumpedGroups(dumps []snapshot.Dump) (groups []string) {
	for i := range dumps {
		groups = append(groups, dumps[i].Groups...)
	}
	if len(groups) == 0 && len(dumps) > 0 {
		return []string{""}
	}
	return groups
}

// dumpNotes says what the dumps show of a group, unless a finding has.
func dumpNotes(g *measure.Group, findings []report.Finding) []string {
	used := func(f report.Finding) bool { return len(f.Evidence[rules.DumpEvidence].Strings()) > 0 }
	if len(g.Snapshot.Dumps) == 0 || slices.ContainsFunc(findings, used) {
		return nil
	}
	// Among many groups, a dump that could be anyone's is not worth a note on each.
	tied := func(d *snapshot.Dump) bool { return len(d.Groups)+len(d.Members) > 0 }
	if len(g.Snapshot.Groups) > 1 && !slices.ContainsFunc(g.Dumps(), tied) {
		return nil
	}
	if note := rules.DumpNote(g); note != "" {
		return []string{note}
	}
	return nil
}

// unusedFileNotes say which dumps went to no group, and how many members a list of pods does not place.
func unusedFileNotes(snap *snapshot.Snapshot, groups []report.Group) (notes []string) {
	for _, d := range snap.Dumps {
		if len(d.Groups) > 0 && !slices.ContainsFunc(groups, func(g report.Group) bool { return g.Name == nil || slices.Contains(d.Groups, *g.Name) }) {
			notes = append(notes, "The dump "+d.File+" was not used: its heartbeat threads name only "+words.List(d.Groups)+".")
		}
	}
	if !snap.PodList.Given() {
		return slices.Compact(notes)
	}
	members, unplaced := 0, 0
	for i := range groups {
		for _, m := range groups[i].Members {
			if members++; m.Pod == "" {
				unplaced++
			}
		}
	}
	if unplaced > 0 {
		notes = append(notes, fmt.Sprintf("%s (%s) names no pod for %s of %s: they run elsewhere, came after it was written, or share an address "+
			"behind a mesh, NAT or the host's network. A client id with the pod's name in it settles that.",
			snap.PodList.File, words.Count(snap.PodList.Count, "pod"), words.Number(unplaced), words.Count(members, "member")))
	}
	return slices.Compact(notes)
}
