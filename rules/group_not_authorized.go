package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var groupNotAuthorized = Rule{
	ID:       "group/not-authorized",
	Title:    "A member was refused its topic or its group",
	Severity: "critical; info once it has ended",
	Worst:    report.Critical,
	Reads:    []Source{Log},
	Why: "A consumer needs the right Read on its group and on each of its topics. Without the first it cannot join or commit, " +
		"and without the second it gets no records. Some clients then end, and others stay in the group and consume nothing.",
	Cure: "Give the consumer's principal Read on the group and on its topics, then restart the consumers that have ended. " +
		"If it had those rights, look for a changed group id, topic or login, and for an ACL that denies, which beats any " +
		"that allows. A hosted service may keep these rights in its own roles in place of ACLs.",
	Detection: "A group's description does not show this, so kdoctor needs the consumer's log.",
	Judge:     judgeNotAuthorized,
}

// askForPrincipal stands for the consumer's login, which its log does not give. While the variable is unset, a shell prints the hint and runs nothing.
const askForPrincipal = `"${PRINCIPAL:?set it to the login of the consumer, as in User:billing}"`

func judgeNotAuthorized(in Input) Outcome {
	if !in.Log.Tells {
		return skip("needs --log")
	}
	refusals := in.Log.Recent(snapshot.LogRefusedTopic, snapshot.LogRefusedGroup)
	if len(refusals) == 0 {
		return pass()
	}
	last := refusals[len(refusals)-1]
	_, topics := tally(refusals, func(e *measure.LogEvent) string { return e.Topic })
	refused := func(kind snapshot.LogKind) bool {
		return slices.ContainsFunc(refusals, func(e *measure.LogEvent) bool { return e.Kind == kind })
	}

	var what []string
	if refused(snapshot.LogRefusedGroup) {
		what = append(what, "its group")
	}
	if len(topics) > 0 {
		what = append(what, words.Agree(len(topics), "topic ", "topics ")+words.List(topics))
	} else if refused(snapshot.LogRefusedTopic) {
		what = append(what, "a topic")
	}
	// An exception names no client, where the lines before it do.
	for _, e := range refusals {
		if e.ClientID != "" {
			last = e
		}
	}
	f := loggedFinding(report.Critical, last, last.Who()+" is not authorized to read "+words.List(what))
	f.Cause = notAuthorized
	f.Evidence["logged"] = report.Count(len(refusals))
	f.Evidence["logged_at"] = report.Text(last.Position())
	f.Evidence["topics"] = report.List(topics)
	if len(topics) == 1 {
		f.Subject.Topic = topics[0]
	}
	f.say("The broker last refused it %s, and the log does not show it recover.", in.when(last.At, last))
	if namesNobody := last.Group == "" && last.ClientID == ""; namesNobody && !refused(snapshot.LogRefusedGroup) {
		f.Confidence = report.Inferred
		f.say("The line names no client, and a producer in the same process would log the same.")
	}
	in.adviseRights(&f, topics, refused(snapshot.LogRefusedGroup), refused(snapshot.LogRefusedTopic))
	f.WontHelp = []string{"Restarting it before it has the right, or longer timeouts."}
	return found(f)
}

func (in Input) adviseRights(f *Finding, topics []string, onGroup, onTopic bool) {
	resources := ""
	if onGroup && in.Name != "" {
		resources = " --group " + shellWord(in.Name)
	}
	for _, topic := range topics {
		resources += " --topic " + shellWord(topic)
	}
	switch {
	case onGroup && onTopic:
		f.advise("If it is meant to read them, have the cluster's owner give its principal Read on the group and on its topics.")
	case onGroup:
		f.advise("If the group id is right, have the cluster's owner give its principal Read on the group.")
	default:
		f.advise("If it is meant to read the topic, have the cluster's owner give its principal Read on it. A topic that does not exist is refused in the same words.")
	}
	if resources != "" {
		f.run(in.tool("kafka-acls", "--add --allow-principal %s --operation Read%s", askForPrincipal, resources))
	}
	f.advise("If it has that right already, look for an ACL that denies it, and see whether it logs in as another principal than before.")
	f.advise("Then restart the consumers that have ended.")
}
