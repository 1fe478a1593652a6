package checks

import (
	"maps"
	"slices"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// sharedNodes finds the Kubernetes nodes that have all the members at fault in several groups, and few others.
// One pod that serves those groups is a shared host, and says nothing of its node.
func sharedNodes(troubles []trouble, groups []report.Group) (causes []report.SharedCause) {
	byNode, pods, atFault := map[string][]trouble{}, map[string]map[report.Placement]bool{}, map[*report.Group]bool{}
	for _, t := range troubles {
		atFault[t.group] = true
		places := t.Origin.Pods
		if len(places) == 0 || slices.ContainsFunc(places, func(p report.Placement) bool { return p.Node == "" || p.Node != places[0].Node }) {
			continue
		}
		node := places[0].Node
		if byNode[node] = append(byNode[node], t); pods[node] == nil {
			pods[node] = map[report.Placement]bool{}
		}
		for _, p := range places {
			pods[node][p] = true
		}
	}
	if len(byNode) == 0 {
		return nil
	}
	placed, onNode, well := 0, map[string]int{}, map[string]int{}
	for i := range groups {
		for _, m := range groups[i].Members {
			if m.Node == "" {
				continue
			}
			if placed, onNode[m.Node] = placed+1, onNode[m.Node]+1; !atFault[&groups[i]] && m.Partitions > 0 {
				well[m.Node]++
			}
		}
	}
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		cause := gather(report.SharedNode, "node/"+node, byNode[node])
		othersRunElsewhere, fewAreWellThere := onNode[node] < placed, well[node] < len(cause.Groups)
		if len(cause.Groups) < fewestAtOnePlace || len(pods[node]) < fewestAtOnePlace || !othersRunElsewhere || !fewAreWellThere {
			continue
		}
		cause.Summary = "the members at fault in " + words.Count(len(cause.Groups), "group") + " are all on node " + node
		cause.Details = append(cause.Details, "They are in "+words.Count(len(pods[node]), "pod")+", so the node may be down, short of memory or CPU, or cut off.")
		cause.Fix = []string{"Look at the conditions and events of node " + node + " first, with kubectl describe node. If it is not well, drain it."}
		causes = append(causes, cause)
	}
	return causes
}

// onePod is the pod that all the members at fault are in, if there is one.
func onePod(troubles []trouble) report.Placement {
	var pods []report.Placement
	for _, t := range troubles {
		pods = append(pods, t.Origin.Pods...)
	}
	if pods = slices.Compact(pods); len(pods) != 1 {
		return report.Placement{}
	}
	return pods[0]
}
