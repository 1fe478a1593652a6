package snapshot

import "cmp"

// CommitLog is what lookups by time showed of one partition of __consumer_offsets. Together
// they show whether other groups committed while one did not. Its times are the broker's.
type CommitLog struct {
	Partition int32 `json:"partition"`
	// Marks are sorted by Asked.
	Marks []Mark `json:"marks"`
}

// Mark is the first record of a log at or after a time.
type Mark struct {
	Asked Time `json:"asked"`
	// Stamp is 0 if no record is that new.
	Stamp Time `json:"stamp,omitzero"`
	// Epoch is the leader epoch in which the record was written. It rises when the leader restarts or is replaced.
	Epoch int32 `json:"epoch,omitzero"`
}

func (l *CommitLog) validate() error {
	return cmp.Or(
		rising("lookups", l.Marks, func(m *Mark) Time { return m.Asked }),
		each(l.Marks, func(m *Mark) error { return cmp.Or(span("a lookup", 0, m.Asked), span("a lookup", 0, m.Stamp)) }),
	)
}
