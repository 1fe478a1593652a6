package measure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
)

// hotTraffic is how many times the traffic of its topic's usual partition makes the excess of one that of a few keys.
const hotTraffic = 2

// Capacity is how fast a group's members work, and what they have to do.
type Capacity struct {
	// MemberRate is the records a second that one member handles; 0 if none has shown any. If Shown is
	// false, no member has been behind, and the rate is only the most that one has been asked for.
	MemberRate float64
	Shown      bool
	// Kept is the highest rate of a member that keeps up.
	Kept float64
	// ProduceRate is the records a second that the members are sent.
	ProduceRate float64
	// Loads has an entry for each partition that a member could hold, in order.
	Loads []Load

	group *Group
}

// Load is the work on one partition.
type Load struct {
	Partition *Partition
	// Rate is the records a second that arrive. Backlog leaves out what was handled since the last commit.
	Rate, Backlog float64
}

// Capacity measures the members' speed on those that fall behind or, if there are none, on those that work off a backlog.
func (g *Group) Capacity() Capacity {
	c := Capacity{group: g}
	var growing, behind []float64
	for _, m := range g.Members {
		switch t := m.Trend; {
		case t.Frozen || t.Consume <= 0 || (t.Direction == Undecided && !m.Harm.lasts()):
		case t.Direction == Growing:
			growing = append(growing, t.Consume)
		case !t.CaughtUp && Oldest(m.Partitions).Age > m.CommitInterval.overdue():
			behind = append(behind, t.Consume)
		default:
			c.Kept = max(c.Kept, t.Consume)
		}
	}
	if len(growing) > 0 {
		behind = growing
	}
	for _, rate := range behind {
		c.MemberRate += rate / float64(len(behind))
	}
	if c.Shown = len(behind) > 0; !c.Shown {
		c.MemberRate = c.Kept
	}

	// even is added to each partition's rate.
	type scale struct{ rate, even, backlog float64 }
	scales := map[*Assignment]scale{}
	for _, a := range g.Assignments() {
		s := scale{rate: 1, backlog: 1}
		// A trend is measured over minutes, which evens out more than a partition's present rate does.
		byTrend := a.Trend.Direction == Growing || a.Trend.Lull || (a.Harm.lasts() && a.Trend.Consume > 0)
		if rate := a.ProduceRate(); byTrend && rate > 0 {
			s.rate = a.Trend.Produce / rate
		} else if byTrend {
			s.even = a.Trend.Produce / float64(max(1, len(a.Partitions))) // no record arrives in this lull
		}
		if lag, _ := a.Lag(); a.Trend.CaughtUp {
			s.backlog = 0
		} else if lag > 0 && a.Moved != 0 {
			s.backlog = max(0, 1-a.Trend.Consume*min(g.Ago(a.Moved), a.CommitInterval.Longest).Seconds()/float64(lag))
		}
		scales[a] = s
	}
	for _, p := range g.Whole.Partitions {
		s := scales[g.AssignmentOf(p)]
		rate := p.ProduceRate*s.rate + s.even
		c.Loads, c.ProduceRate = append(c.Loads, Load{p, rate, float64(p.Backlog) * s.backlog}), c.ProduceRate+rate
	}
	return c
}

// MembersNeeded is how many members keep up with the traffic if it is spread evenly. A group that falls behind needs more than it has.
func (c Capacity) MembersNeeded() int {
	needed := max(1, int(math.Ceil(c.ProduceRate/c.MemberRate)))
	if c.group.Lag.Direction == Growing {
		return max(needed, len(c.group.Members)+1)
	}
	return needed
}

// MostMembers is how many members the assignor gives any work to.
func (c Capacity) MostMembers() (most int) {
	if c.group.Assignor != clients.Range {
		return len(c.Loads)
	}
	for _, topic := range loadsByTopic(c.Loads) {
		most = max(most, len(topic))
	}
	return most
}

// Predictable reports whether the assignor's result follows from the number of members.
func (c Capacity) Predictable() bool {
	return slices.Contains([]string{clients.Range, clients.RoundRobin, clients.KafkaJSRoundRobin}, c.group.Assignor)
}

// CatchUp is the time until the last of so many members has worked off its backlog, or Unbounded.
func (c Capacity) CatchUp(members int) time.Duration { return c.slowest(c.deal(members)) }

// CatchUpAtWorst is CatchUp if the assignor gave the busiest partitions to one member.
func (c Capacity) CatchUpAtWorst(members int) time.Duration {
	var busiest Load
	sorted := slices.SortedFunc(slices.Values(c.Loads), func(a, b Load) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(b.Backlog, a.Backlog)) })
	for _, load := range sorted[:(len(sorted)+members-1)/members] {
		busiest.add(load)
	}
	return max(c.CatchUp(members), busiest.catchUp(c.MemberRate))
}

// Held gives the work of each of today's members.
func (c Capacity) Held() []Load {
	held, index := make([]Load, len(c.group.Members)), c.memberIndex()
	for _, load := range c.Loads {
		if owner := load.Partition.Owner; owner != nil {
			held[index[owner]].add(load)
		}
	}
	return held
}

