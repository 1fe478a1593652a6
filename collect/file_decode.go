package collect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	legacy "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	quick "github.com/goccy/go-json/v2"
	"golang.org/x/sync/errgroup"

	"github.com/kdoctor/kdoctor/snapshot"
)

// pieceBytes of groups are decoded at a time. The decoder copies its input, and so much stays in a core's cache.
const pieceBytes = 256 << 10

// How [Encode] writes the start of the list of groups, the start of a group, and a field that only groups have.
var groupsStart, groupStart, groupField = []byte(`"groups":[`), []byte(`{"name":`), []byte(`"described":`)

// decodeOptions take what the standard library takes.
var decodeOptions = quick.JoinOptions(
	quick.RejectUnknownMembers(true), quick.MatchCaseInsensitiveNames(true), legacy.MatchCaseSensitiveDelimiter(true),
	legacy.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
)

var pieceOptions = quick.JoinOptions(decodeOptions, quick.WithUnmarshalers(quick.UnmarshalFunc(decodeCommits)))

// decode takes a fraction of the standard library's time. It also stops at the first
// mistake, where that library would go on to fill memory with a list of wrong entries.
func decode(data []byte, s *snapshot.Snapshot) error {
	if len(data) > pieceBytes && decodeInPieces(data, s) {
		return nil
	}
	*s = snapshot.Snapshot{}
	err := quick.Unmarshal(data, s, decodeOptions)
	mistake, ok := errors.AsType[*quick.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, quick.ErrUnknownName):
		return fmt.Errorf("unknown field %q", mistake.JSONPointer.LastToken())
	}
	kinds := map[jsontext.Kind]string{'"': "string", '0': "number", '{': "object", '[': "array", 't': "bool", 'f': "bool"}
	return &json.UnmarshalTypeError{
		Field: strings.Join(slices.Collect(mistake.JSONPointer.Tokens()), "."), Value: kinds[mistake.JSONKind], Type: mistake.GoType, Offset: mistake.ByteOffset + 1,
	}
}

// decodeInPieces cuts the list of groups where a group seems to start, and decodes the pieces on every core.
// A wrong cut leaves a piece that is no JSON. It then reports false, as it does for a file that is laid out otherwise.
func decodeInPieces(data []byte, s *snapshot.Snapshot) bool {
	first, last := groupAround(data, bytes.Index(data, groupField)), groupAround(data, bytes.LastIndex(data, groupField))
	if first < 0 || !bytes.HasSuffix(data[:first], groupsStart) || !json.Valid(slices.Concat(data[:first], []byte("]}"))) {
		return false
	}
	var pieces [][]byte
	for from, to := first, 0; from < last; from = to {
		beyond := min(from+pieceBytes, last)
		if to = groupAround(data, beyond+bytes.Index(data[beyond:], groupField)); to <= from || data[to-1] != ',' {
			return false
		}
		pieces = append(pieces, data[from:to-1])
	}

	lists := make([][]snapshot.Group, len(pieces))
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	decoders.Go(func() error { return quick.Unmarshal(slices.Concat(data[:first], data[last:]), s, pieceOptions) })
	for i, piece := range pieces {
		decoders.Go(func() error {
			list := bracketed.Get().(*[]byte)
			defer bracketed.Put(list)
			*list = append(append(append((*list)[:0], '['), piece...), ']')
			return quick.Unmarshal(*list, &lists[i], pieceOptions)
		})
	}
	if decoders.Wait() != nil || len(s.Groups) != 1 {
		return false
	}
	s.Groups = slices.Concat(append(lists, s.Groups)...)
	return true
}

// bracketed has buffers in which a piece is made a list.
var bracketed = sync.Pool{New: func() any { return new([]byte) }}

// groupAround gives the start of the group that has a field at some position, or -1.
func groupAround(data []byte, field int) int {
	return bytes.LastIndex(data[:max(field, 0)], groupStart)
}
