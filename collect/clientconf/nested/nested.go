// Package nested reads the formats that keep settings in blocks and are neither YAML nor
// JSON: TOML, HOCON, Logstash pipelines and Python settings modules.
//
// Each becomes a flat list of entries that know their lines. No error quotes the text,
// which may hold passwords.
package nested

import (
	"fmt"
	"slices"
	"sort"
	"strings"
)

// The limits lie far above real files. They turn a runaway input into a quick refusal.
const (
	maxNesting  = 100
	maxEntries  = 100_000
	maxKeyParts = 2_000_000
)

// Entry is one key with a plain value, or with a list of plain values.
type Entry struct {
	// Path leads from the top of the file to the value. An item of an array is named by its index.
	Path []string
	// Block counts the elements of Path that the line is nested under, and Key is the rest as written.
	Block int
	Key   string
	// Value is without quotes. A list is joined by commas, and a reference stays as ${name}.
	Value        string
	Quoted, List bool
	// File is the included file that holds the entry; it is empty for the one that was parsed.
	File           string
	Line, LastLine int
	// Shared says that its lines hold more than this key and its value.
	Shared bool
	// Needs names a variable without which the entry does not apply.
	Needs string
	// Computed says that only running the file would give the value.
	Computed bool
}

// Error is a place at which a text is not what its format allows.
type Error struct {
	// File is as in Entry.
	File   string
	Line   int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// scanner is a position in a text. Its first error sticks and ends the text, so that the
// parsers need no error handling of their own.
type scanner struct {
	text string
	at   int
	// comments are the marks that start one.
	comments   []string
	lineStarts []int
	// keyParts adds up the depths at which keys were read, since each key holds its whole path.
	keyParts int
	err      *Error
}

func newScanner(text string, comments ...string) *scanner {
	s := &scanner{text: text, comments: comments, lineStarts: []int{0}}
	for i := range len(text) {
		if text[i] == '\n' {
			s.lineStarts = append(s.lineStarts, i+1)
		}
	}
	return s
}

func (s *scanner) lineOf(offset int) int { return sort.SearchInts(s.lineStarts, offset+1) }

func (s *scanner) rest() string { return s.text[s.at:] }

func (s *scanner) done() bool { return s.at == len(s.text) }

func (s *scanner) fail(reason string) {
	if s.err == nil {
		s.err = &Error{Line: s.lineOf(min(s.at, len(strings.TrimRight(s.text, "\r\n")))), Reason: reason}
	}
	s.at = len(s.text)
}

// within holds a parser to the limits.
func (s *scanner) within(depth, entries int) bool {
	switch s.keyParts += depth; {
	case s.keyParts > maxKeyParts:
		s.fail(fmt.Sprintf("its keys have more than %d parts in all", maxKeyParts))
	case depth > maxNesting:
		s.fail(fmt.Sprintf("nested more than %d levels deep", maxNesting))
	case entries > maxEntries:
		s.fail(fmt.Sprintf("more than %d keys", maxEntries))
	}
	return s.err == nil
}

func (s *scanner) sees(marks ...string) bool {
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(s.rest(), mark) })
}

// take moves past the first of the marks that comes next, if any does.
func (s *scanner) take(marks ...string) bool {
	for _, mark := range marks {
		if s.sees(mark) {
			s.at += len(mark)
			return true
		}
	}
	return false
}

// until moves up to a comment or one of the stop characters, and gives what it passed.
func (s *scanner) until(stops string) string {
	start := s.at
	for !s.done() && strings.IndexByte(stops, s.text[s.at]) < 0 && !s.sees(s.comments...) {
		s.at++
	}
	return s.text[start:s.at]
}

// blanks moves past spaces, and gives them. Text from a web page has no-break spaces.
func (s *scanner) blanks() string {
	start := s.at
	s.at = len(s.text) - len(strings.TrimLeft(s.rest(), " \t\r\u00a0"))
	return s.text[start:s.at]
}

// endLine moves past spaces and a comment, and reports whether the line ends there.
func (s *scanner) endLine() bool {
	if s.blanks(); s.sees(s.comments...) {
		comment, _, _ := strings.Cut(s.rest(), "\n")
		s.at += len(comment)
	}
	return s.done() || s.sees("\n")
}

// space moves past spaces, comments and line ends.
func (s *scanner) space() {
	for s.endLine() && !s.done() {
		s.at++
	}
}

// more moves to the next item before a closing mark, or past that mark. The empty mark
// is the end of the text.
func (s *scanner) more(closing string) bool {
	for s.space(); s.take(","); {
		s.space()
	}
	if s.done() && closing != "" {
		s.fail("it ends before its brackets are closed")
	}
	return !s.done() && (closing == "" || !s.take(closing))
}

// quoted reads a string that starts with one of the quotes, if one comes next. No name or
// number has an escape in it, so a backslash only protects the character after it.
func (s *scanner) quoted(quotes ...string) (value string, isString bool) {
	for _, quote := range quotes {
		opening := s.at
		if !s.take(quote) {
			continue
		}
		var text strings.Builder
		for !s.take(quote) {
			if len(quote) == 1 {
				s.take(`\`)
			}
			if s.done() {
				s.at = opening
				s.fail("a quote is never closed")
				break
			}
			plain := s.rest()
			if end := strings.IndexAny(plain[1:], quote[:1]+`\`); end >= 0 {
				plain = plain[:1+end]
			}
			text.WriteString(plain)
			s.at += len(plain)
		}
		return text.String(), true
	}
	return "", false
}

// locate gives an entry the lines of the text from start to end.
func (s *scanner) locate(e *Entry, start, end int) {
	e.Line, e.LastLine = s.lineOf(start), s.lineOf(max(start, end-1))
	before := strings.TrimRight(s.text[s.lineStarts[e.Line-1]:start], " \t\u00a0")
	after := *s
	after.at = end
	after.blanks()
	after.take(",")
	e.Shared = before != "" || !after.endLine()
}

func below(path []string, names ...string) []string { return slices.Concat(path, names) }

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}
