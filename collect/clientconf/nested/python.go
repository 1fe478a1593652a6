package nested

import (
	"regexp"
	"strconv"
	"strings"
)

// Python reads the assignments at the top of a settings module, such as Django's. Values
// may be literals, dicts, lists and look-ups of variables; any other is Computed. Code that
// does more is not followed, so it is an error if such a statement is relevant.
func Python(text string, relevant func(code string) bool) ([]Entry, *Error) {
	p := &pythonParser{scanner: newScanner(text, "#"), relevant: relevant, closings: map[int]int{}}
	// firstEntry has, for each name, where the entries of its latest assignment start.
	firstEntry := map[string]int{}
	for p.more("") {
		start := p.at
		if match := assignment.FindStringSubmatch(p.rest()); match != nil && (start == 0 || text[start-1] == '\n') {
			p.at += len(match[0]) - len(match[2])
			firstEntry[match[1]] = len(p.entries)
			p.pair(Entry{Path: []string{match[1]}, Key: match[1]}, start, "\n")
		} else if code := p.skip("\n"); !isDocstring(code) {
			p.passOver(code, start)
		}
		if !p.done() && !p.sees("\n") {
			p.fail("a bracket is closed that was never opened")
		}
	}
	var entries []Entry
	for i, e := range p.entries {
		if p.err == nil && i >= firstEntry[e.Path[0]] {
			entries = append(entries, e)
		}
	}
	return entries, p.err
}

var (
	assignment = regexp.MustCompile(`^([A-Za-z_]\w*)[ \t]*(?::[\w \[\],.|]+)?=([^=])`)
	literal    = regexp.MustCompile(`^(-?\d[\d_.]*|True|False|None)$`)
	constant   = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)
	// variable is os.getenv("NAME", default) and its kin, perhaps inside int().
	variable = regexp.MustCompile(`^(?:int\(\s*)?(?:os\.)?(?:getenv\(|environ\.get\(|environ\[|env(?:\.int|\.str)?\()\s*["'](\w+)["']\s*` +
		`(,\s*(?:default\s*=\s*)?(?:["']([\w.-]*)["']|(\d+)))?\s*[)\]]\s*\)?$`)
	pythonQuotes = []string{`"""`, `'''`, `"`, `'`}
)

type pythonParser struct {
	*scanner
	relevant func(code string) bool
	entries  []Entry
	// closings has the end of each dict and list by its start, so that nested ones are not searched again.
	closings map[int]int
}

// passOver fails on code that is not followed, if it matters.
func (p *pythonParser) passOver(code string, start int) {
	if p.relevant(code) {
		p.at = start
		p.fail("code sets up the consumer here, and kdoctor reads only plain assignments")
	}
}

func isDocstring(code string) bool {
	return strings.HasPrefix(code, `"""`) || strings.HasPrefix(code, `'''`)
}

// skip moves up to one of the stop characters, or a closing bracket, outside all brackets
// and strings. It gives the code that it passed, without comments.
func (p *pythonParser) skip(stops string) string {
	var code strings.Builder
	var open []int
	for !p.done() {
		start := p.at
		switch next := p.text[p.at]; {
		case next == '"', next == '\'':
			p.quoted(pythonQuotes...)
		case next == '\\' && p.take("\\\n", "\\\r\n"):
		case next == '#':
			p.endLine()
			continue
		case len(open) == 0 && (strings.IndexByte(stops, next) >= 0 || isClosing(next)):
			return strings.TrimSpace(code.String())
		case next == '(', next == '[', next == '{':
			if open, p.at = append(open, p.at), p.at+1; len(open) > maxNesting {
				p.within(len(open), 0)
			}
		case isClosing(next):
			p.at++
			p.closings[open[len(open)-1]], open = p.at, open[:len(open)-1]
			p.within(0, len(p.closings))
		default:
			p.at++
		}
		if code.WriteString(p.text[start:p.at]); p.done() && len(open) > 0 {
			p.fail("it ends before its brackets are closed")
		}
	}
	return strings.TrimSpace(code.String())
}

func isClosing(c byte) bool { return c == ')' || c == ']' || c == '}' }

// pair reads the value of a key, up to one of the stop characters.
func (p *pythonParser) pair(e Entry, start int, stops string) {
	if p.blanks(); stops != "\n" {
		p.space()
	}
	begin := p.at
	if p.sees("{", "[") && p.closings[begin] == 0 {
		if p.skip(stops); p.err == nil {
			p.at = begin
		}
	}
	// A dict or a list with nothing after it is read from within, so its code is not needed.
	code, codeEnd, isLiteral := "", p.closings[begin], false
	if p.err == nil && p.sees("{", "[") {
		p.at = codeEnd
		isLiteral = p.skip(stops) == ""
	}
	if p.err == nil && !isLiteral {
		p.at = begin
		code = p.skip(stops)
		codeEnd = begin + len(code)
	}
	end := p.at
	if !p.within(len(e.Path), len(p.entries)) {
		return
	}
	isPlain := true
	switch p.at = begin; {
	case !isLiteral:
		p.value(&e, code)
	case p.take("["):
		p.list(&e)
	case p.take("{"):
		p.dict(e.Path)
		isPlain = false
	}
	if p.err != nil {
		return
	}
	if p.at = end; isPlain {
		p.locate(&e, start, codeEnd)
		p.entries = append(p.entries, e)
	}
}

// value reads the code that starts here, and is neither a dict nor a list, into the entry.
func (p *pythonParser) value(e *Entry, code string) {
	begin := p.at
	text, isString := p.quoted(pythonQuotes...)
	switch match := variable.FindStringSubmatch(code); {
	case isString && p.at-begin == len(code):
		e.Value, e.Quoted = text, true
	case literal.MatchString(code):
		e.Value = strings.ToLower(strings.TrimSuffix(strings.ReplaceAll(code, "_", ""), "None"))
	case constant.MatchString(code):
		e.Value = "${" + code + "}"
	case match != nil && match[2] == "":
		e.Value = "${" + match[1] + "}"
	case match != nil:
		e.Value = "${" + match[1] + ":" + match[3] + match[4] + "}"
	default:
		e.Computed = true
		if strings.ContainsAny(code, "={") { // a call with keyword arguments, or a dict inside an expression
			p.passOver(code, begin)
		}
	}
}

func (p *pythonParser) dict(path []string) {
	for p.more("}") {
		start := p.at
		key, isString := p.quoted(pythonQuotes...)
		e := Entry{Path: below(path, key), Block: len(path), Key: p.text[start:p.at]}
		if p.space(); isString && p.take(":") {
			p.pair(e, start, ",")
			continue
		}
		// It is a key that is computed, or **other, and so may be any setting of this dict.
		if p.err == nil {
			p.at = start
		}
		if code := p.skip(","); code == "" {
			p.fail("its brackets do not match")
		} else {
			p.passOver(strings.Join(path, ".")+" "+code, start)
		}
	}
}

func (p *pythonParser) list(of *Entry) {
	var values []string
	for i := 0; p.more("]"); i++ {
		before := len(p.entries)
		p.pair(Entry{Path: below(of.Path, strconv.Itoa(i)), Block: len(of.Path)}, p.at, ",")
		if len(p.entries) == before+1 && len(p.entries[before].Path) == len(of.Path)+1 {
			values, of.Computed = append(values, p.entries[before].Value), of.Computed || p.entries[before].Computed
			p.entries = p.entries[:before]
		}
		if p.sees(")", "}") {
			p.fail("its brackets do not match")
		}
	}
	of.Value, of.List = strings.Join(values, ","), true
}
