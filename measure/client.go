package measure

import (
	"slices"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Guess is a client and how it is known. The zero Guess is an unknown client.
type Guess struct {
	clients.Client
	// Assumed is false if the user named it. Basis is the reason, as a clause.
	Assumed bool
	Basis   string
	// Unfounded says that nothing points to it: the files needed some client's defaults.
	Unfounded bool
}

// guessClients lets the user's word beat the files, and the files beat what
// the running members look like.
func (g *Group) guessClients(named clients.Client) {
	g.LiveClient = g.guessLiveClient()
	if g.Log.Client.Known() {
		g.LiveClient = Guess{Client: g.Log.Client, Assumed: true, Basis: "its log says so"}
	}
	g.Client = g.LiveClient
	if g.Config != nil {
		implied, _ := clients.Parse(g.Config.Client) // one that this release cannot read is not known
		switch {
		case implied.Known() && implied.Family != g.LiveClient.Family:
			g.Client = Guess{Client: implied, Assumed: true, Basis: g.Config.ClientReason}
		case !g.Client.Known(), g.Config.Framework == "" && !g.Client.TakesProperties():
			g.Client = Guess{Client: clients.Client{Family: clients.Java}, Assumed: true, Unfounded: true, Basis: "the files fit several clients, of which it is the most used"}
		}
	}
	if named.Known() {
		g.Client = Guess{Client: named, Basis: "named by --client"}
		if g.Config == nil {
			g.LiveClient = g.Client
		}
	}
	for _, m := range g.Members {
		m.Client = g.ClientOf(&m.Member)
	}
}

// ClientOf is the client of a present or former member. A member that gives nothing
// away is taken to be like the others. What the user or a log says of a family holds for all of it.
func (g *Group) ClientOf(m *snapshot.Member) clients.Client {
	own, _ := g.inferClient(m)
	told := !g.LiveClient.Assumed || (g.Log.Client.Known() && own.Family == g.LiveClient.Family)
	if !own.Known() || (told && g.LiveClient.Known()) {
		return g.LiveClient.Client
	}
	return own
}

func (g *Group) inferClient(m *snapshot.Member) (clients.Client, string) {
	hints := clients.Hints{ClientID: m.ClientID, SessionTimeout: m.SessionTimeout}
	switch g.Kind {
	case Streams:
		hints.Assignor = clients.Stream
	case Classic:
		hints.Assignor, hints.SubscriptionVersion, hints.HasSubscription = g.Assignor, int(m.SubscriptionVersion), len(m.Topics) > 0
	default:
	}
	return clients.Infer(hints)
}

// guessLiveClient is the client that most members look like, or that of the last members.
func (g *Group) guessLiveClient() Guess {
	members := make([]*snapshot.Member, 0, len(g.Members))
	for _, m := range g.Members {
		members = append(members, &m.Member)
	}
	if last := g.Timeline.LastOccupied(); len(members) == 0 && last != nil {
		members = append(members, &last.Members[0])
	}
	var most Guess
	counts := map[clients.Family]int{}
	for _, m := range members {
		if client, reason := g.inferClient(m); client.Known() {
			if counts[client.Family]++; counts[client.Family] > counts[most.Family] {
				most = Guess{Client: client, Assumed: true, Basis: reason}
			}
		}
	}
	if !most.Known() && g.signedByMembers() {
		return Guess{Client: clients.Client{Family: clients.FranzGo}, Assumed: true, Basis: "its commits carry franz-go's metadata"}
	}
	return most
}

// signedByMembers reports whether the commits carry franz-go's metadata, and today's members
// may have written it. Metadata outlasts its writer until the partition's next commit.
func (g *Group) signedByMembers() bool {
	if g.Live == nil || g.Live.Signature == "" || g.Live.SignedBy == snapshot.SignerFormer {
		return false
	}
	return g.Live.SignedBy == snapshot.SignerCurrent || !slices.ContainsFunc(g.Partitions, func(p *Partition) bool {
		// Nobody who was there when it was last committed is left.
		return p.Committed != snapshot.NoOffset && len(g.Members) > 0 && !slices.ContainsFunc(g.Members, func(m *Member) bool { return m.Joined <= p.Commits.Last().At })
	})
}
