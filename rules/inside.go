package rules

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// LookInside adds what pods and thread dumps show to findings that rest on other evidence. It changes
// their words and their steps, and never their severity: a dump is one instant, and may be a sibling's.
func (r *Rule) LookInside(in Input, out Outcome) Outcome {
	dumpsWithoutCluster := in.Snapshot.Taken == 0 && len(in.Snapshot.Dumps) > 0
	if r == &pollStalled && dumpsWithoutCluster {
		return in.judgeDumpsAlone()
	}
	for i := range out.Findings {
		f := &out.Findings[i]
		if in.Snapshot.PodList.Given() {
			in.placeSubject(f)
			in.addRollout(r, f)
		}
		if !f.isLiveTrouble() {
			continue
		}
		members := in.membersAtFault(f)
		step, client := in.dumpStep(f, members)
		if step != noStep && len(in.Snapshot.Dumps) == 0 && len(client.Family.Runtimes()) > 0 {
			f.Fix[step] += " With --threads, kdoctor reads it and names the line."
		}
		in.addPods(f, members, in.addThreads(f, members, step))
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

// dumpStep finds the step that asks for a dump and for nothing else, and gives the client that it is for.
func (in Input) dumpStep(f *Finding, members []*snapshot.Member) (int, clients.Client) {
	client := in.LiveClient.Client
	if len(members) > 0 {
		client = in.ClientOf(members[0])
	}
	ask := client.Facts().StackDump + "."
	return slices.IndexFunc(f.Fix, func(step string) bool { return strings.HasSuffix(step, ask) }), client
}
