package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// behindSinceMembersLeft finds a group that kept up with more members, and has been falling behind with the rest.
func (in Input) behindSinceMembersLeft(present int) (f Finding, found bool) {
	behind := filter(in.Members, func(m *measure.Member) bool {
		return (m.Trend.Direction == measure.Growing || m.Harm.Hurt()) && handlesRecords(m)
	})
	otherCause := func(earlier Finding) bool { return earlier.Cause != 0 && earlier.isLiveTrouble() }
	if len(behind) == 0 || len(in.Timeline.Departures) == 0 || slices.ContainsFunc(in.Found, otherCause) {
		return f, false
	}
	scope := slices.Concat(mapped(behind, func(m *measure.Member) []*measure.Partition { return fallingBehind(&m.Assignment) })...)
	capacity := in.Capacity()
	before, shrank := in.HeadCountBefore(in.BehindSince(scope)) // none, if it was not seen to fall behind
	wouldKeepUp := float64(before)*capacity.MemberRate >= capacity.ProduceRate
	if before <= present || !wouldKeepUp {
		return f, false
	}
	f = newFinding(report.Warning, report.Inferred, report.Subject{},
		fmt.Sprintf("%d of %d members left, and the group has been falling behind since", before-present, before))
	f.Cause = missingMembers
	f.Evidence["members"], f.Evidence["members_before"] = report.Count(present), report.Count(before)
	f.say("It kept up with %d members until %s ago. One member handles %s records/s, and %s arrive.",
		before, words.Duration(in.Ago(shrank)), words.Rate(capacity.MemberRate), words.Rate(capacity.ProduceRate))
	in.sayWhoIsGone(&f, before-present)
	if connector, isSink := in.Sink(); isSink {
		f.advise("See why the tasks of %s failed: GET /connectors/%s/status on a Connect worker.", connector, connector)
		f.advise("Cure that, and start each failed task again: POST /connectors/%s/tasks/NUMBER/restart.", connector)
		f.WontHelp = []string{"A higher tasks.max, while tasks fail."}
		return f, true
	}
	f.advise("Find out why they ended, from their exit codes and the end of their logs, and start them again.")
	f.advise("If the group was scaled in on purpose, scale it out again: it needs at least %d members to keep up.", max(present+1, capacity.MembersNeeded()))
	return f, true
}
