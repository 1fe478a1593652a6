package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// placeMembers gives every description and generation's members their pods, in copies of this group's own.
func (g *Group) placeMembers() {
	if len(g.Live.Pods) == 0 {
		return
	}
	live, pods := *g.Live, map[string]*snapshot.Pod{}
	for i := range live.Pods {
		for _, id := range live.Pods[i].Members {
			pods[id] = &live.Pods[i]
		}
	}
	placed := func(members []snapshot.Member) []snapshot.Member {
		members = slices.Clone(members)
		for i := range members {
			members[i].Pod = pods[members[i].ID]
		}
		return members
	}
	live.Views, live.History.Generations = slices.Clone(live.Views), slices.Clone(live.History.Generations)
	for i := range live.Views {
		live.Views[i].Members = placed(live.Views[i].Members)
	}
	for i := range live.History.Generations {
		live.History.Generations[i].Members = placed(live.History.Generations[i].Members)
	}
	g.Live = &live
}

// PodTime puts a time of the pod list, which is taken to be on kdoctor's clock, on the broker's.
func (g *Group) PodTime(t snapshot.Time) snapshot.Time { return t.Add(g.Clock.Offset) }

// Fate is what a pod's record of restarts shows of a member's process at a departure.
type Fate int

// The fates of a process.
const (
	FateUnknown Fate = iota
	// ProcessDied ended while its member was still in the group, so the member was not evicted.
	ProcessDied
	// ProcessLived ran from before the member went silent until after it had left.
	ProcessLived
)

// exitSlack is how far an exit may seem to lie outside its member's silence: Kubernetes cuts times to seconds.
const exitSlack = 2 * time.Second

// ProcessFate holds a departure against the restarts of the member's pod. It needs the departure's Quiet.
//
// A process that exits late in a silence did not cause it: a liveness probe kills a blocked one, and an evicted
// one may end on the commit that fails. Kubernetes dates only the last exit, so an earlier departure counts as a
// death if the last exit was one and the pod has a restart for each departure since.
func (g *Group) ProcessFate(d *Departure) Fate {
	pod := d.Member.Pod
	if pod == nil || len(pod.Containers) == 0 {
		return FateUnknown
	}
	silent := d.At.Add(-d.Quiet)
	interrupted := func(c snapshot.Container) bool { return c.Started == 0 || g.PodTime(c.Started) > silent }
	ranAfterwards := !pod.Ended && g.PodTime(g.Snapshot.PodList.Taken) >= d.At
	if ranAfterwards && !slices.ContainsFunc(pod.Containers, interrupted) {
		return ProcessLived
	}
	c := LastExited(pod)
	if c == nil || g.PodTime(c.Exit.At) < silent.Add(-exitSlack) {
		return FateUnknown
	}
	exited, later := g.PodTime(c.Exit.At), g.leavingsFrom(pod, d.At)
	// The exit belongs to the first departure after it.
	own := slices.IndexFunc(later, func(at snapshot.Time) bool { return at >= exited.Add(-exitSlack) })
	if own < 0 || c.Restarts < own {
		return FateUnknown
	}
	// A dead member is listed for a session more. One that leaves just as its process ends was alive until then.
	stayed := later[own].Sub(exited)
	listedForASession := stayed > noticeDelay && stayed <= g.LongestDeath(d.Member)
	committedUntilExit := d.Quiet-stayed <= g.CommitInterval.Allowance()+exitSlack
	if listedForASession && committedUntilExit {
		return ProcessDied
	}
	return FateUnknown
}

// leavingsFrom lists when members of a pod left, from one such time on.
func (g *Group) leavingsFrom(pod *snapshot.Pod, first snapshot.Time) []snapshot.Time {
	times := []snapshot.Time{first}
	for _, generation := range g.Timeline.Generations {
		if generation.At > first && slices.ContainsFunc(generation.Left, func(m *snapshot.Member) bool { return m.Pod == pod }) {
			times = append(times, generation.At)
		}
	}
	return times
}

// LastExited is the container of a pod whose process ended last, or nil.
func LastExited(pod *snapshot.Pod) (last *snapshot.Container) {
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c.Exit.At != 0 && (last == nil || c.Exit.At > last.Exit.At) {
			last = c
		}
	}
	return last
}

// NodeOf is the node that a member runs on, or empty.
func NodeOf(m *snapshot.Member) string {
	if m.Pod == nil {
		return ""
	}
	return m.Pod.Node
}

// Rollout is the newest image among the members' pods.
type Rollout struct {
	// Former is the image of the revision before, if the list still has a pod of it.
	Image, Former string
	// At is when the first pod with the image was made.
	At snapshot.Time
}

// Rollout reports false if no member's pod is known.
func (g *Group) Rollout() (rollout Rollout, known bool) {
	var newest *snapshot.Pod
	for _, m := range g.Members {
		if p := m.Pod; p != nil && len(p.Containers) > 0 && (newest == nil || p.Created > newest.Created) {
			newest = p
		}
	}
	if newest == nil {
		return rollout, false
	}
	rollout = Rollout{Image: newest.Containers[0].Image, Former: newest.FormerImage, At: newest.Created}
	for _, p := range g.Live.Pods {
		// Where the image stayed the same, the pods of the former revision have none before them.
		if len(p.Containers) > 0 && p.Containers[0].Image == rollout.Image && p.FormerImage == rollout.Former {
			rollout.At = min(rollout.At, p.Created)
		}
	}
	rollout.At = g.PodTime(rollout.At)
	return rollout, true
}
