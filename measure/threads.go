package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// stillEnough is the shortest time without running that two dumps count for. A healthy call seldom takes that long.
	stillEnough = 5 * time.Second
	// stillCPU is the share of a core that a waiting thread may use: the JVM wakes one that waits for a monitor now and then.
	stillCPU = 0.0002
)

// Dumps lists the thread dumps that can be of this group's members.
func (g *Group) Dumps() (dumps []*snapshot.Dump) {
	for i := range g.Snapshot.Dumps {
		if d := &g.Snapshot.Dumps[i]; g.mayOwn(d) {
			dumps = append(dumps, d)
		}
	}
	return dumps
}

func (g *Group) mayOwn(d *snapshot.Dump) bool {
	switch {
	case len(d.Groups) > 0:
		return g.Name == "" || slices.Contains(d.Groups, g.Name)
	case len(g.Snapshot.Groups) <= 1:
		return true
	case len(d.Members) > 0:
		return slices.ContainsFunc(d.Members, func(id string) bool { return g.MemberByID(id) != nil })
	}
	// Among many groups, a dump that names none is at least not of a client in another language.
	return slices.Contains(g.Client.Family.Runtimes(), clients.Runtime(d.Runtime))
}

// MemberByID finds a member, present or past, or gives nil.
func (g *Group) MemberByID(id string) *snapshot.Member {
	for _, m := range g.Members {
		if m.ID == id {
			return &m.Member
		}
	}
	for i := range slices.Backward(g.Timeline.Generations) {
		if m := g.Timeline.Generations[i].member(id); m != nil {
			return m
		}
	}
	return nil
}

// Threads is what the dumps show of some members' process.
type Threads struct {
	// Dumps are those that can be of these members. Foreign are those of others in the group.
	Dumps, Foreign []*snapshot.Dump
	// Of is the member that the dumps are known to be of, or nil.
	Of *snapshot.Member
	// Suspects are the poll threads that are outside their poll. If frames do not mark one for every consumer, it
	// also has the Unmarked threads that are in the application's code. Each has one for each place, the most suspicious first.
	Suspects, Unmarked []Sighting
	// Polling is the most threads that one dump has in their poll. AllPolling says that in no dump is any other consumer left.
	Polling    int
	AllPolling bool
}

// Sighting is a thread in one dump, held against the others.
type Sighting struct {
	*snapshot.Thread
	Dump *snapshot.Dump
	// Polls says that this dump or another shows it to be a poll thread.
	Polls bool
	// Alike counts the threads of that dump that are at the same place, and Repeats the dumps that have this one there.
	Alike, Repeats int
	// Still is how long it is known not to have run. Moved says that it has run between two dumps.
	Still time.Duration
	Moved bool
}

// Deadlocked reports whether it waits for a lock that will never be free.
func (s Sighting) Deadlocked() bool { return s.Holder != nil && s.Holder.Deadlocked }

// Motionless reports whether the dumps alone show more than an instant's wait.
func (s Sighting) Motionless() bool { return s.Still >= stillEnough || s.Deadlocked() }

// ThreadsOf reads the dumps for the members that a finding is about. With none, it reads them for the whole group.
func (g *Group) ThreadsOf(members ...*snapshot.Member) Threads {
	var t Threads
	var untied []*snapshot.Dump
	for _, d := range g.Dumps() {
		switch m, foreign := g.whose(d, members); {
		case m != nil && (t.Of == nil || t.Of == m):
			t.Dumps, t.Of = append(t.Dumps, d), m
		case m != nil: // one member's account is enough
		case foreign:
			t.Foreign = append(t.Foreign, d)
		default:
			untied = append(untied, d)
		}
	}
	if t.Of == nil {
		t.Dumps = untied
	}
	t.AllPolling = len(t.Dumps) > 0
	byID, allMarked := map[uint32][]Sighting{}, true
	for _, d := range t.Dumps {
		polling, marked, own := 0, 0, t.Of != nil && hasThreadOf(d, t.Of)
		for i := range d.Threads {
			thread := &d.Threads[i]
			if pollsForAnother := own && thread.Polls && thread.ClientID != t.Of.ClientID; pollsForAnother {
				continue
			}
			if earlier := byID[thread.ID]; len(earlier) == 0 || earlier[len(earlier)-1].Dump != d {
				byID[thread.ID] = append(earlier, Sighting{Thread: thread, Dump: d})
			}
			if thread.In == snapshot.InPoll {
				polling++
			}
			if thread.Polls {
				marked++
			}
		}
		eachPolls := polling > 0 && (own || polling >= d.Consumers)
		eachMarked := own || !d.MayHaveConsumer() || marked >= max(1, d.Consumers)
		t.Polling, t.AllPolling, allMarked = max(t.Polling, polling), t.AllPolling && eachPolls, allMarked && eachMarked
	}
	for _, sightings := range byID {
		switch s := mostTelling(sightings); {
		case s.In == snapshot.InPoll:
		case s.Polls:
			t.Suspects = append(t.Suspects, s)
		default:
			t.Unmarked = append(t.Unmarked, s)
		}
	}
	if t.AllPolling = t.AllPolling && len(t.Suspects) == 0; !allMarked {
		t.Suspects = append(t.Suspects, t.Unmarked...)
	}
	t.Suspects, t.Unmarked = byPlace(t.Suspects), byPlace(t.Unmarked)
	return t
}

