package incident_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// nightWith is the night of faults, with a change to the members of each generation of each group.
func nightWith(t *testing.T, change func(members []snapshot.Member)) *snapshot.Snapshot {
	snap := load(t, "night-of-faults")
	for _, g := range snap.Groups {
		for _, generation := range g.History.Generations {
			change(generation.Members)
		}
	}
	return snap
}

func wantWarningInMany(t *testing.T, digest *report.Digest, rule string) {
	t.Helper()
	const enoughForAMoment = 3
	warned := slices.DeleteFunc(slices.Clone(digest.Groups), func(g report.GroupPast) bool { return !slices.ContainsFunc(g.Entries, row{what: rule}.fits) })
	if len(warned) < enoughForAMoment {
		t.Errorf("only %d groups have a row for %s", len(warned), rule)
	}
}

func TestUnequalTimeoutsAreNoCauseOfAnIncident(t *testing.T) {
	digest := digestOf(t, nightWith(t, func(members []snapshot.Member) {
		for i := range members {
			if strings.HasSuffix(members[i].ClientID, "-1") {
				members[i].SessionTimeout /= 2
			}
		}
	}))
	wantWarningInMany(t, digest, "timeout/drift")
	for _, g := range digest.Groups {
		if g.Fate == report.Hurt && g.Cause.Rule == "timeout/drift" {
			t.Errorf("it is given as the cause for %s", *g.Group)
		}
	}
	if causes := digest.SharedCauses; len(causes) != 1 || !slices.Equal(causes[0].Groups, []string{"audit", "ledger", "tax"}) {
		t.Errorf("the shared causes are %+v, want only the database", causes)
	}
}

func TestWhatIsOlderThanTheSpanDidNotBeginWithIt(t *testing.T) {
	snap := nightWith(t, func(members []snapshot.Member) {
		for i := 1; i < len(members); i++ {
			if len(members[0].Assigned) == 1 && len(members[i].Assigned) == 1 {
				all := &members[0].Assigned[0]
				all.Partitions = slices.Sorted(slices.Values(slices.Concat(all.Partitions, members[i].Assigned[0].Partitions)))
				members[i].Assigned = nil
			}
		}
	})
	// The groups formed at 13:25:24.
	span := report.Span{From: time.Date(2027, 1, 2, 13, 25, 50, 0, time.UTC), Until: time.Date(2027, 1, 2, 13, 28, 35, 0, time.UTC)}
	digest, err := incident.Digest(snap, checks.Options{}, func(time.Time) (report.Span, error) { return span, nil })
	if err != nil {
		t.Fatal(err)
	}
	wantWarningInMany(t, digest, "assignment/skew")
	for _, cause := range digest.SharedCauses {
		if !cause.Since.After(span.From) {
			t.Errorf("%q since %s, when the span began", cause.Summary, cause.Since)
		}
	}
}
