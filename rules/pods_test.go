package rules

import (
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// inPod puts some members in a pod of a Deployment, whose container has run since before the scene.
func inPod(node string, ids ...string) tweak {
	return inEvidence(func(snap *snapshot.Snapshot) {
		snap.PodList = snapshot.PodList{File: "pods.json", Taken: sceneNow}
		snap.Groups[0].Pods = append(snap.Groups[0].Pods, snapshot.Pod{
			Name: "pod-" + ids[0], Node: node, Members: ids, Controlled: true, Created: sceneAgo(sceneBorn),
			Containers: []snapshot.Container{{Name: "app", Image: "app:1", Started: sceneAgo(sceneBorn)}},
		})
	})
}

func lastPod(amend func(*snapshot.Pod)) tweak {
	return inGroup(func(g *snapshot.Group) { amend(&g.Pods[len(g.Pods)-1]) })
}

// exited has the container of the last pod end at an age, and start again unless it has had no restart.
func exited(age, code, restarts int) tweak {
	return lastPod(func(pod *snapshot.Pod) {
		c := &pod.Containers[0]
		c.Exit, c.Restarts, c.Started = snapshot.Exit{At: sceneAgo(age), Code: code}, restarts, 0
		if restarts > 0 {
			c.Started = sceneAgo(age - 1)
		}
	})
}

func TestCommandsForAStalledMembersPod(t *testing.T) {
	ended := lastPod(func(pod *snapshot.Pod) { pod.Ended = true })
	checkScenes(t, &pollStalled, with(bStopped(120), inPod("n1", "b")), []sceneCase{
		{"it runs", asItIs, "critical", "kubectl exec pod-b | kubectl delete pod pod-b | !has restarted"},
		{"it has ended", ended, "critical", "!kubectl"},
		{"nothing would replace it", lastPod(func(pod *snapshot.Pod) { pod.Controlled = false }), "critical", "!kubectl delete"},
		{"no restart is advised", limitedTo(60, 45), "critical", "kubectl logs | !kubectl delete"},
		{"there is no dump of Node.js to take", runningAs("kafkajs"), "critical", "!kubectl exec"},
		{"a stored dump is of a runtime that this release does not know", with(dumpOf("b", pollThread("")), inDump(func(d *snapshot.Dump) { d.Runtime = "ruby" })), "critical", "!kubectl exec"},
		{"a dump has been given", dumpOf("b", pollThread(snapshot.WaitQueue)), "critical", "!kubectl exec"},

		{"it restarted lately", exited(600, 1, 1), "critical", "has restarted once | --previous"},
		{"it restarted before the timeline", exited(3600, 1, 1), "critical", "!has restarted"},
		{"it ended then, and still does not run", exited(3600, 1, 0), "critical", "has not restarted | kubectl logs pod-b -c app --tail 100"},
		{"it was killed", exited(600, exitKilled, 1), "critical", "A signal ended it"},
		{"it was terminated", exited(600, exitTerminated, 1), "critical", "A signal ended it"},
		{"a pod that is gone has no events", with(exited(600, exitKilled, 0), ended), "critical", "See why it ended | !kubectl"},
		{"one that ended after restarts has", with(exited(600, exitKilled, 2), ended), "critical", "A signal ended it"},
	})
	checkScenes(t, insideOf(blockedMember, "", "Wait."), inPod("n1", "b"), []sceneCase{{"a finding about no member", lastPod(func(pod *snapshot.Pod) { pod.Members = nil }), "critical", "!kubectl"}})
}

func TestWhereTheStepOnAnExitGoes(t *testing.T) {
	const asks = "Find out why it restarts."
	fixAfter := func(asksWhy bool, started snapshot.Time) string {
		var f Finding
		if f.advise("First."); asksWhy {
			f.adviseTo(toLearnWhyItEnds, asks)
		}
		adviseOnExit(&f, &snapshot.Pod{}, &snapshot.Container{Started: started, Exit: snapshot.Exit{OutOfMemory: true}})
		return strings.Join(mapped(f.Fix, func(step string) string { return strings.Fields(step)[0] }), " ")
	}
	for name, test := range map[string][2]string{
		"a container that is down comes first":            {fixAfter(false, 0), "Raise First."},
		"one that runs again comes last":                  {fixAfter(false, sceneNow), "First. Raise"},
		"it takes the place of the question, if there is": {fixAfter(true, 0), "First. Raise"},
	} {
		if test[0] != test[1] {
			t.Errorf("%s: got %q, want %q", name, test[0], test[1])
		}
	}
}

func TestWhenANodeMayBeTheCause(t *testing.T) {
	const node = "so the node may be the cause"
	aAndB := with(inPod("n1", "a"), inPod("n1", "b"))
	checkScenes(t, &pollStalled, lastCommit(120, 0, 1, 2, 3), []sceneCase{
		{"both stalled members are on it, and the other is not", with(aAndB, inPod("n2", "c")), "critical", node},
		{"a healthy member is on it too", with(aAndB, inPod("n1", "c")), "critical", "!" + node},
		{"one that holds nothing says nothing", with(members(sceneBorn, "a:0,1 b:2,3 c:4,5 d:"), aAndB, inPod("n2", "c"), inPod("n1", "d")), "critical", node},
		{"the healthy member may be on it", aAndB, "critical", "!" + node},
		{"no member is healthy", with(lastCommit(120), aAndB, inPod("n1", "c")), "critical", "!" + node},
		{"the two are on different nodes", with(inPod("n1", "a"), inPod("n3", "b"), inPod("n2", "c")), "critical", "!" + node},
		{"they share a pod", with(inPod("n1", "a", "b"), inPod("n2", "c")), "critical", "!" + node},
		{"the list names no node for them", with(inPod("", "a"), inPod("", "b"), inPod("n2", "c")), "critical", "!" + node},
	})
}

func TestWhenARolloutIsTold(t *testing.T) {
	rolledOut := with(inPod("n1", "b"), lastPod(func(pod *snapshot.Pod) { pod.Created = sceneAgo(300) }))
	imageIsTold := func(rule *Rule, cause Cause) func(Input) bool {
		return func(in Input) bool {
			f := newFinding(report.Warning, report.Inferred, report.Subject{}, "")
			f.Cause = cause
			in.addRollout(rule, &f)
			return len(f.Details) > 0
		}
	}
	checkAnswers(t, imageIsTold(&rebalanceFrequent, crashes), asItIs, []answerCase[bool]{
		{"members crash after it", rolledOut, true},
		{"it came before the timeline", inPod("n1", "b"), false},
		{"no member's pod is known", noCluster, false},
	})
	checkAnswers(t, imageIsTold(&slowdownRelease, slowdown), rolledOut, []answerCase[bool]{{"they are slower after it", asItIs, true}})
	checkAnswers(t, imageIsTold(&pollStalled, blockedMember), rolledOut, []answerCase[bool]{{"one has stalled", asItIs, false}})
}
