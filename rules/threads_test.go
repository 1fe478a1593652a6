package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// dumpOf adds the dump of a JVM with one consumer. Its file's name ties it to a member, unless that is empty.
func dumpOf(member string, threads ...snapshot.Thread) tweak {
	return inEvidence(func(snap *snapshot.Snapshot) {
		dump := snapshot.Dump{File: "dump.txt", Runtime: "jvm", Consumers: 1}
		if member != "" {
			dump.Members = []string{member}
		}
		for i, thread := range threads {
			thread.ID, thread.Caller = uint32(i), snapshot.Frame{Function: "Listener.handle", File: "Listener.java", Line: 10 + i}
			dump.Threads = append(dump.Threads, thread)
		}
		snap.Dumps = append(snap.Dumps, dump)
	})
}

func inDump(amend func(*snapshot.Dump)) tweak {
	return inEvidence(func(snap *snapshot.Snapshot) { amend(&snap.Dumps[len(snap.Dumps)-1]) })
}

func pollThread(wait snapshot.Wait) snapshot.Thread {
	return snapshot.Thread{Name: "listener", Polls: true, In: snapshot.InApplication, Wait: wait}
}

func unmarkedThread(wait snapshot.Wait) snapshot.Thread {
	return snapshot.Thread{Name: "main", In: snapshot.InApplication, Wait: wait}
}

var (
	threadInPoll = snapshot.Thread{Name: "listener", Polls: true, In: snapshot.InPoll}
	// unclearThread waits at a line that may be its wait for records.
	unclearThread = snapshot.Thread{Name: "claim", In: snapshot.InPollOrNot, Wait: snapshot.WaitOther}
	onSocket      = pollThread(snapshot.WaitSocket)
	stillAMinute  = inDump(func(d *snapshot.Dump) { d.Threads[0].Waited = time.Minute })
	deadlocked    = inDump(func(d *snapshot.Dump) { d.Threads[0].Holder = &snapshot.Holder{Name: "worker", Deadlocked: true} })
	// ranInBetween is two dumps with the same stack, and one with another.
	ranInBetween = with(dumpOf("b", onSocket), dumpOf("b", onSocket), dumpOf("b", onSocket), inDump(func(d *snapshot.Dump) { d.Threads[0].Stack = 1 }))
)

func TestWhenADumpShowsAStalledMemberBlocked(t *testing.T) {
	const blocked, waiting, instant = "consuming: blocked in", "consuming: waiting in", "At the instant of the dump"
	checkScenes(t, &pollStalled, bStopped(120), []sceneCase{
		{"its own dump has it on a socket", dumpOf("b", onSocket), "critical", blocked + " | !The dump is of | !is taken to be"},
		{"nothing ties the dump to it", dumpOf("", onSocket), "critical", "probably waiting in"},
		{"a full queue is no healthy sibling's", dumpOf("", pollThread(snapshot.WaitQueue)), "critical", "probably blocked in"},
		{"nor is the same call twice", with(dumpOf("", onSocket), dumpOf("", onSocket)), "critical", "probably blocked in"},
		{"it is running", dumpOf("b", pollThread("")), "critical", "A healthy handler can be caught there"},
		{"it sleeps, as a paused member may", dumpOf("b", pollThread(snapshot.WaitSleep)), "critical", waiting},
		{"it has slept for a minute", with(dumpOf("b", pollThread(snapshot.WaitSleep)), stillAMinute), "critical", blocked + " | has not run for at least 1m"},
		{"it ran between the dumps", ranInBetween, "critical", waiting},
		{"the stall is only suspected", with(dumpOf("b", onSocket), inMeasures(func(in *Input) { in.Thresholds.StallAfter = 140 * time.Second })), "warning unknown pending", waiting},
		{"nothing marks the poll thread", dumpOf("b", unmarkedThread(snapshot.WaitSocket)), "critical", "probably blocked in"},
		{"another thread may be the poll thread, at rest", dumpOf("b", unmarkedThread(snapshot.WaitSocket), unclearThread), "critical", instant + " | may be the ordinary wait"},
		{"even so, a full queue is named", dumpOf("b", unmarkedThread(snapshot.WaitQueue), unclearThread), "critical", "probably waiting in"},
		{"a marked poll thread has the better claim", with(dumpOf("b", onSocket, unclearThread), inDump(func(d *snapshot.Dump) { d.Consumers = 2 })), "critical", blocked + " | Other candidates"},
		{"a marked one may itself wait for records", with(dumpOf("b", unclearThread), inDump(func(d *snapshot.Dump) { d.Threads[0].Polls = true })), "critical", instant},
		{"such a wait may last for long", with(dumpOf("b", unclearThread), stillAMinute), "critical", "!had not run"},
		{"the cluster shows that it polls", with(limitedTo(60, 45), dumpOf("b", onSocket)), "critical", instant + " | !had not run"},
		{"a thread of such a member has long been still", with(limitedTo(60, 45), dumpOf("b", onSocket), stillAMinute), "critical", "had not run for at least 1m"},
		{"it has been still for a moment", with(limitedTo(60, 45), dumpOf("b", onSocket), inDump(func(d *snapshot.Dump) { d.Threads[0].Waited = time.Second })), "critical", "!had not run"},
		{"a deadlock has no length", with(limitedTo(60, 45), dumpOf("b", onSocket), deadlocked), "critical", "!had not run"},
		{"only another member is known to poll", with(handled(100, 0, 0, 1), dumpOf("b", onSocket)), "critical", blocked},
	})
}

