package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kdoctor/kdoctor/report"
)

// indentedGroups is the most groups that a person might read as JSON. Indenting
// doubles the size and the time, so a larger report gets a line per group.
const indentedGroups = 10

func writeJSON(w io.Writer, r *report.Report) error {
	if r.Verdict == report.Error {
		return JSONLine(w, struct {
			Schema  int            `json:"schema"`
			Verdict report.Verdict `json:"verdict"`
			Error   string         `json:"error"`
		}{r.Schema, r.Verdict, r.Error})
	}

	head := *r
	head.Notes, head.SharedCauses, head.Groups = orEmpty(r.Notes), orEmpty(r.SharedCauses), []report.Group{}
	if len(r.Groups) <= indentedGroups {
		for _, g := range r.Groups {
			head.Groups = append(head.Groups, withEmptyLists(g))
		}
		return indentedJSON(w, head)
	}

	opening, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if _, err := (inertJSON{w}).Write(append(bytes.TrimSuffix(opening, []byte("]}")), '\n')); err != nil {
		return err
	}
	if err := writeGroupLines(w, r.Groups); err != nil {
		return err
	}
	_, err = io.WriteString(w, "]}\n")
	return err
}

func indentedJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(inertJSON{w})
	encoder.SetIndent("", "  ")
	return encoder.Encode(&value)
}

// JSONLine writes a value as one line of JSON that is safe to show.
func JSONLine[T any](w io.Writer, value T) error { return json.NewEncoder(inertJSON{w}).Encode(&value) }

// inertJSON escapes what JSON allows in a string but a terminal or a CI runner
// would act on; see [Safe]. The decoded strings stay the same. Each write must
// hold whole characters.
type inertJSON struct{ out io.Writer }

func (j inertJSON) Write(data []byte) (int, error) {
	var escaped []byte
	done := 0
	for i := 0; i < len(data); {
		if c := data[i]; c < '\x7f' && (c != '#' || i == 0 || data[i-1] != '#') {
			i++
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		if r == '#' || !strconv.IsPrint(r) {
			escaped = append(escaped, data[done:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
			done = i + size
		}
		i += size
	}
	if escaped == nil {
		return j.out.Write(data)
	}
	_, err := j.out.Write(append(escaped, data[done:]...))
	return len(data), err
}

// withEmptyLists keeps the promise that lists are never null, without touching
// the caller's report.
func withEmptyLists(g report.Group) report.Group {
	g.Lag.Plot.Records = orEmpty(g.Lag.Plot.Records)
	g.Partitions, g.Timeline = orEmpty(g.Partitions), orEmpty(g.Timeline)
	g.Rules, g.Sources, g.Notes = orEmpty(g.Rules), orEmpty(g.Sources), orEmpty(g.Notes)
	if g.Config == nil {
		g.Config = map[string]report.Setting{}
	}
	g.Members = orEmpty(slices.Clone(g.Members))
	for i := range g.Members {
		m := &g.Members[i]
		m.Topics, m.LagPlot = orEmpty(m.Topics), orEmpty(m.LagPlot)
	}
	g.Findings = orEmpty(slices.Clone(g.Findings))
	for i, f := range g.Findings {
		g.Findings[i] = FindingForJSON(f)
	}
	return g
}

// FindingForJSON returns a finding with empty lists in place of missing ones.
func FindingForJSON(f report.Finding) report.Finding {
	f.Details, f.Fix, f.WontHelp = orEmpty(f.Details), orEmpty(f.Fix), orEmpty(f.WontHelp)
	f.Alternatives, f.Edits = orEmpty(f.Alternatives), orEmpty(f.Edits)
	if f.Evidence == nil {
		f.Evidence = report.Evidence{}
	}
	return f
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
