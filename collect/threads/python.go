package threads

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	pythonHeading = regexp.MustCompile(`^Python v\d+\.\d+\S* \(`)
	// pythonThread is `Thread 16052 (idle): "MainThread"`.
	pythonThread = regexp.MustCompile(`^Thread (\w+) \((\w+)[^)]*\)(?:: "(.*)")?$`)
	// pythonFrame is "put (queue.py:140)", or with --native "recv (libc.so.6)".
	pythonFrame = regexp.MustCompile(`^([^:]+(?:::[^:]+)*) \((.+?)(?::(\d+))?\)$`)
)

// pythonParser reads the text of py-spy dump.
type pythonParser struct {
	stacks
	begun, cut bool
}

func (p *pythonParser) whole() bool {
	return len(p.threads) > 0 && !p.cut && len(p.threads[len(p.threads)-1].frames) > 0
}

func (p *pythonParser) read(line string) bool {
	if pythonHeading.MatchString(line) {
		first := !p.begun
		p.begun = true
		return first
	}
	if heading := pythonThread.FindStringSubmatch(line); heading != nil {
		t := &thread{name: heading[3], id: heading[1], state: heading[2], running: heading[2] == "active"}
		if t.name == "" {
			t.name = "thread " + t.id
		}
		p.threads, p.cut = append(p.threads, t), false
	} else if found := pythonFrame.FindStringSubmatch(line); found != nil && len(p.threads) > 0 {
		t, function, file := p.threads[len(p.threads)-1], found[1], strings.ReplaceAll(found[2], `\`, "/")
		number, _ := strconv.Atoi(found[3])
		t.frames, p.cut = append(t.frames, frame{function: file + ":" + function[strings.LastIndexByte(function, '.')+1:], file: file, line: number}), false
	} else if line != "" {
		// The locals that --locals adds have a colon, and so has a prompt or a line of a log. The start of a frame has none before its bracket.
		name, _, _ := strings.Cut(line, "(")
		p.cut = !strings.Contains(name, ":")
	}
	return true
}
