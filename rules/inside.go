package rules

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// LookInside adds what pods and thread dumps show to findings that rest on other evidence. It changes
// their words and their steps, and never their severity: a dump is one instant, and may be a sibling's.
func (r *Rule) LookInside(in Input, out Outcome) Outcome {
	switch {
	case !in.Snapshot.PodList.Given() && len(in.Snapshot.Dumps) == 0:
		return out
	case r == &pollStalled && in.Snapshot.Taken == 0 && len(in.Snapshot.Dumps) > 0 && len(out.Findings) == 0:
		return in.judgeDumpsAlone()
	}
	for i := range out.Findings {
		f := &out.Findings[i]
		members := in.membersAtFault(f)
		if m := in.MemberByID(f.Subject.MemberID); m != nil {
			f.Subject.Placement = PlacementOf(m)
		}
		if f.Severity > report.Info && !f.AboutConfig {
			step := in.dumpStep(f, members)
			in.addPods(f, members, in.addThreads(f, members, step))
		}
		in.addRollout(r, f)
	}
	return out
}

// membersAtFault lists the members, present or past, that a finding is about. Its subject comes first.
func (in Input) membersAtFault(f *Finding) (members []*snapshot.Member) {
	if m := in.MemberByID(f.Subject.MemberID); m != nil {
		members = append(members, m)
	}
	var others []*snapshot.Member
	switch f.Cause {
	case blockedMember:
		others = mapped(ownersOf(f.Scope), func(m *measure.Member) *snapshot.Member { return &m.Member })
	case evictions:
		others = mapped(ownersOf(f.Affects), func(m *measure.Member) *snapshot.Member { return &m.Member })
	case noConsumers, missingMembers:
		others = mapped(lastToLeave(in.Group), func(d *measure.Departure) *snapshot.Member { return d.Member })
	default:
	}
	return append(members, filter(others, func(m *snapshot.Member) bool { return m.ID != f.Subject.MemberID })...)
}

// noStep is the index of a step that a fix does not have.
const noStep = -1

// dumpStep finds the step that asks for a dump. What that step goes on to advise becomes the next one.
func (in Input) dumpStep(f *Finding, members []*snapshot.Member) int {
	client := in.LiveClient.Client
	if len(members) > 0 {
		client = in.ClientOf(members[0])
	}
	at := slices.IndexFunc(f.Fix, func(step string) bool { return strings.Contains(step, client.Facts().StackDump) })
	if at == noStep {
		return noStep
	}
	if ask, then, goesOn := strings.Cut(f.Fix[at], ". Then "); goesOn {
		f.Fix = slices.Replace(f.Fix, at, at+1, ask+".", "Then "+then)
	} else if !strings.HasSuffix(ask, client.Facts().StackDump+".") {
		return noStep // it is bound up with other advice
	}
	return at
}

// runAt is [Finding.run] for any step.
func (f *Finding) runAt(step int, command string) {
	earlier := len(filter(f.Commands, func(known string) bool {
		return slices.ContainsFunc(f.Fix[:step], func(words string) bool { return strings.HasSuffix(words, known) })
	}))
	f.Fix[step] = strings.TrimRight(f.Fix[step], ".:") + report.CommandMark + command
	f.Commands = slices.Insert(f.Commands, earlier, command)
}

// dropAlternatives forgets the other causes that further evidence has ruled out.
func (f *Finding) dropAlternatives(ruledOut func(report.Alternative) bool) {
	f.Alternatives = slices.DeleteFunc(f.Alternatives, ruledOut)
}
