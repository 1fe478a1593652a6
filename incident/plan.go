package incident

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// mostSplit is the largest multiple of today's partitions that a plan proposes.
	mostSplit = 8
	// clearlyFaster is a difference between two members' rates that their measurement does not explain.
	clearlyFaster = 1.2
)

// capacityRules find causes of lag that more capacity, or a better spread of it, cures.
var capacityRules = []string{"lag/growing", "traffic/surge", "assignment/hot-partition", "assignment/skew", "group/missing-members"}

// Plan gives the ways in which the snapshot's only group could catch up, sized to do so within a target time.
func Plan(snap *snapshot.Snapshot, options checks.Options, target time.Duration) (*report.Plan, error) {
	subject, err := onlySubject(snap)
	if err != nil {
		return nil, err
	}
	d := checks.Diagnose(snap, subject, options)
	g := d.Group
	plan := &report.Plan{
		Schema: report.PlanSchema, Group: g.Name, Time: g.Now.UTC(), Assignor: orNull(g.Assignor), Members: len(g.Members),
		Partitions: len(g.Whole.Partitions), Lag: d.Lag(), TargetSeconds: target.Seconds(),
		Options: []report.Option{}, Notes: causesBeyondCapacity(d),
	}
	plan.Lag.Plot.Records = append([]int64{}, plan.Lag.Plot.Records...)
	p := planner{g, g.Capacity(), target, plan}
	if reason := cmp.Or(brokerInTheWay(d), p.obstacle(d.ClusterAccess())); reason != "" {
		plan.Notes = append(plan.Notes, "There is no plan: "+reason+".")
		return plan, nil
	}
	plan.MemberRate, plan.MemberRateAtLeast, plan.MembersNeeded = new(rounded(p.capacity.MemberRate)), !p.capacity.Shown, new(p.capacity.MembersNeeded())
	plan.ProduceRate = new(rounded(p.capacity.ProduceRate))
	if c := p.capacity; c.Kept > clearlyFaster*c.MemberRate {
		plan.Notes = append(plan.Notes, "Another member keeps up with "+words.Rate(c.Kept)+" records/s, so those that are behind are slow or have costlier records. The times go by the slow ones.")
	}
	p.addAsItIs()
	if p.capacity.Shown {
		p.addMembers()
		p.addPartitions()
		p.addByKey()
		plan.Notes = append(plan.Notes, "The times assume that the traffic stays as it is, that the change takes effect now, and that the members share no bottleneck, such as a database.")
	} else {
		plan.Notes = append(plan.Notes, "No member has been behind for long enough to show its capacity, so its rate is a lower bound and nothing larger is sized from it.")
	}
	if loss := plan.Lag.LossSeconds; loss != nil {
		plan.Notes = append(plan.Notes, "As it is, retention may delete unread records in "+words.Duration(measure.Seconds(*loss))+". Have a change in effect before then, or raise the topic's retention first.")
	}
	return plan, nil
}

// causesBeyondCapacity has a note for each finding that holds the group back however large it is.
func causesBeyondCapacity(d *checks.Diagnosis) []string {
	notes := []string{}
	for _, f := range d.Found {
		if f.HoldsBack() && f.Severity > report.Info && !slices.Contains(capacityRules, f.Rule) {
			notes = append(notes, fmt.Sprintf("Cure %s first: %s. More capacity does not cure it, and it distorts the rates; kdoctor check says what to do.", f.Rule, f.Summary))
		}
	}
	if slices.ContainsFunc(d.Found, func(f rules.Finding) bool { return f.SuspectsBroker() }) && brokerInTheWay(d) == "" {
		notes = append(notes, "A broker may be what holds the group back, and then no option here helps; kdoctor check says how to rule that out.")
	}
	return notes
}

// brokerInTheWay says why the members' speed cannot be measured, if a broker holds them back.
func brokerInTheWay(d *checks.Diagnosis) string {
	if slices.ContainsFunc(d.Found, func(f rules.Finding) bool { return f.BlamesCluster() }) {
		return "the fault is a broker's, which more members do not cure"
	}
	return ""
}

// planner adds the options to a plan.
type planner struct {
	group    *measure.Group
	capacity measure.Capacity
	target   time.Duration
	plan     *report.Plan
}

// obstacle says why no time can be predicted, if none can.
func (p planner) obstacle(access snapshot.Access) string {
	switch g := p.group; {
	case !access.OK():
		return access.Reason
	case !g.HasMembership():
		return "the coordinator does not give each of this group's partitions to one member"
	case len(g.Members) == 0:
		return "the group has no members, so their speed cannot be measured"
	case g.Rebalancing():
		return "the group is in a rebalance; try again when that has ended"
	case !g.Lag.Known:
		return "the group's lag is not known, as it has no usable commit"
	case p.capacity.MemberRate == 0 || !g.Lag.ProduceKnown:
		return "no member was seen to handle records for long enough to measure its speed; a longer --window may show it"
	case !p.capacity.Shown && g.Lag.Direction == measure.Undecided:
		return "there were too few commits to show which way the lag is going; a longer --window would"
	}
	return ""
}

