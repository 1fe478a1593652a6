package snapshot

import "time"

// Topic is a topic that a group subscribes to, holds or has commits on.
type Topic struct {
	Name string `json:"name"`
	// Access is StatusAbsent for a topic that does not exist.
	Access Access `json:"access"`
	// Recreated is when its id was seen to change; the offsets start anew then.
	Recreated  Time          `json:"recreated,omitzero"`
	Settings   TopicSettings `json:"settings,omitzero"`
	Partitions []Partition   `json:"partitions,omitempty"`
	// Silence is set for a topic that has had no record for SilentAfter.
	Silence *Silence `json:"silence,omitempty"`
}

// TopicSettings are the topic settings that bear on lag.
type TopicSettings struct {
	Access Access `json:"access,omitzero"`
	// Deletes and Compacts are the cleanup policy.
	Deletes  bool `json:"deletes,omitzero"`
	Compacts bool `json:"compacts,omitzero"`
	// Retention and RetentionBytes are 0 when there is no limit.
	Retention      time.Duration `json:"retention_ns,omitzero"`
	RetentionBytes int64         `json:"retention_bytes,omitzero"`
	// Retention deletes whole segments. A segment is closed when it reaches
	// SegmentBytes or spans SegmentAge (segment.ms). 0 is unknown.
	SegmentBytes int64         `json:"segment_bytes,omitzero"`
	SegmentAge   time.Duration `json:"segment_age_ns,omitzero"`
	// Tiered says that older segments move to remote storage. They count towards
	// RetentionBytes, but not in a partition's Size.
	Tiered bool `json:"tiered,omitzero"`
	// AppendTime says that the broker stamps the records, not the producer.
	AppendTime bool `json:"append_time,omitzero"`
	// MinInSync is min.insync.replicas; 0 is unknown.
	MinInSync int `json:"min_isr,omitzero"`
}

// Partition is a partition's log over time. Within a sample it is read after
// the commits, so that a commit cannot seem to be past the end.
type Partition struct {
	ID int32 `json:"id"`
	// Access is the outcome of the latest attempt to read the offsets, and
	// Seen the last time that one succeeded.
	Access Access `json:"access"`
	Seen   Time   `json:"seen,omitzero"`
	// Placements says which brokers held it. It is known also where the offsets are not.
	Placements Placements `json:"placements,omitempty"`
	// Start is the log start, End the high watermark and Stable the last
	// stable offset, which is read no earlier than End.
	Start  Series `json:"start,omitempty"`
	End    Series `json:"end,omitempty"`
	Stable Series `json:"stable,omitempty"`
	// TimeIndex date the log, without fetching a record. They are sorted by Asked.
	TimeIndex []TimeIndexEntry `json:"marks,omitempty"`
	// Keys is set only when the user asked for records to be sampled.
	Keys *KeySample `json:"keys,omitempty"`
	// Size, Producers and Remainders are set only where a group's backlog calls
	// for them. Remainders are sorted by From.
	Size       *Size       `json:"size,omitempty"`
	Producers  *Producers  `json:"producers,omitempty"`
	Remainders []Remainder `json:"remainders,omitempty"`
}

// Size is what a log takes on its leader's disk. It is asked for where a group is
// behind and the topic has a size limit, or a fetch quota may apply to the group.
type Size struct {
	Access Access `json:"access"`
	At     Time   `json:"t,omitzero"`
	Bytes  int64  `json:"bytes,omitzero"`
	// Start and End are the log's ends just before At. The oldest segment counts
	// whole, also when Start lies within it.
	Start int64 `json:"start,omitzero"`
	End   int64 `json:"end,omitzero"`
}

// TimeIndexEntry is the answer to "which is the first record stamped Asked or later?".
// Every record below Offset is older than Asked. If no record is that new,
// Offset is the log end and Stamp is 0.
type TimeIndexEntry struct {
	Asked  Time  `json:"asked"`
	Offset int64 `json:"o"`
	Stamp  Time  `json:"stamp,omitzero"`
}

// KeySample counts the keys of some of a partition's unread records.
type KeySample struct {
	Access   Access `json:"access"`
	Records  int    `json:"records,omitzero"`
	Keyless  int    `json:"keyless,omitzero"`
	Distinct int    `json:"distinct,omitzero"`
	// Hottest has the most frequent keys, most frequent first.
	Hottest []KeyCount `json:"hottest,omitempty"`
}

// KeyCount is how often a key occurred. Key is a hash unless the user asked
// to see keys.
type KeyCount struct {
	Key     string `json:"key"`
	Records int    `json:"records"`
}
