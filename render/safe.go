package render

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// serviceMessage opens a command to GitHub Actions, Azure Pipelines or
// TeamCity, which they obey anywhere in a line of a job's output.
var serviceMessage = regexp.MustCompile(`(##[A-Za-z]*)\[`)

// Safe makes other people's text fit to show on one line. Whatever is not a
// visible character or a plain space (controls, line breaks, bidi marks, broken
// UTF-8) is spelled as in Go source, such as \x1b or \u202e, and a backslash
// defuses a CI service message.
func Safe(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		var b strings.Builder
		for len(s) > 0 {
			r, size := utf8.DecodeRuneInString(s)
			if r != utf8.RuneError && strconv.IsPrint(r) {
				b.WriteRune(r)
			} else {
				quoted := strconv.Quote(s[:size])
				b.WriteString(quoted[1 : len(quoted)-1])
			}
			s = s[size:]
		}
		s = b.String()
	}
	if strings.Contains(s, "##") {
		return serviceMessage.ReplaceAllString(s, `$1\[`)
	}
	return s
}

// noCommand defuses a line that starts with ::, which GitHub Actions would take
// for a command. Elsewhere :: is harmless, and common in hosts and client ids.
func noCommand(line string) string {
	if strings.Contains(line, "::") && strings.HasPrefix(strings.TrimLeft(ansi.Strip(line), " "), "::") {
		return strings.Replace(line, "::", `\::`, 1)
	}
	return line
}