// hasThreadOf reports whether the name of a thread gives away a member's client id.
func hasThreadOf(d *snapshot.Dump, m *snapshot.Member) bool {
	return m.ClientID != "" && slices.ContainsFunc(d.Threads, func(t snapshot.Thread) bool { return t.ClientID == m.ClientID })
}

// whose finds which of the members a dump is of. Foreign says that it is another member's.
func (g *Group) whose(d *snapshot.Dump, members []*snapshot.Member) (of *snapshot.Member, foreign bool) {
	hasThread := func(m *snapshot.Member) bool { return hasThreadOf(d, m) }
	// Members that share a client id have threads of the same name.
	namesake := func(m *snapshot.Member) bool {
		return slices.ContainsFunc(g.Members, func(other *Member) bool { return other.ClientID == m.ClientID && other.Host != m.Host })
	}
	for _, m := range members {
		onlyOne := len(g.Members) == 1 && g.Members[0].ID == m.ID && len(d.Groups) == 1
		if slices.Contains(d.Members, m.ID) || (hasThread(m) && !namesake(m)) || onlyOne {
			return m, false
		}
	}
	if len(members) == 0 || (len(d.Members) == 0 && slices.ContainsFunc(members, hasThread)) {
		return nil, false
	}
	return nil, len(d.Members) > 0 || slices.ContainsFunc(g.Members, func(m *Member) bool { return hasThread(&m.Member) })
}

// mostTelling compares one thread across dumps, and picks the place at which it is most suspicious.
func mostTelling(sightings []Sighting) Sighting {
	for i := range sightings {
		s := &sightings[i]
		s.Still = s.Waited
		for _, other := range sightings {
			s.Polls = s.Polls || other.Thread.Polls
			apart := (s.Age - other.Age).Abs()
			switch {
			case other.Stack != s.Stack, float64((s.CPU - other.CPU).Abs()) > stillCPU*float64(apart):
				s.Moved = true
			case other.Dump == s.Dump || s.Age == 0 || apart > 0: // and not a copy of the same dump
				s.Repeats, s.Still = s.Repeats+1, max(s.Still, apart)
			}
		}
	}
	return slices.MinFunc(sightings, bySuspicion)
}

// bySuspicion puts first the thread that is most likely to be what holds a member up.
func bySuspicion(a, b Sighting) int {
	signs := func(s Sighting) []bool {
		// One that waits for another poll thread's lock only shares that thread's trouble.
		follows := s.Holder != nil && s.Holder.Polls && !s.Deadlocked()
		// Workers and timers wait for hours in a channel, so that stillness says nothing of them.
		telling := s.Polls || (s.Wait != snapshot.WaitOther && s.Wait != snapshot.WaitResult)
		return []bool{s.In != snapshot.InPoll, s.In != snapshot.InPollOrNot, s.Deadlocked(), !follows, s.Motionless() && telling, !s.Moved, s.In == snapshot.InApplication}
	}
	others := signs(b)
	for i, sign := range signs(a) {
		if sign && !others[i] {
			return -1
		} else if !sign && others[i] {
			return 1
		}
	}
	waits := snapshot.Waits()
	return cmp.Or(slices.Index(waits, a.Wait)-slices.Index(waits, b.Wait), cmp.Compare(a.Caller.Line, b.Caller.Line), cmp.Compare(a.ID, b.ID))
}

// byPlace ranks threads, and lets the first at each place stand for the others.
func byPlace(all []Sighting) (distinct []Sighting) {
	type place struct {
		caller snapshot.Frame
		wait   snapshot.Wait
	}
	slices.SortFunc(all, bySuspicion)
	at := map[place]int{}
	for _, s := range all {
		i, met := at[place{s.Caller, s.Wait}]
		if !met {
			i = len(distinct)
			at[place{s.Caller, s.Wait}], distinct = i, append(distinct, s)
		}
		if distinct[i].Dump == s.Dump {
			distinct[i].Alike++
		}
	}
	return distinct
}
