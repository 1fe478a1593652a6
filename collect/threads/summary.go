package threads

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"path"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// reader sums up the threads of one dump.
type reader struct {
	language
	runtime clients.Runtime
	marks   clients.Marks
	// known has what each function has turned out to be, since thousands of threads share a few hundred.
	known map[string]traits
}

// traits are what a function says about the thread that is in it.
type traits struct {
	owner                                          owner
	poll, loop, consumer, idle, serving, groupless bool
	// wait is the index of the first of the language's waits that it marks, or their number.
	wait int
}

func (r *reader) traitsOf(f frame) traits {
	t, met := r.known[f.function]
	if met {
		return t
	}
	has := func(part string) bool { return strings.Contains(f.function, part) }
	is := func(end string) bool { return strings.HasSuffix(f.function, end) }
	t = traits{
		owner: r.ownerOf(f), poll: slices.ContainsFunc(r.marks.Poll, is), loop: slices.ContainsFunc(r.marks.Loop, is),
		consumer: slices.ContainsFunc(r.marks.Consumer, is), idle: slices.ContainsFunc(r.idle, has), serving: slices.ContainsFunc(r.servers, has),
		groupless: slices.ContainsFunc(r.marks.Groupless, is),
	}
	for t.wait < len(r.waits) && !slices.ContainsFunc(r.waits[t.wait].parts, has) {
		t.wait++
	}
	r.known[f.function] = t
	return t
}

// reading is a thread with what has been worked out about it.
type reading struct {
	*thread
	snapshot.Thread
	// caller is the index of the application's innermost frame, or -1.
	caller int
	// kept says that it is a poll thread, or could be one.
	kept, consumer bool
}

func summarise(s *stacks) snapshot.Dump {
	r := &reader{language: languages[s.runtime], runtime: s.runtime, marks: s.runtime.Marks(), known: map[string]traits{}}
	dump := snapshot.Dump{Runtime: string(s.runtime), Count: len(s.threads)}
	readings := make([]*reading, len(s.threads))
	for i, t := range s.threads {
		if readings[i] = r.read(t); readings[i].consumer {
			dump.Consumers++
		}
		if group, named := strings.CutPrefix(t.name, clients.HeartbeatThread); named {
			dump.Groups = append(dump.Groups, group)
		}
	}
	if len(dump.Groups) < dump.Consumers {
		dump.Groups = nil // a KIP-848 consumer may be in any group
	}
	slices.Sort(dump.Groups)
	dump.Groups = slices.Compact(dump.Groups)
	findHolders(readings)
	for _, t := range readings {
		if t.kept {
			dump.Threads = append(dump.Threads, t.Thread)
		}
	}
	return dump
}

func (r *reader) read(t *thread) *reading {
	s := &reading{thread: t, caller: -1}
	// Of the frames above the application's, these have the most telling wait, and whether one is a poll or idle.
	state := r.traitsOf(frame{function: "[" + t.state + "]"})
	wait, inPoll, idle := state.wait, false, state.idle
	outermost, handler, serving, groupless := -1, -1, false, false
	for i, f := range t.frames {
		is := r.traitsOf(f)
		if is.owner == application {
			if outermost = i; s.caller < 0 {
				s.caller = i
			}
		} else if s.caller < 0 {
			wait, inPoll, idle = min(wait, is.wait), inPoll || is.poll, idle || is.idle
		}
		if (is.loop || is.poll) && handler < 0 {
			handler = outermost
		}
		s.Polls, s.consumer, serving = s.Polls || is.loop || is.poll, s.consumer || is.consumer, serving || is.serving
		groupless = groupless || is.groupless
	}
	s.Polls = s.Polls && !groupless
	s.Name, s.Age, s.CPU, s.Waited, s.ClientID = t.name, t.age, t.cpu, t.waited, clients.ClientIDOfThread(t.name)
	s.ID, s.Stack = hashOf([]frame{{function: t.name + t.id}}), hashOf(t.frames)
	switch {
	case wait < len(r.waits):
		s.Wait = r.waits[wait].wait
	case !t.running:
		s.Wait = snapshot.WaitOther
	}
	// A pool hands its connections over in a queue, as work is handed to an idle thread.
	idle = idle && s.Wait != snapshot.WaitPool
	s.kept = s.Polls || (s.caller >= 0 && !idle && !serving)
	if s.caller >= 0 {
		s.Caller = r.place(t.frames[s.caller])
	}
	if handler > s.caller && !inPoll {
		s.Handler = r.place(t.frames[handler])
	}
	if s.In = r.activity(s, inPoll); s.In == snapshot.InPoll {
		s.Wait = ""
	} else {
		r.nameCall(s)
	}
	return s
}

func (r *reader) activity(s *reading, inPoll bool) snapshot.Activity {
	receives := func(end string) bool { return strings.HasSuffix(s.frames[s.caller].function, end) }
	switch {
	case inPoll:
		return snapshot.InPoll
	case s.caller < 0:
		return snapshot.InFramework
	case s.Wait == snapshot.WaitOther && slices.ContainsFunc(r.marks.Receivers, receives):
		return snapshot.InPollOrNot
	case r.runtime == clients.Python && s.caller == 0 && !s.running:
		return snapshot.InPollOrNot // without --native, a call into C is not shown, and librdkafka's poll is one
	}
	return snapshot.InApplication
}

func (r *reader) place(f frame) snapshot.Frame {
	place := snapshot.Frame{Function: r.short(f), Line: max(0, f.line)}
	if f.file != "" {
		place.File = path.Base(f.file)
	}
	return place
}

// builtIn names the waits that a language has no function for, or none that a dump shows by its own name.
var builtIn = map[clients.Runtime]map[string]string{
	clients.Go:     {"chan send": "a channel send", "chan receive": "a channel receive", "select": "a select"},
	clients.Python: {string(snapshot.WaitLock): "Lock.acquire", string(snapshot.WaitSocket): "a socket call", string(snapshot.WaitSleep): "time.sleep"},
}

// nameCall finds what the application called. For a thread with no frame of the application, that is
// the innermost function of a Kafka client or a framework.
func (r *reader) nameCall(s *reading) {
	above := s.frames[:max(0, s.caller)]
	if s.caller < 0 {
		above = s.frames[:1+slices.IndexFunc(s.frames, func(f frame) bool { return strings.Contains(f.function, "kafka") })]
	}
	for _, f := range slices.Backward(above) {
		switch owner := r.traitsOf(f).owner; {
		case owner == generated:
			continue
		case r.runtime == clients.Python && isNative(f):
			s.Call = cmp.Or(builtIn[r.runtime][string(s.Wait)], "C code")
		case strings.HasPrefix(f.function, "runtime."):
			s.Call = builtIn[r.runtime][s.state]
		case owner == public:
			s.Call = r.short(f)
		default:
			s.PrivateCall = r.short(f)
		}
		return
	}
	s.Call = builtIn[r.runtime][s.state]
}

func hashOf(frames []frame) uint32 {
	hash := fnv.New32a()
	var text []byte
	for _, f := range frames {
		text = binary.AppendVarint(append(text[:0], f.function...), int64(f.line))
		_, _ = hash.Write(text) // a hash takes all
	}
	return hash.Sum32()
}
