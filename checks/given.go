package checks

import (
	"cmp"
	"slices"

	"github.com/kdoctor/kdoctor/collect/pods"
	"github.com/kdoctor/kdoctor/collect/threads"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Given is the evidence that comes from the user rather than from a cluster.
type Given struct {
	// Named are the groups that were asked for by name.
	Named     []string
	Consumers []snapshot.ConsumerConfig
	Log       snapshot.Log
	Pods      *pods.File
	Dumps     []threads.Dump
}

// AddTo returns a copy of the snapshot with the given evidence in it. What
// was not given stays as the snapshot has it.
func (g Given) AddTo(snap *snapshot.Snapshot) *snapshot.Snapshot {
	whole := *snap
	if len(g.Named) > 0 {
		whole.Named = g.Named
	}
	if len(g.Consumers) > 0 {
		whole.Consumers = g.Consumers
	}
	if g.Log.Given() {
		whole.Log = g.Log
	}
	if g.Pods != nil {
		g.Pods.AddTo(&whole)
	}
	if len(g.Dumps) > 0 {
		threads.AddTo(&whole, g.Dumps)
	}
	return &whole
}

// subjects lists what a report has an entry for: each consumer in the files,
// and each group that no file describes.
func subjects(snap *snapshot.Snapshot) []measure.Subject {
	all := make([]measure.Subject, 0, len(snap.Groups))
	listed := make(map[string]bool, len(snap.Groups))
	for i := range snap.Consumers {
		config := &snap.Consumers[i]
		all, listed[config.Group] = append(all, measure.Subject{Name: config.Group, Config: config}), true
	}
	add := func(name string) {
		if !listed[name] {
			all, listed[name] = append(all, measure.Subject{Name: name}), true
		}
	}
	var newest snapshot.Time
	for i := range snap.Groups {
		add(snap.Groups[i].Name)
		newest = max(newest, snap.Groups[i].History.Newest)
	}
	for _, name := range snap.Named {
		add(name)
	}
	if len(all) == 0 {
		for _, name := range loggedGroups(&snap.Log) {
			add(name)
		}
	}
	if len(all) == 0 {
		for _, name := range dumpedGroups(snap.Dumps) {
			add(name)
		}
	}
	for i := range all {
		all[i].Alone, all[i].Newest = len(listed) == 1, newest
	}
	slices.SortStableFunc(all, func(a, b measure.Subject) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
