package measure

import (
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// dumped is a group of members "a" and "b", and one dump that has a poll thread in its handler.
type dumped struct {
	*Group
	dump  *snapshot.Dump
	about []*snapshot.Member
}

func newDumped() *dumped {
	g := &Group{Name: "g", Snapshot: &snapshot.Snapshot{Dumps: make([]snapshot.Dump, 1, 3)}}
	for _, id := range []string{"a", "b"} {
		g.Members = append(g.Members, &Member{Member: snapshot.Member{ID: id + "-1", ClientID: id, Host: id}})
	}
	d := &dumped{Group: g, dump: &g.Snapshot.Dumps[0], about: []*snapshot.Member{&g.Members[0].Member}}
	d.dump.File, d.dump.Consumers = "first", 1
	d.addThread("handler", true, snapshot.InApplication)
	return d
}

// addThread adds one that waits at a place of its own.
func (d *dumped) addThread(name string, polls bool, in snapshot.Activity) *snapshot.Thread {
	id := len(d.dump.Threads)
	d.dump.Threads = append(d.dump.Threads, snapshot.Thread{Name: name, ID: uint32(id), Polls: polls, In: in, Wait: snapshot.WaitSocket, Caller: snapshot.Frame{Line: id}})
	return &d.dump.Threads[id]
}

// again adds a copy of the dump.
func (d *dumped) again() *snapshot.Dump {
	second := *d.dump
	second.File, second.Threads = "second", append([]snapshot.Thread(nil), second.Threads...)
	d.Snapshot.Dumps = append(d.Snapshot.Dumps, second)
	return &d.Snapshot.Dumps[len(d.Snapshot.Dumps)-1]
}

func (d *dumped) threads() Threads { return d.ThreadsOf(d.about...) }

func TestWhoseADumpIs(t *testing.T) {
	owner := func(d *dumped) string {
		switch threads := d.threads(); {
		case threads.Of != nil:
			return threads.Of.ID
		case len(threads.Foreign) > 0:
			return "another member's"
		case len(threads.Dumps) > 0:
			return "anyone's"
		}
		return "another group's"
	}
	threadOf := func(id string) func(*dumped) { return func(d *dumped) { d.dump.Threads[0].ClientID = id } }
	namesakes := func(d *dumped) { threadOf("a")(d); d.Members[1].ClientID = "a" }
	alone := func(d *dumped) { d.Members, d.dump.Groups = d.Members[:1], []string{"g"} }
	checkVariants(t, newDumped, owner, []variant[*dumped, string]{
		{"nothing in it has a name", nil, "anyone's"},
		{"neither its threads nor the member have a client id", func(d *dumped) { d.Members[0].ClientID = "" }, "anyone's"},
		{"it names the group, which has two members", func(d *dumped) { d.dump.Groups = []string{"g"} }, "anyone's"},
		{"it names another group", func(d *dumped) { d.dump.Groups = []string{"h"} }, "another group's"},
		{"it names a group, and the consumer has none", func(d *dumped) { d.dump.Groups, d.Name = []string{"h"}, "" }, "anyone's"},
		{"it names the group, which has one member", alone, "a-1"},
		{"it names two groups", func(d *dumped) { alone(d); d.dump.Groups = []string{"g", "h"} }, "anyone's"},
		{"the finding is about that one member's predecessor", func(d *dumped) { alone(d); d.about[0] = &snapshot.Member{ID: "a-0"} }, "anyone's"},
		{"its file names the member", func(d *dumped) { d.dump.Members = []string{"a-1"} }, "a-1"},
		{"its file names the other", func(d *dumped) { d.dump.Members = []string{"b-1"} }, "another member's"},
		{"its file names one, and the finding is about the group", func(d *dumped) { d.dump.Members, d.about = []string{"b-1"}, nil }, "anyone's"},
		{"a thread names the member", threadOf("a"), "a-1"},
		{"a thread names the other", threadOf("b"), "another member's"},
		{"a thread names the member, whose host has another", func(d *dumped) { threadOf("a")(d); d.Members[1].Host = "a" }, "a-1"},
		{"a thread has a client id of two hosts", namesakes, "anyone's"},
		{"it has that id, and its file names the other", func(d *dumped) { namesakes(d); d.dump.Members = []string{"b-1"} }, "another member's"},
	})
}

func TestTheDumpsOfOneMemberAreRead(t *testing.T) {
	for second, want := range map[string]int{"a-1": 2, "b-1": 1} {
		d := newDumped()
		d.dump.Members, d.about = []string{"a-1"}, append(d.about, &d.Members[1].Member)
		d.again().Members = []string{second}
		shouldBe(t, "a dump of a-1, and one of "+second, len(d.threads().Dumps), want)
	}
}

func TestWhichThreadsAreSuspects(t *testing.T) {
	suspects := func(d *dumped) string {
		var names []string
		for _, s := range d.threads().Suspects {
			names = append(names, s.Name)
		}
		return strings.Join(names, " ")
	}
	worker := func(d *dumped) { d.addThread("worker", false, snapshot.InApplication) }
	named := func(d *dumped) { d.dump.Threads[0].ClientID, d.dump.Consumers = "a", 2 }
	second := func(d *dumped) *snapshot.Thread { return d.addThread("second", true, snapshot.InApplication) }
	waitsFor := func(holder snapshot.Holder) func(*dumped) {
		return func(d *dumped) { second(d); d.dump.Threads[0].Holder = &holder }
	}
	// Two workers, of which the second has waited for minutes.
	workers := func(wait snapshot.Wait, polls bool) func(*dumped) {
		return func(d *dumped) {
			second(d).Waited = 3 * time.Minute
			for i := range d.dump.Threads {
				d.dump.Threads[i].Polls, d.dump.Threads[i].Wait = polls, wait
			}
		}
	}
	checkVariants(t, newDumped, suspects, []variant[*dumped, string]{
		{"a worker beside the only consumer's poll thread", worker, "handler"},
		{"a worker, where a second consumer has no marked thread", func(d *dumped) { worker(d); d.dump.Consumers = 2 }, "handler worker"},
		{"a worker, where the member's own thread is known", func(d *dumped) { worker(d); named(d) }, "handler"},
		{"a worker, where only the first of two dumps lacks a mark", func(d *dumped) { worker(d); d.again(); d.dump.Consumers = 2 }, "handler worker"},
		{"a worker of a process without a consumer", func(d *dumped) { d.dump.Threads[0].Polls, d.dump.Consumers = false, 0 }, ""},
		{"the poll thread of another member in the process", func(d *dumped) { named(d); second(d).ClientID = "b" }, "handler"},
		{"a poll thread without a name, in the member's process", func(d *dumped) { d.dump.Members = []string{"a-1"}; second(d) }, "handler second"},
		{"a thread that only one of two dumps marks", func(d *dumped) {
			d.addThread("second", false, snapshot.InApplication)
			d.again().Threads[1].Polls = true
		}, "handler second"},
		{"a thread that only the first dump marks", func(d *dumped) { second(d); d.again().Threads[1].Polls = false }, "handler second"},

		{"the first waits for a poll thread's lock", waitsFor(snapshot.Holder{Polls: true}), "second handler"},
		{"the first waits for a worker's lock", waitsFor(snapshot.Holder{}), "handler second"},
		{"both are deadlocked, the first with a poll thread", func(d *dumped) {
			waitsFor(snapshot.Holder{Polls: true, Deadlocked: true})(d)
			d.dump.Threads[1].Holder = &snapshot.Holder{Deadlocked: true}
		}, "handler second"},
		{"a worker has waited for minutes on a socket", workers(snapshot.WaitSocket, false), "second handler"},
		{"a worker has waited for minutes in a channel", workers(snapshot.WaitOther, false), "handler second"},
		{"a worker has waited for minutes for a result", workers(snapshot.WaitResult, false), "handler second"},
		{"a poll thread has waited for minutes for a result", workers(snapshot.WaitResult, true), "second handler"},
	})
}

func TestAWorkerBesideAMembersOwnThreadIsKept(t *testing.T) {
	d := newDumped()
	d.dump.Threads[0].ClientID = "a"
	d.addThread("worker", false, snapshot.InApplication)
	shouldBe(t, "unmarked threads", len(d.threads().Unmarked), 1)
}

func TestWhetherAllConsumersAreInTheirPoll(t *testing.T) {
	polling := func() *dumped {
		d := newDumped()
		d.dump.Threads[0].In = snapshot.InPoll
		return d
	}
	checkVariants(t, polling, func(d *dumped) bool { return d.threads().AllPolling }, []variant[*dumped, bool]{
		{"the only consumer is", nil, true},
		{"there is no dump", func(d *dumped) { d.Snapshot.Dumps = nil }, false},
		{"the dump has no consumer", func(d *dumped) { d.dump.Threads, d.dump.Consumers = nil, 0 }, false},
		{"one of two consumers is", func(d *dumped) { d.dump.Consumers = 2 }, false},
		{"one of two is, and it is the member's own", func(d *dumped) { d.dump.Consumers, d.dump.Threads[0].ClientID = 2, "a" }, true},
		{"only the second dump has all in their poll", func(d *dumped) { d.again(); d.dump.Consumers = 2 }, false},
		{"a further poll thread is in its handler", func(d *dumped) { d.addThread("second", true, snapshot.InApplication) }, false},
	})
}

func TestHowOftenAThreadWasSeenAtOnePlace(t *testing.T) {
	aged := func(d *dumped) { d.dump.Threads[0].Age = time.Minute }
	checkVariants(t, newDumped, func(d *dumped) int { return d.threads().Suspects[0].Repeats }, []variant[*dumped, int]{
		{"one dump of a JVM", aged, 1},
		{"the same dump, given twice", func(d *dumped) { aged(d); d.again() }, 1},
		{"a second dump, 10 s later", func(d *dumped) { aged(d); d.again().Threads[0].Age += 10 * time.Second }, 2},
		{"two dumps of a runtime that gives no ages", func(d *dumped) { d.again() }, 2},
		{"two threads of one dump have the same hash", func(d *dumped) { d.addThread("twin", true, snapshot.InApplication).ID = 0 }, 1},
	})
}

func TestAThreadIsMotionlessIfItStaysOrIsDeadlocked(t *testing.T) {
	checkVariants(t, newDumped, func(d *dumped) bool { return d.threads().Suspects[0].Motionless() }, []variant[*dumped, bool]{
		{"it waits for a lock at one instant", func(d *dumped) { d.dump.Threads[0].Holder = &snapshot.Holder{} }, false},
		{"the lock's holder waits for it", func(d *dumped) { d.dump.Threads[0].Holder = &snapshot.Holder{Deadlocked: true} }, true},
		{"it has waited for a minute", func(d *dumped) { d.dump.Threads[0].Waited = time.Minute }, true},
	})
}
