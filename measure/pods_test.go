package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// podLeaver is a departure of 100 s ago, after 45 s of quiet. Its process ended 2 s into that quiet, and was started again.
type podLeaver struct {
	*Group
	departure *Departure
	container *snapshot.Container
}

func newPodLeaver() *podLeaver {
	pod := &snapshot.Pod{Containers: []snapshot.Container{{Restarts: 1, Started: ago(140), Exit: snapshot.Exit{At: ago(143)}}}}
	l := &podLeaver{derivedAt(0)(), &Departure{Member: &snapshot.Member{Pod: pod}, At: ago(100), Quiet: 45 * time.Second}, &pod.Containers[0]}
	l.Snapshot.PodList.Taken = now
	l.leaves(100, pod)
	return l
}

func (l *podLeaver) leaves(age int, pod *snapshot.Pod) {
	l.Timeline.Generations = append(l.Timeline.Generations, Generation{Generation: snapshot.Generation{At: ago(age)}, Left: []*snapshot.Member{{Pod: pod}}})
}

func (l *podLeaver) exited(age, quiet int) {
	l.container.Started, l.container.Exit.At, l.departure.Quiet = 0, ago(age), inSeconds(quiet)
}

func TestWhatAPodShowsOfADeparture(t *testing.T) {
	neverExited := func(l *podLeaver) { *l.container = snapshot.Container{Started: ago(600)} }
	diedAgain := func(l *podLeaver) { l.exited(63, 45); l.leaves(20, l.departure.Member.Pod) }
	checkVariants(t, newPodLeaver, func(l *podLeaver) Fate { return l.ProcessFate(l.departure) }, []variant[*podLeaver, Fate]{
		{"its process ended as it went quiet", nil, ProcessDied},
		{"it ended then, and has not started since", func(l *podLeaver) { l.exited(143, 45) }, ProcessDied},
		{"it has run for ten minutes", neverExited, ProcessLived},
		{"it had, but the pod has gone since", func(l *podLeaver) { neverExited(l); l.departure.Member.Pod.Ended = true }, FateUnknown},
		{"it had, by a list from before the departure", func(l *podLeaver) { neverExited(l); l.Snapshot.PodList.Taken = ago(120) }, FateUnknown},
		{"the list gives no container", func(l *podLeaver) { l.departure.Member.Pod.Containers = nil }, FateUnknown},
		{"the member committed after that exit", func(l *podLeaver) { l.exited(143, 10) }, FateUnknown},
		{"the member had been quiet for a minute before it", func(l *podLeaver) { l.exited(143, 120) }, FateUnknown},
		{"the member left just as its process ended", func(l *podLeaver) { l.exited(102, 5) }, FateUnknown},
		{"the member outlasted the exit by more than a session", func(l *podLeaver) { l.exited(220, 122) }, FateUnknown},
		{"it ended after the last departure", func(l *podLeaver) { l.exited(50, 45) }, FateUnknown},
		{"it died later, and has a restart for this departure too", diedAgain, ProcessDied},
		{"it died later, for the first time", func(l *podLeaver) { diedAgain(l); l.container.Restarts = 0 }, FateUnknown},
		{"it ended later, and another pod's member left then", func(l *podLeaver) { l.exited(63, 45); l.leaves(20, &snapshot.Pod{}) }, FateUnknown},
	})
}

func TestLastExitedOfSeveralContainers(t *testing.T) {
	exit := func(age int) snapshot.Container { return snapshot.Container{Exit: snapshot.Exit{At: ago(age)}} }
	pod := &snapshot.Pod{Containers: []snapshot.Container{exit(300), exit(100), exit(200)}}
	shouldBe(t, "the one in the middle ended last", LastExited(pod), &pod.Containers[1])
	shouldBe(t, "none has ended", LastExited(&snapshot.Pod{Containers: make([]snapshot.Container, 1)}), nil)
}

func TestWhenTheNewestImageWasRolledOut(t *testing.T) {
	// Three members run v2, which followed v1, in pods that were made 300, 100 and 200 s ago.
	base := func() *Group {
		g := &Group{Live: &snapshot.Group{Pods: make([]snapshot.Pod, 3)}}
		for i, age := range []int{300, 100, 200} {
			g.Live.Pods[i] = snapshot.Pod{Created: ago(age), FormerImage: "v1", Containers: []snapshot.Container{{Image: "v2"}}}
			g.Members = append(g.Members, &Member{Member: snapshot.Member{Pod: &g.Live.Pods[i]}})
		}
		return g
	}
	since := func(age int) Rollout { return Rollout{Image: "v2", Former: "v1", At: ago(age)} }
	checkVariants(t, base, func(g *Group) Rollout { rollout, _ := g.Rollout(); return rollout }, []variant[*Group, Rollout]{
		{"all have it", nil, since(300)},
		{"a member's pod is not known", func(g *Group) { g.Members[1].Pod = nil }, since(300)},
		{"the newest pod has no container yet", func(g *Group) { g.Live.Pods[1].Containers = nil }, since(300)},
		{"only the newest pod has it", func(g *Group) { g.Live.Pods[0].Containers[0].Image, g.Live.Pods[2].Containers[0].Image = "v1", "v1" }, since(100)},
		{"the oldest pod is of an earlier revision with that image", func(g *Group) { g.Live.Pods[0].FormerImage = "" }, since(200)},
	})
}

func TestAPodIsNotNamedTwice(t *testing.T) {
	for pod, want := range map[string]string{"orders-3": "orders-3", "web-1": "orders-3 in pod web-1"} {
		shouldBe(t, pod, NameOf(&snapshot.Member{ClientID: "orders-3", Pod: &snapshot.Pod{Name: pod}}), want)
	}
}
