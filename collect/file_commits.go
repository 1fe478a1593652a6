package collect

import (
	"bytes"

	quick "github.com/goccy/go-json/v2"

	"github.com/kdoctor/kdoctor/snapshot"
)

// decodeCommits decodes a list of commits. Such lists are three quarters of a large snapshot, and the
// library would take five times the memory that they need: it allocates for each name and each series.
func decodeCommits(text []byte, list *[]snapshot.Commits) error {
	if commits, ok := plainCommits(text); ok {
		*list = commits
		return nil
	}
	return quick.Unmarshal(text, list, decodeOptions)
}

// plainCommits reads valid JSON if it is a list of commits as [Encode] writes it, without the rare fields.
func plainCommits(text []byte) (commits []snapshot.Commits, ok bool) {
	const shortest = len(`{"topic":"","partition":0,"offsets":[{"t":0,"o":0}]}`)
	series := bytes.Count(text, []byte("[")) - 1
	if series <= 0 || series > len(text)/shortest {
		return nil, false
	}
	commits = make([]snapshot.Commits, 0, series)
	points := make(snapshot.Series, 0, max(0, bytes.Count(text, []byte("{"))-series))
	var topic string
	r := plainText{rest: text}
	for more := r.has("["); more; more = r.has(",") {
		if name := r.word(`{"topic":"`); string(name) != topic {
			topic = string(name)
		}
		partition, first := r.number(`","partition":`, partitionDigits), len(points)
		for more := r.has(`,"offsets":[`); more; more = r.has(",") {
			points = append(points, snapshot.Point{At: snapshot.Time(r.number(`{"t":`, offsetDigits)), Offset: r.number(`,"o":`, offsetDigits)})
			r.expect("}")
		}
		r.expect("]}")
		commits = append(commits, snapshot.Commits{Topic: topic, Partition: int32(partition), Offsets: points[first:len(points):len(points)]})
	}
	return commits, r.has("]") && len(r.rest) == 0
}

// Every number of so many digits fits an int32, or an int64.
const partitionDigits, offsetDigits = 9, 18

// plainText is read from the front. Whatever is not as expected empties it, so that nothing more is found.
type plainText struct{ rest []byte }

func (r *plainText) has(prefix string) bool {
	found := len(r.rest) >= len(prefix) && string(r.rest[:len(prefix)]) == prefix
	if found {
		r.rest = r.rest[len(prefix):]
	}
	return found
}

func (r *plainText) expect(prefix string) {
	if !r.has(prefix) {
		r.rest = nil
	}
}

// word reads, after a prefix, the characters that stand for themselves in a JSON string.
func (r *plainText) word(prefix string) (word []byte) {
	r.expect(prefix)
	n := 0
	for n < len(r.rest) && r.rest[n] > '"' && r.rest[n] <= '~' && r.rest[n] != '\\' {
		n++
	}
	word, r.rest = r.rest[:n], r.rest[n:]
	return word
}

// number reads, after a prefix, up to so many digits.
func (r *plainText) number(prefix string, most int) (value int64) {
	r.expect(prefix)
	for n, c := range r.rest[:min(len(r.rest), most+1)] {
		if c < '0' || c > '9' {
			r.rest = r.rest[n:]
			return value
		}
		value = 10*value + int64(c-'0')
	}
	r.rest = nil
	return 0
}
