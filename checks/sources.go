package checks

import (
	"cmp"
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const (
	sourceOK = string(snapshot.StatusOK)
	// partial is a source of which some was read.
	partial snapshot.Status = "partial"
)

var (
	read      = snapshot.Access{Status: snapshot.StatusOK}
	noCluster = snapshot.Access{Status: snapshot.StatusSkipped, Reason: "no cluster was asked about this group"}
)

// sources says which of the evidence about a group could be read.
func sources(g *measure.Group) []report.Source {
	access := map[rules.Source]snapshot.Access{
		rules.Cluster:        clusterAccess(g),
		rules.History:        historyAccess(g),
		rules.BrokerConfig:   settingsAccess(g),
		rules.ConsumerConfig: configAccess(g),
		rules.Log:            logAccess(g),
	}
	var list []report.Source
	for _, source := range rules.Sources() {
		a := cmp.Or(access[source], noCluster)
		list = append(list, report.Source{Source: string(source), Status: string(a.Status), Reason: a.Reason})
	}
	return list
}

func clusterAccess(g *measure.Group) snapshot.Access {
	switch {
	case g.Live == nil:
		return noCluster
	case !g.Live.Described.OK():
		return g.Live.Described
	case g.HasOffsets() && !g.Live.Fetched.OK():
		return snapshot.Access{Status: partial, Reason: g.Live.Fetched.Reason}
	case len(g.Unseen) > 0:
		return snapshot.Access{Status: partial, Reason: g.Unseen[0].Reason}
	}
	return read
}

func historyAccess(g *measure.Group) snapshot.Access {
	if g.Live == nil {
		return noCluster
	}
	switch history := &g.History; {
	case !history.Access.OK():
		return history.Access
	case !history.Complete || g.Clock.Offset < 0:
		return snapshot.Access{Status: partial, Reason: "it reaches back only " + words.Duration(g.Ago(history.From)) + ", so counts are lower bounds"}
	}
	return read
}

func settingsAccess(g *measure.Group) snapshot.Access {
	if access := g.Snapshot.Cluster.Settings.Access; !access.OK() {
		return access
	}
	for _, p := range g.Partitions {
		if access := p.Topic.Settings.Access; p.Topic.Access.OK() && !access.OK() && access.Reason != "" {
			return snapshot.Access{Status: partial, Reason: access.Reason}
		}
	}
	return read
}

func configAccess(g *measure.Group) snapshot.Access {
	switch {
	case g.Config == nil:
		return snapshot.Access{Status: snapshot.StatusSkipped, Reason: "needs --consumer-config"}
	case len(g.Config.Unread) > 0:
		return snapshot.Access{Status: partial, Reason: "it also takes settings from " + words.List(g.Config.Unread) + ", which was not given"}
	}
	return read
}

// notes says what was assumed, and what could not be seen.
func notes(g *measure.Group) []string {
	var notes []string
	if g.Live != nil && g.Live.Described.Status == snapshot.StatusAbsent && g.Config != nil {
		notes = append(notes, "The group does not exist yet, so only its config was judged.")
	}
	if g.HasMembership() && !g.History.Access.OK() {
		notes = append(notes, "History would add past rebalances and evictions, each member's timeouts, and a verdict without waiting: "+historyAccess(g).Reason+".")
	}
	if g.HasMembership() && g.Config == nil && !g.Log.Tells {
		notes = append(notes, report.NoteRefusedJoins)
	}
	for _, name := range g.Subscribed() {
		if topic := g.Snapshot.Topic(name); topic != nil && topic.Access.Status == snapshot.StatusAbsent {
			notes = append(notes, "The group subscribes to "+name+", which does not exist.")
		}
	}
	for i, p := range g.Partitions {
		if p.Topic.Settings.Compacts && p.Backlog > 0 && !p.Leftover && (i == 0 || g.Partitions[i-1].Topic != p.Topic) {
			notes = append(notes, p.Topic.Name+" is compacted, so its lag is an upper bound on records.")
		}
	}
	if names := leftOutOfLag(g); len(names) > 0 {
		notes = append(notes, "The lag leaves out "+words.List(names)+", where nothing is committed.")
	}
	return slices.Concat(notes, unjudged(g), assumptions(g), loggedNotes(g), understood(g))
}

// unjudged says which causes of a backlog could not be looked into, and names the right that is missing.
func unjudged(g *measure.Group) (notes []string) {
	if g.Live == nil {
		return nil
	}
	note := func(what string, access snapshot.Access) {
		if access.Reason != "" {
			notes = append(notes, what+": "+access.Reason+".")
		}
	}
	partitions := g.Whole.Partitions
	if i := slices.IndexFunc(partitions, g.SizeLimitUnjudged); i >= 0 {
		note("The size limit of "+partitions[i].Topic.Name+" (retention.bytes) could not be judged", partitions[i].SizeAccess())
	}
	if access, missing := g.QuotaAccess(); missing {
		note("A fetch quota could not be ruled out", access)
	}
	if i := slices.IndexFunc(partitions, func(p *measure.Partition) bool {
		return (p.Unread == measure.MaybeAborted || p.Unread == measure.InTransaction) && p.Log.Producers != nil && !p.Log.Producers.Access.OK()
	}); i >= 0 {
		note("The transactional producers of "+partitions[i].Name()+" are not known", partitions[i].Log.Producers.Access)
	}
	if len(g.PendingOffsets().Partitions) > 0 || slices.ContainsFunc(partitions, func(p *measure.Partition) bool { return p.Unread == measure.InTransaction }) {
		note("The open transaction could not be named", g.Snapshot.Cluster.Transactions)
	}
	return notes
}
