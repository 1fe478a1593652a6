package grade

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// forecastError is how far off, in seconds, a forecast of an eviction may be: a member can
// work for one commit interval after its last commit, and it takes a heartbeat to notice the limit.
const forecastError = 10

// Fate is what became of the member at fault after an examination.
type Fate struct {
	// EvictedIn is the seconds from the end of the examination to its eviction. It is
	// nil if the member was still in the group well after its poll limit.
	EvictedIn *float64 `json:"evicted_in_seconds"`
}

// orderedRestart matches a sentence that tells a person to restart something, with no condition before it.
var orderedRestart = regexp.MustCompile(`^(Then restart|Restart)\b`)

// falseAdvice holds the state, the forecast and the steps of a finding against what was done to the member, and what became of it.
func (r Run) falseAdvice(f report.Finding) string {
	if states := f.Evidence["member_states"].Strings(); r.Truth.State != "" && len(states) > 0 && !slices.Contains(states, r.Truth.State) {
		return fmt.Sprintf("the member is %s, and was taken to be one of %v", r.Truth.State, states)
	}
	for _, step := range f.Fix {
		if r.Truth.RestartWontHelp && slices.ContainsFunc(strings.Split(step, ". "), orderedRestart.MatchString) {
			return "a restart would not help, and is advised: " + step
		}
	}
	forecast, given := f.Evidence["eviction_in_seconds"].Float()
	switch {
	case r.Fate == nil, !given:
	case r.Fate.EvictedIn != nil && math.Abs(forecast-*r.Fate.EvictedIn) > forecastError:
		return fmt.Sprintf("the eviction was forecast in %.0f s, and came in %.0f s", forecast, *r.Fate.EvictedIn)
	case r.Fate.EvictedIn == nil && !slices.ContainsFunc(f.Details, func(sentence string) bool { return strings.HasPrefix(sentence, "If it is blocked") }):
		return "an eviction was forecast without a condition, and did not come"
	}
	return ""
}
