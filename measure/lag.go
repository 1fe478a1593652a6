package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Lag is a group's backlog on the topics that it subscribes to.
type Lag struct {
	// Records is the total, if Known. It is not if any partition could not be
	// read or is committed past its end, or if none has a commit.
	Records int64
	Known   bool
	// Age is that of the oldest unread record, if Dated.
	Age   time.Duration
	Dated bool

	// Direction is growing if any assignment's is, since the others cannot make up for it.
	Direction Direction
	// ProduceRate is the present one, if ProduceKnown. ConsumeRate is the
	// produce rate less the growth of lag, if ConsumeKnown.
	ProduceRate, ConsumeRate   float64
	ProduceKnown, ConsumeKnown bool
	// CatchUp is the time until a shrinking backlog is gone.
	CatchUp time.Duration
}

func (g *Group) measureLag() {
	g.Lag.measureBacklog(g.Whole.Partitions, len(g.Unseen) == 0 && g.Live.Fetched.OK())
	lag, directions := &g.Lag, map[Direction]bool{}
	lag.ProduceRate, lag.ConsumeKnown = g.Whole.ProduceRate(), true
	everyRateKnown := !slices.ContainsFunc(g.Whole.Partitions, func(p *Partition) bool { return !p.RateKnown })
	lag.ProduceKnown = len(g.Unseen) == 0 && len(g.Partitions) > 0 && everyRateKnown
	for _, a := range g.Assignments() {
		if a.Trend = g.trendOf(a); a.Trend.Direction == Undecided && a.Batches.Direction == Growing {
			a.Trend = a.Batches.Trend
		}
		if a.Trend.Direction == Growing {
			a.Trend.Produce += a.uncommittedRate()
			a.Trend.Proven = a.Trend.Proven || g.growthIsDated(a)
		}
		directions[a.Trend.Direction], a.Harm = true, g.harmOf(a)
		if a.Trend.CaughtUp {
			lag.ConsumeRate += a.ProduceRate()
		} else {
			lag.ConsumeRate, lag.ConsumeKnown = lag.ConsumeRate+a.Trend.Consume, lag.ConsumeKnown && a.Trend.Span > 0
		}
	}
	if _, overrun := g.Overrun(); g.Churn.Churning() && (overrun || !directions[Growing]) {
		if g.Whole.Trend = g.trendUnderChurn(); g.Whole.Trend.Direction == Growing {
			g.Whole.Harm = g.harmOf(&g.Whole)
			directions[Growing], lag.ConsumeRate, lag.ConsumeKnown = true, g.Whole.Trend.Consume, true
		}
	}
	lag.ConsumeKnown = lag.ConsumeKnown && lag.Known && lag.ProduceKnown
	switch {
	case directions[Growing]:
		lag.Direction = Growing
	case !lag.Known || directions[Undecided]:
	case directions[Shrinking]:
		lag.Direction, lag.CatchUp = Shrinking, g.catchUp()
	default:
		lag.Direction = Steady
	}
}

// uncommittedRate is the traffic of the partitions that have no commit, which a trend between commits does not see.
func (a *Assignment) uncommittedRate() (rate float64) {
	for _, p := range a.Partitions {
		if p.Committed == snapshot.NoOffset {
			rate += p.ProduceRate
		}
	}
	return rate
}

// measureBacklog adds up the lag of a group's partitions. whole says that none is missing.
func (lag *Lag) measureBacklog(partitions []*Partition, whole bool) {
	dated := true
	for _, p := range partitions {
		whole = whole && p.Committed <= p.End
		if p.LagKnown() {
			lag.Records, lag.Known = lag.Records+p.Lag, true
		}
		if p.LagKnown() && p.Waits() {
			lag.Age, dated = max(lag.Age, p.Age), dated && p.Dated
		}
	}
	lag.Known = lag.Known && whole
	lag.Dated = lag.Known && dated
}

// catchUp is the time until the last of the shrinking backlogs is gone.
func (g *Group) catchUp() (longest time.Duration) {
	for _, a := range g.Assignments() {
		if a.Trend.Direction == Shrinking {
			// Lag saw-tooths between commits, so the backlog that counts is what the last one left.
			followed, _ := g.follow(a, g.Now)
			longest = max(longest, Seconds(float64(followed.lagAt(a.Moved))/-a.Trend.Growth()))
		}
	}
	return longest
}
