package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// This file puts what thread dumps show into sentences.

// waitWords complete "It ...".
var waitWords = map[snapshot.Wait]string{
	snapshot.WaitQueue:  "waits for room in a full queue",
	snapshot.WaitLock:   "waits for a lock",
	snapshot.WaitPool:   "waits for a connection from a pool",
	snapshot.WaitPermit: "waits for a semaphore's permit",
	snapshot.WaitSocket: "waits on a socket",
	snapshot.WaitResult: "waits for the work of another thread",
	snapshot.WaitSleep:  "sleeps",
	snapshot.WaitOther:  "waits",
	"":                  "is running",
}

// frameWords is "OrderListener.onMessage (OrderListener.java:42)".
func frameWords(f snapshot.Frame) string {
	switch {
	case f.File == "":
		return f.Function
	case f.Line == 0:
		return f.Function + " (" + f.File + ")"
	}
	return fmt.Sprintf("%s (%s:%d)", f.Function, f.File, f.Line)
}

// callWords is "LinkedBlockingQueue.put, called from OrderListener.onMessage (OrderListener.java:42)".
func callWords(t *snapshot.Thread) string {
	call, caller := t.Call+t.PrivateCall, frameWords(t.Caller)
	if call != "" && caller != "" {
		return call + ", called from " + caller
	}
	return cmp.Or(call, caller, "code that the dump does not name")
}

// doing completes "It is ...". Only the caller knows whether a wait has lasted.
func doing(s measure.Sighting, blocked bool) string {
	switch {
	case s.Wait == "":
		return "running in " + callWords(s.Thread)
	case s.Deadlocked():
		return "deadlocked in " + callWords(s.Thread)
	case blocked:
		return "blocked in " + callWords(s.Thread)
	}
	return "waiting in " + callWords(s.Thread)
}

func threadName(name string) string {
	if strings.HasPrefix(name, "goroutine ") || strings.HasPrefix(name, "thread ") {
		return name
	}
	return `thread "` + name + `"`
}

func fileNames(dumps []*snapshot.Dump) string {
	return words.List(slices.Compact(mapped(dumps, func(d *snapshot.Dump) string { return d.File })))
}

// theDumps is "the dump a.txt" or "the dumps a.txt and b.txt".
func theDumps(t measure.Threads) string {
	return words.Agree(len(t.Dumps), "the dump ", "the dumps ") + fileNames(t.Dumps)
}

func listThreads(threads []measure.Sighting) string {
	list := mapped(threads[:min(len(threads), fewThreads)], func(s measure.Sighting) string {
		who := threadName(s.Name)
		if s.Alike > 1 {
			who += fmt.Sprintf(" and %s more", words.Number(s.Alike-1))
		}
		return who + ", " + doing(s, false)
	})
	if more := len(threads) - fewThreads; more > 0 {
		list = append(list, "threads at "+words.Count(more, "other place"))
	}
	return strings.Join(list, "; ")
}

// accountOf tells of the first suspect, and lists the next.
func accountOf(suspects []measure.Sighting) (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	s := suspects[0]
	switch {
	case !s.Polls:
		say("In the dump %s, nothing marks the poll thread. The likeliest candidate is %s, which %s.", s.Dump.File, threadName(s.Name), waitWords[s.Wait])
	case s.In == snapshot.InFramework:
		say("In the dump %s, the poll %s %s, outside the application's own code.", s.Dump.File, threadName(s.Name), waitWords[s.Wait])
	default:
		say("In the dump %s, the poll %s %s.", s.Dump.File, threadName(s.Name), waitWords[s.Wait])
	}
	if s.Handler.Function != "" {
		say("It came there from %s.", frameWords(s.Handler))
	}
	if s.Wait == snapshot.WaitLock {
		say("%s", holderWords(s))
	}
	switch {
	case s.Motionless() && s.Still > 0:
		say("It has not run for at least %s.", words.Duration(s.Still))
	case s.Moved:
		say("It ran between the dumps, so it is slow or retries, or its wait began or ended between them.")
	case s.Repeats > 1:
		say("It has the same stack in %s.", words.Count(s.Repeats, "dump"))
	}
	if s.Alike > 1 {
		say("%s %s at the same line.", words.Count(s.Alike-1, "other thread"), words.Agree(s.Alike-1, "is", "are"))
	}
	if others := suspects[1:]; len(others) > 0 && !slices.ContainsFunc(others, func(other measure.Sighting) bool { return !other.Polls }) {
		say("Also outside their poll: %s.", listThreads(others))
	} else if len(others) > 0 {
		say("Other candidates: %s.", listThreads(others[:min(len(others), fewThreads-1)]))
	}
	if len(s.Dump.Groups) > 1 && s.ClientID == "" {
		say("That process consumes for %s, and the dump does not say which is this thread's.", words.Count(len(s.Dump.Groups), "group"))
	}
	return sentences
}

