package checks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/rules"
)

// expectation is what the owner of some groups expects of them.
type expectation struct {
	// name is as it was written, and groups what it matches.
	name   string
	groups *regexp.Regexp

	rules.Expected
	client clients.Client
	contact
}

// contact says whom to tell of a group's trouble, and where they look it up.
type contact struct{ owner, runbook string }

func (e *expectation) isGlob() bool { return strings.ContainsAny(e.name, "*?") }

// onlyContact reports whether an entry just says who owns a range of groups.
// That must not change a verdict, nor hide a later entry for one of them.
func (e *expectation) onlyContact() bool {
	return e.isGlob() && e.contact != contact{} && e.client == clients.Client{} && e.Expected == rules.Expected{Where: e.Where}
}

// contactOf takes the owner and the runbook each from the first matching entry that has one.
func (p *Policy) contactOf(group string) (c contact) {
	if p == nil || group == "" {
		return c
	}
	for i := range p.expectations {
		if e := &p.expectations[i]; e.contact != (contact{}) && e.groups.MatchString(group) {
			c = contact{cmp.Or(c.owner, e.owner), cmp.Or(c.runbook, e.runbook)}
		}
	}
	return c
}

// expectationOf gives the first entry that matches a group, or the zero expectation.
func (p *Policy) expectationOf(group string) expectation {
	if p == nil || group == "" {
		return expectation{}
	}
	i := slices.IndexFunc(p.expectations, func(e expectation) bool { return !e.onlyContact() && e.groups.MatchString(group) })
	if i < 0 {
		return expectation{}
	}
	e := p.expectations[i]
	e.Where = p.path + ":" + e.Where
	return e
}

// Expects reports whether a group should exist: it has an entry in the policy, and is not retired.
func (p *Policy) Expects(group string) bool {
	e := p.expectationOf(group)
	return e.groups != nil && !e.Retired
}

// NamedGroups lists the groups that the policy names without a glob, and expects to exist.
func (p *Policy) NamedGroups() (names []string) {
	if p == nil {
		return nil
	}
	for _, e := range p.expectations {
		if !e.isGlob() && p.Expects(e.name) {
			names = append(names, e.name)
		}
	}
	return names
}

func readExpectation(node *yaml.Node) (expectation, error) {
	e := expectation{Expected: rules.Expected{Where: strconv.Itoa(node.Line)}}
	keys := []string{"group", "members", "client", "max_behind", "runs_every", "retired", "owner", "runbook"}
	err := eachValue(node, keys, func(key, text string) (err error) {
		switch key {
		case "group":
			e.name, e.groups = text, Glob(text)
		case "members":
			if e.Members, err = strconv.Atoi(text); err != nil || e.Members < 1 {
				return fmt.Errorf("members must be a whole number above 0, not %q", text)
			}
		case "client":
			e.client, err = clients.Parse(text)
		case "max_behind":
			e.MaxBehind, err = parseDuration(key, text)
		case "runs_every":
			e.RunsEvery, err = parseDuration(key, text)
		case "retired":
			if yaml.Unmarshal([]byte(strings.ToLower(text)), &e.Retired) != nil {
				return fmt.Errorf("retired must be true or false, not %q", text)
			}
		case "owner":
			e.owner = strings.Join(strings.Fields(text), " ")
		case "runbook":
			e.runbook = strings.Join(strings.Fields(text), " ")
		}
		return err
	})
	switch {
	case err != nil:
	case e.groups == nil:
		err = errorAt(node, `the entry names no group; start it with "- group: "`)
	case e.Retired && (e.Members > 0 || e.RunsEvery > 0 || e.MaxBehind > 0):
		err = errorAt(node, "%s is retired, so it cannot have members, runs_every or max_behind; remove one or the other", e.name)
	}
	return e, err
}
