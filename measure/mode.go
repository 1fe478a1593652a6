package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// syncedWithin is the length of a generation that every member must have
// taken up. In a shorter one a member may never have heard its assignment.
const syncedWithin = 10 * time.Second

// RebalanceProtocol is how a group's members really rebalance. The elected assignor does
// not settle it: a Java member is eager if any assignor on its own list is.
type RebalanceProtocol struct {
	// Mode is eager if any member is, as that member stops in every rebalance.
	Mode clients.Mode
	// Eager and Cooperative are the members for which there is evidence,
	// under an assignor that allows both.
	Eager, Cooperative []*Member
	// Basis is the evidence for the eager ones, as a clause.
	Basis string
	// Doubtful are several members that rejoined with nothing while others
	// kept theirs: eager ones, or the newcomers of one scale-out.
	Doubtful []*Member
}

// String gives eager, cooperative or mixed; empty if it is not known.
func (m RebalanceProtocol) String() string {
	if m.Mixed() {
		return "mixed"
	}
	return string(m.Mode)
}

// Mixed reports whether members of both kinds were seen.
func (m RebalanceProtocol) Mixed() bool { return len(m.Eager) > 0 && len(m.Cooperative) > 0 }

// RebalanceProtocol works out how the group rebalances. It holds during a rebalance too,
// from the last assignor known.
func (g *Group) RebalanceProtocol() RebalanceProtocol {
	assignor := g.LastAssignor()
	switch {
	case g.HasEpochs():
		return RebalanceProtocol{Mode: clients.Cooperative}
	case g.Kind != Classic || len(g.Members) == 0:
		return RebalanceProtocol{}
	case assignor != clients.CooperativeSticky:
		return RebalanceProtocol{Mode: clients.ModeOfName(assignor)}
	}

	modes := RebalanceProtocol{Mode: clients.Cooperative}
	pasts, newcomers := g.pasts(), g.flippedBy()
	for _, m := range g.Members {
		switch mode, basis := g.modeOf(m, pasts[m.ID]); {
		case mode == clients.Eager:
			modes.Mode, modes.Eager, modes.Basis = mode, append(modes.Eager, m), basis
		case mode == clients.Cooperative, newcomers[m.ID] != nil:
			modes.Cooperative = append(modes.Cooperative, m)
		}
	}

	// With one description only: members that were there before, and none kept anything.
	returning := slices.DeleteFunc(slices.Clone(g.Members), func(m *Member) bool { return m.Generation <= 0 || slices.Contains(modes.Cooperative, m) })
	noBetterEvidence := len(modes.Eager) == 0 && !g.History.Access.OK()
	if noBetterEvidence && len(returning) > 1 && g.LiveClient.Facts().Mixed == clients.MixedIsEager {
		if len(modes.Cooperative) == 0 {
			return RebalanceProtocol{Mode: clients.Eager, Eager: returning, Basis: "no member still held a partition when it last rejoined"}
		}
		modes.Doubtful = returning
	}
	return modes
}

// LastAssignor is the elected assignor, or that of the last generation that had members.
func (g *Group) LastAssignor() string {
	if last := g.Timeline.LastOccupied(); g.Assignor == "" && len(g.Members) > 0 && last != nil {
		return last.Assignor
	}
	return g.Assignor
}

func clientOf(m *Member) clients.Client {
	client, _ := clients.Infer(clients.Hints{ClientID: m.ClientID})
	return client
}

// past is what the known generations show of one member.
type past struct {
	// elected holds the assignors under which it was a member, so which it offers.
	elected []string
	// kept says that it once rejoined while it held partitions. If it never did, drops counts the
	// times that it rejoined with none, and surely says that it had them to keep the last time.
	kept, surely bool
	drops        int
}

func (g *Group) pasts() map[string]*past {
	pasts := make(map[string]*past, len(g.Members))
	for _, m := range g.Members {
		pasts[m.ID] = &past{kept: Count(m.Owned) > 0}
	}
	var before map[string]*snapshot.Member
	for i, generation := range g.Timeline.Generations {
		for _, m := range generation.Members {
			p := pasts[m.ID]
			if p == nil {
				continue
			}
			if !slices.Contains(p.elected, generation.Assignor) {
				p.elected = append(p.elected, generation.Assignor)
			}
			p.kept = p.kept || Count(m.Owned) > 0
			then := before[m.ID]
			if heldJustBefore := then != nil && generation.Steps == 1 && Count(then.Assigned) > 0; heldJustBefore {
				from := g.Timeline.Generations[i-1].At
				p.drops++
				p.surely = len(before) == 1 || generation.Began.Sub(from) >= syncedWithin || g.committedBetween(then.Assigned, from, generation.At)
			}
		}
		before = byID(generation.Members)
	}
	return pasts
}

