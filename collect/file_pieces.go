package collect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	quick "github.com/goccy/go-json/v2"
	"golang.org/x/sync/errgroup"

	"github.com/kdoctor/kdoctor/snapshot"
)

// A fleet's snapshot is mostly its list of groups. That is cut, as it is read, where a group seems to
// start, and the pieces are decoded on every core. A wrong cut leaves a piece that is no JSON.

const (
	// pieceBytes are read at a time, which stay in a core's cache while they are decoded.
	pieceBytes = 256 << 10
	// A piece may be this much longer than all before it. Cutting gains nothing on a file that is mostly one group.
	pieceSlack = 8 << 20
)

// How [Encode] writes the start of the list of groups, the start of a group, and a field that only groups have.
var groupsStart, groupStart, groupField = []byte(`"groups":[`), []byte(`{"name":`), []byte(`"described":`)

var errUncut = errors.New("it cannot be cut between its groups")

// pieceBuffers are passed from the decoders back to the reader.
var pieceBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// decodeInPieces gives a sound snapshot without ever holding all of its text. It gives nil for
// a text that is small, laid out otherwise or wrong in any way, which must then be read whole.
func decodeInPieces(text io.Reader) *snapshot.Snapshot {
	var head bytes.Buffer
	if _, err := io.CopyN(&head, text, pieceBytes); err != nil {
		return nil
	}
	opening := head.Next(max(0, groupAround(head.Bytes(), bytes.Index(head.Bytes(), groupField))))
	if !bytes.HasSuffix(opening, groupsStart) || !json.Valid(slices.Concat(opening, []byte("]}"))) {
		return nil
	}

	var lists []*[]snapshot.Group
	var counts snapshot.Counts
	decoders, failed := errgroup.WithContext(context.Background())
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	rest, err := cutGroups(io.MultiReader(&head, text), func(piece *bytes.Buffer) error {
		before := counts.Groups
		if err := errors.Join(counts.Add(piece.Bytes()), failed.Err()); err != nil {
			return err
		}
		list := new(make([]snapshot.Group, 0, counts.Groups-before))
		lists = append(lists, list)
		decoders.Go(func() error {
			defer pieceBuffers.Put(piece)
			return quick.Unmarshal(piece.Bytes(), list, quickerOptions)
		})
		return nil
	})

	// The last group stands in the list for all of them.
	var s snapshot.Snapshot
	if outer := slices.Concat(opening, rest); err == nil {
		if err = counts.Add(outer); err == nil {
			err = quick.Unmarshal(outer, &s, quickerOptions)
		}
	}
	if errors.Join(err, decoders.Wait()) != nil || len(s.Groups) != 1 || s.Version != snapshot.Version {
		return nil
	}
	groups := make([]snapshot.Group, 0, counts.Groups)
	for _, list := range append(lists, &s.Groups) {
		groups = append(groups, *list...)
	}
	if s.Groups = groups; s.Validate() != nil {
		return nil
	}
	return &s
}

// cutGroups hands over a text's groups as JSON lists, and returns the text from the last group on.
func cutGroups(text io.Reader, take func(piece *bytes.Buffer) error) (rest []byte, err error) {
	begin := func(with []byte) *bytes.Buffer {
		piece := pieceBuffers.Get().(*bytes.Buffer)
		piece.Reset()
		piece.WriteByte('[')
		piece.Write(with)
		return piece
	}
	piece := begin(nil)
	for taken := 0; piece.Len() <= taken+pieceSlack; {
		searched := max(0, piece.Len()-len(groupField))
		switch read, err := piece.ReadFrom(io.LimitReader(text, pieceBytes)); {
		case err != nil:
			return nil, err
		case read == 0:
			return piece.Bytes()[1:], nil
		}
		data := piece.Bytes()
		field := bytes.LastIndex(data[searched:], groupField)
		if field < 0 {
			continue
		}
		if cut := groupAround(data, searched+field); cut > 0 && data[cut-1] == ',' {
			next := begin(data[cut:])
			piece.Truncate(cut - 1)
			piece.WriteByte(']')
			if err := take(piece); err != nil {
				return nil, err
			}
			piece, taken = next, taken+cut
		}
	}
	return nil, errUncut
}

// groupAround gives the start of the group that has a field at some position, or -1.
func groupAround(data []byte, field int) int {
	return bytes.LastIndex(data[:max(field, 0)], groupStart)
}