func (p planner) add(option report.Option, catchUp time.Duration, remarks ...string) {
	if catchUp != measure.Unbounded {
		option.CatchUpSeconds = seconds(catchUp)
	}
	// The oldest unread record of a member that gains on its backlog only gets younger.
	option.MeetsTarget, option.RetentionWins = catchUp <= p.target, catchUp == measure.Unbounded && p.plan.Lag.LossSeconds != nil
	option.Remarks = append([]string{}, remarks...)
	p.plan.Options = append(p.plan.Options, option)
}

// addAsItIs goes by each member's own trend, as check does.
func (p planner) addAsItIs() {
	g, catchUp := p.group, p.group.Lag.CatchUp
	staysBehind := slices.ContainsFunc(g.Assignments(), func(a *measure.Assignment) bool {
		return a.Trend.Direction != measure.Shrinking && !a.Trend.CaughtUp && len(a.Partitions) > 0 && measure.Oldest(a.Partitions).Age > g.LateAfter()
	})
	if staysBehind || g.Lag.Direction == measure.Growing {
		catchUp = measure.Unbounded
	}
	p.add(report.Option{Kind: report.AsItIs, Members: len(g.Members), Partitions: len(p.capacity.Loads), Workers: 1}, catchUp)
}

// fewest gives the least number of members above today's that catches up within a time, or else the most that get any work.
func (p planner) fewest(c measure.Capacity, within time.Duration) int {
	from, most := len(p.group.Members)+1, c.MostMembers()
	return from + sort.Search(most-from, func(i int) bool { return c.CatchUp(from+i) <= within })
}

// addMembers adds the fewest members that catch up at all, the fewest that meet the target, and the most that help.
func (p planner) addMembers() {
	c, most := p.capacity, p.capacity.MostMembers()
	if len(p.group.Members) >= most {
		p.plan.Notes = append(p.plan.Notes, "More members would get no work: a partition has one owner, and the assignor has none left to give.")
		return
	}
	counts := []int{p.fewest(c, measure.Unbounded-1), p.fewest(c, p.target), most}
	slices.Sort(counts)
	for _, members := range slices.Compact(counts) {
		catchUp := c.CatchUp(members)
		var remarks []string
		if worst := c.CatchUpAtWorst(members); !c.Predictable() && worst == measure.Unbounded && catchUp != worst {
			remarks = append(remarks, "The assignor picks what moves: if the busiest partitions land together, they never catch up.")
		} else if !c.Predictable() && worst-catchUp > catchUp/5 {
			remarks = append(remarks, "The assignor picks what moves: if the busiest partitions land together, it takes "+words.Duration(worst)+".")
		}
		if members == most {
			remarks = append(remarks, "Further members would get no work.")
		}
		if hot := c.Hottest(); hot != nil && hot.Rate >= c.MemberRate {
			remarks = append(remarks, fmt.Sprintf("%s alone gets %s records/s, more than one member handles.", hot.Partition.Name(), words.Rate(hot.Rate)))
		}
		p.add(report.Option{Kind: report.MoreMembers, Members: members, Partitions: len(c.Loads), Workers: 1}, catchUp, remarks...)
	}
}

// addPartitions adds the least multiple of the partitions that meets the target, or else the least that catches up at all.
func (p planner) addPartitions() {
	best := p.capacity.Split(2)
	timeOf := func(c measure.Capacity) time.Duration { return c.CatchUp(c.MostMembers()) }
	for times := 3; times <= mostSplit && timeOf(best) > p.target; times++ {
		if split := p.capacity.Split(times); timeOf(split) <= p.target || (timeOf(best) == measure.Unbounded && timeOf(split) != measure.Unbounded) {
			best = split
		}
	}
	members := best.MostMembers()
	remarks := []string{"Keys move to other partitions, so a key's new records can overtake its backlog.", "The backlog stays on the old partitions."}
	if hot := p.capacity.Hottest(); hot != nil {
		remarks = append(remarks, "The extra traffic of "+hot.Partition.Name()+" is taken to be a hot key, which no partition count spreads.")
	}
	p.add(report.Option{Kind: report.MorePartitions, Members: members, Partitions: len(best.Loads), Workers: 1}, best.CatchUp(members), remarks...)
}

// addByKey adds the fewest concurrent handlers with which today's members meet the target.
func (p planner) addByKey() {
	c, workers := p.capacity, 2
	for _, load := range c.Held() {
		workers = max(workers, int(math.Ceil((load.Rate+load.Backlog/p.target.Seconds())/c.MemberRate)))
	}
	if c.CatchUpByKey(workers) > p.target && c.CatchUpByKey(workers+1) <= p.target {
		workers++ // a very small lead over the traffic counts as none
	}
	remarks := []string{"Each key keeps its order (kdoctor demo ordered-keys).", "It helps a handler that waits, not one that is short of CPU."}
	if hot := c.Hottest(); hot != nil && hot.Partition.Log.Keys == nil {
		remarks = append(remarks, "One key is still handled one record at a time: --sample-keys shows whether "+hot.Partition.Name()+" has a hot one.")
	} else if c.CatchUpByKey(workers) > p.target {
		remarks = append(remarks, "A hot key sets this time, as its records are still handled one at a time.")
	}
	p.add(report.Option{Kind: report.ByKey, Members: len(p.group.Members), Partitions: len(c.Loads), Workers: workers}, c.CatchUpByKey(workers), remarks...)
}
