package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// fewThreads is how many places a finding lists.
	fewThreads = 3
	// oldDump is the age past which a dump may well be of another incident.
	oldDump = time.Hour
	// DumpEvidence is the name under which a finding lists the dumps that it has used.
	DumpEvidence = "thread_dumps"
)

// addThreads says what the dumps show of a finding's members. It is given the step that asks for a dump,
// and gives it back unless the dumps have answered it.
func (in Input) addThreads(f *Finding, members []*snapshot.Member, step int) int {
	stopped := slices.Contains([]Cause{blockedMember, evictions, stuckRebalance}, f.Cause)
	slow := slices.Contains([]Cause{tooSlow, longBatches, slowdown, unevenLoad}, f.Cause)
	if dumpsBearOnIt := stopped || slow || f.Cause == stuckPartition || step != noStep; !dumpsBearOnIt {
		return step
	}
	t := in.ThreadsOf(members...)
	if len(t.Foreign) > 0 {
		f.say("%s %s of another member, and %s not used here.", fileNames(t.Foreign), words.Agree(len(t.Foreign), "is", "are"), words.Agree(len(t.Foreign), "is", "are"))
	}
	if len(t.Dumps) == 0 {
		return step
	}
	f.Evidence[DumpEvidence] = report.List(mapped(t.Dumps, func(d *snapshot.Dump) string { return d.File }))
	if saved := t.Dumps[0].Saved; saved != 0 && in.Snapshot.Taken.Sub(saved) > oldDump {
		f.say("%s was written %s before this check, so it may show other trouble.", t.Dumps[0].File, words.Duration(in.Snapshot.Taken.Sub(saved)))
	}
	suspects := t.Suspects
	switch {
	case t.AllPolling:
		return sayAllPolling(f, t, step)
	case len(suspects) == 0:
		f.say("%s", nothingSeen(t))
		return step
	case !stopped || in.loopMayTurn(t, members):
		f.say("%s", anInstant(t, suspects))
		return step
	}
	return in.nameCall(f, t, members, step)
}

// loopMayTurn reports whether the dumps or the cluster give a reason not to take the first suspect for a blocked poll thread.
func (in Input) loopMayTurn(t measure.Threads, members []*snapshot.Member) bool {
	mayAwaitRecords := mayBePolling(t) && !isHeldUp(t.Suspects[0])
	return mayAwaitRecords || (len(members) > 0 && in.stillPolls(members[0]))
}

// stillPolls reports whether the cluster shows that a member's loop turns, so that no poll thread of it is blocked.
func (in Input) stillPolls(member *snapshot.Member) bool {
	return slices.ContainsFunc(in.Members, func(m *measure.Member) bool { return m.ID == member.ID && in.stateOf(m).stillPolls() })
}

// mayBePolling reports whether a line that may be the wait for records has as good a claim to be the poll thread's as the first suspect.
func mayBePolling(t measure.Threads) bool {
	first, unclear := t.Suspects[0], func(s measure.Sighting) bool { return s.In == snapshot.InPollOrNot }
	return unclear(first) || (!first.Polls && slices.ContainsFunc(t.Suspects, unclear))
}

func sayAllPolling(f *Finding, t measure.Threads, step int) int {
	f.say("%s, so at that instant the process was not blocked: its members were paused, retrying or unable to fetch.", allPolling(t))
	if workers := filter(t.Unmarked, isHeldUp); len(workers) > 0 {
		f.say("If they are paused for their workers, these are candidates: %s.", listThreads(workers))
	}
	switch {
	case t.Of == nil:
		f.say("Nothing ties the dump to the member at fault, so it may be a healthy sibling's.")
	case f.Cause == evictions:
		f.say("A member that is evicted polls between its stalls, so only a dump from within one shows the cause.")
	case step != noStep && f.stepTo(toReadLog) != noStep:
		f.Fix = slices.Delete(f.Fix, step, step+1)
		return noStep
	case step != noStep:
		f.Fix[step] = "Look in the log of " + measure.NameOf(t.Of) + " for a pause, a retry or a fetch that fails."
		f.steps[toReadLog] = f.Fix[step]
		f.dropStep(ifItPolls)
		return noStep
	}
	return step
}

// isHeldUp reports whether a thread is in a wait in which a healthy one is seldom caught.
func isHeldUp(s measure.Sighting) bool {
	return slices.Contains([]snapshot.Wait{snapshot.WaitQueue, snapshot.WaitLock, snapshot.WaitPool, snapshot.WaitPermit}, s.Wait)
}

