package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrTruncated says that a saved snapshot lacks its end.
var ErrTruncated = errors.New("it is cut short; save or copy it again")

var errForeign = errors.New("it is not one that kdoctor check --save wrote")

// Parse reads a saved snapshot, and refuses one that is not valid. Its errors
// are clauses about "it", the file.
func Parse(data []byte) (*Snapshot, error) {
	return ParseWith(data, func(data []byte, s *Snapshot) error {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(s); err != nil || endsAt(data, decoder.InputOffset()) {
			return err
		}
		return errors.New("text follows the value")
	})
}

// ParseWith is Parse with another decoder than the standard library's. That must
// refuse unknown fields, since a mangled name would silently drop its evidence.
func ParseWith(data []byte, decode func([]byte, *Snapshot) error) (*Snapshot, error) {
	if err := CheckCounts(data); err != nil {
		return nil, err
	}
	if isFiller(data) {
		return nil, errForeign
	}
	var s Snapshot
	if err := decode(data, &s); err != nil || s.Version != Version {
		return nil, diagnose(data, err)
	}
	if err := s.Validate(); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return &s, nil
}

// An object of two bytes can take hundreds in memory, so a small file could fill it.
const (
	// mostGroups is ten times the largest fleet that has been measured.
	mostGroups = 100_000
	// mostObjects, which leaves out offsets, is above the members that a whole budget of history holds.
	mostObjects = 4_000_000
	// The objects that kdoctor writes take over 30 bytes on average. Up to fewObjects may be as short as they like.
	leastObjectBytes = 12
	fewObjects       = 100_000
)

// CheckCounts refuses a snapshot's JSON that holds too much to be decoded and
// judged. It counts bytes, which is quick and takes no memory.
func CheckCounts(data []byte) error {
	count := func(text string) int { return bytes.Count(data, []byte(text)) }
	objects := count("{") + count("null")
	switch {
	case objects <= fewObjects:
		return nil
	case len(data) < objects*leastObjectBytes:
		return fmt.Errorf("%w: it has %d entries with next to nothing in them", errForeign, objects)
	case count(`"described"`) > mostGroups:
		return fmt.Errorf("it is over the limit of %d groups", mostGroups)
	case objects > mostObjects && objects-count(`"o"`)-count(`"offsets"`) > mostObjects:
		return fmt.Errorf("it is over the limit of %d members, partitions and other entries", mostObjects)
	}
	return nil
}

// isFiller reports whether a large file is next to nothing but blanks or one long text. A decoder would copy all of it before it failed.
func isFiller(data []byte) bool {
	const large, longestBytesPerQuote = 16 << 20, 1000 // kdoctor writes a quote every ten bytes or so
	return len(data) > large && bytes.Count(data, []byte(`"`)) < len(data)/longestBytesPerQuote
}

// diagnose says why data did not decode as this version.
func diagnose(data []byte, err error) error {
	var header struct {
		Version *int            `json:"snapshot_version"`
		Verdict json.RawMessage `json:"verdict"`
	}
	// The standard library says best where text stops being JSON.
	decoder := json.NewDecoder(bytes.NewReader(data))
	malformed := decoder.Decode(&header)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](malformed); malformed != nil && !mismatch {
		err = malformed
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case header.Version == nil && header.Verdict != nil:
		return errors.New("it is a report; a snapshot is what kdoctor check --save writes")
	case header.Version != nil && *header.Version != Version && *header.Version != 0: // 0 is one that is no number
		return fmt.Errorf("it has format version %d, and this kdoctor reads version %d", *header.Version, Version)
	case err == nil || !bytes.Contains(data, []byte(`"snapshot_version"`)):
		return errForeign
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ErrTruncated
	case malformed == nil && !endsAt(data, decoder.InputOffset()):
		return fmt.Errorf("it has other text after the snapshot, which ends on line %d", lineAt(data, decoder.InputOffset()))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("it is damaged on line %d: %w", lineAt(data, syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("it is damaged on line %d: %s cannot be a JSON %s", lineAt(data, mismatch.Offset), mismatch.Field, mismatch.Value)
	}
	return errors.New("it is damaged: " + strings.TrimPrefix(err.Error(), "json: "))
}

func endsAt(data []byte, offset int64) bool { return len(bytes.Trim(data[offset:], " \t\r\n")) == 0 }

func lineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:min(max(offset-1, 0), int64(len(data)))], []byte("\n"))
}
