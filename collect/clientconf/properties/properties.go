// Package properties scans Java properties files and env files, and keeps the line
// of every entry.
//
// Such files hold passwords, so an error names a line and never quotes it.
package properties

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Entry is one key and its value.
type Entry struct {
	Key, Value string
	// Line is where the entry starts, counted from 1.
	Line int
	// Continued counts the further lines that it takes.
	Continued int
}

// blanks are the characters that java.util.Properties takes for white space.
const blanks = " \t\f"

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func splitLines(text string) []string { return strings.Split(lineEnds.Replace(text), "\n") }

// Parse reads text as java.util.Properties does, and gives the entries in file order,
// repeated keys included. As in Java, blanks at the end of a value are part of it.
//
// The one possible error is a malformed \u escape, for which Java refuses the file. All
// entries are returned with it, as other programs read the same files without escapes.
func Parse(text string) ([]Entry, error) {
	var entries []Entry
	var err error
	lines := splitLines(text)
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeft(lines[i], blanks)
		// A lone backslash continues nothing, so the next line may still be a comment.
		if line == "" || line == `\` || line[0] == '#' || line[0] == '!' {
			continue
		}
		first := i + 1
		var logical strings.Builder
		for continues(line) {
			logical.WriteString(line[:len(line)-1])
			line = ""
			if i++; i < len(lines) {
				line = strings.TrimLeft(lines[i], blanks)
			}
		}
		logical.WriteString(line)

		rawKey, rawValue := split(logical.String())
		key, keyOK := unescape(rawKey)
		value, valueOK := unescape(rawValue)
		if err == nil && (!keyOK || !valueOK) {
			err = fmt.Errorf(`line %d: \u is not followed by four hex digits; write each backslash of a path as \\ or /`, first)
		}
		entries = append(entries, Entry{key, value, first, min(i+1, len(lines)) - first})
	}
	return entries, err
}

// continues reports whether a line ends in a backslash that is not itself escaped.
func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// split cuts a logical line at the first unescaped '=', ':' or blank.
func split(line string) (key, value string) {
	end := 0
	for end < len(line) && !strings.ContainsRune("=:"+blanks, rune(line[end])) {
		if line[end] == '\\' {
			end++
		}
		end++
	}
	end = min(end, len(line))
	value = strings.TrimLeft(line[end:], blanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = strings.TrimLeft(value[1:], blanks)
	}
	return line[:end], value
}

var controlEscapes = map[rune]rune{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f'}

// unescape resolves backslash escapes. If one is malformed it returns the text unchanged.
func unescape(text string) (string, bool) {
	if !strings.Contains(text, `\`) {
		return text, true
	}
	// Escapes spell UTF-16 units, so two of them can make one character.
	var units []uint16
	for rest := text; rest != ""; {
		escaped := rest[0] == '\\' && len(rest) > 1
		if escaped {
			rest = rest[1:]
		}
		r, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
		if escaped && r == 'u' {
			unit, err := strconv.ParseUint(rest[:min(4, len(rest))], 16, 16)
			if err != nil || len(rest) < 4 {
				return text, false
			}
			units, rest = append(units, uint16(unit)), rest[4:]
			continue
		}
		if control, ok := controlEscapes[r]; escaped && ok {
			r = control
		}
		units = utf16.AppendRune(units, r)
	}
	return string(utf16.Decode(units)), true
}

var (
	assignment  = regexp.MustCompile(`^\s*(?:(?:export|set|SET|ENV)\s+|\$[eE]nv:)?([\w.\-\[\]]+)\s*(?:=|:\s)`)
	envComment  = regexp.MustCompile(`\s#.*`)
	quoteEscape = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, "\n")
)

// ParseEnv reads NAME=value lines as Compose and shells do: with an optional "export",
// quotes that may span lines, and comments after a value. References such as ${X:-5}
// stay as they are, and lines that assign nothing are skipped.
func ParseEnv(text string) ([]Entry, error) {
	var entries []Entry
	rest := lineEnds.Replace(text)
	for number := 1; rest != ""; number++ {
		line, after, _ := strings.Cut(rest, "\n")
		if match := assignment.FindStringSubmatch(line); match != nil {
			written := line[len(match[0]):]
			value := strings.TrimLeft(written, blanks)
			entry := Entry{Key: match[1], Line: number}
			if value != "" && (value[0] == '"' || value[0] == '\'') {
				quoted := rest[len(line)-len(value):]
				end := closingQuote(quoted)
				if end < 0 {
					return nil, fmt.Errorf("line %d: the quote is never closed", number)
				}
				entry.Value = quoted[1:end]
				entry.Continued = strings.Count(entry.Value, "\n")
				number += entry.Continued
				if value[0] == '"' {
					entry.Value = quoteEscape.Replace(entry.Value)
				}
				_, after, _ = strings.Cut(quoted[end:], "\n")
			} else {
				entry.Value = strings.TrimSpace(envComment.ReplaceAllString(written, ""))
			}
			entries = append(entries, entry)
		}
		rest = after
	}
	return entries, nil
}

// closingQuote finds the quote that matches the one at the start of text, or gives -1.
func closingQuote(text string) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == text[0]:
			return i
		case text[i] == '\\' && text[0] == '"':
			i++
		}
	}
	return -1
}
