package collect

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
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

// readText takes no more memory than the text has, or than the limit if it has more.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := expectedSize(file)
	if err != nil {
		return nil, err
	}
	data, size, err := readUpTo(file, size)
	if err != nil || size == int64(len(data)) {
		return data, err
	}
	// It has more than it said, as several gzip files that were joined do.
	debug.FreeOSMemory() // what was kept so far may be nearly as large
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	data, _, err = readUpTo(file, size)
	return data, err
}

// expectedSize is how much text a file says that it holds. For a pipe it is the limit: memory costs nothing until it is written to.
func expectedSize(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return maxSnapshotBytes, err
	}
	if info.Size() > maxSnapshotBytes {
		return 0, errTooLarge
	}
	// A gzip file ends with the size of its content.
	var last [4]byte
	_, zipped, _ := inputfile.Gunzip(bufio.NewReader(io.NewSectionReader(file, 0, info.Size())))
	if _, err := file.ReadAt(last[:], info.Size()-int64(len(last))); err != nil || !zipped {
		return info.Size(), nil //nolint:nilerr // Reading it says what is wrong with it.
	}
	return min(int64(binary.LittleEndian.Uint32(last[:])), maxSnapshotBytes), nil
}

// readUpTo keeps the first bytes of a file's text, and counts all of them.
func readUpTo(file io.Reader, room int64) (data []byte, size int64, err error) {
	content, zipped, err := inputfile.Gunzip(bufio.NewReader(file))
	if err == nil {
		text, kept := io.LimitReader(inputfile.Text(content), maxSnapshotBytes+1), bytes.NewBuffer(make([]byte, 0, room+bytes.MinRead))
		if _, err = kept.ReadFrom(io.LimitReader(text, room)); err == nil {
			size, err = io.Copy(io.Discard, text)
		}
		data, size = kept.Bytes(), size+int64(kept.Len())
	}
	switch {
	case zipped && errors.Is(err, io.ErrUnexpectedEOF):
		err = snapshot.ErrTruncated
	case zipped && err != nil:
		err = fmt.Errorf("its compression is damaged (%w)", err)
	case size > maxSnapshotBytes:
		err = errTooLarge
	}
	return data, size, err
}
