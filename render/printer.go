package render

import (
	"bufio"
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	pipedWidth = 100 // fits a CI log and a chat message
	leastWidth = 40  // below this no layout helps
	proseWidth = 120 // longer lines of prose are hard to follow; tables may be wider
	leastText  = 20  // with less room beside a label, the text goes under it
)

// Printer lays out text for a terminal. Write errors are kept until Flush.
type Printer struct {
	out   *bufio.Writer
	width int
	color bool
	// onScreen says that what is wider than width is cut off.
	onScreen bool
	// started and gap make Blank collapse: none at the top, never two.
	started, gap bool
}

// NewPrinter returns a Printer that writes to w.
func NewPrinter(w io.Writer, o Options) *Printer {
	return &Printer{out: bufio.NewWriter(w), width: max(cmp.Or(o.Width, pipedWidth), leastWidth), color: o.Color}
}

// Flush writes what is buffered and returns the first error met.
func (p *Printer) Flush() error { return p.out.Flush() }

// Blank puts one empty line before the next line, if there is one.
func (p *Printer) Blank() { p.gap = p.started }

// Line prints text as it is, however long: for commands and config to copy.
func (p *Printer) Line(text Styled) {
	line := string(text)
	if !p.color && strings.Contains(line, "\x1b") {
		line = ansi.Strip(line)
	}
	if p.gap {
		_ = p.out.WriteByte('\n')
	}
	_, _ = p.out.WriteString(strings.TrimRight(noCommand(line), " ") + "\n")
	p.started, p.gap = true, false
}

// Hang prints text after a label, wrapped so that it stays clear of the label's
// column. The label brings its own indent and trailing spaces, and may be empty.
//
// Lines break at spaces only, because Kafka's names and kdoctor's flags are
// full of hyphens and get copied; a word is cut only if no line could hold it.
func (p *Printer) Hang(label, text Styled) { p.hang(label, "", text) }

// hang is Hang with a margin that starts each further line.
func (p *Printer) hang(label, margin, text Styled) {
	var items []Styled
	for rest, more := string(text), true; more; {
		var command, word string
		if strings.HasPrefix(rest, "kdoctor ") {
			command = shortCommand.FindString(rest)
		}
		word, rest, more = strings.Cut(rest[len(command):], " ")
		items = append(items, Styled(command+word))
	}
	p.flow(label, margin, items, " ")
}

// shortCommand matches the commands that stay on one line.
var shortCommand = regexp.MustCompile(`^kdoctor (demo|explain) \S+( --client \S+)?`)

// flow fills lines with items, with a separator between those on one line.
func (p *Printer) flow(label, margin Styled, items []Styled, separator Styled) {
	width := min(p.width, proseWidth)
	if width-label.Width() < leastText {
		const indent = 6
		for _, piece := range cut(Styled(strings.TrimRight(string(label), " ")), width) {
			p.Line(piece)
		}
		label = margin.Pad(indent)
	}
	margin = margin.Pad(label.Width())
	room := width - label.Width()

	line, used := label, 0
	for _, item := range items {
		for _, piece := range cut(item, room) {
			switch size := piece.Width(); {
			case used == 0:
				line, used = line+piece, size
			case used+separator.Width()+size <= room:
				line, used = line+separator+piece, used+separator.Width()+size
			default:
				p.Line(line)
				line, used = margin+piece, size
			}
		}
	}
	p.Line(line)
}

// cut splits text that is wider than a line. The pieces lose their colour,
// which would otherwise run on into the margin.
func cut(text Styled, width int) []Styled {
	if text.Width() <= width {
		return []Styled{text}
	}
	var pieces []Styled
	for piece := range strings.SplitSeq(ansi.Hardwrap(ansi.Strip(string(text)), width, true), "\n") {
		pieces = append(pieces, Styled(piece))
	}
	return pieces
}