// CatchUpByKey is the time until today's members have caught up if each handles so many records at once.
// Where keys were sampled, the records of a partition's most frequent key still go one at a time.
func (c Capacity) CatchUpByKey(workers int) time.Duration {
	var longest time.Duration
	for _, load := range c.Held() {
		longest = max(longest, load.catchUp(c.MemberRate*float64(workers)))
	}
	for _, load := range c.Loads {
		if log := load.Partition.Log; log != nil && log.Keys != nil && len(log.Keys.Hottest) > 0 {
			share := float64(log.Keys.Hottest[0].Records) / float64(max(1, log.Keys.Records))
			longest = max(longest, Load{Rate: load.Rate * share, Backlog: load.Backlog * share}.catchUp(c.MemberRate))
		}
	}
	return longest
}

// Split gives the capacity after each topic has got so many times its partitions. The keys of each partition then
// divide among that many, but for those that make it hot, and its backlog stays where it is.
func (c Capacity) Split(times int) Capacity {
	topics := loadsByTopic(c.Loads)
	c.Loads = make([]Load, 0, times*len(c.Loads))
	for _, topic := range topics {
		usual := usualRate(topic)
		for part := range times {
			for _, load := range topic {
				spread := load.Rate
				if load.Rate > hotTraffic*usual {
					spread = usual
				}
				if part > 0 {
					load = Load{Partition: &Partition{Topic: load.Partition.Topic}, Rate: spread}
				}
				load.Rate -= spread - spread/float64(times)
				c.Loads = append(c.Loads, load)
			}
		}
	}
	return c
}

// Hottest gives the busiest of the partitions that get far more than the others of their topic, or nil.
func (c Capacity) Hottest() (hottest *Load) {
	for _, topic := range loadsByTopic(c.Loads) {
		usual := usualRate(topic)
		for i, load := range topic {
			if load.Rate > hotTraffic*usual && (hottest == nil || load.Rate > hottest.Rate) {
				hottest = &topic[i]
			}
		}
	}
	return hottest
}

func usualRate(topic []Load) float64 {
	sorted := slices.SortedFunc(slices.Values(topic), func(a, b Load) int { return cmp.Compare(a.Rate, b.Rate) })
	return sorted[(len(sorted)-1)/2].Rate
}

// deal gives the work of each member under the group's assignor.
func (c Capacity) deal(members int) []Load {
	dealt := make([]Load, members)
	switch {
	case c.group.Assignor == clients.Range:
		for _, topic := range loadsByTopic(c.Loads) {
			for member := 0; len(topic) > 0; member++ {
				share := (len(topic) + members - member - 1) / (members - member)
				for _, load := range topic[:share] {
					dealt[member].add(load)
				}
				topic = topic[share:]
			}
		}
	case c.Predictable():
		for i, load := range c.Loads {
			dealt[i%members].add(load)
		}
	default:
		c.dealSticky(dealt)
	}
	return dealt
}

// dealSticky lets each member keep its share of what it holds, and gives the rest to the others in turn.
func (c Capacity) dealSticky(dealt []Load) {
	members, index := len(dealt), c.memberIndex()
	room := make([]int, members)
	for i := range c.Loads {
		room[i%members]++
	}
	var moved []Load
	for _, load := range c.Loads {
		if member, held := index[load.Partition.Owner]; held && member < members && room[member] > 0 {
			dealt[member].add(load)
			room[member]--
		} else {
			moved = append(moved, load)
		}
	}
	for member := 0; len(moved) > 0; member = (member + 1) % members {
		if room[member] > 0 {
			dealt[member].add(moved[0])
			room[member], moved = room[member]-1, moved[1:]
		}
	}
}

func (c Capacity) memberIndex() map[*Member]int {
	index := make(map[*Member]int, len(c.group.Members))
	for i, m := range c.group.Members {
		index[m] = i
	}
	return index
}

func (c Capacity) slowest(loads []Load) (longest time.Duration) {
	for _, load := range loads {
		longest = max(longest, load.catchUp(c.MemberRate))
	}
	return longest
}

func (l *Load) add(other Load) { l.Rate, l.Backlog = l.Rate+other.Rate, l.Backlog+other.Backlog }

// catchUp takes a lead over the traffic that is within the error of the rates for none.
func (l Load) catchUp(speed float64) time.Duration {
	if l.Backlog == 0 && l.Rate <= speed*(1+leastRise) {
		return 0
	}
	if speed-l.Rate <= leastRise*speed {
		return Unbounded
	}
	return Seconds(l.Backlog / (speed - l.Rate))
}

func loadsByTopic(loads []Load) (topics [][]Load) {
	start := 0
	for end := 1; end <= len(loads); end++ {
		if end == len(loads) || loads[end].Partition.Topic != loads[start].Partition.Topic {
			topics, start = append(topics, loads[start:end]), end
		}
	}
	return topics
}
