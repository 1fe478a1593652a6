package render

import (
	"strings"
	"testing"
)

func TestWhatATerminalActsOnIsEscapedAtAnyPosition(t *testing.T) {
	for raw, escaped := range map[string]string{"\x7f": `\u007f`, "\u009b": `\u009b`, "##": `#\u0023`} {
		for position := range 20 {
			before, after := strings.Repeat("a", position), strings.Repeat("a", 19-position)
			var out strings.Builder
			if _, err := (inertJSON{&out}).Write([]byte(before + raw + after)); err != nil || out.String() != before+escaped+after {
				t.Errorf("%q at %d gave %q and %v", raw, position, &out, err)
			}
		}
	}
}
