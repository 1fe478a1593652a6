package rules

import (
	"strings"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// judgeSharedInstanceID finds a manifest that gives every replica the same group.instance.id.
func judgeSharedInstanceID(in Input) Outcome {
	s := in.shipped()
	if s == nil {
		return skip(needsConfig)
	}
	id, replicas := s.Settings[snapshot.KeyInstanceID], s.SharedBy
	// What is left of a placeholder or a template is filled in by something that the files do not show.
	if replicas == nil || id.Value == "" || strings.ContainsAny(id.Value, "${%") {
		return pass()
	}
	who := words.All(replicas.Count, "replica")
	switch {
	case replicas.EachNode:
		who = "the pods on all nodes"
	case replicas.AtMost:
		who = "up to " + words.Count(replicas.Count, "replica")
	}
	subject := report.Subject{Key: snapshot.KeyInstanceID, File: id.File, Line: id.Line}
	f := newFinding(report.Critical, report.Observed, subject, who+" would share group.instance.id "+id.Value)
	f.AboutConfig = true
	f.Evidence["instance_ids"] = report.List([]string{id.Value})
	if !replicas.EachNode {
		f.Evidence["replicas"] = report.Count(replicas.Count)
	}
	f.say("The id is the same for each, and %s starts more than one.", replicas.Position())
	f.say("A group has one place for each id, so only one of them consumes at a time, and the consumers of the others fail.")
	if len(s.MayOverride) > 0 {
		f.Confidence = report.Inferred
		f.say("It could be overridden by %s, which was not given.", words.List(s.MayOverride))
	}
	f.advise("Give each replica its own id that survives its restart: in a StatefulSet, the pod's name (valueFrom.fieldRef.fieldPath: metadata.name).")
	f.advise("Where the replicas have no lasting names, as in a Deployment, remove the setting. If your code makes the id unique, waive this finding.")
	f.WontHelp = []string{"A longer session timeout, or restarts."}
	return found(f)
}
