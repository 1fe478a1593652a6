package threads

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kdoctor/kdoctor/clients"
)

// thread is one stack of a dump, in any runtime.
type thread struct {
	name, id string
	// state is the runtime's own word for what it does.
	state   string
	running bool
	// frames has the innermost first.
	frames           []frame
	age, cpu, waited time.Duration
	// awaits and holds are the addresses of locks.
	awaits string
	holds  []string
}

type frame struct {
	// function is its full name, in the form of [clients.Marks].
	function, file string
	line           int
}

// parser reads the lines of one dump, from its first.
type parser interface {
	// read reports false for a line that is past the end of the dump.
	read(line string) bool
	// whole reports whether the dump may end here.
	whole() bool
	soFar() *stacks
}

// stacks is what a parser has read so far.
type stacks struct {
	runtime clients.Runtime
	threads []*thread
}

func (s *stacks) soFar() *stacks { return s }

// finder finds the dumps among the lines of a file.
type finder struct {
	found  []Dump
	parser parser
	// prefix is what a log put before the first line of the dump that is being read.
	prefix []string
	// counted is the number of threads in the dumps that were found.
	counted int
	// instead says what the file is, if it is like a dump that can be read.
	instead error
}

func (f *finder) threads() int {
	if f.parser == nil {
		return f.counted
	}
	return f.counted + len(f.parser.soFar().threads)
}

func (f *finder) read(line string) {
	if f.parser != nil {
		// The lines of other pods and programs may come between.
		if text, own := withoutPrefix(line, f.prefix); !own || f.parser.read(strings.TrimSpace(text)) {
			return
		}
		f.end()
	}
	var at int
	if f.parser, at = parserFor(line); f.parser == nil {
		f.instead = cmp.Or(f.instead, lookAlike(line))
		return
	}
	f.prefix = strings.Fields(line[:at])
	f.parser.read(strings.TrimSpace(line[at:]))
}

// end keeps the dump that is being read, and reports false if it is cut short.
func (f *finder) end() bool {
	p := f.parser
	if p == nil {
		return true
	}
	if f.parser = nil; !p.whole() {
		f.instead = errCutShort
		return false
	}
	f.found, f.counted = append(f.found, Dump{summarise(p.soFar()), strings.Join(f.prefix, " ")}), f.counted+len(p.soFar().threads)
	return true
}

var errCutShort = errors.New("it is cut short; take the dump again, and let it finish")

// parserFor gives a parser if a dump starts in this line, and where.
func parserFor(line string) (parser, int) {
	if at := strings.Index(line, jvmHeading); at >= 0 {
		return &jvmParser{stacks: stacks{runtime: clients.JVM}}, at
	}
	if at := strings.Index(line, "goroutine "); at >= 0 && goHeading.MatchString(strings.TrimSpace(line[at:])) {
		return &goParser{stacks: stacks{runtime: clients.Go}, seen: map[string]bool{}}, at
	}
	if at := strings.Index(line, "Python v"); at >= 0 && pythonHeading.MatchString(line[at:]) {
		return &pythonParser{stacks: stacks{runtime: clients.Python}}, at
	}
	return nil, 0
}

func lookAlike(line string) error {
	switch has := func(text string) bool { return strings.Contains(line, text) }; {
	case has("goroutine profile: total"):
		return errors.New("it does not say what each goroutine waits for; fetch /debug/pprof/goroutine?debug=2, not debug=1")
	case has(`"threadName"`) && has(`"stackTrace"`), has(`"threadState"`):
		return errors.New("it is Actuator's JSON; ask for text, with curl -H 'Accept: text/plain'")
	case has("java.lang.Thread.State:"):
		return errors.New("its start is cut off; give the dump from the line \"Full thread dump\" on")
	}
	return nil
}

// withoutPrefix takes off as many fields as the first line of the dump had before it. Those with a colon
// are times, and may differ; a line whose other fields differ is not the dump's own.
func withoutPrefix(line string, prefix []string) (text string, own bool) {
	for _, want := range prefix {
		line = strings.TrimLeft(line, " \t")
		end := strings.IndexAny(line, " \t")
		if end < 0 {
			end = len(line)
		}
		if isTime := strings.Contains(want, ":") || strings.Trim(want, "0123456789-/.,") == ""; !isTime && line[:end] != want {
			return "", false
		}
		line = line[end:]
	}
	return line, true
}

// plain undoes what a terminal, a web page or a collector of logs does to a line.
func plain(line string) string {
	if strings.HasPrefix(line, `{"`) {
		var record struct{ Log, Message, TextPayload string }
		if json.Unmarshal([]byte(line), &record) == nil {
			line = cmp.Or(record.Log, record.Message, record.TextPayload, line)
		}
	}
	if strings.Contains(line, "\x1b") {
		line = ansi.Strip(line)
	}
	return strings.ReplaceAll(line, "\u00a0", " ")
}
