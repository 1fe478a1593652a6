package logs

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"sync"
)

// field is a variable part of a message.
type field int

const (
	skipped field = iota
	group
	member
	instance
	generation
	topic
	detail
	fieldCount
)

var fieldNames = []string{skipped: "{}", group: "{group}", member: "{member}", instance: "{instance}", generation: "{generation}", topic: "{topic}", detail: "{detail}"}

// fields holds the variable parts of one line. They point into the line.
type fields [fieldCount][]byte

// form is a message's text, taken apart: a field stands between each two
// phrases. A first or last phrase that is empty stands for the line's edge.
type form struct {
	*message
	phrases [][]byte
	between []field
	anchor  int // the longest phrase, by which the message is found
	row     int // its place in messages
}

var placeholder = regexp.MustCompile(`\{[a-z]*\}`)

func compile(row int) form {
	m := &messages[row]
	f := form{message: m, row: row}
	for i, phrase := range placeholder.Split(m.text, -1) {
		f.phrases = append(f.phrases, []byte(phrase))
		if len(phrase) > len(f.phrases[f.anchor]) {
			f.anchor = i
		}
	}
	for _, name := range placeholder.FindAllString(m.text, -1) {
		f.between = append(f.between, field(slices.Index(fieldNames, name)))
	}
	return f
}

// fill reads the fields outwards from the anchor, which starts at line[at].
func (f *form) fill(line []byte, at int) (found fields, ok bool) {
	before, after := line[:at], line[at+len(f.phrases[f.anchor]):]
	for i := f.anchor - 1; i >= 0; i-- {
		start := 0
		if len(f.phrases[i]) > 0 {
			start = bytes.LastIndex(before, f.phrases[i])
		}
		if start < 0 {
			return found, false
		}
		found[f.between[i]], before = before[start+len(f.phrases[i]):], before[:start]
	}
	for i := f.anchor + 1; i < len(f.phrases); i++ {
		var end int
		if len(f.phrases[i]) > 0 {
			end = bytes.Index(after, f.phrases[i])
		} else {
			end = f.lastFieldEnd(after)
		}
		if end < 0 {
			return found, false
		}
		found[f.between[i-1]], after = after[:end], after[end+len(f.phrases[i]):]
	}
	return found, true
}

var throughUUID = regexp.MustCompile(`^.{0,300}?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// lastFieldEnd finds the end of a field that ends the message, after which a layout may put more.
func (f *form) lastFieldEnd(text []byte) int {
	switch last := f.between[len(f.between)-1]; {
	case last == group:
		return len(bytes.TrimRight(firstWord(text), ".:"))
	case last == member && f.origin != broker: // a broker lists several
		return len(throughUUID.Find(text))
	}
	return len(text)
}

const (
	word = 8 // bytes that are looked up at once
	// shortestAnchor is the length from which a phrase covers a whole word of
	// the line, wherever it starts.
	shortestAnchor = 2*word - 1
	slotBits       = 15
	anyCase        = 0x2020202020202020
)

// index finds every message's anchor in one pass that reads each word of a
// line once, so that the cost of a line does not grow with the messages known.
// An anchor is listed under the word at each of its first eight offsets.
type index struct {
	forms   []form
	slots   [1 << slotBits]uint16 // 0, or a position in buckets
	buckets [][]candidate
}

type candidate struct{ form, offset int }

var known = sync.OnceValue(func() *index {
	x := &index{buckets: make([][]candidate, 1)}
	for i := range messages {
		f := compile(i)
		x.forms = append(x.forms, f)
		for offset := range word {
			slot := &x.slots[slotOf(f.phrases[f.anchor][offset:])]
			if *slot == 0 {
				*slot, x.buckets = uint16(len(x.buckets)), append(x.buckets, nil)
			}
			x.buckets[*slot] = append(x.buckets[*slot], candidate{i, offset})
		}
	}
	return x
})

func slotOf(text []byte) uint64 {
	const golden = 0x9e3779b97f4a7c15
	return (binary.LittleEndian.Uint64(text) | anyCase) * golden >> (64 - slotBits)
}

// match gives the message in a line, or nil. Of several, the one that is listed first wins.
// nearly says that the line has the anchor of some message, as when escapes hide the rest of it.
func (x *index) match(line []byte, found *fields) (m *form, nearly bool) {
	best := len(x.forms)
	// A line that repeats an anchor without the rest of its message must not cost its length each time.
	const mostTries = 32
	tries := mostTries
	for i := 0; i+word <= len(line) && tries > 0; i += word {
		bucket := x.slots[slotOf(line[i:])]
		if bucket == 0 {
			continue
		}
		for _, c := range x.buckets[bucket] {
			f, at := &x.forms[c.form], i-c.offset
			if c.form >= best || at < 0 || !startsWith(line[at:], f.phrases[f.anchor]) {
				continue
			}
			tries--
			if filled, ok := f.fill(line, at); ok {
				best, *found = c.form, filled
			}
		}
	}
	if best == len(x.forms) {
		return nil, tries < mostTries
	}
	return &x.forms[best], true
}

// startsWith ignores the case of the first letter, in which versions differ.
func startsWith(text, phrase []byte) bool {
	return len(text) >= len(phrase) && text[0]|0x20 == phrase[0]|0x20 && bytes.Equal(text[1:len(phrase)], phrase[1:])
}
