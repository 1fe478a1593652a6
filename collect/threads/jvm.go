package threads

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const jvmHeading = "Full thread dump "

// jvmParser reads what HotSpot prints for jcmd, jstack and SIGQUIT, and the text of Spring Boot's Actuator.
type jvmParser struct {
	stacks
	begun, ended bool
	// current is nil between threads, where a log may have the frames of an exception.
	current *thread
	// released is a monitor that the current thread is listed as having locked, but has let go of to wait on it.
	released string
	// actuator has no last line. Each of its threads ends in a list of locks, so listed says that it may end here.
	actuator, listing, listed bool
}

func (p *jvmParser) whole() bool { return len(p.threads) > 0 && (p.ended || (p.actuator && p.listed)) }

func (p *jvmParser) read(line string) bool {
	switch t := p.current; {
	case p.ended, p.begun && strings.Contains(line, jvmHeading):
		return false
	case strings.HasPrefix(line, "at ") && t != nil:
		t.frames = append(t.frames, jvmFrame(line[len("at "):]))
	case strings.HasPrefix(line, `"`):
		p.startThread(line)
	case strings.HasPrefix(line, "JNI global ref"):
		p.ended = true
	case line == "" && t != nil && len(t.frames) > 0:
		p.current = nil
	case strings.HasPrefix(line, "Locked ownable synchronizers"):
		p.listing = len(p.threads) > 0
	case strings.HasPrefix(line, "- ") && p.listing:
		last := p.threads[len(p.threads)-1]
		last.holds, p.listed = append(last.holds, lockIn(line)), line == "- None" || strings.HasSuffix(line, ")")
	case strings.HasPrefix(line, "- ") && t != nil:
		p.noteLock(t, line[len("- "):])
	case strings.HasPrefix(line, "java.lang.Thread.State: ") && t != nil:
		t.state = strings.Fields(line)[1]
		t.running = t.state == "RUNNABLE"
	}
	p.begun = true
	return true
}

// startThread reads `"main" #1 prio=5 cpu=79.19ms elapsed=37.49s tid=0x7f51 nid=0x1a47 runnable`, or `"main" - Thread t@1`.
func (p *jvmParser) startThread(line string) {
	end := strings.LastIndex(line, `" `)
	if end < 1 {
		return
	}
	t := &thread{name: line[1:end]}
	for field := range strings.FieldsSeq(line[end+1:]) {
		switch key, value, _ := strings.Cut(field, "="); {
		case key == "cpu":
			t.cpu = jvmDuration(value)
		case key == "elapsed":
			t.age = jvmDuration(value)
		case key == "tid":
			t.id = value
		case strings.HasPrefix(field, "t@"):
			t.id, p.actuator = field, true
		}
	}
	if t.id != "" {
		p.threads, p.current, p.released, p.listing, p.listed = append(p.threads, t), t, "", false, false
	}
}

// jvmDuration takes a decimal comma too, which HotSpot prints in some locales.
func jvmDuration(text string) time.Duration {
	d, _ := time.ParseDuration(strings.Replace(text, ",", ".", 1))
	return max(d, 0)
}

func (p *jvmParser) noteLock(t *thread, text string) {
	starts := func(words string) bool { return strings.HasPrefix(text, words) }
	switch lock := lockIn(text); {
	case starts("waiting on"):
		p.released = lock
	case starts("waiting to re-lock"):
		p.released, t.awaits = lock, lock
	case starts("waiting to lock"), starts("parking to wait for"):
		t.awaits = lock
	case starts("locked") && lock != p.released && lock != t.awaits && !slices.Contains(t.holds, lock):
		t.holds = append(t.holds, lock)
	}
}

func lockIn(line string) string {
	_, rest, _ := strings.Cut(line, "<")
	address, _, _ := strings.Cut(rest, ">")
	return address
}

// jvmFrame reads "java.lang.Thread.run(java.base@17/Thread.java:840)". Actuator puts the module, or the class loader, first.
func jvmFrame(text string) frame {
	function, place, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	if lambda := strings.Index(function, "$$Lambda"); lambda >= 0 {
		function = function[:lambda+len("$$Lambda")] // the rest is an address
	}
	file, number, _ := strings.Cut(place[strings.LastIndexByte(place, '/')+1:], ":")
	f := frame{function: function[strings.LastIndexByte(function, '/')+1:]}
	if number != "" {
		f.line, _ = strconv.Atoi(number)
	}
	if strings.Contains(file, ".") { // and not "Native Method" or "Unknown Source"
		f.file = file
	}
	return f
}
