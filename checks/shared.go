package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// fewestAtOnePlace is how many groups must point to one broker or host.
	fewestAtOnePlace = 2
	// fewestAtOneMoment is one more, as two groups can stop together by chance.
	fewestAtOneMoment = 3
	// fewestSuspicions is how many findings that only suspect a broker make it a shared cause.
	// On three brokers, that many agree by chance once in 27 times.
	fewestSuspicions = 4
	// most is the share of like findings that must point to one broker or host, which leaves room for a second fault.
	most = 0.8
	// oneMoment is three default commit intervals: a stop shows only in the last commit before it.
	oneMoment = 15 * time.Second
)

// trouble is a finding that is a cause and no symptom, with its group.
type trouble struct {
	*report.Finding
	group *report.Group
}

// SharedCauses finds what the findings of several groups have in common: a broker, else a node, else a host, else
// the moment at which they stopped. A finding counts towards one cause at most. The worst comes first.
func SharedCauses(groups []report.Group) []report.SharedCause {
	causes, open := []report.SharedCause{}, troublesOf(groups)
	for _, find := range []func([]trouble, []report.Group) []report.SharedCause{sharedBrokers, sharedNodes, sharedHosts, sharedMoments} {
		if len(open) < fewestAtOnePlace {
			break
		}
		covered := map[string]bool{}
		for _, cause := range find(open, groups) {
			causes = append(causes, cause)
			for _, fingerprint := range cause.Fingerprints {
				covered[fingerprint] = true
			}
		}
		open = slices.DeleteFunc(open, func(t trouble) bool { return covered[t.Fingerprint] })
	}
	slices.SortStableFunc(causes, func(a, b report.SharedCause) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(len(b.Groups), len(a.Groups)))
	})
	return causes
}

func troublesOf(groups []report.Group) (troubles []trouble) {
	for i := range groups {
		g := &groups[i]
		for j := range g.Findings {
			if f := &g.Findings[j]; g.Name != nil && f.CausedBy == nil && f.Severity > report.Info && !f.AboutConfig {
				troubles = append(troubles, trouble{f, g})
			}
		}
	}
	return troubles
}

// gather makes a cause of some troubles, with all but its words.
func gather(kind report.SharedKind, key string, troubles []trouble) report.SharedCause {
	cause := report.SharedCause{Key: key, Kind: kind, Confidence: report.Inferred, Details: []string{}}
	for _, t := range troubles {
		cause.Severity = max(cause.Severity, t.Severity)
		cause.Groups, cause.Fingerprints = append(cause.Groups, *t.group.Name), append(cause.Fingerprints, t.Fingerprint)
		if since := t.Origin.Since; !since.IsZero() && (cause.Since == nil || since.Before(*cause.Since)) {
			cause.Since = &since
		}
	}
	slices.Sort(cause.Groups)
	slices.Sort(cause.Fingerprints)
	cause.Groups, cause.Fingerprints = slices.Compact(cause.Groups), slices.Compact(cause.Fingerprints)
	return cause
}

// sharedBrokers finds the brokers that the findings of several groups name, the most often named first.
func sharedBrokers(troubles []trouble, _ []report.Group) (causes []report.SharedCause) {
	naming, suspecting := map[int32][]trouble{}, 0
	for _, t := range troubles {
		for _, id := range t.Origin.Brokers {
			naming[id] = append(naming[id], t)
		}
		if len(t.Origin.Brokers) > 0 && !t.Origin.BrokersBlamed {
			suspecting++
		}
	}
	ids := slices.SortedFunc(maps.Keys(naming), func(a, b int32) int {
		return cmp.Or(cmp.Compare(len(naming[b]), len(naming[a])), cmp.Compare(a, b))
	})
	taken := map[*report.Finding]bool{}
	for _, id := range ids {
		named := slices.DeleteFunc(naming[id], func(t trouble) bool { return taken[t.Finding] })
		blamed := slices.DeleteFunc(slices.Clone(named), func(t trouble) bool { return !t.Origin.BrokersBlamed })
		// Every group has a coordinator and leaders, so suspicions count only if they mostly agree.
		suspicions := len(named) - len(blamed)
		if agreed := float64(suspicions) >= most*float64(suspecting); !agreed || len(blamed) == 0 && suspicions < fewestSuspicions {
			named = blamed
		}
		cause := gather(report.SharedBroker, fmt.Sprint("broker/", id), named)
		if len(cause.Groups) < fewestAtOnePlace {
			continue
		}
		for _, t := range named {
			taken[t.Finding] = true
		}
		describeBroker(&cause, named, blamed)
		causes = append(causes, cause)
	}
	return causes
}

