package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var lagThrottled = Rule{
	ID:       "lag/throttled",
	Title:    "A fetch quota holds the group back",
	Severity: "warning; info while it catches up, or if the quota may not apply",
	Worst:    report.Warning,
	Needs:    Membership | Offsets,
	Reads:    []Source{Cluster, BrokerConfig},
	Why: "A broker ignores a client that has fetched more than its consumer_byte_rate, so its commits come in bursts, with " +
		"pauses that look like a stall. The consumer itself is not at fault.",
	Cure: "Raise the quota, or have the producers compress. All clients with one client id share its quota on each broker, whatever their group, " +
		"so more of them do not help.",
	Detection: "kdoctor compares the quota with the bytes that arrive and those that are consumed, which needs Describe and " +
		"DescribeConfigs on the cluster. No description shows a member's user, so a user's quota is only named as a possible " +
		"cause.",
	Judge: judgeThrottled,
}

const (
	// atQuota is the share of a quota from which a consumer is taken to be limited by it.
	atQuota = 0.7
	// nearQuota is the share from which it may be. A consumer with a backlog overshoots, is
	// made to pause, and in the lab gets between a third and two thirds of its quota.
	nearQuota = 1.0 / 3
	// quotaRoom is the multiple of its traffic with which such a consumer catches up.
	quotaRoom = 5
	// quotaDoubt is the factor by which sizes and commits may misjudge a fetch rate.
	quotaDoubt = 2
)

func judgeThrottled(in Input) Outcome {
	var binding, possible, starved []measure.QuotaUse
	pending := false
	for _, use := range in.QuotaUses() {
		// One round of fetches may be under way at either end of the span.
		least, most := use.Limit*(use.Span-use.Pause).Seconds()*nearQuota/quotaDoubt, use.Limit*(use.Span+use.Pause).Seconds()*quotaDoubt
		consumed := use.Consumed * use.Span.Seconds()
		behind := measure.Oldest(use.Backlogged).Age >= measure.TrendProof || fallsBehind(use)
		outrun := use.Arriving > use.Limit && consumed >= least
		tight := outrun || use.Consumed >= atQuota*use.Limit
		mayBindOnOneBroker := fallsBehind(use) && use.Consumed >= nearQuota*float64(use.Quota.BytesPerSecond)
		switch {
		case consumed > most:
		case !tight && use.MayBeStarved():
			starved = append(starved, use)
		case !behind:
			pending = pending || use.Arriving > use.Limit
		case tight && use.Applies:
			binding = append(binding, use)
		case tight, mayBindOnOneBroker:
			possible = append(possible, use)
		}
	}
	switch access, missing := in.QuotaAccess(); {
	case len(binding) > 0:
		return found(in.throttleFinding(binding))
	case len(possible) > 0:
		return found(possibleQuotaFinding(possible))
	case len(starved) > 0:
		return found(starvedFinding(starved))
	case missing:
		return skip(access.Reason)
	}
	return pass().pendingIf(pending)
}

func fallsBehind(use measure.QuotaUse) bool {
	return slices.ContainsFunc(use.Members, func(m *measure.Member) bool { return m.Trend.Direction == measure.Growing })
}

// nameQuota is "the fetch quota of client id billing", and the like.
func nameQuota(quota snapshot.Quota) string {
	var whose []string
	for i, name := range []*snapshot.QuotaName{quota.User, quota.ClientID} {
		switch kind := []string{"user", "client id"}[i]; {
		case name == nil:
		case name.Default:
			whose = append(whose, "each "+kind)
		default:
			whose = append(whose, kind+" "+name.Name)
		}
	}
	return "the fetch quota of " + words.List(whose)
}

