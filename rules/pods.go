package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// PlacementOf is where a member runs, as a report has it.
func PlacementOf(m *snapshot.Member) report.Placement {
	if m.Pod == nil {
		return report.Placement{}
	}
	return report.Placement{Pod: m.Pod.Name, Namespace: m.Pod.Namespace, Node: m.Pod.Node}
}

// placeSubject names the pod of the member that a finding is about.
func (in Input) placeSubject(f *Finding) {
	if m := in.MemberByID(f.Subject.MemberID); m != nil {
		f.Subject.Placement = PlacementOf(m)
	}
}

// placeOf is a member's pod, or else its address.
func placeOf(m *snapshot.Member) string {
	if m.Pod != nil {
		return "pod " + m.Pod.Name
	}
	return m.Host
}

// addPods says what the pod list shows of a finding's members, and turns its steps into commands for the first one's pod.
func (in Input) addPods(f *Finding, members []*snapshot.Member, dumpStep int) {
	if len(members) == 0 || members[0].Pod == nil {
		return
	}
	m, pod := members[0], members[0].Pod
	if dumpStep != noStep && !pod.Ended {
		in.commandDump(f, m, dumpStep)
	}
	if f.HoldsBack() {
		in.sayNode(f, members)
		in.sayRestarts(f, m)
	}
	if pod.Ended {
		return
	}
	if step := f.stepTo(toRestart); step != noStep && pod.Controlled {
		if beside := len(filter(in.Members, func(other *measure.Member) bool { return other.Pod == pod })); beside > 1 {
			f.Fix[step] += " This restarts " + words.All(beside, "member") + " in its pod."
		}
		f.runAt(step, kubectl("delete pod", pod, nil))
	}
	for _, p := range []purpose{toReadLog, ifItPolls} {
		if step := f.stepTo(p); step != noStep {
			f.runAt(step, kubectl("logs", pod, firstContainer(pod))+" --tail 200")
		}
	}
}

// kubectl starts a command for a pod, or for one of its containers.
func kubectl(verb string, pod *snapshot.Pod, container *snapshot.Container) string {
	// Kubernetes allows no name that starts like a flag, but a file may have been made by hand.
	word := func(name string) string { return shellWord(strings.TrimLeft(name, "-")) }
	command := "kubectl " + verb
	if pod.Namespace != "" {
		command += " -n " + word(pod.Namespace)
	}
	if command += " " + word(pod.Name); container != nil {
		command += " -c " + word(container.Name)
	}
	return command
}

func firstContainer(pod *snapshot.Pod) *snapshot.Container {
	if len(pod.Containers) == 0 {
		return nil
	}
	return &pod.Containers[0]
}

// commandDump writes the dump into a file that is named after the pod, which ties the two.
func (in Input) commandDump(f *Finding, m *snapshot.Member, step int) {
	client, file := in.ClientOf(m), m.Pod.Name+".threads"
	runtimes := client.Family.Runtimes()
	if dumps := in.Dumps(); len(dumps) > 0 {
		runtimes, file = []clients.Runtime{clients.Runtime(dumps[0].Runtime)}, fmt.Sprintf("%s.%d.threads", m.Pod.Name, len(dumps)+1)
	}
	if len(runtimes) == 0 || runtimes[0].Dumper().Command == "" {
		return
	}
	dumper := runtimes[0].Dumper()
	f.Fix[step] = strings.Replace(f.Fix[step], client.Facts().StackDump, "take a thread dump", 1)
	if len(runtimes) > 1 {
		f.Fix[step] += " For " + dumper.Language + " (--client picks another), this needs " + dumper.Needs + "."
	} else {
		f.Fix[step] += " This needs " + dumper.Needs + "."
	}
	f.runAt(step, kubectl("exec", m.Pod, firstContainer(m.Pod))+" -- "+dumper.Command+" > "+shellWord(strings.ReplaceAll(file, "/", "_")))
}

// sayNode points at a node that has all the members at fault, in several pods, and none of the others.
func (in Input) sayNode(f *Finding, members []*snapshot.Member) {
	node := measure.NodeOf(members[0])
	_, pods := tally(members, func(m *snapshot.Member) string { return PlacementOf(m).Pod })
	well := filter(in.Members, func(m *measure.Member) bool {
		return len(m.Partitions) > 0 && !slices.Contains(pods, PlacementOf(&m.Member).Pod)
	})
	allThere := !slices.ContainsFunc(members, func(m *snapshot.Member) bool { return measure.NodeOf(m) != node })
	othersElsewhere := len(well) > 0 && !slices.ContainsFunc(well, func(m *measure.Member) bool { return m.Pod == nil || m.Pod.Node == node })
	if severalOnOneNode := node != "" && len(pods) > 1 && allThere; !severalOnOneNode || !othersElsewhere {
		return
	}
	f.Evidence["node"] = report.Text(node)
	f.say("Their %s all run on node %s, and no other member does, so the node may be the cause.", words.Count(len(pods), "pod"), node)
	f.advise("Look at that node's conditions and events.")
	f.run("kubectl describe node " + shellWord(strings.TrimLeft(node, "-")))
}

