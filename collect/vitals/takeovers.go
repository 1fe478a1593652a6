package vitals

import (
	"slices"

	"github.com/kdoctor/kdoctor/collect/snapshot"
)

// Takeovers is the latest run of rounds in which an instance id went straight
// from one member id to another.
type Takeovers struct {
	Episode
	// Holders are the members that had it in turn, one more than Count.
	Holders []*snapshot.Member
}

// Takeovers lists them by instance id. A static member that was evicted comes
// back under a new member id too, and is left out.
func (g *Group) Takeovers() map[string]Takeovers {
	times, holders := map[string][]snapshot.Time{}, map[string][]*snapshot.Member{}
	departures := g.Churn.Departures
	for _, round := range g.Churn.Rounds {
		for ; len(departures) > 0 && departures[0].At <= round.At; departures = departures[1:] {
			d := &departures[0]
			id := d.Member.InstanceID
			next := slices.IndexFunc(round.Joined, func(m *snapshot.Member) bool { return m.InstanceID == id })
			if id == "" || next < 0 || d.Manner == Evicted {
				continue
			}
			if len(times[id]) == 0 {
				holders[id] = append(holders[id], d.Member)
			}
			times[id], holders[id] = append(times[id], round.At), append(holders[id], round.Joined[next])
		}
	}
	all := map[string]Takeovers{}
	for id, at := range times {
		episode := g.episodeOf(at, 0)
		all[id] = Takeovers{Episode: episode, Holders: holders[id][len(at)-episode.Count:]}
	}
	return all
}
