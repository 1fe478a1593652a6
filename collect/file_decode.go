package collect

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	legacy "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	quick "github.com/goccy/go-json/v2"

	"github.com/kdoctor/kdoctor/snapshot"
)

// decodeOptions take what the standard library takes.
var decodeOptions = quick.JoinOptions(
	quick.RejectUnknownMembers(true), quick.MatchCaseInsensitiveNames(true), legacy.MatchCaseSensitiveDelimiter(true),
	legacy.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
)

// quickerOptions take the same, but cannot say where in a list of commits a mistake is.
var quickerOptions = quick.JoinOptions(decodeOptions, quick.WithUnmarshalers(quick.UnmarshalFunc(decodeCommits)))

// decode takes a fraction of the standard library's time. It also stops at the first
// mistake, where that library would go on to fill memory with a list of wrong entries.
func decode(data []byte, s *snapshot.Snapshot) error {
	if quick.Unmarshal(data, s, quickerOptions) == nil {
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
