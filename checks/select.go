package checks

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kdoctor/kdoctor/rules"
)

// SelectRules gives the rules that match a pattern of only, or all if there is
// none, less those that match one of ignore.
func SelectRules(only, ignore []string) ([]*rules.Rule, error) {
	wanted, err := MatchRules(only)
	if err != nil {
		return nil, err
	}
	unwanted, err := MatchRules(ignore)
	if err != nil {
		return nil, err
	}
	selected := slices.DeleteFunc(rules.All(), func(r *rules.Rule) bool {
		return slices.Contains(unwanted, r) || (len(only) > 0 && !slices.Contains(wanted, r))
	})
	if len(selected) == 0 {
		return nil, errors.New("--only and --ignore leave no rule to run")
	}
	return selected, nil
}

// MatchRules finds the rules that ids or globs such as "lag/*" name. One that
// names none is an error, so that a typo cannot switch a gate off.
func MatchRules(patterns []string) ([]*rules.Rule, error) {
	var matched []*rules.Rule
	// An id is one name, so a star may run over its slash.
	flat := strings.NewReplacer("/", " ").Replace
	for _, pattern := range patterns {
		pattern = strings.ToLower(strings.TrimSpace(pattern))
		before := len(matched)
		for _, rule := range rules.All() {
			ok, err := path.Match(flat(pattern), flat(rule.ID))
			if err != nil {
				return nil, fmt.Errorf("%q is not a valid glob", pattern)
			}
			if ok {
				matched = append(matched, rule)
			}
		}
		if len(matched) == before {
			return nil, fmt.Errorf("no rule matches %q; did you mean %s? (kdoctor rules lists them)", pattern, nearestRule(pattern))
		}
	}
	return matched, nil
}

func nearestRule(typed string) string {
	all := rules.All()
	if slices.ContainsFunc(all, func(r *rules.Rule) bool { return strings.HasPrefix(r.ID, typed+"/") }) {
		return typed + "/*"
	}
	distance := func(r *rules.Rule) int {
		_, name, _ := strings.Cut(r.ID, "/")
		return min(levenshtein.ComputeDistance(typed, r.ID), levenshtein.ComputeDistance(typed, name))
	}
	return slices.MinFunc(all, func(a, b *rules.Rule) int { return distance(a) - distance(b) }).ID
}
