package pods

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// fresh is how long after a list was taken its addresses are trusted to have stayed with their pods.
	fresh = 15 * time.Minute
	// longestDeath is how long a dead member stays in its group at the default session timeouts, with a margin.
	longestDeath = time.Minute
	// longestName is Kubernetes' limit for a host name, and so for a pod's name in an id.
	longestName = 63
)

// stay is a member's time in its group, as far as it was seen.
type stay struct {
	*snapshot.Member
	address     netip.Addr
	first, last snapshot.Time
}

// roll is every member that a group is known to have had.
type roll struct {
	stays []*stay
	byID  map[string]*stay
	// common has the client ids that several members had at once. They name no one pod.
	common map[string]bool
	// shared has the addresses that are seen to stand for several pods.
	shared map[netip.Addr]bool
}

// ownIDForm is an id that the Java client gives itself. No process gives one twice.
var ownIDForm = regexp.MustCompile(`^consumer(-.+)?-\d+$`)

func rollOf(g *snapshot.Group) *roll {
	r := &roll{byID: map[string]*stay{}, common: map[string]bool{}, shared: map[netip.Addr]bool{}}
	// Only in a classic group does a rebalance end without the dead member that a restart leaves behind.
	for _, generation := range g.History.Generations {
		r.add(generation.Members, generation.At, generation.At, generation.Type == snapshot.TypeClassic)
	}
	for _, view := range g.Views {
		r.add(view.Members, view.First, view.Last, g.Type == snapshot.TypeClassic && view.State == snapshot.StateStable)
	}
	slices.SortStableFunc(r.stays, func(a, b *stay) int { return cmp.Compare(a.first, b.first) })
	return r
}

func (r *roll) add(members []snapshot.Member, first, last snapshot.Time, allAlive bool) {
	hostOf := make(map[string]string, len(members))
	for i := range members {
		m, s := &members[i], r.byID[members[i].ID]
		if m.Host == "" {
			continue
		}
		if s == nil {
			s = &stay{Member: m, address: addressOf(m.Host), first: first}
			r.stays, r.byID[m.ID] = append(r.stays, s), s
		}
		s.first, s.last = min(s.first, first), max(s.last, last)
		if host, twice := hostOf[m.ClientID]; twice && allAlive {
			r.common[m.ClientID] = true
			r.shared[s.address] = r.shared[s.address] || (host == m.Host && ownIDForm.MatchString(m.ClientID))
		}
		hostOf[m.ClientID] = m.Host
	}
}

func (l *list) podsOf(g *snapshot.Group) (pods []snapshot.Pod) {
	r := rollOf(g)
	named := map[*stay]*pod{}
	for _, s := range r.stays {
		if p := l.namedBy(s, isGenerated, s.InstanceID, s.ClientID); p != nil {
			named[s] = p
			r.shared[s.address] = r.shared[s.address] || !slices.Contains(p.addresses, s.address)
		}
	}
	at := map[*pod]int{}
	for _, s := range r.stays {
		p := named[s]
		if p == nil && !r.shared[s.address] {
			p = l.holderOf(s, func(p *pod) bool { _, known := at[p]; return known })
		}
		if p == nil {
			p = l.numberedBy(s, r)
		}
		if p == nil {
			continue
		}
		if _, known := at[p]; !known {
			at[p], pods = len(pods), append(pods, p.Pod)
		}
		pods[at[p]].Members = append(pods[at[p]].Members, s.ID)
	}
	return pods
}

// holderOf finds the one pod that had a member's address while the member lived. Past the time for which
// the list is fresh, that must be a pod which is known to have run a member before.
func (l *list) holderOf(s *stay, ranMember func(*pod) bool) *pod {
	holders := those(l.byAddress[s.address], func(p *pod) bool { return p.hosted(s) })
	if len(holders) != 1 || holders[0].bystander || l.nodes[s.address] || (s.first.Sub(l.about.Taken) > fresh && !ranMember(holders[0])) {
		return nil
	}
	return holders[0]
}

// hosted reports whether the pod ran when a member came, or so long before it was last seen that no dead member
// would have stayed. The second holds even if the broker's clock, which dates the first, is wrong.
func (p *pod) hosted(s *stay) bool {
	return p.runsAt(s.first) || (p.runsAt(s.last) && s.last.Sub(p.from) > max(longestDeath, s.SessionTimeout))
}

var (
	// generatedForm ends in the five random characters of a Deployment's or a Job's pod, which no id holds by chance.
	generatedForm = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
	numberedForm  = regexp.MustCompile(`-\d+$`)
)

func isGenerated(name string) bool { return generatedForm.MatchString(name) }

// numberedBy finds a StatefulSet's pod by name. Clients number their ids in the same way, so that consumer-orders-1
// need not run in orders-1: an id counts only if a person chose it, no other member has it, and no address speaks against it.
func (l *list) numberedBy(s *stay, r *roll) *pod {
	clientID := s.ClientID
	if r.common[clientID] || ownIDForm.MatchString(clientID) {
		clientID = ""
	}
	p := l.namedBy(s, func(name string) bool {
		return numberedForm.MatchString(name) || name == s.InstanceID || name == clientID
	}, s.InstanceID, clientID)
	if p == nil || (l.nodes[s.address] && s.address != p.nodeAddress) || !p.hosted(s) {
		return nil
	}
	return p
}

// namedBy finds the pod whose name is the longest run of an id's words that counts as one.
func (l *list) namedBy(s *stay, counts func(name string) bool, ids ...string) *pod {
	var longest string
	for _, id := range ids {
		eachRun(id, func(run string) {
			if len(run) > len(longest) && l.byName[run] != nil && counts(run) {
				longest = run
			}
		})
	}
	pods := those(l.byName[longest], func(p *pod) bool { return !p.bystander })
	if len(pods) > 1 {
		pods = those(pods, func(p *pod) bool { return p.hosted(s) })
	}
	if len(pods) > 1 {
		pods = those(pods, func(p *pod) bool { return slices.Contains(p.addresses, s.address) })
	}
	if len(pods) != 1 {
		return nil
	}
	return pods[0]
}

// eachRun visits every part of an id that starts and ends with a whole word, and could be a pod's name.
func eachRun(id string, visit func(string)) {
	apart := func(i int) bool { return i < 0 || i == len(id) || strings.IndexByte("-_.:@/ ()[]", id[i]) >= 0 }
	for start := range len(id) {
		for end := start + 1; apart(start-1) && end <= min(len(id), start+longestName); end++ {
			if apart(end) {
				visit(id[start:end])
			}
		}
	}
}

func those(pods []*pod, keep func(*pod) bool) []*pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool { return !keep(p) })
}
