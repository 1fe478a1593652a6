package ordered

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// metadataVersion starts the metadata of every commit. It is all that a
	// periodic commit says.
	metadataVersion = "ordered/1"
	// The broker's default offset.metadata.max.bytes.
	maxMetadataBytes = 4096
	// What is left of that for offsets, after the header and base64.
	maxOffsetBits = 24_000

	checksumBytes = 8
)

// The two ways to write unfinished offsets.
const (
	// A bit for each offset, set if unfinished.
	layoutBitmap = iota
	// The distance from each unfinished offset to the next, in Elias gamma code.
	layoutGaps
)

// logID names the log that offsets refer to. Tools such as MirrorMaker copy
// commit metadata to other logs, where it would skip the wrong records.
type logID struct {
	cluster string
	topicPartition
	topicID [16]byte // Zero before Kafka 3.1.
}

// progress says which records at or after a committed offset are finished:
// every one in [base, end) that is not listed as unfinished.
type progress struct {
	base, end  int64
	unfinished []int64 // Ascending.
	seen       horizon
}

// horizon is the newest leader epoch and timestamp among the records that a
// member received. A record past it was written later, into a log that was
// truncated or recreated, whatever its offset.
type horizon struct {
	epoch  int32
	millis int64
}

var noHorizon = horizon{math.MinInt32, math.MinInt64}

func horizonOf(r *kgo.Record) horizon { return horizon{r.LeaderEpoch, r.Timestamp.UnixMilli()} }

func (h horizon) extend(o horizon) horizon {
	return horizon{max(h.epoch, o.epoch), max(h.millis, o.millis)}
}

func (h horizon) covers(o horizon) bool { return h.extend(o) == h }

// fitsMetadata reports whether any choice of up to count unfinished offsets
// among span consecutive ones can be encoded. A gap g takes 2*floor(log2 g)+1
// bits, and the sum is largest when the gaps are equal.
func fitsMetadata(count int, span int64) bool {
	return span <= maxOffsetBits || count*(2*bits.Len64(uint64(span)/uint64(count))+1) <= maxOffsetBits
}

// encode returns the commit metadata for p. The format is in docs/ordered.md.
func (p progress) encode(log logID) string {
	if p.end <= p.base {
		return metadataVersion
	}
	layout, offsets := byte(layoutGaps), p.gaps()
	if span := p.end - p.base; span < int64(offsets.length) {
		layout, offsets = layoutBitmap, p.bitmap()
	}
	body := []byte{layout}
	body = binary.AppendVarint(body, p.end-p.base)
	body = binary.AppendVarint(body, int64(p.seen.epoch))
	body = binary.AppendVarint(body, p.seen.millis)
	body = append(body, offsets.bytes...)
	return seal(log, p.base, body)
}

func (p progress) gaps() (w bitString) {
	previous := p.base - 1
	for _, offset := range p.unfinished {
		gap := uint64(offset - previous)
		width := bits.Len64(gap)
		for i := 2*width - 2; i >= 0; i-- { // width-1 zeros, then the gap.
			w.append(gap>>i&1 == 1)
		}
		previous = offset
	}
	return w
}

func (p progress) bitmap() (w bitString) {
	for _, offset := range p.unfinished {
		for int64(w.length) < offset-p.base {
			w.append(false)
		}
		w.append(true)
	}
	return w
}

func seal(log logID, base int64, body []byte) string {
	return metadataVersion + " " + base64.RawStdEncoding.EncodeToString(append(checksum(log, base, body), body...))
}

// checksum ties a body to the log and the offset that it was committed for.
func checksum(log logID, base int64, body []byte) []byte {
	sum := sha256.Sum256(append(fmt.Appendf(nil, "%s\n%s\n%x\n%d\n%d\n", log.cluster, log.topic, log.topicID, log.partition, base), body...))
	return sum[:checksumBytes]
}

// decodeProgress reads the metadata that was committed with the offset base. It
// returns nil unless this package wrote it, for this log and this offset.
func decodeProgress(metadata string, log logID, base int64) *progress {
	text, ok := strings.CutPrefix(metadata, metadataVersion+" ")
	if !ok || base < 0 || len(metadata) > maxMetadataBytes {
		return nil
	}
	raw, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil || len(raw) <= checksumBytes || !bytes.Equal(raw[:checksumBytes], checksum(log, base, raw[checksumBytes:])) {
		return nil
	}
	layout, rest := raw[checksumBytes], raw[checksumBytes+1:]
	var header [3]int64
	for i := range header {
		value, n := binary.Varint(rest)
		if n <= 0 {
			return nil
		}
		header[i], rest = value, rest[n:]
	}
	span, epoch, millis := header[0], header[1], header[2]
	if layout > layoutGaps || span <= 0 || span > math.MaxInt64-base || epoch != int64(int32(epoch)) {
		return nil
	}

	p := &progress{base: base, end: base + span, seen: horizon{int32(epoch), millis}}
	offsets := bitString{bytes: rest, length: 8 * len(rest)}
	previous := base - 1
	// In both layouts an offset starts with zeros and a one; padding has no one.
	for i, zeros := 0, 0; i < offsets.length; i++ {
		if !offsets.at(i) {
			zeros++
			continue
		}
		gap := uint64(zeros + 1)
		if layout == layoutGaps {
			if zeros > 62 || i+zeros >= offsets.length {
				return nil
			}
			for gap = 1; zeros > 0; zeros-- {
				i++
				gap <<= 1
				if offsets.at(i) {
					gap |= 1
				}
			}
		}
		if gap > uint64(p.end-1-previous) {
			return nil
		}
		previous += int64(gap)
		p.unfinished = append(p.unfinished, previous)
		zeros = 0
	}
	return p
}

// bitString is a sequence of bits, the high bit of each byte first.
type bitString struct {
	bytes  []byte
	length int
}

func (b *bitString) append(set bool) {
	if b.length%8 == 0 {
		b.bytes = append(b.bytes, 0)
	}
	if set {
		b.bytes[b.length/8] |= 0x80 >> (b.length % 8)
	}
	b.length++
}

func (b *bitString) at(i int) bool { return b.bytes[i/8]&(0x80>>(i%8)) != 0 }
