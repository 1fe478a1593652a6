package checks

import (
	"reflect"
	"slices"
	"testing"
)

// A pattern or a path that Redacted does not know of would miss every alias, or show a name.
func TestRedactedKnowsEveryFieldOfAPolicy(t *testing.T) {
	for of, known := range map[reflect.Type][]string{
		reflect.TypeFor[Policy]():      {"Thresholds", "path", "waivers", "expectations", "read"},
		reflect.TypeFor[expectation](): {"name", "groups", "Expected", "client", "contact"},
		reflect.TypeFor[waiver]():      {"line", "rule", "ids", "group", "topic", "partition", "key", "reason", "expires", "until"},
	} {
		for field := range of.Fields() {
			if !slices.Contains(known, field.Name) {
				t.Errorf("carry %s.%s over to the aliases in redacted.go if it holds or matches names, and then list it here", of.Name(), field.Name)
			}
		}
	}
}
