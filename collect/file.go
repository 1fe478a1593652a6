package collect

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	legacy "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	quick "github.com/goccy/go-json/v2"

	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/files/wholefile"
	"github.com/kdoctor/kdoctor/snapshot"
)

// maxSnapshotBytes bounds a snapshot's JSON, at twice what 10,000 groups with a
// whole budget of history take.
const maxSnapshotBytes = 512 << 20

var errTooLarge = errors.New("it is over the limit of " + humanize.IBytes(maxSnapshotBytes))

// Save writes a snapshot, gzipped if the name ends in .gz. An earlier file of
// that name is replaced only once the new one is whole.
func Save(path string, s *snapshot.Snapshot) error {
	if err := save(path, s); err != nil {
		return fmt.Errorf("cannot save the snapshot to %s: %w", path, inputfile.WithoutPath(err))
	}
	return nil
}

// Encode gives a snapshot as the JSON that [Load] reads.
func Encode(s *snapshot.Snapshot) ([]byte, error) {
	versioned := *s
	versioned.Version = snapshot.Version
	data, err := json.Marshal(versioned)
	if err != nil {
		return nil, err
	}
	if data = append(data, '\n'); len(data) > maxSnapshotBytes {
		err = errTooLarge
	}
	if err = cmp.Or(err, snapshot.CheckCounts(data)); err != nil {
		return nil, fmt.Errorf("%w; select fewer groups or lower --history-budget", err)
	}
	return data, nil
}

func save(path string, s *snapshot.Snapshot) error {
	data, err := Encode(s)
	if err != nil {
		return err
	}
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, err := zipper.Write(data)
		if err = errors.Join(err, zipper.Close()); err != nil {
			return err
		}
		data = zipped.Bytes()
	}
	return wholefile.Write(path, bytes.NewReader(data), 0o600)
}

// Load reads a snapshot, gzipped or not, and refuses one that is not sound.
func Load(path string) (*snapshot.Snapshot, error) {
	data, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the snapshot %s: %w", path, inputfile.WithoutPath(err))
	}
	s, err := snapshot.ParseWith(data, decode)
	if err != nil {
		return nil, fmt.Errorf("cannot read the snapshot %s: %w", path, err)
	}
	return s, nil
}

// decodeOptions take what the standard library takes.
var decodeOptions = quick.JoinOptions(
	quick.RejectUnknownMembers(true), quick.MatchCaseInsensitiveNames(true), legacy.MatchCaseSensitiveDelimiter(true),
	legacy.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
)

// decode takes a quarter of the standard library's time. It also stops at the first
// mistake, where that library would go on to fill memory with a list of wrong entries.
func decode(data []byte, s *snapshot.Snapshot) error {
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

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var size int64
	if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	if size > maxSnapshotBytes {
		return nil, errTooLarge
	}
	content, zipped, err := inputfile.Gunzip(bufio.NewReader(file))
	var data []byte
	if text := io.LimitReader(inputfile.Text(content), maxSnapshotBytes+1); err == nil && zipped {
		data, err = io.ReadAll(text)
	} else if err == nil {
		// Knowing the size halves the memory that reading takes.
		whole := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err = whole.ReadFrom(text)
		data = whole.Bytes()
	}
	switch {
	case zipped && errors.Is(err, io.ErrUnexpectedEOF):
		return nil, snapshot.ErrTruncated
	case zipped && err != nil:
		return nil, fmt.Errorf("its compression is damaged (%w)", err)
	case len(data) > maxSnapshotBytes:
		return nil, errTooLarge
	default:
		return data, err
	}
}