// nameCall leads a stall's finding with the call that its poll thread is in.
func (in Input) nameCall(f *Finding, t measure.Threads, members []*snapshot.Member, step int) int {
	suspects := t.Suspects
	s := suspects[0]
	blocked := s.Motionless() || waitExplainsStall(f, t)
	whereabouts := doing(s, blocked)
	if mayBeSiblings := t.Of == nil && len(members) > 0; mayBeSiblings || !s.Polls {
		whereabouts = "probably " + whereabouts
	}
	f.Summary += ": " + whereabouts
	f.Details = slices.Concat(accountOf(suspects), f.Details)
	recordCall(f, s)
	switch {
	case len(members) == 0:
	case t.Of == nil:
		f.say("Nothing in the dump or its file's name says whose it is, so it is taken to be of %s.", measure.NameOf(members[0]))
	case measure.NameOf(t.Of) != measure.NameOf(members[0]):
		f.say("The dump is of %s.", measure.NameOf(t.Of))
	}
	if !blocked {
		f.say("A healthy handler can be caught there too.")
		if step != noStep {
			f.Fix[step] = "Take a second dump ten seconds later, and give both with --threads."
		}
		f.Fix = slices.Insert(f.Fix, step+1, "If it stays there, "+lowerFirst(cureFor(s)))
		return step
	}
	if step == noStep {
		f.Fix = slices.Insert(f.Fix, 0, cureFor(s))
	} else {
		f.Fix[step] = cureFor(s)
	}
	f.dropStep(ifItPolls)
	return noStep
}

// waitExplainsStall reports whether the first suspect can be called blocked, though the dumps do not show its wait to last.
func waitExplainsStall(f *Finding, t measure.Threads) bool {
	s := t.Suspects[0]
	// A member that is paused may sleep between its polls, so a sleep has to be seen to last.
	waits := s.Wait != "" && s.Wait != snapshot.WaitSleep && !s.Moved
	// The dump of the member itself, while the cluster shows it silent, is no healthy handler's.
	caught := t.Of != nil && f.Cause != evictions
	noAccident := isHeldUp(s) || s.Repeats > 1 || caught
	return f.Severity == report.Critical && waits && noAccident && !mayBePolling(t)
}

func recordCall(f *Finding, s measure.Sighting) {
	f.Evidence["thread"], f.Evidence["wait"] = report.Text(s.Name), report.Text(cmp.Or(string(s.Wait), "none"))
	for name, text := range map[string]string{"call": s.Call + s.PrivateCall, "caller": s.Caller.Function, "caller_file": s.Caller.File} {
		if text != "" {
			f.Evidence[name] = report.Text(text)
		}
	}
	if s.Caller.Line > 0 {
		f.Evidence["caller_line"] = report.Count(s.Caller.Line)
	}
	if s.Holder != nil {
		f.Evidence["lock_holder"] = report.Text(s.Holder.Name)
	}
}

// judgeDumpsAlone is for a run without a cluster. No dump shows that a group is well, and none alone that it is in danger.
func (in Input) judgeDumpsAlone() Outcome {
	const reason = "a thread dump is one instant; check the group on its cluster, or with --from, to see whether it has stalled"
	t := in.ThreadsOf()
	suspects := t.Suspects
	switch {
	case len(t.Dumps) == 0:
		return unknown("the thread dumps are of other groups", report.Critical)
	case t.AllPolling || len(suspects) == 0 || suspects[0].In == snapshot.InPollOrNot:
		return unknown(reason, report.Critical)
	}
	s, severity, who := suspects[0], report.Info, "a poll thread is "
	if s.Motionless() || (s.Repeats > 1 && !s.Moved) {
		severity = report.Warning
	}
	if !s.Polls {
		who = "a thread that may be the poll thread is "
	}
	f := newFinding(severity, report.Inferred, report.Subject{ClientID: s.ClientID, File: s.Dump.File}, who+doing(s, s.Motionless()))
	f.Rule, f.rule, f.Details = pollStalled.ID, &pollStalled, accountOf(suspects)
	f.Evidence[DumpEvidence] = report.List(mapped(t.Dumps, func(d *snapshot.Dump) string { return d.File }))
	recordCall(&f, s)
	if s.Motionless() {
		f.advise("%s", cureFor(s))
	} else {
		f.say("A healthy handler can be caught there too.")
		f.advise("If the group has stalled, %s", lowerFirst(cureFor(s)))
	}
	return found(f).butUnknown(reason, report.Critical)
}

// DumpNote says what the dumps show of a group whose findings have no use for them, or is empty.
func DumpNote(g *measure.Group) string {
	t := g.ThreadsOf()
	switch suspects := t.Suspects; {
	case len(t.Dumps) == 0:
		return ""
	case t.AllPolling:
		return allPolling(t) + ", so at that instant the process was polling."
	case len(suspects) == 0:
		return nothingSeen(t)
	case g.Snapshot.Taken == 0:
		return anInstant(t, suspects)
	default:
		return fmt.Sprintf("%s No finding shows a stall that the dump could explain.", anInstant(t, suspects))
	}
}
