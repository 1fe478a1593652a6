package ordered

import (
	"flag"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var testLog = logID{cluster: "cluster", topicPartition: topicPartition{"orders", 3}, topicID: [16]byte{1}}

// check runs a property with a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// drawProgress has from none to thousands of unfinished offsets, with gaps of
// any size, and as many as fitsMetadata allows at most.
func drawProgress(t *rapid.T) progress {
	p := progress{
		base: rapid.Int64Range(0, 1<<62).Draw(t, "base"),
		seen: horizon{rapid.Int32().Draw(t, "epoch"), rapid.Int64().Draw(t, "millis")},
	}
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	least := int64(1) << rapid.IntRange(0, 40).Draw(t, "gap bits")
	spread := rapid.Int64Range(1, least+3).Draw(t, "spread")
	p.end = p.base + rapid.Int64Range(1, 3).Draw(t, "first")
	for range rapid.SampledFrom([]int{0, 1, 10, 30_000}).Draw(t, "count") {
		end := p.end + least + random.Int64N(spread)
		if !fitsMetadata(len(p.unfinished)+1, end-p.base) {
			break
		}
		p.unfinished, p.end = append(p.unfinished, p.end-1), end
	}
	return p
}

func TestProgressThatIsAdmittedFitsAndSurvivesEncoding(t *testing.T) {
	check(t, func(t *rapid.T) {
		want := drawProgress(t)
		// Records go on finishing after the last admission.
		every := rapid.IntRange(0, 4).Draw(t, "finish every")
		want.unfinished = slices.DeleteFunc(want.unfinished, func(offset int64) bool {
			return every > 0 && bits.OnesCount64(uint64(offset))%(every+1) == 0
		})
		metadata := want.encode(testLog)
		got := decodeProgress(metadata, testLog, want.base)
		if got == nil || got.end != want.end || got.seen != want.seen || !slices.Equal(got.unfinished, want.unfinished) {
			t.Fatalf("%d unfinished offsets took %d bytes and did not come back", len(want.unfinished), len(metadata))
		}
	})
}

func TestProgressIsBoundToItsLogAndOffset(t *testing.T) {
	metadata := progress{base: 10, end: 20, unfinished: []int64{10, 14}}.encode(testLog)
	for name, change := range map[string]func(*logID, *int64){
		"cluster":   func(log *logID, _ *int64) { log.cluster = "mirror" },
		"topic":     func(log *logID, _ *int64) { log.topic = "east.orders" },
		"topic id":  func(log *logID, _ *int64) { log.topicID[15]++ },
		"partition": func(log *logID, _ *int64) { log.partition++ },
		"offset":    func(_ *logID, base *int64) { *base++ },
	} {
		log, base := testLog, int64(10)
		change(&log, &base)
		if got := decodeProgress(metadata, log, base); got != nil {
			t.Errorf("with another %s it was read as %+v", name, got)
		}
	}
}

// Members of different releases read each other's commits.
func TestTheFormatIsStable(t *testing.T) {
	seen := horizon{epoch: 7, millis: 1_700_000_000_000}
	for want, p := range map[string]progress{
		"ordered/1":                                 {base: 100, end: 100},
		"ordered/1 1/6Svz6bNGkAEA6AoKv++WKq":        {base: 100, end: 108, unfinished: []int64{100, 102, 104, 106}, seen: seen},
		"ordered/1 o2reTWms6VUBiIsBDoCgq/75YoAEyQA": {base: 100, end: 9000, unfinished: []int64{100, 5000}, seen: seen},
	} {
		if got := p.encode(testLog); got != want {
			t.Errorf("%+v is encoded as %q, want %q", p, got, want)
		}
	}
}

// FuzzDecodeProgress gives the decoder arbitrary text, and arbitrary bodies under
// a true checksum, which is the only way to reach its parser.
func FuzzDecodeProgress(f *testing.F) {
	f.Add([]byte("ordered/1"), int64(0))
	f.Add([]byte("ordered/1 AAAAAAAAAAAAAAAA"), int64(-1))
	f.Add([]byte{layoutBitmap, 16, 0, 0, 0xaa}, int64(100))
	f.Add([]byte{layoutBitmap, 2, 0, 0, 0xff}, int64(100))
	f.Add([]byte{layoutGaps, 100, 0, 0, 0x94, 0x01}, int64(100))
	f.Add([]byte{layoutGaps, 100, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff}, int64(math.MaxInt64-60))
	f.Fuzz(func(t *testing.T, data []byte, base int64) {
		if got := decodeProgress(string(data), testLog, base); got != nil {
			t.Fatalf("text without a checksum was read as %+v", got)
		}
		got := decodeProgress(seal(testLog, base, data), testLog, base)
		if got == nil {
			return
		}
		previous := base - 1
		for _, offset := range append(slices.Clone(got.unfinished), got.end) {
			if offset <= previous {
				t.Fatalf("offsets are out of order or range: %+v", got)
			}
			previous = offset
		}
		if metadata := got.encode(testLog); len(metadata) <= maxMetadataBytes {
			again := decodeProgress(metadata, testLog, base)
			if again == nil || again.end != got.end || again.seen != got.seen || !slices.Equal(again.unfinished, got.unfinished) {
				t.Fatalf("%+v came back as %+v", got, again)
			}
		}
	})
}