// describeBroker words a cause from the findings that name its broker, of which some blame it.
func describeBroker(cause *report.SharedCause, named, blamed []trouble) {
	// Several brokers are at fault together if every finding names them all.
	var names []string
	for _, id := range named[0].Origin.Brokers {
		if !slices.ContainsFunc(named, func(t trouble) bool { return !slices.Contains(t.Origin.Brokers, id) }) {
			names = append(names, report.BrokerName(id))
		}
	}
	broker, groups := words.List(names), words.Count(len(cause.Groups), "group")
	cause.Summary = broker + words.Agree(len(names), " is", " are") + " probably holding up " + groups
	cause.Fix = []string{"Look at " + broker + " before you restart or add any consumer."}
	if len(blamed) == 0 {
		cause.Details = append(cause.Details, "Each group's finding fits a fault of its consumers too, but all of them have "+broker+" as the other cause.")
		return
	}
	worst := slices.MaxFunc(blamed, func(a, b trouble) int { return cmp.Compare(a.Severity, b.Severity) })
	cause.Details = append(cause.Details, "In "+*worst.group.Name+", for example, "+worst.Summary+".")
	if !slices.ContainsFunc(named, func(t trouble) bool { return !t.Origin.BrokersBlamed || t.Confidence != report.Observed }) {
		cause.Confidence, cause.Summary = report.Observed, broker+words.Agree(len(names), " is", " are")+" holding up "+groups
	}
}

// sharedHosts finds the hosts that have all the members at fault in several groups, and few others.
func sharedHosts(troubles []trouble, groups []report.Group) (causes []report.SharedCause) {
	byHost, atFault := map[string][]trouble{}, map[*report.Group]bool{}
	for _, t := range troubles {
		if hosts := slices.Compact(slices.Clone(t.Origin.Hosts)); len(hosts) == 1 && hosts[0] != "" {
			byHost[hosts[0]] = append(byHost[hosts[0]], t)
		}
		atFault[t.group] = true
	}
	// Behind a gateway every member has the same host, which then says nothing.
	members, well := 0, map[string]int{}
	onHost := map[string]int{}
	for i := range groups {
		for _, m := range groups[i].Members {
			members, onHost[m.Host] = members+1, onHost[m.Host]+1
			if !atFault[&groups[i]] && m.Partitions > 0 {
				well[m.Host]++
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		cause := gather(report.SharedHost, "host/"+host, byHost[host])
		gateway, fewAreWellThere := members > 0 && onHost[host] == members, well[host] < len(cause.Groups)
		if len(cause.Groups) < fewestAtOnePlace || gateway || !fewAreWellThere || !standsAlone(byHost[host], troubles) {
			continue
		}
		place := onePod(byHost[host])
		cause.Summary = "the members at fault in " + words.Count(len(cause.Groups), "group") + " are all" + place.Where(host)
		if onHost[host] == 0 {
			cause.Summary = words.Count(len(cause.Groups), "group") + " lost their members" + place.Where(host)
		}
		cause.Details = append(cause.Details, "The fault is that host's, or lies in something that only its consumers use.")
		cause.Fix = []string{"Look at " + host + " first: whether it is up, and its memory, disk and network. If it is not well, run its consumers elsewhere."}
		causes = append(causes, cause)
	}
	return causes
}

// standsAlone reports whether the troubles of one place are most of those that began with them. If as many
// began elsewhere at that moment, the place is only one of several that some other cause has reached.
func standsAlone(here, all []trouble) bool {
	together := 0
	for _, t := range all {
		if len(t.Origin.Hosts) > 0 && slices.ContainsFunc(here, func(own trouble) bool {
			return own == t || !t.Origin.Since.IsZero() && t.Origin.Since.Sub(own.Origin.Since).Abs() <= oneMoment
		}) {
			together++
		}
	}
	return float64(len(here)) >= most*float64(together)
}

// sharedMoments finds the groups whose trouble began at one time. The earliest such moment has the plain key.
func sharedMoments(troubles []trouble, _ []report.Group) (causes []report.SharedCause) {
	dated := slices.DeleteFunc(slices.Clone(troubles), func(t trouble) bool { return t.Origin.Since.IsZero() })
	slices.SortStableFunc(dated, func(a, b trouble) int { return a.Origin.Since.Compare(b.Origin.Since) })
	for len(dated) > 0 {
		together := 1
		for together < len(dated) && dated[together].Origin.Since.Sub(dated[0].Origin.Since) <= oneMoment {
			together++
		}
		cause := gather(report.SharedMoment, "moment", dated[:together])
		if len(cause.Groups) < fewestAtOneMoment {
			dated = dated[1:]
			continue
		}
		if len(causes) > 0 {
			cause.Key += fmt.Sprint("/", len(causes)+1)
		}
		happened := "stopped"
		if slices.ContainsFunc(dated[:together], func(t trouble) bool { return !t.Origin.Stopped }) {
			happened = "were hit"
		}
		cause.Summary = words.Count(len(cause.Groups), "group") + " " + happened + " at the same moment"
		cause.Details = append(cause.Details, "So many at once suggest one cause, which Kafka does not show.")
		cause.Fix = []string{"Look first at what they share: a database, a downstream service, the network, or a change that was made at that time."}
		causes, dated = append(causes, cause), dated[together:]
	}
	return causes
}
