package checks_test

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

var readable = snapshot.Access{Status: snapshot.StatusOK}

// sampler reads a model as a collector reads a cluster, on the fake clock.
type sampler struct {
	model   *model
	history bool
	began   time.Time
	snap    snapshot.Snapshot
	view    int
}

// examine runs the real examination on a model that has been run.
func examine(t *testing.T, w *model, history bool, options checks.Options) (result *report.Report) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var err error
		if _, result, err = checks.Examine(t.Context(), &sampler{model: w, history: history, began: time.Now(), view: -1}, options); err != nil {
			t.Fatal(err)
		}
	})
	return result
}

func (s *sampler) Snapshot() *snapshot.Snapshot { return &s.snap }

func (s *sampler) Sample(context.Context) error {
	elapsed := time.Since(s.began)
	now := epoch.Add(elapsed)
	if s.snap.Version == 0 {
		s.start()
	}
	g := &s.snap.Groups[0]
	s.snap.Taken, g.Taken, g.Samples = now, now, append(g.Samples, now)

	view := sort.Search(len(s.model.views), func(i int) bool { return s.model.views[i].First > now }) - 1
	if view != s.view {
		s.view, g.Views = view, append(g.Views, s.model.views[view])
		g.Views[len(g.Views)-1].First = now
	}
	g.Views[len(g.Views)-1].Last = now

	earlier := g.Commits
	g.Commits, g.History.Commits = nil, nil
	for i, t := range s.model.topics {
		for p := range t.partitions {
			writes := s.model.commits[place{t, p}].Until(now)
			s.readLog(t, &s.snap.Topics[i].Partitions[p], elapsed, writes.Last().Offset)
			if len(writes) == 0 {
				continue
			}
			c := snapshot.Commits{Topic: t.name, Partition: int32(p)}
			if at := slices.IndexFunc(earlier, func(e snapshot.Commits) bool { return e.Topic == c.Topic && e.Partition == c.Partition }); at >= 0 {
				c.Offsets = earlier[at].Offsets
			}
			c.Offsets = c.Offsets.Note(now, writes.Last().Offset)
			g.Commits = append(g.Commits, c)
			if c.Offsets = writes.From(g.History.From); s.history && len(c.Offsets) > 0 {
				g.History.Commits = append(g.History.Commits, c)
				g.History.Newest = max(g.History.Newest, writes.Last().At.Add(s.model.brokerAhead))
			}
		}
	}
	if s.history {
		all := s.model.generations
		upTo := func(t snapshot.Time) int { return sort.Search(len(all), func(i int) bool { return all[i].At > t }) }
		g.History.Through, g.History.Generations = now, all[max(0, upTo(g.History.From)-1):upTo(now)]
	}
	if s.history && s.model.brokerAhead != 0 {
		s.moveHistory(&g.History)
	}
	if s.model.amend != nil {
		s.model.amend(&s.snap)
	}
	return nil
}

// moveHistory puts history onto the clock of a broker that is ahead.
func (s *sampler) moveHistory(h *snapshot.History) {
	h.Generations = slices.Clone(h.Generations)
	for i := range h.Generations {
		h.Generations[i].At = h.Generations[i].At.Add(s.model.brokerAhead)
		h.Newest = max(h.Newest, h.Generations[i].At)
	}
	for i := range h.Commits {
		offsets := slices.Clone(h.Commits[i].Offsets)
		for j := range offsets {
			offsets[j].At = offsets[j].At.Add(s.model.brokerAhead)
		}
		h.Commits[i].Offsets = offsets
	}
}

func (s *sampler) start() {
	g := snapshot.Group{
		Name: "order_group", Type: s.model.kind, ProtocolType: "consumer", Described: readable, Fetched: readable,
		Coordinators: []snapshot.Coordinator{{At: epoch, Broker: 1}},
		History:      snapshot.History{Access: snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs Read on topic __consumer_offsets"}},
	}
	if s.model.selfManaged {
		g.ProtocolType = ""
	}
	if s.history {
		g.History = snapshot.History{Access: readable, From: epoch.Add(-time.Hour), Complete: true}
	}
	s.snap = snapshot.Snapshot{Version: snapshot.Version, Started: epoch, Since: time.Hour, Groups: []snapshot.Group{g}}
	s.snap.Cluster.Settings = snapshot.BrokerSettings{Access: readable, OffsetsRetention: 168 * time.Hour}
	for _, t := range s.model.topics {
		evidence := snapshot.Topic{Name: t.name, Access: readable, Settings: t.settings}
		for p := range t.partitions {
			evidence.Partitions = append(evidence.Partitions, snapshot.Partition{ID: int32(p), Access: readable})
		}
		s.snap.Topics = append(s.snap.Topics, evidence)
	}
}

func (s *sampler) readLog(t *topic, log *snapshot.Partition, elapsed time.Duration, committed int64) {
	p, now, first := int(log.ID), epoch.Add(elapsed), len(log.End) == 0
	end := t.endAt(p, elapsed)
	log.Seen, log.End, log.Stable = now, log.End.Note(now, end), log.Stable.Note(now, t.stableAt(p, elapsed))
	entry := func(asked time.Duration) {
		m := snapshot.TimeIndexEntry{Asked: epoch.Add(asked), Offset: min(end, t.endAt(p, asked-t.stampError-time.Millisecond))}
		if m.Offset < end {
			m.Stamp = epoch.Add(t.logs[p][m.Offset] + t.stampError)
		}
		if at, found := slices.BinarySearchFunc(log.TimeIndex, m, func(a, b snapshot.TimeIndexEntry) int { return cmp.Compare(a.Asked, b.Asked) }); !found {
			log.TimeIndex = slices.Insert(log.TimeIndex, at, m)
		}
	}
	ladder := func(now time.Duration) {
		for _, age := range []time.Duration{10 * second, 30 * second, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, time.Hour} {
			entry(now - age)
		}
	}
	if first {
		log.Start = log.Start.Note(now, 0)
		ladder(0)
	}
	// A clock that is off shows at once if it is ahead, and otherwise when the log first grows.
	if (first && t.stampError > 0 && end > 0) || (t.stampError < 0 && len(log.End) == 2 && log.End[1].At == now) {
		log.TimeIndex = nil
		ladder(t.stampError)
		entry(t.logs[p][end-1] + t.stampError)
	}
	// The collector brackets the oldest unread record, to a twentieth of its age.
	if committed >= 0 && committed < log.End[0].Offset {
		arrived := t.logs[p][committed]
		entry(arrived + t.stampError)
		if margin := (elapsed - arrived) / 40; margin > second && first {
			entry(arrived + t.stampError - margin)
			entry(arrived + t.stampError + margin)
		}
	}
}
