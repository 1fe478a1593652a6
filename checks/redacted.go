package checks

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot/redact"
)

// Redacted gives the options that judge a redacted snapshot as these judge the
// original. The names must have learnt that snapshot. Original is the report on
// it, which only a baseline needs.
func (o Options) Redacted(names *redact.Names, original *report.Report) Options {
	o.RunningAssignors = slices.Clone(o.RunningAssignors)
	for i, assignor := range o.RunningAssignors {
		o.RunningAssignors[i] = names.Words(assignor)
	}
	o.Given, o.Policy, o.Baseline = Given{}, o.Policy.redacted(names), o.Baseline.redacted(names, original)
	return o
}

func (p *Policy) redacted(names *redact.Names) *Policy {
	if p == nil {
		return nil
	}
	redacted := *p
	redacted.path, redacted.waivers = names.File(p.path), slices.Clone(p.waivers)
	groups, topics := names.Groups(), names.Topics()
	for i := range redacted.waivers {
		w := &redacted.waivers[i]
		w.group, w.topic, w.key = aliasesOf(w.group, groups, names.Group), aliasesOf(w.topic, topics, names.Topic), names.Words(w.key)
		// A person wrote the reason, and may have named anything in it.
		w.reason = "its reason is redacted"
	}
	redacted.expectations = slices.Clone(p.expectations)
	for i := range redacted.expectations {
		e := &redacted.expectations[i]
		e.groups = aliasesOf(e.groups, groups, names.Group)
		if e.contact != (contact{}) {
			e.contact = contact{owner: "redacted"}
		}
	}
	return &redacted
}

// aliasesOf matches the aliases of just those names that a pattern matches.
func aliasesOf(pattern *regexp.Regexp, names []string, alias func(string) string) *regexp.Regexp {
	if pattern == nil {
		return nil
	}
	const nothing = `[^\s\S]`
	matched := []string{nothing}
	// A consumer whose files name no group has the empty name.
	for _, name := range append([]string{""}, names...) {
		if pattern.MatchString(name) {
			matched = append(matched, regexp.QuoteMeta(alias(name)))
		}
	}
	return regexp.MustCompile(`^(?:` + strings.Join(matched, "|") + `)$`)
}

// redacted keeps the groups of the original report. A fingerprint is a hash of
// names, so it is made anew from the finding that has it in that report.
func (b *Baseline) redacted(names *redact.Names, original *report.Report) *Baseline {
	if b == nil {
		return nil
	}
	redacted := *b
	redacted.path, redacted.clusterID, redacted.groups = names.File(b.path), nil, map[string]*earlierGroup{}
	renewed := map[string]string{}
	for i := range original.Groups {
		for _, f := range original.Groups[i].Findings {
			f.Subject.Topic, f.Subject.Key = names.Topic(f.Subject.Topic), names.Words(f.Subject.Key)
			renewed[f.Fingerprint] = fingerprint(names.Group(nameOf(&original.Groups[i])), &f)
		}
	}
	for i := range original.Groups {
		name := nameOf(&original.Groups[i])
		if b.groups[name] == nil {
			continue
		}
		group := *b.groups[name]
		group.Name, group.Findings = names.Group(name), slices.Clone(group.Findings)
		for j := range group.Findings {
			group.Findings[j].Fingerprint = renewed[group.Findings[j].Fingerprint]
		}
		redacted.groups[group.Name] = &group
	}
	return &redacted
}
