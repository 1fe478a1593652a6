package collect

import (
	"slices"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Excerpt gives the part of a snapshot that concerns one group, or nil if it has no such
// group. The two share their memory, so it is valid for as long as the whole is.
func Excerpt(whole *snapshot.Snapshot, name string) *snapshot.Snapshot {
	g := whole.Group(name)
	if g == nil {
		return nil
	}
	topics := map[string]bool{history.Topic: true}
	addTopics(topics, g)

	part := *whole
	part.Groups, part.Topics, part.Named = []snapshot.Group{*g}, nil, nil
	part.Cluster.Listing, part.Cluster.HidesGroups = snapshot.Access{}, false
	for i := range whole.Topics {
		if topics[whole.Topics[i].Name] {
			part.Topics = append(part.Topics, whole.Topics[i])
		}
	}
	if slices.Contains(whole.Named, name) {
		part.Named = []string{name}
	}
	return &part
}
