package rules

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// fewerThanInBaseline is group/missing-members where nobody has said how many to expect.
// A scale-in looks the same as instances that never came back, so only harm makes it critical.
func (in Input) fewerThanInBaseline(present int) Outcome {
	before := in.Earlier.Members
	switch {
	case before == 0 || in.Expected.Retired:
		return skip("needs --expect-members")
	case present >= before:
		return pass()
	}
	f := newFinding(report.Warning, report.Observed, report.Subject{},
		fmt.Sprintf("the group has %s, and had %d in the baseline", words.Count(present, "member"), before))
	f.Evidence["members"], f.Evidence["baseline_members"] = report.Count(present), report.Count(before)
	f.say("It was scaled in, or some of its instances are not running, cannot reach the cluster, or were refused.")
	// Whether a group without members is hurt is for group/no-consumers to say.
	if present > 0 && in.losesGround() {
		f.Severity, f.Cause = report.Critical, missingMembers
		f.say("The group is falling behind with the members that are left.")
		f.advise("Bring the group back to %d members. If instances of a new release do not start, read their logs and roll it back.", before)
	} else {
		f.advise("Unless it was scaled in on purpose, find the instances that are not in the member list and read their logs.")
	}
	f.advise("Set members in the group's entry in .kdoctor.yaml to the fewest that it may have. Fewer then fail, and a scale-in to that number passes without this finding.")
	return found(f).pendingIf(in.membersMayBeArriving())
}

// losesGround reports whether the lag of the group, or of one of its members, is growing.
func (in Input) losesGround() bool {
	return in.Whole.Trend.Direction == measure.Growing ||
		slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.Trend.Direction == measure.Growing })
}
