package pods

import (
	"net/netip"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// remembered is how long a watch keeps a pod that has gone from the list: as far as history reaches by default.
const remembered = time.Hour

// list is the pods of one file. It does not change, so goroutines may share it.
type list struct {
	about     snapshot.PodList
	pods      []*pod
	byName    map[string][]*pod
	byAddress map[netip.Addr][]*pod
	nodes     map[netip.Addr]bool
}

type pod struct {
	snapshot.Pod
	// addresses are its own, so a pod on the host's network has none. It held them from from to until.
	addresses   []netip.Addr
	from, until snapshot.Time
	nodeAddress netip.Addr
	// bystander says that none of its containers can be a consumer.
	bystander          bool
	workload, revision string
}

// identity tells a pod from a later one of its name, as a StatefulSet makes them.
type identity struct {
	namespace, name string
	created         snapshot.Time
}

func (p *pod) identity() identity { return identity{p.Namespace, p.Name, p.Created} }

func (p *pod) runsAt(t snapshot.Time) bool { return p.from <= t && t <= p.until }

func newList(about snapshot.PodList, pods []*pod) *list {
	l := &list{about: about, pods: pods, byName: map[string][]*pod{}, byAddress: map[netip.Addr][]*pod{}, nodes: map[netip.Addr]bool{}}
	for _, p := range pods {
		l.byName[p.Name] = append(l.byName[p.Name], p)
		for _, address := range p.addresses {
			l.byAddress[address] = append(l.byAddress[address], p)
		}
		if p.nodeAddress.IsValid() {
			l.nodes[p.nodeAddress] = true
		}
	}
	findFormerImages(pods)
	return l
}

// findFormerImages orders each workload's revisions by their oldest pods.
func findFormerImages(pods []*pod) {
	type revision struct{ workload, hash string }
	formerOf, latest := map[revision]string{}, map[string]string{}
	for _, p := range slices.SortedStableFunc(slices.Values(pods), func(a, b *pod) int { return int(a.Created.Sub(b.Created) / time.Second) }) {
		if p.workload == "" || len(p.Containers) == 0 {
			continue
		}
		own := revision{p.workload, p.revision}
		if _, met := formerOf[own]; !met {
			formerOf[own], latest[p.workload] = latest[p.workload], p.Containers[0].Image
		}
		p.FormerImage = formerOf[own]
	}
}

// after adds the pods that only an earlier list has, so that members which ran in them keep their names.
func (l *list) after(earlier *list) *list {
	pods := slices.Clone(l.pods)
	for _, p := range earlier.pods {
		gone := *p
		gone.Ended, gone.until = true, min(p.until, earlier.about.Taken)
		listed := slices.ContainsFunc(l.byName[p.Name], func(other *pod) bool { return other.identity() == p.identity() })
		if !listed && l.about.Taken.Sub(gone.until) < remembered {
			pods = append(pods, &gone)
		}
	}
	return newList(l.about, pods)
}