func holderWords(s measure.Sighting) string {
	h := s.Holder
	switch {
	case h == nil && s.Dump.Runtime == string(clients.JVM):
		return "The dump does not say who holds it; one from jcmd PID Thread.print -l does, except for a read lock."
	case h == nil:
		return "A dump of this language does not say who holds it."
	}
	text := "The lock is held by "
	if h.Guessed {
		text = "The lock is probably held by "
	}
	if text += threadName(h.Name) + ", which " + waitWords[h.Wait]; h.At.Function != "" {
		text += " in " + frameWords(h.At)
	}
	if h.Deadlocked {
		text += ": a deadlock, which only a restart ends"
	}
	return text + "."
}

// cureFor is the step that fits a kind of wait.
func cureFor(s measure.Sighting) string {
	at := cmp.Or(s.Caller.Function, "the client")
	switch {
	case s.Deadlocked():
		return "Make every thread take those locks in the same order."
	case s.Holder != nil:
		return "Find why " + threadName(s.Holder.Name) + " keeps the lock, and hold it across no slow call."
	}
	return map[snapshot.Wait]string{
		snapshot.WaitQueue:  "Find why the queue that " + at + " fills is not emptied: its workers are in the same dump. A larger queue only fills later.",
		snapshot.WaitLock:   "Find who keeps the lock that " + at + " takes, and hold it across no slow call.",
		snapshot.WaitPool:   "Find what keeps the pool's connections, such as slow queries or a leak, and limit the wait for one.",
		snapshot.WaitPermit: "Find what keeps the permits that " + at + " asks for, such as slow work or a release that an error skips.",
		snapshot.WaitSocket: "Look at the service that " + at + " calls, and give that call a timeout for connecting and for reading.",
		snapshot.WaitResult: "Find the work that " + at + " waits for, and limit that wait.",
		snapshot.WaitSleep:  "Look in the log for what " + at + " retries or waits out, and limit how long it does so in all.",
		snapshot.WaitOther:  "Find what " + at + " waits for, and limit that wait.",
		"":                  "Look in " + at + " for a loop that does not end, or for work that one record makes very long.",
	}[s.Wait]
}

func lowerFirst(sentence string) string { return strings.ToLower(sentence[:1]) + sentence[1:] }

func allPolling(t measure.Threads) string {
	return fmt.Sprintf("In %s, %s inside the client's poll", theDumps(t), words.Agree(t.Polling, "the only poll thread is", words.All(t.Polling, "poll thread")+" are"))
}

func nothingSeen(t measure.Threads) string {
	if !slices.ContainsFunc(t.Dumps, (*snapshot.Dump).HasConsumer) {
		return "In " + theDumps(t) + ", no thread is of a Kafka consumer that kdoctor knows. It may be another process."
	}
	return "In " + theDumps(t) + ", a consumer has no thread in its poll, and none waits in the application's code. " +
		"Its thread may have ended, wait for work from a queue, or be a virtual thread, which such a dump leaves out."
}

// anInstant tells where threads were, and claims nothing of how long they stayed.
func anInstant(t measure.Threads, suspects []measure.Sighting) string {
	text := "At the instant of the dump " + suspects[0].Dump.File + ": " + listThreads(suspects) + "."
	switch s := suspects[0]; {
	case s.In != snapshot.InPollOrNot && s.Motionless() && s.Still > 0:
		return text + " The first had not run for at least " + words.Duration(s.Still) + "."
	case !mayBePolling(t):
		return text
	case s.Dump.Runtime == string(clients.Python):
		return text + " Such a line may be the client's poll, which only py-spy dump --native shows."
	}
	return text + " That may be the ordinary wait for records."
}
