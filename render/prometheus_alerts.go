package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kdoctor/kdoctor/report"
)

// This file has the series that an alert is routed and worded by. No label holds
// a figure, since an alert starts anew whenever its series does.

var (
	ownerMetric       = describe("group_owner", "Always 1; the labels are the policy's.", "group", "owner", "runbook")
	sharedMetric      = describe("shared_cause_groups", "Groups that one cause holds back. It has an owner if they all have the same.", "key", "kind", "severity", "owner")
	groupSharedMetric = describe("group_shared_cause", "1 if the group's causes of this rule and severity all come from a shared cause.", "group", "rule", "severity", "key")

	causeInfoMetric  = describe("group_cause_info", "Always 1; the labels say what an open cause is about, and where its page is.", "group", "rule", "severity", "subject", "page")
	sharedInfoMetric = describe("shared_cause_info", "Always 1; the labels say what a shared cause is about, and where its page is.", "key", "subject", "page")
)

// mostSubjects is how many members or partitions one label names.
const mostSubjects = 3

// An alarm is what one alert stands for: a group's causes of one rule and severity.
type alarm struct {
	group    *report.Group
	findings []*report.Finding
}

func (a alarm) labels(more ...string) []string {
	return append([]string{Safe(orZero(a.group.Name)), Safe(a.findings[0].Rule), a.findings[0].Severity.String()}, more...)
}

// alarms leaves out symptoms, information and what is excused.
func alarms(r *report.Report) (all []alarm) {
	type kind struct {
		group, rule string
		severity    report.Severity
	}
	index := map[kind]int{}
	for i := range r.Groups {
		g := &r.Groups[i]
		for j := range g.Findings {
			f := &g.Findings[j]
			if f.CausedBy != nil || f.Severity == report.Info || f.Excused != nil {
				continue
			}
			k := kind{Safe(orZero(g.Name)), f.Rule, f.Severity}
			if _, known := index[k]; !known {
				index[k], all = len(all), append(all, alarm{group: g})
			}
			all[index[k]].findings = append(all[index[k]].findings, f)
		}
	}
	return all
}

func (out gauges) sharedCauses(r *report.Report) {
	if len(r.SharedCauses) == 0 {
		return
	}
	causeOf := map[string]*report.SharedCause{}
	for i := range r.SharedCauses {
		for _, fingerprint := range r.SharedCauses[i].Fingerprints {
			causeOf[fingerprint] = &r.SharedCauses[i]
		}
	}
	groups, severities := map[*report.SharedCause]map[*report.Group]bool{}, map[*report.SharedCause]report.Severity{}
	for _, a := range alarms(r) {
		whole := true
		for _, f := range a.findings {
			cause := causeOf[f.Fingerprint]
			if cause == nil {
				whole = false
				continue
			}
			if groups[cause] == nil {
				groups[cause] = map[*report.Group]bool{}
			}
			groups[cause][a.group], severities[cause] = true, max(severities[cause], f.Severity)
		}
		if whole {
			out.set(groupSharedMetric, 1, a.labels(keyLabel(causeOf[a.findings[0].Fingerprint]))...)
		}
	}
	for cause, held := range groups {
		out.set(sharedMetric, float64(len(held)), keyLabel(cause), Safe(string(cause.Kind)), severities[cause].String(), Safe(commonOwner(held)))
	}
}

// keyLabel tells shared causes apart without naming a host, which metrics do only under --pages.
func keyLabel(c *report.SharedCause) string {
	if c.Kind == report.SharedBroker || c.Kind == report.SharedMoment {
		return Safe(c.Key)
	}
	sum := sha256.Sum256([]byte(c.Key))
	return fmt.Sprintf("%s/%x", Safe(string(c.Kind)), sum[:4])
}

func commonOwner(groups map[*report.Group]bool) (owner string) {
	for g := range groups {
		if g.Owner == "" || owner != "" && owner != g.Owner {
			return ""
		}
		owner = g.Owner
	}
	return owner
}

// Subjects is a Prometheus collector of what each open cause is about, and of the path of
// its page. Unlike [Metrics], it names members, hosts and partitions.
type Subjects func() *report.Report

// Describe sends nothing, as that of [Metrics] does.
func (Subjects) Describe(chan<- *prometheus.Desc) {}

// Collect sends a series for each alert that the current report can raise.
func (s Subjects) Collect(ch chan<- prometheus.Metric) {
	r, out := s(), gauges(ch)
	for _, a := range alarms(r) {
		out.set(causeInfoMetric, 1, a.labels(Safe(a.subject()), "/"+GroupPath(orZero(a.group.Name)))...)
	}
	for i := range r.SharedCauses {
		c, subject := &r.SharedCauses[i], ""
		if c.Kind != report.SharedMoment {
			subject = strings.Replace(c.Key, "/", " ", 1)
		}
		out.set(sharedInfoMetric, 1, keyLabel(c), Safe(subject), "/")
	}
}

func (a alarm) subject() string {
	var names []string
	for _, f := range a.findings {
		if name := subjectName(f); name != "" && !slices.Contains(names, name) {
			if len(names) == mostSubjects {
				return strings.Join(names, ", ") + " and more"
			}
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// subjectName is "pod shop/billing-7d9f", "orders-3 on 10.0.0.7", "partition orders-5 of" one of those, or "broker 2".
func subjectName(f *report.Finding) string {
	s := &f.Subject
	member := cmp.Or(s.ClientID, s.Host)
	switch {
	case s.Pod != "":
		member = "pod " + strings.TrimPrefix(s.Namespace+"/"+s.Pod, "/")
	case s.ClientID != "" && s.Host != "":
		member += " on " + s.Host
	}
	switch {
	case f.Origin.BrokersBlamed && len(f.Origin.Brokers) == 1:
		return report.BrokerName(f.Origin.Brokers[0])
	case s.Partition != nil && member != "":
		return "partition " + partitionName(s.Topic, *s.Partition) + " of " + member
	case s.Partition != nil:
		return "partition " + partitionName(s.Topic, *s.Partition)
	case member == "" && s.Topic != "":
		return "topic " + s.Topic
	default:
		return member
	}
}
