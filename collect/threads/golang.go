package threads

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// goHeading is "goroutine 7 [chan send, 5 minutes]:". After SIGQUIT there is more before the bracket.
var goHeading = regexp.MustCompile(`^goroutine (\d+) (?:gp=[^[]*)?\[([^,\]]+)(?:, (\d{1,7}) minutes)?.*\].*:$`)

// goParser reads what Go prints for /debug/pprof/goroutine?debug=2, runtime.Stack and SIGQUIT.
type goParser struct {
	stacks
	seen    map[string]bool
	current *thread
	// function is the line before, which the next one gives the place of.
	function string
	// bottom says that the current goroutine has been read down to where it began.
	bottom bool
}

func (p *goParser) whole() bool { return p.bottom && p.function == "" }

func (p *goParser) read(line string) bool {
	switch {
	case line == "", strings.HasPrefix(line, "..."), strings.HasPrefix(line, "goroutine running on other thread"):
	case strings.HasPrefix(line, "goroutine "):
		return p.startGoroutine(line)
	case p.function != "":
		return p.place(line)
	case strings.HasPrefix(line, "created by "), strings.HasSuffix(line, ")") && !strings.Contains(line[:max(0, strings.IndexByte(line, '('))], " "):
		p.function = line
	default:
		return false
	}
	return true
}

func (p *goParser) startGoroutine(line string) bool {
	heading := goHeading.FindStringSubmatch(line)
	if heading == nil {
		p.bottom = false
		return true
	}
	id, state := heading[1], heading[2]
	if p.seen[id] && id != "0" {
		return false // the next dump
	}
	minutes, _ := strconv.Atoi(heading[3])
	p.current = &thread{
		name: "goroutine " + id, id: id, state: state, waited: time.Duration(minutes) * time.Minute,
		running: strings.HasPrefix(state, "runn") || strings.HasPrefix(state, "GC ") || state == "preempted",
	}
	p.threads, p.seen[id], p.bottom, p.function = append(p.threads, p.current), true, false, ""
	return true
}

// place reads "/app/listener.go:42 +0x1d".
func (p *goParser) place(line string) bool {
	line, _, _ = strings.Cut(line, " +0x")
	line, _, _ = strings.Cut(line, " fp=0x")
	colon := strings.LastIndexByte(line, ':')
	number, err := strconv.Atoi(line[colon+1:])
	if colon < 0 || err != nil {
		return false
	}
	created := strings.HasPrefix(p.function, "created by ")
	function := p.function[:max(0, strings.LastIndexByte(p.function, '('))]
	if !created {
		p.current.frames = append(p.current.frames, frame{function: function, file: line[:colon], line: number})
	}
	p.function, p.bottom = "", created || function == "main.main" || function == "runtime.goexit" || p.current.id == "0"
	return true
}