func newQuotaFinding(uses []measure.QuotaUse, verb string) (Finding, measure.QuotaUse) {
	use := slices.MaxFunc(uses, func(a, b measure.QuotaUse) int { return cmp.Compare(a.Arriving/a.Limit, b.Arriving/b.Limit) })
	f := newFinding(report.Info, report.Inferred, report.Subject{}, nameQuota(use.Quota)+" "+verb+" the group back")
	f.Evidence["quota_bytes_per_second"] = report.Count(use.Quota.BytesPerSecond)
	f.Evidence["produce_bytes_per_second"] = report.Number(use.Arriving)
	f.Evidence["consume_bytes_per_second"] = report.Number(use.Consumed)
	f.say("Its consumer_byte_rate is %s/s from each broker. For %s, %s/s arrive, and %s/s were committed in the last %s.",
		words.Bytes(float64(use.Quota.BytesPerSecond)), words.List(memberNames(use.Members)), words.Bytes(use.Arriving), words.Bytes(use.Consumed), words.Duration(use.Span))
	if len(use.Sharers) > 0 {
		f.Evidence["sharing_groups"] = report.List(use.Sharers)
		f.say("Those rates include %s %s, whose members have the same client id and so share the quota.", words.Agree(len(use.Sharers), "group", "groups"), words.List(use.Sharers))
	}
	return f, use
}

func (in Input) throttleFinding(uses []measure.QuotaUse) Finding {
	f, use := newQuotaFinding(uses, "holds")
	clientID := use.Members[0].ClientID
	f.Cause, f.Subject.ClientID, f.Scope = throttled, clientID, []*measure.Partition{}
	for _, u := range uses {
		// A partition that has stood still for longer than the quota explains has a fault of its own.
		f.Scope = append(f.Scope, filter(u.Backlogged, func(p *measure.Partition) bool { return p.SinceProgress.AtLeast <= u.Pause+measure.SlowBatch })...)
		if u.Arriving > u.Limit || fallsBehind(u) {
			f.Severity = report.Warning
		}
	}
	f.say("The broker makes a client pause once it is over its quota, so commits that stand still for a while are no stall.")
	wanted := math.Ceil(quotaRoom * max(use.Arriving, float64(use.Quota.BytesPerSecond)))
	f.advise("Raise the quota, with room to catch up.")
	f.run(in.alterConfig("clients", clientID, fmt.Sprintf("consumer_byte_rate=%.0f", wanted)))
	if others := filter(mapped(uses, func(u measure.QuotaUse) string { return u.Members[0].ClientID }), func(id string) bool { return id != clientID }); len(others) > 0 {
		f.advise("Do the same for %s.", words.List(others))
	}
	if len(use.Sharers) > 0 && use.Quota.ClientID.Default {
		f.advise("Or give each group a client.id of its own, and with it a quota of its own.")
	}
	f.WontHelp = []string{"A restart, or more members with client id " + clientID + ": they share the quota."}
	return f
}

func possibleQuotaFinding(uses []measure.QuotaUse) Finding {
	f, use := newQuotaFinding(uses, "may hold")
	if !use.Applies {
		f.say("No description shows which user a member is, so it is not known which quota applies.")
	}
	f.advise("%s", lookAtThrottleTime)
	return f
}

// starvedFinding is for members that get nothing under a quota which would suffice for them alone.
func starvedFinding(uses []measure.QuotaUse) Finding {
	f, use := newQuotaFinding(uses, "may hold")
	f.Subject.ClientID = use.Members[0].ClientID
	for _, u := range uses {
		f.Affects = append(f.Affects, u.Backlogged...)
	}
	f.say("That is less than the quota, but every client with id %s shares it, in whatever group. With --all, kdoctor adds up the groups that do.", f.Subject.ClientID)
	f.advise("%s", lookAtThrottleTime)
	return f
}

const lookAtThrottleTime = "Before you restart or add members, look at their metric fetch-throttle-time-avg: above 0, a quota holds them back."

// nameSharedQuota names, on a finding about partitions that stand still, a quota that other groups may be using up.
func (in Input) nameSharedQuota(f *Finding) {
	if f.rule != &pollStalled && f.rule != &partitionStuck {
		return
	}
	i := slices.IndexFunc(in.Found, func(quota Finding) bool {
		return quota.rule == &lagThrottled && slices.ContainsFunc(f.Scope, func(p *measure.Partition) bool { return slices.Contains(quota.Affects, p) })
	})
	if i >= 0 {
		f.orElse(lagThrottled.ID, "other groups use up the fetch quota of client id "+in.Found[i].Subject.ClientID, "With --all, kdoctor adds up the groups that share it.")
		f.Fix = slices.Insert(f.Fix, 0, lookAtThrottleTime)
	}
}
