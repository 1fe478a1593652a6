package ordered

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

// What a waiting record and each of its headers cost beyond their contents.
const (
	recordOverhead = int64(unsafe.Sizeof(kgo.Record{}) + unsafe.Sizeof(task{}))
	headerOverhead = int64(unsafe.Sizeof(kgo.RecordHeader{}))
)

// enqueue takes in the result of a poll. Records of partitions that are not
// owned, or are being handed off, are dropped: their next owner fetches them.
func (s *scheduler) enqueue(fetches kgo.Fetches) {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, fetched := range topic.Partitions {
				if len(fetched.Records) > 0 {
					s.enqueuePartition(topicPartition{topic.Topic, fetched.Partition}, topic.TopicID, fetched)
				}
			}
		}
	}
}

func (s *scheduler) enqueuePartition(name topicPartition, topicID [16]byte, fetched kgo.FetchPartition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[name]
	if p == nil || p.state != active {
		return
	}
	p.log.topicID = topicID
	switch first := fetched.Records[0].Offset; {
	case p.next.Offset < 0:
		p.inherit(first, fetched.HighWatermark)
	case first < p.next.Offset:
		p = s.rewind(p, first)
	}
	p.highWatermark = fetched.HighWatermark
	s.add(p, fetched.Records)
	s.pauseIfFull(p)
	if s.intake >= s.cfg.MaxBytes {
		s.detachOld()
	}
	s.offer(p)
	s.wakeWorker()
}

// add appends records, which must not be empty, to the partition and its lanes.
func (s *scheduler) add(p *partition, records []*kgo.Record) {
	now := s.clock()
	p.lastRank = max(p.lastRank, s.serving)
	last := records[len(records)-1]
	p.next = kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}
	for _, r := range records {
		size := sizeOf(r)
		s.intake += size
		p.seen = p.seen.extend(horizonOf(r))
		finished := p.inherited != nil && p.finishedBefore(r)
		if r.Attrs.IsControl() {
			continue
		}
		if finished {
			s.totals.Inherited++
			continue
		}
		t := s.spare
		if t != nil {
			s.spare, t.successor = t.successor, nil
		} else {
			t = new(task)
		}
		p.lastRank++
		t.record, t.partition = r, p
		t.offset, t.epoch, t.size = r.Offset, r.LeaderEpoch, size
		t.lane, t.rank, t.arrived = s.laneOf(p, r), p.lastRank, now
		p.link(t)
		if ahead := s.lanes[t.lane]; ahead != nil {
			ahead.successor, t.blocked = t, true
		}
		s.lanes[t.lane] = t
	}
}

func (s *scheduler) laneOf(p *partition, r *kgo.Record) uint64 {
	switch s.cfg.Order {
	case ByKey:
		return p.salt + maphash.Bytes(s.seed, r.Key)
	case ByPartition:
		return p.salt
	default:
		return p.salt + uint64(r.Offset)
	}
}

func sizeOf(r *kgo.Record) int64 {
	size := recordOverhead + int64(len(r.Key)+len(r.Value))
	for _, h := range r.Headers {
		size += headerOverhead + int64(len(h.Key)+len(h.Value))
	}
	return size
}

// rewind starts a partition afresh after the client went back to offset, as it
// does when the log was truncated. Unfinished records below that offset will not
// be fetched again, so they are carried over.
func (s *scheduler) rewind(old *partition, offset int64) *partition {
	var kept []*kgo.Record
	for t := old.first; t != nil && t.offset < offset; t = t.later {
		kept = append(kept, t.record)
	}
	p := s.install(assignment{log: old.log, offset: -1})
	if len(kept) > 0 {
		s.add(p, kept)
	}
	s.totals.Rewinds++
	return p
}

// pauseIfFull and resumeIfRoom call the client under the scheduler's lock, so a
// pause cannot race with a handoff and outlive the assignment.
func (s *scheduler) pauseIfFull(p *partition) {
	if !p.paused() && (p.records >= s.cfg.MaxPartitionRecords || p.bytes >= s.byteShare) {
		p.pausedAt = time.Now()
		s.totals.Pauses++
		s.fetcher.PauseFetchPartitions(map[string][]int32{p.name.topic: {p.name.partition}})
	}
}

// resumeIfRoom waits for half of the room: a pause costs the client the fetch
// it had buffered, and the other half keeps workers busy until the next one.
func (s *scheduler) resumeIfRoom(p *partition) {
	if p.paused() && p.state == active && p.records <= s.cfg.MaxPartitionRecords/2 && p.bytes <= s.byteShare/2 {
		s.resume(p)
	}
}

func (s *scheduler) resume(p *partition) {
	p.pausedTotal += time.Since(p.pausedAt)
	p.pausedAt = time.Time{}
	s.fetcher.ResumeFetchPartitions(map[string][]int32{p.name.topic: {p.name.partition}})
}

// detachOld copies the records that were already waiting at its last call. A
// record points into the whole response that it came in, so the few that queue
// behind a stuck key would otherwise each keep megabytes alive.
func (s *scheduler) detachOld() {
	for _, p := range s.partitions {
		for t := p.first; t != nil && t.arrived <= s.detachedAt; t = t.later {
			if !t.detached && !t.running {
				t.record, t.detached = cloneRecord(t.record), true
			}
		}
	}
	s.intake, s.detachedAt = 0, s.clock()
}

func cloneRecord(r *kgo.Record) *kgo.Record {
	clone := *r
	clone.Key, clone.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
	clone.Headers = slices.Clone(r.Headers)
	for i, h := range clone.Headers {
		clone.Headers[i] = kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	return &clone
}