func (g *Group) committedBetween(assigned []snapshot.TopicPartitions, from, to snapshot.Time) bool {
	return slices.ContainsFunc(g.Partitions, func(p *Partition) bool {
		return holds(assigned, p) && len(p.Commits.From(from+1).Until(to)) > 0
	})
}

// modeOf weighs the evidence about one member of a group that elected cooperative-sticky.
func (g *Group) modeOf(m *Member, p *past) (clients.Mode, string) {
	client := clientOf(m)
	logged := g.loggedAssignors(m.ClientID)
	switch {
	case p.kept:
		return clients.Cooperative, ""
	case client.Known() && !client.Facts().Cooperates:
		return clients.Eager, client.Facts().Name + " gives up partitions under any assignor"
	case client.Facts().Mixed != clients.MixedIsEager:
		return clients.Cooperative, ""
	case logged != nil:
		return client.Mode(logged, clients.CooperativeSticky), "the logged config also lists an eager assignor"
	case p.surely || p.drops > 1:
		return clients.Eager, "the partitions held in one generation were all given up before the next"
	case client.Family == clients.Java && client.Mode(p.elected, clients.CooperativeSticky) == clients.Eager:
		return clients.Eager, "membership under an earlier, eager assignor shows that it is still on the list"
	}
	return clients.ModeUnknown, ""
}

// flippedBy finds the members whose arrival alone turned the vote from an eager
// assignor. They could not outvote the others, so they do not offer it.
func (g *Group) flippedBy() map[string]*snapshot.Member {
	newcomers := map[string]*snapshot.Member{}
	for i, generation := range g.Timeline.Generations {
		turned := i > 0 && generation.Assignor == clients.CooperativeSticky && clients.ModeOfName(g.Timeline.Generations[i-1].Assignor) == clients.Eager
		onlyAMinorityCame := len(generation.Left) == 0 && 2*len(generation.Joined) <= len(generation.Members)
		if !turned || !onlyAMinorityCame {
			continue
		}
		for _, m := range generation.Joined {
			newcomers[m.ID] = m
		}
	}
	return newcomers
}

// loggedAssignors is the list in the latest logged config of a client id, if
// that can be the config of a member under today's assignor.
func (g *Group) loggedAssignors(clientID string) []string {
	for _, dump := range slices.Backward(g.Log.Configs) {
		list := clients.Protocols(dump.Settings[snapshot.KeyAssignors].Value)
		if dump.Name == clientID && slices.Contains(list, g.LastAssignor()) {
			return list
		}
	}
	return nil
}

// Offered lists assignors that every member of a classic group is known to offer, and
// reports whether there can be no other. A broker shows only the elected one.
func (g *Group) Offered() (assignors []string, complete bool) {
	pasts := g.pasts()
	var logged []string
	if running := g.RunningConfig(); running != nil {
		logged = clients.Protocols(running.Settings[snapshot.KeyAssignors].Value)
	}
	complete = true
	for i, m := range g.Members {
		own := g.loggedAssignors(m.ClientID)
		if own == nil {
			own = logged
		}
		// One log can speak for all only if it prefers the elected assignor: members that
		// were all like it would have elected its first.
		if len(own) == 0 || own[0] != g.LastAssignor() {
			own, complete = append([]string{g.LastAssignor()}, pasts[m.ID].elected...), false
		}
		if i == 0 {
			assignors = slices.Compact(slices.Sorted(slices.Values(own)))
		}
		assignors = slices.DeleteFunc(assignors, func(name string) bool { return name == "" || !slices.Contains(own, name) })
	}
	return assignors, complete
}

// RunningConfig is the logged config that the members most likely run: the
// latest of a present member, or else the latest that fits the group. It is
// nil if there is none.
func (g *Group) RunningConfig() *snapshot.ConsumerConfig {
	var fitting *snapshot.ConsumerConfig
	dumps, elected := g.Log.Configs, g.LastAssignor()
	mustOfferIt := g.Kind == Classic && clients.ModeOfName(elected) != clients.ModeUnknown
	for i := range slices.Backward(dumps) {
		dump := &dumps[i]
		list := clients.Protocols(dump.Settings[snapshot.KeyAssignors].Value)
		if mustOfferIt && !slices.Contains(list, elected) {
			continue
		}
		if slices.ContainsFunc(g.Members, func(m *Member) bool { return m.ClientID == dump.Name }) {
			return dump
		}
		if fitting == nil {
			fitting = dump
		}
	}
	return fitting
}