func TestTheAccountOfADump(t *testing.T) {
	onLock := pollThread(snapshot.WaitLock)
	savedAgo := func(age int) tweak { return inDump(func(d *snapshot.Dump) { d.Saved = sceneAgo(age) }) }
	twoGroups := inDump(func(d *snapshot.Dump) { d.Groups = []string{"g", "h"} })
	checkScenes(t, &pollStalled, bStopped(120), []sceneCase{
		{"an old file", with(dumpOf("b", onSocket), savedAgo(7200)), "critical", "was written 2h before"},
		{"a new one", with(dumpOf("b", onSocket), savedAgo(60)), "critical", "!was written"},
		{"a stream", dumpOf("b", onSocket), "critical", "!was written | !called from | !Also outside | !consumes for"},
		{"a call and its caller", with(dumpOf("b", onSocket), inDump(func(d *snapshot.Dump) { d.Threads[0].Call = "Socket.read" })), "critical", "Socket.read, called from Listener.handle"},
		{"a call without one", with(dumpOf("b", onSocket), inDump(func(d *snapshot.Dump) { d.Threads[0].Call, d.Threads[0].Caller = "Socket.read", snapshot.Frame{} })), "critical", "!called from"},
		{"a second poll thread", dumpOf("b", onSocket, onSocket), "critical", "Also outside their poll"},
		{"a deadlock", with(dumpOf("b", onLock), deadlocked), "critical", "deadlocked in | !has not run"},
		{"a moment's wait is not told", with(dumpOf("b", onSocket), inDump(func(d *snapshot.Dump) { d.Threads[0].Waited = time.Second })), "critical", "!has not run"},
		{"a JVM can name the holder of a lock", dumpOf("b", onLock), "critical", "Thread.print -l does | Find who keeps"},
		{"it has named it", with(dumpOf("b", onLock), inDump(func(d *snapshot.Dump) { d.Threads[0].Holder = &snapshot.Holder{Name: "worker"} })), "critical", `held by thread "worker" | Find why thread "worker" keeps`},
		{"Go cannot", with(dumpOf("b", onLock), inDump(func(d *snapshot.Dump) { d.Runtime, d.Threads[0].Name = "go", "goroutine 7" })), "critical", "this language does not | the poll goroutine 7 waits"},
		{"a thread that has only a number", with(dumpOf("b", onSocket), inDump(func(d *snapshot.Dump) { d.Threads[0].Name = "thread 7" })), "critical", "the poll thread 7 waits"},
		{"the process has two groups", with(dumpOf("b", onSocket), twoGroups), "critical", "consumes for 2 groups"},
		{"the thread's name has its client id", with(dumpOf("b", onSocket), twoGroups, inDump(func(d *snapshot.Dump) { d.Threads[0].ClientID = "consumer-b-1" })), "critical", "!consumes for"},
		{"the member is in its poll", dumpOf("b", threadInPoll), "critical", "Look in the log of consumer-b-1 | !See what"},
		{"its log is asked for already", with(limitedTo(60, 45), dumpOf("b", threadInPoll)), "critical", "an error that repeats | !a fetch that fails | !see what its workers"},
	})
}

