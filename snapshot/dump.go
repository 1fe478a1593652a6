package snapshot

import (
	"cmp"
	"slices"
	"time"
)

// Dump is what is kept of one thread dump: the poll threads, and those that wait in the application's own code.
type Dump struct {
	File string `json:"file"`
	// Saved is when the file was written, and 0 for a stream.
	Saved Time `json:"saved,omitzero"`
	// Runtime is "jvm", "go" or "python".
	Runtime string `json:"runtime"`
	// Count is the number of all its threads, and Consumers that of the consumers which they give away.
	Count     int `json:"count"`
	Consumers int `json:"consumers,omitzero"`
	// Groups are those that its heartbeat threads name, if each names one.
	Groups []string `json:"groups,omitempty"`
	// Members has the ids of the members whose pod, address or client id is in the name of the file, or before its lines.
	Members []string `json:"members,omitempty"`
	Threads []Thread `json:"threads,omitempty"`
}

// Thread is a thread or a goroutine at the instant of a dump.
type Thread struct {
	Name string `json:"name"`
	// ID is the same in each dump of one process, and Stack wherever all frames are. Both are hashes.
	ID    uint32 `json:"id"`
	Stack uint32 `json:"stack"`
	// ClientID is its consumer's, where the thread's name gives that away.
	ClientID string `json:"client_id,omitempty"`
	// Polls says that its frames show it to be a poll thread.
	Polls bool     `json:"polls,omitzero"`
	In    Activity `json:"in"`
	Wait  Wait     `json:"wait,omitempty"`
	// Call is what the application called, if that is public code, and PrivateCall if it may not be. Both
	// are empty if the Caller itself waits or runs.
	Call        string `json:"call,omitempty"`
	PrivateCall string `json:"private_call,omitempty"`
	// Caller is the innermost frame of the application, and Handler the one that a framework called.
	Caller  Frame `json:"caller,omitzero"`
	Handler Frame `json:"handler,omitzero"`
	// A JVM gives a thread's Age and the CPU time that it has used, and Go the whole minutes that it has Waited.
	Age    time.Duration `json:"age_ns,omitzero"`
	CPU    time.Duration `json:"cpu_ns,omitzero"`
	Waited time.Duration `json:"waited_ns,omitzero"`
	Holder *Holder       `json:"holder,omitempty"`
}

// Holder is the thread that has the lock for which another waits.
type Holder struct {
	Name  string `json:"name"`
	Polls bool   `json:"polls,omitzero"`
	Wait  Wait   `json:"wait,omitempty"`
	At    Frame  `json:"at,omitzero"`
	// Guessed says that the dump does not name it, but that it is further on in the function that takes the lock.
	Guessed bool `json:"guessed,omitzero"`
	// Deadlocked says that the holders wait for each other in a circle.
	Deadlocked bool `json:"deadlocked,omitzero"`
}

// Frame is a place in code. Its function has no package, and its file no folder.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitzero"`
}

// Activity is whose code a thread is in.
type Activity string

// The activities.
const (
	InPoll        Activity = "poll"
	InApplication Activity = "application"
	// InFramework is a poll thread that is outside both its poll and its handler.
	InFramework Activity = "framework"
	// InPollOrNot waits at a line of the application that may be its wait for records.
	InPollOrNot Activity = "unclear"
)

// Wait is what a thread waits for. It is empty for one that runs.
type Wait string

// The kinds of wait.
const (
	WaitQueue  Wait = "queue"
	WaitLock   Wait = "lock"
	WaitPool   Wait = "pool"
	WaitPermit Wait = "permit"
	WaitSocket Wait = "socket"
	WaitResult Wait = "result" // of another thread's work
	WaitSleep  Wait = "sleep"
	WaitOther  Wait = "other"
)

// Waits lists the kinds of wait, from the one in which a healthy handler is least often caught.
func Waits() []Wait {
	return []Wait{WaitQueue, WaitLock, WaitPool, WaitPermit, WaitSocket, WaitResult, WaitSleep, WaitOther, ""}
}

func (d *Dump) validate() error {
	return cmp.Or(
		span("a dump", 0, d.Saved),
		unless(d.Count >= 0 && d.Consumers >= 0, "a count is negative"),
		each(d.Threads, func(t *Thread) error {
			known := slices.Contains([]Activity{InPoll, InApplication, InFramework, InPollOrNot}, t.In) &&
				slices.Contains(Waits(), t.Wait) && (t.Holder == nil || slices.Contains(Waits(), t.Holder.Wait))
			return cmp.Or(unless(known, "what a thread does is unknown"), durations(t.Age, t.CPU, t.Waited))
		}),
	)
}

// HasConsumer reports whether anything in it is a Kafka consumer's.
func (d *Dump) HasConsumer() bool {
	return d.Consumers > 0 || slices.ContainsFunc(d.Threads, func(t Thread) bool { return t.Polls })
}

// MayHaveConsumer is also true of Python, whose dumps leave out the threads of librdkafka.
func (d *Dump) MayHaveConsumer() bool { return d.HasConsumer() || d.Runtime == "python" }
