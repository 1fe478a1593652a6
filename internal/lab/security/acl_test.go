package security

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
)

func describe() *kadm.ACLBuilder { return kadm.NewACLs().Operations(kadm.OpDescribe) }

// grants are each user's ACLs. Those of doctor and thorough are the ones that
// docs/connecting.md gives.
var grants = map[string][]*kadm.ACLBuilder{
	"doctor": {describe().Groups("billing").Topics("invoices")},
	"thorough": {
		describe().Groups("billing").Topics("invoices"),
		kadm.NewACLs().Operations(kadm.OpRead).Topics(lab.OffsetsTopic),
		kadm.NewACLs().Operations(kadm.OpDescribeConfigs).Clusters().Topics("invoices"),
	},
	"lister": {describe().Clusters().Groups("billing").Topics("invoices")},
	"clerk":  {describe().Groups("*").Topics("invoices")},
	"nobody": nil,
}

// createGroups leaves billing caught up on invoices, payroll abandoned behind a
// backlog on salaries, and a live group of each protocol on both topics.
func (s *site) createGroups(t *testing.T) {
	for user, acls := range grants {
		for _, acl := range acls {
			created, err := s.Admin.CreateACLs(t.Context(), acl.Allow("User:"+user).ResourcePatternType(kadm.ACLPatternLiteral))
			lab.Must(t, err)
			for _, result := range created {
				lab.Must(t, result.Err)
			}
		}
	}
	// A broker applies these in order, so the topics show that the ACLs hold.
	s.CreateTopic(t, "invoices", 2, nil)
	s.CreateTopic(t, "salaries", 2, nil)
	s.Commit(t, "billing", s.EndOffsets(t, "invoices"))
	s.Commit(t, "payroll", s.EndOffsets(t, "salaries"))
	s.Fill(t, lab.Traffic{Topic: "salaries"}, 1000)

	for group, options := range map[string][]kgo.Opt{"classic": nil, "kip-848": {kgo.ServerSideBalancer()}} {
		s.Commit(t, group, s.EndOffsets(t, "invoices", "salaries"))
		assigned := make(chan struct{}, 1)
		s.NewClient(t, append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics("invoices", "salaries"),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
				if len(partitions["salaries"]) > 0 && len(assigned) == 0 {
					assigned <- struct{}{}
				}
			}))...)
		lab.WaitFor(t, group+" to get its partitions", func() bool { return len(assigned) > 0 })
	}
}

func (s *site) checkAs(t *testing.T, user string, args ...string) lab.Result {
	t.Helper()
	file := writeProperties(t, rdSASL+"sasl.mechanism=PLAIN\nsasl.username="+user+"\nsasl.password="+password)
	return s.check(t, s.ListenerAddr("LOGIN"), file, nil, append(args, "--window", "0")...)
}

func (s *site) testLeastACLs(t *testing.T) {
	for user, want := range map[string]string{"doctor": "denied", "thorough": "ok"} {
		group := s.checkAs(t, user, "--group", "billing").Group(t)
		if group.Verdict != report.Pass || group.Lag.Records == nil || len(group.Partitions) != 2 {
			t.Errorf("%s does not see billing whole and healthy: %+v", user, group)
		}
		for source, acl := range map[string]string{"history": "Read on topic " + lab.OffsetsTopic, "broker-config": "DescribeConfigs"} {
			i := slices.IndexFunc(group.Sources, func(s report.Source) bool { return s.Source == source })
			if i < 0 || group.Sources[i].Status != want || want == "denied" && !strings.Contains(group.Sources[i].Reason, acl) {
				t.Errorf("%s: want %s %s, and %q named if denied: %+v", user, source, want, acl, group.Sources)
			}
		}
	}
}

func (s *site) testMissingACLs(t *testing.T) {
	type verdicts map[string]report.Verdict
	const pass, blind = report.Pass, report.Inconclusive
	for _, c := range []struct {
		name, user, args string
		exit             int
		groups           verdicts
		names            string
	}{
		{"the only group", "nobody", "--group billing", 2, verdicts{}, "Describe on group billing"},
		{"every group", "nobody", "--all", 2, verdicts{}, "may not Describe"},
		{"one named group of two", "doctor", "--group billing --group payroll", 3, verdicts{"billing": pass, "payroll": blind}, "Describe on group payroll"},
		{"groups that are listed", "lister", "--all", 3, verdicts{"billing": pass, "payroll": blind, "classic": blind, "kip-848": blind}, "Describe on group payroll"},
		{"groups that are not listed", "doctor", "--all", 0, verdicts{"billing": pass}, "there may be others"},
		{"a login that may describe every group", "clerk", "--group-regex billing", 0, verdicts{"billing": pass}, ""},
		{"a login that may describe the cluster", "lister", "--group-regex billing", 0, verdicts{"billing": pass}, ""},
		{"one topic of a classic group", "clerk", "--group classic", 3, verdicts{"classic": blind}, "Describe on topic salaries"},
		{"one topic of a KIP-848 group", "clerk", "--group billing --group kip-848", 3, verdicts{"billing": pass, "kip-848": blind}, "Describe on every topic of group kip-848"},
		{"the only topic of an abandoned group", "clerk", "--group payroll", 3, verdicts{"payroll": blind}, "Describe on every topic of group payroll"},
		{"history that is required", "doctor", "--group billing --require history", 3, verdicts{"billing": blind}, "Read on topic " + lab.OffsetsTopic},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := s.checkAs(t, c.user, strings.Fields(c.args)...)
			found := result.Report(t)
			got, reasons := verdicts{}, fmt.Sprint(found.Error, found.Notes)
			for _, group := range found.Groups {
				got[*group.Name] = group.Verdict
				reasons += fmt.Sprint(group.Rules, group.Sources, group.Notes)
			}
			if found.GroupsMayBeHidden != (c.name == "groups that are not listed") {
				t.Errorf("groups_may_be_hidden is %t", found.GroupsMayBeHidden)
			}
			if diff := cmp.Diff(c.groups, got); diff != "" || result.ExitCode != c.exit || !strings.Contains(reasons, c.names) {
				t.Errorf("exit %d, want %d and a reason with %q\n%s%s", result.ExitCode, c.exit, c.names, diff, reasons)
			}
		})
	}
}
