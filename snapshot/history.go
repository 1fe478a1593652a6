package snapshot

import "time"

// History is a group's past, read from its __consumer_offsets partition. Its
// times are the broker's clock, except where a field says otherwise.
type History struct {
	Access Access `json:"access"`
	// From starts the span in which every record was read and none had been
	// compacted away. Complete says that nothing since Snapshot.Since ago is
	// missing, as is also so for a group that is younger than that.
	From     Time `json:"from,omitzero"`
	Complete bool `json:"complete,omitzero"`
	// Through is kdoctor's clock when the read last reached the high
	// watermark, and 0 if it never did. Only up to then is a missing commit
	// evidence.
	Through Time `json:"through,omitzero"`
	// Newest is the time of the partition's newest record, of any group.
	Newest Time `json:"newest,omitzero"`
	// Arrival is a record, of any group, that the coordinator was seen to write. It is
	// looked for only while Newest leaves a doubt of the coordinator's clock.
	Arrival Arrival `json:"arrival,omitzero"`

	// Throttled is the longest pause that a quota imposed on kdoctor's own fetches.
	// It explains a history that is not Complete.
	Throttled time.Duration `json:"throttled_ns,omitzero"`

	// Generations starts with the last one before From, if that was found.
	Generations []Generation `json:"generations,omitempty"`
	// Commits has every commit since From, also those of an unchanged
	// offset, thinned to the last of each second. Before them comes the
	// last earlier commit of the partition, if the read passed it.
	// A share group has none, since its progress is kept in another topic.
	Commits []Commits `json:"commits,omitempty"`
	// Removed has a point for each time since From that a commit expired or was
	// deleted: when that was, and the offset that it had. Commits starts anew then.
	// The offset is NoOffset if that commit is older than all that was read.
	Removed []Commits `json:"removed,omitempty"`
}

// Arrival is a record that was written between two times on kdoctor's clock, and
// the time that its writer gave it. The zero value is none.
type Arrival struct {
	Stamp Time `json:"stamp"`
	After Time `json:"after"`
	By    Time `json:"by"`
}

// Generation is a group's membership from one rebalance to the next: a
// classic generation or the epoch of a KIP-848, streams or share group. A classic group repeats a
// number when a static member is replaced, and skips one when a round is
// abandoned.
type Generation struct {
	At       Time      `json:"t"`
	Number   int32     `json:"number"`
	Type     GroupType `json:"type"`
	Assignor string    `json:"assignor,omitempty"`
	// Members is empty when the group was. A KIP-848 member is listed with
	// the assignment and epoch that it last had before the next generation,
	// and with its ID alone if it joined before anything that was read.
	Members []Member `json:"members,omitempty"`
}
