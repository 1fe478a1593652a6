package render_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

func TestSafe(t *testing.T) {
	for raw, want := range map[string]string{
		"订单服务 Foo::Bar C:\\app.yml": "订单服务 Foo::Bar C:\\app.yml",
		"a\x1b[2Jb\r\n":             `a\x1b[2Jb\r\n`,
		"\u202eevil\u009b\u200b":    `\u202eevil\u009b\u200b`,
		"bad\xff":                   `bad\xff`,
		"x ##[error] ##vso[task]":   `x ##\[error] ##vso\[task]`,
	} {
		if got := render.Safe(raw); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// poison puts text into every plain string of a value, so that a field added
// later is covered too. Strings of a named type are kdoctor's own constants.
func poison(v reflect.Value, text string, done map[uintptr]bool) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() && v.CanSet() && !done[v.Addr().Pointer()] {
			done[v.Addr().Pointer()] = true
			v.SetString(text + v.String())
		}
	case reflect.Pointer:
		poison(v.Elem(), text, done)
	case reflect.Slice:
		for i := range v.Len() {
			poison(v.Index(i), text, done)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				poison(value, text, done)
			}
		}
	default: // Numbers hold no text, and poisoned fills the maps itself.
	}
}

func poisoned(text string) []*report.Report {
	reports := []*report.Report{mixed(), reporttest.Of(reporttest.Blocked("")), reporttest.Of(reporttest.Blind("a"),
		reporttest.Blind("b"), reporttest.Misconfigured("c"), reporttest.Healthy("d", 1, 1)), failure(), oneDatabase()}
	for _, r := range reports {
		poison(reflect.ValueOf(r), text, map[uintptr]bool{})
	}
	g := &reports[0].Groups[0]
	g.Config["z"+text] = report.Setting{Value: &text, File: text}
	g.Findings[0].Evidence = report.Evidence{text: report.Text(text), "list": report.List([]string{text})}
	return reports
}

var (
	colourCode     = regexp.MustCompile("\x1b\\[[0-9;]*m")
	serviceMessage = regexp.MustCompile(`##[A-Za-z]*\[`)
	annotation     = regexp.MustCompile(`^::(error|warning|notice) title=[^:,]*(,file=[^:,]*(,line=\d+)?)?::`)
	htmlTag        = regexp.MustCompile(`<[^>]*>`)
	htmlAttribute  = regexp.MustCompile(`title="[^"]*"`)
)

func FuzzForeignTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"\x1b]0;owned\a\x1b[2J\u009b31m\x00\x7f\xff",
		"\u202egnp.exe\u2066\u2028\u200f\U000e0041",
		"::error::x\n::add-mask::y\r ::stop-commands::z,file=a%0A##[error]###vso[b]",
		strings.Repeat(":", 150),
		"# [a](http://b.example) ![c](d) | `e` ``` *f* __g__ ~~h~~ www.i.example j@k.example \\| <!-- ",
		"1. - [x] > ",
		`"><script>alert(1)</script><img src=x onerror='y'>]]>&amp;{{.}}`,
		"\"} 1\nkdoctor_up{a=\"\\",
	} {
		f.Add(seed, uint8(40))
	}
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		if text == "" {
			return
		}
		harmless := poisoned("harmless")
		for i, r := range poisoned(text) {
			for _, verbose := range []bool{false, true} {
				o := render.Options{Width: 40 + int(width), Verbose: verbose, Color: verbose}
				inert(t, render.Text, colourCode.ReplaceAllString(write(t, render.Text, r, o), ""))
			}
			inert(t, render.Text, strings.Join(render.Live(render.View{Report: r, Outage: text}, render.Options{Width: 40 + int(width)}, 60), "\n"))
			out := map[render.Format]string{}
			for _, format := range render.Formats {
				out[format] = write(t, format, r, render.Options{})
				inert(t, format, out[format])
			}

			var back report.Report
			if err := json.Unmarshal([]byte(out[render.JSON]), &back); err != nil {
				t.Errorf("json: %v", err)
			} else if utf8.ValidString(text) && len(r.Groups) > 0 && *back.Groups[0].Name != *r.Groups[0].Name {
				t.Errorf("json changed a name to %q", *back.Groups[0].Name)
			}
			if err := xml.Unmarshal([]byte(out[render.JUnit]), new(struct{})); err != nil {
				t.Errorf("junit: %v", err)
			}
			parser := expfmt.NewTextParser(model.LegacyValidation)
			if families, err := parser.TextToMetricFamilies(strings.NewReader(out[render.Prometheus])); err != nil || len(families["kdoctor_up"].Metric) != 1 {
				t.Errorf("prometheus: %v\n%s", err, out[render.Prometheus])
			}
			// Markup in a name would change the page's sequence of tags. A line
			// break in an edit rightly does.
			if !strings.Contains(text, "\n") && tags(out[render.HTML]) != tags(write(t, render.HTML, harmless[i], render.Options{})) {
				t.Errorf("html: %q changed the markup", text)
			}
			for _, o := range []render.Options{{}, {Verbose: true}} {
				if got := write(t, render.Markdown, r, o); structure(t, got) != structure(t, write(t, render.Markdown, harmless[i], o)) {
					t.Errorf("markdown: %q changed the markup:\n%s", text, got)
				}
			}
		}
	})
}

func tags(page string) string {
	return htmlAttribute.ReplaceAllString(strings.Join(htmlTag.FindAllString(page, -1), ""), "")
}

// inert fails if a terminal or a CI runner would act on any of the output.
func inert(t *testing.T, format render.Format, out string) {
	t.Helper()
	for line := range strings.SplitSeq(strings.TrimSuffix(out, "\n"), "\n") {
		command := strings.HasPrefix(strings.TrimSpace(line), "::")
		switch {
		case !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }):
			t.Fatalf("%s: an invisible character in %q", format, line)
		case strings.Contains(line, "##") && serviceMessage.MatchString(line):
			t.Fatalf("%s: a service message in %q", format, line)
		case format != render.GitHub && command, format == render.GitHub && !annotation.MatchString(line) && !strings.HasPrefix(line, "kdoctor: "):
			t.Fatalf("%s: a stray command or line: %q", format, line)
		}
	}
}

// This covers the escapers alone, and so runs a thousand times faster.
func FuzzEscapers(f *testing.F) {
	f.Add("a ::b ##c[\x1b[0m\u202e订\xff", " :: 订单\u0301"+strings.Repeat(":", 60))
	f.Fuzz(func(t *testing.T, label, text string) {
		var out strings.Builder
		p := render.NewPrinter(&out, render.Options{Width: 40})
		p.Hang(render.Bold(label)+" ", render.Plain(text))
		p.Table(render.Table{Columns: []render.Column{{}, {Wrap: true}}, Rows: [][]render.Styled{{render.Bad(label), render.Plain(text)}}})
		if err := p.Flush(); err != nil {
			t.Fatal(err)
		}
		inert(t, render.Text, out.String())

		var line bytes.Buffer
		var back string
		if err := errors.Join(render.JSONLine(&line, text), json.Unmarshal(line.Bytes(), &back)); err != nil || utf8.ValidString(text) && back != text {
			t.Errorf("%q came back as %q: %v", text, back, err)
		}
		inert(t, render.JSON, line.String())
	})
}
