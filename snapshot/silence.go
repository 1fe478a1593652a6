package snapshot

import (
	"cmp"
	"time"
)

// SilentAfter is how long a topic must have had no record for its past to be looked up.
// It is the one age between 30 s and an hour that is asked for on all but the largest clusters.
const SilentAfter = 10 * time.Minute

// Silence is the past of a topic that has had no record for SilentAfter. Its times are record timestamps.
type Silence struct {
	// Access is StatusAbsent if the topic has no past to judge the silence by.
	Access Access `json:"access"`
	// First is the oldest record that was found, and Last the newest, to within a hundredth of its age.
	First Time `json:"first,omitzero"`
	Last  Time `json:"last,omitzero"`
	// LastHour counts the offsets of the hour up to Last. It is 0 where the first lookups showed a gap as long as this one.
	LastHour int64 `json:"last_hour,omitzero"`
	// Lookups counts the times between First and Last that were looked up, and
	// LongestWait is the longest that the next record came after one of them.
	Lookups     int           `json:"lookups,omitzero"`
	LongestWait time.Duration `json:"longest_wait_ns,omitzero"`
}

func (s *Silence) validate() error {
	if s == nil {
		return nil
	}
	return cmp.Or(
		accesses(s.Access), durations(s.LongestWait),
		span("its silence", s.First, s.Last),
		unless(s.LastHour >= 0 && s.Lookups >= 0, "its silence has a negative count"),
	)
}
