package properties

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The lab holds Parse against java.util.Properties itself; these cases add the line numbers.
var propertiesCases = map[string][]Entry{
	"a=1\nb : 2 \n\n  c 3\nd":           {{"a", "1", 1, 0}, {"b", "2 ", 2, 0}, {"c", "3", 4, 0}, {"d", "", 5, 0}},
	"# no\\\na=1\n! no\rb=2":            {{"a", "1", 2, 0}, {"b", "2", 4, 0}},
	"a=1,\\\r\n   2,\\\r\n #3\r\nb=\\":  {{"a", "1,2,#3", 1, 2}, {"b", "", 4, 0}},
	"a=x\\\\\nb==2":                     {{"a", `x\`, 1, 0}, {"b", "=2", 2, 0}},
	`a\ b\:c=\t\q\u8ba2\ud83d\ude00 订单`: {{"a b:c", "\tq订😀 订单", 1, 0}},
}

var envCases = map[string][]Entry{
	"A=1\n# B=2\nexport C = 3 # note\r\nD=a#b\necho done": {{"A", "1", 1, 0}, {"C", "3", 3, 0}, {"D", "a#b", 4, 0}},
	"A=${X:-5}\nB= # nothing\nC: 3":                       {{"A", "${X:-5}", 1, 0}, {"B", "", 2, 0}, {"C", "3", 3, 0}},
	"A=\"x \\\"y\\\"\nB=no\" # note\nC='\\n#'":            {{"A", "x \"y\"\nB=no", 1, 1}, {"C", `\n#`, 3, 0}},
}

func checkCases(t *testing.T, parse func(string) ([]Entry, error), cases map[string][]Entry) {
	for text, want := range cases {
		got, err := parse(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestParse(t *testing.T)    { checkCases(t, Parse, propertiesCases) }
func TestParseEnv(t *testing.T) { checkCases(t, ParseEnv, envCases) }

func TestErrorsNameTheLineAndQuoteNothing(t *testing.T) {
	entries, badEscape := Parse("a=1\npassword=\\uhunter2")
	_, openQuote := ParseEnv("A=1\nPASSWORD=\"hunter2")
	for _, err := range []error{badEscape, openQuote} {
		if err == nil || !strings.HasPrefix(err.Error(), "line 2:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
	if len(entries) != 2 || entries[1].Value != `\uhunter2` {
		t.Errorf("a malformed escape should stay as written: %v", entries)
	}
}

// FuzzScanners checks that any text scans, in line order, and the same with Windows line ends.
func FuzzScanners(f *testing.F) {
	for _, cases := range []map[string][]Entry{propertiesCases, envCases} {
		for text := range cases {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		for _, parse := range []func(string) ([]Entry, error){Parse, ParseEnv} {
			entries, _ := parse(text)
			onWindows, _ := parse(strings.ReplaceAll(text, "\n", "\r\n"))
			if diff := cmp.Diff(entries, onWindows); diff != "" {
				t.Errorf("CRLF changes the result:\n%s", diff)
			}
			previous := 0
			for _, entry := range entries {
				if entry.Line <= previous || entry.Line > strings.Count(text, "\n")+1 {
					t.Errorf("line %d after line %d", entry.Line, previous)
				}
				previous = entry.Line
			}
		}
	})
}
