package logs

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// sighting is what one line says by itself. What it means depends on the lines around it in time.
type sighting struct {
	*form
	stamp  stamp
	line   int64
	stream *stream
	// kind and cause are the message's, or those that its detail gives.
	kind  snapshot.LogKind
	cause snapshot.LogCause

	generation                      int32
	group, client, member, instance string
	// handle is librdkafka's name for one consumer of a process.
	handle string
	// topic is the one that was refused, and byProducer says that it was refused to a producer.
	topic      string
	byProducer bool
	// reminder is the message's, or what its detail gives.
	reminder bool
	// value is a version, the value of a setting, or the key that has a bad one.
	value string
	// config is a Java consumer's dump, and doomed says that Java will refuse it.
	config *snapshot.ConsumerConfig
	doomed bool
}

// phase orders the lines that have the same time as one thing leads to the next,
// since their order in the file may be that of an export.
type phase int32

const (
	starts phase = iota
	configures
	givesVersion
	learns
	isStopped
	isStoppedAgain
	isPutOut
	seemsPutOut
	leaves
	failsOtherwise
	rejoins
	works
)

func (s *sighting) phase() phase {
	switch s.role {
	case dumpStart:
		return starts
	case setting:
		return configures
	case versionTag:
		return givesVersion
	case takeover, rebalancing, discovery, assigns, subscribes, sendFailed:
		return learns
	case unsure:
		return seemsPutOut
	case sessionEnd:
		return leaves
	default:
	}
	switch s.kind {
	case snapshot.LogMembershipLost:
		return isPutOut
	case snapshot.LogCleanLeave, snapshot.LogUnexplainedLeave:
		return leaves
	case snapshot.LogCommitFailed, snapshot.LogCoordinatorLost:
		return failsOtherwise
	case snapshot.LogRebalance, snapshot.LogGeneration, snapshot.LogJoined, "":
		switch {
		case s.role == joined:
			return works
		case s.reminder:
			return learns
		}
		return rejoins
	case snapshot.LogCooperative:
		return works
	default:
		if s.role == echo {
			return isStoppedAgain
		}
		return isStopped
	}
}

// step orders the generations of one moment, and the rebalances that end them.
func (s *sighting) step() int64 {
	if s.kind == snapshot.LogRebalance {
		return 2*int64(s.generation) + 1
	}
	return 2 * int64(s.generation)
}

// inOrder lists the sightings oldest first, in an order that does not depend on
// that of the lines. Those without a time stay as they are.
func inOrder(sightings []sighting, r reading) []*sighting {
	type key struct {
		at snapshot.Time
		// rank has the phase, the step and the row, in that order of weight.
		rank         int64
		names, index uint32
		stream       *stream
	}
	keys := make([]key, len(sightings))
	var text []byte
	for i := range sightings {
		s := &sightings[i]
		if keys[i] = (key{at: s.stamp.at[r], index: uint32(i), stream: s.stream}); keys[i].at == 0 {
			continue
		}
		// Any fixed order of the names will do, and that of their checksum is quick to compare.
		text = text[:0]
		for _, name := range [...]string{s.group, s.client, s.member, string(s.cause)} {
			text = append(text, name...)
		}
		keys[i].rank, keys[i].names = int64(s.phase())<<48|s.step()<<12|int64(s.row), crc32.Checksum(text, castagnoli)
	}
	slices.SortFunc(keys, func(a, b key) int {
		switch {
		case a.at != b.at:
			return cmp.Compare(a.at, b.at)
		case a.rank != b.rank:
			return cmp.Compare(a.rank, b.rank)
		case a.names != b.names:
			return cmp.Compare(a.names, b.names)
		case a.at != 0 && a.stream != b.stream:
			return strings.Compare(a.stream.name, b.stream.name)
		}
		return cmp.Compare(a.index, b.index)
	})
	ordered := make([]*sighting, len(keys))
	for i, k := range keys {
		ordered[i] = &sightings[k.index]
	}
	return ordered
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// moment is the place of a line in its log. The zero value is never.
type moment struct {
	at   snapshot.Time
	line int64
}

func momentOf(e *snapshot.LogEvent) moment { return moment{e.At, e.Line} }

// burstLines stands for any short time in a log without times: it is as long as a stack trace.
const burstLines = 100

// within reports whether another moment is no further away than a time.
func (m moment) within(d time.Duration, other moment) bool {
	switch {
	case m.line == 0:
		return false
	case other.at == 0:
		return other.line-m.line <= burstLines
	}
	return other.at.Sub(m.at).Abs() <= d
}