// insideOf is a rule that has one finding about a member, or about the group, with one step.
func insideOf(cause Cause, member, step string) *Rule {
	return &Rule{Worst: report.Critical, Judge: func(Input) Outcome {
		f := newFinding(report.Critical, report.Inferred, report.Subject{MemberID: member}, "a fault")
		f.Cause = cause
		f.advise("%s", step)
		return found(f)
	}}
}

func TestWhichFindingsADumpBearsOn(t *testing.T) {
	const noDump, asksForDump, instant = "Read the log.", "Look: take a thread dump (jcmd PID Thread.print).", "At the instant of the dump"
	own := dumpOf("b", onSocket)
	checkScenes(t, insideOf(blockedMember, "b", noDump), asItIs, []sceneCase{
		{"a stall", own, "critical", "a fault: blocked in"},
		{"its log is asked for, and no dump", with(dumpOf("b", threadInPoll)), "critical", "was not blocked | " + noDump},
	})
	checkScenes(t, &partitionStuck, poisonSince(120), []sceneCase{{"a stuck partition's owner polls", dumpOf("b", threadInPoll), "critical", "was not blocked | Look in the log"}})
	checkScenes(t, insideOf(tooSlow, "b", noDump), own, []sceneCase{{"a slow member", asItIs, "critical", instant}})
	checkScenes(t, insideOf(stuckPartition, "b", noDump), own, []sceneCase{{"a stuck partition", asItIs, "critical", instant}})
	checkScenes(t, insideOf(throttled, "b", asksForDump), own, []sceneCase{{"another finding that asks for one", asItIs, "critical", instant}})
	checkScenes(t, insideOf(throttled, "b", noDump), own, []sceneCase{{"one that does not", asItIs, "critical", "!dump"}})
	checkScenes(t, insideOf(evictions, "b", noDump), own, []sceneCase{{"an evicted member works between its stalls", asItIs, "critical", "a fault: waiting in"}})
	checkScenes(t, insideOf(stuckRebalance, "", noDump), dumpOf("", onSocket), []sceneCase{{"no member is named, so the dump is nobody's sibling", asItIs, "critical", "a fault: waiting in"}})
}

func TestDumpsWithoutACluster(t *testing.T) {
	checkScenes(t, &pollStalled, noCluster, []sceneCase{
		{"one instant", dumpOf("", onSocket), "info unknown", ""},
		{"a minute in one call", with(dumpOf("", onSocket), stillAMinute), "warning unknown", ""},
		{"the same call twice", with(dumpOf("", onSocket), dumpOf("", onSocket)), "warning unknown", ""},
		{"it ran in between", ranInBetween, "info unknown", ""},
		{"the thread is in its poll", dumpOf("", threadInPoll), "unknown", "one instant"},
		{"a consumer that loads state is in its poll, beside a worker", dumpOf("", snapshot.Thread{In: snapshot.InPoll}, unmarkedThread(snapshot.WaitSocket)), "unknown", "one instant"},
		{"it may be", dumpOf("", unclearThread), "unknown", "one instant"},
		{"no thread is in the application's code", dumpOf(""), "unknown", "one instant"},
	})
}
