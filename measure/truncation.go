package measure

import "github.com/kdoctor/kdoctor/snapshot"

// truncatedShare is the most of a log that is taken to have been cut off its end. A new leader
// lacks the last moments of a log, whereas a topic that was made again is short of all of it.
const truncatedShare = 0.1

// LooksTruncated reports whether a commit is past the log end by so little that the log has probably lost its end.
func (p *Partition) LooksTruncated() bool {
	return p.Committed > p.End && p.Topic.Recreated == 0 && float64(p.Committed-p.End) <= truncatedShare*float64(p.End-p.Start)
}

// EarliestMove is the earliest of the times at which the partitions' commits last moved. It is 0 unless each was seen to.
func EarliestMove(partitions []*Partition) snapshot.Time {
	earliest := snapshot.MaxTime
	for _, p := range partitions {
		earliest = min(earliest, p.Moved())
	}
	return earliest
}