// sayRestarts tells of a pod's restarts where they bear on a member's leaving or its silence.
func (in Input) sayRestarts(f *Finding, m *snapshot.Member) {
	pod, fate := m.Pod, measure.FateUnknown
	for _, d := range in.Timeline.Departures {
		if d.Member.ID == m.ID {
			fate = in.ProcessFate(d)
		}
	}
	c := measure.LastExited(pod)
	if fate == measure.ProcessLived {
		f.say("The container of pod %s has run for %s without a restart, so it did not crash.", pod.Name, words.Duration(in.Ago(in.PodTime(pod.Containers[0].Started))))
		if step := f.stepTo(toLearnWhyItEnds); step != noStep {
			f.Fix[step] = "Look in its log for why it leaves while its container runs on: long pauses, a lost network, a consumer that is closed, or a child process that ends."
			f.steps[toReadLog] = f.Fix[step]
		}
		return
	}
	if c == nil || in.recoveredLongAgo(c) {
		return
	}
	ended := fmt.Sprintf("with exit code %d", c.Exit.Code)
	if c.Exit.OutOfMemory {
		ended = fmt.Sprintf("killed for lack of memory (OOMKilled, exit code %d)", c.Exit.Code)
	}
	restarted := "has not restarted; it"
	if c.Restarts > 0 {
		restarted = "has restarted " + howOften(c.Restarts) + "; it last"
	}
	f.say("The container of pod %s %s ended %s ago, %s.", pod.Name, restarted, words.Duration(in.Ago(in.PodTime(c.Exit.At))), ended)
	if c.BackingOff {
		f.say("Kubernetes waits before it starts it again (CrashLoopBackOff).")
	}
	f.Evidence["pod_restarts"], f.Evidence["exit_code"] = report.Count(c.Restarts), report.Count(c.Exit.Code)
	if fate == measure.ProcessDied {
		f.Alternatives = slices.DeleteFunc(f.Alternatives, func(a report.Alternative) bool { return a.Rule == pollEvictions.ID })
	}
	adviseOnExit(f, pod, c)
}

// recoveredLongAgo reports whether a container runs, and last ended before the timeline begins.
func (in Input) recoveredLongAgo(c *snapshot.Container) bool {
	return c.Started != 0 && in.PodTime(c.Exit.At) < in.Timeline.From
}

// Exit codes of a process that a signal ended, as a failed liveness probe does.
const (
	exitKilled     = 137
	exitTerminated = 143
)

// adviseOnExit takes the place of the step that asks why a member restarts, or else comes last.
func adviseOnExit(f *Finding, pod *snapshot.Pod, c *snapshot.Container) {
	step := f.stepTo(toLearnWhyItEnds)
	if step == noStep && c.Started == 0 {
		step, f.Fix = 0, slices.Insert(f.Fix, 0, "")
	} else if step == noStep {
		step, f.Fix = len(f.Fix), append(f.Fix, "")
	}
	logs := kubectl("logs", pod, c) + " --tail 100"
	if c.Restarts > 0 {
		logs += " --previous"
	}
	switch {
	case c.Exit.OutOfMemory:
		f.Fix[step] = "Raise the container's memory limit, or make the consumer hold less: smaller fetches and batches, or a heap that fits within the limit."
	case pod.Ended && c.Restarts == 0:
		f.Fix[step] = "See why it ended, in the last lines that it logged."
	case c.Exit.Code == exitKilled || c.Exit.Code == exitTerminated:
		f.Fix[step] = "A signal ended it, as a failed liveness probe does. See the pod's events."
		f.runAt(step, kubectl("describe pod", pod, nil))
	default:
		f.Fix[step] = "See why it ended, in the last lines that it logged."
		f.runAt(step, logs)
	}
}

// addRollout says which image came with a deploy.
func (in Input) addRollout(r *Rule, f *Finding) {
	if r != &slowdownRelease && f.Cause != crashes {
		return
	}
	rollout, known := in.Rollout()
	if !known || rollout.At < in.Timeline.From {
		return
	}
	f.Evidence["image"] = report.Text(rollout.Image)
	made := words.Duration(in.Ago(rollout.At))
	switch rollout.Former {
	case "":
		f.say("Its newest pods run %s, and the first of them was made %s ago.", rollout.Image, made)
	case rollout.Image:
		f.say("Its pods were replaced from %s ago on, with the same image (%s), so look at their settings and limits.", made, rollout.Image)
	default:
		f.Evidence["former_image"] = report.Text(rollout.Former)
		f.say("The image changed from %s to %s, in pods that were made from %s ago on.", rollout.Former, rollout.Image, made)
	}
}
