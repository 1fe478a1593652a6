package measure

import (
	"cmp"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// A member that dies is silent until its session times out, as one that is blocked is until it
// is evicted. This file has the evidence that tells a crash from an eviction where the timeouts do not.

// defaultSession is the longest session timeout that any client has by default.
const defaultSession = 45 * time.Second

// LongestDeath is how long a member that has died can stay in the group: its session, and the rebalances around it.
func (g *Group) LongestDeath(m *snapshot.Member) time.Duration {
	return cmp.Or(m.SessionTimeout, g.SessionTimeout(), defaultSession) + 2*(noticeDelay+g.resolution())
}

// replacedWhileListed reports whether a new process was seen beside a member towards its end. An evicted member comes
// back only after it has left, while a dead one stays listed until its session times out. The new process has a name
// that was the member's alone, or else one that is new to the group, soon after the member had itself started.
func (g *Group) replacedWhileListed(d *Departure) bool {
	shortLived, alone := d.At.Sub(d.Joined) <= g.LongestDeath(d.Member), false
	known := map[string]bool{}
	for _, view := range g.Live.Views {
		listed, twin, stranger := false, false, false
		for i := range view.Members {
			m, name := &view.Members[i], NameOf(&view.Members[i])
			listed, twin, stranger = listed || m.ID == d.Member.ID, twin || (m.ID != d.Member.ID && name == NameOf(d.Member)), stranger || !known[name]
			known[name] = true
		}
		if listed && alone && (twin || (stranger && shortLived)) {
			return true
		}
		alone = alone || (listed && !twin)
	}
	return false
}

// findUnsettled lists the members that came and went within one rebalance, so that no generation has them.
// A member polls to join and waits for its assignment, so it cannot have been evicted.
func (g *Group) findUnsettled() (departures []*Departure) {
	if g.Kind != Classic {
		return nil
	}
	views, settled := g.Live.Views, g.Timeline.joinTimes()
	joined := map[string]snapshot.Time{}
	for i := 1; i < len(views); i++ {
		for _, m := range missingFrom(views[i-1].Members, views[i].Members) {
			joined[m.ID] = views[i].First
		}
		for _, m := range missingFrom(views[i].Members, views[i-1].Members) {
			if joined[m.ID] != 0 && settled[m.ID] == 0 && len(m.Assigned) == 0 {
				departures = append(departures, &Departure{
					Member: m, Name: NameOf(m), At: views[i].First, Joined: joined[m.ID], GroupSize: len(views[i-1].Members), Unsettled: true, byQuiet: Expired,
				})
			}
		}
	}
	return departures
}
